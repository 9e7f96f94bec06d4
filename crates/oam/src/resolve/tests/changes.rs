//! What one object means for the others: shadowing, uses and breakage.

use super::*;

const USERS: &str = "
    {kind: v1alpha2.ApplicationConfiguration, name: shop, spec: {components: [
        {name: web, parameterValues: [{name: port, value: 80}], traits: [{trait: {name: ingress, properties: {hostname: a}}}]},
        {name: api, traits: [{trait: {apiVersion: example.com/v1, kind: Canary, spec: {weight: 1}}}]}]}},
    {kind: v1alpha2.ApplicationConfiguration, name: plain, spec: {components: [{name: web}, {name: later, parameterValues: [{name: a, value: 1}]}]}},
    {kind: v1alpha2.ApplicationConfiguration, name: blog, namespace: other, spec: {components: [
        {name: web, traits: [{trait: {name: ingress, properties: {hostname: b}}}]}]}},
    {kind: v1alpha1.Trait, name: ingress, namespace: own, spec: {}},
    {kind: v1alpha2.ApplicationConfiguration, name: apart, namespace: own, spec: {components: [{name: web, traits: [{trait: {name: ingress}}]}]}}";

fn broken(old: Option<&Value>, new: Option<&Value>) -> Vec<String> {
    let found = impact((old, new), &library(USERS), &kinds(), &mut Budget::new(FULL_BUDGET));
    assert!(!found.is_partial && found.broken.iter().all(|each| !each.fault.message.contains("known names")));
    let mut names: Vec<_> = found.broken.iter().map(|each| format!("{}/{}", each.namespace, each.name)).collect();
    names.sort();
    names
}

#[test]
fn a_delete_breaks_the_users_that_nothing_else_serves() {
    let cases: [(_, _, _, &[&str]); 7] = [
        ("Trait", "oam-system", "ingress", &["other/blog", "team/shop"]),
        ("Trait", "own", "ingress", &["own/apart"]),
        ("WorkloadType", "oam-system", "server", &["team/plain", "team/shop"]),
        ("ApplicationScope", "oam-system", "network", &["team/vpc"]),
        ("TraitDefinition", "team", "canary", &["team/shop"]),
        ("WorkloadDefinition", "team", "deployments.apps", &[]),
        ("Component", "team", "api", &["team/shop"]),
    ];
    for (kind, namespace, name, expected) in cases {
        assert_eq!(broken(Some(&library(USERS).get(kind, namespace, name).unwrap()), None), expected, "{kind} {name}");
    }
}

#[test]
fn a_write_breaks_only_those_that_no_longer_fit() {
    let old = library("").get("ComponentSchematic", "team", "web").unwrap();
    let edited = |field: &str, value: Value| {
        let mut new = old.clone();
        new["spec"][field] = value;
        new
    };
    assert_eq!(broken(Some(&old), Some(&edited("osType", json!("windows")))), [""; 0]);
    assert_eq!(broken(Some(&old), Some(&edited("parameters", json!([])))), ["team/shop"]);
    let later = stored(&yaml(
        "{kind: v1alpha2.Component, name: later, spec: {workload: {type: stateless, spec: {containers: []}}}}",
    ));
    assert_eq!(broken(None, Some(&later)), ["team/plain"]);

    let found = impact((Some(&old), None), &library(USERS), &kinds(), &mut Budget::new(10));
    assert!(found.is_partial);
}

#[test]
fn uses_follow_shadowing_and_components() {
    let library = library(USERS);
    let kinds = kinds();
    let found = |role, name: &str, namespace| {
        let capability = library.definitions("oam-system").named(role, name).unwrap().clone();
        let line = |each: Use| {
            format!(
                "{} {} {}",
                each.configuration["metadata"]["name"].as_str().unwrap(),
                each.instance,
                each.properties()["hostname"]
            )
        };
        let mut lines: Vec<_> = uses(&capability, namespace, &library, &kinds).map(line).collect();
        lines.sort();
        lines
    };
    assert_eq!(found(Role::Trait, "ingress", None), [r#"blog web "b""#, r#"shop web "a""#]);
    assert_eq!(found(Role::Trait, "ingress", Some("other")), [r#"blog web "b""#]);
    assert_eq!(found(Role::Workload, "server", None), ["plain web null", "shop web null"]);
    assert_eq!(found(Role::Workload, "server", Some("other")), [""; 0]);
    assert_eq!(found(Role::Scope, "network", None), ["vpc  null"]);
}

#[test]
fn the_newer_kind_wins_a_name_with_a_warning() {
    let hiding = "{kind: v1alpha2.TraitDefinition, name: route, spec: {definitionRef: {name: canaries.example.com}, workloadRefPath: spec.target}}";
    let warning =
        r#"warning metadata.name: in this namespace the TraitDefinition "route" hides the Trait of the same name"#;
    assert_eq!(lines(&review(&stored(&yaml(hiding)), None, &library(""), &kinds())), [warning]);
    let cases = [("route", "weight: is required")];
    let template = "components: [{name: web, instanceName: a, traits: [{name: @}]}]";
    assert_cases(
        &library(hiding),
        "v1alpha1.ApplicationConfiguration",
        template,
        "spec.components[0].traits[0].properties.",
        &cases,
    );

    let twin = subject("v1alpha1.WorkloadType", "group: data.example.com, names: {kind: Cache}");
    assert!(lines(&review(&twin, None, &library(""), &kinds()))[0].contains(r#""cache" is used"#));
}

#[test]
fn a_setting_without_effect_is_warned_of_where_a_configuration_uses_its_definition() {
    let definition = stored(&yaml(
        "{kind: v1alpha2.TraitDefinition, name: canary,
        spec: {definitionRef: {name: canaries.example.com}, status: {details: 'ready: 1'}}}",
    ));
    let warnings = |others: &str| lines(&review(&definition, None, &library(others), &kinds())).concat();
    assert!(warnings(USERS).starts_with("warning spec: details has no effect"), "{}", warnings(USERS));
    assert_eq!(warnings(""), "");
}

#[test]
fn a_health_policy_that_does_not_compile_is_warned_of() {
    let definition = stored(&yaml(
        "{kind: v1alpha2.TraitDefinition, name: a, spec: {definitionRef: {name: canaries.example.com},
        status: {healthPolicy: 'isHealth: ('}}}",
    ));
    let warnings = lines(&review(&definition, None, &library(""), &kinds())).concat();
    assert!(warnings.starts_with("warning spec.status.healthPolicy: is not valid CUE"), "{warnings}");
}
