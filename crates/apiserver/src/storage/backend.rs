//! The contract between the cache and whatever holds the bytes.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use machinery::encoded::Revision;

/// An ordered, durable map of bytes with one revision counter.
///
/// The counter is never 0, and each committed write takes a higher value than the last. Other
/// users of the backend may take values too. Every call ends within a bounded time, and may be
/// dropped at any point.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Reads one key as it was `at` a revision, or else linearizably. A backend need keep no
    /// past: any revision but the present one may be [`BackendError::OutOfHistory`].
    async fn get(&self, key: Bytes, at: Option<Revision>) -> Result<Lookup, BackendError>;

    /// Reads a range, all at one revision, which is chosen as for [`Backend::get`].
    async fn scan(&self, scan: Scan) -> Result<Snapshot, BackendError>;

    /// If the write's conditions hold, makes the change and puts the marker, both at one
    /// revision, and returns once they are durable. Otherwise changes nothing. The write is
    /// attempted at most once. A dropped call commits whole or not at all.
    async fn write(&self, write: Write) -> Result<Commit, BackendError>;

    /// Streams every change to `keys` after a revision, in order. A batch holds whole revisions,
    /// and may repeat earlier ones. If changes are no longer known, the call or the stream gives
    /// [`BackendError::OutOfHistory`]. A stream is of no use after an error, and may also fall
    /// silent; so where there are several servers, each call prefers another than the last did.
    async fn watch(&self, keys: Range<Bytes>, after: Revision) -> Result<Batches<Event>, BackendError>;

    /// After the stop, waits a while for whatever should be done before the process exits.
    async fn closed(&self) {}
}

pub type Batches<T> = BoxStream<'static, Result<Vec<T>, BackendError>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: Bytes,
    pub value: Bytes,
    /// Of the last change.
    pub revision: Revision,
    /// 1 when the key is created, and one more with each put.
    pub version: u64,
}

#[derive(Debug)]
pub struct Lookup {
    /// The backend's present revision.
    pub revision: Revision,
    pub record: Option<Record>,
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub keys: Range<Bytes>,
    pub at: Option<Revision>,
    /// Leaves the values empty.
    pub keys_only: bool,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    ByKey,
    /// Lets the backend read several pages at once.
    Any,
}

pub struct Snapshot {
    pub revision: Revision,
    pub pages: Batches<Record>,
}

#[derive(Clone, Debug)]
pub enum Change {
    /// If the key is absent.
    Create(Bytes),
    /// If the key is present and was last changed at `expected`.
    Update { expected: Revision, value: Bytes },
    /// If the key is present and was last changed at `expected`.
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

    pub(super) fn value(&self) -> Option<&Bytes> {
        match self {
            Change::Create(value) | Change::Update { value, .. } => Some(value),
            Change::Delete { .. } => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Write {
    pub key: Bytes,
    pub change: Change,
    pub marker_key: Bytes,
    pub marker_value: Bytes,
    /// A second condition: that the marker has this value.
    pub marker_expected: Option<Bytes>,
    /// A third condition: that the marker has at least this version. It keeps a write out of a store that
    /// was emptied or restored a moment ago. A backend that only this process can change need not check it.
    pub least_marker_version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    Done(Revision),
    Conflict,
    /// The change's own condition held, but not one of those on the marker.
    Outdated,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Put(Record),
    Delete { key: Bytes, revision: Revision },
}

impl Event {
    pub fn key(&self) -> &Bytes {
        match self {
            Event::Put(Record { key, .. }) | Event::Delete { key, .. } => key,
        }
    }

    pub fn revision(&self) -> Revision {
        match self {
            Event::Put(Record { revision, .. }) | Event::Delete { revision, .. } => *revision,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BackendError {
    /// Nothing was written.
    #[error("{0}")]
    Unavailable(String),
    #[error("a write may have committed: {0}")]
    UnknownOutcome(String),
    /// The revision has been compacted, or has not been reached.
    #[error("the revision is outside the backend's history")]
    OutOfHistory,
    #[error("the value is too large")]
    TooLarge,
    #[error("the backend is full")]
    Full,
}
