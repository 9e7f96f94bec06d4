//! Field paths, and the faults that validation reports against them.

use std::fmt;

use serde_json::Value;

/// Faults kept for one object. A 3 MiB body can hold a million, and the reply must stay small.
const MAX_FAULTS: usize = 500;
/// Characters of a user's value that a message repeats.
const MAX_QUOTED_CHARS: usize = 200;

/// A position in an object. It borrows its parent, so a walk allocates only when it finds a fault.
#[derive(Clone, Copy, Debug)]
pub enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    pub fn field(&'a self, name: &'a str) -> Path<'a> {
        Path::Field(self, name)
    }

    pub fn index(&'a self, index: usize) -> Path<'a> {
        Path::Index(self, index)
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Path::Root => Ok(()),
            Path::Field(Path::Root, name) => out.write_str(&shorten(name)),
            Path::Field(parent, name) => write!(out, "{parent}.{}", shorten(name)),
            Path::Index(parent, index) => write!(out, "{parent}[{index}]"),
        }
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
    pub fn root(value: &'a Value) -> Self {
        Node { value, path: Path::Root }
    }

    pub fn field(&'a self, name: &'a str) -> Node<'a> {
        Node { value: self.value.get(name).unwrap_or(&Value::Null), path: self.path.field(name) }
    }

    pub fn items(&'a self) -> impl Iterator<Item = Node<'a>> {
        let items = self.value.as_array().into_iter().flatten();
        items.enumerate().map(|(index, value)| Node { value, path: self.path.index(index) })
    }

    pub fn entries(&'a self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(name, value)| (name.as_str(), Node { value, path: self.path.field(name) }))
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn as_str(&self) -> Option<&'a str> {
        self.value.as_str()
    }
}

/// One entry of a Status's `details.causes`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.field, self.message)
    }
}

/// Everything wrong with one object, worded as kube-apiserver words it, and any warnings.
#[derive(Debug, Default)]
pub struct Faults {
    faults: Vec<Fault>,
    omitted: usize,
    undeclared: Vec<Fault>,
    warnings: Vec<String>,
}

impl Faults {
    /// `detail` may be empty.
    pub fn required(&mut self, path: impl fmt::Display, detail: impl fmt::Display) {
        self.add("FieldValueRequired", path, || with_detail("Required value", detail));
    }

    pub fn invalid(&mut self, path: impl fmt::Display, value: &Value, detail: impl fmt::Display) {
        self.add("FieldValueInvalid", path, || format!("Invalid value: {}: {detail}", quote(value)));
    }

    pub fn wrong_type(&mut self, path: impl fmt::Display, value: &Value, expected: &str) {
        let given = type_name(value);
        self.add("FieldValueTypeInvalid", &path, || {
            format!("Invalid value: \"{given}\": {path} in body must be of type {expected}: \"{given}\"")
        });
    }

    pub fn wrong_format(&mut self, path: impl fmt::Display, value: &Value, format: &str) {
        self.add("FieldValueTypeInvalid", &path, || {
            format!("Invalid value: {given}: {path} in body must be of type {format}: {given}", given = quote(value))
        });
    }

    pub fn unsupported<S: AsRef<str>>(&mut self, path: impl fmt::Display, value: &Value, supported: &[S]) {
        self.add("FieldValueNotSupported", path, || {
            let names: Vec<String> = supported.iter().map(|name| format!("{:?}", name.as_ref())).collect();
            format!("Unsupported value: {}: supported values: {}", quote(value), names.join(", "))
        });
    }

    pub fn duplicate(&mut self, path: impl fmt::Display, value: &Value) {
        self.add("FieldValueDuplicate", path, || format!("Duplicate value: {}", quote(value)));
    }

    pub fn forbidden(&mut self, path: impl fmt::Display, detail: impl fmt::Display) {
        self.add("FieldValueForbidden", path, || with_detail("Forbidden", detail));
    }

    pub fn too_long(&mut self, path: impl fmt::Display, max_bytes: usize) {
        self.add("FieldValueTooLong", path, || format!("Too long: may not be more than {max_bytes} bytes"));
    }

    /// Something worth telling the writer that does not stop the write.
    pub fn warn(&mut self, path: impl fmt::Display, message: impl fmt::Display) {
        if self.warnings.len() < MAX_FAULTS {
            self.warnings.push(format!("{path}: {message}"));
        }
    }

    pub fn push(&mut self, fault: Fault) {
        self.add(fault.reason, fault.field, || fault.message);
    }

    /// A field that nothing declares and that is kept. The request's `fieldValidation` says what it counts as.
    pub fn undeclared(&mut self, path: impl fmt::Display, message: impl fmt::Display) {
        if self.undeclared.len() < MAX_FAULTS {
            self.undeclared.push(Fault {
                reason: "FieldValueForbidden",
                message: message.to_string(),
                field: path.to_string(),
            });
        }
    }

    pub fn refuse_undeclared(&mut self) {
        std::mem::take(&mut self.undeclared).into_iter().for_each(|fault| self.push(fault));
    }

    pub fn warn_of_undeclared(&mut self) {
        std::mem::take(&mut self.undeclared).into_iter().for_each(|fault| self.warn(fault.field, fault.message));
    }

    pub fn is_empty(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    pub fn into_vec(mut self) -> Vec<Fault> {
        if self.omitted > 0 {
            self.faults.push(Fault {
                reason: "FieldValueTooMany",
                message: format!("Too many: {} more faults are not listed", self.omitted),
                field: "<nil>".to_owned(),
            });
        }
        self.faults
    }

    fn add(&mut self, reason: &'static str, path: impl fmt::Display, message: impl FnOnce() -> String) {
        if self.faults.len() >= MAX_FAULTS {
            self.omitted += 1;
            return;
        }
        let fault = Fault { reason, message: message(), field: path.to_string() };
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }
}

fn with_detail(summary: &str, detail: impl fmt::Display) -> String {
    match detail.to_string() {
        detail if detail.is_empty() => summary.to_owned(),
        detail => format!("{summary}: {detail}"),
    }
}

/// The JSON Schema name of a value's type.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A user's value as JSON, cut to a length that fits in a message.
pub fn quote(value: &Value) -> String {
    match value {
        Value::String(text) => Value::from(shorten(text)).to_string(),
        other => shorten(&other.to_string()).into_owned(),
    }
}

/// A user's text, cut to a length that fits in a message.
pub fn shorten(text: &str) -> std::borrow::Cow<'_, str> {
    match text.char_indices().nth(MAX_QUOTED_CHARS).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start}...").into(),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nodes_carry_their_path() {
        let object = json!({"spec": {"ports": [{"name": 1}]}});
        let mut faults = Faults::default();
        for port in Node::root(&object).field("spec").field("ports").items() {
            faults.duplicate(port.field("name").path, port.field("name").value);
        }
        assert_eq!(faults.into_vec()[0].to_string(), "spec.ports[0].name: Duplicate value: 1");
    }

    #[test]
    fn faults_and_quoted_values_are_bounded() {
        let mut faults = Faults::default();
        for index in 0..600 {
            faults.invalid(index, &json!("é".repeat(1000)), "no");
        }
        let faults = faults.into_vec();
        assert_eq!(faults.len(), 501);
        assert_eq!(faults[0].message, format!("Invalid value: \"{}...\": no", "é".repeat(200)));
        assert_eq!(faults[500].message, "Too many: 100 more faults are not listed");
    }
}
