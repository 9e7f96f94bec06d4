//! Values that pass between parts: `dataOutputs` to `dataInputs`, and `from` in a list of values.
//!
//! No message here quotes such a value, since the status may have readers that its source has not.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use machinery::budget::Exhausted;
use machinery::field::{Step, shorten};
use machinery::json::items;
use machinery::metadata::set_field;
use serde_json::Value;

use super::pods::text;
use super::{Obstacle, Part, PartId, Renderer, Rendering, health};
use crate::field_path;

/// What each part takes from others.
#[derive(Default, PartialEq)]
pub struct Flow(BTreeMap<PartId, Intake>);

#[derive(Default, PartialEq)]
struct Intake {
    feeds: Vec<Feed>,
    authors: BTreeSet<usize>,
}

#[derive(PartialEq)]
struct Feed {
    source: Option<PartId>,
    outlet: Outlet,
    value: Result<Value, Obstacle>,
}

#[derive(PartialEq)]
enum Outlet {
    /// One of the part's `dataInputs`.
    Input(Value),
    /// The entry of a list of values at this pointer in the configuration.
    Entry(String),
}

/// A feed before its value is read.
struct Tap<'a> {
    source: Option<PartId>,
    outlet: Outlet,
    path: &'a str,
    conditions: Vec<&'a Value>,
}

impl Flow {
    /// The configuration with each `from` that has its value replaced by that.
    pub fn fill<'a>(&self, configuration: &'a Value) -> Cow<'a, Value> {
        let mut filled = Cow::Borrowed(configuration);
        for feed in self.0.values().flat_map(|intake| &intake.feeds) {
            if let (Outlet::Entry(pointer), Ok(value)) = (&feed.outlet, &feed.value)
                && let Some(entry) = filled.to_mut().pointer_mut(pointer)
            {
                ["from", "fromParam"].into_iter().for_each(|source| set_field(entry, source, None));
                set_field(entry, "value", Some(value.clone()));
            }
        }
        filled
    }

    /// Sets the fields that the part's `dataInputs` have values for.
    pub fn feed(&self, id: PartId, object: &mut Value) -> Result<(), String> {
        for feed in self.0.get(&id).into_iter().flat_map(|intake| &intake.feeds) {
            let (Outlet::Input(input), Ok(value)) = (&feed.outlet, &feed.value) else { continue };
            for path in items(input, "/toFieldPaths").iter().filter_map(Value::as_str) {
                let place =
                    field_path::parse(path).map_err(str::to_owned).and_then(|at| Ok(field_path::make(object, &at)?.0));
                match (place.map_err(|why| format!("{:?} cannot be set: {why}", shorten(path)))?, value) {
                    (Value::Array(held), Value::Array(more)) => merge(held, more, items(input, "/strategyMergeKeys")),
                    (place, _) => place.clone_from(value),
                }
            }
        }
        Ok(())
    }

    /// Tells `part` where the values of the part `id` come from, and what those wait for.
    pub fn annotate(&self, id: PartId, part: &mut Part) {
        part.authors.insert(id.instance);
        let Some(intake) = self.0.get(&id) else { return };
        part.authors.extend(&intake.authors);
        part.sources.extend(intake.feeds.iter().filter_map(|feed| feed.source));
        if part.obstacle.is_none() {
            part.obstacle = intake.feeds.iter().find_map(|feed| feed.value.as_ref().err()).cloned();
        }
    }
}

fn merge(held: &mut Vec<Value>, more: &[Value], keys: &[Value]) {
    let identity = |entry: &Value| {
        keys.iter()
            .map(|key| entry.get(key.as_str()?).cloned())
            .collect::<Option<Vec<_>>>()
            .filter(|_| !keys.is_empty())
    };
    let replaced: std::collections::HashSet<_> = more.iter().filter_map(identity).collect();
    held.retain(|entry| identity(entry).is_none_or(|identity| !replaced.contains(&identity)));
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

fn spelt(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// Each part, as written, with its pointer in the configuration.
fn written_parts(configuration: &Value) -> impl Iterator<Item = (PartId, String, &Value)> {
    items(configuration, "/spec/components").iter().enumerate().flat_map(|(instance, written)| {
        let traits = items(written, "/traits").iter().enumerate().map(move |(index, entry)| {
            (PartId { instance, attached: Some(index) }, format!("/spec/components/{instance}/traits/{index}"), entry)
        });
        std::iter::once((PartId { instance, attached: None }, format!("/spec/components/{instance}"), written))
            .chain(traits)
    })
}

impl<'a> Renderer<'a> {
    pub(super) fn gather(&mut self, earlier: &Rendering) -> Result<Flow, Exhausted> {
        let taps = self.taps(earlier);
        let mut flow = Flow::default();
        let sources: BTreeMap<PartId, Vec<PartId>> =
            taps.iter().map(|(id, taps)| (*id, taps.iter().filter_map(|tap| tap.source).collect())).collect();
        for (id, taps) in taps {
            let (mut upstream, mut unvisited) = (BTreeSet::from([id]), vec![id]);
            while let Some(next) = unvisited.pop() {
                // A trait's values may come from its workload's parameters.
                let own = PartId { attached: None, ..next };
                let more = sources.get(&next).into_iter().flatten().copied().chain([own]);
                self.budget.spend(1 + sources.get(&next).map_or(0, Vec::len) as u64)?;
                unvisited.extend(more.filter(|source| upstream.insert(*source)));
            }
            let mut intake = Intake { feeds: Vec::new(), authors: upstream.iter().map(|part| part.instance).collect() };
            for tap in taps {
                let value = self.value(&tap, earlier, &intake.authors);
                let copies =
                    if let Outlet::Input(input) = &tap.outlet { items(input, "/toFieldPaths").len() } else { 1 };
                value.iter().cycle().take(copies + 1).try_for_each(|value| self.charge_for(value))?;
                intake.feeds.push(Feed { source: tap.source, outlet: tap.outlet, value });
            }
            flow.0.insert(id, intake);
        }
        Ok(flow)
    }

    fn taps(&self, earlier: &Rendering) -> BTreeMap<PartId, Vec<Tap<'a>>> {
        let outputs: HashMap<&str, (PartId, &Value)> = written_parts(self.configuration)
            .flat_map(|(id, _, written)| items(written, "/dataOutputs").iter().map(move |output| (id, output)))
            .filter_map(|(id, output)| Some((text(output, "name")?, (id, output))))
            .collect();
        let mut taps = BTreeMap::<PartId, Vec<Tap<'a>>>::new();
        for (id, pointer, written) in written_parts(self.configuration) {
            let uses_store = |list: &str, store: &str| {
                items(written, list).iter().any(|each| each.get(store).is_some_and(|store| !is_blank(store)))
            };
            if uses_store("/dataInputs", "inputStore") || uses_store("/dataOutputs", "outputStore") {
                taps.entry(id).or_default().push(Tap {
                    source: None,
                    outlet: Outlet::Input(Value::Null),
                    path: "",
                    conditions: Vec::new(),
                });
            }
            for input in items(written, "/dataInputs") {
                let name = input.pointer("/valueFrom/dataOutputName").and_then(Value::as_str);
                let Some((source, output)) = name.and_then(|name| outputs.get(name)) else { continue };
                let conditions = items(output, "/conditions").iter().chain(items(input, "/conditions")).collect();
                let (outlet, path) = (Outlet::Input(input.clone()), text(output, "fieldPath").unwrap_or_default());
                taps.entry(id).or_default().push(Tap { source: Some(*source), outlet, path, conditions });
            }
            for list in ["/parameterValues", "/trait/properties", "/trait/parameterValues"] {
                for (index, from) in items(written, list)
                    .iter()
                    .enumerate()
                    .filter_map(|(index, entry)| Some((index, entry.get("from")?)))
                {
                    let Some(instance) = text(from, "component").and_then(|name| earlier.names.position(name)) else {
                        continue;
                    };
                    let source = Some(PartId { instance, attached: None });
                    let (outlet, path) = (
                        Outlet::Entry(format!("{pointer}{list}/{index}")),
                        text(from, "fieldPath").unwrap_or_default(),
                    );
                    taps.entry(id).or_default().push(Tap { source, outlet, path, conditions: Vec::new() });
                }
            }
        }
        taps
    }

    fn value(&self, tap: &Tap<'_>, earlier: &Rendering, authors: &BTreeSet<usize>) -> Result<Value, Obstacle> {
        let Some(source) = tap.source else {
            return Err(Obstacle::Failed("nothing here implements inputStore and outputStore".to_owned()));
        };
        let instance = earlier.instances.get(source.instance).map_or("", |instance| &instance.name);
        let part = earlier.part(source);
        let Some(object) = part.and_then(Part::reference) else {
            return Err(Obstacle::Waiting(format!("waits for a value from {instance}, which has no object to read")));
        };
        let waiting = |what: &str| Obstacle::Waiting(format!("waits for {what} of the {object}"));
        let live = self.world.owned(&object).ok_or_else(|| waiting(&shorten(tap.path)))?;
        if !part.is_some_and(|part| part.is_granted) && !self.world.may_read(&object, authors) {
            return Err(Obstacle::Failed(format!(
                "it takes a value from the {object}, which not all of its writers may read"
            )));
        }
        let tested = tap.conditions.iter().filter_map(|condition| text(condition, "fieldPath"));
        if tested.chain([tap.path]).any(is_in_status) && !health::is_status_current(&live) {
            return Err(Obstacle::Waiting(format!(
                "waits for the status of the {object} to reflect its latest change"
            )));
        }
        for condition in &tap.conditions {
            let path = text(condition, "fieldPath").unwrap_or(tap.path);
            let from =
                condition.pointer("/valueFrom/fieldPath").and_then(Value::as_str).filter(|path| !path.is_empty());
            let wanted =
                from.map_or(condition.get("value").unwrap_or(&Value::Null), |path| read(self.configuration, path));
            let (found, wanted) = (read(&live, path), spelt(wanted));
            let (holds, test) = match text(condition, "op") {
                Some("eq") => (spelt(found) == wanted, format!("to be {:?}", shorten(&wanted))),
                Some("notEq") => (spelt(found) != wanted, format!("not to be {:?}", shorten(&wanted))),
                _ => (!is_blank(found), "to be set".to_owned()),
            };
            if !holds {
                return Err(Obstacle::Waiting(format!("waits for {} of the {object} {test}", shorten(path))));
            }
        }
        match read(&live, tap.path) {
            value if value.is_null() || (tap.conditions.is_empty() && is_blank(value)) => {
                Err(waiting(&shorten(tap.path)))
            }
            value => Ok(value.clone()),
        }
    }
}
