//! The status of a configuration. v1alpha1 shows `StatusBase`, and v1alpha2 all of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::common::reference::LooseReference;
use crate::common::status::{Conditions, JobRun, OpenEnum, State, StatusReference, read, read_list};
use crate::render::Reference;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusBase {
    #[serde(flatten)]
    pub conditions: Conditions,
    /// The `metadata.generation` that this status is about. While it is behind, the controller has
    /// not seen the latest change.
    pub observed_generation: Option<i64>,
    /// The number of the release that this status is about. `kubectl get appreleases` lists them.
    pub release: Option<i64>,
    /// The earlier release that runs in place of `release`, whose rollout has failed.
    pub rolled_back_to: Option<i64>,
    /// The instances that are moving to new pods in batches.
    pub rollouts: Option<Vec<Rollout>>,
    /// Every object that the configuration has, or is to have, with its state.
    pub objects: Option<Vec<Object>>,
    /// How many entries are left out of `objects` and `workloads`, to keep the status small enough to store.
    pub omitted_entries: Option<i64>,
    /// The latest run of each Job, so that one which is removed after it has finished does not run again.
    pub jobs: Option<Vec<JobRun>>,
    /// The entries that the controller has made in the objects of scopes, and will take out again.
    pub memberships: Option<Vec<Membership>>,
    /// The state of the application in a word, from a v1alpha1 runtime.
    pub phase: Option<String>,
    /// For each component, the state of each object made for it, from Rudr.
    pub components: Option<BTreeMap<String, BTreeMap<String, String>>>,
    /// The objects made for the application, from a runtime built on the OAM Go SDK.
    pub modules: Option<Vec<Module>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Object {
    /// The API group and version of the object.
    pub api_version: String,
    /// The kind of the object.
    pub kind: String,
    /// The name of the object, which is in the configuration's namespace.
    pub name: String,
    /// The instance that it belongs to. Absent for a scope's.
    pub instance_name: Option<String>,
    /// The trait that it belongs to. Absent for a workload's.
    pub trait_name: Option<String>,
    /// `Ready`; `Progressing` or `Unhealthy` once it is applied; `Waiting` or `Failed` if it is not;
    /// `Kept`, if it is from an earlier release and cannot be deleted yet; or `Retained`, if it is from an
    /// earlier release and is never deleted.
    #[schemars(with = "String")]
    pub status: OpenEnum<State>,
    /// More about that state, for people.
    pub message: Option<String>,
    /// True if the object has no owner, and outlives its instance and the configuration.
    pub retained: Option<bool>,
    /// A digest of the object as it was last applied, by which a repair is told from a change.
    pub applied_digest: Option<String>,
    /// The instances that must be ready before a `Kept` object is deleted. `*` stands for all.
    pub replaced_by: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// The instance whose pods are being replaced.
    pub instance_name: String,
    /// The current batch, counted from 1.
    #[schemars(with = "i64")]
    pub batch: usize,
    /// How many batches there are.
    #[schemars(with = "i64")]
    pub batches: usize,
    /// How many pods are new at the end of the current batch.
    #[schemars(with = "i64")]
    pub updated_replicas: u64,
    /// How many pods the workload is to have.
    #[schemars(with = "i64")]
    pub replicas: u64,
    /// `Progressing` until the batch is healthy, then `Paused` or `AwaitingApproval`. `Stalled` if it has missed its deadline.
    #[schemars(with = "String")]
    pub phase: OpenEnum<RolloutPhase>,
    /// While the batch waits, the value of the annotation `oam.dev/approve` that lets the next one begin.
    pub token: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RolloutPhase {
    Progressing,
    Paused,
    AwaitingApproval,
    Stalled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    /// The instance that has joined.
    pub instance_name: String,
    /// Its workload's object.
    #[schemars(with = "LooseReference")]
    pub workload_ref: StatusReference,
    /// The scope's object.
    #[schemars(with = "LooseReference")]
    pub scope_ref: StatusReference,
    /// The list in that object which names the workload.
    pub workload_refs_path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Module {
    /// The API group and version of the object.
    pub group_version: Option<String>,
    /// The kind of the object.
    pub kind: Option<String>,
    /// The name of the object.
    pub name: Option<String>,
    /// The state of the object in a word.
    pub status: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[serde(flatten)]
    pub base: StatusBase,
    /// The state of the application in a word, from a v1alpha2 runtime.
    pub status: Option<String>,
    /// The stage that a KubeVela rollout has reached.
    pub rolling_status: Option<String>,
    /// The workload of each instance, with its traits and scopes.
    pub workloads: Option<Vec<Workload>>,
    /// Workloads of earlier revisions that are still running.
    pub history_workloads: Option<Vec<EarlierWorkload>>,
    /// What the application is waiting for.
    pub dependency: Option<Dependencies>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    /// The name of the instance.
    pub instance_name: Option<String>,
    /// More about its state, such as what it waits for.
    pub message: Option<String>,
    /// The component that the workload was made from.
    pub component_name: Option<String>,
    /// The revision of the component that is wanted.
    pub component_revision_name: Option<String>,
    /// The `revisionName` that the instance has in the spec. It is empty for an instance that has the name of
    /// a revision and pins none.
    pub pinned_revision_name: Option<String>,
    /// The revision of the component that was last applied.
    pub applied_component_revision: Option<String>,
    /// The workload's object.
    #[schemars(with = "Option<LooseReference>")]
    pub workload_ref: Option<StatusReference>,
    /// The state of the workload in a word.
    #[schemars(with = "Option<String>")]
    pub status: Option<OpenEnum<State>>,
    /// Whether the workload is waiting for a data input.
    pub dependency_unsatisfied: Option<bool>,
    /// The traits that are attached to it.
    pub traits: Option<Vec<Trait>>,
    /// The scopes that it has joined.
    pub scopes: Option<Vec<Scope>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trait {
    /// The name of the trait, or its kind.
    pub name: Option<String>,
    /// The trait's object. Empty if it has none.
    #[schemars(with = "LooseReference")]
    pub trait_ref: StatusReference,
    /// The state of the trait in a word.
    #[schemars(with = "Option<String>")]
    pub status: Option<OpenEnum<State>>,
    /// More about that state, for people.
    pub message: Option<String>,
    /// The generation of the configuration from which the trait was last applied.
    pub applied_generation: Option<i64>,
    /// Whether the trait is waiting for a data input.
    pub dependency_unsatisfied: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    /// The scope's object.
    #[schemars(with = "LooseReference")]
    pub scope_ref: StatusReference,
    /// The state of the membership in a word.
    #[schemars(with = "Option<String>")]
    pub status: Option<OpenEnum<State>>,
    /// More about that state, for people.
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EarlierWorkload {
    /// The revision of the component that it was made from.
    pub revision: Option<String>,
    /// The workload's object.
    #[schemars(with = "Option<LooseReference>")]
    pub workload_ref: Option<StatusReference>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependencies {
    /// The data inputs that are not ready yet.
    pub unsatisfied: Option<Vec<Unsatisfied>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unsatisfied {
    /// Why the value is not ready.
    pub reason: String,
    /// The object and field that the value is to come from.
    #[schemars(with = "LooseReference")]
    pub from: StatusReference,
    /// The object that is waiting for it.
    pub to: Waiting,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    #[serde(flatten)]
    #[schemars(with = "LooseReference")]
    pub object: StatusReference,
    /// The fields that are to get the value.
    pub field_paths: Option<Vec<String>>,
}

impl Status {
    /// Reads the status of a stored configuration. Whatever can be read of a malformed one is kept.
    pub fn of(configuration: &Value) -> Self {
        let Some(stored) = configuration.get("status") else { return Status::default() };
        if let Ok(whole) = Status::deserialize(stored) {
            return whole;
        }
        let mut status: Status = read(stored);
        status.base.conditions.conditions = read_list(stored, "conditions");
        status.base.objects = read_list(stored, "objects");
        status.base.rollouts = read_list(stored, "rollouts");
        status.base.jobs = read_list(stored, "jobs");
        status.base.memberships = read_list(stored, "memberships");
        status.workloads = read_list(stored, "workloads");
        status
    }

    /// Returns the entries of `objects` that name an object.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let entries = self.base.objects.iter().flatten();
        entries.filter(|entry| [&entry.api_version, &entry.kind, &entry.name].iter().all(|text| !text.is_empty()))
    }
}

impl Object {
    pub fn reference(&self) -> Reference {
        Reference { api_version: self.api_version.clone(), kind: self.kind.clone(), name: self.name.clone() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::common::status::{encode, merge_patch};

    #[test]
    fn what_another_controller_wrote_is_read_and_written_unchanged() {
        let stored = json!({
            "phase": "running",
            "conditions": [{"type": "Theirs", "status": "Maybe"}],
            "workloads": [{"status": "Pending", "workloadRef": {"name": "a", "uid": "1"}, "traits": [{"traitRef": {}}]}],
        });
        assert_eq!(encode(&Status::of(&json!({"status": stored}))), stored);
    }

    #[test]
    fn a_malformed_field_spoils_nothing_else() {
        let status = Status::of(&json!({"status": {
            "release": "three",
            "observedGeneration": 2,
            "jobs": 5,
            "objects": [7, {"name": "nameless"}, {"apiVersion": "v1", "kind": "Service", "name": "db", "retained": "yes"}],
            "workloads": [{"instanceName": "db-v1", "componentName": "db", "traits": "none"}],
        }}));
        assert_eq!(status.base.release, None);
        assert_eq!(status.base.observed_generation, Some(2));
        assert_eq!(Vec::from_iter(status.objects().map(|entry| &entry.name)), ["db"]);
        assert_eq!(encode(&status.workloads), json!([{"instanceName": "db-v1", "componentName": "db"}]));
    }

    #[test]
    fn a_patch_has_only_what_has_changed() {
        let stored = json!({"status": {"phase": "running", "release": 1, "omittedEntries": 3, "undeclared": true}});
        let mut status = Status::of(&stored);
        assert_eq!(merge_patch(&stored, &status), None);
        status.base.release = Some(2);
        status.base.omitted_entries = None;
        assert_eq!(merge_patch(&stored, &status), Some(json!({"status": {"release": 2, "omittedEntries": null}})));
    }

    #[test]
    fn a_patch_removes_a_malformed_field_which_the_server_might_refuse() {
        let stored = json!({"status": {"jobs": 5}});
        assert_eq!(merge_patch(&stored, &Status::of(&stored)), Some(json!({"status": {"jobs": null}})));
    }

    #[test]
    fn the_words_for_states_are_those_of_the_api() {
        use State::*;
        let words = [Ready, Retained, Kept, Progressing, Unhealthy, Waiting, Failed].map(State::word);
        assert_eq!(words, ["Ready", "Retained", "Kept", "Progressing", "Unhealthy", "Waiting", "Failed"]);
    }
}
