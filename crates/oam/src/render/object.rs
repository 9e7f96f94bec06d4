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

use super::names::{self, CONFIGURATION_LABEL};
use super::{Obstacle, Part, RenderError, Renderer, Rendering};
use crate::resolve::{self, Capability, Declaration, RESERVED_PREFIX, Target};

/// Where an object may have the metadata and the spec of its pods. The last is for a Pod itself.
const POD_TEMPLATE_PLACES: [&str; 3] = ["/spec/template", "/spec/jobTemplate/spec/template", ""];

/// An object in the configuration's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

impl Reference {
    pub fn to(object: &Value) -> Self {
        let api_version = object.get("apiVersion").and_then(Value::as_str).unwrap_or_default().to_owned();
        Reference { api_version, kind: kind_of(object).to_owned(), name: metadata::text(object, "name").to_owned() }
    }

    /// The group, the kind and the name, which are the same in every version.
    pub fn identity(&self) -> [String; 3] {
        [split_api_version(&self.api_version).0, &self.kind, &self.name].map(str::to_owned)
    }

    pub fn to_value(&self) -> Value {
        json!({"apiVersion": self.api_version, "kind": self.kind, "name": self.name})
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind, shorten(&self.name))
    }
}

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Leaves out the fields that are null, or an empty list or map.
pub fn compact(mut map: Value) -> Value {
    let is_blank = |field: &Value| {
        field.is_null() || field.as_array().is_some_and(Vec::is_empty) || field.as_object().is_some_and(Map::is_empty)
    };
    map.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !is_blank(field)));
    map
}

/// Sets a label or an annotation.
pub fn mark(object: &mut Value, field: &str, key: &str, value: &str) {
    let mut marks =
        metadata::get(object, field).filter(|marks| marks.is_object()).cloned().unwrap_or_else(|| json!({}));
    set_field(&mut marks, key, Some(value.into()));
    metadata::set(object, field, Some(marks));
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    metadata::get(object, "labels")?.get(key)?.as_str()
}

fn pod_template_place(workload: &Value) -> Option<&'static str> {
    let has_containers =
        |place: &&str| workload.pointer(&format!("{place}/spec/containers")).is_some_and(Value::is_array);
    POD_TEMPLATE_PLACES.into_iter().filter(|place| !place.is_empty() || kind_of(workload) == "Pod").find(has_containers)
}

/// Whatever has the metadata and the spec of the workload's pods.
pub fn pod_template(workload: &mut Value) -> Option<&mut Value> {
    workload.pointer_mut(pod_template_place(workload)?)
}

pub fn pod_spec(workload: &Value) -> Option<&Value> {
    workload.pointer(pod_template_place(workload)?)?.get("spec")
}

/// The metadata that a user may choose.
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
    pub(super) fn is_from_platform(&self, target: &Target) -> bool {
        target
            .capability
            .as_ref()
            .is_some_and(|defined| self.library.platform_namespaces().contains(&defined.namespace))
    }

    /// The definitions outside the platform that choose a kind, give defaults or name a field to set.
    pub(super) fn own_definitions(&self, instance: &resolve::Instance) -> Vec<Arc<Capability>> {
        let workload = instance.workload.iter().map(|workload| (&workload.target, workload.is_from_schematic()));
        let traits = instance.traits.iter().map(|attached| (&attached.target, !attached.content.is_object()));
        let scopes = instance.memberships.iter().map(|membership| (&membership.target, false));
        let own = workload.chain(traits).chain(scopes).filter(|(target, _)| !self.is_from_platform(target));
        own.filter_map(|(target, is_named)| {
            let has_say = |defined: &Arc<Capability>| {
                is_named
                    || defined.reference_path.is_some()
                    || matches!(defined.declaration, Declaration::Schema(_) | Declaration::Parameters(_))
            };
            target.capability.clone().filter(has_say)
        })
        .collect()
    }

    /// Definitions are found by likeness, but a grant is for exactly the kind that was defined.
    pub(super) fn grants_own_kind(&self, target: &Target) -> bool {
        let Some((capability, kind)) = target.capability.as_ref().zip(target.type_name.as_ref()) else { return false };
        let is_its_resource = target.served_kind(self.kinds).is_some_and(|served| {
            let resource = format!("{}.{}", served.plural, served.group());
            capability.resource.as_deref() == Some(resource.trim_end_matches('.'))
        });
        self.is_from_platform(target)
            && (is_its_resource || capability.type_name.as_ref().is_some_and(|own| own.overlaps(kind)))
    }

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

    /// `written` as an object of the target's kind.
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
        if crate::carries_writer_identity(&kind.group, &kind.kind) {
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

    /// Puts the objects in the namespace, with the labels that say whose they are.
    pub(super) fn label_as_owned(&mut self, part: &mut Part, label: &str, owner: &str) -> Result<(), RenderError> {
        for object in &mut part.objects {
            metadata::set(object, "namespace", Some(self.namespace().into()));
            mark(object, "labels", CONFIGURATION_LABEL, &names::safe(self.name()));
            mark(object, "labels", label, &names::safe(owner));
            self.charge_for(object)?;
        }
        Ok(())
    }
}

/// Two parts with one object would undo each other's writes without end.
pub(super) fn refuse_namesakes(rendering: &mut Rendering) {
    let mut taken = HashSet::new();
    let of_instances =
        rendering.instances.iter_mut().flat_map(|each| std::iter::once(&mut each.workload).chain(&mut each.traits));
    for part in rendering.scopes.iter_mut().chain(of_instances) {
        if let Some(repeated) = part.objects.iter().map(Reference::to).find(|object| !taken.insert(object.identity())) {
            part.obstacle =
                Some(Obstacle::Failed(format!("the configuration already has a {repeated}; name one differently")));
            part.objects.clear();
        }
    }
    // An instance that has lost its claim to a namesake would mount that one, whoever it belongs to.
    for instance in &mut rendering.instances {
        let own: HashSet<Reference> = instance.parts().flat_map(|part| &part.objects).map(Reference::to).collect();
        if let Some(lost) = instance.workload.mounts.iter().find(|mounted| !own.contains(mounted)) {
            let why = format!("it would mount the {lost}, which is not its own");
            instance.workload.obstacle.get_or_insert(Obstacle::Failed(why));
        }
    }
}
