//! Values to JSON, for the patches of mutating policies.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use machinery::decode::RESERVED_KEY;
use machinery::field::shorten;
use serde_json::{Map, Number, Value};

use super::library::display;
use super::value::Key;
use super::{Evaluator, Val};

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
    #[error("{0}")]
    OverBudget(String),
}

impl Evaluator<'_> {
    /// Values share their parts and JSON does not, so each part is paid for as it is written.
    pub fn encode(&mut self, value: &Val) -> Result<Value, ToJsonError> {
        self.budget().spend(1).map_err(ToJsonError::OverBudget)?;
        self.budget().allocate(value.own_bytes()).map_err(ToJsonError::OverBudget)?;
        Ok(match value {
            Val::Null => Value::Null,
            Val::Bool(value) => (*value).into(),
            Val::Int(value) => (*value).into(),
            Val::Uint(value) => (*value).into(),
            Val::Double(number) => match value.whole().and_then(|whole| i64::try_from(whole).ok()) {
                // Go writes 2.0 as 2, which an integer field then takes.
                Some(whole) => whole.into(),
                None => Number::from_f64(*number).ok_or(ToJsonError::NotFinite)?.into(),
            },
            Val::Text(text) => (**text).into(),
            Val::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
            Val::Timestamp(_) | Val::Duration(_) => display(value).into(),
            Val::Optional(Some(held)) => self.encode(held)?,
            Val::Optional(None) => return Err(ToJsonError::EmptyOptional),
            Val::List(items) => items.iter().map(|item| self.encode(item)).collect::<Result<_, _>>()?,
            Val::Map(entries) => self.encode_fields(entries.iter())?,
            Val::Struct(type_name, fields) => {
                check_fields(type_name, fields.iter())?;
                self.encode_fields(fields.iter())?
            }
            other => return Err(ToJsonError::UnsupportedType(other.type_name())),
        })
    }

    fn encode_fields<'v>(&mut self, fields: impl Iterator<Item = (&'v Key, &'v Val)>) -> Result<Value, ToJsonError> {
        let mut encoded = Map::new();
        for (key, field) in fields {
            let Key::Text(name) = key else { return Err(ToJsonError::KeyIsNotString(key.to_val().type_name())) };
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
fn check_fields<'v>(parent: &str, fields: impl Iterator<Item = (&'v Key, &'v Val)>) -> Result<(), ToJsonError> {
    if parent == "JSONPatch" {
        return Ok(());
    }
    for (key, field) in fields {
        let Key::Text(name) = key else { continue };
        match field {
            Val::Null => return Err(ToJsonError::NullField(shorten(name).into_owned())),
            Val::Struct(found, _)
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
