//! The keywords for numbers and strings, and those that list the allowed values.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use super::equality::{as_integer, compare, equal};
use super::evaluate::{Evaluation, Verdict};
use super::instance::Instance;
use super::types::{Types, describe};
use super::{Budgeted, FindingKind, Keywords, QUANTITY_KEYWORD, count, format, is_true};
use crate::decode::Extent;
use crate::field::{quote, shorten};
use crate::hint::nearest;
use crate::quantity;

const MAX_LISTED_CHOICES: usize = 12;
const FORMAT_BYTES_PER_STEP: usize = 4;

/// Returns the values that `enum` allows, and then the value that `const` allows.
pub fn choice_lists(schema: &Keywords) -> impl Iterator<Item = &[Value]> {
    let listed = schema.get("enum").and_then(Value::as_array).map(Vec::as_slice);
    listed.into_iter().chain(schema.get("const").map(std::slice::from_ref))
}

/// Writes a count with its noun, such as "1 item" or "2 items".
pub fn amount(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl<'a> Evaluation<'a> {
    /// Checks `enum` and `const`.
    pub fn choices(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let is_container = instance.value.is_object() || instance.value.is_array();
        'lists: for choices in choice_lists(schema) {
            // What is filled in later may make the value equal to a choice, or different from it.
            if is_container && instance.supplied.is_some() {
                return Ok(Verdict::Unsure);
            }
            for choice in choices {
                if equal(choice, instance.value, self.budget)? {
                    continue 'lists;
                }
            }
            // To a Go type, an empty string is an unset field.
            if self.is_kubernetes() && instance.value == "" {
                return Ok(Verdict::Unsure);
            }
            return self.refuse_choice(&[choices], instance);
        }
        Ok(Verdict::Passes)
    }

    /// Reports a value that is in none of the lists.
    pub fn refuse_choice(&mut self, lists: &[&[Value]], instance: &Instance<'_>) -> Budgeted<Verdict> {
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let choices: Vec<&Value> = lists.iter().copied().flatten().collect();
        self.budget.spend_on_hint(instance.value.as_str().unwrap_or_default(), choices.len())?;
        let mut listed = Vec::new();
        for choice in choices.iter().take(MAX_LISTED_CHOICES) {
            self.budget.spend_on(Extent::of(choice).bytes / 8)?;
            listed.push(quote(choice));
        }
        let allowed = match listed.as_slice() {
            [] => return self.refuse_any_value(instance),
            [only] => only.clone(),
            _ => format!("one of {}{}", listed.join(", "), if choices.len() > listed.len() { ", ..." } else { "" }),
        };
        let is_right_type = lists.iter().any(|choices| Types::like(choices).takes(instance.value));
        let given = match instance.value {
            Value::Array(_) | Value::Object(_) if is_right_type => String::new(),
            value if is_right_type => format!(", not {}", quote(value)),
            value => format!(", not {}", describe(value)),
        };
        let names: Vec<&str> = choices.iter().filter_map(|choice| choice.as_str()).collect();
        let near = match instance.value {
            Value::String(text) if choices.len() > 1 => nearest(text, &names),
            _ => None,
        };
        let advice = near.map(|name| format!("; did you mean {name:?}?")).unwrap_or_default();
        let flaw = if is_right_type { FindingKind::Invalid } else { FindingKind::WrongType };
        self.refuse(instance, flaw, || format!("must be {allowed}{given}{advice}"))
    }

    /// Checks `minimum`, `maximum` and their exclusive forms.
    pub fn bounds(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let Value::Number(number) = instance.value else { return Ok(Verdict::Passes) };
        let sides = [
            ("minimum", "exclusiveMinimum", Ordering::Less, "at least", "greater than"),
            ("maximum", "exclusiveMaximum", Ordering::Greater, "at most", "less than"),
        ];
        for (inclusive, exclusive, beyond, within, strictly_within) in sides {
            // In OpenAPI, the exclusive keyword is a boolean that makes the inclusive one strict.
            for (keyword, is_strict) in [(inclusive, is_true(schema, exclusive)), (exclusive, true)] {
                let Some(Value::Number(bound)) = schema.get(keyword) else { continue };
                let order = compare(number, bound);
                if order == beyond || (is_strict && order.is_eq()) {
                    let relation = if is_strict { strictly_within } else { within };
                    return self.refuse(instance, FindingKind::Invalid, || {
                        format!("must be {relation} {bound}, not {number}")
                    });
                }
            }
        }
        Ok(Verdict::Passes)
    }

    /// Checks `multipleOf`.
    pub fn multiple(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        match (instance.value, schema.get("multipleOf")) {
            (Value::Number(number), Some(Value::Number(unit))) if !is_multiple(number, unit) => {
                self.refuse(instance, FindingKind::Invalid, || format!("must be a multiple of {unit}, not {number}"))
            }
            _ => Ok(Verdict::Passes),
        }
    }

    /// Checks `minLength` and `maxLength`.
    pub fn length(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let least = count(schema, "minLength");
        let most = count(schema, "maxLength");
        if least.is_none() && most.is_none() {
            return Ok(Verdict::Passes);
        }
        let Some(text) = instance.value.as_str() else { return Ok(Verdict::Passes) };
        self.budget.spend_on_bytes(text.len())?;
        let length = text.chars().count();
        let (relation, bound) = match (least, most) {
            (Some(1), _) if length == 0 => {
                return self.refuse(instance, FindingKind::Invalid, || "must not be empty".to_owned());
            }
            (Some(least), _) if length < least => ("at least", least),
            (_, Some(most)) if length > most => ("at most", most),
            _ => return Ok(Verdict::Passes),
        };
        self.refuse(instance, FindingKind::Invalid, || {
            format!("must have {relation} {}, but {} has {length}", amount(bound, "character"), quote(instance.value))
        })
    }

    /// Checks `pattern`.
    pub fn pattern(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let (Value::String(text), Some(Value::String(pattern))) = (instance.value, schema.get("pattern")) else {
            return Ok(Verdict::Passes);
        };
        match self.matches(pattern, text)? {
            Verdict::Fails => self.refuse(instance, FindingKind::Invalid, || {
                format!(
                    "must match the pattern '{}', not {}",
                    shorten(pattern).replace('\n', "\\n"),
                    quote(instance.value)
                )
            }),
            verdict => Ok(verdict),
        }
    }

    /// Searches `text` for a pattern in the document's dialect.
    pub fn matches(&mut self, pattern: &str, text: &str) -> Budgeted<Verdict> {
        super::pattern::search(pattern, self.document.dialect, text, self.budget)
    }

    /// Checks that a string is one of Kubernetes' quantities.
    fn quantity(&mut self, text: &str, instance: &Instance<'_>) -> Budgeted<Verdict> {
        self.budget.spend_on(1 + text.len() / FORMAT_BYTES_PER_STEP)?;
        if quantity::is_valid(text) {
            return Ok(Verdict::Passes);
        }
        self.refuse(instance, FindingKind::Invalid, || {
            let advice = quantity::correction(text)
                .map_or(", such as \"500m\" or \"512Mi\"".to_owned(), |meant| format!("; did you mean {meant:?}?"));
            format!("{} is not a quantity{advice}", quote(instance.value))
        })
    }

    /// Checks `format`.
    pub fn format(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        if let Some(text) =
            instance.value.as_str().filter(|_| self.is_kubernetes() && is_true(schema, QUANTITY_KEYWORD))
        {
            return self.quantity(text, instance);
        }
        let (Value::String(text), Some(Value::String(name))) = (instance.value, schema.get("format")) else {
            return Ok(Verdict::Passes);
        };
        if self.is_kubernetes() {
            return Ok(Verdict::Unsure);
        }
        let Some(format) = format::named(name) else { return Ok(Verdict::Passes) };
        self.budget.spend_on(8 + text.len() / FORMAT_BYTES_PER_STEP)?;
        if format.takes(instance.value) {
            return Ok(Verdict::Passes);
        }
        self.refuse(instance, FindingKind::Invalid, || {
            format!("must be {}, not {}", format.description, quote(instance.value))
        })
    }
}

fn is_multiple(number: &Number, unit: &Number) -> bool {
    if let (Some(number), Some(unit)) = (as_integer(number), as_integer(unit)) {
        return number.checked_rem(unit).is_none_or(|rest| rest == 0);
    }
    // Decimal fractions are not exact in binary: 0.3 / 0.1 is not quite 3.
    let quotient = number.as_f64().zip(unit.as_f64()).map_or(0.0, |(number, unit)| number / unit);
    !quotient.is_finite() || (quotient - quotient.round()).abs() <= 4.0 * f64::EPSILON * quotient.abs()
}
