//! Mutating and validating webhooks.

mod client;
mod error;
mod hook;
mod review;
mod trust;

use std::sync::Arc;

use cluster::Mirror;
use futures::{StreamExt, stream};
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::Api;
use machinery::patch::Patch;
use machinery::status::ApiError;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::hook::Webhook;
use super::mutation::{MutationTarget, Round, accept_patched};
use super::pending_write::PendingWrite;
use super::{Attributes, Services};

/// One write calls this many validating webhooks at a time. Each call holds a copy of the object.
const MAX_PARALLEL_CALLS: usize = 32;

/// Each mirror is in the order of the configurations' names, which is the order of calling.
pub struct Webhooks {
    mutating: Mirror<Vec<Arc<Webhook>>>,
    validating: Mirror<Vec<Arc<Webhook>>>,
}

/// The state of one write across both rounds of mutating webhooks.
pub struct WebhookRounds<'a> {
    write: &'a Attributes<'a>,
    services: &'a Services,
    candidates: Vec<Candidate<'a>>,
    /// For each candidate that has been called and asks to be reinvoked, this holds the number of changes that it has
    /// seen.
    seen: Vec<Option<usize>>,
}

/// A webhook whose rules match a write, and the version in which they do.
type Candidate<'a> = (Arc<Webhook>, &'a str);

impl Webhooks {
    pub fn start(client: &kube::Client, stop: &CancellationToken) -> Self {
        let cluster = client.clone();
        let mutating = move |configuration: MutatingWebhookConfiguration| {
            Some(configuration.webhooks?.into_iter().map(|hook| Arc::new(Webhook::mutating(hook, &cluster))).collect())
        };
        let cluster = client.clone();
        let validating = move |configuration: ValidatingWebhookConfiguration| {
            Some(
                configuration.webhooks?.into_iter().map(|hook| Arc::new(Webhook::validating(hook, &cluster))).collect(),
            )
        };
        Webhooks {
            mutating: Mirror::start(Api::all(client.clone()), None, mutating, stop.clone()),
            validating: Mirror::start(Api::all(client.clone()), None, validating, stop.clone()),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.mutating.is_loaded() && self.validating.is_loaded()
    }

    pub(super) fn mutating<'a>(&self, write: &'a Attributes<'a>, services: &'a Services) -> WebhookRounds<'a> {
        let candidates = candidates(&self.mutating, write);
        WebhookRounds { write, services, seen: vec![None; candidates.len()], candidates }
    }

    pub async fn validate(&self, pending: &PendingWrite<'_>, warnings: &mut Vec<String>) -> Result<(), ApiError> {
        let mut calls = Vec::new();
        for (hook, version) in candidates(&self.validating, pending.write) {
            if hook.applies(pending, version).await? {
                calls.push(Box::pin(async move {
                    let mut warnings = Vec::new();
                    (hook.call(pending, version, &mut warnings).await.map(drop), warnings)
                }));
            }
        }
        if calls.is_empty() {
            return Ok(());
        }
        // Every call is awaited, because each may add warnings. The first refusal in their order is the answer.
        let mut answers = stream::iter(calls).buffered(MAX_PARALLEL_CALLS);
        let mut verdict = Ok(());
        while let Some((answer, more_warnings)) = answers.next().await {
            warnings.extend(more_warnings);
            verdict = verdict.and(answer);
        }
        verdict
    }
}

impl WebhookRounds<'_> {
    pub async fn run(
        &mut self,
        round: Round,
        target: &mut MutationTarget<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<(), ApiError> {
        for ((hook, version), seen) in self.candidates.iter().zip(&mut self.seen) {
            if round == Round::Reinvocation && seen.is_none_or(|seen| seen == target.changes()) {
                continue;
            }
            let pending = PendingWrite::new(self.write, target.object(), self.services);
            if !hook.applies(&pending, version).await? {
                continue;
            }
            let patch = Box::pin(hook.call(&pending, version, warnings)).await?;
            let patched = match patch {
                Some(patch) => apply(&patch, hook, &pending, version)?,
                None => None,
            };
            drop(pending);
            if let Some(patched) = patched {
                target.replace(patched);
            }
            *seen = hook.reinvoke.then_some(target.changes());
        }
        Ok(())
    }
}

fn candidates<'a>(configurations: &Mirror<Vec<Arc<Webhook>>>, write: &Attributes<'a>) -> Vec<Candidate<'a>> {
    let configurations = configurations.all();
    let hooks = configurations.values().flat_map(|hooks| hooks.iter());
    hooks.filter_map(|hook| hook.matcher.version(write).map(|version| (hook.clone(), version))).collect()
}

/// Kubernetes repeats the message as a cause.
fn internal_error(message: String) -> ApiError {
    let mut error = ApiError::internal(&message);
    error.details_mut().verbatim = Some(json!({"causes": [{"message": message}]}));
    error
}

/// Returns the patched object in the request's version, or `None` if the patch changes nothing. A patch that
/// does not fit is refused whatever the failurePolicy: the webhook was reached, and it wants a change.
fn apply<'a>(
    patch: &Patch,
    hook: &Webhook,
    pending: &PendingWrite<'a>,
    version: &'a str,
) -> Result<Option<Value>, ApiError> {
    let failed = |why: &str| internal_error(format!("admission webhook {:?} {why}", hook.name));
    let view = pending.view(version);
    let Some(before) = view.object.as_deref() else {
        return Err(failed("attempted to modify the object, which is not supported for this operation"));
    };
    let patched = patch.apply(before.clone());
    let after = patched.map_err(|error| failed(&format!("returned a patch that does not apply: {error}")))?.value;
    accept_patched(pending.write, version, before, after).map_err(|error| failed(&error.to_string()))
}
