//! `matchConditions` and `failurePolicy`, which webhooks and policies share.

use std::sync::Arc;

use cel::{Evaluator, Inputs, Program};
use k8s_openapi::api::admissionregistration::v1::MatchCondition;

use super::cel_engine::{Engine, EngineError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailurePolicy {
    Fail,
    Ignore,
}

impl From<Option<String>> for FailurePolicy {
    fn from(name: Option<String>) -> Self {
        if name.as_deref() == Some("Ignore") { FailurePolicy::Ignore } else { FailurePolicy::Fail }
    }
}

/// Why it is not known whether the conditions hold.
#[derive(Debug, thiserror::Error)]
pub enum ConditionError {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    One(cel::Error),
    #[error("[{}]", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))]
    Several(Vec<cel::Error>),
}

pub struct Conditions(Arc<[Program]>);

impl From<Option<Vec<MatchCondition>>> for Conditions {
    fn from(conditions: Option<Vec<MatchCondition>>) -> Self {
        Conditions(conditions.into_iter().flatten().map(|condition| Program::compile(condition.expression)).collect())
    }
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub async fn hold(&self, engine: &Engine, inputs: &Inputs) -> Result<bool, ConditionError> {
        let programs = self.0.clone();
        Box::pin(engine.run(inputs, move |evaluator| all_hold(&programs, evaluator))).await?
    }
}

/// A condition that is false decides, even if other conditions fail.
fn all_hold(programs: &[Program], evaluator: &mut Evaluator<'_>) -> Result<bool, ConditionError> {
    let mut errors = Vec::new();
    for program in programs {
        match evaluator.test(program) {
            Ok(false) => return Ok(false),
            Err(error) if !errors.contains(&error) => errors.push(error),
            _ => {}
        }
    }
    match errors.as_slice() {
        [] => Ok(true),
        [only] => Err(ConditionError::One(only.clone())),
        _ => Err(ConditionError::Several(errors)),
    }
}
