//! MutatingAdmissionPolicy: runs the policies that a write matches, one after another.

mod failures;
mod patches;
mod served;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use machinery::status::ApiError;
use serde_json::Value;

pub use self::served::MutatingPolicies;

use self::failures::Failures;
use self::patches::{Mutation, MutationError, Mutations};
use super::params::Params;
use super::selection::{Invocation, PolicySource};
use crate::admission::mutation::{MutationTarget, Round, accept_patched};
use crate::admission::pending_write::PendingWrite;
use crate::admission::{Attributes, Services};

/// The state of one write across both rounds of mutating policies.
pub struct PolicyRounds<'a> {
    /// There is no source if the cluster does not serve MutatingAdmissionPolicy.
    source: Option<Arc<PolicySource<Mutations>>>,
    params: &'a Params,
    write: &'a Attributes<'a>,
    services: &'a Services,
    to_reinvoke: HashSet<InvocationKey>,
    have_mutated: bool,
}

/// Identifies an invocation from one round to the next. A binding names its policy.
#[derive(PartialEq, Eq, Hash)]
struct InvocationKey {
    binding: String,
    param: Option<Arc<str>>,
}

impl InvocationKey {
    fn of(invocation: &Invocation<'_, Mutations>) -> Self {
        let param = invocation.param.as_ref().map(|param| param.name.clone());
        InvocationKey { binding: invocation.binding.name.clone(), param }
    }
}

impl<'a> PolicyRounds<'a> {
    pub(super) fn new(
        source: Option<Arc<PolicySource<Mutations>>>,
        params: &'a Params,
        write: &'a Attributes<'a>,
        services: &'a Services,
    ) -> Self {
        PolicyRounds { source, params, write, services, to_reinvoke: HashSet::new(), have_mutated: false }
    }

    /// Whether any mutation has been applied, even one that changed nothing.
    pub fn have_mutated(&self) -> bool {
        self.have_mutated
    }

    /// Selectors see the object as the round finds it. Match conditions and mutations see each earlier change.
    pub async fn run(&mut self, round: Round, target: &mut MutationTarget<'_>) -> Result<(), ApiError> {
        let Some(source) = &self.source else { return Ok(()) };
        // A delete has no object to mutate.
        let Some(original) = target.object() else { return Ok(()) };
        let selected = source.select(&PendingWrite::new(self.write, Some(original), self.services), self.params).await;

        let mut failures = Failures::default();
        let mut invocations = Vec::new();
        for each in selected {
            match each {
                Ok(invocation) => invocations.push(invocation),
                Err(misconfigured) => failures.add_misconfigured(&misconfigured),
            }
        }
        let mut object = Cow::Borrowed(original);
        for invocation in &invocations {
            Box::pin(self.invoke(invocation, round, &mut object, &mut failures)).await;
        }
        failures.into_verdict(self.write)?;

        if let Cow::Owned(mutated) = object
            && mutated != *original
        {
            target.replace(mutated);
        }
        Ok(())
    }

    async fn invoke(
        &mut self,
        invocation: &Invocation<'_, Mutations>,
        round: Round,
        object: &mut Cow<'_, Value>,
        failures: &mut Failures,
    ) {
        // As in Kubernetes, a condition that fails in the second round counts even if the policy is not run again.
        match invocation.conditions_hold(&PendingWrite::new(self.write, Some(object), self.services)).await {
            Ok(true) => {}
            Ok(false) => return,
            Err(why) => return failures.add(invocation, &why.to_string()),
        }
        let key = InvocationKey::of(invocation);
        if round == Round::Reinvocation && !self.to_reinvoke.contains(&key) {
            return;
        }
        let mutations = &invocation.policy.body;
        for mutation in &mutations.steps {
            match self.mutate(invocation, mutation.clone(), object).await {
                Ok(changed) => {
                    self.have_mutated = true;
                    if let Some(changed) = changed {
                        *object = Cow::Owned(changed);
                    }
                }
                // As in Kubernetes, the policy's other mutations still apply.
                Err(error) => failures.add(invocation, &error.to_string()),
            }
        }
        if mutations.reinvoke {
            self.to_reinvoke.insert(key);
        }
    }

    /// Returns the mutated object in the request's version, or `None` if the mutation changes nothing.
    async fn mutate(
        &self,
        invocation: &Invocation<'_, Mutations>,
        mutation: Arc<Mutation>,
        object: &Value,
    ) -> Result<Option<Value>, MutationError> {
        let version = invocation.version;
        let pending = PendingWrite::new(self.write, Some(object), self.services);
        let inputs = invocation.inputs(&pending).await?;
        let evaluated = self.services.cel.run(&inputs, move |evaluator| mutation.evaluate(evaluator)).await;
        let patch = evaluated??;

        let view = pending.view(version);
        let before = view.object.as_deref().unwrap_or(object);
        let schema = self.write.versions.schema(version);
        let schema = schema.ok_or_else(|| MutationError::UnknownVersion(version.to_owned()))?;
        let after = patch.apply(before, schema)?;
        Ok(accept_patched(self.write, version, before, after)?)
    }
}
