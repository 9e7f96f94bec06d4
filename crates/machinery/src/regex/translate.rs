//! Writes the tokens of a pattern in another syntax.

use super::scan::{self, Class, ClassName, Literal, Member, Token};
use super::{Dialect, MAX_SOURCE_BYTES};

/// The members of Go's `\s` and `\S`. Each list ends in a range, so that a `-` after it starts none.
const GO_SPACE: &str = r" \t\n\f-\r";
const GO_NOT_SPACE: &str = r"\x00-\x08\x0b\x0e-\x1f!-\u{10ffff}";
const ECMASCRIPT_SPACE: &str = r"\t-\r\x20\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff";

/// Writes a pattern for Rust's parser. In both dialects, `\d`, `\w` and word boundaries know only ASCII.
pub fn to_rust(tokens: &[Token<'_>], dialect: Dialect) -> String {
    let write = |token: &Token<'_>| match token {
        Token::Plain(character) => character.to_string(),
        Token::Literal(literal) => rust_literal(literal),
        Token::Assertion(letter) => format!(r"(?-u:\{letter})"),
        Token::Class(class) => rust_class(class, dialect),
        // Rust has no empty brackets. ECMAScript's `[^]` matches any character, and its `[]` matches none.
        Token::Brackets { is_negated: true, members } if members.is_empty() => "(?s:.)".to_owned(),
        Token::Brackets { is_negated: false, members } if members.is_empty() => "[a&&b]".to_owned(),
        Token::Brackets { is_negated, members } => {
            let members: String = members.iter().map(|member| rust_member(member, dialect)).collect();
            brackets(*is_negated, &members)
        }
    };
    tokens.iter().map(write).collect()
}

fn brackets(is_negated: bool, members: &str) -> String {
    if is_negated { format!("[^{members}]") } else { format!("[{members}]") }
}

/// A literal is always escaped, since Rust gives a meaning to `\<`, and to `&&`, `--` and `[` inside a class.
fn rust_literal(literal: &Literal<'_>) -> String {
    format!(r"\x{{{:x}}}", u32::from(literal.character))
}

fn rust_member(member: &Member<'_>, dialect: Dialect) -> String {
    match member {
        Member::Literal(literal) => rust_literal(literal),
        Member::Range(first, last) => format!("{}-{}", rust_literal(first), rust_literal(last)),
        Member::Class(class) => rust_class(class, dialect),
    }
}

fn rust_class(class: &Class<'_>, dialect: Dialect) -> String {
    match (class.name, dialect) {
        (ClassName::Digit, _) => brackets(class.is_negated, "0-9"),
        (ClassName::Word, _) => brackets(class.is_negated, "0-9A-Za-z_"),
        (ClassName::Space, Dialect::Go) => brackets(class.is_negated, r"\t\n\f\r\x20"),
        (ClassName::Space, Dialect::EcmaScript) => brackets(class.is_negated, ECMASCRIPT_SPACE),
        (ClassName::Unicode(name), _) => brackets(class.is_negated, &format!(r"\p{{{name}}}")),
        (ClassName::Posix(_), _) => class.written.to_owned(),
    }
}

/// Rewrites a Go pattern for a JSON Schema. People read the result, so what needs no change is kept as written.
///
/// Returns `None` if the pattern is too long, has an invalid escape or class, or uses a rare POSIX class.
pub fn go_to_ecmascript(source: &str) -> Option<String> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    scan::tokens(source, Dialect::Go)?.iter().map(ecmascript_token).collect()
}

fn ecmascript_token(token: &Token<'_>) -> Option<String> {
    Some(match token {
        Token::Plain(character) => character.to_string(),
        Token::Literal(literal) => ecmascript_literal(literal),
        Token::Assertion(letter) => format!(r"\{letter}"),
        Token::Class(Class { name: ClassName::Space, is_negated, .. }) => brackets(*is_negated, GO_SPACE),
        Token::Class(class) => ecmascript_class(class)?,
        Token::Brackets { is_negated, members } => {
            let members: Option<String> = members.iter().map(ecmascript_member).collect();
            brackets(*is_negated, &members?)
        }
    })
}

fn ecmascript_literal(literal: &Literal<'_>) -> String {
    match (literal.portable, literal.character) {
        (Some(written), _) => written.to_owned(),
        (None, operator) if r"\^$.|?*+()[]{}".contains(operator) => format!(r"\{operator}"),
        (None, other) if other == '-' || other.is_ascii_control() => format!(r"\x{:02x}", u32::from(other)),
        (None, other) => other.to_string(),
    }
}

fn ecmascript_member(member: &Member<'_>) -> Option<String> {
    match member {
        Member::Literal(literal) => Some(ecmascript_literal(literal)),
        Member::Range(first, last) => Some(format!("{}-{}", ecmascript_literal(first), ecmascript_literal(last))),
        Member::Class(class) => ecmascript_class(class),
    }
}

/// Writes a class as it would stand between brackets.
fn ecmascript_class(class: &Class<'_>) -> Option<String> {
    let members = match (class.name, class.is_negated) {
        (ClassName::Unicode(name), false) if class.written.contains('^') => return Some(format!(r"\p{{{name}}}")),
        (ClassName::Unicode(name), true) if class.written.contains('^') => return Some(format!(r"\P{{{name}}}")),
        (ClassName::Digit | ClassName::Word | ClassName::Unicode(_), _) => class.written,
        (ClassName::Space, false) => GO_SPACE,
        (ClassName::Space, true) => GO_NOT_SPACE,
        (ClassName::Posix("alnum"), false) => "0-9A-Za-z",
        (ClassName::Posix("alpha"), false) => "A-Za-z",
        (ClassName::Posix("digit"), false) => "0-9",
        (ClassName::Posix("lower"), false) => "a-z",
        (ClassName::Posix("upper"), false) => "A-Z",
        (ClassName::Posix("xdigit"), false) => "0-9A-Fa-f",
        (ClassName::Posix("word"), false) => "_0-9A-Za-z",
        (ClassName::Posix("space"), false) => r" \t-\r",
        (ClassName::Posix("print"), false) => " -~",
        (ClassName::Posix(_), _) => return None,
    };
    Some(members.to_owned())
}
