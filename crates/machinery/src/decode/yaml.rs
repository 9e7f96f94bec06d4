//! YAML bodies, with the YAML 1.1 reading of plain scalars that Kubernetes has: `Y` and `on` are
//! booleans and `0755` is octal.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Value};

use super::{
    Decoded, Extent, MAX_DEPTH, Position, RESERVED_KEY, SyntaxError, canonical_number, footprint, note_duplicate,
};
use crate::field::{FieldPath, Path};

/// Anchors and aliases may copy this many bytes in total.
const MAX_ALIAS_BYTES: usize = 3 << 20;

/// Reads one document. A second one is refused, because ignoring it would lose the user's object.
pub fn yaml(bytes: &[u8]) -> Result<Decoded, SyntaxError> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let what = format!("YAML must be UTF-8: {error}");
        SyntaxError { at: Position::after(valid), full_message: what.clone(), what }
    })?;
    let mut decoder = YamlDecoder {
        parser: parser(text),
        position: Marker::default(),
        anchors: HashMap::new(),
        copied_bytes: 0,
        footprint: 0,
        duplicates: Vec::new(),
    };
    let mut value = Value::Null;
    loop {
        match decoder.next()? {
            Event::StreamEnd => return Ok(Decoded::new(value, decoder.duplicates)),
            Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => {}
            event => match decoder.value(event, Path::Root, 0)? {
                Value::Null => {}
                document if value.is_null() => value = document,
                _ => return Err(decoder.error("the body holds more than one document; send one object a request")),
            },
        }
    }
}

/// Returns a parser with the options that match Kubernetes' reading of YAML.
pub(super) fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let mut options = Options::default();
    options.emit_comments = false;
    // Kubernetes' parser adds no line break to a block scalar that ends a file without one.
    options.block_scalar_eof_without_line_feed = true;
    Parser::new_from_str_with_options(text, options)
}

/// Converts the parser's marker, whose columns count from 0.
pub(super) fn position(marker: Marker) -> Position {
    Position { line: marker.line().max(1), column: marker.col() + 1 }
}

/// Whether an event is the key `<<`.
pub(super) fn is_merge_key(event: &Event<'_>) -> bool {
    matches!(event, Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<")
}

struct YamlDecoder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    position: Marker,
    anchors: HashMap<usize, (Value, Extent)>,
    copied_bytes: usize,
    footprint: usize,
    duplicates: Vec<FieldPath>,
}

impl<'a> YamlDecoder<'a> {
    fn next(&mut self) -> Result<Event<'a>, SyntaxError> {
        let (event, span) = match self.parser.next_event() {
            None => return Ok(Event::StreamEnd),
            Some(Ok(next)) => next,
            Some(Err(error)) => {
                self.position = *error.marker();
                return Err(self.error(&error.info()));
            }
        };
        self.position = span.start;
        self.footprint += match event {
            Event::MappingStart(..) => footprint::MAP,
            Event::SequenceStart(..) => footprint::LIST,
            Event::Scalar(..) | Event::Alias(_) => footprint::MEMBER,
            _ => 0,
        };
        if self.footprint > footprint::MAX {
            return Err(self.error(&footprint::too_large_message(footprint::MAX)));
        }
        Ok(event)
    }

    fn error(&self, what: &str) -> SyntaxError {
        let at = position(self.position);
        SyntaxError {
            at,
            what: what.to_owned(),
            full_message: format!("yaml: line {}, column {}: {what}", at.line, at.column),
        }
    }

    fn check_depth(&self, depth: usize) -> Result<(), SyntaxError> {
        if depth > MAX_DEPTH {
            return Err(self.error(&format!("nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(())
    }

    fn charge_copy(&mut self, extent: Extent) -> Result<(), SyntaxError> {
        self.copied_bytes += extent.bytes;
        if self.copied_bytes > MAX_ALIAS_BYTES {
            return Err(self.error("anchors and aliases expand to more than 3 MiB"));
        }
        Ok(())
    }

    fn value(&mut self, event: Event<'a>, path: Path<'_>, depth: usize) -> Result<Value, SyntaxError> {
        let (value, anchor) = match event {
            Event::Alias(anchor) => {
                let (value, extent) =
                    self.anchors.get(&anchor).cloned().ok_or_else(|| self.error("an anchor contains itself"))?;
                self.check_depth(depth + extent.depth)?;
                self.charge_copy(extent)?;
                return Ok(value);
            }
            Event::Scalar(text, style, anchor, tag) => {
                let value = scalar(&text, style, tag.as_deref());
                (value.ok_or_else(|| self.error("JSON has no infinity or NaN; quote the value"))?, anchor)
            }
            Event::SequenceStart(_, anchor, _) => (self.sequence(path, depth + 1)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.mapping(path, depth + 1)?, anchor),
            _ => return Err(self.error("the document ends early")),
        };
        if anchor != 0 {
            let extent = Extent::of(&value);
            self.charge_copy(extent)?;
            self.anchors.insert(anchor, (value.clone(), extent));
        }
        Ok(value)
    }

    fn sequence(&mut self, path: Path<'_>, depth: usize) -> Result<Value, SyntaxError> {
        self.check_depth(depth)?;
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Value::Array(items)),
                event => items.push(self.value(event, path.index(items.len()), depth)?),
            }
        }
    }

    fn mapping(&mut self, path: Path<'_>, depth: usize) -> Result<Value, SyntaxError> {
        self.check_depth(depth)?;
        let mut fields = Map::new();
        let mut merged = HashSet::new();
        loop {
            let event = self.next()?;
            if event == Event::MappingEnd {
                break;
            }
            let is_merge = is_merge_key(&event);
            let key = match self.value(event, path, depth)? {
                Value::String(key) if key == RESERVED_KEY => {
                    return Err(self.error(&format!("the key {key} is reserved")));
                }
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                _ => return Err(self.error("a key must be a string, a number or a boolean")),
            };
            let event = self.next()?;
            match self.value(event, path.field(&key), depth)? {
                Value::Array(sources) if is_merge => {
                    sources.into_iter().rev().try_for_each(|source| self.merge(&mut fields, &mut merged, source))?;
                }
                source if is_merge => self.merge(&mut fields, &mut merged, source)?,
                value => {
                    if fields.contains_key(&key) && !merged.remove(&key) {
                        note_duplicate(&mut self.duplicates, path.field(&key));
                    }
                    fields.insert(key, value);
                }
            }
        }
        Ok(Value::Object(fields))
    }

    /// Applies a `<<` key. As in kubectl, and against the YAML specification, it replaces the keys above it.
    fn merge(
        &self,
        fields: &mut Map<String, Value>,
        merged: &mut HashSet<String>,
        source: Value,
    ) -> Result<(), SyntaxError> {
        let Value::Object(source) = source else {
            return Err(self.error("the value of << must be a map or a list of maps"));
        };
        merged.extend(source.keys().cloned());
        fields.extend(source);
        Ok(())
    }
}

/// Returns the value of a scalar, or `None` for a number that JSON cannot hold.
pub(super) fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Option<Value> {
    let typed = match tag.filter(|tag| tag.is_yaml_core_schema()) {
        Some(tag) => matches!(tag.suffix(), "null" | "bool" | "int" | "float"),
        None => style == ScalarStyle::Plain,
    };
    Some(match text {
        _ if !typed => text.into(),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let plain = text.replace('_', "").to_ascii_lowercase();
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(&plain);
    let (radix, digits) = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, unsigned.strip_prefix(prefix)?)))
        .unwrap_or((10, unsigned));
    if !digits.starts_with('+')
        && let Ok(magnitude) = u64::from_str_radix(digits, radix)
    {
        if !plain.starts_with('-') {
            return Some(magnitude.into());
        }
        if let Some(negative) = 0_i64.checked_sub_unsigned(magnitude) {
            return Some(negative.into());
        }
    }
    canonical_number(plain.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Value {
        yaml(text.as_bytes()).unwrap().value
    }

    fn refusal(text: &str) -> String {
        yaml(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn scalars_read_as_in_kubernetes() {
        assert_eq!(read("[Y, n, on, yEs, 'Y', ~, !!str 1]"), json!([true, false, true, "yEs", "Y", null, "1"]));
        assert_eq!(
            read("[0, 0755, 0x1F, 1_000, -5, 1.0, .5, 1e3, 08]"),
            json!([0, 493, 31, 1000, -5, 1, 0.5, 1000, 8])
        );
        assert_eq!(read("[1.2.3, 100m, -inf, 2026-01-01, '-']"), json!(["1.2.3", "100m", "-inf", "2026-01-01", "-"]));
        assert_eq!(read("on: 1\n80: a\nempty:\n"), json!({"true": 1, "80": "a", "empty": null}));
        assert!(refusal("a: .inf").contains("infinity"));
    }

    #[test]
    fn files_from_other_editors_read_the_same() {
        for text in ["\u{feff}a: |\r\n  b\r\n", "---\n# note\na: |\n  b\n---\n", "{\"a\": \"b\\n\"}"] {
            assert_eq!(read(text), json!({"a": "b\n"}), "{text:?}");
        }
    }

    #[test]
    fn indentation_and_endings_are_as_lenient_as_in_kubernetes() {
        assert_eq!(read("a:\n  b: \"one\n  two\"\n  c: [\n  1\n]\n"), json!({"a": {"b": "one two", "c": [1]}}));
        assert_eq!(read("a: |\n  b"), json!({"a": "b"}));
    }

    #[test]
    fn a_merge_replaces_only_the_keys_above_it_and_is_no_duplicate() {
        let decoded = yaml(b"base: &b {p: 1, q: 2}\nuse: {q: 3, <<: *b, p: 4, r: 1, r: 2}").unwrap();
        assert_eq!(decoded.value["use"], json!({"p": 4, "q": 2, "r": 2}));
        assert_eq!(decoded.duplicates, ["use.r".into()]);
    }

    #[test]
    fn errors_give_their_position() {
        assert!(refusal("a: 1\nb: []string\n").starts_with("yaml: line 2"));
        assert!(refusal("a: 1\n---\nb: 2").contains("more than one document"));
    }

    #[test]
    fn expansion_and_nesting_are_bounded() {
        let mut bomb = String::from("a0: &a0 [x, x]\n");
        for level in 1..40 {
            bomb += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
        }
        assert!(refusal(&bomb).contains("3 MiB"));
        assert!(refusal(&"- ".repeat(100_000)).contains("100 levels"));
        assert!(refusal("&a [*a]").contains("itself"));
    }
}
