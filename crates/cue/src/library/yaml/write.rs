//! Writes YAML in CUE's own layout, to the byte. The text often ends up in a ConfigMap or in a hash.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::scalars::{self, Plain};
use crate::eval::{Atom, Label, Node, Outcome, Strictness, Term};
use crate::library::Call;
use crate::library::json::append;

const INDENT: usize = 2;
/// A longer key is written in the explicit form, after `?`.
const MAX_SIMPLE_KEY_BYTES: usize = 128;
/// YAML 1.1 reads these as booleans, so CUE quotes them.
const OLD_KEYWORDS: &str =
    "y Y yes Yes YES n N t T f F no No NO true True TRUE false False FALSE on On ON off Off OFF .Nan";

pub fn document<'a>(call: &Call<'a, '_>, value: Term<'a>) -> Outcome<'a, String> {
    if let Term::Node(node) = value {
        call.evaluator.validate(node, Strictness::Concrete)?;
    }
    let mut writer = Writer { call, text: String::new() };
    writer.value(value, 0, Place::Top)?;
    Ok(writer.text)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Top,
    AfterKey,
    AfterDash,
}

struct Writer<'a, 'w> {
    call: &'w Call<'a, 'w>,
    text: String,
}

impl<'a> Writer<'a, '_> {
    fn push(&mut self, text: &str) -> Outcome<'a, ()> {
        append(self.call, text, &mut self.text)
    }

    /// Writes a value and ends its last line. `indent` is that of the value's own lines.
    fn value(&mut self, value: Term<'a>, indent: usize, place: Place) -> Outcome<'a, ()> {
        let scalar = match self.call.evaluator.concrete(value)? {
            Term::Node(node) => match self.call.evaluator.ordered_members(node)? {
                members if !members.is_empty() => return self.members(members, indent, place),
                _ => if node.is_list() { "[]" } else { "{}" }.to_owned(),
            },
            Term::Atom(Atom::String(text)) if text.contains('\n') && fits_block(text) => {
                return self.block(text, indent.max(INDENT), place);
            }
            Term::Atom(Atom::String(text)) => quoted_if_needed(text),
            Term::Atom(Atom::Bytes(bytes)) => format!("!!binary {}", BASE64_STANDARD.encode(bytes)),
            Term::Atom(Atom::Number(number)) if number.is_float() && !number.to_string().contains(['.', 'E']) => {
                return Err(self.call.unsupported("a float without decimals in YAML"));
            }
            Term::Atom(Atom::Number(number)) => number.to_string().to_lowercase(),
            other => other.to_string(),
        };
        self.push(if place == Place::Top { "" } else { " " })?;
        self.push(&scalar)?;
        self.push("\n")
    }

    fn members(&mut self, members: Vec<&'a Node<'a>>, indent: usize, place: Place) -> Outcome<'a, ()> {
        for (index, member) in members.into_iter().enumerate() {
            match (index, place) {
                (0, Place::AfterDash) => self.push(" ")?,
                (0, Place::AfterKey) => self.push(&format!("\n{:indent$}", ""))?,
                _ => self.push(&format!("{:indent$}", ""))?,
            }
            let Some(Label::Regular(name)) = member.label else {
                self.push("-")?;
                self.value(Term::Node(member), indent + INDENT, Place::AfterDash)?;
                continue;
            };
            if name.len() > MAX_SIMPLE_KEY_BYTES || name.contains(is_line_break) {
                return Err(self.call.unsupported("a very long key, or one of several lines, in YAML"));
            }
            self.push(&(quoted_if_needed(name) + ":"))?;
            self.value(Term::Node(member), indent + INDENT, Place::AfterKey)?;
        }
        Ok(())
    }

    fn block(&mut self, text: &str, indent: usize, place: Place) -> Outcome<'a, ()> {
        let lead = if place == Place::Top { "" } else { " " };
        let width = if text.starts_with([' ', '\n']) { "2" } else { "" };
        let ending = match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        };
        self.push(&format!("{lead}|{width}{ending}\n"))?;
        for line in text.strip_suffix('\n').unwrap_or(text).split('\n') {
            let indent = if line.is_empty() { 0 } else { indent };
            self.push(&format!("{:indent$}{line}\n", ""))?;
        }
        Ok(())
    }
}

fn is_line_break(letter: char) -> bool {
    matches!(letter, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Whether the library writes a character without an escape. It escapes all beyond the Basic Multilingual Plane.
fn is_printable(letter: char) -> bool {
    matches!(letter, '\t' | '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}')
        && !matches!(letter, '\u{feff}' | '\u{2028}' | '\u{2029}')
}

fn fits_block(text: &str) -> bool {
    text.chars().all(is_printable) && !text.ends_with(' ') && !text.contains(" \n")
}

/// Whether the text could be a date, a time or a number of YAML 1.1.
fn looks_like_time(text: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|letter| "-+0123456789:. \t".contains(letter));
    let text = text.strip_suffix(['z', 'Z']).unwrap_or(text);
    match text.split_once(['t', 'T']) {
        Some((date, time)) => is_part(date) && is_part(time),
        None => is_part(text) && text.get(1..text.len() - 1).is_some_and(|inner| inner.contains(['-', ':'])),
    }
}

fn quoted_if_needed(text: &str) -> String {
    let is_hexadecimal = text
        .strip_prefix("0x")
        .is_some_and(|digits| !digits.is_empty() && digits.chars().all(|digit| digit.is_ascii_hexdigit()));
    let reads_as_other = !matches!(scalars::meaning(text), Plain::String)
        || OLD_KEYWORDS.split(' ').any(|keyword| keyword == text)
        || looks_like_time(text)
        || is_hexadecimal
        || text == "<<";
    if reads_as_other || text.contains(['\t', '\n']) || !text.chars().all(is_printable) {
        return double_quoted(text);
    }
    let has_indicator = text.starts_with(|first| "#,[]{}&*!|>'\"%@` ".contains(first))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([':', ' '])
        || text.contains(": ")
        || text.contains(" #");
    if has_indicator { format!("'{}'", text.replace('\'', "''")) } else { text.to_owned() }
}

fn double_quoted(text: &str) -> String {
    const ESCAPES: [(char, char); 14] = [
        ('\0', '0'),
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\t', 't'),
        ('\n', 'n'),
        ('\x0b', 'v'),
        ('\x0c', 'f'),
        ('\r', 'r'),
        ('\x1b', 'e'),
        ('"', '"'),
        ('\\', '\\'),
        ('\u{85}', 'N'),
        ('\u{2028}', 'L'),
        ('\u{2029}', 'P'),
    ];
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match (ESCAPES.iter().find(|(meant, _)| *meant == letter), u32::from(letter)) {
            (Some((_, escape)), _) => quoted.extend(['\\', *escape]),
            _ if is_printable(letter) => quoted.push(letter),
            (_, code @ ..=0xff) => quoted += &format!("\\x{code:02X}"),
            (_, code @ ..=0xffff) => quoted += &format!("\\u{code:04X}"),
            (_, code) => quoted += &format!("\\U{code:08X}"),
        }
    }
    quoted + "\""
}
