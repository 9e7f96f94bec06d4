//! Checks one rendered object against the schema of its kind, and points each fault at what the user wrote.

use std::sync::Arc;

use machinery::budget::Budget;
use machinery::field::{Diagnostic, FieldPath, Reason, Step, shorten};
use machinery::json::kind_of;
use machinery::json_schema::{Finding, FindingKind};
use machinery::kinds::{Kinds, ServedKind};
use serde_json::Value;

use crate::render::Reference;
use crate::render::application::RenderedObject;
use crate::resolve::{Problem, Severity, schema_steps};

#[derive(Default)]
pub struct SchemaCheck {
    /// Whether the object's kind has a schema that it could be checked against.
    pub is_checked: bool,
    pub problems: Vec<Problem>,
    pub served: Option<Arc<ServedKind>>,
}

/// Checks an object. One that goes to another cluster only gets warnings, since that cluster's kinds may differ.
pub fn check(object: &RenderedObject, kinds: &dyn Kinds, budget: &mut Budget) -> SchemaCheck {
    let api_version = object.value.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
    let kind = kind_of(&object.value);
    if api_version.is_empty() || kind.is_empty() {
        return SchemaCheck::default();
    }
    let Ok(served) = kinds.kinds(api_version) else { return SchemaCheck::default() };
    let Some(served) = served.iter().find(|served| served.kind == kind) else {
        let (group, version) = machinery::kinds::split_api_version(api_version);
        let is_missing = object.is_local && kinds.why_incomplete(group, Some(version)).is_none();
        let place = object.origin_of(&[Step::Field("apiVersion".to_owned())]).unwrap_or_else(|| object.maker());
        let why = format_args!("the cluster serves no {} in {}", shorten(kind), shorten(api_version));
        let problem = Problem::new(Severity::Warning, Diagnostic::at(Reason::NotFound, &place, why));
        return SchemaCheck {
            is_checked: false,
            problems: Vec::from_iter(is_missing.then_some(problem)),
            served: None,
        };
    };

    let findings = budget
        .capped(schema_steps(&object.value), |budget| served.schema.check(&object.value, &object.unknown, budget));
    let Ok(Some(findings)) = findings else { return SchemaCheck::default() };
    let problems =
        findings.into_iter().filter(|finding| !is_about_status(finding)).map(|finding| problem_of(object, finding));
    SchemaCheck { is_checked: true, problems: problems.collect(), served: Some(served.clone()) }
}

/// Most kinds ignore a status, and generated manifests are full of empty ones.
pub fn is_about_status(finding: &Finding) -> bool {
    matches!(finding.at.first(), Some(Step::Field(name)) if name == "status")
}

/// Replaces a message that may quote a Secret's value, because it ends up in the logs of CI jobs.
pub fn safe_message<'m>(object: &Value, at: &[Step], message: &'m str) -> &'m str {
    let is_data = matches!(at, [Step::Field(top), _] if top == "data" || top == "stringData");
    if is_data && kind_of(object) == "Secret" { "must be a string" } else { message }
}

fn problem_of(object: &RenderedObject, Finding { at, flaw, message }: Finding) -> Problem {
    let origin = object.origin_of(&at);
    let (severity, reason) = match flaw {
        // Kubernetes drops an unknown field. That makes a property one without effect, and is harmless in a template.
        FindingKind::Undeclared if origin.is_some() && object.is_local => (Severity::Undeclared, Reason::Forbidden),
        FindingKind::Misspelt if origin.is_some() && object.is_local => (Severity::Misspelt, Reason::Forbidden),
        FindingKind::Undeclared | FindingKind::Misspelt => (Severity::Warning, Reason::Warning),
        _ if !object.is_local => (Severity::Warning, Reason::Warning),
        FindingKind::Missing => (Severity::Unrunnable, Reason::Required),
        FindingKind::WrongType => (Severity::Unrunnable, Reason::TypeInvalid),
        FindingKind::Invalid => (Severity::Unrunnable, Reason::Invalid),
    };
    let place = match origin {
        Some(place) if flaw.is_undeclared() => place.key(),
        origin => origin.unwrap_or_else(|| object.maker()),
    };
    let message = safe_message(&object.value, &at, &message);
    let message =
        format_args!("{message} (in the {} at {})", Reference::to(&object.value), FieldPath::from(at.as_slice()));
    Problem::new(severity, Diagnostic::at(reason, &place, message))
}
