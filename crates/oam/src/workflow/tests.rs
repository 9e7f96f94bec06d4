use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::tests::yaml;

/// Runs a template, and returns each call as its path and its parameters.
fn run(text: &str, answer: impl Fn(&Call) -> Value) -> Result<(Vec<String>, StepTemplate), StepError> {
    let mut template = StepTemplate::new(text, json!({"name": "a"}), Arc::new(json!({"namespace": "team"})))?;
    let mut calls = Vec::new();
    while let Some(call) = template.next_call()? {
        calls.push(format!("{} {}", call.path, call.parameters));
        let results = answer(&call);
        template.answer(call, results);
    }
    Ok((calls, template))
}

#[test]
fn an_answer_reveals_further_calls() {
    let text = r#"
        import ("vela/kube"
        "vela/builtin")
        output: kube.#Read & {$params: value: metadata: name: parameter.name}
        then: {
            if output.$returns.err != _|_ { fail: builtin.#Fail & {$params: message: output.$returns.err} }
            if output.$returns.value.size > 1 { _say: builtin.#Message & {$params: message: "\(output.$returns.value.size)"} }
        }
        wait: builtin.#ConditionalWait & {$params: continue: output.$returns.value.status.ready}"#;
    let (calls, mut template) = run(text, |_| json!({"value": {"size": 2}})).unwrap();
    assert_eq!(calls, [r#"output {"value":{"metadata":{"name":"a"}}}"#, r#"then._say {"message":"2"}"#, "wait {}"]);
    assert_eq!(template.output("output.value.size + 1").unwrap(), 3);
    assert_eq!(template.output("import \"strings\"\nstrings.ToUpper(context.namespace)").unwrap(), "TEAM");
    assert!(template.output("output.value.absent").is_err());
}

#[test]
fn answers_keep_the_calls_in_their_written_order() {
    let text = r#"
        import "vela/kube"
        z: kube.#Read & {$params: {}}
        m: {y: kube.#Read & {$params: {}}, c: kube.#Read & {$params: {}}, b: kube.#Read & {$params: {}}}
        a: kube.#Read & {$params: {}}"#;
    assert_eq!(run(text, |_| json!({"err": ""})).unwrap().0, ["z {}", "m.y {}", "m.c {}", "m.b {}", "a {}"]);
}

#[test]
fn the_older_form_has_flat_fields_and_step_attributes() {
    let text = r#"
        import "vela/op"
        all: op.#Steps & {
            second: op.#Message & {message: first.value.uid} @step(2)
            first: op.#Apply & {value: cpu: "0.5"} @step(1)
        }
        list: [for name in ["x"] {op.#Log & {data: name}}]"#;
    let answer = |call: &Call| {
        if call.operation == Operation::Apply { json!({"value": {"cpu": "500m", "uid": "u"}}) } else { Value::Null }
    };
    let expected = [r#"all.first {"value":{"cpu":"0.5"}}"#, r#"all.second {"message":"u"}"#, r#"list[0] {"data":"x"}"#];
    assert_eq!(run(text, answer).unwrap().0, expected);
}

#[test]
fn a_call_is_never_passed_over() {
    for (text, words) in [
        ("import \"vela/op\"\na: op.#ShareCloudResource & {}", "calls op.#ShareCloudResource"),
        (r#"a: {#provider: "mine", #do: "it"}"#, "calls mine.it"),
        ("import \"vela/kube\"\na: kube.#Apply & {$params: value: name: string}", "name"),
        ("import \"vela/kube\"\na: {if parameter.name > 1 {b: kube.#Apply}}", ">"),
        ("parameter: name: int", "name"),
    ] {
        let error = run(text, |_| Value::Null).err().unwrap_or_else(|| panic!("{text} runs")).to_string();
        assert!(error.contains(words), "{text}: {error}");
    }
    assert_eq!(unsupported_calls("import \"vela/op\"\na: op.#Steps & {b: op.#Apply, c: op.#Other}"), ["op.#Other"]);
}

#[test]
fn a_patch_follows_its_comments() {
    let text = "import \"vela/kube\"\na: kube.#Patch & {$params: patch: {\n// +patchKey=name\nlist: [{name: \"b\"}]}}";
    let mut template = StepTemplate::new(text, Value::Null, Arc::default()).unwrap();
    let call = template.next_call().unwrap().unwrap();
    let patched = template.patched(&call, &[], json!({"list": [{"name": "a"}]})).unwrap();
    assert_eq!(patched, json!({"list": [{"name": "a"}, {"name": "b"}]}));
}

#[test]
fn steps_are_generated_from_policies_before_components() {
    let names = |spec: &str| {
        let workflow = Workflow::of_application(
            &yaml(&format!("{{spec: {{components: [{{name: a, dependsOn: [b]}}], {spec}}}}}")),
            None,
        );
        Vec::from_iter(
            workflow.steps.iter().map(|step| format!("{} {}{:?}", step.name, step.properties, step.depends_on)),
        )
    };
    assert_eq!(names("policies: []"), [r#"a {"component":"a"}["b"]"#]);
    assert_eq!(names("policies: [{name: o, type: override}]"), [r#"deploy {"policies":["o"]}[]"#]);
    assert_eq!(
        names("policies: [{name: t, type: topology}, {name: o, type: override}]"),
        [r#"deploy-t {"policies":["o","t"]}[]"#]
    );
    assert_eq!(parse_variables("a: b: 1\nc: \"d\"").unwrap(), json!({"a": {"b": 1}, "c": "d"}));
    assert_eq!(parse_variables("").unwrap(), json!({}));
}
