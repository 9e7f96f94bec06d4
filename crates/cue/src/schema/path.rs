//! The position of a field in a template's `parameter`. Unlike a [`FieldPath`], it can stand for many values at once.

use std::fmt;

use machinery::field::{FieldPath, shorten};

/// A path displays as at most this many bytes, and keeps no step that starts after them.
const MAX_BYTES: usize = 512;

/// One step from a value to the values inside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParameterStep {
    /// The field of this name, which is [shortened](shorten).
    Field(String),
    /// Any item of a list.
    AnyItem,
    /// Any field that a pattern matches.
    AnyKey,
}

impl ParameterStep {
    pub(super) fn field(name: &str) -> Self {
        ParameterStep::Field(shorten(name).into_owned())
    }

    fn append_to(&self, text: &mut String) {
        match self {
            ParameterStep::Field(name) => {
                text.extend((!text.is_empty()).then_some('.'));
                text.extend(name.escape_debug());
            }
            ParameterStep::AnyItem => text.push_str("[]"),
            ParameterStep::AnyKey => text.push_str(".*"),
        }
    }
}

/// A path whose first step is `parameter` itself. It displays as `parameter.ports[].name` or `parameter.labels.*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParameterPath(Vec<ParameterStep>);

impl ParameterPath {
    pub(super) fn new<'s>(steps: impl Iterator<Item = &'s ParameterStep>) -> Self {
        let mut text = String::new();
        let shown = steps.take_while(|step| {
            let has_room = text.len() < MAX_BYTES;
            step.append_to(&mut text);
            has_room
        });
        ParameterPath(shown.cloned().collect())
    }

    /// Returns the path inside `parameter` as far as it names one value, which is `ports` for `parameter.ports[].name`.
    pub fn named_prefix(&self) -> FieldPath {
        let names = self.0.iter().skip(1).map_while(|step| match step {
            ParameterStep::Field(name) => Some(name.as_str()),
            ParameterStep::AnyItem | ParameterStep::AnyKey => None,
        });
        names.fold(FieldPath::ROOT, FieldPath::field)
    }
}

impl fmt::Display for ParameterPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.0.iter().for_each(|step| step.append_to(&mut text));
        text.truncate(text.floor_char_boundary(MAX_BYTES));
        formatter.write_str(&text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_named_prefix_ends_before_any_item_or_key() {
        let field = ParameterStep::field;
        let steps = [field("parameter"), field("a.b"), ParameterStep::AnyItem, field("c"), ParameterStep::AnyKey];
        let path = ParameterPath::new(steps.iter());
        assert_eq!(path.to_string(), "parameter.a.b[].c.*");
        assert_eq!(path.named_prefix(), FieldPath::ROOT.field("a.b"));
    }

    #[test]
    fn a_long_path_is_cut() {
        let path = ParameterPath::new(vec![ParameterStep::field(&"k".repeat(1000)); 10].iter());
        assert_eq!((path.to_string().len(), path.0.len()), (MAX_BYTES, 3));
    }
}
