//! KubeVela's Applications and definitions.

use super::*;

const PLATFORM: &str = r#"
{kind: v1beta1.ComponentDefinition, name: web, namespace: oam-system, spec: {
  workload: {definition: {apiVersion: apps/v1, kind: Deployment}},
  schematic: {cue: {template: "parameter: {\nimage: string\n// +immutable\nzone?: string\ndisk?: {\n// +immutable\nclass: string\nsize: int}}"}}}},
{kind: v1beta1.ComponentDefinition, name: any, namespace: oam-system, spec: {workload: {}, schematic: {cue: {template: "output: {}"}}}},
{kind: v1beta1.TraitDefinition, name: scaler, namespace: oam-system, spec: {appliesToWorkloads: [deployments.apps], conflictsWith: [hpa],
  schematic: {cue: {template: "parameter: replicas: int"}}}},
{kind: v1beta1.TraitDefinition, name: hpa, namespace: oam-system, spec: {schematic: {cue: {template: "parameter: {}"}}}},
{kind: v1beta1.TraitDefinition, name: cron, namespace: oam-system, spec: {appliesToWorkloads: [jobs.batch], schematic: {cue: {template: "a: 1"}}}},
{kind: v1beta1.TraitDefinition, name: door, namespace: oam-system, spec: {appliesToWorkloads: [web], schematic: {cue: {template: "a: 1"}}}},
{kind: v1beta1.PolicyDefinition, name: budget, namespace: oam-system, spec: {schematic: {cue: {template: "parameter: limit: int"}}}},
{kind: v1beta1.PolicyDefinition, name: stamp, namespace: oam-system, spec: {scope: Application, schematic: {cue: {template: "a: 1"}}}},
{kind: v1beta1.WorkflowStepDefinition, name: notify, namespace: oam-system, spec: {schematic: {cue: {template: "parameter: to: {url: string}"}}}},
{kind: v1beta1.DefinitionRevision, name: web-v1.2.0, namespace: oam-system, spec: {revision: 1, revisionHash: a, definitionType: Component,
  componentDefinition: {spec: {workload: {type: deployments.apps}, schematic: {cue: {template: "parameter: picture: string"}}}}}},
{kind: v1beta1.DefinitionRevision, name: web-v1.10.0, namespace: oam-system, spec: {revision: 2, revisionHash: b, definitionType: Component,
  componentDefinition: {spec: {workload: {type: deployments.apps}, schematic: {cue: {template: "parameter: photo: string"}}}}}},
{kind: v1beta1.DefinitionRevision, name: scaler-v1, namespace: team, spec: {revision: 1, revisionHash: c, definitionType: Trait,
  traitDefinition: {spec: {definitionRef: {name: ""}, schematic: {cue: {template: "a: 1"}}}}}}"#;

const KIND: &str = "v1beta1.Application";
const WEB: &str = "{name: a, type: web, properties: {image: x}}";

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"] = json!({key: value});
    object
}

#[test]
fn components_and_traits_fit_their_definitions() {
    let cases = [
        ("type: web, properties: {image: x}, traits: [{type: scaler, properties: {replicas: 1}}, {type: door}]", ""),
        ("type: web", "properties.image: is required"),
        ("type: web, properties: {image: 1}", "properties.image: must be a string"),
        ("type: web, properties: {image: x, zoen: a}", "misspelt properties.zoen:"),
        ("type: wep", r#"capability type: no component type "wep" is installed; did you mean "web"?"#),
        ("type: worker", r#"capability type: no component type "worker" is installed"#),
        ("type: any, traits: [{type: ingress}]", r#"capability traits[0].type: no trait "ingress" is installed"#),
        ("type: any, properties: {a: 1}, traits: [{type: cron}]", ""),
        (
            "type: any, traits: [{type: door}]",
            r#"tolerated traits[0].type: trait "door" does not apply to the workload type "any""#,
        ),
        (
            "type: web, properties: {image: x}, traits: [{type: cron}]",
            r#"tolerated traits[0].type: trait "cron" does not apply"#,
        ),
        (
            "type: any, traits: [{type: hpa}, {type: scaler, properties: {replicas: '1'}}]",
            "traits[1].type: trait \"scaler\" cannot be on the same component as \"hpa\"\ntraits[1].properties.replicas: must be an integer",
        ),
        ("type: containerizedworkloads.core.oam.dev, properties: {containers: [{name: a, image: b}]}", ""),
        ("type: web%v1.2.0, properties: {picture: x}, traits: [{type: scaler%v1}]", ""),
        ("type: web%v1.2.0, properties: {picture: 1}", "properties.picture: must be a string"),
        ("type: web%v1", r#"capability type: no DefinitionRevision holds the component type "web@v1""#),
    ];
    let cases = cases.map(|(case, expected)| (case.replace('%', "@"), expected));
    let cases: Vec<_> = cases.iter().map(|(case, expected)| (case.as_str(), *expected)).collect();
    assert_cases(&library(PLATFORM), KIND, "components: [{name: a, @}]", "spec.components[0].", &cases);
}

#[test]
fn a_costly_parameter_is_left_unchecked() {
    let costly = r#"{kind: v1beta1.ComponentDefinition, name: costly, spec: {workload: {},
        schematic: {cue: {template: 'parameter: v: =~"^(?s:.){1,1000}"'}}}}"#;
    let application =
        subject(KIND, &format!("components: [{{name: a, type: costly, properties: {{v: {}}}}}]", "x".repeat(10_000)));
    let found = lines(&review(&application, None, &library(costly), &kinds()));
    assert!(found.len() == 1 && found[0].starts_with("warning spec.components[0].properties: cannot be"), "{found:?}");
}

#[test]
fn a_configuration_does_not_see_component_definitions() {
    let cases = [("type: web", r#"capability spec.workload.type: no workload type "web" is installed"#)];
    assert_cases(&library(PLATFORM), "v1alpha2.Component", "workload: {@}", "", &cases);
}

#[test]
fn automatic_updates_take_the_highest_version_in_range() {
    let application = subject(KIND, "components: [{name: a, type: web@v1}]");
    let application = annotated(application, "app.oam.dev/autoUpdate", "true");
    let found = lines(&review(&application, None, &library(PLATFORM), &kinds()));
    assert!(found.len() == 1 && found[0].starts_with("spec.components[0].properties.photo: is required"), "{found:?}");
}

#[test]
fn policies_and_steps_fit_theirs() {
    let cases = [
        (
            "policies: [{type: topology, properties: {a: 1}}, {type: debug}, {type: stamp}, {type: budget, properties: {limit: 1}}]",
            r#"warning policies[1].type: "debug" is a policy that records
               warning policies[2].type: "stamp" is a policy with a scope, which the controller of oam-apiserver"#,
        ),
        ("policies: [{type: topology}]", "policies[0].properties: Required value"),
        ("policies: [{type: budget, properties: {}}]", "policies[0].properties.limit: is required"),
        (
            "policies: [{type: topolgy, properties: {}}]",
            r#"capability policies[0].type: no policy type "topolgy" is installed; did you mean "topology"?"#,
        ),
        (
            "workflow: {steps: [{name: g, type: step-group, subSteps: [{name: s, type: notify, properties: {to: {url: 1}}}]}]}",
            "workflow.steps[0].subSteps[0].properties.to.url: must be a string",
        ),
        (
            "workflow: {steps: [{name: s, type: apply-component, properties: {component: b}}]}",
            r#"workflow.steps[0].properties.component: this application has no component "b""#,
        ),
        (
            "workflow: {steps: [{name: s, type: suspend, dependsOn: [t]}]}",
            r#"workflow.steps[0].dependsOn[0]: this workflow has no step "t""#,
        ),
        (
            "workflow: {steps: [{name: s, type: apply-component, properties: {component: a}}, {type: suspend, dependsOn: [a]}]}",
            "",
        ),
        (
            "workflow: {steps: [{name: s, type: suspend, dependsOn: [s]}]}",
            "workflow.steps[0].dependsOn[0]: closes a cycle",
        ),
    ];
    assert_cases(&library(PLATFORM), KIND, &format!("components: [{WEB}], @"), "spec.", &cases);
}

#[test]
fn the_types_that_kubevela_reads_in_go_have_its_rules() {
    let definitions = r##"
        {kind: v1beta1.PolicyDefinition, name: garbage-collect, spec: {schematic: {cue: {template: "parameter: keep?: bool"}}}},
        {kind: v1beta1.PolicyDefinition, name: override, spec: {schematic: {cue: {template:
            "#Patch: {name?: string, type?: string, traits?: [...]}, parameter: components: [...#Patch]"}}}},
        {kind: v1beta1.WorkflowStepDefinition, name: deploy, spec: {}},
        {kind: v1beta1.ComponentDefinition, name: ref-objects, spec: {workload: {}}}"##;
    let cases = [
        ("], policies: [{type: garbage-collect, properties: {order: dependency}}]", ""),
        ("], policies: [{type: override, properties: {components: [{externalRevision: a}]}}]", ""),
        (
            "], policies: [{type: override, properties: {components: [{type: a, traits: [{type: b}]}]}}]",
            "capability policies[0].properties.components[0].type: no component type
             capability policies[0].properties.components[0].traits[0].type: no trait",
        ),
        (
            "], policies: [{name: a, type: topology, properties: {}}], workflow: {steps: [{type: deploy, properties: {policies: [a, b]}}]}",
            "reference workflow.steps[0].properties.policies[1]: neither this application nor its namespace",
        ),
        (
            "{name: a, type: ref-objects, properties: {objects: [{name: a}, {name: a, labelSelector: {}}]}}]",
            "components[0].properties.objects[1].labelSelector: Forbidden",
        ),
    ];
    assert_cases(&library(definitions), KIND, "components: [@", "spec.", &cases);
}

#[test]
fn calls_that_our_controller_does_not_make_are_named() {
    let definition = |kind: &str, name: &str, template: &str| {
        let workload = if kind == "Component" { "workload: {}," } else { "" };
        format!(
            "{{kind: v1beta1.{kind}Definition, name: {name}, spec: {{{workload} schematic: {{cue: {{template: {template:?}}}}}}}}}"
        )
    };
    let reads = "import \"vela/kube\"\na: kube.#Read";
    let definitions = [
        definition("WorkflowStep", "known", reads),
        definition("WorkflowStep", "odd", "import \"vela/op\"\na: op.#Read\nb: op.#Odd"),
        definition("Component", "reader", reads),
        definition("Component", "helmchart", reads),
        definition("Trait", "fetch", "processing: http: {}"),
    ];
    let library = library(&definitions.join(","));
    let cases = [
        ("{name: a, type: helmchart}], workflow: {steps: [{type: known}]}", ""),
        (
            "], workflow: {steps: [{type: odd}, {type: odd}]}",
            r#"warning workflow.steps[0].type: "odd" calls op.#Odd, which"#,
        ),
        (
            "{name: a, type: reader, traits: [{type: fetch}]}]",
            r#"warning components[0].type: "reader" calls kube.#Read outside a workflow step
               warning components[0].traits[0].type: "fetch" has `processing`"#,
        ),
    ];
    assert_cases(&library, KIND, "components: [@", "spec.", &cases);
}

#[test]
fn a_spec_that_is_rewritten_in_an_equivalent_form_is_not_checked_again() {
    let with = |more: &str| subject(KIND, &format!("components: [{{name: a, type: web, {more}}}]"));
    let is_checked = |old, new| !review(&with(new), Some(&with(old)), &library(PLATFORM), &kinds()).is_empty();
    assert!(!is_checked("traits: [], externalRevision: ''", ""));
    assert!(is_checked("properties: {image: ''}", "properties: {}"));
}

#[test]
fn kubevelas_own_namespace_comes_before_the_one_where_it_does_not_look() {
    let definition = |name: &str, namespace: &str| {
        let spec = format!("{{workload: {{}}, schematic: {{cue: {{template: 'parameter: in?: \"{namespace}\"'}}}}}}");
        stored(&yaml(&format!(
            "{{kind: v1beta1.ComponentDefinition, name: {name}, namespace: {namespace}, spec: {spec}}}"
        )))
    };
    let all =
        vec![definition("both", "oam-system"), definition("both", "vela-system"), definition("one", "oam-system")];
    let library = FixedLibrary::new(vec!["oam-system".into(), "vela-system".into()], all);
    let cases = [("both, properties: {in: vela-system}", ""), ("one", "warning type: its definition is in oam-system")];
    assert_cases(&library, KIND, "components: [{name: a, type: @}]", "spec.components[0].", &cases);
}

#[test]
fn an_irregular_plural_in_the_default_workload_type_is_only_a_warning() {
    let mut kinds = kinds();
    let [api_version, kind, plural] = ["example.com/v1", "Redis", "redis"].map(str::to_owned);
    kinds.add(ServedKind { api_version, kind, plural, is_namespaced: true, schema: JsonSchema::kubernetes(json!({})) });
    let written =
        subject("v1beta1.ComponentDefinition", "workload: {definition: {apiVersion: example.com/v1, kind: Redis}}");
    let found = lines(&review(&written, None, &library(""), &kinds));
    assert!(found[0].starts_with(r#"warning spec.workload.type: must be "redis.example.com""#), "{found:?}");
}

#[test]
fn components_wait_only_for_each_other() {
    let cases = [
        ("[]}, {name: b, type: any, dependsOn: [a]", ""),
        ("[b]", r#"[0].dependsOn[0]: this application has no component "b""#),
        (
            "[b]}, {name: b, type: any, dependsOn: [a]",
            "[1].dependsOn[0]: closes a cycle in which each waits for the next: a -> b -> a",
        ),
    ];
    assert_cases(
        &library(PLATFORM),
        KIND,
        "components: [{name: a, type: any, dependsOn: @}]",
        "spec.components",
        &cases,
    );
}

#[test]
fn what_the_workflow_supplies_is_not_demanded() {
    let input = |key: &str| format!("inputs: [{{from: context.name, parameterKey: '{key}'}}]");
    let step = |rest: &str| format!("}}], workflow: {{steps: [{{name: s, {rest}}}]}}");
    let patch = |of: &str| {
        format!("}}], policies: [{{type: override, properties: {{components: [{{{of}, properties: {{image: x}}}}]}}}}]")
    };
    let missing = "components[0].properties.image: is required";
    let cases = [
        (format!(", {}}}]", input("image")), ""),
        (format!(", {}}}]", input("properties.image")), ""),
        (format!(", {}}}]", input(r#"properties."image""#)), ""),
        (format!(", {}}}]", input(r#""properties"["image"]"#)), ""),
        (format!(", {}}}]", input("zone")), missing),
        (
            format!(", properties: {{image: x}}, {}}}]", input("zoen")),
            "misspelt components[0].inputs[0].parameterKey: in the properties at zoen",
        ),
        (
            format!(
                ", properties: {{image: x}}, traits: [{{type: scaler}}], {}}}]",
                input("traits[0].properties.replicas")
            ),
            "",
        ),
        (step(&format!("type: apply-component, properties: {{component: a}}, {}", input("image"))), ""),
        (step(&format!("type: notify, {}", input("to.url"))), missing),
        (patch("name: a"), ""),
        (patch("name: b"), missing),
        (patch("name: 'a|b'"), ""),
        ("}], policies: [{type: override, properties: {selector: [b]}}]".to_owned(), ""),
        ("}], policies: [{type: override, properties: {selector: [a]}}]".to_owned(), missing),
        ("}], workflow: {ref: later}".to_owned(), r#"reference workflow.ref: this namespace has no Workflow "later""#),
    ];
    let cases: Vec<_> = cases.iter().map(|(case, expected)| (case.as_str(), *expected)).collect();
    assert_cases(&library(PLATFORM), KIND, "components: [{name: a, type: web@", "spec.", &cases);
}

#[test]
fn an_immutable_parameter_keeps_the_value_that_it_has() {
    let with = |properties: &str| {
        subject(KIND, &format!("components: [{{name: a, type: web, properties: {{image: x, {properties}}}}}]"))
    };
    let library = library(PLATFORM);
    let refused = |old: &Value, new: &Value| -> Vec<String> {
        let problems = review(new, Some(old), &library, &kinds());
        problems
            .iter()
            .map(|problem| problem.diagnostic.field_text().replace("spec.components[0].properties.", ""))
            .collect()
    };
    let set = with("zone: a, disk: {class: b, size: 1}");
    assert_eq!(refused(&with(""), &set), [""; 0]);
    assert_eq!(refused(&set, &with("zone: a, disk: {class: b, size: 2}")), [""; 0]);
    assert_eq!(refused(&set, &with("zone: c, disk: {class: d, size: 1}")), ["disk.class", "zone"]);
    assert_eq!(refused(&set, &with("")), ["disk.class", "zone"]);
    assert_eq!(refused(&set, &annotated(with(""), "app.oam.dev/force-param-mutations", "true")), [""; 0]);
}

#[test]
fn a_warning_about_an_unchecked_parameter_points_inside_the_template() {
    let spec = "schematic: {cue: {template: 'parameter: a: b: context.c'}}";
    let problems = review(&subject("v1beta1.WorkflowStepDefinition", spec), None, &library(PLATFORM), &kinds());
    let warning = &problems.iter().next().unwrap().diagnostic;
    assert!(warning.message.starts_with("parameter.a.b is not checked"), "{warning}");
    assert_eq!(json!(warning.place.within), json!([{"in": "templateParameter", "path": ["a", "b"]}]));
}

#[test]
fn definitions_are_checked_against_kubevelas_rules() {
    let library = library(PLATFORM);
    let broken = "schematic: {cue: {template: 'parameter: {'}}";
    let check = |kind, cases: &[(&str, &str)]| assert_cases(&library, kind, "@", "spec.", cases);
    check("v1beta1.TraitDefinition", &[(broken, "schematic.cue.template: is not valid CUE")]);
    check("v1alpha2.TraitDefinition", &[(broken, "warning schematic.cue.template: parameter is not checked")]);
    check(
        "v1beta1.WorkflowStepDefinition",
        &[(
            "schematic: {cue: {template: 'parameter: a: context.b'}}",
            "warning schematic.cue.template: parameter.a is not checked",
        )],
    );
    check(
        "v1beta1.PolicyDefinition",
        &[
            (
                "global: true, priority: 1, scope: Application, schematic: {cue: {template: 'parameter: a: *1 | int'}}",
                "warning global: this is a global policy",
            ),
            (
                "global: true, priority: 1, scope: Application, schematic: {cue: {template: 'parameter: a: int'}}",
                "schematic.cue.template: in parameter at a: needs a default\nwarning global:",
            ),
            ("schematic: {cue: {template: 'enabled: *true | bool, config: enabled: 1 > 0'}}", ""),
            ("schematic: {cue: {template: 'enabled: true | 1'}}", "schematic.cue.template: enabled must be written as"),
        ],
    );
    check(
        "v1beta1.ComponentDefinition",
        &[
            ("workload: {type: deployments.apps}", ""),
            (
                "workload: {definition: {apiVersion: apps/v1, kind: Deploy}}",
                "warning workload.definition: the cluster serves no",
            ),
            (
                "workload: {type: autodetects.core.oam.dev, definition: {apiVersion: apps/v1, kind: Deployment}}",
                r#"workload.type: must be "deployments.apps""#,
            ),
            ("workload: {type: things.example.com}", "capability workload.type: no WorkloadDefinition"),
            (
                "workload: {type: jobs.batch, definition: {apiVersion: apps/v1, kind: Deployment}}",
                r#"workload.type: must be "deployments.apps""#,
            ),
        ],
    );
    for (template, faults) in [("a: 1", 0), ("a: 2", 1)] {
        let entry = format!(
            "{{kind: v1beta1.TraitDefinition, name: scaler, spec: {{schematic: {{cue: {{template: '{template}'}}}}}}}}"
        );
        let named = annotated(stored(&yaml(&entry)), "definitionrevision.oam.dev/name", "1");
        assert_eq!(lines(&review(&named, None, &library, &kinds())).len(), faults, "{template}");
    }
}
