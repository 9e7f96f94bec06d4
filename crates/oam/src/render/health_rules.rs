//! A definition's `healthPolicy` and `customStatus`, which judge the live objects of a workload or a trait.

use std::sync::Arc;

use cue::{Dialect, Failure, FailureKind, Program};
use machinery::budget::Budget;
use machinery::field::shorten;
use machinery::metadata::{self, set_field};
use serde_json::{Value, json};

use super::health::{self, Health};
use super::object::mark;
use super::template_output::TemplateUse;
use super::{Part, Reference, Renderer};
use crate::resolve::{Capability, Target, Template};
use crate::templates::{PARAMETER, make_whole_numbers_integers};

/// This annotation marks a workload whose health a definition decides. It names the configuration whose status has the
/// verdict.
pub const JUDGED_BY_ANNOTATION: &str = "runtime.oam.dev/judged-by";
/// The work that one rule may take.
const MAX_STEPS: u64 = 1_000_000;
/// The work that all the rules of one configuration may take each time that it is judged.
pub const HEALTH_BUDGET: u64 = 20 * MAX_STEPS;
const MAX_BYTES: usize = 16 << 20;

/// The rules of one part's definition, with what they get to see.
#[derive(Debug)]
pub struct HealthRules {
    definition: Arc<Capability>,
    /// The template whose `parameter` has the defaults of the properties.
    template: Option<Arc<Program>>,
    properties: Arc<Value>,
    /// The fields of `context`, without the live objects.
    context: Value,
    /// The objects that the rules read, each with its key in `context.outputs`, or `None` for `context.output`.
    pub objects: Vec<(Option<String>, Reference)>,
}

/// What the rules say of the live objects.
#[derive(Debug, PartialEq, Eq)]
pub struct Judgement {
    /// This is `None` if the definition has no `healthPolicy`.
    pub health: Option<Health>,
    pub message: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum RuleError {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] cue::Error),
    #[error("{}", .0.message)]
    Evaluation(#[from] Box<Failure>),
    #[error("it gives no {0}")]
    NoResult(&'static str),
    #[error("its {0} is not a {1}")]
    WrongType(&'static str, &'static str),
}

impl RuleError {
    /// Whether the rule lacks a field, as it does until an object's controller has written a status.
    fn is_incomplete(&self) -> bool {
        match self {
            RuleError::Evaluation(failure) => failure.kind == FailureKind::Incomplete,
            RuleError::NoResult(_) => true,
            RuleError::Unreadable(_) | RuleError::WrongType(..) => false,
        }
    }
}

impl HealthRules {
    /// Runs the rules. `live` has the live form of each of [`Self::objects`]. Compiling a rule can be slow, so do not
    /// call this on an async thread.
    pub fn judge(&self, live: &[Arc<Value>], budget: &mut Budget) -> Judgement {
        let mut context = self.context_with(live);
        let rules = &self.definition.status_rules;
        let verdict = rules.health_policy.as_ref().map(|policy| {
            let result = self.run(policy, &context, "isHealth", budget)?;
            result.as_bool().ok_or(RuleError::WrongType("isHealth", "boolean"))
        });
        let is_healthy = match &verdict {
            Some(verdict) => matches!(verdict, Ok(true)),
            None => live.iter().all(|object| health::of(object) == Health::Healthy),
        };
        set_field(&mut context, "status", Some(json!({"healthy": is_healthy})));
        let message = rules.custom_status.as_ref().and_then(|rule| self.message(rule, &context, budget));

        let name = shorten(&self.definition.name);
        let or_message = |why: String| message.clone().unwrap_or(why);
        let health = verdict.map(|verdict| match verdict {
            Ok(true) => Health::Healthy,
            Ok(false) => Health::Failed(or_message(format!("the healthPolicy of {name:?} is not met"))),
            Err(why) if why.is_incomplete() => {
                let why = format!("the healthPolicy of {name:?} has no verdict yet: {why}");
                Health::Progressing(
                    message.as_ref().map_or_else(|| why.clone(), |message| format!("{message} ({why})")),
                )
            }
            Err(why) => Health::Failed(format!("the healthPolicy of {name:?} fails: {why}")),
        });
        Judgement { health, message }
    }

    /// Returns the judgement on objects that are missing, or whose status is of an earlier generation.
    pub fn without_current_status(&self) -> Judgement {
        let waiting = || Health::Progressing("its controller has not seen its latest change".to_owned());
        Judgement { health: self.definition.status_rules.health_policy.as_ref().map(|_| waiting()), message: None }
    }

    fn message(&self, rule: &Template, context: &Value, budget: &mut Budget) -> Option<String> {
        let text = |result: Value| result.as_str().map(str::to_owned).ok_or(RuleError::WrongType("message", "string"));
        match self.run(rule, context, "message", budget).and_then(text) {
            Ok(message) => Some(message.replace(char::is_control, " ")).filter(|message| !message.is_empty()),
            Err(why) if why.is_incomplete() => None,
            Err(why) => Some(format!("the customStatus of {:?} fails: {why}", shorten(&self.definition.name))),
        }
    }

    fn context_with(&self, live: &[Arc<Value>]) -> Value {
        let mut context = self.context.clone();
        let mut outputs = json!({});
        for ((key, _), object) in self.objects.iter().zip(live) {
            let object = Some(Value::clone(object));
            match key {
                Some(key) => set_field(&mut outputs, key, object),
                None => set_field(&mut context, "output", object),
            }
        }
        set_field(&mut context, "outputs", Some(outputs));
        make_whole_numbers_integers(&mut context);
        context
    }

    fn run(
        &self,
        rule: &Template,
        context: &Value,
        result: &'static str,
        budget: &mut Budget,
    ) -> Result<Value, RuleError> {
        let program = rule.program()?;
        let exported = budget.portion(MAX_STEPS, MAX_BYTES, |budget| {
            cue::evaluate(Dialect::KubeVela, budget, |evaluator| {
                evaluator.charge_for(context)?;
                let mut parameter = evaluator.json(self.properties.clone(), None)?;
                let context = evaluator.json(Arc::new(context.clone()), None)?;
                if let Some(template) = &self.template {
                    let declared = evaluator.run(template.clone(), &[(PARAMETER, parameter), ("context", context)]);
                    // The template may need more of a context than a rule has, and then gives no defaults.
                    parameter = declared.and_then(|all| all.field(PARAMETER)).ok().flatten().unwrap_or(parameter);
                }
                let value = evaluator.run(program, &[(PARAMETER, parameter), ("context", context)])?;
                value.field(result)?.map(cue::Value::export).transpose()
            })
        });
        Ok(exported.map_err(Box::new)?.ok_or(RuleError::NoResult(result))?.value)
    }
}

impl Renderer<'_> {
    /// Gives a part the rules of its definition, if that has any. `workload` is set for a trait that is a template,
    /// whose rules see the workload as `context.output`.
    pub(super) fn add_health_rules(
        &self,
        part: &mut Part,
        target: &Target,
        used: Option<&TemplateUse<'_>>,
        (name, workload): (&str, Option<Reference>),
    ) {
        let Some(definition) = target.capability.clone().filter(|defined| !defined.status_rules.is_empty()) else {
            return;
        };
        let mut objects = part.outputs.clone();
        objects.extend(workload.map(|workload| (None, workload)));
        if objects.is_empty() {
            objects.extend(part.reference().map(|object| (None, object)));
        }
        let context = json!({"name": name, "appName": self.name(), "namespace": self.namespace()});
        let spec = || part.objects.first().and_then(|object| object.get("spec")).cloned().unwrap_or_else(|| json!({}));
        let properties = used.map_or_else(|| Arc::new(spec()), |used| used.properties.clone());
        let template = used.and_then(|used| used.program().ok());
        part.health_rules = Some(HealthRules { definition, template, properties, context, objects });
    }

    /// Marks a workload whose health its definition decides, for the HealthScopes that it is a member of.
    pub(super) fn mark_as_judged(&self, workload: &mut Part) {
        let has_policy = |rules: &HealthRules| rules.definition.status_rules.health_policy.is_some();
        if workload.health_rules.as_ref().is_some_and(has_policy)
            && let Some(main) = workload.objects.first_mut()
        {
            mark(main, "annotations", JUDGED_BY_ANNOTATION, self.name());
        }
    }
}

/// Returns the name of the configuration that judges a live workload by its definition's `healthPolicy`.
pub fn judged_by(workload: &Value) -> Option<&str> {
    metadata::get(workload, "annotations")?.get(JUDGED_BY_ANNOTATION)?.as_str()
}
