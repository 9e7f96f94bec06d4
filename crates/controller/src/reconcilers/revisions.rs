//! A ComponentRevision for each change to a component.
//!
//! A revision has no owner reference, because one that is pinned must outlive its component. So all revisions
//! of one name in a namespace are one history, whichever components had that name. One worker looks after it, and
//! its key has the name of the components.

use std::sync::Arc;
use std::time::Duration;

use machinery::json::items;
use machinery::metadata;
use oam::OamKind;
use oam::history::{self, ComponentKind, RevisionSpec};
use oam::status::{Revision, encode, non_empty};
use serde::Serialize;
use serde_json::{Value, json};

use super::{followers, generation};
use crate::client::{Kind, Propagation, RequestError, Target};
use crate::engine::cache::{Cache, Entry, IndexId, Key, Reader};
use crate::engine::wait::Wait;
use crate::engine::{ReconcileContext, Reconciler};
use crate::indexes::{COMPONENT_UID, Index, RevisionSummary};

const REVISION: Kind = Kind::Oam(OamKind::ComponentRevision);
/// The revisions of a deleted component stay this long, so that a pin that is written at the same moment is seen.
const GRACE_PERIOD: Duration = Duration::from_secs(10);

pub struct RevisionReconciler {
    pub platform_namespaces: Vec<String>,
    pub history_limit: usize,
}

/// The fields of a component's status that name its current revision. Each kind of component has its own.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ComponentStatus {
    observed_generation: Option<i64>,
    latest_revision: Option<Revision>,
    latest_created_component_revision_name: Option<String>,
    latest_ready_component_revision_name: Option<String>,
}

fn summary(revision: &Entry) -> Option<&RevisionSummary> {
    revision.summary()
}

fn number(revision: &Entry) -> i64 {
    summary(revision).map_or(0, |summary| summary.number)
}

/// Returns the revisions of the components of this name, oldest first.
fn history_of(reader: &Reader, namespace: &str, component: &str) -> Vec<Arc<Entry>> {
    let mut revisions = reader.list(Index::RevisionsOf { namespace, component });
    revisions.sort_by_key(|revision| number(revision));
    revisions
}

/// Returns the revision that holds the component as it is now, if that has been made.
pub fn current(reader: &Reader, component: &Value) -> Option<Revision> {
    let is_current = |summary: &RevisionSummary| {
        summary.component_uid.as_deref() == Some(metadata::text(component, "uid"))
            && summary.component_generation == generation(component)
    };
    let history = history_of(reader, metadata::text(component, "namespace"), metadata::text(component, "name"));
    let found = history.iter().rfind(|revision| summary(revision).is_some_and(is_current))?;
    Some(Revision { name: found.key().name.to_string(), revision: number(found), revision_hash: None })
}

fn component_id(kind: OamKind, key: &Key) -> IndexId {
    IndexId::of_name(&kind.into(), &key.namespace, &key.name)
}

impl Reconciler for RevisionReconciler {
    /// The worker remembers since when the history has had no component.
    type WorkerCache = Wait;

    const TRIGGERS: &[Kind] =
        &[Kind::Oam(OamKind::Component), Kind::Oam(OamKind::ComponentSchematic), Kind::Oam(OamKind::ComponentRevision)];

    fn key_for(&self, object: &Entry) -> Option<Key> {
        let name = match summary(object) {
            Some(revision) => revision.component_name.clone()?,
            None => object.key().name.clone(),
        };
        Some(Key { kind: REVISION, namespace: object.key().namespace.clone(), name })
    }

    fn is_gone(&self, cache: &Cache, key: &Key) -> bool {
        OamKind::COMPONENTS.into_iter().all(|kind| cache.peek(component_id(kind, key)).is_none())
            && cache.peek_index(Index::RevisionsOf { namespace: &key.namespace, component: &key.name }).is_empty()
    }

    async fn reconcile(
        &self,
        context: &ReconcileContext<'_>,
        key: &Key,
        since_deletion: &mut Wait,
    ) -> Result<(), RequestError> {
        let reader = context.reader();
        let history = history_of(reader, &key.namespace, &key.name);
        for revision in &history {
            if let Some(patch) = summary(revision).and_then(|summary| summary.owner_removal.as_deref()) {
                context.merge(&REVISION, revision.observed(), Target::Object, patch.clone()).await?;
            }
        }

        let mut latest_number = history.last().map_or(0, |last| number(last));
        let mut room_for_earlier = self.history_limit;
        let mut current_names = Vec::new();
        for kind in OamKind::COMPONENTS {
            let component = reader.object_at(component_id(kind, key));
            let Some(component) = component.filter(|component| !metadata::is_deleting(component)) else { continue };
            let revision = match current(reader, &component) {
                Some(revision) => revision,
                None => {
                    let created = create(context, kind, &component, latest_number).await?;
                    latest_number = created.revision;
                    room_for_earlier = room_for_earlier.saturating_sub(1);
                    created
                }
            };
            current_names.push(revision.name.clone());
            let conditions = followers::conditions(reader, &self.platform_namespaces, &component, &revision.name);
            record_in_status(context, kind, &component, revision, conditions).await?;
        }

        let is_deleted = current_names.is_empty();
        if let Some(left) = since_deletion.left(is_deleted, GRACE_PERIOD) {
            context.requeue_after(left);
            return Ok(());
        }
        let kept = if is_deleted { 0 } else { room_for_earlier };
        let is_ours = |revision: &&Arc<Entry>| summary(revision).is_some_and(|summary| summary.component_uid.is_some());
        for old in history.iter().filter(is_ours).rev().skip(kept) {
            let is_current = current_names.iter().any(|name| **name == *old.key().name);
            if !is_current && !self.is_pinned(reader, old.key()) {
                context.api().delete(&REVISION, old.observed(), Propagation::Background).await?;
            }
        }
        Ok(())
    }
}

impl RevisionReconciler {
    /// Whether a configuration or a release that can reach this revision names it.
    fn is_pinned(&self, reader: &Reader, revision: &Key) -> bool {
        let is_shared = self.platform_namespaces.iter().any(|platform| **platform == *revision.namespace);
        let holders = reader.list(Index::Pinning { revision: &revision.name });
        holders.iter().any(|holder| is_shared || holder.key().namespace == revision.namespace)
    }
}

async fn create(
    context: &ReconcileContext<'_>,
    kind: OamKind,
    component: &Value,
    latest_in_history: i64,
) -> Result<Revision, RequestError> {
    let namespace = metadata::text(component, "namespace");
    let component_name = metadata::text(component, "name");
    let latest_in_status = component.pointer("/status/latestRevision/revision").and_then(Value::as_i64).unwrap_or(0);
    let first_unused = latest_in_history.max(latest_in_status).saturating_add(1);
    let name_of = |number: i64| format!("{component_name}-v{number}");
    // A name that a release here has run means other content: that of a deleted revision, or of the platform's.
    let has_been_run = |number: i64| {
        let holders = context.reader().cache().peek_index(Index::Pinning { revision: &name_of(number) });
        let mut keys = holders.iter().map(|holder| holder.key());
        keys.any(|key| *key.namespace == *namespace && key.kind == OamKind::ApplicationRelease.into())
    };
    let number = (first_unused..i64::MAX).find(|number| !has_been_run(*number)).unwrap_or(i64::MAX);
    let spec = RevisionSpec {
        component_name: component_name.to_owned(),
        component_kind: match kind {
            OamKind::ComponentSchematic => ComponentKind::ComponentSchematic,
            _ => ComponentKind::Component,
        },
        component_generation: generation(component),
        revision: number,
        writer: history::recorded_writer(component).and_then(Value::as_str).map(str::to_owned),
        content: component["spec"].clone(),
    };
    let revision = json!({
        "apiVersion": REVISION.api_version(),
        "kind": REVISION.name(),
        "metadata": {
            "name": name_of(number),
            "namespace": namespace,
            "annotations": {COMPONENT_UID: metadata::get(component, "uid")},
        },
        "spec": spec,
    });
    let created = context.api().create(&REVISION, &revision).await?;
    context.record_write(&REVISION, &created);
    Ok(Revision { name: name_of(number), revision: number, revision_hash: None })
}

/// Names the component's current revision in its status and sets its conditions. The other fields there stay.
async fn record_in_status(
    context: &ReconcileContext<'_>,
    kind: OamKind,
    component: &Value,
    revision: Revision,
    conditions: Vec<Value>,
) -> Result<(), RequestError> {
    let mut status = ComponentStatus { observed_generation: generation(component), ..ComponentStatus::default() };
    if kind == OamKind::ComponentSchematic {
        status.latest_created_component_revision_name = Some(revision.name.clone());
        status.latest_ready_component_revision_name = Some(revision.name);
    } else {
        status.latest_revision = Some(revision);
    }
    let mut changes = encode(&status);
    if conditions != items(component, "/status/conditions") {
        // In a merge patch, a null removes the field.
        metadata::set_field(&mut changes, "conditions", Some(non_empty(conditions).into()));
    }
    let mut merged = component["status"].clone();
    machinery::patch::merge(&mut merged, &changes);
    if merged != component["status"] {
        context.merge(&kind.into(), component.into(), Target::Status, Value::from_iter([("status", changes)])).await?;
    }
    Ok(())
}
