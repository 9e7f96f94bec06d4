//! The pods and Services that an operator makes for an instance. The controller does not watch them, and so asks at intervals.

use std::collections::BTreeSet;
use std::time::Duration;

use machinery::field::shorten;
use machinery::json::{items, text};
use machinery::metadata;
use oam::render::{Reference, label};
use packages::instance::{Connection, NAME_LABEL, Spec};
use serde_json::{Value, json};

use super::Reconcile;
use crate::client::{Kind, RequestError, Target};
use crate::instance_releases::Rendering;
use crate::package_objects::{connection, logs, private};

const INTERVAL: Duration = Duration::from_secs(30);

impl Reconcile<'_> {
    /// Gives the operator's pods the annotations of the package's LogConfig. Returns notes on what cannot be done.
    pub(super) async fn annotate_pods(&self, rendering: &Rendering) -> BTreeSet<String> {
        if !rendering.pod_logs.is_empty() && !rendering.is_public_entity {
            // A tenant's selector could name pods that the tenant may not change.
            return BTreeSet::from(["a LogConfig reaches an operator's pods only from a public package".to_owned()]);
        }
        let mut notes = BTreeSet::new();
        let mut failures = Vec::new();
        for item in &rendering.pod_logs {
            self.context.requeue_after(INTERVAL);
            let selector = Vec::from_iter(item.label_selector.iter().map(|(key, value)| format!("{key}={value}")));
            let pods = self.context.api().list(&Kind::POD, self.namespace(), &selector.join(","), "").await;
            // Another instance would undo a change to a Pod that its chart has.
            let is_free = |pod: &&Value| label(pod, NAME_LABEL).is_none_or(|instance| instance == self.name());
            for pod in pods.iter().flatten().filter(is_free) {
                let Some(found) = logs::of_pod(&rendering.pod_logs, pod) else { continue };
                notes.extend(found.unreachable.iter().copied().map(logs::unreachable_note));
                failures.extend(self.annotate(pod, found.additions_to(pod)).await.err());
            }
            failures.extend(pods.err());
        }
        // The pods of one workload are refused alike, so the first says enough.
        let note = |error: &RequestError| match rendering.objects.iter().any(private::is_marked) {
            // The operator may have put a value into the pod, and a refusal may quote that.
            true => {
                "a pod lacks its log annotations; the reason is withheld, as it may quote a secret value".to_owned()
            }
            false => format!("a pod lacks its log annotations: {}", shorten(&error.to_string())),
        };
        notes.extend(failures.first().map(note));
        notes
    }

    async fn annotate(&self, pod: &Value, annotations: Vec<(&str, String)>) -> Result<(), RequestError> {
        if annotations.is_empty() {
            return Ok(());
        }
        let patch = json!({"metadata": {"annotations": Value::from_iter(annotations)}});
        match self.context.api().merge(&Kind::POD, pod.into(), Target::Object, patch).await {
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(()),
            patched => patched.map(drop),
        }
    }

    /// Returns what the instance's clients need to reach it.
    pub(super) async fn connection(&self, rendering: &Rendering) -> Result<Connection, RequestError> {
        let Some(entity) = rendering.objects.first().filter(|_| rendering.is_operator) else {
            return Ok(connection::of_chart(rendering, self.namespace()));
        };
        let Some(entity) = self.applier.cached(&Reference::to(entity)) else { return Ok(Connection::default()) };
        let uid = metadata::text(&entity, "uid");
        let services = self.context.api().list(&Kind::SERVICE, self.namespace(), "", "").await?;
        let is_owned =
            |service: &&Value| items(service, "/metadata/ownerReferences").iter().any(|owner| owner["uid"] == uid);
        // This is where the Service Binding specification has an operator name the Secret.
        let secret_name = Some(text(&entity, "/status/binding/name").to_owned()).filter(|name| !name.is_empty());
        let found =
            Connection { secret_name, ..connection::through(services.iter().filter(is_owned), self.namespace()) };
        if found.host.is_none() && Spec::of(&self.instance).written_for.is_some() {
            self.context.requeue_after(INTERVAL);
        }
        Ok(found)
    }
}
