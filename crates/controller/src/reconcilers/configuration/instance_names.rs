//! Records the names of instances that the spec alone does not give.
//!
//! An instance keeps its name when its pin moves, so the name depends on the configuration's history. The status records
//! it before any object gets it. Retained objects record it too, because they outlive the status.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use machinery::metadata;
use oam::configuration_status::Workload;
use oam::render::names::{self, INSTANCE_LABEL};
use oam::render::{Instance, Reference, Rendering, is_retained, label};
use oam::resolve::is_named_after_revision;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Reconcile;
use super::status_size::{fit, room_for_status};
use crate::applier::LiveObject;
use crate::client::{Kind, RequestError, Target};

/// The annotation of a retained object that holds the [`NameRecord`] of the instance that is using it.
const NAME_ANNOTATION: &str = "runtime.oam.dev/instance-record";

/// What the resolver needs to give an instance its name again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NameRecord {
    /// The position of the instance in `spec.components`.
    position: usize,
    instance_name: String,
    component_name: String,
    pinned_revision_name: Option<String>,
}

impl NameRecord {
    fn of(position: usize, instance: &Instance) -> Self {
        NameRecord {
            position,
            instance_name: instance.name.clone(),
            component_name: instance.component_name.clone(),
            pinned_revision_name: pinned_revision_name(instance),
        }
    }

    /// Reads the record of a retained object. A record that names another instance than the object's label is void,
    /// because someone has relabelled the object to have it adopted.
    fn on(live: &LiveObject) -> Option<Self> {
        let record: NameRecord = serde_json::from_str(name_annotation(live)?).ok()?;
        (label(&live.content, INSTANCE_LABEL)? == names::safe(&record.instance_name)).then_some(record)
    }

    fn into_entry(self, earlier: Workload) -> Workload {
        Workload {
            instance_name: Some(self.instance_name),
            component_name: Some(self.component_name),
            pinned_revision_name: self.pinned_revision_name,
            ..earlier
        }
    }
}

fn name_annotation(live: &LiveObject) -> Option<&str> {
    metadata::get(&live.content, "annotations")?.get(NAME_ANNOTATION)?.as_str()
}

/// Returns the value of an instance's `pinnedRevisionName` in the status.
pub fn pinned_revision_name(instance: &Instance) -> Option<String> {
    let has_name_of_revision = is_named_after_revision(&instance.name, &instance.component_name);
    instance.pin.clone().or(has_name_of_revision.then(String::new))
}

/// Returns the records that retained objects need, by the value of their instance's label. Once one instance of a
/// component is named after a revision, the names of its other instances depend on history too.
fn records_for_retained(rendering: &Rendering) -> HashMap<String, NameRecord> {
    let named_after_revision =
        rendering.instances.iter().filter(|instance| is_named_after_revision(&instance.name, &instance.component_name));
    let components: HashSet<&str> = named_after_revision.map(|instance| instance.component_name.as_str()).collect();
    let mut records = HashMap::new();
    for (position, instance) in rendering.instances.iter().enumerate() {
        if components.contains(instance.component_name.as_str()) {
            records.insert(names::safe(&instance.name), NameRecord::of(position, instance));
        }
    }
    records
}

impl Reconcile<'_> {
    /// Copies into the status of a new configuration the names that its deleted namesake left on retained objects.
    /// Returns whether it found any, in which case `rendering` may have the wrong names.
    pub(super) async fn restore_names(&mut self, rendering: &Rendering) -> Result<bool, RequestError> {
        if self.status.workloads.is_some() {
            return Ok(false);
        }
        let retained = rendering.objects().filter(|object| is_retained(object));
        let kinds: BTreeSet<_> =
            retained.map(|object| Reference { name: String::new(), ..Reference::to(object) }).collect();
        for kind in kinds.iter().filter(|kind| !Kind::is_always_watched(kind)) {
            // A failure is reported when the object is applied.
            let _ = self.context.watch_if_populated(self.namespace(), kind).await;
        }
        let records: BTreeSet<NameRecord> = self.applier.retained_objects().iter().filter_map(NameRecord::on).collect();
        if records.is_empty() {
            return Ok(false);
        }
        let mut status = self.status.clone();
        status.workloads = Some(records.into_iter().map(|record| record.into_entry(Workload::default())).collect());
        self.update_status(status).await
    }

    /// Writes changed pins to the status before they are applied. The write fails if the spec has changed since, so
    /// the next spec is always matched against the instances that really run.
    pub(super) async fn record_pins(&mut self, rendering: &Rendering) -> Result<(), RequestError> {
        let entries = self.status.workloads.as_deref().unwrap_or_default();
        let positions: HashMap<&str, usize> = entries
            .iter()
            .enumerate()
            .filter_map(|(position, entry)| Some((entry.instance_name.as_deref()?, position)))
            .collect();
        let recorded_pin = |instance: &Instance| {
            let entry = entries.get(*positions.get(instance.name.as_str())?)?;
            entry.pinned_revision_name.clone()
        };
        if rendering.instances.iter().all(|instance| recorded_pin(instance) == pinned_revision_name(instance)) {
            return Ok(());
        }

        let mut unmatched: BTreeMap<usize, Workload> = entries.iter().cloned().enumerate().collect();
        let mut workloads = Vec::new();
        for (position, instance) in rendering.instances.iter().enumerate() {
            let earlier = positions.get(instance.name.as_str()).and_then(|position| unmatched.remove(position));
            workloads.push(NameRecord::of(position, instance).into_entry(earlier.unwrap_or_default()));
        }
        // The instances that have left stay listed, because pruning needs to know what they ran.
        workloads.extend(unmatched.into_values());
        let mut status = self.status.clone();
        status.workloads = Some(workloads);
        fit(&mut status, room_for_status(&self.configuration));
        self.update_status(status).await.map(drop)
    }

    /// Annotates the retained objects that are in use with their instances' names, and removes the annotation from the
    /// others. Returns a message for each failure.
    pub(super) async fn record_names_on_retained(&self, rendering: &Rendering) -> Vec<String> {
        // An instance that cannot be rendered may have the name of a misspelt component.
        if rendering.is_unresolved() {
            return Vec::new();
        }
        let records = records_for_retained(rendering);
        let mut failures = Vec::new();
        for live in self.applier.retained_objects() {
            let record = label(&live.content, INSTANCE_LABEL).and_then(|instance| records.get(instance));
            let wanted = record.map(|record| json!(record).to_string());
            if wanted.as_deref() == name_annotation(&live) || metadata::is_deleting(&live.content) {
                continue;
            }
            let patch = json!({"metadata": {"annotations": {NAME_ANNOTATION: wanted}}});
            if let Err(error) =
                self.context.merge(&live.kind, live.content.as_ref().into(), Target::Object, patch).await
            {
                self.context.retry();
                if !error.is_conflict() && !error.is_not_found() {
                    failures.push(format!("cannot annotate the {}: {error}", live.reference));
                }
            }
        }
        failures
    }
}
