//! A policy's mutations: expressions that give a patch, and what each type of patch does to an object.

use std::sync::Arc;

use cel::{Evaluator, Program, ToJsonError};
use machinery::decode::{Extent, MAX_BODY_BYTES, MAX_DEPTH};
use machinery::field::shorten;
use machinery::ownership::{OverlayError, overlay};
use machinery::patch::{MAX_OPERATIONS, OperationError, Reason, apply_operations};
use machinery::schema::Schema;
use serde::Deserialize;
use serde_json::Value;

use crate::admission::cel_engine::EngineError;
use crate::admission::mutation::ChangedType;
use crate::admission::policy::selection::PolicyError;

/// The fields of a policy's spec that a validating policy does not have.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MutationsSpec {
    mutations: Option<Vec<MutationSpec>>,
    reinvocation_policy: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MutationSpec {
    #[serde(default)]
    patch_type: String,
    apply_configuration: Option<Expression>,
    json_patch: Option<Expression>,
}

#[derive(Deserialize)]
struct Expression {
    #[serde(default)]
    expression: String,
}

pub struct Mutations {
    pub steps: Vec<Arc<Mutation>>,
    pub reinvoke: bool,
}

pub enum Mutation {
    ApplyConfiguration(Program),
    JsonPatch(Program),
    /// A `patchType` of a later Kubernetes release. It fails, so that the policy's `failurePolicy` decides.
    Unknown(String),
}

/// The result of a mutation's expression.
pub enum Patch {
    ApplyConfiguration(Value),
    Json(Vec<Value>),
}

#[derive(Debug, thiserror::Error)]
pub enum MutationError {
    #[error(transparent)]
    Inputs(#[from] PolicyError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Evaluation(#[from] cel::Error),
    #[error("the patchType {0:?} is not supported by this API server")]
    UnknownPatchType(String),
    #[error("the expression must evaluate to {wanted}, not {found}")]
    WrongType { wanted: &'static str, found: &'static str },
    #[error(transparent)]
    NotJson(#[from] ToJsonError),
    #[error("a JSON patch may have at most {MAX_OPERATIONS} operations, not {0}")]
    TooManyOperations(usize),
    #[error("JSON Patch: {0}")]
    JsonPatch(#[from] OperationError),
    #[error("error applying patch: {0}")]
    ApplyConfiguration(#[from] OverlayError),
    #[error("the mutation {0}")]
    ChangedType(#[from] ChangedType),
    #[error("the mutated object would nest more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the mutated object would have more than {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the resource has no version {0}")]
    UnknownVersion(String),
}

impl Mutations {
    pub fn compile(spec: MutationsSpec) -> Mutations {
        let steps = spec.mutations.into_iter().flatten().map(|step| Mutation::compile(step).into());
        Mutations { steps: steps.collect(), reinvoke: spec.reinvocation_policy.as_deref() == Some("IfNeeded") }
    }
}

impl Mutation {
    fn compile(spec: MutationSpec) -> Mutation {
        match (spec.patch_type.as_str(), spec.apply_configuration, spec.json_patch) {
            ("ApplyConfiguration", Some(given), _) => Mutation::ApplyConfiguration(Program::compile(given.expression)),
            ("JSONPatch", _, Some(given)) => Mutation::JsonPatch(Program::compile(given.expression)),
            (other, ..) => Mutation::Unknown(shorten(other).to_string()),
        }
    }

    pub fn evaluate(&self, evaluator: &mut Evaluator<'_>) -> Result<Patch, MutationError> {
        match self {
            Mutation::ApplyConfiguration(program) => {
                let config = evaluator.evaluate(program)?;
                if !config.is_struct("Object") {
                    return Err(MutationError::WrongType { wanted: "an Object", found: config.type_name() });
                }
                Ok(Patch::ApplyConfiguration(evaluator.encode(&config)?))
            }
            Mutation::JsonPatch(program) => {
                let operations = evaluator.evaluate(program)?;
                encode_operations(&operations, evaluator).map(Patch::Json)
            }
            Mutation::Unknown(patch_type) => Err(MutationError::UnknownPatchType(patch_type.clone())),
        }
    }
}

fn encode_operations(result: &cel::Value, evaluator: &mut Evaluator<'_>) -> Result<Vec<Value>, MutationError> {
    let wrong_type =
        |found: &cel::Value| MutationError::WrongType { wanted: "a list of JSONPatch", found: found.type_name() };
    let cel::Value::List(operations) = result else { return Err(wrong_type(result)) };
    if operations.len() > MAX_OPERATIONS {
        return Err(MutationError::TooManyOperations(operations.len()));
    }
    let mut encoded = Vec::new();
    for operation in operations.iter() {
        if !operation.is_struct("JSONPatch") {
            return Err(wrong_type(operation));
        }
        encoded.push(evaluator.encode(operation)?);
    }
    Ok(encoded)
}

impl Patch {
    /// Returns the patched object, which is within the bounds of a request's body.
    pub fn apply(self, object: &Value, schema: &Schema) -> Result<Value, MutationError> {
        let patched = match self {
            Patch::ApplyConfiguration(mut config) => {
                // Kubernetes takes `apiVersion` and `kind` from the object, whatever the expression says.
                if let Some(fields) = config.as_object_mut() {
                    fields.remove("apiVersion");
                    fields.remove("kind");
                }
                overlay(schema, object.clone(), &config)?
            }
            Patch::Json(operations) => {
                let mut patched = object.clone();
                match apply_operations(&mut patched, &operations) {
                    Ok(()) => patched,
                    // A `test` is how a policy makes its patch conditional.
                    Err(error) if error.reason == Reason::TestFailed => return Ok(object.clone()),
                    Err(error) => return Err(error.into()),
                }
            }
        };
        check_bounds(object, &patched)?;
        Ok(patched)
    }
}

/// Without this check, a chain of mutations that each double the object would exhaust the memory.
fn check_bounds(before: &Value, after: &Value) -> Result<(), MutationError> {
    let extent = Extent::of(after);
    if extent.depth > MAX_DEPTH && extent.depth > Extent::of(before).depth {
        return Err(MutationError::TooDeep);
    }
    // An extent is a cheap estimate, so only an object that seems too large is encoded.
    if extent.bytes > MAX_BODY_BYTES && after.to_string().len() > MAX_BODY_BYTES {
        return Err(MutationError::TooLarge);
    }
    Ok(())
}
