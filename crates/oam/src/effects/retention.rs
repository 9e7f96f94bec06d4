//! Whether the controller will keep an object that its configuration no longer has.
//!
//! These rules follow the controller's, but they have only the status to go by, and not the live object.

use machinery::json::items;
use machinery::metadata;
use serde::Deserialize;
use serde_json::Value;

use super::listed::Listed;
use super::{component_named, text};
use crate::render::{self, Reference};
use crate::resolve::{Library, Retention};

/// A configuration, its status included, with the library that it is resolved against.
#[derive(Clone, Copy)]
pub struct State<'a> {
    pub configuration: &'a Value,
    pub library: &'a dyn Library,
}

/// Whether the controller will detach the object instead of deleting it. `rendered` is the object as it was rendered
/// before the write.
pub fn is_retained(listed: &Listed<'_>, rendered: Option<&Value>, before: State<'_>, after: State<'_>) -> bool {
    if listed.is_retained {
        return true;
    }
    let is_rendered_as_retained = rendered.is_some_and(render::is_retained);
    // An object with a retention mark of its own inherits no mark once it is no longer rendered.
    let inherits_keep = |state: State<'_>| {
        rendered.and_then(Retention::marked_on).is_none() && is_marked_keep(state, before.configuration, listed)
    };
    if !listed.was_applied {
        return is_rendered_as_retained || inherits_keep(after);
    }
    // If the controller had a reason to retain the object and has not, the live object is marked `delete`, which wins.
    !is_rendered_as_retained && inherits_keep(after) && !inherits_keep(before)
}

/// Whether the configuration, or the component that the object came from, is marked `keep`.
fn is_marked_keep(state: State<'_>, stored: &Value, listed: &Listed<'_>) -> bool {
    let Some(instance) = listed.instance else { return false };
    let is_marked = |object: &Value| Retention::marked_on(object) == Some(Retention::Keep);
    if is_marked(state.configuration) {
        return true;
    }
    let namespace = metadata::text(stored, "namespace");
    let Some(name) = source_component(&listed.object, instance, stored) else { return false };
    component_named(name, namespace, state.library).is_some_and(|component| is_marked(&component))
}

/// Returns the name of the component that an object came from. Only an instance's workload and its claims count as
/// coming from its component.
fn source_component<'a>(object: &Reference, instance: &str, stored: &'a Value) -> Option<&'a str> {
    let entry =
        items(stored, "/status/workloads").iter().find(|entry| text(entry, "instanceName") == Some(instance))?;
    let workload = entry.get("workloadRef").and_then(|workload| Reference::deserialize(workload).ok());
    let is_workload = workload.is_some_and(|workload| workload.identity() == object.identity());
    let is_claim = object.api_version == "v1" && object.kind == "PersistentVolumeClaim";
    if is_workload || is_claim { text(entry, "componentName") } else { None }
}
