//! What to suggest in place of an unknown name.

use std::fmt;

use super::field::shorten;

/// At most this many known names are searched. The cost of a search grows with this and [`MAX_COMPARED_BYTES`].
pub const MAX_CANDIDATES: usize = 2048;
/// A name that is longer than this gets no suggestion.
pub const MAX_COMPARED_BYTES: usize = 64;
/// A message lists this many names when none is near.
const MAX_LISTED: usize = 8;

/// Returns the end of a message about an unknown name: the nearest known name, or else the first few. The search runs
/// only if the message is formatted.
pub fn hint<'a>(given: &'a str, known: &'a [&'a str]) -> impl fmt::Display + 'a {
    fmt::from_fn(move |out| {
        if let Some(name) = nearest(given, known) {
            return write!(out, "did you mean {name:?}?");
        }
        out.write_str(if known.is_empty() { "there are none" } else { "known names: " })?;
        for (index, name) in known.iter().take(MAX_LISTED).enumerate() {
            write!(out, "{}{:?}", if index == 0 { "" } else { ", " }, shorten(name))?;
        }
        out.write_str(if known.len() > MAX_LISTED { ", ..." } else { "" })
    })
}

/// Returns the known name of which `given` is most likely a misspelling, if any. Letter case, `-` and `_` are ignored.
pub fn nearest<'a>(given: &str, known: &[&'a str]) -> Option<&'a str> {
    if given.len() > MAX_COMPARED_BYTES {
        return None;
    }
    let given: String = letters(given).collect();
    let given_counts = LetterCounts::of(&given);
    let mut tolerance = (given.chars().count() / 3).clamp(1, 3);
    let mut best: Option<(usize, &str)> = None;
    for &name in known.iter().take(MAX_CANDIDATES).filter(|name| name.len() <= 2 * MAX_COMPARED_BYTES) {
        // Of two names that are equally near, the first in the alphabet wins. So a later one has to be nearer.
        let must_be_nearer = best.is_some_and(|(_, best_name)| best_name < name);
        if given_counts.least_distance_to(name) + usize::from(must_be_nearer) > tolerance {
            continue;
        }
        let distance = edit_distance(&given, name);
        if distance + usize::from(must_be_nearer) <= tolerance {
            best = Some((distance, name));
            tolerance = distance;
        }
    }
    best.map(|(_, name)| name)
}

fn edit_distance(given_letters: &str, name: &str) -> usize {
    #[cfg(test)]
    tests::COMPARISONS.set(tests::COMPARISONS.get() + 1);
    strsim::osa_distance(given_letters, &letters(name).collect::<String>())
}

/// How often each letter occurs in a name. It rules out most names at a small part of the cost of an edit distance.
struct LetterCounts {
    /// How often each letter occurs, by its code modulo the length of this array.
    counts: [u8; 128],
    total: usize,
}

impl LetterCounts {
    fn of(name: &str) -> Self {
        let mut counts = [0; 128];
        for letter in letters(name) {
            if let Some(count) = counts.get_mut(letter as usize % 128) {
                *count += 1;
            }
        }
        LetterCounts { counts, total: letters(name).count() }
    }

    /// Returns a lower bound on the edit distance, because one edit adds at most one letter and removes at most one.
    fn least_distance_to(&self, name: &str) -> usize {
        let mut unmatched = self.counts;
        let mut matched = 0;
        let mut added = 0;
        for letter in letters(name) {
            match unmatched.get_mut(letter as usize % 128) {
                Some(count) if *count > 0 => {
                    *count -= 1;
                    matched += 1;
                }
                _ => added += 1,
            }
        }
        added.max(self.total - matched)
    }
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|letter| !matches!(letter, '-' | '_')).map(|letter| letter.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    thread_local! {
        pub static COMPARISONS: Cell<usize> = const { Cell::new(0) };
    }

    #[test]
    fn few_of_many_similar_names_are_compared_in_full() {
        let names = Vec::from_iter((0..2000).map(|index| format!("component-{index:05}")));
        let known = Vec::from_iter(names.iter().map(String::as_str));
        for (given, expected) in [("compnent-01234", Some("component-01234")), ("composite-01234", None)] {
            COMPARISONS.set(0);
            assert_eq!(nearest(given, &known), expected);
            assert!(COMPARISONS.get() <= known.len() / 10, "{} comparisons for {given}", COMPARISONS.get());
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn ruling_names_out_changes_no_answer(given in "[abAé-]{0,10}", names in prop::collection::vec("[abiAé-]{0,10}", 0..30)) {
            let known = Vec::from_iter(names.iter().map(String::as_str));
            let given_letters: String = letters(&given).collect();
            let tolerance = (given_letters.chars().count() / 3).clamp(1, 3);
            let best = known.iter().map(|name| (edit_distance(&given_letters, name), *name)).min();
            let expected = best.filter(|(distance, _)| *distance <= tolerance).map(|(_, name)| name);
            prop_assert_eq!(nearest(&given, &known), expected);
        }
    }

    #[test]
    fn a_hint_offers_the_nearest_name_or_else_the_choice() {
        let known = ["message", "port"];
        assert_eq!(hint("mesasge", &known).to_string(), r#"did you mean "message"?"#);
        assert_eq!(hint("PORT", &known).to_string(), r#"did you mean "port"?"#);
        assert_eq!(hint("host", &known).to_string(), r#"known names: "message", "port""#);
        assert_eq!(hint("host", &[]).to_string(), "there are none");
        assert!(hint("host", &["a"; 100]).to_string().ends_with(r#""a", ..."#));
    }

    #[test]
    fn separators_and_case_do_not_count() {
        let known = ["servicePort", "auto-scaler", "a-b-c-d-e"];
        assert_eq!(nearest("service_port", &known), Some("servicePort"));
        assert_eq!(nearest("autoscaler", &known), Some("auto-scaler"));
        assert_eq!(nearest("ABCDE", &known), Some("a-b-c-d-e"));
    }

    #[test]
    fn the_last_of_two_thousand_names_is_found() {
        let mut known = vec!["volumes"; 2000];
        known.push("ingress");
        assert_eq!(nearest("ingres", &known), Some("ingress"));
    }
}
