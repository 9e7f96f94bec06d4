//! Reading, normalizing and validating an object's `metadata`.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value};

use super::field::{Diagnostic, Faults, FieldPath, Node, Path};
use super::names::{self, NameRule};

/// The limit on the total size of an object's annotations, keys included.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// `kubectl apply` keeps a copy of the whole manifest in this annotation.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The finalizer that makes the garbage collector keep an object's dependents.
pub const ORPHAN_FINALIZER: &str = "orphan";
/// The finalizer that makes the garbage collector delete an object's dependents first.
pub const FOREGROUND_FINALIZER: &str = "foregroundDeletion";
const REQUIRED_OWNER_FIELDS: [&str; 4] = ["apiVersion", "kind", "name", "uid"];

/// Returns a field of the metadata.
pub fn get<'a>(object: &'a Value, field: &str) -> Option<&'a Value> {
    object.get("metadata")?.get(field)
}

/// Returns a field of the metadata as text, which is empty if the field is missing or not a string.
pub fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    get(object, field).and_then(Value::as_str).unwrap_or_default()
}

/// Returns the value of an object's annotation.
pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    get(object, "annotations")?.get(key)?.as_str()
}

/// Sets a field, or removes it for `None`. Leaves metadata that is not a map for validation to find.
pub fn set(object: &mut Value, field: &str, value: Option<Value>) {
    if let Some(fields) = object.as_object_mut() {
        set_field(fields.entry("metadata").or_insert_with(|| Map::new().into()), field, value);
    }
}

/// Sets a field of any map, or removes it for `None`.
pub fn set_field(map: &mut Value, field: &str, value: Option<Value>) {
    if let Some(fields) = map.as_object_mut() {
        match value {
            Some(value) => fields.insert(field.to_owned(), value),
            None => fields.remove(field),
        };
    }
}

/// Returns the object's finalizers.
pub fn finalizers(object: &Value) -> impl Iterator<Item = &str> {
    get(object, "finalizers").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// Replaces the object's finalizers. An empty list removes the field.
pub fn set_finalizers(object: &mut Value, finalizers: Vec<String>) {
    set(object, "finalizers", (!finalizers.is_empty()).then(|| finalizers.into()));
}

/// Whether the object has a `deletionTimestamp`.
pub fn is_deleting(object: &Value) -> bool {
    get(object, "deletionTimestamp").is_some()
}

/// Adds one to `metadata.generation`.
pub fn bump_generation(object: &mut Value) {
    let generation = get(object, "generation").and_then(Value::as_i64).unwrap_or_default();
    set(object, "generation", Some(generation.saturating_add(1).into()));
}

/// Formats a time as Kubernetes does, in UTC and in whole seconds.
pub fn timestamp(time: jiff::Timestamp) -> Value {
    format!("{time:.0}").into()
}

/// Normalizes metadata as a round trip through Go's structs does: a null or missing string is empty, and empty fields
/// are removed, so that `labels: {}` is no change from no labels.
pub fn normalize(object: &mut Value, is_declared: impl Fn(&str) -> bool) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.remove("selfLink");
    metadata.retain(|name, value| match value {
        // Undeclared fields are kept, so that pruning can report them.
        _ if !is_declared(name) => true,
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) if name == "ownerReferences" => {
            items.iter_mut().filter_map(Value::as_object_mut).for_each(normalize_owner);
            !items.is_empty()
        }
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => {
            fields.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
            !fields.is_empty()
        }
        _ => true,
    });
}

fn normalize_owner(owner: &mut Map<String, Value>) {
    owner.retain(|_, value| !value.is_null());
    for name in REQUIRED_OWNER_FIELDS {
        owner.entry(name).or_insert_with(|| "".into());
    }
}

/// Whether repeated owners are removed before or after mutating admission. The warning says which.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Received,
    Admitted,
}

/// Removes repeated owner references, and returns the warning to give if there were any.
pub fn dedupe_owners(object: &mut Value, stage: Stage) -> Option<String> {
    let owners = object.get_mut("metadata")?.get_mut("ownerReferences")?.as_array_mut()?;
    let mut seen = HashSet::new();
    let mut repeated = Vec::new();
    owners.retain(|owner| {
        let is_new = seen.insert(owner.to_string());
        if !is_new {
            repeated.push(owner.get("uid").and_then(Value::as_str).unwrap_or_default().to_owned());
        }
        is_new
    });
    let when = if stage == Stage::Admitted { " after mutating admission happens" } else { "" };
    (!repeated.is_empty()).then(|| {
        format!(
            ".metadata.ownerReferences contains duplicate entries{when}; API server dedups owner references in 1.20+, \
             and may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: {}",
            repeated.join(", ")
        )
    })
}

/// Returns a warning for each new finalizer that has no domain and path.
pub fn finalizer_warnings(new: &Value, old: Option<&Value>) -> Vec<Diagnostic> {
    let is_unqualified =
        |name: &&str| !name.contains('/') && ![ORPHAN_FINALIZER, FOREGROUND_FINALIZER, "kubernetes"].contains(name);
    let existing: HashSet<&str> = old.into_iter().flat_map(finalizers).filter(is_unqualified).collect();
    let added: BTreeSet<&str> =
        finalizers(new).filter(is_unqualified).filter(|name| !existing.contains(name)).collect();
    let warn = |name: &str| {
        let path = if name.contains('.') { " including a path (/)" } else { "" };
        let message = format!(
            "{name:?}: prefer a domain-qualified finalizer name{path} to avoid accidental \
             conflicts with other finalizer writers"
        );
        Diagnostic::warning("metadata.finalizers", message)
    };
    added.into_iter().map(warn).collect()
}

fn check(path: Path<'_>, text: &str, rule: NameRule, faults: &mut Faults) {
    if let Some(why) = rule(text) {
        faults.invalid(path, &text.into(), why);
    }
}

/// Checks a new object's name. An existing one's cannot change, and stays usable under any rule.
pub fn validate_name(metadata: Node<'_>, rule: NameRule, faults: &mut Faults) {
    let name = metadata.field("name");
    let prefix = metadata.field("generateName");
    if let Some(text) = prefix.as_str() {
        let completed = text.strip_suffix('-').map_or_else(|| text.to_owned(), |stem| format!("{stem}a"));
        if let Some(why) = rule(&completed) {
            faults.invalid(prefix.path, prefix.value, why);
        }
    }
    match name.as_str() {
        Some(text) => check(name.path, text, rule, faults),
        None if name.is_set() => {}
        None => faults.required(name.path, "name or generateName is required"),
    }
}

/// Checks the rules of metadata that the schema cannot express. `uncounted` names an annotation that is exempt from the
/// size limit.
pub fn validate(metadata: Node<'_>, uncounted: Option<&str>, faults: &mut Faults) {
    let labels = metadata.field("labels");
    for (key, value) in labels.entries() {
        check(labels.path, key, names::qualified_name, faults);
        check(labels.path, value.as_str().unwrap_or_default(), names::label_value, faults);
    }

    let annotations = metadata.field("annotations");
    let mut bytes = 0;
    for (key, value) in annotations.entries().filter(|(key, _)| Some(*key) != uncounted) {
        if let Some(why) = names::qualified_name(&key.to_ascii_lowercase()) {
            faults.invalid(annotations.path, &key.into(), why);
        }
        bytes += key.len() + value.as_str().map_or(0, str::len);
    }
    if bytes > MAX_ANNOTATION_BYTES {
        faults.too_long(annotations.path, MAX_ANNOTATION_BYTES);
    }

    validate_owners(metadata.field("ownerReferences"), faults);

    let finalizers = metadata.field("finalizers");
    let listed: Vec<&str> = finalizers.items().filter_map(|item| item.value.as_str()).collect();
    for finalizer in &listed {
        check(finalizers.path, finalizer, names::qualified_name, faults);
    }
    if listed.contains(&ORPHAN_FINALIZER) && listed.contains(&FOREGROUND_FINALIZER) {
        faults.invalid(finalizers.path, finalizers.value, "finalizer orphan and foregroundDeletion cannot be both set");
    }
}

fn validate_owners(owners: Node<'_>, faults: &mut Faults) {
    // Kubernetes leaves the entry's index out of these paths.
    for (index, owner) in owners.items().enumerate() {
        for name in REQUIRED_OWNER_FIELDS.into_iter().filter(|name| owner.field(name).as_str() == Some("")) {
            faults.invalid(owners.path.field(name), &"".into(), format_args!("must not be empty, as in entry {index}"));
        }
        let api_version = owner.field("apiVersion");
        if api_version.as_str().is_some_and(|text| text.ends_with('/') || text.matches('/').count() > 1) {
            faults.invalid(owners.path.field("apiVersion"), api_version.value, "must be VERSION or GROUP/VERSION");
        }
        if api_version.as_str() == Some("v1") && owner.field("kind").as_str() == Some("Event") {
            faults.invalid(owners.path, owner.value, "/v1, Kind=Event is disallowed from being an owner");
        }
    }
    if owners.items().filter(|owner| *owner.field("controller").value == true).count() > 1 {
        faults.invalid(owners.path, owners.value, "Only one reference can have Controller set to true");
    }
}

/// Checks what may not change between two states of one object.
pub fn validate_update(new: &Value, old: &Value, faults: &mut Faults) {
    for field in ["name", "uid", "deletionTimestamp", "deletionGracePeriodSeconds"] {
        if get(new, field) != get(old, field) {
            let path = FieldPath::from("metadata").field(field);
            faults.invalid(path, get(new, field).unwrap_or(&Value::Null), "field is immutable");
        }
    }
    if is_deleting(old) {
        let existing: HashSet<&str> = finalizers(old).collect();
        let added: Vec<&str> = finalizers(new).filter(|finalizer| !existing.contains(finalizer)).collect();
        if !added.is_empty() {
            let added = super::field::quote(&added.into());
            faults.forbidden(
                "metadata.finalizers",
                format!("no new finalizers can be added if the object is being deleted, found new finalizers {added}"),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn faulty_fields(metadata: Value) -> Vec<String> {
        let object = json!({"metadata": metadata});
        let root = Node::root(&object);
        let mut faults = Faults::default();
        validate_name(root.field("metadata"), names::dns_subdomain, &mut faults);
        validate(root.field("metadata"), Some("free"), &mut faults);
        faults.into_vec().into_iter().map(|fault| fault.field_text()).collect()
    }

    #[test]
    fn each_part_of_metadata_is_checked() {
        let owner = |uid: &str| json!({"apiVersion": "v1", "kind": "K", "name": "n", "uid": uid, "controller": true});
        let large = "x".repeat(300_000);
        assert!(faulty_fields(json!({"name": "a-x", "generateName": "a-", "annotations": {"free": large}})).is_empty());
        assert_eq!(faulty_fields(json!({})), ["metadata.name"]);
        assert_eq!(
            faulty_fields(json!({
                "name": "A", "labels": {"a": "b c"}, "annotations": {"a": large},
                "ownerReferences": [owner(""), owner("1")], "finalizers": ["orphan", "foregroundDeletion"],
            })),
            ["name", "labels", "annotations", "ownerReferences.uid", "ownerReferences", "finalizers"]
                .map(|field| format!("metadata.{field}"))
        );
    }

    #[test]
    fn identical_owners_are_merged_with_a_warning() {
        let mut object = json!({"metadata": {"ownerReferences": [{"uid": "1"}, {"uid": "2"}, {"uid": "1"}]}});
        assert!(dedupe_owners(&mut object, Stage::Received).unwrap().ends_with("observed: 1"));
        assert_eq!(object["metadata"]["ownerReferences"], json!([{"uid": "1"}, {"uid": "2"}]));
        assert_eq!(dedupe_owners(&mut object, Stage::Received), None);
    }

    #[test]
    fn metadata_is_normalized_as_in_go() {
        let mut object =
            json!({"metadata": {"labels": {"a": null}, "finalizers": [], "ownerReferences": [{"uid": "1"}]}});
        normalize(&mut object, |_| true);
        let owner = json!({"apiVersion": "", "kind": "", "name": "", "uid": "1"});
        assert_eq!(object, json!({"metadata": {"labels": {"a": ""}, "ownerReferences": [owner]}}));
    }

    #[test]
    fn only_new_unqualified_finalizers_get_a_warning() {
        let holding = |finalizers: &[&str]| json!({"metadata": {"finalizers": finalizers}});
        let warnings = finalizer_warnings(&holding(&["old", "a.b/c", "orphan", "new"]), Some(&holding(&["old"])));
        assert!(matches!(warnings.as_slice(), [only] if only.message.contains("\"new\"")));
    }

    #[test]
    fn times_have_whole_seconds() {
        assert_eq!(timestamp("2026-01-02T03:04:05.9Z".parse().unwrap()), "2026-01-02T03:04:05Z");
    }
}
