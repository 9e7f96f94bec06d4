//! What a plain scalar means to Go's YAML library, version 3, which CUE uses.

use crate::number::Number;

pub enum Plain {
    Null,
    Bool(bool),
    Number(Number),
    /// Infinity, NaN, or a number in a spelling on which the library and CUE may disagree.
    OddNumber,
    String,
}

pub fn meaning(text: &str) -> Plain {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Plain::Null,
        "true" | "True" | "TRUE" => return Plain::Bool(true),
        "false" | "False" | "FALSE" => return Plain::Bool(false),
        ".nan" | ".NaN" | ".NAN" => return Plain::OddNumber,
        _ => {}
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") {
        return Plain::OddNumber;
    }
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return Plain::String;
    }
    let digits = unsigned.replace('_', "");
    let prefixes = [("0x", 16), ("0X", 16), ("0o", 8), ("0O", 8), ("0b", 2), ("0B", 2), ("0", 8)];
    let prefixed = prefixes.into_iter().find_map(|(prefix, radix)| {
        let digits = digits.strip_prefix(prefix).filter(|digits| !digits.starts_with(['+', '-']))?;
        Number::from_radix(digits, radix).ok()
    });
    let number = match prefixed {
        Some(number) => number,
        None if digits.parse::<f64>().is_err() => return Plain::String,
        None if digits.len() > 1 && digits.starts_with('0') && !digits.contains(['.', 'e', 'E']) => {
            return Plain::OddNumber;
        }
        None => match Number::from_decimal(&digits) {
            Ok(number) => number,
            Err(_) => return Plain::OddNumber,
        },
    };
    Plain::Number(if text.starts_with('-') { number.negated() } else { number })
}
