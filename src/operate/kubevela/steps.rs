//! Reads a workflow's status, and finds the step that explains it.

use machinery::json::at;
use oam::workflow::{Phase, Progress, Reason, StepStatus};
use serde_json::{Value, json};

use crate::operate::Kind;

pub fn workflow_status(kind: Kind, object: &Value) -> &Value {
    at(object, if kind == Kind::Application { "/status/workflow" } else { "/status" })
}

/// Returns a step's phase, followed by its message or else by the reason of its failure.
pub fn outcome(step: &StepStatus) -> String {
    let word = |value: Value| value.as_str().unwrap_or_default().to_owned();
    let phase = word(json!(step.phase));
    match step.reason {
        _ if !step.message.is_empty() => format!("{phase}: {}", step.message),
        Some(reason) if step.phase == Phase::Failed => format!("{phase}: {}", word(json!(reason))),
        _ => phase,
    }
}

/// Describes the first step in a phase. A group only repeats the phase of its members.
pub fn first_in(progress: &Progress, phase: Phase) -> Option<String> {
    let found = progress.all_steps().filter(|step| step.phase == phase);
    let step = found.min_by_key(|step| (step.reason == Some(Reason::Terminate), !step.sub_steps.is_empty()))?;
    let verb = if phase == Phase::Failed { "has" } else { "is" };
    Some(format!("the step {} {verb} {}", step.name, outcome(step)))
}
