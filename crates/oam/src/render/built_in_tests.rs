//! The built-in traits for production. `e2e/suites/controller` has a real cluster judge the results.

use serde_json::json;

use super::tests::{PORT, kinds_of, objects, remarks, rendering, schematic};
use super::*;
use crate::tests::yaml;

const CONTAINER: &str = "env: [{name: A, value: a}, {name: B, value: b}], config: [{path: /etc/a, value: a}],
    resources: {cpu: {required: 1}, memory: {required: 1G}}";

fn pod(traits: &[&str]) -> Value {
    pod_spec(&objects(&schematic("Worker", CONTAINER), traits)[0]).unwrap().clone()
}

fn fault(component: &str, attached: &str) -> String {
    remarks(&rendering(
        component,
        &format!("components: [{{componentName: part, traits: [{{trait: {{{attached}}}}}]}}]"),
    ))
    .concat()
}

#[test]
fn env_replaces_and_adds_variables() {
    let first = "name: env, properties: {secrets: [all], variables: [{name: A, secret: {name: db, key: url}}]}";
    let second = "name: env, properties: {configMaps: [more], variables: [{name: C, value: c}]}";
    let container = &pod(&[first, second])["containers"][0];
    let expected =
        "[{name: B, value: b}, {name: A, valueFrom: {secretKeyRef: {name: db, key: url}}}, {name: C, value: c}]";
    assert_eq!(container["env"], yaml(expected));
    assert_eq!(container["envFrom"], yaml("[{secretRef: {name: all}}, {configMapRef: {name: more}}]"));
    let misspelt = fault(&schematic("Worker", ""), "name: env, properties: {container: mian, secrets: [a]}");
    assert!(misspelt.contains("the workload has no container mian"), "{misspelt}");
}

#[test]
fn a_route_that_its_gateway_refuses_is_unhealthy() {
    let with = |status: &str| {
        health::of(&yaml(&format!(
            "{{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute,
              status: {{parents: [{{conditions: [{{type: Accepted, status: '{status}', reason: NotAllowed}}]}}]}}}}"
        )))
    };
    assert_eq!(with("True"), health::Health::Healthy);
    assert_eq!(with("False"), health::Health::Failed("Accepted is False: NotAllowed".to_owned()));
}

#[test]
fn a_variable_needs_exactly_one_source() {
    for variable in ["{name: A}", "{name: A, value: a, secret: {name: db, key: url}}"] {
        let said = fault(&schematic("Worker", ""), &format!("name: env, properties: {{variables: [{variable}]}}"));
        assert!(said.contains("the variable A must have exactly one of"), "{said}");
    }
}

#[test]
fn an_added_container_can_be_changed_like_any_other() {
    let pod = pod(&[
        "name: sidecar, properties: {name: proxy, image: proxy}",
        "name: init-container, properties: {name: migrate, image: migrate, env: {A: a}, limits: {cpu: 1}}",
        "name: env, properties: {container: migrate, variables: [{name: URL, secret: {name: db, key: url}}]}",
        "name: files, properties: {container: migrate, secrets: [{name: tls, path: /tls}]}",
        "name: resources, properties: {container: migrate, limits: {memory: 1Gi}}",
    ]);
    assert_eq!(pod["initContainers"][0], json!({"name": "proxy", "image": "proxy", "restartPolicy": "Always"}));
    let changed = &pod["initContainers"][1];
    assert_eq!(
        changed["env"],
        yaml("[{name: A, value: a}, {name: URL, valueFrom: {secretKeyRef: {name: db, key: url}}}]")
    );
    assert_eq!(changed["volumeMounts"][0]["mountPath"], "/tls");
    assert_eq!(changed["resources"], json!({"limits": {"cpu": "1", "memory": "1Gi"}}));
    assert_eq!(pod["containers"], self::pod(&[])["containers"]);
}

#[test]
fn files_are_mounted_beside_the_components_own() {
    let pod = pod(&[
        "name: files, properties: {secrets: [{name: tls.example, path: /tls}], configMaps: [{name: a, path: /a}]}",
    ]);
    let [volumes, mounts] =
        [&pod["volumes"], &pod["containers"][0]["volumeMounts"]].map(|list| list.as_array().unwrap());
    assert_eq!((volumes.len(), mounts.len()), (3, 3));
    assert_eq!(volumes[1]["secret"], json!({"secretName": "tls.example"}));
    assert_eq!(mounts[1], json!({"name": volumes[1]["name"], "mountPath": "/tls", "readOnly": true}));
    assert_ne!(volumes[1]["name"], volumes[2]["name"]);
}

#[test]
fn resources_replace_only_the_amounts_that_are_given() {
    let memory = &pod(&[])["containers"][0]["resources"]["requests"]["memory"];
    let pod = pod(&[
        "name: resources, properties: {requests: {cpu: 0.25}}",
        "name: resources, properties: {limits: {cpu: 2}}",
    ]);
    let expected = json!({"requests": {"cpu": "0.25", "memory": memory}, "limits": {"cpu": "2"}});
    assert_eq!(pod["containers"][0]["resources"], expected);
}

#[test]
fn the_security_context_covers_added_containers_in_either_order() {
    let restrict = "name: security-context, properties: {runAsUser: 1000}";
    let sidecar =
        "name: sidecar, properties: {name: proxy, image: p, env: {A: b}, limits: {cpu: 1}, shareVolumes: true}";
    let init = "name: init-container, properties: {name: migrate, image: m, command: [up]}";
    let pod_of = pod(&[restrict, sidecar, init]);
    assert_eq!(pod_of, pod(&[sidecar, init, restrict]));
    assert_eq!(
        pod_of["securityContext"],
        yaml("{runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}")
    );
    let restricted = yaml("{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}");
    let expected = json!([
        {"name": "proxy", "image": "p", "restartPolicy": "Always", "env": [{"name": "A", "value": "b"}], "securityContext": restricted,
         "resources": {"limits": {"cpu": "1"}}, "volumeMounts": pod_of["containers"][0]["volumeMounts"]},
        {"name": "migrate", "image": "m", "command": ["up"], "securityContext": restricted},
    ]);
    assert_eq!(pod_of["initContainers"], expected);
}

#[test]
fn placement_and_the_account_reach_the_pod() {
    let placement =
        "name: placement, properties: {nodeSelector: {disk: ssd}, tolerations: [{key: gpu}], spreadBy: [zone]}";
    let pod = pod(&[placement, "name: service-account, properties: {name: reader, mountToken: false}"]);
    assert_eq!(pod["nodeSelector"], yaml("{disk: ssd, kubernetes.io/os: linux}"));
    assert_eq!(pod["tolerations"], yaml("[{key: gpu, operator: Exists}]"));
    assert_eq!(pod["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"][names::INSTANCE_LABEL], "part");
    assert_eq!((&pod["serviceAccountName"], &pod["automountServiceAccountToken"]), (&json!("reader"), &json!(false)));
}

#[test]
fn a_server_gets_a_budget_a_route_and_labels() {
    let server = schematic("Server", PORT);
    let route = "name: http-route, properties: {gateway: {name: public}}";
    let ingress = "name: ingress, properties: {hostname: a, className: nginx, annotations: {b: c}}";
    let rendered =
        objects(&server, &["name: disruption-budget", route, ingress, "name: labels, properties: {team: shop}"]);
    assert_eq!(kinds_of(&rendered), "Deployment Service PodDisruptionBudget HTTPRoute Ingress");
    assert_eq!(
        (&rendered[2]["spec"]["maxUnavailable"], &rendered[2]["spec"]["selector"]),
        (&json!(1), &rendered[0]["spec"]["selector"])
    );
    assert_eq!(rendered[3]["spec"]["rules"][0]["backendRefs"], yaml("[{name: part, port: 8080}]"));
    assert_eq!(
        (&rendered[4]["spec"]["ingressClassName"], &rendered[4]["metadata"]["annotations"]),
        (&json!("nginx"), &yaml("{b: c}"))
    );
    for labelled in [&rendered[0], &rendered[0]["spec"]["template"], &rendered[1]] {
        assert_eq!(label(labelled, "team"), Some("shop"));
    }
    assert!(fault(&schematic("Server", ""), route).contains("the workload has no ports"));
    assert!(fault(&server, "name: http-route, properties: {gateway: {name: a}, port: 81}").contains("has no port 81"));
}

#[test]
fn a_schedule_runs_the_job_with_every_patch() {
    let task = schematic("Task", "");
    let schedule = "name: schedule, properties: {cron: '@daily'}";
    let job = objects(&task, &["name: security-context"]).remove(0);
    let scheduled = objects(&task, &[schedule, "name: security-context"]);
    assert_eq!(kinds_of(&scheduled), "CronJob");
    assert_eq!(
        scheduled[0]["spec"],
        json!({"schedule": "@daily", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job["spec"]}})
    );
}

#[test]
fn a_route_gets_a_service_for_a_plain_workload_and_passes_its_network() {
    let plain = "{kind: v1alpha2.Component, name: part, spec: {workload: {apiVersion: apps/v1, kind: StatefulSet,
        spec: {selector: {matchLabels: {app: a}}, template: {spec: {containers: [{name: a, ports: [{containerPort: 81}]}]}}}}}}";
    let rendered = rendering(
        plain,
        "scopes: [{name: net, type: core.oam.dev/v1alpha1.Network}], components: [{componentName: part,
        applicationScopes: [net], traits: [{trait: {name: http-route, properties: {gateway: {name: a}}}}]}]",
    );
    let of_route = &rendered.instances[0].traits[0].objects;
    let of_kind = |kind: &str| &of_route.iter().find(|object| object["kind"] == kind).unwrap()["spec"];
    assert_eq!(of_kind("HTTPRoute")["rules"][0]["backendRefs"], yaml("[{name: part-route, port: 81}]"));
    assert_eq!(of_kind("Service")["selector"], yaml("{app: a}"));
    assert_eq!(of_kind("NetworkPolicy")["ingress"], yaml("[{ports: [{protocol: TCP, port: 81}]}]"));
    assert_eq!(of_kind("NetworkPolicy")["podSelector"]["matchLabels"].as_object().unwrap().len(), 2);
}
