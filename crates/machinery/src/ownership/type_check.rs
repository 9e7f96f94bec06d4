//! Checks that an applied configuration can be merged. It may leave out required fields, but every field that it has
//! must be declared and of the right type.

use std::collections::HashSet;

use serde_json::Value;

use super::field_set::readable;
use super::structure::{ChildLayout, Structure, entry};
use crate::field::{Path, quote, shorten};
use crate::schema::{Contents, Schema, Shape};

const MAX_TYPE_ERRORS: usize = 100;

/// Returns a message for each field of `config` that is undeclared, has the wrong type or repeats a list's key.
pub fn type_errors(schema: &Schema, config: &Value) -> Vec<String> {
    let mut found = Vec::new();
    check(schema, config, Path::Root, &mut found);
    found
}

fn check(schema: &Schema, value: &Value, path: Path<'_>, found: &mut Vec<String>) {
    let report = |found: &mut Vec<String>, path: Path<'_>, what: &str| {
        if found.len() < MAX_TYPE_ERRORS {
            found.push(format!(".{path}: {what}"));
        }
    };
    match (schema.shape_for(value), value) {
        (_, Value::Null) => {}
        (None, _) => {
            let expected = match &schema.shape {
                Shape::Number(_) if !value.is_number() => "numeric (int or float)",
                Shape::Boolean => "boolean",
                // This check accepts any scalar as a time.
                Shape::String(string) if string.date_time && !value.is_array() && !value.is_object() => return,
                Shape::String(_) => "string",
                Shape::List(_) => "list",
                Shape::Map(_) | Shape::Object(_) => "map",
                // Validation reports these cases later, with better messages.
                Shape::Number(_) | Shape::Any | Shape::IntOrString | Shape::Union(_) => return,
            };
            report(found, path, &format!("expected {expected}, got {}", quote(value)));
        }
        (Some(Shape::Object(object)), Value::Object(fields)) => {
            for (name, field) in fields {
                match object.properties.get(name) {
                    Some(property) => check(property, field, path.field(name), found),
                    None if object.contents == Contents::FreeForm => {}
                    None => report(found, path.field(name), "field not declared in schema"),
                }
            }
        }
        (Some(Shape::Map(values)), Value::Object(entries)) => {
            entries.iter().for_each(|(key, value)| check(values, value, path.field(key), found));
        }
        (Some(Shape::List(list)), Value::Array(items)) => {
            let layout = Structure(Some(schema)).layout(value);
            let mut seen = HashSet::new();
            for (index, item) in items.iter().enumerate() {
                check(&list.items, item, path.index(index), found);
                let Some(ChildLayout::Entries { keys, .. }) = layout else { continue };
                // In metadata a missing key is an empty one, which validation refuses.
                let lacks_key = !keys.is_empty() && keys.iter().all(|key| item.get(key).is_none());
                if item.is_null() || (lacks_key && !list.tolerates_duplicates) {
                    report(found, path, &format!("element {index}: an entry of this list is null or omits its key"));
                } else if let Some(element) = seen.replace(entry(keys, item)) {
                    report(found, path, &format!("duplicate entries for key {}", shorten(&readable(&element))));
                }
            }
        }
        _ => {}
    }
}
