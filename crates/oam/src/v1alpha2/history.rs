//! ComponentRevision and ApplicationRelease, in which the controller keeps history.

use machinery::field::{Faults, Node};
use machinery::json::items;
use machinery::json::kind_of;
use machinery::metadata::{self, set_field};
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::{AnyObject, Time};
use machinery::user::User;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::columns::{self, integer, text};
use crate::resolve::SCHEMATIC;
use crate::{GROUP, V1ALPHA1, V1ALPHA2, WRITER_ANNOTATION, check};

pub const REVISION: &str = "ComponentRevision";
pub const RELEASE: &str = "ApplicationRelease";
/// A component that stands for a revision holds the revision in this field. No stored component has it.
const FROM_REVISION: &str = "revision";

/// A ComponentRevision is a Component or ComponentSchematic as it once was. The controller makes one
/// for each change, and a configuration can pin it by `revisionName`.
#[derive(JsonSchema)]
struct ComponentRevision {
    /// Which component it is of, and what that held.
    spec: RevisionSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionSpec {
    /// The name of the component, which is in the same namespace.
    pub component_name: String,
    /// The kind of the component.
    pub component_kind: ComponentKind,
    /// Its `metadata.generation` at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component_generation: Option<i64>,
    /// Counts the component's revisions, from 1.
    #[schemars(range(min = 1))]
    pub revision: i64,
    /// Who had last written the component's spec, as its annotation recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer: Option<String>,
    /// The component's spec.
    #[schemars(with = "AnyObject")]
    pub content: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ComponentKind {
    #[default]
    Component,
    ComponentSchematic,
}

/// An ApplicationRelease is an ApplicationConfiguration and its components as they once were. The
/// controller makes one for each change, and `oam-apiserver rollback` returns to it.
#[derive(JsonSchema)]
struct ApplicationRelease {
    /// Which configuration it is of, and what that held.
    spec: ReleaseSpec,
    /// What became of it.
    status: Option<ReleaseStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    /// When the configuration first became Ready with this release. Absent if it never did.
    #[schemars(with = "Option<Time>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_time: Option<String>,
    /// Why the controller has given the release up. It does not try it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleasedInstance {
    /// The name that the instance went by.
    pub name: String,
    /// The platform namespace that its component was in. Absent if that was the configuration's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component_namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseSpec {
    /// The name of the configuration, which is in the same namespace.
    pub configuration_name: String,
    /// Its `metadata.generation` at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration_generation: Option<i64>,
    /// The name of the user who had last written its spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_by: Option<String>,
    /// Counts the configuration's releases, from 1.
    #[schemars(range(min = 1))]
    pub release: i64,
    /// For each of its instances, the ComponentRevision that it ran. Empty if its component was missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revisions: Option<Vec<String>>,
    /// Each of its instances, in the same order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instances: Option<Vec<ReleasedInstance>>,
    /// The configuration's spec, as v1alpha2 has it.
    #[schemars(with = "AnyObject")]
    pub content: Value,
}

const REVISION_COLUMNS: &[Column] = &[
    text("Component", "The component that it is of.", Cell::At("/spec/componentName")),
    integer("Revision", "Its number.", Cell::At("/spec/revision")),
];

const RELEASE_COLUMNS: &[Column] = &[
    text("Configuration", "The configuration that it is of.", Cell::At("/spec/configurationName")),
    integer("Release", "Its number.", Cell::At("/spec/release")),
    text(
        "Revisions",
        "Those of the components that it ran.",
        Cell::Computed(|object| columns::list(items(object, "/spec/revisions").iter().filter(|name| **name != ""))),
    ),
    text("Ready-At", "When it first became Ready.", Cell::At("/status/readyTime")),
];

pub fn revision_resource() -> Result<Resource, SchemaError> {
    let version = crate::version::<ComponentRevision>(V1ALPHA2, REVISION_COLUMNS, |object, faults| {
        names(object, "componentName", faults)
    })?;
    let resource = crate::resource(REVISION, "componentrevisions", &[], version);
    // It is named after its component, whichever kind that is.
    Ok(Resource { name_rule: check::object_name, categories: &[], ..resource })
}

pub fn release_resource() -> Result<Resource, SchemaError> {
    let version = crate::version::<ApplicationRelease>(V1ALPHA2, RELEASE_COLUMNS, |object, faults| {
        names(object, "configurationName", faults)
    })?;
    Ok(Resource {
        categories: &[],
        ..crate::resource(RELEASE, "applicationreleases", &["apprelease", "appreleases"], version)
    })
}

fn names(object: Node<'_>, field: &str, faults: &mut Faults) {
    check::text(object.field("spec").field(field), check::object_name, faults);
}

pub fn release_number(release: &Value) -> i64 {
    release.pointer("/spec/release").and_then(Value::as_i64).unwrap_or(0)
}

pub fn was_ready(release: &Value) -> bool {
    release.pointer("/status/readyTime").is_some()
}

pub fn failure(release: &Value) -> Option<&str> {
    release.pointer("/status/failure")?.as_str()
}

pub fn recorded_writer(object: &Value) -> Option<&Value> {
    metadata::get(object, "annotations")?.get(WRITER_ANNOTATION)
}

/// The component that a revision holds.
pub fn component_in(mut revision: Value) -> Value {
    let spec = revision.get_mut("spec").map(Value::take).unwrap_or_default();
    let version = if spec.get("componentKind").is_some_and(|kind| kind == SCHEMATIC) { V1ALPHA1 } else { V1ALPHA2 };
    let mut component = json!({
        "apiVersion": format!("{GROUP}/{version}"),
        "kind": spec.get("componentKind"),
        "metadata": {
            "name": spec.get("componentName"),
            "namespace": metadata::text(&revision, "namespace"),
            "annotations": {WRITER_ANNOTATION: spec.get("writer")},
        },
        "spec": spec.get("content"),
    });
    set_field(&mut component, FROM_REVISION, Some(revision));
    component
}

/// The name of the revision, if the component was taken from one.
pub fn pinned_name(component: &Value) -> Option<&str> {
    component
        .get(FROM_REVISION)
        .filter(|revision| kind_of(revision) == REVISION)
        .map(|revision| metadata::text(revision, "name"))
}

/// All who vouch for an object's spec. A revision names a writer, and is believed as far as its own.
pub fn writers(object: &Value) -> Option<Vec<User>> {
    let written = std::iter::once(object).chain(object.get(FROM_REVISION));
    written.map(|each| User::from_record(recorded_writer(each)?.as_str()?)).collect()
}
