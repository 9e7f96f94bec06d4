//! What the statuses of several kinds have in common.

use machinery::schema::declare::Time;
use schemars::JsonSchema;

#[derive(JsonSchema)]
pub struct Conditions<C = Condition> {
    /// The controller's latest findings, one of each type.
    conditions: Option<Vec<C>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The question that the condition answers, such as `Synced` or `Ready`.
    r#type: String,
    /// The answer: `True`, `False` or `Unknown`.
    status: String,
    /// The cause in one CamelCase word, for programs.
    reason: Option<String>,
    /// The cause in a sentence, for people.
    message: Option<String>,
    /// When `status` last changed.
    last_transition_time: Option<Time>,
    /// When the controller last wrote the condition, changed or not.
    last_update_time: Option<Time>,
    /// The `metadata.generation` that the condition is about.
    observed_generation: Option<i64>,
}

#[derive(JsonSchema)]
#[schemars(extend("required" = ["type", "status", "reason", "lastTransitionTime"]))]
pub struct FullCondition {
    #[serde(flatten)]
    condition: Condition,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// The name of the object that holds the revision.
    name: String,
    /// The number of the revision, counted from 1.
    revision: i64,
    /// A hash of the spec, by which the controller notices a change.
    revision_hash: Option<String>,
}
