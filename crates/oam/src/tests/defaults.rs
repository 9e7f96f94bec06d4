//! Objects read back as written, plus defaults.

use serde_json::json;

use super::{object, write};

/// Each case is a spec in which `<...>` marks what the server adds.
#[test]
fn defaults_are_added_and_nothing_else_changes() {
    const TIMINGS: &str =
        "<initialDelaySeconds: 0, periodSeconds: 10, timeoutSeconds: 1, successThreshold: 1, failureThreshold: 3>";
    let cases = [
        (
            "v1alpha1.ComponentSchematic",
            "workloadType: core.oam.dev/v1.Server, <osType: linux,>
             parameters: [{name: p, type: int, value: 1, <required: false>}],
             workloadSettings: [{name: s, fromParam: p, <type: string>}],
             containers: [{name: c, image: {name: i}, ports: [{name: http, value: 80, <protocol: TCP>}],
                 resources: {volumes: [{name: v, mountPath: /v, <accessMode: RW, sharingPolicy: Exclusive>}]},
                 livenessProbe: {tcpSocket: {port: 80}, TIMINGS},
                 readinessProbe: {exec: {command: [ok]}, TIMINGS},
                 startupProbe: {httpGet: {port: 80, path: /}, TIMINGS}}]",
        ),
        (
            "v1alpha1.ComponentSchematic",
            "workloadType: a.io/v1.ECS_VPC, osType: Windows, arch: x86, workloadSettings: {a: {b: null}}",
        ),
        ("v1alpha1.Trait", "<appliesTo: ['*']>"),
        (
            "v1alpha1.Trait",
            "appliesTo: [a.io/v1.A], parameters: {properties: [{name: p, type: int, <required: false>}]}",
        ),
        ("v1alpha1.WorkloadType", "group: a.io, names: {kind: A}, settings: [{name: p, type: int, <required: false>}]"),
        (
            "v1alpha1.ApplicationScope",
            "type: a.io/v1.A, allowComponentOverlap: true, parameters: [{name: p, type: double, <required: false>}]",
        ),
        (
            "v1alpha2.Component",
            "parameters: [{name: p, fieldPaths: [spec.a], <required: false>}],
             workload: {apiVersion: core.oam.dev/v1alpha2, kind: ContainerizedWorkload, status: null,
                 metadata: {creationTimestamp: null}, spec: {containers: [{ports: [{name: http}]}]}}",
        ),
        (
            "v1alpha2.ContainerizedWorkload",
            "containers: [{name: c, image: i, ports: [{name: http, containerPort: 80, <protocol: TCP>}],
                 livenessProbe: {tcpSocket: {port: 80}, TIMINGS}}]",
        ),
        (
            "v1alpha2.TraitDefinition",
            "schematic: {terraform: {configuration: c, providerRef: {name: p, <namespace: default>},
                 <type: hcl, deleteResource: true>}}",
        ),
    ];
    for (kind, marked) in cases {
        let marked = marked.replace("TIMINGS", TIMINGS);
        let given: String = marked.split(['<', '>']).step_by(2).collect();
        let written = write(object(kind, &given));
        assert_eq!(written.faults, [""; 0], "{given}");
        assert_eq!(written.object, object(kind, &marked.replace(['<', '>'], "")));
    }
}

#[test]
fn a_trait_without_a_spec_applies_to_everything() {
    let written = write(json!({"apiVersion": "core.oam.dev/v1alpha1", "kind": "Trait"}));
    assert_eq!(written.object["spec"], json!({"appliesTo": ["*"]}));
}
