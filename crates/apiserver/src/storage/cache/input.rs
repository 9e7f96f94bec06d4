//! Backend records and events, decoded for the cache.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::encoded::{Encoded, Key, Revision};

use super::Marker;
use super::contents::{Contents, Entry};
use super::term::Term;
use crate::storage::backend::{Event, Record};
use crate::storage::identity::StoredIdentity;
use crate::storage::layout::{FORMAT, Layout, Place};
use crate::storage::{Inventory, Tagger};

/// Everything under the prefix at one revision.
pub struct Image {
    revision: Revision,
    has_our_format: bool,
    pub(super) marker: Marker,
    pub(super) identity: StoredIdentity,
    pub(super) collections: HashMap<Arc<str>, Contents>,
}

impl Image {
    pub fn new(revision: Revision) -> Self {
        Image {
            revision,
            has_our_format: false,
            marker: Marker::default(),
            identity: StoredIdentity::default(),
            collections: HashMap::new(),
        }
    }

    pub fn with(mut self, page: Page) -> Self {
        self.has_our_format |= page.has_our_format;
        self.marker = page.marker.unwrap_or(self.marker);
        self.identity = page.identity.unwrap_or(self.identity);
        for Update { collection, key, entry } in page.updates {
            self.collections.entry(collection).or_default().set(key, entry);
        }
        self
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn has_our_format(&self) -> bool {
        self.has_our_format
    }

    pub fn inventory(&self) -> Inventory {
        let collections = self.collections.iter().map(|(name, contents)| (name.clone(), Arc::new(contents.clone())));
        Inventory::new(self.identity.clone(), self.marker.version(), collections.collect())
    }
}

/// A part of an [`Image`], decoded apart from the others.
#[derive(Default)]
pub struct Page {
    has_our_format: bool,
    marker: Option<Marker>,
    identity: Option<StoredIdentity>,
    updates: Vec<Update>,
}

impl Page {
    pub fn decode(layout: &Layout, records: &[Record]) -> Self {
        let mut page = Page::default();
        for record in records {
            match layout.place(&record.key) {
                Place::Format => page.has_our_format = record.value == FORMAT,
                Place::Marker => page.marker = Some(record.into()),
                Place::Identity => page.identity = Some(record.into()),
                Place::Object { collection, key } => {
                    page.updates.push(Update::decode(layout, collection, key, Some(record)));
                }
                Place::Other => {}
            }
        }
        page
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
    /// The format is no longer ours, the marker is gone, or the identity has changed.
    pub(super) edits_guard: bool,
}

impl Step {
    pub fn decode_all(layout: &Layout, events: &[Event]) -> Vec<Step> {
        events.chunk_by(|a, b| a.revision() == b.revision()).map(|events| Step::decode(layout, events)).collect()
    }

    /// The objects that were deleted without the marker, and so by no server of ours.
    pub(super) fn deleted_by_hand(&self) -> impl Iterator<Item = &Update> {
        self.updates.iter().filter(|update| self.marker.is_none() && matches!(update.entry, Entry::Absent))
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
                Place::Identity => step.edits_guard = true,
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
            let Tagger { fields, tags } = layout.tagger;
            match Encoded::with_excerpt(key.clone(), record.revision, &record.value, fields(collection)) {
                Ok((object, excerpt)) => Entry::Object(Arc::new(Term::attach(object, &tags(&excerpt)))),
                Err(error) => {
                    tracing::error!(collection, ?key, revision = record.revision, %error, "leaving a value out of lists");
                    Entry::Undecodable(record.revision)
                }
            }
        });
        Update { collection: collection.into(), key, entry }
    }
}
