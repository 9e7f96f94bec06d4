//! The rules of the format, on a package that is written by hand.

use serde_json::json;

use super::*;
use crate::{Capability, InstallMode, PackageType};

fn read(text: &str) -> (Option<Package>, Vec<String>) {
    let (package, findings) = Package::from_files(files(text));
    assert_eq!(package.is_none(), findings.iter().any(Finding::is_error), "{findings:#?}");
    (package, lines(&findings))
}

#[test]
fn a_package_gives_all_that_it_declares() {
    let package = converted(OPERATOR);
    assert_eq!((package.metadata.package_type, &*package.metadata.app_version), (PackageType::Operator, "2.10"));
    assert_eq!(package.metadata.architecture, ["x86_64"]);
    assert_eq!(package.install().unwrap().modes, [InstallMode::AllNamespaces]);
    let entity = package.entity().unwrap();
    assert_eq!(entity.api_version(), "example.com/v1");
    assert_eq!(entity.dependencies[0].values["replicas"], 2);
    let [Capability::Monitor(monitors), Capability::Log(logs)] = &*entity.capabilities else { panic!() };
    assert_eq!((&monitors[0].exporter_port, logs[0].log_paths.len()), (&json!(9404), 2));
    assert!(entity.spec_schema.json.starts_with(r#"{"properties":{"size":{"type":"integer","minimum":1},"image""#));
    let release = package.release();
    assert_eq!(serde_json::from_value::<crate::versions::Release>(json!(release)).unwrap(), release);
}

#[test]
fn an_operators_values_go_over_its_default_configuration() {
    let package = converted(OPERATOR);
    let merged = package.values.as_ref().unwrap().merge(&json!({"image": null, "limits": {"a": null, "c": 3}}));
    assert_eq!(merged, json!({"size": 3, "limits": {"b": 2, "c": 3}}));
    assert_findings(&faults(&package, json!({"size": 0})), &["size: must be at least 1"]);
}

#[test]
fn each_broken_rule_is_reported_at_its_line() {
    for (from, to, wanted) in [
        ("name: queue\n", "name: Queue\n", "metadata.yaml:1:1: error: name: must have 2 to 63"),
        ("version: 1.1.0", "version: 1.1.0+b", "metadata.yaml:2:1: error: version: must be a version"),
        ("A queue", &"long ".repeat(13), "metadata.yaml:4:1: error: briefDescription"),
        ("CCE, UCS", "CCE, ucs", "metadata.yaml:6:15: error: scenes[1]"),
        ("categories:", "type: helm\ncategories:", "metadata.yaml:5:1: error: type: there is no chart"),
        ("categories:", "categorys:", "metadata.yaml:5:1: warning: categorys: unknown field"),
        ("strategy: deployment", "strategy: job", "lifecycle.yaml:2:3: error: install.strategy"),
        ("name: queue-operator", "name: A_B", "lifecycle.yaml:7:7: error: install.deployments[0].name"),
        ("replaces: 1.0.0", "replaces: 1.1.0", "lifecycle.yaml:10:3: error: upgrade.replaces: a version cannot"),
        ("skips: [0.9.0]", "skips: [1.0.0]", "lifecycle.yaml:10:3: error: upgrade.replaces: 1.0.0 is also in"),
        ("skips: [0.9.0]", "skips: [old]", "lifecycle.yaml:11:11: error: upgrade.skips[0]"),
        ("plural: queues", "plural: lines", "queue_crd.yaml:3:12: error: metadata.name: must be the plural"),
        ("    metadata: {name: queues.", "    metadata: {name: queue.", "did you mean \"queues.example.com\"?"),
        ("role: serviceEntity", "role: entity", "queue_csd.yaml:7:3: error: spec.role"),
        ("role: serviceEntity", "role: ''", "queue_csd.yaml:7:3: error: spec.role"),
        ("role: serviceEntity", "role: operation", "manifests/: warning: no CSD has the role serviceEntity"),
        ("osc.io/v1, kind: Mon", "osc.io/v2, kind: Mon", "queue_csd.yaml:9:8: error: spec.capabilityRequirements[0]"),
        ("Path: vendor/log_", "Path: vendor/logs_", "did you mean \"log_config.yaml\"?"),
        ("Path: vendor/cache", "Path: ../cache", "queue_csd.yaml:12:24: error: spec.serviceEntityDependencies[0].def"),
        ("service: cache", "service: queue", "a package cannot depend on itself"),
        ("service: cache", "service: myCache", "warning: spec.serviceEntityDependencies[0].service"),
        ("service: cache", "service: cache, kind: Cache", "needs both apiVersion and kind"),
        ("\"Queue\",", "\"Queue\"", "queue_csd.yaml:19:3: error: spec.defaultConfiguration: is not JSON"),
        ("\"Queue\",", "\"Line\",", "must be an object of the kind Queue"),
        ("\"size\": 3", "\"size\": 0", "warning: spec.defaultConfiguration: does not fit the CRD at spec.size"),
        ("mode: url", "mode: image", "queue_csd.yaml:23:5: error: spec.versionDefinition.mode"),
        ("path: spec.image", "path: image", "queue_csd.yaml:24:5: error: spec.versionDefinition.path"),
        ("path: spec.image", "path: spec.main.image", "queue_csd.yaml:24:5: warning: spec.versionDefinition.path"),
        ("[\"2.10\",", "[2.10,", "queue_csd.yaml:25:12: warning: spec.versionDefinition.tags[0]: put 2.10 in quotes"),
        ("9404", "94040", "monitor_config.yaml:3:50: error: spec.monitorConfigItems[0].prometheus.exporterPort"),
        ("queue-gc.log", "queue/gc.log", "log_config.yaml:3:34: error: spec.logConfigItems[0].logPaths[1]: overlaps"),
        ("== lifecycle.yaml", "== notes/a\n== lifecycle.yaml", "notes/: warning: is not read"),
        ("== lifecycle.yaml", "== manifests/a.yaml\n== lifecycle.yaml", "manifests/a.yaml: warning: is not read"),
        ("scenes: [CCE, UCS]", "scenes: [CCE]\nalias: a: b", "metadata.yaml:7:"),
    ] {
        let (_, findings) = read(&changed(OPERATOR, from, to));
        assert!(findings.iter().any(|line| line.contains(wanted)), "{to}: {findings:#?}");
    }
}

#[test]
fn faults_in_descriptors_only_warn() {
    for (from, to, wanted) in [
        ("path: size", "path: {size}", "remove the braces"),
        ("path: size", "path: size.x", "there is no field spec.size.x"),
        ("ui:podCount", "ui:podCuont", "did you mean \"urn:alm:descriptor:com.tectonic.ui:podCount\"?"),
        ("displayName: Size", "displayName: [a]", "displayName: must be a string"),
        ("        description: \"\"\n", "", "description: is required"),
    ] {
        let (package, findings) = read(&changed(OPERATOR, from, to));
        assert_findings(&findings, &[wanted]);
        assert_eq!(package.unwrap().entity().unwrap().descriptors.spec.len(), 1);
    }
}

#[test]
fn one_run_reports_the_faults_of_every_file() {
    let (_, findings) = read("== README.md");
    assert_findings(&findings, &["lifecycle.yaml: error", "manifests/: error", "metadata.yaml: error"]);
    let broken = changed(&changed(OPERATOR, "version: 1.1.0", "version: one"), "mode: url", "mode: x");
    assert_findings(&read(&broken).1, &["spec.versionDefinition.mode", "version: must be"]);
}

#[test]
fn files_from_windows_read_the_same() {
    let mut windows = Files::default();
    for (path, content) in files(OPERATOR).iter() {
        let text = format!("\u{feff}{}", str::from_utf8(content).unwrap().replace('\n', "\r\n"));
        windows.add(path, text.into_bytes()).unwrap();
    }
    let (package, findings) = Package::from_files(windows);
    assert_eq!(findings, []);
    assert_eq!(package.unwrap().release(), converted(OPERATOR).release());
}

#[test]
fn the_name_of_the_file_is_checked() {
    let metadata = converted(OPERATOR).metadata;
    let is_error = |name| metadata.check_file_name(name).map(|finding| finding.is_error());
    assert_eq!(
        ["queue-1.1.0.zip", "q.zip", "a b.zip", "q-.zip"].map(is_error),
        [None, Some(false), Some(true), Some(true)]
    );
}

#[test]
fn findings_and_documents_are_bounded() {
    let strays: String = (0..300).map(|index| format!("\n== stray-{index}")).collect();
    let (_, findings) = read(&(OPERATOR.to_owned() + &strays));
    assert_eq!((findings.len(), findings[200].as_str()), (201, "warning: 100 more warnings are not listed"));
    let many = format!("{OPERATOR}\n== manifests/z_crd.yaml\n{}", "---\n".repeat(3000));
    assert_findings(&read(&many).1, &["more than 2000 documents"]);
}
