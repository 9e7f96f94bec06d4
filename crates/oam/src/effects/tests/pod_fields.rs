//! Which fields of a workload name something.

use super::rights::needs;
use super::*;

fn named_by(pod: &str) -> Vec<String> {
    needs(create(&job("web", pod, "")), &[])
}

#[test]
fn every_way_to_name_a_secret_is_found() {
    let in_containers = ["env: [{valueFrom: {secretKeyRef: {name: s}}}]", "envFrom: [{secretRef: {name: s}}]"];
    let lists = ["containers", "initContainers", "ephemeralContainers"];
    let mut pods: Vec<String> =
        lists.iter().flat_map(|list| in_containers.map(|field| format!("{list}: [{{}}, {{{field}}}]"))).collect();
    pods.push("imagePullSecrets: [{name: s}]".to_owned());
    let drivers = ["cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"];
    pods.extend(drivers.map(|driver| format!("volumes: [{{{driver}: {{secretRef: {{name: s}}}}}}]")));
    let volumes = [
        "secret: {secretName: s}",
        "azureFile: {secretName: s}",
        "csi: {nodePublishSecretRef: {name: s}}",
        "projected: {sources: [{configMap: {name: c}}, {secret: {name: s}}]}",
        r#"secret: '{"secretName": "\u0073"}'"#,
    ];
    pods.extend(volumes.map(|volume| format!("volumes: [{{{volume}}}]")));
    for pod in pods {
        assert_eq!(named_by(&pod), ["team Secret s"], "{pod}");
    }
}

#[test]
fn accounts_and_claims_are_found() {
    for (pod, expected) in [
        ("serviceAccountName: a", "team ServiceAccount a"),
        ("serviceAccount: a", "team ServiceAccount a"),
        ("volumes: [{persistentVolumeClaim: {claimName: a}}]", "team VolumeClaim a"),
        ("volumes: [{ephemeral: {volumeClaimTemplate: {spec: {dataSource: {name: a}}}}}]", "team DataSource a"),
        ("resourceClaims: [{resourceClaimName: a}]", "team ResourceClaim a"),
    ] {
        assert_eq!(named_by(pod), [expected], "{pod}");
    }
}

#[test]
fn text_that_only_looks_like_a_name_needs_nothing() {
    for pod in [
        "serviceAccountName: default",
        "serviceAccountName: ''",
        "nodeSelector: {serviceAccount: a}",
        r#"containers: [{env: [{name: serviceAccount, value: '{"serviceAccount": "a"}'}], args: ['[']}]"#,
        "containers: [{envFrom: [{configMapRef: {name: a}}]}]",
        "tls: [{secretName: a}]",
    ] {
        assert_eq!(named_by(pod), [""; 0], "{pod}");
    }
}

#[test]
fn oams_own_containers_are_read_in_both_generations() {
    let container = "{name: main, image: a, imagePullSecret: pull, env: [{name: A, fromSecret: {name: env, key: k}}],
        config: [{path: /a, fromSecret: {name: file, key: k}}]}";
    let workload =
        format!("workload: {{type: containerizedworkloads.core.oam.dev, spec: {{containers: [{container}]}}}}");
    let component = object("v1alpha2.Component", "web", &workload);
    assert_eq!(needs(create(&component), &[]), ["team Secret env", "team Secret file", "team Secret pull"]);

    let spec =
        "workloadType: core.oam.dev/v1alpha1.Worker, containers: [{name: main, image: a, imagePullSecret: pull}]";
    let schematic = object("v1alpha1.ComponentSchematic", "web", spec);
    assert_eq!(needs(create(&schematic), &[]), ["team Secret pull"]);
    assert_eq!(needs(create(&configuration("shop", "{componentName: web}")), &[&schematic]), ["team Secret pull"]);
}
