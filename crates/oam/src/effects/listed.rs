//! The objects that the controller lists in a configuration's status. The server cannot read them itself.

use std::collections::HashSet;

use machinery::json::items;
use serde::Deserialize;
use serde_json::Value;

use super::text;
use crate::render::{Reference, Rendering};

/// How certain it is that a listed object exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// The object exists, and belongs to the configuration.
    Certain,
    /// The object's latest form has not been applied, but an earlier one may have been.
    Possible,
}

/// One entry of `status.objects`.
pub struct Listed<'a> {
    pub object: Reference,
    /// The name of the instance that the object belongs to, or `None` for the object of a scope.
    pub instance: Option<&'a str>,
    pub presence: Presence,
    pub is_retained: bool,
    /// Whether the controller has applied the object, so that `is_retained` is its decision on the live object.
    pub was_applied: bool,
}

/// Returns the objects that the status lists, except those that the configuration no longer owns.
pub fn listed(configuration: &Value) -> impl Iterator<Item = Listed<'_>> {
    items(configuration, "/status/objects").iter().filter_map(|entry| {
        let presence = match text(entry, "status")? {
            "Ready" | "Progressing" | "Unhealthy" | "Kept" => Presence::Certain,
            "Waiting" | "Failed" => Presence::Possible,
            _ => return None,
        };
        Some(Listed {
            object: Reference::deserialize(entry).ok()?,
            instance: text(entry, "instanceName"),
            presence,
            is_retained: entry.get("retained").is_some_and(|retained| *retained == true),
            was_applied: presence == Presence::Certain || entry.get("appliedDigest").is_some(),
        })
    })
}

/// Whether the status was too large to list every object.
pub fn is_truncated(configuration: &Value) -> bool {
    configuration.pointer("/status/omittedEntries").is_some_and(|omitted| *omitted != 0)
}

/// Returns the listed objects, and those of `rendering` for which the status may have had no room.
pub fn listed_or_omitted<'a>(configuration: &'a Value, rendering: &'a Rendering) -> Vec<Listed<'a>> {
    let mut all: Vec<Listed<'a>> = listed(configuration).collect();
    if !is_truncated(configuration) {
        return all;
    }
    let known: HashSet<_> = all.iter().map(|each| each.object.identity()).collect();
    let of_scopes = rendering.scopes.iter().map(|part| (None, part));
    let of_instances =
        rendering.instances.iter().flat_map(|each| each.parts().map(|part| (Some(each.name.as_str()), part)));
    for (instance, part) in of_scopes.chain(of_instances) {
        let omitted = part.objects.iter().map(Reference::to).filter(|object| !known.contains(&object.identity()));
        all.extend(omitted.map(|object| Listed {
            object,
            instance,
            presence: Presence::Possible,
            is_retained: false,
            was_applied: false,
        }));
    }
    all
}

/// Returns the objects that are known to exist and to belong to the configuration.
pub fn owned(configuration: &Value) -> impl Iterator<Item = Reference> {
    listed(configuration).filter(|each| each.presence == Presence::Certain).map(|each| each.object)
}
