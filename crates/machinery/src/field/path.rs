//! The position of a field in an object: borrowed while walking, and owned once there is something to report.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::shorten;

/// One step from a value to a value inside it. In JSON, a step is a string or a number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum Step {
    Field(String),
    Index(usize),
}

/// The path of a field that a diagnostic is about. It displays as `spec.ports[0].name`.
///
/// Names are [shortened](shorten) as they are added, because hundreds of diagnostics may lie under one huge key.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct FieldPath {
    steps: Vec<Step>,
    /// Whether the last step displays in brackets, as in `metadata.labels[example.com/tier]`.
    #[serde(skip)]
    ends_in_key: bool,
}

impl FieldPath {
    /// The path of the object as a whole.
    pub const ROOT: FieldPath = FieldPath { steps: Vec::new(), ends_in_key: false };

    /// Appends a field name, which is shortened if it is very long.
    pub fn field(self, name: &str) -> Self {
        self.then(Step::Field(shorten(name).into_owned()))
    }

    /// Appends a list index.
    pub fn index(self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    /// Ends the path with the key of a label or an annotation, which Kubernetes displays in brackets.
    pub fn key(self, key: &str) -> Self {
        FieldPath { ends_in_key: true, ..self.field(key) }
    }

    /// Appends all steps of `rest`.
    pub fn join(mut self, rest: impl Into<FieldPath>) -> Self {
        let rest = rest.into();
        if self.is_root() {
            return rest;
        }
        if !rest.is_root() {
            self.steps.extend(rest.steps);
            self.ends_in_key = rest.ends_in_key;
        }
        self
    }

    /// The rest of the path, if it leads to or through `prefix`.
    pub fn strip_prefix(&self, prefix: impl Into<FieldPath>) -> Option<FieldPath> {
        let steps = self.steps.strip_prefix(prefix.into().steps())?.to_vec();
        Some(FieldPath { ends_in_key: self.ends_in_key && !steps.is_empty(), steps })
    }

    /// Whether the path leads to something inside the top-level field `name`.
    pub fn is_inside(&self, name: &str) -> bool {
        matches!(self.steps(), [Step::Field(first), _, ..] if first == name)
    }

    /// Whether the path has no steps, and so means the whole object.
    pub fn is_root(&self) -> bool {
        self.steps.is_empty()
    }

    /// Returns the steps, starting at the root.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// About how much memory the path takes.
    pub fn footprint(&self) -> usize {
        let name_bytes = |step: &Step| if let Step::Field(name) = step { name.len() } else { 0 };
        size_of::<Self>() + size_of_val(self.steps()) + self.steps.iter().map(name_bytes).sum::<usize>()
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self.ends_in_key = false;
        self
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.steps.iter().enumerate() {
            let is_last = position + 1 == self.steps.len();
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Field(key) if is_last && self.ends_in_key => write!(out, "[{key}]")?,
                Step::Field(name) if position == 0 => out.write_str(name)?,
                Step::Field(name) => write!(out, ".{name}")?,
            }
        }
        Ok(())
    }
}

/// Reads a literal of field names with dots between them, such as `"metadata.name"`. It takes only a `'static` text,
/// so that a user's key, which may hold a dot, cannot be split by mistake.
impl From<&'static str> for FieldPath {
    fn from(names: &'static str) -> Self {
        names.split_terminator('.').fold(FieldPath::ROOT, FieldPath::field)
    }
}

impl From<&[Step]> for FieldPath {
    fn from(steps: &[Step]) -> Self {
        steps.iter().fold(FieldPath::ROOT, |path, step| match step {
            Step::Field(name) => path.field(name),
            Step::Index(index) => path.index(*index),
        })
    }
}

impl From<Path<'_>> for FieldPath {
    fn from(path: Path<'_>) -> Self {
        match path {
            Path::Root => FieldPath::ROOT,
            Path::Field(parent, name) => FieldPath::from(*parent).field(name),
            Path::Index(parent, index) => FieldPath::from(*parent).index(index),
        }
    }
}

/// A position in an object. It borrows its parent, so a walk allocates only when it finds a fault.
#[derive(Clone, Copy, Debug)]
pub enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    /// Returns the path of a field below this one.
    pub fn field(&'a self, name: &'a str) -> Path<'a> {
        Path::Field(self, name)
    }

    /// Returns the path of a list item below this one.
    pub fn index(&'a self, index: usize) -> Path<'a> {
        Path::Index(self, index)
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        FieldPath::from(*self).fmt(out)
    }
}

/// A value with its path. A missing value or one of the wrong type reads as empty, so a check can
/// run on an object that has other faults.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    pub value: &'a Value,
    pub path: Path<'a>,
}

impl<'a> Node<'a> {
    /// Returns the node of a whole object.
    pub fn root(value: &'a Value) -> Self {
        Node { value, path: Path::Root }
    }

    /// Returns the node of a field, whose value is null if the field is missing.
    pub fn field(&'a self, name: &'a str) -> Node<'a> {
        Node { value: self.value.get(name).unwrap_or(&Value::Null), path: self.path.field(name) }
    }

    /// Returns the nodes of a list's items. Anything but a list has none.
    pub fn items(&'a self) -> impl Iterator<Item = Node<'a>> {
        let items = self.value.as_array().into_iter().flatten();
        items.enumerate().map(|(index, value)| Node { value, path: self.path.index(index) })
    }

    /// Returns the names and the nodes of an object's fields. Anything but an object has none.
    pub fn entries(&'a self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(name, value)| (name.as_str(), Node { value, path: self.path.field(name) }))
    }

    /// Whether the value is present and not null.
    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Returns the value if it is a string.
    pub fn as_str(&self) -> Option<&'a str> {
        self.value.as_str()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_with_dots_stays_one_step() {
        let path = FieldPath::from("spec.items").index(0).field("a.b");
        assert_eq!(path.to_string(), "spec.items[0].a.b");
        assert_eq!(json!(path), json!(["spec", "items", 0, "a.b"]));
    }

    #[test]
    fn a_label_keeps_its_brackets_when_its_path_is_moved() {
        let label = FieldPath::from("spec.metadata.labels").key("example.com/tier");
        let moved = FieldPath::from("status").join(label.strip_prefix("spec").unwrap());
        assert_eq!(moved.to_string(), "status.metadata.labels[example.com/tier]");
        assert_eq!(label.strip_prefix("spec.meta"), None);
    }

    #[test]
    fn long_names_are_shortened() {
        let path = FieldPath::ROOT.field(&"k".repeat(1000));
        assert_eq!(path.steps(), [Step::Field(format!("{}...", "k".repeat(200)))]);
    }
}
