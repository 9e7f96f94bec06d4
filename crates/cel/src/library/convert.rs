//! Conversions between the basic types.

use super::{Context, Outcome, Val};

pub fn call(name: &str, arguments: &[Val], _: &mut Context<'_>) -> Outcome<Option<Val>> {
    let [value] = arguments else { return Ok(None) };
    let converted = match (name, value) {
        ("string", Val::Bytes(bytes)) => std::str::from_utf8(bytes).ok().map(Val::text),
        ("string", _) => return Ok(display(value).map(Val::text)),
        ("int", Val::Text(text)) => text.parse().ok().map(Val::Int),
        ("int", Val::Timestamp(time)) => Some(Val::Int(time.seconds())),
        ("int", Val::Duration(duration)) => duration.as_nanos().try_into().ok().map(Val::Int),
        ("int", Val::Int(_) | Val::Uint(_) | Val::Double(_)) => {
            Some(Val::Int(truncate(value).ok_or("integer overflow")?))
        }
        ("uint", Val::Text(text)) => text.parse().ok().map(Val::Uint),
        ("uint", Val::Int(_) | Val::Uint(_) | Val::Double(_)) => {
            Some(Val::Uint(truncate(value).ok_or("unsigned integer overflow")?))
        }
        ("double", Val::Text(text)) => text.parse().ok().map(Val::Double),
        ("double", Val::Int(_) | Val::Uint(_)) => value.whole().map(|whole| Val::Double(whole as f64)),
        ("bool", Val::Text(text)) => match &**text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(Val::Bool(true)),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(Val::Bool(false)),
            _ => None,
        },
        ("bytes", Val::Text(text)) => Some(Val::Bytes(text.as_bytes().into())),
        ("double", Val::Double(_)) | ("bool", Val::Bool(_)) | ("bytes", Val::Bytes(_)) => Some(value.clone()),
        _ => return Ok(None),
    };
    converted.map(Some).ok_or_else(|| format!("type conversion error from '{}' to '{name}'", value.type_name()))
}

fn truncate<T: TryFrom<i128>>(number: &Val) -> Option<T> {
    let whole = if let Val::Double(value) = number { Val::Double(value.trunc()).whole() } else { number.whole() };
    whole?.try_into().ok()
}

/// What `string()` gives, for the types that it takes.
pub fn display(value: &Val) -> Option<String> {
    Some(match value {
        Val::Null => "null".to_owned(),
        Val::Bool(value) => value.to_string(),
        Val::Int(value) => value.to_string(),
        Val::Uint(value) => value.to_string(),
        Val::Double(value) => shortest(*value),
        Val::Text(text) => text.to_string(),
        Val::Timestamp(time) => time.to_string(),
        Val::Duration(duration) => format!("{}s", duration.as_secs_f64()),
        Val::Type(name) => (*name).to_owned(),
        Val::Ip(address) => address.to_string(),
        Val::Cidr(address, bits) => format!("{address}/{bits}"),
        _ => return None,
    })
}

/// Go's `%g`.
fn shortest(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if value.is_nan() => scientific,
        None => if value > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
    }
}
