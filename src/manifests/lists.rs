//! The items of `List` and `*List` objects.

use machinery::decode::{Decoded, Extent};
use machinery::field::{FieldPath, type_name};
use machinery::metadata::set_field;
use serde_json::Value;

use super::{Entry, Error, Manifest, Sink, Unreadable};

/// The limit on the kind and apiVersion that each item of a typed list gets a copy of. Real ones are far shorter.
const MAX_TYPE_BYTES: usize = 512;

/// Passes the entry to `sink`, or each of its items if it is a list. The decoder has bounded the nesting of lists.
pub fn each_object(entry: Entry, sink: &mut Sink<'_>) -> Result<(), Error> {
    let Ok(Manifest { content: Decoded { mut value, duplicates }, origin }) = entry else { return sink(entry) };
    let refuse = |path: &'static str, message: String| Err(Unreadable { location: origin.value(path), message });
    if value.is_null() {
        return Ok(());
    }
    if holds_objects(&value) {
        return sink(refuse("", "objects cannot stand in a bare array; make them the items of a List".to_owned()));
    }
    let kind = value.get("kind").and_then(Value::as_str).unwrap_or_default();
    let item_kind = kind.strip_suffix("List").map(str::to_owned);
    if item_kind.is_none() && value.get("items").is_some_and(holds_objects) {
        return sink(refuse("kind", "these items are objects, so the kind must be List".to_owned()));
    }
    let (item_kind, items) = match (item_kind, value.get_mut("items")) {
        (Some(_), Some(_)) if duplicates.iter().any(|path| *path == "items".into()) => {
            return sink(refuse("items", "items is given twice; is a --- missing between two lists?".to_owned()));
        }
        (Some(item_kind), Some(Value::Array(items))) => (item_kind, std::mem::take(items)),
        (Some(_), Some(Value::Null)) => return Ok(()),
        (Some(item_kind), other) if item_kind.is_empty() => {
            let given = other.map_or("none", |items| type_name(items));
            return sink(refuse("items", format!("a List must have an array of items, and has {given}")));
        }
        _ => return sink(Ok(Manifest { content: Decoded { value, duplicates }, origin })),
    };
    let type_bytes = item_kind.len() + value.get("apiVersion").map_or(0, |version| Extent::of(version).bytes);
    let is_typed = !item_kind.is_empty() && type_bytes <= MAX_TYPE_BYTES;
    for (index, mut item) in items.into_iter().enumerate() {
        // A server may leave `kind` and `apiVersion` out of the items of a typed list.
        if is_typed && item.get("kind").is_none() && item.get("apiVersion").is_none() {
            set_field(&mut item, "kind", Some(item_kind.as_str().into()));
            set_field(&mut item, "apiVersion", value.get("apiVersion").cloned());
        }
        let item_path = || FieldPath::from("items").index(index);
        let duplicates = duplicates.iter().filter_map(|path| path.strip_prefix(item_path())).collect();
        each_object(
            Ok(Manifest { content: Decoded { value: item, duplicates }, origin: origin.of_item(index) }),
            sink,
        )?;
    }
    Ok(())
}

fn holds_objects(array: &Value) -> bool {
    let is_object = |item: &Value| ["apiVersion", "kind", "metadata"].iter().all(|field| item.get(field).is_some());
    array.as_array().into_iter().flatten().any(is_object)
}
