//! Evaluates a config template, which `vela config-template apply` stores in a ConfigMap.

use std::sync::Arc;

use machinery::json::{items, text};
use machinery::metadata::{self, annotation, set_field};
use oam::render::{label, mark};
use oam::workflow::{StepError, StepTemplate};
use serde_json::{Value, json};

use super::SENSITIVE;

const SCOPE_LABEL: &str = "config.oam.dev/scope";
const TEMPLATE_NAMESPACE: &str = "config.oam.dev/template-namespace";
/// A config template has its `parameter` one level down, where that name hides the one that we give.
const PASS_PROPERTIES: &str = "\n_givenProperties: parameter\ntemplate: parameter: _givenProperties\n";

/// The objects of a config.
#[derive(Debug)]
pub(super) struct Made {
    pub secret: Value,
    pub others: Vec<Value>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum TemplateError {
    #[error(transparent)]
    Evaluation(#[from] StepError),
    #[error("it uses {0}, which this controller does not run in a config template")]
    Unsupported(String),
    #[error("it refuses the config: {0}")]
    Refused(String),
    #[error("its {0} must be a struct")]
    NotAStruct(&'static str),
}

pub(super) fn render(stored: &Value, name: &str, properties: &Value, context: Value) -> Result<Made, TemplateError> {
    let source = text(stored, "/data/template").to_owned() + PASS_PROPERTIES;
    let mut template = StepTemplate::new(&source, properties.clone(), Arc::new(context))?;
    template.output("template.parameter")?;
    if let Some(call) = template.next_call()? {
        return Err(TemplateError::Unsupported(call.name));
    }
    let fields = template.output("[for name, _ in template {name}]")?;
    let has = |field: &str| items(&fields, "").iter().any(|each| each == field);
    if has("nacos") {
        return Err(TemplateError::Unsupported("nacos".to_owned()));
    }
    let mut evaluate = |field: &'static str| {
        let value = if has(field) { template.output(&format!("template.{field}"))? } else { json!({}) };
        Some(value).filter(Value::is_object).ok_or(TemplateError::NotAStruct(field))
    };
    let validation = evaluate("validation")?;
    if let Some(message) = Some(text(&validation, "/$returns/message")).filter(|it| !it.is_empty()) {
        return Err(TemplateError::Refused(message.to_owned()));
    }
    let mut secret = evaluate("output")?;
    if text(&secret, "/type").is_empty() {
        set_field(&mut secret, "type", Some(format!("/{name}").into()));
    }
    mark(&mut secret, "labels", SCOPE_LABEL, label(stored, SCOPE_LABEL).unwrap_or_default());
    mark(&mut secret, "annotations", SENSITIVE, &(annotation(stored, SENSITIVE) == Some("true")).to_string());
    mark(&mut secret, "annotations", TEMPLATE_NAMESPACE, metadata::text(stored, "namespace"));
    let outputs = evaluate("outputs")?;
    Ok(Made { secret, others: outputs.as_object().into_iter().flat_map(|all| all.values().cloned()).collect() })
}
