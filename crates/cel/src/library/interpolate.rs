//! `'%s has %d'.format([name, count])`.

use super::strings::quote;
use super::{Budget, Outcome, Val, display};
use crate::lexer::take_while;

const DEFAULT_PRECISION: u8 = 6;
/// The longest that a value other than a string gets, with what separates it from the next.
const BYTES_PER_STEP: usize = 32;

pub fn format(template: &str, values: &[Val], budget: &mut Budget) -> Outcome {
    let (mut text, mut rest, mut values) = (String::new(), template, values.iter());
    while let Some((before, after)) = rest.split_once('%') {
        text += before;
        rest = after;
        let mut precision = DEFAULT_PRECISION;
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
            precision = take_while(&mut rest, |c| c.is_ascii_digit()).parse().map_err(|_| "unsupported precision")?;
        }
        let (verb, after) = rest.split_at_checked(1).ok_or("could not parse formatting clause")?;
        rest = after;
        if verb == "%" {
            text.push('%');
            continue;
        }
        let value = values.next().ok_or("too few arguments to format")?;
        budget.spend(value.weight())?;
        budget.allocate(value.weight() * BYTES_PER_STEP + usize::from(precision))?;
        text += &clause(verb, precision.into(), value)
            .ok_or_else(|| format!("formatting a {} with %{verb} is not supported", value.type_name()))?;
    }
    Ok(Val::text(text + rest))
}

fn clause(verb: &str, precision: usize, value: &Val) -> Option<String> {
    let integer = value.whole().filter(|_| !matches!(value, Val::Double(_)));
    let sign = if integer.is_some_and(i128::is_negative) { "-" } else { "" };
    let hexadecimal = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    match (verb, value) {
        ("s", Val::List(_) | Val::Map(_)) => as_element(value),
        ("s", Val::Bytes(bytes)) => String::from_utf8(bytes.to_vec()).ok(),
        ("s", _) => display(value),
        ("d", _) => Some(integer?.to_string()),
        ("e" | "f", Val::Text(text)) if matches!(&**text, "NaN" | "Infinity" | "-Infinity") => {
            clause(verb, precision, &Val::Double(text.parse().ok()?))
        }
        // Kubernetes takes the precision of `%e` for a width.
        ("e", Val::Double(value)) => {
            Some(format!("{:>precision$}", not_finite(*value).or_else(|| scientific(*value))?))
        }
        ("f", Val::Double(value)) => {
            not_finite(*value).or_else(|| Some(with_thousands(&format!("{value:.precision$}"))))
        }
        ("b", Val::Bool(value)) => Some(u8::from(*value).to_string()),
        ("b", _) => Some(format!("{sign}{:b}", integer?.abs())),
        ("o", _) => Some(format!("{sign}{:o}", integer?.abs())),
        ("x", Val::Text(text)) => Some(hexadecimal(text.as_bytes())),
        ("x", Val::Bytes(bytes)) => Some(hexadecimal(bytes)),
        ("x", _) => Some(format!("{sign}{:x}", integer?.abs())),
        ("X", _) => Some(clause("x", precision, value)?.to_ascii_uppercase()),
        _ => None,
    }
}

/// Kubernetes formats `%f` for the locale en-US.
fn with_thousands(number: &str) -> String {
    let mut text = number.to_owned();
    let (first_digit, mut at) = (usize::from(number.starts_with('-')), number.find('.').unwrap_or(number.len()));
    while at > first_digit + 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

fn not_finite(value: f64) -> Option<String> {
    (!value.is_finite()).then(|| value.to_string().replace("inf", "∞"))
}

/// As the locale en-US has it: `1.052033×10⁰³`.
fn scientific(value: f64) -> Option<String> {
    const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let plain = format!("{value:.6e}");
    let (mantissa, exponent) = plain.split_once('e')?;
    let sign = if exponent.starts_with('-') { "⁻" } else { "" };
    let digits = format!("{:0>2}", exponent.trim_start_matches('-'));
    let raised: Option<String> = digits.chars().map(|digit| SUPERSCRIPTS.get(digit.to_digit(10)? as usize)).collect();
    Some(format!("{mantissa}×10{sign}{}", raised?))
}

fn as_element(value: &Val) -> Option<String> {
    match value {
        Val::Text(text) => Some(quote(text)),
        Val::Bytes(bytes) => Some(format!("b{}", quote(std::str::from_utf8(bytes).ok()?))),
        Val::Double(value) => Some(format!("{value:.6}")),
        Val::List(items) => Some(format!("[{}]", items.iter().map(as_element).collect::<Option<Vec<_>>>()?.join(", "))),
        Val::Map(map) => {
            let entries =
                map.iter().map(|(key, value)| Some(format!("{}:{}", as_element(&key.to_val())?, as_element(value)?)));
            Some(format!("{{{}}}", entries.collect::<Option<Vec<_>>>()?.join(", ")))
        }
        Val::Timestamp(_) => Some(format!("timestamp(\"{}\")", display(value)?)),
        Val::Duration(_) => Some(format!("duration(\"{}\")", display(value)?)),
        _ => display(value),
    }
}
