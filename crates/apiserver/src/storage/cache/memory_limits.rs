//! Limits on the memory that all histories together, and all watchers' backlogs together, may take.

use std::cmp::Reverse;

use super::State;

/// The limit on superseded objects in all histories. Current objects do not count, because the cache holds them
/// anyway.
pub const MAX_HISTORY_BYTES: usize = 96 << 20;
/// The limit on events in all watchers' queues. Each queued event takes 16 bytes.
pub const MAX_QUEUED_EVENTS: usize = 2 << 20;
/// The limit on the size of the backlogs that hold events which the history has already evicted.
pub const MAX_PINNED_BYTES: usize = 128 << 20;

impl State {
    /// Evicts events from the largest history first, so that a busy resource shortens only its own history.
    pub(super) fn enforce_history_limit(&mut self) {
        let mut total: usize = self.collections.values().map(|cached| cached.history.bytes()).sum();
        while total > MAX_HISTORY_BYTES
            && let Some(largest) = self.collections.values_mut().max_by_key(|cached| cached.history.bytes())
        {
            total -= largest.history.evict_oldest();
        }
    }

    /// Terminates the watchers that are furthest behind, until the backlogs are within both limits.
    pub(super) fn enforce_backlog_limits(&self) {
        let mut queued = Vec::new();
        let mut pinned = Vec::new();
        for cached in self.collections.values() {
            for queue in cached.watchers.queues() {
                let Some((oldest, backlog)) = queue.backlog() else { continue };
                queued.push((backlog.events, queue, cached));
                if oldest <= cached.history.evicted_through() {
                    pinned.push((backlog.bytes, queue, cached));
                }
            }
        }
        for (mut backlogs, allowed) in [(queued, MAX_QUEUED_EVENTS), (pinned, MAX_PINNED_BYTES)] {
            let mut total: usize = backlogs.iter().map(|(size, ..)| size).sum();
            backlogs.sort_unstable_by_key(|(size, ..)| Reverse(*size));
            for (size, queue, cached) in backlogs {
                if total <= allowed {
                    break;
                }
                total -= size;
                let was_open = queue.terminate();
                if was_open && let Some(metrics) = &cached.metrics {
                    metrics.terminated_watchers.inc();
                }
            }
        }
    }
}
