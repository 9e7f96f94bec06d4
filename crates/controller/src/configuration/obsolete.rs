//! The objects that a configuration owns and no longer has, and the instances that replace them.
//!
//! Nothing says that a new instance is a renamed one. So an instance that leaves is taken to be replaced by
//! those that arrive with it, and the status remembers that until they are ready.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use machinery::json::items;
use machinery::json::kind_of;
use oam::render::names::{self, INSTANCE_LABEL};
use oam::render::{Part, Reference, Rendering, label, pod_spec};
use serde_json::Value;

use super::Reconciler;
use super::earlier::Earlier;
use crate::api::Kind;

/// More successors than this are recorded as [`EVERY_INSTANCE`], or the status would grow with their square.
const MAX_SUCCESSORS: usize = 8;
pub const EVERY_INSTANCE: &str = "*";

#[derive(Clone)]
pub struct Obsolete {
    pub kind: Arc<Kind>,
    pub live: Arc<Value>,
    pub reference: Reference,
    /// The names of the instances whose workloads have to be ready before it is deleted.
    pub successors: Vec<String>,
}

impl Obsolete {
    pub fn is_replaced_by(&self, instance: &str) -> bool {
        self.successors.iter().any(|name| name == instance || name == EVERY_INSTANCE)
    }
}

/// The instances of a rendering, as candidates to replace an earlier one.
struct Candidates<'a> {
    earlier: &'a Earlier,
    /// The name and the workload of each instance, by the value of its label.
    present: HashMap<String, (&'a str, Option<Reference>)>,
    /// The instances whose workload the status does not know yet.
    arrived: Vec<&'a str>,
    arrived_by_component: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Candidates<'a> {
    fn new(rendering: &'a Rendering, earlier: &'a Earlier) -> Self {
        let mut candidates =
            Candidates { earlier, present: HashMap::new(), arrived: Vec::new(), arrived_by_component: HashMap::new() };
        for instance in &rendering.instances {
            let instance_label = names::safe(&instance.name);
            let workload = instance.workload.reference();
            let is_known = match &workload {
                Some(workload) => earlier.had_workload(workload),
                None => earlier.workload(&instance_label).is_some_and(|entry| entry.workload_ref.is_some()),
            };
            if !is_known {
                candidates.arrived.push(&instance.name);
                candidates.arrived_by_component.entry(&instance.component_name).or_default().push(&instance.name);
            }
            candidates.present.insert(instance_label, (&instance.name, workload));
        }
        candidates
    }

    /// The successors of an object that belonged to the instance with this label.
    fn successors(&self, object: &Reference, instance_label: &str) -> Vec<String> {
        let recorded = self.earlier.object(object).map_or(&[][..], |entry| &entry.replaced_by);
        let is_present = |name: &&String| *name == EVERY_INSTANCE || self.present.contains_key(&names::safe(name));
        let mut successors: BTreeSet<&str> = recorded.iter().filter(is_present).map(String::as_str).collect();
        if !recorded.is_empty() && successors.len() == recorded.len() {
            return recorded.to_vec();
        }

        let ran = self.earlier.workload(instance_label);
        match self.present.get(instance_label) {
            // The instance stays, so only a workload of another kind or name is a replacement.
            Some((name, Some(workload))) if !self.earlier.had_workload(workload) => successors.extend([*name]),
            Some(_) => {}
            None => {
                let alike = ran.and_then(|ran| self.arrived_by_component.get(ran.component_name.as_deref()?));
                successors.extend(alike.unwrap_or(&self.arrived).iter().take(MAX_SUCCESSORS + 1));
            }
        }
        if successors.len() > MAX_SUCCESSORS {
            return vec![EVERY_INSTANCE.to_owned()];
        }
        successors.into_iter().map(str::to_owned).collect()
    }
}

fn claim_names(workload: &Value) -> impl Iterator<Item = &str> {
    let volumes = pod_spec(workload).map_or(&[][..], |pod| items(pod, "/volumes"));
    volumes.iter().filter_map(|volume| volume.pointer("/persistentVolumeClaim/claimName")?.as_str())
}

/// Whether a live object is the StatefulSet of a singleton type, whose selector is the controller's own.
fn is_singleton(live: &Value) -> bool {
    live["kind"] == "StatefulSet"
        && live.pointer("/spec/selector/matchLabels").is_some_and(|labels| labels.get(INSTANCE_LABEL).is_some())
}

impl Reconciler<'_, '_> {
    pub(super) fn find_obsolete(&self, rendering: &Rendering) -> Vec<Obsolete> {
        let wanted: HashSet<_> = rendering.objects().map(|object| Reference::to(object).identity()).collect();
        let candidates = Candidates::new(rendering, &self.earlier);
        let mut obsolete = Vec::new();
        for (key, live) in self.owned_objects() {
            let reference = Reference::to(&live);
            if wanted.contains(&reference.identity()) || self.must_retain_unrendered(&live) {
                continue;
            }
            let successors = match label(&live, INSTANCE_LABEL).filter(|_| rendering.faults.is_empty()) {
                Some(instance_label) => candidates.successors(&reference, instance_label),
                None => self.earlier.object(&reference).map(|entry| entry.replaced_by.clone()).unwrap_or_default(),
            };
            obsolete.push(Obsolete { kind: key.kind, live, reference, successors });
        }
        obsolete
    }

    /// The old workloads whose pods have to be gone before those of `workload` start: a singleton must never
    /// run twice, and a new pod may be unable to mount a claim that an old one holds.
    pub(super) fn predecessors(&self, instance: &str, workload: &Part) -> Vec<Obsolete> {
        let Some(main) = workload.objects.first() else { return Vec::new() };
        let shares_claim = |old: &Obsolete| {
            claim_names(&old.live).any(|held| claim_names(main).any(|wanted| wanted == held) && self.is_exclusive(held))
        };
        let replaced = self.obsolete.iter().filter(|old| old.is_replaced_by(instance) && pod_spec(&old.live).is_some());
        // Among several successors, only a singleton of the same kind is likely to be the same program.
        let would_run_twice = |old: &Obsolete| match old.successors.as_slice() {
            [only] if only == instance => workload.is_singleton || is_singleton(&old.live),
            _ => workload.is_singleton && old.reference.kind == kind_of(main),
        };
        replaced.filter(|old| would_run_twice(old) || shares_claim(old)).cloned().collect()
    }

    /// Whether only one node can mount a claim. That is assumed of one that the controller does not watch.
    fn is_exclusive(&self, claim: &str) -> bool {
        let reference = Reference {
            api_version: "v1".to_owned(),
            kind: "PersistentVolumeClaim".to_owned(),
            name: claim.to_owned(),
        };
        let is_for_many = |mode: &Value| mode == "ReadWriteMany" || mode == "ReadOnlyMany";
        let live = self.turn.reader.object(self.namespace(), &reference);
        live.is_none_or(|live| !items(&live, "/spec/accessModes").iter().any(is_for_many))
    }
}
