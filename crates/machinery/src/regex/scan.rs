//! Splits a pattern into tokens. Only escapes, classes and braces differ between the dialects, so groups and
//! repetitions are left to Rust's parser.

use super::Dialect;

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

/// One element of a pattern.
pub enum Token<'a> {
    /// An unescaped character, which means the same in every dialect. It may be an operator.
    Plain(char),
    Literal(Literal<'a>),
    /// `\A`, `\z`, `\b` or `\B`, given by its letter.
    Assertion(char),
    Class(Class<'a>),
    Brackets {
        is_negated: bool,
        members: Vec<Member<'a>>,
    },
}

/// One entry between the brackets of a class.
pub enum Member<'a> {
    Literal(Literal<'a>),
    Range(Literal<'a>, Literal<'a>),
    Class(Class<'a>),
}

/// A character that stands for itself.
pub struct Literal<'a> {
    pub character: char,
    /// The character as it was written, if that spelling can be kept in an ECMAScript pattern.
    pub portable: Option<&'a str>,
}

/// A named class of characters, such as `\d`.
pub struct Class<'a> {
    pub name: ClassName<'a>,
    pub is_negated: bool,
    pub written: &'a str,
}

/// Which characters a named class holds.
#[derive(Clone, Copy)]
pub enum ClassName<'a> {
    Digit,
    Word,
    Space,
    /// A class such as `\p{Latin}`.
    Unicode(&'a str),
    /// A class such as `[:alpha:]`.
    Posix(&'a str),
}

impl Class<'_> {
    /// Whether the class is a Unicode one, such as `\p{Latin}`.
    pub fn is_unicode(&self) -> bool {
        matches!(self.name, ClassName::Unicode(_))
    }
}

/// Returns `None` for an escape or a class that the dialect does not have, or that Rust's syntax cannot express.
pub fn tokens(source: &str, dialect: Dialect) -> Option<Vec<Token<'_>>> {
    let mut scanner = Scanner { rest: source, dialect };
    let mut tokens = Vec::new();
    while !scanner.rest.is_empty() {
        if dialect == Dialect::Go && scanner.skip(r"\Q") {
            let quoted = scanner.take_until(r"\E").unwrap_or_else(|| std::mem::take(&mut scanner.rest));
            tokens.extend(quoted.chars().map(|character| Token::Literal(Literal { character, portable: None })));
        } else {
            tokens.push(scanner.token()?);
        }
    }
    Some(tokens)
}

struct Scanner<'a> {
    rest: &'a str,
    dialect: Dialect,
}

impl<'a> Scanner<'a> {
    fn skip(&mut self, prefix: &str) -> bool {
        let Some(after) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = after;
        true
    }

    fn take_bytes(&mut self, count: usize) -> Option<&'a str> {
        let (taken, after) = self.rest.split_at_checked(count)?;
        self.rest = after;
        Some(taken)
    }

    fn take_char(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.take_bytes(character.len_utf8())?;
        Some(character)
    }

    /// Takes the text before `end`, and skips `end`.
    fn take_until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(taken)
    }

    fn is_at_escape(&self, letters: &str) -> bool {
        self.rest.strip_prefix('\\').is_some_and(|after| after.starts_with(|letter| letters.contains(letter)))
    }

    fn token(&mut self) -> Option<Token<'a>> {
        if self.skip("[") {
            return self.brackets();
        }
        if self.is_at_escape("AzbB") {
            self.skip("\\");
            return self.take_char().map(Token::Assertion);
        }
        if self.is_at_escape("dDwWsSpP") {
            return self.escaped_class().map(Token::Class);
        }
        if self.rest.starts_with('\\') {
            return self.literal().map(Token::Literal);
        }
        let character = self.take_char()?;
        if character == '{' && self.dialect == Dialect::Go && !starts_with_count(self.rest) {
            return Some(Token::Literal(Literal { character, portable: None }));
        }
        Some(Token::Plain(character))
    }

    fn brackets(&mut self) -> Option<Token<'a>> {
        let is_negated = self.skip("^");
        let mut members = Vec::new();
        // In Go, a `]` that comes first is a member. In ECMAScript, it ends an empty class.
        while (members.is_empty() && self.dialect == Dialect::Go) || !self.skip("]") {
            if self.is_at_class() {
                members.push(Member::Class(self.class()?));
                continue;
            }
            let first = self.literal()?;
            if self.rest.starts_with("-]") || !self.skip("-") {
                members.push(Member::Literal(first));
            } else if self.dialect == Dialect::EcmaScript && self.is_at_class() {
                // A class cannot end a range, so the dash stands for itself.
                members.push(Member::Literal(first));
                members.push(Member::Literal(Literal { character: '-', portable: None }));
            } else {
                members.push(Member::Range(first, self.literal()?));
            }
        }
        Some(Token::Brackets { is_negated, members })
    }

    /// Whether a named class comes next between brackets.
    fn is_at_class(&self) -> bool {
        let is_posix = self.dialect == Dialect::Go && self.rest.strip_prefix("[:").is_some_and(|to| to.contains(":]"));
        is_posix || self.is_at_escape("dDwWsSpP")
    }

    fn class(&mut self) -> Option<Class<'a>> {
        let start = self.rest;
        if !self.skip("[:") {
            return self.escaped_class();
        }
        let is_negated = self.skip("^");
        let name = self.take_until(":]").filter(|name| POSIX_CLASSES.contains(name))?;
        Some(Class { name: ClassName::Posix(name), is_negated, written: start.strip_suffix(self.rest)? })
    }

    fn escaped_class(&mut self) -> Option<Class<'a>> {
        let start = self.rest;
        self.skip("\\");
        let letter = self.take_char()?;
        let mut is_negated = letter.is_ascii_uppercase();
        let name = match letter.to_ascii_lowercase() {
            'd' => ClassName::Digit,
            'w' => ClassName::Word,
            's' => ClassName::Space,
            _ if self.skip("{") => {
                is_negated ^= self.dialect == Dialect::Go && self.skip("^");
                ClassName::Unicode(self.take_until("}")?)
            }
            _ => ClassName::Unicode(self.take_bytes(1)?),
        };
        Some(Class { name, is_negated, written: start.strip_suffix(self.rest)? })
    }

    /// Reads one character, plain or escaped.
    fn literal(&mut self) -> Option<Literal<'a>> {
        let start = self.rest;
        let is_go_only = self.is_at_escape("a01234567") || self.rest.starts_with(']');
        let character = match self.take_char()? {
            '\\' if self.skip("x") => self.hexadecimal(2)?,
            '\\' if self.dialect == Dialect::Go => self.go_escape()?,
            '\\' => self.ecmascript_escape()?,
            plain => plain,
        };
        let portable = if is_go_only { None } else { start.strip_suffix(self.rest) };
        Some(Literal { character, portable })
    }

    /// Reads a code point in braces, or one of exactly `length` digits.
    fn hexadecimal(&mut self, length: usize) -> Option<char> {
        let digits = if self.skip("{") { self.take_until("}")? } else { self.take_bytes(length)? };
        code_point(digits, 16)
    }

    fn go_escape(&mut self) -> Option<char> {
        let octal_digits = self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        // One digit other than zero would be a back-reference.
        if octal_digits > 1 || self.rest.starts_with('0') {
            return code_point(self.take_bytes(octal_digits)?, 8);
        }
        match self.take_char()? {
            'a' => Some('\x07'),
            letter if letter.is_ascii_alphanumeric() => control_character(letter),
            other => other.is_ascii().then_some(other),
        }
    }

    fn ecmascript_escape(&mut self) -> Option<char> {
        match self.take_char()? {
            'u' => self.hexadecimal(4),
            'b' => Some('\x08'),
            'c' => {
                let letter = self.take_char().filter(char::is_ascii_alphabetic)?;
                char::from_u32(u32::from(letter) % 32)
            }
            '0' if !self.rest.starts_with(|next: char| next.is_ascii_digit()) => Some('\0'),
            letter if letter.is_ascii_alphanumeric() => control_character(letter),
            other => Some(other),
        }
    }
}

fn control_character(letter: char) -> Option<char> {
    match letter {
        'f' => Some('\x0c'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'v' => Some('\x0b'),
        _ => None,
    }
}

fn code_point(digits: &str, radix: u32) -> Option<char> {
    // Rust's parser of integers would accept a sign.
    if digits.starts_with('+') {
        return None;
    }
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}

/// Whether `text` starts with `n}`, `n,}` or `n,m}`. In Go, any other brace stands for itself.
fn starts_with_count(text: &str) -> bool {
    let after = text.trim_start_matches(|next: char| next.is_ascii_digit() || next == ',');
    let count = text.strip_suffix(after).unwrap_or_default();
    let (least, most) = count.split_once(',').unwrap_or((count, ""));
    let is_number = |digits: &str| !digits.contains(',') && matches!(digits.as_bytes(), [_] | [b'1'..=b'9', ..]);
    after.starts_with('}') && is_number(least) && (most.is_empty() || is_number(most))
}
