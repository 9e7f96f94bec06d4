//! JSON patches and merge patches, within bounds.
//!
//! Kubernetes is looser than RFC 6902 and RFC 7386, and clients rely on it: `replace` may add a
//! key, a missing key reads as null, and a negative index counts from the end.

use http::StatusCode;
use serde_json::{Map, Value};

use super::decode::{self, Decoded, Extent, MAX_DEPTH, RESERVED_KEY};
use super::field::{FieldPath, shorten};
use super::status::ApiError;

/// A JSON patch may have this many operations, as in kube-apiserver.
pub const MAX_OPERATIONS: usize = 10_000;
const MAX_COPIED_BYTES: usize = 3 << 20;
/// One patch may move this many list items in total. Adding to a list or removing from it moves every later item.
const MAX_SHIFTED_ITEMS: usize = 32_000_000;

/// A decoded JSON patch or merge patch.
pub struct Patch {
    body: PatchBody,
    duplicates: Vec<FieldPath>,
}

enum PatchBody {
    Json(Vec<Value>),
    Merge(Value),
}

/// The operation of a JSON patch that failed, and the reason.
#[derive(Debug, thiserror::Error)]
#[error("JSON patch operation {index} at {path:?}: {reason}")]
pub struct OperationError {
    index: usize,
    pub path: String,
    pub reason: Reason,
}

/// Why one operation of a JSON patch does not apply.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error("value did not match")]
    TestFailed,
    #[error("path is invalid")]
    NoSuchPath,
    #[error("it has no {0}")]
    MissingField(&'static str),
    #[error("{0:?} is not an operation")]
    UnknownOperation(String),
    #[error("the key {RESERVED_KEY} is reserved")]
    ReservedKey,
    #[error("the result would nest more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the patch copies more than 3 MiB")]
    CopiesTooMuch,
    #[error("the patch shifts more than 32 million items of lists; replace the list whole")]
    ShiftsTooMuch,
}

impl Patch {
    /// Decodes the body of a JSON patch.
    pub fn json(body: &[u8]) -> Result<Self, ApiError> {
        let Decoded { value, duplicates } = decode::json(body).map_err(malformed)?;
        let operations = match value {
            Value::Null => Vec::new(),
            Value::Array(operations) if operations.iter().all(Value::is_object) => operations,
            _ => return Err(malformed("a JSON patch must be a list of objects")),
        };
        if operations.len() > MAX_OPERATIONS {
            return Err(ApiError::too_large(format!(
                "The allowed maximum operations in a JSON patch is {MAX_OPERATIONS}, got {}",
                operations.len()
            )));
        }
        Ok(Patch { body: PatchBody::Json(operations), duplicates })
    }

    /// Decodes the body of a merge patch.
    pub fn merge(body: &[u8]) -> Result<Self, ApiError> {
        let Decoded { value, duplicates } = decode::json(body).map_err(malformed)?;
        if !value.is_object() {
            return Err(malformed("a merge patch must be a JSON object"));
        }
        Ok(Patch { body: PatchBody::Merge(value), duplicates })
    }

    /// Whether the result can be larger than the object and the patch together.
    pub fn copies(&self) -> bool {
        matches!(&self.body, PatchBody::Json(operations) if operations.iter().any(|each| each["op"] == "copy"))
    }

    /// Returns the patched object, with the keys that the patch gave twice.
    pub fn apply(&self, mut object: Value) -> Result<Decoded, ApiError> {
        match &self.body {
            PatchBody::Merge(changes) => merge(&mut object, changes),
            PatchBody::Json(operations) => apply_operations(&mut object, operations).map_err(|failure| {
                let mut error = ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", failure);
                error.details = Some(Box::default());
                error
            })?,
        }
        Ok(Decoded { value: object, duplicates: self.duplicates.clone() })
    }
}

/// Applies a JSON patch. After an error the object is half patched, and must be dropped.
pub fn apply_operations(object: &mut Value, operations: &[Value]) -> Result<(), OperationError> {
    let mut cost = PatchCost::default();
    for (index, operation) in operations.iter().enumerate() {
        apply_operation(object, operation, &mut cost).map_err(|reason| {
            let path = shorten(operation.get("path").and_then(Value::as_str).unwrap_or_default());
            OperationError { index, path: path.to_string(), reason }
        })?;
    }
    Ok(())
}

fn malformed(why: impl std::fmt::Display) -> ApiError {
    ApiError::bad_request(format!("error decoding patch: {why}"))
}

/// Applies a merge patch.
pub fn merge(target: &mut Value, changes: &Value) {
    match (target, changes) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (name, change) in changes {
                if change.is_null() {
                    fields.remove(name);
                } else {
                    merge(fields.entry(name.as_str()).or_insert(Value::Null), change);
                }
            }
        }
        (target @ Value::Object(_), _) => *target = changes.clone(),
        (target, _) => *target = without_null_fields(changes),
    }
}

/// Copies a value without its null fields. It drops them inside lists too, where RFC 7386 would keep them.
fn without_null_fields(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_null_fields).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(_, field)| !field.is_null());
            kept.map(|(name, field)| (name.clone(), without_null_fields(field))).collect::<Map<_, _>>().into()
        }
        _ => value.clone(),
    }
}

/// The cost of a patch that its own size does not bound.
#[derive(Default)]
struct PatchCost {
    copied_bytes: usize,
    shifted_items: usize,
}

impl PatchCost {
    fn copy(&mut self, value: &Value) -> Result<(), Reason> {
        self.copied_bytes += Extent::of(value).bytes;
        if self.copied_bytes > MAX_COPIED_BYTES { Err(Reason::CopiesTooMuch) } else { Ok(()) }
    }

    /// Charges the items that move when `items` grows or shrinks at `index`, and returns `index`.
    fn shift(&mut self, items: &[Value], index: usize) -> Result<usize, Reason> {
        self.shifted_items += items.len() - index;
        if self.shifted_items > MAX_SHIFTED_ITEMS { Err(Reason::ShiftsTooMuch) } else { Ok(index) }
    }
}

fn apply_operation(object: &mut Value, operation: &Value, cost: &mut PatchCost) -> Result<(), Reason> {
    let text = |name: &'static str| operation.get(name).and_then(Value::as_str).ok_or(Reason::MissingField(name));
    let action = text("op")?;
    let path = text("path")?;
    let given = operation.get("value").unwrap_or(&Value::Null);
    let depth = |pointer: &str| pointer.matches('/').count();
    let (value, may_deepen) = match action {
        "test" => {
            let is_equal =
                if path.is_empty() { object == given } else { PointerTarget::find(object, path)?.get()? == given };
            return if is_equal { Ok(()) } else { Err(Reason::TestFailed) };
        }
        "remove" => return PointerTarget::find(object, path)?.take(cost).map(drop),
        "add" | "replace" => (given.clone(), true),
        "copy" => {
            let source = PointerTarget::find(object, text("from")?)?;
            cost.copy(source.get()?)?;
            (source.get()?.clone(), true)
        }
        "move" => {
            let from = text("from")?;
            let value = PointerTarget::find(object, from)?.take(cost)?;
            let is_deeper = depth(path) > depth(from);
            // Measuring the depth of a value costs as much as copying it, so it is charged as a copy.
            if is_deeper {
                cost.copy(&value)?;
            }
            (value, is_deeper)
        }
        other => return Err(Reason::UnknownOperation(shorten(other).to_string())),
    };
    if path.contains(RESERVED_KEY) {
        return Err(Reason::ReservedKey);
    }
    if may_deepen && depth(path) + Extent::of(&value).depth > MAX_DEPTH {
        return Err(Reason::TooDeep);
    }
    match (action, path) {
        ("replace", "") => *object = value,
        ("replace", _) => PointerTarget::find(object, path)?.replace(value, cost)?,
        _ => PointerTarget::find(object, path)?.insert(value, cost)?,
    }
    Ok(())
}

/// The target of a JSON pointer. Its parent exists, but the target itself may not.
struct PointerTarget<'a> {
    parent: &'a mut Value,
    key: String,
}

/// Parses a list index. A negative one counts back from `length`.
fn position(key: &str, length: usize) -> Result<usize, Reason> {
    let index: isize = key.parse().map_err(|_| Reason::NoSuchPath)?;
    let index = if index < 0 { length } else { 0 }.checked_add_signed(index);
    index.filter(|index| *index < length).ok_or(Reason::NoSuchPath)
}

impl<'a> PointerTarget<'a> {
    fn find(root: &'a mut Value, pointer: &str) -> Result<Self, Reason> {
        let mut keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        let mut target = PointerTarget { parent: root, key: keys.next().ok_or(Reason::NoSuchPath)? };
        for key in keys {
            let child = match target.parent {
                Value::Array(items) => position(&target.key, items.len()).ok().and_then(|index| items.get_mut(index)),
                parent => parent.get_mut(&target.key),
            };
            target = PointerTarget { parent: child.ok_or(Reason::NoSuchPath)?, key };
        }
        Ok(target)
    }

    fn get(&self) -> Result<&Value, Reason> {
        match &*self.parent {
            Value::Object(fields) => Ok(fields.get(&self.key).unwrap_or(&Value::Null)),
            Value::Array(items) => items.get(position(&self.key, items.len())?).ok_or(Reason::NoSuchPath),
            _ => Err(Reason::NoSuchPath),
        }
    }

    fn take(self, cost: &mut PatchCost) -> Result<Value, Reason> {
        match self.parent {
            Value::Object(fields) => fields.remove(&self.key).ok_or(Reason::NoSuchPath),
            Value::Array(items) => {
                let index = cost.shift(items, position(&self.key, items.len())?)?;
                Ok(items.remove(index))
            }
            _ => Err(Reason::NoSuchPath),
        }
    }

    fn insert(self, value: Value, cost: &mut PatchCost) -> Result<(), Reason> {
        match self.parent {
            Value::Object(fields) => drop(fields.insert(self.key, value)),
            Value::Array(items) if self.key == "-" => items.push(value),
            Value::Array(items) => {
                let index = cost.shift(items, position(&self.key, items.len() + 1)?)?;
                items.insert(index, value);
            }
            _ => return Err(Reason::NoSuchPath),
        }
        Ok(())
    }

    fn replace(self, value: Value, cost: &mut PatchCost) -> Result<(), Reason> {
        let Value::Array(items) = self.parent else { return self.insert(value, cost) };
        let index = position(&self.key, items.len())?;
        let item = items.get_mut(index).ok_or(Reason::NoSuchPath)?;
        *item = value;
        Ok(())
    }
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
    fn patches_are_as_loose_as_in_kubernetes() {
        let operations = json!([
            {"op": "replace", "path": "/new", "value": 1},
            {"op": "copy", "from": "/missing", "path": "/a~1b"},
            {"op": "add", "path": "/list/-1", "value": 3},
            {"op": "remove", "path": "/list/-3"},
        ]);
        let expected = json!({"new": 1, "a/b": null, "list": [2, 3]});
        assert_eq!(patched(json!({"list": [1, 2]}), operations).unwrap(), expected);
        assert_eq!(patched(json!({}), json!([{"op": "shuffle", "path": "/a"}])).unwrap_err().code, 422);

        let patch = Patch::merge(br#"{"list": [{"a": null}, null], "gone": null}"#).unwrap();
        assert_eq!(patch.apply(json!({"gone": 1})).unwrap().value, json!({"list": [{}, null]}));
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

        let deepen = [
            json!({"op": "add", "path": "/b", "value": {}}),
            json!({"op": "move", "from": "/a", "path": "/b/c"}),
            json!({"op": "move", "from": "/b", "path": "/a"}),
        ];
        assert!(patched(json!({"a": {}}), repeat(&deepen, 200)).unwrap_err().message.contains("100 levels"));
    }

    #[test]
    fn shifting_the_items_of_a_long_list_is_bounded() {
        let object = json!({"a": vec![0; 100_000]});
        let at = |op: &str, path: &str| json!(vec![json!({"op": op, "path": path, "from": "/a/0", "value": 1}); 400]);
        for operations in [at("add", "/a/0"), at("remove", "/a/0"), at("move", "/a/-")] {
            assert!(patched(object.clone(), operations).unwrap_err().message.contains("shifts"));
        }
        assert!(patched(object.clone(), at("add", "/a/-")).is_ok() && patched(object, at("remove", "/a/-1")).is_ok());
    }
}
