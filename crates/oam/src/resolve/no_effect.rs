//! Settings that are valid, but that the controller does not act on. Each is a warning on write, and is
//! repeated in the configuration's status.

use machinery::budget::Exhausted;
use machinery::field::{FieldPath, Node, Place, shorten};
use machinery::json::items;
use machinery::json::kind_of;
use machinery::metadata;
use serde_json::Value;

use super::Resolver;
use super::container::Container;
use super::implemented::{BuiltInScope, BuiltInTrait};
use super::library::SCHEMATIC;
use super::resolved::{Instance, Trait};
use super::role::Role;
use super::target::Target;
use super::traced_value::{TracedValue, field};
use crate::pod_template::pod_spec;
use crate::{GROUP, health_scope};

/// The fields of embedded metadata that would change what an object does, and that rendering leaves out.
pub const DROPPED_METADATA: [&str; 3] = ["generateName", "finalizers", "ownerReferences"];
/// Labels and annotations under this prefix decide what is watched, isolated and counted, so users cannot set them.
pub const RESERVED_PREFIX: &str = "runtime.oam.dev/";

fn has_content(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(list) => !list.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// Whether the volume of this name is ephemeral. The first container that gives it a disk describes it.
fn is_ephemeral(pod: &Value, volume: &Value) -> bool {
    let volumes = items(pod, "/spec/containers").iter().flat_map(|container| items(container, "/resources/volumes"));
    let mut disks = volumes.filter(|each| each.get("name") == Some(volume)).filter_map(|each| each.get("disk"));
    disks.next().is_some_and(|disk| disk.get("ephemeral") == Some(&Value::Bool(true)))
}

impl Resolver<'_> {
    /// Reports the properties of a built-in trait or scope that the renderer does not read.
    pub(super) fn check_properties_are_read(&mut self, given: &TracedValue, target: &Target) -> Result<(), Exhausted> {
        let read = match target.role {
            Role::Trait => BuiltInTrait::of(target).map(BuiltInTrait::properties),
            Role::Scope => BuiltInScope::of(target).map(BuiltInScope::properties),
            Role::Workload | Role::Policy | Role::Step | Role::Service => None,
        };
        let Some(read) = read else { return Ok(()) };
        for (name, value) in given.value.as_object().into_iter().flatten() {
            let why = if !read.contains(&name.as_str()) {
                format!("the controller does not implement the property {:?}", shorten(name))
            } else if target.role == Role::Scope && given.is_pending(name) {
                "a scope cannot take a value from an instance".to_owned()
            } else if name == BuiltInScope::GATEWAY && has_content(value) {
                format!("the cluster decides how pods reach the internet; only an empty {name} is enforced")
            } else {
                continue;
            };
            self.charge_for_tracing(given, 1)?;
            self.problems.no_effect(&given.place_of_name(&[field(name)]), why);
        }
        Ok(())
    }

    /// Reports the settings of a definition that would matter to this use of it.
    pub(super) fn check_definition_is_followed(&mut self, target: &Target, place: &Place) {
        let Some(capability) = &target.capability else { return };
        for setting in &capability.unimplemented {
            let why = format_args!("the controller does not implement it");
            let definition =
                Container::DefinitionSetting { kind: capability.kind.name(), name: &capability.name, setting };
            self.problems.no_effect(&place.within(definition), why);
        }
    }

    /// Reports the metadata of an embedded workload or trait that does not reach its object.
    pub(super) fn check_embedded_metadata(&mut self, object: &Value, place: &Place) {
        self.check_retention_mark(object, place);
        for name in DROPPED_METADATA.into_iter().filter(|name| metadata::get(object, name).is_some_and(has_content)) {
            let why = "only the name, labels and annotations reach the object";
            self.problems.no_effect(&place.at(FieldPath::from("metadata").field(name)), why);
        }
        for name in ["labels", "annotations"] {
            let marks = metadata::get(object, name).and_then(Value::as_object).into_iter().flatten();
            for (key, _) in marks.filter(|(key, _)| key.contains(RESERVED_PREFIX)) {
                let place = place.at(FieldPath::from("metadata").field(name).key(key));
                self.problems.no_effect(&place, "only the controller sets keys under runtime.oam.dev");
            }
        }
    }

    /// Warns of a switch among a configuration's annotations that is neither on nor off.
    pub(super) fn check_annotation_values(&mut self, configuration: &Value) {
        for (key, value, counts_as) in crate::annotations::unclear_values(configuration) {
            let message = format_args!("{:?} is neither true nor false, and counts as {counts_as}", shorten(value));
            self.problems.no_effect(&Place::of(FieldPath::from("metadata.annotations").key(key)), message);
        }
    }

    /// Reports the probe settings of a HealthScope, which the controller does not act on.
    pub(super) fn check_health_scope_is_followed(&mut self, scope: &Value, place: &Place) {
        for setting in health_scope::probe_settings(scope) {
            let place = place.within(Container::HealthScopeSetting(setting));
            self.problems.no_effect(&place, health_scope::NO_PROBES);
        }
    }

    /// Reports the traits of an instance that do nothing, in whole or in part.
    pub(super) fn check_traits_have_effect(&mut self, written: Node<'_>, instance: &Instance) -> Result<(), Exhausted> {
        let entries = written.field("traits");
        // A trait that does not resolve is left out, and the others can then not be paired with their entries.
        if !instance.has_all_traits {
            return Ok(());
        }
        let is_autoscaled = instance.traits.iter().any(|attached| attached.target.is_autoscaler());
        let last_scaler = instance.traits.iter().rposition(|attached| attached.target.sets_replicas());
        for (index, (entry, attached)) in entries.items().zip(&instance.traits).enumerate() {
            let written = entry.field("trait");
            let place = Place::of(written.field(if attached.content.is_object() { "kind" } else { "name" }).path);
            self.check_definition_is_followed(&attached.target, &place);
            if attached.target.sets_replicas() && is_autoscaled {
                self.problems.no_effect(&place, "replicaCount is not used, because an autoscaler sets the replicas");
            } else if attached.target.sets_replicas() && last_scaler != Some(index) {
                self.problems.no_effect(&place, "replicaCount is not used, because a later trait sets the replicas");
            }
            if entry.field("refName").is_set() {
                let why = "the controller uses only objects that the configuration makes";
                self.problems.no_effect(&Place::of(entry.field("refName").path), why);
            }
            match BuiltInTrait::of(&attached.target) {
                Some(_) if has_content(written.field("metadata").value) => {
                    let why = "a built-in trait names and labels its objects itself";
                    self.problems.no_effect(&Place::of(written.field("metadata").path), why);
                }
                Some(_) => {}
                None => self.check_embedded_metadata(written.value, &Place::of(written.path)),
            }
            if BuiltInTrait::of(&attached.target) == Some(BuiltInTrait::VolumeMounter) {
                self.check_mounted_volume(attached, instance, &place)?;
            }
        }
        Ok(())
    }

    /// Reports the scopes that act on pods, if the controller cannot find or count the pods of the instance's workload.
    pub(super) fn check_scopes_have_effect(&mut self, written: Node<'_>, instance: &Instance) -> Result<(), Exhausted> {
        let Some(workload) = instance.workload.as_ref().filter(|_| !instance.memberships.is_empty()) else {
            return Ok(());
        };
        // The renderer makes the pod template of a core workload type itself, and judges what a template makes.
        let type_name = workload.target.type_name.as_ref().filter(|_| workload.template.is_none());
        let Some(type_name) = type_name.filter(|name| name.group != GROUP) else {
            return Ok(());
        };
        self.charge_for(workload.content.value())?;
        let mut object = workload.content.to_object();
        metadata::set_field(&mut object, "kind", Some(type_name.kind.as_str().into()));
        let has_pod_template = pod_spec(&object).is_some();
        let kind = shorten(&type_name.kind);
        let place = Place::of(written.field("applicationScopes").path);
        for membership in instance.memberships.iter().filter(|membership| membership.configuration.is_some()) {
            let scope = shorten(&membership.name);
            let why = match BuiltInScope::of(&membership.target) {
                Some(BuiltInScope::Network) if !has_pod_template => {
                    format!("the {kind} has no pod template, so the scope {scope:?} cannot isolate its pods")
                }
                Some(BuiltInScope::Quota) if !has_pod_template => {
                    format!("the {kind} has no pod template, so the scope {scope:?} cannot count its pods")
                }
                Some(BuiltInScope::Quota) if kind == "DaemonSet" => {
                    format!("a DaemonSet runs a pod on each node, and the scope {scope:?} counts only one of them")
                }
                _ => continue,
            };
            self.problems.no_effect(&place, why);
        }
        Ok(())
    }

    fn check_mounted_volume(&mut self, mounter: &Trait, instance: &Instance, place: &Place) -> Result<(), Exhausted> {
        let schematic = instance.component.as_deref().filter(|component| kind_of(component) == SCHEMATIC);
        let Some(pod) = schematic.or(instance.workload.as_ref().map(|workload| workload.content.value())) else {
            return Ok(());
        };
        self.charge_for(pod)?;
        let volume = mounter.content.properties().and_then(|properties| properties.get("volumeName"));
        if let Some(volume) = volume.filter(|volume| is_ephemeral(pod, volume)) {
            let name = shorten(volume.as_str().unwrap_or_default());
            let why = format_args!(
                "the volume {name:?} is ephemeral, so volume-mounter makes no claim for it; one that it has already stays"
            );
            self.problems.no_effect(place, why);
        }
        Ok(())
    }
}
