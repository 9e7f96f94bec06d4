//! How a schema divides a value into children that can have different owners.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::field_set::{FieldSet, field};
use crate::schema::{ListType, Schema, Shape};

/// The schema of a value, if it has one. Without a schema, maps are granular and lists are atomic.
#[derive(Clone, Copy)]
pub struct Structure<'a>(pub Option<&'a Schema>);

/// How the children of a granular value are identified.
#[derive(Clone, Copy)]
pub enum ChildLayout<'a> {
    Fields {
        declared: Option<&'a BTreeMap<String, Arc<Schema>>>,
        others: Structure<'a>,
    },
    /// The children are list entries, identified by `keys`, or by their whole value if there are no keys.
    Entries {
        keys: &'a [String],
        structure: Structure<'a>,
    },
}

/// One field or list entry of a value.
pub struct Child<'a> {
    pub element: String,
    pub value: &'a Value,
    pub structure: Structure<'a>,
    /// Whether the schema declares this field. Such a field is owned only through its contents, whereas a map's key or
    /// a list's entry is itself owned.
    pub is_declared: bool,
}

impl<'a> Structure<'a> {
    /// Returns how a value is divided among owners, or `None` if it is atomic.
    pub fn layout(self, value: &Value) -> Option<ChildLayout<'a>> {
        match (self.0.and_then(|schema| schema.shape_for(value)), value) {
            (Some(Shape::Object(object)), _) if object.atomic => None,
            (Some(Shape::Object(object)), _) => {
                Some(ChildLayout::Fields { declared: Some(&object.properties), others: Structure(None) })
            }
            (Some(Shape::Map(values)), _) => {
                Some(ChildLayout::Fields { declared: None, others: Structure(Some(values)) })
            }
            (_, Value::Object(_)) => Some(ChildLayout::Fields { declared: None, others: Structure(None) }),
            (Some(Shape::List(list)), _) => match &list.list_type {
                ListType::Atomic => None,
                ListType::Set => Some(ChildLayout::Entries { keys: &[], structure: Structure(Some(&list.items)) }),
                ListType::Map(keys) => Some(ChildLayout::Entries { keys, structure: Structure(Some(&list.items)) }),
            },
            _ => None,
        }
    }

    /// Returns the children of a value. An atomic value has none.
    pub fn children(self, value: &'a Value) -> Vec<Child<'a>> {
        match (self.layout(value), value) {
            (Some(layout @ ChildLayout::Fields { .. }), Value::Object(fields)) => {
                let child = |(name, value): (&'a String, &'a Value)| {
                    let (structure, is_declared) = layout.structure_of(name);
                    Child { element: field(name), value, structure, is_declared }
                };
                fields.iter().map(child).collect()
            }
            (Some(ChildLayout::Entries { keys, structure }), Value::Array(entries)) => entries
                .iter()
                .map(|value| Child { element: entry(keys, value), value, structure, is_declared: false })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the fields that a manager comes to own by applying `value`.
    pub fn applied_fields(self, value: &'a Value) -> FieldSet {
        if self.layout(value).is_none() {
            return FieldSet::member();
        }
        let mut applied_fields = FieldSet::default();
        for child in self.children(value) {
            let mut below = child.structure.applied_fields(child.value);
            below.is_member |= !child.is_declared || child.value.as_object().is_some_and(serde_json::Map::is_empty);
            applied_fields.add_below(child.element, below);
        }
        applied_fields
    }

    /// Returns every path in `value`, its own included.
    pub fn all_paths(self, value: &'a Value) -> FieldSet {
        let mut paths = FieldSet::member();
        for child in self.children(value) {
            paths.add_below(child.element, child.structure.all_paths(child.value));
        }
        paths
    }
}

impl<'a> ChildLayout<'a> {
    /// Returns the structure of the named field, and whether the field is declared.
    pub fn structure_of(self, name: &str) -> (Structure<'a>, bool) {
        match self {
            ChildLayout::Fields { declared, others } => match declared.and_then(|fields| fields.get(name)) {
                Some(schema) => (Structure(Some(schema)), true),
                None => (others, false),
            },
            ChildLayout::Entries { structure, .. } => (structure, false),
        }
    }
}

/// Returns the path element of a list's entry.
pub fn entry(keys: &[String], value: &Value) -> String {
    if keys.is_empty() {
        return format!("v:{value}");
    }
    // Only an owner reference can lack its key here, and to Kubernetes its uid is then empty.
    let key_fields = keys.iter().map(|key| (key.clone(), value.get(key).cloned().unwrap_or_else(|| "".into())));
    format!("k:{}", Value::Object(key_fields.collect()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_owner_without_a_uid_is_keyed_by_the_empty_one() {
        assert_eq!(super::entry(&["uid".to_owned()], &serde_json::json!({"name": "a"})), r#"k:{"uid":""}"#);
    }
}
