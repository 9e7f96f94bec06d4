//! Field selectors: `metadata.name=a,metadata.namespace!=b`.

use crate::field::shorten;

/// A field that a selector may name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    Namespace,
}

impl Field {
    /// Returns the field's path, which Kubernetes calls its label.
    pub fn label(self) -> &'static str {
        match self {
            Field::Name => "metadata.name",
            Field::Namespace => "metadata.namespace",
        }
    }
}

/// One comparison in a field selector.
#[derive(Clone, Debug)]
pub struct Term {
    pub field: Field,
    /// Whether the operator is `=` or `==`, and not `!=`.
    pub equal: bool,
    pub value: String,
}

/// Terms that must all hold. The default selects every object.
#[derive(Clone, Debug, Default)]
pub struct FieldSelector(Vec<Term>);

/// Why a text is not a field selector. The user's text in each variant is shortened.
#[derive(Debug, thiserror::Error)]
pub enum FieldSelectorError {
    #[error("invalid selector: '{selector}'; can't understand '{term}'")]
    NoOperator { selector: String, term: String },
    #[error("field label not supported: {0}")]
    UnsupportedField(String),
    #[error("invalid field selector: invalid escape sequence in {0:?}")]
    InvalidEscape(String),
    #[error("invalid field selector: unescaped '=' in value {0:?}")]
    UnescapedEquals(String),
}

impl FieldSelector {
    /// Parses the `fieldSelector` of a request.
    pub fn parse(text: &str) -> Result<Self, FieldSelectorError> {
        let mut escaped = false;
        let is_separator = |character: char| {
            let separates = character == ',' && !escaped;
            escaped = character == '\\' && !escaped;
            separates
        };
        let terms = text.split(is_separator).filter(|term| !term.is_empty());
        let terms = terms.filter_map(|term| parse_term(text, term).transpose());
        Ok(FieldSelector(terms.collect::<Result<_, _>>()?))
    }

    /// Returns the selector `metadata.name=NAME`.
    pub fn named(name: &str) -> Self {
        FieldSelector(vec![Term { field: Field::Name, equal: true, value: name.to_owned() }])
    }

    /// Returns the terms in the order in which they were written.
    pub fn terms(&self) -> &[Term] {
        &self.0
    }

    /// Returns the value that `field` must have, if the selector fixes one.
    pub fn exact(&self, field: Field) -> Option<&str> {
        self.0.iter().find(|term| term.field == field && term.equal).map(|term| term.value.as_str())
    }

    /// Whether the object with this namespace and name is selected.
    pub fn matches(&self, namespace: &str, name: &str) -> bool {
        self.0.iter().all(|term| {
            let actual = if term.field == Field::Name { name } else { namespace };
            (actual == term.value) == term.equal
        })
    }
}

fn parse_term(selector: &str, term: &str) -> Result<Option<Term>, FieldSelectorError> {
    let (left, right) = term.split_once('=').ok_or_else(|| FieldSelectorError::NoOperator {
        selector: shorten(selector).into(),
        term: shorten(term).into(),
    })?;
    let (label, equal, value) = match left.strip_suffix('!') {
        Some(label) => (label, false, right),
        None => (left, true, right.strip_prefix('=').unwrap_or(right)),
    };
    let value = unescape(value)?;
    if label.is_empty() && value.is_empty() {
        return Ok(None);
    }
    let field = [Field::Name, Field::Namespace].into_iter().find(|field| field.label() == label);
    let field = field.ok_or_else(|| FieldSelectorError::UnsupportedField(shorten(label).into()))?;
    Ok(Some(Term { field, equal, value }))
}

fn unescape(value: &str) -> Result<String, FieldSelectorError> {
    let mut plain = String::new();
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        plain.push(match character {
            '\\' => match characters.next() {
                Some(escaped @ ('\\' | ',' | '=')) => escaped,
                _ => return Err(FieldSelectorError::InvalidEscape(shorten(value).into())),
            },
            '=' => return Err(FieldSelectorError::UnescapedEquals(shorten(value).into())),
            other => other,
        });
    }
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_match_name_and_namespace() {
        let selector = FieldSelector::parse(r"metadata.name==a\,b,,metadata.namespace!=x").unwrap();
        assert_eq!(selector.exact(Field::Name), Some("a,b"));
        assert_eq!(selector.exact(Field::Namespace), None);
        assert!(selector.matches("y", "a,b"));
        assert!(!selector.matches("x", "a,b"));
        assert!(!selector.matches("y", "a"));
    }

    #[test]
    fn other_fields_and_bad_syntax_are_refused() {
        assert_eq!(FieldSelector::parse("spec.x=1").unwrap_err().to_string(), "field label not supported: spec.x");
        for text in ["metadata.name", "metadata.name=a=b", r"metadata.name=a\b"] {
            assert!(FieldSelector::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_refusal_repeats_only_the_start_of_a_long_text() {
        for template in ["@", "@=a", "metadata.name=@=", r"metadata.name=@\a"] {
            assert!(
                FieldSelector::parse(&template.replace('@', &"a".repeat(2000))).unwrap_err().to_string().len() < 500
            );
        }
    }
}
