//! Respells a schema's regular expression, which is ECMAScript's or Go's, for Rust's parser.

use std::str::Chars;

use super::document::Dialect;

#[derive(Default)]
pub struct Respelt {
    pub text: String,
    /// Classes that reach beyond ASCII, which are costly to compile.
    pub wide_classes: usize,
}

enum Atom {
    Character(char),
    Class(String),
}

/// `None` for some of what has no equivalent; Rust's parser refuses the rest.
pub fn respell(source: &str, dialect: Dialect) -> Option<Respelt> {
    let mut reader = Reader { rest: source.chars(), dialect, out: Respelt::default() };
    while let Some(next) = reader.rest.next() {
        let piece = match next {
            '[' => reader.bracketed_class()?,
            '\\' if reader.rest.as_str().starts_with(['b', 'B', 'A', 'z']) => {
                format!("(?-u:\\{})", reader.rest.next()?)
            }
            '\\' => reader.escape()?.spell(),
            _ => next.to_string(),
        };
        reader.out.text += &piece;
    }
    Some(reader.out)
}

/// Whether a group has the flag `i`, or `x`, under which spaces can hide a later one.
pub fn may_ignore_case(source: &str) -> bool {
    let sets_flag = |flags: &str| flags.chars().take_while(char::is_ascii_alphabetic).any(|flag| "ix".contains(flag));
    source.split("(?").skip(1).any(sets_flag)
}

impl Atom {
    /// Always an escape, since Rust gives a meaning to `\<`, and to `&&` or `[` inside a class.
    fn spell(self) -> String {
        match self {
            Atom::Character(character) => format!("\\x{{{:x}}}", u32::from(character)),
            Atom::Class(class) => class,
        }
    }
}

struct Reader<'a> {
    rest: Chars<'a>,
    dialect: Dialect,
    out: Respelt,
}

impl<'a> Reader<'a> {
    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.as_str().strip_prefix(prefix).map(|after| self.rest = after.chars()).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, after) = self.rest.as_str().split_once(end)?;
        self.rest = after.chars();
        Some(taken)
    }

    fn bracketed_class(&mut self) -> Option<String> {
        let is_negated = self.skip("^");
        if self.dialect == Dialect::Draft7 && self.skip("]") {
            return Some(if is_negated { "(?s:.)" } else { "[a&&b]" }.to_owned());
        }
        let mut members = String::new();
        while members.is_empty() || !self.skip("]") {
            let first = self.member()?;
            let may_start_range = matches!(first, Atom::Character(_)) && !self.rest.as_str().starts_with("-]");
            members += &first.spell();
            if may_start_range && self.skip("-") {
                let last = self.member()?;
                self.out.wide_classes += usize::from(matches!(last, Atom::Character('\u{800}'..)));
                members += if matches!(last, Atom::Character(_)) { "-" } else { "\\-" };
                members += &last.spell();
            }
        }
        Some(format!("[{}{members}]", if is_negated { "^" } else { "" }))
    }

    fn member(&mut self) -> Option<Atom> {
        if self.dialect == Dialect::Kubernetes && self.skip("[:") {
            let name = self.until(":]").filter(|name| name.chars().all(|c| c.is_ascii_lowercase() || c == '^'))?;
            self.out.wide_classes += usize::from(name.starts_with('^'));
            return Some(Atom::Class(format!("[:{name}:]")));
        }
        match self.rest.next()? {
            '\\' => self.escape(),
            character => Some(Atom::Character(character)),
        }
    }

    fn escape(&mut self) -> Option<Atom> {
        let letter = self.rest.next()?;
        let members = match letter {
            'd' | 'D' => "0-9".to_owned(),
            'w' | 'W' => "0-9A-Za-z_".to_owned(),
            's' | 'S' if self.dialect == Dialect::Kubernetes => r"\t\n\f\r\x20".to_owned(),
            's' | 'S' => r"\t-\r\x20\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff".to_owned(),
            'p' | 'P' => {
                let name = if self.skip("{") { self.until("}")?.to_owned() } else { self.rest.next()?.to_string() };
                format!("\\p{{{name}}}")
            }
            _ => return self.escaped_character(letter).map(Atom::Character),
        };
        let is_negated = letter.is_ascii_uppercase();
        self.out.wide_classes += usize::from(is_negated || letter == 'p');
        Some(Atom::Class(format!("[{}{members}]", if is_negated { "^" } else { "" })))
    }

    fn escaped_character(&mut self, letter: char) -> Option<char> {
        let digits = match letter {
            'x' | 'u' if self.skip("{") => self.until("}")?.to_owned(),
            'x' => self.rest.by_ref().take(2).collect(),
            'u' => self.rest.by_ref().take(4).collect(),
            'c' => return char::from_u32(u32::from(self.rest.next().filter(char::is_ascii_alphabetic)?) % 32),
            '0' => return (!self.rest.as_str().starts_with(|next: char| next.is_ascii_digit())).then_some('\0'),
            _ if letter.is_ascii_alphanumeric() => return "\x08\x0c\n\r\t\x0b".chars().nth("bfnrtv".find(letter)?),
            _ => return Some(letter),
        };
        char::from_u32(u32::from_str_radix(&digits, 16).ok().filter(|_| !digits.starts_with('+'))?)
    }
}
