//! Bounds on what all histories, and all watchers' backlogs, keep in memory together.

use std::cmp::Reverse;

use super::State;

/// Of superseded objects. The others are in the cache anyway.
pub const MAX_HISTORY_BYTES: usize = 96 << 20;
/// Each takes 16 bytes.
pub const MAX_QUEUED_EVENTS: usize = 2 << 20;
/// In the backlogs that reach further back than history does.
pub const MAX_PINNED_BYTES: usize = 128 << 20;

impl State {
    /// The largest history gives way, so one busy resource shortens only its own.
    pub(super) fn shorten_histories(&mut self) {
        let mut total: usize = self.shelves.values().map(|shelf| shelf.history.bytes()).sum();
        while total > MAX_HISTORY_BYTES
            && let Some(largest) = self.shelves.values_mut().max_by_key(|shelf| shelf.history.bytes())
        {
            total -= largest.history.forget_oldest();
        }
    }

    /// Ends the watchers that are furthest behind.
    pub(super) fn shorten_backlogs(&self) {
        let (mut queued, mut pinned) = (Vec::new(), Vec::new());
        for shelf in self.shelves.values() {
            for queue in shelf.watchers.queues() {
                let Some((oldest, backlog)) = queue.backlog() else { continue };
                queued.push((backlog.events, queue, shelf));
                pinned.extend((oldest <= shelf.history.forgotten_through()).then_some((backlog.bytes, queue, shelf)));
            }
        }
        for (mut backlogs, allowed) in [(queued, MAX_QUEUED_EVENTS), (pinned, MAX_PINNED_BYTES)] {
            let mut total: usize = backlogs.iter().map(|(size, ..)| size).sum();
            backlogs.sort_unstable_by_key(|(size, ..)| Reverse(*size));
            for (size, queue, shelf) in backlogs {
                if total <= allowed {
                    break;
                }
                total -= size;
                let was_open = queue.cut();
                shelf.metrics.iter().for_each(|metrics| metrics.terminated_watchers.inc_by(was_open.into()));
            }
        }
    }
}
