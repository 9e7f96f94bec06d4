use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, Stop};
use super::engine::attempt;
use super::*;

/// Half of what tokio gives a thread, and a debug build's frames are the larger.
const STACK_BYTES: usize = 1 << 20;

fn inputs(more_variables: Vec<(String, String)>) -> Inputs {
    let workload: Value = serde_json::from_str(include_str!("case-data.json")).unwrap();
    let variables = [("w", "object.spec.workload"), ("broken", "object.missing")];
    let variables = variables.into_iter().map(|(name, source)| (name.to_owned(), source.to_owned()));
    let compiled = variables.chain(more_variables).map(|(name, source)| (name.into(), Program::compile(source)));
    Inputs {
        object: Val::from_json(&json!({"spec": {"workload": workload}})),
        variables: Arc::new(compiled.collect()),
        ..Inputs::default()
    }
}

fn run(inputs: &Inputs, source: &str, budget: Budget) -> (Outcome<bool>, Option<Stop>) {
    let program = Program::compile(source.to_owned());
    attempt(inputs, &[], budget, &|evaluator| evaluator.test(&program))
}

fn on_thread() -> Budget {
    Budget::new(Some(CancellationToken::new()))
}

fn test_with(variables: Vec<(String, String)>, source: &str) -> Outcome<bool> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, || run(&inputs(variables), source, on_thread()).0).unwrap().join().unwrap()
    })
}

fn test(source: &str) -> Outcome<bool> {
    test_with(Vec::new(), source)
}

#[track_caller]
fn assert_fails(result: Outcome<bool>, wanted: &str) {
    let error = result.unwrap_err();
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
        Some((source, wanted)) => test(source).is_err_and(|error| error.contains(wanted)),
        None => test(case) == Ok(true),
    };
    let failed: Vec<_> = cases().filter(|case| !holds(case)).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

/// kube-apiserver 1.34 evaluates these, but lets no new policy use them.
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

#[test]
fn what_is_not_supported_is_an_error_that_says_so() {
    for source in ["'a'.later() == 1", "later == 1", "timestamp(0).getHours('Europe/Paris') == 1", "'%e'.format([1.0])"]
    {
        assert_fails(test(source), "not supported");
    }
    assert_fails(test("Object{a: 1} == 1"), "compilation error: unsupported syntax");
    assert_fails(test("1"), "must evaluate to bool");
}

#[test]
fn nesting_of_every_kind_is_bounded() {
    for (before, after) in [("(", ")"), ("[", "]"), ("{1:", "}"), ("dyn(", ")"), ("[1].all(x,", ")"), ("1==1+1*(", ")")]
    {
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
    let (costly, cheap) = (Program::compile("variables.v30 == variables.v30".into()), Program::compile("true".into()));
    let work = |evaluator: &mut Evaluator<'_>| {
        let mut pair = || evaluator.test(&costly).or_else(|_| evaluator.test(&cheap));
        std::iter::repeat_with(&mut pair).take(5).collect::<Vec<_>>()
    };
    let (results, _) = attempt(&inputs(chain("1", "[#, #]", 30)), &[], on_thread(), &work);
    assert_eq!(results[0], Ok(true));
    assert_fails(results[4].clone(), "running out of cost budget");
}

#[test]
fn long_work_leaves_the_async_thread_and_ends_when_abandoned() {
    let (inputs, long) = (inputs(Vec::new()), "lists.range(100000).all(n, n >= 0)");
    assert!(matches!(run(&inputs, "1 == 1", Budget::new(None)), (Ok(true), None)));
    assert!(matches!(run(&inputs, long, Budget::new(None)), (Err(_), Some(Stop::NeedsThread))));
    let abandoned = CancellationToken::new();
    abandoned.cancel();
    assert!(matches!(run(&inputs, long, Budget::new(Some(abandoned))), (Err(_), Some(Stop::Abandoned))));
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
    let (inputs, source) = (inputs(Vec::new()), "'first use'.matches('^first use$')");
    assert_eq!(run(&inputs, "true || 'a'.matches('(')", Budget::new(None)).0, Ok(true));
    assert!(matches!(run(&inputs, source, Budget::new(None)), (Err(_), Some(Stop::NeedsThread))));
    assert_eq!(run(&inputs, source, on_thread()).0, Ok(true));
    assert!(matches!(run(&inputs, source, Budget::new(None)), (Ok(true), None)));
    assert_fails(test("lists.range(100).all(n, 'a'.matches('(' + string(n)))"), "cost limit");
}

/// Syntax of expressions and of what their functions parse, and values at the edges.
const PIECES: &str = r#"é - 9223372036854775807 -9223372036854775808 18446744073709551615u 1e999 0 1 '' ' " r' b' \ \x \0 \p
    \Q % %25 # @ . , : ? ! + * / == < && || in ( ) [ ] { } [] [: :] ^ $ null true x object variables.w has( .all(x,
    .map(x, .? timestamp( duration( url( quantity( string( int( .findAll( .indexOf( .substring( .format( ip. 9999"#;

fn piece() -> impl Strategy<Value = &'static str> {
    select(PIECES.split_whitespace().chain([""]).collect::<Vec<_>>())
}

fn random_text() -> impl Strategy<Value = String> {
    let part = prop_oneof![9 => piece().prop_map(str::to_owned), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(part, 0..10).prop_map(|parts| parts.concat())
}

fn quick_case() -> impl Strategy<Value = &'static str> {
    let is_slow = |case: &str| ["cost limit", r"\p{N}", "word word"].iter().any(|mark| case.contains(mark));
    select(cases().filter(|case| !is_slow(case)).filter_map(|case| case.split(" => ").next()).collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn damaged_expressions_never_panic(
        case in quick_case(),
        edits in prop::collection::vec((any::<Index>(), 0..4_usize, piece()), 1..4),
    ) {
        let mut characters: Vec<char> = case.chars().collect();
        for (at, removed, inserted) in edits {
            let start = at.index(characters.len() + 1);
            characters.splice(start..characters.len().min(start + removed), inserted.chars());
        }
        let _ = run(&inputs(Vec::new()), &String::from_iter(characters), on_thread());
    }

    #[test]
    fn random_text_never_panics(text in random_text()) {
        let inputs = Inputs { params: Val::text(text.as_str()), ..inputs(Vec::new()) };
        for source in [
            &text,
            "('aé' + params).findAll(params)",
            "url('http://' + params).getHostname()",
            "timestamp('9999-12-31T23:59:59' + params)",
            "params.format([1, 'a'])",
            "duration(params) == quantity(params) || isSemver(params, true) || isQuantity(params) || isCIDR(params)",
        ] {
            let _ = run(&inputs, source, on_thread());
        }
    }
}
