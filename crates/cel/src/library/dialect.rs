//! Respells a regular expression of Go's for Rust's parser.

use crate::lexer::{next_char, skip, take_while};

/// `None` for some of what Go refuses; Rust's parser refuses the rest.
pub fn translate(mut rest: &str) -> Option<String> {
    let (mut out, rest) = (String::new(), &mut rest);
    while !rest.is_empty() {
        if let Some(class) = named_class(rest) {
            out += &class;
        } else if skip(rest, "[") {
            out += &bracketed_class(rest)?;
        } else if skip(rest, "\\Q") {
            let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
            out.extend(quoted.chars().map(literal));
            *rest = after;
        } else if let Some(anchor) = ["\\A", "\\z", "\\b", "\\B"].into_iter().find(|anchor| skip(rest, anchor)) {
            // Go's word boundaries are ASCII.
            out += &format!("(?-u:{anchor})");
        } else if rest.starts_with('\\') || rest.strip_prefix('{').is_some_and(|after| !is_count(after)) {
            out += &literal(character(rest)?);
        } else {
            out.extend(next_char(rest));
        }
    }
    Some(out)
}

/// No fewer than the classes in `source` that reach far beyond ASCII.
pub fn wide_classes(source: &str) -> usize {
    let named = [r"\D", r"\S", r"\W", r"\p", r"\P", "[:^", r"-\x{"].map(|mark| source.matches(mark).count());
    let ranges = source.split('-').skip(1).filter(|end| end.starts_with(|last| last >= '\u{800}'));
    named.iter().sum::<usize>() + ranges.count()
}

fn literal(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

/// Whether `n}`, `n,}` or `n,m}` follows. Any other brace stands for itself.
fn is_count(mut rest: &str) -> bool {
    let number =
        |rest: &mut &str| matches!(take_while(rest, |c| c.is_ascii_digit()).as_bytes(), [_] | [b'1'..=b'9', ..]);
    number(&mut rest) && (!skip(&mut rest, ",") || rest.starts_with('}') || number(&mut rest)) && rest.starts_with('}')
}

/// Go's `\d`, `\s` and `\w` are ASCII.
fn named_class(rest: &mut &str) -> Option<String> {
    let mut after = rest.strip_prefix('\\')?;
    let letter = next_char(&mut after)?;
    let mut negated = letter.is_ascii_uppercase();
    let members = match letter.to_ascii_lowercase() {
        'd' => "0-9".to_owned(),
        'w' => "0-9A-Za-z_".to_owned(),
        's' => "\\t\\n\\f\\r ".to_owned(),
        'p' if skip(&mut after, "{") => {
            negated ^= skip(&mut after, "^");
            let name = take_while(&mut after, |c| c != '}');
            skip(&mut after, "}").then(|| format!("\\p{{{name}}}"))?
        }
        'p' => format!("\\p{}", next_char(&mut after)?),
        _ => return None,
    };
    *rest = after;
    Some(format!("[{}{members}]", if negated { "^" } else { "" }))
}

/// Every character is written as an escape, since Rust has nested classes and operators such as `--`.
fn bracketed_class(rest: &mut &str) -> Option<String> {
    let negation = if skip(rest, "^") { "^" } else { "" };
    let mut members = String::new();
    while members.is_empty() || !skip(rest, "]") {
        if let Some((name, after)) = rest.strip_prefix("[:").and_then(|after| after.split_once(":]")) {
            members += &format!("[:{name}:]");
            *rest = after;
        } else if let Some(class) = named_class(rest) {
            members += &class;
        } else {
            members += &literal(character(rest)?);
            if !rest.starts_with("-]") && skip(rest, "-") {
                members += &format!("-{}", literal(character(rest)?));
            }
        }
    }
    Some(format!("[{negation}{members}]"))
}

/// One character, plain or escaped.
fn character(rest: &mut &str) -> Option<char> {
    if !skip(rest, "\\") {
        return next_char(rest);
    }
    let octal = rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    // One digit other than zero would be a backreference.
    let (digits, after, radix) = if octal > 1 || rest.starts_with('0') {
        rest.split_at_checked(octal).map(|(digits, after)| (digits, after, 8))?
    } else if skip(rest, "x") {
        let split = if skip(rest, "{") { rest.split_once('}') } else { rest.split_at_checked(2) };
        split.filter(|(digits, _)| !digits.starts_with('+')).map(|(digits, after)| (digits, after, 16))?
    } else {
        return match next_char(rest).filter(char::is_ascii)? {
            letter if letter.is_alphanumeric() => "\x07\x0c\n\r\t\x0b".chars().nth("afnrtv".find(letter)?),
            punctuation => Some(punctuation),
        };
    };
    *rest = after;
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}
