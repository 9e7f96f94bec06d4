//! The edits that a schema makes to an incoming object: pruning and defaults.
//!
//! Pruning and defaulting both leave a value of the wrong type alone, for validation to report.

use std::sync::Arc;

use serde_json::Value;

use super::{Contents, ObjectShape, Schema, Shape};
use crate::field::{FieldPath, Path};

/// At most this many unknown fields are reported for one object. All are pruned.
const MAX_UNKNOWN_FIELDS: usize = 100;

/// What pruning does with a declared field that is null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    /// The field is dropped silently, unless it is nullable.
    Drop,
    /// A null in place of a string, a list or the like stays, because it is a fault in the result of an apply.
    KeepIfTyped,
}

struct Pruning {
    nulls: Nulls,
    unknown: Vec<FieldPath>,
}

impl Schema {
    /// Drops unknown fields and returns their paths.
    pub fn prune(&self, value: &mut Value, nulls: Nulls) -> Vec<FieldPath> {
        let mut pruning = Pruning { nulls, unknown: Vec::new() };
        self.prune_at(value, Path::Root, &mut pruning);
        pruning.unknown
    }

    /// Prunes below `value`, and returns whether the field that holds it is kept.
    fn prune_at(&self, value: &mut Value, path: Path<'_>, pruning: &mut Pruning) -> bool {
        match (self.shape_for(value), value) {
            (_, Value::Null) if self.is_nullable() => {}
            (_, Value::Null) => {
                return pruning.nulls == Nulls::KeepIfTyped && !matches!(self.shape, Shape::Any | Shape::Union(_));
            }
            (Some(Shape::Object(object)), Value::Object(fields)) if object.contents == Contents::Declared => {
                fields.retain(|name, field| {
                    let Some(property) = object.properties.get(name) else {
                        if pruning.unknown.len() < MAX_UNKNOWN_FIELDS {
                            pruning.unknown.push(path.field(name).into());
                        }
                        return false;
                    };
                    property.prune_at(field, path.field(name), pruning)
                });
            }
            (Some(Shape::Map(values)), Value::Object(entries)) => {
                entries.retain(|key, entry| values.prune_at(entry, path.field(key), pruning));
            }
            (Some(Shape::List(list)), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    list.items.prune_at(item, path.index(index), pruning);
                }
            }
            _ => {}
        }
        true
    }

    /// Sets each missing field that has a default, wherever its parent exists.
    pub fn apply_defaults(&self, value: &mut Value) {
        match (self.shape_for(value), value) {
            (Some(Shape::Object(object)), Value::Object(fields)) if object.contents == Contents::Declared => {
                for (name, property) in object.defaulted() {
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

    fn has_defaults(&self) -> bool {
        self.default.is_some()
            || match &self.shape {
                Shape::Object(object) => !object.defaulted().is_empty(),
                Shape::Map(values) => values.has_defaults(),
                Shape::List(list) => list.items.has_defaults(),
                Shape::Union(alternatives) => alternatives.iter().any(Schema::has_defaults),
                Shape::Any | Shape::Boolean | Shape::Number(_) | Shape::String(_) | Shape::IntOrString => false,
            }
    }
}

impl ObjectShape {
    fn defaulted(&self) -> &[(String, Arc<Schema>)] {
        self.defaulted.get_or_init(|| {
            let found = self.properties.iter().filter(|(_, property)| property.has_defaults());
            found.map(|(name, property)| (name.clone(), property.clone())).collect()
        })
    }
}
