//! What all rendered objects have in common, and objects of the kinds that users choose.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use machinery::field::shorten;
use machinery::json::kind_of;
use machinery::kinds::split_api_version;
use machinery::metadata::{self, set_field};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::health_rules::{JUDGED_BY_ANNOTATION, judged_by};
use super::names::{self, CONFIGURATION_LABEL};
use super::{Obstacle, Part, RETAINED_LABEL, RenderError, Renderer, Rendering, inherited_labels};
use crate::resolve::{self, Capability, Declaration, RESERVED_PREFIX, Target};

/// A reference to an object in the configuration's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

impl Reference {
    /// Returns the reference to an object.
    pub fn to(object: &Value) -> Self {
        let api_version = object.get("apiVersion").and_then(Value::as_str).unwrap_or_default().to_owned();
        Reference { api_version, kind: kind_of(object).to_owned(), name: metadata::text(object, "name").to_owned() }
    }

    /// Returns the group, the kind and the name, which are the same in every API version.
    pub fn identity(&self) -> [String; 3] {
        [split_api_version(&self.api_version).0, &self.kind, &self.name].map(str::to_owned)
    }

    /// Returns the reference as JSON.
    pub fn to_value(&self) -> Value {
        json!({"apiVersion": self.api_version, "kind": self.kind, "name": self.name})
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind, shorten(&self.name))
    }
}

/// Builds an object that has only a name and a spec.
pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Leaves out the fields that are null, or an empty list or map.
pub fn compact(mut map: Value) -> Value {
    let is_blank = |field: &Value| {
        field.is_null() || field.as_array().is_some_and(Vec::is_empty) || field.as_object().is_some_and(Map::is_empty)
    };
    if let Some(fields) = map.as_object_mut() {
        fields.retain(|_, field| !is_blank(field));
    }
    map
}

/// Sets a label or an annotation.
pub fn mark(object: &mut Value, field: &str, key: &str, value: &str) {
    let mut marks =
        metadata::get(object, field).filter(|marks| marks.is_object()).cloned().unwrap_or_else(|| json!({}));
    set_field(&mut marks, key, Some(value.into()));
    metadata::set(object, field, Some(marks));
}

/// Returns the value of an object's label.
pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    metadata::get(object, "labels")?.get(key)?.as_str()
}

/// Returns the digest by which the controller records that it has applied an object. It leaves out how the object is
/// retained and judged, and the labels that it inherits, because a change of those must not wait or run a Job again.
pub fn digest(rendered: &Value) -> String {
    let mut content = rendered.clone();
    inherited_labels::remove(&mut content);
    if let Some(labels) = content.pointer_mut("/metadata/labels") {
        set_field(labels, RETAINED_LABEL, None);
    }
    if let Some(annotations) = content.pointer_mut("/metadata/annotations").filter(|_| judged_by(rendered).is_some()) {
        set_field(annotations, JUDGED_BY_ANNOTATION, None);
        if *annotations == json!({}) {
            metadata::set(&mut content, "annotations", None);
        }
    }
    names::hash(&content.to_string())
}

/// Returns the metadata that a user may choose.
fn chosen_metadata(written: &Value, default_name: &str) -> Value {
    let unreserved = |field: &str| {
        let marks = metadata::get(written, field).and_then(Value::as_object).into_iter().flatten();
        marks
            .filter(|(key, _)| !key.contains(RESERVED_PREFIX))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect::<Value>()
    };
    let name = Some(metadata::text(written, "name")).filter(|name| !name.is_empty()).unwrap_or(default_name);
    compact(json!({"name": name, "labels": unreserved("labels"), "annotations": unreserved("annotations")}))
}

impl Renderer<'_> {
    /// Whether the target's definition is in a platform namespace.
    pub(super) fn is_from_platform(&self, target: &Target) -> bool {
        target.capability.as_ref().is_some_and(|defined| self.is_platform_namespace(&defined.namespace))
    }

    pub(super) fn is_platform_namespace(&self, namespace: &str) -> bool {
        self.library.platform_namespaces().iter().any(|platform| platform == namespace)
    }

    /// Returns the definitions outside the platform namespaces that choose a kind, give defaults, name a field to
    /// set or have a template.
    pub(super) fn own_definitions(&self, instance: &resolve::Instance) -> Vec<Arc<Capability>> {
        let workload = instance
            .workload
            .iter()
            .map(|workload| (&workload.target, workload.is_from_schematic() || workload.template.is_some()));
        let traits = instance.traits.iter().map(|attached| (&attached.target, !attached.content.is_object()));
        let scopes = instance.memberships.iter().map(|membership| (&membership.target, false));
        let own = workload.chain(traits).chain(scopes).filter(|(target, _)| !self.is_from_platform(target));
        own.filter_map(|(target, is_named)| {
            let affects_objects = |defined: &Arc<Capability>| {
                is_named
                    || defined.reference_path.is_some()
                    || matches!(defined.declaration, Declaration::Schema(_) | Declaration::Parameters(_))
            };
            target.capability.clone().filter(affects_objects)
        })
        .collect()
    }

    /// Whether a platform definition is for exactly the target's kind. A lookup by stem can also find the definition of
    /// a similar kind, which grants nothing.
    pub(super) fn grants_own_kind(&self, target: &Target) -> bool {
        let Some((capability, kind)) = target.capability.as_ref().zip(target.type_name.as_ref()) else { return false };
        let resource =
            target.served_kind(self.kinds).map(|served| resolve::resource_of(&served.plural, served.group()));
        let is_its_resource = resource.is_some() && capability.resource == resource;
        self.is_from_platform(target)
            && (is_its_resource || capability.type_name.as_ref().is_some_and(|own| own.overlaps(kind)))
    }

    /// Returns the metadata for an object that a user wrote, and refuses another namespace or an invalid name.
    pub(super) fn metadata_of(&self, written: &Value, default_name: &str) -> Result<Value, RenderError> {
        let namespace = metadata::text(written, "namespace");
        if !namespace.is_empty() && namespace != self.namespace() {
            return Err(RenderError::OtherNamespace(namespace.to_owned()));
        }
        let chosen = chosen_metadata(written, default_name);
        match machinery::names::path_segment(chosen.get("name").and_then(Value::as_str).unwrap_or_default()) {
            Some(why) => Err(RenderError::InvalidName(why)),
            None => Ok(chosen),
        }
    }

    /// Renders `written` as an object of the target's kind.
    pub(super) fn embedded(
        &self,
        target: &Target,
        mut written: Value,
        default_name: &str,
    ) -> Result<Part, RenderError> {
        let kind = target.type_name.as_ref().ok_or_else(|| RenderError::UnknownKind(target.why_unserved()))?;
        if target.served_kind(self.kinds).is_some_and(|served| !served.is_namespaced) {
            return Err(RenderError::ClusterScopedKind(kind.kind.clone()));
        }
        if !crate::can_be_embedded(&kind.group, &kind.kind) {
            return Err(RenderError::KindWithWriter(kind.kind.clone()));
        }
        let chosen = self.metadata_of(&written, default_name)?;
        let status = written
            .get_mut("status")
            .map(Value::take)
            .filter(|status| status.as_object().is_some_and(|status| !status.is_empty()));
        set_field(&mut written, "status", status);
        set_field(&mut written, "metadata", Some(chosen));
        set_field(&mut written, "apiVersion", Some(kind.api_version().into()));
        set_field(&mut written, "kind", Some(kind.kind.as_str().into()));
        let declares_status =
            target.served_kind(self.kinds).is_some_and(|served| served.schema.property("status").is_some());
        Ok(Part {
            objects: vec![written],
            is_granted: self.grants_own_kind(target),
            declares_status,
            ..Part::default()
        })
    }

    /// Puts the objects in the configuration's namespace, with its labels and those that name their owners.
    pub(super) fn label_as_owned(&mut self, part: &mut Part, label: &str, owner: &str) -> Result<(), RenderError> {
        let grants = Vec::from_iter(part.objects.iter().map(|object| part.grants(&Reference::to(object))));
        for (object, is_granted) in part.objects.iter_mut().zip(grants) {
            metadata::set(object, "namespace", Some(self.namespace().into()));
            mark(object, "labels", CONFIGURATION_LABEL, &names::safe(self.name()));
            mark(object, "labels", label, &names::safe(owner));
            // Any other object is written with the rights of the spec's writer, who need not have set the labels.
            if is_granted {
                inherited_labels::add(object, self.configuration);
            }
            self.charge_for(object)?;
        }
        Ok(())
    }
}

/// Fails each part that renders an object which an earlier part has. The two would undo each other's writes without
/// end.
pub(super) fn refuse_duplicate_objects(rendering: &mut Rendering) {
    let mut taken = HashSet::new();
    let of_instances =
        rendering.instances.iter_mut().flat_map(|each| std::iter::once(&mut each.workload).chain(&mut each.traits));
    for part in rendering.scopes.iter_mut().chain(of_instances) {
        if let Some(repeated) = part.objects.iter().map(Reference::to).find(|object| !taken.insert(object.identity())) {
            part.obstacle = Some(Obstacle::Failed(RenderError::DuplicateObject(repeated)));
            part.objects.clear();
        }
    }
    // An instance whose claim was dropped as a duplicate would mount the other claim of that name, whoever it belongs
    // to.
    for instance in &mut rendering.instances {
        let own: HashSet<Reference> = instance.parts().flat_map(|part| &part.objects).map(Reference::to).collect();
        if let Some(lost) = instance.workload.mounts.iter().find(|mounted| !own.contains(mounted)) {
            let why = RenderError::ForeignMount(lost.clone());
            instance.workload.obstacle.get_or_insert(Obstacle::Failed(why));
        }
    }
}
