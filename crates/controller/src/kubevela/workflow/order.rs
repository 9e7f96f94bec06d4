//! Which steps run, wait or are skipped, and what that makes of their group and of the workflow.

use machinery::metadata::set_field;
use oam::render::names;
use oam::workflow::{Mode, Phase, Reason, STEP_GROUP, Step, StepStatus, WorkflowPhase, evaluate_expression};
use serde_json::{Map, Value, json};
use tokio::task::block_in_place;

use super::Run;
use crate::client::RequestError;
use crate::kubevela::status_writer::shortened;
use crate::kubevela::{now, time_until};

/// The phase, the reason and the message of a step.
pub(super) type Outcome = (Phase, Option<Reason>, String);

/// The group of some sub-steps, and the outcome that they all get if the group is skipped or has timed out.
#[derive(Clone, Copy)]
struct Group<'g> {
    name: &'g str,
    imposed: Option<&'g Outcome>,
}

fn skipped(message: impl Into<String>) -> Outcome {
    (Phase::Skipped, Some(Reason::Skip), message.into())
}

/// Returns the outcome of a group, given the status of each sub-step that has one.
fn outcome_of_group(members: &[StepStatus], count: usize) -> Outcome {
    let has = |phase| members.iter().any(|member| member.phase == phase);
    let failure =
        members.iter().find(|member| member.phase == Phase::Failed && member.reason != Some(Reason::Terminate));
    let (phase, reason) = if has(Phase::Suspending) {
        (Phase::Suspending, None)
    } else if members.len() < count
        || members.iter().any(|member| !member.is_finished() && member.phase != Phase::Pending)
    {
        (Phase::Running, None)
    } else if has(Phase::Pending) {
        (Phase::Pending, None)
    } else if has(Phase::Failed) {
        (Phase::Failed, failure.map_or(Some(Reason::Terminate), |member| member.reason))
    } else if has(Phase::Skipped) && !has(Phase::Succeeded) {
        (Phase::Skipped, Some(Reason::Skip))
    } else {
        (Phase::Succeeded, None)
    };
    (phase, reason, String::new())
}

impl Run<'_, '_> {
    pub(super) async fn run_all(&mut self) -> Result<WorkflowPhase, RequestError> {
        let is_waiting_for_approval =
            |step: &StepStatus| step.phase == Phase::Suspending && step.reason == Some(Reason::Suspend);
        if self.progress.suspend && !self.progress.terminated && !self.progress.all_steps().any(is_waiting_for_approval)
        {
            return Ok(WorkflowPhase::Suspending);
        }
        let workflow = self.workflow;
        self.run_steps(&workflow.steps, workflow.modes.steps, None).await?;
        let is_suspended = self.progress.all_steps().any(|step| step.phase == Phase::Suspending);
        self.progress.suspend = is_suspended;
        Ok(if workflow.steps.iter().all(|step| self.is_finished(step)) {
            self.progress.final_phase()
        } else if self.progress.suspend {
            WorkflowPhase::Suspending
        } else {
            WorkflowPhase::Executing
        })
    }

    fn is_finished(&self, step: &Step) -> bool {
        self.progress.step(&step.name).is_some_and(StepStatus::is_finished)
    }

    async fn run_steps(&mut self, steps: &[Step], mode: Mode, group: Option<Group<'_>>) -> Result<(), RequestError> {
        loop {
            let finished_before = self.progress.all_steps().filter(|step| step.is_finished()).count();
            for (index, step) in steps.iter().enumerate() {
                if !self.have_run.contains(&step.name) && !self.is_finished(step) {
                    let earlier = steps.get(..index).filter(|_| mode == Mode::StepByStep).unwrap_or_default();
                    if self.run_if_ready(step, earlier, group).await? {
                        self.have_run.insert(step.name.clone());
                    }
                }
                if mode == Mode::StepByStep && !self.is_finished(step) {
                    return Ok(());
                }
            }
            if self.progress.all_steps().filter(|step| step.is_finished()).count() == finished_before {
                return Ok(());
            }
        }
    }

    /// Returns false if the step waits for another, and is worth a new look once some step has finished.
    async fn run_if_ready(
        &mut self,
        step: &Step,
        earlier: &[Step],
        group: Option<Group<'_>>,
    ) -> Result<bool, RequestError> {
        let parent = group.map(|group| group.name);
        let stored = self.progress.step(&step.name).cloned();
        let is_group = step.r#type == STEP_GROUP;
        if self.progress.suspend
            && !is_group
            && stored.as_ref().is_some_and(|it| it.phase == Phase::Suspending && it.reason != Some(Reason::Suspend))
        {
            return Ok(true);
        }
        let has_begun = stored.as_ref().is_some_and(|it| it.phase != Phase::Pending || !it.sub_steps.is_empty());
        let mut imposed =
            group.and_then(|group| group.imposed.cloned()).or_else(|| self.timeout(step, stored.as_ref()));
        if imposed.is_none() && !has_begun {
            let has_failure = self
                .progress
                .all_steps()
                .any(|it| it.phase == Phase::Failed && it.is_finished() && it.reason != Some(Reason::Terminate));
            let is_ended = self.progress.terminated && step.r#if.is_empty() && !has_failure;
            match self.awaited_by(step) {
                _ if is_ended => imposed = Some(skipped("")),
                // A step that has failed may never give the value.
                Some(_) if self.can_never_start(step) => imposed = Some(skipped("a value that it needs will not come")),
                Some(awaited) => {
                    self.set_status(step, parent, (Phase::Pending, None, awaited));
                    self.timeout(step, self.progress.step(&step.name));
                    return Ok(false);
                }
                None => imposed = self.reason_to_skip(step, earlier),
            }
        }
        if !has_begun && imposed.is_none() {
            self.set_status(step, parent, (Phase::Running, None, String::new()));
        }
        let outcome = match imposed {
            _ if is_group => Box::pin(self.run_group(step, stored.is_none(), imposed.as_ref())).await?,
            Some(outcome) => self.without_running(step, outcome),
            None => self.run_step(step, parent).await?,
        };
        self.set_status(step, parent, outcome);
        if stored.is_none() && !self.is_finished(step) {
            self.timeout(step, self.progress.step(&step.name));
        }
        // A template may have done anything, and must not run again once it has finished.
        if self.is_finished(step) && !is_group && step.r#type != oam::workflow::APPLY_COMPONENT {
            self.save().await?;
        }
        Ok(!is_group)
    }

    async fn run_group(
        &mut self,
        step: &Step,
        is_new: bool,
        imposed: Option<&Outcome>,
    ) -> Result<Outcome, RequestError> {
        if is_new {
            self.set_status(step, None, (Phase::Running, None, String::new()));
        }
        let mode = Mode::parse(&step.mode).unwrap_or(self.workflow.modes.sub_steps);
        self.run_steps(&step.sub_steps, mode, Some(Group { name: &step.name, imposed })).await?;
        let members = self.progress.step(&step.name).map_or(&[][..], |status| &status.sub_steps);
        let outcome = imposed.cloned().unwrap_or_else(|| outcome_of_group(members, step.sub_steps.len()));
        let is_finished = matches!(outcome.0, Phase::Succeeded | Phase::Failed | Phase::Skipped);
        Ok(if is_finished { self.without_running(step, outcome) } else { outcome })
    }

    /// Finds the status of a step by its name, or else by the name in its properties.
    fn status_of(&self, name: &str) -> Option<&StepStatus> {
        let step = self.workflow.all_steps().find(|step| step.name == name);
        self.progress.step(&step.or_else(|| self.workflow.all_steps().find(|step| step.alias() == Some(name)))?.name)
    }

    fn awaited_by(&self, step: &Step) -> Option<String> {
        let dependency = step.depends_on.iter().find(|name| !self.status_of(name).is_some_and(StepStatus::is_finished));
        let input = || step.inputs.iter().find(|input| self.input_value(step, &input.from).is_none());
        let of_dependency = dependency.map(|name| format!("Pending on DependsOn: {name}"));
        of_dependency.or_else(|| input().map(|input| format!("Pending on Input: {}", input.from)))
    }

    fn can_never_start(&self, step: &Step) -> bool {
        let is_idle =
            |other: &Step| other.r#type == STEP_GROUP || self.is_finished(other) || self.awaited_by(other).is_some();
        self.progress.terminated && self.workflow.all_steps().all(|other| other.name == step.name || is_idle(other))
    }

    /// Returns the failure of a step whose time is up, or else asks for a reconcile when it is.
    fn timeout(&self, step: &Step, status: Option<&StepStatus>) -> Option<Outcome> {
        let started: jiff::Timestamp = status?.first_execute_time.as_ref()?.parse().ok()?;
        let Some(left) = time_until(started.checked_add(machinery::duration::parse(&step.timeout).ok()?).ok()?) else {
            return Some((Phase::Failed, Some(Reason::Timeout), String::new()));
        };
        self.requeue_after(left);
        None
    }

    fn reason_to_skip(&self, step: &Step, earlier: &[Step]) -> Option<Outcome> {
        let phase_of = |name: &str| self.status_of(name).map(|status| status.phase);
        match step.r#if.as_str() {
            "always" => None,
            "" if step.depends_on.is_empty() => {
                earlier.iter().any(|it| phase_of(&it.name) == Some(Phase::Failed)).then(|| skipped(""))
            }
            "" => (!self.have_succeeded(&step.depends_on)).then(|| skipped("")),
            condition => match block_in_place(|| evaluate_expression(condition, &self.condition_scope(step))) {
                Ok(Value::Bool(holds)) => (!holds).then(|| skipped("")),
                Ok(_) => Some(skipped("pre check error: the condition is not a boolean")),
                Err(error) => Some(skipped(format!("pre check error: {error}"))),
            },
        }
    }

    /// Whether these steps have succeeded, and all that they depend on.
    fn have_succeeded(&self, names: &[String]) -> bool {
        let mut pending = Vec::from_iter(names);
        let mut seen = std::collections::HashSet::new();
        while let Some(name) = pending.pop() {
            let Some(status) = self.status_of(name).filter(|status| status.phase == Phase::Succeeded) else {
                return false;
            };
            let step = self.workflow.all_steps().find(|step| step.name == status.name);
            pending.extend(step.into_iter().filter(|step| seen.insert(&step.name)).flat_map(|step| &step.depends_on));
        }
        true
    }

    fn condition_scope(&self, step: &Step) -> Value {
        let mut statuses = Map::new();
        for other in self.workflow.all_steps() {
            let Some(status) = self.progress.step(&other.name) else { continue };
            let mut fields = json!(status);
            for (name, phase) in
                [("succeeded", Phase::Succeeded), ("failed", Phase::Failed), ("skipped", Phase::Skipped)]
            {
                set_field(&mut fields, name, Some((status.phase == phase).into()));
            }
            for (name, reason) in [
                ("timeout", Reason::Timeout),
                ("failedAfterRetries", Reason::FailedAfterRetries),
                ("terminate", Reason::Terminate),
            ] {
                set_field(&mut fields, name, Some((status.reason == Some(reason)).into()));
            }
            if let Some(alias) = other.alias() {
                statuses.entry(alias).or_insert_with(|| fields.clone());
            }
            statuses.insert(other.name.clone(), fields);
        }
        let inputs =
            step.inputs.iter().filter_map(|input| Some((input.from.clone(), self.input_value(step, &input.from)?)));
        let mut scope = self.scope_of(step);
        set_field(&mut scope, "inputs", Some(Map::from_iter(inputs).into()));
        set_field(&mut scope, "status", Some(statuses.into()));
        scope
    }

    pub(super) fn set_status(&mut self, step: &Step, parent: Option<&str>, (phase, reason, message): Outcome) {
        let id = names::hash(
            &json!([self.objects.owner.uid, self.context.get("appRevision"), self.progress.start_time, step.name])
                .to_string(),
        );
        let group = parent.and_then(|parent| self.progress.steps.iter().position(|status| status.name == parent));
        let list = match group {
            Some(index) => self.progress.steps.get_mut(index).map(|group| &mut group.sub_steps),
            None => Some(&mut self.progress.steps),
        };
        let Some(list) = list else { return };
        if list.iter().all(|status| status.name != step.name) {
            let (name, r#type) = (step.name.clone(), step.r#type.clone());
            list.push(StepStatus {
                id: id.chars().take(10).collect(),
                name,
                r#type,
                first_execute_time: Some(now()),
                ..StepStatus::default()
            });
        }
        let Some(status) = list.iter_mut().find(|status| status.name == step.name) else { return };
        let message = shortened(&message);
        if (status.phase, status.reason, &status.message) != (phase, reason, &message) {
            *status = StepStatus { phase, reason, message, last_execute_time: Some(now()), ..std::mem::take(status) };
        }
        let ends_workflow =
            (status.phase == Phase::Failed && status.is_finished()) || status.reason == Some(Reason::Terminate);
        self.progress.terminated |= ends_workflow;
    }
}
