//! Converting charts, and the values of their instances.

use machinery::field::Step;
use serde_json::json;

use super::*;
use crate::HelmIgnore;

fn schema(package: &Package) -> &Value {
    package.values.as_ref().unwrap().json_schema().value()
}

fn small(values: &str, schema: &str) -> String {
    format!("== Chart.yaml\nname: ab\nversion: 1.0.0\n== values.yaml\n{values}\n== values.schema.json\n{schema}")
}

#[test]
fn a_chart_keeps_its_files_and_gives_its_metadata() {
    let Converted { package, archive, .. } = crate::convert(files(CHART), &ConvertOptions::default());
    let (package, read) = (package.unwrap(), Package::read(&archive).0.unwrap());
    assert_eq!(read.chart().unwrap().files, files(CHART));
    assert_eq!(read.metadata, package.metadata);
    assert_eq!((&*read.metadata.app_version, read.metadata.categories.join("|")), ("1.10", "Retail|Web".into()));
    assert_eq!(read.entity().unwrap().crd.name, "shops.helm.osc.huawei.com");
    assert_eq!(Package::read(&tgz(&files(CHART))).0.unwrap().metadata, package.metadata);
}

#[test]
fn the_schema_is_completed_in_the_authors_order() {
    let package = converted(CHART);
    let properties = &schema(&package)["properties"];
    let description = "How many pods run. More survive the loss of a node.";
    assert_eq!(
        properties["replicas"],
        json!({"type": "integer", "minimum": 1, "default": 1, "description": description})
    );
    assert_eq!(properties["mode"]["default"], 493);
    assert_eq!(
        properties["image"]["properties"]["tag"],
        json!({"description": "The version to run", "x-oam-type": "string"})
    );
    assert_eq!(properties["image"]["properties"]["repository"]["description"], "Where the image is kept.");
    assert_eq!(properties["sidecar"]["properties"]["enabled"]["default"], false);
    assert_eq!(properties["db"]["properties"]["user"]["default"], "shop");
    assert_eq!(properties["db"]["properties"]["size"]["description"], "The size of the disk");
    let text = &package.values.as_ref().unwrap().schema.json;
    let order = ["mode", "replicas", "image", "tag", "repository", "sidecar", "global", "db"];
    assert!(order.map(|name| text.find(&format!("\"{name}\":")).unwrap()).is_sorted());
}

#[test]
fn what_is_inferred_refuses_nothing() {
    let package = converted(CHART);
    let values = json!({"image": "shop:1", "sidecar": {"enabld": "yes", "enabled": [1]}, "extra": 1});
    let checked = package.values.as_ref().unwrap().check(&values, &[], &mut Budget::new(100_000)).unwrap();
    assert_eq!((checked.findings.len(), checked.advice.len()), (0, 2));
    assert_findings(&faults(&package, json!({"replicas": 0, "mode": "a"})), &["mode: must be an integer", "replicas"]);
}

#[test]
fn a_subchart_adds_defaults_and_rules_only_while_it_is_enabled() {
    let package = converted(CHART);
    let values = package.values.as_ref().unwrap();
    let merged = values.merge(&json!({"db": {"user": null, "exports": null}, "global": {"zone": 1}}));
    assert_eq!(merged["db"], json!({"enabled": true, "size": "1Gi", "global": {"region": "north", "zone": 1}}));
    assert_eq!(merged["port"], 5432);
    assert_eq!(values.merge(&json!({"db": {"enabled": false}}))["db"], json!({"enabled": false, "user": "shop"}));
    assert_findings(&faults(&package, json!({"db": {"size": 1}})), &["db.size: must be a string"]);
    assert_findings(&faults(&package, json!({"db": {"size": null}})), &["db.size: is required"]);
    assert_findings(&faults(&package, json!({"db": {"size": 1, "enabled": false}})), &[]);
    assert_eq!(values.overrides(&json!({"mode": null})), json!({"mode": null}));
}

#[test]
fn a_subchart_may_be_an_archive_and_a_missing_one_is_named() {
    let (parent, _) = CHART.split_once("\n== charts/").unwrap();
    let (package, findings) = convert(parent);
    assert_findings(&findings, &["Chart.yaml:8:5: warning: dependencies[0]: \"store\" is not in charts/"]);
    assert_eq!(package.unwrap().chart().unwrap().missing_dependencies, ["store"]);
    let mut with_archive = files(parent);
    with_archive.add("charts/store-1.0.0.tgz", tgz(&files(CHART).into_folder("charts/store/"))).unwrap();
    assert_eq!(schema(&Package::from_files(with_archive).0.unwrap()), schema(&converted(CHART)));
}

#[test]
fn aliases_cannot_multiply_subcharts_without_bound() {
    let aliases: String = (0..10).map(|index| format!("{{name: ab, alias: a{index}}},")).collect();
    let level = |depth| {
        format!(
            "== {}Chart.yaml\n{{name: ab, version: 1.0.0, dependencies: [{aliases}]}}\n",
            "charts/ab/".repeat(depth)
        )
    };
    let (package, findings) = convert(&(0..8).map(level).collect::<String>());
    assert!(package.is_none() && findings.iter().any(|line| line.contains("more than 256 subcharts")), "{findings:#?}");
}

#[test]
fn references_are_followed_inside_the_file_and_never_outside() {
    let declared = r##"{"$ref": "#/$defs/all", "$defs": {
        "all": {"type": "object", "properties": {"a": {"$ref": "https://example.com/a.json"},
                                                 "b": {"$ref": "#/$defs/b"}}},
        "b": {"type": "integer"}}}"##;
    let (package, findings) = convert(&small("a: {c: 1}\nb: 1", declared));
    assert_findings(&findings, &["values.schema.json:2:56: warning: $defs.all.properties.a.$ref"]);
    let package = package.unwrap();
    assert_eq!(schema(&package)["properties"]["a"]["properties"]["c"]["default"], 1);
    assert_findings(&faults(&package, json!({"a": 1, "b": "x"})), &["b: must be an integer"]);

    let many: Vec<String> = (0..1000).map(|index| format!(r##""p{index}": {{"$ref": "#/$defs/n"}}"##)).collect();
    let package = converted(&small(
        "",
        &format!(r#"{{"properties": {{{}}}, "$defs": {{"n": {{"type": "null"}}}}}}"#, many.join(",")),
    ));
    assert_findings(&faults(&package, json!({"p999": 1})), &["p999: must be null"]);
    assert_findings(&convert(&small("a: 1", r##"{"$ref": "#"}"##)).1, &["refers to itself without end"]);
}

#[test]
fn newer_drafts_are_read_as_helm_reads_them() {
    let declared = r##"{"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": {"n": {"type": "integer"}},
        "properties": {"pair": {"prefixItems": [{"type": "string"}], "items": {"type": "integer"}},
                       "mail": {"format": "email"}, "small": {"$ref": "#/$defs/n", "maximum": 5}}}"##;
    let package = converted(&small("pair: [a, 1]\nmail: ''\nsmall: 1", declared));
    assert_findings(&faults(&package, json!({"pair": ["a", "b"], "small": 6})), &["pair[1]", "small"]);
}

#[test]
fn a_null_default_is_accepted_unless_the_value_is_required() {
    let declared = r#"{"properties": {"a": {"type": "string"}, "b": {"anyOf": [{"type": "string"}]}}}"#;
    converted(&small("a:\nb:", declared));
    let (package, findings) = convert(&small("a:\nb:", &changed(declared, "{", r#"{"required": ["a"], "#)));
    assert_findings(&findings, &["values.yaml:1:1: warning: a: is required"]);
    let from_secret = [vec![Step::Field("a".into())]];
    let checked = package.unwrap().values.unwrap().check(&json!({}), &from_secret, &mut Budget::new(10_000));
    assert_eq!(checked.unwrap().findings, []);
}

#[test]
fn a_value_from_a_secret_needs_a_known_path_that_takes_a_string() {
    let declared = r#"{"properties": {"size": {"type": "integer"}, "port": {"type": ["integer", "string"]},
        "token": {"type": "string", "minLength": 8}, "closed": {"additionalProperties": false}}}"#;
    let values = converted(&small("size: 1\npassword: ''\nextra: {}", declared)).values.unwrap();
    let counts = ["password", "port", "token", "extra.any", "pasword", "size", "closed.any"].map(|path| {
        let supplied = [crate::field_path::parse(path).unwrap()];
        let (findings, advice) =
            values.check_supplied(&values.defaults(), &supplied, &mut Budget::new(100_000)).unwrap();
        (findings.len(), advice.len())
    });
    assert_eq!(counts, [(0, 0), (0, 0), (0, 0), (0, 0), (0, 1), (1, 0), (1, 0)]);
}

#[test]
fn completing_never_exempts_a_field_from_the_authors_rules() {
    let package = converted(&small(
        "labels: {a: b}",
        r#"{"properties": {"labels": {"additionalProperties": {"type": "string"}}}}"#,
    ));
    assert_findings(&faults(&package, json!({"labels": {"a": 1}})), &["labels.a: must be a string"]);
}

#[test]
fn names_and_versions_are_made_to_fit_with_a_warning() {
    let (package, findings) = convert("== Chart.yaml\nname: 3D_Print\nversion: v1.02+up.7");
    assert_findings(&findings, &["Chart.yaml:1:1: warning: name", "Chart.yaml:2:1: warning: version"]);
    assert_eq!(package.unwrap().metadata.file_stem(), "pkg-3d-print-1.2.0-up.7");
}

#[test]
fn faults_of_a_chart_are_reported_in_its_own_files() {
    for (from, to, wanted) in [
        ("CCE,UCS", "CCE,U CS", "Chart.yaml:6:42: error: annotations.scenes: \"U CS\" is not one of CCE, UCS"),
        ("apiVersion: v2", "type: library", "Chart.yaml:1:1: error: type: a library chart"),
        ("version: 1.2.3", "version: latest", "Chart.yaml:3:1: error: version"),
        ("mode: 0755", "mode: a: b", "values.yaml:14:"),
        ("\"required\"", "required", "charts/store/values.schema.json:1:2: error"),
    ] {
        let (package, findings) = convert(&changed(CHART, from, to));
        assert_findings(&findings, &[wanted]);
        assert!(package.is_none());
    }
}

#[test]
fn helmignore_has_helms_rules() {
    let ignore = HelmIgnore::new("# note\r\n*.bak\n/top.txt\nci/\ndocs/[a-c]?.md\n");
    for path in ["a.bak", "x/a.b.bak", "top.txt", "docs/b1.md", "templates/.swp"] {
        assert!(ignore.ignores(path, false), "{path}");
    }
    for path in ["a.bak2", "x/top.txt", "ci", "docs/d1.md", "x/docs/b1.md", ".helmignore"] {
        assert!(!ignore.ignores(path, false), "{path}");
    }
    assert!(ignore.ignores("x/ci", true));
}
