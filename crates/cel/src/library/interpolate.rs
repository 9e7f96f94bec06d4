//! The `format` method of strings, as in `'%s has %d'.format([name, count])`.

use super::strings::quote;
use super::{CelBudget, FunctionError, Result, Value, display};
use crate::lexer::take_while;

const DEFAULT_PRECISION: u8 = 6;
/// No value but a string is written longer than this, including what separates it from the next.
const BYTES_PER_STEP: usize = 32;

pub fn format(template: &str, values: &[Value], budget: &mut CelBudget) -> Result<Value> {
    let mut text = String::new();
    let mut rest = template;
    let mut values = values.iter();
    while let Some((before, after)) = rest.split_once('%') {
        text += before;
        rest = after;
        let mut precision = DEFAULT_PRECISION;
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
            precision =
                take_while(&mut rest, |c| c.is_ascii_digit()).parse().map_err(|_| FunctionError::FormatPrecision)?;
        }
        let (verb, after) = rest.split_at_checked(1).ok_or(FunctionError::FormatClause)?;
        rest = after;
        if verb == "%" {
            text.push('%');
            continue;
        }
        let value = values.next().ok_or(FunctionError::FormatArgumentMissing)?;
        budget.spend(value.walk_steps())?;
        budget.allocate(value.walk_steps() * BYTES_PER_STEP + usize::from(precision))?;
        text += &clause(verb, precision.into(), value)
            .ok_or_else(|| FunctionError::FormatVerb { verb: verb.to_owned(), type_name: value.type_name() })?;
    }
    Ok(Value::string(text + rest))
}

fn clause(verb: &str, precision: usize, value: &Value) -> Option<String> {
    let integer = value.as_integer().filter(|_| !matches!(value, Value::Double(_)));
    let sign = if integer.is_some_and(i128::is_negative) { "-" } else { "" };
    let hexadecimal = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    match (verb, value) {
        ("s", Value::List(_) | Value::Map(_)) => as_element(value),
        ("s", Value::Bytes(bytes)) => String::from_utf8(bytes.to_vec()).ok(),
        ("s", _) => display(value),
        ("d", _) => Some(integer?.to_string()),
        ("e" | "f", Value::String(text)) if matches!(&**text, "NaN" | "Infinity" | "-Infinity") => {
            clause(verb, precision, &Value::Double(text.parse().ok()?))
        }
        // Kubernetes takes the precision of `%e` for a width.
        ("e", Value::Double(value)) => {
            Some(format!("{:>precision$}", not_finite(*value).or_else(|| scientific(*value))?))
        }
        ("f", Value::Double(value)) => {
            not_finite(*value).or_else(|| Some(with_thousands(&format!("{value:.precision$}"))))
        }
        ("b", Value::Bool(value)) => Some(u8::from(*value).to_string()),
        ("b", _) => Some(format!("{sign}{:b}", integer?.abs())),
        ("o", _) => Some(format!("{sign}{:o}", integer?.abs())),
        ("x", Value::String(text)) => Some(hexadecimal(text.as_bytes())),
        ("x", Value::Bytes(bytes)) => Some(hexadecimal(bytes)),
        ("x", _) => Some(format!("{sign}{:x}", integer?.abs())),
        ("X", _) => Some(clause("x", precision, value)?.to_ascii_uppercase()),
        _ => None,
    }
}

/// Kubernetes formats `%f` for the locale en-US.
fn with_thousands(number: &str) -> String {
    let mut text = number.to_owned();
    let first_digit = usize::from(number.starts_with('-'));
    let mut at = number.find('.').unwrap_or(number.len());
    while at > first_digit + 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

fn not_finite(value: f64) -> Option<String> {
    (!value.is_finite()).then(|| value.to_string().replace("inf", "∞"))
}

/// Writes a number as the locale en-US does: `1.052033×10⁰³`.
fn scientific(value: f64) -> Option<String> {
    const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let plain = format!("{value:.6e}");
    let (mantissa, exponent) = plain.split_once('e')?;
    let sign = if exponent.starts_with('-') { "⁻" } else { "" };
    let digits = format!("{:0>2}", exponent.trim_start_matches('-'));
    let raised: Option<String> = digits.chars().map(|digit| SUPERSCRIPTS.get(digit.to_digit(10)? as usize)).collect();
    Some(format!("{mantissa}×10{sign}{}", raised?))
}

fn as_element(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(quote(text)),
        Value::Bytes(bytes) => Some(format!("b{}", quote(std::str::from_utf8(bytes).ok()?))),
        Value::Double(value) => Some(format!("{value:.6}")),
        Value::List(items) => {
            Some(format!("[{}]", items.iter().map(as_element).collect::<Option<Vec<_>>>()?.join(", ")))
        }
        Value::Map(map) => {
            let entries =
                map.iter().map(|(key, value)| Some(format!("{}:{}", as_element(&key.to_value())?, as_element(value)?)));
            Some(format!("{{{}}}", entries.collect::<Option<Vec<_>>>()?.join(", ")))
        }
        Value::Timestamp(_) => Some(format!("timestamp(\"{}\")", display(value)?)),
        Value::Duration(_) => Some(format!("duration(\"{}\")", display(value)?)),
        _ => display(value),
    }
}
