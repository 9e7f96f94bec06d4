//! Validation of an object against one version of its resource.

use serde_json::Value;

use super::Version;
use crate::field::{Faults, Node};
use crate::metadata;

fn is_content(field: &str) -> bool {
    !matches!(field, "apiVersion" | "kind" | "metadata" | "status")
}

/// Whether two objects agree on everything outside metadata and status.
pub fn same_content(left: &Value, right: &Value) -> bool {
    fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        object.as_object().into_iter().flatten().filter(|(field, _)| is_content(field))
    }
    content(left).eq(content(right))
}

impl Version {
    /// Checks one top-level field against the schema, if the object has it.
    pub fn validate_field(&self, root: Node<'_>, name: &str, faults: &mut Faults) {
        if root.value.get(name).is_some()
            && let Some(schema) = self.schema.property(name)
        {
            schema.validate(root.field(name), faults);
        }
    }

    /// Checks the parts of `object` that differ from `old`. What was stored under earlier rules
    /// must not stop a finalizer from being removed.
    pub fn validate_changes(&self, object: &Value, old: Option<&Value>, faults: &mut Faults) {
        let root = Node::root(object);
        if old.is_none_or(|old| !same_content(object, old)) {
            for missing in self.schema.required().iter().filter(|name| is_content(name) && object.get(name).is_none()) {
                faults.required(root.path.field(missing), "");
            }
            for (name, _) in root.entries().filter(|(name, _)| is_content(name)) {
                self.validate_field(root, name, faults);
            }
            (self.strategy.validate)(root, faults);
        } else if old.is_some_and(|old| self.changes_checked_annotations(object, old)) {
            (self.strategy.validate)(root, faults);
        }
        if old.and_then(|old| old.get("status")) != object.get("status") {
            self.validate_field(root, "status", faults);
        }
    }

    fn changes_checked_annotations(&self, object: &Value, old: &Value) -> bool {
        let now = metadata::get(object, "annotations").unwrap_or(&Value::Null);
        let before = metadata::get(old, "annotations").unwrap_or(&Value::Null);
        !metadata::is_deleting(old) && self.strategy.annotations.iter().any(|key| now.get(key) != before.get(key))
    }
}
