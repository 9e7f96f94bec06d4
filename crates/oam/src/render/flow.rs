//! Values that pass between parts: `dataOutputs` to `dataInputs`, and `from` in a list of values.
//!
//! No message here quotes such a value, since the status may have readers that its source has not.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use machinery::budget::Exhausted;
use machinery::field::{FieldPath, Step};
use machinery::json::items;
use machinery::metadata::set_field;
use serde_json::Value;

use super::pods::text;
use super::{Obstacle, Part, PartId, RenderError, Renderer, Rendering, Test, Wait, health};
use crate::field_path::{self, SetError};

/// The values that each part takes from others.
#[derive(Default, PartialEq)]
pub struct Flow(BTreeMap<PartId, PartInputs>);

#[derive(Default, PartialEq)]
struct PartInputs {
    resolved: Vec<ResolvedInput>,
    authors: BTreeSet<usize>,
}

#[derive(PartialEq)]
struct ResolvedInput {
    source: Option<PartId>,
    destination: Destination,
    value: Result<Value, Obstacle>,
}

#[derive(PartialEq)]
enum Destination {
    /// One of the part's `dataInputs`.
    Input(Value),
    /// The entry of a list of values at this path in the configuration.
    Entry(FieldPath),
}

/// An input whose value has not been read yet.
struct PendingInput<'a> {
    source: Option<PartId>,
    destination: Destination,
    path: &'a str,
    conditions: Vec<&'a Value>,
}

impl Flow {
    /// Returns the configuration with each `from` replaced by its value, where that is available.
    pub fn fill<'a>(&self, configuration: &'a Value) -> Cow<'a, Value> {
        let mut filled = Cow::Borrowed(configuration);
        for resolved in self.0.values().flat_map(|inputs| &inputs.resolved) {
            if let (Destination::Entry(path), Ok(value)) = (&resolved.destination, &resolved.value)
                && let Some(entry) = field_path::get_mut(filled.to_mut(), path.steps())
            {
                set_field(entry, "from", None);
                set_field(entry, "fromParam", None);
                set_field(entry, "value", Some(value.clone()));
            }
        }
        filled
    }

    /// Sets the fields that the part's `dataInputs` have values for.
    pub fn apply_data_inputs(&self, id: PartId, object: &mut Value) -> Result<(), RenderError> {
        for resolved in self.0.get(&id).into_iter().flat_map(|inputs| &inputs.resolved) {
            let (Destination::Input(input), Ok(value)) = (&resolved.destination, &resolved.value) else { continue };
            for path in items(input, "/toFieldPaths").iter().filter_map(Value::as_str) {
                let field =
                    field_path::parse(path).map_err(SetError::from).and_then(|at| field_path::make(object, &at));
                let (field, _) = field.map_err(|why| RenderError::DataInputPath { path: path.to_owned(), why })?;
                match (field, value) {
                    (Value::Array(held), Value::Array(more)) => merge(held, more, items(input, "/strategyMergeKeys")),
                    (field, _) => field.clone_from(value),
                }
            }
        }
        Ok(())
    }

    /// Records in `part` where the input values of the part `id` come from, and what they wait for.
    pub fn annotate(&self, id: PartId, part: &mut Part) {
        part.authors.insert(id.instance);
        let Some(inputs) = self.0.get(&id) else { return };
        part.authors.extend(&inputs.authors);
        part.sources.extend(inputs.resolved.iter().filter_map(|resolved| resolved.source));
        if part.obstacle.is_none() {
            part.obstacle = inputs.resolved.iter().find_map(|resolved| resolved.value.as_ref().err()).cloned();
        }
    }
}

fn merge(held: &mut Vec<Value>, more: &[Value], keys: &[Value]) {
    let merge_key = |entry: &Value| -> Option<Vec<Value>> {
        if keys.is_empty() {
            return None;
        }
        keys.iter().map(|key| entry.get(key.as_str()?).cloned()).collect()
    };
    let replaced: std::collections::HashSet<_> = more.iter().filter_map(merge_key).collect();
    held.retain(|entry| merge_key(entry).is_none_or(|merge_key| !replaced.contains(&merge_key)));
    held.extend_from_slice(more);
}

fn is_blank(value: &Value) -> bool {
    value.is_null()
        || *value == ""
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|map| map.is_empty())
}

fn read<'a>(object: &'a Value, path: &str) -> &'a Value {
    let at = field_path::parse(path.strip_prefix('.').unwrap_or(path)).ok();
    at.and_then(|at| field_path::get(object, &at)).unwrap_or(&Value::Null)
}

fn is_in_status(path: &str) -> bool {
    let at = field_path::parse(path.strip_prefix('.').unwrap_or(path)).unwrap_or_default();
    matches!(at.first(), Some(Step::Field(name)) if name == "status")
}

fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// Returns each workload and trait as it is written in the configuration.
fn written_parts(configuration: &Value) -> impl Iterator<Item = (PartId, &Value)> {
    items(configuration, "/spec/components").iter().enumerate().flat_map(|(instance, written)| {
        let traits = items(written, "/traits").iter().enumerate();
        let traits = traits.map(move |(index, entry)| (PartId { instance, attached: Some(index) }, entry));
        std::iter::once((PartId { instance, attached: None }, written)).chain(traits)
    })
}

fn path_of(part: PartId) -> FieldPath {
    let instance = FieldPath::from("spec.components").index(part.instance);
    match part.attached {
        Some(position) => instance.field("traits").index(position),
        None => instance,
    }
}

impl<'a> Renderer<'a> {
    /// Reads every input's value from the live objects that the `earlier` pass rendered.
    pub(super) fn read_inputs(&mut self, earlier: &Rendering) -> Result<Flow, Exhausted> {
        let all_pending = self.pending_inputs(earlier);
        let mut flow = Flow::default();
        let sources: BTreeMap<PartId, Vec<PartId>> = all_pending
            .iter()
            .map(|(id, all_pending)| (*id, all_pending.iter().filter_map(|pending| pending.source).collect()))
            .collect();
        for (id, all_pending) in all_pending {
            let mut upstream = BTreeSet::from([id]);
            let mut unvisited = vec![id];
            while let Some(next) = unvisited.pop() {
                // A trait's values may come from its workload's parameters.
                let own = PartId { attached: None, ..next };
                let more = sources.get(&next).into_iter().flatten().copied().chain([own]);
                self.budget.spend(1 + sources.get(&next).map_or(0, Vec::len) as u64)?;
                unvisited.extend(more.filter(|source| upstream.insert(*source)));
            }
            let mut inputs =
                PartInputs { resolved: Vec::new(), authors: upstream.iter().map(|part| part.instance).collect() };
            for pending in all_pending {
                let value = self.value(&pending, earlier, &inputs.authors);
                let copies = if let Destination::Input(input) = &pending.destination {
                    items(input, "/toFieldPaths").len()
                } else {
                    1
                };
                if let Ok(value) = &value {
                    for _ in 0..=copies {
                        self.charge_for(value)?;
                    }
                }
                inputs.resolved.push(ResolvedInput { source: pending.source, destination: pending.destination, value });
            }
            flow.0.insert(id, inputs);
        }
        Ok(flow)
    }

    fn pending_inputs(&self, earlier: &Rendering) -> BTreeMap<PartId, Vec<PendingInput<'a>>> {
        let outputs: HashMap<&str, (PartId, &Value)> = written_parts(self.configuration)
            .flat_map(|(id, written)| items(written, "/dataOutputs").iter().map(move |output| (id, output)))
            .filter_map(|(id, output)| Some((text(output, "name")?, (id, output))))
            .collect();
        let mut all_pending = BTreeMap::<PartId, Vec<PendingInput<'a>>>::new();
        for (id, written) in written_parts(self.configuration) {
            let uses_store = |list: &str, store: &str| {
                items(written, list).iter().any(|each| each.get(store).is_some_and(|store| !is_blank(store)))
            };
            if uses_store("/dataInputs", "inputStore") || uses_store("/dataOutputs", "outputStore") {
                all_pending.entry(id).or_default().push(PendingInput {
                    source: None,
                    destination: Destination::Input(Value::Null),
                    path: "",
                    conditions: Vec::new(),
                });
            }
            for input in items(written, "/dataInputs") {
                let name = input.pointer("/valueFrom/dataOutputName").and_then(Value::as_str);
                let Some((source, output)) = name.and_then(|name| outputs.get(name)) else { continue };
                let conditions = items(output, "/conditions").iter().chain(items(input, "/conditions")).collect();
                let destination = Destination::Input(input.clone());
                let path = text(output, "fieldPath").unwrap_or_default();
                all_pending.entry(id).or_default().push(PendingInput {
                    source: Some(*source),
                    destination,
                    path,
                    conditions,
                });
            }
            for list in ["parameterValues", "trait.properties", "trait.parameterValues"].map(FieldPath::from) {
                let entries = field_path::get(written, list.steps()).and_then(Value::as_array);
                for (index, entry) in entries.into_iter().flatten().enumerate() {
                    let Some(from) = entry.get("from") else { continue };
                    let Some(instance) = text(from, "component").and_then(|name| earlier.names.position(name)) else {
                        continue;
                    };
                    all_pending.entry(id).or_default().push(PendingInput {
                        source: Some(PartId { instance, attached: None }),
                        destination: Destination::Entry(path_of(id).join(list.clone()).index(index)),
                        path: text(from, "fieldPath").unwrap_or_default(),
                        conditions: Vec::new(),
                    });
                }
            }
        }
        all_pending
    }

    fn value(
        &self,
        pending: &PendingInput<'_>,
        earlier: &Rendering,
        authors: &BTreeSet<usize>,
    ) -> Result<Value, Obstacle> {
        let Some(source) = pending.source else {
            return Err(RenderError::DataStore.into());
        };
        let instance = earlier.instances.get(source.instance).map_or("", |instance| &instance.name);
        let part = earlier.part(source);
        let Some(object) = part.and_then(Part::reference) else {
            return Err(Wait::InstanceWithoutObject(instance.to_owned()).into());
        };
        let wait_for_value = || Wait::Value { object: object.clone(), path: pending.path.to_owned() };
        let live = self.live_state.owned(&object).ok_or_else(wait_for_value)?;
        if !part.is_some_and(Part::grants_first_object) && !self.live_state.may_read(&object, authors) {
            return Err(RenderError::UnreadableSource(object).into());
        }
        let tested = pending.conditions.iter().filter_map(|condition| text(condition, "fieldPath"));
        if tested.chain([pending.path]).any(is_in_status) && !health::is_status_current(&live) {
            return Err(Wait::CurrentStatus(object).into());
        }
        for condition in &pending.conditions {
            let path = text(condition, "fieldPath").unwrap_or(pending.path);
            let from =
                condition.pointer("/valueFrom/fieldPath").and_then(Value::as_str).filter(|path| !path.is_empty());
            let wanted =
                from.map_or(condition.get("value").unwrap_or(&Value::Null), |path| read(self.configuration, path));
            let found = read(&live, path);
            let wanted = as_text(wanted);
            let (holds, test) = match text(condition, "op") {
                Some("eq") => (as_text(found) == wanted, Test::Equal(wanted.to_string())),
                Some("notEq") => (as_text(found) != wanted, Test::NotEqual(wanted.to_string())),
                _ => (!is_blank(found), Test::Set),
            };
            if !holds {
                return Err(Wait::Condition { object: Box::new(object), path: path.to_owned(), test }.into());
            }
        }
        match read(&live, pending.path) {
            value if value.is_null() || (pending.conditions.is_empty() && is_blank(value)) => {
                Err(wait_for_value().into())
            }
            value => Ok(value.clone()),
        }
    }
}
