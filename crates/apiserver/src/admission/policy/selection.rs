//! Which policies, bindings and params a write calls for. Validating and mutating policies choose alike.

use std::sync::Arc;

use cel::{Inputs, Program, Variables};
use cluster::Mirror;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicyBindingSpec, ValidatingAdmissionPolicySpec,
};
use machinery::status::ApiError;

use super::params::{KindName, Param, ParamError, ParamKind, ParamRef, Params};
use crate::admission::cel_engine::EngineError;
use crate::admission::conditions::{ConditionError, Conditions, FailurePolicy};
use crate::admission::matching::Matcher;
use crate::admission::pending_write::PendingWrite;

/// Why a policy cannot be evaluated for a write. Its `failurePolicy` decides what follows.
#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    /// The write's namespace or a selector cannot be read.
    #[error("{}", .0.message)]
    Lookup(ApiError),
    #[error(transparent)]
    Param(#[from] ParamError),
    #[error(transparent)]
    Conditions(#[from] ConditionError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Evaluation(#[from] cel::Error),
    #[error(
        "valueExpression '{expression}' resulted in unsupported return type: {found}. Return type must be either \
         string or null."
    )]
    AnnotationType { expression: String, found: &'static str },
}

/// The cluster's policies of one kind. `Body` is what such a policy does to a write that it matches.
pub struct PolicySource<Body> {
    pub policies: Mirror<Policy<Body>>,
    pub bindings: Mirror<Binding>,
}

pub struct Policy<Body> {
    pub name: String,
    pub body: Arc<Body>,
    matcher: Matcher,
    param_kind: Option<KindName>,
    on_failure: FailurePolicy,
    conditions: Conditions,
    variables: Arc<Variables>,
}

pub struct Binding {
    pub name: String,
    /// The binding of a mutating policy has no actions.
    pub actions: Vec<String>,
    policy: String,
    matcher: Matcher,
    param_ref: Option<ParamRef>,
}

/// One run of a policy.
pub struct Invocation<'a, Body> {
    pub policy: Arc<Policy<Body>>,
    pub binding: Arc<Binding>,
    pub param: Option<Param>,
    /// The version in which the policy sees the object.
    pub version: &'a str,
}

/// A policy that matches a write but cannot run, because of the policy itself or of one binding.
pub struct Misconfigured<Body> {
    pub policy: Arc<Policy<Body>>,
    pub binding: Option<Arc<Binding>>,
    pub why: String,
}

pub type Selected<'a, Body> = Result<Invocation<'a, Body>, Misconfigured<Body>>;

impl<Body> Policy<Body> {
    /// Reads only the fields of `spec` that both kinds of policy have.
    pub fn compile(name: String, spec: ValidatingAdmissionPolicySpec, body: Body) -> Self {
        let variables = spec.variables.into_iter().flatten();
        Policy {
            name,
            body: Arc::new(body),
            matcher: spec.match_constraints.unwrap_or_default().into(),
            param_kind: spec.param_kind.map(KindName::from),
            on_failure: spec.failure_policy.into(),
            conditions: spec.match_conditions.into(),
            variables: Arc::new(variables.map(|each| (each.name.into(), Program::compile(each.expression))).collect()),
        }
    }

    /// Whether the policy's `failurePolicy` lets the write go on after this error, which is then logged.
    pub fn ignores(&self, binding: Option<&Binding>, error: &str) -> bool {
        let is_ignored = self.on_failure == FailurePolicy::Ignore;
        if is_ignored {
            let binding = binding.map(|binding| &binding.name);
            tracing::warn!(policy = self.name, binding, error, "a policy failed, and its failurePolicy is Ignore");
        }
        is_ignored
    }
}

impl Binding {
    pub fn compile(name: String, spec: ValidatingAdmissionPolicyBindingSpec) -> Option<Binding> {
        Some(Binding {
            name,
            actions: spec.validation_actions.unwrap_or_default(),
            policy: spec.policy_name?,
            matcher: spec.match_resources.unwrap_or_default().into(),
            param_ref: spec.param_ref.map(ParamRef::from),
        })
    }

    /// Returns one entry for each run that the binding calls for.
    async fn params_for(
        &self,
        pending: &PendingWrite<'_>,
        kind: Option<&ParamKind>,
        params: &Params,
    ) -> Result<Vec<Option<Param>>, PolicyError> {
        if self.matcher.version(pending.write).is_none()
            || !self.matcher.selects(pending).await.map_err(PolicyError::Lookup)?
        {
            return Ok(Vec::new());
        }
        let Some((kind, reference)) = kind.zip(self.param_ref.as_ref()) else { return Ok(vec![None]) };
        let found = params.collect(kind, reference, pending.write.namespace).await?;
        Ok(found.into_iter().map(Some).collect())
    }
}

impl<Body: Send + Sync + 'static> PolicySource<Body> {
    pub fn is_loaded(&self) -> bool {
        self.policies.is_loaded() && self.bindings.is_loaded()
    }

    /// Returns the invocations for a write, in the order of the policies' names, then of the bindings' and then of the
    /// params'.
    pub async fn select<'a>(&self, pending: &PendingWrite<'a>, params: &Params) -> Vec<Selected<'a, Body>> {
        let policies = self.policies.all();
        let matching = policies.values().filter_map(|policy| Some((policy, policy.matcher.version(pending.write)?)));
        let mut selected = Vec::new();
        for (policy, version) in matching.collect::<Vec<_>>() {
            match Box::pin(self.select_bindings(policy, version, pending, params)).await {
                Ok(more) => selected.extend(more),
                Err(why) => {
                    let why = format!("failed to configure policy: {why}");
                    selected.push(Err(Misconfigured { policy: policy.clone(), binding: None, why }));
                }
            }
        }
        selected
    }

    async fn select_bindings<'a>(
        &self,
        policy: &Arc<Policy<Body>>,
        version: &'a str,
        pending: &PendingWrite<'a>,
        params: &Params,
    ) -> Result<Vec<Selected<'a, Body>>, PolicyError> {
        let bindings = self.bindings.all();
        let bindings: Vec<_> = bindings.values().filter(|binding| binding.policy == policy.name).collect();
        if bindings.is_empty() || !policy.matcher.selects(pending).await.map_err(PolicyError::Lookup)? {
            return Ok(Vec::new());
        }
        let kind = match &policy.param_kind {
            Some(name) => Some(params.kind(name).await?),
            None => None,
        };
        let mut selected = Vec::new();
        for binding in bindings {
            match binding.params_for(pending, kind.as_deref(), params).await {
                Ok(found) => {
                    let invocation =
                        |param| Ok(Invocation { policy: policy.clone(), binding: binding.clone(), param, version });
                    selected.extend(found.into_iter().map(invocation));
                }
                Err(why) => {
                    let why = format!("failed to configure binding: {why}");
                    selected.push(Err(Misconfigured { policy: policy.clone(), binding: Some(binding.clone()), why }));
                }
            }
        }
        Ok(selected)
    }
}

impl<'a, Body> Invocation<'a, Body> {
    pub async fn conditions_hold(&self, pending: &PendingWrite<'a>) -> Result<bool, PolicyError> {
        let conditions = &self.policy.conditions;
        if conditions.is_empty() {
            return Ok(true);
        }
        // Kubernetes gives match conditions no `namespaceObject`.
        Ok(conditions.hold(&pending.services.cel, &self.inputs_without_namespace(pending)).await?)
    }

    /// Returns the inputs for the policy's validations or mutations.
    pub async fn inputs(&self, pending: &PendingWrite<'a>) -> Result<Inputs, PolicyError> {
        let mut inputs = self.inputs_without_namespace(pending);
        if !pending.write.namespace.is_empty() {
            let namespace = pending.services.namespaces.get(pending.write.namespace).await;
            inputs.namespace = namespace.map_err(PolicyError::Lookup)?.object.clone();
        }
        Ok(inputs)
    }

    fn inputs_without_namespace(&self, pending: &PendingWrite<'a>) -> Inputs {
        Inputs {
            params: self.param.as_ref().map(|param| param.object.clone()).unwrap_or_default(),
            variables: self.policy.variables.clone(),
            ..pending.view(self.version).inputs().clone()
        }
    }
}
