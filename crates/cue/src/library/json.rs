//! The package `encoding/json`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::predeclared::fits;
use super::{ANY, Call, LIST, Package, Parameter, STRING, TEXT, function, test};
use crate::eval::{Atom, Label, Outcome, Strictness, Term};
use crate::number::Number;

pub const PACKAGE: Package = Package {
    path: "encoding/json",
    constants: &[],
    unsupported: "HTMLEscape",
    functions: &[
        function("json.Marshal", &[ANY], |call| call.new_string(marshal(call, call.argument(0))?)),
        function("json.MarshalStream", &[LIST], |call| {
            let lines = call.items(0)?.into_iter().map(|item| Ok(marshal(call, item)? + "\n"));
            call.new_string(lines.collect::<Outcome<'_, _>>()?)
        }),
        function("json.Unmarshal", &[TEXT], |call| unmarshal(call, parse(call)?, 0)),
        function("json.UnmarshalStream", &[TEXT], |call| {
            let values = serde_json::Deserializer::from_slice(call.bytes(0)).into_iter::<&RawValue>();
            call.new_list(values.map(|value| unmarshal(call, value.map_err(|why| call.refuse_with(why))?, 0)))
        }),
        test("json.Valid", &[TEXT], |call| Ok(serde_json::from_slice::<IgnoredAny>(call.bytes(0)).is_ok().into())),
        test("json.Validate", &[TEXT, Parameter::Schema], |call| {
            match fits(call, unmarshal(call, parse(call)?, 0)?, call.argument(1))? {
                true => Ok(true.into()),
                false => Err(call.refuse("the JSON does not fit the schema")),
            }
        }),
        function("json.Compact", &[TEXT], |call| reformat(call, None)),
        function("json.Indent", &[TEXT, STRING, STRING], |call| reformat(call, Some([call.string(1), call.string(2)]))),
    ],
};

pub(super) const MAX_NESTING: usize = 100;
pub(super) const TOO_DEEP: &str = "data that nests more than 100 levels deep";

fn marshal<'a>(call: &Call<'a, '_>, value: Term<'a>) -> Outcome<'a, String> {
    if let Term::Node(node) = value {
        call.evaluator.validate(node, Strictness::Concrete)?;
    }
    let mut text = String::new();
    write(call, value, &mut text)?;
    Ok(text)
}

/// The value has been validated, which also bounds its depth.
fn write<'a>(call: &Call<'a, '_>, value: Term<'a>, text: &mut String) -> Outcome<'a, ()> {
    let node = match call.evaluator.concrete(value)? {
        Term::Node(node) => node,
        Term::Atom(Atom::String(string)) => return write_string(call, string, text),
        Term::Atom(Atom::Bytes(bytes)) => return write_string(call, &BASE64_STANDARD.encode(bytes), text),
        Term::Atom(Atom::Number(number)) => return append(call, &number.to_string(), text),
        other => return append(call, &other.to_string(), text),
    };
    text.push(if node.is_list() { '[' } else { '{' });
    for (index, member) in call.evaluator.ordered_members(node)?.into_iter().enumerate() {
        append(call, if index > 0 { "," } else { "" }, text)?;
        if let Some(Label::Regular(name)) = member.label {
            write_string(call, name, text)?;
            text.push(':');
        }
        write(call, Term::Node(member), text)?;
    }
    text.push(if node.is_list() { ']' } else { '}' });
    Ok(())
}

pub(super) fn append<'a>(call: &Call<'a, '_>, more: &str, text: &mut String) -> Outcome<'a, ()> {
    call.evaluator.spend_on_bytes(more.len())?;
    text.push_str(more);
    Ok(())
}

/// Go also escapes the two separators that end a line in JavaScript.
fn write_string<'a>(call: &Call<'a, '_>, string: &str, text: &mut String) -> Outcome<'a, ()> {
    let quoted = serde_json::Value::from(string).to_string();
    append(call, &quoted.replace('\u{2028}', r"\u2028").replace('\u{2029}', r"\u2029"), text)
}

fn parse<'a>(call: &Call<'a, '_>) -> Outcome<'a, &'a RawValue> {
    serde_json::from_slice(call.bytes(0)).map_err(|why| call.refuse_with(why))
}

/// Reads the members of an object in the order written, which serde_json's own maps do not keep.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

fn unmarshal<'a>(call: &Call<'a, '_>, raw: &'a RawValue, depth: usize) -> Outcome<'a, Term<'a>> {
    if depth > MAX_NESTING {
        return Err(call.unsupported(TOO_DEEP));
    }
    let text = raw.get();
    call.evaluator.spend_on_bytes(text.len() * 4)?;
    let refuse = |why: serde_json::Error| call.refuse_with(why);
    match text.chars().next() {
        Some('{') => {
            let mut fields = Vec::new();
            for (name, value) in serde_json::Deserializer::from_str(text).deserialize_map(Members).map_err(refuse)? {
                fields.push((Label::Regular(call.evaluator.keep_str(name)?), unmarshal(call, value, depth + 1)?));
            }
            call.evaluator.struct_of(fields)
        }
        Some('[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(refuse)?;
            call.new_list(items.into_iter().map(|item| unmarshal(call, item, depth + 1)))
        }
        Some('"') => call.new_string(serde_json::from_str(text).map_err(refuse)?),
        Some('n') => Ok(Atom::Null.into()),
        Some('t' | 'f') => Ok((text == "true").into()),
        _ => call.evaluator.number(Number::from_decimal(text)).map(Term::Atom),
    }
}

/// Rewrites the white space of JSON. `layout` has the prefix of each line, and the indentation of one level.
fn reformat<'a>(call: &Call<'a, '_>, layout: Option<[&str; 2]>) -> Outcome<'a, Term<'a>> {
    let mut text = String::new();
    let mut depth = 0_usize;
    let new_line = |depth: usize, text: &mut String| {
        let Some([prefix, indent]) = layout else { return Ok(()) };
        ["\n", prefix]
            .into_iter()
            .chain(std::iter::repeat_n(indent, depth))
            .try_for_each(|part| append(call, part, text))
    };
    let mut letters = parse(call)?.get().chars();
    while let Some(letter) = letters.next() {
        let is_empty_container = text.ends_with(['{', '[']) && matches!(letter, '}' | ']');
        match letter {
            ' ' | '\t' | '\r' | '\n' => continue,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if (text.ends_with(['{', '[', ',']) || matches!(letter, '}' | ']')) && !is_empty_container {
            new_line(depth, &mut text)?;
        }
        text.push(letter);
        match letter {
            '{' | '[' => depth += 1,
            ':' if layout.is_some() => text.push(' '),
            '"' => copy_string(&mut letters, &mut text),
            _ => {}
        }
    }
    // Go's Indent keeps the white space after the value.
    let whole = call.text(0)?;
    text.extend(whole.get(whole.trim_end().len()..).filter(|_| layout.is_some()));
    call.new_string(text)
}

/// Copies the rest of a string, with its closing quote.
fn copy_string(letters: &mut std::str::Chars<'_>, text: &mut String) {
    while let Some(letter) = letters.next() {
        text.push(letter);
        match letter {
            '"' => return,
            '\\' => text.extend(letters.next()),
            _ => {}
        }
    }
}
