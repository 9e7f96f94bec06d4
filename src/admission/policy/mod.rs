//! ValidatingAdmissionPolicy and its bindings.

mod mutating;
mod params;
mod rules;

use std::sync::Arc;

use http::StatusCode;
use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use self::mutating::MutatingPolicies;
use self::params::{KindName, ParamKind, ParamRef, Params};
use self::rules::{Finding, Rules};
use super::Operation;
use super::cel::{Inputs, Outcome, Program, Val, Variables};
use super::conditions::{Conditions, FailurePolicy};
use super::matching::Criteria;
use super::subject::Subject;
use crate::cluster::Mirror;
use crate::machinery::status::ApiError;

const MAX_ANNOTATION_BYTES: usize = 10 << 10;

pub struct Policies {
    validating: Source,
    mutating: MutatingPolicies,
    params: Params,
}

struct Source {
    policies: Mirror<Policy>,
    bindings: Mirror<Binding>,
}

struct Policy {
    kind: &'static str,
    name: String,
    criteria: Criteria,
    param_kind: Option<KindName>,
    on_failure: FailurePolicy,
    conditions: Conditions,
    variables: Arc<Variables>,
    /// `None` for a kind that we cannot apply.
    rules: Option<Arc<Rules>>,
}

struct Binding {
    name: String,
    policy: String,
    criteria: Criteria,
    param_ref: Option<ParamRef>,
    actions: Vec<String>,
}

impl Policy {
    fn compile(policy: ValidatingAdmissionPolicy) -> Option<Policy> {
        let (name, spec) = (policy.name_any(), policy.spec?);
        let variables = spec.variables.into_iter().flatten();
        Some(Policy {
            kind: "ValidatingAdmissionPolicy",
            name,
            criteria: spec.match_constraints.unwrap_or_default().into(),
            param_kind: spec.param_kind.map(KindName::from),
            on_failure: spec.failure_policy.into(),
            conditions: spec.match_conditions.into(),
            variables: Arc::new(variables.map(|each| (each.name.into(), Program::compile(each.expression))).collect()),
            rules: Some(Arc::new(Rules::compile(spec.validations, spec.audit_annotations))),
        })
    }

    async fn evaluate<'a>(&self, subject: &Subject<'a>, version: &'a str, params: Val) -> Outcome<Vec<Finding>> {
        let services = subject.services;
        let mut inputs = Inputs { params, variables: self.variables.clone(), ..subject.view(version).inputs().clone() };
        if !self.conditions.is_empty() && !self.conditions.hold(&services.cel, &inputs).await? {
            return Ok(Vec::new());
        }
        // Kubernetes keeps the namespace from match conditions.
        if !subject.write.namespace.is_empty() {
            let namespace = services.namespaces.get(subject.write.namespace).await;
            inputs.namespace = namespace.map_err(|error| error.message)?.object.clone();
        }
        let rules = self.rules.clone().ok_or("this kind of policy is not supported by this API server")?;
        services.cel.run(&inputs, move |evaluator| rules.evaluate(evaluator)).await
    }
}

impl Binding {
    fn compile(binding: ValidatingAdmissionPolicyBinding) -> Option<Binding> {
        let (name, spec) = (binding.name_any(), binding.spec?);
        Some(Binding {
            name,
            policy: spec.policy_name?,
            criteria: spec.match_resources.unwrap_or_default().into(),
            param_ref: spec.param_ref.map(ParamRef::from),
            actions: spec.validation_actions.unwrap_or_default(),
        })
    }
}

impl Policies {
    pub fn start(client: &kube::Client, stop: &CancellationToken) -> Self {
        Policies {
            validating: Source {
                policies: Mirror::start(Api::all(client.clone()), None, Policy::compile, stop.clone()),
                bindings: Mirror::start(Api::all(client.clone()), None, Binding::compile, stop.clone()),
            },
            mutating: MutatingPolicies::start(client.clone(), stop),
            params: Params::start(client.clone(), stop.clone()),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.validating.policies.is_loaded() && self.validating.bindings.is_loaded() && self.mutating.is_loaded()
    }

    pub async fn validate(&self, subject: &Subject<'_>, warnings: &mut Vec<String>) -> Result<(), ApiError> {
        if let Some(mutating) = self.mutating.source().filter(|_| subject.write.operation != Operation::Delete) {
            self.apply_all(&mutating, subject, warnings).await?;
        }
        self.apply_all(&self.validating, subject, warnings).await
    }

    /// Every policy is evaluated, for its warnings and audit lines. The first denial is the answer.
    async fn apply_all(
        &self,
        source: &Source,
        subject: &Subject<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<(), ApiError> {
        let policies = source.policies.all();
        let matching = policies.values().filter_map(|policy| Some((policy, policy.criteria.version(subject.write)?)));
        let mut verdict = Ok(());
        for (policy, version) in matching.collect::<Vec<_>>() {
            let mut report = Report { subject, policy, warnings, verdict: &mut verdict };
            if let Err(why) = Box::pin(self.apply(source, &mut report, version)).await {
                report.broken(None, format!("failed to configure policy: {why}"));
            }
        }
        verdict
    }

    async fn apply<'a>(&self, source: &Source, report: &mut Report<'_, 'a>, version: &'a str) -> Outcome<()> {
        let Report { subject, policy, .. } = *report;
        let bindings = source.bindings.all();
        let bindings: Vec<_> = bindings.values().filter(|binding| binding.policy == policy.name).collect();
        if bindings.is_empty() || !policy.criteria.selects(subject).await.map_err(|error| error.message)? {
            return Ok(());
        }
        let kind = match &policy.param_kind {
            Some(name) => Some(self.params.kind(name).await?),
            None => None,
        };
        for binding in bindings {
            let all_params = self.params_of(binding, kind.as_deref(), subject).await.unwrap_or_else(|why| {
                report.broken(Some(binding), format!("failed to configure binding: {why}"));
                Vec::new()
            });
            for params in all_params {
                let findings = policy.evaluate(subject, version, params).await;
                for finding in findings.unwrap_or_else(|why| vec![Finding::Error(why)]) {
                    report.add(binding, finding);
                }
            }
        }
        Ok(())
    }

    /// One entry for each evaluation that the binding calls for.
    async fn params_of(&self, binding: &Binding, kind: Option<&ParamKind>, subject: &Subject<'_>) -> Outcome<Vec<Val>> {
        let criteria = &binding.criteria;
        if criteria.version(subject.write).is_none()
            || !criteria.selects(subject).await.map_err(|error| error.message)?
        {
            return Ok(Vec::new());
        }
        match kind.zip(binding.param_ref.as_ref()) {
            Some((kind, reference)) => self.params.collect(kind, reference, subject.write.namespace).await,
            None => Ok(vec![Val::Null]),
        }
    }
}

/// Turns what one policy finds into denials, warnings and log lines.
struct Report<'r, 'a> {
    subject: &'r Subject<'a>,
    policy: &'r Policy,
    warnings: &'r mut Vec<String>,
    verdict: &'r mut Result<(), ApiError>,
}

impl Report<'_, '_> {
    fn add(&mut self, binding: &Binding, finding: Finding) {
        match finding {
            Finding::Violation { message, reason } => self.act(binding, &message, reason.as_deref()),
            Finding::Error(why) if self.is_ignored(Some(binding), &why) => {}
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
        if !self.is_ignored(binding, &why) {
            self.deny(binding, &why, None);
        }
    }

    fn is_ignored(&self, binding: Option<&Binding>, error: &str) -> bool {
        let is_ignored = self.policy.on_failure == FailurePolicy::Ignore;
        if is_ignored {
            let (policy, binding) = (&self.policy.name, binding.map(|binding| &binding.name));
            tracing::warn!(policy, binding, error, "a policy failed, and its failurePolicy is Ignore");
        }
        is_ignored
    }

    fn deny(&mut self, binding: Option<&Binding>, why: &str, reason: Option<&str>) {
        if self.verdict.is_err() {
            return;
        }
        let binding = binding.map(|binding| format!(" with binding '{}'", binding.name)).unwrap_or_default();
        let message = format!("{} '{}'{binding} denied request: {why}", self.policy.kind, self.policy.name);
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

/// We keep no audit log, so an audit annotation is a log line.
pub fn log_annotation(source: &str, key: &str, value: &str) {
    let value = value.split_at(value.floor_char_boundary(MAX_ANNOTATION_BYTES)).0;
    tracing::info!(key = format!("{source}/{key}"), value, "audit annotation");
}
