//! kubectl's move from client-side to server-side apply, by way of its last-applied annotation.

use serde_json::Value;

use super::changes::Changes;
use super::field_set::FieldSet;
use super::fit::misfits;
use super::structure::Place;
use crate::decode;
use crate::metadata::{self, MAX_ANNOTATION_BYTES};
use crate::schema::Schema;

pub const KUBECTL: &str = "kubectl";
const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn recorded(object: &Value) -> Option<&str> {
    metadata::get(object, "annotations")?.get(ANNOTATION)?.as_str().filter(|text| !text.is_empty())
}

/// The fields that still hold what client-side apply last set. kubectl may take those without force.
pub fn unchanged_fields(schema: &Schema, live: &Value) -> FieldSet {
    let last = recorded(live).and_then(|text| decode::json(text.as_bytes()).ok()).map(|decoded| decoded.value);
    let fits = |object: &Value| misfits(schema, object).is_empty();
    let has_kind = |last: &Value| last.get("kind").and_then(Value::as_str).is_some_and(|kind| !kind.is_empty());
    let is_usable = |last: &Value| last.get("apiVersion") == live.get("apiVersion") && has_kind(last) && fits(last);
    let Some(last) = last.filter(|last| is_usable(last) && fits(live)) else { return FieldSet::default() };
    let place = Place(Some(schema));
    let mut fields = place.claims(&last);
    let changes = Changes::between(place, &last, live);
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
    let given = metadata::get(&config, "annotations").and_then(Value::as_object).map(|given| {
        let others = given.iter().filter(|(key, _)| *key != ANNOTATION);
        others.map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default())).collect()
    });
    metadata::set(&mut config, "annotations", given);
    let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) else { return };
    annotations.insert(ANNOTATION.to_owned(), as_go_writes(&config).into());
    let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
    if bytes > MAX_ANNOTATION_BYTES {
        annotations.remove(ANNOTATION);
    }
}

/// The same bytes as kubectl's own, or its next client-side apply would see a change.
fn as_go_writes(config: &Value) -> String {
    let escape = |text: String, character: char| text.replace(character, &format!("\\u{:04x}", u32::from(character)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(format!("{config}\n"), escape)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_annotation_is_spelt_as_kubectl_spells_it() {
        let mut object = json!({"metadata": {"annotations": {ANNOTATION: "{}"}}});
        refresh(&mut object, &json!({"metadata": {"annotations": null}, "spec": "a&b"}));
        assert_eq!(recorded(&object), Some("{\"metadata\":{},\"spec\":\"a\\u0026b\"}\n"));
    }
}
