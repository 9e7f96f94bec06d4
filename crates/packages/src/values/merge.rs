//! Helm's way of merging values, which it calls coalescing.

use serde_json::{Map, Value};

use crate::document::weight;

type Fields = Map<String, Value>;

const GLOBAL: &str = "global";
/// Every subchart gets a copy of `global`. Once the copies take this much memory, the remaining subcharts go without.
const MAX_GLOBAL_COPIES_BYTES: usize = 16 << 20;

/// What a null does to the field below it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    Delete,
    /// The null stays, to delete a default that is merged in later.
    Keep,
}

/// Merges `upper` into `lower`.
pub fn overlay(lower: &mut Fields, upper: &Fields, nulls: Nulls) {
    for (name, value) in upper {
        overlay_field(lower, name, value, nulls);
    }
}

fn overlay_field(lower: &mut Fields, name: &str, value: &Value, nulls: Nulls) {
    match value {
        Value::Null if nulls == Nulls::Delete => drop(lower.remove(name)),
        Value::Object(upper) => {
            let mut fields = take_map(lower, name);
            overlay(&mut fields, upper, nulls);
            lower.insert(name.to_owned(), Value::Object(fields));
        }
        _ => drop(lower.insert(name.to_owned(), value.clone())),
    }
}

fn take_map(fields: &mut Fields, name: &str) -> Fields {
    if let Some(Value::Object(map)) = fields.remove(name) { map } else { Fields::new() }
}

/// Where a subchart's values lie in those of its parent, and what switches it on and off.
#[derive(Clone, Debug)]
pub struct Switch {
    /// Its alias, or else its name.
    pub key: String,
    /// Dotted paths in the parent's values. The first that holds a boolean decides.
    pub conditions: Vec<String>,
    /// Names under `tags` in the top chart's values. They decide if no condition does.
    pub tags: Vec<String>,
}

impl Switch {
    fn is_on(&self, parent: &Fields, top: &Fields) -> bool {
        let condition = |path: &String| {
            let mut names = path.split('.');
            let first = parent.get(names.next()?)?;
            names.try_fold(first, |value, name| value.get(name))?.as_bool()
        };
        let tags = self.tags.iter().filter_map(|tag| top.get("tags")?.get(tag)?.as_bool());
        self.conditions.iter().find_map(condition).or_else(|| tags.max()).unwrap_or(true)
    }
}

/// The default values of a chart and of its subcharts.
#[derive(Clone, Debug, Default)]
pub struct Defaults {
    pub own: Fields,
    pub subcharts: Vec<(Switch, Defaults)>,
}

/// The values as they are with every subchart enabled, from which the conditions are read.
#[derive(Clone, Copy)]
struct AllEnabled<'a> {
    top: &'a Fields,
    here: &'a Fields,
}

impl Defaults {
    /// Returns `given` over the defaults of this chart and its enabled subcharts.
    pub fn merge(&self, given: &Fields) -> Fields {
        let mut room = MAX_GLOBAL_COPIES_BYTES;
        let all = self.coalesce(given, None, &mut room);
        if self.subcharts.is_empty() {
            return all;
        }
        room = MAX_GLOBAL_COPIES_BYTES;
        self.coalesce(given, Some(AllEnabled { top: &all, here: &all }), &mut room)
    }

    fn coalesce(&self, given: &Fields, all: Option<AllEnabled<'_>>, room: &mut usize) -> Fields {
        let is_on = |switch: &Switch| all.is_none_or(|all| switch.is_on(all.here, all.top));
        let enabled: Vec<_> = self.subcharts.iter().filter(|(switch, _)| is_on(switch)).collect();
        let mut merged = self.own.clone();
        for (name, value) in given {
            let is_subchart = enabled.iter().any(|(switch, _)| switch.key == *name);
            overlay_field(&mut merged, name, value, if is_subchart { Nulls::Keep } else { Nulls::Delete });
        }
        let global = merged.get(GLOBAL).filter(|global| global.is_object()).cloned();
        let global = global.unwrap_or_else(|| Value::Object(Fields::new()));
        let global_weight = weight(&global);
        for (Switch { key, .. }, subchart) in enabled {
            // Helm refuses a scalar or a list here. It stays, so that the schema can do the same.
            if merged.get(key).is_some_and(|value| !value.is_object() && !value.is_null()) {
                continue;
            }
            let mut passed = take_map(&mut merged, key);
            if let Some(left) = room.checked_sub(global_weight) {
                *room = left;
                overlay_field(&mut passed, GLOBAL, &global, Nulls::Keep);
            }
            let all = all.and_then(|all| Some(AllEnabled { here: all.here.get(key)?.as_object()?, ..all }));
            merged.insert(key.clone(), Value::Object(subchart.coalesce(&passed, all, room)));
        }
        merged
    }
}
