//! The paths at which two states of an object differ.

use std::collections::BTreeMap;

use serde_json::Value;

use super::field_set::FieldSet;
use super::structure::Structure;

/// The fields that a write changes.
#[derive(Default)]
pub struct Changes {
    /// The fields that were added or given another value.
    pub written: FieldSet,
    pub removed: FieldSet,
}

/// The children with one path element, before and after a write.
struct OldAndNew<'a> {
    structure: Structure<'a>,
    old: Vec<&'a Value>,
    new: Vec<&'a Value>,
}

impl<'a> OldAndNew<'a> {
    fn new(structure: Structure<'a>) -> Self {
        OldAndNew { structure, old: Vec::new(), new: Vec::new() }
    }
}

impl Changes {
    /// Compares two states of a value.
    pub fn between<'a>(structure: Structure<'a>, old: &'a Value, new: &'a Value) -> Changes {
        let mut changes = Changes::default();
        if old == new {
            return changes;
        }
        let mut by_element: BTreeMap<String, OldAndNew<'a>> = BTreeMap::new();
        for child in structure.children(old) {
            by_element.entry(child.element).or_insert_with(|| OldAndNew::new(child.structure)).old.push(child.value);
        }
        for child in structure.children(new) {
            by_element.entry(child.element).or_insert_with(|| OldAndNew::new(child.structure)).new.push(child.value);
        }
        let is_whole = |value: &Value| !value.is_null() && structure.layout(value).is_none();
        changes.written.is_member = by_element.is_empty() || is_whole(old) || is_whole(new);
        for (element, values) in by_element {
            let below = Changes::of_child(values.structure, &values.old, &values.new);
            if !below.removed.is_empty() {
                changes.removed.add_below(element.clone(), below.removed);
            }
            changes.written.add_below(element, below.written);
        }
        changes
    }

    /// Compares the children that have one path element. A list in metadata may repeat an entry, and the repeats are
    /// then owned together, as a whole.
    fn of_child<'a>(structure: Structure<'a>, olds: &[&'a Value], news: &[&'a Value]) -> Changes {
        let all_of = |values: &[&'a Value]| match values {
            [] => FieldSet::default(),
            [value] => structure.all_paths(value),
            _ => FieldSet::member(),
        };
        match (olds, news) {
            ([old], [new]) => Changes::between(structure, old, new),
            _ if olds == news => Changes::default(),
            ([_, _, ..], [_, _, ..]) => Changes { written: FieldSet::member(), removed: FieldSet::default() },
            _ => Changes { written: all_of(news), removed: all_of(olds) },
        }
    }
}
