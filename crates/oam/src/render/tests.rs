//! The mapping to Kubernetes objects. `e2e/suites/controller` has a real cluster judge the results.

use serde_json::json;

use super::health::{self, Health};
use super::*;
use crate::resolve::tests::{kinds, library, subject};
use crate::tests::yaml;

pub const PORT: &str = "ports: [{name: http, containerPort: 8080}]";

/// Returns a ComponentSchematic with one container, whose other fields are in `container`.
pub fn schematic(workload_type: &str, container: &str) -> String {
    format!(
        "{{kind: v1alpha1.ComponentSchematic, name: part, spec: {{workloadType: core.oam.dev/v1alpha1.{workload_type},
        containers: [{{name: main, image: example.com/main, {container}}}]}}}}"
    )
}

pub fn rendering(components: &str, spec: &str) -> Rendering {
    render(&subject("v1alpha2.ApplicationConfiguration", spec), &library(components), &kinds(), &EmptyLiveState)
}

/// Renders one instance of a component and returns its objects. The rendering must have no diagnostics.
#[track_caller]
pub fn objects(component: &str, traits: &[&str]) -> Vec<Value> {
    let traits: Vec<String> = traits.iter().map(|each| format!("{{trait: {{{each}}}}}")).collect();
    let rendered =
        rendering(component, &format!("components: [{{componentName: part, traits: [{}]}}]", traits.join(",")));
    assert_eq!(remarks(&rendered), [""; 0]);
    rendered.objects().cloned().collect()
}

pub fn remarks(rendered: &Rendering) -> Vec<String> {
    rendered.diagnostics().into_iter().map(|remark| remark.message).collect()
}

pub fn kinds_of(objects: &[Value]) -> String {
    objects.iter().map(machinery::json::kind_of).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_core_type_has_its_kinds() {
    for (workload_type, container, expected) in [
        ("Server", PORT, "Deployment Service"),
        ("Server", "", "Deployment"),
        ("SingletonServer", PORT, "StatefulSet Service"),
        ("Worker", "", "Deployment"),
        ("SingletonWorker", "", "StatefulSet"),
        ("Task", "", "Job"),
        ("SingletonTask", "", "Job"),
    ] {
        assert_eq!(kinds_of(&objects(&schematic(workload_type, container), &[])), expected, "{workload_type}");
    }
}

#[test]
fn a_server_is_rendered_whole() {
    let container = format!("{PORT}, env: [{{name: A, value: b}}], resources: {{cpu: {{required: 0.5}}}}");
    let rendered = objects(&schematic("Server", &container), &[]);
    let labels = json!({names::CONFIGURATION_LABEL: "subject", names::INSTANCE_LABEL: "part"});
    let pod = yaml(
        "{nodeSelector: {kubernetes.io/os: linux}, containers: [{name: main, image: example.com/main,
        env: [{name: A, value: b}], ports: [{name: http, containerPort: 8080, protocol: TCP}], resources: {requests: {cpu: 500m}}}]}",
    );
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    assert_eq!(rendered[0]["metadata"], json!({"name": "part", "namespace": "team", "labels": labels}));
    assert_eq!(rendered[0]["spec"], json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template}));
    let ports = yaml("[{name: http, port: 8080, targetPort: 8080, protocol: TCP}]");
    assert_eq!(rendered[1]["spec"], json!({"selector": labels, "ports": ports}));
}

#[test]
fn new_content_in_a_file_takes_new_pods() {
    let with = |content: &str| objects(&schematic("Worker", &format!("config: [{{path: /a, value: {content}}}]")), &[]);
    let before = with("old");
    let after = with("new");
    assert_eq!(kinds_of(&after), "Deployment ConfigMap");
    assert_ne!(before[0]["spec"]["template"], after[0]["spec"]["template"]);
    assert_eq!(after, with("new"));
}

#[test]
fn an_autoscaler_has_the_replicas_in_either_order() {
    let manual = "name: manual-scaler, properties: {replicaCount: 3}";
    let auto = "name: auto-scaler";
    let worker = schematic("Worker", "");
    assert_eq!(objects(&worker, &[manual])[0]["spec"]["replicas"], 3);
    for traits in [[manual, auto], [auto, manual]] {
        let [first, second] = traits;
        let spec =
            format!("components: [{{componentName: part, traits: [{{trait: {{{first}}}}}, {{trait: {{{second}}}}}]}}]");
        let rendering = rendering(&worker, &spec);
        assert!(remarks(&rendering).concat().contains("replicaCount is not used"));
        let rendered: Vec<Value> = rendering.objects().cloned().collect();
        assert_eq!(kinds_of(&rendered), "Deployment HorizontalPodAutoscaler");
        assert_eq!(rendered[0]["spec"].get("replicas"), None);
    }
}

#[test]
fn an_ingress_leads_to_the_only_port_and_needs_one() {
    let ingress = "name: ingress, properties: {hostname: a.example.com}";
    let rendered = objects(&schematic("Server", PORT), &[ingress]);
    let backend = &rendered[2]["spec"]["rules"][0]["http"]["paths"][0]["backend"];
    assert_eq!(*backend, yaml("{service: {name: part, port: {number: 8080}}}"));
    let spec = format!("components: [{{componentName: part, traits: [{{trait: {{{ingress}}}}}]}}]");
    let portless = rendering(&schematic("Server", ""), &spec);
    assert_eq!(remarks(&portless), ["trait ingress of part: the component has no ports, and so no Service"]);
}

#[test]
fn a_user_chooses_only_a_name_labels_and_annotations() {
    let component = "{kind: v1alpha2.Component, name: part, spec: {workload: {apiVersion: apps/v1, kind: Deployment, spec: {containers: []},
        metadata: {name: mine, finalizers: [a.io/b], labels: {a: b, network.runtime.oam.dev/other: 'true'}}}}}";
    let labels = json!({"a": "b", names::CONFIGURATION_LABEL: "subject", names::INSTANCE_LABEL: "part"});
    let once = rendering(component, "components: [{componentName: part}]");
    let metadata = &once.objects().next().unwrap()["metadata"];
    assert_eq!(*metadata, json!({"name": "mine", "namespace": "team", "labels": labels}));
    let [finalizers, label] = &remarks(&once)[..] else { panic!("{once:?}") };
    assert!(finalizers.contains("metadata.finalizers: has no effect"), "{finalizers}");
    assert!(label.contains("labels[network.runtime.oam.dev/other]: has no effect"), "{label}");

    let twice = rendering(component, "components: [{componentName: part}, {componentName: part, instanceName: again}]");
    let mut others = remarks(&twice);
    others.retain(|remark| !remark.contains("has no effect"));
    assert_eq!(others, ["instance again: the configuration already has a Deployment mine; name one differently"]);
    assert_eq!(twice.objects().count(), 1);
}

#[test]
fn only_a_networks_members_have_the_label_that_its_policy_selects() {
    let rendered = rendering(
        &schematic("Worker", ""),
        "scopes: [{name: private, type: core.oam.dev/v1alpha1.Network}],
        components: [{componentName: part, applicationScopes: [private]}, {componentName: part, instanceName: outside}]",
    );
    let [policy, member, outsider] = rendered.objects().collect::<Vec<_>>()[..] else { panic!("{rendered:?}") };
    let selector = &policy["spec"]["podSelector"];
    assert_eq!(policy["spec"]["ingress"], json!([{"from": [{"podSelector": selector}]}]));
    let (label, value) = selector["matchLabels"].as_object().unwrap().iter().next().unwrap();
    let has = |workload: &Value| workload["spec"]["template"]["metadata"]["labels"].get(label) == Some(value);
    assert_eq!([has(member), has(outsider)], [true, false]);
}

#[test]
fn a_quota_counts_an_autoscaler_at_its_most() {
    let with = |most: u32| {
        let spec = format!(
            "scopes: [{{name: cores, type: resources.oam.dev/v1.ResourceQuotaScope, properties: {{CPU: 4, Memory: 100}}}}],
            components: [{{componentName: part, applicationScopes: [cores], traits: [{{trait: {{name: auto-scaler, properties: {{maximum: {most}}}}}}}]}}]"
        );
        remarks(&rendering(&schematic("Worker", "resources: {cpu: {required: 1}}"), &spec))
    };
    assert_eq!(with(4), [""; 0]);
    assert_eq!(
        with(5),
        ["instance part: it asks for 5 of cpu, and the quota scope cores allows 4, of which others have 0"]
    );
}

#[test]
fn health_follows_each_kinds_status() {
    let deployment = "apiVersion: apps/v1, kind: Deployment, metadata: {generation: 2}, spec: {replicas: 2}";
    let job = "apiVersion: batch/v1, kind: Job";
    let other = "apiVersion: example.com/v1, kind: Job";
    let progressing = |why: &str| Health::Progressing(why.to_owned());
    let paused = "apiVersion: apps/v1, kind: Deployment, metadata: {generation: 2}, spec: {replicas: 2, paused: true}";
    let is_paused = "conditions: [{type: Progressing, status: Unknown, reason: DeploymentPaused}]";
    let rolled = "observedGeneration: 2, updatedReplicas: 2";
    for (object, status, expected) in [
        (deployment, "observedGeneration: 1", progressing("its controller has not seen its latest change")),
        (deployment, &format!("{rolled}, availableReplicas: 1"), progressing("1 of 2 pods are ready")),
        (
            deployment,
            &format!("{rolled}, availableReplicas: 2, replicas: 3"),
            progressing("1 old pods are still running"),
        ),
        (deployment, &format!("{rolled}, availableReplicas: 2, replicas: 2"), Health::Healthy),
        (job, "", progressing("it has not finished")),
        (job, "conditions: [{type: Complete, status: 'True'}]", Health::Healthy),
        (
            job,
            "conditions: [{type: Failed, status: 'True', reason: Late}]",
            Health::Failed("Failed is True: Late".to_owned()),
        ),
        (other, "", Health::Healthy),
        (other, "conditions: [{type: Stalled, status: 'True'}]", Health::Failed("Stalled is True".to_owned())),
        (
            other,
            "conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True'}]",
            progressing("Reconciling is True"),
        ),
        (
            other,
            "conditions: [{type: Stalled, status: 'False'}, {type: Reconciling, status: 'False'}]",
            Health::Healthy,
        ),
        (
            &format!("{other}, metadata: {{generation: 2}}"),
            "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]",
            progressing("its controller has not seen its latest change"),
        ),
        (paused, &format!("{rolled}, availableReplicas: 2, replicas: 2, {is_paused}"), Health::Healthy),
        (
            paused,
            &format!("observedGeneration: 2, {is_paused}"),
            progressing("it is paused, and 0 of 2 pods are up to date"),
        ),
        (
            deployment,
            "observedGeneration: 2, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]",
            Health::Failed("Progressing is False: ProgressDeadlineExceeded".to_owned()),
        ),
        (other, "conditions: [{type: Ready, status: Unknown}]", progressing("Ready is Unknown")),
    ] {
        assert_eq!(health::of(&yaml(&format!("{{{object}, status: {{{status}}}}}"))), expected, "{object} {status}");
    }
}

#[test]
fn only_an_empty_gateway_cuts_a_network_off_from_the_internet() {
    let policy = |properties: &str| {
        let spec =
            format!("scopes: [{{name: private, type: core.oam.dev/v1alpha1.Network, properties: {{{properties}}}}}]");
        rendering("", &spec).objects().next().unwrap()["spec"].clone()
    };
    assert_eq!(policy("")["policyTypes"], json!(["Ingress"]));
    assert_eq!(policy("internet-gateway-type: nat"), policy(""));
    let closed = policy("internet-gateway-type: ''");
    assert_eq!(closed["policyTypes"], json!(["Ingress", "Egress"]));
    assert!(items(&closed, "/egress").iter().all(|rule| !items(rule, "/to").is_empty()), "{closed}");
}

#[test]
fn marks_decide_what_is_retained_and_keep_wins() {
    let retained = |of_object: &str, of_component: &str| {
        let component = format!(
            "{{kind: v1alpha2.Component, name: part, labels: {{{of_component}}}, spec: {{workload: {{apiVersion: core.oam.dev/v1alpha2,
            kind: ContainerizedWorkload, metadata: {{annotations: {{{of_object}}}}}, spec: {{containers: [{{name: main, image: main,
            resources: {{volumes: [{{name: data, mountPath: /data, disk: {{required: 1Gi}}}}]}}}}]}}}}}}}}"
        );
        let mut objects = objects(&component, &["name: auto-scaler"]);
        objects.retain(is_retained);
        kinds_of(&objects)
    };
    let [keep, delete, typo] = ["keep", "delete", "delte"].map(|value| format!("oam.dev/retention: {value}"));
    assert_eq!(retained("", ""), "PersistentVolumeClaim");
    assert_eq!(retained("", &delete), "");
    assert_eq!(retained("", &keep), "Deployment PersistentVolumeClaim");
    assert_eq!(retained("", &typo), "Deployment PersistentVolumeClaim");
    assert_eq!(retained(&delete, &keep), "Deployment PersistentVolumeClaim");
}

#[test]
fn what_a_marked_definition_makes_is_retained() {
    let definition = "{kind: v1alpha2.TraitDefinition, name: canary, labels: {oam.dev/retention: keep},
        spec: {definitionRef: {name: canaries.example.com}, workloadRefPath: spec.target}}";
    let mut rendered =
        objects(&format!("{definition}, {}", schematic("Worker", "")), &["name: canary, properties: {weight: 1}"]);
    rendered.retain(is_retained);
    assert_eq!(kinds_of(&rendered), "Canary");
}

#[test]
fn settings_without_effect_are_named() {
    let installed = format!(
        r#"{}, {{kind: v1alpha1.Trait, name: ingress, spec: {{properties: '{{"properties": {{"hostname": {{}}, "weight": {{}}}}}}'}}}},
        {{kind: v1alpha2.TraitDefinition, name: canary, spec: {{definitionRef: {{name: canaries.example.com}},
            workloadRefPath: spec.target, status: {{details: 'ready: 1'}}}}}}"#,
        schematic("Server", PORT)
    );
    let scaler = "{trait: {name: manual-scaler, properties: {replicaCount: 1}}}";
    for (traits, expected) in [
        (
            "{trait: {name: ingress, properties: {hostname: a, weight: b}}}",
            "traits[0].trait.properties.weight: has no effect",
        ),
        (
            "{trait: {name: ingress, metadata: {name: b}, properties: {hostname: a}}}",
            "traits[0].trait.metadata: has no effect",
        ),
        ("{trait: {name: canary, properties: {weight: 1}}}", "traits[0].trait.name: details of the TraitDefinition"),
        (&format!("{scaler}, {{trait: {{name: auto-scaler}}}}"), "traits[0].trait.name: has no effect: replicaCount"),
        (&format!("{scaler}, {scaler}"), "traits[0].trait.name: has no effect: replicaCount"),
        ("{refName: mine, trait: {name: auto-scaler}}", "traits[0].refName: has no effect"),
    ] {
        let found =
            rendering(&installed, &format!("components: [{{componentName: part, traits: [{traits}]}}]")).without_effect;
        assert!(
            found.len() == 1 && found[0].to_string().starts_with(&format!("spec.components[0].{expected}")),
            "{traits}: {found:?}"
        );
    }
}

#[test]
fn the_policy_of_a_retained_member_is_retained() {
    let component =
        schematic("Worker", "").replacen("name: part,", "name: part, labels: {oam.dev/retention: keep},", 1);
    let rendered = rendering(
        &component,
        "scopes: [{name: joined, type: core.oam.dev/v1alpha1.Network}, {name: other, type: core.oam.dev/v1alpha1.Network}],
        components: [{componentName: part, applicationScopes: [joined]}]",
    );
    assert_eq!(rendered.objects().map(is_retained).collect::<Vec<_>>(), [true, false, true]);
}

#[test]
fn an_instance_does_not_mount_a_claim_that_another_one_renders() {
    let component = schematic("Worker", "resources: {volumes: [{name: data, mountPath: /data}]}");
    let rendered = rendering(
        &component,
        "components: [
            {componentName: part, traits: [{trait: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: db-data}}}]},
            {componentName: part, instanceName: db, traits: [{trait: {name: volume-mounter, properties: {volumeName: data, storageClass: a}}}]}]",
    );
    let why = "it would mount the PersistentVolumeClaim db-data, which is not its own";
    assert_eq!(rendered.instances[1].workload.obstacle.as_ref().unwrap().to_string(), why);
}

/// Returns a Component that embeds a workload of the group `apps`. `pod` holds the fields of its pod spec.
fn plain(kind: &str, selector: &str, pod: &str) -> String {
    format!(
        "{{kind: v1alpha2.Component, name: part, spec: {{workload: {{apiVersion: apps/v1, kind: {kind}, spec: {{containers: [],
        selector: {{{selector}}}, template: {{metadata: {{labels: {{app: web, tier: front}}}}, spec: {{{pod}}}}}}}}}}}}}"
    )
}

const SELECTOR: &str = "matchLabels: {app: web}";
const INGRESS: &str = "name: ingress, properties: {hostname: a.example.com, servicePort: 8080}";

#[test]
fn a_plain_workload_is_scaled_and_gets_a_service_only_for_an_ingress() {
    let pod = "containers: [{name: a, ports: [{containerPort: 8080}, {name: dns, containerPort: 53, protocol: UDP}]},
        {name: b, ports: [{containerPort: 8080}, {name: dns, containerPort: 53}]}]";
    for kind in ["Deployment", "StatefulSet"] {
        let component = plain(kind, SELECTOR, pod);
        let scaled = objects(&component, &["name: manual-scaler, properties: {replicaCount: 2}"]);
        assert_eq!((kinds_of(&scaled).as_str(), &scaled[0]["spec"]["replicas"]), (kind, &json!(2)));

        let exposed = objects(&component, &[INGRESS, "name: auto-scaler"]);
        assert_eq!(kinds_of(&exposed), format!("{kind} Ingress Service HorizontalPodAutoscaler"));
        assert_eq!(exposed[0]["spec"]["template"], scaled[0]["spec"]["template"]);
        let service = yaml(
            "{selector: {app: web}, ports: [{name: tcp-8080, port: 8080, targetPort: 8080, protocol: TCP},
            {name: dns, port: 53, targetPort: 53, protocol: UDP}, {name: tcp-53, port: 53, targetPort: 53, protocol: TCP}]}",
        );
        assert_eq!(exposed[2]["spec"], service);
        let backend = &exposed[1]["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["name"];
        assert_eq!([backend, &exposed[2]["metadata"]["name"]], ["part-ingress"; 2]);
    }
}

#[test]
fn the_service_of_a_plain_workload_selects_only_its_pods() {
    let pod = "containers: [{name: a, ports: [{containerPort: 8080}]}]";
    let by_expression = plain("Deployment", "matchExpressions: [{key: tier, operator: Exists}]", pod);
    assert_eq!(objects(&by_expression, &[INGRESS])[2]["spec"]["selector"], yaml("{app: web, tier: front}"));

    let spec = format!(
        "scopes: [{{name: private, type: core.oam.dev/v1alpha1.Network}}],
        components: [{{componentName: part, applicationScopes: [private], traits: [{{trait: {{{INGRESS}}}}}]}}]"
    );
    let without_selector = rendering(&plain("Deployment", "", pod), &spec);
    assert!(remarks(&without_selector).concat().contains("has no spec.selector.matchLabels"));
    let isolated = rendering(&plain("Deployment", SELECTOR, pod), &spec);
    let opening = &isolated.objects().last().unwrap()["spec"]["podSelector"]["matchLabels"];
    let member_label = network::member_label(&names::of_scope("subject", "private"));
    assert_eq!(*opening, json!({"app": "web", member_label: "true"}));
}

const IN_SCOPES: &str = "scopes: [{name: private, type: core.oam.dev/v1alpha1.Network},
    {name: cores, type: resources.oam.dev/v1.ResourceQuotaScope, properties: {CPU: 100, Memory: 100}}],
    components: [{componentName: part, applicationScopes: [private, cores]}]";

#[test]
fn a_quota_counts_a_pod_as_kubernetes_does() {
    let container = |cores: u32, policy: &str| format!("{{{policy} resources: {{requests: {{cpu: {cores}}}}}}}");
    let [one, five] = [1, 5].map(|cores| container(cores, ""));
    let sidecar = container(2, "restartPolicy: Always,");
    for (more, expected) in [
        (String::new(), "2"),
        (format!("initContainers: [{one}]"), "2"),
        (format!("initContainers: [{five}, {one}]"), "5"),
        (format!("initContainers: [{sidecar}]"), "4"),
        (format!("initContainers: [{five}, {sidecar}]"), "5"),
        (format!("initContainers: [{sidecar}, {five}]"), "7"),
        ("resources: {requests: {cpu: 3}}".to_owned(), "3"),
    ] {
        let rendered =
            rendering(&plain("Deployment", SELECTOR, &format!("containers: [{one}, {one}], {more}")), IN_SCOPES);
        let recorded =
            &rendered.instances[0].workload.objects[0]["metadata"]["annotations"]["runtime.oam.dev/requests"];
        assert_eq!(yaml(recorded.as_str().unwrap())["cpu"], expected, "{more}");
    }
}

#[test]
fn a_scope_that_cannot_find_or_count_the_pods_says_so() {
    let without_effect = |component: &str| remarks(&rendering(component, IN_SCOPES));
    assert_eq!(without_effect(&plain("Deployment", SELECTOR, "containers: []")), [""; 0]);
    let field = "spec.components[0].applicationScopes: has no effect";
    assert_eq!(
        without_effect(&plain("DaemonSet", SELECTOR, "containers: []")),
        [format!(r#"{field}: a DaemonSet runs a pod on each node, and the scope "cores" counts only one of them"#)]
    );
    let cache = "{kind: v1alpha2.Component, name: part, spec: {workload: {type: cache, spec: {megabytes: 1}}}}";
    assert_eq!(
        without_effect(cache),
        [
            format!(r#"{field}: the Cache has no pod template, so the scope "private" cannot isolate its pods"#),
            format!(r#"{field}: the Cache has no pod template, so the scope "cores" cannot count its pods"#),
        ]
    );
}

#[test]
fn a_fault_of_the_resolver_keeps_its_place() {
    let rendered =
        rendering("", "components: [{componentName: api, parameterValues: [{name: replicas, value: many}]}]");
    let [fault] = &rendered.diagnostics()[..] else { panic!("{rendered:?}") };
    assert_eq!(fault.field().to_string(), "spec.components[0].parameterValues[0].value");
    assert_eq!(fault.place.within[0].path.to_string(), "spec.replicas");
}
