//! One collection's objects at one revision. A clone is a snapshot and takes constant time.

use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use imbl::{OrdMap, OrdSet};
use machinery::encoded::{Encoded, Key, Revision};

use super::history::CacheEvent;
use super::index_value::IndexValue;
use crate::storage::Error;
use crate::storage::layout::end_of_folder;

/// What a key holds.
pub enum Entry {
    Absent,
    Object(Arc<Encoded>),
    /// A value that is not a valid object, with the revision of its last change.
    Undecodable(Revision),
}

impl Entry {
    /// The object, if the key holds one.
    pub fn object(&self) -> Option<&Arc<Encoded>> {
        match self {
            Entry::Object(object) => Some(object),
            Entry::Absent | Entry::Undecodable(_) => None,
        }
    }
}

/// The keys that remain to be listed: from `start`, and before `end` if there is one.
pub struct KeyRange {
    start: Key,
    end: Option<Key>,
}

impl KeyRange {
    /// The keys in `namespace`, or in all namespaces, that follow `after`.
    pub fn new(namespace: Option<&str>, after: Option<&str>) -> Self {
        let mut range = match namespace {
            None | Some("") => KeyRange { start: "".into(), end: None },
            Some(namespace) => {
                let folder = format!("{namespace}/");
                KeyRange { end: Some(end_of_folder(&folder).into()), start: folder.into() }
            }
        };
        if let Some(after) = after {
            range.skip_through(after);
        }
        range
    }

    /// Removes `key` and all keys before it from the range.
    pub fn skip_through(&mut self, key: &str) {
        self.start = self.start.clone().max(format!("{key}\0").into());
    }

    fn is_before_end(&self, key: &Key) -> bool {
        self.end.as_ref().is_none_or(|end| key < end)
    }
}

/// The objects of one collection, with an index of their names, labels and tags.
#[derive(Clone, Default)]
pub struct Contents {
    objects: OrdMap<Key, Arc<Encoded>>,
    undecodable: OrdMap<Key, Revision>,
    /// The index is one flat set, because most values belong to one object and a set for each would be costly.
    index: OrdSet<(IndexValue, Key)>,
    version: u64,
}

static NEXT_VERSION: AtomicU64 = AtomicU64::new(1);

impl Contents {
    /// A number that changes with every change. Two `Contents` with the same number hold the same objects.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The number of keys, including those whose values cannot be decoded.
    pub fn len(&self) -> usize {
        self.objects.len() + self.undecodable.len()
    }

    /// The keys whose values cannot be decoded, each with its revision.
    pub fn undecodable(&self) -> &OrdMap<Key, Revision> {
        &self.undecodable
    }

    /// Returns the key's object, or an error if its value cannot be decoded.
    pub fn get(&self, key: &str) -> Result<Option<Arc<Encoded>>, Error> {
        if self.undecodable.contains_key(key) {
            return Err(Error::Undecodable { key: key.into() });
        }
        Ok(self.objects.get(key).cloned())
    }

    /// The revision of the key's last change, whether or not its value can be decoded.
    pub fn revision_of(&self, key: &str) -> Option<Revision> {
        self.objects.get(key).map(|object| object.revision()).or_else(|| self.undecodable.get(key).copied())
    }

    /// Sets what the key holds, and returns the object that it held before.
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
        self.version = NEXT_VERSION.fetch_add(1, Ordering::Relaxed);
        let indexed = |object: &'_ Arc<Encoded>| {
            Vec::from_iter(IndexValue::name_and_labels_of(object).chain(IndexValue::tags_of(object)))
        };
        let is_index_unchanged = match (&previous, current) {
            (Some(old), Some(new)) => old.labels() == new.labels() && old.tags() == new.tags(),
            _ => false,
        };
        if !is_index_unchanged {
            for value in previous.iter().flat_map(indexed) {
                self.index.remove(&(value, key.clone()));
            }
            for value in current.into_iter().flat_map(indexed) {
                self.index.insert((value, key.clone()));
            }
        }
        previous
    }

    /// Reverts one event. The history does not track undecodable values, so the result is only good for listing.
    pub fn undo(&mut self, event: &CacheEvent) {
        self.set(event.key().clone(), event.previous().cloned().map_or(Entry::Absent, Entry::Object));
    }

    /// Returns a snapshot without the index, for a list that may be read slowly. Writes replace nodes all over the
    /// index, and a snapshot that included it would keep the old nodes in memory.
    pub fn without_index(&self) -> Contents {
        Contents { index: OrdSet::new(), ..self.clone() }
    }

    /// Counts the objects in `namespace`, or in all namespaces, whose keys follow `after`.
    pub fn count_after(&self, namespace: Option<&str>, after: &str) -> u64 {
        self.objects_in(&KeyRange::new(namespace, Some(after))).count() as u64
    }

    /// The objects in `range`, in key order.
    pub fn objects_in<'a>(&'a self, range: &'a KeyRange) -> impl Iterator<Item = &'a Arc<Encoded>> {
        let end = range.end.as_deref().map_or(Bound::Unbounded, |end| Bound::Excluded(end.max(&range.start)));
        self.objects.range::<_, str>((Bound::Included(&*range.start), end)).map(|(_, object)| object)
    }

    /// The keys in `range` that are indexed under `value`, in order.
    pub fn keys_with<'a>(&'a self, value: IndexValue, range: &'a KeyRange) -> impl Iterator<Item = &'a Key> {
        let onward = self.index.range((value, range.start.clone())..);
        onward.take_while(move |(stored, key)| *stored == value && range.is_before_end(key)).map(|(_, key)| key)
    }

    /// The first `limit` objects in `range` that are indexed under one of `values`.
    pub fn objects_with(&self, values: &[IndexValue], range: &KeyRange, limit: usize) -> Vec<&Arc<Encoded>> {
        let mut keys: Vec<_> = values.iter().flat_map(|value| self.keys_with(*value, range).take(limit)).collect();
        keys.sort();
        keys.dedup();
        keys.into_iter().take(limit).filter_map(|key| self.objects.get(key)).collect()
    }
}
