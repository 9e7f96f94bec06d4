//! JSON patches (RFC 6902) and merge patches (RFC 7386), within bounds.

use http::StatusCode;
use json_patch::PatchOperation;
use serde_json::Value;

use super::decode::{self, Decoded, Extent, MAX_DEPTH, RESERVED_KEY};
use super::field::shorten;
use super::status::ApiError;

const MAX_OPERATIONS: usize = 10_000;
const MAX_COPIED_BYTES: usize = 3 << 20;

pub struct Patch {
    steps: Steps,
    duplicates: Vec<String>,
}

enum Steps {
    Json(Vec<PatchOperation>),
    Merge(Value),
}

impl Patch {
    pub fn json(body: &[u8]) -> Result<Self, ApiError> {
        let Decoded { value, duplicates } = decode::json(body).map_err(malformed)?;
        let count = value.as_array().map_or(0, Vec::len);
        if count > MAX_OPERATIONS {
            return Err(ApiError::too_large(format!(
                "The allowed maximum operations in a JSON patch is {MAX_OPERATIONS}, got {count}"
            )));
        }
        Ok(Patch { steps: Steps::Json(serde_json::from_value(value).map_err(malformed)?), duplicates })
    }

    pub fn merge(body: &[u8]) -> Result<Self, ApiError> {
        let Decoded { value, duplicates } = decode::json(body).map_err(malformed)?;
        if !value.is_object() {
            return Err(malformed("a merge patch must be a JSON object"));
        }
        Ok(Patch { steps: Steps::Merge(value), duplicates })
    }

    pub fn apply(&self, mut object: Value) -> Result<Decoded, ApiError> {
        match &self.steps {
            Steps::Merge(changes) => json_patch::merge(&mut object, changes),
            Steps::Json(operations) => {
                let mut copied_bytes = 0;
                for (index, operation) in operations.iter().enumerate() {
                    apply_operation(&mut object, operation, &mut copied_bytes).map_err(|why| {
                        let message =
                            format!("JSON patch operation {index} at {:?}: {why}", shorten(operation.path().as_str()));
                        ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message)
                    })?;
                }
            }
        }
        Ok(Decoded { value: object, duplicates: self.duplicates.clone() })
    }
}

fn malformed(why: impl std::fmt::Display) -> ApiError {
    ApiError::bad_request(format!("error decoding patch: {why}"))
}

fn apply_operation(object: &mut Value, operation: &PatchOperation, copied_bytes: &mut usize) -> Result<(), String> {
    let mut measure_source = |from: &str| {
        let extent = object.pointer(from).map(Extent::of).unwrap_or_default();
        *copied_bytes += extent.bytes;
        extent.depth
    };
    let added_depth = match operation {
        PatchOperation::Add(add) => Extent::of(&add.value).depth,
        PatchOperation::Replace(replace) => Extent::of(&replace.value).depth,
        PatchOperation::Copy(copy) => measure_source(copy.from.as_str()),
        // Measuring costs as much as copying, so it draws on the same budget.
        PatchOperation::Move(moved) if moved.path.count() > moved.from.count() => measure_source(moved.from.as_str()),
        // Kubernetes lets a test for null pass on a missing field, and clients use that as a lock.
        PatchOperation::Test(test) if test.value.is_null() && object.pointer(test.path.as_str()).is_none() => {
            let parent = test.path.parent().and_then(|parent| object.pointer(parent.as_str()));
            return if parent.is_some_and(Value::is_object) { Ok(()) } else { Err("path is invalid".to_owned()) };
        }
        _ => 0,
    };
    if operation.path().as_str().contains(RESERVED_KEY) {
        return Err(format!("the key {RESERVED_KEY} is reserved"));
    }
    if *copied_bytes > MAX_COPIED_BYTES {
        return Err("the patch copies more than 3 MiB".to_owned());
    }
    if operation.path().count() + added_depth > MAX_DEPTH {
        return Err(format!("the result would nest more than {MAX_DEPTH} levels deep"));
    }
    // "Unsafe" here means that a failure leaves `object` half patched; the caller then drops it.
    json_patch::patch_unsafe(object, std::slice::from_ref(operation)).map_err(|error| error.kind.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patched(object: Value, operations: Value) -> Result<Value, ApiError> {
        Ok(Patch::json(operations.to_string().as_bytes())?.apply(object)?.value)
    }

    #[test]
    fn operations_apply_in_order() {
        let operations = json!([
            {"op": "test", "path": "/missing", "value": null},
            {"op": "copy", "from": "/a", "path": "/b"},
            {"op": "add", "path": "/b/-", "value": 2},
        ]);
        assert_eq!(patched(json!({"a": [1]}), operations).unwrap(), json!({"a": [1], "b": [1, 2]}));
    }

    #[test]
    fn malformed_and_inapplicable_patches_differ() {
        assert_eq!(patched(json!({}), json!({"op": "add"})).unwrap_err().code, 400);
        assert_eq!(patched(json!({}), json!([{"op": "remove", "path": "/a"}])).unwrap_err().code, 422);
        let reserved = json!([{"op": "add", "path": format!("/{RESERVED_KEY}"), "value": "{"}]);
        assert_eq!(patched(json!({}), reserved).unwrap_err().code, 422);
        assert_eq!(Patch::merge(b"[]").err().unwrap().code, 400);
    }

    #[test]
    fn count_growth_and_depth_are_bounded() {
        let repeat = |operations: &[Value], times: usize| json!(vec![operations; times].concat());
        let test = json!({"op": "test", "path": "/a", "value": []});
        assert_eq!(patched(json!({"a": []}), repeat(&[test], 10_001)).unwrap_err().code, 413);

        let double = json!({"op": "copy", "from": "/a", "path": "/a/-"});
        assert!(patched(json!({"a": []}), repeat(&[double], 60)).unwrap_err().message.contains("3 MiB"));

        let bury = [
            json!({"op": "add", "path": "/b", "value": {}}),
            json!({"op": "move", "from": "/a", "path": "/b/c"}),
            json!({"op": "move", "from": "/b", "path": "/a"}),
        ];
        assert!(patched(json!({"a": {}}), repeat(&bury, 200)).unwrap_err().message.contains("100 levels"));
    }
}
