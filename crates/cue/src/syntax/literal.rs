//! Reads numbers and strings.

use crate::number::{Number, NumberError};

const SIMPLE_ESCAPES: [(char, u8); 9] =
    [('a', 7), ('b', 8), ('f', 12), ('n', b'\n'), ('r', b'\r'), ('t', b'\t'), ('v', 11), ('\\', b'\\'), ('/', b'/')];

/// The part of `text` that precedes `rest`, which is its end.
pub fn before<'a>(text: &'a str, rest: &str) -> &'a str {
    text.get(..text.len().saturating_sub(rest.len())).unwrap_or_default()
}

/// Returns the number at the start of `text`, and what follows it.
pub fn number(text: &str) -> (Result<Number, NumberError>, &str) {
    fn skip_digits(text: &str, radix: u32) -> &str {
        text.trim_start_matches(|digit: char| digit.is_digit(radix) || digit == '_')
    }
    let between = |start: &str, rest: &str| before(start, rest).replace('_', "");
    for (prefix, radix) in [("0x", 16), ("0X", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            let rest = skip_digits(digits, radix);
            return (Number::from_radix(&between(digits, rest), radix), rest);
        }
    }
    let mut rest = skip_digits(text, 10);
    if let Some(fraction) = rest.strip_prefix('.').filter(|fraction| !fraction.starts_with('.')) {
        rest = skip_digits(fraction, 10);
    }
    for (power, letter) in (1..).zip("KMGTP".chars()) {
        if let Some(after) = rest.strip_prefix(letter) {
            let (base, after) = after.strip_prefix('i').map_or((1000_u64, after), |after| (1024, after));
            let mantissa = Number::from_decimal(&between(text, rest));
            return (mantissa.and_then(|mantissa| mantissa.scaled(base.pow(power))), after);
        }
    }
    if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
        rest = skip_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent), 10);
    }
    let written = between(text, rest);
    let has_leading_zero = written.len() > 1 && written.starts_with('0') && !written.contains(['.', 'e', 'E']);
    (if has_leading_zero { Err(NumberError::Malformed) } else { Number::from_decimal(&written) }, rest)
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum StringError {
    #[error("the string does not end")]
    Unterminated,
    #[error(r"the string has an unknown escape sequence; a backslash is written as `\\`")]
    UnknownEscape,
    #[error("each line of the string must be indented like its closing quotes")]
    Indentation,
}

/// How a string is delimited.
#[derive(Clone, Copy, PartialEq)]
pub struct Quote<'a> {
    /// One or three quotation marks.
    marks: &'static str,
    hashes: &'a str,
}

/// A string as it is written, up to its end or its next interpolation.
pub struct Piece<'a> {
    pub written: &'a str,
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

    fn strip_escape(self, text: &str) -> Option<&str> {
        text.strip_prefix('\\')?.strip_prefix(self.hashes)
    }

    /// Finds the end of the piece that `text` starts with.
    pub fn scan(self, text: &'a str) -> Result<Piece<'a>, StringError> {
        let mut rest = text;
        loop {
            if let Some(after) = rest.strip_prefix(self.marks).and_then(|after| after.strip_prefix(self.hashes)) {
                return Ok(Piece { written: before(text, rest), is_last: true, rest: after });
            }
            let escaped = self.strip_escape(rest);
            if let Some(after) = escaped.and_then(|escaped| escaped.strip_prefix('(')) {
                return Ok(Piece { written: before(text, rest), is_last: false, rest: after });
            }
            let mut letters = escaped.unwrap_or(rest).chars();
            letters.next().filter(|letter| *letter != '\n' || self.is_multiline()).ok_or(StringError::Unterminated)?;
            rest = letters.as_str();
        }
    }

    /// Decodes the pieces of one string. They are decoded together, because the last one has the indentation.
    pub fn decode(self, pieces: &[&str]) -> Result<Vec<Vec<u8>>, StringError> {
        if !self.is_multiline() {
            return pieces.iter().map(|piece| self.unescape(piece)).collect();
        }
        let last = pieces.last().copied().unwrap_or_default();
        let before_indent = last.trim_end_matches(|letter: char| letter != '\n' && letter.is_whitespace());
        let indent = last.get(before_indent.len()..).unwrap_or_default();
        let mut decoded = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            let unindented = unindent(&piece.replace('\r', ""), indent)?;
            let mut text = unindented.as_str();
            if index + 1 == pieces.len() {
                text = text.strip_suffix('\n').unwrap_or(text);
            }
            if index == 0 {
                text = text.strip_prefix('\n').unwrap_or(text);
            }
            decoded.push(self.unescape(text)?);
        }
        Ok(decoded)
    }

    fn unescape(self, mut text: &str) -> Result<Vec<u8>, StringError> {
        let mut bytes = Vec::with_capacity(text.len());
        while let Some(letter) = text.chars().next() {
            text = match self.strip_escape(text) {
                Some(escaped) => self.escape(escaped, &mut bytes).ok_or(StringError::UnknownEscape)?,
                None => {
                    push_char(&mut bytes, letter);
                    text.get(letter.len_utf8()..).unwrap_or_default()
                }
            };
        }
        Ok(bytes)
    }

    /// Appends what the escape sequence at the start of `text` stands for, and returns what follows it.
    fn escape<'t>(self, text: &'t str, bytes: &mut Vec<u8>) -> Option<&'t str> {
        let letter = text.chars().next()?;
        let after = text.get(letter.len_utf8()..)?;
        match letter {
            '\n' if self.is_multiline() => Some(after),
            'u' | 'U' => self.unicode_escape(text, bytes),
            'x' | '0'..='3' if self.is_bytes() => {
                let (code, rest) = if letter == 'x' { digits(after, 2, 16)? } else { digits(text, 3, 8)? };
                bytes.push(code.try_into().ok()?);
                Some(rest)
            }
            _ if self.marks.starts_with(letter) => {
                push_char(bytes, letter);
                Some(after)
            }
            _ => {
                bytes.push(SIMPLE_ESCAPES.iter().find(|(written, _)| *written == letter)?.1);
                Some(after)
            }
        }
    }

    fn unicode_escape<'t>(self, text: &'t str, bytes: &mut Vec<u8>) -> Option<&'t str> {
        let (code, rest) = code_point(text)?;
        if let Some(letter) = char::from_u32(code) {
            push_char(bytes, letter);
            return Some(rest);
        }
        // As in JSON, two escapes may be the halves of one character in UTF-16.
        let (low, rest) = code_point(self.strip_escape(rest)?)?;
        push_char(bytes, char::decode_utf16([code.try_into().ok()?, low.try_into().ok()?]).next()?.ok()?);
        Some(rest)
    }
}

fn push_char(bytes: &mut Vec<u8>, letter: char) {
    bytes.extend(letter.encode_utf8(&mut [0; 4]).as_bytes());
}

fn code_point(text: &str) -> Option<(u32, &str)> {
    match text.strip_prefix('u') {
        Some(short) => digits(short, 4, 16),
        None => digits(text.strip_prefix('U')?, 8, 16),
    }
}

fn digits(text: &str, count: usize, radix: u32) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at_checked(count)?;
    Some((u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?, rest))
}

/// Removes the indentation after each line break. An empty line need not have it.
fn unindent(piece: &str, indent: &str) -> Result<String, StringError> {
    let mut lines = piece.split('\n').peekable();
    let mut text = lines.next().unwrap_or_default().to_owned();
    while let Some(line) = lines.next() {
        let is_empty_line = line.is_empty() && lines.peek().is_some();
        text.push('\n');
        text += line.strip_prefix(indent).or(is_empty_line.then_some("")).ok_or(StringError::Indentation)?;
    }
    Ok(text)
}
