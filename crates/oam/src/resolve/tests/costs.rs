//! One long text in a stored object, which each of many short uses reads or copies, is paid for each time.

use super::*;

fn long() -> String {
    "a".repeat(100_000)
}

fn configuration(name: &str, mut spec: Value, instance: &Value, count: usize) -> Value {
    let named = |index| {
        let mut instance = instance.clone();
        instance["instanceName"] = format!("i{index}").into();
        instance
    };
    spec["components"] = (0..count).map(named).collect();
    json!({"kind": CONFIGURATION, "metadata": {"name": name, "namespace": "team"}, "spec": spec})
}

fn fits(configuration: &Value, library: &FixedLibrary) -> bool {
    try_review(configuration, None, library, &kinds(), &mut Budget::new(300_000)).is_ok()
}

#[track_caller]
fn assert_paid_for(library: &FixedLibrary, name: &str, spec: Value, instance: Value) {
    assert!(fits(&configuration(name, spec.clone(), &instance, 1), library));
    assert!(!fits(&configuration(name, spec, &instance, 200), library));
}

fn with(kind: &str, spec: Value) -> FixedLibrary {
    let web = library("").get("ComponentSchematic", "team", "web").unwrap();
    let big = stored(&json!({"kind": kind, "name": "big", "spec": spec}));
    FixedLibrary::new(vec![], built_in::definitions("team").unwrap().into_iter().chain([web, big]))
}

fn assert_schematic_is_paid_for(field: &str, value: Value) {
    let mut spec = json!({"workloadType": "core.oam.dev/v1.Server", "containers": [{"name": "a", "image": "a"}]});
    spec[field] = value;
    assert_paid_for(&with("v1alpha1.ComponentSchematic", spec), "a", json!({}), json!({"name": "big"}));
}

#[test]
fn the_name_of_a_setting_is_charged_for() {
    assert_schematic_is_paid_for("workloadSettings", json!({long(): 1}));
    assert_schematic_is_paid_for("workloadSettings", json!([{"name": long(), "value": 1}]));
    assert_schematic_is_paid_for("workloadSettings", json!({"a": format!("[fromParam({})]", long())}));
}

#[test]
fn a_default_with_a_long_spelling_is_charged_for() {
    let padded = format!("{}1", " ".repeat(100_000));
    assert_schematic_is_paid_for("parameters", json!([{"name": "a", "type": "number", "default": padded}]));
}

#[test]
fn the_name_of_a_property_with_a_default_is_charged_for() {
    let schema = json!({"properties": {long(): {"default": 1}}}).to_string();
    let instance = json!({"name": "web", "traits": [{"trait": {"name": "big"}}]});
    assert_paid_for(&with("v1alpha1.Trait", json!({"properties": schema})), "a", json!({}), instance);
}

#[test]
fn the_name_of_a_revision_is_charged_for() {
    let mut component = library("").get("Component", "team", "api").unwrap();
    component["status"] = json!({"latestRevision": {"name": long()}});
    assert_paid_for(&FixedLibrary::new(vec![], [component]), "a", json!({}), json!({"revisionName": "api-v1"}));
}

#[test]
fn the_names_of_a_joined_scope_are_charged_for() {
    let spec = |name: &str| json!({"scopes": [{"name": name, "type": "core.oam.dev/v1alpha1.Network"}]});
    let instance = json!({"name": "web", "applicationScopes": ["a"]});
    assert_paid_for(&library(""), "a", spec(&long()), instance.clone());
    assert_paid_for(&library(""), &long(), spec("a"), instance);
}

#[test]
fn a_health_scope_is_read_and_paid_for_once() {
    let scope = json!({"apiVersion": "core.oam.dev/v1alpha2", "kind": "HealthScope", "name": "big"});
    let configuration = configuration("a", json!({}), &json!({"name": "web", "scopes": [{"scopeRef": scope}]}), 100);
    let fits_with = |bytes: usize| {
        let metadata = json!({"name": "big", "namespace": "team"});
        let scope = json!({"kind": "HealthScope", "metadata": metadata, "status": "a".repeat(bytes)});
        let installed = built_in::definitions("team").unwrap().into_iter().chain([scope]);
        fits(&configuration, &FixedLibrary::new(vec![], installed))
    };
    assert_eq!([100_000, 1_000_000].map(fits_with), [true, false]);
}

#[test]
fn the_names_that_a_hint_gathers_are_charged_for() {
    let variables = json!([{"name": long().repeat(10), "value": 1}, {"name": "host", "value": 1}]);
    let instance = json!({"name": "web", "parameterValues": [{"name": "message", "value": "[fromVariable(hots)]"}]});
    let configuration = configuration("a", json!({"variables": variables}), &instance, 100);
    let found = lines(&review(&configuration, None, &library(""), &kinds()));
    assert_eq!([0, 99].map(|index| found[index].contains("did you mean")), [true, false]);
}
