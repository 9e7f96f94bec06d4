//! Mutating and validating webhooks.

mod client;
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

use self::hook::Hook;
use super::mutation::{Round, Target, accept_patched};
use super::subject::Subject;
use super::{Attributes, Services};

/// Validating webhooks that one write calls at a time. Each holds a copy of the object.
const MAX_PARALLEL_CALLS: usize = 32;

/// Each mirror is in the order of the configurations' names, which is the order of calling.
pub struct Webhooks {
    mutating: Mirror<Vec<Arc<Hook>>>,
    validating: Mirror<Vec<Arc<Hook>>>,
}

/// One write's way through the mutating webhooks.
pub struct WebhookRounds<'a> {
    write: &'a Attributes<'a>,
    services: &'a Services,
    candidates: Vec<Candidate<'a>>,
    /// For each candidate that has been called and asks to be reinvoked: the number of changes that it has seen.
    seen: Vec<Option<usize>>,
}

/// A webhook whose rules match a write, and the version in which they do.
type Candidate<'a> = (Arc<Hook>, &'a str);

impl Webhooks {
    pub fn start(client: &kube::Client, stop: &CancellationToken) -> Self {
        let cluster = client.clone();
        let mutating = move |configuration: MutatingWebhookConfiguration| {
            Some(configuration.webhooks?.into_iter().map(|hook| Arc::new(Hook::mutating(hook, &cluster))).collect())
        };
        let cluster = client.clone();
        let validating = move |configuration: ValidatingWebhookConfiguration| {
            Some(configuration.webhooks?.into_iter().map(|hook| Arc::new(Hook::validating(hook, &cluster))).collect())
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

    pub async fn validate(&self, subject: &Subject<'_>, warnings: &mut Vec<String>) -> Result<(), ApiError> {
        let mut calls = Vec::new();
        for (hook, version) in candidates(&self.validating, subject.write) {
            if hook.applies(subject, version).await? {
                calls.push(Box::pin(async move {
                    let mut warnings = Vec::new();
                    (hook.call(subject, version, &mut warnings).await.map(drop), warnings)
                }));
            }
        }
        if calls.is_empty() {
            return Ok(());
        }
        // Every webhook is heard out, for its warnings. The first refusal in their order is the answer.
        let (mut answers, mut verdict) = (stream::iter(calls).buffered(MAX_PARALLEL_CALLS), Ok(()));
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
        target: &mut Target<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<(), ApiError> {
        for ((hook, version), seen) in self.candidates.iter().zip(&mut self.seen) {
            if round == Round::Reinvocation && seen.is_none_or(|seen| seen == target.changes()) {
                continue;
            }
            let subject = Subject::new(self.write, target.object(), self.services);
            if !hook.applies(&subject, version).await? {
                continue;
            }
            let patch = Box::pin(hook.call(&subject, version, warnings)).await?;
            let patched = patch.map(|patch| apply(&patch, hook, &subject, version)).transpose()?.flatten();
            drop(subject);
            if let Some(patched) = patched {
                target.replace(patched);
            }
            *seen = hook.reinvoke.then_some(target.changes());
        }
        Ok(())
    }
}

fn candidates<'a>(configurations: &Mirror<Vec<Arc<Hook>>>, write: &Attributes<'a>) -> Vec<Candidate<'a>> {
    let configurations = configurations.all();
    let hooks = configurations.values().flat_map(|hooks| hooks.iter());
    hooks.filter_map(|hook| hook.criteria.version(write).map(|version| (hook.clone(), version))).collect()
}

/// Kubernetes repeats the message as a cause.
fn internal_error(message: String) -> ApiError {
    let mut error = ApiError::internal(&message);
    error.details_mut().verbatim = Some(json!({"causes": [{"message": message}]}));
    error
}

/// The patched object in the request's version, or `None` if the patch changes nothing. A patch that
/// does not fit is refused whatever the failurePolicy: the webhook was reached, and it wants a change.
fn apply<'a>(patch: &Patch, hook: &Hook, subject: &Subject<'a>, version: &'a str) -> Result<Option<Value>, ApiError> {
    let failed = |why: &str| internal_error(format!("admission webhook {:?} {why}", hook.name));
    let view = subject.view(version);
    let Some(before) = view.object.as_deref() else {
        return Err(failed("attempted to modify the object, which is not supported for this operation"));
    };
    let patched = patch.apply(before.clone());
    let after = patched.map_err(|error| failed(&format!("returned a patch that does not apply: {error}")))?.value;
    accept_patched(subject.write, version, before, after).map_err(|error| failed(&error.to_string()))
}
