//! ValidatingAdmissionPolicy: turns what the policies find into denials, warnings and log lines.

use cel::Outcome;
use cluster::Mirror;
use http::StatusCode;
use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use kube::{Api, ResourceExt};
use machinery::status::ApiError;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::log_annotation;
use super::params::Params;
use super::rules::{Finding, Rules};
use super::selection::{Binding, Invocation, Misconfigured, Policy, Source};
use crate::admission::subject::Subject;

pub fn follow(client: &kube::Client, stop: &CancellationToken) -> Source<Rules> {
    let policy = |policy: ValidatingAdmissionPolicy| {
        let name = policy.name_any();
        let mut spec = policy.spec?;
        let rules = Rules::compile(spec.validations.take(), spec.audit_annotations.take());
        Some(Policy::compile(name, spec, rules))
    };
    let binding = |binding: ValidatingAdmissionPolicyBinding| Binding::compile(binding.name_any(), binding.spec?);
    Source {
        policies: Mirror::start(Api::all(client.clone()), None, policy, stop.clone()),
        bindings: Mirror::start(Api::all(client.clone()), None, binding, stop.clone()),
    }
}

/// Every policy is evaluated, for its warnings and audit lines. The first denial is the answer.
pub async fn validate(
    source: &Source<Rules>,
    params: &Params,
    subject: &Subject<'_>,
    warnings: &mut Vec<String>,
) -> Result<(), ApiError> {
    let mut verdict = Ok(());
    for selected in source.select(subject, params).await {
        match selected {
            Ok(invocation) => {
                let findings = Box::pin(evaluate(&invocation, subject)).await;
                let mut report = Report { subject, policy: &invocation.policy, warnings, verdict: &mut verdict };
                for finding in findings.unwrap_or_else(|why| vec![Finding::Error(why)]) {
                    report.add(&invocation.binding, finding);
                }
            }
            Err(Misconfigured { policy, binding, why }) => {
                Report { subject, policy: &policy, warnings, verdict: &mut verdict }.broken(binding.as_deref(), why);
            }
        }
    }
    verdict
}

async fn evaluate<'a>(invocation: &Invocation<'a, Rules>, subject: &Subject<'a>) -> Outcome<Vec<Finding>> {
    if !invocation.conditions_hold(subject).await? {
        return Ok(Vec::new());
    }
    let inputs = invocation.inputs(subject).await?;
    let rules = invocation.policy.body.clone();
    subject.services.cel.run(&inputs, move |evaluator| rules.evaluate(evaluator)).await
}

/// Where the findings of one policy go.
struct Report<'r, 'a> {
    subject: &'r Subject<'a>,
    policy: &'r Policy<Rules>,
    warnings: &'r mut Vec<String>,
    verdict: &'r mut Result<(), ApiError>,
}

impl Report<'_, '_> {
    fn add(&mut self, binding: &Binding, finding: Finding) {
        match finding {
            Finding::Violation { message, reason } => self.act(binding, &message, reason.as_deref()),
            Finding::Error(why) if self.policy.ignores(Some(binding), &why) => {}
            Finding::Error(why) => self.act(binding, &why, None),
            Finding::Annotation { key, value } => log_annotation(&self.policy.name, &key, &value),
            Finding::AnnotationError(why) => self.broken(Some(binding), why),
        }
    }

    fn act(&mut self, binding: &Binding, message: &str, reason: Option<&str>) {
        let (policy, name) = (&self.policy.name, &binding.name);
        for action in &binding.actions {
            match action.as_str() {
                "Warn" => self.warnings.push(format!(
                    "Validation failed for ValidatingAdmissionPolicy '{policy}' with binding '{name}': {message}"
                )),
                "Audit" => tracing::info!(policy, binding = name, failure = message, "a policy's validation failed"),
                _ => self.deny(Some(binding), message, reason),
            }
        }
    }

    /// As in Kubernetes, a failure outside the validations denies whatever the binding's actions are.
    fn broken(&mut self, binding: Option<&Binding>, why: String) {
        if !self.policy.ignores(binding, &why) {
            self.deny(binding, &why, None);
        }
    }

    fn deny(&mut self, binding: Option<&Binding>, why: &str, reason: Option<&str>) {
        if self.verdict.is_err() {
            return;
        }
        let binding = binding.map(|binding| format!(" with binding '{}'", binding.name)).unwrap_or_default();
        let message = format!("ValidatingAdmissionPolicy '{}'{binding} denied request: {why}", self.policy.name);
        let (resource, name) = (self.subject.write.resource, self.subject.write.name);
        let mut error = ApiError::forbidden(resource, name, &message);
        error.reason = reason.unwrap_or("Invalid").to_owned().into();
        error.code = match reason {
            Some("Unauthorized") => StatusCode::UNAUTHORIZED,
            Some("Forbidden") => StatusCode::FORBIDDEN,
            Some("RequestEntityTooLarge") => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        // kubectl shows a 422's causes, not its message. This cause has no reason, unlike all of our own.
        let details =
            json!({"name": name, "group": resource.group, "kind": resource.name, "causes": [{"message": message}]});
        error.details_mut().verbatim = Some(details);
        *self.verdict = Err(error);
    }
}
