//! A Job runs once for each change. A finished one may be removed, by its TTL or by hand, so the status
//! records each run.

use std::collections::BTreeMap;

use machinery::json::items;
use machinery::metadata;
use oam::render::Reference;
use oam::render::health::{self, Health};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::store::Store;

/// An entry of `status.jobs`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    name: String,
    uid: String,
    /// The digest of the rendered Job.
    digest: String,
    /// Whether the cluster deletes the Job once it has finished.
    #[serde(default)]
    expires: bool,
    /// The Job's status at its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
}

/// The latest run of each Job of a configuration.
pub struct Jobs(BTreeMap<String, Run>);

pub fn is_job(object: &Reference) -> bool {
    object.api_version == "batch/v1" && object.kind == "Job"
}

impl Jobs {
    pub fn of(configuration: &Value) -> Self {
        let runs = items(configuration, "/status/jobs").iter().filter_map(|run| Run::deserialize(run).ok());
        Jobs(runs.map(|run| (run.name.clone(), run)).collect())
    }

    /// Records a live Job that was made from the rendering with this digest.
    pub fn observe(&mut self, job: &Value, digest: &str) {
        let run = Run {
            name: metadata::text(job, "name").to_owned(),
            uid: metadata::text(job, "uid").to_owned(),
            digest: digest.to_owned(),
            expires: job.pointer("/spec/ttlSecondsAfterFinished").is_some(),
            result: health::result_of_job(job),
        };
        self.0.insert(run.name.clone(), run);
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|name, _| is_kept(name));
    }

    /// What is known of a Job that has finished and is gone, in the form of an object.
    pub fn finished(&self, name: &str, store: &Store) -> Option<Value> {
        let run = self.0.get(name)?;
        let result = run.result.clone().or_else(|| store.result_of_job(&run.uid))?;
        Some(
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "uid": run.uid}, "status": result}),
        )
    }

    /// The health of a Job that is gone. `None` if it has to be created: it has changed, or it was deleted
    /// before it could finish.
    pub fn health_of_removed(&mut self, name: &str, digest: &str, store: &Store) -> Option<Health> {
        let finished = self.finished(name, store);
        let run = self.0.get_mut(name).filter(|run| run.digest == digest)?;
        match finished {
            Some(job) => {
                run.result = job.get("status").cloned();
                Some(health::of(&job))
            }
            None => run.expires.then(|| {
                Health::Failed("it was removed before its result was seen; it runs again at its next change".to_owned())
            }),
        }
    }

    pub fn to_status(&self) -> Value {
        self.0.values().map(|run| json!(run)).collect()
    }
}
