//! One thing that is wrong with an object, or is worth a warning, and where it is.

use std::fmt;

use serde::Serialize;

use super::FieldPath;

/// The kind of a diagnostic. These are Kubernetes' field error types, and `Warning`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Invalid,
    TypeInvalid,
    Required,
    NotFound,
    NotSupported,
    Forbidden,
    Duplicate,
    TooLong,
    TooMany,
    /// The diagnostic never refuses a write.
    Warning,
}

impl Reason {
    /// The `reason` of a cause in a Status.
    pub fn as_str(self) -> &'static str {
        match self {
            Reason::Invalid => "FieldValueInvalid",
            Reason::TypeInvalid => "FieldValueTypeInvalid",
            Reason::Required => "FieldValueRequired",
            Reason::NotFound => "FieldValueNotFound",
            Reason::NotSupported => "FieldValueNotSupported",
            Reason::Forbidden => "FieldValueForbidden",
            Reason::Duplicate => "FieldValueDuplicate",
            Reason::TooLong => "FieldValueTooLong",
            Reason::TooMany => "FieldValueTooMany",
            Reason::Warning => "",
        }
    }
}

/// A position inside something that a field stands for, such as the object that the field names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Within {
    /// What `path` leads into, as a word for programs, such as `component`.
    #[serde(rename = "in")]
    pub container: &'static str,
    /// The name of the container, or empty if it has none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub path: FieldPath,
    /// The container in the words of a message, such as `in component "web"`.
    #[serde(skip)]
    pub phrase: String,
    /// Whether the container is a stored object other than the one that is checked.
    #[serde(skip)]
    pub is_another_object: bool,
}

/// A field of the object that is checked, and perhaps a position inside what that field stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub field: FieldPath,
    /// Each entry continues from the one before it.
    pub within: Vec<Within>,
    /// Whether the place is the key of the innermost field, which should not be there at all, and not its value.
    pub is_key: bool,
}

impl Place {
    /// Returns the place of a field, with no inner position.
    pub fn of(field: impl Into<FieldPath>) -> Self {
        Place { field: field.into(), within: Vec::new(), is_key: false }
    }

    /// Returns the place of this field's key.
    pub fn key(self) -> Self {
        Place { is_key: true, ..self }
    }

    /// Enters what this place stands for. Later steps lead on inside that, and leave the field as it is.
    pub fn within(&self, container: impl Into<Within>) -> Self {
        let mut place = self.clone();
        place.within.push(container.into());
        place
    }

    /// Returns the place that `path` leads to from the innermost position.
    pub fn at(&self, path: impl Into<FieldPath>) -> Self {
        let mut place = self.clone();
        let innermost = place.within.last_mut().map_or(&mut place.field, |within| &mut within.path);
        *innermost = std::mem::take(innermost).join(path);
        place
    }

    /// Whether the inner position lies in a stored object other than the one that is checked.
    pub fn is_in_another_object(&self) -> bool {
        self.within.iter().any(|within| within.is_another_object)
    }

    /// The inner position in words, such as `in the workload at spec.replicas`, if there is one.
    pub fn describe_within(&self) -> Option<String> {
        let describe = |Within { phrase, path, .. }: &Within| match path.to_string() {
            path if path.is_empty() => phrase.clone(),
            path => format!("{phrase} at {path}"),
        };
        let phrases: Vec<String> = self.within.iter().map(describe).collect();
        (!phrases.is_empty()).then(|| phrases.join(", "))
    }
}

/// A fault or a warning. It displays as Kubernetes' field errors do: the field, a colon and the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub reason: Reason,
    /// The message starts with the inner position of `place`, if that has one.
    pub message: String,
    pub place: Place,
}

impl Diagnostic {
    /// Makes a diagnostic about a field.
    pub fn new(reason: Reason, field: impl Into<FieldPath>, message: impl fmt::Display) -> Self {
        Diagnostic { reason, message: message.to_string(), place: Place::of(field) }
    }

    /// Makes a diagnostic about a field that may not be there at all.
    pub fn forbidden_key(field: impl Into<FieldPath>, message: impl fmt::Display) -> Self {
        Diagnostic::at(Reason::Forbidden, &Place::of(field).key(), message)
    }

    /// Makes a warning about a field.
    pub fn warning(field: impl Into<FieldPath>, message: impl fmt::Display) -> Self {
        Diagnostic::new(Reason::Warning, field, message)
    }

    /// Makes a diagnostic about a place, and starts its message with the inner position if there is one.
    pub fn at(reason: Reason, place: &Place, message: impl fmt::Display) -> Self {
        let message = match place.describe_within() {
            Some(within) => format!("{within}: {message}"),
            None => message.to_string(),
        };
        Diagnostic { reason, message, place: place.clone() }
    }

    /// Returns the field of the checked object that the diagnostic is about.
    pub fn field(&self) -> &FieldPath {
        &self.place.field
    }

    /// The field as kube-apiserver writes it, which is `<nil>` for the object as a whole.
    pub fn field_text(&self) -> String {
        if self.field().is_root() { "<nil>".to_owned() } else { self.field().to_string() }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.field_text(), self.message)
    }
}
