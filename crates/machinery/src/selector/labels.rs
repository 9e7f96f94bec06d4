//! Label selectors: `tier=web,zone in (a,b),!canary`.

use std::collections::BTreeSet;
use std::iter::Peekable;

use crate::encoded::Labels;
use crate::field::shorten;
use crate::names;

/// The test of a requirement. `=` and `!=` are `In` and `NotIn` with one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    GreaterThan(i64),
    LessThan(i64),
}

/// One condition on one label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    pub values: BTreeSet<String>,
}

impl Requirement {
    fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let listed = || value.is_some_and(|value| self.values.contains(value));
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::GreaterThan(bound) => number().is_some_and(|number| number > bound),
            Operator::LessThan(bound) => number().is_some_and(|number| number < bound),
        }
    }
}

/// Requirements that must all hold. The default selects every object.
#[derive(Clone, Debug, Default)]
pub struct LabelSelector(Vec<Requirement>);

/// Why a text is not a label selector. The user's text in each variant is shortened.
#[derive(Debug, thiserror::Error)]
pub enum LabelSelectorError {
    #[error("unable to parse requirement: {0}")]
    Requirement(#[from] RequirementError),
    #[error(transparent)]
    NoSeparator(#[from] UnexpectedToken),
}

/// Why one requirement of a label selector cannot be parsed.
#[derive(Debug, thiserror::Error)]
pub enum RequirementError {
    #[error(transparent)]
    Syntax(#[from] UnexpectedToken),
    #[error("invalid label key {key:?}: {why}")]
    InvalidKey { key: String, why: &'static str },
    #[error("invalid label value {value:?}: {why}")]
    InvalidValue { value: String, why: &'static str },
    #[error("for 'Gt', 'Lt' operators, the value must be an integer")]
    BoundNotInteger,
}

/// A token that the syntax does not allow where it stands. `found` is empty at the end of the text.
#[derive(Debug, thiserror::Error)]
#[error("found '{found}', expected: {wanted}")]
pub struct UnexpectedToken {
    found: String,
    wanted: &'static str,
}

impl LabelSelector {
    /// Parses a selector in the syntax of `kubectl --selector`.
    pub fn parse(text: &str) -> Result<Self, LabelSelectorError> {
        let mut tokens = Tokens(text).peekable();
        let mut requirements = Vec::new();
        if tokens.peek().is_none() {
            return Ok(Self::default());
        }
        loop {
            requirements.push(requirement(&mut tokens)?);
            match tokens.next() {
                None => return Ok(LabelSelector(requirements)),
                Some(",") => {}
                other => return Err(expected(other, "',' or 'end of string'").into()),
            }
        }
    }

    /// Returns the requirements in the order in which they were written.
    pub fn requirements(&self) -> &[Requirement] {
        &self.0
    }

    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }
}

const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];
const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start_matches(SPACES);
        let length = match text.find(|character| SYMBOLS.contains(&character) || SPACES.contains(&character)) {
            Some(0) if text.starts_with("==") || text.starts_with("!=") => 2,
            Some(0) => 1,
            other => other.unwrap_or(text.len()),
        };
        let (token, rest) = text.split_at_checked(length)?;
        self.0 = rest;
        (!token.is_empty()).then_some(token)
    }
}

fn is_word(token: &&str) -> bool {
    !token.starts_with(SYMBOLS)
}

fn expected(found: Option<&str>, wanted: &'static str) -> UnexpectedToken {
    UnexpectedToken { found: shorten(found.unwrap_or_default()).into(), wanted }
}

fn requirement(tokens: &mut Peekable<Tokens<'_>>) -> Result<Requirement, RequirementError> {
    let negated = tokens.next_if_eq(&"!").is_some();
    let key = tokens.next_if(is_word).ok_or_else(|| expected(tokens.next(), "identifier"))?;
    if let Some(why) = names::qualified_name(key) {
        return Err(RequirementError::InvalidKey { key: shorten(key).into(), why });
    }
    let symbol = if negated { None } else { tokens.next_if(|token| *token != ",") };
    let mut one_value = || vec![tokens.next_if(is_word).unwrap_or_default()];
    let (operator, values) = match symbol {
        None if negated => (Operator::DoesNotExist, Vec::new()),
        None => (Operator::Exists, Vec::new()),
        Some("=" | "==") => (Operator::In, one_value()),
        Some("!=") => (Operator::NotIn, one_value()),
        Some(symbol @ (">" | "<")) => {
            let values = one_value();
            let bound = values.concat().parse().map_err(|_| RequirementError::BoundNotInteger)?;
            (if symbol == ">" { Operator::GreaterThan(bound) } else { Operator::LessThan(bound) }, values)
        }
        Some("in") => (Operator::In, value_set(tokens)?),
        Some("notin") => (Operator::NotIn, value_set(tokens)?),
        other => return Err(expected(other, "in, notin, =, ==, !=, gt, lt").into()),
    };
    for value in &values {
        if let Some(why) = names::label_value(value) {
            return Err(RequirementError::InvalidValue { value: shorten(value).into(), why });
        }
    }
    Ok(Requirement { key: key.to_owned(), operator, values: values.into_iter().map(str::to_owned).collect() })
}

/// Parses a list such as `(a,b)`. A missing value, as in `()` or `(a,)`, is the empty string.
fn value_set<'a>(tokens: &mut Peekable<Tokens<'a>>) -> Result<Vec<&'a str>, UnexpectedToken> {
    tokens.next_if_eq(&"(").ok_or_else(|| expected(tokens.next(), "'('"))?;
    let mut values = Vec::new();
    loop {
        values.push(tokens.next_if(is_word).unwrap_or_default());
        match tokens.next() {
            Some(")") => return Ok(values),
            Some(",") => {}
            other => return Err(expected(other, "',' or ')'")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_matches_as_in_kubernetes() {
        let labels: Labels = [("tier", "web"), ("size", "5"), ("empty", ""), ("in", "notin")].into_iter().collect();
        let matches = |text: &str| LabelSelector::parse(text).unwrap().matches(&labels);
        for text in [
            "",
            " ",
            "tier",
            "!zone",
            "tier=web",
            "tier == web",
            "tier!=db",
            "zone!=a",
            "zone notin (a)",
            "tier in (db, web),size>4,size<6",
            "empty=",
            "empty in ()",
            "empty in (a,)",
            "in in (notin)",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in ["zone", "!tier", "tier=", "zone=", "tier notin (web)", "size>5", "tier<1", "tier,zone"] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn bad_syntax_is_refused() {
        for text in [",", "a,", "a b", "a=b=c", "!a=b", "a in b", "a in (b", "a>b", "a=b c", "-a", "a=é", "=a", "!"] {
            assert!(LabelSelector::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_refusal_repeats_only_the_start_of_a_long_text() {
        for template in ["@", "a=@", "a @"] {
            assert!(
                LabelSelector::parse(&template.replace('@', &"a".repeat(2000))).unwrap_err().to_string().len() < 500
            );
        }
    }
}
