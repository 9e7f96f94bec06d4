//! The YAML and JSON documents of a package, which know the lines, the order and the spelling of their fields.

mod ordered;
mod outline;
mod reader;
mod yaml;

use std::cell::OnceCell;

use machinery::decode::{Position, SourceMap};
use machinery::field::FieldPath;
use serde_json::Value;

pub use ordered::Ordered;
pub use outline::{Entry, Outline};
pub use reader::{Reader, weight};
pub use yaml::to_yaml;

/// One decoded document.
pub struct Document {
    pub file: String,
    /// The text has no byte-order mark, and its lines end in `\n`.
    pub text: String,
    pub value: Value,
    /// The position in the file at which the text starts.
    start: Position,
    is_json: bool,
    source_map: OnceCell<SourceMap>,
    outline: OnceCell<Outline>,
}

impl Document {
    /// Returns the value with its fields in the author's order.
    pub fn ordered(&self) -> Ordered {
        let from_json = self.is_json.then(|| serde_json::from_str(&self.text).ok()).flatten();
        from_json.unwrap_or_else(|| self.outline().arrange(&self.value))
    }

    /// Returns the value at a JSON pointer, with each number and boolean as the text that was written. YAML reads the
    /// version `1.10` as the number 1.1.
    pub fn as_written(&self, pointer: &str) -> Value {
        let outline = pointer.split('/').skip(1).fold(self.outline(), |outline, name| outline.field(name));
        outline.spell(at(&self.value, pointer))
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(&self.text))
    }

    /// Returns the position in the file of a field, or of its nearest parent if it is missing.
    fn locate(&self, path: &FieldPath) -> Position {
        self.source_map.get_or_init(|| SourceMap::of(&self.text)).find(path).name_at.counted_from(self.start)
    }
}

/// Returns the value at a JSON pointer, which is null if there is none.
pub fn at<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

/// Returns the string at a JSON pointer. Anything else counts as empty.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    at(value, pointer).as_str().unwrap_or_default()
}

/// Returns the strings in the list at a JSON pointer.
pub fn texts(value: &Value, pointer: &str) -> Vec<String> {
    machinery::json::items(value, pointer).iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Returns the items of the list at a dotted path, each with its own path.
pub fn listed<'a>(value: &'a Value, path: &'static str) -> impl Iterator<Item = (FieldPath, &'a Value)> {
    let list = path.split('.').try_fold(value, |value, name| value.get(name)).and_then(Value::as_array);
    list.into_iter().flatten().enumerate().map(move |(index, item)| (FieldPath::from(path).index(index), item))
}
