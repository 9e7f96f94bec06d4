//! What to suggest in place of an unknown name.

use std::fmt;

use super::field::shorten;

/// Bounds on the search for a near name, whose cost is the product of these.
pub const MAX_CANDIDATES: usize = 2048;
pub const MAX_COMPARED_BYTES: usize = 64;
/// Names that a message lists when none is near.
const MAX_LISTED: usize = 8;

/// The end of a message about an unknown name: the nearest known one, or else the first few.
/// The search runs only if the message is kept.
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

/// The known name that is a slip of the hand away, if any. Letter case, `-` and `_` do not count.
pub fn nearest<'a>(given: &str, known: &[&'a str]) -> Option<&'a str> {
    if given.len() > MAX_COMPARED_BYTES {
        return None;
    }
    let given: String = letters(given).collect();
    let length = given.chars().count();
    let tolerance = (length / 3).clamp(1, 3);
    let is_about_as_long = |name: &&&str| {
        name.len() + tolerance >= length
            && name.len() <= 2 * MAX_COMPARED_BYTES
            && letters(name).count().abs_diff(length) <= tolerance
    };
    let candidates = known.iter().take(MAX_CANDIDATES).filter(is_about_as_long);
    let distances = candidates.map(|name| (strsim::osa_distance(&given, &letters(name).collect::<String>()), *name));
    distances.min().filter(|(distance, _)| *distance <= tolerance).map(|(_, name)| name)
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|letter| !matches!(letter, '-' | '_')).map(|letter| letter.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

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
