//! Configurations whose definitions are CUE templates.

use serde_json::json;

use super::health::Health;
use super::tests::{PORT, kinds_of, remarks, rendering, schematic};
use super::*;
use crate::resolve::tests::{kinds, library, subject};
use crate::tests::yaml;

const SIDECAR: &str = "parameter: image: string
patch: spec: template: spec: {
    // +patchKey=name
    containers: [{name: \"side\", image: parameter.image}]
}";
const SITE: &str = "parameter: replicas: *2 | int
output: {apiVersion: \"apps/v1\", kind: \"Deployment\", spec: {replicas: parameter.replicas, selector: matchLabels: context.selector}}
outputs: data: {apiVersion: \"v1\", kind: \"PersistentVolumeClaim\"}";
const OF_SITE: &str = "{kind: v1alpha2.Component, name: part, spec: {workload: {type: site}}}";
const CANARY: &str = "apiVersion: \"example.com/v1\", kind: \"Canary\"";

/// Returns a definition in the platform's namespace. `more` has further fields of its spec.
fn definition(role: &str, name: &str, template: &str, more: &str) -> String {
    let kind = if role == "Workload" { "definitionRef: {name: deployments.apps}," } else { "" };
    format!(
        "{{kind: v1alpha2.{role}Definition, name: {name}, namespace: oam-system,
        spec: {{{kind} schematic: {{cue: {{template: {template:?}}}}}, {more}}}}}"
    )
}

fn site() -> String {
    format!("{}, {OF_SITE}", definition("Workload", "site", SITE, ""))
}

fn with_traits(installed: &str, traits: &[&str]) -> Rendering {
    let traits: Vec<String> = traits.iter().map(|each| format!("{{trait: {{{each}}}}}")).collect();
    rendering(installed, &format!("components: [{{componentName: part, traits: [{}]}}]", traits.join(",")))
}

/// Renders a component with the trait `custom`, which has this template, after the `earlier` traits.
fn with_template(component: &str, earlier: &[&str], template: &str) -> Rendering {
    let installed = format!("{component}, {}", definition("Trait", "custom", template, ""));
    with_traits(&installed, &[earlier, &["name: custom"]].concat())
}

#[track_caller]
fn objects_of(rendered: &Rendering) -> Vec<Value> {
    assert_eq!(remarks(rendered), [""; 0]);
    rendered.objects().cloned().collect()
}

#[test]
fn a_workload_type_makes_its_output_and_outputs() {
    let rendered = with_traits(&site(), &[]);
    let objects = objects_of(&rendered);
    assert_eq!(
        Vec::from_iter(objects.iter().map(|each| Reference::to(each).to_string())),
        ["Deployment part", "PersistentVolumeClaim part-data"]
    );
    assert_eq!(
        objects[0]["spec"],
        json!({"replicas": 2, "selector": {"matchLabels": objects[0]["metadata"]["labels"]}})
    );
    assert!(is_retained(&objects[1]) && !is_retained(&objects[0]));
    assert_eq!(rendered.instances[0].workload.mounts, [Reference::to(&objects[1])]);
}

#[test]
fn a_trait_patches_every_core_type() {
    for workload_type in ["Server", "SingletonServer", "Worker", "SingletonWorker", "Task", "SingletonTask"] {
        let installed = format!("{}, {}", schematic(workload_type, ""), definition("Trait", "side", SIDECAR, ""));
        let rendered = with_traits(&installed, &["name: side, properties: {image: proxy}"]);
        let containers = yaml("[{name: main, image: example.com/main}, {name: side, image: proxy}]");
        assert_eq!(pod_spec(&objects_of(&rendered)[0]).unwrap()["containers"], containers, "{workload_type}");
        assert!(rendered.instances[0].workload.grants_first_object());
    }
}

#[test]
fn a_trait_that_patches_nothing_leaves_the_workload_as_it_is() {
    let server = schematic(
        "Server",
        &format!("{PORT}, config: [{{path: /a, value: b}}], resources: {{cpu: {{required: 0.5}}}}"),
    );
    assert_eq!(objects_of(&with_template(&server, &[], "parameter: {}")), objects_of(&with_traits(&server, &[])));
}

#[test]
fn a_trait_sees_the_selector_the_service_and_the_ports() {
    let template = format!(
        "outputs: a: {{{CANARY}, spec: {{selector: context.selector, service: context.service.name, port: context.ports[0].name, of: context.workload.kind}}}}
        patchOutputs: service: spec: type: \"NodePort\""
    );
    let objects = objects_of(&with_template(&schematic("Server", PORT), &[], &template));
    assert_eq!(kinds_of(&objects), "Deployment Service Canary");
    let selector = &objects[1]["spec"]["selector"];
    assert_eq!(
        objects[2]["spec"],
        json!({"selector": selector, "service": "part", "port": "http", "of": "Deployment"})
    );
    assert_eq!(objects[2]["metadata"]["name"], "part-custom-a");
    assert_eq!(objects[1]["spec"]["type"], "NodePort");
}

#[test]
fn pods_get_kubevelas_label_only_if_a_template_selects_by_it() {
    let template =
        "outputs: a: {apiVersion: \"v1\", kind: \"Service\", spec: selector: \"app.oam.dev/component\": context.name}";
    let objects = objects_of(&with_template(&schematic("Worker", ""), &[], template));
    assert_eq!(objects[0]["spec"]["template"]["metadata"]["labels"]["app.oam.dev/component"], "part");
}

#[test]
fn one_trait_decides_the_replicas() {
    const MANUAL: &str = "name: manual-scaler, properties: {replicaCount: 3}";
    const PATCH: &str = "// +patchStrategy=retainKeys\npatch: spec: replicas: 5";
    const AUTO: &str = "outputs: a: {apiVersion: \"autoscaling/v2\", kind: \"HorizontalPodAutoscaler\", spec: scaleTargetRef: context.workload}";
    for component in [schematic("Worker", ""), site()] {
        let replicas = |earlier, template| {
            objects_of(&with_template(&component, earlier, template))[0]["spec"].get("replicas").cloned()
        };
        assert_eq!(replicas(&[], PATCH), Some(5.into()));
        assert_eq!(replicas(&[MANUAL], "patch: {}"), Some(3.into()));
        assert_eq!(replicas(&["name: auto-scaler"], "patch: {}"), None);
        assert_eq!(replicas(&[], AUTO), None);
        for (earlier, template) in [(MANUAL, PATCH), ("name: auto-scaler", PATCH), (MANUAL, AUTO)] {
            assert!(
                remarks(&with_template(&component, &[earlier], template))
                    .concat()
                    .contains("more than one of its traits")
            );
        }
    }
    let replaces_default = with_template(&site(), &[], "patch: spec: replicas: 7");
    assert_eq!(objects_of(&replaces_default)[0]["spec"]["replicas"], 7);
}

#[test]
fn a_scaler_changes_nothing_else_that_traits_see_or_patch() {
    let site =
        site().replace("replicas: parameter.replicas,", "replicas: parameter.replicas, minReadySeconds: *1 | int,");
    let template = format!(
        "patch: spec: minReadySeconds: 5\noutputs: a: {{{CANARY}, spec: {{of: context.output.metadata.name, weight: context.output.spec.replicas}}}}"
    );
    for (scaler, replicas) in [(&[][..], 2), (&["name: manual-scaler, properties: {replicaCount: 3}"], 3)] {
        let objects = objects_of(&with_template(&site, scaler, &template));
        assert_eq!(
            (&objects[0]["spec"]["minReadySeconds"], &objects[0]["spec"]["replicas"]),
            (&json!(5), &json!(replicas))
        );
        assert_eq!(objects[2]["spec"], json!({"of": "part", "weight": replicas}));
    }
}

#[test]
fn a_patch_scales_no_singleton_and_overrules_no_other_patch() {
    let scale = |replicas: u8| format!("// +patchStrategy=retainKeys\npatch: spec: replicas: {replicas}");
    assert!(
        remarks(&with_template(&schematic("SingletonWorker", ""), &[], &scale(3)))
            .concat()
            .contains("no replicas to set")
    );
    let installed = format!(
        "{}, {}",
        schematic("Worker", ""),
        definition("Trait", "first", &scale(9), "appliesToWorkloads: [deployments.apps]")
    );
    assert!(
        remarks(&with_template(&installed, &["name: first"], &scale(3)))
            .concat()
            .contains("more than one of its traits")
    );
}

#[test]
fn a_traits_claim_and_pods_are_treated_as_the_workloads_own() {
    let template = r#"outputs: a: {apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: name: "data"}
        outputs: b: {apiVersion: "batch/v1", kind: "Job", spec: template: spec: containers: []}
        patch: spec: template: spec: volumes: [{name: "a", persistentVolumeClaim: claimName: "data"}]"#;
    let rendered = rendering(
        &format!("{}, {}", schematic("Worker", ""), definition("Trait", "custom", template, "")),
        "scopes: [{name: net, type: core.oam.dev/v1alpha1.Network}],
        components: [{componentName: part, applicationScopes: [net], traits: [{trait: {name: custom}}]}]",
    );
    let objects = objects_of(&rendered);
    assert_eq!(kinds_of(&objects), "NetworkPolicy Deployment PersistentVolumeClaim Job");
    assert_eq!(objects[1]["spec"]["strategy"]["rollingUpdate"]["maxSurge"], 0);
    assert_eq!(objects[3]["spec"]["template"]["metadata"]["labels"], objects[0]["spec"]["podSelector"]["matchLabels"]);
}

#[test]
fn a_template_grants_no_kind_and_only_the_platform_may_patch_without_one() {
    let worker = schematic("Worker", "");
    let template = format!("patch: spec: paused: true\noutputs: a: {{{CANARY}}}");
    let grants = |installed: &str| {
        let rendered = with_traits(&format!("{worker}, {installed}"), &["name: custom"]);
        Vec::from_iter(rendered.instances[0].parts().map(Part::grants_first_object))
    };
    let of_platform = definition("Trait", "custom", &template, "");
    let of_team = of_platform.replace("oam-system", "team");
    let granting = |resource: &str| {
        format!(
            "{{kind: v1alpha2.WorkloadDefinition, name: {resource}, namespace: oam-system, spec: {{definitionRef: {{name: {resource}}}}}}}"
        )
    };
    assert_eq!(grants(&of_platform), [true, false]);
    assert_eq!(grants(&format!("{of_platform}, {}", granting("canaries.example.com"))), [true, true]);
    assert_eq!(grants(&of_team), [false, false]);
    assert_eq!(grants(&of_team.replace("paused: true", "{}")), [true, false]);
    assert_eq!(grants(&format!("{of_team}, {}", granting("deployments.apps"))), [true, false]);
}

#[test]
fn a_template_that_cannot_be_followed_leaves_its_instance_without_objects() {
    for (template, expected) in [
        ("patch: spec: selector: 1", "the template of \"custom\" fails: its patch does not fit spec.selector"),
        ("errs: [\"too large\"]", "fails: too large"),
        ("import \"time\"\npatch: at: time.Unix(0, 0)", "cannot be evaluated"),
        ("patch: text: \"x\" * 1000000000", "cannot be evaluated"),
        ("if context.clusterVersion.minor > 20 {patch: spec: paused: true}", "only KubeVela's Applications have"),
        ("patch: metadata: labels: a: context.appRevision", "only KubeVela's Applications have"),
        (
            "// +patchStrategy=jsonMergePatch\npatch: {metadata: name: \"other\"}",
            "changes the kind or the name of the Deployment part",
        ),
        ("patch: metadata: labels: \"runtime.oam.dev/retained\": \"false\"", "which only the controller sets"),
        (&format!("outputs: a: {{{CANARY}, metadata: ownerReferences: [{{}}]}}"), "metadata.ownerReferences"),
        (&format!("outputs: a: {{{CANARY}, metadata: namespace: \"other\"}}"), "objects stay in the configuration's"),
        ("outputs: a: {apiVersion: \"core.oam.dev/v1alpha2\", kind: \"Component\"}", "makes no Component"),
        ("patch: spec: template: metadata: labels: \"runtime.oam.dev/a\": \"true\"", "which only the controller sets"),
        ("outputs: a: apiVersion: \"v1\"", "gives the output \"a\" no kind"),
    ] {
        let rendered = with_template(&schematic("Worker", ""), &[], template);
        assert!(remarks(&rendered).concat().contains(expected), "{template}: {:?}", remarks(&rendered));
        assert!(rendered.is_unresolved() && rendered.objects().next().is_none(), "{template}");
    }
}

struct Live(Value);

impl LiveState for Live {
    fn owned(&self, _: &Reference) -> Option<Arc<Value>> {
        Some(Arc::new(self.0.clone()))
    }

    fn may_read(&self, _: &Reference, _: &BTreeSet<usize>) -> bool {
        true
    }

    fn labelled(&self, _: &str) -> Vec<Arc<Value>> {
        Vec::new()
    }
}

#[test]
fn templates_wait_for_their_inputs_and_never_quote_them() {
    let template = format!("{SIDECAR}\nerrs: [if parameter.image == \"hunter2\" {{parameter.image}}]");
    let installed = library(&format!("{}, {}", schematic("Worker", ""), definition("Trait", "side", &template, "")));
    let configuration = subject(
        "v1alpha2.ApplicationConfiguration",
        "components: [{componentName: part, instanceName: source, dataOutputs: [{name: out, fieldPath: status.image}]},
        {componentName: part, traits: [{trait: {name: side}, dataInputs: [{valueFrom: {dataOutputName: out}, toFieldPaths: [spec.image]}]}]}]",
    );
    let given = |status: Value| render(&configuration, &installed, &kinds(), &Live(json!({"status": status})));
    let waiting = given(json!({}));
    assert!(matches!(waiting.instances[1].workload.obstacle, Some(Obstacle::Waiting(_))) && waiting.is_unresolved());
    let ready = given(json!({"image": "proxy"}));
    assert_eq!(pod_spec(&objects_of(&ready)[1]).unwrap()["containers"][1]["image"], "proxy");
    assert_eq!(ready.instances[1].workload.sources, [PartId { instance: 0, attached: None }]);
    let failed = remarks(&given(json!({"image": "hunter2"}))).concat();
    assert!(failed.contains("withheld") && !failed.contains("hunter2"), "{failed}");
}

#[test]
fn health_rules_judge_the_live_objects() {
    let rules = r#"status: {healthPolicy: 'isHealth: context.output.status.phase == "Up" && context.outputs.data.status.bound',
        customStatus: 'message: "\(context.name) is \(context.output.status.phase): \(context.status.healthy)"'}"#;
    let rendered = with_traits(&format!("{}, {OF_SITE}", definition("Workload", "site", SITE, rules)), &[]);
    let workload = &rendered.instances[0].workload;
    let judge = |phase: Value, bound: Value| {
        let live = [json!({"phase": phase}), json!({"bound": bound})]
            .map(|status| Arc::new(json!({"status": compact(status)})));
        workload.health_rules.as_ref().unwrap().judge(&live, &mut Budget::new(HEALTH_BUDGET))
    };
    let up = judge("Up".into(), true.into());
    assert_eq!((up.health, up.message.as_deref()), (Some(Health::Healthy), Some("part is Up: true")));
    assert_eq!(judge("Down".into(), true.into()).health, Some(Health::Failed("part is Down: false".to_owned())));
    assert!(
        matches!(judge(Value::Null, Value::Null).health, Some(Health::Progressing(why)) if why.contains("no verdict yet"))
    );
    assert!(matches!(judge("Up".into(), 1.into()).health, Some(Health::Failed(why)) if why.contains("\"site\" fails")));

    assert_eq!(judged_by(&workload.objects[0]), Some("subject"));
    assert_eq!(digest(&workload.objects[0]), digest(&objects_of(&with_traits(&site(), &[]))[0]));
}

#[test]
fn what_a_trait_gives_without_effect_is_said() {
    let worker = schematic("Worker", "");
    for (template, remark) in [
        ("patches: metadata: labels: a: \"b\"", "a field \"patches\", which nothing reads; did you mean \"patch\"?"),
        ("output: {apiVersion: \"v1\", kind: \"ConfigMap\"}", "use outputs"),
        (
            "patchOutputs: service: metadata: labels: a: \"b\"",
            "patches outputs.service, which the instance does not have",
        ),
    ] {
        let said = remarks(&with_template(&worker, &[], template)).concat();
        assert!(said.contains("spec.components[0].traits[0]") && said.contains(remark), "{said}");
    }
    objects_of(&with_traits(&worker, &["name: labels, properties: {team: shop}"]));
}

#[test]
fn health_rules_see_the_defaults_of_the_template() {
    let rules = "status: {healthPolicy: 'isHealth: context.output.status.ready == parameter.replicas'}";
    let rendered = with_traits(&format!("{}, {OF_SITE}", definition("Workload", "site", SITE, rules)), &[]);
    let live = [json!({"status": {"ready": 2}}), json!({})].map(Arc::new);
    let rules = rendered.instances[0].workload.health_rules.as_ref().unwrap();
    assert_eq!(rules.judge(&live, &mut Budget::new(HEALTH_BUDGET)).health, Some(Health::Healthy));
}
