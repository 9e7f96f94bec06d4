//! What each kind of write does to the objects of configurations.

use std::time::{Duration, Instant};

use super::*;
use crate::effects::forecast::{self, ConfigurationEffect, Removal};
use crate::effects::name_conflicts;
use crate::render::{self, EmptyLiveState, Reference};
use crate::resolve::{self, CONFIGURATION};

const VOLUME: &str = "resources: {volumes: [{name: data, mountPath: /data, disk: {required: 1Gi}}]}";
const PORT: &str = "ports: [{name: http, containerPort: 80}]";
const NOTHING: [&str; 0] = [];

fn containers(place: &str, fields: &str) -> Value {
    let spec = format!("{{containers: [{{name: main, image: example.com/main, {fields}}}]}}");
    let workload =
        format!("workload: {{apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {spec}}}");
    object("v1alpha2.Component", place, &workload)
}

/// Returns the configuration with the status that the controller would give it.
fn running(mut configuration: Value, stored: &[&Value]) -> Value {
    let rendering = render::render(&configuration, &library(stored), &kinds(), &EmptyLiveState);
    let mut listed = Vec::new();
    let mut workloads = Vec::new();
    for instance in &rendering.instances {
        workloads.push(json!({
            "instanceName": instance.name,
            "componentName": instance.component_name,
            "workloadRef": instance.workload.reference(),
        }));
        for object in instance.parts().flat_map(|part| &part.objects) {
            let mut entry = Reference::to(object).to_value();
            entry["instanceName"] = instance.name.as_str().into();
            entry["status"] = "Ready".into();
            entry["retained"] = render::is_retained(object).into();
            listed.push(entry);
        }
    }
    configuration["status"] = json!({"objects": listed, "workloads": workloads});
    configuration
}

fn edited(old: &Value, instances: &str) -> Value {
    let mut new = configuration("shop", instances);
    new["status"] = old["status"].clone();
    new
}

fn lines(effect: ConfigurationEffect) -> Vec<String> {
    let time = if effect.is_deferred { " later" } else { "" };
    let describe = |removal: &Removal, time: &str| {
        format!("{} {}{time}", if removal.is_retained { "detach" } else { "delete" }, removal.object)
    };
    let removals = effect.removals.iter().map(|removal| describe(removal, time));
    let removals =
        removals.chain(effect.removals_after_moving_pins.iter().map(|removal| describe(removal, " if moved")));
    let removals = removals.chain(effect.undecided.iter().map(|object| format!("{object} is undecided")));
    let switch = effect.switch.iter().map(|switch| format!("switch {} to {}", switch.from, switch.to));
    let conflicts = effect.conflicts.iter().map(|conflict| format!("{} is {}'s", conflict.object, conflict.owner));
    removals.chain(switch).chain(conflicts).map(|line| format!("{}: {line}", effect.name)).collect()
}

fn forecast_lines(change: Change<'_>, others: &[&Value]) -> Vec<String> {
    let library = library(&[others, change.old.as_slice()].concat());
    let kinds = kinds();
    let deadline = Instant::now() + Duration::from_secs(600);
    if change.kind() != CONFIGURATION {
        let found = forecast::of_dependency(change, (&library, &library), &kinds, &mut budget(), deadline);
        assert!(found.is_empty() || forecast::may_affect_users(change, &library, &kinds));
        return found.effects.into_iter().flat_map(lines).collect();
    }
    let Some(new) = change.new else {
        return lines(forecast::of_deleted_configuration(change.subject(), false, &library, &kinds));
    };
    let (resolved, _) = resolve::resolve(new, &library, &kinds, &mut budget()).unwrap();
    let candidates = name_conflicts::conflict_candidates(new, &resolved, &library, &library);
    lines(forecast::of_configuration((change.old, new), &candidates, &library, &kinds, deadline))
}

#[test]
fn renaming_or_deleting_an_instance_deletes_its_workload_and_detaches_its_claim() {
    let db = containers("db", VOLUME);
    let stopped = configuration("shop", "{componentName: db}");
    let old = running(stopped.clone(), &[&db]);
    let expected = ["shop: delete Deployment db", "shop: detach PersistentVolumeClaim db-data"];
    assert_eq!(
        forecast_lines(update(&old, &edited(&old, "{componentName: db, instanceName: main}")), &[&db]),
        expected
    );
    assert_eq!(forecast_lines(delete(&old), &[&db]), expected);
    assert_eq!(forecast_lines(delete(&stopped), &[&db]), NOTHING);
}

#[test]
fn retention_follows_the_marks_and_the_status() {
    let mut db = containers("db", VOLUME);
    db["metadata"]["annotations"] = json!({"oam.dev/retention": "delete"});
    let mut old = running(configuration("shop", "{componentName: db}"), &[&db]);
    old["status"]["objects"][0]["retained"] = true.into();
    assert_eq!(
        forecast_lines(delete(&old), &[&db]),
        ["shop: detach Deployment db", "shop: delete PersistentVolumeClaim db-data"]
    );
}

#[test]
fn objects_that_the_status_had_no_room_for_count_too() {
    let mut old = configuration("shop", "{componentName: db}");
    old["status"] = json!({"omittedEntries": 2});
    assert_eq!(
        forecast_lines(update(&old, &edited(&old, "")), &[&containers("db", "")]),
        ["shop: delete Deployment db"]
    );
}

#[test]
fn nothing_goes_while_an_instance_is_unresolved() {
    let db = containers("db", "");
    let old = running(configuration("shop", "{componentName: db}"), &[&db]);
    assert_eq!(forecast_lines(delete(&db), &[&old]), NOTHING);
    let moved = edited(&old, "{componentName: bd, instanceName: db}");
    assert_eq!(forecast_lines(update(&old, &moved), &[&db]), ["shop: Deployment db is undecided"]);
    assert_eq!(forecast_lines(update(&moved, &moved), &[&db]), NOTHING);

    let misspelt = edited(&old, "{componentName: bd}");
    assert_eq!(forecast_lines(update(&old, &misspelt), &[&db]), ["shop: delete Deployment db later"]);
    assert_eq!(forecast_lines(update(&misspelt, &old), &[&db]), NOTHING);
    assert_eq!(forecast_lines(create(&containers("bd", "")), &[&db, &misspelt]), ["shop: delete Deployment db"]);
}

#[test]
fn an_edit_of_a_component_is_followed_into_its_users() {
    let web = containers("web", PORT);
    let user = running(configuration("shop", "{componentName: web}"), &[&web]);
    assert_eq!(forecast_lines(update(&web, &containers("web", "")), &[&user]), ["shop: delete Service web"]);
    let with_arguments = containers("web", &format!("{PORT}, args: [a]"));
    assert!(!forecast::may_affect_users(update(&web, &with_arguments), &library(&[&web, &user]), &kinds()));
}

#[test]
fn a_definition_that_changes_its_kind_replaces_objects() {
    let definition = |kind: &str| {
        object("v1alpha1.WorkloadType", "store", &format!("group: example.com, version: v1, names: {{kind: {kind}}}"))
    };
    let component = object("v1alpha2.Component", "db", "workload: {type: store}");
    let user = running(configuration("shop", "{componentName: db}"), &[&component, &definition("Cache")]);
    assert_eq!(
        forecast_lines(update(&definition("Cache"), &definition("Queue")), &[&component, &user]),
        ["shop: delete Cache db"]
    );
}

#[test]
fn a_component_of_the_same_name_switches_the_users_of_a_platform_component() {
    let shared = containers("oam-system/db", "");
    let own = containers("db", "");
    let user = configuration("shop", "{componentName: db}");
    assert_eq!(
        forecast_lines(create(&own), &[&shared, &user]),
        ["shop: switch Component oam-system/db to Component team/db"]
    );
    assert_eq!(
        forecast_lines(delete(&own), &[&shared, &user]),
        ["shop: switch Component team/db to Component oam-system/db"]
    );
    assert_eq!(forecast_lines(create(&shared), &[&own, &user]), NOTHING);
    assert_eq!(forecast_lines(create(&own), &[&user]), NOTHING);
}

#[test]
fn the_second_configuration_to_render_an_object_is_told_whose_it_is() {
    let cache = containers("cache", "");
    let [north, south] = ["north", "south"].map(|name| configuration(name, "{componentName: cache}"));
    let expected = ["south: Deployment cache is north's"];
    assert_eq!(forecast_lines(create(&south), &[&cache, &north]), expected);
    assert_eq!(forecast_lines(create(&cache), &[&north, &south]), expected);
    assert_eq!(forecast_lines(update(&north, &north), &[&cache, &south]), NOTHING);

    let apart = configuration("south", "{componentName: cache, instanceName: other}");
    assert_eq!(forecast_lines(create(&apart), &[&cache, &north]), NOTHING);
    let mut named = cache.clone();
    named["spec"]["workload"]["metadata"] = json!({"name": "fixed"});
    assert_eq!(forecast_lines(create(&apart), &[&named, &north]), ["south: Deployment fixed is north's"]);
    assert_eq!(forecast_lines(update(&cache, &named), &[&north, &apart]), ["south: Deployment fixed is north's"]);
    let of_another_kind = configuration("south", "{componentName: task, instanceName: cache}");
    assert_eq!(forecast_lines(create(&of_another_kind), &[&cache, &job("task", "", ""), &north]), NOTHING);
}

#[test]
fn configurations_with_other_names_are_never_read() {
    let cache = containers("cache", "");
    let others: Vec<Value> = (0..50)
        .map(|index| {
            configuration(&format!("other-{index}"), &format!("{{componentName: cache, instanceName: c{index}}}"))
        })
        .collect();
    let library = library(&others.iter().chain([&cache]).collect::<Vec<_>>());
    let written = configuration("shop", "{componentName: cache, instanceName: c7}");
    let (resolved, _) = resolve::resolve(&written, &library, &kinds(), &mut budget()).unwrap();
    assert_eq!(
        Vec::from_iter(name_conflicts::conflict_candidates(&written, &resolved, &library, &library)),
        ["other-7"]
    );
}

fn marked(mut object: Value, retention: &str) -> Value {
    object["metadata"]["annotations"] = json!({"oam.dev/retention": retention});
    object
}

#[test]
fn a_claim_that_was_marked_by_hand_is_deleted_whatever_it_inherits() {
    let db = containers("db", VOLUME);
    let mut old = running(configuration("shop", "{componentName: db}"), &[&db]);
    old["status"]["objects"][1]["retained"] = false.into();
    let claim = "shop: delete PersistentVolumeClaim db-data";
    assert_eq!(forecast_lines(delete(&old), &[&db]), ["shop: delete Deployment db", claim]);
    let keeping = marked(edited(&old, ""), "keep");
    assert_eq!(forecast_lines(update(&old, &keeping), &[&db]), ["shop: detach Deployment db", claim]);

    // The controller has decided nothing about a claim that it has not applied.
    old["status"]["objects"][1]["status"] = "Waiting".into();
    assert_eq!(forecast_lines(delete(&old), &[&db])[1], "shop: detach PersistentVolumeClaim db-data");
}

#[test]
fn a_keep_counts_in_the_write_that_removes_the_object() {
    let db = marked(containers("db", &format!("{PORT}, {VOLUME}")), "delete");
    let old = running(configuration("shop", "{componentName: db}"), &[&db]);
    let claim = "shop: detach PersistentVolumeClaim db-data";
    assert_eq!(
        forecast_lines(update(&old, &marked(edited(&old, ""), "keep")), &[&db]),
        ["shop: detach Deployment db", "shop: detach Service db", claim]
    );
    let bare = marked(containers("db", ""), "keep");
    assert_eq!(forecast_lines(update(&db, &bare), &[&old]), ["shop: delete Service db", claim]);
}

#[test]
fn what_a_blocked_instance_kept_is_reported_when_it_is_unblocked() {
    let web = containers("web", PORT);
    let access_source =
        "{componentName: web, traits: [{trait: {name: ingress, properties: {hostname: a.example.com}}}]}";
    let old = running(configuration("shop", access_source), &[&web]);
    let portless = containers("web", "");
    assert_eq!(forecast_lines(update(&web, &portless), &[&old]), NOTHING);
    assert_eq!(forecast_lines(update(&old, &old), &[&portless]), NOTHING);
    assert_eq!(
        forecast_lines(update(&old, &edited(&old, "{componentName: web}")), &[&portless]),
        ["shop: delete Service web", "shop: delete Ingress web-ingress"]
    );
}

#[test]
fn past_the_deadline_no_other_configuration_is_rendered_but_deletions_are_still_found() {
    let db = containers("db", "");
    let old = running(configuration("shop", "{componentName: db}"), &[&db]);
    let new = edited(&old, "{componentName: db, instanceName: main}");
    let library = library(&[&db, &old, &configuration("rival", "{componentName: db, instanceName: main}")]);
    let candidates = ["rival".to_owned()].into();
    let effect = forecast::of_configuration((Some(&old), &new), &candidates, &library, &kinds(), Instant::now());
    assert!(effect.is_partial);
    assert_eq!(lines(effect), ["shop: delete Deployment db"]);
}

#[test]
fn a_file_that_changes_a_component_and_moves_its_pin_is_warned_of_object_by_object() {
    let db = containers("db", &format!("{PORT}, {VOLUME}"));
    let mut revision = json!({"kind": crate::history::REVISION, "metadata": {"name": "db-v1", "namespace": "team"}});
    revision["spec"] = json!({"componentName": "db", "componentKind": "Component", "content": db["spec"]});
    let pinned = running(configuration("shop", "{revisionName: db-v1}"), &[&db, &revision]);
    assert_eq!(
        forecast_lines(update(&db, &containers("db", "")), &[&revision, &pinned]),
        ["shop: delete Service db if moved", "shop: detach PersistentVolumeClaim db-data if moved"]
    );
    assert_eq!(
        forecast_lines(update(&pinned, &edited(&pinned, "{revisionName: db-v2}")), &[&db, &revision]),
        ["shop: Deployment db is undecided", "shop: Service db is undecided"]
    );
    let with_another_port = containers("db", &format!("{}, {VOLUME}", PORT.replace("80", "81")));
    assert_eq!(forecast_lines(update(&db, &with_another_port), &[&revision, &pinned]), NOTHING);
}
