//! The status, which says why an application has not converged.

use std::collections::BTreeMap;

use machinery::json::items;
use machinery::metadata::{self, set_field};
use oam::render::{Instance, PartId, Rendering, compact, names};
use oam::resolve::is_named_after_revision;
use serde_json::{Value, json};

use super::Reconciler;
use super::earlier::{Earlier, ObjectEntry};
use super::releases::Release;
use super::standing::{Standing, State};
use super::status_size::{fit, room_for_status};
use crate::SETTINGS_IN_EFFECT;
use crate::api::Failure;

/// A condition names this many of the things that hold it back.
const MAX_CAUSES: usize = 3;
const MAX_SETTINGS_WITHOUT_EFFECT: usize = 32;
const SYNCED: &str = "Synced";
const READY: &str = "Ready";

pub struct PartReport {
    /// The worst of its objects'.
    pub standing: Standing,
    pub objects: Vec<ObjectEntry>,
    pub was_changed: bool,
}

#[derive(Default)]
pub struct Report {
    pub release: Release,
    pub scopes: Vec<PartReport>,
    pub parts: BTreeMap<PartId, PartReport>,
    /// By instance and position, for the scopes whose objects name their members.
    pub joins: BTreeMap<(usize, usize), Standing>,
    /// The objects that exist although the rendering does not have them.
    pub leftovers: Vec<ObjectEntry>,
    /// Of no part in particular.
    pub failures: Vec<String>,
}

impl Report {
    /// Everything that has a state, by what it is.
    fn standings(&self, rendering: &Rendering) -> Vec<Standing> {
        let failures = rendering.faults.iter().chain(&self.failures).cloned().map(Standing::failed);
        let scopes = rendering
            .scopes
            .iter()
            .zip(&self.scopes)
            .map(|(scope, report)| report.standing.about(format!("scope {}", scope.name)));
        let parts = self.parts.iter().filter_map(|(id, report)| {
            let (instance, part) = (&rendering.instances.get(id.instance)?.name, &rendering.part(*id)?.name);
            Some(report.standing.about(if id.attached.is_some() {
                format!("trait {part} of {instance}")
            } else {
                instance.clone()
            }))
        });
        let joins = self.joins.iter().filter_map(|((index, position), standing)| {
            let instance = rendering.instances.get(*index)?;
            Some(standing.about(format!("{} in the {}", instance.name, instance.joins.get(*position)?.scope)))
        });
        let mut all: Vec<Standing> = failures.chain(scopes).chain(parts).chain(joins).collect();
        all.sort_by_key(|standing| std::cmp::Reverse(standing.state));
        all
    }

    fn objects(&self, rendering: &Rendering) -> Vec<ObjectEntry> {
        let of_scopes = self.scopes.iter().flat_map(|scope| &scope.objects).chain(&self.leftovers);
        let of_parts = self.parts.iter().flat_map(|(id, part)| {
            let instance = rendering.instances.get(id.instance).map(|instance| &instance.name);
            part.objects.iter().map(move |entry| ObjectEntry { instance_name: instance.cloned(), ..entry.clone() })
        });
        of_parts.chain(of_scopes.cloned()).collect()
    }

    fn workload(&self, index: usize, instance: &Instance, earlier: &Earlier) -> Option<Value> {
        let standing = |attached| self.parts.get(&PartId { instance: index, attached }).map(|part| &part.standing);
        let is_waiting = |standing: &Standing| (standing.state == State::Waiting).then_some(true);
        let traits = instance.traits.iter().enumerate().filter_map(|(position, attached)| {
            let standing = standing(Some(position))?;
            let mut entry = compact(json!({
                "name": attached.name, "status": standing.state.word(), "message": standing.message, "dependencyUnsatisfied": is_waiting(standing),
            }));
            set_field(&mut entry, "traitRef", Some(attached.reference().map_or_else(|| json!({}), |object| object.to_value())));
            Some(entry)
        });
        let own = standing(None)?;
        let scopes = instance.joins.iter().enumerate().map(|(position, join)| {
            let usual = if own.is_applied() { Standing::ready() } else { Standing::waiting("waits for the workload to be applied") };
            let standing = self.joins.get(&(index, position)).unwrap_or(&usual);
            compact(json!({"scopeRef": join.scope, "status": standing.state.word(), "message": standing.message.as_ref().or(join.note.as_ref())}))
        });
        let has_revisions_name = is_named_after_revision(&instance.name, &instance.component_name);
        // The workload of an instance that cannot be rendered goes on running.
        let running = || earlier.workload(&names::safe(&instance.name))?.workload_ref.clone();
        Some(compact(json!({
            "instanceName": instance.name,
            "componentName": instance.component_name,
            "componentRevisionName": self.release.revisions.get(index).filter(|name| !name.is_empty()),
            "pinnedRevisionName": instance.pin.as_deref().or(has_revisions_name.then_some("")),
            "workloadRef": instance.workload.reference().or_else(running),
            "status": own.state.word(),
            "message": own.message,
            "dependencyUnsatisfied": is_waiting(own),
            "traits": traits.collect::<Value>(),
            "scopes": scopes.collect::<Value>(),
        })))
    }
}

/// The first `most` of `texts`, and how many others there are.
fn summary(texts: &[&str], most: usize) -> String {
    let mut named: Vec<String> = texts.iter().take(most).map(|text| (*text).to_owned()).collect();
    named.extend(texts.len().checked_sub(most + 1).map(|more| format!("and {} more", more + 1)));
    named.join("; ")
}

fn condition(configuration: &Value, name: &str, status: &str, reason: &str, message: &str) -> Value {
    let earlier =
        items(configuration, "/status/conditions").iter().find(|each| each["type"] == name && each["status"] == status);
    let since = earlier.and_then(|earlier| earlier.get("lastTransitionTime").cloned());
    json!({
        "type": name, "status": status, "reason": reason, "message": message,
        "observedGeneration": metadata::get(configuration, "generation"),
        "lastTransitionTime": since.unwrap_or_else(|| metadata::timestamp(jiff::Timestamp::now())),
    })
}

/// A false condition, unless there are no `causes`. They are what keeps it from being true, the worst first.
fn false_condition(configuration: &Value, name: &str, causes: Vec<&Standing>) -> Option<Value> {
    let reason = causes.first()?.state.word();
    let messages: Vec<&str> = causes.iter().filter_map(|cause| cause.message.as_deref()).collect();
    Some(condition(configuration, name, "False", reason, &summary(&messages, MAX_CAUSES)))
}

fn or_null<T: serde::Serialize>(list: &[T]) -> Value {
    if list.is_empty() { Value::Null } else { json!(list) }
}

impl Reconciler<'_, '_> {
    pub(super) async fn report(&mut self, rendering: &Rendering, report: &Report) -> Result<(), Failure> {
        let configuration = &self.configuration;
        let standings = report.standings(rendering);
        let unapplied = standings.iter().filter(|standing| !standing.is_applied()).collect();
        let unready = standings.iter().filter(|standing| !standing.is_ready()).collect();
        let synced = false_condition(configuration, SYNCED, unapplied).unwrap_or_else(|| {
            let message = format!("release {} is applied", report.release.number);
            condition(configuration, SYNCED, "True", "Applied", &message)
        });
        let ready = false_condition(configuration, READY, unready).unwrap_or_else(|| {
            condition(configuration, READY, "True", "Healthy", "every workload and trait is healthy")
        });
        let mut conditions = vec![synced, ready];
        let without_effect: Vec<&str> = rendering.without_effect.iter().map(String::as_str).collect();
        if !without_effect.is_empty() {
            let message = summary(&without_effect, MAX_SETTINGS_WITHOUT_EFFECT);
            conditions.push(condition(configuration, SETTINGS_IN_EFFECT, "False", "NoEffect", &message));
        }

        let instances = rendering.instances.iter().enumerate();
        let mut workloads: Vec<Value> =
            instances.filter_map(|(index, instance)| report.workload(index, instance, &self.earlier)).collect();
        // With such a fault no instance is rendered, and the list is the only record of the running ones' names.
        if !rendering.faults.is_empty() {
            workloads = items(configuration, "/status/workloads").to_vec();
        }
        let status = json!({
            "release": report.release.number,
            "objects": or_null(&report.objects(rendering)),
            "workloads": or_null(&workloads),
            "jobs": or_null(items(&self.jobs.to_status(), "")),
            "omittedEntries": null,
        });
        // The release is marked first, so that whoever has seen Ready can roll back to it.
        if standings.iter().all(Standing::is_ready) {
            self.mark_ready(&report.release).await;
        }
        let room = room_for_status(&self.configuration);
        self.write_status(status, conditions, room).await
    }

    /// Withdraws the conditions while a change to a component waits for its release. The configuration's
    /// generation is the same, so `kubectl wait` could not tell that they are about the earlier release.
    pub(super) async fn report_pending_release(&mut self) -> Result<(), Failure> {
        let held = items(&self.configuration, "/status/conditions");
        let generation = metadata::get(&self.configuration, "generation");
        let is_true = |each: &Value| each["status"] == "True" && [SYNCED, READY].iter().any(|own| each["type"] == *own);
        if self.configuration.pointer("/status/observedGeneration") != generation || !held.iter().any(is_true) {
            return Ok(());
        }
        let withdrawn = |each: &Value| match each["type"].as_str().filter(|_| is_true(each)) {
            Some(name) => condition(&self.configuration, name, "False", "Waiting", "a change waits for its release"),
            None => each.clone(),
        };
        let conditions: Value = held.iter().map(withdrawn).collect();
        self.amend("/status", json!({"status": {"conditions": conditions}})).await
    }

    /// Says that the reconcile itself has failed, in a status that is as small as it can be if it has to be.
    /// Otherwise conditions about an earlier state would stay.
    pub(super) async fn report_failure(&mut self, failure: &Failure) -> Result<(), Failure> {
        let cause = Standing::failed(format!("the controller cannot record its work: {failure}"));
        let conditions = [SYNCED, READY].map(|name| false_condition(&self.configuration, name, vec![&cause]));
        let conditions: Vec<Value> = conditions.into_iter().flatten().collect();
        let held = self.configuration.get("status").unwrap_or(&Value::Null);
        let lists: Value =
            ["objects", "workloads", "omittedEntries"].map(|field| (field, held[field].clone())).into_iter().collect();
        let room = room_for_status(&self.configuration);
        match self.write_status(lists.clone(), conditions.clone(), room).await {
            Err(failure) if !failure.is_transient() => self.write_status(lists, conditions, 0).await,
            outcome => outcome,
        }
    }

    /// Writes the fields of `status` and our conditions, unless they are there already.
    async fn write_status(&mut self, mut status: Value, ours: Vec<Value>, room: usize) -> Result<(), Failure> {
        let earlier = items(&self.configuration, "/status/conditions").to_vec();
        let others =
            earlier.iter().filter(|each| ![SYNCED, READY, SETTINGS_IN_EFFECT].iter().any(|own| each["type"] == *own));
        set_field(&mut status, "conditions", Some(ours.iter().chain(others).cloned().collect()));
        set_field(&mut status, "observedGeneration", metadata::get(&self.configuration, "generation").cloned());
        fit(&mut status, room);
        let held = self.configuration.get("status").unwrap_or(&Value::Null);
        if status.as_object().into_iter().flatten().all(|(field, value)| held[field] == *value) {
            return Ok(());
        }
        self.amend("/status", json!({"status": status})).await?;
        self.events().record_changes(&earlier, &ours).await;
        Ok(())
    }
}
