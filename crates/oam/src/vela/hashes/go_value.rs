//! The hash that the Go package `hashstructure`, in its second format, makes of a value that Go has decoded from JSON.

use machinery::encoded::escaping;
use machinery::json::{items, text};
use serde_json::Value;

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// A field's name in Go, its name in JSON, and its type. An embedded struct has no name in JSON.
pub type Field = (&'static str, &'static str, GoType);

#[derive(Clone, Copy)]
pub enum GoType {
    Text,
    Flag,
    Int32,
    /// A pointer to a `RawExtension`, which counts as the bytes of its JSON.
    Json,
    Pointer(&'static GoType),
    List(&'static GoType),
    TextMap,
    Struct(&'static str, &'static [Field]),
}

/// What has written the JSON of the free-form fields.
#[derive(Clone, Copy)]
pub enum Encoder {
    Go,
    Cue,
}

impl Encoder {
    pub fn encode(self, value: &Value) -> String {
        match self {
            Encoder::Go => escaping::to_string(value),
            Encoder::Cue => value.to_string().replace('\u{2028}', r"\u2028").replace('\u{2029}', r"\u2029"),
        }
    }
}

impl GoType {
    pub fn hash(self, value: &Value, encoder: Encoder) -> u64 {
        match self {
            GoType::Text => string(text(value, "")),
            GoType::Flag => fnv(&[u8::from(*value == true)]),
            GoType::Int32 => fnv(&value.as_i64().and_then(|it| i32::try_from(it).ok()).unwrap_or(0).to_le_bytes()),
            GoType::Json | GoType::Pointer(_) if value.is_null() => number(0),
            GoType::Json => {
                let bytes = list(encoder.encode(value).bytes().map(|byte| fnv(&[byte])));
                structure("RawExtension", [("Raw", bytes), ("Object", number(0))])
            }
            GoType::Pointer(target) => target.hash(value, encoder),
            GoType::List(item) => list(items(value, "").iter().map(|each| item.hash(each, encoder))),
            GoType::TextMap => {
                let entries = value.as_object().into_iter().flatten();
                number(entries.fold(0, |hash, (key, value)| hash ^ pair(string(key), string(text(value, "")))))
            }
            GoType::Struct(name, fields) => {
                let hashed = fields.iter().map(|(in_go, in_json, go_type)| {
                    let field = if in_json.is_empty() { Some(value) } else { value.get(in_json) };
                    (*in_go, go_type.hash(field.unwrap_or(&Value::Null), encoder))
                });
                structure(name, hashed)
            }
        }
    }
}

/// The 64-bit FNV-1 hash.
fn fnv(bytes: &[u8]) -> u64 {
    bytes.iter().fold(FNV_OFFSET, |hash, byte| hash.wrapping_mul(FNV_PRIME) ^ u64::from(*byte))
}

fn number(value: u64) -> u64 {
    fnv(&value.to_le_bytes())
}

fn string(text: &str) -> u64 {
    fnv(text.as_bytes())
}

fn pair(first: u64, second: u64) -> u64 {
    fnv([first.to_le_bytes(), second.to_le_bytes()].as_flattened())
}

fn list(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, pair)
}

fn structure<'a>(name: &str, fields: impl IntoIterator<Item = (&'a str, u64)>) -> u64 {
    fields.into_iter().fold(string(name), |hash, (field, value)| number(hash ^ pair(string(field), value)))
}
