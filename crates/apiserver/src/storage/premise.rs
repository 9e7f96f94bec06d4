//! Lets a write that was checked against the cache do without a read that proves the cache current.
//!
//! The write carries the marker's value as the cache knew it, and commits only if that still
//! holds. A refused write costs more than the read, so this is tried only while writes are sparse.
//! When they are dense, one read serves all who are waiting.

use std::time::Duration;

use bytes::Bytes;
use machinery::encoded::Revision;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Commit;

/// After a premise has failed, none is offered for this long.
const PAUSE: Duration = Duration::from_secs(1);

/// That nothing has been written since a snapshot.
#[derive(Clone, Debug)]
pub struct MarkerPrecondition {
    /// Of the last write before it.
    pub(super) revision: Revision,
    /// Unlike the revision, it does not come again after a restore.
    pub(super) marker_value: Bytes,
}

/// This replica's writes, by which it guesses whether a premise will hold.
#[derive(Default)]
pub struct Traffic(Mutex<State>);

#[derive(Default)]
struct State {
    in_flight: usize,
    last_commit: Revision,
    paused_until: Option<Instant>,
}

pub struct InFlight<'a>(&'a Traffic);

impl Traffic {
    pub fn favours(&self, marker_revision: Revision) -> bool {
        let state = self.0.lock();
        state.in_flight == 0
            && marker_revision >= state.last_commit
            && state.paused_until.is_none_or(|until| until <= Instant::now())
    }

    pub fn begin(&self) -> InFlight<'_> {
        self.0.lock().in_flight += 1;
        InFlight(self)
    }
}

impl InFlight<'_> {
    pub fn end(self, commit: Commit) {
        let mut state = self.0.0.lock();
        match commit {
            // Not the highest so far: after a restore, revisions begin lower.
            Commit::Done(revision) => state.last_commit = revision,
            Commit::Outdated => state.paused_until = Some(Instant::now() + PAUSE),
            Commit::Conflict => {}
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.0.lock().in_flight -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn no_premise_is_offered_that_is_likely_to_fail() {
        let traffic = Traffic::default();
        let write = traffic.begin();
        assert!(!traffic.favours(7));
        write.end(Commit::Done(7));
        assert_eq!([6, 7].map(|revision| traffic.favours(revision)), [false, true]);
        traffic.begin().end(Commit::Outdated);
        assert!(!traffic.favours(7));
        tokio::time::sleep(PAUSE).await;
        assert!(traffic.favours(7));
    }
}
