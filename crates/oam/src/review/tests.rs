use serde_json::json;

use super::*;
use crate::render::application::tests::{DEFINITIONS, WEB};
use crate::resolve::tests::{kinds, library, lines, subject};

fn problems(more_definitions: &str, object: &Value, old: Option<&Value>) -> Vec<String> {
    let library = library(&format!("{DEFINITIONS} {more_definitions}"));
    lines(
        &review(object, old, Cluster { library: &library, kinds: &kinds(), version: &ClusterVersion::default() })
            .problems,
    )
}

fn application(spec: &str) -> Value {
    subject("v1beta1.Application", spec)
}

fn trait_definition(template: &str) -> String {
    format!("{{kind: v1beta1.TraitDefinition, name: custom, spec: {{schematic: {{cue: {{template: {template:?}}}}}}}}}")
}

#[track_caller]
fn assert_problems(more_definitions: &str, spec: &str, expected: &[&str]) {
    let found = problems(more_definitions, &application(spec), None);
    let fits = found.len() == expected.len() && found.iter().zip(expected).all(|(line, start)| line.starts_with(start));
    assert!(fits, "{spec}\nexpected: {expected:#?}\ngot: {found:#?}");
}

#[test]
fn a_fault_of_an_object_points_at_the_property_and_then_at_the_object() {
    let expected = r#"unrunnable spec.components[0].properties.size: must be an integer, not the string "two" (in the Deployment web at spec.replicas)"#;
    assert_problems("", "components: [{name: web, type: web, properties: {image: a, size: two}}]", &[expected]);
    let object = "{apiVersion: example.com/v1, kind: Canary, spec: {target: {}}}";
    let raw = format!(
        "components: [{{name: web, type: web, properties: {{image: a}}, traits: [{{type: raw, properties: {{one: {object}}}}}]}}]"
    );
    assert_problems("", &raw, &["unrunnable spec.components[0].traits[0].properties.one.spec.weight: is required"]);
}

#[test]
fn a_fault_without_a_property_points_at_the_trait() {
    let spec = "components: [{name: web, type: web, properties: {image: a, size: 2}, traits: [{type: custom}]}]";
    let with = |template, expected| assert_problems(&trait_definition(template), spec, &[expected]);
    with(
        "patch: spec: containers: [{name: \"other\"}]",
        "unrunnable spec.components[0].name: its patch does not fit spec.containers[0].name",
    );
    with(
        "\npatch: spec: paused: context.output.typo",
        r#"unrunnable spec.components[0].traits[0]: patch.spec.paused: there is no field "typo" (in the template of "custom" at line 2, column 22)"#,
    );
    with("outputs: a: kind: \"Canary\"", "unrunnable spec.components[0].traits[0]: the output \"a\" has no apiVersion");
    with(
        "outputs: a: {apiVersion: \"apps/v1beta1\", kind: \"Deployment\"}",
        "warning spec.components[0].traits[0]: the cluster serves no",
    );
}

#[test]
fn a_message_that_repeats_one_property_points_at_it() {
    let spec = "components: [{name: web, type: web, properties: {image: a}, traits: [{type: custom, properties: {at: /no/such}}]}]";
    for template in [
        "parameter: at: string\nerrs: [\"container \\(parameter.at) not found\"]",
        "parameter: at: string\n// +patchStrategy=jsonPatch\npatch: {operations: [{op: \"remove\", path: parameter.at}]}",
    ] {
        assert_problems(
            &trait_definition(template),
            spec,
            &["unrunnable spec.components[0].traits[0].properties.at: "],
        );
    }
}

#[test]
fn what_cannot_be_evaluated_is_only_a_warning() {
    let spec = "components: [{name: web, type: web, properties: {image: a}, traits: [{type: custom}]}]";
    for template in ["import \"time\"\npatch: at: time.Unix(0, 0)", "patch: text: \"x\" * 1000000000"] {
        assert_problems(
            &trait_definition(template),
            spec,
            &["warning spec.components[0].traits[0]: is not rendered: "],
        );
    }
    let at_run_time = "patch: spec: {if context.appRevision == \"\" {replicas: \"none\"}}";
    assert_problems(&trait_definition(at_run_time), spec, &[]);
}

#[test]
fn an_override_is_judged_where_it_was_written() {
    let with =
        |patch: &str| format!("components: [{WEB}], policies: [{{name: o, type: override, properties: {patch}}}]");
    let patch = "spec.policies[0].properties.components[0]";
    let wrong_type = format!(
        r#"unrunnable {patch}.traits[0].properties.weight: "much" does not fit 10 | int (in the template of "split""#
    );
    assert_problems("", &with("{components: [{traits: [{type: split, properties: {weight: much}}]}]}"), &[&wrong_type]);
    let unmatched = format!(
        r#"unrunnable {patch}.name: "wbe" matches no component, and a new one would need a type; did you mean "web"?"#
    );
    assert_problems("", &with("{components: [{name: wbe}]}"), &[&unmatched]);
    assert_problems(
        "",
        &with("{selector: [wbe]}"),
        &["warning spec.policies[0].properties.selector[0]: has no effect"],
    );
}

#[test]
fn another_cluster_and_a_step_that_we_cannot_follow_cause_only_warnings() {
    let component = "components: [{name: web, type: web, properties: {image: a, size: two}}]";
    for more in [
        "policies: [{name: t, type: topology, properties: {clusters: [far]}}]",
        "workflow: {steps: [{name: a, type: suspend}]}",
    ] {
        assert_problems("", &format!("{component}, {more}"), &["warning spec.components[0].properties.size"]);
    }
}

#[test]
fn an_undeclared_property_that_reaches_an_object_is_judged_by_that() {
    let definition = trait_definition(
        "parameter: a?: int, patch: spec: containers: [{for k, v in parameter if k != \"unused\" {(k): v}}]",
    );
    let with = |properties: &str| {
        format!(
            "components: [{{name: web, type: web, properties: {{image: a}}, traits: [{{type: custom, properties: {properties}}}]}}]"
        )
    };
    let prefix = "undeclared spec.components[0].traits[0].properties";
    assert_problems(&definition, &with("{unused: 1}"), &[&format!("{prefix}.unused")]);
    assert_problems(
        &definition,
        &with("{other: 1}"),
        &[&format!(r#"{prefix}.other: unknown field "other"; known names: "image", "name" (in the"#)],
    );
    let definition = trait_definition(
        "parameter: a?: int, outputs: o: {apiVersion: \"example.com/v1\", kind: \"Canary\", spec: parameter & {target: {}}}",
    );
    assert_problems(&definition, &with("{weight: 1}"), &[]);
}

#[test]
fn what_kubevela_runs_despite_a_rule_is_tolerated() {
    let twice = "components: [{name: web, type: web, properties: {image: a}, traits: [{type: split}, {type: split}]}]";
    assert_problems(
        "",
        twice,
        &["tolerated spec.components[0].traits[1]: its output \"canary\" has the name of an earlier"],
    );
    let object = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}";
    let again = format!(
        "components: [{{name: web, type: web, properties: {{image: a}}, traits: [{{type: raw, properties: {{one: {object}}}}}]}}]"
    );
    assert_problems(
        "",
        &again,
        &["tolerated spec.components[0].traits[0]: it makes the Deployment web, which spec.components[0] makes too"],
    );
}

#[test]
fn a_workflow_that_would_wait_for_ever_or_skip_a_step_is_refused() {
    let with = |step: &str| {
        format!(
            "components: [{WEB}], workflow: {{steps: [{{name: a, type: suspend, outputs: [{{name: made, valueFrom: x}}]}}, {{name: b, type: suspend, {step}}}]}}"
        )
    };
    let step = "unrunnable spec.workflow.steps[1]";
    assert_problems("", &with("if: 'status.a.succeeded &&'"), &[&format!("{step}.if: is not valid CUE")]);
    assert_problems("", &with("if: 'status.my-step.succeeded'"), &[&format!("{step}.if: is not valid CUE")]);
    assert_problems("", &with("properties: {duration: 1 day}"), &[&format!("{step}.properties.duration")]);
    assert_problems(
        "",
        &with("inputs: [{from: mode}]"),
        &[&format!("{step}.inputs[0].from: no component or step has an output \"mode\"")],
    );
    assert_problems(
        "",
        &with(
            "if: 'inputs.made == context.name', inputs: [{from: made.x}, {from: context.name}], properties: {duration: 1h}",
        ),
        &[],
    );
}

#[test]
fn a_name_must_fit_a_label() {
    let spec = format!("components: [{{name: {}, type: web, properties: {{image: a}}}}]", "a".repeat(64));
    assert_problems("", &spec, &["unrunnable spec.components[0].name: Invalid value"]);
}

#[test]
fn a_definition_must_compile() {
    let definition = |kind: &str, template: &str| {
        subject(&format!("v1beta1.{kind}Definition"), &format!("schematic: {{cue: {{template: {template:?}}}}}"))
    };
    let [unresolved, unused_import] = ["a: paramter.b", "import \"strings\"\na: 1"];
    for broken in
        [definition("Trait", unresolved), definition("Trait", unused_import), definition("WorkflowStep", unresolved)]
    {
        assert!(
            problems("", &broken, None)[0].starts_with("spec.schematic.cue.template: is not valid CUE"),
            "{broken}"
        );
        assert!(problems("", &broken, Some(&broken))[0].starts_with("warning"), "{broken}");
    }
    assert!(problems("", &definition("WorkflowStep", unused_import), None)[0].starts_with("warning"));
    let calling = definition("WorkflowStep", "import \"vela/op\"\na: op.#Apply & {value: context.name}");
    assert_eq!(problems("", &calling, None), [""; 0]);
}

#[test]
fn an_update_is_refused_only_for_the_faults_that_it_introduces() {
    let broken =
        |name: &str, size: &str| format!("{{name: {name}, type: web, properties: {{image: a, size: {size}}}}}");
    let old = application(&format!("components: [{}]", broken("old", "two")));
    let severities = |components: &[String]| {
        let found = problems("", &application(&format!("components: [{}]", components.join(", "))), Some(&old));
        Vec::from_iter(found.iter().map(|line| line.split(' ').next().unwrap().to_owned()))
    };
    assert_eq!(severities(&[broken("new", "two"), broken("old", "two")]), ["unrunnable", "warning"]);
    assert_eq!(severities(&[broken("old", "three")]), ["unrunnable"]);
}

#[test]
fn what_kubevela_may_not_apply_as_rendered_causes_only_warnings() {
    let broken = "components: [{name: web, type: web, properties: {image: a, size: two}}]";
    let apply = "{name: a, type: apply-component, properties: {component: web}}";
    let conditional =
        format!("{broken}, workflow: {{steps: [{{name: g, type: step-group, if: 'false', subSteps: [{apply}]}}]}}");
    assert_problems("", &conditional, &["warning spec.components[0].properties.size"]);
    let after_conditional =
        format!("{broken}, workflow: {{steps: [{{name: s, type: suspend, if: 'false'}}, {apply}]}}");
    assert_problems("", &after_conditional, &["unrunnable spec.components[0].properties.size"]);

    let partial = "{type: raw, properties: {one: {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1}}}}";
    let policy = "policies: [{name: p, type: take-over, properties: {}}]";
    let taken_over =
        format!("components: [{{name: web, type: web, properties: {{image: a}}, traits: [{partial}]}}], {policy}");
    assert_problems(
        "",
        &taken_over,
        &["warning spec.components[0].traits[0].properties.one.spec.containers: is required"],
    );

    let unselected = format!(
        "components: [{WEB}], policies: [{{name: o, type: override, properties: {{components: [{{name: db}}], selector: [web]}}}}]"
    );
    assert_problems("", &unselected, &[]);
}

#[test]
fn copies_of_large_names_and_lists_are_bounded() {
    let too_much = "warning spec: not all of its objects are checked";
    let mut replicated = application(&format!(
        "components: [{WEB}], policies: [{{name: r, type: replication, properties: {{selector: [web]}}}}], workflow: {{steps: [{{name: d, type: deploy}}]}}"
    ));
    replicated["spec"]["workflow"]["steps"][0]["properties"] = json!({"policies": ["r"]});
    replicated["spec"]["policies"][0]["properties"]["keys"] = (0..2000).map(|key| key.to_string()).collect();
    replicated["spec"]["components"][0]["inputs"] =
        vec![json!({"from": "context", "parameterKey": "image"}); 200].into();
    assert!(problems("", &replicated, None).iter().any(|line| line.starts_with(too_much)));

    let mut far =
        application(&format!("components: [{WEB}], policies: [{{name: t, type: topology, properties: {{}}}}]"));
    far["spec"]["policies"][0]["properties"]["namespace"] = "n".repeat(200_000).into();
    let objects = (0..200).map(|index| (index.to_string(), json!({"apiVersion": "v1", "kind": "ConfigMap"})));
    far["spec"]["components"][0]["traits"] = json!([{"type": "raw", "properties": Value::from_iter(objects)}]);
    assert!(problems("", &far, None)[0].starts_with("warning spec.components[0]: is not rendered"));
}
