//! The edits that a schema makes to an incoming object: pruning and defaults.
//!
//! Both leave a value of the wrong type alone, for validation to report.

use serde_json::Value;

use super::{Contents, Schema, Shape};
use crate::machinery::field::Path;

/// Unknown fields reported for one object. All are pruned.
const MAX_UNKNOWN_FIELDS: usize = 100;

impl Schema {
    /// Drops unknown fields and returns their paths. Fields that are null go too, silently.
    pub fn prune(&self, value: &mut Value) -> Vec<String> {
        let mut unknown = Vec::new();
        self.prune_at(value, Path::Root, &mut unknown);
        unknown
    }

    fn prune_at(&self, value: &mut Value, path: Path<'_>, unknown: &mut Vec<String>) {
        match (self.shape_for(value), value) {
            (Some(Shape::Object(object)), Value::Object(fields)) if object.contents == Contents::Declared => {
                fields.retain(|name, field| {
                    let Some(property) = object.properties.get(name) else {
                        if unknown.len() < MAX_UNKNOWN_FIELDS {
                            unknown.push(path.field(name).to_string());
                        }
                        return false;
                    };
                    property.prune_at(field, path.field(name), unknown);
                    !field.is_null()
                });
            }
            (Some(Shape::Map(values)), Value::Object(entries)) => entries.retain(|key, entry| {
                values.prune_at(entry, path.field(key), unknown);
                !entry.is_null()
            }),
            (Some(Shape::List(list)), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    list.items.prune_at(item, path.index(index), unknown);
                }
            }
            _ => {}
        }
    }

    /// Sets each missing field that has a default, wherever its parent exists.
    pub fn apply_defaults(&self, value: &mut Value) {
        match (self.shape_for(value), value) {
            (Some(Shape::Object(object)), Value::Object(fields)) if object.contents == Contents::Declared => {
                for (name, property) in &object.properties {
                    if let Some(default) = &property.default
                        && fields.get(name).is_none_or(Value::is_null)
                    {
                        fields.insert(name.clone(), default.clone());
                    }
                    if let Some(field) = fields.get_mut(name) {
                        property.apply_defaults(field);
                    }
                }
            }
            (Some(Shape::Map(values)), Value::Object(entries)) => {
                entries.values_mut().for_each(|entry| values.apply_defaults(entry));
            }
            (Some(Shape::List(list)), Value::Array(items)) => {
                items.iter_mut().for_each(|item| list.items.apply_defaults(item));
            }
            _ => {}
        }
    }
}
