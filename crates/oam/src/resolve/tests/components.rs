//! Components on their own.

use super::*;

#[test]
fn a_schematic_has_an_installed_type_and_fitting_settings() {
    let cache = |settings: &str| format!("workloadType: data.example.com/v1.Cache, workloadSettings: {settings}");
    let cases = [
        (&*cache("{megabytes: 5}"), ""),
        (&cache("[{name: megabytes, value: '5'}]"), ""),
        (&cache("[{name: megabytes, fromParam: size}]"), ""),
        (&cache("{megabytes: '[fromParam(size)]'}"), ""),
        (&cache("{}"), "workloadSettings.megabytes: is required"),
        (
            &cache("[{name: megabytes, value: many}]"),
            r#"workloadSettings[0].value: must be an integer, not the string "many""#,
        ),
        (
            &cache("[{name: megabytes, value: 1}, {name: polisy, fromParam: size}]"),
            r#"misspelt workloadSettings[1].name: unknown field "polisy"; did you mean "policy"?"#,
        ),
        (
            "workloadType: core.oam.dev/v1alpha1.Sever",
            r#"capability workloadType: no workload type "core.oam.dev/v1alpha1.Sever" is installed; did you mean "core.oam.dev/v1alpha1.Server"?"#,
        ),
        ("workloadType: data.example.com/v2.Cache", "capability workloadType: no workload type"),
        ("workloadType: apps/v1.Deployment, workloadSettings: {containers: []}", ""),
        ("workloadType: core.oam.dev/v9.ContainerizedWorkload", "capability workloadType: no workload type"),
        ("workloadType: apps/v1.Deployment", "workloadSettings.containers: is required"),
    ];
    let template = "parameters: [{name: size, type: string}], @";
    assert_cases(&library(""), "v1alpha1.ComponentSchematic", template, "spec.", &cases);
}

#[test]
fn an_embedded_workload_fits_its_kind() {
    let cases = [
        ("apiVersion: apps/v1, kind: Deployment, spec: {containers: []}, status: {a: 1}", "undeclared status: unknown"),
        (
            "apiVersion: apps/v1, kind: Deployment, spec: {replcas: 1, containers: [{}]}",
            "spec.containers[0].name: is required
             misspelt spec.replcas: unknown field \"replcas\"; did you mean \"replicas\"?",
        ),
        ("type: stateless, spec: {containers: [], replicas: '2'}", "spec.replicas: must be an integer"),
        ("type: stateles", r#"capability type: no workload type "stateles" is installed; did you mean "stateless"?"#),
        ("type: templated, spec: {a: 1}", ""),
        ("type: templated, spec: {a: x}", "spec.a: must be an integer"),
        ("type: charted, spec: {a: 1}", "warning spec: not checked"),
        ("type: cache, spec: {megabytes: 1}", ""),
        ("apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload", "spec: is required"),
        ("apiVersion: data.example.com/v1, kind: Cache, spec: {}", "spec.megabytes: is required"),
        (
            "apiVersion: apps/v1, kind: Deploymnet",
            "reference kind: no WorkloadDefinition offers the kind Deploymnet of apps/v1; did you mean \"deployments.apps\"?
             warning spec.workload: its fields are not checked: the cluster serves no Deploymnet in apps/v1; did you mean \"Deployment\"?",
        ),
        (
            "apiVersion: batch/v1, kind: Job",
            "reference kind: no WorkloadDefinition offers the kind Job of batch/v1
             warning spec.workload: its fields are not checked: there is no cluster to ask",
        ),
        (
            "apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, spec: {containers: [{name: a, image: a}, {name: a, image: a}]}",
            "spec.containers[1].name: Duplicate value",
        ),
    ];
    assert_cases(&library(""), "v1alpha2.Component", "workload: {@}", "spec.workload.", &cases);
}

#[test]
fn a_field_path_can_be_set_and_its_field_is_not_demanded() {
    let cases = [
        ("'spec.containers[0].name'", ""),
        ("spec.containers", ""),
        ("'spec.containers[2].name', 'spec.containers[1].name', 'spec.containers[0].name'", ""),
        ("spec.containers, kind", r#"fieldPaths[1]: "kind" cannot be set in the workload"#),
        ("'spec.containers[0].name', metadata.name, spec.replicas", ""),
        ("spec.replicas", "spec.workload.spec.containers[0].name: is required"),
        (
            "spec.containers, spec.replcas",
            r#"misspelt fieldPaths[1]: in the workload at spec.replcas: unknown field "replcas""#,
        ),
        ("spec.containers, spec.replicas.count", "fieldPaths[1]: in the workload at spec.replicas: must be an integer"),
        (
            "'spec.containers[0].name', 'spec.containers[1].image'",
            "fieldPaths[1]: in the workload at spec.containers[1].name: is required",
        ),
        (
            "spec.containers, 'spec.containers[2].image'",
            r#"fieldPaths[1]: "spec.containers[2].image" cannot be set in the workload: [2] is past the end of a list of length 1"#,
        ),
        ("spec.containers, spec.containers.image", r#"fieldPaths[1]: "spec.containers.image" cannot be set"#),
    ];
    let template = "workload: {apiVersion: apps/v1, kind: Deployment, spec: {containers: [{}]}}, parameters: [{name: a, fieldPaths: [@]}]";
    assert_cases(&library(""), "v1alpha2.Component", template, "spec.parameters[0].", &cases);

    let template = "workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload,
        spec: {containers: [{name: a, image: '', env: [{name: A}]}]}}, parameters: [{name: a, fieldPaths: ['spec.containers[0].image', @]}]";
    let cases = [("'spec.containers[0].env[0].value'", ""), ("spec.osType", "env[0].value: Required")];
    assert_cases(&library(""), "v1alpha2.Component", template, "spec.workload.spec.containers[0].", &cases);
}

#[test]
fn what_an_optional_parameter_would_replace_must_be_valid() {
    let cases = [("required: true", ""), ("required: false", "spec.replicas: must be an integer")];
    let template = "workload: {type: stateless, spec: {containers: [], replicas: some}},
        parameters: [{name: a, fieldPaths: [spec.replicas], @}]";
    assert_cases(&library(""), "v1alpha2.Component", template, "spec.workload.", &cases);
}
