//! The rules of v1alpha2.

use super::{assert_cases, object, write};

const CONFIGURATION: &str = "v1alpha2.ApplicationConfiguration";

#[test]
fn components() {
    let workloads = [
        ("{apiVersion: apps/v1, kind: Deployment, anything: 1}", ""),
        ("{apiVersion: v1, kind: Secret, type: kubernetes.io/tls}", ""),
        ("{type: web-service, spec: {a: 1}}", ""),
        ("null", ": Required"),
        ("[]", ": Invalid"),
        ("{kind: Deployment}", ".apiVersion: Required"),
        ("{apiVersion: apps/v1, type: web}", ".kind: Required"),
        ("{apiVersion: apps/v1/x, kind: Deployment}", ".apiVersion: Invalid"),
        ("{apiVersion: apps/v1, kind: ''}", ".kind: Invalid"),
        ("{type: ''}", ".type: Invalid"),
        ("{type: web, metadata: name}", ".metadata: Invalid"),
    ];
    assert_cases("v1alpha2.Component", "workload: @", "spec.workload", &workloads);
    let parameters = [
        ("{name: a_b, fieldPaths: ['spec.a[0].b', 'metadata.labels[a.io/b]']}", ""),
        ("{name: a}", "[0].fieldPaths: Required"),
        ("{name: a, fieldPaths: []}", "[0].fieldPaths: Invalid"),
        ("{name: a, fieldPaths: [a, 'a[0']}", "[0].fieldPaths[1]: Invalid"),
        ("{name: a, fieldPaths: [a]}, {name: a, fieldPaths: [b]}", "[1].name: Duplicate"),
    ];
    assert_cases("v1alpha2.Component", "workload: {type: web}, parameters: [@]", "spec.parameters", &parameters);
    let template = "schematic: {kube: {template: {}, parameters: [{type: string, name: a, fieldPaths: [@]}]}}";
    assert_cases(
        "v1alpha2.TraitDefinition",
        template,
        "spec.schematic.kube.",
        &[("a.", "parameters[0].fieldPaths[0]:")],
    );
}

#[test]
fn instances() {
    let cases = [
        ("componentName: a}, {componentName: a", ""),
        ("revisionName: a-v1, instanceName: i, dependencies: [db]", ""),
        ("componentName: a, revisionName: a-v1", "revisionName: Forbidden"),
        ("revisionName: ''", "revisionName: Invalid"),
        ("name: a, dependencies: ['']", "dependencies[0]: Invalid"),
        ("name: a, scopes: [{}]", "scopes[0].scopeRef: Required"),
        ("name: a, scopes: [{scopeRef: {apiVersion: v1, kind: A}}]", "scopes[0].scopeRef.name: Required"),
        ("name: a, scopes: [{scopeRef: {apiVersion: '', kind: A, name: s}}]", "scopes[0].scopeRef.apiVersion: Invalid"),
    ];
    assert_cases(CONFIGURATION, "components: [{@}]", "spec.components[0].", &cases);
}

#[test]
fn embedded_traits() {
    let cases = [
        ("apiVersion: a.io/v1, kind: A, spec: {b: 1}, data: {}", ""),
        ("name: t, metadata: {labels: {a: b}}", ""),
        ("kind: A", "apiVersion: Required"),
        ("apiVersion: a.io/v1", "kind: Required"),
        ("apiVersion: a.io/v1, kind: A, name: t, properties: {}", "name: Forbidden"),
        (
            "name: t, propertes: {}",
            r#"propertes: not a field of a trait that is given by name; did you mean "properties"?"#,
        ),
        ("name: t, properties: [{name: a, value: 1, type: int}]", "properties[0].type: not a field"),
    ];
    let template = "components: [{name: a, traits: [{trait: {@}}]}]";
    assert_cases(CONFIGURATION, template, "spec.components[0].traits[0].trait.", &cases);
    assert_eq!(write(object(CONFIGURATION, &template.replace('@', "spec: {}"))).faults.len(), 2);
}

#[test]
fn data_flow() {
    let cases = [
        ("dataOutputs: [{name: o, fieldPath: status.a, conditions: [{op: notEq, value: a}]}]", ""),
        // Go clients send unset fields in this form.
        ("dataInputs: [{inputStore: {kind: '', name: ''}, conditions: [{op: eq, valueFrom: {fieldPath: ''}}]}]", ""),
        ("dataInputs: [{toFieldPaths: ['a..b']}]", "dataInputs[0].toFieldPaths[0]: Invalid"),
        ("dataOutputs: [{fieldPath: .a}]", "dataOutputs[0].fieldPath: Invalid"),
        ("dataOutputs: [{conditions: [{op: equals}]}]", "dataOutputs[0].conditions[0].op: Unsupported"),
        ("dataInputs: [{conditions: [{op: eq, fieldPath: 'a['}]}]", "dataInputs[0].conditions[0].fieldPath: Invalid"),
        (
            "dataOutputs: [{outputStore: {operations: [{type: jsonPatch, op: add, toFieldPath: ''}]}}]",
            "dataOutputs[0].outputStore.operations[0].toFieldPath: Invalid",
        ),
        (
            "dataOutputs: [{name: o}], traits: [{trait: {name: t}, dataOutputs: [{name: o}]}]",
            "traits[0].dataOutputs[0].name: Duplicate",
        ),
    ];
    assert_cases(CONFIGURATION, "components: [{name: a, @}]", "spec.components[0].", &cases);
}

#[test]
fn definitions() {
    let workloads = [
        ("{name: services}, podSpecPath: spec.template.spec, extension: {a: {b: 1}}", ""),
        ("null", "definitionRef: Required"),
        ("{name: apps/v1.Deployment}", ""),
        ("{name: Deployments}", "definitionRef.name: Invalid"),
        ("{name: a.b, version: apps/v1}", "definitionRef.version: Invalid"),
        ("{name: a.b}, podSpecPath: spec.", "podSpecPath: Invalid"),
        ("{name: a.b}, revisionLabel: 'a b'", "revisionLabel: Invalid"),
        ("{name: a.b}, childResourceKinds: [{apiVersion: v1, kind: ''}]", "childResourceKinds[0].kind: Invalid"),
    ];
    assert_cases("v1alpha2.WorkloadDefinition", "definitionRef: @", "spec.", &workloads);
    let traits = [
        ("{name: a.b}, appliesToWorkloads: ['*', '*.apps', worker, apps/v1.Deployment]", ""),
        ("{name: a.b}, conflictsWith: [scaler, 'labelSelector:a=b']", ""),
        ("null, extension: {template: 'patch: {}'}", ""),
        ("{name: ''}, schematic: {cue: {template: 'patch: {}'}}", ""),
        ("null", "definitionRef: Required"),
        ("{name: ''}", "definitionRef.name: Invalid"),
        ("{name: a.b}, appliesToWorkloads: ['']", "appliesToWorkloads[0]: Invalid"),
        ("{name: a.b}, conflictsWith: ['labelSelector:a in']", "conflictsWith[0]: Invalid"),
        ("{name: a.b}, workloadRefPath: 'spec[]'", "workloadRefPath: Invalid"),
    ];
    assert_cases("v1alpha2.TraitDefinition", "definitionRef: @", "spec.", &traits);
    let scopes = [
        ("", "allowComponentOverlap: Required"),
        ("allowComponentOverlap: true, workloadRefsPath: .spec", "workloadRefsPath: Invalid"),
    ];
    assert_cases("v1alpha2.ScopeDefinition", "definitionRef: {name: a.b}, @", "spec.", &scopes);
}

#[test]
fn containerized_workloads_have_no_dialects() {
    const KIND: &str = "v1alpha2.ContainerizedWorkload";
    let cases = [
        ("command: [a], env: [{name: A, fromSecret: {name: s, key: k}}], resources: {cpu: {required: 1}}", ""),
        ("cmd: [a]", "cmd: unknown field"),
        ("env: [{name: A}]", "env[0].value: Required"),
        ("env: [{name: a.b, value: c}]", "env[0].name: Invalid"),
        ("config: [{path: /a, fromSecret: {name: S, key: k}}]", "config[0].fromSecret.name: Invalid"),
        ("ports: [{name: http2, containerPort: 80}]", "ports[0].name: Invalid"),
        ("ports: [{name: a, containerPort: 80, protocol: tcp}]", "ports[0].protocol: Unsupported"),
        ("ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]", "ports[1].containerPort: Duplicate"),
        ("resources: {memory: {required: 100MB}}", "resources.memory.required: Invalid"),
        ("resources: {volumes: [{name: v, mountPath: /v, accessMode: rw}]}", "resources.volumes[0].accessMode: Unsup"),
        ("livenessProbe: {}", "livenessProbe: Required"),
    ];
    assert_cases(KIND, "containers: [{name: c, image: i, @}]", "spec.containers[0].", &cases);
    let cases = [("[]", "containers: Invalid"), ("[{name: c, image: i}], arch: x86", "arch: Unsupported")];
    assert_cases(KIND, "containers: @", "spec.", &cases);
}

#[test]
fn scalers_and_health_scopes() {
    let scalers = [
        ("replicaCount: 0, workloadRef: {apiVersion: v1, kind: A, name: a}", ""),
        ("replicaCount: -1, workloadRef: {apiVersion: v1, kind: A, name: a}", "replicaCount: Invalid"),
        ("replicaCount: 1, workloadRef: {apiVersion: v1, kind: A, name: ''}", "workloadRef.name: Invalid"),
        ("replicaCount: 1", "workloadRef: Required"),
    ];
    assert_cases("v1alpha2.ManualScalerTrait", "@", "spec.", &scalers);
    let scopes = [
        ("", ""),
        ("workloadRefs: [], probe-timeout: 5", ""),
        ("probe-interval: 0", "probe-interval: Invalid"),
        ("workloadRefs: [{apiVersion: v1, kind: 'A B', name: a}]", "workloadRefs[0].kind: Invalid"),
    ];
    assert_cases("v1alpha2.HealthScope", "@", "spec.", &scopes);
}
