//! The pods and Services that an operator makes for an instance. The controller does not watch them, and so asks at intervals.

use std::collections::BTreeSet;
use std::time::Duration;

use machinery::json::{items, text};
use machinery::metadata::{self, annotation};
use oam::render::Reference;
use packages::instance::{Connection, Spec};
use serde_json::{Value, json};

use super::Reconcile;
use crate::client::{Kind, RequestError, Target};
use crate::instance_releases::Rendering;
use crate::package_objects::{connection, logs};

const INTERVAL: Duration = Duration::from_secs(30);

impl Reconcile<'_> {
    /// Gives the operator's pods the annotations of the package's LogConfig. Returns notes on what cannot be done.
    pub(super) async fn annotate_pods(&self, rendering: &Rendering) -> Result<BTreeSet<String>, RequestError> {
        let mut notes = BTreeSet::new();
        if !rendering.pod_logs.is_empty() && !rendering.is_public_entity {
            // A tenant's selector could name pods that the tenant may not change.
            return Ok(BTreeSet::from(
                ["a LogConfig reaches an operator's pods only from a public package".to_owned()],
            ));
        }
        for item in &rendering.pod_logs {
            self.context.requeue_after(INTERVAL);
            let selector = Vec::from_iter(item.label_selector.iter().map(|(key, value)| format!("{key}={value}")));
            for pod in self.context.api().list(&Kind::POD, self.namespace(), &selector.join(","), "").await? {
                let Some(found) = logs::of_pod(&rendering.pod_logs, &pod) else { continue };
                notes.extend(found.unreachable.into_iter().map(logs::unreachable_note));
                if found.annotations.iter().all(|(key, value)| annotation(&pod, key) == Some(value)) {
                    continue;
                }
                let patch = json!({"metadata": {"annotations": Value::from_iter(found.annotations)}});
                match self.context.api().merge(&Kind::POD, (&pod).into(), Target::Object, patch).await {
                    Err(error) if error.is_conflict() || error.is_not_found() => {}
                    patched => drop(patched?),
                }
            }
        }
        Ok(notes)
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
