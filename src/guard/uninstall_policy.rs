//! The admission policy that keeps our APIServices while it is unsafe to delete them.
//!
//! The server creates it, because `kubectl delete -k` would remove a policy from the manifests in the very run that the
//! policy refuses, and a second run would then get through.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

use super::outage::{ANNOTATION, LIFETIME};
use super::record::{MANAGER, RecordError, call};

const NAME: &str = "oam-apiserver-uninstall-guard";
const COLLECTOR_BINDING: &str = "oam-apiserver-uninstall-guard-collector";
/// The leader's Lease tells when the garbage collector started.
const COLLECTOR_LEASE: &str = "kube-controller-manager";
const API_SERVICES: [&str; 4] =
    ["v1alpha1.core.oam.dev", "v1alpha2.core.oam.dev", "v1beta1.core.oam.dev", "v1alpha1.packages.oam.dev"];
/// How often the policy is applied again, in case someone has deleted it.
const INTERVAL: Duration = Duration::from_secs(600);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

fn metadata(name: &str) -> Value {
    let labels = json!({"app.kubernetes.io/name": "oam-apiserver", "app.kubernetes.io/component": "uninstall-guard"});
    json!({"name": name, "labels": labels})
}

/// CEL has no clock, and the server may be gone. So the time is that at which a control plane's Lease was last renewed.
fn policy() -> Value {
    let is_past = |time: &str| {
        format!("timestamp(params.spec.renewTime) - timestamp({time}) > duration('{}s')", LIFETIME.as_secs())
    };
    let is_unmarked = format!("!oldObject.metadata.?annotations['{ANNOTATION}'].hasValue()");
    let mark_has_expired = is_past(&format!("oldObject.metadata.annotations['{ANNOTATION}']"));
    let is_available =
        "oldObject.status.?conditions.orValue([]).exists(c, c.type == 'Available' && c.status == 'True')";
    let collector_has_settled = is_past("params.spec.acquireTime");
    let message = |cause: &str| {
        format!(
            "{cause}, so the garbage collector may not have seen the OAM objects, and would delete what they own if this \
             APIService were gone. Try again in two minutes. If the outage goes on, stop oam-apiserver first"
        )
    };
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicy",
        "metadata": metadata(NAME),
        "spec": {
            "failurePolicy": "Fail",
            "paramKind": {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"},
            "matchConstraints": {"resourceRules": [{
                "apiGroups": ["apiregistration.k8s.io"],
                "apiVersions": ["v1"],
                "resources": ["apiservices"],
                "resourceNames": API_SERVICES,
                "operations": ["DELETE"],
            }]},
            "validations": [
                {
                    "expression": format!("{is_unmarked} || {mark_has_expired}"),
                    "message": message("oam-apiserver has had an outage or has just started"),
                    "reason": "Forbidden",
                },
                {
                    "expression": format!("params.metadata.name != '{COLLECTOR_LEASE}' || {is_available} || {collector_has_settled}"),
                    "message": message("oam-apiserver is down and kube-controller-manager has just started"),
                    "reason": "Forbidden",
                },
            ],
        },
    })
}

fn binding(name: &str, (selecting_field, selection): (&str, Value)) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicyBinding",
        "metadata": metadata(name),
        "spec": {
            "policyName": NAME,
            "validationActions": ["Deny"],
            "paramRef": {"namespace": "kube-system", selecting_field: selection, "parameterNotFoundAction": "Allow"},
        },
    })
}

/// Creates the policy and its bindings, or undoes changes to them.
pub async fn apply(client: &kube::Client) -> Result<(), RecordError> {
    let options = PatchParams::apply(MANAGER).force();
    let policies = kube::Api::<ValidatingAdmissionPolicy>::all(client.clone());
    call(policies.patch(NAME, &options, &Patch::Apply(policy()))).await?;

    // Every kube-apiserver renews a Lease, while a kube-controller-manager without leader election has none.
    let of_kube_apiservers = json!({"matchLabels": {"apiserver.kubernetes.io/identity": "kube-apiserver"}});
    let bindings = kube::Api::<ValidatingAdmissionPolicyBinding>::all(client.clone());
    for (name, leases) in
        [(NAME, ("selector", of_kube_apiservers)), (COLLECTOR_BINDING, ("name", json!(COLLECTOR_LEASE)))]
    {
        call(bindings.patch(name, &options, &Patch::Apply(binding(name, leases)))).await?;
    }
    Ok(())
}

/// Calls `apply` at intervals while the policy is needed. This runs apart from the marks of an outage, which have to
/// expire even if the cluster refuses the policy.
pub async fn keep_applied<F>(mut is_needed: watch::Receiver<bool>, mut apply: impl FnMut() -> F)
where
    F: Future<Output = Result<(), RecordError>>,
{
    let mut was_failing = false;
    while is_needed.wait_for(|is_needed| *is_needed).await.is_ok() {
        let failure = apply().await.err();
        if let Some(error) = failure.as_ref().filter(|_| !was_failing) {
            tracing::warn!(%error, "cannot apply the policy {NAME}, which guards the APIServices; retrying");
        }
        was_failing = failure.is_some();
        sleep(if was_failing { RETRY_INTERVAL } else { INTERVAL }).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_policy_is_applied_once_it_is_needed_and_a_failure_is_retried_soon() {
        let is_needed = watch::Sender::new(false);
        let began = Instant::now();
        let mut tries = Vec::new();
        let keep = keep_applied(is_needed.subscribe(), || {
            tries.push(began.elapsed().as_secs());
            std::future::ready(if tries.len() < 3 { Err(RecordError::Timeout) } else { Ok(()) })
        });
        let need = async {
            sleep(Duration::from_secs(100)).await;
            is_needed.send_replace(true);
        };
        assert!(timeout(Duration::from_secs(800), async { tokio::join!(keep, need) }).await.is_err());
        assert_eq!(tries, [100, 105, 110, 710]);
    }
}
