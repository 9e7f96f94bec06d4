//! Makes a call that changes something outside only once, and keeps its response among the workflow's records while its
//! step runs.

use std::collections::HashMap;

use oam::workflow::{Call, Reason, StepStatus};
use serde_json::Value;

use super::CallError;
use crate::kubevela::workflow::calls::record_key;
use crate::kubevela::workflow::memory::RESULTS;
use crate::kubevela::workflow::step::Current;
use crate::kubevela::workflow::{Run, Stop};

/// The outcomes of the unfinished steps' calls, by the keys of their records. They cover a reconcile that could not
/// store a record.
#[derive(Default)]
pub struct Effects(HashMap<String, Effect>);

struct Effect {
    step: String,
    outcome: Result<Value, String>,
}

impl Run<'_, '_> {
    /// Awaits `send`, unless the call has been made. It is tried again only if it cannot have had an effect.
    pub(super) async fn once(
        &mut self,
        current: &Current<'_>,
        call: &Call,
        send: impl Future<Output = Result<Value, CallError>>,
    ) -> Result<Value, Stop> {
        let key = record_key(current, &call.path.to_string(), RESULTS);
        let recorded = self.begin_effect(current, call).await?;
        let is_recorded = recorded.is_some();
        let known = recorded.map(Ok).or_else(|| Some(self.attempts.effects.0.get(&key)?.outcome.clone()));
        let outcome = match known {
            Some(outcome) => outcome,
            None => match send.await {
                Err(error @ (CallError::Busy(_) | CallError::Unreachable(..))) => return Err(error.into()),
                Err(error @ CallError::Interrupted(..)) => {
                    Err(format!("{error}; it may have had its effect, so it is not repeated"))
                }
                sent => sent.map_err(|error| error.to_string()),
            },
        };
        self.attempts.effects.0.insert(key, Effect { step: current.step.name.clone(), outcome: outcome.clone() });
        let results = outcome.map_err(|message| Stop::Fail(Reason::Action, message))?;
        if is_recorded { Ok(results) } else { self.end_effect(current, call, results).await }
    }

    /// Removes the responses of the steps that the stored status has as finished. Returns whether there were any.
    pub(in crate::kubevela::workflow) fn forget_finished_effects(&mut self) -> bool {
        let progress = &self.progress;
        self.attempts.effects.0.retain(|_, effect| !progress.step(&effect.step).is_some_and(StepStatus::is_finished));
        self.memory.remove_responses(|id| progress.all_steps().any(|step| step.id == id && step.is_finished()))
    }
}
