//! kubectl's move from client-side to server-side apply, by way of its last-applied annotation.

use serde_json::Value;

use super::changes::Changes;
use super::field_set::FieldSet;
use super::structure::Place;
use crate::machinery::decode;
use crate::machinery::metadata::{self, MAX_ANNOTATION_BYTES};

pub const KUBECTL: &str = "kubectl";
const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn recorded(object: &Value) -> Option<&str> {
    metadata::get(object, "annotations")?.get(ANNOTATION)?.as_str().filter(|text| !text.is_empty())
}

/// The fields that still hold what client-side apply last set. kubectl may take those without force.
pub fn unchanged_fields(place: Place<'_>, live: &Value) -> FieldSet {
    let last = recorded(live).and_then(|text| decode::json(text.as_bytes()).ok()).map(|decoded| decoded.value);
    let Some(last) = last.filter(|last| last.get("apiVersion") == live.get("apiVersion")) else {
        return FieldSet::default();
    };
    let (mut fields, changes) = (place.claims(&last), Changes::between(place, &last, live));
    fields.subtract(&changes.written);
    fields.subtract(&changes.removed);
    fields
}

/// Keeps an existing annotation current, so that client-side apply can take over again.
pub fn refresh(object: &mut Value, config: &Value) {
    if recorded(object).is_none() {
        return;
    }
    let mut config = config.clone();
    if let Some(annotations) = config.pointer_mut("/metadata/annotations") {
        metadata::set_field(annotations, ANNOTATION, None);
    }
    let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) else { return };
    annotations.insert(ANNOTATION.to_owned(), format!("{config}\n").into());
    let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
    if bytes > MAX_ANNOTATION_BYTES {
        annotations.remove(ANNOTATION);
    }
}
