//! What the status records of earlier reconciles. It is all that survives a restart of the controller.

use std::collections::{HashMap, HashSet};

use machinery::json::items;
use oam::render::{Reference, names};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::standing::Standing;

/// An entry of `status.objects`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectEntry {
    #[serde(flatten)]
    pub reference: Reference,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_name: Option<String>,
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retained: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_digest: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaced_by: Vec<String>,
}

impl ObjectEntry {
    pub fn new(reference: Reference, standing: &Standing) -> Self {
        ObjectEntry {
            reference,
            instance_name: None,
            status: standing.state.word().to_owned(),
            message: standing.message.clone(),
            retained: false,
            applied_digest: None,
            replaced_by: Vec::new(),
        }
    }
}

/// The part of an entry of `status.workloads` that says what ran.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadEntry {
    pub instance_name: String,
    pub component_name: Option<String>,
    pub workload_ref: Option<Reference>,
}

pub struct Earlier {
    objects: HashMap<[String; 3], ObjectEntry>,
    /// By the value of the instance's label.
    workloads: HashMap<String, WorkloadEntry>,
    workload_objects: HashSet<[String; 3]>,
}

impl Earlier {
    pub fn of(configuration: &Value) -> Self {
        let objects =
            items(configuration, "/status/objects").iter().filter_map(|each| ObjectEntry::deserialize(each).ok());
        let workloads = items(configuration, "/status/workloads").iter();
        let workloads = workloads.filter_map(|each| WorkloadEntry::deserialize(each).ok());
        let workloads: HashMap<_, _> = workloads.map(|entry| (names::safe(&entry.instance_name), entry)).collect();
        Earlier {
            objects: objects.map(|entry| (entry.reference.identity(), entry)).collect(),
            workload_objects: workloads
                .values()
                .filter_map(|entry| Some(entry.workload_ref.as_ref()?.identity()))
                .collect(),
            workloads,
        }
    }

    pub fn object(&self, reference: &Reference) -> Option<&ObjectEntry> {
        self.objects.get(&reference.identity())
    }

    pub fn workload(&self, instance_label: &str) -> Option<&WorkloadEntry> {
        self.workloads.get(instance_label)
    }

    /// Whether the object was the workload of some instance.
    pub fn had_workload(&self, reference: &Reference) -> bool {
        self.workload_objects.contains(&reference.identity())
    }
}
