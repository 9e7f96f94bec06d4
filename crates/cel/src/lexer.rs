//! Splits an expression into tokens.

use machinery::field::shorten;

use super::{SyntaxError, Value};

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "+", "-", "*", "/", "%", "!", "?", ":", ".", ",", "(", ")", "[", "]",
    "{", "}",
];

#[derive(Clone, Debug)]
pub enum Token<'a> {
    Symbol(&'static str),
    Word(&'a str),
    /// A field's name in backticks, such as `app.kubernetes.io/name`.
    QuotedField(&'a str),
    /// An integer without its sign. The parser checks the range, which depends on the sign.
    Integer(u64),
    Literal(Value),
}

pub fn tokens(mut rest: &str) -> Result<Vec<Token<'_>>, SyntaxError> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start();
        if rest.is_empty() {
            return Ok(tokens);
        } else if rest.starts_with("//") {
            take_while(&mut rest, |c| c != '\n');
        } else {
            tokens.push(token(&mut rest)?);
        }
    }
}

fn token<'a>(rest: &mut &'a str) -> Result<Token<'a>, SyntaxError> {
    if starts_with_digit(rest.strip_prefix('.').unwrap_or(rest)) {
        return number(rest).ok_or(SyntaxError::InvalidNumber);
    }
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| skip(rest, symbol)) {
        return Ok(Token::Symbol(symbol));
    }
    if skip(rest, "`") {
        let name = take_while(rest, |c| c.is_ascii_alphanumeric() || "_.-/ ".contains(c));
        let is_valid = !name.is_empty() && skip(rest, "`");
        return is_valid.then_some(Token::QuotedField(name)).ok_or(SyntaxError::InvalidQuotedField);
    }
    let word = take_while(rest, |c| c.is_ascii_alphanumeric() || c == '_');
    let prefix = word.to_ascii_lowercase();
    if rest.starts_with(['"', '\'']) && matches!(prefix.as_str(), "" | "r" | "b" | "br") {
        let literal = quoted(rest, prefix.contains('r'), prefix.contains('b'));
        return literal.map(Token::Literal).ok_or(SyntaxError::InvalidString);
    }
    match word {
        "" => Err(SyntaxError::UnknownCharacter { rest: shorten(rest).into_owned() }),
        "in" => Ok(Token::Symbol("in")),
        "null" => Ok(Token::Literal(Value::Null)),
        "true" | "false" => Ok(Token::Literal(Value::Bool(word == "true"))),
        word => Ok(Token::Word(word)),
    }
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

pub fn skip(rest: &mut &str, prefix: &str) -> bool {
    let Some(after) = rest.strip_prefix(prefix) else { return false };
    *rest = after;
    true
}

pub fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn number<'a>(rest: &mut &str) -> Option<Token<'a>> {
    let start = *rest;
    let radix = if skip(rest, "0x") || skip(rest, "0X") { 16 } else { 10 };
    let digits = take_while(rest, |c| c.is_digit(radix));
    let after_digits = rest.len();
    for opening in [&["."][..], &["e", "E", "e+", "E+", "e-", "E-"]] {
        let after = opening.iter().filter_map(|opening| rest.strip_prefix(opening)).find(|r| starts_with_digit(r));
        if let Some(after) = after {
            *rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
        }
    }
    if rest.len() < after_digits {
        return Some(Token::Literal(Value::Double(start.strip_suffix(*rest)?.parse().ok()?)));
    }
    let value = u64::from_str_radix(digits, radix).ok()?;
    Some(if skip(rest, "u") || skip(rest, "U") { Token::Literal(Value::Uint(value)) } else { Token::Integer(value) })
}

fn quoted(rest: &mut &str, is_raw: bool, is_bytes: bool) -> Option<Value> {
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| skip(rest, quote))?;
    let mut bytes = Vec::new();
    while !skip(rest, quote) {
        let mut character = next_char(rest)?;
        if character == '\\' && !is_raw {
            let is_unicode = rest.starts_with(['u', 'U']);
            character = escape(rest)?;
            if is_bytes && !is_unicode {
                bytes.push(u8::try_from(character).ok()?);
                continue;
            }
        }
        bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
    }
    Some(if is_bytes { Value::Bytes(bytes.into()) } else { Value::string(String::from_utf8(bytes).ok()?) })
}

pub fn next_char(rest: &mut &str) -> Option<char> {
    let mut characters = rest.chars();
    let first = characters.next();
    *rest = characters.as_str();
    first
}

fn escape(rest: &mut &str) -> Option<char> {
    let (length, radix) = match starts_with_digit(rest) {
        true => (3, 8),
        false => match next_char(rest)? {
            'x' | 'X' => (2, 16),
            'u' => (4, 16),
            'U' => (8, 16),
            same @ ('\\' | '\'' | '"' | '`' | '?') => return Some(same),
            letter => return "\x07\x08\x0c\n\r\t\x0b".chars().nth("abfnrtv".find(letter)?),
        },
    };
    let (digits, after) = rest.split_at_checked(length).filter(|_| !rest.starts_with('+'))?;
    *rest = after;
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}
