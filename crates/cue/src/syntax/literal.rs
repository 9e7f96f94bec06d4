//! Reads numbers and strings. A value is `None` if JSON cannot hold it exactly.

use serde_json::Number;

/// A float keeps this many digits.
const MAX_FLOAT_DIGITS: usize = 17;
const UNKNOWN_ESCAPE: &str = r"the string has an unknown escape sequence; a backslash is written as `\\`";

/// The part of `text` that precedes `rest`, which is its end.
pub fn before<'a>(text: &'a str, rest: &str) -> &'a str {
    text.get(..text.len().saturating_sub(rest.len())).unwrap_or_default()
}

/// Returns the number at the start of `text`, and what follows it.
pub fn number(text: &str) -> (Option<Number>, &str) {
    fn skip_digits(text: &str, radix: u32) -> &str {
        text.trim_start_matches(|digit: char| digit.is_digit(radix) || digit == '_')
    }
    let between = |start: &str, rest: &str| before(start, rest).replace('_', "");
    for (prefix, radix) in [("0x", 16), ("0X", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            let rest = skip_digits(digits, radix);
            return (u64::from_str_radix(&between(digits, rest), radix).ok().map(Number::from), rest);
        }
    }
    let mut rest = skip_digits(text, 10);
    if let Some(fraction) = rest.strip_prefix('.').filter(|fraction| !fraction.starts_with('.')) {
        rest = skip_digits(fraction, 10);
    }
    let mantissa = between(text, rest);
    for (power, letter) in (1..).zip("KMGTP".chars()) {
        if let Some(rest) = rest.strip_prefix(letter) {
            let (base, rest) = rest.strip_prefix('i').map_or((1000_u64, rest), |rest| (1024, rest));
            return (scaled(&mantissa, base.pow(power)), rest);
        }
    }
    if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
        rest = skip_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent), 10);
    }
    let written = between(text, rest);
    if !written.contains(['.', 'e', 'E']) {
        return (written.parse::<u64>().ok().map(Number::from), rest);
    }
    let is_zero = mantissa.chars().all(|digit| matches!(digit, '0' | '.'));
    let float = written.parse::<f64>().ok().filter(|float| float.is_normal() || is_zero);
    (float.filter(|_| mantissa.len() <= MAX_FLOAT_DIGITS).and_then(Number::from_f64), rest)
}

fn scaled(mantissa: &str, factor: u64) -> Option<Number> {
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let product = format!("{whole}{fraction}").parse::<u64>().ok()?.checked_mul(factor)?;
    let divisor = 10_u64.checked_pow(fraction.len().try_into().ok()?)?;
    (product % divisor == 0).then(|| (product / divisor).into())
}

/// How a string is delimited.
#[derive(Clone, Copy)]
pub struct Quote<'a> {
    /// One or three quotation marks.
    marks: &'static str,
    hashes: &'a str,
}

/// A string up to its end or its next interpolation.
pub struct Piece<'a> {
    pub value: Option<String>,
    pub is_last: bool,
    pub rest: &'a str,
}

impl<'a> Quote<'a> {
    /// Returns the quote that `text` starts with, and what follows it.
    pub fn open(text: &'a str) -> Option<(Self, &'a str)> {
        let marked = text.trim_start_matches('#');
        let hashes = before(text, marked);
        ["\"\"\"", "'''", "\"", "'"]
            .into_iter()
            .find_map(|marks| Some((Quote { marks, hashes }, marked.strip_prefix(marks)?)))
    }

    pub fn is_bytes(self) -> bool {
        self.marks.starts_with('\'')
    }

    pub fn is_multiline(self) -> bool {
        self.marks.len() > 1
    }

    pub fn read(self, text: &'a str) -> Result<Piece<'a>, &'static str> {
        let mut value = String::new();
        let mut is_exact = !self.is_bytes();
        let mut rest = text;
        loop {
            let (taken, after) = split_common(rest, self.marks.chars().chain(self.hashes.chars()));
            if taken.len() == self.marks.len() + self.hashes.len() {
                let value = if self.is_multiline() { unindent(&value) } else { Some(value) };
                return Ok(Piece { value: value.filter(|_| is_exact), is_last: true, rest: after });
            }
            if !taken.is_empty() {
                value += taken;
                rest = after;
                continue;
            }
            let mut letters = rest.chars();
            let letter = letters.next().filter(|letter| *letter != '\n' || self.is_multiline());
            let letter = letter.ok_or("the string does not end")?;
            rest = letters.as_str();
            match rest.strip_prefix(self.hashes).filter(|_| letter == '\\') {
                None => value.push(letter),
                Some(escaped) => {
                    if let Some(rest) = escaped.strip_prefix('(') {
                        return Ok(Piece { value: None, is_last: false, rest });
                    }
                    let (meant, after) = self.escape(escaped).ok_or(UNKNOWN_ESCAPE)?;
                    // Escaped white space would be mistaken for indentation.
                    is_exact &= meant.is_some_and(|meant| !(self.is_multiline() && meant.is_whitespace()));
                    value.extend(meant);
                    rest = after;
                }
            }
        }
    }

    fn escape(self, text: &str) -> Option<(Option<char>, &str)> {
        let (letter, rest) = text.split_at_checked(1)?;
        let length = match letter {
            "u" => 4,
            "U" => 8,
            "x" | "0" | "1" | "2" | "3" => 2,
            "\n" | "\r" if self.is_multiline() => return Some((None, rest)),
            _ if self.marks.starts_with(letter) => return Some((letter.chars().next(), rest)),
            _ => return Some(("\x07\x08\x0c\n\r\t\x0b\\/".chars().nth("abfnrtv\\/".find(letter)?), rest)),
        };
        let (digits, rest) = rest.split_at_checked(length)?;
        let code = u32::from_str_radix(&digits.replace('_', "0"), 16).ok()?;
        Some((char::from_u32(code).filter(|_| length > 2), rest))
    }
}

/// Splits `text` where it stops following `wanted`, which is ASCII.
fn split_common(text: &str, wanted: impl Iterator<Item = char>) -> (&str, &str) {
    let length = text.chars().zip(wanted).take_while(|(found, wanted)| found == wanted).count();
    text.split_at_checked(length).unwrap_or(("", text))
}

fn unindent(text: &str) -> Option<String> {
    let text = text.replace('\r', "");
    let (body, indent) = text.rsplit_once('\n')?;
    let lines = body.split('\n').skip(1).map(|line| line.strip_prefix(indent).or(line.is_empty().then_some("")));
    Some(lines.collect::<Option<Vec<_>>>()?.join("\n"))
}
