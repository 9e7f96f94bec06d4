//! One webhook: whether it applies to a write, and how its response or failure is handled.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, MutatingWebhook, NamedRuleWithOperations, ValidatingWebhook,
};
use machinery::patch::Patch;
use machinery::status::ApiError;

use super::client::Client;
use super::error::{CallError, ConfigError, PostError};
use super::review::{AdmissionResponse, Review, ReviewVersion};
use crate::admission::conditions::{Conditions, FailurePolicy};
use crate::admission::matching::Matcher;
use crate::admission::pending_write::PendingWrite;

const DEFAULT_TIMEOUT_SECONDS: i32 = 10;
const MAX_TIMEOUT_SECONDS: i32 = 30;

pub struct Webhook {
    pub name: String,
    pub matcher: Matcher,
    pub reinvoke: bool,
    may_patch: bool,
    conditions: Conditions,
    on_failure: FailurePolicy,
    supports_dry_run: bool,
    review_version: Option<ReviewVersion>,
    timeout: Duration,
    client: Result<Client, ConfigError>,
}

impl Webhook {
    pub fn mutating(hook: MutatingWebhook, cluster: &kube::Client) -> Webhook {
        let shared_fields = ValidatingWebhook {
            admission_review_versions: hook.admission_review_versions,
            client_config: hook.client_config,
            failure_policy: hook.failure_policy,
            match_conditions: hook.match_conditions,
            match_policy: hook.match_policy,
            name: hook.name,
            namespace_selector: hook.namespace_selector,
            object_selector: hook.object_selector,
            rules: hook.rules,
            side_effects: hook.side_effects,
            timeout_seconds: hook.timeout_seconds,
        };
        let reinvoke = hook.reinvocation_policy.as_deref() == Some("IfNeeded");
        Webhook { reinvoke, may_patch: true, ..Webhook::validating(shared_fields, cluster) }
    }

    pub fn validating(hook: ValidatingWebhook, cluster: &kube::Client) -> Webhook {
        let rules = hook.rules.into_iter().flatten().map(|rule| NamedRuleWithOperations {
            api_groups: rule.api_groups,
            api_versions: rule.api_versions,
            operations: rule.operations,
            resource_names: None,
            resources: rule.resources,
            scope: rule.scope,
        });
        let seconds = hook.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).clamp(1, MAX_TIMEOUT_SECONDS);
        let timeout = Duration::from_secs(seconds.unsigned_abs().into());
        Webhook {
            name: hook.name,
            matcher: Matcher::from(MatchResources {
                resource_rules: Some(rules.collect()),
                exclude_resource_rules: None,
                match_policy: hook.match_policy,
                namespace_selector: hook.namespace_selector,
                object_selector: hook.object_selector,
            }),
            reinvoke: false,
            may_patch: false,
            conditions: hook.match_conditions.into(),
            on_failure: hook.failure_policy.into(),
            supports_dry_run: matches!(hook.side_effects.as_str(), "None" | "NoneOnDryRun"),
            review_version: hook.admission_review_versions.iter().find_map(|version| ReviewVersion::named(version)),
            timeout,
            client: Client::new(hook.client_config, timeout, cluster),
        }
    }

    /// Whether the selectors and conditions match a write that the rules already match.
    pub async fn applies<'a>(&self, pending: &PendingWrite<'a>, version: &'a str) -> Result<bool, ApiError> {
        let is_selected = self.matcher.selects(pending).await?;
        if !is_selected || self.conditions.is_empty() {
            return Ok(is_selected);
        }
        match self.conditions.hold(&pending.services.cel, pending.view(version).inputs()).await {
            Ok(hold) => Ok(hold),
            Err(why) if self.on_failure == FailurePolicy::Ignore => {
                self.log_ignored(&why.to_string());
                Ok(false)
            }
            Err(why) => Err(ApiError::forbidden(pending.write.resource, pending.write.name, why)),
        }
    }

    /// Calls the webhook. If the write is allowed, it returns the webhook's patch, if there is one.
    pub async fn call<'a>(
        &self,
        pending: &PendingWrite<'a>,
        version: &'a str,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Patch>, ApiError> {
        let name = &self.name;
        if pending.write.dry_run && !self.supports_dry_run {
            return Err(ApiError::bad_request(format!("admission webhook {name:?} does not support dry run")));
        }
        let failure = match self.ask(pending, version).await {
            Err(failure) => failure,
            Ok(mut response) => {
                warnings.extend(response.warnings.take().into_iter().flatten());
                for (key, value) in response.audit_annotations.iter().flatten() {
                    crate::admission::policy::log_annotation(name, key, value);
                }
                if !response.allowed {
                    return Err(response.into_refusal(name));
                }
                match response.patch() {
                    Ok(patch) => return Ok(patch),
                    Err(failure) => failure,
                }
            }
        };
        let failure = failure.to_string();
        if self.on_failure == FailurePolicy::Ignore {
            self.log_ignored(&failure);
            return Ok(None);
        }
        tracing::warn!(webhook = name, error = failure, "a webhook failed, so the write is refused");
        Err(super::internal_error(format!("failed calling webhook {name:?}: {failure}")))
    }

    async fn ask<'a>(&self, pending: &PendingWrite<'a>, version: &'a str) -> Result<AdmissionResponse, CallError> {
        let review_version = self.review_version.ok_or(CallError::NoKnownVersion)?;
        let client = self.client.as_ref().map_err(Clone::clone)?;
        let review = Review::new(review_version, self.may_patch);
        let body = review.encode(&pending.view(version))?;
        let reply = tokio::time::timeout(self.timeout, client.post(body.into(), &pending.services.user_agent)).await;
        let reply = reply.unwrap_or(Err(PostError::Timeout));
        let reply = reply.map_err(|error| CallError::Post { url: Box::new(client.url.clone()), error })?;
        review.read(&reply)
    }

    fn log_ignored(&self, error: &str) {
        tracing::warn!(webhook = self.name, error, "a webhook failed, and its failurePolicy is Ignore");
    }
}
