//! Where a manifest came from.

use std::cell::RefCell;
use std::fmt;
use std::rc::{Rc, Weak};

use machinery::decode::{PathPosition, Position, SourceMap};
use machinery::field::{FieldPath, Place};

/// A line and a column in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub file: Rc<str>,
    pub at: Position,
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.at.line, self.at.column)
    }
}

/// The text that a manifest was read from, in which its fields can be located.
#[derive(Clone)]
pub struct Origin {
    document: Rc<Document>,
    /// The manifest's index in each List that holds it, outermost first.
    indexes: Vec<usize>,
}

struct Document {
    start: Location,
    text: String,
    source_map_cache: SourceMapCache,
}

/// Caches the source map of the document in which a field was last located. A source map is many times as large as its
/// text, so a reader keeps only one. Callers should therefore locate fields document by document.
#[derive(Clone, Default)]
pub(super) struct SourceMapCache(Rc<RefCell<Option<CachedSourceMap>>>);

type CachedSourceMap = (Weak<Document>, SourceMap);

impl SourceMapCache {
    fn of(&self, document: &Rc<Document>) -> SourceMap {
        let mut latest = self.0.borrow_mut();
        latest.take_if(|(cached, _)| cached.as_ptr() != Rc::as_ptr(document));
        let (_, source_map) = latest.get_or_insert_with(|| (Rc::downgrade(document), SourceMap::of(&document.text)));
        source_map.clone()
    }
}

impl Origin {
    /// Makes the origin of a whole document.
    pub(super) fn new(start: Location, text: &str, source_map_cache: &SourceMapCache) -> Origin {
        let document = Document { start, text: text.to_owned(), source_map_cache: source_map_cache.clone() };
        Origin { document: Rc::new(document), indexes: Vec::new() }
    }

    /// Returns the origin of one item of the List that this is the origin of.
    pub(super) fn of_item(&self, index: usize) -> Origin {
        Origin { document: self.document.clone(), indexes: [self.indexes.as_slice(), &[index]].concat() }
    }

    /// Returns the length of the document's text, which stays in memory as long as any of its origins.
    pub fn document_bytes(&self) -> usize {
        self.document.text.len()
    }

    /// Whether two manifests come from the same document.
    pub fn is_in_document_of(&self, other: &Origin) -> bool {
        Rc::ptr_eq(&self.document, &other.document)
    }

    /// Locates the value of a field, or the nearest parent of one that is missing. An empty path locates the manifest.
    pub fn value(&self, path: impl Into<FieldPath>) -> Location {
        self.locate(&Place::of(path))
    }

    /// Works like [`Self::value`], but locates the field's key if that is what the place stands for.
    pub fn locate(&self, place: &Place) -> Location {
        let Document { start, source_map_cache, .. } = &*self.document;
        let whole = source_map_cache.of(&self.document);
        let own = self.indexes.iter().fold(&whole, |list, index| list.list_item(*index).unwrap_or(list));
        let PathPosition { name_at, value_at, missing } = own.find(&place.field);
        let is_own_key = place.is_key && place.within.is_empty();
        let at = if !missing.is_empty() || is_own_key { name_at } else { value_at };
        Location { file: start.file.clone(), at: at.counted_from(start.at) }
    }
}
