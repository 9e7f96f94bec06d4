//! The status of an Application or a WorkflowRun, as a reconcile changes it.

use std::sync::Arc;

use machinery::metadata::set_field;
use oam::workflow::{Progress, WorkflowPhase};
use serde_json::{Map, Value, json};

use super::now;
use crate::client::{Kind, RequestError, Target};
use crate::engine::ReconcileContext;

const MAX_MESSAGE_CHARS: usize = 2048;
const PROGRESS_FIELDS: [&str; 8] =
    ["message", "suspend", "terminated", "finished", "contextBackend", "steps", "startTime", "endTime"];

pub struct StatusWriter<'a> {
    context: &'a ReconcileContext<'a>,
    kind: Kind,
    /// The object as it was last read or written. A write fails if anyone else has changed it since.
    pub object: Arc<Value>,
    pub status: Value,
}

pub fn shortened(message: &str) -> String {
    message.chars().take(MAX_MESSAGE_CHARS).collect()
}

/// Returns the merge patch from one value to another, or `None` if they are equal.
pub fn difference(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(before), Value::Object(after)) = (old, new) else { return (old != new).then(|| new.clone()) };
    let removed = before.keys().filter(|name| !after.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = after.iter().filter_map(|(name, value)| Some((name.clone(), difference(&old[name], value)?)));
    Some(Map::from_iter(removed.chain(changed))).filter(|patch| !patch.is_empty()).map(Value::from)
}

impl<'a> StatusWriter<'a> {
    pub fn new(context: &'a ReconcileContext<'a>, kind: Kind, object: Arc<Value>) -> Self {
        let status = object.get("status").cloned().unwrap_or_else(|| json!({}));
        StatusWriter { context, kind, object, status }
    }

    pub fn set(&mut self, field: &str, value: impl Into<Value>) {
        let value = Some(value.into()).filter(|value| !value.is_null() && *value != json!([]));
        set_field(&mut self.status, field, value);
    }

    /// Sets a condition, which is true unless there is a failure.
    pub fn set_condition(&mut self, name: &str, failure: Option<&str>) {
        let (status, reason) = match (failure, name) {
            (Some(_), _) => ("False", "ReconcileError"),
            (None, "Ready") => ("True", "ReconcileSuccess"),
            (None, _) => ("True", "Available"),
        };
        let mut conditions = machinery::json::items(&self.status, "/conditions").to_vec();
        let earlier = conditions.iter().position(|each| each["type"] == name);
        let unchanged = earlier.and_then(|index| conditions.get(index)).filter(|each| each["status"] == status);
        let since = unchanged.and_then(|each| each.get("lastTransitionTime").cloned()).unwrap_or_else(|| now().into());
        let mut condition = json!({"type": name, "status": status, "reason": reason, "lastTransitionTime": since});
        set_field(&mut condition, "message", failure.map(|message| shortened(message).into()));
        match earlier.and_then(|index| conditions.get_mut(index)) {
            Some(slot) => *slot = condition,
            None => conditions.push(condition),
        }
        // Tools show the last condition as the outcome.
        conditions.sort_by_key(|each| each["type"] == "Ready");
        self.set("conditions", conditions);
    }

    pub fn remove_condition(&mut self, name: &str) {
        let others = machinery::json::items(&self.status, "/conditions").iter().filter(|each| each["type"] != name);
        self.set("conditions", others.cloned().collect::<Value>());
    }

    /// Puts a workflow's progress where the kind has it.
    pub fn set_progress(&mut self, progress: &Progress, phase: WorkflowPhase) {
        let is_application = self.kind == Kind::APPLICATION;
        let Some(holder) = self.status.pointer_mut(if is_application { "/workflow" } else { "" }) else { return };
        let mut encoded = json!(progress);
        for field in PROGRESS_FIELDS {
            set_field(holder, field, encoded.get_mut(field).map(Value::take));
        }
        set_field(holder, "status", Some(json!(phase)));
        let of_application = match phase {
            WorkflowPhase::Executing => "runningWorkflow",
            WorkflowPhase::Suspending => "workflowSuspending",
            WorkflowPhase::Terminated => "workflowTerminated",
            WorkflowPhase::Failed => "workflowFailed",
            // The Application's health decides.
            WorkflowPhase::Succeeded => return,
        };
        if is_application {
            self.set("status", of_application);
        }
    }

    /// Writes the status, unless the object has it already.
    pub async fn save(&mut self) -> Result<(), RequestError> {
        match difference(self.object.get("status").unwrap_or(&json!({})), &self.status) {
            Some(patch) => self.patch(Target::Status, json!({"status": patch})).await,
            None => Ok(()),
        }
    }

    pub async fn patch_metadata(&mut self, metadata: Value) -> Result<(), RequestError> {
        self.patch(Target::Object, json!({"metadata": metadata})).await
    }

    async fn patch(&mut self, target: Target, patch: Value) -> Result<(), RequestError> {
        self.object = Arc::new(self.context.merge(&self.kind, self.object.as_ref().into(), target, patch).await?);
        Ok(())
    }
}
