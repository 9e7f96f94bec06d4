//! The two edits of an apply: merging a configuration in, and removing what it no longer has.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::field_set::{FieldSet, field};
use super::structure::{ChildLayout, Structure, entry};

/// Merges `config` into `live`. A null in `config` leaves a value that has children unchanged.
pub fn merge(structure: Structure<'_>, live: Value, config: &Value) -> Value {
    match (structure.layout(&live), live, config) {
        (Some(layout), Value::Object(mut fields), Value::Object(given)) => {
            for (name, value) in given {
                let field = fields.entry(name.as_str()).or_insert(Value::Null);
                *field = merge(layout.structure_of(name).0, field.take(), value);
            }
            fields.into()
        }
        (Some(ChildLayout::Entries { keys, structure }), Value::Array(entries), Value::Array(given)) => {
            merge_entries(keys, structure, entries, given).into()
        }
        (Some(_), Value::Object(fields), Value::Null) if !fields.is_empty() => fields.into(),
        (Some(_), Value::Array(entries), Value::Null) if !entries.is_empty() => entries.into(),
        _ => config.clone(),
    }
}

/// An entry of the live list during a merge.
enum LiveEntry {
    /// The configuration has an entry with this path element too.
    Applied(String),
    /// The configuration does not mention this entry.
    Untouched(Value),
}

/// Merges two lists. The applied entries come out in the applied order. Each of the others stays in front of the
/// applied entry that it preceded, unless that one has moved.
fn merge_entries(keys: &[String], structure: Structure<'_>, live: Vec<Value>, given: &[Value]) -> Vec<Value> {
    let mut given: VecDeque<(String, &Value)> = given.iter().map(|value| (entry(keys, value), value)).collect();
    let applied: HashSet<String> = given.iter().map(|(element, _)| element.clone()).collect();
    let mut shared: HashMap<String, Value> = HashMap::new();
    let mut live_entries = Vec::new();
    for value in live {
        let element = entry(keys, &value);
        if applied.contains(&element) {
            shared.entry(element.clone()).and_modify(|repeated| *repeated = Value::Null).or_insert(value);
            live_entries.push(LiveEntry::Applied(element));
        } else {
            live_entries.push(LiveEntry::Untouched(value));
        }
    }
    let mut shared_in_applied_order: VecDeque<String> =
        given.iter().map(|(element, _)| element).filter(|element| shared.contains_key(*element)).cloned().collect();

    let mut merged = Vec::new();
    let mut combine =
        |(element, value): (String, &Value)| merge(structure, shared.remove(&element).unwrap_or_default(), value);
    for live_entry in live_entries {
        match live_entry {
            LiveEntry::Untouched(value) => merged.push(value),
            LiveEntry::Applied(element) if shared_in_applied_order.front() == Some(&element) => {
                shared_in_applied_order.pop_front();
                let count = given.iter().position(|(next, _)| *next == element).map_or(0, |index| index + 1);
                merged.extend(given.drain(..count).map(&mut combine));
            }
            LiveEntry::Applied(_) => {}
        }
    }
    merged.extend(given.into_iter().map(combine));
    merged
}

/// The sets that decide what an apply removes, at one position.
#[derive(Clone, Copy)]
pub struct OwnedSets<'a> {
    /// The fields that the applier owned before this apply.
    pub before: &'a FieldSet,
    /// The fields that anyone owns now, the applier included.
    pub now: &'a FieldSet,
}

/// Removes what the applier owned before and nobody owns now. A value that loses its last child becomes null, as in
/// Kubernetes.
pub fn remove_dropped(structure: Structure<'_>, value: &mut Value, owners: OwnedSets<'_>) {
    remove_below(structure, value, owners, Ancestors { was_owned: false, is_unowned: false });
}

#[derive(Clone, Copy)]
struct Ancestors {
    /// Whether the position is inside a value that the applier owned before.
    was_owned: bool,
    /// Whether the position is inside such a value that nobody owns now. Ownership further down then does not count.
    is_unowned: bool,
}

fn remove_below(structure: Structure<'_>, value: &mut Value, owners: OwnedSets<'_>, ancestors: Ancestors) {
    let Some(layout) = structure.layout(value) else { return };
    let keeps = |element: &str, (structure, is_declared): (Structure<'_>, bool), child: &mut Value| {
        let owners = OwnedSets { before: owners.before.child(element), now: owners.now.child(element) };
        if owners.before.is_empty() {
            return true;
        }
        let owns = |set: &FieldSet| set.is_member || (is_declared && !set.is_empty());
        let was_owned = ancestors.was_owned || owns(owners.before);
        let is_unowned = ancestors.is_unowned || (was_owned && !owns(owners.now));
        if is_unowned && owns(owners.before) {
            return false;
        }
        remove_below(structure, child, owners, Ancestors { was_owned, is_unowned });
        true
    };
    let is_emptied = match (layout, &mut *value) {
        (_, Value::Object(fields)) if !fields.is_empty() => {
            fields.retain(|name, child| keeps(&field(name), layout.structure_of(name), child));
            fields.is_empty()
        }
        (ChildLayout::Entries { keys, structure }, Value::Array(entries)) if !entries.is_empty() => {
            entries.retain_mut(|child| keeps(&entry(keys, child), (structure, false), child));
            entries.is_empty()
        }
        _ => false,
    };
    if is_emptied {
        *value = Value::Null;
    }
}
