//! One collection's objects at one revision. A clone is a snapshot and takes constant time.

use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use imbl::{OrdMap, OrdSet};
use machinery::encoded::{Encoded, Key, Revision};

use super::history::Transition;
use super::term::Term;
use crate::storage::Error;
use crate::storage::layout::end_of_folder;

pub enum Entry {
    Absent,
    Object(Arc<Encoded>),
    Undecodable(Revision),
}

impl Entry {
    pub fn object(&self) -> Option<&Arc<Encoded>> {
        match self {
            Entry::Object(object) => Some(object),
            Entry::Absent | Entry::Undecodable(_) => None,
        }
    }
}

/// The keys still to be listed: from `start`, and short of `end` if there is one.
pub struct Span {
    start: Key,
    end: Option<Key>,
}

impl Span {
    pub fn new(namespace: Option<&str>, after: Option<&str>) -> Self {
        let mut span = match namespace {
            None | Some("") => Span { start: "".into(), end: None },
            Some(namespace) => {
                let folder = format!("{namespace}/");
                Span { end: Some(end_of_folder(&folder).into()), start: folder.into() }
            }
        };
        if let Some(after) = after {
            span.skip_through(after);
        }
        span
    }

    pub fn skip_through(&mut self, key: &str) {
        self.start = self.start.clone().max(format!("{key}\0").into());
    }

    fn is_short_of_end(&self, key: &Key) -> bool {
        self.end.as_ref().is_none_or(|end| key < end)
    }
}

#[derive(Clone, Default)]
pub struct Contents {
    objects: OrdMap<Key, Arc<Encoded>>,
    undecodable: OrdMap<Key, Revision>,
    /// One flat set, because most terms belong to one object and a set for each would be costly.
    index: OrdSet<(Term, Key)>,
    edition: u64,
}

static EDITIONS: AtomicU64 = AtomicU64::new(1);

impl Contents {
    /// Two with the same edition hold the same objects.
    pub fn edition(&self) -> u64 {
        self.edition
    }

    /// Counts undecodable values too.
    pub fn len(&self) -> usize {
        self.objects.len() + self.undecodable.len()
    }

    /// The revision of each.
    pub fn undecodable(&self) -> &OrdMap<Key, Revision> {
        &self.undecodable
    }

    pub fn get(&self, key: &str) -> Result<Option<Arc<Encoded>>, Error> {
        if self.undecodable.contains_key(key) {
            return Err(Error::Undecodable { key: key.into() });
        }
        Ok(self.objects.get(key).cloned())
    }

    pub fn revision_of(&self, key: &str) -> Option<Revision> {
        self.objects.get(key).map(|object| object.revision()).or_else(|| self.undecodable.get(key).copied())
    }

    /// Returns the object that was there.
    pub fn set(&mut self, key: Key, entry: Entry) -> Option<Arc<Encoded>> {
        match entry {
            Entry::Undecodable(revision) => self.undecodable.insert(key.clone(), revision),
            Entry::Absent | Entry::Object(_) => self.undecodable.remove(&key),
        };
        let current = entry.object();
        let previous = match current {
            Some(object) => self.objects.insert(key.clone(), object.clone()),
            None => self.objects.remove(&key),
        };
        self.edition = EDITIONS.fetch_add(1, Ordering::Relaxed);
        let indexed = |object: &'_ Arc<Encoded>| Vec::from_iter(Term::all_of(object).chain(Term::tags_of(object)));
        let is_same =
            |(old, new): (&Arc<Encoded>, &Arc<Encoded>)| old.labels() == new.labels() && old.tags() == new.tags();
        if !previous.as_ref().zip(current).is_some_and(is_same) {
            for term in previous.iter().flat_map(indexed) {
                self.index.remove(&(term, key.clone()));
            }
            for term in current.into_iter().flat_map(indexed) {
                self.index.insert((term, key.clone()));
            }
        }
        previous
    }

    /// Takes the objects back by one change. History does not track undecodable values, so the
    /// result is good for listing only.
    pub fn undo(&mut self, transition: &Transition) {
        self.set(transition.key().clone(), transition.previous().cloned().map_or(Entry::Absent, Entry::Object));
    }

    /// For a reader that may be slow. Writes replace nodes all over the index, and it would keep the old ones alive.
    pub fn without_index(&self) -> Contents {
        Contents { index: OrdSet::new(), ..self.clone() }
    }

    pub fn count_after(&self, namespace: Option<&str>, after: &str) -> u64 {
        self.objects_in(&Span::new(namespace, Some(after))).count() as u64
    }

    pub fn objects_in<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = &'a Arc<Encoded>> {
        let end = span.end.as_deref().map_or(Bound::Unbounded, |end| Bound::Excluded(end.max(&span.start)));
        self.objects.range::<_, str>((Bound::Included(&*span.start), end)).map(|(_, object)| object)
    }

    pub fn keys_with<'a>(&'a self, term: Term, span: &'a Span) -> impl Iterator<Item = &'a Key> {
        let onward = self.index.range((term, span.start.clone())..);
        onward.take_while(move |(held, key)| *held == term && span.is_short_of_end(key)).map(|(_, key)| key)
    }

    /// The first `limit` objects in `span` that have one of `terms`.
    pub fn objects_with(&self, terms: &[Term], span: &Span, limit: usize) -> Vec<&Arc<Encoded>> {
        let mut keys: Vec<_> = terms.iter().flat_map(|term| self.keys_with(*term, span).take(limit)).collect();
        keys.sort();
        keys.dedup();
        keys.into_iter().take(limit).filter_map(|key| self.objects.get(key)).collect()
    }
}
