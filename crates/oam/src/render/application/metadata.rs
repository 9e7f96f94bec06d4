//! The names, namespaces, labels and annotations that KubeVela gives an Application's objects.

use machinery::field::{Step, shorten};
use machinery::json::kind_of;
use machinery::metadata;
use serde_json::{Map, Value, json};

use super::component::error;
use super::hashed_name::hashed_name;
use super::{ComponentError, ErrorKind, RenderedObject};
use crate::field_path;
use crate::templates::NAME_SOURCE;
use crate::v1beta1::annotation;

/// A copy stays in memory, so it costs more steps than the work of making it.
const BYTES_PER_STEP: usize = 2;
const ENTRY_BYTES: usize = 64;
const NAME_LABEL: &str = "app.oam.dev/name";
const COMPONENT_LABEL: &str = "app.oam.dev/component";
const RESOURCE_TYPE_LABEL: &str = "app.oam.dev/resourceType";
/// The trait type of the objects in a workload's own `outputs`.
const AUXILIARY: &str = "AuxiliaryWorkload";
const LABEL_FILTER: &str = "filter.oam.dev/label-keys";
const ANNOTATION_FILTER: &str = "filter.oam.dev/annotation-keys";
const NEVER_COPIED: [&str; 7] = [
    crate::WRITER_ANNOTATION,
    crate::vela::VOUCHED,
    crate::vela::RESTART_WORKFLOW,
    metadata::LAST_APPLIED,
    "app.oam.dev/inplace-upgrade",
    LABEL_FILTER,
    ANNOTATION_FILTER,
];

/// What an Application passes on to its objects.
pub struct Metadata<'a> {
    name: &'a str,
    namespace: &'a str,
    labels: Vec<(&'a str, &'a str)>,
    annotations: Vec<(&'a str, &'a str)>,
    removed_annotations: Vec<&'a str>,
}

impl<'a> Metadata<'a> {
    pub fn of(application: &'a Value) -> Self {
        let name = metadata::text(application, "name");
        let namespace = metadata::text(application, "namespace");
        let entries = |field| {
            let all = metadata::get(application, field).and_then(Value::as_object).into_iter().flatten();
            all.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
        };
        let listed_in = |filter| annotation(application, filter).into_iter().flat_map(|keys| keys.split(','));
        let removed_labels: std::collections::HashSet<_> = listed_in(LABEL_FILTER).map(str::trim).collect();
        let own_labels = [(NAME_LABEL, name), ("app.oam.dev/namespace", namespace)];
        let labels = entries("labels").filter(|(key, _)| *key != COMPONENT_LABEL).chain(own_labels);
        Metadata {
            name,
            namespace,
            labels: labels.filter(|(key, _)| !removed_labels.contains(key)).collect(),
            annotations: entries("annotations").filter(|(key, _)| !NEVER_COPIED.contains(key)).collect(),
            removed_annotations: NEVER_COPIED.into_iter().chain(listed_in(ANNOTATION_FILTER)).collect(),
        }
    }

    /// Returns the work of completing one object, which also gets `own_bytes` of names from its component.
    pub fn steps_per_object(&self, own_bytes: usize) -> u64 {
        let copied =
            self.labels.iter().chain(&self.annotations).map(|(key, value)| ENTRY_BYTES + key.len() + value.len());
        (own_bytes + copied.sum::<usize>() / BYTES_PER_STEP + self.removed_annotations.len()) as u64
    }

    /// Completes the objects of one component, of which the workload is the first.
    pub fn complete_component(&self, objects: &mut [RenderedObject]) -> Result<(), ComponentError> {
        let mut workload_reference = Value::Null;
        for object in objects.iter_mut().filter(|object| object.value.is_object()) {
            let component = object.component.clone();
            let maker = component.uses().nth(object.maker).unwrap_or(&component.workload);
            add(&mut object.value, "labels", [(NAME_LABEL, self.name), (COMPONENT_LABEL, &component.name)]);
            if let Some(output_name) = object.output_name.clone() {
                let trait_type = if object.maker == 0 { AUXILIARY.to_owned() } else { maker.label() };
                add(
                    &mut object.value,
                    "labels",
                    [("trait.oam.dev/type", &*trait_type), ("trait.oam.dev/resource", &output_name)],
                );
                name_unless_named(object, |value| hashed_name(&component.name, &trait_type, value));
                add(&mut object.value, "labels", [(RESOURCE_TYPE_LABEL, "TRAIT")]);
            } else {
                add(
                    &mut object.value,
                    "labels",
                    [("workload.oam.dev/type", &*maker.label()), (RESOURCE_TYPE_LABEL, "WORKLOAD")],
                );
                name_unless_named(object, |_| component.name.clone());
                let name = metadata::text(&object.value, "name");
                workload_reference =
                    json!({"apiVersion": object.value.get("apiVersion"), "kind": kind_of(&object.value), "name": name});
            }
            self.add_common(&mut object.value);

            let path = maker.definition.as_ref().and_then(|defined| defined.reference_path.as_deref());
            if let Some(path) = path.filter(|_| object.maker > 0) {
                let made = field_path::parse_content(path)
                    .and_then(|steps| Ok(field_path::make(&mut object.value, &steps)?.0));
                *made.map_err(|why| {
                    error(
                        ErrorKind::NotEvaluated,
                        &maker.place,
                        format_args!("is not rendered: its workloadRefPath {:?} cannot be set: {why}", shorten(path)),
                    )
                })? = workload_reference.clone();
            }
        }
        Ok(())
    }

    /// Completes an object of a policy.
    pub fn complete_policy(&self, object: &mut RenderedObject) {
        if !object.value.is_object() {
            return;
        }
        let policy = object.component.clone();
        add(&mut object.value, "labels", [(NAME_LABEL, self.name), (COMPONENT_LABEL, &policy.name)]);
        name_unless_named(object, |_| policy.name.clone());
        self.default_namespace(&mut object.value);
    }

    fn add_common(&self, object: &mut Value) {
        add(object, "labels", self.labels.iter().copied());
        add(object, "annotations", self.annotations.iter().copied());
        let annotations = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        let is_empty = annotations.is_some_and(|annotations| {
            for key in &self.removed_annotations {
                annotations.remove(*key);
            }
            annotations.is_empty()
        });
        if is_empty {
            metadata::set(object, "annotations", None);
        }
        if !is_namespace(object) {
            self.default_namespace(object);
        }
    }

    fn default_namespace(&self, object: &mut Value) {
        if metadata::text(object, "namespace").is_empty() {
            metadata::set(object, "namespace", Some(self.namespace.into()));
        }
    }
}

/// Moves an object to where its step deploys it.
pub fn place(object: &mut Value, namespace: Option<&str>, cluster: Option<&str>) {
    if let Some(namespace) = namespace.filter(|_| object.is_object() && !is_namespace(object)) {
        metadata::set(object, "namespace", Some(namespace.into()));
    }
    if let Some(cluster) = cluster.filter(|_| object.is_object()) {
        add(object, "labels", [("app.oam.dev/cluster", cluster)]);
    }
}

fn is_namespace(object: &Value) -> bool {
    kind_of(object) == "Namespace" && object.get("apiVersion").is_some_and(|version| version == "v1")
}

/// Gives an object a name that is made from its component's, unless it has one or gets one at run time.
fn name_unless_named(object: &mut RenderedObject, name: impl FnOnce(&Value) -> String) {
    let path = ["metadata", "name"].map(|field| Step::Field(field.to_owned()));
    if metadata::text(&object.value, "name").is_empty() && !object.unknown.iter().any(|unknown| *unknown == path) {
        let name = name(&object.value);
        metadata::set(&mut object.value, "name", Some(name.into()));
        object.inputs.push((path.into(), cue::Input { source: NAME_SOURCE, path: Vec::new() }));
    }
}

/// Adds labels or annotations. As in KubeVela, a template's own are all lost if one of them is not a string.
fn add<'e>(object: &mut Value, field: &str, entries: impl IntoIterator<Item = (&'e str, &'e str)>) {
    if !object.get("metadata").is_some_and(Value::is_object) {
        metadata::set_field(object, "metadata", Some(Map::new().into()));
    }
    let own = object.get_mut("metadata").and_then(|all| all.get_mut(field)).map(Value::take);
    let mut map = match own {
        Some(Value::Object(map)) if map.values().all(Value::is_string) => map,
        _ => Map::new(),
    };
    map.extend(entries.into_iter().map(|(key, value)| (key.to_owned(), value.into())));
    metadata::set(object, field, Some(map.into()));
}
