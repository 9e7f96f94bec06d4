//! One run of a step's template. Each call that it makes is handed out, and the template then goes on with the answer.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, LazyLock};

use cue::{CallPath, Dialect, Evaluator, Failure, FailureKind, Program};
use machinery::budget::Budget;
use machinery::metadata::set_field;
use moka::sync::Cache;
use serde_json::{Map, Value, json};

use super::expression;
use super::operations::{LEGACY, Operation};
use crate::templates::{self, Cause, GIVEN_FIELDS, MAX_BYTES, MAX_STEPS, PARAMETER, make_whole_numbers_integers};

const MAX_CALLS: usize = 256;
/// The work that one run may take in all. The template is evaluated once more for each call.
const STEPS_PER_RUN: u64 = 10 * MAX_STEPS;
const MAX_CACHED_BYTES: u64 = 16 << 20;
const PATCH: &str = "patch";

static PROGRAMS: LazyLock<Cache<String, Arc<Program>>> = LazyLock::new(|| {
    let weigh = |_: &String, program: &Arc<Program>| u32::try_from(program.footprint()).unwrap_or(u32::MAX);
    Cache::builder().max_capacity(MAX_CACHED_BYTES).weigher(weigh).build()
});

pub(super) fn program_of(template: &str) -> Result<Arc<Program>, cue::Error> {
    if let Some(program) = PROGRAMS.get(template) {
        return Ok(program);
    }
    let program = Arc::new(cue::Template::parse(template)?.compile_with_calls(&GIVEN_FIELDS)?);
    PROGRAMS.insert(template.to_owned(), program.clone());
    Ok(program)
}

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error("its CUE cannot be read: {0}")]
    Unreadable(#[from] cue::Error),
    #[error(transparent)]
    Evaluation(#[from] Failure),
    #[error(transparent)]
    Patch(#[from] Cause),
    #[error("it calls {0}, which this controller does not run")]
    Unsupported(String),
    #[error("it makes more than {MAX_CALLS} calls")]
    TooManyCalls,
    #[error("{call} needs {what}")]
    Parameter { call: String, what: String },
}

/// A call that waits for its answer.
#[derive(Debug)]
pub struct Call {
    pub operation: Operation,
    pub name: String,
    pub path: CallPath,
    /// The parameters that have a value. A `patch` is not among them, since its comments direct it.
    pub parameters: Value,
    pub has_patch: bool,
    /// Why each of the other parameters has no value.
    failures: BTreeMap<String, Failure>,
}

impl Call {
    pub fn is_legacy(&self) -> bool {
        matches!(self.name.split_once('.'), Some((LEGACY | "ql", _)))
    }

    pub fn get(&self, name: &str) -> Result<&Value, StepError> {
        self.parameters.get(name).ok_or_else(|| self.needs(format!("the parameter {name}")))
    }

    pub fn text(&self, name: &str) -> &str {
        self.parameters.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn needs(&self, what: impl Into<String>) -> StepError {
        StepError::Parameter { call: self.name.clone(), what: what.into() }
    }

    /// Fails for a parameter that is written and has no value, unless the call is expected to lack it.
    fn check(mut self) -> Result<Self, StepError> {
        let results: &[&str] = match self.operation {
            // What a step waits for is often a field that is not there yet.
            Operation::Wait => &["continue", "message"],
            Operation::Variable if self.text("method") != "Put" => &["value"],
            _ => &["message"],
        };
        // In the older form, a template may declare the types of results beside the parameters.
        let is_declaration = |name: &str| {
            self.is_legacy()
                && ["response", "result", "list", "str", "err", "output", "outputs", "placements"].contains(&name)
        };
        let is_excused = |name: &str, failure: &Failure| {
            failure.kind <= FailureKind::Incomplete && (results.contains(&name) || is_declaration(name))
        };
        let faulty =
            self.failures.iter().find(|(name, failure)| !is_excused(name, failure)).map(|(name, _)| name.clone());
        match faulty.and_then(|name| self.failures.remove(&name)) {
            Some(failure) => Err(failure.into()),
            None => Ok(self),
        }
    }
}

pub struct StepTemplate {
    program: Arc<Program>,
    parameter: Arc<Value>,
    context: Arc<Value>,
    answers: Vec<(CallPath, Arc<Value>)>,
    answered: HashSet<CallPath>,
    budget: Budget,
}

/// Removes from an answer what contradicts the question, as when the cluster has rewritten a quantity.
fn drop_conflicts(answer: &mut Value, asked: &Value) {
    let Some(fields) = answer.as_object_mut() else { return };
    fields.retain(|name, value| match asked.get(name) {
        Some(own) if own.is_object() && value.is_object() => {
            drop_conflicts(value, own);
            true
        }
        own => own.is_none(),
    });
}

fn parameters_of<'a>(call: &cue::Call<'a>, is_legacy: bool) -> Result<Option<cue::Value<'a>>, Failure> {
    if is_legacy { Ok(Some(call.value)) } else { call.value.field("$params") }
}

impl StepTemplate {
    /// Evaluating can be slow, so call the methods of this type off the async threads.
    pub fn new(template: &str, mut parameter: Value, context: Arc<Value>) -> Result<Self, StepError> {
        make_whole_numbers_integers(&mut parameter);
        Ok(StepTemplate {
            program: program_of(template)?,
            parameter: Arc::new(if parameter.is_null() { json!({}) } else { parameter }),
            context,
            answers: Vec::new(),
            answered: HashSet::new(),
            budget: Budget::new(STEPS_PER_RUN),
        })
    }

    fn evaluate<T>(
        &mut self,
        work: impl for<'a> FnOnce(&'a Evaluator<'a>, cue::Value<'a>, &HashSet<CallPath>) -> Result<T, StepError>,
    ) -> Result<T, StepError> {
        let StepTemplate { program, parameter, context, answers, answered, budget } = self;
        budget.portion(MAX_STEPS, MAX_BYTES, |budget| {
            cue::evaluate(Dialect::KubeVela, budget, |evaluator| {
                let given = [
                    (PARAMETER, evaluator.json(parameter.clone(), None)?),
                    ("context", evaluator.json(context.clone(), None)?),
                ];
                let mut parts = vec![evaluator.run(program.clone(), &given)?];
                for (path, answer) in answers.iter() {
                    parts.push(evaluator.all(&[])?.with_answer(path, evaluator.json(answer.clone(), None)?)?);
                }
                work(evaluator, evaluator.all(&parts)?, answered)
            })
        })
    }

    /// Returns `None` once every call has its answer.
    pub fn next_call(&mut self) -> Result<Option<Call>, StepError> {
        if self.answered.len() >= MAX_CALLS {
            return Err(StepError::TooManyCalls);
        }
        self.evaluate(|_, template, answered| {
            if answered.is_empty() {
                template.field(PARAMETER)?.map_or(Ok(()), cue::Value::check)?;
            }
            let Some(found) = template.next_call(answered, &GIVEN_FIELDS)? else { return Ok(None) };
            let operation = Operation::named(&found.name).ok_or_else(|| StepError::Unsupported(found.name.clone()))?;
            let (name, path) = (found.name.clone(), found.path.clone());
            let mut call = Call {
                operation,
                name,
                path,
                parameters: Map::new().into(),
                has_patch: false,
                failures: BTreeMap::new(),
            };
            let parameters = parameters_of(&found, call.is_legacy())?.map(cue::Value::fields).transpose()?;
            for (name, value) in parameters.flatten().unwrap_or_default() {
                if name == PATCH {
                    call.has_patch = true;
                    continue;
                }
                match value.export() {
                    Ok(exported) => set_field(&mut call.parameters, name, Some(exported.value)),
                    Err(failure) => drop(call.failures.insert(name.to_owned(), failure)),
                }
            }
            call.check().map(Some)
        })
    }

    /// Applies the waiting call's `patch`, or the field of it at `within`, to an object.
    pub fn patched(&mut self, call: &Call, within: &[&str], object: Value) -> Result<Value, StepError> {
        if !call.has_patch {
            return Ok(object);
        }
        self.evaluate(|evaluator, template, answered| {
            let found = template.next_call(answered, &GIVEN_FIELDS)?;
            let mut patch = found.map(|found| parameters_of(&found, call.is_legacy())).transpose()?.flatten();
            for name in std::iter::once(&PATCH).chain(within) {
                patch = patch.map(|outer| outer.field(name)).transpose()?.flatten();
            }
            let Some(patch) = patch else { return Ok(object) };
            Ok(templates::patched(evaluator, object, patch)?)
        })
    }

    /// Takes a call's results, which are an object or null.
    pub fn answer(&mut self, call: Call, mut results: Value) {
        make_whole_numbers_integers(&mut results);
        if results.is_object() && call.is_legacy() {
            drop_conflicts(&mut results, &call.parameters);
            self.answers.push((call.path.clone(), Arc::new(results)));
        } else if results.is_object() {
            self.answers.push((call.path.clone(), Arc::new(json!({"$returns": results}))));
        }
        self.answered.insert(call.path);
    }

    /// Returns the value of an output's `valueFrom`, which may name any top-level field of the template.
    pub fn output(&mut self, value_from: &str) -> Result<Value, StepError> {
        let under_returns = match value_from.split_once("output.") {
            Some((before, after)) => format!("{before}output.$returns.{after}"),
            None => format!("{value_from}.$returns"),
        };
        self.evaluate(|evaluator, template, _| {
            let fields = template.fields()?.unwrap_or_default();
            let first = expression::evaluate_over(evaluator, value_from, &fields);
            first.or_else(|error| expression::evaluate_over(evaluator, &under_returns, &fields).map_err(|_| error))
        })
    }
}
