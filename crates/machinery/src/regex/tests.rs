use super::*;

fn pattern(source: &str, dialect: Dialect) -> Pattern {
    Pattern { source: source.into(), dialect, max_compiled_bytes: 1 << 20 }
}

fn is_match(source: &str, dialect: Dialect, text: &str) -> Result<bool, PatternError> {
    let budget = &mut Budget::new(u64::MAX);
    let regex = pattern(source, dialect).compile(budget).unwrap()?;
    let is_match = regex.is_match(text, budget).unwrap();
    assert_eq!(Searcher::new(regex).is_match(text, budget).unwrap(), is_match, "{source}");
    Ok(is_match)
}

#[test]
fn a_go_pattern_means_the_same_after_translation_to_ecmascript() {
    for (source, translated, matching, other) in [
        (r"^\Qa.b\E+$", r"^a\.b+$", "a.bb", "axb"),
        (r"^\Q(a", r"^\(a", "(a", "a"),
        (r"^\101\08\a$", r"^A\x008\x07$", "A\08\x07", "101"),
        (r"^[a\055c]$", r"^[a\x2dc]$", "-", "b"),
        (r"^\s$", r"^[ \t\n\f-\r]$", " ", "\u{a0}"),
        (r"^[][:digit:]-]$", r"^[\]0-9-]$", "]", "a"),
        (r"^a{,2}b{1,2}$", r"^a\{,2}b{1,2}$", "a{,2}bb", "ab"),
        (r"^\p{^L}\pL$", r"^\P{L}\pL$", "1é", "éé"),
        (r"^[\w-.]\.\x41\b", r"^[\w-.]\.\x41\b", "-.A", "é.A"),
    ] {
        assert_eq!(go_to_ecmascript(source).as_deref(), Some(translated));
        for (source, dialect) in [(source, Dialect::Go), (translated, Dialect::EcmaScript)] {
            assert_eq!(is_match(source, dialect, matching), Ok(true), "{source}");
            assert_eq!(is_match(source, dialect, other), Ok(false), "{source}");
        }
    }
}

#[test]
fn each_dialect_refuses_the_escapes_of_the_other() {
    for source in [r"\u0041", r"\cJ", r"[\b]", r"[a-\d]", "[[:nothing:]]"] {
        assert_eq!(is_match(source, Dialect::Go, "?"), Err(PatternError::Unsupported), "{source}");
        assert_eq!(is_match(source, Dialect::EcmaScript, "?"), Ok(false), "{source}");
    }
    for source in [r"\Qa\E", r"\101", r"\a"] {
        assert_eq!(is_match(source, Dialect::EcmaScript, "?"), Err(PatternError::Unsupported), "{source}");
    }
}

#[test]
fn a_cached_pattern_costs_what_compiling_it_did() {
    for source in [r"cached \pL+", "cached (", "cached (a{1000}){1000}"] {
        let steps_left = || {
            let mut budget = Budget::new(1 << 30);
            drop(pattern(source, Dialect::Go).compile_once(&mut budget).unwrap());
            budget.left()
        };
        assert_eq!(steps_left(), steps_left(), "{source}");
    }
}

#[test]
fn a_size_limit_holds_for_a_pattern_that_was_cached_under_a_larger_one() {
    let budget = &mut Budget::new(u64::MAX);
    let roomy = pattern("a{1000}", Dialect::Go);
    assert!(roomy.compile(budget).unwrap().is_ok());
    let tight = Pattern { max_compiled_bytes: 1000, ..roomy };
    assert_eq!(tight.compile(budget).unwrap().err(), Some(PatternError::TooLarge));
}
