//! What the evaluator does beyond CUE's own results, which `e2e/oracles/evaluator` compares with CUE.

use std::sync::Arc;

use machinery::budget::{Budget, Cancellation};
use machinery::field::Step;
use serde_json::{Value, json};

use crate::{Dialect, Exported, Failure, FailureKind, Input, Template, evaluate};

const STEPS: u64 = 400_000;

fn path(names: &[&str]) -> Vec<Step> {
    names.iter().map(|name| Step::Field((*name).to_owned())).collect()
}

/// Exports the field `out` of a template, on as small a stack as a server's thread has. `parameter.late` is unknown.
pub fn export_under(mut budget: Budget, template: &str, parameter: Value) -> Result<Exported, Failure> {
    let program = Arc::new(Template::parse(template).unwrap().compile(&["parameter"]).unwrap());
    let work = move || {
        evaluate(Dialect::KubeVela, &mut budget, |evaluator| {
            let parts =
                [evaluator.json(Arc::new(parameter), Some(7))?, evaluator.unknown_at(&path(&["late"]), "a test")?];
            evaluator.run(program, &[("parameter", evaluator.all(&parts)?)])?.field("out")?.unwrap().export()
        })
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap()
}

fn export(template: &str, parameter: Value) -> Result<Exported, Failure> {
    export_under(Budget::new(STEPS).with_bytes(32 << 20), template, parameter)
}

fn kind_of_failure(template: &str) -> FailureKind {
    export(template, json!({})).map(|exported| exported.value).unwrap_err().kind
}

#[test]
fn a_failure_is_one_line_with_its_position_and_its_input() {
    let failure = export("parameter: size: *1 | int\nout: n: parameter.size", json!({"size": "three"})).unwrap_err();
    assert_eq!(failure.to_string(), r#"parameter.size: "three" does not fit 1 | int (line 1, column 18)"#);
    assert_eq!((failure.kind, failure.input), (FailureKind::Invalid, Some(Input { source: 7, path: path(&["size"]) })));
}

#[test]
fn an_export_knows_which_input_each_value_came_from() {
    let template = r#"out: {whole: parameter.a, text: "x\(parameter.b)", fixed: 1, if parameter.b > 0 {guarded: 2}}"#;
    let exported = export(template, json!({"a": {"inner": [1]}, "b": 1})).unwrap();
    let inputs = Vec::from_iter(exported.inputs.into_iter().map(|(at, input)| (at, input.path)));
    assert_eq!(inputs, [(path(&["whole"]), path(&["a"])), (path(&["text"]), path(&["b"]))]);
}

#[test]
fn what_depends_on_an_unknown_value_is_left_out_and_causes_no_fault() {
    let template = r#"import "vela/http"
        parameter: late: string
        out: {known: 1, copy: parameter.late, inner: {a: 1, if parameter.late == "x" {b: 2}}, called: http.#Do.body}
        out: fallback: *parameter.late | "none""#;
    let exported = export(template, json!({})).unwrap();
    assert_eq!(exported.value, json!({"known": 1, "inner": {"a": 1}}));
    assert_eq!(exported.unknown, ["copy", "inner", "called", "fallback"].map(|name| path(&[name])));
}

#[test]
fn only_what_cue_refuses_too_is_certain() {
    assert_eq!(kind_of_failure("out: 1 & 2"), FailureKind::Invalid);
    assert_eq!(kind_of_failure("out: int"), FailureKind::Incomplete);
    assert_eq!(kind_of_failure("out: a: out"), FailureKind::Cycle);
    // Something unsupported must not pass for a failed alternative, or for a missing value.
    for hiding in ["time.Unix(0, 0)", "*time.Unix(0, 0) | 1", "time.Unix(0, 0) != _|_"] {
        assert_eq!(kind_of_failure(&format!("import \"time\"\nout: {hiding}")), FailureKind::Unsupported, "{hiding}");
    }
}

#[test]
fn kubevela_still_adds_and_repeats_lists() {
    assert_eq!(export("out: [1] + 2 * [2]", json!({})).unwrap().value, json!([1, 2, 2]));
}

#[test]
fn growth_is_bounded_in_steps_bytes_and_depth() {
    let chain = |count: usize, link: &str| {
        let links = (0..count).map(|index| format!("a{index}: {}\n", link.replace('@', &format!("a{}", index + 1))));
        format!("out: a0\n{}a{count}: \"x\"", String::from_iter(links))
    };
    let doubling = ["@ + @", r#""\(@)\(@)""#, "[@, @]", "{l: @, r: @}"].map(|link| chain(40, link));
    let deep =
        ["@ + \"\"", "{n: @}", "[for x in [@] {x}][0]", "*@ | 1", "{if @ != _|_ {n: 1}}", "len([@ + \"\"][0]) * \"x\""]
            .map(|link| chain(2000, link));
    let large = [
        r#"out: "x" * 1000000000000"#.to_owned(),
        "import \"list\"\nout: list.IsSortedStrings(list.Repeat([\"x\" * 100000], 1000))".to_owned(),
        "import \"list\"\nout: list.Range(0, 1000000000000, 1)".to_owned(),
        "import \"list\"\n_l: list.Range(0, 300, 1), out: [for a in _l for b in _l for c in _l if false {a}]"
            .to_owned(),
        format!(
            "out: {}{{}}",
            String::from_iter((0..30).map(|index| format!("({{a{index}: 1}} | {{b{index}: 1}}) & ")))
        ),
    ];
    for template in doubling.iter().chain(&deep).chain(&large) {
        assert_eq!(kind_of_failure(template), FailureKind::OverBudget, "{:.80}", template);
    }
}

#[test]
fn a_cancelled_evaluation_ends() {
    let cancellation = Cancellation::default();
    cancellation.cancel();
    let budget = Budget::new(u64::MAX).with_cancellation(cancellation);
    let template = "import \"list\"\nout: list.Range(0, 1000000000000, 1)";
    assert_eq!(export_under(budget, template, json!({})).unwrap_err().kind, FailureKind::OverBudget);
}
