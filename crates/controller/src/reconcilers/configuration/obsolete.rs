//! The objects that a configuration owns and no longer has, and the instances that replace them.
//!
//! Nothing says that a new instance is a renamed one. So an instance that leaves is taken to be replaced by
//! those that arrive with it, and the status remembers that until they are ready.

use std::collections::{BTreeSet, HashMap, HashSet};

use machinery::json::{items, kind_of};
use machinery::metadata;
use oam::render::names::{self, INSTANCE_LABEL, TEMPLATE_ANNOTATION};
use oam::render::{Part, Reference, Rendering, is_exclusive_claim, label, pod_spec};
use serde_json::Value;

use super::Reconcile;
use super::earlier_status::EarlierStatus;
use crate::applier::LiveObject;
use crate::client::Kind;

/// More successors than this are recorded as [`EVERY_INSTANCE`], or the status would grow with their square.
const MAX_SUCCESSORS: usize = 8;
pub const EVERY_INSTANCE: &str = "*";

pub struct Obsolete {
    pub live: LiveObject,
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
    earlier: &'a EarlierStatus,
    /// The name and the workload of each instance, by the value of its label.
    present: HashMap<String, (&'a str, Option<Reference>)>,
    /// The instances whose workload the status does not know yet.
    arrived: Vec<&'a str>,
    arrived_by_component: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Candidates<'a> {
    fn new(rendering: &'a Rendering, earlier: &'a EarlierStatus) -> Self {
        let mut candidates =
            Candidates { earlier, present: HashMap::new(), arrived: Vec::new(), arrived_by_component: HashMap::new() };
        for instance in &rendering.instances {
            let instance_label = names::safe(&instance.name);
            let workload = instance.workload.reference();
            let is_known = match &workload {
                Some(workload) => earlier.had_workload(workload),
                None => earlier.workload(&instance_label).is_some_and(|ran| ran.object.is_some()),
            };
            if !is_known {
                candidates.arrived.push(&instance.name);
                candidates.arrived_by_component.entry(&instance.component_name).or_default().push(&instance.name);
            }
            candidates.present.insert(instance_label, (&instance.name, workload));
        }
        candidates
    }

    /// Returns the successors of an object that belonged to the instance with this label.
    fn successors(&self, object: &Reference, instance_label: &str) -> Vec<String> {
        let recorded = self.earlier.successors(object);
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

pub fn rendered_identities(rendering: &Rendering) -> HashSet<[String; 3]> {
    rendering.objects().map(|object| Reference::to(object).identity()).collect()
}

fn claim_names(workload: &Value) -> impl Iterator<Item = &str> {
    let volumes = pod_spec(workload).map_or(&[][..], |pod| items(pod, "/volumes"));
    volumes.iter().filter_map(|volume| volume.pointer("/persistentVolumeClaim/claimName")?.as_str())
}

/// Whether a live object is the StatefulSet of a singleton type, whose selector is the controller's own. A template may
/// use that selector too.
fn is_singleton(live: &Value) -> bool {
    live["kind"] == "StatefulSet"
        && metadata::get(live, "annotations").is_none_or(|annotations| annotations.get(TEMPLATE_ANNOTATION).is_none())
        && live.pointer("/spec/selector/matchLabels").is_some_and(|labels| labels.get(INSTANCE_LABEL).is_some())
}

impl Reconcile<'_> {
    pub(super) fn find_obsolete(&self, rendering: &Rendering) -> Vec<Obsolete> {
        let wanted = rendered_identities(rendering);
        let candidates = Candidates::new(rendering, &self.earlier);
        let mut obsolete = Vec::new();
        for live in self.applier.owned_objects() {
            if wanted.contains(&live.reference.identity()) || self.must_retain_unrendered(&live) {
                continue;
            }
            let successors = match label(&live.content, INSTANCE_LABEL) {
                Some(instance) if rendering.faults.is_empty() => candidates.successors(&live.reference, instance),
                _ => self.earlier.successors(&live.reference).to_vec(),
            };
            obsolete.push(Obsolete { live, successors });
        }
        obsolete
    }

    /// Returns the old workloads whose pods have to be gone before those of `workload` start. A singleton must never
    /// run twice, and a new pod may be unable to mount a claim that an old one holds.
    pub(super) fn predecessors(&self, obsolete: &[Obsolete], instance: &str, workload: &Part) -> Vec<LiveObject> {
        let Some(main) = workload.objects.first() else { return Vec::new() };
        let shares_claim = |old: &Obsolete| {
            let is_wanted = |held: &str| claim_names(main).any(|wanted| wanted == held);
            claim_names(&old.live.content).any(|held| is_wanted(held) && self.is_exclusive(held))
        };
        // Among several successors, only a singleton of the same kind is likely to be the same program.
        let would_run_twice = |old: &Obsolete| match old.successors.as_slice() {
            [only] if only == instance => workload.is_singleton || is_singleton(&old.live.content),
            _ => workload.is_singleton && old.live.reference.kind == kind_of(main),
        };
        let replaced =
            obsolete.iter().filter(|old| old.is_replaced_by(instance) && pod_spec(&old.live.content).is_some());
        replaced.filter(|old| would_run_twice(old) || shares_claim(old)).map(|old| old.live.clone()).collect()
    }

    /// Whether only one node can mount a claim. That is assumed of a claim that the cache does not hold.
    fn is_exclusive(&self, claim: &str) -> bool {
        self.applier.cached(&Kind::CLAIM.reference(claim)).is_none_or(|live| is_exclusive_claim(&live))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stateful_set_from_a_template_is_no_singleton() {
        let mut live = json!({"kind": "StatefulSet", "spec": {"selector": {"matchLabels": {INSTANCE_LABEL: "db"}}}});
        assert!(is_singleton(&live));
        oam::render::mark(&mut live, "annotations", TEMPLATE_ANNOTATION, "postgres");
        assert!(!is_singleton(&live));
    }
}
