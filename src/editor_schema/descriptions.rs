//! Reduces a schema to what editors complete and describe from.
//!
//! An `anyOf` with an empty alternative would accept anything too, but editors complete only from the alternative that
//! fits best, and that is the empty one for as long as a name is half typed.

use serde_json::{Map, Value};

/// Returns a schema that describes the same fields as a translated one, and accepts anything.
pub fn without_rules(schema: &Value) -> Value {
    let mut kept = Map::new();
    let mut parts = Vec::new();
    for (keyword, argument) in schema.as_object().into_iter().flatten() {
        let (keyword, argument) = match (keyword.as_str(), argument) {
            ("description" | "default", _) => (keyword.as_str(), argument.clone()),
            ("enum", _) => ("examples", argument.clone()),
            ("items" | "additionalProperties", Value::Object(_)) => (keyword.as_str(), without_rules(argument)),
            ("properties", Value::Object(fields)) => {
                ("properties", fields.iter().map(|(name, field)| (name.as_str(), without_rules(field))).collect())
            }
            ("allOf" | "anyOf", Value::Array(combined)) => {
                parts.extend(combined.iter().map(without_rules).filter(|part| *part != Value::Object(Map::new())));
                continue;
            }
            _ => continue,
        };
        kept.insert(keyword.to_owned(), argument);
    }
    if !parts.is_empty() {
        kept.insert("allOf".to_owned(), parts.into());
    }
    kept.into()
}
