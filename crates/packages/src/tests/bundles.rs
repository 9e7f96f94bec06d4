//! Converting OLM bundles.

use serde_json::json;

use super::*;
use crate::{InstallMode, Requirement, Role, WebhookKind};

#[test]
fn a_bundle_keeps_what_its_operator_needs() {
    let package = converted(BUNDLE);
    assert_eq!(package.metadata.file_stem(), "mail-operator-1.3.0");
    assert_eq!(package.metadata.brief_description, "Delivers mail to many mailboxes, keeps it safe there, and...");
    assert!(package.metadata.detail.ends_with("never loses any of it"));
    let install = package.install().unwrap();
    assert_eq!(install.modes, [InstallMode::OwnNamespace]);
    assert_eq!((install.permissions.len(), install.cluster_permissions.len()), (1, 0));
    assert_eq!(install.deployments[0].labels["app"], "mail");
    assert_eq!(install.manifests[0]["data"], json!({"on": "yes"}));
    let webhook = &install.webhooks[0];
    assert_eq!((webhook.kind, webhook.port, &webhook.target_port), (WebhookKind::Validating, 443, &json!(443)));
    assert_eq!(json!(webhook.settings), json!({"sideEffects": "None"}));
    let zones = Requirement::Kind { api_version: "dns.example.com/v1".into(), kind: "Zone".into() };
    assert_eq!(install.requires, [zones, Requirement::Package { name: "dns".into(), versions: ">1.0.0".into() }]);
}

#[test]
fn olms_edges_are_kept_apart_from_the_specifications() {
    let edges = json!({"replaces": "1.2.0", "olmSkips": ["1.1.5"], "olmSkipRange": ">=1.0.0 <1.1.0"});
    assert_eq!(json!(converted(BUNDLE).upgrade), edges);
}

#[test]
fn the_entity_gets_the_sample_and_descriptors_of_its_storage_version() {
    let package = converted(BUNDLE);
    let entity = package.entity().unwrap();
    assert_eq!((&*entity.display_name, &*entity.version), ("Mail relay", "v1"));
    assert_eq!(package.values.as_ref().unwrap().defaults(), json!({"port": 25}));
    assert_eq!(entity.samples[0]["spec"]["port"], 26);
    assert_eq!(entity.descriptors.spec[0].display_name, "port");
    assert_eq!(package.services[0].role, Some(Role::Operation));
}

#[test]
fn the_publisher_can_choose_the_entity() {
    let with = |kind: &str| crate::convert(files(BUNDLE), &ConvertOptions { entity: Some(kind.into()) });
    assert_eq!(with("RelayBackup").package.unwrap().entity().unwrap().crd.kind, "RelayBackup");
    assert_findings(&lines(&with("Rely").input_findings), &["did you mean \"Relay\"?"]);
}

#[test]
fn an_old_crd_becomes_structural_and_keeps_unknown_fields() {
    let package = converted(&changed(BUNDLE, "  group: example.com", "  scope: ''\n  group: example.com"));
    let crd = &package.entity().unwrap().crd;
    assert_eq!(crd.object["spec"]["scope"], "Namespaced");
    assert_eq!(crd.object["metadata"], json!({"name": "relays.example.com"}));
    assert_eq!(crd.object["spec"]["versions"][0]["additionalPrinterColumns"][0]["jsonPath"], ".spec.port");
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {
        "port": {"x-kubernetes-int-or-string": true},
        "hosts": {"type": "array", "items": {"x-kubernetes-preserve-unknown-fields": true}}}});
    assert_eq!(crd.schema("v1beta1")["properties"]["spec"], spec);
}

#[test]
fn whatever_is_left_out_gets_a_warning() {
    for (from, to, wanted) in [
        ("{type: array}", "{type: array, uniqueItems: true}", "crds.yaml:15:34: warning: spec.validation.openAPIV3Sch"),
        ("\"RelayBackup\"}", "\"Other\"}", "sample 2 is left out"),
        ("[{\"apiVersion\"", "[{apiVersion", "csv.yaml:9:5: warning: metadata.annotations[alm-examples]: is left out"),
        (">=1.0.0 <1.1.0", "soon", "[olm.skipRange]: is left out"),
        ("mail.v1.2.0", "mail.previous", "spec.replaces: is left out"),
        ("type: olm.package", "type: olm.constraint", "dependencies[0]: is left out"),
        ("dependencies:\n", "dependencies: a: b\n", "metadata/dependencies.yaml: warning: is not YAML"),
        ("== manifests/csv", "== tests/a.yaml\n== manifests/csv", "tests/: warning: is left out"),
    ] {
        let (package, findings) = convert(&changed(BUNDLE, from, to));
        assert_findings(&findings, &[wanted]);
        assert!(package.is_some());
    }
}

#[test]
fn a_bundle_that_could_not_be_installed_is_refused() {
    for (from, to, wanted) in [
        (
            "{openAPIV3Schema: {type: object}}",
            "{openAPIV3Schema: {}}",
            "crds.yaml:25:63: error: spec.versions[0].schema",
        ),
        ("deploymentName: mail", "deploymentName: post", "the package has no deployment \"post\""),
        ("  install:", "  apiservicedefinitions: {owned: [{}]}\n  install:", "cannot install an aggregated API"),
        ("kind: ClusterServiceVersion", "kind: Other", "neither a chart nor a bundle"),
    ] {
        let (package, findings) = convert(&changed(BUNDLE, from, to));
        assert_findings(&findings, &[wanted]);
        assert!(package.is_none());
    }
}
