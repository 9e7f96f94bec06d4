//! Backend records and events, decoded for the cache.

use std::collections::HashMap;
use std::sync::Arc;

use super::Marker;
use super::contents::{Contents, Entry};
use super::term::Term;
use crate::machinery::encoded::{Encoded, Key, Revision};
use crate::storage::backend::{Event, Record};
use crate::storage::layout::{FORMAT, Layout, Place};

/// Everything under the prefix at one revision.
pub struct Image {
    layout: Layout,
    revision: Revision,
    has_our_format: bool,
    pub(super) marker: Marker,
    pub(super) collections: HashMap<Arc<str>, Contents>,
}

impl Image {
    pub fn new(layout: Layout, revision: Revision) -> Self {
        Image { layout, revision, has_our_format: false, marker: Marker::default(), collections: HashMap::new() }
    }

    pub fn with(mut self, records: &[Record]) -> Self {
        for record in records {
            match self.layout.place(&record.key) {
                Place::Format => self.has_our_format = record.value == FORMAT,
                Place::Marker => self.marker = record.into(),
                Place::Object { collection, key } => {
                    let Update { collection, key, entry } = Update::decode(&self.layout, collection, key, Some(record));
                    self.collections.entry(collection).or_default().set(key, entry);
                }
                Place::Other => {}
            }
        }
        self
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn has_our_format(&self) -> bool {
        self.has_our_format
    }
}

/// All that changed under the prefix at one revision.
#[derive(Default)]
pub struct Step {
    pub(super) revision: Revision,
    pub(super) marker: Option<Marker>,
    pub(super) updates: Vec<Update>,
    /// Any key but the marker, whether or not it is an object's.
    pub(super) changes_other_keys: bool,
    /// The format is no longer ours, or the marker is gone.
    pub(super) edits_guard: bool,
}

impl Step {
    pub fn decode_all(layout: &Layout, events: &[Event]) -> Vec<Step> {
        events.chunk_by(|a, b| a.revision() == b.revision()).map(|events| Step::decode(layout, events)).collect()
    }

    fn decode(layout: &Layout, events: &[Event]) -> Step {
        let mut step = Step::default();
        for event in events {
            let place = layout.place(event.key());
            let record = match event {
                Event::Put(record) => Some(record),
                Event::Delete { .. } => None,
            };
            step.revision = event.revision();
            step.changes_other_keys |= place != Place::Marker;
            match place {
                Place::Format => step.edits_guard |= record.is_none_or(|record| record.value != FORMAT),
                Place::Marker => {
                    step.marker = record.map(Marker::from);
                    step.edits_guard |= record.is_none();
                }
                Place::Object { collection, key } => step.updates.push(Update::decode(layout, collection, key, record)),
                Place::Other => {}
            }
        }
        step
    }
}

pub struct Update {
    pub collection: Arc<str>,
    pub key: Key,
    pub entry: Entry,
}

impl Update {
    fn decode(layout: &Layout, collection: &str, key: &str, record: Option<&Record>) -> Self {
        let key = Key::from(key);
        let entry = record.map_or(Entry::Absent, |record| {
            match Encoded::from_stored(key.clone(), record.revision, &record.value) {
                Ok(object) => {
                    let tags = (layout.tagger)(collection, &object);
                    Entry::Object(Arc::new(Term::attach(object, &tags)))
                }
                Err(error) => {
                    tracing::error!(collection, ?key, revision = record.revision, %error, "leaving a value out of lists");
                    Entry::Undecodable(record.revision)
                }
            }
        });
        Update { collection: collection.into(), key, entry }
    }
}
