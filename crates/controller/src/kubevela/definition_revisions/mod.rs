//! Keeps a DefinitionRevision for each spec that a definition has had, so that a type such as `worker@v2` finds it.
//!
//! The server records the controller as the writer of these revisions, so the copy in one has the definition's own writer.
//! A revision is never changed, because the controller would then vouch for a copy that someone else has made.

mod history;
mod pins;

use std::sync::Arc;

use machinery::json::items;
use machinery::metadata;
use serde_json::{Value, json};

use self::history::{History, Next};
use super::Runtime;
use super::indexes::Index;
use super::status_writer::StatusWriter;
use crate::client::{Kind, Propagation, RequestError};
use crate::engine::cache::Key;
use crate::engine::{ReconcileContext, Reconciler};

const CONDITION: &str = "Synced";

pub(super) struct DefinitionReconciler(pub Arc<Runtime>);

impl Reconciler for DefinitionReconciler {
    type WorkerCache = ();

    const TRIGGERS: &[Kind] =
        &[Kind::COMPONENT_DEFINITION, Kind::TRAIT_DEFINITION, Kind::POLICY_DEFINITION, Kind::STEP_DEFINITION];

    async fn reconcile(&self, context: &ReconcileContext<'_>, key: &Key, _: &mut ()) -> Result<(), RequestError> {
        let reader = context.reader();
        let Some(definition) = reader.object_at(key.id()).filter(|it| !metadata::is_deleting(it)) else {
            return Ok(());
        };
        let stored = reader.list(Index::VersionsOf { namespace: &key.namespace, definition: &key.name });
        let stored = Vec::from_iter(stored.iter().filter_map(|entry| entry.decode()));
        let history = History { kind: &key.kind, definition: &definition, stored: &stored };
        let mut writer = StatusWriter::new(context, key.kind.clone(), definition.clone());
        let latest = match history.next() {
            Next::Keep(revision) => Ok(revision.clone()),
            Next::Create(revision) => create(context, &revision).await?,
            Next::Blocked(why) => Err(why),
        };
        report(&mut writer, &latest);
        writer.save().await?;
        let Ok(latest) = latest else { return Ok(()) };
        let mut outdated = history.outdated(&latest, self.0.options.revision_limit);
        if !outdated.is_empty() {
            let is_shared = self.0.platform_namespaces.iter().any(|each| *each == *key.namespace);
            let names = Vec::from_iter(history.own().map(|revision| metadata::text(revision, "name")));
            let pinned = tokio::task::block_in_place(|| pins::pinned(reader, key, is_shared, &names));
            outdated.retain(|revision| !pinned.contains(metadata::text(revision, "name")));
        }
        for revision in outdated {
            context.api().delete(&Kind::DEFINITION_REVISION, revision.into(), Propagation::Background).await?;
        }
        Ok(())
    }
}

/// Returns the stored revision, or why the cluster refuses it.
async fn create(context: &ReconcileContext<'_>, revision: &Value) -> Result<Result<Value, String>, RequestError> {
    match context.api().create(&Kind::DEFINITION_REVISION, revision).await {
        Ok(written) => {
            context.record_write(&Kind::DEFINITION_REVISION, &written);
            Ok(Ok(written))
        }
        Err(error) if error.is_transient() || error.is_conflict() => Err(error),
        Err(error) => {
            context.retry();
            Ok(Err(format!("its revision cannot be stored: {error}")))
        }
    }
}

fn report(writer: &mut StatusWriter<'_>, latest: &Result<Value, String>) {
    let revision = match latest {
        Ok(revision) => revision,
        Err(why) => return writer.set_condition(CONDITION, Some(why)),
    };
    let [number, hash] = ["/spec/revision", "/spec/revisionHash"].map(|field| revision.pointer(field));
    let name = metadata::text(revision, "name");
    writer.set("latestRevision", json!({"name": name, "revision": number, "revisionHash": hash}));
    // A true condition from KubeVela stays, so that taking over writes nothing.
    if items(&writer.status, "/conditions").iter().any(|each| each["type"] == CONDITION && each["status"] != "True") {
        writer.remove_condition(CONDITION);
    }
}
