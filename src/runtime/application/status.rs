//! The status, which says why an application has not converged.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Reconciler;
use crate::machinery::metadata::{self, set_field};
use crate::oam::columns::items;
use crate::oam::render::health::Health;
use crate::oam::render::{Instance, Obstacle, PartId, Reference, Rendering, compact};
use crate::runtime::api::Failure;

const MAX_MESSAGE_CHARS: usize = 1024;
/// A condition names this many of the things that hold it back.
const MAX_CAUSES: usize = 3;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Ready,
    Kept,
    Progressing,
    Unhealthy,
    Waiting,
    Failed,
}

#[derive(Clone)]
pub struct Standing {
    state: State,
    message: Option<String>,
}

impl Standing {
    fn new(state: State, message: impl AsRef<str>) -> Self {
        Standing { state, message: Some(message.as_ref().chars().take(MAX_MESSAGE_CHARS).collect()) }
    }

    pub fn ready() -> Self {
        Standing { state: State::Ready, message: None }
    }

    pub fn kept(why: impl AsRef<str>) -> Self {
        Standing::new(State::Kept, why)
    }

    pub fn unhealthy(why: &str) -> Self {
        Standing::new(State::Unhealthy, why)
    }

    pub fn waiting(why: &str) -> Self {
        Standing::new(State::Waiting, why)
    }

    pub fn failed(why: String) -> Self {
        Standing::new(State::Failed, why)
    }

    pub fn of_obstacle(obstacle: &Obstacle) -> Self {
        match obstacle {
            Obstacle::Waiting(why) => Standing::new(State::Waiting, why),
            Obstacle::Failed(why) => Standing::new(State::Failed, why),
        }
    }

    /// What an object says of itself is a value from it, so it is repeated only for a granted kind.
    pub fn of_health(health: Health, is_granted: bool) -> Self {
        let (state, why) = match health {
            Health::Healthy => return Standing::ready(),
            Health::Progressing(why) => (State::Progressing, why),
            Health::Failed(why) => (State::Unhealthy, why),
        };
        Standing::new(state, if is_granted { &why } else { "see its status" })
    }

    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }

    pub fn is_applied(&self) -> bool {
        self.state < State::Waiting
    }

    pub fn about(&self, subject: impl std::fmt::Display) -> Self {
        Standing { state: self.state, message: self.message.as_ref().map(|message| format!("{subject}: {message}")) }
    }

    pub fn worsen(&mut self, other: Standing) {
        if other.state > self.state {
            *self = other;
        }
    }

    fn word(&self) -> String {
        format!("{:?}", self.state)
    }
}

pub struct PartReport {
    /// The worst of its objects'.
    pub standing: Standing,
    pub objects: Vec<(Reference, Standing)>,
    pub was_changed: bool,
}

#[derive(Default)]
pub struct Report {
    /// Its number, and the revision of each instance.
    pub release: (i64, Vec<String>),
    pub scopes: Vec<PartReport>,
    pub parts: BTreeMap<PartId, PartReport>,
    /// By instance and position, for the scopes whose objects name their members.
    pub joins: BTreeMap<(usize, usize), Standing>,
    pub leftovers: Vec<(Reference, Standing)>,
    /// Of no part in particular.
    pub failures: Vec<String>,
}

pub fn entry(object: &Reference, instance: Option<&str>, standing: &Standing) -> Value {
    let Reference { api_version, kind, name } = object;
    compact(json!({
        "apiVersion": api_version, "kind": kind, "name": name,
        "instanceName": instance, "status": standing.word(), "message": standing.message,
    }))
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

    fn objects(&self, rendering: &Rendering) -> Vec<Value> {
        let of_scopes = self.scopes.iter().flat_map(|scope| &scope.objects).chain(&self.leftovers);
        let of_parts = self.parts.iter().flat_map(|(id, part)| {
            let instance = rendering.instances.get(id.instance).map(|instance| instance.name.as_str());
            part.objects.iter().map(move |(object, standing)| entry(object, instance, standing))
        });
        of_parts.chain(of_scopes.map(|(object, standing)| entry(object, None, standing))).collect()
    }

    fn workload(&self, index: usize, instance: &Instance) -> Option<Value> {
        let standing = |attached| self.parts.get(&PartId { instance: index, attached }).map(|part| &part.standing);
        let is_waiting = |standing: &Standing| (standing.state == State::Waiting).then_some(true);
        let traits = instance.traits.iter().enumerate().filter_map(|(position, attached)| {
            let standing = standing(Some(position))?;
            let mut entry = compact(json!({
                "name": attached.name, "status": standing.word(), "message": standing.message, "dependencyUnsatisfied": is_waiting(standing),
            }));
            set_field(&mut entry, "traitRef", Some(attached.reference().map_or_else(|| json!({}), |object| object.to_value())));
            Some(entry)
        });
        let own = standing(None)?;
        let scopes = instance.joins.iter().enumerate().map(|(position, join)| {
            let usual = if own.is_applied() { Standing::ready() } else { Standing::waiting("waits for the workload to be applied") };
            let standing = self.joins.get(&(index, position)).unwrap_or(&usual);
            compact(json!({"scopeRef": join.scope, "status": standing.word(), "message": standing.message.as_ref().or(join.note.as_ref())}))
        });
        Some(compact(json!({
            "instanceName": instance.name,
            "componentName": instance.component_name,
            "componentRevisionName": self.release.1.get(index).filter(|name| !name.is_empty()),
            "workloadRef": instance.workload.reference(),
            "status": own.word(),
            "message": own.message,
            "dependencyUnsatisfied": is_waiting(own),
            "traits": traits.collect::<Value>(),
            "scopes": scopes.collect::<Value>(),
        })))
    }
}

/// `causes` are what keeps it from being true, the worst first.
fn condition(configuration: &Value, name: &str, success: (&str, String), causes: &[&Standing]) -> Value {
    let (status, reason, message) = match causes.first() {
        None => ("True", success.0.to_owned(), success.1),
        Some(worst) => {
            let mut named: Vec<String> =
                causes.iter().take(MAX_CAUSES).filter_map(|cause| cause.message.clone()).collect();
            named.extend(causes.len().checked_sub(MAX_CAUSES + 1).map(|more| format!("and {} more", more + 1)));
            ("False", worst.word(), named.join("; "))
        }
    };
    let earlier =
        items(configuration, "/status/conditions").iter().find(|each| each["type"] == name && each["status"] == status);
    let since = earlier.and_then(|earlier| earlier.get("lastTransitionTime").cloned());
    json!({
        "type": name, "status": status, "reason": reason, "message": message,
        "observedGeneration": metadata::get(configuration, "generation"),
        "lastTransitionTime": since.unwrap_or_else(|| metadata::timestamp(jiff::Timestamp::now())),
    })
}

impl Reconciler<'_, '_> {
    pub(super) async fn report(&mut self, rendering: &Rendering, report: &Report) -> Result<(), Failure> {
        let (standings, (release, _)) = (report.standings(rendering), &report.release);
        let failing =
            |holds: fn(&Standing) -> bool| Vec::from_iter(standings.iter().filter(|standing| !holds(standing)));
        let ours = [
            condition(
                &self.configuration,
                "Synced",
                ("Applied", format!("release {release} is applied")),
                &failing(Standing::is_applied),
            ),
            condition(
                &self.configuration,
                "Ready",
                ("Healthy", "every workload and trait is healthy".to_owned()),
                &failing(Standing::is_ready),
            ),
        ];
        let earlier = items(&self.configuration, "/status/conditions").to_vec();
        let others = earlier.iter().filter(|each| ours.iter().all(|own| own["type"] != each["type"]));
        let workloads: Vec<Value> = rendering
            .instances
            .iter()
            .enumerate()
            .filter_map(|(index, instance)| report.workload(index, instance))
            .collect();
        let status = json!({
            "observedGeneration": metadata::get(&self.configuration, "generation"),
            "release": release,
            "conditions": ours.iter().chain(others).collect::<Vec<_>>(),
            "objects": Some(report.objects(rendering)).filter(|objects| !objects.is_empty()),
            "workloads": Some(workloads).filter(|workloads| !workloads.is_empty()),
        });
        let held = self.configuration.get("status").unwrap_or(&Value::Null);
        if status.as_object().into_iter().flatten().all(|(field, value)| held[field] == *value) {
            return Ok(());
        }
        self.amend("/status", json!({"status": status})).await?;
        self.announce(&earlier, &ours).await;
        Ok(())
    }
}
