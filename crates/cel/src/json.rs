//! Converts values to JSON, for the patches of mutating policies.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use machinery::decode::RESERVED_KEY;
use machinery::field::shorten;
use serde_json::{Map, Number, Value as Json};

use super::library::display;
use super::value::Key;
use super::{Error, Evaluator, Value};

#[derive(Debug, thiserror::Error)]
pub enum ToJsonError {
    #[error("a value of type {0} cannot be written as JSON")]
    UnsupportedType(&'static str),
    #[error("NaN and infinity cannot be written as JSON")]
    NotFinite,
    #[error("an optional without a value cannot be written as JSON")]
    EmptyOptional,
    #[error("the field {0:?} of an Object cannot be null; remove it with a JSON patch")]
    NullField(String),
    #[error("a map key of type {0} cannot be written as JSON")]
    KeyIsNotString(&'static str),
    #[error("the key {RESERVED_KEY} is reserved")]
    ReservedKey,
    #[error(
        "type mismatch: unexpected type name {found:?}, expected {expected:?}, which matches field name path from root \
         Object type"
    )]
    Misnamed { found: String, expected: String },
    #[error(transparent)]
    OverBudget(Error),
}

impl Evaluator<'_> {
    /// Values share their parts and JSON does not, so each part is paid for as it is written.
    pub fn encode(&mut self, value: &Value) -> Result<Json, ToJsonError> {
        self.budget().spend(1).map_err(ToJsonError::OverBudget)?;
        self.budget().allocate(value.own_bytes()).map_err(ToJsonError::OverBudget)?;
        Ok(match value {
            Value::Null => Json::Null,
            Value::Bool(value) => (*value).into(),
            Value::Int(value) => (*value).into(),
            Value::Uint(value) => (*value).into(),
            Value::Double(number) => match value.as_integer().and_then(|whole| i64::try_from(whole).ok()) {
                // Go writes 2.0 as 2, which an integer field then takes.
                Some(whole) => whole.into(),
                None => Number::from_f64(*number).ok_or(ToJsonError::NotFinite)?.into(),
            },
            Value::String(text) => (**text).into(),
            Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
            Value::Timestamp(_) | Value::Duration(_) => display(value).into(),
            Value::Optional(Some(inner)) => self.encode(inner)?,
            Value::Optional(None) => return Err(ToJsonError::EmptyOptional),
            Value::List(items) => items.iter().map(|item| self.encode(item)).collect::<Result<_, _>>()?,
            Value::Map(entries) => self.encode_fields(entries.iter())?,
            Value::Struct(type_name, fields) => {
                check_fields(type_name, fields.iter())?;
                self.encode_fields(fields.iter())?
            }
            other => return Err(ToJsonError::UnsupportedType(other.type_name())),
        })
    }

    fn encode_fields<'v>(&mut self, fields: impl Iterator<Item = (&'v Key, &'v Value)>) -> Result<Json, ToJsonError> {
        let mut encoded = Map::new();
        for (key, field) in fields {
            let Key::String(name) = key else { return Err(ToJsonError::KeyIsNotString(key.to_value().type_name())) };
            if &**name == RESERVED_KEY {
                return Err(ToJsonError::ReservedKey);
            }
            self.budget().allocate(name.len()).map_err(ToJsonError::OverBudget)?;
            encoded.insert(name.to_string(), self.encode(field)?);
        }
        Ok(encoded.into())
    }
}

/// The object in the field `spec` of an `Object` must be an `Object.spec`, and so on. No field may be null.
fn check_fields<'v>(parent: &str, fields: impl Iterator<Item = (&'v Key, &'v Value)>) -> Result<(), ToJsonError> {
    if parent == "JSONPatch" {
        return Ok(());
    }
    for (key, field) in fields {
        let Key::String(name) = key else { continue };
        match field {
            Value::Null => return Err(ToJsonError::NullField(shorten(name).into_owned())),
            Value::Struct(found, _)
                if found.strip_prefix(parent).and_then(|rest| rest.strip_prefix('.')) != Some(name) =>
            {
                let expected = shorten(&format!("{parent}.{name}")).into_owned();
                return Err(ToJsonError::Misnamed { found: shorten(found).into_owned(), expected });
            }
            _ => {}
        }
    }
    Ok(())
}
