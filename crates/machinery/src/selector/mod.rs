//! Label and field selectors.

mod fields;
mod labels;

pub use fields::{Field, FieldSelector, FieldSelectorError};
pub use labels::{LabelSelector, LabelSelectorError, Operator};

use super::encoded::Encoded;

/// Which objects of one resource a list or a watch is about.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The namespace in the URL, if any.
    pub namespace: Option<String>,
    pub labels: LabelSelector,
    pub fields: FieldSelector,
}

impl Filter {
    /// Whether the object is in the namespace and meets both selectors.
    pub fn matches(&self, object: &Encoded) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| namespace == object.namespace())
            && self.fields.matches(object.namespace(), object.name())
            && self.labels.matches(object.labels())
    }

    /// Returns the namespace that every match is in, if there is only one.
    pub fn only_namespace(&self) -> Option<&str> {
        self.namespace.as_deref().or_else(|| self.fields.exact(Field::Namespace))
    }

    /// Returns the name that every match has, if there is only one.
    pub fn only_name(&self) -> Option<&str> {
        self.fields.exact(Field::Name)
    }

    /// Whether a label or field selector restricts the objects.
    pub fn has_selectors(&self) -> bool {
        !self.labels.requirements().is_empty() || !self.fields.terms().is_empty()
    }
}
