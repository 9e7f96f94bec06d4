//! The two edits of an apply: merging a configuration in, and removing what it no longer has.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::field_set::{FieldSet, field};
use super::structure::{Parts, Place, entry};

/// Lays `config` over `live`. Null says nothing about a value that has parts.
pub fn merge(place: Place<'_>, live: Value, config: &Value) -> Value {
    match (place.parts(&live), live, config) {
        (Some(parts), Value::Object(mut fields), Value::Object(given)) => {
            for (name, value) in given {
                let held = fields.entry(name.as_str()).or_insert(Value::Null);
                *held = merge(parts.place_of(name).0, held.take(), value);
            }
            fields.into()
        }
        (Some(Parts::Entries { keys, place }), Value::Array(entries), Value::Array(given)) => {
            merge_entries(keys, place, entries, given).into()
        }
        (Some(_), Value::Object(fields), Value::Null) if !fields.is_empty() => fields.into(),
        (Some(_), Value::Array(entries), Value::Null) if !entries.is_empty() => entries.into(),
        _ => config.clone(),
    }
}

/// The applied entries come out in the applied order. Each of the others stays in front of the
/// applied entry that it preceded, unless that one has moved.
fn merge_entries(keys: &[String], place: Place<'_>, live: Vec<Value>, given: &[Value]) -> Vec<Value> {
    let mut given: VecDeque<(String, &Value)> = given.iter().map(|value| (entry(keys, value), value)).collect();
    let applied: HashSet<String> = given.iter().map(|(element, _)| element.clone()).collect();
    let mut shared: HashMap<String, Value> = HashMap::new();
    let mut layout = Vec::new();
    for value in live {
        let element = entry(keys, &value);
        if applied.contains(&element) {
            shared.entry(element.clone()).and_modify(|repeated| *repeated = Value::Null).or_insert(value);
            layout.push(Err(element));
        } else {
            layout.push(Ok(value));
        }
    }
    let mut anchors: VecDeque<String> =
        given.iter().map(|(element, _)| element).filter(|element| shared.contains_key(*element)).cloned().collect();

    let mut merged = Vec::new();
    let mut combine =
        |(element, value): (String, &Value)| merge(place, shared.remove(&element).unwrap_or_default(), value);
    for slot in layout {
        match slot {
            Ok(untouched) => merged.push(untouched),
            Err(element) if anchors.front() == Some(&element) => {
                anchors.pop_front();
                let count = given.iter().position(|(next, _)| *next == element).map_or(0, |index| index + 1);
                merged.extend(given.drain(..count).map(&mut combine));
            }
            Err(_) => {}
        }
    }
    merged.extend(given.into_iter().map(combine));
    merged
}

/// The sets that decide what an apply removes, at one position.
#[derive(Clone, Copy)]
pub struct Owners<'a> {
    /// What the applier claimed last time.
    pub before: &'a FieldSet,
    /// What anyone claims now, the applier included.
    pub now: &'a FieldSet,
}

/// Removes what the applier claimed before and nobody claims now. A value that loses its last part
/// becomes null, as in Kubernetes.
pub fn remove_dropped(place: Place<'_>, value: &mut Value, owners: Owners<'_>) {
    remove_below(place, value, owners, Context { is_in_claim: false, is_abandoned: false });
}

#[derive(Clone, Copy)]
struct Context {
    /// Inside something that the applier claimed before.
    is_in_claim: bool,
    /// Inside a part of that which nobody claims now. Claims below such a part do not count.
    is_abandoned: bool,
}

fn remove_below(place: Place<'_>, value: &mut Value, owners: Owners<'_>, context: Context) {
    let Some(parts) = place.parts(value) else { return };
    let keeps = |element: &str, (place, is_declared): (Place<'_>, bool), part: &mut Value| {
        let owners = Owners { before: owners.before.child(element), now: owners.now.child(element) };
        if owners.before.is_empty() {
            return true;
        }
        let counts = |set: &FieldSet| set.is_member || (is_declared && !set.is_empty());
        let is_in_claim = context.is_in_claim || counts(owners.before);
        let is_abandoned = context.is_abandoned || (is_in_claim && !counts(owners.now));
        if is_abandoned && counts(owners.before) {
            return false;
        }
        remove_below(place, part, owners, Context { is_in_claim, is_abandoned });
        true
    };
    let is_emptied = match (parts, &mut *value) {
        (_, Value::Object(fields)) if !fields.is_empty() => {
            fields.retain(|name, part| keeps(&field(name), parts.place_of(name), part));
            fields.is_empty()
        }
        (Parts::Entries { keys, place }, Value::Array(entries)) if !entries.is_empty() => {
            entries.retain_mut(|part| keeps(&entry(keys, part), (place, false), part));
            entries.is_empty()
        }
        _ => false,
    };
    if is_emptied {
        *value = Value::Null;
    }
}
