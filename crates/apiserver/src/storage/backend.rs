//! The contract between the cache and the database that holds the bytes: etcd or the embedded store.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use machinery::encoded::Revision;

use super::Cause;

/// An ordered, durable map of bytes with one revision counter.
///
/// The counter is never 0, and each committed write takes a higher value than the last. Other
/// users of the backend may take values too. Every call ends within a bounded time, and may be
/// dropped at any point.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Reads one key as it was `at` a revision, or linearizably if `at` is `None`. A backend need not keep history:
    /// any revision but the current one may give [`BackendError::OutOfHistory`].
    async fn get(&self, key: Bytes, at: Option<Revision>) -> Result<Lookup, BackendError>;

    /// Reads a range, all at one revision, which is chosen as for [`Backend::get`].
    async fn scan(&self, scan: Scan) -> Result<ScanResult, BackendError>;

    /// If the write's conditions hold, makes the change and puts the marker key, both at one revision, and returns
    /// once they are durable. Otherwise it changes nothing. The write is attempted at most once. A dropped call
    /// commits completely or not at all.
    async fn write(&self, write: Write) -> Result<Commit, BackendError>;

    /// Streams every change to `keys` after a revision, in order. A batch holds whole revisions, and may repeat
    /// earlier ones. If the changes are no longer known, the call or the stream gives [`BackendError::OutOfHistory`].
    ///
    /// A stream cannot be used after an error, and it may also stall without one. A backend with several servers
    /// therefore prefers a different server on each call.
    async fn watch(&self, keys: Range<Bytes>, after: Revision) -> Result<Batches<Event>, BackendError>;

    /// Waits a bounded time for the backend to finish shutting down. Call it after the store has been stopped.
    async fn closed(&self) {}
}

/// A stream that delivers records or events several at a time.
pub type Batches<T> = BoxStream<'static, Result<Vec<T>, BackendError>>;

/// A key with its value, like etcd's `KeyValue`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: Bytes,
    pub value: Bytes,
    /// The revision of the key's last change, which etcd calls `mod_revision`.
    pub revision: Revision,
    /// The version is 1 when the key is created, and grows by one with each put.
    pub version: u64,
}

/// The result of [`Backend::get`].
#[derive(Debug)]
pub struct Lookup {
    /// The backend's current revision.
    pub revision: Revision,
    /// The key's record, or `None` if the key is absent.
    pub record: Option<Record>,
}

/// The arguments of [`Backend::scan`].
#[derive(Clone, Debug)]
pub struct Scan {
    pub keys: Range<Bytes>,
    /// The revision to read at, or `None` for a linearizable read.
    pub at: Option<Revision>,
    /// Whether to leave the values empty.
    pub keys_only: bool,
    pub order: Order,
}

/// The order in which a scan returns its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    ByKey,
    /// Any order is acceptable, so the backend may read several pages at once.
    Any,
}

/// The result of [`Backend::scan`]: the records, and the revision that they are read at.
pub struct ScanResult {
    pub revision: Revision,
    pub pages: Batches<Record>,
}

/// A conditional change to one key.
#[derive(Clone, Debug)]
pub enum Change {
    /// Stores the value if the key is absent.
    Create(Bytes),
    /// Replaces the value if the key exists and was last changed at revision `expected`.
    Update { expected: Revision, value: Bytes },
    /// Deletes the key if it exists and was last changed at revision `expected`.
    Delete { expected: Revision },
}

impl Change {
    /// The revision that the key must have, or `None` if it must be absent.
    pub(super) fn expected(&self) -> Option<Revision> {
        match self {
            Change::Create(_) => None,
            Change::Update { expected, .. } | Change::Delete { expected } => Some(*expected),
        }
    }

    /// The value to store, or `None` for a delete.
    pub(super) fn value(&self) -> Option<&Bytes> {
        match self {
            Change::Create(value) | Change::Update { value, .. } => Some(value),
            Change::Delete { .. } => None,
        }
    }
}

/// One transaction: a change to a key, and a put of the marker key.
#[derive(Clone, Debug)]
pub struct Write {
    pub key: Bytes,
    pub change: Change,
    pub marker_key: Bytes,
    pub marker_value: Bytes,
    /// If this is set, the write commits only if the marker key has this value.
    pub expected_marker_value: Option<Bytes>,
    /// The write commits only if the marker key has at least this version. That keeps a write out of a store that was
    /// emptied or restored a moment ago. A backend that only this process can change need not check it.
    pub min_marker_version: u64,
}

/// The result of a write that the backend has evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// The write was committed at this revision.
    Done(Revision),
    /// Nothing was written, because the key was not in the state that the [`Change`] expects.
    Conflict,
    /// Nothing was written. The change's own condition held, but a condition on the marker key did not.
    Outdated,
}

/// A change to one key, as a backend's watch reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Put(Record),
    Delete { key: Bytes, revision: Revision },
}

impl Event {
    /// The key that changed.
    pub fn key(&self) -> &Bytes {
        match self {
            Event::Put(Record { key, .. }) | Event::Delete { key, .. } => key,
        }
    }

    /// The revision of the change.
    pub fn revision(&self) -> Revision {
        match self {
            Event::Put(Record { revision, .. }) | Event::Delete { revision, .. } => *revision,
        }
    }
}

/// Why a call to the backend failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BackendError {
    /// The backend could not be reached or refused the call. Nothing was written.
    #[error("{0}")]
    Unavailable(Cause),
    /// A write was sent and got no clear response, so it may have committed.
    #[error("a write may have committed: {0}")]
    UnknownOutcome(Cause),
    /// The revision has been compacted, or has not been reached.
    #[error("the revision is outside the backend's history")]
    OutOfHistory,
    #[error("the value is too large")]
    TooLarge,
    #[error("the backend is full")]
    Full,
}
