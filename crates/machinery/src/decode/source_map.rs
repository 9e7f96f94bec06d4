//! Finds the position in a document's text that a field path refers to.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use serde_json::Value;

use super::yaml::{is_merge_key, parser, position, scalar};
use super::{MAX_DEPTH, Position};
use crate::field::{FieldPath, Step, shorten};

const NO_ANCHOR: usize = 0;

/// The positions of a value and of everything in it. What an alias or a merge key brings in has the position of its
/// anchor.
#[derive(Clone, Debug)]
pub struct SourceMap {
    at: Position,
    contents: Rc<Contents>,
}

#[derive(Debug)]
enum Contents {
    /// A scalar with the text that it has as a key, because an alias can use it as one.
    Scalar(String),
    /// A scalar that is no key and cannot become one.
    Other,
    List(Vec<SourceMap>),
    Map(Vec<MapEntry>),
}

#[derive(Clone, Debug)]
struct MapEntry {
    name: String,
    name_at: Position,
    value: SourceMap,
}

/// The position of the longest prefix of a path that the text has.
#[derive(Clone, Copy, Debug)]
pub struct PathPosition<'a> {
    /// The position of the key, or of the value if it has no key.
    pub name_at: Position,
    pub value_at: Position,
    /// The remaining steps of the path, which the text lacks.
    pub missing: &'a [Step],
}

impl SourceMap {
    /// Parses the positions in `text`, which is one YAML or JSON document. It must have been decoded before, which
    /// bounds what its aliases expand to.
    pub fn of(text: &str) -> SourceMap {
        let mut builder =
            SourceMapBuilder { parser: parser(text), anchors: HashMap::new(), other: Rc::new(Contents::Other) };
        builder.next_value(0).unwrap_or_else(|| SourceMap::new(Position::START, Contents::List(Vec::new())))
    }

    fn new(at: Position, contents: Contents) -> SourceMap {
        SourceMap { at, contents: Rc::new(contents) }
    }

    fn entries(&self) -> &[MapEntry] {
        if let Contents::Map(entries) = &*self.contents { entries } else { &[] }
    }

    fn items(&self) -> &[SourceMap] {
        if let Contents::List(items) = &*self.contents { items } else { &[] }
    }

    /// Returns the positions of one of the `items` of a List object.
    pub fn list_item(&self, index: usize) -> Option<&SourceMap> {
        self.entries().iter().find(|entry| entry.name == "items")?.value.items().get(index)
    }

    /// Follows `path` as far as the text has it.
    pub fn find<'a>(&'a self, path: &'a FieldPath) -> PathPosition<'a> {
        self.follow(PathPosition { name_at: self.at, value_at: self.at, missing: path.steps() })
    }

    fn follow<'a>(&'a self, here: PathPosition<'a>) -> PathPosition<'a> {
        match here.missing {
            [] => here,
            [Step::Index(index), missing @ ..] => match self.items().get(*index) {
                Some(item) => item.follow(PathPosition { name_at: item.at, value_at: item.at, missing }),
                None => here,
            },
            [Step::Field(wanted), missing @ ..] => {
                // Several long keys may be shortened to one name. The one that leads furthest wins.
                let entries = self.entries().iter().filter(|entry| shorten(&entry.name) == *wanted);
                let found = entries.map(|MapEntry { name_at, value, .. }| {
                    value.follow(PathPosition { name_at: *name_at, value_at: value.at, missing })
                });
                found.min_by_key(|found| found.missing.len()).unwrap_or(here)
            }
        }
    }
}

struct SourceMapBuilder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Rc<Contents>>,
    /// All plain scalars share this, so that a source map takes less memory than its value.
    other: Rc<Contents>,
}

impl<'a> SourceMapBuilder<'a> {
    /// Returns `None` at the end of a list or a map. An error ends all of them, which leaves a partial source map.
    fn next_event(&mut self) -> Option<(Event<'a>, Position)> {
        loop {
            match self.parser.next_event()?.ok()? {
                (Event::StreamStart | Event::DocumentStart(..), _) => {}
                (
                    event @ (Event::Alias(_) | Event::Scalar(..) | Event::SequenceStart(..) | Event::MappingStart(..)),
                    span,
                ) => {
                    return Some((event, position(span.start)));
                }
                _ => return None,
            }
        }
    }

    fn next_value(&mut self, depth: usize) -> Option<SourceMap> {
        let (event, at) = self.next_event()?;
        self.value(event, at, depth)
    }

    fn value(&mut self, event: Event<'a>, at: Position, depth: usize) -> Option<SourceMap> {
        match event {
            Event::Scalar(_, _, NO_ANCHOR, _) => Some(SourceMap { at, contents: self.other.clone() }),
            _ => self.key_or_value(event, at, depth),
        }
    }

    fn key_or_value(&mut self, event: Event<'a>, at: Position, depth: usize) -> Option<SourceMap> {
        let (contents, anchor) = match event {
            _ if depth > MAX_DEPTH => return None,
            Event::Alias(anchor) => return Some(SourceMap { at, contents: self.anchors.get(&anchor)?.clone() }),
            Event::Scalar(text, style, anchor, tag) => match scalar(&text, style, tag.as_deref())? {
                Value::String(text) => (Contents::Scalar(text), anchor),
                other => (Contents::Scalar(other.to_string()), anchor),
            },
            Event::SequenceStart(_, anchor, _) => {
                (Contents::List(std::iter::from_fn(|| self.next_value(depth + 1)).collect()), anchor)
            }
            Event::MappingStart(_, anchor, _) => (Contents::Map(self.entries(depth + 1)), anchor),
            _ => return None,
        };
        let source_map = SourceMap::new(at, contents);
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, source_map.contents.clone());
        }
        Some(source_map)
    }

    fn entries(&mut self, depth: usize) -> Vec<MapEntry> {
        let mut entries = Vec::new();
        while let Some((event, name_at)) = self.next_event() {
            let is_merge = is_merge_key(&event);
            let Some(key) = self.key_or_value(event, name_at, depth) else { break };
            let Some((event, at)) = self.next_event() else { break };
            // A value that is left out has no position of its own, so it takes that of its key.
            let is_absent =
                matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if matches!(&**text, "" | "~"));
            let Some(value) = self.value(event, if is_absent { name_at } else { at }, depth) else { break };
            if is_merge {
                entries.extend(value.items().iter().rev().chain([&value]).flat_map(SourceMap::entries).cloned());
            } else if let Contents::Scalar(name) = &*key.contents {
                entries.push(MapEntry { name: name.clone(), name_at, value });
            }
        }
        // The last of a repeated key counts, whether it is written or merged.
        entries.reverse();
        let mut seen = HashSet::new();
        entries.retain(|entry| seen.insert(entry.name.clone()));
        entries.shrink_to_fit();
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The key's position, the value's position, and what is missing. The steps of `path` have spaces between them.
    fn find(text: &str, path: &str) -> String {
        let path = path.split_whitespace().fold(FieldPath::ROOT, |path, step| match step.parse() {
            Ok(index) => path.index(index),
            Err(_) => path.field(step),
        });
        let source_map = SourceMap::of(text);
        let PathPosition { name_at, value_at, missing } = source_map.find(&path);
        let missing = FieldPath::from(missing);
        format!("{}:{} {}:{} {missing}", name_at.line, name_at.column, value_at.line, value_at.column).trim().to_owned()
    }

    #[test]
    fn a_path_leads_to_its_key_and_value_or_to_the_nearest_parent() {
        let text = "# note\nspec:\n  ports:\n    - name: a\n    - {é: ü, port: 80}\n  empty:\n  on: 1\n";
        assert_eq!(find(text, ""), "2:1 2:1");
        assert_eq!(find(text, "spec ports 0 name"), "4:7 4:13");
        assert_eq!(find(text, "spec ports 1 port"), "5:14 5:20");
        assert_eq!(find(text, "spec ports 0 port"), "4:7 4:7 port");
        assert_eq!(find(text, "spec ports 2 port"), "3:3 4:5 [2].port");
        assert_eq!(find(text, "spec portsmouth"), "2:1 3:3 portsmouth");
        assert_eq!(find(text, "spec empty"), "6:3 6:3");
        assert_eq!(find(text, "spec true"), "7:3 7:7");
    }

    #[test]
    fn keys_may_hold_dots_and_brackets_and_be_cut_short() {
        let text = "m:\n  a: {c: 1}\n  a.c: 2\n  'x[0]': {d: 3}\n";
        assert_eq!(find(text, "m a.c"), "3:3 3:8");
        assert_eq!(find(text, "m a c"), "2:7 2:10");
        assert_eq!(find(text, "m x[0] d"), "4:12 4:15");
        let long = "k".repeat(300);
        assert_eq!(find(&format!("{long}:\n  a: 1"), &format!("{long} a")), "2:3 2:6");
    }

    #[test]
    fn the_position_is_that_of_the_value_that_is_kept() {
        let text = "a: &a {p: 1, q: 2}\nb: &b {p: 3, r: 4}\nc:\n  q: 5\n  <<: [*a, *b]\n  s: 6\n  s: 7\nd: *a\n";
        assert_eq!(find(text, "c p"), "1:8 1:11");
        assert_eq!(find(text, "c q"), "1:14 1:17");
        assert_eq!(find(text, "c r"), "2:14 2:17");
        assert_eq!(find(text, "c s"), "7:3 7:6");
        assert_eq!(find(text, "d"), "8:1 8:4");
        assert_eq!(find(text, "d q"), "1:14 1:17");
    }

    #[test]
    fn json_has_a_source_map_too() {
        assert_eq!(find("{\n\t\"a\":\"\\ud83d\\ude00\\/\",\n\t\"\\u0062\":[1,{\"c\":null}]\n}", "b 1 c"), "3:15 3:19");
        assert_eq!(find("{\"a\"\n:\t1,\"b\":\t2}", "b"), "2:5 2:10");
    }
}
