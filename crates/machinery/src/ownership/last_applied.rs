//! kubectl's move from client-side to server-side apply, by way of its last-applied annotation.

use serde_json::Value;

use super::changes::Changes;
use super::field_set::FieldSet;
use super::structure::Structure;
use super::type_check::type_errors;
use crate::decode;
use crate::encoded::escaping;
use crate::metadata::{self, LAST_APPLIED, MAX_ANNOTATION_BYTES};
use crate::schema::Schema;

/// The field manager of `kubectl apply --server-side`.
pub const KUBECTL: &str = "kubectl";

fn last_applied_text(object: &Value) -> Option<&str> {
    metadata::get(object, "annotations")?.get(LAST_APPLIED)?.as_str().filter(|text| !text.is_empty())
}

/// Returns the fields that still hold what client-side apply last set. kubectl may take those over without force.
pub fn unchanged_fields(schema: &Schema, live: &Value) -> FieldSet {
    let Some(annotation) = last_applied_text(live) else { return FieldSet::default() };
    let Ok(decode::Decoded { value: last, .. }) = decode::json(annotation.as_bytes()) else {
        return FieldSet::default();
    };
    let fits = |object: &Value| type_errors(schema, object).is_empty();
    let has_kind = last.get("kind").and_then(Value::as_str).is_some_and(|kind| !kind.is_empty());
    let is_usable = last.get("apiVersion") == live.get("apiVersion") && has_kind && fits(&last) && fits(live);
    if !is_usable {
        return FieldSet::default();
    }
    let structure = Structure(Some(schema));
    let mut fields = structure.applied_fields(&last);
    let changes = Changes::between(structure, &last, live);
    fields.subtract(&changes.written);
    fields.subtract(&changes.removed);
    fields
}

/// Keeps an existing annotation current, so that client-side apply can take over again.
pub fn refresh(object: &mut Value, config: &Value) {
    if last_applied_text(object).is_none() {
        return;
    }
    let mut config = config.clone();
    let given = metadata::get(&config, "annotations").and_then(Value::as_object).map(|given| {
        let others = given.iter().filter(|(key, _)| *key != LAST_APPLIED);
        others.map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default())).collect()
    });
    metadata::set(&mut config, "annotations", given);
    let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) else { return };
    annotations.insert(LAST_APPLIED.to_owned(), encode_like_kubectl(&config).into());
    let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
    if bytes > MAX_ANNOTATION_BYTES {
        annotations.remove(LAST_APPLIED);
    }
}

/// Encodes a configuration exactly as kubectl does. Otherwise its next client-side apply would see a change.
fn encode_like_kubectl(config: &Value) -> String {
    escaping::to_string(config) + "\n"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_annotation_is_spelt_as_kubectl_spells_it() {
        let mut object = json!({"metadata": {"annotations": {LAST_APPLIED: "{}"}}});
        refresh(&mut object, &json!({"metadata": {"annotations": null}, "spec": "a&b"}));
        assert_eq!(last_applied_text(&object), Some("{\"metadata\":{},\"spec\":\"a\\u0026b\"}\n"));
    }
}
