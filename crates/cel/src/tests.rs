use std::fmt::{Debug, Display};
use std::sync::Arc;

use fuzz::Fuzzer;
use machinery::budget::Cancellation;
use serde_json::{Value as Json, json};

use super::*;

/// This stack is half of what tokio gives a thread, and a debug build's frames are the larger.
const STACK_BYTES: usize = 1 << 20;

fn inputs(more_variables: Vec<(String, String)>) -> Inputs {
    let workload: Json = serde_json::from_str(include_str!("case-data.json")).unwrap();
    let variables = [("w", "object.spec.workload"), ("broken", "object.missing")];
    let variables = variables.into_iter().map(|(name, source)| (name.to_owned(), source.to_owned()));
    let compiled = variables.chain(more_variables).map(|(name, source)| (name.into(), Program::compile(source)));
    Inputs {
        object: Value::from_json(&json!({"spec": {"workload": workload}})),
        variables: Arc::new(compiled.collect()),
        ..Inputs::default()
    }
}

fn run(inputs: &Inputs, source: &str, budget: CelBudget) -> (Result<bool>, Option<Stop>) {
    let program = Program::compile(source.to_owned());
    attempt(inputs, &[], budget, &|evaluator| evaluator.test(&program))
}

fn on_thread() -> CelBudget {
    CelBudget::blocking(Cancellation::default())
}

fn test_with(variables: Vec<(String, String)>, source: &str) -> Result<bool> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, || run(&inputs(variables), source, on_thread()).0).unwrap().join().unwrap()
    })
}

fn test(source: &str) -> Result<bool> {
    test_with(Vec::new(), source)
}

#[track_caller]
fn assert_fails(result: Result<impl Debug, impl Display>, wanted: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.rsplit("resulted in error").next().unwrap().contains(wanted), "{error}");
}

/// `v0` is `first`, and each later variable is `step` with `#` standing for the one before.
fn chain(first: &str, step: &str, length: usize) -> Vec<(String, String)> {
    let later =
        (1..=length).map(|index| (format!("v{index}"), step.replace('#', &format!("variables.v{}", index - 1))));
    [("v0".to_owned(), first.to_owned())].into_iter().chain(later).collect()
}

fn cases() -> impl Iterator<Item = &'static str> {
    include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

#[test]
fn the_cases_shared_with_kube_apiserver_hold() {
    let holds = |case: &&str| match case.split_once(" => ") {
        Some((source, wanted)) => test(source).is_err_and(|error| error.to_string().contains(wanted)),
        None => test(case) == Ok(true),
    };
    let failed: Vec<_> = cases().filter(|case| !holds(case)).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

/// kube-apiserver 1.34 evaluates these functions, but lets no new policy use them.
#[test]
fn the_newest_list_functions_work() {
    for source in [
        "[3, 1, 2].sort() == [1, 2, 3] && ['bb', 'a'].sortBy(s, size(s)) == ['a', 'bb'] && [1, 2].reverse() == [2, 1]",
        "[1, 1, 2].distinct() == [1, 2] && lists.range(3).slice(1, 3) == [1, 2]",
        "[[1], [2, [3]]].flatten() == [1, 2, [3]] && [[[1]]].flatten(2) == [1]",
    ] {
        assert_eq!(test(source), Ok(true), "{source}");
    }
    assert_fails(test("[1.0, 0.0 / 0.0].sort() == []"), "no such overload");
}

/// kube-apiserver 1.34 does not know these functions, so they cannot be among the shared cases.
#[test]
fn what_kubernetes_added_up_to_1_38_works() {
    for source in [
        "[1, 2].includes(2) && ![1, 2].includes(3) && ![].includes([]) && [[1]].includes([1]) && ![1].includes([1])",
        "'ab'.includes('ab') && !'ab'.includes('a') && 1.includes(1.0) && !{'a': 1}.includes('a') && !null.includes(1)",
        "cidr('10.0.0.0/8').isMask() && !cidr('10.0.0.1/8').isMask() && cidr('::1/128').isMask()",
        "cidr('0.0.0.0/0').isMask() && !cidr('2001:db8::1/64').isMask()",
        "variables.w.labels.`app.kubernetes.io/name` == 'shop' && has(variables.w.`name`)",
        "!variables.w.?`a-b c`.hasValue() && Object{`in`: 1}.`in` == 1",
    ] {
        assert_eq!(test(source), Ok(true), "{source}");
    }
    assert_fails(test("object.`a` ()"), "unsupported syntax");
    assert_fails(test("object.`a'b`"), "invalid quoted field name");
}

#[test]
fn initializers_make_values_with_fields() {
    for source in [
        "Object.spec{a: 1, ?b: optional.none(), ?c: optional.of(2),} == Object.spec{c: 2, a: 1}",
        "Object.spec{} != Object.status{} && Object{a: 1} != {'a': 1} && !optional.ofNonZeroValue(Object{}).hasValue()",
        "[JSONPatch{op: 'add', path: '/a'}].all(patch, patch.op == 'add' && !has(patch.from))",
        "jsonpatch.escapeKey('a/~1') == 'a~1~01'",
    ] {
        assert_eq!(test(source), Ok(true), "{source}");
    }
}

#[test]
fn writing_json_is_paid_for() {
    for step in ["[#, #]", "{'a': #, 'b': #}"] {
        let program = Program::compile("variables.v40".to_owned());
        let work = |evaluator: &mut Evaluator<'_>| {
            let shared = evaluator.evaluate(&program).unwrap();
            evaluator.encode(&shared)
        };
        let (encoded, _) = attempt(&inputs(chain("1", step, 40)), &[], on_thread(), &work);
        assert_fails(encoded.map(drop), "operation cancelled");
    }
}

#[test]
fn a_failed_variable_is_named_after_those_that_use_it() {
    let error = test_with(chain("1 +", "#", 2), "variables.v2").unwrap_err();
    assert_eq!(
        error.to_string(),
        "expression 'variables.v2' resulted in error: composited variable \"v2\" fails to evaluate: composited variable \
         \"v1\" fails to evaluate: composited variable \"v0\" fails to compile: the expression ends too soon"
    );
}

#[test]
fn what_is_not_supported_is_an_error_that_says_so() {
    for source in ["'a'.later() == 1", "later == 1", "google.protobuf.Int64Value{value: 1} == 1"] {
        assert_fails(test(source), "not supported");
    }
    assert_fails(test("1"), "must evaluate to bool");
}

#[test]
fn nesting_of_every_kind_is_bounded() {
    for (before, after) in [
        ("(", ")"),
        ("[", "]"),
        ("{1:", "}"),
        ("Object{a:", "}"),
        ("dyn(", ")"),
        ("[1].all(x,", ")"),
        ("1==1+1*(", ")"),
    ] {
        assert_fails(test(&format!("{}1{}", before.repeat(10_000), after.repeat(10_000))), "levels deep");
    }
    for piece in ["1+", "!", "true?1:", "object.", "[1].map(x,x)+"] {
        assert_fails(test(&format!("{}object", piece.repeat(10_000))), "levels deep");
    }
    for step in ["#", "[1].map(x, #)[0]", "[1].all(x, #)", "dyn(#)", "optional.of(1).optMap(x, #)"] {
        assert_fails(test_with(chain("true", step, 1000), "variables.v1000"), "levels deep");
    }
    let each_in_turn: Vec<_> = (0..1000).map(|index| format!("variables.v{index} != 0")).collect();
    assert_fails(test_with(chain("1", "[#]", 1000), &each_in_turn.join("&&")), "a value is nested");
    assert_eq!(test(&format!("{}0 == 240", "1+".repeat(240))), Ok(true));
    assert_eq!(test(&format!("{}true", "false||".repeat(10_000))), Ok(true));
}

#[test]
fn growth_of_every_kind_is_bounded() {
    for (first, step) in [
        ("'ab'", "# + #"),
        ("[1]", "# + #"),
        ("'ab'", "#.replace('', #)"),
        ("'ab'", "[#, #].join()"),
        ("'ab'", "'%s%s'.format([#, #])"),
        ("[1]", "[#, #].flatten()"),
        ("1", "lists.range(9223372036854775807)"),
    ] {
        assert_fails(test_with(chain(first, step, 40), "size(variables.v40) > 0"), "operation cancelled");
    }
    // Forty small lists hold 2^40 items, and each of these would visit them all.
    for source in ["# == #", "# in [#]", "#.flatten(50) == []", "'%s'.format([#]) == ''", "[#, #].distinct() == []"] {
        assert_fails(test_with(chain("1", "[#, #]", 40), &source.replace('#', "variables.v40")), "operation cancelled");
    }
    assert_fails(test("'a'.matches('(a{1000}){1000}')"), "too large");
    assert_fails(test_with(chain("'a'", "# + #", 20), "variables.v20.matches('[ab]{1000}c{1000}')"), "cost limit");
}

#[test]
fn a_spent_budget_cannot_be_outweighed() {
    assert_fails(test("lists.range(9223372036854775807) == [] || true"), "operation cancelled");
}

#[test]
fn expressions_share_the_evaluations_budget() {
    let costly = Program::compile("variables.v30 == variables.v30".into());
    let cheap = Program::compile("true".into());
    let work = |evaluator: &mut Evaluator<'_>| {
        let mut pair = || evaluator.test(&costly).or_else(|_| evaluator.test(&cheap));
        std::iter::repeat_with(&mut pair).take(5).collect::<Vec<_>>()
    };
    let (results, _) = attempt(&inputs(chain("1", "[#, #]", 30)), &[], on_thread(), &work);
    assert_eq!(results[0], Ok(true));
    assert_fails(results[4].clone(), "running out of cost budget");
}

#[test]
fn long_work_leaves_the_async_thread_and_ends_when_cancelled() {
    let inputs = inputs(Vec::new());
    let long = "lists.range(100000).all(n, n >= 0)";
    assert!(matches!(run(&inputs, "1 == 1", CelBudget::inline()), (Ok(true), None)));
    assert!(matches!(run(&inputs, long, CelBudget::inline()), (Err(_), Some(Stop::NeedsThread))));
    let cancellation = Cancellation::default();
    cancellation.cancel();
    assert!(matches!(run(&inputs, long, CelBudget::blocking(cancellation)), (Err(_), Some(Stop::Cancelled))));
}

#[test]
fn finding_all_matches_costs_what_it_reads() {
    let with = |text: String, source| test_with(vec![("s".to_owned(), format!("'{text}'"))], source);
    assert_eq!(with("word ".repeat(20_000), "variables.s.findAll('[a-z]+').size() == 20000"), Ok(true));
    // Each search reads to the end for a `b`, and then settles for one `a`.
    assert_fails(with("a".repeat(100_000), "variables.s.findAll('a.*b|a').size() > 0"), "cost limit");
}

#[test]
fn a_pattern_is_compiled_once_on_a_thread_when_first_used() {
    let inputs = inputs(Vec::new());
    let source = "'first use'.matches('^first use$')";
    assert_eq!(run(&inputs, "true || 'a'.matches('(')", CelBudget::inline()).0, Ok(true));
    assert!(matches!(run(&inputs, source, CelBudget::inline()), (Err(_), Some(Stop::NeedsThread))));
    assert_eq!(run(&inputs, source, on_thread()).0, Ok(true));
    assert!(matches!(run(&inputs, source, CelBudget::inline()), (Ok(true), None)));
    let invalid = format!("lists.range(100).all(n, 'a'.matches('){}' + string(n)))", "a".repeat(2000));
    assert_fails(test(&invalid), "cost limit");
}

#[test]
fn ignoring_the_case_of_wide_classes_is_paid_for() {
    for class in [r"[\Wa]", r"[a-\x{10ffff}]", "[a-\u{10ffff}]", "[[:^alpha:]]", r"\p{Any}"] {
        assert_fails(test(&format!("'a'.matches(r'(?i){}')", class.repeat(100))), "cost limit");
    }
    assert_eq!(test(&format!("'a'.matches('(?i){}')", "[A-Z]?".repeat(100))), Ok(true));
}

#[test]
fn repetitions_that_would_overflow_the_stack_are_refused() {
    assert_eq!(test(&format!("'a'.matches('a{}')", "+".repeat(50))), Ok(true));
    assert_fails(test(&format!("'a'.matches('a{}')", "+".repeat(249))), "not supported");
}

#[test]
fn a_signed_escape_is_refused() {
    assert_fails(test(r"'\x+9' == '\t'"), "invalid string literal");
}

/// The fuzzer's tokens: the syntax of expressions and of what their functions parse, and values at the edges.
const PIECES: &str = r#"é - 9223372036854775807 -9223372036854775808 18446744073709551615u 1e999 0 1 '' ' " r' b' \ \x \0 \p
    \Q % %25 # @ . , : ? ! + * / == < && || in ( ) [ ] { } [] [: :] ^ $ null true x object variables.w has( .all(x,
    .map(x, .? timestamp( duration( url( quantity( string( int( .findAll( .indexOf( .substring( .format( ip. 9999
    ` Object{ JSONPatch{ net.IP"#;

#[test]
fn fuzz_expressions() {
    let is_slow = |case: &str| ["cost limit", r"\p{N}", "word word"].iter().any(|mark| case.contains(mark));
    let seeds = cases().filter(|case| !is_slow(case)).filter_map(|case| case.split(" => ").next());
    let inputs = inputs(Vec::new());
    Fuzzer::new(seeds, PIECES).short_run(1500).text(move |source| run(&inputs, source, on_thread()).0.is_ok());
}

/// Each law must hold or fail with an error, for any text. A missing overload would be a mistake in the law itself.
#[test]
fn fuzz_library_parsers() {
    let laws = [
        "timestamp(string(timestamp(params))) == timestamp(params)",
        "duration(params) + timestamp(0) - timestamp(0) == duration(params)",
        "quantity(params).sub(quantity(params)).sign() == (isQuantity(params) ? 0 : 1)",
        "semver(params).compareTo(semver(params, true)) == 0",
        "ip(string(ip(params))) == ip(params)",
        "cidr(params).masked().containsIP(cidr(params).ip())",
        "url(params).getHost().endsWith(url(params).getPort()) && url(params).getQuery().size() <= params.size()",
        "'aé1 b'.findAll(params).all(found, 'aé1 b'.contains(found) && 'aé1 b'.matches(params))",
        "params.format([1, 'a', 2.5, [b'x'.size()]]).size() <= params.size() + 1000",
        "format.date().validate(params).hasValue() || timestamp(params + 'T00:00:00Z').getHours() == 0",
    ];
    let laws = laws.map(|law| Program::compile(law.to_owned()));
    let seeds = "9999-12-31T23:59:59.5+01:00 2024-02-29 -1h2.5m3µs 1.5Gi 1.2.3-a.1+b fe80::1 10.1.2.3/8 \
        https://u:p@[fe80::1%25e]:80/a%20b?k=1&k=2#f (?i)[[:alpha:]\\d-]+\\Qa\\E|\\x{e9}{1,2} %d%s%.3f%s";
    Fuzzer::new(seeds.split(' '), PIECES).short_run(300).text(move |text| {
        let inputs = Inputs { params: Value::string(text), ..Inputs::default() };
        let holds = |law: &&Program| {
            let (result, _) = attempt(&inputs, &[], on_thread(), &|evaluator| evaluator.test(law));
            assert!(result != Ok(false), "{}", law.source);
            assert!(!result.as_ref().is_err_and(|why| why.to_string().contains("no such overload")), "{result:?}");
            result.is_ok()
        };
        laws.iter().filter(holds).count() > 1
    });
}
