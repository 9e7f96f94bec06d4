//! The edits to a status that make kstatus wait for the controller, and that end such a wait.

use controller::FIELD_MANAGER;
use machinery::json::{items, kind_of};
use machinery::metadata::{self, set_field};
use oam::resolve::{COMPONENT_KINDS, CONFIGURATION, Sets};
use packages::instance;
use serde_json::{Value, json};

const OBSERVED_GENERATION: &str = "observedGeneration";
/// No object has this generation, so a status about it is behind from the start.
const UNOBSERVED: i64 = 0;
/// The controller's conditions that answer for one generation only.
const VERDICTS: [&str; 4] = ["Ready", "Synced", "Reconciling", "Stalled"];

/// Makes a new generation read as in progress until the controller has seen it. A status that is about an earlier
/// generation does that already.
pub fn begin_wait(object: &mut Value) {
    let kind = kind_of(object);
    let is_awaited = [CONFIGURATION, instance::KIND].contains(&kind)
        || (COMPONENT_KINDS.contains(&kind) && !Sets::of(object).all().is_empty());
    if is_awaited && object.pointer("/status/observedGeneration").is_none() {
        let mut status = object.get_mut("status").map_or_else(|| json!({}), Value::take);
        set_field(&mut status, OBSERVED_GENERATION, Some(UNOBSERVED.into()));
        set_field(object, "status", Some(status));
    }
}

/// Removes what only our controller could bring to an end, and returns whether there was any. The records of what runs
/// stay, because the controller needs them if it returns.
pub fn end_wait(object: &mut Value) -> bool {
    let kind = kind_of(object);
    if ![CONFIGURATION, instance::KIND].contains(&kind) && !COMPONENT_KINDS.contains(&kind) {
        return false;
    }
    let Some(observed) = object.pointer("/status/observedGeneration").filter(|_| is_status_ours(object)) else {
        return false;
    };
    let is_behind = Some(observed) != metadata::get(object, "generation");
    // A list has one owner, so whoever has added a condition to ours owns them all.
    let owns_all = owners(object, "conditions").contains(&FIELD_MANAGER);
    let is_ours = |condition: &Value| owns_all || condition.get(OBSERVED_GENERATION) == Some(observed);
    let conditions = items(object, "/status/conditions");
    // To kstatus, an object that has stalled has failed, which ends a wait too.
    let has_failed = conditions.iter().any(|each| answer(each) == ("Stalled", true));
    let is_dropped = |condition: &Value| match answer(condition) {
        (name, _) if is_behind => VERDICTS.contains(&name),
        ("Ready", false) => !has_failed,
        ("Reconciling", true) => true,
        _ => false,
    };
    let kept: Vec<Value> = conditions.iter().filter(|each| !(is_ours(each) && is_dropped(each))).cloned().collect();
    if !is_behind && kept.len() == conditions.len() {
        return false;
    }
    let mut status = object.get_mut("status").map(Value::take).unwrap_or_default();
    set_field(&mut status, "conditions", oam::status::non_empty(kept).map(Value::from));
    if is_behind {
        set_field(&mut status, OBSERVED_GENERATION, None);
    }
    set_field(object, "status", Some(status).filter(|status| *status != json!({})));
    true
}

/// Returns a condition's type, and whether it is true.
fn answer(condition: &Value) -> (&str, bool) {
    let text = |field| condition.get(field).and_then(Value::as_str).unwrap_or_default();
    (text("type"), text("status") == "True")
}

/// Whether the status's `observedGeneration` comes from our controller or from [`begin_wait`].
fn is_status_ours(object: &Value) -> bool {
    let owners = owners(object, OBSERVED_GENERATION);
    let is_unobserved = object.pointer("/status/observedGeneration").is_some_and(|observed| *observed == UNOBSERVED);
    // An object can lose its managedFields. No other runtime numbers releases.
    let has_release = ["/status/release", "/status/releases"].iter().any(|field| object.pointer(field).is_some());
    owners.contains(&FIELD_MANAGER) || (owners.is_empty() && (is_unobserved || has_release))
}

/// Returns the field managers that own a field of the status.
fn owners<'a>(object: &'a Value, field: &str) -> Vec<&'a str> {
    let pointer = format!("/fieldsV1/f:status/f:{field}");
    let entries = items(object, "/metadata/managedFields").iter().filter(|entry| entry.pointer(&pointer).is_some());
    entries.map(|entry| entry.get("manager").and_then(Value::as_str).unwrap_or_default()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configuration(manager: &str, observed: i64, conditions: &[(&str, &str)]) -> Value {
        let owned = json!({"f:status": {"f:observedGeneration": {}, "f:conditions": {}}});
        let conditions =
            Value::from_iter(conditions.iter().map(|(name, status)| json!({"type": name, "status": status})));
        json!({
            "kind": CONFIGURATION,
            "metadata": {"generation": 2, "managedFields": [{"manager": manager, "fieldsV1": owned}]},
            "status": {"observedGeneration": observed, "conditions": conditions, "release": 3},
        })
    }

    fn status_after_end(mut object: Value) -> Option<Value> {
        end_wait(&mut object).then(|| object["status"].take())
    }

    #[test]
    fn a_wait_begins_for_configurations_and_for_the_components_of_sets_and_leaves_no_trace() {
        let in_set = json!({"applyset.kubernetes.io/part-of": "shop"});
        for (kind, labels, is_awaited) in [
            (CONFIGURATION, &json!({}), true),
            (instance::KIND, &json!({}), true),
            ("ComponentSchematic", &in_set, true),
            ("Component", &json!({}), false),
            ("Application", &in_set, false),
        ] {
            let created = json!({"kind": kind, "metadata": {"generation": 1, "labels": labels}});
            let mut object = created.clone();
            begin_wait(&mut object);
            assert_eq!(object["status"] == json!({"observedGeneration": 0}), is_awaited, "{kind}");
            assert_eq!((end_wait(&mut object), object), (is_awaited, created));
        }
    }

    #[test]
    fn a_status_that_is_behind_loses_its_verdicts_and_keeps_the_rest() {
        let object = configuration(FIELD_MANAGER, 1, &[("Ready", "True"), ("Stalled", "True"), ("Audited", "True")]);
        let expected = json!({"conditions": [{"type": "Audited", "status": "True"}], "release": 3});
        assert_eq!(status_after_end(object), Some(expected));
    }

    #[test]
    fn a_current_status_loses_only_what_keeps_a_wait_open() {
        let ended = |conditions| status_after_end(configuration(FIELD_MANAGER, 2, conditions));
        assert_eq!(ended(&[("Ready", "True")]), None);
        assert_eq!(ended(&[("Ready", "False"), ("Stalled", "True")]), None);
        let expected = configuration(FIELD_MANAGER, 2, &[("Synced", "False")])["status"].take();
        assert_eq!(ended(&[("Synced", "False"), ("Ready", "False"), ("Reconciling", "True")]), Some(expected));
    }

    #[test]
    fn another_runtimes_status_stays() {
        for observed in [0, 1, 2] {
            assert_eq!(status_after_end(configuration("other", observed, &[("Ready", "False")])), None);
        }
    }

    #[test]
    fn an_instance_without_managed_fields_keeps_its_failure_until_it_changes() {
        let instance = |generation: i64| {
            let conditions = json!([{"type": "Stalled", "status": "True", "observedGeneration": 1}]);
            let status = json!({"observedGeneration": 1, "conditions": conditions, "releases": []});
            json!({"kind": instance::KIND, "metadata": {"generation": generation}, "status": status})
        };
        assert_eq!(status_after_end(instance(1)), None);
        assert_eq!(status_after_end(instance(2)), Some(json!({"releases": []})));
    }
}
