//! Guesses whether a write can be checked optimistically, without a read that proves the cache current.
//!
//! Such a write carries a [`MarkerPrecondition`](super::MarkerPrecondition), and commits only if the marker is
//! unchanged. A refused write costs more than the read, so this is tried only while writes are rare. When they are
//! frequent, all waiting requests share one read anyway.

use std::time::Duration;

use machinery::encoded::Revision;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Commit;

/// After a precondition has failed, no write is checked optimistically for this long.
const PAUSE: Duration = Duration::from_secs(1);

/// Tracks this replica's writes, to guess whether a precondition will hold.
#[derive(Default)]
pub struct Traffic(Mutex<State>);

#[derive(Default)]
struct State {
    in_flight: usize,
    last_commit: Revision,
    paused_until: Option<Instant>,
}

/// Counts a write as in flight until it is dropped.
pub struct InFlight<'a>(&'a Traffic);

impl Traffic {
    /// Whether a precondition on a marker of this revision is likely to hold: no write is in flight, the cache has
    /// seen this replica's last write, and no precondition has failed recently.
    pub fn is_quiet(&self, marker_revision: Revision) -> bool {
        let state = self.0.lock();
        state.in_flight == 0
            && marker_revision >= state.last_commit
            && state.paused_until.is_none_or(|until| until <= Instant::now())
    }

    /// Records that a write is being sent to the backend.
    pub fn begin(&self) -> InFlight<'_> {
        self.0.lock().in_flight += 1;
        InFlight(self)
    }
}

impl InFlight<'_> {
    /// Records the result of the write.
    pub fn end(self, commit: Commit) {
        let mut state = self.0.0.lock();
        match commit {
            // This is the latest revision and not the highest, because revisions are lower after a restore.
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
    async fn the_store_is_not_quiet_while_a_precondition_is_likely_to_fail() {
        let traffic = Traffic::default();
        let write = traffic.begin();
        assert!(!traffic.is_quiet(7));
        write.end(Commit::Done(7));
        assert_eq!([6, 7].map(|revision| traffic.is_quiet(revision)), [false, true]);
        traffic.begin().end(Commit::Outdated);
        assert!(!traffic.is_quiet(7));
        tokio::time::sleep(PAUSE).await;
        assert!(traffic.is_quiet(7));
    }
}
