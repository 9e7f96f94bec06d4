//! Running one step: its inputs, its template or built-in work, its outputs, and its retries.

use std::sync::Arc;
use std::time::Duration;

use machinery::metadata::set_field;
use oam::field_path;
use oam::workflow::{APPLY_COMPONENT, Phase, Reason, SUSPEND, Step, StepTemplate, evaluate_expression, set_input};
use serde_json::{Value, json};
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::memory::Full;
use super::order::Outcome;
use super::{Run, Stop};
use crate::client::RequestError;

const MAX_ERRORS: u32 = 10;
const MIN_DELAY: Duration = Duration::from_secs(1);
const MAX_WAIT_DELAY: Duration = Duration::from_secs(60);

/// The step that is running.
pub(super) struct Current<'s> {
    pub step: &'s Step,
    pub group: Option<&'s str>,
    pub id: String,
    /// What the step has said of itself.
    pub message: String,
}

/// What a step's outputs are evaluated over.
enum Results {
    Fields(Value),
    Template(Box<StepTemplate>),
}

impl From<Full> for Stop {
    fn from(error: Full) -> Self {
        Stop::Fail(Reason::Rendering, error.to_string())
    }
}

impl Run<'_, '_> {
    pub(super) fn scope_of(&self, step: &Step) -> Value {
        let mut context = self.context.clone();
        let id = self.progress.step(&step.name).map(|status| status.id.as_str()).unwrap_or_default();
        let group =
            self.workflow.steps.iter().find(|group| group.sub_steps.iter().any(|member| member.name == step.name));
        for (name, value) in [("stepName", step.name.as_str()), ("stepSessionID", id), ("spanID", id)] {
            set_field(&mut context, name, Some(value.into()));
        }
        set_field(&mut context, "stepGroupName", group.map(|group| group.name.as_str().into()));
        json!({"context": context, "parameter": Some(&step.properties).filter(|it| it.is_object()).unwrap_or(&json!({}))})
    }

    /// An input names a variable, or else a part of the step's `context` or `parameter`.
    pub(super) fn input_value(&self, step: &Step, from: &str) -> Option<Value> {
        let in_scope = || field_path::get(&self.scope_of(step), &field_path::parse(from).ok()?).cloned();
        self.memory.variable(from).cloned().or_else(in_scope)
    }

    /// Ends a step that does nothing itself. Its outputs are still set, so that no other step waits for them.
    pub(super) fn without_running(&mut self, step: &Step, outcome: Outcome) -> Outcome {
        let mut results = Results::Fields(self.scope_of(step));
        self.set_outputs(step, &mut results, outcome)
    }

    pub(super) async fn run_step(&mut self, step: &Step, group: Option<&str>) -> Result<Outcome, RequestError> {
        let stored = self.progress.step(&step.name).cloned().unwrap_or_default();
        let attempt = self.attempts.by_step.entry(stored.id.clone()).or_default();
        if let Some(left) = attempt.not_before.and_then(|time| time.checked_duration_since(Instant::now())) {
            self.requeue_after(left);
            return Ok((stored.phase, stored.reason, stored.message));
        }
        let mut current = Current { step, group, id: stored.id, message: String::new() };
        let mut results = Results::Fields(self.scope_of(step));
        // The work of a step is boxed, since it has room for every kind of call.
        let result = Box::pin(self.work(&mut current, &mut results)).await;
        let or_said = |message: String| if message.is_empty() { current.message.clone() } else { message };
        let attempt = self.attempts.by_step.entry(current.id.clone()).or_default();
        let outcome = match result {
            Ok(()) => (Phase::Succeeded, None, or_said(String::new())),
            Err(Stop::Unsaved(error)) => return Err(error),
            Err(Stop::Break(message)) => (Phase::Succeeded, Some(Reason::Terminate), or_said(message)),
            Err(Stop::Fail(reason, message)) => (Phase::Failed, Some(reason), or_said(message)),
            Err(Stop::Suspend(message)) => return Ok((Phase::Suspending, Some(Reason::Suspend), or_said(message))),
            Err(Stop::Wait(message)) => {
                // A watch reports most changes at once. The rest are found by asking less and less often.
                let delay = (attempt.waiting_since.get_or_insert_with(Instant::now).elapsed() / 2)
                    .clamp(MIN_DELAY, MAX_WAIT_DELAY);
                self.requeue_after(if step.r#type == APPLY_COMPONENT { delay.max(10 * MIN_DELAY) } else { delay });
                return Ok((Phase::Running, Some(Reason::Wait), or_said(message)));
            }
            Err(Stop::Error(message)) if attempt.errors >= MAX_ERRORS => {
                (Phase::Failed, Some(Reason::FailedAfterRetries), message)
            }
            Err(Stop::Error(message)) => {
                let delay = (Duration::from_millis(50) * 2_u32.pow(attempt.errors)).max(MIN_DELAY);
                attempt.errors += 1;
                attempt.not_before = Some(Instant::now() + delay);
                self.requeue_after(delay);
                return Ok((Phase::Failed, Some(Reason::Execute), message));
            }
        };
        Ok(self.set_outputs(step, &mut results, outcome))
    }

    async fn work(&mut self, current: &mut Current<'_>, results: &mut Results) -> Result<(), Stop> {
        let step = current.step;
        let mut scope = self.scope_of(step);
        if step.r#type == APPLY_COMPONENT {
            let (component, applied) = self.apply_component_step(step).await?;
            set_field(&mut scope, "parameter", Some(json!({"value": component})));
            applied.put_into(&mut scope);
            *results = Results::Fields(scope);
            return applied.wait();
        }
        let mut parameter = scope.get_mut("parameter").map(Value::take).unwrap_or_default();
        self.set_inputs(step, &mut parameter, |input| input.parameter_key.trim().to_owned())?;
        if step.r#type == SUSPEND {
            return self.suspend(current, SUSPEND, &parameter).await;
        }
        let missing = || Stop::Fail(Reason::Rendering, format!("no workflow step type {:?} is installed", step.r#type));
        let definition = (self.definitions)(&step.r#type).filter(|it| !it.text().is_empty()).ok_or_else(missing)?;
        let context = Arc::new(scope.get_mut("context").map(Value::take).unwrap_or_default());
        let mut template = block_in_place(|| StepTemplate::new(definition.text(), parameter, context))?;
        let result = self.make_calls(current, &mut template).await;
        *results = Results::Template(Box::new(template));
        result
    }

    async fn make_calls(&mut self, current: &mut Current<'_>, template: &mut StepTemplate) -> Result<(), Stop> {
        while let Some(call) = block_in_place(|| template.next_call())? {
            let results = self.make_call(current, template, &call).await?;
            template.answer(call, results);
        }
        Ok(())
    }

    pub(super) fn set_inputs(
        &self,
        step: &Step,
        target: &mut Value,
        key_of: impl Fn(&oam::workflow::Input) -> String,
    ) -> Result<(), Stop> {
        for input in &step.inputs {
            let value = self.input_value(step, &input.from).unwrap_or_default();
            let failed = |why| Stop::Fail(Reason::Input, format!("the input {} cannot be set: {why}", input.from));
            set_input(target, &key_of(input), value).map_err(failed)?;
        }
        Ok(())
    }

    /// An output that cannot be evaluated is null, and the step's message says why.
    fn set_outputs(&mut self, step: &Step, results: &mut Results, (phase, reason, mut message): Outcome) -> Outcome {
        for output in &step.outputs {
            let value = block_in_place(|| match results {
                Results::Fields(scope) => evaluate_expression(&output.value_from, scope),
                Results::Template(template) => template.output(&output.value_from),
            });
            if let (Err(error), Phase::Succeeded) = (&value, phase) {
                message = format!("failed to get output from {}: {error}", output.value_from);
            }
            if let Err(full) = self.memory.set_variable(&output.name, value.unwrap_or_default()) {
                return (Phase::Failed, Some(Reason::Rendering), full.to_string());
            }
        }
        (phase, reason, message)
    }
}
