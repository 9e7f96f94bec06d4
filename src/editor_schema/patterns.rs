//! Regular expressions that mean the same to every validator. Editors use JavaScript's, and other tools Go's or Rust's.

use machinery::budget::Budget;
use machinery::json_schema::compile_draft7_pattern;

const COMPILE_STEPS: u64 = 1_000_000;
/// The dialects disagree on flags, look-around, nested classes and operations on classes.
const UNPORTABLE: [&str; 7] = ["(?", "[[", "[:", "[]", "&&", "--", "~~"];
/// The characters that every dialect allows after a backslash.
const ESCAPABLE: &str = r"dw^$\.*+?()[]{}|/";

/// Whether a pattern uses only what all dialects have. The server does not enforce one that it cannot compile.
pub fn is_portable(pattern: &str) -> bool {
    let plain = pattern.replace("(?:", "(").replace(r"\\", "");
    pattern.is_ascii()
        && !UNPORTABLE.iter().any(|syntax| plain.contains(syntax))
        && plain.split('\\').skip(1).all(|rest| rest.starts_with(|escaped| ESCAPABLE.contains(escaped)))
        && matches!(compile_draft7_pattern(pattern, &mut Budget::new(COMPILE_STEPS)), Ok(Ok(_)))
}

/// Returns the pattern that matches this text.
pub fn literal(text: &str) -> String {
    text.chars().map(escaped).collect()
}

/// Returns the pattern that matches the whole of one of these words, in any letter case.
pub fn any_case<'a>(words: impl Iterator<Item = &'a String>) -> String {
    let either_case = |letter: char| match letter.is_ascii_alphabetic() {
        true => format!("[{}{}]", letter.to_ascii_uppercase(), letter.to_ascii_lowercase()),
        false => escaped(letter),
    };
    format!("^({})$", Vec::from_iter(words.map(|word| String::from_iter(word.chars().map(either_case)))).join("|"))
}

fn escaped(character: char) -> String {
    let is_syntax = character.is_ascii_punctuation() && ESCAPABLE.contains(character);
    if is_syntax { format!("\\{character}") } else { character.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_common_syntax_is_portable() {
        for portable in [r"^(\*\.)?[a-z0-9]([-a-z0-9]*)$", r"^(?:\d+)\\p$", &any_case(["[]string".to_owned()].iter())] {
            assert!(is_portable(portable), "{portable}");
        }
        for other in ["(?i)a", "(?=a)", r"\pL", r"a\z", "[[:alpha:]]", r"(a)\1", "(", "é"] {
            assert!(!is_portable(other), "{other}");
        }
    }
}
