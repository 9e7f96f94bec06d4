//! How a schema divides a value into parts that can be owned apart.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::field_set::{FieldSet, field};
use crate::schema::{ListType, Schema, Shape};

/// A position in an object. Where there is no schema, maps are divisible and lists are not.
#[derive(Clone, Copy)]
pub struct Place<'a>(pub Option<&'a Schema>);

/// How the parts of a divisible value are told apart.
#[derive(Clone, Copy)]
pub enum Parts<'a> {
    Fields {
        declared: Option<&'a BTreeMap<String, Arc<Schema>>>,
        others: Place<'a>,
    },
    /// With no keys, entries are told apart by their whole value.
    Entries {
        keys: &'a [String],
        place: Place<'a>,
    },
}

/// One part of a value.
pub struct Part<'a> {
    pub element: String,
    pub value: &'a Value,
    pub place: Place<'a>,
    /// A declared field is implied by what is in it. A map's key or a list's entry is owned itself.
    pub is_declared: bool,
}

impl<'a> Place<'a> {
    /// How a value is divided among owners, or `None` if it is owned as a whole.
    pub fn parts(self, value: &Value) -> Option<Parts<'a>> {
        match (self.0.and_then(|schema| schema.shape_for(value)), value) {
            (Some(Shape::Object(object)), _) if object.atomic => None,
            (Some(Shape::Object(object)), _) => {
                Some(Parts::Fields { declared: Some(&object.properties), others: Place(None) })
            }
            (Some(Shape::Map(values)), _) => Some(Parts::Fields { declared: None, others: Place(Some(values)) }),
            (_, Value::Object(_)) => Some(Parts::Fields { declared: None, others: Place(None) }),
            (Some(Shape::List(list)), _) => match &list.list_type {
                ListType::Atomic => None,
                ListType::Set => Some(Parts::Entries { keys: &[], place: Place(Some(&list.items)) }),
                ListType::Map(keys) => Some(Parts::Entries { keys, place: Place(Some(&list.items)) }),
            },
            _ => None,
        }
    }

    /// The parts of a value. One that is owned as a whole has none.
    pub fn split(self, value: &'a Value) -> Vec<Part<'a>> {
        match (self.parts(value), value) {
            (Some(parts @ Parts::Fields { .. }), Value::Object(fields)) => {
                let part = |(name, value): (&'a String, &'a Value)| {
                    let (place, is_declared) = parts.place_of(name);
                    Part { element: field(name), value, place, is_declared }
                };
                fields.iter().map(part).collect()
            }
            (Some(Parts::Entries { keys, place }), Value::Array(entries)) => entries
                .iter()
                .map(|value| Part { element: entry(keys, value), value, place, is_declared: false })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// What applying `value` here claims.
    pub fn claims(self, value: &'a Value) -> FieldSet {
        if self.parts(value).is_none() {
            return FieldSet::member();
        }
        let mut claims = FieldSet::default();
        for part in self.split(value) {
            let mut below = part.place.claims(part.value);
            below.is_member |= !part.is_declared || part.value.as_object().is_some_and(serde_json::Map::is_empty);
            claims.add_below(part.element, below);
        }
        claims
    }

    /// Every path in `value`, its own included.
    pub fn everything(self, value: &'a Value) -> FieldSet {
        let mut paths = FieldSet::member();
        for part in self.split(value) {
            paths.add_below(part.element, part.place.everything(part.value));
        }
        paths
    }
}

impl<'a> Parts<'a> {
    /// Where the named field leads, and whether it is declared.
    pub fn place_of(self, name: &str) -> (Place<'a>, bool) {
        match self {
            Parts::Fields { declared, others } => match declared.and_then(|fields| fields.get(name)) {
                Some(schema) => (Place(Some(schema)), true),
                None => (others, false),
            },
            Parts::Entries { place, .. } => (place, false),
        }
    }
}

/// The path element of a list's entry.
pub fn entry(keys: &[String], value: &Value) -> String {
    if keys.is_empty() {
        return format!("v:{value}");
    }
    // Only an owner reference can lack its key here, and to Kubernetes its uid is then empty.
    let identity = keys.iter().map(|key| (key.clone(), value.get(key).cloned().unwrap_or_else(|| "".into())));
    format!("k:{}", Value::Object(identity.collect()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_owner_without_a_uid_is_keyed_by_the_empty_one() {
        assert_eq!(super::entry(&["uid".to_owned()], &serde_json::json!({"name": "a"})), r#"k:{"uid":""}"#);
    }
}
