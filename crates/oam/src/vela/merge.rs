//! Merges a desired object into a live one, as KubeVela's three-way patch does. What was applied last is in an annotation,
//! so either controller can go on from the other.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::decode::stored_json;
use machinery::json::kind_of;
use machinery::metadata::{self, annotation, set_field};
use serde_json::{Map, Value};

use crate::render::{Reference, mark};

pub const LAST_APPLIED: &str = "app.oam.dev/last-applied-configuration";
/// All the annotations of an object may have 256 KiB.
const MAX_RECORD_BYTES: usize = 64 << 10;

pub fn is_secret(object: &Value) -> bool {
    Reference::to(object).identity()[..2] == ["", "Secret"]
}

/// Returns the fields by which the items of a list in one of Kubernetes' own kinds are matched.
fn merge_keys(field: &str, first: &Value) -> &'static [&'static str] {
    match field {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "secrets" | "webhooks" => &["name"],
        "ports" if first.get("containerPort").is_some() => &["containerPort", "protocol"],
        "ports" if first.get("port").is_some() => &["port", "protocol"],
        "volumeMounts" => &["mountPath"],
        "volumeDevices" => &["devicePath"],
        "hostAliases" => &["ip"],
        "ownerReferences" => &["uid"],
        _ => &[],
    }
}

fn is_same_item(keys: &[&str], one: &Value, other: &Value) -> bool {
    let tcp = Value::from("TCP");
    keys.iter().all(|key| one.get(key).unwrap_or(&tcp) == other.get(key).unwrap_or(&tcp))
}

/// Whether Go leaves a field with this value out.
fn is_zero(value: &Value) -> bool {
    value.is_null()
        || *value == ""
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

/// Whether `live` has all of `desired`, and differs only by what the cluster has added.
pub(super) fn covers(live: &Value, desired: &Value) -> bool {
    match (live, desired) {
        (Value::Object(live), Value::Object(desired)) => {
            desired.iter().all(|(name, value)| live.get(name).map_or(is_zero(value), |own| covers(own, value)))
        }
        (Value::Array(live), Value::Array(desired)) => {
            live.len() == desired.len() && live.iter().zip(desired).all(|(own, value)| covers(own, value))
        }
        _ => live == desired,
    }
}

struct Merger {
    /// Only Kubernetes' own kinds match list items by key. A NetworkPolicy's ports and a custom kind's lists are replaced.
    has_keyed_lists: bool,
}

impl Merger {
    fn for_object(object: &Value) -> Self {
        let [group, ..] = Reference::to(object).identity();
        let is_built_in = !group.contains('.') || group == "admissionregistration.k8s.io";
        Merger { has_keyed_lists: is_built_in && kind_of(object) != "Endpoints" }
    }

    fn merged(&self, live: &Value, last: &Value, desired: &Value) -> Value {
        let mut merged = live.clone();
        self.merge("", &mut merged, last, desired);
        merged
    }

    fn merge(&self, field: &str, live: &mut Value, last: &Value, desired: &Value) {
        // The fields of a strategy depend on its type, so the cluster's defaults for the old type have to go.
        let is_other_strategy = ["strategy", "updateStrategy"].contains(&field)
            && desired.get("type").is_some_and(|own| live.get("type") != Some(own));
        match (live, desired) {
            (Value::Object(live), Value::Object(desired)) if !is_other_strategy => {
                self.merge_fields(live, last, desired)
            }
            (Value::Array(live), Value::Array(desired)) if field == "finalizers" => {
                live.retain(|own| desired.contains(own) || !last.as_array().is_some_and(|last| last.contains(own)));
                let missing = Vec::from_iter(desired.iter().filter(|each| !live.contains(each)).cloned());
                live.extend(missing);
            }
            (Value::Array(live), Value::Array(desired)) if !self.keys_of(field, desired, live).is_empty() => {
                let keys = self.keys_of(field, desired, live);
                self.merge_items(keys, live, last.as_array().map_or(&[], Vec::as_slice), desired);
            }
            (live, desired) if last == desired && covers(live, desired) => {}
            (live, desired) => live.clone_from(desired),
        }
    }

    fn keys_of(&self, field: &str, desired: &[Value], live: &[Value]) -> &'static [&'static str] {
        let keys = desired.first().or(live.first()).map_or(&[][..], |first| merge_keys(field, first));
        let have_key = || desired.iter().all(|item| keys.first().is_some_and(|key| item.get(key).is_some()));
        if (self.has_keyed_lists || field == "ownerReferences") && have_key() { keys } else { &[] }
    }

    fn merge_fields(&self, live: &mut Map<String, Value>, last: &Value, desired: &Map<String, Value>) {
        for name in last.as_object().into_iter().flat_map(Map::keys).filter(|name| !desired.contains_key(*name)) {
            live.remove(name);
        }
        for (name, value) in desired {
            match live.get_mut(name) {
                _ if value.is_null() => drop(live.remove(name)),
                Some(own) => self.merge(name, own, last.get(name).unwrap_or(&Value::Null), value),
                None if is_zero(value) && last.get(name) == Some(value) => {}
                None => drop(live.insert(name.clone(), value.clone())),
            }
        }
    }

    /// Puts the desired items first, and keeps those that others have added. A repeated key counts once.
    fn merge_items(&self, keys: &[&str], live: &mut Vec<Value>, last: &[Value], desired: &[Value]) {
        let position = |list: &[Value], item: &Value| list.iter().position(|each| is_same_item(keys, each, item));
        let mut merged: Vec<Value> = Vec::new();
        for item in desired {
            if let Some(repeated) = position(&merged, item).and_then(|index| merged.get_mut(index)) {
                self.merge("", repeated, &Value::Null, item);
                continue;
            }
            let mut own = position(live, item).and_then(|index| live.get(index)).unwrap_or(item).clone();
            self.merge(
                "",
                &mut own,
                position(last, item).and_then(|index| last.get(index)).unwrap_or(&Value::Null),
                item,
            );
            merged.push(own);
        }
        // The live order stays while it has the same items in the same order, since another order would restart pods.
        let is_foreign = |own: &&Value| position(desired, own).is_none() && position(last, own).is_none();
        let ours = Vec::from_iter(live.iter().filter(|own| !is_foreign(own)));
        if ours.iter().copied().eq(merged.iter())
            || (last == desired && ours.len() == desired.len() && covers_all(&ours, desired))
        {
            return;
        }
        if ours.len() == merged.len() && ours.iter().zip(&merged).all(|(own, item)| is_same_item(keys, own, item)) {
            let mut items = merged.into_iter();
            *live =
                live.iter().filter_map(|own| if is_foreign(&own) { Some(own.clone()) } else { items.next() }).collect();
            return;
        }
        merged.extend(live.iter().filter(is_foreign).cloned());
        *live = merged;
    }
}

fn covers_all(live: &[&Value], desired: &[Value]) -> bool {
    live.iter().zip(desired).all(|(own, item)| covers(own, item))
}

/// Returns a copy without any value or list, which still tells which fields were applied.
fn outline(value: &Value) -> Value {
    let Some(fields) = value.as_object() else { return "".into() };
    fields.iter().map(|(name, field)| (name.clone(), outline(field))).collect()
}

/// Puts a rendered object into the form in which the cluster returns it.
pub fn normalize(object: &mut Value) {
    set_field(object, "status", None);
    for field in ["resourceVersion", "uid", "creationTimestamp", "generation", "managedFields"] {
        metadata::set(object, field, None);
    }
    if is_secret(object)
        && let Some(Value::Object(texts)) = object.get("stringData").cloned()
        && texts.values().all(Value::is_string)
    {
        let mut data = object.get("data").and_then(Value::as_object).cloned().unwrap_or_default();
        data.extend(
            texts.into_iter().map(|(key, text)| (key, STANDARD.encode(text.as_str().unwrap_or_default()).into())),
        );
        set_field(object, "data", Some(data.into()));
        set_field(object, "stringData", None);
    }
}

/// Adds the record of what is applied. That of a Secret, or of a large object, has only the names of the fields.
pub fn record(object: &mut Value, desired: &Value) {
    let whole = Some(desired.to_string()).filter(|text| text.len() <= MAX_RECORD_BYTES && !is_secret(desired));
    let text = whole.or_else(|| Some(outline(desired).to_string()).filter(|text| text.len() <= MAX_RECORD_BYTES));
    mark(object, "annotations", LAST_APPLIED, text.as_deref().unwrap_or("{}"));
}

/// Returns what was last applied to an object, unless its record lacks the values.
pub fn last_applied(live: &Value) -> Option<Value> {
    let recorded = stored_json(annotation(live, LAST_APPLIED)?.as_bytes()).ok();
    recorded.filter(|object| kind_of(object) == kind_of(live))
}

/// Returns `live` with the desired fields set, and without those that are no longer desired. `earlier` stands in for a
/// missing record.
pub fn three_way(live: &Value, earlier: Option<&Value>, desired: &Value) -> Value {
    let recorded = annotation(live, LAST_APPLIED).and_then(|text| stored_json(text.as_bytes()).ok());
    let mut last = recorded.or_else(|| earlier.cloned()).unwrap_or_default();
    normalize(&mut last);
    let mut desired = desired.clone();
    // Without these maps, the merge would take everyone's labels and annotations for removed.
    for field in ["labels", "annotations"] {
        let own = metadata::get(&desired, field).filter(|map| map.is_object()).cloned();
        metadata::set(&mut desired, field, own.or_else(|| metadata::get(live, field).map(|_| Map::new().into())));
    }
    Merger::for_object(live).merged(live, &last, &desired)
}

/// Returns `live` with the desired fields set again. Nothing is removed.
pub fn restored(live: &Value, desired: &Value) -> Value {
    Merger::for_object(live).merged(live, desired, desired)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::yaml;

    fn merged(live: &str, last: &str, desired: &str) -> Value {
        let object = |spec: &str| {
            yaml(&format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: a}}, spec: {spec}}}"))
        };
        three_way(&object(live), Some(&object(last)), &object(desired))["spec"].take()
    }

    #[test]
    fn what_others_have_set_stays_and_what_was_dropped_goes() {
        for [live, last, desired, expected] in [
            ["{a: 1, b: 2, c: 3}", "{a: 1, b: 2}", "{a: 4}", "{a: 4, c: 3}"],
            [
                "{env: [{name: x}, {name: a, d: 1}]}",
                "{env: [{name: a}]}",
                "{env: [{name: a}]}",
                "{env: [{name: x}, {name: a, d: 1}]}",
            ],
            [
                "{env: [{name: a}, {name: x}]}",
                "{env: [{name: a}]}",
                "{env: [{name: b}]}",
                "{env: [{name: b}, {name: x}]}",
            ],
            [
                "{env: [{name: a, v: 1}, {name: a, v: 2}]}",
                "{env: [{name: a, v: 1}, {name: a, v: 2}]}",
                "{env: [{name: a, v: 1}, {name: a, v: 2}]}",
                "{env: [{name: a, v: 1}, {name: a, v: 2}]}",
            ],
            [
                "{ports: [{port: 1, protocol: TCP, nodePort: 9}]}",
                "{}",
                "{ports: [{port: 1, name: a}]}",
                "{ports: [{port: 1, protocol: TCP, nodePort: 9, name: a}]}",
            ],
            [
                "{rules: [{a: 1, default: 2}]}",
                "{rules: [{a: 1}]}",
                "{rules: [{a: 1}]}",
                "{rules: [{a: 1, default: 2}]}",
            ],
            [
                "{containers: [{name: x}, {name: a, cpu: 500m}]}",
                "{containers: [{name: a, cpu: '0.5'}]}",
                "{containers: [{name: a, cpu: '0.5'}]}",
                "{containers: [{name: x}, {name: a, cpu: '0.5'}]}",
            ],
            ["{rules: [{a: 1, b: 2}]}", "{rules: [{a: 1, b: 2}]}", "{rules: [{a: 1}]}", "{rules: [{a: 1}]}"],
            [
                "{strategy: {type: RollingUpdate, rollingUpdate: {}}}",
                "{}",
                "{strategy: {type: Recreate}}",
                "{strategy: {type: Recreate}}",
            ],
        ] {
            assert_eq!(merged(live, last, desired), yaml(expected), "{live} {last} {desired}");
        }
    }

    #[test]
    fn a_secrets_record_has_its_keys_and_no_values() {
        let mut desired = yaml("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {old: hidden}}");
        normalize(&mut desired);
        let mut live = desired.clone();
        record(&mut live, &desired);
        assert!(!annotation(&live, LAST_APPLIED).unwrap().contains(desired["data"]["old"].as_str().unwrap()));
        desired["data"] = yaml("{new: eA==}");
        assert_eq!(three_way(&live, None, &desired)["data"], desired["data"]);
    }
}
