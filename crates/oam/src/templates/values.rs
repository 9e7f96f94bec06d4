//! JSON as a template gets it.

use std::sync::Arc;

use cue::{Evaluator, Failure, Value};
use machinery::field::Step;
use serde_json::Value as Json;

use crate::field_path;

/// Every whole number up to this is exactly one float.
const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

/// Makes a value of JSON in which the places `unknown` get their values at run time, from `origin`.
pub fn json_with_unknown<'a>(
    evaluator: &'a Evaluator<'a>,
    mut json: Arc<Json>,
    unknown: &[Vec<Step>],
    source: Option<usize>,
    origin: &str,
) -> Result<Value<'a>, Failure> {
    let mut parts = Vec::new();
    for path in unknown {
        let path = removable_part(&json, path);
        let unknown = evaluator.unknown_at(path, origin)?;
        if path.is_empty() {
            return Ok(unknown);
        }
        field_path::remove(Arc::make_mut(&mut json), path);
        parts.push(unknown);
    }
    let known = evaluator.json(json, source)?;
    if parts.is_empty() {
        return Ok(known);
    }
    parts.push(known);
    evaluator.all(&parts)
}

/// Shortens a path so that it ends at a field, and leads past the end of no list and through no scalar. An item cannot
/// be left out of a list, so the whole list is unknown then.
fn removable_part<'p>(json: &Json, path: &'p [Step]) -> &'p [Step] {
    let mut length = 0;
    let mut current = Some(json);
    for (position, step) in path.iter().enumerate() {
        match (step, current) {
            (Step::Field(name), None | Some(Json::Object(_))) => {
                length = position + 1;
                current = current.and_then(|object| object.get(name));
            }
            (Step::Index(index), Some(Json::Array(items))) if *index < items.len() => current = items.get(*index),
            _ => break,
        }
    }
    path.get(..length).unwrap_or_default()
}

/// Turns `2.0` into `2`, as KubeVela does when it decodes JSON and encodes it again. CUE tells the two apart.
pub fn make_whole_numbers_integers(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Json::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        Json::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= MAX_EXACT_FLOAT)
            {
                *json = (whole as i64).into();
            }
        }
        _ => {}
    }
}
