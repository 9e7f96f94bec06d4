//! Runs the CUE templates of one component: its workload's first, and then each trait's, as KubeVela does.
//!
//! A template gets a `parameter` and a `context`. It gives objects as `output` and `outputs`, and a trait changes the
//! earlier ones with `patch` and `patchOutputs`. `docs/applications.md` has the rules.

pub mod evaluations;
mod object;
mod patch;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use cue::{Dialect, Evaluator, Exported, Failure, FailureKind, Program, Value};
use machinery::budget::Budget;
use machinery::field::{FieldPath, Step, shorten};
use machinery::hint::nearest;
use machinery::patch::OperationError;
use serde_json::Value as Json;

use self::object::Object;
use self::values::json_with_unknown;
pub use self::values::make_whole_numbers_integers;

/// The top-level fields that a template may use without declaring them.
pub const GIVEN_FIELDS: [&str; 2] = [PARAMETER, "context"];
/// The source of `context.name`. The properties of each call follow it.
pub const NAME_SOURCE: usize = 0;
pub const PARAMETER: &str = "parameter";
/// The work that the templates of one component may take together. KubeVela's `webservice` takes under 1% of it.
pub const MAX_STEPS: u64 = 5_000_000;
pub const MAX_BYTES: usize = 64 << 20;
const MAX_LISTED_ERRORS: usize = 5;
/// The top-level fields in which a template gives its result.
const RESULT_FIELDS: [&str; 4] = ["outputs", "output", "patch", "patchOutputs"];
const MAX_COMPARED_FIELDS: usize = 32;

/// One use of a template.
pub struct Call<'c> {
    /// A workload that is not made by CUE has no program. Traits see and patch only the [`Context::objects`] then.
    pub program: Option<Arc<Program>>,
    pub properties: Option<Arc<Json>>,
    /// The properties that get their values at run time.
    pub unknown: &'c [Vec<Step>],
    /// Whether the trait runs only once the earlier objects are healthy, and so sees their status.
    pub sees_status: bool,
}

/// What the templates of one component find in `context`, beside what they have made.
pub struct Context<'c> {
    pub name: &'c str,
    pub component_type: &'c str,
    /// The fields that all components share. They are not copied, because they hold the whole application.
    pub shared: Arc<Json>,
    /// The other fields. A value of `None` arrives only at run time.
    pub own: Vec<(&'static str, Option<Json>)>,
    /// The fields that only traits get. They take the place of those in `own` that have the same name.
    pub for_traits: Vec<(&'static str, Json)>,
    /// The objects of the workload as the caller has completed them, each with its key in `outputs`. If the workload has a
    /// program, only their metadata is used, so that a patch can still replace the program's defaults.
    pub objects: Vec<(Option<String>, Json)>,
    /// The replicas that the caller gives to a workload that has a program.
    pub replicas: Option<Json>,
    /// The status of each live object, by its key in `outputs`. It is `None` if that is known only at run time.
    pub statuses: Option<&'c [(Option<String>, Json)]>,
}

/// An object that a template has made, with every patch applied.
#[derive(Clone)]
pub struct Output {
    /// The position of the call that made it.
    pub call: usize,
    /// Its key in `outputs`, or `None` for the workload.
    pub name: Option<String>,
    pub exported: Exported,
    /// The calls whose patches have changed the object.
    pub patched_by: Vec<usize>,
    /// How many of those have changed its `spec.replicas`.
    pub changes_of_replicas: usize,
    /// The workload's output lists what the templates have given without effect, each with the position of its call.
    pub ignored: Vec<(usize, Ignored)>,
}

/// Something that a template gives, and that KubeVela passes over too.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Ignored {
    #[error("its template has an output, which only a workload's may have; use outputs")]
    Output,
    #[error("its template patches outputs.{0}, which the instance does not have")]
    PatchOfAbsent(String),
    #[error("its template has a field {given:?}, which nothing reads; did you mean {meant:?}?")]
    Misspelt { given: String, meant: &'static str },
}

/// Why a component has no objects.
#[derive(Debug)]
pub struct CallError {
    pub call: usize,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Evaluation(#[from] Failure),
    #[error("its patch does not fit {path}: {}", failure.message)]
    Patch { path: FieldPath, failure: Box<Failure> },
    #[error("its patch nests too deeply")]
    PatchTooDeep,
    #[error(transparent)]
    JsonPatch(#[from] OperationError),
    /// The template has listed these messages in `errs`.
    #[error("{}", .0.join("; "))]
    Declared(Vec<String>),
    #[error("it has no output")]
    NoOutput,
    #[error("its outputs are not a struct")]
    OutputsNotAStruct,
    #[error("it patches a workload that no CUE template makes")]
    NothingToPatch,
}

impl Cause {
    /// Returns what the cause means, in the evaluator's terms.
    pub fn kind(&self) -> FailureKind {
        match self {
            Cause::PatchTooDeep => FailureKind::OverBudget,
            other => other.failure().map_or(FailureKind::Invalid, |failure| failure.kind),
        }
    }

    /// Returns the evaluator's failure, if that is the cause.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Cause::Evaluation(failure) => Some(failure),
            Cause::Patch { failure, .. } => Some(failure),
            _ => None,
        }
    }
}

/// Runs the calls of one component. The first is its workload's, and the others are its traits'.
pub fn run(calls: &[Call<'_>], context: &Context<'_>, budget: &mut Budget) -> Result<Vec<Output>, CallError> {
    budget.portion(MAX_STEPS, MAX_BYTES, |budget| {
        cue::evaluate(Dialect::KubeVela, budget, |evaluator| {
            let mut component = Component { evaluator, context, parameter: None, objects: Vec::new() };
            for (index, call) in calls.iter().enumerate() {
                component.call(index, call).map_err(|cause| CallError { call: index, cause })?;
            }
            Ok(component.objects.into_iter().map(|object| object.output).collect())
        })
    })
}

/// Returns an object with a patch applied as a trait's is.
pub fn patched<'a>(evaluator: &'a Evaluator<'a>, object: Json, patch: Value<'a>) -> Result<Json, Cause> {
    let mut object = Object::new(0, None, evaluator.json(Arc::new(object), None)?);
    object.export(evaluator, 0)?;
    object.patch_as_directed(evaluator, patch)?;
    object.export(evaluator, 1)?;
    Ok(object.output.exported.value)
}

/// A component whose templates are being run.
struct Component<'a, 'c> {
    evaluator: &'a Evaluator<'a>,
    context: &'c Context<'c>,
    /// The properties of the workload, which its traits can read too.
    parameter: Option<Value<'a>>,
    objects: Vec<Object<'a>>,
}

impl<'a> Component<'a, '_> {
    fn call(&mut self, index: usize, call: &Call<'_>) -> Result<(), Cause> {
        let is_workload = index == 0;
        let parameter = match &call.properties {
            None if !is_workload && call.unknown.is_empty() => self.evaluator.all(&[])?,
            given => {
                let given = given.clone().unwrap_or_else(|| Arc::new(Json::Object(Default::default())));
                json_with_unknown(self.evaluator, given, call.unknown, Some(NAME_SOURCE + 1 + index), "an input")?
            }
        };
        if is_workload && call.properties.is_some() {
            self.parameter = Some(parameter);
        }
        let Some(program) = &call.program else { return if is_workload { self.add_given() } else { Ok(()) } };
        let given = [(PARAMETER, parameter), ("context", self.context_for(is_workload, call)?)];
        let mut template = self.evaluator.run(program.clone(), &given)?;
        if !is_workload && template.field("processing")?.is_some() {
            let answer = ["processing", "output"].map(|name| Step::Field(name.to_owned()));
            template = self.evaluator.all(&[template, self.evaluator.unknown_at(&answer, "an HTTP request")?])?;
        }
        refuse_declared_errors(template)?;
        template.check()?;

        if is_workload {
            self.objects.push(Object::new(index, None, template.field("output")?.ok_or(Cause::NoOutput)?));
        }
        if let Some(outputs) = template.field("outputs")? {
            for (name, value) in outputs.fields()?.ok_or(Cause::OutputsNotAStruct)? {
                self.objects.push(Object::new(index, Some(name.to_owned()), value));
            }
        }
        if is_workload {
            self.complete_as_given()?;
        } else {
            self.apply_patches(template)?;
        }
        self.record_ignored(index, template);
        self.objects.iter_mut().try_for_each(|object| object.export(self.evaluator, index))
    }

    /// Gives the objects that the workload's program has made the metadata and the replicas from the context.
    fn complete_as_given(&mut self) -> Result<(), Cause> {
        for (object, (name, given)) in self.objects.iter_mut().zip(&self.context.objects) {
            object.set(self.evaluator, &["metadata"], given.get("metadata").unwrap_or(&Json::Null))?;
            if let Some(replicas) = self.context.replicas.as_ref().filter(|_| name.is_none()) {
                object.set(self.evaluator, &["spec", "replicas"], replicas)?;
            }
        }
        Ok(())
    }

    /// Takes the objects of a workload that has no program from the context.
    fn add_given(&mut self) -> Result<(), Cause> {
        for (name, json) in &self.context.objects {
            self.evaluator.charge_for(json)?;
            let mut object = Object::new(0, name.clone(), self.evaluator.json(Arc::new(json.clone()), None)?);
            object.export(self.evaluator, 0)?;
            self.objects.push(object);
        }
        Ok(())
    }

    fn context_for(&self, is_workload: bool, call: &Call<'_>) -> Result<Value<'a>, Failure> {
        let evaluator = self.evaluator;
        let json =
            |value: Json, source| evaluator.charge_for(&value).and_then(|()| evaluator.json(Arc::new(value), source));
        let mut fields = vec![("name", json(self.context.name.into(), Some(NAME_SOURCE))?)];
        let for_traits = if is_workload { &[][..] } else { &self.context.for_traits };
        for (name, value) in for_traits {
            fields.push((name, json(value.clone(), None)?));
        }
        let is_replaced = |name: &str| for_traits.iter().any(|(other, _)| *other == name);
        for (name, value) in self.context.own.iter().filter(|(name, _)| !is_replaced(name)) {
            fields.push(match value {
                Some(value) => (name, json(value.clone(), None)?),
                None => (name, evaluator.unknown_at(&[], "the controller")?),
            });
        }
        fields.extend(self.parameter.map(|parameter| (PARAMETER, parameter)));
        if !is_workload {
            fields.push(("componentType", json(self.context.component_type.into(), None)?));
        }

        evaluator.charge(self.objects.len())?;
        let mut outputs = std::collections::BTreeMap::new();
        for object in &self.objects {
            let mut seen = object.as_traits_see_it(evaluator, call.sees_status && self.context.statuses.is_none())?;
            let mut statuses = self.context.statuses.into_iter().flatten().filter(|_| call.sees_status);
            if let Some((_, status)) = statuses.find(|(name, _)| *name == object.output.name) {
                seen = evaluator.all(&[seen, evaluator.structure(&[("status", json(status.clone(), None)?)])?])?;
            }
            match &object.output.name {
                None => fields.push(("output", seen)),
                Some(name) => drop(outputs.insert(name.as_str(), seen)),
            }
        }
        if !outputs.is_empty() {
            fields.push(("outputs", evaluator.structure(&Vec::from_iter(outputs))?));
        }
        evaluator.all(&[evaluator.json(self.context.shared.clone(), None)?, evaluator.structure(&fields)?])
    }

    fn record_ignored(&mut self, call: usize, template: Value<'a>) {
        let mut ignored = Vec::new();
        let fields = template.fields().ok().flatten().unwrap_or_default();
        let has = |wanted: &str| fields.iter().any(|(name, _)| *name == wanted);
        ignored.extend((call > 0 && has("output")).then_some(Ignored::Output));
        // A field may nearly spell another because it is a step towards it, so it counts only if that one is absent.
        for (given, _) in fields.iter().filter(|(name, _)| !RESULT_FIELDS.contains(name)).take(MAX_COMPARED_FIELDS) {
            let meant = nearest(given, &RESULT_FIELDS).filter(|meant| !has(meant));
            ignored.extend(meant.map(|meant| Ignored::Misspelt { given: shorten(given).into_owned(), meant }));
        }
        let patches = template.field("patchOutputs").ok().flatten().and_then(|patches| patches.fields().ok()?);
        for (key, _) in patches.into_iter().flatten().take(MAX_LISTED_ERRORS + self.objects.len()) {
            if self.objects.iter().all(|object| object.output.name.as_deref() != Some(key)) {
                ignored.push(Ignored::PatchOfAbsent(shorten(key).into_owned()));
            }
        }
        if let Some(workload) = self.objects.first_mut() {
            workload.output.ignored.extend(ignored.into_iter().map(|each| (call, each)));
        }
    }

    fn apply_patches(&mut self, template: Value<'a>) -> Result<(), Cause> {
        if let Some(patch) = template.field("patch")? {
            let workload = self.objects.iter_mut().find(|object| object.output.name.is_none());
            workload.ok_or(Cause::NothingToPatch)?.patch_as_directed(self.evaluator, patch)?;
        }
        let Some(patches) = template.field("patchOutputs")? else { return Ok(()) };
        for object in &mut self.objects {
            let Some(name) = &object.output.name else { continue };
            if let Some(patch) = patches.field(name)? {
                object.patch(self.evaluator, patch)?;
            }
        }
        Ok(())
    }
}

/// Fails if the template lists any message in `errs`. KubeVela passes over a list that it cannot read.
fn refuse_declared_errors(template: Value<'_>) -> Result<(), Cause> {
    let listed = match template.field("errs").and_then(|errs| errs.map(Value::export).transpose()) {
        Ok(listed) => listed.unwrap_or_default().value,
        Err(failure) if failure.kind > FailureKind::Invalid => return Err(failure.into()),
        Err(_) => return Ok(()),
    };
    let messages = listed.as_array().into_iter().flatten().filter_map(Json::as_str).take(MAX_LISTED_ERRORS);
    let messages = Vec::from_iter(messages.map(|message| shorten(message).replace(char::is_control, " ")));
    if messages.is_empty() { Ok(()) } else { Err(Cause::Declared(messages)) }
}
