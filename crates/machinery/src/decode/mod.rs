//! Decodes request bodies into JSON values, and reports the duplicate keys that a plain parser would hide.

mod excerpt;
pub mod footprint;
mod json;
mod source_map;
mod yaml;

use serde_json::{Number, Value};

pub use excerpt::{FieldName, WantedFields};
pub use json::{json, json_within, stored_json};
pub use source_map::{PathPosition, SourceMap};
pub use yaml::yaml;

use super::field::{FieldPath, Path};

/// The size limit of a request body, which is the same as kube-apiserver's.
pub const MAX_BODY_BYTES: usize = 3 << 20;
/// How deeply an object may nest. Every walk over a value recurses, so this bounds the stack.
pub const MAX_DEPTH: usize = 100;
const MAX_DUPLICATES: usize = 100;
/// serde_json reads the value of this key as more JSON whenever it deserializes a `Value`. Keeping
/// it out of every object is safer than finding each place where that happens.
pub const RESERVED_KEY: &str = "$serde_json::private::RawValue";
/// The size that a map or a list adds to an [`Extent`]. In memory, each costs far more than its brackets.
const CONTAINER_BYTES: usize = 128;

/// A decoded body.
#[derive(Clone, Debug, Default)]
pub struct Decoded {
    pub value: Value,
    /// The paths of keys that were given twice. The last value is the one kept.
    pub duplicates: Vec<FieldPath>,
}

impl Decoded {
    fn new(value: Value, mut duplicates: Vec<FieldPath>) -> Self {
        duplicates.dedup();
        Decoded { value, duplicates }
    }
}

impl From<Value> for Decoded {
    fn from(value: Value) -> Self {
        Decoded { value, duplicates: Vec::new() }
    }
}

/// A position in a text. Lines and columns count from 1, and a column is a character.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    /// The position of the first character.
    pub const START: Position = Position { line: 1, column: 1 };

    /// Returns the position of the character that follows `text`.
    pub fn after(text: &str) -> Position {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        Position { line: text.matches('\n').count() + 1, column: last_line.chars().count() + 1 }
    }

    /// Converts this position to one in a longer text, within which its own text begins at `start`.
    pub fn counted_from(self, start: Position) -> Position {
        let indent = if self.line == 1 { start.column - 1 } else { 0 };
        Position { line: start.line + self.line - 1, column: self.column + indent }
    }
}

/// Why a text cannot be decoded, and where.
#[derive(Debug, thiserror::Error)]
#[error("{full_message}")]
pub struct SyntaxError {
    pub at: Position,
    /// The message without the position.
    pub what: String,
    /// The message with the position, worded as is usual for the format.
    full_message: String,
}

fn note_duplicate(duplicates: &mut Vec<FieldPath>, path: Path<'_>) {
    // Repeats of one key count towards the limit, or a key given a million times would have its path built each time.
    if duplicates.len() < MAX_DUPLICATES {
        duplicates.push(path.into());
    }
}

/// `1.0` and `1` are one number to Kubernetes, so they must have one encoding.
fn canonical_number(float: f64) -> Option<Value> {
    if float.fract() == 0.0 && float.abs() < i64::MAX as f64 {
        return Some(Value::from(float as i64));
    }
    Number::from_f64(float).map(Value::Number)
}

/// A value's nesting, and a measure of the memory that a copy of it takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub depth: usize,
    pub bytes: usize,
}

impl Extent {
    /// Measures a value.
    pub fn of(value: &Value) -> Extent {
        let add = |total: Extent, key: &str, child: &Value| {
            let child = Extent::of(child);
            Extent { depth: total.depth.max(child.depth + 1), bytes: total.bytes + key.len() + child.bytes + 1 }
        };
        let empty = Extent { depth: 1, bytes: CONTAINER_BYTES };
        match value {
            Value::Array(items) => items.iter().fold(empty, |total, item| add(total, "", item)),
            Value::Object(fields) => fields.iter().fold(empty, |total, (key, field)| add(total, key, field)),
            Value::String(text) => Extent { depth: 0, bytes: text.len() + 8 },
            _ => Extent { depth: 0, bytes: 8 },
        }
    }
}
