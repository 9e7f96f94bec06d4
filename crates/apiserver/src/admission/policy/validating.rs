//! ValidatingAdmissionPolicy: turns what the policies find into denials, warnings and log lines.

use cluster::Mirror;
use http::StatusCode;
use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use kube::{Api, ResourceExt};
use machinery::status::ApiError;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::log_annotation;
use super::params::Params;
use super::rules::{PolicyDecision, Rules};
use super::selection::{Binding, Invocation, Misconfigured, Policy, PolicyError, PolicySource};
use crate::admission::pending_write::PendingWrite;

pub fn follow(client: &kube::Client, stop: &CancellationToken) -> PolicySource<Rules> {
    let policy = |policy: ValidatingAdmissionPolicy| {
        let name = policy.name_any();
        let mut spec = policy.spec?;
        let rules = Rules::compile(spec.validations.take(), spec.audit_annotations.take());
        Some(Policy::compile(name, spec, rules))
    };
    let binding = |binding: ValidatingAdmissionPolicyBinding| Binding::compile(binding.name_any(), binding.spec?);
    PolicySource {
        policies: Mirror::start(Api::all(client.clone()), None, policy, stop.clone()),
        bindings: Mirror::start(Api::all(client.clone()), None, binding, stop.clone()),
    }
}

/// Every policy is evaluated, for its warnings and audit lines. The first denial is the answer.
pub async fn validate(
    source: &PolicySource<Rules>,
    params: &Params,
    pending: &PendingWrite<'_>,
    warnings: &mut Vec<String>,
) -> Result<(), ApiError> {
    let mut verdict = Ok(());
    for selected in source.select(pending, params).await {
        match selected {
            Ok(invocation) => {
                let decisions = Box::pin(evaluate(&invocation, pending)).await;
                let mut reporter = Reporter { pending, policy: &invocation.policy, warnings, verdict: &mut verdict };
                for decision in decisions.unwrap_or_else(|why| vec![PolicyDecision::Error(why)]) {
                    reporter.add(&invocation.binding, decision);
                }
            }
            Err(Misconfigured { policy, binding, why }) => {
                Reporter { pending, policy: &policy, warnings, verdict: &mut verdict }
                    .add_error(binding.as_deref(), why);
            }
        }
    }
    verdict
}

async fn evaluate<'a>(
    invocation: &Invocation<'a, Rules>,
    pending: &PendingWrite<'a>,
) -> Result<Vec<PolicyDecision>, PolicyError> {
    if !invocation.conditions_hold(pending).await? {
        return Ok(Vec::new());
    }
    let inputs = invocation.inputs(pending).await?;
    let rules = invocation.policy.body.clone();
    Ok(pending.services.cel.run(&inputs, move |evaluator| rules.evaluate(evaluator)).await?)
}

/// Turns the decisions of one policy into warnings, log lines and the verdict.
struct Reporter<'r, 'a> {
    pending: &'r PendingWrite<'a>,
    policy: &'r Policy<Rules>,
    warnings: &'r mut Vec<String>,
    verdict: &'r mut Result<(), ApiError>,
}

impl Reporter<'_, '_> {
    fn add(&mut self, binding: &Binding, decision: PolicyDecision) {
        match decision {
            PolicyDecision::Violation { message, reason } => self.apply_actions(binding, &message, reason.as_deref()),
            PolicyDecision::Error(error) => {
                let why = error.to_string();
                if !self.policy.ignores(Some(binding), &why) {
                    self.apply_actions(binding, &why, None);
                }
            }
            PolicyDecision::Annotation { key, value } => log_annotation(&self.policy.name, &key, &value),
            PolicyDecision::AnnotationError(error) => self.add_error(Some(binding), error.to_string()),
        }
    }

    fn apply_actions(&mut self, binding: &Binding, message: &str, reason: Option<&str>) {
        let policy = &self.policy.name;
        let name = &binding.name;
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

    /// As in Kubernetes, a failure outside the validations denies the write, whatever the binding's actions are.
    fn add_error(&mut self, binding: Option<&Binding>, why: String) {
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
        let resource = self.pending.write.resource;
        let name = self.pending.write.name;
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
