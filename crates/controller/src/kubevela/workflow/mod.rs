//! Runs a workflow as far as it can get in one reconcile. All its state is in the status and in one ConfigMap, and both
//! are written before a step has an effect outside the cluster.

mod calls;
mod charts;
mod components;
mod configs;
mod deploy;
mod endpoints;
mod kube_calls;
mod memory;
mod order;
mod outside;
mod referenced;
mod step;
mod values_copy;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use oam::vela::{ServiceStatus, Snapshot, SnapshotError, StepDefinition};
use oam::workflow::{Progress, Reason, StepError, Workflow, WorkflowPhase};
use serde_json::Value;
use tokio::time::Instant;

use self::charts::RenderedCharts;
pub use self::charts::{ValueSource, values_in};
pub use self::memory::Memory;
use self::outside::Effects;
pub use self::outside::{AllowedHost, Outside};
pub use self::referenced::{objects_at, select_objects};
pub use self::values_copy::ValuesCopy;
use super::clusters::ClusterError;
use super::objects::{ObjectError, Objects};
use super::rights::RightsError;
use super::status_writer::StatusWriter;
use crate::client::RequestError;

/// Why a step has stopped before its end.
#[derive(Debug)]
pub enum Stop {
    Wait(String),
    Suspend(String),
    /// The step has succeeded, and ends the workflow.
    Break(String),
    /// The step is tried again, up to a limit.
    Error(String),
    Fail(Reason, String),
    /// The workflow's own state could not be stored, so the reconcile ends.
    Unsaved(RequestError),
}

impl From<ObjectError> for Stop {
    fn from(error: ObjectError) -> Self {
        let message = error.to_string();
        match error {
            ObjectError::Waiting(_) | ObjectError::Cluster(ClusterError::Down { .. } | ClusterError::Secrets(_)) => {
                Stop::Wait(message)
            }
            // An administrator can still vouch for the Application.
            ObjectError::Rights(RightsError::UnknownWriter(_)) => Stop::Wait(message),
            ObjectError::Request(error) if error.is_conflict() => Stop::Unsaved(error),
            _ => Stop::Error(message),
        }
    }
}

impl From<StepError> for Stop {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Unsupported(_) | StepError::Unreadable(_) | StepError::TooManyCalls => {
                Stop::Fail(Reason::Rendering, error.to_string())
            }
            _ => Stop::Error(error.to_string()),
        }
    }
}

impl From<SnapshotError> for Stop {
    fn from(error: SnapshotError) -> Self {
        Stop::Fail(Reason::Rendering, error.to_string())
    }
}

/// What a worker remembers of a workflow. Losing it gives a failing step more tries, and repeats a call that is not
/// recorded yet.
#[derive(Default)]
pub struct Attempts {
    by_step: HashMap<String, Attempt>,
    /// The reference to the values that were last written, which the status may not have yet.
    written_backend: Option<Value>,
    effects: Effects,
    charts: RenderedCharts,
}

#[derive(Default)]
struct Attempt {
    errors: u32,
    waiting_since: Option<Instant>,
    not_before: Option<Instant>,
    /// The URL that the step has last called, and the part of it that a message may have.
    last_url: Option<(String, String)>,
}

/// The revision that an Application's workflow runs.
#[derive(Clone, Copy)]
pub struct Revision<'a> {
    pub snapshot: &'a Snapshot,
    pub name: &'a str,
    pub number: i64,
    pub hash: &'a str,
}

pub type Definitions<'a> = dyn Fn(&str) -> Option<Arc<StepDefinition>> + Sync + 'a;

/// One pass through a workflow.
pub struct Run<'r, 'a> {
    pub objects: &'r mut Objects<'a>,
    pub writer: &'r mut StatusWriter<'a>,
    pub attempts: &'r mut Attempts,
    pub workflow: &'r Workflow,
    /// Finds the definition of a step's type.
    pub definitions: &'r Definitions<'r>,
    /// A WorkflowRun has none.
    pub revision: Option<Revision<'r>>,
    /// The fields of `context` that all steps have.
    pub context: Value,
    pub progress: Progress,
    pub memory: Memory,
    pub services: Vec<ServiceStatus>,
    /// The steps that have had their turn in this pass.
    pub have_run: HashSet<String>,
}

impl Run<'_, '_> {
    fn requeue_after(&self, delay: Duration) {
        self.objects.context.requeue_after(delay);
    }

    /// Stores the workflow's state, and fails if a user has changed that meanwhile.
    async fn save(&mut self) -> Result<(), RequestError> {
        self.put_into_status(WorkflowPhase::Executing).await?;
        self.writer.save().await?;
        if self.forget_finished_effects() {
            self.put_into_status(WorkflowPhase::Executing).await?;
            self.writer.save().await?;
        }
        Ok(())
    }

    async fn put_into_status(&mut self, phase: WorkflowPhase) -> Result<(), RequestError> {
        if let Some(backend) = self.memory.store(self.objects).await? {
            self.progress.context_backend = Some(backend.clone());
            self.attempts.written_backend = Some(backend);
        }
        self.writer.set_progress(&self.progress, phase);
        if self.revision.is_some() {
            self.writer.set("services", serde_json::json!(self.services));
        }
        Ok(())
    }

    /// Runs the steps that can run, and puts the result in the writer's status. The caller saves that.
    pub async fn advance(mut self) -> Result<WorkflowPhase, RequestError> {
        self.progress.start_time.get_or_insert_with(super::now);
        self.progress.message.clear();
        let phase = match self.memory.load(self.objects, &self.progress, self.attempts).await? {
            Ok(()) => {
                // An earlier pass may have ended between its writes. The status has to catch up before the values move
                // again, or it could name content that is gone.
                let written = self.attempts.written_backend.as_ref();
                let is_status_behind =
                    written.is_some_and(|written| Some(written) != self.progress.context_backend.as_ref());
                if self.forget_finished_effects() || is_status_behind {
                    self.save().await?;
                }
                self.run_all().await?
            }
            Err(changed) => {
                self.progress.message = changed.to_string();
                self.requeue_after(Duration::from_secs(30));
                if self.progress.terminated { WorkflowPhase::Terminated } else { WorkflowPhase::Executing }
            }
        };
        if phase.is_final() {
            self.progress.finished = true;
            self.progress.suspend = false;
            self.progress.end_time = Some(super::now());
            self.attempts.by_step.clear();
            self.attempts.charts = RenderedCharts::default();
        }
        self.put_into_status(phase).await?;
        Ok(phase)
    }
}
