//! The keywords for numbers and strings, and those that list the allowed values.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use super::equality::{compare, equal, whole};
use super::evaluate::{Evaluation, Verdict};
use super::spot::Spot;
use super::types::{Types, describe};
use super::{Flaw, Keywords, Outcome, count, format, is_on};
use crate::decode::Extent;
use crate::field::{quote, shorten};
use crate::hint::nearest;

const MAX_LISTED_CHOICES: usize = 12;
const FORMAT_BYTES_PER_STEP: usize = 4;

/// The values that `enum` and `const` allow.
pub fn choice_lists(schema: &Keywords) -> impl Iterator<Item = &[Value]> {
    let listed = schema.get("enum").and_then(Value::as_array).map(Vec::as_slice);
    listed.into_iter().chain(schema.get("const").map(std::slice::from_ref))
}

/// "1 item", "2 items".
pub fn amount(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl<'a> Evaluation<'a> {
    pub fn choices(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let is_container = spot.value.is_object() || spot.value.is_array();
        'lists: for choices in choice_lists(schema) {
            // What is filled in later may make it equal to a choice, or different.
            if is_container && spot.supplied.is_some() {
                return Ok(Verdict::Unsure);
            }
            for choice in choices {
                if equal(choice, spot.value, self.budget)? {
                    continue 'lists;
                }
            }
            // To a Go type, an empty string is an unset field.
            if self.is_kubernetes() && spot.value == "" {
                return Ok(Verdict::Unsure);
            }
            return self.refuse_choice(&[choices], spot);
        }
        Ok(Verdict::Passes)
    }

    /// Reports a value that is in none of the lists.
    pub fn refuse_choice(&mut self, lists: &[&[Value]], spot: &Spot<'_>) -> Outcome<Verdict> {
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let choices: Vec<&Value> = lists.iter().copied().flatten().collect();
        self.budget.spend_on_hint(spot.value.as_str().unwrap_or_default(), choices.len())?;
        let mut listed = Vec::new();
        for choice in choices.iter().take(MAX_LISTED_CHOICES) {
            self.budget.spend_on(Extent::of(choice).bytes / 8)?;
            listed.push(quote(choice));
        }
        let allowed = match listed.as_slice() {
            [] => return self.refuse(spot, Flaw::Invalid, || "is not allowed".to_owned()),
            [only] => only.clone(),
            _ => format!("one of {}{}", listed.join(", "), if choices.len() > listed.len() { ", ..." } else { "" }),
        };
        let is_right_type = lists.iter().any(|choices| Types::like(choices).takes(spot.value));
        let given = match spot.value {
            Value::Array(_) | Value::Object(_) if is_right_type => String::new(),
            value if is_right_type => format!(", not {}", quote(value)),
            value => format!(", not {}", describe(value)),
        };
        let names: Vec<&str> = choices.iter().filter_map(|choice| choice.as_str()).collect();
        let near = spot.value.as_str().filter(|_| choices.len() > 1).and_then(|text| nearest(text, &names));
        let advice = near.map(|name| format!("; did you mean {name:?}?")).unwrap_or_default();
        let flaw = if is_right_type { Flaw::Invalid } else { Flaw::WrongType };
        self.refuse(spot, flaw, || format!("must be {allowed}{given}{advice}"))
    }

    pub fn bounds(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let Value::Number(number) = spot.value else { return Ok(Verdict::Passes) };
        let sides = [
            ("minimum", "exclusiveMinimum", Ordering::Less, "at least", "greater than"),
            ("maximum", "exclusiveMaximum", Ordering::Greater, "at most", "less than"),
        ];
        for (inclusive, exclusive, beyond, within, strictly_within) in sides {
            // In OpenAPI, the exclusive keyword is a switch on the other one.
            for (keyword, is_strict) in [(inclusive, is_on(schema, exclusive)), (exclusive, true)] {
                let Some(Value::Number(bound)) = schema.get(keyword) else { continue };
                let order = compare(number, bound);
                if order == beyond || (is_strict && order.is_eq()) {
                    let relation = if is_strict { strictly_within } else { within };
                    return self.refuse(spot, Flaw::Invalid, || format!("must be {relation} {bound}, not {number}"));
                }
            }
        }
        Ok(Verdict::Passes)
    }

    pub fn multiple(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        match (spot.value, schema.get("multipleOf")) {
            (Value::Number(number), Some(Value::Number(unit))) if !is_multiple(number, unit) => {
                self.refuse(spot, Flaw::Invalid, || format!("must be a multiple of {unit}, not {number}"))
            }
            _ => Ok(Verdict::Passes),
        }
    }

    pub fn length(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let least = count(schema, "minLength");
        let most = count(schema, "maxLength");
        let Some(text) = spot.value.as_str().filter(|_| least.or(most).is_some()) else { return Ok(Verdict::Passes) };
        self.budget.spend_on_bytes(text.len())?;
        let length = text.chars().count();
        let (relation, bound) = match (least, most) {
            (Some(1), _) if length == 0 => return self.refuse(spot, Flaw::Invalid, || "must not be empty".to_owned()),
            (Some(least), _) if length < least => ("at least", least),
            (_, Some(most)) if length > most => ("at most", most),
            _ => return Ok(Verdict::Passes),
        };
        self.refuse(spot, Flaw::Invalid, || {
            format!("must have {relation} {}, but {} has {length}", amount(bound, "character"), quote(spot.value))
        })
    }

    pub fn pattern(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let (Value::String(text), Some(Value::String(pattern))) = (spot.value, schema.get("pattern")) else {
            return Ok(Verdict::Passes);
        };
        match self.matches(pattern, text)? {
            Verdict::Fails => self.refuse(spot, Flaw::Invalid, || {
                format!("must match the pattern '{}', not {}", shorten(pattern).replace('\n', "\\n"), quote(spot.value))
            }),
            verdict => Ok(verdict),
        }
    }

    pub fn matches(&mut self, pattern: &str, text: &str) -> Outcome<Verdict> {
        super::pattern::search(pattern, self.document.dialect, text, self.budget)
    }

    pub fn format(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let (Value::String(text), Some(Value::String(name))) = (spot.value, schema.get("format")) else {
            return Ok(Verdict::Passes);
        };
        if self.is_kubernetes() {
            return Ok(Verdict::Unsure);
        }
        let Some(format) = format::named(name) else { return Ok(Verdict::Passes) };
        self.budget.spend_on(8 + text.len() / FORMAT_BYTES_PER_STEP)?;
        if format.takes(spot.value) {
            return Ok(Verdict::Passes);
        }
        self.refuse(spot, Flaw::Invalid, || format!("must be {}, not {}", format.description, quote(spot.value)))
    }
}

fn is_multiple(number: &Number, unit: &Number) -> bool {
    if let (Some(number), Some(unit)) = (whole(number), whole(unit)) {
        return number.checked_rem(unit).is_none_or(|rest| rest == 0);
    }
    // Decimal fractions are not exact in binary: 0.3 / 0.1 is not quite 3.
    let quotient = number.as_f64().zip(unit.as_f64()).map_or(0.0, |(number, unit)| number / unit);
    !quotient.is_finite() || (quotient - quotient.round()).abs() <= 4.0 * f64::EPSILON * quotient.abs()
}
