use serde_json::json;

use super::*;
use crate::resolve::tests::{kinds, library, subject};

/// The definitions that these tests and those of the review use.
pub const DEFINITIONS: &str = r#"
{kind: v1beta1.ComponentDefinition, name: web, namespace: oam-system, spec: {workload: {definition: {apiVersion: apps/v1, kind: Deployment}},
  schematic: {cue: {template: 'parameter: {image: string, container: *{} | {extra?: int}, size: *1 | _},
    output: {apiVersion: "apps/v1", kind: "Deployment", spec: {replicas: parameter.size,
      containers: [parameter.container & {name: context.name + context.replicaKey, image: parameter.image}]}}'}}}},
{kind: v1beta1.TraitDefinition, name: split, namespace: oam-system, spec: {workloadRefPath: spec.target, schematic: {cue: {template:
  'parameter: weight: *10 | int, outputs: canary: {apiVersion: "example.com/v1", kind: "Canary", spec: weight: parameter.weight}'}}}},
{kind: v1beta1.TraitDefinition, name: raw, namespace: oam-system, spec: {schematic: {cue: {template: 'parameter: {...}, outputs: parameter'}}}},
{kind: v1beta1.PolicyDefinition, name: note, namespace: oam-system, spec: {schematic: {cue: {template:
  'output: {apiVersion: "v1", kind: "ConfigMap", data: {for c in context.components {(c.name): "\(context.clusterVersion.minor)"}}}'}}}},
{kind: v1beta1.ComponentDefinition, name: bucket, namespace: oam-system, spec: {workload: {type: autodetects.core.oam.dev},
  schematic: {terraform: {type: remote, configuration: "git://modules", path: bucket, providerRef: {name: cloud}}}}},"#;

pub const WEB: &str = "{name: web, type: web, properties: {image: a}}";

fn rendering(spec: &str) -> Rendering {
    render(&subject("v1beta1.Application", spec), &library(DEFINITIONS), &kinds(), &"1.31".parse().unwrap())
}

/// Returns the value at a JSON pointer in each object.
fn each(spec: &str, pointer: &str) -> Value {
    let rendering = rendering(spec);
    assert_eq!(rendering.diagnostics, []);
    rendering.objects.iter().map(|object| object.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn objects_get_their_names_and_what_the_application_passes_on() {
    let mut application = subject(
        "v1beta1.Application",
        "components: [{name: web, type: web, properties: {image: a}, traits: [{type: split}]}]",
    );
    application["metadata"]["labels"] = json!({"team": "a", "private": "b"});
    application["metadata"]["annotations"] = json!({"note": "c", "filter.oam.dev/label-keys": "x, private"});
    let objects = render(&application, &library(DEFINITIONS), &kinds(), &ClusterVersion::default()).objects;
    let labels = json!({
        "team": "a", "app.oam.dev/name": "subject", "app.oam.dev/namespace": "team", "app.oam.dev/component": "web",
        "app.oam.dev/resourceType": "WORKLOAD", "workload.oam.dev/type": "web",
    });
    assert_eq!(
        objects[0]["metadata"],
        json!({"name": "web", "namespace": "team", "labels": labels, "annotations": {"note": "c"}})
    );
    assert_eq!(objects[1]["spec"]["target"], json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}));
    assert!(objects[1]["metadata"]["name"].as_str().unwrap().starts_with("web-split-"));
    assert_eq!(objects[1]["metadata"]["labels"]["trait.oam.dev/resource"], "canary");
}

#[test]
fn each_topology_gets_the_overridden_components() {
    let spec = format!(
        "components: [{WEB}, {{name: db, type: web, properties: {{image: b}}}}], policies: [
            {{name: far, type: topology, properties: {{clusters: [east, west], namespace: prod}}}},
            {{name: big, type: override, properties: {{selector: [web], components: [{{name: 'w*', properties: {{size: 3}}}}]}}}}]"
    );
    assert_eq!(each(&spec, "/metadata/labels/app.oam.dev~1cluster"), json!(["east", "west"]));
    assert_eq!(each(&spec, "/metadata/namespace"), json!(["prod", "prod"]));
    assert_eq!(each(&spec, "/spec/replicas"), json!([3, 3]));
}

#[test]
fn an_override_adds_changes_and_disables_traits_and_components() {
    let with = |patches: &str| {
        let component = "{name: web, type: web, properties: {image: a}, traits: [{type: split}]}";
        format!(
            "components: [{component}], policies: [{{name: o, type: override, properties: {{components: [{patches}]}}}}]"
        )
    };
    assert_eq!(
        each(&with("{type: web, traits: [{type: split, properties: {weight: 5}}]}"), "/spec/weight"),
        json!([null, 5])
    );
    assert_eq!(each(&with("{traits: [{type: split, disable: true}]}"), "/kind"), json!(["Deployment"]));
    assert_eq!(each(&with("{name: web, type: bucket}"), "/kind"), json!(["Configuration"]));
    assert_eq!(
        each(&with("{name: new, type: web, properties: {image: b}}"), "/spec/containers/0/image"),
        json!(["a", null, "b"])
    );
}

#[test]
fn steps_choose_their_policies() {
    let spec = format!(
        "components: [{WEB}], policies: [{{name: twice, type: replication, properties: {{selector: [web], keys: [-x, -y]}}}}], workflow: {{steps: [
            {{name: a, type: deploy, properties: {{policies: [twice]}}}},
            {{name: b, type: step-group, subSteps: [{{name: c, type: apply-component, properties: {{component: web}}}}]}}]}}"
    );
    assert_eq!(each(&spec, "/spec/containers/0/name"), json!(["web-x", "web-y", "web"]));
}

#[test]
fn a_policy_makes_its_objects_last() {
    let spec = format!("components: [{WEB}], policies: [{{name: about, type: note, properties: {{}}}}]");
    assert_eq!(each(&spec, "/metadata/name"), json!(["web", "about"]));
    assert_eq!(each(&spec, "/data"), json!([null, {"web": "31"}]));
}

#[test]
fn a_terraform_module_becomes_a_configuration() {
    let spec = "components: [{name: files, type: bucket, properties: {acl: private, writeConnectionSecretToRef: {name: keys}}}]";
    let expected = json!({
        "remote": "git://modules", "path": "bucket", "variable": {"acl": "private"},
        "providerRef": {"name": "cloud", "namespace": "default"}, "writeConnectionSecretToRef": {"name": "keys", "namespace": "team"},
    });
    assert_eq!(each(spec, "/spec"), json!([expected]));
}

#[test]
fn a_value_from_an_input_is_left_out_with_a_warning() {
    let rendering = rendering("components: [{name: web, type: web, inputs: [{from: built, parameterKey: image}]}]");
    assert_eq!(rendering.objects[0]["spec"]["containers"], json!([{"name": "web"}]));
    let [warning] = rendering.diagnostics.as_slice() else { panic!("{:?}", rendering.diagnostics) };
    assert_eq!(warning.reason, Reason::Warning);
    assert!(
        warning.message.ends_with("lacks values that arrive at run time, in spec.containers[0].image"),
        "{warning}"
    );
}
