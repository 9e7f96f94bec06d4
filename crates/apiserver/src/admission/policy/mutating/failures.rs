//! The failures of mutating policies that refuse a write, and the refusal that kube-apiserver makes of them.

use machinery::status::ApiError;
use serde_json::{Value, json};

use super::patches::Mutations;
use crate::admission::Attributes;
use crate::admission::policy::selection::{Binding, Invocation, Misconfigured, Policy};

/// A policy fails once for each mutation, binding and param, and each message may quote an expression.
const MAX_CAUSES: usize = 32;

#[derive(Default)]
pub struct Failures(Vec<Failure>);

struct Failure {
    reason: &'static str,
    message: String,
}

impl Failures {
    pub fn add(&mut self, invocation: &Invocation<'_, Mutations>, why: &str) {
        self.record("Invalid", &invocation.policy, Some(&invocation.binding), why);
    }

    pub fn add_misconfigured(&mut self, misconfigured: &Misconfigured<Mutations>) {
        self.record("Forbidden", &misconfigured.policy, misconfigured.binding.as_deref(), &misconfigured.why);
    }

    fn record(&mut self, reason: &'static str, policy: &Policy<Mutations>, binding: Option<&Binding>, why: &str) {
        if policy.ignores(binding, why) || self.0.len() >= MAX_CAUSES {
            return;
        }
        let message = match binding {
            Some(binding) => format!("policy '{}' with binding '{}' denied request: {why}", policy.name, binding.name),
            None => format!("policy {:?} denied request: {why}", policy.name),
        };
        self.0.push(Failure { reason, message });
    }

    /// Refuses the write if any policy failed. The refusal is a 403 with the reason and message of the first failure,
    /// and every failure as a cause.
    pub fn into_verdict(self, write: &Attributes<'_>) -> Result<(), ApiError> {
        let Some(first) = self.0.first() else { return Ok(()) };
        let mut error = ApiError::new(http::StatusCode::FORBIDDEN, first.reason, &first.message);
        let causes: Vec<Value> = self.0.iter().map(|failure| json!({"message": failure.message})).collect();
        let details =
            json!({"name": write.name, "group": write.resource.group, "kind": write.resource.name, "causes": causes});
        error.details_mut().verbatim = Some(details);
        Err(error)
    }
}
