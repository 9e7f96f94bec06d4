//! A ComponentRevision for each change to a component.

use std::sync::Arc;

use serde_json::{Value, json};

use super::api::{Failure, Kind, is_owned_by, owner_reference};
use super::store::{Reader, Term};
use super::workers::Turn;
use crate::machinery::metadata;
use crate::oam::history::{self, REVISION};
use crate::oam::resolve::{Library, SCHEMATIC, kind_of};

fn number(revision: &Value) -> i64 {
    revision.pointer("/spec/revision").and_then(Value::as_i64).unwrap_or(0)
}

/// Oldest first. A component of the other kind, or an earlier one, may have had the name.
fn under_name(reader: &Reader, component: &Value) -> Vec<Arc<Value>> {
    let [namespace, name] = ["namespace", "name"].map(|field| metadata::text(component, field).to_owned());
    let mut revisions = reader.all(Term::RevisionsOf(namespace, name));
    revisions.sort_by_key(|revision| number(revision));
    revisions
}

/// The one that holds the component as it is now, if that has been made.
pub fn current(reader: &Reader, component: &Value) -> Option<Arc<Value>> {
    let is_current = |revision: &Arc<Value>| {
        is_owned_by(revision, component)
            && revision.pointer("/spec/componentGeneration") == metadata::get(component, "generation")
    };
    under_name(reader, component).into_iter().rfind(is_current)
}

pub async fn reconcile(turn: &mut Turn<'_>, component: &Value) -> Result<(), Failure> {
    if metadata::is_deleting(component) {
        return Ok(());
    }
    let (api, kind, all) = (&turn.runtime.api, Kind::own(REVISION), under_name(turn.reader, component));
    let generation = metadata::get(component, "generation");
    let latest = match current(turn.reader, component) {
        Some(latest) => latest,
        None => {
            // A number that a configuration may still pin is not given out again, even if its revision was deleted.
            let announced = component.pointer("/status/latestRevision/revision").and_then(Value::as_i64);
            let next = all.last().map(|last| number(last)).max(announced).unwrap_or(0).saturating_add(1);
            let name = metadata::text(component, "name");
            let revision = json!({
                "apiVersion": kind.api_version,
                "kind": REVISION,
                "metadata": {
                    "name": format!("{name}-v{next}"),
                    "namespace": metadata::text(component, "namespace"),
                    "ownerReferences": owner_reference(component),
                },
                "spec": {
                    "componentName": name,
                    "componentKind": kind_of(component),
                    "componentGeneration": generation,
                    "revision": next,
                    "writer": history::recorded_writer(component),
                    "content": component["spec"],
                },
            });
            let created = api.create(&kind, &revision).await?;
            turn.wrote(&kind, &created);
            Arc::new(created)
        }
    };

    let name = metadata::text(&latest, "name");
    let status = match kind_of(component) {
        SCHEMATIC => {
            json!({"observedGeneration": generation, "latestCreatedComponentRevisionName": name, "latestReadyComponentRevisionName": name})
        }
        _ => json!({"observedGeneration": generation, "latestRevision": {"name": name, "revision": number(&latest)}}),
    };
    let mut merged = component["status"].clone();
    crate::machinery::patch::merge(&mut merged, &status);
    if merged != component["status"] {
        let own_kind = Kind::own(kind_of(component));
        let written = api.merge(&own_kind, component, "/status", json!({"status": status})).await?;
        turn.wrote(&own_kind, &written);
    }

    let own: Vec<_> = all.iter().filter(|revision| is_owned_by(revision, component)).collect();
    let namespace = metadata::text(component, "namespace");
    let is_shared = turn.reader.platform_namespaces().iter().any(|platform| platform == namespace);
    for old in own.iter().rev().skip(turn.runtime.history) {
        let pins = turn.reader.entries(Term::Pinning(metadata::text(old, "name").to_owned()));
        if !pins.iter().any(|(holder, _)| is_shared || holder.namespace == namespace) {
            api.delete(&kind, old).await?;
        }
    }
    Ok(())
}
