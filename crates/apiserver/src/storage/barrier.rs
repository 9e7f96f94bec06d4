//! Makes cached reads linearizable.
//!
//! Every write also puts the marker. So if a linearizable read at revision H finds the marker last
//! changed at M, a cache that has applied M is current through H. etcd's progress requests would
//! say the same, but before 3.4.25 their answers overtake events.

use std::sync::Arc;
use std::time::Duration;

use machinery::encoded::Revision;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::cache::{Marker, Phase, Probe, Progress};
use super::{Error, Freshness, Shared};

/// How often the marker is read when no reader asks. This keeps bookmarks and the resume point
/// ahead of compaction on a shared etcd, and shows up a stalled watch.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Covers the read in flight when the caller arrives as well as its own.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a read waits for the cache to reach a revision. Kubernetes waits as long.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a read that takes any revision waits for a cold cache.
const COLD_TIMEOUT: Duration = Duration::from_secs(1);

/// The backend's revision, and the cache's generation before it was read.
type Answer = Result<(Revision, u64), Error>;
type Round = watch::Sender<Option<Answer>>;

pub struct Barrier {
    /// The read that has not begun yet: all who join it arrived before it. `None` once stopped.
    next_round: Mutex<Option<Round>>,
    wanted: Notify,
}

impl Default for Barrier {
    fn default() -> Self {
        Barrier { next_round: Mutex::new(Some(Round::default())), wanted: Notify::new() }
    }
}

impl Barrier {
    pub fn close(&self) {
        self.next_round.lock().take();
    }

    async fn probe(&self) -> Answer {
        let mut round = self.next_round.lock().as_ref().map(Round::subscribe).ok_or_else(Error::stopped)?;
        self.wanted.notify_one();
        let answer = timeout(PROBE_TIMEOUT, round.wait_for(Option::is_some)).await;
        let answer = answer.map_err(|_| Error::no_answer(PROBE_TIMEOUT))?;
        answer.ok().and_then(|answer| answer.clone()).unwrap_or_else(|| Err(Error::stopped()))
    }
}

/// Reads the marker, one read at a time, for all who are waiting.
pub async fn run(store: Arc<Shared>) {
    loop {
        let polling = timeout(POLL_INTERVAL, store.barrier.wanted.notified()).await.is_err();
        let Some(round) = store.barrier.next_round.lock().as_mut().map(std::mem::take) else { return };
        if !polling && round.is_closed() {
            continue;
        }
        let before = store.cache.progress();
        let read = store.backend.get(store.layout.marker_key(), None);
        let answer = store.metrics.measure(["getCurrentResourceVersion", "", ""], read).await.map(|lookup| {
            let marker = lookup.record.as_ref().map(Marker::from).unwrap_or_default();
            store.cache.observe(before, Probe { marker, revision: lookup.revision });
            (lookup.revision, before.generation)
        });
        round.send_replace(Some(answer.map_err(Error::from)));
    }
}

/// Returns once the cache is as fresh as asked.
pub async fn reach(store: &Shared, freshness: Freshness) -> Result<(), Error> {
    let started = Instant::now();
    match freshness {
        Freshness::Cached => wait(store, started + COLD_TIMEOUT, |now| now.phase == Phase::Ready).await.require_ready(),
        Freshness::Latest => reach_latest(store).await,
        Freshness::AtLeast(requested) => {
            if store.cache.progress().has_reached(requested) {
                return Ok(());
            }
            // On a shared etcd the revision may be a stranger's, and no event will announce it.
            reach_latest(store).await?;
            let now = wait(store, started + CATCH_UP_TIMEOUT, |now| now.has_reached(requested)).await;
            now.require_ready()?;
            if now.has_reached(requested) { Ok(()) } else { Err(Error::TooNew { requested, current: now.revision }) }
        }
    }
}

async fn reach_latest(store: &Shared) -> Result<(), Error> {
    let (mut target, mut generation) = store.barrier.probe().await?;
    let deadline = Instant::now() + CATCH_UP_TIMEOUT;
    loop {
        let settled =
            |now: &Progress| now.phase == Phase::Ready && (now.generation != generation || now.revision >= target);
        let now = wait(store, deadline, settled).await;
        now.require_ready()?;
        if now.generation == generation && now.revision >= target {
            return Ok(());
        }
        if Instant::now() >= deadline {
            return Err(Error::Unavailable(format!("the cache is at revision {}, short of {target}", now.revision)));
        }
        // The cache was refilled meanwhile, perhaps from another history than the one probed.
        (target, generation) = store.barrier.probe().await?;
    }
}

/// The cache's progress when it is `enough`, when the store stops, or at the deadline.
async fn wait(store: &Shared, deadline: Instant, enough: impl Fn(&Progress) -> bool) -> Progress {
    let mut progress = store.cache.subscribe();
    let _ = timeout_at(deadline, progress.wait_for(|now| now.phase == Phase::Closed || enough(now))).await;
    *progress.borrow()
}
