//! Conversions between the basic types.

use super::{Context, FunctionError, Result, Value};
use crate::Error;

pub fn call(name: &str, arguments: &[Value], _: &mut Context<'_>) -> Result<Option<Value>> {
    let [value] = arguments else { return Ok(None) };
    let converted = match (name, value) {
        ("string", Value::Bytes(bytes)) => std::str::from_utf8(bytes).ok().map(Value::string),
        ("string", _) => return Ok(display(value).map(Value::string)),
        ("int", Value::String(text)) => text.parse().ok().map(Value::Int),
        ("int", Value::Timestamp(time)) => Some(Value::Int(time.seconds())),
        ("int", Value::Duration(duration)) => duration.as_nanos().try_into().ok().map(Value::Int),
        ("int", Value::Int(_) | Value::Uint(_) | Value::Double(_)) => {
            Some(Value::Int(truncate(value).ok_or(Error::IntOverflow)?))
        }
        ("uint", Value::String(text)) => text.parse().ok().map(Value::Uint),
        ("uint", Value::Int(_) | Value::Uint(_) | Value::Double(_)) => {
            Some(Value::Uint(truncate(value).ok_or(Error::UintOverflow)?))
        }
        ("double", Value::String(text)) => text.parse().ok().map(Value::Double),
        ("double", Value::Int(_) | Value::Uint(_)) => value.as_integer().map(|whole| Value::Double(whole as f64)),
        ("bool", Value::String(text)) => match &**text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(Value::Bool(true)),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(Value::Bool(false)),
            _ => None,
        },
        ("bytes", Value::String(text)) => Some(Value::Bytes(text.as_bytes().into())),
        ("double", Value::Double(_)) | ("bool", Value::Bool(_)) | ("bytes", Value::Bytes(_)) => Some(value.clone()),
        _ => return Ok(None),
    };
    converted.map(Some).ok_or_else(|| FunctionError::Conversion { from: value.type_name(), to: name.to_owned() }.into())
}

fn truncate<T: TryFrom<i128>>(number: &Value) -> Option<T> {
    let whole =
        if let Value::Double(value) = number { Value::Double(value.trunc()).as_integer() } else { number.as_integer() };
    whole?.try_into().ok()
}

/// Returns what `string()` gives, for the types that it takes.
pub fn display(value: &Value) -> Option<String> {
    Some(match value {
        Value::Null => "null".to_owned(),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Uint(value) => value.to_string(),
        Value::Double(value) => shortest(*value),
        Value::String(text) => text.to_string(),
        Value::Timestamp(time) => time.to_string(),
        Value::Duration(duration) => format!("{}s", duration.as_secs_f64()),
        Value::Type(name) => (*name).to_owned(),
        Value::Ip(address) => address.to_string(),
        Value::Cidr(address, bits) => format!("{address}/{bits}"),
        _ => return None,
    })
}

/// Writes a number as Go's `%g` does.
fn shortest(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if value.is_nan() => scientific,
        None => if value > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
    }
}
