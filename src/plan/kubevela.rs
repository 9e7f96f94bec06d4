//! What an Application's controller does to one live object, by the Application's policies.

use machinery::json::{at, items, text};
use machinery::metadata;
use oam::field_path;
use oam::render::{REQUESTED_STORAGE, is_claim, is_retained, label, requested_storage};
use oam::vela::{COMPONENT_LABEL, Collection, Occasion, Policies, controller_of, merge, sharers_of};
use serde_json::Value;

use super::diff;

/// Whether our controller has written the latest status of an Application. KubeVela's deletes what ours retains.
pub fn is_run_by_us(application: &Value) -> bool {
    let writes = items(application, "/metadata/managedFields").iter().filter(|it| text(it, "/subresource") == "status");
    let latest = writes.map(|entry| (text(entry, "/time"), text(entry, "/manager") == controller::FIELD_MANAGER)).max();
    latest.is_some_and(|(_, is_ours)| is_ours)
}

fn key_of(application: &Value) -> String {
    format!("{}/{}", metadata::text(application, "namespace"), metadata::text(application, "name"))
}

pub fn controls(application: &Value, live: &Value) -> bool {
    controller_of(live) == Some(key_of(application))
}

pub fn is_shared_with_others(application: &Value, live: &Value) -> bool {
    sharers_of(live).into_iter().any(|sharer| sharer != key_of(application))
}

/// Whether the controller uses a live object as it is.
pub fn leaves_alone(application: &Value, live: &Value, rendered: &Value) -> bool {
    let policies = Policies::of(application);
    let joins = policies.shares(rendered) && !controls(application, live) && is_shared_with_others(application, live);
    let is_applied_once = policies.applied_once(rendered, Occasion::Workflow).iter().any(Vec::is_empty);
    policies.only_reads(rendered) || joins || (is_applied_once && controls(application, live))
}

/// Returns why the controller would not write to a live object.
pub fn refusal(application: &Value, live: &Value, rendered: &Value) -> Option<String> {
    let policies = Policies::of(application);
    let advice = "a take-over policy would adopt it";
    match controller_of(live) {
        Some(_) if is_retained(live) && policies.takes_over(rendered) => None,
        Some(other) if other != key_of(application) && is_retained(live) => {
            Some(format!("an object of this name is retained for the Application {other}; {advice}"))
        }
        Some(other) if other != key_of(application) => {
            Some(format!("an object of this name exists, and belongs to the Application {other}"))
        }
        _ if policies.takes_over(rendered) => None,
        None => Some(format!("an object of this name exists, and does not belong to this application; {advice}")),
        Some(_) if is_retained(live) && label(live, COMPONENT_LABEL) != label(rendered, COMPONENT_LABEL) => {
            Some(format!("an object of this name is retained for another component; {advice}"))
        }
        Some(_) => None,
    }
}

/// Returns a rendered object with the live values that the controller keeps.
fn desired(application: &Value, live: &Value, rendered: &Value) -> Value {
    let mut desired = rendered.clone();
    merge::normalize(&mut desired);
    metadata::set(&mut desired, "namespace", metadata::get(live, "namespace").cloned());
    for path in Policies::of(application).applied_once(rendered, Occasion::Workflow) {
        match field_path::get(live, &path) {
            Some(value) => {
                field_path::make(&mut desired, &path).into_iter().for_each(|(field, _)| field.clone_from(value))
            }
            None => field_path::remove(&mut desired, &path),
        }
    }
    // A claim cannot shrink.
    let has_grown =
        is_claim(live) && requested_storage(&desired).is_some_and(|size| Some(size) < requested_storage(live));
    if let Some(size) = desired.pointer_mut(REQUESTED_STORAGE).filter(|_| has_grown) {
        size.clone_from(at(live, REQUESTED_STORAGE));
    }
    desired
}

/// Whether a `resource-update` policy has the object deleted and created again.
pub fn recreates(application: &Value, live: &Value, earlier: Option<&Value>, rendered: &Value) -> bool {
    Policies::of(application).needs_recreation(&desired(application, live, rendered), earlier, live)
}

/// Returns the merge patch that has the effect of the controller's write. `earlier` is the object's earlier rendering.
pub fn patch(application: &Value, live: &Value, earlier: Option<&Value>, rendered: &Value) -> Value {
    let mut desired = desired(application, live, rendered);
    // The controller adds marks that no rendering here has, such as the name of the revision.
    for field in ["labels", "annotations"] {
        let marks_of = |object: &Value| metadata::get(object, field).and_then(Value::as_object).cloned();
        let dropped = earlier.and_then(marks_of).unwrap_or_default();
        let mut marks = marks_of(live).unwrap_or_default();
        marks.retain(|key, _| !dropped.contains_key(key));
        marks.extend(marks_of(&desired).unwrap_or_default());
        metadata::set(&mut desired, field, Some(marks.into()));
    }
    let mut live = live.clone();
    merge::normalize(&mut live);
    let mut merged = merge::three_way(&live, earlier, &desired);
    if Policies::of(application).replaces(rendered) && diff::unified(&live, &merged).is_some() {
        merged = desired;
    }
    diff::merge_patch(&live, &merged)
}

/// Whether our controller keeps an object that an update drops. `holds_data` is whether it is a Namespace with a claim.
pub fn keeps([old, new]: [&Value; 2], rendered: &Value, live: Option<&Value>, holds_data: bool) -> bool {
    let policies = Policies::of(new);
    // The rule under which an object was written has put it into the tracker that outlives updates.
    let outlives_updates = Policies::of(old).collection(rendered).is_some_and(|rule| rule != Collection::OnUpdate);
    outlives_updates
        || policies.collection(rendered).is_some_and(|rule| rule != Collection::OnUpdate)
        || policies.retains(Some(rendered), live.unwrap_or(rendered))
        || holds_data
        || policies.orphans(rendered)
        || policies.only_reads(rendered)
        || *policies.collector_setting("keepLegacyResource") == true
}

/// Whether deleting the Application leaves an object because of a policy, or because others have it too.
pub fn leaves_behind(application: &Value, rendered: &Value, live: Option<&Value>) -> bool {
    let policies = Policies::of(application);
    live.is_some_and(|live| !controls(application, live) || is_shared_with_others(application, live))
        || policies.collection(rendered) == Some(Collection::Never)
        || policies.orphans(rendered)
        || policies.only_reads(rendered)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_is_kept_unless_a_rule_collects_it() {
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}});
        let with = |strategy: &str| {
            let rule = json!({"selector": {"resourceNames": ["data"]}, "strategy": strategy});
            json!({"spec": {"policies": [{"type": "garbage-collect", "properties": {"rules": [rule]}}]}})
        };
        let (plain, on_update) = (json!({}), with("onAppUpdate"));
        assert!(keeps([&plain, &plain], &claim, None, false));
        assert!(!keeps([&plain, &on_update], &claim, None, false));
        assert!(keeps([&with("onAppDelete"), &on_update], &claim, None, false));
        assert!(keeps([&plain, &with("onAppDelete")], &claim, None, false));
    }

    #[test]
    fn the_latest_writer_of_the_status_is_the_controller() {
        let written = |ours: &str, theirs: &str| {
            let entry = |manager, time| json!({"manager": manager, "time": time, "subresource": "status"});
            json!({"metadata": {"managedFields": [entry(controller::FIELD_MANAGER, ours), entry("kubevela", theirs)]}})
        };
        assert!(is_run_by_us(&written("2", "1")));
        assert!(!is_run_by_us(&written("1", "2")) && !is_run_by_us(&json!({})));
    }
}
