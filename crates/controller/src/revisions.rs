//! A ComponentRevision for each change to a component.
//!
//! A revision has no owner reference, because one that is pinned must outlive its component. So all revisions
//! of one name in a namespace are one history, whichever components had that name, and it is trimmed here.

use std::sync::Arc;
use std::time::Duration;

use machinery::json::items;
use machinery::json::kind_of;
use machinery::metadata;
use oam::history::{self, RELEASE, REVISION};
use oam::resolve::{COMPONENT_KINDS, Library, SCHEMATIC};
use serde_json::{Value, json};

use super::api::{Failure, Kind};
use super::store::{Key, Reader, Store, Term};
use super::wait::Wait;
use super::workers::Turn;

/// The annotation that says which component a revision was made of. A revision without it is not the controller's.
const COMPONENT_UID: &str = "runtime.oam.dev/component-uid";
/// How long the revisions of a deleted component stay, so that a pin written at the same moment is seen.
const GRACE_PERIOD: Duration = Duration::from_secs(10);

fn number(revision: &Value) -> i64 {
    revision.pointer("/spec/revision").and_then(Value::as_i64).unwrap_or(0)
}

fn is_component(owner: &Value) -> bool {
    COMPONENT_KINDS.contains(&kind_of(owner)) && owner["controller"] == true
}

fn owning_component_uid(revision: &Value) -> Option<&Value> {
    items(revision, "/metadata/ownerReferences").iter().find(|owner| is_component(owner))?.get("uid")
}

fn component_uid(revision: &Value) -> Option<&Value> {
    let annotated = metadata::get(revision, "annotations").and_then(|annotations| annotations.get(COMPONENT_UID));
    annotated.or(owning_component_uid(revision))
}

/// The key of the worker for the history that a component or a revision belongs to.
pub fn history_key(store: &Store, key: &Key) -> Option<Key> {
    let name = match key.kind.kind.as_str() {
        REVISION => store.peek(&Term::of_key(key)).pop()?.1.pointer("/spec/componentName")?.as_str()?.to_owned(),
        _ => key.name.clone(),
    };
    Some(Key { kind: Arc::new(Kind::own(REVISION)), namespace: key.namespace.clone(), name })
}

/// Whether a history has neither a component nor a revision left.
pub fn is_history_empty(store: &Store, Key { namespace, name, .. }: &Key) -> bool {
    let components = COMPONENT_KINDS.map(|kind| Term::named(&Kind::own(kind).api_version, kind, namespace, name));
    let revisions = Term::RevisionsOf(namespace.clone(), name.clone());
    components.iter().chain([&revisions]).all(|term| store.peek(term).is_empty())
}

/// The revisions of the components of this name, oldest first.
fn history_of(reader: &Reader, namespace: &str, name: &str) -> Vec<Arc<Value>> {
    let mut revisions = reader.all(Term::RevisionsOf(namespace.to_owned(), name.to_owned()));
    revisions.sort_by_key(|revision| number(revision));
    revisions
}

/// The revision that holds the component as it is now, if that has been made.
pub fn current(reader: &Reader, component: &Value) -> Option<Arc<Value>> {
    let is_current = |revision: &Arc<Value>| {
        component_uid(revision) == metadata::get(component, "uid")
            && revision.pointer("/spec/componentGeneration") == metadata::get(component, "generation")
    };
    let history = history_of(reader, metadata::text(component, "namespace"), metadata::text(component, "name"));
    history.into_iter().rfind(is_current)
}

pub async fn reconcile(turn: &mut Turn<'_>, key: &Key, since_deletion: &mut Wait) -> Result<(), Failure> {
    let mut history = history_of(turn.reader, &key.namespace, &key.name);
    for revision in &history {
        remove_owner(turn, revision).await?;
    }
    let components = COMPONENT_KINDS.into_iter().filter_map(|kind| turn.reader.get(kind, &key.namespace, &key.name));
    let components: Vec<Value> = components.filter(|component| !metadata::is_deleting(component)).collect();
    let mut current_names = Vec::new();
    for component in &components {
        let revision = match current(turn.reader, component) {
            Some(revision) => revision,
            None => {
                let created = create(turn, component, &history).await?;
                history.push(created.clone());
                created
            }
        };
        announce(turn, component, &revision).await?;
        current_names.push(metadata::text(&revision, "name").to_owned());
    }

    if let Some(left) = since_deletion.left(components.is_empty(), GRACE_PERIOD) {
        turn.look_again_in = Some(left);
        return Ok(());
    }
    let kept = if components.is_empty() { 0 } else { turn.runtime.history };
    for old in history.iter().filter(|revision| component_uid(revision).is_some()).rev().skip(kept) {
        let name = metadata::text(old, "name");
        if current_names.iter().all(|current| current != name) && !is_pinned(turn.reader, &key.namespace, name) {
            turn.runtime.api.delete(&key.kind, old).await?;
        }
    }
    Ok(())
}

/// Whether a configuration or a release that can reach this revision names it.
fn is_pinned(reader: &Reader, namespace: &str, revision: &str) -> bool {
    let is_shared = reader.platform_namespaces().iter().any(|platform| platform == namespace);
    let holders = reader.entries(Term::Pinning(revision.to_owned()));
    holders.iter().any(|(holder, _)| is_shared || holder.namespace == namespace)
}

/// Migrates a revision that is stored with its component as its owner, and so would be deleted with it.
async fn remove_owner(turn: &mut Turn<'_>, revision: &Value) -> Result<(), Failure> {
    let Some(uid) = owning_component_uid(revision) else { return Ok(()) };
    let others: Vec<&Value> =
        items(revision, "/metadata/ownerReferences").iter().filter(|owner| !is_component(owner)).collect();
    let others = Some(others).filter(|others| !others.is_empty());
    let changes = json!({"metadata": {"ownerReferences": others, "annotations": {COMPONENT_UID: uid}}});
    let kind = Kind::own(REVISION);
    let written = turn.runtime.api.merge(&kind, revision, "", changes).await?;
    turn.wrote(&kind, &written);
    Ok(())
}

async fn create(turn: &mut Turn<'_>, component: &Value, history: &[Arc<Value>]) -> Result<Arc<Value>, Failure> {
    let namespace = metadata::text(component, "namespace");
    let name = metadata::text(component, "name");
    let announced = component.pointer("/status/latestRevision/revision").and_then(Value::as_i64);
    let latest = history.last().map(|last| number(last)).max(announced).unwrap_or(0);
    // A name that a release here has run means other content: that of a deleted revision, or of the platform's.
    let has_been_run = |number: &i64| {
        let holders = turn.runtime.store.peek(&Term::Pinning(format!("{name}-v{number}")));
        holders.iter().any(|(holder, _)| holder.namespace == namespace && holder.kind.kind == RELEASE)
    };
    let next = (latest.saturating_add(1)..i64::MAX).find(|number| !has_been_run(number)).unwrap_or(i64::MAX);
    let kind = Kind::own(REVISION);
    let revision = json!({
        "apiVersion": kind.api_version,
        "kind": REVISION,
        "metadata": {
            "name": format!("{name}-v{next}"),
            "namespace": namespace,
            "annotations": {COMPONENT_UID: metadata::get(component, "uid")},
        },
        "spec": {
            "componentName": name,
            "componentKind": kind_of(component),
            "componentGeneration": metadata::get(component, "generation"),
            "revision": next,
            "writer": history::recorded_writer(component),
            "content": component["spec"],
        },
    });
    let created = turn.runtime.api.create(&kind, &revision).await?;
    turn.wrote(&kind, &created);
    Ok(Arc::new(created))
}

/// Names the component's current revision in its status.
async fn announce(turn: &mut Turn<'_>, component: &Value, revision: &Value) -> Result<(), Failure> {
    let generation = metadata::get(component, "generation");
    let name = metadata::text(revision, "name");
    let status = match kind_of(component) {
        SCHEMATIC => {
            json!({"observedGeneration": generation, "latestCreatedComponentRevisionName": name, "latestReadyComponentRevisionName": name})
        }
        _ => json!({"observedGeneration": generation, "latestRevision": {"name": name, "revision": number(revision)}}),
    };
    let mut merged = component["status"].clone();
    machinery::patch::merge(&mut merged, &status);
    if merged != component["status"] {
        let kind = Kind::own(kind_of(component));
        let written = turn.runtime.api.merge(&kind, component, "/status", json!({"status": status})).await?;
        turn.wrote(&kind, &written);
    }
    Ok(())
}
