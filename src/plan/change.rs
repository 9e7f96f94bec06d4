//! One entry of a plan.

use machinery::json::kind_of;
use machinery::metadata;
use serde::Serialize;
use serde_json::Value;

use super::diff;
use crate::manifests::recognize::api_version_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Change,
    Delete,
    /// The object is detached from its application, and kept.
    Retain,
    Unchanged,
}

/// What the cluster says of a create or a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", content = "message", rename_all = "camelCase")]
pub enum Verdict {
    Accepted,
    Refused(String),
    /// The cluster could not be asked, for this reason.
    NotChecked(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectId {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub action: Action,
    pub object: ObjectId,
    /// The Application or configuration that renders the object. A manifest has none.
    pub application: Option<ObjectId>,
    /// Whether the change replaces the workload's pods.
    pub restarts: bool,
    /// The change as a unified diff of YAML.
    pub diff: Option<String>,
    /// There is no verdict if nothing is created or changed.
    pub verdict: Option<Verdict>,
    pub warnings: Vec<String>,
}

impl ObjectId {
    pub fn of(object: &Value) -> Self {
        ObjectId {
            api_version: api_version_of(object).to_owned(),
            kind: kind_of(object).to_owned(),
            namespace: metadata::text(object, "namespace").to_owned(),
            name: metadata::text(object, "name").to_owned(),
        }
    }
}

impl std::fmt::Display for ObjectId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

impl Change {
    pub fn new(action: Action, object: ObjectId) -> Self {
        Change { action, object, application: None, restarts: false, diff: None, verdict: None, warnings: Vec::new() }
    }

    /// Returns the change from one form of an object to another. Without an `old` form, the object is created.
    pub fn between(old: Option<&Value>, new: &Value) -> Self {
        let Some(old) = old else { return Change::new(Action::Create, ObjectId::of(new)) };
        let Some(diff) = diff::unified(old, new) else { return Change::new(Action::Unchanged, ObjectId::of(new)) };
        // A CronJob has its pod template elsewhere, and a change of that leaves running pods alone.
        let has_pods = new.pointer("/spec/template/spec/containers").is_some();
        let restarts = has_pods && old.pointer("/spec/template") != new.pointer("/spec/template");
        Change { restarts, diff: Some(diff), ..Change::new(Action::Change, ObjectId::of(new)) }
    }

    /// Adds the cluster's verdict, unless nothing changes and the cluster has no objection.
    pub fn with_verdict(self, verdict: Verdict) -> Self {
        let is_needed = self.action != Action::Unchanged || matches!(verdict, Verdict::Refused(_));
        Change { verdict: is_needed.then_some(verdict), ..self }
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Refused(_)))
    }
}
