//! Binds the server's account to the role for dry runs, but only while a policy keeps it from creating anything for real.
//!
//! RBAC cannot tell a dry run from a create. A ValidatingAdmissionPolicy can, but takes about a second to apply, and a
//! ClusterRoleBinding applies at once. So the binding is in no manifest. The server makes it once it has seen the policy
//! deny a request, and deletes it when the policy goes. The policy owns the binding, which covers a server that is down.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cluster::Mirror;
use cluster::json_client::{APPLY_PATCH, JSON, JsonClient, Request, RequestError};
use http::Method;
use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{Api, ResourceExt};
use machinery::metadata::set_field;
use prometheus::IntGauge;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

/// The name of the policy and of its binding.
const POLICY: &str = "oam-apiserver-dry-run-only";
/// The name of the ClusterRole and of the ClusterRoleBinding.
const ROLE: &str = "oam-apiserver:dry-run";
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// This annotation of the ClusterRoleBinding identifies the versions of the policy and its binding that were tested.
const TESTED_ANNOTATION: &str = "oam.dev/tested-policy";
/// Each kube-apiserver reloads its policies once a second, so after this time all have the latest.
const POLICY_RELOAD: Duration = Duration::from_millis(1500);
/// After a change, the policy is tested with pauses that double from the first to the last of these.
const FIRST_PAUSE: Duration = Duration::from_millis(125);
const LAST_SHORT_PAUSE: Duration = Duration::from_secs(2);
const PAUSE_WHILE_FAILING: Duration = Duration::from_secs(15);
const PAUSE_WHILE_LIVE: Duration = Duration::from_secs(300);
/// The server's start waits this long for the grant.
const MAX_START_WAIT: Duration = Duration::from_secs(5);

/// Why the server may not make dry runs.
#[derive(Debug, thiserror::Error)]
enum Withheld {
    #[error(
        "the ValidatingAdmissionPolicy {POLICY} or its binding is missing or has a selector; apply this release's manifests"
    )]
    PolicyMissing,
    #[error("the ValidatingAdmissionPolicy {POLICY} does not apply to the server's account")]
    NotEnforced,
    #[error("the server does not run as a service account")]
    NoServiceAccount,
    #[error("the ClusterRoleBinding {ROLE} cannot be kept current: {0}")]
    Request(#[from] RequestError),
}

/// Tells whether the server has the right to make dry runs.
#[derive(Clone, Default)]
pub struct GrantState {
    is_live: Arc<AtomicBool>,
    first_outcome: CancellationToken,
}

impl GrantState {
    pub fn is_live(&self) -> bool {
        self.is_live.load(Ordering::Relaxed)
    }

    /// Waits briefly until the right is live or known to be withheld, so that a ready server judges its first write fully.
    pub async fn settled(&self) {
        let _ = tokio::time::timeout(MAX_START_WAIT, self.first_outcome.cancelled()).await;
    }
}

/// The UID and the generation of an object.
type Version = (String, i64);

fn version_of(object: &impl ResourceExt) -> Option<Version> {
    object.uid().zip(object.meta().generation)
}

pub struct Grant {
    client: JsonClient,
    policy: Mirror<Version>,
    policy_binding: Mirror<Version>,
    role_binding: Mirror<Value>,
    state: GrantState,
    policy_missing: IntGauge,
}

impl Grant {
    pub fn new(
        client: &kube::Client,
        metrics: &prometheus::Registry,
        stop: &CancellationToken,
    ) -> prometheus::Result<Self> {
        let help = "1 if no policy is known to limit the server's account to dry runs, so that it makes none.";
        let policy_missing = IntGauge::new("oam_dry_run_policy_missing", help)?;
        metrics.register(Box::new(policy_missing.clone()))?;
        // A test of the policy cannot show that a selector exempts some namespaces, so such a policy counts as missing.
        let of_policy = |policy: ValidatingAdmissionPolicy| {
            let matching = policy.spec.as_ref()?.match_constraints.as_ref()?;
            let selects_all = [&matching.namespace_selector, &matching.object_selector]
                .into_iter()
                .all(|selector| selector.as_ref().is_none_or(|selector| *selector == LabelSelector::default()));
            version_of(&policy).filter(|_| selects_all)
        };
        let of_binding = |binding: ValidatingAdmissionPolicyBinding| {
            version_of(&binding).filter(|_| binding.spec.as_ref().is_some_and(|spec| spec.match_resources.is_none()))
        };
        let as_json = |binding: ClusterRoleBinding| serde_json::to_value(binding).ok();
        Ok(Grant {
            client: JsonClient::new(client.clone(), CALL_TIMEOUT),
            policy: Mirror::start(Api::all(client.clone()), Some(POLICY), of_policy, stop.clone()),
            policy_binding: Mirror::start(Api::all(client.clone()), Some(POLICY), of_binding, stop.clone()),
            role_binding: Mirror::start(Api::all(client.clone()), Some(ROLE), as_json, stop.clone()),
            state: GrantState::default(),
            policy_missing,
        })
    }

    pub fn state(&self) -> GrantState {
        self.state.clone()
    }

    /// Keeps the binding in step with the policy, until the mirrors stop.
    pub async fn run(mut self) {
        tokio::join!(self.policy.settled(), self.policy_binding.settled(), self.role_binding.settled());
        let mut pause = FIRST_PAUSE;
        let mut reported = None;
        let mut account = None;
        loop {
            let outcome = self.reconcile(&mut account).await;
            let may_be_early = matches!(outcome, Err(Withheld::NotEnforced)) && pause <= LAST_SHORT_PAUSE;
            // A request that fails leaves the binding as it is.
            let is_still_bound = matches!(outcome, Err(Withheld::Request(_))) && self.role_binding.get(ROLE).is_some();
            let is_live = outcome.is_ok() || is_still_bound;
            self.state.is_live.store(is_live, Ordering::Relaxed);
            self.policy_missing.set((!is_live).into());
            let why = outcome.as_ref().err().map(ToString::to_string);
            if !may_be_early {
                self.state.first_outcome.cancel();
                if let Some(why) = why.as_ref().filter(|_| why != reported) {
                    tracing::warn!("the cluster may not be asked to judge rendered objects: {why}");
                }
                reported = why;
            }

            let long_pause = if outcome.is_ok() { PAUSE_WHILE_LIVE } else { PAUSE_WHILE_FAILING };
            let is_running = tokio::select! {
                is_running = self.policy.changed() => is_running,
                is_running = self.policy_binding.changed() => is_running,
                is_running = self.role_binding.changed() => is_running,
                () = tokio::time::sleep(if pause <= LAST_SHORT_PAUSE { pause } else { long_pause }) => {
                    pause = (pause * 2).min(long_pause);
                    continue;
                }
            };
            if !is_running {
                return;
            }
            pause = FIRST_PAUSE;
        }
    }

    /// `known_account` keeps the server's account between calls, so that revoking takes a single request.
    async fn reconcile(&self, known_account: &mut Option<Value>) -> Result<(), Withheld> {
        let account = match known_account {
            Some(known) => known,
            None => known_account.insert(self.own_account().await?),
        };
        let wanted = self.binding_for(account);
        let is_current = wanted.as_ref().ok().zip(self.role_binding.get(ROLE)).is_some_and(|(wanted, live)| {
            let tested = |binding: &Value| binding.pointer("/metadata/annotations")?.get(TESTED_ANNOTATION).cloned();
            tested(wanted) == tested(&live) && wanted.get("subjects") == live.get("subjects")
        });
        // A policy that has changed may be about to stop applying, so the right goes before that can be tested.
        if !is_current {
            self.revoke(account).await?;
        }
        let wanted = wanted?;
        let tested = self.test_policy(&wanted).await;
        if matches!(tested, Err(Withheld::NotEnforced)) {
            self.revoke(account).await?;
        }
        if is_current || tested.is_err() {
            return tested;
        }
        tokio::time::sleep(POLICY_RELOAD).await;
        self.test_policy(&wanted).await?;
        if self.binding_for(account)? != wanted {
            return Err(Withheld::NotEnforced);
        }
        Ok(self.apply(&wanted, "").await?)
    }

    /// Returns the server's account as a subject of RBAC.
    async fn own_account(&self) -> Result<Value, Withheld> {
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let review = self.send(Method::POST, path, JSON, Some(&json!({}))).await?;
        let username = review.pointer("/status/userInfo/username").and_then(Value::as_str).unwrap_or_default();
        let account = username.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        let (namespace, name) = account.ok_or(Withheld::NoServiceAccount)?;
        Ok(json!({"kind": "ServiceAccount", "namespace": namespace, "name": name}))
    }

    /// Returns the binding that the account should have, provided that the policy applies to it.
    fn binding_for(&self, account: &Value) -> Result<Value, Withheld> {
        let policy = self.policy.get(POLICY).ok_or(Withheld::PolicyMissing)?;
        let policy_binding = self.policy_binding.get(POLICY).ok_or(Withheld::PolicyMissing)?;
        let owner = |kind: &str, (uid, _): &Version| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "name": POLICY, "uid": uid});
        Ok(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {
                "name": ROLE,
                "labels": {"app.kubernetes.io/name": "oam-apiserver"},
                "annotations": {TESTED_ANNOTATION: json!([*policy, *policy_binding]).to_string()},
                "ownerReferences": [
                    owner("ValidatingAdmissionPolicy", &policy),
                    owner("ValidatingAdmissionPolicyBinding", &policy_binding),
                ],
            },
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": ROLE},
            "subjects": [account],
        }))
    }

    /// Checks that the policy applies. It also denies a binding for anyone else, so a dry run of that tests it.
    async fn test_policy(&self, binding: &Value) -> Result<(), Withheld> {
        let mut for_another = binding.clone();
        set_field(&mut for_another, "subjects", Some(json!([{"kind": "User", "name": "oam-apiserver:policy-test"}])));
        match self.apply(&for_another, "&dryRun=All").await {
            Ok(()) => Err(Withheld::NotEnforced),
            Err(RequestError::Refused { message, .. }) if message.contains(POLICY) => Ok(()),
            Err(failure) => Err(failure.into()),
        }
    }

    async fn apply(&self, binding: &Value, more_options: &str) -> Result<(), RequestError> {
        let path = format!("{}?fieldManager=oam-apiserver&force=true{more_options}", binding_path());
        self.send(Method::PATCH, &path, APPLY_PATCH, Some(binding)).await.map(drop)
    }

    /// Deletes the binding, unless it is for a server that runs under another account.
    async fn revoke(&self, account: &Value) -> Result<(), RequestError> {
        let is_ours = |live: Arc<Value>| machinery::json::items(&live, "/subjects").contains(account);
        if !self.role_binding.get(ROLE).is_some_and(is_ours) {
            return Ok(());
        }
        match self.send(Method::DELETE, &binding_path(), JSON, None).await {
            Err(failure) if !failure.is_not_found() => Err(failure),
            _ => Ok(()),
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Value, RequestError> {
        self.client.send(Request { method, path, media_type, body, impersonated: None }).await?.json()
    }
}

fn binding_path() -> String {
    format!("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{ROLE}")
}
