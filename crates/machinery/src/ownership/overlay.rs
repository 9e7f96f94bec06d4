//! Merging an apply configuration into an object without a field manager, as a MutatingAdmissionPolicy does.

use serde_json::Value;

use super::merge::merge;
use super::structure::Structure;
use super::type_check::type_errors;
use crate::field::Path;
use crate::schema::{Schema, Shape};

const MAX_ATOMIC_PATHS: usize = 100;

/// Why [`overlay`] refuses a configuration.
#[derive(Debug, thiserror::Error)]
pub enum OverlayError {
    /// The configuration has fields that are undeclared or of the wrong type.
    #[error("failed to convert patch object to typed object: {}", .0.join("; "))]
    TypeErrors(Vec<String>),
    /// An atomic value would be replaced whole, and lose whatever the configuration leaves out of it.
    #[error("invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: {}", .0.join(", "))]
    Atomic(Vec<String>),
}

/// Merges as server-side apply does, but removes nothing, meets no conflict and records no owner.
pub fn overlay(schema: &Schema, object: Value, config: &Value) -> Result<Value, OverlayError> {
    let type_errors = type_errors(schema, config);
    if !type_errors.is_empty() {
        return Err(OverlayError::TypeErrors(type_errors));
    }
    let mut atomic_paths = Vec::new();
    find_atomic(schema, config, Path::Root, &mut atomic_paths);
    if !atomic_paths.is_empty() {
        return Err(OverlayError::Atomic(atomic_paths));
    }
    Ok(merge(Structure(Some(schema)), object, config))
}

/// Collects the paths of atomic values. Like Kubernetes, it looks only at declared fields, so a list inside free-form
/// JSON may be replaced.
fn find_atomic(schema: &Schema, value: &Value, path: Path<'_>, found: &mut Vec<String>) {
    let is_container = value.is_object() || value.is_array();
    if is_container && Structure(Some(schema)).layout(value).is_none() && found.len() < MAX_ATOMIC_PATHS {
        found.push(format!(".{path}"));
    }
    match (schema.shape_for(value), value) {
        (Some(Shape::Object(object)), Value::Object(fields)) => {
            for (name, field) in fields {
                if let Some(property) = object.properties.get(name) {
                    find_atomic(property, field, path.field(name), found);
                }
            }
        }
        (Some(Shape::List(list)), Value::Array(items)) => {
            for (index, item) in items.iter().enumerate() {
                find_atomic(&list.items, item, path.index(index), found);
            }
        }
        _ => {}
    }
}
