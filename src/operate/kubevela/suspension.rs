//! `suspend` and `resume` of a workflow, which write its status as `vela workflow` does.

use machinery::json::{at, text};
use machinery::metadata::set_field;
use oam::workflow::{Phase, Progress, StepStatus};
use serde_json::{Value, json};

use super::Error;
use super::steps::workflow_status;
use crate::operate::{Kind, Subject};

const TARGET: &str = "/status?fieldManager=oam-suspend";

/// Sets the phases that have changed, so that the stored steps keep whatever [`StepStatus`] does not know.
fn copy_phases(stored: &mut Value, changed: &[StepStatus]) {
    for (stored, step) in stored.as_array_mut().into_iter().flatten().zip(changed) {
        if matches!(step.phase, Phase::Running | Phase::Suspending) {
            set_field(stored, "phase", Some(json!(step.phase)));
        }
        if let Some(members) = stored.get_mut("subSteps") {
            copy_phases(members, &step.sub_steps);
        }
    }
}

fn status_patch(kind: Kind, workflow: &Value, changed: &Progress) -> Value {
    let mut steps = at(workflow, "/steps").clone();
    copy_phases(&mut steps, &changed.steps);
    let fields = json!({"suspend": changed.suspend, "steps": steps});
    if kind == Kind::Application { json!({"status": {"workflow": fields}}) } else { json!({"status": fields}) }
}

/// Returns the run of the workflow and its suspended steps, which are what a `resume` approves.
fn awaiting_approval(workflow: &Value) -> (&str, &str, Vec<String>) {
    let progress = Progress::of(workflow);
    let suspended = progress.all_steps().filter(|step| step.phase == Phase::Suspending).map(|step| step.name.clone());
    (text(workflow, "/appRevision"), text(workflow, "/startTime"), suspended.collect())
}

impl Subject {
    pub async fn suspend_workflow(&self, kind: Kind) -> Result<(), Error> {
        let patch_for = |object: &Value| {
            let workflow = workflow_status(kind, object);
            let mut progress = Progress::of(workflow);
            if progress.finished || progress.terminated {
                return Err(Error::Ended);
            } else if progress.start_time.is_none() {
                return Err(Error::NotStarted);
            }
            progress.set_suspended();
            Ok(status_patch(kind, workflow, &progress))
        };
        self.patch_as_read(kind, TARGET, &self.get_as(kind).await?, patch_for).await.map(drop)
    }

    pub async fn resume_workflow(&self, kind: Kind) -> Result<(), Error> {
        let read = self.get_as(kind).await?;
        let patch_for = |object: &Value| {
            let workflow = workflow_status(kind, object);
            let mut progress = Progress::of(workflow);
            let is_suspended = progress.suspend || progress.all_steps().any(|step| step.phase == Phase::Suspending);
            if progress.finished || !is_suspended {
                return Err(Error::NotSuspended);
            } else if awaiting_approval(workflow) != awaiting_approval(workflow_status(kind, &read)) {
                // Someone else has approved that step, and the caller does not know of the next.
                return Err(Error::ChangedMeanwhile);
            }
            progress.set_resumed();
            Ok(status_patch(kind, workflow, &progress))
        };
        self.patch_as_read(kind, TARGET, &read, patch_for).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_phases_of_active_steps_change() {
        let steps = |phase: &str| {
            json!([
                {"name": "a", "phase": "failed", "reason": "Output"},
                {"name": "b", "phase": phase, "subSteps": [{"name": "c", "phase": phase}, {"name": "d"}]},
            ])
        };
        let workflow = json!({"steps": steps("running")});
        let mut progress = Progress::of(&workflow);
        progress.set_suspended();
        let expected = json!({"status": {"suspend": true, "steps": steps("suspending")}});
        assert_eq!(status_patch(Kind::WorkflowRun, &workflow, &progress), expected);
    }
}
