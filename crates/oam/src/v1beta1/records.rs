//! DefinitionRevision, ApplicationRevision and ResourceTracker, which KubeVela's controller writes.
//!
//! The copies of other objects in them are kept as written, metadata and nulls included: the
//! controller compares them by hash, and their schemas would cost memory in every server.

use std::collections::BTreeMap;

use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::AnyObject;
use schemars::JsonSchema;

use super::application_status::{AppliedResource, PolicyVersion, WorkflowStatus};
use crate::V1BETA1;
use crate::columns::{self, integer, text};

type Copies = BTreeMap<String, AnyObject>;

/// A DefinitionRevision is a definition as it once was. KubeVela makes one for each change, and an
/// Application pins it with a type such as `webservice@v2`.
#[derive(JsonSchema)]
struct DefinitionRevision {
    /// Which revision it is, and what the definition held.
    spec: Option<DefinitionSpec>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct DefinitionSpec {
    /// Counts the definition's revisions, from 1.
    revision: i64,
    /// A hash of the definition's spec.
    revision_hash: String,
    /// Says which of the four copies is in use.
    definition_type: DefinitionType,
    /// The copy of a ComponentDefinition, stored exactly as written.
    component_definition: Option<AnyObject>,
    /// The copy of a TraitDefinition, stored exactly as written.
    trait_definition: Option<AnyObject>,
    /// The copy of a PolicyDefinition, stored exactly as written.
    policy_definition: Option<AnyObject>,
    /// The copy of a WorkflowStepDefinition, stored exactly as written.
    workflow_step_definition: Option<AnyObject>,
}

#[derive(JsonSchema)]
enum DefinitionType {
    Component,
    Trait,
    Policy,
    WorkflowStep,
}

/// An ApplicationRevision is an Application as it once was, with all that it used. KubeVela makes one
/// for each change, and can roll back to it.
#[derive(JsonSchema)]
struct ApplicationRevision {
    /// Copies of the objects, each stored exactly as written.
    spec: Option<ApplicationSpec>,
    /// How the delivery of this revision went.
    status: Option<ApplicationStatus>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ApplicationSpec {
    /// The copy of the Application.
    application: AnyObject,
    /// The ComponentDefinitions that it used, by name.
    component_definitions: Option<Copies>,
    /// The WorkloadDefinitions that it used, by name.
    workload_definitions: Option<Copies>,
    /// The TraitDefinitions that it used, by name.
    trait_definitions: Option<Copies>,
    /// The PolicyDefinitions that it used, by name.
    policy_definitions: Option<Copies>,
    /// The WorkflowStepDefinitions that it used, by name.
    workflow_step_definitions: Option<Copies>,
    /// For each policy that rewrote it, the revision of that policy's definition.
    policy_versions: Option<BTreeMap<String, PolicyVersion>>,
    /// The Policy objects that it used, by name.
    policies: Option<Copies>,
    /// The Workflow object that it used.
    workflow: Option<AnyObject>,
    /// The objects that its `ref-objects` components named.
    referred_objects: Option<Vec<AnyObject>>,
    /// The rest of the spec in packed form, if KubeVela is set to pack it.
    compression: Option<Compression>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ApplicationStatus {
    /// Whether the workflow ended well.
    succeeded: bool,
    /// The last state of the workflow.
    workflow: Option<WorkflowStatus>,
    /// The values that the workflow's steps had saved.
    workflow_context: Option<BTreeMap<String, String>>,
}

#[derive(JsonSchema)]
struct Compression {
    /// The method, such as `gzip` or `zstd`.
    r#type: Option<String>,
    /// The packed bytes, in base64.
    data: Option<String>,
}

/// A ResourceTracker lists the objects that KubeVela made for an Application, so that it can restore
/// and delete them. It has no namespace, since they may be in any.
#[derive(JsonSchema)]
struct ResourceTracker {
    /// The objects, and the generation to which they belong.
    spec: Option<TrackerSpec>,
    /// Only early versions of KubeVela write this. It is stored exactly as written.
    status: Option<AnyObject>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TrackerSpec {
    /// How long the objects live: `versioned` with one generation, `root` with the Application.
    r#type: Option<String>,
    /// The Application's `metadata.generation` when they were made.
    application_generation: i64,
    /// The objects that are tracked.
    managed_resources: Option<Vec<ManagedResource>>,
    /// That list in packed form, if KubeVela is set to pack it.
    compression: Option<Compression>,
}

#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
struct ManagedResource {
    #[serde(flatten)]
    resource: AppliedResource,
    /// The component that it belongs to.
    component: Option<String>,
    /// The trait that produced it.
    r#trait: Option<String>,
    /// The object as it was applied, stored exactly as written.
    raw: Option<AnyObject>,
    /// Whether it has been marked for deletion.
    deleted: Option<bool>,
    /// Whether it is left in place when the tracker goes.
    #[serde(rename = "skipGC")]
    skip_gc: Option<bool>,
}

/// Declares the DefinitionRevision resource.
pub fn definition_revision() -> Result<Resource, SchemaError> {
    const COLUMNS: &[Column] = &[
        integer("REVISION", "Its number.", Cell::At("/spec/revision")),
        text("HASH", "The hash of the definition's spec.", Cell::At("/spec/revisionHash")),
        text("TYPE", "The kind of definition.", Cell::At("/spec/definitionType")),
        columns::WIDE_AGE,
    ];
    let version = crate::version::<DefinitionRevision>(V1BETA1, COLUMNS, |_, _| {})?;
    Ok(crate::resource("DefinitionRevision", "definitionrevisions", &["defrev"], version))
}

/// Declares the ApplicationRevision resource.
pub fn application_revision() -> Result<Resource, SchemaError> {
    const PUBLISHED: Cell = Cell::At("/metadata/annotations/app.oam.dev~1publishVersion");
    const COLUMNS: &[Column] = &[
        columns::AGE,
        text("PUBLISH_VERSION", "The version under which it was published.", PUBLISHED),
        text("SUCCEEDED", "Whether its workflow ended well.", Cell::Printed("/status/succeeded")),
    ];
    let version = crate::version::<ApplicationRevision>(V1BETA1, COLUMNS, |_, _| {})?;
    Ok(crate::resource("ApplicationRevision", "applicationrevisions", &["apprev"], version))
}

/// Declares the ResourceTracker resource.
pub fn resource_tracker() -> Result<Resource, SchemaError> {
    const GENERATION: Column = text("APP-GEN", "Its generation.", Cell::At("/spec/applicationGeneration"));
    const COLUMNS: &[Column] = &[
        text("TYPE", "How long the objects live.", Cell::At("/spec/type")),
        text("APP", "The Application.", Cell::At("/metadata/labels/app.oam.dev~1name")),
        text("APP-NS", "Its namespace.", Cell::At("/metadata/labels/app.oam.dev~1namespace")),
        Column { cell_type: "number", ..GENERATION },
        columns::WIDE_AGE,
    ];
    let version = crate::version::<ResourceTracker>(V1BETA1, COLUMNS, |_, _| {})?;
    let resource = crate::resource("ResourceTracker", "resourcetrackers", &["rt"], version);
    // In the category `oam`, this cluster-scoped resource would fail a tenant's `kubectl get oam`, and an
    // administrator's `kubectl delete oam --all` in any one namespace would delete all of its objects.
    Ok(Resource { namespaced: false, categories: &[], ..resource })
}
