//! The health of a component in one cluster, by the rules of its definitions and as KubeVela reports it.

use std::collections::BTreeMap;
use std::sync::Arc;

use cue::Dialect;
use machinery::budget::Budget;
use machinery::json::text;
use machinery::metadata::set_field;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::render::Reference;
use crate::resolve::{Component, Template, TemplateUse};
use crate::templates::{PARAMETER, make_whole_numbers_integers};

const MAX_STEPS: u64 = 1_000_000;
const MAX_BYTES: usize = 16 << 20;
const MAX_DETAIL_NAME_BYTES: usize = 31;
const MAX_MESSAGE_CHARS: usize = 1024;
const AUXILIARY: &str = "AuxiliaryWorkload";

/// One object of a component.
#[derive(Clone)]
pub struct LiveOutput {
    pub reference: Reference,
    /// The type of the trait that has made it and its key in `outputs`. The workload has neither.
    pub origin: Option<(String, String)>,
    pub live: Option<Arc<Value>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceStatus {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub env: String,
    pub workload_definition: Value,
    pub healthy: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub workload_healthy: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub traits: Vec<TraitStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TraitStatus {
    pub r#type: String,
    pub healthy: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, String>,
}

/// Judges a component. `context` has the fields that every rule sees, and `is_pending` tells which of its workload and
/// traits are not applied yet.
pub fn judge(
    component: &Component,
    outputs: &[LiveOutput],
    context: &Value,
    is_pending: impl Fn(&TemplateUse) -> bool,
) -> ServiceStatus {
    let made_by = |maker: &str| {
        Vec::from_iter(outputs.iter().filter(|each| each.origin.as_ref().is_some_and(|(own, _)| own == maker)))
    };
    let status_of = |used: &TemplateUse, objects: &[&LiveOutput]| match is_pending(used) {
        true => TraitStatus { r#type: used.label(), pending: true, ..TraitStatus::default() },
        false => judge_use(used, objects, context),
    };
    // Replication gives a component several workloads in one place.
    let workloads = outputs.iter().filter(|each| each.origin.is_none()).map(Some);
    let workloads = Vec::from_iter(workloads.chain(outputs.iter().all(|each| each.origin.is_some()).then_some(None)));
    let verdicts = workloads
        .into_iter()
        .map(|main| status_of(&component.workload, &Vec::from_iter(main.into_iter().chain(made_by(AUXILIARY)))));
    let workload = verdicts.min_by_key(|verdict| verdict.healthy).unwrap_or_default();
    let traits = Vec::from_iter(component.traits.iter().map(|used| status_of(used, &made_by(&used.label()))));
    let mut messages = std::iter::once(&workload).chain(&traits).map(|each| &each.message);
    let kind = component.workload.definition.as_ref().and_then(|defined| defined.type_name.as_ref());
    ServiceStatus {
        name: component.name.clone(),
        workload_definition: json!({"apiVersion": kind.map(|it| it.api_version()).unwrap_or_default(), "kind": kind.map_or("", |it| &it.kind)}),
        healthy: workload.healthy && traits.iter().all(|each| each.healthy),
        workload_healthy: workload.healthy,
        message: messages.find(|message| !message.is_empty()).cloned().unwrap_or_default(),
        details: workload.details,
        traits,
        ..ServiceStatus::default()
    }
}

fn judge_use(used: &TemplateUse, objects: &[&LiveOutput], context: &Value) -> TraitStatus {
    let mut status = TraitStatus { r#type: used.label(), healthy: true, ..TraitStatus::default() };
    if let Some(missing) = objects.iter().find(|each| each.live.is_none()) {
        return TraitStatus { healthy: false, message: format!("the {} is not there", missing.reference), ..status };
    }
    let Some(definition) = &used.definition else { return status };
    let main = objects.iter().find(|each| each.origin.is_none()).and_then(|each| each.live.as_deref());
    if let Some(configuration) = main.filter(|_| definition.render_settings.terraform.is_some()) {
        let message = text(configuration, "/status/apply/message").to_owned();
        return TraitStatus { healthy: text(configuration, "/status/apply/state") == "Available", message, ..status };
    }
    let rules = &definition.status_rules;
    let details = definition.render_settings.details.as_deref();
    // KubeVela runs no rule for the workload of a component whose trait manages that.
    let is_withheld = main.is_none() && definition.role == crate::resolve::Role::Workload;
    if is_withheld || (rules.is_empty() && details.is_none()) {
        return status;
    }
    let mut context = context.clone();
    let keyed =
        objects.iter().filter_map(|each| Some((each.origin.as_ref()?.1.clone(), Value::clone(each.live.as_ref()?))));
    set_field(&mut context, "outputs", Some(keyed.collect::<serde_json::Map<_, _>>().into()));
    set_field(&mut context, "output", main.cloned());
    let parameter = used.properties.value.clone().unwrap_or_else(|| Arc::new(json!({})));
    set_field(&mut context, PARAMETER, Some(Value::clone(&parameter)));
    make_whole_numbers_integers(&mut context);
    let mut rule = Rule { context: Arc::new(context), parameter };

    let details = details.and_then(|details| rule.details(details)).unwrap_or_default();
    status.details = details.published;
    rule.set_status(json!({"details": details.values}));
    if let Some(policy) = &rules.health_policy {
        status.healthy = rule.result(policy, "isHealth") == Some(Value::Bool(true));
    }
    rule.set_status(json!({"details": details.values, "healthy": status.healthy}));
    let message = rules.custom_status.as_ref().and_then(|custom| rule.result(custom, "message"));
    status.message =
        message.as_ref().and_then(Value::as_str).unwrap_or_default().chars().take(MAX_MESSAGE_CHARS).collect();
    status
}

#[derive(Default)]
struct Details {
    /// What the status shows.
    published: BTreeMap<String, String>,
    /// What the other rules see. These keep their types, and include the names that start with `$`.
    values: serde_json::Map<String, Value>,
}

fn detail_text(value: Option<&Value>) -> String {
    let text = match value {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(all)) => format!("[{}]", Vec::from_iter(all.iter().map(Value::to_string)).join(", ")),
        Some(other) => other.to_string(),
        None => "_|_".to_owned(),
    };
    text.chars().take(MAX_MESSAGE_CHARS).collect()
}

struct Rule {
    context: Arc<Value>,
    parameter: Arc<Value>,
}

impl Rule {
    fn set_status(&mut self, status: Value) {
        set_field(Arc::make_mut(&mut self.context), "status", Some(status));
    }

    fn run<T>(&self, rule: &Template, read: impl for<'a> FnOnce(cue::Value<'a>) -> Option<T>) -> Option<T> {
        let program = rule.program().ok()?;
        cue::evaluate(Dialect::KubeVela, &mut Budget::new(MAX_STEPS).with_bytes(MAX_BYTES), |evaluator| {
            let [parameter, context] =
                [&self.parameter, &self.context].map(|json| evaluator.json(json.clone(), None).ok());
            read(evaluator.run(program, &[(PARAMETER, parameter?), ("context", context?)]).ok()?)
        })
    }

    fn result(&self, rule: &Template, field: &str) -> Option<Value> {
        self.run(rule, |value| Some(value.field(field).ok()??.export().ok()?.value))
    }

    fn details(&self, rule: &Template) -> Option<Details> {
        self.run(rule, |value| {
            let mut details = Details::default();
            for (name, field) in value.fields().ok()?? {
                let is_private =
                    field.directives().iter().any(|each| each.starts_with("@local") || each.starts_with("@private"));
                let is_variable = name.starts_with('$');
                if name.len() > MAX_DETAIL_NAME_BYTES
                    || [PARAMETER, "context"].contains(&name)
                    || (is_private && !is_variable)
                {
                    continue;
                }
                let exported = field.export().ok().map(|exported| exported.value);
                if !is_variable {
                    details.published.insert(name.to_owned(), detail_text(exported.as_ref()));
                }
                details.values.extend(exported.map(|exported| (name.to_owned(), exported)));
            }
            Some(details)
        })
    }
}
