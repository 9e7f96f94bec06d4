use serde_json::json;

use super::*;

const WORKLOAD: &str = r#"
    output: spec: {
        replicas: *1 | int
        fixed: 1
        probe: close({path: "/", port?: {number: *80 | int}})
        containers: [{name: "app", env: [{name: "A", value: "a"}]}, {name: "side"}]
    }
    outputs: service: ports: [80]"#;

fn run_all(templates: &[&str], unknown: &[Vec<Step>]) -> Result<Vec<Output>, CallError> {
    let compile = |text: &str| Arc::new(cue::Template::parse(text).unwrap().compile(&GIVEN_FIELDS).unwrap());
    let properties = Arc::new(json!({"size": 3}));
    let call = |text: &&str| Call {
        program: Some(compile(text)),
        properties: Some(properties.clone()),
        unknown,
        sees_status: false,
    };
    let context = Context {
        statuses: None,
        name: "web",
        component_type: "worker",
        shared: Arc::new(json!({"appName": "shop"})),
        own: Vec::new(),
        for_traits: Vec::new(),
        objects: Vec::new(),
        replicas: None,
    };
    run(&Vec::from_iter(templates.iter().map(call)), &context, &mut Budget::new(MAX_STEPS))
}

/// Returns one field of the workload's spec after some traits, or the error.
fn patched(field: &str, traits: &[&str]) -> Result<Json, String> {
    let outputs = run_all(&[&[WORKLOAD], traits].concat(), &[]).map_err(|error| error.cause.to_string())?;
    Ok(outputs[0].exported.value["spec"][field].clone())
}

#[test]
fn a_patch_replaces_a_default_and_conflicts_with_a_value() {
    assert_eq!(patched("replicas", &["patch: spec: other: 1", "patch: spec: replicas: parameter.size"]), Ok(json!(3)));
    assert_eq!(
        patched("fixed", &["patch: spec: fixed: 2"]),
        Err("its patch does not fit spec.fixed: conflicting values: 2 and 1".into())
    );
    assert!(patched("replicas", &["patch: spec: replicas: *2 | int"]).unwrap_err().contains("none is the default"));
    assert_eq!(patched("fixed", &["patch: spec: {\n// +patchStrategy=retainKeys\nfixed: 2}"]), Ok(json!(2)));
}

#[test]
fn a_patch_ignores_closedness_and_gets_the_defaults_of_optional_fields() {
    let probe = json!({"path": "/", "extra": 1, "port": {"number": 80}});
    assert_eq!(patched("probe", &["patch: spec: probe: {extra: 1, port: {}}"]), Ok(probe));
}

#[test]
fn lists_unify_by_position_without_a_key() {
    let containers = |patch: &str| patched("containers", &[&format!("patch: spec: containers: {patch}")]);
    assert_eq!(
        containers("[{}, {image: 1}, {name: \"new\"}]").unwrap().as_array().unwrap()[1..],
        [json!({"name": "side", "image": 1}), json!({"name": "new"})]
    );
    assert_eq!(containers("[{image: 1}, ...]").unwrap()[1], json!({"name": "side"}));
    assert_eq!(containers("[...{image: 1}]").unwrap()[1], json!({"name": "side", "image": 1}));
    assert!(containers("[{image: 1}]").unwrap_err().contains("conflicting lists"));
}

#[test]
fn a_key_matches_items_and_inner_lists_inherit_it() {
    let with = |comments: &str, list: &str| {
        patched("containers", &[&format!("{comments}\npatch: spec: containers: {list}")]).unwrap()
    };
    let patch = r#"[{name: "new"}, {name: "app", env: [{name: "B", value: "b"}]}]"#;
    let [a, b] = [json!({"name": "A", "value": "a"}), json!({"name": "B", "value": "b"})];
    let [side, new] = [json!({"name": "side"}), json!({"name": "new"})];
    assert_eq!(with("// +patchKey=name", patch), json!([{"name": "app", "env": [a, b]}, side, new]));
    assert_eq!(
        with("// +patchKey=name\n// +patchStrategy=retainKeys", patch),
        json!([{"name": "app", "env": [b]}, side, new])
    );
    assert_eq!(with("// +patchStrategy=replace", r#"[{name: "new"}]"#), json!([new]));
    assert_eq!(with("// +patchKey=name", "[]")[1], side);
    assert_eq!(with("// +patchKey=name", "[...{image: 1}]")[1]["image"], 1);
}

#[test]
fn json_patches_fix_the_defaults() {
    let merge = "// +patchStrategy=jsonMergePatch\npatch: {spec: {fixed: 2, probe: null}}";
    assert_eq!((patched("fixed", &[merge]), patched("probe", &[merge])), (Ok(json!(2)), Ok(Json::Null)));
    assert!(patched("replicas", &[merge, "patch: spec: replicas: 2"]).is_err());
    let operation = |path: &str| {
        format!("// +patchStrategy=jsonPatch\npatch: {{operations: [{{op: \"remove\", path: {path:?}}}]}}")
    };
    assert_eq!(patched("containers", &[&operation("/spec/containers/0")]), Ok(json!([{"name": "side"}])));
    assert!(patched("containers", &[&operation("/spec/typo/0")]).unwrap_err().contains("/spec/typo/0"));
}

#[test]
fn a_trait_sees_and_patches_the_earlier_objects() {
    let first = "outputs: own: {of: [context.name, context.appName, context.componentType, context.parameter.size, context.output.spec.replicas]}";
    let second = "patchOutputs: {service: ports: [80, 81], own: seen: context.outputs.service.ports, absent: a: 1}";
    let outputs = run_all(&[WORKLOAD, first, second], &[]).unwrap();
    let made = Vec::from_iter(
        outputs[1..].iter().map(|output| (output.call, output.name.as_deref().unwrap(), &output.exported.value)),
    );
    let own = json!({"of": ["web", "shop", "worker", 3, 1], "seen": [80]});
    assert_eq!(made, [(0, "service", &json!({"ports": [80, 81]})), (1, "own", &own)]);
}

#[test]
fn a_template_fails_by_its_errs_and_by_any_conflict() {
    assert_eq!(
        patched("fixed", &[r#"errs: [if true {"no such container"}, "or volume"]"#]),
        Err("no such container; or volume".into())
    );
    assert!(patched("fixed", &["errs: [], _unused: 1 & 2"]).is_err());
    assert_eq!(patched("fixed", &["errs: [], unused: string"]), Ok(json!(1)));
}

#[test]
fn an_unknown_value_stays_unknown_through_later_traits() {
    let unknown = [vec![Step::Field("size".to_owned())]];
    let traits = [
        "patch: spec: replicas: parameter.size",
        "outputs: copy: {n: context.output.spec.replicas + 1, m: context.output.spec.fixed}",
    ];
    let outputs = run_all(&[WORKLOAD, traits[0], traits[1]], &unknown).unwrap();
    assert_eq!(outputs[0].exported.value["spec"].get("replicas"), None);
    assert_eq!((&outputs[2].exported.value, outputs[2].exported.unknown.len()), (&json!({"m": 1}), 1));

    let fetched = "processing: http: url: \"http://127.0.0.1:1\", outputs: token: value: processing.output.token";
    assert_eq!(run_all(&[WORKLOAD, fetched], &[]).unwrap()[2].exported.unknown.len(), 1);
}

#[test]
fn a_patch_cannot_follow_optional_fields_without_end() {
    let chain =
        String::from_iter((0..500).map(|level| format!("let L{level} = {{a: L{}}}\n", level + 1))) + "let L500 = {}\n";
    let templates = [format!("{chain}output: items: [{{a?: L0}}]"), format!("{chain}patch: items: [...L0]")];
    let error = run_all(&[&templates[0], &templates[1]], &[]).map(drop).unwrap_err();
    assert_eq!(error.cause.kind(), FailureKind::OverBudget);
}
