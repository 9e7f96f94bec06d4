//! What each kind of write newly gives to pods.

use machinery::json_schema::JsonSchema;
use machinery::kinds::ServedKind;

use super::*;
use crate::effects::rights::{self, Name, Needs};
use crate::resolve::{self, CONFIGURATION};

const SECRET_PARAMETER: &str = "{name: pull, fieldPaths: ['spec.template.spec.imagePullSecrets[0].name']}";
const HARMLESS_PARAMETER: &str = "{name: pull, fieldPaths: [spec.template.spec.hostname]}";
const GIVES_KEY: &str = "parameterValues: [{name: pull, value: key}]";
const NOTHING: [&str; 0] = [];

fn find(change: Change<'_>, others: &[&Value]) -> Needs {
    let library = library(&[others, change.old.as_slice()].concat());
    let found = match change.new.filter(|_| change.kind() == CONFIGURATION) {
        Some(new) => {
            let (resolved, _) = resolve::resolve(new, &library, &kinds(), &mut budget()).unwrap();
            rights::of_configuration((change.old, new), &resolved, &library, &kinds(), &mut budget())
        }
        None => rights::of_dependency(change, &library, &kinds(), &mut budget()),
    };
    found.unwrap()
}

/// Returns each need as `NAMESPACE ASSET NAME`, where `?` is a name that comes at run time.
pub fn needs(change: Change<'_>, others: &[&Value]) -> Vec<String> {
    let line = |need: rights::Need| {
        let name = if let Name::Known(name) = &need.access.name { name } else { "?" };
        let also = need.configured_by.map(|user| format!(" and {}", user.name)).unwrap_or_default();
        format!("{} {:?} {name}{also}", need.namespace, need.access.asset)
    };
    let mut lines: Vec<String> = find(change, others).list.into_iter().map(line).collect();
    lines.dedup();
    lines
}

fn pulling(place: &str, secret: &str) -> Value {
    job(place, &format!("imagePullSecrets: [{{name: {secret}}}]"), "")
}

fn written_by(mut object: Value, user: &str) -> Value {
    object["metadata"]["annotations"] = json!({crate::WRITER_ANNOTATION: json!({"username": user}).to_string()});
    object
}

fn revision(name: &str, component: &Value) -> Value {
    let spec = format!("componentName: web, componentKind: Component, revision: 1, content: {}", component["spec"]);
    object("v1alpha2.ComponentRevision", name, &spec)
}

#[test]
fn a_configuration_needs_only_what_a_component_newly_gets() {
    let stored = [&pulling("web", "key"), &job("other", "", SECRET_PARAMETER)];
    let old = configuration("shop", "{componentName: web}");
    assert_eq!(needs(create(&old), &stored), ["team Secret key"]);
    let renamed = configuration("shop", "{componentName: web, instanceName: front}, {componentName: other}");
    assert_eq!(needs(update(&old, &renamed), &stored), NOTHING);
    let spread = configuration("shop", &format!("{{componentName: web}}, {{componentName: other, {GIVES_KEY}}}"));
    assert_eq!(needs(update(&old, &spread), &stored), ["team Secret key"]);
    assert_eq!(
        find(update(&old, &spread), &stored).list[0].origin.field.to_string(),
        "spec.components[1].parameterValues[0]"
    );
}

#[test]
fn variables_and_both_versions_are_followed() {
    let spec = "variables: [{name: v, value: key}],
        components: [{componentName: web, instanceName: a, parameterValues: [{name: pull, value: '[fromVariable(v)]'}]}]";
    for version in ["v1alpha1", "v1alpha2"] {
        let mut written = object("v1alpha2.ApplicationConfiguration", "shop", spec);
        written["apiVersion"] = format!("core.oam.dev/{version}").into();
        assert_eq!(needs(create(&written), &[&job("web", "", SECRET_PARAMETER)]), ["team Secret key"], "{version}");
    }
}

#[test]
fn a_placeholder_counts_only_if_it_can_run() {
    let placeholder = "imagePullSecrets: [{name: change-me}]";
    assert_eq!(needs(create(&job("web", placeholder, SECRET_PARAMETER)), &[]), ["team Secret change-me"]);
    let required = job("web", placeholder, &SECRET_PARAMETER.replace("name: pull", "name: pull, required: true"));
    assert_eq!(needs(create(&required), &[]), NOTHING);
    assert_eq!(needs(update(&required, &job("web", placeholder, "")), &[]), ["team Secret change-me"]);
}

#[test]
fn a_component_that_turns_a_value_into_a_name_needs_both_writers() {
    let user = written_by(configuration("shop", &format!("{{componentName: web, {GIVES_KEY}}}")), "operator");
    let harmless = job("web", "", HARMLESS_PARAMETER);
    let with_parameter = job("web", "", SECRET_PARAMETER);
    assert_eq!(needs(create(&with_parameter), &[&user]), ["team Secret key and operator"]);
    assert_eq!(needs(update(&harmless, &with_parameter), &[&user]), ["team Secret key and operator"]);
    assert_eq!(needs(update(&with_parameter, &job("web", "hostname: a", SECRET_PARAMETER)), &[&user]), NOTHING);
    assert_eq!(needs(create(&pulling("web", "own")), &[&user]), ["team Secret own"]);
}

#[test]
fn a_platform_component_needs_the_right_wherever_it_is_used() {
    let users = [&configuration("shop", "{componentName: web}"), &configuration("own/shop", "{componentName: web}")];
    let stored = [users[0], users[1], &job("own/web", "", "")];
    let shared = pulling("oam-system/web", "key");
    assert_eq!(
        needs(update(&job("oam-system/web", "", ""), &shared), &stored),
        ["oam-system Secret key", "team Secret key"]
    );
    assert_eq!(needs(delete(stored[2]), &[users[1], &shared]), ["own Secret key"]);
    assert_eq!(needs(delete(&shared), &stored), NOTHING);
}

#[test]
fn a_pin_is_judged_by_what_its_revision_holds() {
    let current = pulling("web", "key");
    let stored = [&current, &revision("web-v1", &pulling("web", "older")), &revision("web-v2", &current)];
    let following = configuration("shop", "{componentName: web}");
    let pinning = |revision: &str| configuration("shop", &format!("{{revisionName: {revision}}}"));
    assert_eq!(needs(update(&following, &pinning("web-v2")), &stored), NOTHING);
    assert_eq!(needs(update(&following, &pinning("web-v1")), &stored), ["team Secret older"]);
    assert_eq!(needs(update(&pinning("web-v1"), &following), &stored), ["team Secret key"]);
    assert_eq!(needs(create(&revision("web-v3", &current)), &[&current, &pinning("web-v3")]), NOTHING);
    assert_eq!(needs(create(&revision("web-v3", &pulling("web", "forged"))), &[&current]), ["team Secret forged"]);
}

#[test]
fn a_pin_of_a_future_revision_is_judged_by_its_component() {
    let early = configuration("shop", &format!("{{revisionName: web-v9, {GIVES_KEY}}}"));
    let with_parameter = job("web", "", SECRET_PARAMETER);
    assert_eq!(needs(create(&early), &[&with_parameter]), ["team Secret key"]);
    assert_eq!(needs(update(&job("web", "", HARMLESS_PARAMETER), &with_parameter), &[&early]), ["team Secret key"]);
    assert_eq!(needs(update(&early, &early), &[&with_parameter]), NOTHING);
    let unpinned = configuration("shop", &format!("{{componentName: web, {GIVES_KEY}}}"));
    assert_eq!(needs(update(&early, &unpinned), &[&with_parameter]), ["team Secret key"]);
}

#[test]
fn traits_count_whether_or_not_they_are_installed() {
    let web = job("web", "", "");
    for attached in [
        "apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {serviceAccountName: a}}}}}",
        "name: missing, properties: [{name: serviceAccountName, value: a}]",
    ] {
        let written = configuration("shop", &format!("{{componentName: web, traits: [{{trait: {{{attached}}}}}]}}"));
        assert_eq!(needs(create(&written), &[&web]), ["team ServiceAccount a"], "{attached}");
        assert_eq!(needs(create(&written), &[]), ["team ServiceAccount a"], "{attached}");
    }
}

#[test]
fn defaults_count_for_their_writer_and_for_their_users() {
    let definition = |place: &str, default: &str| {
        let spec = format!(
            "group: example.com, names: {{kind: Cache}}, settings: [{{name: serviceAccountName, type: string, {default}}}]"
        );
        object("v1alpha1.WorkloadType", place, &spec)
    };
    let plain = object("v1alpha1.ComponentSchematic", "web", "workloadType: example.com/v1.Cache");
    let user = configuration("shop", "{componentName: web}");
    let shared = definition("oam-system/cache", "default: a");
    assert_eq!(needs(create(&shared), &[&plain, &user]), ["oam-system ServiceAccount a", "team ServiceAccount a"]);
    assert_eq!(needs(create(&user), &[&plain, &shared]), ["team ServiceAccount a"]);
    assert_eq!(needs(delete(&definition("cache", "")), &[&plain, &user, &shared]), ["team ServiceAccount a"]);

    let spec = "workloadType: example.com/v1.Cache, parameters: [{name: p, type: string, default: b}],
        workloadSettings: [{name: serviceAccountName, fromParam: p}]";
    assert_eq!(needs(create(&object("v1alpha1.ComponentSchematic", "web", spec)), &[]), ["team ServiceAccount b"]);
}

fn with_data_input(path: &str) -> Value {
    let instances = format!(
        "{{componentName: db, dataOutputs: [{{name: out, fieldPath: spec.template.spec.hostname}}]}},
        {{componentName: web, dataInputs: [{{valueFrom: {{dataOutputName: out}}, toFieldPaths: ['{path}']}}]}}"
    );
    configuration("shop", &instances)
}

#[test]
fn a_value_from_run_time_stands_for_any_name_that_its_field_can_hold() {
    let stored = [&job("db", "", ""), &job("web", "", SECRET_PARAMETER)];
    for (path, expected) in [
        ("spec.template.spec.containers[0].env[0].valueFrom.secretKeyRef.name", &["team Secret ?"][..]),
        ("spec.template.spec.containers[0].env", &["team Secret ?"]),
        ("spec.template.spec.initContainers", &["team Secret ?"]),
        ("spec.template.spec.serviceAccountName", &["team ServiceAccount ?"]),
        ("spec.template.spec.volumes[0]", &["team Any ?"]),
        ("spec.template", &["team Any ?"]),
        ("spec.podTemplate", &["team Any ?"]),
        ("spec.podSpec", &["team Any ?"]),
        ("spec.jobTargetRef", &["team Any ?"]),
        ("spec.jobTargetRef.parallelism", &[]),
        ("metadata.name", &[]),
        ("spec.template.spec.containers[0].env[0].value", &[]),
        ("spec.template.spec.containers[0].env[0].valueFrom.secretKeyRef.key", &[]),
        ("metadata.labels.env", &[]),
        ("spec.secret", &[]),
    ] {
        assert_eq!(needs(create(&with_data_input(path)), &stored), expected, "{path}");
    }
    let from = "{componentName: db}, {componentName: web, parameterValues: [{name: pull, from: {component: db, fieldPath: .a}}]}";
    assert_eq!(needs(create(&configuration("shop", from)), &stored), ["team Secret ?"]);
}

#[test]
fn changing_the_source_of_a_name_names_it_anew() {
    let user = with_data_input("spec.template.spec.serviceAccountName");
    let [db, web] = ["db", "web"].map(|name| job(name, "hostname: a", ""));
    let [other_db, other_web] = ["db", "web"].map(|name| job(name, "hostname: b", ""));
    assert_eq!(needs(update(&db, &other_db), &[&user, &web]), ["team ServiceAccount ?"]);
    assert_eq!(needs(update(&web, &other_web), &[&user, &db]), NOTHING);
}

#[test]
fn a_claim_is_free_only_once_the_controller_has_made_it_for_the_configuration() {
    let plain = job("web", "", "");
    let mounting = job("web", "volumes: [{persistentVolumeClaim: {claimName: data}}]", "");
    for (state, expected) in [("Ready", &[][..]), ("Failed", &["team VolumeClaim data"])] {
        let mut user = configuration("shop", "{componentName: web}");
        user["status"] = json!({"objects": [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": "data", "status": state}]});
        assert_eq!(needs(update(&plain, &mounting), &[&user]), expected, "{state}");
    }
}

#[test]
fn only_new_values_and_new_places_for_them_can_race() {
    let giving = configuration("shop", &format!("{{componentName: web, {GIVES_KEY}}}"));
    let with_parameter = job("web", "", SECRET_PARAMETER);
    let can_race = |change| find(change, &[]).can_race;
    assert_eq!([create(&giving), create(&with_parameter)].map(can_race), [true; 2]);
    let plain = [configuration("shop", "{componentName: web}"), job("web", "", HARMLESS_PARAMETER)];
    let calm =
        [create(&plain[0]), create(&plain[1]), update(&giving, &giving), update(&with_parameter, &with_parameter)];
    assert_eq!(calm.map(can_race), [false; 4]);

    let same_named = [&plain[1], &pulling("oam-system/web", "key")];
    assert!(find(create(&plain[0]), &same_named).can_race && find(delete(&plain[1]), &same_named[1..]).can_race);
}

#[test]
fn a_body_that_makes_room_for_a_parameter_names_its_value() {
    let with_env = |env: &str| {
        let spec = format!(
            "workload: {{apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload,
                spec: {{containers: [{{name: main, image: a, env: [{env}]}}]}}}},
            parameters: [{{name: first, fieldPaths: ['spec.containers[0].env[0].value']}},
                {{name: pull, required: true, fieldPaths: ['spec.containers[0].env[1].fromSecret.name']}}]"
        );
        object("v1alpha2.Component", "web", &spec)
    };
    let user = configuration("shop", &format!("{{componentName: web, {GIVES_KEY}}}"));
    let empty = with_env("");
    let filled = with_env("{name: A, value: a}, {name: B, fromSecret: {key: k}}");
    assert_eq!(needs(create(&empty), &[&user]), NOTHING);
    assert_eq!(needs(update(&empty, &filled), &[&user]), ["team Secret key"]);
    assert!(find(update(&empty, &filled), &[]).can_race);

    let edited = with_env("{name: A, value: b}, {name: B, fromSecret: {key: k}}");
    let found = find(update(&filled, &edited), &[&user]);
    assert!(found.list.is_empty() && !found.can_race);
}

fn stateful_set(metadata: &str) -> String {
    let spec = "{volumeClaimTemplates: [{metadata: {name: data-pg}}]}";
    format!("{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{{metadata}}}, spec: {spec}}}")
}

#[test]
fn a_claim_template_names_claims_together_with_its_workload() {
    let component =
        |metadata: &str| object("v1alpha2.Component", "web", &format!("workload: {}", stateful_set(metadata)));
    let unnamed = component("");
    let named = component("name: main");
    let user = configuration("shop", "{componentName: web}");
    let renamed = configuration("shop", "{componentName: web, instanceName: main}");
    let theirs = ["team TemplateClaims data-pg-main-*"];
    assert_eq!(needs(create(&named), &[]), theirs);
    assert_eq!(needs(update(&unnamed, &named), &[&user]), theirs);
    assert_eq!(needs(update(&user, &renamed), &[&unnamed]), theirs);
    assert_eq!(needs(update(&user, &renamed), &[&named]), NOTHING);
    assert_eq!(needs(update(&unnamed, &component("annotations: {a: b}")), &[&user]), NOTHING);
    assert!(
        needs(create(&with_data_input("metadata.name")), &[&unnamed]).contains(&"team TemplateClaims ?".to_owned())
    );

    let as_trait = configuration("shop", &format!("{{componentName: db, traits: [{{trait: {}}}]}}", stateful_set("")));
    assert_eq!(needs(create(&as_trait), &[&job("db", "", "")]), ["team TemplateClaims data-pg-db-statefulset-*"]);
}

#[test]
fn a_component_of_the_same_name_does_not_inherit_what_a_platform_component_is_given() {
    let shared = job("oam-system/web", "", SECRET_PARAMETER);
    let own = job("web", "", SECRET_PARAMETER);
    let user = configuration("shop", &format!("{{componentName: web, {GIVES_KEY}}}"));
    assert_eq!(needs(create(&own), &[&shared, &user]), ["team Secret key"]);

    let attached = "traits: [{trait: {name: missing, properties: [{name: serviceAccountName, value: a}]}}]";
    for reference in ["componentName: web", "revisionName: web-v1"] {
        let user = configuration("shop", &format!("{{{reference}, {attached}}}"));
        assert_eq!(needs(create(&own), &[&shared, &user]), ["team ServiceAccount a"], "{reference}");
        assert_eq!(needs(create(&own), &[&user]), NOTHING, "{reference}");
    }
}

#[test]
fn a_schema_shows_where_a_value_from_run_time_could_be_a_pod() {
    let schema = "{properties: {apiVersion: {}, kind: {}, metadata: {}, spec: {properties: {
        host: {type: string}, limits: {properties: {cpu: {type: string}}},
        driver: {type: object, x-kubernetes-preserve-unknown-fields: true},
        workers: {type: array, items: {properties: {size: {type: integer}, pod: {properties: {containers: {}}}}}}}}}}";
    let mut kinds = kinds();
    kinds.add(ServedKind {
        api_version: "example.com/v1".to_owned(),
        kind: "Runner".to_owned(),
        plural: "runners".to_owned(),
        is_namespaced: true,
        schema: JsonSchema::kubernetes(yaml(schema)),
    });
    let runner = object("v1alpha2.Component", "web", "workload: {apiVersion: example.com/v1, kind: Runner, spec: {}}");
    let library = library(&[&runner, &job("db", "", "")]);
    for (path, expected) in [
        ("spec.driver", 1),
        ("spec.workers", 1),
        ("spec.workers[0].pod", 1),
        ("spec.workers[0].size", 0),
        ("spec.driver.host", 0),
        ("spec.host", 0),
        ("spec.limits", 0),
    ] {
        let written = with_data_input(path);
        let (resolved, _) = resolve::resolve(&written, &library, &kinds, &mut budget()).unwrap();
        let found = rights::of_configuration((None, &written), &resolved, &library, &kinds, &mut budget());
        assert_eq!(found.unwrap().list.len(), expected, "{path}");
    }
}

#[test]
fn users_that_are_left_out_are_charged_for_too() {
    let web = job("web", "", "");
    let written = revision("web-v1", &web);
    let instance = format!("{{componentName: web, parameterValues: [{{name: a, value: {}}}]}}", "a".repeat(4000));
    let users: Vec<Value> = (0..20).map(|index| configuration(&format!("shop-{index}"), &instance)).collect();
    let fits = |count: usize| {
        let library = library(&users.iter().take(count).chain([&web]).collect::<Vec<_>>());
        rights::of_dependency(create(&written), &library, &kinds(), &mut Budget::new(2000)).is_ok()
    };
    assert!(fits(1));
    assert!(!fits(20));
}
