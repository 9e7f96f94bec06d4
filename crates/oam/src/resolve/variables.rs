//! The substitution of `[fromVariable(NAME)]`, and the detection of mistyped references.

use std::collections::BTreeMap;

use machinery::budget::Exhausted;
use machinery::field::{Node, Place, Reason, Step, quote, shorten};
use serde_json::Value;

use super::container::Container;
use super::traced_value::{TracedValue, field};
use super::{BYTES_PER_STEP, Resolver};

const OPENING: &str = "[fromVariable(";
const KEYWORD: &str = "fromvariable";
const MAX_TYPOS: usize = 2;

/// The values of a configuration's variables, by name.
pub type Variables<'a> = BTreeMap<&'a str, &'a Value>;

#[derive(Debug, PartialEq, Eq)]
enum TextKind<'a> {
    Literal,
    Variable(&'a str),
    /// A mistyped reference, with the name that seems to be meant.
    NearMiss(&'a str),
    /// A reference inside other text, where it would stay as it is.
    Partial,
}

fn classify(text: &str) -> TextKind<'_> {
    let is_padding = |c: char| c.is_whitespace() || "[]()\"'".contains(c);
    let exact = text.strip_prefix(OPENING).and_then(|rest| rest.strip_suffix(")]"));
    if let Some(name) = exact.filter(|name| !name.contains(is_padding)) {
        return TextKind::Variable(name);
    }
    let inner = text.trim_start_matches(|c: char| c.is_whitespace() || "[${".contains(c));
    let (word, rest) =
        inner.split_at(inner.find(|c: char| !c.is_ascii_alphabetic() && c != '_' && c != '-').unwrap_or(inner.len()));
    let name = rest.trim_matches(|c: char| is_padding(c) || ":}".contains(c));
    let is_call = rest.trim_start().starts_with('(') || text.starts_with('[');
    let is_keyword = || {
        let word = word.to_ascii_lowercase();
        word == "fromvar" || strsim::osa_distance(&word, KEYWORD) <= MAX_TYPOS
    };
    if is_call && word.len() <= KEYWORD.len() + MAX_TYPOS && !name.contains(is_padding) && is_keyword() {
        TextKind::NearMiss(name)
    } else if text.contains(OPENING) {
        TextKind::Partial
    } else {
        TextKind::Literal
    }
}

/// Returns the name of the variable that a text refers to, if it is such a reference.
pub fn variable_in(text: &str) -> Option<&str> {
    if let TextKind::Variable(name) = classify(text) { Some(name) } else { None }
}

fn holds_reference(value: &Value) -> bool {
    match value {
        Value::String(text) => classify(text) != TextKind::Literal,
        Value::Array(items) => items.iter().any(holds_reference),
        Value::Object(fields) => fields.values().any(holds_reference),
        _ => false,
    }
}

impl Resolver<'_> {
    /// Reads `spec.variables`, and reports a variable that refers to another.
    pub(super) fn variables<'v>(&mut self, list: Node<'v>) -> Variables<'v> {
        for variable in list.items().filter(|variable| holds_reference(variable.field("value").value)) {
            let place = Place::of(variable.field("value").path);
            self.problems.fault(
                Reason::Invalid,
                &place,
                "a variable cannot take its value from another; write the value itself",
            );
        }
        let entries = list.value.as_array().into_iter().flatten();
        entries.filter_map(|entry| Some((entry.get("name")?.as_str()?, entry.get("value")?))).collect()
    }

    /// Returns `written` with its variables substituted. The result is meant for the path `at` in `traced_value`.
    pub(super) fn expand(
        &mut self,
        written: Node<'_>,
        variables: &Variables<'_>,
        at: &mut Vec<Step>,
        traced_value: &mut TracedValue,
    ) -> Result<Value, Exhausted> {
        self.budget.spend(2)?;
        let mut expand_child = |resolver: &mut Self, step: Step, child: Node<'_>| {
            at.push(step);
            let expanded = resolver.expand(child, variables, at, traced_value);
            at.pop();
            expanded
        };
        match written.value {
            Value::Array(_) => {
                written.items().enumerate().map(|(index, item)| expand_child(self, Step::Index(index), item)).collect()
            }
            Value::Object(_) => {
                written.entries().map(|(name, child)| Ok((name, expand_child(self, field(name), child)?))).collect()
            }
            Value::String(text) => match classify(text) {
                TextKind::Literal => Ok(written.value.clone()),
                reference => {
                    self.charge_for_path(at)?;
                    self.substitute(reference, written, variables, at, traced_value)
                }
            },
            other => Ok(other.clone()),
        }
    }

    /// Charges for a path, which is kept twice: as a position in the value, and in the place where that was written.
    fn charge_for_path(&mut self, at: &[Step]) -> Result<(), Exhausted> {
        let bytes = at.iter().map(|step| size_of::<Step>() + if let Step::Field(name) = step { name.len() } else { 0 });
        self.budget.spend((2 * bytes.sum::<usize>() / BYTES_PER_STEP) as u64)
    }

    fn substitute(
        &mut self,
        reference: TextKind<'_>,
        written: Node<'_>,
        variables: &Variables<'_>,
        at: &[Step],
        traced_value: &mut TracedValue,
    ) -> Result<Value, Exhausted> {
        let place = Place::of(written.path);
        let given = quote(written.value);
        match reference {
            TextKind::Variable(name) => {
                if let Some(value) = variables.get(name) {
                    traced_value.trace(at.to_vec(), place.within(Container::Variable(name)), None);
                    return self.copy(value);
                }
                let hint = self.hint(name, |_| variables.keys().map(|name| (*name).to_owned()).collect());
                let message = format_args!("no variable {:?} is in spec.variables{hint}", shorten(name));
                self.problems.fault(Reason::NotFound, &place, message);
            }
            TextKind::NearMiss(name) => {
                // Without quotes, YAML reads the brackets as a list.
                let is_list = matches!(at.last(), Some(Step::Index(0))) && !given.contains('[');
                let advice = if is_list { ", in quotes" } else { "" };
                let meant = format!("{OPENING}{})]", shorten(name));
                let message = format_args!("{given} does not refer to a variable; did you mean {meant:?}{advice}?");
                self.problems.fault(Reason::Invalid, &place, message);
            }
            TextKind::Partial | TextKind::Literal => {
                let message = format_args!("{given} is not expanded: {OPENING}NAME)] must be the whole value");
                self.problems.fault(Reason::Invalid, &place, message);
            }
        }
        traced_value.mark_placeholder(at.to_vec());
        Ok(written.value.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_looks_like_a_reference_is_taken_for_one() {
        assert_eq!(classify("[fromVariable(a.b-c)]"), TextKind::Variable("a.b-c"));
        for typo in [
            "[fromVaraible(host)]",
            "[FromVariable(host)]",
            "[from_variable(host)]",
            "[fromVar(host)]",
            "[fromVariable(host)",
            "[fromVariable(host]",
            "[fromVariable( host )]",
            "[fromVariable('host')]",
            "[fromVariable host]",
            " [fromVariable(host)]\n",
            "fromVariable(host)",
            "${fromVariable(host)}",
        ] {
            assert_eq!(classify(typo), TextKind::NearMiss("host"), "{typo}");
        }
        for partial in ["https://[fromVariable(host)]", "[fromVariable(a)]:[fromVariable(b)]"] {
            assert_eq!(classify(partial), TextKind::Partial, "{partial}");
        }
        for literal in
            ["", "[]", "[fromParam(a)]", "fromVariable", "from variable (a)", "[é(a)]", "fromVariables(a) + f(b)"]
        {
            assert_eq!(classify(literal), TextKind::Literal, "{literal}");
        }
    }
}
