//! Whole applications.

use super::*;

const OLDER: &str = "v1alpha1.ApplicationConfiguration";
const NEWER: &str = "v1alpha2.ApplicationConfiguration";
const VARIABLES: &str = "variables: [{name: host, value: a.example}, {name: count, value: '3'}]";
const INSTANCE: &str = "spec.components[0].";

#[test]
fn parameters_are_declared_given_and_of_their_type() {
    let cases = [
        ("componentName: web", ""),
        ("name: web, parameterValues: [{name: port, value: '80'}, {name: message, value: '[fromVariable(host)]'}]", ""),
        ("name: wbe", r#"reference name: no Component or ComponentSchematic "wbe" exists; did you mean "web"?"#),
        (
            "name: web, parameterValues: [{name: mesage, value: a}]",
            r#"misspelt parameterValues[0].name: component "web" has no parameter "mesage"; did you mean "message"?"#,
        ),
        (
            "name: web, parameterValues: [{name: port, value: '[fromVariable(host)]'}]",
            r#"parameterValues[0].value: from variable "host": parameter "port" must be of type integer, not "a.example""#,
        ),
        ("name: web, parameterValues: [{name: port, fromParam: count}]", ""),
        (
            "name: web, parameterValues: [{name: port, fromParam: cont}]",
            "parameterValues[0].fromParam: no parameter or variable",
        ),
        (
            "name: web, parameterValues: [{name: port, value: '[fromVariable(cont)]'}]",
            "parameterValues[0].value: no variable",
        ),
        ("name: baskets, parameterValues: [{name: owner, value: a}, {name: size, value: '5'}]", ""),
        (
            "name: baskets",
            "parameterValues: component \"baskets\" requires a value for the parameter \"owner\"
             parameterValues: as the setting \"megabytes\", from the parameter \"size\": is required",
        ),
        (
            "name: baskets, parameterValues: [{name: owner, value: a}, {name: size, value: big}]",
            r#"parameterValues[1].value: as the setting "megabytes", from the parameter "size": must be an integer"#,
        ),
        (
            "name: api, parameterValues: [{name: replicas, value: '[fromVariable(host)]'}]",
            r#"parameterValues[0].value: from variable "host", in the workload at spec.replicas: must be an integer"#,
        ),
        ("name: api, parameterValues: [{name: replicas, value: '[fromVariable(count)]'}]", ""),
        (
            "name: api, parameterValues: [{name: image, value: 5}]",
            "parameterValues[0].value: in the workload at spec.containers[0].image: must be a string",
        ),
    ];
    for kind in [OLDER, NEWER] {
        assert_cases(
            &library(""),
            kind,
            &format!("{VARIABLES}, components: [{{instanceName: a, @}}]"),
            INSTANCE,
            &cases,
        );
    }
}

#[test]
fn a_fault_inside_a_component_is_reported_where_it_is_used() {
    let library = library(
        "{kind: v1alpha2.Component, name: typo, spec: {workload: {type: stateless, spec: {containers: [], replcas: 1}}}},
         {kind: v1alpha1.ComponentSchematic, name: orphan, spec: {workloadType: a.io/v1.A}}",
    );
    let cases = [
        ("componentName: typo", r#"warning componentName: in component "typo" at spec.workload.spec.replcas: unknown"#),
        (
            "componentName: orphan",
            r#"capability componentName: in component "orphan" at spec.workloadType: no workload type"#,
        ),
        ("revisionName: orphan-v1", r#"reference revisionName: no revision "orphan-v1" exists"#),
        ("revisionName: gone-v1", r#"reference revisionName: no Component or ComponentSchematic "gone""#),
    ];
    assert_cases(&library, NEWER, "components: [{@}]", INSTANCE, &cases);
}

#[test]
fn trait_properties_fit_their_schema_in_each_dialect() {
    let cases = [
        ("name: ingress, properties: {hostname: '[fromVariable(host)]'}", ""),
        ("name: ingress, parameterValues: [{name: hostname, value: a}, {name: servicePort, value: '80'}]", ""),
        ("name: ingress, properties: [{name: hostname, fromParam: message}]", ""),
        ("name: ingress, properties: [{name: hostname, from: {component: a, fieldPath: .status.host}}]", ""),
        ("name: anything, properties: {a: {b: 1}}", ""),
        ("name: canary, properties: {weight: 1}", ""),
        ("name: ingres", r#"capability name: no trait "ingres" is installed; did you mean "ingress"?"#),
        ("name: secret-sauc", r#"capability name: no trait "secret-sauc" is installed; known names: "canary""#),
        ("name: ingress", "properties.hostname: is required"),
        ("name: canary, properties: {weight: a}", "properties.weight: must be an integer"),
        ("name: manual-scaler, properties: {replicaCount: '3'}", "properties.replicaCount: must be an integer"),
        (
            "name: manual-scaler, properties: [{name: replicaCount, value: -1}]",
            "properties[0].value: must be at least 0",
        ),
        (
            "name: ingress, parameterValues: [{name: hostname, value: a}, {name: service_port, value: 1}]",
            r#"misspelt parameterValues[1].name: unknown field "service_port"; did you mean "servicePort"?"#,
        ),
        ("name: route, properties: {rules: [{host: '[fromVariable(host)]', weight: '[fromVariable(count)]'}]}", ""),
        (
            "name: route, properties: {rules: [{weight: '[fromVariable(host)]'}]}",
            r#"properties.rules[0].weight: from variable "host": must be an integer"#,
        ),
        (
            "name: route, properties: {rules: [{hots: '[fromVariable(host)]'}]}",
            "misspelt properties.rules[0].hots: unknown",
        ),
        (
            "name: route, properties: [{name: rules, value: [{weight: '[fromVaraible(count)]'}]}]",
            r#"properties[0].value[0].weight: "[fromVaraible(count)]" does not refer to a variable; did you mean "[fromVariable(count)]"?"#,
        ),
        (
            "name: anything, properties: {a: [fromVariable(host)]}",
            r#"properties.a[0]: "fromVariable(host)" does not refer to a variable; did you mean "[fromVariable(host)]", in quotes?"#,
        ),
        (
            "name: anything, properties: {a: '[fromVariable(hots)]'}",
            r#"properties.a: no variable "hots" is in spec.variables; did you mean "host"?"#,
        ),
    ];
    let template =
        |entry: &str| format!("{VARIABLES}, components: [{{componentName: web, instanceName: a, traits: [{entry}]}}]");
    assert_cases(&library(""), OLDER, &template("{@}"), "spec.components[0].traits[0].", &cases);
    assert_cases(&library(""), NEWER, &template("{trait: {@}}"), "spec.components[0].traits[0].trait.", &cases);
}

#[test]
fn an_embedded_trait_fits_its_kind_but_for_what_is_filled_in() {
    let canary = |spec: &str, rest: &str| {
        format!("trait: {{apiVersion: example.com/v1, kind: Canary, spec: {{{spec}}}}}, {rest}")
    };
    let input = |path: &str| format!("dataInputs: [{{valueFrom: {{dataOutputName: out}}, toFieldPaths: [{path}]}}]");
    let cases = [
        ("trait: {apiVersion: core.oam.dev/v1alpha2, kind: ManualScalerTrait, spec: {replicaCount: 1}}", ""),
        ("trait: {apiVersion: example.com/v1, kind: Canary}", "trait.spec.weight: is required"),
        (&canary("weight: '[fromVariable(count)]'", ""), ""),
        (&canary("", ""), "trait.spec.weight: is required"),
        (&canary("", &input("spec.weight")), ""),
        (&format!("trait: {{name: canary}}, {}", input("spec.weight")), ""),
        (
            &canary("weight: 1", &input("spec.wieght")),
            "misspelt dataInputs[0].toFieldPaths[0]: in the trait at spec.wieght",
        ),
        (
            &canary("weight: 1", &input("spec.weight.a")),
            r#"dataInputs[0].toFieldPaths[0]: "spec.weight.a" cannot be set"#,
        ),
    ];
    let template = format!("{VARIABLES}, components: [{{name: api, dataOutputs: [{{name: out}}], traits: [{{@}}]}}]");
    assert_cases(&library(""), NEWER, &template, "spec.components[0].traits[0].", &cases);
}

#[test]
fn a_trait_applies_to_workloads_in_every_form() {
    let rules = [
        ("'*'", [true, true]),
        ("'*.apps'", [true, false]),
        ("'*.core.oam.dev'", [false, true]),
        ("deployments.apps", [true, false]),
        ("statefulsets.apps", [false, false]),
        ("stateless", [true, false]),
        ("server", [false, true]),
        ("apps/v1.Deployment", [true, false]),
        ("apps/v2.Deployment", [false, false]),
        ("core.oam.dev/v1alpha1.Server", [false, true]),
    ];
    for (rule, verdicts) in rules {
        let library = library(&format!(
            "{{kind: v1alpha2.TraitDefinition, name: canary, spec: {{definitionRef: {{name: canaries.example.com}},
                workloadRefPath: spec.target, appliesToWorkloads: [{rule}]}}}}"
        ));
        let expected = verdicts
            .map(|applies| if applies { "" } else { r#"name: trait "canary" does not apply to the workload type"# });
        let template = "components: [{name: @, traits: [{trait: {name: canary, properties: {weight: 1}}}]}]";
        let cases = [("api", expected[0]), ("web", expected[1])];
        assert_cases(&library, NEWER, template, "spec.components[0].traits[0].trait.", &cases);
    }
    let cases = [(
        "api",
        r#"name: trait "volume-mounter" does not apply to the workload type "apps/v1.Deployment"; it applies to core.oam"#,
    )];
    let template = "components: [{name: @, instanceName: a, traits: [{name: volume-mounter, properties: {volumeName: a, storageClass: b}}]}]";
    assert_cases(&library(""), OLDER, template, "spec.components[0].traits[0].", &cases);
}

#[test]
fn conflicting_traits_are_refused_in_either_order() {
    let canary = "{trait: {apiVersion: example.com/v1, kind: Canary, spec: {weight: 1}}}";
    let scaler = "{trait: {name: scaler, properties: {replicaCount: 1}}}";
    let rules = ["'*'", "'*.example.com'", "canaries.example.com", "canary", "'labelSelector:family=rollout'"];
    let harmless = ["'*.apps'", "ingress", "scaler", "'labelSelector:family=other'"];
    for rule in rules.iter().chain(&harmless) {
        let library = library(&format!(
            "{{kind: v1alpha2.TraitDefinition, name: scaler, spec: {{definitionRef: {{name: manualscalertraits.core.oam.dev}},
                conflictsWith: [{rule}]}}}}"
        ));
        let expected = ["name: trait \"scaler\" cannot be", "kind: trait \"canary\" cannot be"];
        let expected = expected.map(|text| if rules.contains(rule) { text } else { "" });
        let cases = [
            (&*format!("{canary}, {scaler}"), expected[0]),
            (&format!("{scaler}, {canary}"), expected[1]),
            (scaler, ""),
        ];
        assert_cases(
            &library,
            NEWER,
            "components: [{name: api, traits: [@]}]",
            "spec.components[0].traits[1].trait.",
            &cases,
        );
    }
}

#[test]
fn scopes_resolve_and_overlap_only_if_they_may() {
    let cases = [
        (
            "type: core.oam.dev/v1.NetworkScope, properties: [{name: network-id, value: '[fromVariable(host)]'}]",
            "warning properties[0].name: has no effect",
        ),
        ("type: core.oam.dev/v1alpha1.Netwrok", "capability type: no scope type"),
        ("type: resources.oam.dev/v1.ResourceQuotaScope, properties: {CPU: '1.5'}", "properties.Memory: is required"),
        (
            "type: core.oam.dev/v1alpha1.Health, properties: {probe-timeout: soon}",
            "properties.probe-timeout: must be an integer",
        ),
        ("type: core.oam.dev/v1alpha2.HealthScope, properties: {probe-timeout: 1}", ""),
    ];
    assert_cases(&library(""), OLDER, &format!("{VARIABLES}, scopes: [{{name: a, @}}]"), "spec.scopes[0].", &cases);

    let health =
        |name: &str| format!("{{scopeRef: {{apiVersion: core.oam.dev/v1alpha2, kind: HealthScope, name: {name}}}}}");
    let cases = [
        ("applicationScopes: [vpc, private, well, fit]", ""),
        ("applicationScopes: [subject]", ""),
        (
            "scopes: [{scopeRef: {apiVersion: core.oam.dev/v1alpha2, kind: HealthScopes, name: a}}]",
            "capability scopes[0].scopeRef.kind: no Scope",
        ),
        ("applicationScopes: [vcp]", r#"reference applicationScopes[0]: no scope "vcp" exists"#),
        (
            "applicationScopes: [own, vpc]",
            r#"applicationScopes[1]: the instance cannot join "private" as well as "own""#,
        ),
        (&format!("scopes: [{}]", health("vitals")), ""),
        (
            &format!("scopes: [{}]", health("vital")),
            r#"reference scopes[0].scopeRef.name: no HealthScope "vital" exists in this namespace; did you mean "vitals"?"#,
        ),
        (
            "scopes: [{scopeRef: {apiVersion: a.io/v1, kind: Zone, name: a}}]",
            "capability scopes[0].scopeRef.kind: no ScopeDefinition",
        ),
    ];
    let template = "components: [{name: web, @}], scopes: [{name: own, type: core.oam.dev/v1.Network},
        {name: well, type: core.oam.dev/v1.Health}, {name: fit, type: core.oam.dev/v1.Health}]";
    assert_cases(&library(""), NEWER, template, INSTANCE, &cases);
}

#[test]
fn instances_have_unique_names_and_wait_in_no_cycle() {
    let gives = |name: &str| format!("dataOutputs: [{{name: {name}}}]");
    let takes = |name: &str| format!("dataInputs: [{{valueFrom: {{dataOutputName: {name}}}}}]");
    let cases = [
        ("{name: web}, {name: web, instanceName: b, dependencies: [web]}", ""),
        ("{name: web}, {name: web}", r#"[1].name: spec.components[0] also goes by the name "web""#),
        ("{name: web}, {name: api, instanceName: web}", "[1].instanceName: spec.components[0] also"),
        (
            "{name: web, dependencies: [apu]}, {name: api}",
            r#"[0].dependencies[0]: this configuration has no instance "apu"; did you mean "api"?"#,
        ),
        (
            "{name: web, dependencies: [web]}",
            "[0].dependencies[0]: closes a cycle in which each waits for the next: web -> web",
        ),
        (
            &format!("{{name: web, {}}}", takes("a")),
            "[0].dataInputs[0].valueFrom.dataOutputName: this configuration has no data output",
        ),
        (&format!("{{name: web, {}, traits: [{{trait: {{name: anything}}, {}}}]}}", takes("a"), gives("a")), ""),
        (
            &format!("{{name: web, dependencies: [api], {}}}, {{name: api, {}}}", gives("a"), takes("a")),
            "[1].dataInputs[0].valueFrom.dataOutputName: closes a cycle in which each waits for the next: web -> api -> web",
        ),
        (
            "{name: web, parameterValues: [{name: port, from: {component: api, fieldPath: a}}]}, {name: api, dependencies: [web]}",
            "[1].dependencies[0]: closes a cycle",
        ),
    ];
    assert_cases(&library(""), NEWER, "components: [@]", "spec.components", &cases);
}

#[test]
fn the_resolved_configuration_has_typed_values_and_defaults() {
    let configuration = subject(
        NEWER,
        &format!(
            "{VARIABLES}, components: [
            {{name: api, dataOutputs: [{{name: a}}], parameterValues: [{{name: replicas, value: '[fromVariable(count)]'}}]}},
            {{name: api, instanceName: b, dataInputs: [{{valueFrom: {{dataOutputName: a}}, toFieldPaths: [metadata.labels.a]}}]}},
            {{name: baskets, parameterValues: [{{name: owner, value: a}}, {{name: size, value: '5'}}]}},
            {{name: web, traits: [{{trait: {{name: ingress, properties: [{{name: hostname, value: '[fromVariable(host)]'}}]}}}}]}}]"
        ),
    );
    let (application, problems) =
        resolve(&configuration, &library(""), &kinds(), &mut Budget::new(FULL_BUDGET)).unwrap();
    assert_eq!(lines(&problems), [""; 0]);
    let workload = |index: usize| application.instances[index].workload.as_ref().unwrap().content.value();
    assert_eq!(workload(0)["spec"]["replicas"], 3);
    assert_eq!(workload(1), &yaml("{apiVersion: apps/v1, kind: Deployment, spec: {containers: [{name: api}]}}"));
    assert_eq!(workload(2), &json!({"megabytes": 5, "policy": "lru"}));
    let web = &application.instances[3];
    assert_eq!(Value::from(web.parameters.known.clone()), json!({"message": "hello"}));
    assert_eq!(*web.traits[0].content.value(), json!({"hostname": "a.example", "path": "/", "servicePort": 80}));
}

#[test]
fn work_that_would_not_end_is_refused() {
    let link = |index: usize| json!({"$ref": format!("#/definitions/{index}")});
    let chain: Value =
        (0..60).map(|index| (index.to_string(), json!({"allOf": [link(index + 1), link(index + 1)]}))).collect();
    let mut schema = json!({"allOf": [link(0)], "definitions": chain});
    schema["definitions"]["60"] = json!({"type": "object"});
    for schema in [schema, json!({"$ref": "#"})] {
        let heavy = json!({"kind": "v1alpha1.Trait", "name": "heavy", "spec": {"properties": schema.to_string()}});
        let library = library(&heavy.to_string());
        assert!(
            lines(&review(&stored(&heavy), None, &library, &kinds()))[0].starts_with("warning spec: the schema takes")
        );
        let cases = [("heavy", "traits[0].trait.properties: cannot be checked")];
        assert_cases(&library, NEWER, "components: [{name: web, traits: [{trait: {name: @}}]}]", INSTANCE, &cases);
    }

    let template = format!(
        "variables: [{{name: big, value: {}}}], components: [{{name: web, traits: [{{trait: {{name: anything, properties: {{a: [@]}}}}}}]}}]",
        "a".repeat(50_000)
    );
    let copies = |count| "'[fromVariable(big)]', ".repeat(count);
    assert_cases(
        &library(""),
        NEWER,
        &template,
        "",
        &[(&copies(10), ""), (&copies(1000), "spec: checking this takes more work")],
    );
}

#[test]
fn only_the_latest_revision_is_known() {
    let mut component = library("").get("Component", "team", "api").unwrap();
    component["status"] = json!({"latestRevision": {"name": "api-v2"}});
    let definition = library("").get("WorkloadDefinition", "team", "stateless").unwrap();
    let cases = [
        ("api-v1", "warning revisionName: this is not the latest revision"),
        ("api-v2", "undeclared parameterValues[0].name"),
        ("api-v3", r#"reference revisionName: no revision "api-v3" exists; the latest is "api-v2""#),
    ];
    let template = "components: [{revisionName: @, parameterValues: [{name: a, value: 1}]}]";
    assert_cases(&FixedLibrary::new(vec![], [component, definition]), NEWER, template, INSTANCE, &cases);
}

#[test]
fn a_value_that_comes_later_excuses_only_itself() {
    let schema = json!({"properties": {"a": {}, "b": {}, "c": {"enum": [1]}}, "additionalProperties": false, "not": {"required": ["a", "b"]}});
    let library = library(
        &json!({"kind": "v1alpha1.Trait", "name": "closed", "spec": {"properties": schema.to_string()}}).to_string(),
    );
    let later = |name: &str| format!("{{name: {name}, from: {{component: web, fieldPath: a}}}}");
    let cases = [
        (&*later("c"), ""),
        (&later("d"), "properties[0]."),
        (&format!("{}, {{name: a, value: 1}}, {{name: b, value: 1}}", later("c")), "properties: "),
    ];
    let template = "components: [{name: web, traits: [{trait: {name: closed, properties: [@]}}]}]";
    assert_cases(&library, NEWER, template, "spec.components[0].traits[0].trait.", &cases);
}

#[test]
fn copied_paths_and_loops_over_them_are_paid_for() {
    let is_refused = |library: &FixedLibrary, spec: Value| {
        let configuration = stored(&json!({"kind": NEWER, "name": "a", "spec": spec}));
        try_review(&configuration, None, library, &kinds(), &mut Budget::new(FULL_BUDGET / 10)).is_err()
    };
    let long =
        json!({"definitionRef": {"name": "canaries.example.com"}, "workloadRefPath": "a.".repeat(100_000) + "a"});
    let definition = json!({"kind": "v1alpha2.TraitDefinition", "name": "canary", "spec": long});
    let instance = json!({"name": "web", "traits": vec![json!({"trait": {"name": "canary"}}); 10]});
    assert!(is_refused(&library(&definition.to_string()), json!({"components": [instance]})));

    let properties = json!({"k".repeat(50_000): vec!["[fromVariable(v)]"; 100]});
    let instance = json!({"name": "web", "traits": [{"trait": {"name": "anything", "properties": properties}}]});
    assert!(is_refused(&library(""), json!({"variables": [{"name": "v", "value": 1}], "components": [instance]})));

    let paths = |name: &str| json!({"name": name, "fieldPaths": Vec::from_iter((0..1000).map(|index| format!("{name}{index}")))});
    let spec = json!({"workload": {"type": "templated"}, "parameters": [paths("p"), paths("q")]});
    let library = library(&json!({"kind": "v1alpha2.Component", "name": "wide", "spec": spec}).to_string());
    let values = json!([{"name": "p", "from": {"component": "b", "fieldPath": "a"}}, {"name": "q", "value": 1}]);
    assert!(is_refused(&library, json!({"components": [{"name": "wide", "parameterValues": values}]})));
}

#[test]
fn a_fault_inside_a_workload_reaches_the_status_with_its_inner_path() {
    let library = library(
        "{kind: v1alpha2.Component, name: scaled, spec: {parameters: [{name: count, fieldPaths: [spec.replicas]}],
          workload: {apiVersion: apps/v1, kind: Deployment, spec: {containers: []}}}}",
    );
    let spec = "components: [{componentName: scaled, parameterValues: [{name: count, value: many}]}]";
    let mut faults = machinery::field::Faults::default();
    review(&subject("v1alpha2.ApplicationConfiguration", spec), None, &library, &kinds())
        .into_faults(Strictness::Usual, &mut faults);
    let causes: Vec<_> = faults.into_vec().into_iter().map(machinery::status::StatusCause::from).collect();
    let expected = json!([{
        "reason": "FieldValueTypeInvalid",
        "field": "spec.components[0].parameterValues[0].value",
        "message": "in the workload at spec.replicas: must be an integer, not the string \"many\"",
        "within": [{"in": "workload", "path": ["spec", "replicas"]}],
    }]);
    assert_eq!(json!(causes), expected);
}
