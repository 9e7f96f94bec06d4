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
    component_name: String,
    /// The position of the instance among those that are named after this component or its revisions.
    position: usize,
    instance_name: String,
    pinned_revision_name: Option<String>,
}

impl NameRecord {
    /// Reads the record of a retained object. A record that names another instance than the object's label is void,
    /// because someone has relabelled the object to have it adopted.
    fn on(live: &LiveObject) -> Option<Self> {
        let record: NameRecord = serde_json::from_str(name_annotation(live)?).ok()?;
        (label(&live.content, INSTANCE_LABEL)? == names::safe(&record.instance_name)).then_some(record)
    }

    fn into_entry(self) -> Workload {
        Workload {
            instance_name: Some(self.instance_name),
            component_name: Some(self.component_name),
            pinned_revision_name: self.pinned_revision_name,
            ..Workload::default()
        }
    }

    /// Whether an instance pins the revision that is recorded, or follows the component as recorded.
    fn has_source_of(&self, instance: &Instance) -> bool {
        self.pinned_revision_name.as_deref().filter(|pin| !pin.is_empty()) == instance.pin.as_deref()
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

fn is_named_after_component(instance: &str, component: &str) -> bool {
    instance == component || is_named_after_revision(instance, component)
}

/// Returns the instances without their later namesakes, which cannot be rendered.
fn distinct_instances(rendering: &Rendering) -> impl Iterator<Item = &Instance> {
    let mut seen = HashSet::new();
    rendering.instances.iter().filter(move |instance| seen.insert(&instance.name))
}

/// Groups by component the instances that are named after their component or one of its revisions.
fn instances_by_component(rendering: &Rendering) -> BTreeMap<&str, Vec<&Instance>> {
    let mut groups = BTreeMap::<&str, Vec<&Instance>>::new();
    for instance in distinct_instances(rendering) {
        if is_named_after_component(&instance.name, &instance.component_name) {
            groups.entry(&instance.component_name).or_default().push(instance);
        }
    }
    groups
}

/// Returns the records that retained objects need, by the value of their instance's label. A component that only one
/// instance follows under its own name needs none.
fn records_for(groups: &BTreeMap<&str, Vec<&Instance>>) -> HashMap<String, NameRecord> {
    let mut records = HashMap::new();
    let has_history = |group: &&Vec<&Instance>| group.iter().any(|instance| pinned_revision_name(instance).is_some());
    for (position, instance) in groups.values().filter(has_history).flat_map(|group| group.iter().enumerate()) {
        let record = NameRecord {
            component_name: instance.component_name.clone(),
            position,
            instance_name: instance.name.clone(),
            pinned_revision_name: pinned_revision_name(instance),
        };
        records.insert(names::safe(&instance.name), record);
    }
    records
}

/// Returns those of one component's records that its `instances` may be matched against. The resolver falls back on the
/// order of the list. That order is unknown if some instance left no record, and then only the same pin is a match.
fn usable_records(mut records: Vec<NameRecord>, instances: &[&Instance]) -> Vec<NameRecord> {
    let is_complete = records.iter().enumerate().all(|(position, record)| record.position == position);
    records.retain(|record| is_complete || instances.iter().any(|instance| record.has_source_of(instance)));
    records
}

impl Reconcile<'_> {
    /// Copies into the status the names that retained objects record, for each component that the status does not list
    /// yet. Returns whether it found any, in which case `rendering` may have the wrong names.
    pub(super) async fn restore_names(&mut self, rendering: &Rendering) -> Result<bool, RequestError> {
        let mut new_components = instances_by_component(rendering);
        for entry in self.status.workloads.iter().flatten() {
            if let Some((instance, component)) = entry.instance_name.as_deref().zip(entry.component_name.as_deref())
                && is_named_after_component(instance, component)
            {
                new_components.remove(component);
            }
        }
        if new_components.is_empty() {
            return Ok(false);
        }
        self.watch_retained_kinds(&new_components).await;

        let records: BTreeSet<NameRecord> = self.applier.retained_objects().iter().filter_map(NameRecord::on).collect();
        let records = Vec::from_iter(records);
        let mut restored = Vec::new();
        for of_component in records.chunk_by(|one, next| one.component_name == next.component_name) {
            let component = of_component.first().map_or("", |record| &record.component_name);
            if let Some(instances) = new_components.get(component) {
                restored.extend(usable_records(of_component.to_vec(), instances));
            }
        }
        if restored.is_empty() {
            return Ok(false);
        }
        let mut status = self.status.clone();
        status.workloads.get_or_insert_default().extend(restored.into_iter().map(NameRecord::into_entry));
        self.update_status(status).await
    }

    /// Makes sure that the cache shows the objects of the kinds that these instances would retain.
    async fn watch_retained_kinds(&self, groups: &BTreeMap<&str, Vec<&Instance>>) {
        let objects = groups.values().flatten().flat_map(|instance| instance.parts()).flat_map(|part| &part.objects);
        let kind_of = |object| Reference { name: String::new(), ..Reference::to(object) };
        let kinds: BTreeSet<_> = objects.filter(|object| is_retained(object)).map(kind_of).collect();
        for kind in kinds.iter().filter(|kind| !Kind::is_always_watched(kind)) {
            // A failure is reported when the object is applied.
            let _ = self.context.watch_if_populated(self.namespace(), kind).await;
        }
    }

    /// Writes changed pins to the status before they are applied. The write fails if the spec has changed since, so
    /// the next spec is always matched against the instances that really run.
    pub(super) async fn record_pins(&mut self, rendering: &Rendering) -> Result<(), RequestError> {
        let entries = self.status.workloads.as_deref().unwrap_or_default();
        // In reverse, so that the first of two entries with one name wins.
        let positions: HashMap<&str, usize> = entries
            .iter()
            .enumerate()
            .rev()
            .filter_map(|(position, entry)| Some((entry.instance_name.as_deref()?, position)))
            .collect();
        let recorded_pin = |instance: &Instance| {
            let entry = entries.get(*positions.get(instance.name.as_str())?)?;
            entry.pinned_revision_name.clone()
        };
        if distinct_instances(rendering).all(|instance| recorded_pin(instance) == pinned_revision_name(instance)) {
            return Ok(());
        }

        let mut unmatched: BTreeMap<usize, Workload> = entries.iter().cloned().enumerate().collect();
        let mut workloads = Vec::new();
        for instance in distinct_instances(rendering) {
            let earlier = positions.get(instance.name.as_str()).and_then(|position| unmatched.remove(position));
            workloads.push(Workload {
                instance_name: Some(instance.name.clone()),
                component_name: Some(instance.component_name.clone()),
                pinned_revision_name: pinned_revision_name(instance),
                ..earlier.unwrap_or_default()
            });
        }
        // The instances that have left stay listed, because pruning needs to know what they ran.
        workloads.extend(unmatched.into_values());
        let mut status = self.status.clone();
        status.workloads = Some(workloads);
        fit(&mut status, room_for_status(&self.configuration));
        self.update_status(status).await.map(drop)
    }

    /// Annotates the retained objects that are in use with their instances' names. An object loses its record only when
    /// its component goes on without that instance, as at the end of a canary. Returns a message for each failure.
    pub(super) async fn record_names_on_retained(&self, rendering: &Rendering) -> Vec<String> {
        let groups = instances_by_component(rendering);
        let records = records_for(&groups);
        // A missing instance may only be misspelt, as long as some instance cannot be rendered.
        let may_have_left = !rendering.is_unresolved();
        let has_left = |record: NameRecord| may_have_left && groups.contains_key(record.component_name.as_str());
        let mut failures = Vec::new();
        for live in self.applier.retained_objects() {
            let record = label(&live.content, INSTANCE_LABEL).and_then(|instance| records.get(instance));
            let wanted = record.map(|record| json!(record).to_string());
            let is_outdated = match &wanted {
                Some(wanted) => name_annotation(&live) != Some(wanted),
                None => NameRecord::on(&live).is_some_and(has_left),
            };
            if !is_outdated || metadata::is_deleting(&live.content) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_with_a_gap_are_matched_only_by_their_pin() {
        let canary = |position| NameRecord {
            component_name: "db".to_owned(),
            position,
            instance_name: "db-v2".to_owned(),
            pinned_revision_name: Some("db-v2".to_owned()),
        };
        for (position, pin, expected) in [(0, "db-v3", 1), (1, "db-v3", 0), (1, "db-v2", 1)] {
            let instance = Instance { pin: Some(pin.to_owned()), ..Instance::default() };
            assert_eq!(usable_records(vec![canary(position)], &[&instance]).len(), expected, "{position} {pin}");
        }
    }
}
