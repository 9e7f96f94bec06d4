//! The status of a configuration. v1alpha1 shows `StatusBase`, and v1alpha2 all of it.

use std::collections::BTreeMap;

use machinery::schema::declare::AnyObject;
use schemars::JsonSchema;

use crate::common::reference::LooseReference;
use crate::common::status::Conditions;

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusBase {
    #[serde(flatten)]
    conditions: Conditions,
    /// The `metadata.generation` that this status is about. While it is behind, the controller has
    /// not seen the latest change.
    observed_generation: Option<i64>,
    /// The number of the release that this status is about. `kubectl get appreleases` lists them.
    release: Option<i64>,
    /// Every object that the configuration has, or is to have, with its state.
    objects: Option<Vec<Object>>,
    /// How many entries are left out of `objects` and `workloads`, to keep the status small enough to store.
    omitted_entries: Option<i64>,
    /// The latest run of each Job, so that one which is removed after it has finished does not run again.
    jobs: Option<Vec<JobRun>>,
    /// The entries that the controller has made in the objects of scopes, and will take out again.
    memberships: Option<Vec<Membership>>,
    /// The state of the application in a word, from a v1alpha1 runtime.
    phase: Option<String>,
    /// For each component, the state of each object made for it, from Rudr.
    components: Option<BTreeMap<String, BTreeMap<String, String>>>,
    /// The objects made for the application, from a runtime built on the OAM Go SDK.
    modules: Option<Vec<Module>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Object {
    /// The API group and version of the object.
    api_version: String,
    /// The kind of the object.
    kind: String,
    /// The name of the object, which is in the configuration's namespace.
    name: String,
    /// The instance that it belongs to. Absent for a scope's.
    instance_name: Option<String>,
    /// `Ready`; `Progressing` or `Unhealthy` once it is applied; `Waiting` or `Failed` if it is not;
    /// `Kept`, if it is from an earlier release and cannot be deleted yet; or `Retained`, if it is from an
    /// earlier release and is never deleted.
    status: String,
    /// More about that state, for people.
    message: Option<String>,
    /// True if the object has no owner, and outlives its instance and the configuration.
    retained: Option<bool>,
    /// A digest of the object as it was last applied, by which a repair is told from a change.
    applied_digest: Option<String>,
    /// The instances that must be ready before a `Kept` object is deleted. `*` stands for all.
    replaced_by: Option<Vec<String>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct JobRun {
    /// The name of the Job.
    name: String,
    /// The UID of the Job.
    uid: String,
    /// A digest of the Job as it was rendered. The Job runs again when this changes.
    digest: String,
    /// True if the cluster deletes the Job some time after it has finished.
    expires: Option<bool>,
    /// The status of the Job at its end. Absent until it has finished.
    result: Option<AnyObject>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Membership {
    /// The instance that has joined.
    instance_name: String,
    /// Its workload's object.
    workload_ref: LooseReference,
    /// The scope's object.
    scope_ref: LooseReference,
    /// The list in that object which names the workload.
    workload_refs_path: String,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Module {
    /// The API group and version of the object.
    group_version: Option<String>,
    /// The kind of the object.
    kind: Option<String>,
    /// The name of the object.
    name: Option<String>,
    /// The state of the object in a word.
    status: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[serde(flatten)]
    base: StatusBase,
    /// The state of the application in a word, from a v1alpha2 runtime.
    status: Option<String>,
    /// The stage that a KubeVela rollout has reached.
    rolling_status: Option<String>,
    /// The workload of each instance, with its traits and scopes.
    workloads: Option<Vec<Workload>>,
    /// Workloads of earlier revisions that are still running.
    history_workloads: Option<Vec<EarlierWorkload>>,
    /// What the application is waiting for.
    dependency: Option<Dependencies>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Workload {
    /// The name of the instance.
    instance_name: Option<String>,
    /// More about its state, such as what it waits for.
    message: Option<String>,
    /// The component that the workload was made from.
    component_name: Option<String>,
    /// The revision of the component that is wanted.
    component_revision_name: Option<String>,
    /// The `revisionName` that the instance has in the spec. It is empty for an instance that has the name of
    /// a revision and pins none.
    pinned_revision_name: Option<String>,
    /// The revision of the component that was last applied.
    applied_component_revision: Option<String>,
    /// The workload's object.
    workload_ref: Option<LooseReference>,
    /// The state of the workload in a word.
    status: Option<String>,
    /// Whether the workload is waiting for a data input.
    dependency_unsatisfied: Option<bool>,
    /// The traits that are attached to it.
    traits: Option<Vec<Trait>>,
    /// The scopes that it has joined.
    scopes: Option<Vec<Scope>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Trait {
    /// The name of the trait, or its kind.
    name: Option<String>,
    /// The trait's object. Empty if it has none.
    trait_ref: LooseReference,
    /// The state of the trait in a word.
    status: Option<String>,
    /// More about that state, for people.
    message: Option<String>,
    /// The generation of the configuration from which the trait was last applied.
    applied_generation: Option<i64>,
    /// Whether the trait is waiting for a data input.
    dependency_unsatisfied: Option<bool>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Scope {
    /// The scope's object.
    scope_ref: LooseReference,
    /// The state of the membership in a word.
    status: Option<String>,
    /// More about that state, for people.
    message: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct EarlierWorkload {
    /// The revision of the component that it was made from.
    revision: Option<String>,
    /// The workload's object.
    workload_ref: Option<LooseReference>,
}

#[derive(JsonSchema)]
struct Dependencies {
    /// The data inputs that are not ready yet.
    unsatisfied: Option<Vec<Unsatisfied>>,
}

#[derive(JsonSchema)]
struct Unsatisfied {
    /// Why the value is not ready.
    reason: String,
    /// The object and field that the value is to come from.
    from: LooseReference,
    /// The object that is waiting for it.
    to: Waiting,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Waiting {
    #[serde(flatten)]
    object: LooseReference,
    /// The fields that are to get the value.
    field_paths: Option<Vec<String>>,
}
