//! The name that KubeVela gives an output without one. It ends in a hash of the object as Go's `spew` package prints it.

use std::fmt::{self, Write};

use serde_json::Value;

const FNV_OFFSET: u32 = 0x811c_9dc5;
const FNV_PRIME: u32 = 0x0100_0193;
/// What Kubernetes' `SafeEncodeString` makes of the digits 0 to 9.
const ENCODED_DIGITS: [char; 10] = ['4', '5', '6', '7', '8', '9', 'b', 'c', 'd', 'f'];

/// The 32-bit FNV-1a hash of all that is written to it.
struct Hash(u32);

impl Write for Hash {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 = text.bytes().fold(self.0, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME));
        Ok(())
    }
}

pub fn hashed_name(component: &str, trait_type: &str, object: &Value) -> String {
    let mut hash = Hash(FNV_OFFSET);
    // Writing to a hash cannot fail.
    let _ = write!(hash, "(unstructured.Unstructured){{Object:{}}}", Spew(object));
    let digits = hash.0.to_string();
    let suffix: String = digits.chars().filter_map(|digit| ENCODED_DIGITS.get(digit.to_digit(10)? as usize)).collect();
    format!("{component}-{}-{suffix}", trait_type.to_lowercase())
}

struct Spew<'v>(&'v Value);

impl fmt::Display for Spew<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = |index: usize| if index > 0 { " " } else { "" };
        match self.0 {
            Value::Null => out.write_str("(interface {})<nil>"),
            Value::Bool(truth) => write!(out, "(bool){truth}"),
            Value::Number(number) => match number.as_i64() {
                Some(whole) => write!(out, "(int64){whole}"),
                None => write!(out, "(float64){}", shortest_float(number.as_f64().unwrap_or_default())),
            },
            Value::String(text) => write!(out, "(string){text}"),
            Value::Array(items) => {
                out.write_str("([]interface {})[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{}", separator(index), Spew(item))?;
                }
                out.write_str("]")
            }
            Value::Object(fields) => {
                out.write_str("(map[string]interface {})map[")?;
                for (index, (name, value)) in fields.iter().enumerate() {
                    write!(out, "{}{name}:{}", separator(index), Spew(value))?;
                }
                out.write_str("]")
            }
        }
    }
}

/// Writes a float in Go's format `g`, with as few digits as identify it.
fn shortest_float(float: f64) -> String {
    let scientific = format!("{float:e}");
    let parts = scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    match parts {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => float.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_written_as_go_writes_them() {
        let value = json!({"b": [1, true, null, 0.5, 2.0, 1e6, 1e-7], "a": {}, "c": "x y"});
        let items = "(int64)1 (bool)true (interface {})<nil> (float64)0.5 (float64)2 (float64)1e+06 (float64)1e-07";
        let map = "(map[string]interface {})map";
        assert_eq!(Spew(&value).to_string(), format!("{map}[a:{map}[] b:([]interface {{}})[{items}] c:(string)x y]"));
    }
}
