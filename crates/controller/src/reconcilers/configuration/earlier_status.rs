//! What the status said when a reconcile began. It is all that survives a restart of the controller.

use std::collections::{HashMap, HashSet};

use oam::configuration_status::{Object, Status};
use oam::render::{Reference, names};
use oam::status::StatusReference;

/// What an instance ran.
pub struct EarlierWorkload {
    pub component_name: Option<String>,
    pub object: Option<Reference>,
}

pub struct EarlierStatus {
    /// The key of an entry is the identity of its object.
    objects: HashMap<[String; 3], Object>,
    /// The key of a workload is the value of its instance's label.
    workloads: HashMap<String, EarlierWorkload>,
    workload_identities: HashSet<[String; 3]>,
}

impl EarlierStatus {
    pub fn of(status: &Status) -> Self {
        let objects = status.objects().map(|entry| (entry.reference().identity(), entry.clone())).collect();
        let mut earlier = EarlierStatus { objects, workloads: HashMap::new(), workload_identities: HashSet::new() };
        for entry in status.workloads.iter().flatten() {
            let Some(instance) = &entry.instance_name else { continue };
            let object = entry.workload_ref.as_ref().and_then(StatusReference::complete);
            earlier.workload_identities.extend(object.as_ref().map(Reference::identity));
            let workload = EarlierWorkload { component_name: entry.component_name.clone(), object };
            earlier.workloads.insert(names::safe(instance), workload);
        }
        earlier
    }

    pub fn object(&self, reference: &Reference) -> Option<&Object> {
        self.objects.get(&reference.identity())
    }

    pub fn applied_digest(&self, reference: &Reference) -> Option<String> {
        self.object(reference)?.applied_digest.clone()
    }

    /// Returns the instances that were recorded as replacing an object.
    pub fn successors(&self, reference: &Reference) -> &[String] {
        self.object(reference).and_then(|entry| entry.replaced_by.as_deref()).unwrap_or_default()
    }

    pub fn workload(&self, instance_label: &str) -> Option<&EarlierWorkload> {
        self.workloads.get(instance_label)
    }

    /// Whether the object was the workload of some instance.
    pub fn had_workload(&self, reference: &Reference) -> bool {
        self.workload_identities.contains(&reference.identity())
    }
}
