//! Removes from a CRD's object what only the server may say, because anyone could have written it there.

use machinery::metadata::set_field;
use oam::WRITER_ANNOTATION;
use oam::vela::{VOUCHED, compression};
use serde_json::Value;

/// Returns whether the object had the annotation.
fn remove_annotation(object: &mut Value, key: &str) -> bool {
    let annotations = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    annotations.is_some_and(|annotations| annotations.remove(key).is_some())
}

/// A revision's spec holds each copy either in a field, or in a map in a field. Returns whether any named a writer.
fn remove_writers_of_copies(spec: &mut Value) -> bool {
    let mut is_changed = false;
    for field in spec.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
        is_changed |= remove_annotation(field, WRITER_ANNOTATION);
        for copy in field.as_object_mut().into_iter().flat_map(|copies| copies.values_mut()) {
            is_changed |= remove_annotation(copy, WRITER_ANNOTATION);
        }
    }
    is_changed
}

/// Removes the mark of `vouch`, and the writers that the copies in one of KubeVela's revisions name. The controller
/// would believe those once a rewrite has given the revision a recorded writer.
pub fn remove(kind: &str, object: &mut Value) {
    remove_annotation(object, VOUCHED);
    if !["ApplicationRevision", "DefinitionRevision"].contains(&kind) {
        return;
    }
    let unpacked = compression::unpack(object).ok().flatten();
    let Some(spec) = object.get_mut("spec") else { return };
    remove_writers_of_copies(spec);
    if let Some(mut content) = unpacked
        && remove_writers_of_copies(&mut content)
    {
        match compression::pack_if_large(&content) {
            Some(packed) => set_field(spec, "compression", Some(packed)),
            None => *spec = content,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_copies_in_a_revision_name_no_writer_even_if_they_are_compressed() {
        let content = |annotations: Value| {
            let copy = json!({"metadata": {"annotations": annotations}, "spec": {"text": "x".repeat(1 << 20)}});
            json!({"application": copy, "policies": {"a": copy}})
        };
        let (claimed, clean) = (content(json!({WRITER_ANNOTATION: "root"})), content(json!({})));
        let mut plain = json!({"spec": claimed});
        remove("ApplicationRevision", &mut plain);
        assert!(plain["spec"] == clean);
        let mut packed = json!({"spec": {"compression": compression::pack_if_large(&claimed).unwrap()}});
        remove("ApplicationRevision", &mut packed);
        assert!(compression::unpack(&packed).ok().flatten() == Some(clean));
    }
}
