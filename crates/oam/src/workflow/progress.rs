//! The status of a workflow, as KubeVela writes it. The `vela` command edits it too, so it is also an input.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Running,
    Suspending,
    Succeeded,
    Failed,
    Skipped,
    #[default]
    #[serde(other)]
    Pending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Wait,
    Skip,
    Suspend,
    /// The step has had an error, and is tried again.
    Execute,
    Terminate,
    Input,
    FailedAfterRetries,
    Timeout,
    /// The step's template has declared a failure.
    Action,
    #[serde(other)]
    Rendering,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StepStatus {
    pub id: String,
    pub name: String,
    pub r#type: String,
    pub phase: Phase,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_execute_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_execute_time: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sub_steps: Vec<StepStatus>,
}

/// The fields that the status of an Application's workflow and that of a WorkflowRun share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    pub suspend: bool,
    pub terminated: bool,
    pub finished: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_backend: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum WorkflowPhase {
    Executing,
    Suspending,
    Terminated,
    Failed,
    Succeeded,
}

impl WorkflowPhase {
    pub fn is_final(self) -> bool {
        !matches!(self, WorkflowPhase::Executing | WorkflowPhase::Suspending)
    }
}

impl StepStatus {
    pub fn is_finished(&self) -> bool {
        match self.phase {
            Phase::Succeeded | Phase::Skipped => true,
            Phase::Failed => !matches!(self.reason, None | Some(Reason::Execute)),
            Phase::Pending | Phase::Running | Phase::Suspending => false,
        }
    }
}

impl Progress {
    pub fn of(status: &Value) -> Self {
        Progress::deserialize(status).unwrap_or_default()
    }

    /// Returns the steps and their sub-steps.
    pub fn all_steps(&self) -> impl Iterator<Item = &StepStatus> {
        self.steps.iter().flat_map(|step| std::iter::once(step).chain(&step.sub_steps))
    }

    pub fn step(&self, name: &str) -> Option<&StepStatus> {
        self.all_steps().find(|step| step.name == name)
    }

    fn change_steps(&mut self, mut change: impl FnMut(&mut StepStatus)) {
        for step in &mut self.steps {
            step.sub_steps.iter_mut().for_each(&mut change);
            change(step);
        }
    }

    /// Does what `vela workflow suspend` does.
    pub fn set_suspended(&mut self) {
        self.suspend = true;
        self.change_steps(|step| {
            if step.phase == Phase::Running {
                step.phase = Phase::Suspending;
            }
        });
    }

    /// Does what `vela workflow resume` does, which also approves each step that waits for that.
    pub fn set_resumed(&mut self) {
        self.suspend = false;
        self.change_steps(|step| {
            if step.phase == Phase::Suspending {
                step.phase = Phase::Running;
            }
        });
    }

    /// Returns the phase of a workflow that has ended.
    pub fn final_phase(&self) -> WorkflowPhase {
        let mut failed = self.steps.iter().filter(|step| step.phase == Phase::Failed).peekable();
        if failed.peek().is_none() && !self.terminated {
            WorkflowPhase::Succeeded
        } else if failed.all(|step| step.reason == Some(Reason::Terminate)) {
            WorkflowPhase::Terminated
        } else {
            WorkflowPhase::Failed
        }
    }
}
