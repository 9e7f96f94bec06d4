//! A comparison of specs that ignores what changes when KubeVela's Go types read a spec and write it back.

use serde_json::{Value, json};

/// Removes the fields that hold a zero value, since Go writes an unset field either as that or not at all. Go leaves
/// `properties` as they are.
fn without_zeros(value: &Value) -> Value {
    let zeros = [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})];
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(name, value)| match name.as_str() {
                "properties" if !value.is_null() => Some((name.clone(), value.clone())),
                _ => Some((name.clone(), without_zeros(value))).filter(|(_, value)| !zeros.contains(value)),
            });
            Value::Object(kept.collect())
        }
        Value::Array(items) => items.iter().map(without_zeros).collect(),
        other => other.clone(),
    }
}

/// Whether two objects have the same spec, apart from fields that hold a zero value.
pub fn have_the_same_spec(left: &Value, right: &Value) -> bool {
    left.get("spec").map(without_zeros) == right.get("spec").map(without_zeros)
}
