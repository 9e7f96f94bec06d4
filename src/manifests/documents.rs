//! Splits a file into documents. As in kubectl, it is split before it is parsed, so that a syntax error affects only
//! one document.

use std::rc::Rc;

use machinery::decode::{self, Decoded, Position, SyntaxError};
use serde::de::IgnoredAny;

use super::origin::SourceMapCache;
use super::{Entry, Error, Location, Manifest, Origin, Sink, Unreadable};

const BYTE_ORDER_MARK: char = '\u{feff}';
/// One section may have this many broken objects. Finding each may read all the rest of the section.
const MAX_BROKEN_OBJECTS: usize = 100;
/// This is far more than one object may take, because a JSON document may be a List of thousands.
const MAX_JSON_FOOTPRINT: usize = 192 << 20;
/// These replacements are applied in order to the whole file.
const REPLACEMENTS: [(&str, &str); 4] = [
    ("\r\n", "\n"),
    ("\r", "\n"),
    // Files that were joined keep their byte-order marks.
    ("\n\u{feff}", "\n"),
    // To kubectl, a comment needs no space after the marker.
    ("\n---#", "\n--- #"),
];

/// Passes each document of a file to `sink`. An empty document is null.
pub fn each(file: &Rc<str>, bytes: &[u8], source_map_cache: &SourceMapCache, sink: &mut Sink<'_>) -> Result<(), Error> {
    // A byte-order mark overrides UTF-8.
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let text = REPLACEMENTS.iter().fold(text, |text, (from, to)| match text.contains(from) {
        true => text.replace(from, to).into(),
        false => text,
    });
    let mut rest = TextRange { file, source_map_cache, text: &text, start: Position::START };
    if let Some(offset) = text.find('\0') {
        return sink(
            rest.refuse_at(offset, "a NUL character: save the file as UTF-8, or as UTF-16 with a byte-order mark"),
        );
    }
    while !rest.text.is_empty() {
        let section = rest.take(section_length(rest.text));
        if is_damaged && let Some(offset) = section.text.find(char::REPLACEMENT_CHARACTER) {
            sink(section.refuse_at(offset, "these bytes are not text: save the file as UTF-8"))?;
        } else {
            each_in_section(section, sink)?;
        }
    }
    Ok(())
}

fn has_marker(line: &str, marker: &str) -> bool {
    line.strip_prefix(marker).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\n']))
}

/// Returns the length of the text up to the next `---`, or past the next `...`. YAML allows neither at the start of a
/// line inside a value.
fn section_length(text: &str) -> usize {
    let mut length = 0;
    let mut has_begun = false;
    for line in text.split_inclusive('\n') {
        if has_begun && has_marker(line, "---") {
            break;
        }
        length += line.len();
        if has_marker(line, "...") {
            break;
        }
        // Comments and directives belong to the document that follows them.
        has_begun |= !(line.starts_with('%') || line.trim_start().starts_with('#') || line.trim().is_empty());
    }
    length
}

/// Passes each document of a section to `sink`. A section is one YAML document, or JSON objects one after another.
fn each_in_section(section: TextRange<'_>, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut rest = section;
    rest.take(if has_marker(rest.text, "---") { 3 } else { 0 });
    rest.skip_blanks();
    if rest.text.starts_with("//") {
        return sink(rest.refuse_at(0, "JSON has no comments, and those of YAML start with #"));
    }
    if !rest.text.starts_with('{') {
        return sink(section.entry(decode::yaml(section.text.as_bytes())));
    }
    let mut broken = 0;
    while rest.text.starts_with('{') {
        if broken == MAX_BROKEN_OBJECTS {
            return sink(rest.refuse_at(0, "too many syntax errors; the JSON from here on is not read"));
        }
        let mut values = serde_json::Deserializer::from_str(rest.text).into_iter::<IgnoredAny>();
        if let Some(Ok(_)) = values.next() {
            let object = rest.take(values.byte_offset());
            sink(object.entry(decode::json_within(object.text.as_bytes(), MAX_JSON_FOOTPRINT)))?;
        } else {
            let as_yaml = decode::yaml(rest.text.as_bytes());
            let looks_like_json = rest.text.trim_start_matches(['{', ' ', '\t', '\n']).starts_with('"');
            if as_yaml.is_ok() || !looks_like_json {
                return sink(rest.entry(as_yaml));
            }
            let as_json = decode::json_within(rest.text.as_bytes(), MAX_JSON_FOOTPRINT);
            let good_lines = as_json.as_ref().err().map_or(0, |error| error.at.line - 1);
            sink(rest.entry(as_json))?;
            broken += 1;
            rest.take(next_object(rest.text, good_lines));
        }
        rest.skip_blanks();
    }
    sink(rest.entry(decode::yaml(rest.text.as_bytes())))
}

/// Returns the offset at which to continue after broken JSON, which is the next line that starts an object.
fn next_object(text: &str, good_lines: usize) -> usize {
    let lines = text.split_inclusive('\n').enumerate();
    lines
        .take_while(|(index, line)| *index < good_lines.max(1) || !line.starts_with('{'))
        .map(|(_, line)| line.len())
        .sum()
}

/// A range of a file's text, with its position.
#[derive(Clone, Copy)]
struct TextRange<'a> {
    file: &'a Rc<str>,
    source_map_cache: &'a SourceMapCache,
    text: &'a str,
    start: Position,
}

impl<'a> TextRange<'a> {
    /// Splits off the first `length` bytes and returns them.
    fn take(&mut self, length: usize) -> TextRange<'a> {
        let (head, tail) = self.text.split_at_checked(length).unwrap_or((self.text, ""));
        let taken = TextRange { text: head, ..*self };
        self.text = tail;
        self.start = Position::after(head).counted_from(self.start);
        taken
    }

    fn skip_blanks(&mut self) {
        self.take(self.text.len() - self.text.trim_start_matches([' ', '\t', '\n', BYTE_ORDER_MARK]).len());
    }

    fn location(&self, at: Position) -> Location {
        Location { file: self.file.clone(), at: at.counted_from(self.start) }
    }

    fn refuse_at(mut self, offset: usize, message: &str) -> Entry {
        self.take(offset);
        Err(Unreadable { location: self.location(Position::START), message: message.to_owned() })
    }

    fn entry(&self, decoded: Result<Decoded, SyntaxError>) -> Entry {
        match decoded {
            Ok(content) => Ok(Manifest {
                content,
                origin: Origin::new(self.location(Position::START), self.text, self.source_map_cache),
            }),
            Err(error) => Err(Unreadable { location: self.location(error.at), message: error.what }),
        }
    }
}
