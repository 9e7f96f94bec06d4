//! One webhook: whether it applies to a write, and what a call to it comes to.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, MutatingWebhook, NamedRuleWithOperations, ValidatingWebhook,
};
use machinery::patch::Patch;
use machinery::status::ApiError;

use super::client::Client;
use super::review::{Answer, Dialect, Review};
use crate::admission::conditions::{Conditions, FailurePolicy};
use crate::admission::matching::Criteria;
use crate::admission::subject::Subject;

const DEFAULT_TIMEOUT_SECONDS: i32 = 10;
const MAX_TIMEOUT_SECONDS: i32 = 30;

pub struct Hook {
    pub name: String,
    pub criteria: Criteria,
    pub reinvoke: bool,
    may_patch: bool,
    conditions: Conditions,
    on_failure: FailurePolicy,
    supports_dry_run: bool,
    dialect: Option<Dialect>,
    timeout: Duration,
    client: Result<Client, String>,
}

impl Hook {
    pub fn mutating(hook: MutatingWebhook, cluster: &kube::Client) -> Hook {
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
        Hook { reinvoke, may_patch: true, ..Hook::validating(shared_fields, cluster) }
    }

    pub fn validating(hook: ValidatingWebhook, cluster: &kube::Client) -> Hook {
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
        Hook {
            name: hook.name,
            criteria: Criteria::from(MatchResources {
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
            dialect: hook.admission_review_versions.iter().find_map(|version| Dialect::named(version)),
            timeout,
            client: Client::new(hook.client_config, timeout, cluster),
        }
    }

    /// For a write that the rules match: whether the selectors and conditions do too.
    pub async fn applies<'a>(&self, subject: &Subject<'a>, version: &'a str) -> Result<bool, ApiError> {
        let is_selected = self.criteria.selects(subject).await?;
        if !is_selected || self.conditions.is_empty() {
            return Ok(is_selected);
        }
        match self.conditions.hold(&subject.services.cel, subject.view(version).inputs()).await {
            Ok(hold) => Ok(hold),
            Err(why) if self.on_failure == FailurePolicy::Ignore => {
                self.note_ignored(&why);
                Ok(false)
            }
            Err(why) => Err(ApiError::forbidden(subject.write.resource, subject.write.name, why)),
        }
    }

    /// `Ok` if the write may go on, with the patch that the webhook wants.
    pub async fn call<'a>(
        &self,
        subject: &Subject<'a>,
        version: &'a str,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Patch>, ApiError> {
        let name = &self.name;
        if subject.write.dry_run && !self.supports_dry_run {
            return Err(ApiError::bad_request(format!("admission webhook {name:?} does not support dry run")));
        }
        let failure = match self.ask(subject, version).await {
            Err(failure) => failure,
            Ok(mut answer) => {
                warnings.extend(answer.warnings.take().into_iter().flatten());
                for (key, value) in answer.audit_annotations.iter().flatten() {
                    crate::admission::policy::log_annotation(name, key, value);
                }
                if !answer.allowed {
                    return Err(answer.into_refusal(name));
                }
                match answer.patch() {
                    Ok(patch) => return Ok(patch),
                    Err(failure) => failure,
                }
            }
        };
        if self.on_failure == FailurePolicy::Ignore {
            self.note_ignored(&failure);
            return Ok(None);
        }
        tracing::warn!(webhook = name, error = failure, "a webhook failed, so the write is refused");
        Err(super::internal_error(format!("failed calling webhook {name:?}: {failure}")))
    }

    async fn ask<'a>(&self, subject: &Subject<'a>, version: &'a str) -> Result<Answer, String> {
        let dialect = self.dialect.ok_or(
            "could not create admission objects: webhook does not accept known AdmissionReview versions (v1, v1beta1)",
        )?;
        let client = self.client.as_ref().map_err(|why| format!("could not get REST client: {why}"))?;
        let review = Review::new(dialect, self.may_patch);
        let body = review.encode(&subject.view(version))?;
        let reply = tokio::time::timeout(self.timeout, client.post(body.into())).await;
        let reply = reply.unwrap_or_else(|_| Err("context deadline exceeded".to_owned()));
        let reply = reply.map_err(|why| format!("failed to call webhook: Post \"{}\": {why}", client.url))?;
        review.read(&reply)
    }

    fn note_ignored(&self, error: &str) {
        tracing::warn!(webhook = self.name, error, "a webhook failed, and its failurePolicy is Ignore");
    }
}
