//! What KubeVela reports of an Application.

use std::collections::BTreeMap;

use machinery::schema::declare::{AnyObject, Time};
use schemars::JsonSchema;

use super::definitions::WorkloadKind;
use crate::common::reference::{AtomicReference, LooseReference};
use crate::common::status::{Conditions, FullCondition, Revision};
use crate::common::workflow::Progress;

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[serde(flatten)]
    conditions: Conditions<FullCondition>,
    /// The phase, such as `runningWorkflow` or `running`.
    status: Option<String>,
    /// The `metadata.generation` that this status is about.
    observed_generation: Option<i64>,
    /// The newest ApplicationRevision.
    latest_revision: Option<Revision>,
    /// The objects that stand for the components.
    components: Option<Vec<AtomicReference>>,
    /// The health of each component, wherever it runs.
    services: Option<Vec<Service>>,
    /// The objects that the workflow has applied.
    applied_resources: Option<Vec<AppliedResource>>,
    /// How far the workflow has come.
    workflow: Option<WorkflowStatus>,
    /// When the workflow is due to run again.
    workflow_restart_scheduled_at: Option<Time>,
    /// What policies have recorded.
    policy: Option<Vec<PolicyStatus>>,
    /// The outcome of each policy that rewrites the application.
    applied_application_policies: Option<Vec<AppliedPolicy>>,
    /// The name of the ConfigMap that holds the output of those policies.
    application_policies_config_map: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Service {
    /// The component's name.
    name: String,
    /// The namespace in which it runs.
    namespace: Option<String>,
    /// The cluster in which it runs.
    cluster: Option<String>,
    /// The environment of an `env-binding` policy in which it runs.
    env: Option<String>,
    #[serde(flatten)]
    health: Health,
    /// Whether the workload is healthy, leaving its traits aside.
    workload_healthy: Option<bool>,
    /// The kind of its workload.
    workload_definition: Option<WorkloadKind>,
    /// The health of each of its traits.
    traits: Option<Vec<TraitHealth>>,
    /// The scopes that it has joined.
    scopes: Option<Vec<AtomicReference>>,
}

#[derive(JsonSchema)]
struct Health {
    /// The verdict of the definition's `healthPolicy`.
    healthy: bool,
    /// The line that its `customStatus` gave.
    message: Option<String>,
    /// The values that its `details` gave.
    details: Option<BTreeMap<String, String>>,
}

#[derive(JsonSchema)]
struct TraitHealth {
    /// The name of the TraitDefinition.
    r#type: String,
    #[serde(flatten)]
    health: Health,
    /// Whether the trait is still waiting for the workload.
    pending: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct AppliedResource {
    #[serde(flatten)]
    reference: LooseReference,
    /// The cluster that holds the object.
    cluster: Option<String>,
    /// What made the object, such as `workflow`.
    creator: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowStatus {
    /// The revision or published version that the workflow delivers.
    app_revision: Option<String>,
    /// The modes of steps and sub-steps, as in `StepByStep-DAG`.
    mode: String,
    /// The phase, such as `executing` or `succeeded`.
    status: Option<String>,
    #[serde(flatten)]
    progress: Progress,
}

#[derive(JsonSchema)]
struct PolicyStatus {
    /// The policy's name.
    name: String,
    /// The policy's type.
    r#type: String,
    /// Its record, in a form of its own.
    status: Option<AnyObject>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct AppliedPolicy {
    /// The policy's name.
    name: String,
    /// The namespace of its definition.
    namespace: String,
    /// The name of its definition.
    r#type: Option<String>,
    /// Whether the policy is global or was asked for by the application.
    source: Option<String>,
    #[serde(flatten)]
    version: PolicyVersion,
    /// Whether it took effect.
    applied: bool,
    /// Whether it failed.
    error: Option<bool>,
    /// Why it failed or was passed over.
    message: Option<String>,
    /// Whether it changed the spec.
    spec_modified: Option<bool>,
    /// How many labels it set.
    labels_count: Option<i64>,
    /// How many annotations it set.
    annotations_count: Option<i64>,
    /// Whether it added to the context of templates.
    has_context: Option<bool>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyVersion {
    /// The DefinitionRevision that was used.
    definition_revision_name: Option<String>,
    /// The number of that revision.
    revision: Option<i64>,
    /// The hash of that revision.
    revision_hash: Option<String>,
}
