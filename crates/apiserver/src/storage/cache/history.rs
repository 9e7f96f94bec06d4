//! A collection's recent changes, for watches that resume and lists of an earlier revision.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use machinery::encoded::{Encoded, Key, Revision};
use machinery::selector::Filter;
use tokio::time::Instant;

use super::EventKind;

/// Longer than the minute between bookmarks, so that a client can resume from its last.
const MIN_AGE: Duration = Duration::from_secs(75);
/// Kept however old they are.
const MIN_CHANGES: usize = 100;
const MAX_CHANGES: usize = 100_000;
/// Of superseded objects. The others are in the cache anyway.
const MAX_BYTES: usize = 64 << 20;

/// One change to one object, shared by the history and every watcher.
pub struct Transition {
    revision: Revision,
    /// The object after the change, or before it if it is gone.
    subject: Arc<Encoded>,
    exists: bool,
    previous: Option<Arc<Encoded>>,
    /// `previous` at this revision, made by the first reader who needs it.
    departed: OnceLock<Arc<Encoded>>,
}

impl Transition {
    /// `None` if there was no object either before or after.
    pub fn new(revision: Revision, previous: Option<Arc<Encoded>>, current: Option<Arc<Encoded>>) -> Option<Self> {
        let exists = current.is_some();
        let subject = current.or_else(|| previous.clone())?;
        Some(Transition { revision, subject, exists, previous, departed: OnceLock::new() })
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn key(&self) -> &Key {
        self.subject.key()
    }

    pub fn namespace(&self) -> &str {
        self.subject.namespace()
    }

    pub fn previous(&self) -> Option<&Arc<Encoded>> {
        self.previous.as_ref()
    }

    pub fn current(&self) -> Option<&Arc<Encoded>> {
        self.exists.then_some(&self.subject)
    }

    /// How the change looks through `filter`, if it shows at all.
    pub fn kind_for(&self, filter: &Filter) -> Option<EventKind> {
        let matches = |object: Option<&Arc<Encoded>>| object.is_some_and(|object| filter.matches(object));
        match (matches(self.previous()), matches(self.current())) {
            (false, true) => Some(EventKind::Added),
            (true, true) => Some(EventKind::Modified),
            (true, false) => Some(EventKind::Deleted),
            (false, false) => None,
        }
    }

    /// The object that an event of this kind carries.
    pub fn object_for(&self, kind: EventKind) -> Arc<Encoded> {
        let (EventKind::Deleted, Some(previous)) = (kind, &self.previous) else { return self.subject.clone() };
        // Only a hand-written value can fail here. Its old stamp does less harm than a lost event.
        let restamp = || previous.restamped(self.revision).map_or_else(|_| previous.clone(), Arc::new);
        self.departed.get_or_init(restamp).clone()
    }

    /// The bytes of JSON that holding this change may keep alive.
    pub fn size(&self) -> usize {
        self.superseded_size() + self.current().map_or(0, |object| object.json().len())
    }

    fn superseded_size(&self) -> usize {
        self.previous().map_or(0, |object| object.json().len())
    }
}

#[derive(Default)]
pub struct History {
    changes: VecDeque<(Instant, Arc<Transition>)>,
    bytes: usize,
    forgotten_through: Revision,
}

impl History {
    /// Every change after this revision is known.
    pub fn forgotten_through(&self) -> Revision {
        self.forgotten_through
    }

    pub fn after(&self, revision: Revision) -> impl Iterator<Item = &Arc<Transition>> {
        let first = self.changes.partition_point(|(_, change)| change.revision <= revision);
        self.changes.range(first..).map(|(_, change)| change)
    }

    pub fn push(&mut self, change: Arc<Transition>, now: Instant) {
        self.bytes += change.superseded_size();
        self.changes.push_back((now, change));
        self.trim(now);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns the bytes that this frees.
    pub fn forget_oldest(&mut self) -> usize {
        let Some((_, oldest)) = self.changes.pop_front() else { return 0 };
        self.bytes -= oldest.superseded_size();
        self.forgotten_through = oldest.revision;
        oldest.superseded_size()
    }

    pub fn trim(&mut self, now: Instant) {
        while let Some((made, _)) = self.changes.front() {
            let aged = self.changes.len() > MIN_CHANGES && now.duration_since(*made) > MIN_AGE;
            if !aged && self.changes.len() <= MAX_CHANGES && self.bytes <= MAX_BYTES {
                break;
            }
            self.forget_oldest();
        }
        if self.changes.capacity() > 4 * self.changes.len().max(MIN_CHANGES) {
            self.changes.shrink_to_fit();
        }
    }
}
