//! Reads the objects in Helm's output.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::decode::{self, SyntaxError};
use machinery::field::shorten;
use machinery::json::kind_of;
use machinery::metadata::{self, annotation, set_field};
use oam::render::Reference;
use oam::resolve::RESERVED_PREFIX;
use serde_json::Value;

/// The status of an instance lists each of its objects.
const MAX_OBJECTS: usize = 500;
/// Aliases and small maps make decoded objects far larger than their text.
const MAX_DECODED_BYTES: usize = 128 << 20;
const HOOK: &str = "helm.sh/hook";
/// The fields of an object's metadata that a chart may set. The cluster or the controller sets the others.
const OWN_METADATA: [&str; 5] = ["name", "namespace", "labels", "annotations", "finalizers"];

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("the output of {} cannot be read: {error}", shorten(.template))]
    Syntax { template: String, error: SyntaxError },
    #[error("{} makes an object without an apiVersion, a kind or a metadata.name", shorten(.0))]
    Incomplete(String),
    #[error("the chart makes the {0} twice")]
    Repeated(Reference),
    #[error("the chart makes more than {MAX_OBJECTS} objects")]
    TooMany,
    #[error("the chart's objects take more than {} MiB of memory", MAX_DECODED_BYTES >> 20)]
    TooLarge,
}

/// Whether an annotation that holds a list separated by commas has this word.
pub fn annotation_lists(object: &Value, key: &str, word: &str) -> bool {
    annotation(object, key).is_some_and(|list| list.split(',').any(|each| each.trim().eq_ignore_ascii_case(word)))
}

pub fn is_hook(object: &Value) -> bool {
    annotation(object, HOOK).is_some()
}

/// Whether an object is a hook for an event such as `pre-install`.
pub fn is_hook_for(object: &Value, event: &str) -> bool {
    annotation_lists(object, HOOK, event)
}

pub fn is_secret(object: &Value) -> bool {
    kind_of(object) == "Secret" && object.get("apiVersion").is_some_and(|version| version == "v1")
}

/// Returns the objects and the hooks, in Helm's order of installation. `namespace` is that of the release.
pub fn objects(output: &str, namespace: &str) -> Result<Vec<Value>, ManifestError> {
    let mut objects = Vec::new();
    let mut seen = HashSet::new();
    let mut decoded_bytes = 0;
    // Helm writes this separator itself, before each document and the comment that names its template.
    for document in format!("\n{output}").split("\n---\n# Source: ").skip(1) {
        let (template, text) = document.split_once('\n').unwrap_or((document, ""));
        let unreadable = |error| ManifestError::Syntax { template: template.to_owned(), error };
        let mut decoded = decode::yaml(format!("{text}\n").as_bytes()).map_err(unreadable)?.value;
        decoded_bytes += decode::footprint::of(&decoded);
        if decoded_bytes > MAX_DECODED_BYTES {
            return Err(ManifestError::TooLarge);
        }
        let is_list = kind_of(&decoded).ends_with("List") && decoded.get("items").is_some();
        let listed = match decoded.get_mut("items").filter(|_| is_list) {
            Some(items) => items.as_array_mut().map(std::mem::take).unwrap_or_default(),
            None => vec![decoded],
        };
        for mut object in listed.into_iter().filter(|object| !object.is_null()) {
            normalize(&mut object);
            let reference = Reference::to(&object);
            if [&reference.api_version, &reference.kind, &reference.name].iter().any(|part| part.is_empty()) {
                return Err(ManifestError::Incomplete(template.to_owned()));
            }
            // Hooks for different events may share a name.
            let namespace =
                Some(metadata::text(&object, "namespace")).filter(|given| !given.is_empty()).unwrap_or(namespace);
            if !seen.insert((namespace.to_owned(), reference.identity(), annotation(&object, HOOK).map(str::to_owned)))
            {
                return Err(ManifestError::Repeated(reference));
            }
            objects.push(object);
            if objects.len() > MAX_OBJECTS {
                return Err(ManifestError::TooMany);
            }
        }
    }
    Ok(objects)
}

fn normalize(object: &mut Value) {
    drop_nulls(object);
    set_field(object, "status", None);
    if let Some(Value::Object(fields)) = object.get_mut("metadata") {
        fields.retain(|name, _| OWN_METADATA.contains(&name.as_str()));
        for marks in fields.values_mut().filter_map(Value::as_object_mut) {
            marks.retain(|key, _| !key.starts_with(RESERVED_PREFIX));
        }
    }
    if is_secret(object) {
        move_string_data(object);
    }
}

/// Templates leave many fields empty, and an apply would take such a null for a value.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Moves a Secret's `stringData` to its `data`, as the cluster does. An apply could not remove those keys otherwise.
fn move_string_data(secret: &mut Value) {
    let Some(Value::Object(texts)) = secret.get("stringData") else { return };
    let encoded = texts.iter().map(|(key, text)| Some((key.clone(), STANDARD.encode(text.as_str()?))));
    // The cluster is left to refuse a value that is not a string.
    let Some(encoded) = encoded.collect::<Option<Vec<_>>>() else { return };
    let mut data = secret.get("data").cloned().unwrap_or_else(|| Value::Object(Default::default()));
    for (key, text) in encoded {
        set_field(&mut data, &key, Some(text.into()));
    }
    set_field(secret, "data", Some(data));
    set_field(secret, "stringData", None);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(documents: &[&str]) -> Result<Vec<Value>, ManifestError> {
        objects(
            &String::from_iter(documents.iter().map(|text| format!("---\n# Source: a/templates/b.yaml\n{text}\n"))),
            "ns",
        )
    }

    #[test]
    fn an_object_keeps_only_what_a_chart_may_set() {
        let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n  annotations:\n  ownerReferences: [{}]\n  \
            labels: {runtime.oam.dev/retained: 'false', app: a}\ndata: {b: eA==}\nstringData:\n  c: |\n    y";
        let metadata = json!({"name": "a", "labels": {"app": "a"}});
        let expected =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"b": "eA==", "c": "eQo="}});
        assert_eq!(read(&["# only a comment", secret, ""]).unwrap(), [expected]);
    }

    #[test]
    fn the_memory_of_all_documents_is_bounded() {
        let maps = format!("a: &a [{}], b: [{}]", "{a: 1},".repeat(1000), "*a,".repeat(15));
        let object = |index| format!("{{apiVersion: v1, kind: Thing, metadata: {{name: a{index}}}, {maps}}}");
        let documents = Vec::from_iter((0..20).map(object));
        assert!(matches!(read(&Vec::from_iter(documents.iter().map(String::as_str))), Err(ManifestError::TooLarge)));
    }

    #[test]
    fn a_list_is_unpacked_and_an_object_may_come_once() {
        let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
        let list = format!("{{apiVersion: v1, kind: List, items: [{object}]}}");
        assert_eq!(read(&[&list]).unwrap().len(), 1);
        assert!(matches!(read(&[&list, object]), Err(ManifestError::Repeated(_))));
        let in_namespace = |namespace: &str| object.replace("name: a", &format!("name: a, namespace: {namespace}"));
        assert!(matches!(read(&[object, &in_namespace("ns")]), Err(ManifestError::Repeated(_))));
        assert_eq!(read(&[object, &in_namespace("other")]).unwrap().len(), 2);
        assert!(matches!(read(&["{apiVersion: v1, kind: Pod}"]), Err(ManifestError::Incomplete(_))));
    }
}
