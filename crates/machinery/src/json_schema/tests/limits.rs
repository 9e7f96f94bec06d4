//! Schemas and values that are built to take long, or to overflow the stack.

use super::*;
use crate::decode::MAX_DEPTH;

fn is_exhausted(schema: &Value, value: &Value, steps: u64) -> bool {
    JsonSchema::draft7(schema.clone()).check(value, &[], &mut Budget::new(steps)).is_err()
}

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn chain(links: usize, wrap: impl Fn(Value) -> Value, end: Value) -> Value {
    let link = |index: usize| (index.to_string(), wrap(json!({"$ref": format!("#/definitions/{}", index + 1)})));
    let definitions: Value = (0..links).map(link).chain([(links.to_string(), end)]).collect();
    json!({"$ref": "#/definitions/0", "definitions": definitions})
}

#[test]
fn exponential_schemas_exhaust_the_budget() {
    for (keyword, end) in [("allOf", true), ("anyOf", false), ("oneOf", false)] {
        assert!(is_exhausted(&chain(120, |next| json!({keyword: [next, next]}), end.into()), &json!(1), 100_000));
    }
}

#[test]
fn cycles_end_within_a_small_stack() {
    on_small_stack(|| {
        let again = json!({"$ref": "#"});
        let cycles = [
            again.clone(),
            json!({"allOf": [again]}),
            json!({"anyOf": [false, again]}),
            json!({"oneOf": [again]}),
            json!({"not": again}),
            json!({"if": again}),
            json!({"dependencies": {"a": again}}),
        ];
        for schema in cycles {
            assert!(is_exhausted(&schema, &json!({"a": 1}), u64::MAX), "{schema}");
        }
    });
}

#[test]
fn the_deepest_values_are_checked_within_a_small_stack() {
    on_small_stack(|| {
        let object = json!({"type": "object", "properties": {"a": {"$ref": "#"}}});
        let schema = json!({"anyOf": [{"type": "string", "format": "uri-template"}, {"allOf": [object]}]});
        let nest = |end: Value| (1..MAX_DEPTH).fold(end, |inner, _| json!({"a": inner}));
        let schema = JsonSchema::draft7(schema);
        for (end, expected) in [(json!("{"), "Invalid"), (json!({"b": 1}), "Misspelt"), (json!(1), "WrongType")] {
            let found = findings(&schema, &nest(end), &[]);
            assert!(matches!(found.as_slice(), [only] if only.starts_with(expected)), "{found:?}");
        }
    });
}

#[test]
fn the_deepest_recursion_fits_a_small_stack() {
    on_small_stack(|| {
        // Explaining alternatives recurses through the most functions, and compiling at the end adds its own.
        let pattern = format!("b{}", "+".repeat(50));
        let end = json!({"format": "iri-reference", "pattern": pattern, "maxLength": 0});
        let nest = |next| (0..100).fold(next, |inner, _| json!({"anyOf": [inner, {"maxLength": 0}]}));
        let document = chain(5, nest, end);
        let found = JsonSchema::draft7(document).check(&json!("a"), &[], &mut Budget::new(u64::MAX)).unwrap();
        assert!(matches!(found.as_slice(), [only] if only.message.len() < 1000), "{found:?}");
    });
}

#[test]
fn work_that_grows_with_the_input_is_charged() {
    let numbers: Vec<_> = (0..20_000).collect();
    let long = json!("a".repeat(1 << 20));
    let named: Value = numbers.iter().map(|number| (format!("name{number}"), true)).collect();
    let cases = [
        (json!({"enum": numbers}), json!(-1)),
        (json!({"const": numbers}), json!(numbers)),
        (json!({"uniqueItems": true}), json!(numbers)),
        (json!({"maxLength": 1 << 20}), long.clone()),
        (json!({"format": "uri"}), long.clone()),
        (json!({"pattern": "a"}), long),
        (json!({"pattern": "(a{100}){100}"}), json!("")),
        (json!({"pattern": "(?i)\\p{Any}"}), json!("")),
        (json!({"properties": named}), json!({"nmae1": 1})),
        (json!({"properties": {"a": true}, "additionalProperties": true}), named),
    ];
    for (number, (schema, value)) in cases.iter().enumerate() {
        assert!(is_exhausted(schema, value, 10_000), "case {number}");
        assert!(!is_exhausted(schema, value, LARGE_BUDGET), "case {number}");
    }
    let supplied: Vec<_> = numbers.into_iter().map(|index| vec![Step::Index(index)]).collect();
    assert!(JsonSchema::draft7(json!({})).check(&json!([]), &supplied, &mut Budget::new(10_000)).is_err());
}

#[test]
fn a_pattern_that_would_backtrack_is_linear() {
    let found = findings(&JsonSchema::draft7(json!({"pattern": "^(a+)+$"})), &json!("a".repeat(10_000) + "b"), &[]);
    assert!(matches!(found.as_slice(), [only] if only.starts_with("Invalid") && only.len() < 300), "{found:?}");
}

#[test]
fn a_pattern_costs_each_budget_the_same_and_only_once() {
    let schema = JsonSchema::draft7(json!({"items": {"pattern": "^a{1,1000}$"}}));
    let fits = |items: usize, steps| schema.check(&json!(vec!["a"; items]), &[], &mut Budget::new(steps)).is_ok();
    assert_eq!([fits(1, 5_000), fits(1, 5_000), fits(20, 50_000), fits(20, 50_000)], [false, false, true, true]);
}

#[test]
fn patterns_beyond_what_a_budget_holds_are_still_enforced() {
    let patterns: Vec<_> = (0..20).map(|number| json!({"pattern": format!("{number}a{{25000}}")})).collect();
    let found = findings(&JsonSchema::draft7(json!({"allOf": patterns})), &json!(""), &[]);
    assert_eq!(found.len(), 20);
}

#[test]
fn ignoring_case_is_charged_when_its_flag_is_spaced_out() {
    assert!(is_exhausted(&json!({"pattern": r"(?x)( ?i)\p{Any}"}), &json!(""), 10_000));
}

#[test]
fn a_signed_escape_is_not_a_character() {
    assert_eq!(findings(&JsonSchema::draft7(json!({"pattern": r"\x+9"})), &json!("a"), &[]), [""; 0]);
}

#[test]
fn repetitions_that_would_overflow_the_stack_are_skipped() {
    on_small_stack(|| {
        let count_findings = |depth| {
            findings(&JsonSchema::draft7(json!({"pattern": format!("b{}", "+".repeat(depth))})), &json!("a"), &[]).len()
        };
        assert_eq!([50, 249].map(count_findings), [1, 0]);
    });
}
