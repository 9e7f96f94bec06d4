//! HealthScope.

use machinery::field::{Faults, FieldPath, Node};
use machinery::json::items;
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::V1ALPHA2;
use crate::columns::{integer, text};
use crate::common::reference::{self, LooseReference, Reference};
use crate::common::status::{Conditions, OpenEnum, StatusReference, read, read_list};

/// A HealthScope sums up the health of a group of workloads. Components join it through `scopes` in
/// an ApplicationConfiguration.
#[derive(JsonSchema)]
struct HealthScope {
    /// The members, and how often they are checked.
    spec: Option<Spec>,
    /// The health of the members, together and one by one.
    status: Option<Status>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The workloads in the scope. The controller adds those of the components that join, so a new
    /// scope can leave this out.
    workload_refs: Option<Vec<Reference>>,
    /// Seconds after which a check without an answer has failed. It is for controllers that probe.
    #[serde(rename = "probe-timeout")]
    #[schemars(range(min = 1))]
    probe_timeout: Option<i32>,
    /// Seconds from one check to the next. It is for controllers that probe.
    #[serde(rename = "probe-interval")]
    #[schemars(range(min = 1))]
    probe_interval: Option<i32>,
    /// The KubeVela Applications in the scope.
    app_references: Option<Vec<Application>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Application {
    /// The name of the Application.
    app_name: Option<String>,
    /// Those of its components that are in the scope.
    comp_references: Option<Vec<Component>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Component {
    /// The name of the component.
    comp_name: Option<String>,
    /// The component's workload.
    workload: Option<LooseReference>,
    /// The objects of the component's traits.
    traits: Option<Vec<LooseReference>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[serde(flatten)]
    pub conditions: Conditions,
    /// The health of the scope as a whole.
    pub scope_health_condition: Option<ScopeHealth>,
    /// The health of each workload.
    pub health_conditions: Option<Vec<WorkloadHealth>>,
    /// The health of each KubeVela Application.
    pub app_health_conditions: Option<Vec<ApplicationHealth>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScopeHealth {
    /// `HEALTHY` if every workload is, and otherwise `UNHEALTHY` or `UNKNOWN`.
    #[schemars(with = "String")]
    pub health_status: OpenEnum<HealthStatus>,
    /// How many workloads are in the scope.
    pub total: Option<i64>,
    /// How many of them are healthy.
    pub healthy_workloads: Option<i64>,
    /// How many of them are unhealthy.
    pub unhealthy_workloads: Option<i64>,
    /// How many of them could not be judged.
    pub unknown_workloads: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationHealth {
    /// The name of the Application.
    pub app_name: String,
    /// The environment to which it is deployed.
    pub env_name: Option<String>,
    /// The health of each of its components.
    pub components: Option<Vec<WorkloadHealth>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadHealth {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The component that the workload belongs to.
    pub component_name: Option<String>,
    /// The workload that was checked.
    #[schemars(with = "Option<LooseReference>")]
    pub target_workload: Option<StatusReference>,
    /// The workload's own status as text, when its health could not be judged.
    pub workload_status: Option<String>,
    /// The health of each of the component's traits.
    pub traits: Option<Vec<TraitHealth>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TraitHealth {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The name of the trait's definition.
    pub r#type: String,
    /// Which of the trait's objects was checked.
    pub resource: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    /// `HEALTHY`, `UNHEALTHY` or `UNKNOWN`.
    #[schemars(with = "String")]
    pub health_status: OpenEnum<HealthStatus>,
    /// The reason for that verdict.
    pub diagnosis: Option<String>,
    /// The message that the definition's `customStatus` produced.
    pub custom_status_msg: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum HealthStatus {
    Healthy,
    Unhealthy,
    Unknown,
}

impl Status {
    /// Reads the status of a stored HealthScope. Whatever can be read of a malformed one is kept.
    pub fn of(scope: &Value) -> Self {
        let Some(stored) = scope.get("status") else { return Status::default() };
        let mut status: Status = read(stored);
        status.conditions.conditions = read_list(stored, "conditions");
        status
    }
}

const COLUMNS: &[Column] = &[
    text("Health", "The health of the whole scope.", Cell::At("/status/scopeHealthCondition/healthStatus")),
    integer(
        "Workloads",
        "How many workloads are in it.",
        Cell::Computed(|object| items(object, "/spec/workloadRefs").len().into()),
    ),
];

pub fn resource() -> Result<Resource, SchemaError> {
    let version = crate::version::<HealthScope>(V1ALPHA2, COLUMNS, validate)?;
    Ok(crate::resource("HealthScope", "healthscopes", &["health"], version))
}

/// Why the probe settings have no effect.
pub const NO_PROBES: &str = "the controller sends no probes, and judges each member by its status";

/// The probe settings that a HealthScope has. One with applications is KubeVela's, whose controller uses them.
pub fn probe_settings(scope: &Value) -> impl Iterator<Item = &'static str> {
    let is_ours = items(scope, "/spec/appReferences").is_empty();
    let is_set = move |name: &&str| is_ours && scope.get("spec").is_some_and(|spec| spec.get(name).is_some());
    ["probe-timeout", "probe-interval"].into_iter().filter(is_set)
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    for setting in probe_settings(object.value) {
        faults.warn(FieldPath::from("spec").field(setting), format_args!("has no effect: {NO_PROBES}"));
    }
    for workload in object.field("spec").field("workloadRefs").items() {
        reference::validate(workload, faults);
    }
}
