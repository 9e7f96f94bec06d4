//! What decoding YAML forgets: the order of keys, their lines, and how scalars were spelt.

use std::collections::HashMap;
use std::rc::Rc;

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput};
use indexmap::IndexMap;
use machinery::decode::MAX_DEPTH;
use serde_json::Value;

use super::Ordered;

const NO_ANCHOR: usize = 0;
/// The limits of decoding count a number as a few bytes, however it was spelt, and count keys that it reads as equal
/// once. So spellings and merges need limits of their own.
const MAX_SPELLING_BYTES: usize = 128;
const MAX_KEY_BYTES: usize = 1024;
const MAX_MERGED_BYTES: usize = 4 << 20;

/// The outline of a value. It only annotates the decoded value, so a part that it lacks loses its order and no more.
#[derive(Clone)]
pub enum Outline {
    Unknown,
    Scalar(Rc<str>),
    List(Rc<[Outline]>),
    Map(Rc<IndexMap<Rc<str>, Entry>>),
}

/// One field of a map.
#[derive(Clone)]
pub struct Entry {
    /// The line of the key counts from 1, and its indentation from 0.
    pub line: usize,
    pub indent: usize,
    pub value: Outline,
}

impl Outline {
    /// Outlines one document. It must have been decoded before, which bounds what its aliases expand to.
    pub fn of(text: &str) -> Outline {
        let mut options = Options::default();
        options.emit_comments = false;
        let parser = Parser::new_from_str_with_options(text, options);
        let mut builder = Builder { parser, anchors: HashMap::new(), merged_bytes: 0 };
        builder.next_value(0).unwrap_or(Outline::Unknown)
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        if let Outline::Map(entries) = self { entries.get(name) } else { None }
    }

    pub fn field(&self, name: &str) -> &Outline {
        self.entry(name).map_or(&Outline::Unknown, |entry| &entry.value)
    }

    fn item(&self, index: usize) -> &Outline {
        if let Outline::List(items) = self { items.get(index).unwrap_or(&Outline::Unknown) } else { &Outline::Unknown }
    }

    /// Returns the fields of a map in the order in which they were written.
    pub fn in_order<'v>(&self, value: &'v Value) -> Vec<(&'v String, &'v Value)> {
        let mut fields: Vec<_> = value.as_object().into_iter().flatten().collect();
        if let Outline::Map(entries) = self {
            fields.sort_by_cached_key(|(name, _)| entries.get_index_of(name.as_str()).unwrap_or(usize::MAX));
        }
        fields
    }

    /// Returns `value` with the keys of each map in the order in which they were written.
    pub fn arrange(&self, value: &Value) -> Ordered {
        match value {
            Value::Object(_) => {
                let fields = self.in_order(value).into_iter();
                Ordered::Map(fields.map(|(name, field)| (name.clone(), self.field(name).arrange(field))).collect())
            }
            Value::Array(items) => {
                Ordered::List(items.iter().enumerate().map(|(index, item)| self.item(index).arrange(item)).collect())
            }
            scalar => Ordered::Scalar(scalar.clone()),
        }
    }

    /// Returns `value` with each number and boolean replaced by the text that was written.
    pub fn spell(&self, value: &Value) -> Value {
        match (value, self) {
            (Value::Object(fields), _) => {
                fields.iter().map(|(name, field)| (name.clone(), self.field(name).spell(field))).collect()
            }
            (Value::Array(items), _) => items.iter().enumerate().map(|(at, item)| self.item(at).spell(item)).collect(),
            (Value::Null | Value::String(_), _) => value.clone(),
            (_, Outline::Scalar(text)) if text.len() <= MAX_SPELLING_BYTES => Value::from(&**text),
            _ => value.to_string().into(),
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Outline>,
    merged_bytes: usize,
}

impl<'a> Builder<'a> {
    /// Returns `None` at the end of a list or a map, and after an error.
    fn next_event(&mut self) -> Option<(Event<'a>, Marker)> {
        loop {
            let (event, span) = self.parser.next_event()?.ok()?;
            match event {
                Event::StreamStart | Event::DocumentStart(..) => {}
                Event::Alias(_) | Event::Scalar(..) | Event::SequenceStart(..) | Event::MappingStart(..) => {
                    return Some((event, span.start));
                }
                _ => return None,
            }
        }
    }

    fn next_value(&mut self, depth: usize) -> Option<Outline> {
        let (event, _) = self.next_event()?;
        self.value(event, depth)
    }

    fn value(&mut self, event: Event<'a>, depth: usize) -> Option<Outline> {
        let (outline, anchor) = match event {
            _ if depth > MAX_DEPTH => return None,
            Event::Alias(anchor) => return self.anchors.get(&anchor).cloned(),
            Event::Scalar(text, _, anchor, _) => (Outline::Scalar(text.into()), anchor),
            Event::SequenceStart(_, anchor, _) => {
                (Outline::List(std::iter::from_fn(|| self.next_value(depth + 1)).collect()), anchor)
            }
            Event::MappingStart(_, anchor, _) => (Outline::Map(Rc::new(self.entries(depth + 1))), anchor),
            _ => return None,
        };
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, outline.clone());
        }
        Some(outline)
    }

    fn entries(&mut self, depth: usize) -> IndexMap<Rc<str>, Entry> {
        let mut entries = IndexMap::new();
        while let Some((event, at)) = self.next_event() {
            let is_merge = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<");
            let (Some(key), Some(value)) = (self.value(event, depth), self.next_value(depth)) else { break };
            if is_merge {
                let sources = if let Outline::List(sources) = &value { sources } else { std::slice::from_ref(&value) };
                for source in sources.iter().rev() {
                    if let Outline::Map(merged) = source
                        && self.merged_bytes < MAX_MERGED_BYTES
                    {
                        self.merged_bytes += merged.keys().map(|name| name.len() + size_of::<Entry>()).sum::<usize>();
                        entries.extend(merged.iter().map(|(name, entry)| (name.clone(), entry.clone())));
                    }
                }
            } else if let Outline::Scalar(name) = key
                && name.len() <= MAX_KEY_BYTES
            {
                entries.insert(name, Entry { line: at.line(), indent: at.col(), value });
            }
        }
        entries
    }
}
