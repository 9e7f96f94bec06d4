//! Templates that are made to cost stack, time or memory.

use super::translate;
use crate::{Error, MAX_TEMPLATE_BYTES, Template, Translation};

fn on_small_stack(template: String) -> Result<Translation, Error> {
    let read = move || {
        let parsed = Template::parse(&template)?;
        drop(parsed.compile(&[]));
        parsed.translate()
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(read).unwrap().join().unwrap()
}

fn definitions(count: usize, body: &str) -> String {
    let lines = (0..count).map(|number| format!("#D{number}: {}\n", body.replace('@', &format!("#D{}", number + 1))));
    format!("parameter: #D0\n{}#D{count}: {{z?: int}}", String::from_iter(lines))
}

#[test]
fn nesting_is_followed_up_to_the_bound() {
    let shapes =
        [("(", ")"), ("[...", "]"), ("{a: ", "}"), ("a: ", ""), ("!", ""), ("{if a {", "}}"), ("\"\\(", ")\"")];
    for (open, close) in
        shapes.into_iter().chain([("close(", ")"), ("1|2&3||4&&5==6+7*(", ")"), ("(", "*1+2==3&&4||5&6|7)")])
    {
        let nest =
            |depth: usize| on_small_stack(format!("parameter: {}int{}", open.repeat(depth), close.repeat(depth)));
        let deepest = (1..100).take_while(|depth| nest(*depth).is_ok()).count();
        assert!((10..99).contains(&deepest), "{open} nests {deepest} deep");
        assert!(matches!(nest(5000), Err(Error::TooLarge { .. })));
    }
}

#[test]
fn long_chains_take_no_stack() {
    for link in [" & int", " | 1", " + 1", ".a", "[0]"] {
        assert!(on_small_stack(format!("parameter: a: 1{}", format!(" {link}").repeat(20_000))).is_ok(), "{link}");
    }
}

#[test]
fn long_ways_through_definitions_end_in_a_gap() {
    for body in ["@", "{@}", "{a: @}", "{a?: [...@]}", "@.a", "{t: bool, if t {a: @}}", "{t: bool, if t {@}}"] {
        assert!(!on_small_stack(definitions(200, body)).unwrap().gaps.is_empty(), "{body}");
    }
    assert_eq!(on_small_stack("a: b, b: a | a, parameter: a".into()).unwrap().gaps.len(), 1);
}

#[test]
fn growth_is_bounded() {
    let doubling = ["{a: @, b: @}", "@ & @", "@ | @", "[@, @]"].map(|body| definitions(30, body));
    let others = [" ".repeat(MAX_TEMPLATE_BYTES + 1), "a,".repeat(150_000)];
    for template in doubling.into_iter().chain(others) {
        match on_small_stack(template) {
            Ok(translation) => assert!(!translation.gaps.is_empty()),
            Err(error) => assert!(matches!(error, Error::TooLarge { .. })),
        }
    }
}

#[test]
fn a_long_name_is_paid_for_wherever_it_is_traced() {
    let template = format!("parameter: {{}}, x: {}1, y: x.{} != _|_", "1|".repeat(6000), "a".repeat(200_000));
    assert!(matches!(translate(&template), Err(Error::TooLarge { .. })));
}
