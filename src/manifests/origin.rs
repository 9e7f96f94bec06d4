//! Where a manifest came from.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use crate::machinery::decode::{Found, Outline, Position};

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
    /// Most documents have no fault, and never need one.
    outline: OnceCell<Outline>,
}

impl Origin {
    pub(super) fn new(start: Location, text: &str) -> Origin {
        let document = Document { start, text: text.to_owned(), outline: OnceCell::new() };
        Origin { document: Rc::new(document), indexes: Vec::new() }
    }

    pub(super) fn of_item(&self, index: usize) -> Origin {
        Origin { document: self.document.clone(), indexes: [self.indexes.as_slice(), &[index]].concat() }
    }

    /// The value of a field, or the nearest parent of one that is missing. An empty path is the manifest.
    pub fn value(&self, path: &str) -> Location {
        self.locate(path, |_| false)
    }

    /// The same, but the field's key if `blames_key` says so of its name.
    pub fn locate(&self, path: &str, blames_key: impl FnOnce(&str) -> bool) -> Location {
        let Document { start, text, outline } = &*self.document;
        let whole = outline.get_or_init(|| Outline::of(text));
        let own = self.indexes.iter().fold(whole, |list, index| list.list_item(*index).unwrap_or(list));
        let Found { name, name_at, value_at, missing } = own.find(path);
        let at = if !missing.is_empty() || blames_key(name) { name_at } else { value_at };
        Location { file: start.file.clone(), at: at.counted_from(start.at) }
    }
}
