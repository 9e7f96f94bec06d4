//! The rules and dialects of v1alpha1.

use super::{assert_cases, object, write};

const SCHEMATIC: &str = "v1alpha1.ComponentSchematic";

#[test]
fn workload_types() {
    let cases = [
        ("ros.example.com/v1alpha1.ECS_VPC", ""),
        ("Server", "workloadType: Invalid value: \"Server\": must be GROUP/VERSION.KIND"),
        ("core.oam.dev/v1alpha1.Task", "containers: Required value: a Task needs at least one container"),
        ("core.oam.dev/v1.Server, containers: []", "containers: Required"),
        ("core.oam.dev/v1.Worker, containers: [{name: c, image: i, ports: []}]", ""),
        (
            "core.oam.dev/v1.SingletonWorker, containers: [{name: c, image: i, ports: [{name: p, value: 1}]}]",
            "containers[0].ports: Forbidden",
        ),
        ("a.io/v1.Worker, containers: [{name: c, image: i, ports: [{name: p, value: 1}]}]", ""),
        ("a.io/v1.A, osType: LINUX, arch: X86", ""),
        ("a.io/v1.A, osType: beos", "osType: Unsupported"),
        ("a.io/v1.A, arch: mips", "arch: Unsupported"),
        ("a.io/v1.A, containers: [{name: c, image: i}, {name: c, image: i}]", "containers[1].name: Duplicate"),
    ];
    assert_cases(SCHEMATIC, "workloadType: @", "spec.", &cases);
}

#[test]
fn likely_typos_that_could_be_meant_are_warnings() {
    let spec = "workloadType: a.io/v1.A, workloadSettings: {a: '[fromParam(size)]'}";
    let written = write(object(SCHEMATIC, spec));
    let warnings = [r#"spec.workloadSettings.a: "size" is not one of spec.parameters; there are none"#];
    assert_eq!((written.faults, written.warnings), (vec![], warnings.map(String::from).to_vec()));
}

#[test]
fn parameters() {
    let cases = [
        ("{name: snake_case, type: String, required: Y, default: a}", ""),
        ("{name: a, type: int, value: 1}, {name: b, type: double, default: 0.5}", ""),
        ("{name: a, type: integer, default: '80'}, {name: b, type: boolean, default: 'true'}", ""),
        ("{name: a, type: '[]string', default: [a]}, {name: b, type: object, default: {}}", ""),
        ("{name: a}", "[0].type: Required"),
        ("{name: a, type: text, default: 1}", "[0].type: Unsupported"),
        ("{name: 'a b', type: int}", "[0].name: Invalid"),
        ("{name: a, type: int}, {name: a, type: int}", "[1].name: Duplicate"),
        (
            "{name: a, type: int, default: 1.5}",
            "[0].default: Invalid value: 1.5: must be of the declared type, integer",
        ),
        ("{name: a, type: number, value: many}", "[0].value: Invalid"),
        ("{name: a, type: string, default: 1}", "[0].default: Invalid"),
        ("{name: a, type: '[]string', default: [1]}", "[0].default: Invalid"),
        ("{name: a, type: int, default: 1, value: 1}", "[0].value: Forbidden"),
    ];
    assert_cases(SCHEMATIC, "workloadType: a.io/v1.A, parameters: [@]", "spec.parameters", &cases);
    let scope = "type: a.io/v1.A, allowComponentOverlap: true, parameters: [@]";
    assert_cases("v1alpha1.ApplicationScope", scope, "spec.parameters", &cases);
    assert_cases("v1alpha1.Trait", "properties: [@]", "spec.properties", &cases);
    assert_cases("v1alpha1.Trait", "parameters: [@]", "spec.parameters", &cases);
    assert_cases("v1alpha1.WorkloadType", "group: a.io, names: {kind: A}, settings: [@]", "spec.settings", &cases);
}

#[test]
fn images() {
    let cases = [
        ("{name: 'web:1', digest: 'sha256:ab12'}", ""),
        ("''", ": Invalid"),
        ("7", ": Invalid value: \"integer\": spec.containers[0].image in body must be of type string,object"),
        ("{digest: 'sha256:ab12'}", ".name: Required"),
        ("{name: 'a b'}", ".name: Invalid"),
        ("{name: web, digest: ab12}", ".digest: Invalid"),
        ("{name: web, tag: a}", ".tag: unknown field"),
    ];
    let template = "workloadType: a.io/v1.A, containers: [{name: c, image: @}]";
    assert_cases(SCHEMATIC, template, "spec.containers[0].image", &cases);
}

#[test]
fn containers() {
    let cases = [
        ("ports: null, resources: {}", ""),
        ("env: [{name: A, value: ''}, {name: b.c, value: a, fromParam: message}]", ""),
        ("env: [{name: A}]", "env[0].value: Required"),
        ("env: [{name: A, value: 1}]", "env[0].value: Invalid"),
        ("env: [{name: A=, value: a}]", "env[0].name: Invalid"),
        ("env: [{name: A, value: a}, {name: A, value: b}]", "env[1].name: Duplicate"),
        (
            "env: [{name: A, fromParam: mesage}]",
            r#"env[0].fromParam: Invalid value: "mesage": must name one of spec.parameters; did you mean "message"?"#,
        ),
        ("config: [{path: /a}]", "config[0].value: Required"),
        ("config: [{path: /a, fromParam: other}]", "config[0].fromParam: Invalid"),
        ("config: [{path: /a, value: a}, {path: /a, value: b}]", "config[1].path: Duplicate"),
        ("ports: [{name: a, value: 80, protocol: udp}, {name: b-2, containerPort: 81, protocol: SCTP}]", ""),
        ("ports: [{name: a}]", "ports[0].containerPort: Required"),
        ("ports: [{name: a, containerPort: 80, value: 80}]", "ports[0].value: Forbidden"),
        ("ports: [{name: a, containerPort: 65536}]", "ports[0].containerPort: Invalid"),
        ("ports: [{name: A, value: 80}]", "ports[0].name: Invalid"),
        ("ports: [{name: a, value: 80, protocol: http}]", "ports[0].protocol: Unsupported"),
        ("ports: [{name: a, value: 80}, {name: a, value: 81}]", "ports[1].name: Duplicate"),
        ("ports: [{name: a, value: 80}, {name: b, containerPort: 80}]", "ports[1].containerPort: Duplicate"),
        ("ports: [{name: a, value: 80}]}, {name: d, image: i, ports: [{name: a, value: 80}]", ""),
        ("livenessProbe: {}", "livenessProbe: Required"),
        ("readinessProbe: {exec: {command: [a]}, tcpSocket: {port: 1}}", "readinessProbe: Forbidden"),
        ("startupProbe: {exec: {command: []}}", "startupProbe.exec.command: Invalid"),
        ("livenessProbe: {tcpSocket: {port: 0}}", "livenessProbe.tcpSocket.port: Invalid"),
        ("livenessProbe: {tcpSocket: {port: 1}, periodSeconds: 0}", "livenessProbe.periodSeconds: Invalid"),
        (
            "livenessProbe: {httpGet: {port: 1, path: /, httpHeaders: [{name: A, value: a}, {name: A, value: b}]}}",
            "livenessProbe.httpGet.httpHeaders[1].name: Duplicate",
        ),
        ("imagePullSecret: My Secret", "imagePullSecret: Invalid"),
    ];
    let template =
        "workloadType: a.io/v1.A, parameters: [{name: message, type: string}], containers: [{name: c, image: i, @}]";
    assert_cases(SCHEMATIC, template, "spec.containers[0].", &cases);
}

#[test]
fn resources() {
    let cases = [
        ("cpu: {required: 0.5}, memory: {required: 128}, gpu: {required: 1}", ""),
        ("cpu: {required: 100m}", ""),
        ("memory: {required: 100MB}", ""),
        ("cpu: {}", "cpu.required: Required"),
        ("cpu: {required: fast}", "cpu.required: Invalid"),
        ("gpu: {required: -1}", "gpu.required: Invalid value: -1: must not be negative"),
        ("memory: {required: 1 GB}", "memory.required: Invalid"),
        ("volumes: [{name: v, mountPath: /v, accessMode: ro, sharingPolicy: shared, disk: {required: 50M}}]", ""),
        ("volumes: [{name: v, mountPath: /v, accessMode: WO}]", "volumes[0].accessMode: Unsupported"),
        ("volumes: [{name: v, mountPath: /v, disk: {required: big}}]", "volumes[0].disk.required: Invalid"),
        ("volumes: [{name: v, mountPath: /v}, {name: v, mountPath: /w}]", "volumes[1].name: Duplicate"),
        ("volumes: [{name: v, mountPath: /v}, {name: w, mountPath: /v}]", "volumes[1].mountPath: Duplicate"),
        ("extended: [{name: a, required: 1}, {name: a, required: b}]", "extended[1].name: Duplicate"),
    ];
    let template = "workloadType: a.io/v1.A, containers: [{name: c, image: i, resources: {@}}]";
    assert_cases(SCHEMATIC, template, "spec.containers[0].resources.", &cases);
}

#[test]
fn workload_settings() {
    let cases = [
        ("{Size: 1, Nested: {a: b}}", ""),
        ("[{name: a, value: {b: c}}, {name: b, type: array, value: [], required: true, description: d}]", ""),
        ("[{name: a, type: object, value: 1}]", "[0].value: Invalid"),
        ("[{name: a, fromParam: p}]", "[0].fromParam: Invalid"),
        ("[{name: a}, {name: a}]", "[1].name: Duplicate"),
        ("text", ": Invalid"),
    ];
    assert_cases(SCHEMATIC, "workloadType: a.io/v1.A, workloadSettings: @", "spec.workloadSettings", &cases);
}

#[test]
fn traits() {
    let cases = [
        (r#"properties: '{"type": "object",}', appliesTo: ['*', core.oam.dev/v1.Server]"#, ""),
        ("parameters: {properties: '{}'}, type: a.io/v1.A, version: v1, names: {kind: A}", ""),
        ("properties: '', type: '', version: '', names: {kind: ''}", ""),
        ("properties: '{'", "properties: Invalid"),
        (r#"parameters: {properties: '{"type": 1}'}"#, "parameters.properties: Invalid"),
        ("properties: '{}', parameters: {properties: '{}'}", "parameters: Forbidden"),
        ("appliesTo: []", "appliesTo: Invalid"),
        ("appliesTo: [Server]", "appliesTo[0]: Invalid"),
        ("type: Ingress", "type: Invalid"),
    ];
    assert_cases("v1alpha1.Trait", "@", "spec.", &cases);
}

#[test]
fn scope_and_workload_type_definitions() {
    let cases = [
        ("type: core.oam.dev/v1.NetworkScope, allowComponentOverlap: N", ""),
        ("type: Network, allowComponentOverlap: false", "type: Invalid"),
        ("type: a.io/v1.A", "allowComponentOverlap: Required"),
    ];
    assert_cases("v1alpha1.ApplicationScope", "@", "spec.", &cases);
    let cases = [
        ("group: a.io, version: v1, names: {kind: ECS_VPC}, workloadSettings: '{}'", ""),
        ("group: a.io, names: {kind: A}, settings: '{}'", ""),
        ("group: a.io/v1, names: {kind: A}", "group: Invalid"),
        ("group: a.io, version: v1.0, names: {kind: A}", "version: Invalid"),
        ("group: a.io, names: {kind: a.b}", "names.kind: Invalid"),
        ("group: a.io, names: {kind: A}, workloadSettings: '['", "workloadSettings: Invalid"),
        ("group: a.io, names: {kind: A}, settings: [], workloadSettings: []", "workloadSettings: Forbidden"),
    ];
    assert_cases("v1alpha1.WorkloadType", "@", "spec.", &cases);
}

#[test]
fn configurations_have_the_same_rules_in_both_versions() {
    let specs = [
        ("variables: [{name: VAR_NAME, value: 1}]", ""),
        ("variables: [{name: a}]", "variables[0].value: Required"),
        ("variables: [{name: a, value: a}, {name: a, value: b}]", "variables[1].name: Duplicate"),
        ("scopes: [{name: s, type: a.io/v1.A, parameterValues: [{name: a, value: 1}]}]", ""),
        ("scopes: [{name: s}]", "scopes[0].type: Required"),
        ("scopes: [{name: s, type: Network}]", "scopes[0].type: Invalid"),
        ("scopes: [{name: s, type: a.io/v1.A}, {name: s, type: a.io/v1.B}]", "scopes[1].name: Duplicate"),
        ("components: [{name: a, instanceName: i}, {name: b, instanceName: i}]", "components[1].instanceName: Dupl"),
    ];
    let instances = [
        ("name: myComponent, instanceName: my_Instance", ""),
        ("instanceName: i", "componentName: Required"),
        ("componentName: a, name: a, instanceName: i", "name: Forbidden"),
        ("componentName: a/b, instanceName: i", "componentName: Invalid"),
        ("name: a, instanceName: 'i j'", "instanceName: Invalid"),
        ("name: a, instanceName: i, applicationScopes: ['']", "applicationScopes[0]: Invalid"),
    ];
    let values = [
        ("{name: a, value: {b: [1]}}, {name: b, value: false}, {name: c, fromParam: d}", ""),
        ("{name: a, from: {component: db, fieldPath: .status.id}}", ""),
        ("{name: a, from: {component: db, fieldPath: 'status['}}", "[0].from.fieldPath: Invalid"),
        ("{name: a}", "[0].value: Required"),
        ("{name: a, value: 1}, {name: a, value: 2}", "[1].name: Duplicate"),
    ];
    let traits = [
        ("name: Ingress", ""),
        ("name: t, properties: {a: 1}", ""),
        ("name: t, properties: [{name: a, value: 1}]", ""),
        ("name: t, parameterValues: {a: 1}", ""),
        ("name: t, parameterValues: [{name: a, value: 1}]", ""),
        ("properties: {}", "name: Required"),
        ("name: t, properties: text", "properties: Invalid"),
        ("name: t, properties: [{value: 1}]", "properties[0].name: Required"),
        ("name: t, properties: {}, parameterValues: []", "parameterValues: Forbidden"),
        ("name: t, properties: [{name: a, value: 1}, {name: a, value: 2}]", "properties[1].name: Duplicate"),
    ];
    let versions = [("v1alpha1", "{@}", ""), ("v1alpha2", "{trait: {@}}", "trait.")];
    for (version, entry, nesting) in versions {
        let kind = &format!("{version}.ApplicationConfiguration");
        assert_cases(kind, "@", "spec.", &specs);
        assert_cases(kind, "components: [{@}]", "spec.components[0].", &instances);
        let template = "components: [{name: a, instanceName: i, parameterValues: [@]}]";
        assert_cases(kind, template, "spec.components[0].parameterValues", &values);
        let template = format!("components: [{{name: a, instanceName: i, traits: [{entry}]}}]");
        assert_cases(kind, &template, &format!("spec.components[0].traits[0].{nesting}"), &traits);
    }
    let unnamed = [("components: [{name: a}]", "spec.components[0].instanceName: Required")];
    assert_cases("v1alpha1.ApplicationConfiguration", "@", "", &unnamed);
}

#[test]
fn only_the_first_unknown_parameters_get_a_hint() {
    let settings = Vec::from_iter((0..50).map(|index| format!("{{name: s{index}, fromParam: prot}}"))).join(",");
    let spec =
        format!("workloadType: a.b/v1.C, parameters: [{{name: port, type: int}}], workloadSettings: [{settings}]");
    let faults = write(object("v1alpha1.ComponentSchematic", &spec)).faults;
    assert_eq!((faults.len(), faults.iter().filter(|fault| fault.contains("did you mean")).count()), (50, 10));
}
