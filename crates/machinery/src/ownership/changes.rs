//! The paths at which two states of an object differ.

use std::collections::BTreeMap;

use serde_json::Value;

use super::field_set::FieldSet;
use super::structure::Place;

#[derive(Default)]
pub struct Changes {
    /// Added, or given another value.
    pub written: FieldSet,
    pub removed: FieldSet,
}

impl Changes {
    pub fn between<'a>(place: Place<'a>, old: &'a Value, new: &'a Value) -> Changes {
        let mut changes = Changes::default();
        if old == new {
            return changes;
        }
        let mut sides: BTreeMap<String, (Place<'a>, Vec<&Value>, Vec<&Value>)> = BTreeMap::new();
        for (is_new, value) in [(false, old), (true, new)] {
            for part in place.split(value) {
                let (_, olds, news) = sides.entry(part.element).or_insert_with(|| (part.place, Vec::new(), Vec::new()));
                if is_new { news } else { olds }.push(part.value);
            }
        }
        let is_whole = |value: &Value| !value.is_null() && place.parts(value).is_none();
        changes.written.is_member = sides.is_empty() || is_whole(old) || is_whole(new);
        for (element, (place, olds, news)) in sides {
            let below = Changes::of_part(place, &olds, &news);
            if !below.removed.is_empty() {
                changes.removed.add_below(element.clone(), below.removed);
            }
            changes.written.add_below(element, below.written);
        }
        changes
    }

    /// A list in metadata may repeat an entry. The repeats are then owned together, as a whole.
    fn of_part<'a>(place: Place<'a>, olds: &[&'a Value], news: &[&'a Value]) -> Changes {
        let all_of = |values: &[&'a Value]| match values {
            [] => FieldSet::default(),
            [value] => place.everything(value),
            _ => FieldSet::member(),
        };
        match (olds, news) {
            ([old], [new]) => Changes::between(place, old, new),
            _ if olds == news => Changes::default(),
            ([_, _, ..], [_, _, ..]) => Changes { written: FieldSet::member(), removed: FieldSet::default() },
            _ => Changes { written: all_of(news), removed: all_of(olds) },
        }
    }
}
