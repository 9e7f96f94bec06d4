//! The components of an Application as its templates get them, with the changes that policies make.

use std::sync::Arc;

use machinery::field::{FieldPath, Place, Step};
use serde_json::Value;

use super::Entry;
use crate::field_path;
use crate::resolve::Capability;
use crate::resolve::template::Translated;
use crate::templates::make_whole_numbers_integers;

/// A component, in one step of the workflow.
#[derive(Clone, Debug)]
pub struct Component {
    pub name: String,
    /// The name by which policies find the component. A patch that replaces it changes only `name`.
    pub(super) key: String,
    /// The key that a `replication` policy gives this copy, or the empty string.
    pub replica_key: String,
    pub workload: TemplateUse,
    pub traits: Vec<TemplateUse>,
}

/// The workload of a component, one of its traits, or a policy.
#[derive(Clone, Debug)]
pub struct TemplateUse {
    /// The type as written, with any `@vN`.
    pub type_name: String,
    pub place: Place,
    /// There is no definition if the type is not installed.
    pub definition: Option<Arc<Capability>>,
    /// There is no translation if the definition has no CUE template.
    pub translated: Option<Arc<Translated>>,
    pub properties: Properties,
    /// The properties that inputs set while the workflow runs.
    pub unknown: Vec<Vec<Step>>,
}

/// Properties that may have been written in several places: in their entry, and in policies that override it.
#[derive(Clone, Debug)]
pub struct Properties {
    /// The merged properties, or `None` if nobody gave any.
    pub value: Option<Arc<Value>>,
    written: Vec<(Place, Option<Arc<Value>>)>,
}

impl Component {
    /// Returns the workload, and then the traits in the order in which they run.
    pub fn uses(&self) -> impl Iterator<Item = &TemplateUse> {
        std::iter::once(&self.workload).chain(&self.traits)
    }

    /// Returns a copy without the property that was written at `place`, or `None` if the component has none from there.
    pub fn without_property(&self, place: &Place) -> Option<Component> {
        let (position, path) =
            self.uses().enumerate().find_map(|(position, each)| Some((position, each.properties.path_of(place)?)))?;
        let mut copy = self.clone();
        let changed = std::iter::once(&mut copy.workload).chain(&mut copy.traits).nth(position)?;
        field_path::remove(Arc::make_mut(changed.properties.value.as_mut()?), path.steps());
        Some(copy)
    }
}

impl TemplateUse {
    /// Reads an entry. Its definition is looked up later, once the policies have had their say.
    pub(super) fn of(entry: &Entry<'_>) -> Self {
        TemplateUse {
            type_name: entry.type_name().to_owned(),
            place: entry.place.clone(),
            definition: None,
            translated: None,
            properties: Properties::of(entry),
            unknown: Vec::new(),
        }
    }

    /// Returns the type as it stands in labels and names, where `worker@v2` is `worker-v2`.
    pub fn label(&self) -> String {
        self.type_name.replacen("@v", "-v", 1)
    }
}

impl Properties {
    pub(super) fn of(entry: &Entry<'_>) -> Self {
        let value = Some(entry.properties()).filter(|given| given.is_object()).cloned().map(|mut given| {
            make_whole_numbers_integers(&mut given);
            Arc::new(given)
        });
        Properties { value: value.clone(), written: vec![(entry.place.at("properties"), value)] }
    }

    /// Merges a policy's properties into these. Maps are merged, and every other value is replaced.
    pub(super) fn merge(&mut self, patch: &Properties) {
        let merged = self.value.get_or_insert_with(|| Arc::new(Value::Object(Default::default())));
        if let Some(changes) = &patch.value {
            merge_maps(Arc::make_mut(merged), changes);
            self.written.extend(patch.written.iter().cloned());
        }
    }

    /// Counts the places in which these properties were written.
    pub(super) fn places(&self) -> usize {
        self.written.len()
    }

    /// Returns the place in which the value at `path` was written, or would have to be.
    pub fn place_of(&self, path: &[Step]) -> Place {
        let depth_in = |written: &Option<Arc<Value>>| {
            let exists = |length: &usize| {
                written
                    .as_ref()
                    .zip(path.get(..*length))
                    .is_some_and(|(value, part)| field_path::get(value, part).is_some())
            };
            (1..=path.len()).take_while(exists).count()
        };
        let latest = self
            .written
            .iter()
            .max_by_key(|(_, written)| depth_in(written))
            .filter(|(_, written)| depth_in(written) > 0);
        latest.or(self.written.first()).map(|(place, _)| place.at(path)).unwrap_or_default()
    }

    fn path_of(&self, place: &Place) -> Option<FieldPath> {
        let mut own = self.written.iter().filter(|(outer, _)| outer.within.is_empty());
        own.find_map(|(outer, _)| place.field.strip_prefix(outer.field.clone()))
    }
}

fn merge_maps(target: &mut Value, changes: &Value) {
    match (target, changes) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (name, change) in changes {
                merge_maps(fields.entry(name).or_insert(Value::Null), change);
            }
        }
        (target, _) => *target = changes.clone(),
    }
}
