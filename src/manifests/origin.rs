//! Where a manifest came from.

use std::cell::RefCell;
use std::fmt;
use std::rc::{Rc, Weak};

use machinery::decode::{Found, Outline, Position};
use machinery::field::FieldPath;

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

#[derive(Clone)]
pub struct Origin {
    document: Rc<Document>,
    /// The manifest's index in each List that holds it, outermost first.
    indexes: Vec<usize>,
}

struct Document {
    start: Location,
    text: String,
    latest_outline: LatestOutline,
}

/// The outline of the document in which a field was last looked for. Outlines are many times as large as their text,
/// so all documents of a reader share room for one. Look for fields document by document.
#[derive(Clone, Default)]
pub(super) struct LatestOutline(Rc<RefCell<Option<OutlineOf>>>);

type OutlineOf = (Weak<Document>, Outline);

impl LatestOutline {
    fn of(&self, document: &Rc<Document>) -> Outline {
        let mut latest = self.0.borrow_mut();
        latest.take_if(|(outlined, _)| outlined.as_ptr() != Rc::as_ptr(document));
        let (_, outline) = latest.get_or_insert_with(|| (Rc::downgrade(document), Outline::of(&document.text)));
        outline.clone()
    }
}

impl Origin {
    pub(super) fn new(start: Location, text: &str, latest_outline: &LatestOutline) -> Origin {
        let document = Document { start, text: text.to_owned(), latest_outline: latest_outline.clone() };
        Origin { document: Rc::new(document), indexes: Vec::new() }
    }

    pub(super) fn of_item(&self, index: usize) -> Origin {
        Origin { document: self.document.clone(), indexes: [self.indexes.as_slice(), &[index]].concat() }
    }

    /// The length of the document's text, which stays in memory as long as any of its origins.
    pub fn document_bytes(&self) -> usize {
        self.document.text.len()
    }

    pub fn is_in_document_of(&self, other: &Origin) -> bool {
        Rc::ptr_eq(&self.document, &other.document)
    }

    /// The value of a field, or the nearest parent of one that is missing. An empty path is the manifest.
    pub fn value(&self, path: impl Into<FieldPath>) -> Location {
        self.locate(&path.into(), |_| false)
    }

    /// The same, but the field's key if `blames_key` says so of its name.
    pub fn locate(&self, path: &FieldPath, blames_key: impl FnOnce(&str) -> bool) -> Location {
        let Document { start, latest_outline, .. } = &*self.document;
        let whole = latest_outline.of(&self.document);
        let own = self.indexes.iter().fold(&whole, |list, index| list.list_item(*index).unwrap_or(list));
        let Found { name, name_at, value_at, missing } = own.find(path);
        let at = if !missing.is_empty() || blames_key(name) { name_at } else { value_at };
        Location { file: start.file.clone(), at: at.counted_from(start.at) }
    }
}
