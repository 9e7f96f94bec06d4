//! Respells a regular expression of CUE, which is Go's, for JSON Schema, whose are ECMAScript's.

use machinery::budget::Budget;
use machinery::json_schema::JsonSchema;
use serde_json::json;

use super::translator::Outcome;

/// What may go into compiling one pattern.
const MAX_STEPS: u64 = 500_000;
/// Each ends in a range, so that a `-` after it starts none.
const SPACE: &str = r" \t\n\f-\r";
const NOT_SPACE: &str = r"\x00-\x08\x0b\x0e-\x1f!-\u{10ffff}";
const NAMED_CLASSES: [(&str, &str); 9] = [
    ("[:alnum:]", "0-9A-Za-z"),
    ("[:alpha:]", "A-Za-z"),
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:upper:]", "A-Z"),
    ("[:xdigit:]", "0-9A-Fa-f"),
    ("[:word:]", "_0-9A-Za-z"),
    ("[:space:]", r" \t-\r"),
    ("[:print:]", " -~"),
];

/// `None` if the checker could not use it.
pub fn translate(source: &str, budget: &mut Budget) -> Outcome<Option<String>> {
    budget.spend(source.len() as u64)?;
    let Some(pattern) = respell(source) else { return Ok(None) };
    // Nothing passes this, unless the checker skips the pattern.
    let probe = JsonSchema::draft7(json!({"pattern": pattern, "not": {"pattern": pattern}}));
    let findings = budget.capped(MAX_STEPS, |budget| probe.check(&"".into(), &[], budget))?;
    Ok(findings.filter(|findings| !findings.is_empty()).map(|_| pattern))
}

fn respell(source: &str) -> Option<String> {
    let (mut out, mut rest, mut is_in_class) = (String::new(), source.chars(), false);
    loop {
        let text = rest.as_str();
        if is_in_class && text.starts_with("[:") {
            let (members, after) =
                NAMED_CLASSES.iter().find_map(|(name, members)| Some((members, text.strip_prefix(name)?)))?;
            out += members;
            rest = after.chars();
            continue;
        }
        let Some(letter) = rest.next() else { return Some(out) };
        match letter {
            '\\' => match (rest.next()?, is_in_class) {
                ('s', true) => out += SPACE,
                ('S', true) => out += NOT_SPACE,
                ('s', false) => out += &format!("[{SPACE}]"),
                ('S', false) => out += &format!("[^{SPACE}]"),
                (escaped, _) => out.extend(['\\', escaped]),
            },
            '[' if !is_in_class => {
                is_in_class = true;
                out.push('[');
                for (start, respelt) in [('^', "^"), (']', r"\]")] {
                    if let Some(after) = rest.as_str().strip_prefix(start) {
                        out += respelt;
                        rest = after.chars();
                    }
                }
            }
            // To Go, a count with spaces in it is plain text.
            '{' if !is_in_class
                && rest.as_str().trim_start_matches(is_count_letter).starts_with(char::is_whitespace) =>
            {
                out += r"\{";
            }
            _ => {
                is_in_class &= letter != ']';
                out.push(letter);
            }
        }
    }
}

fn is_count_letter(letter: char) -> bool {
    letter.is_ascii_digit() || letter == ','
}
