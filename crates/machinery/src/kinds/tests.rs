use super::*;
use crate::budget::Budget;

fn messages(kind: &ServedKind, object: Value) -> Vec<String> {
    let findings = kind.schema.check(&object, &[], &mut Budget::new(100_000)).unwrap();
    findings.into_iter().map(|finding| format!("{:?} {}", finding.at.last().unwrap(), finding.message)).collect()
}

fn names(kinds: &[ServedKind]) -> Vec<String> {
    kinds.iter().map(|kind| format!("{} {} {}", kind.api_version, kind.kind, kind.plural)).collect()
}

#[test]
fn a_document_gives_its_main_resources_with_the_fields_that_the_server_requires() {
    let kind = |kind: &str| json!({"group": "", "version": "v1", "kind": kind});
    let path = |name: &str| json!({"parameters": [], "get": {"x-kubernetes-group-version-kind": kind(name)}});
    let reference = |name: &str| json!({"allOf": [{"$ref": format!("#/components/schemas/{name}")}], "default": {}});
    let document = json!({
        "paths": {
            "/api/v1/": {"get": {}},
            "/api/v1/namespaces": path("Namespace"),
            "/api/v1/namespaces/{name}/finalize": path("Namespace"),
            "/api/v1/namespaces/{namespace}/pods": path("Pod"),
            "/api/v1/namespaces/{namespace}/pods/{name}/exec": path("PodExecOptions"),
            "/api/v1/watch/pods": path("Pod"),
        },
        "components": {"schemas": {
            "io.k8s.api.core.v1.Pod": {
                "x-kubernetes-group-version-kind": [kind("Pod")],
                "required": ["name", "protocol", "tty"],
                "properties": {
                    "name": {"default": ""},
                    "protocol": {"default": "TCP"},
                    "tty": {"default": false},
                    "header": reference("io.k8s.api.core.v1.HTTPHeader"),
                    "status": reference("io.k8s.api.core.v1.PodStatus"),
                    "custom": reference("io.example.Custom"),
                },
            },
            "io.k8s.api.core.v1.HTTPHeader": {"required": ["value"]},
            "io.k8s.api.core.v1.PodStatus": {"required": ["phase"]},
            "io.example.Custom": {"required": ["count"], "properties": {"count": {"default": 0}}},
        }},
    });
    let kinds = ServedKind::all_in_openapi(document.to_string().as_bytes()).unwrap();
    assert_eq!(names(&kinds), ["v1 Namespace namespaces", "v1 Pod pods"]);
    assert_eq!(messages(&kinds[0], json!({"any": 1})), [""; 0]);
    assert_eq!(
        messages(&kinds[1], json!({"header": {}, "status": {}, "custom": {}})),
        [r#"Field("name") is required"#]
    );
}

#[test]
fn a_crd_of_either_generation_gives_its_served_versions() {
    let schema = json!({"openAPIV3Schema": {"properties": {"spec": {}}}});
    let crd = |mut spec: Value| {
        spec["group"] = json!("example.io");
        spec["names"] = json!({"kind": "Job", "plural": "jobs"});
        ServedKind::all_in_crd(&json!({"spec": spec}))
    };
    let object = json!({"apiVersion": "example.io/v1", "kind": "Job", "metadata": {"name": "a"}, "spce": {}});
    let typo = [r#"Field("spce") unknown field "spce"; did you mean "spec"?"#];
    let versions = json!([{"name": "v1", "schema": schema}, {"name": "v2", "served": false}, {"name": "v3"}]);
    let current = crd(json!({"versions": versions}));
    assert_eq!(names(&current), ["example.io/v1 Job jobs", "example.io/v3 Job jobs"]);
    assert_eq!(messages(&current[0], object.clone()), typo);
    assert_eq!(messages(&current[1], object.clone()), [""; 0]);
    let old = crd(json!({"version": "v1", "validation": schema}));
    assert_eq!(names(&old), ["example.io/v1 Job jobs"]);
    assert_eq!(messages(&old[0], object), typo);
    assert!(crd(json!({})).is_empty());
}

#[test]
fn known_kinds_answer_only_for_their_groups() {
    let mut known = KnownKinds::default();
    for version in ["v1alpha1", "v1", "v2beta1", "v1"] {
        let api_version = format!("example.io/{version}");
        let schema = JsonSchema::kubernetes(json!({}));
        known.add(ServedKind { api_version, kind: "Job".into(), plural: "jobs".into(), is_namespaced: true, schema });
    }
    assert_eq!(known.versions("example.io").unwrap(), ["v1", "v2beta1", "v1alpha1"]);
    assert_eq!(["example.io/v1", "example.io/v9"].map(|each| known.kinds(each).unwrap().len()), [1, 0]);
    assert_eq!(known.kinds("v1").unwrap_err().to_string(), "there is no cluster to ask");
}
