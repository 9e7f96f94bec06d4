//! Comparing values as JSON Schema does, for which `1` and `1.0` are the same.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde_json::{Number, Value};

use super::Budgeted;
use crate::budget::Budget;

/// Returns the exact value of a whole number, however it is written.
pub fn as_integer(number: &Number) -> Option<i128> {
    let is_whole = |float: &f64| float.fract() == 0.0 && float.abs() < i128::MAX as f64;
    number.as_i128().or_else(|| number.as_f64().filter(is_whole).map(|float| float as i128))
}

/// Orders two numbers, exactly if both are whole.
pub fn compare(left: &Number, right: &Number) -> Ordering {
    match (as_integer(left), as_integer(right)) {
        (Some(left), Some(right)) => left.cmp(&right),
        _ => left.as_f64().partial_cmp(&right.as_f64()).unwrap_or(Ordering::Equal),
    }
}

/// Whether two values are equal, with numbers compared by value.
pub fn equal(left: &Value, right: &Value, budget: &mut Budget) -> Budgeted<bool> {
    budget.spend_on_bytes(left.as_str().map_or(0, str::len))?;
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => Ok(compare(left, right).is_eq()),
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            for (left, right) in left.iter().zip(right) {
                if !equal(left, right, budget)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Object(left), Value::Object(right)) if left.len() == right.len() => {
            for ((left_name, left), (right_name, right)) in left.iter().zip(right) {
                budget.spend_on_bytes(left_name.len())?;
                if left_name != right_name || !equal(left, right, budget)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Array(_) | Value::Object(_), _) => Ok(false),
        _ => Ok(left == right),
    }
}

/// Hashes a value so that [`equal`] values have the same hash. This relies on objects being sorted by field name.
pub fn hash(value: &Value, hasher: &mut impl Hasher, budget: &mut Budget) -> Budgeted<()> {
    budget.spend_on_bytes(value.as_str().map_or(0, str::len))?;
    std::mem::discriminant(value).hash(hasher);
    match value {
        Value::Number(number) => as_integer(number).ok_or(number.as_f64().map(f64::to_bits)).hash(hasher),
        Value::Array(items) => {
            items.len().hash(hasher);
            items.iter().try_for_each(|item| hash(item, hasher, budget))?;
        }
        Value::Object(fields) => {
            fields.len().hash(hasher);
            for (name, field) in fields {
                budget.spend_on_bytes(name.len())?;
                name.hash(hasher);
                hash(field, hasher, budget)?;
            }
        }
        scalar => scalar.hash(hasher),
    }
    Ok(())
}
