//! Merging an apply configuration into an object on nobody's behalf, as a MutatingAdmissionPolicy does.

use serde_json::Value;

use super::fit::misfits;
use super::merge::merge;
use super::structure::Place;
use crate::field::Path;
use crate::schema::{Schema, Shape};

const MAX_ATOMIC_PATHS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum OverlayError {
    #[error("failed to convert patch object to typed object: {}", .0.join("; "))]
    Misfit(Vec<String>),
    /// An atomic value would be replaced whole, and lose whatever the configuration leaves out of it.
    #[error("invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: {}", .0.join(", "))]
    Atomic(Vec<String>),
}

/// Merges as server-side apply does, but removes nothing, meets no conflict and records no owner.
pub fn overlay(schema: &Schema, object: Value, config: &Value) -> Result<Value, OverlayError> {
    let misfits = misfits(schema, config);
    if !misfits.is_empty() {
        return Err(OverlayError::Misfit(misfits));
    }
    let mut atomic_paths = Vec::new();
    find_atomic(schema, config, Path::Root, &mut atomic_paths);
    if !atomic_paths.is_empty() {
        return Err(OverlayError::Atomic(atomic_paths));
    }
    Ok(merge(Place(Some(schema)), object, config))
}

/// Like Kubernetes, this looks only at declared fields. So a list inside free-form JSON may be replaced.
fn find_atomic(schema: &Schema, value: &Value, path: Path<'_>, found: &mut Vec<String>) {
    let is_container = value.is_object() || value.is_array();
    if is_container && Place(Some(schema)).parts(value).is_none() && found.len() < MAX_ATOMIC_PATHS {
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
