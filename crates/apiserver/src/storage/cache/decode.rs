//! Decodes the backend's records and events for the cache. This happens outside the cache's lock.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::encoded::{Encoded, Key, Revision};

use super::Marker;
use super::contents::{Contents, Entry};
use super::index_value::IndexValue;
use crate::storage::backend::{Event, Record};
use crate::storage::identity::StoredIdentity;
use crate::storage::layout::{FORMAT, KeyKind, Layout};
use crate::storage::{Inventory, Tagger};

/// Everything under the prefix at one revision, which is what the cache is loaded with.
pub struct InitialState {
    revision: Revision,
    has_supported_format: bool,
    pub(super) marker: Marker,
    pub(super) identity: StoredIdentity,
    pub(super) collections: HashMap<Arc<str>, Contents>,
}

impl InitialState {
    /// Returns an empty state, to which the pages of a scan at `revision` are added.
    pub fn new(revision: Revision) -> Self {
        InitialState {
            revision,
            has_supported_format: false,
            marker: Marker::default(),
            identity: StoredIdentity::default(),
            collections: HashMap::new(),
        }
    }

    /// Adds one page. Pages may come in any order.
    pub fn with(mut self, page: DecodedPage) -> Self {
        self.has_supported_format |= page.has_supported_format;
        self.marker = page.marker.unwrap_or(self.marker);
        self.identity = page.identity.unwrap_or(self.identity);
        for ObjectUpdate { collection, key, entry } in page.updates {
            self.collections.entry(collection).or_default().set(key, entry);
        }
        self
    }

    /// The revision of the scan.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Whether the scan found the format key with the supported format.
    pub fn has_supported_format(&self) -> bool {
        self.has_supported_format
    }

    /// Describes the contents for the gate.
    pub fn inventory(&self) -> Inventory {
        let collections = self.collections.iter().map(|(name, contents)| (name.clone(), Arc::new(contents.clone())));
        Inventory::new(self.identity.clone(), self.marker.version(), collections.collect())
    }
}

/// One page of an [`InitialState`]. Pages are decoded in parallel.
#[derive(Default)]
pub struct DecodedPage {
    has_supported_format: bool,
    marker: Option<Marker>,
    identity: Option<StoredIdentity>,
    updates: Vec<ObjectUpdate>,
}

impl DecodedPage {
    /// Decodes the records of one page.
    pub fn decode(layout: &Layout, records: &[Record]) -> Self {
        let mut page = DecodedPage::default();
        for record in records {
            match layout.classify(&record.key) {
                KeyKind::Format => page.has_supported_format = record.value == FORMAT,
                KeyKind::Marker => page.marker = Some(record.into()),
                KeyKind::Identity => page.identity = Some(record.into()),
                KeyKind::Object { collection, key } => {
                    page.updates.push(ObjectUpdate::decode(layout, collection, key, Some(record)));
                }
                KeyKind::Other => {}
            }
        }
        page
    }
}

/// All that changed under the prefix at one revision.
#[derive(Default)]
pub struct RevisionChanges {
    pub(super) revision: Revision,
    pub(super) marker: Option<Marker>,
    pub(super) updates: Vec<ObjectUpdate>,
    /// Whether any key other than the marker changed, be it an object's key or not.
    pub(super) has_other_keys: bool,
    /// Whether the format became unsupported, the marker was deleted, or the identity was written.
    pub(super) edits_control_key: bool,
}

impl RevisionChanges {
    /// Decodes a batch of events, and groups them by revision.
    pub fn decode_all(layout: &Layout, events: &[Event]) -> Vec<RevisionChanges> {
        events
            .chunk_by(|a, b| a.revision() == b.revision())
            .map(|events| RevisionChanges::decode(layout, events))
            .collect()
    }

    /// The objects that were deleted without a put of the marker, which this server never does.
    pub(super) fn deleted_by_hand(&self) -> impl Iterator<Item = &ObjectUpdate> {
        self.updates.iter().filter(|update| self.marker.is_none() && matches!(update.entry, Entry::Absent))
    }

    fn decode(layout: &Layout, events: &[Event]) -> RevisionChanges {
        let mut changes = RevisionChanges::default();
        for event in events {
            let kind = layout.classify(event.key());
            let record = match event {
                Event::Put(record) => Some(record),
                Event::Delete { .. } => None,
            };
            changes.revision = event.revision();
            changes.has_other_keys |= kind != KeyKind::Marker;
            match kind {
                KeyKind::Format => changes.edits_control_key |= record.is_none_or(|record| record.value != FORMAT),
                KeyKind::Marker => {
                    changes.marker = record.map(Marker::from);
                    changes.edits_control_key |= record.is_none();
                }
                KeyKind::Identity => changes.edits_control_key = true,
                KeyKind::Object { collection, key } => {
                    changes.updates.push(ObjectUpdate::decode(layout, collection, key, record))
                }
                KeyKind::Other => {}
            }
        }
        changes
    }
}

/// The new state of one object's key.
pub struct ObjectUpdate {
    pub collection: Arc<str>,
    pub key: Key,
    pub entry: Entry,
}

impl ObjectUpdate {
    fn decode(layout: &Layout, collection: &str, key: &str, record: Option<&Record>) -> Self {
        let key = Key::from(key);
        let entry = record.map_or(Entry::Absent, |record| {
            let Tagger { fields, tags } = layout.tagger;
            match Encoded::with_excerpt(key.clone(), record.revision, &record.value, fields(collection)) {
                Ok((object, excerpt)) => Entry::Object(Arc::new(IndexValue::with_tags(object, &tags(&excerpt)))),
                Err(error) => {
                    tracing::error!(collection, ?key, revision = record.revision, %error, "leaving a value out of lists");
                    Entry::Undecodable(record.revision)
                }
            }
        });
        ObjectUpdate { collection: collection.into(), key, entry }
    }
}
