//! The embedded store's latest events, in memory, for its watches to read.

use std::collections::VecDeque;

use machinery::encoded::Revision;

use crate::storage::backend::{BackendError, Event};

/// The log holds only a few batches of writes, because its only reader is the cache, which keeps the real history.
const MAX_BYTES: usize = 16 << 20;
const MAX_EVENTS: usize = 8192;

/// The latest events, oldest first.
pub struct EventLog {
    events: VecDeque<Event>,
    bytes: usize,
    /// The log has every event after this revision.
    start: Revision,
}

impl EventLog {
    /// Returns an empty log for a store that is at revision `start`.
    pub fn starting_after(start: Revision) -> Self {
        EventLog { events: VecDeque::new(), bytes: 0, start }
    }

    /// The revision of the newest event.
    pub fn revision(&self) -> Revision {
        self.events.back().map_or(self.start, Event::revision)
    }

    /// Adds events, and evicts the oldest ones that exceed the limits.
    pub fn append(&mut self, events: Vec<Event>) {
        self.bytes += events.iter().map(size).sum::<usize>();
        self.events.extend(events);
        while (self.bytes > MAX_BYTES || self.events.len() > MAX_EVENTS)
            && let Some(oldest) = self.events.pop_front()
        {
            self.bytes -= size(&oldest);
            self.start = oldest.revision();
        }
    }

    /// Returns the events after `revision`, or fails if the log does not cover that revision.
    pub fn after(&self, revision: Revision) -> Result<impl Iterator<Item = &Event>, BackendError> {
        if !(self.start..=self.revision()).contains(&revision) {
            return Err(BackendError::OutOfHistory);
        }
        Ok(self.events.range(self.events.partition_point(|event| event.revision() <= revision)..))
    }
}

fn size(event: &Event) -> usize {
    match event {
        Event::Put(record) => record.key.len() + record.value.len(),
        Event::Delete { key, .. } => key.len(),
    }
}
