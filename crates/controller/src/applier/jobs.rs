//! A Job runs once for each change. A finished one may be removed, by its TTL or by hand, so the status of its owner
//! records each run.

use std::collections::BTreeMap;

use machinery::metadata;
use oam::render::health::{self, Health};
use oam::status::JobRun;
use serde_json::{Value, json};

use crate::client::Kind;
use crate::indexes::JobResults;

/// The latest run of each Job of one owner.
pub struct Jobs<'a> {
    runs: BTreeMap<String, JobRun>,
    removed: &'a JobResults,
}

impl<'a> Jobs<'a> {
    pub fn new(recorded: &[JobRun], removed: &'a JobResults) -> Self {
        let named = recorded.iter().filter(|run| !run.name.is_empty());
        Jobs { runs: named.map(|run| (run.name.clone(), run.clone())).collect(), removed }
    }

    pub fn runs(&self) -> Vec<JobRun> {
        self.runs.values().cloned().collect()
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.runs.retain(|name, _| is_kept(name));
    }

    /// Returns what is known of a Job that has finished and is gone, in the form of an object.
    pub fn finished(&self, name: &str) -> Option<Value> {
        let run = self.runs.get(name)?;
        let result = run.result.clone().or_else(|| self.removed.get(&run.uid))?;
        let metadata = json!({"name": name, "uid": run.uid});
        Some(
            json!({"apiVersion": Kind::JOB.api_version(), "kind": Kind::JOB.name(), "metadata": metadata, "status": result}),
        )
    }

    /// Records a live Job that was made from the desired object with this digest.
    pub(super) fn observe(&mut self, job: &Value, digest: &str) {
        let run = JobRun {
            name: metadata::text(job, "name").to_owned(),
            uid: metadata::text(job, "uid").to_owned(),
            digest: digest.to_owned(),
            expires: Some(job.pointer("/spec/ttlSecondsAfterFinished").is_some()),
            result: health::result_of_job(job),
        };
        self.runs.insert(run.name.clone(), run);
    }

    /// Returns the health of a Job that is gone, or `None` if the Job has to be created. That is so if it has
    /// changed, or was deleted before it could finish.
    pub(super) fn health_of_removed(&mut self, name: &str, digest: &str) -> Option<Health> {
        let finished = self.finished(name);
        let run = self.runs.get_mut(name).filter(|run| run.digest == digest)?;
        if let Some(job) = finished {
            run.result = job.get("status").cloned();
            return Some(health::of(&job));
        }
        let unseen = "it was removed before its result was seen; it runs again at its next change";
        (run.expires == Some(true)).then(|| Health::Failed(unseen.to_owned()))
    }
}
