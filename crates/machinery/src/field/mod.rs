//! Field paths, and the diagnostics that validation reports against them.
//!
//! A check walks an object with a [`Node`], whose [`Path`] costs no allocation. What it finds becomes a
//! [`Diagnostic`] with an owned [`FieldPath`], and is collected in [`Faults`]. A path becomes text only in a reply.

mod diagnostic;
mod faults;
mod path;

use serde_json::Value;

pub use self::diagnostic::{Diagnostic, Place, Reason, Within};
pub use self::faults::Faults;
pub use self::path::{FieldPath, Node, Path, Step};

/// A message repeats at most this many characters of a user's value.
const MAX_QUOTED_CHARS: usize = 200;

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
