//! Makes reads from the cache linearizable.
//!
//! Every write also puts the marker key. So if a linearizable read at revision H finds that the marker was last
//! changed at revision M, a cache that has applied M is current through H. etcd's watch progress requests could tell
//! the same, but before etcd 3.4.25 their responses can overtake events.

use std::sync::Arc;
use std::time::Duration;

use machinery::encoded::Revision;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::cache::{Marker, MarkerRead, Phase, Progress};
use super::{Cause, Error, Freshness, StoreInner};

/// How often the marker is read when no request needs it. Polling keeps bookmarks and the resume point ahead of
/// compaction on a shared etcd, and reveals a stalled watch.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long a request waits for its marker read. That includes waiting for the previous read to finish.
const MARKER_READ_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a read waits for the cache to reach a revision. Kubernetes waits as long.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a read that accepts any revision waits for the cache to be loaded.
const LOAD_TIMEOUT: Duration = Duration::from_secs(1);

/// The backend's revision, and the generation that the cache had before the marker was read.
type ReadResult = Result<(Revision, u64), Error>;
/// Delivers the result of one marker read to every request that waits for it.
type SharedRead = watch::Sender<Option<ReadResult>>;

/// Lets concurrent requests share one linearizable read of the marker key.
pub struct Barrier {
    /// The next marker read. It has not begun, so it will see every write that preceded the requests that subscribe
    /// to it. This is `None` once the store has stopped.
    next_read: Mutex<Option<SharedRead>>,
    requested_read: Notify,
}

impl Default for Barrier {
    fn default() -> Self {
        Barrier { next_read: Mutex::new(Some(SharedRead::default())), requested_read: Notify::new() }
    }
}

impl Barrier {
    /// Fails all requests that wait for the next marker read, and all later ones.
    pub fn close(&self) {
        self.next_read.lock().take();
    }

    async fn read_marker(&self) -> ReadResult {
        let mut shared_read = self.next_read.lock().as_ref().map(SharedRead::subscribe).ok_or_else(Error::stopped)?;
        self.requested_read.notify_one();
        let waited = timeout(MARKER_READ_TIMEOUT, shared_read.wait_for(Option::is_some)).await;
        match waited {
            Ok(Ok(result)) => result.clone().unwrap_or_else(|| Err(Error::stopped())),
            Ok(Err(_closed)) => Err(Error::stopped()),
            Err(_elapsed) => Err(Error::no_answer(MARKER_READ_TIMEOUT)),
        }
    }
}

/// Reads the marker key for the waiting requests, one read at a time, and reports each result to the cache.
pub async fn run(store: Arc<StoreInner>) {
    loop {
        let polling = timeout(POLL_INTERVAL, store.barrier.requested_read.notified()).await.is_err();
        let Some(shared_read) = store.barrier.next_read.lock().as_mut().map(std::mem::take) else { return };
        if !polling && shared_read.is_closed() {
            continue;
        }
        let before = store.cache.progress();
        let read = store.backend.get(store.layout.marker_key(), None);
        let result = store.metrics.measure(["getCurrentResourceVersion", "", ""], read).await.map(|lookup| {
            let marker = lookup.record.as_ref().map(Marker::from).unwrap_or_default();
            store.cache.observe(before, MarkerRead { marker, revision: lookup.revision });
            (lookup.revision, before.generation)
        });
        shared_read.send_replace(Some(result.map_err(Error::from)));
    }
}

/// Returns once the cache is as fresh as `freshness` demands.
pub async fn wait_until_fresh(store: &StoreInner, freshness: Freshness) -> Result<(), Error> {
    let started = Instant::now();
    match freshness {
        Freshness::Cached => wait(store, started + LOAD_TIMEOUT, |now| now.phase == Phase::Ready).await.require_ready(),
        Freshness::Latest => wait_until_latest(store).await,
        Freshness::AtLeast(requested) => {
            if store.cache.progress().has_reached(requested) {
                return Ok(());
            }
            // On a shared etcd, another user may have taken this revision, and then no event will arrive for it.
            wait_until_latest(store).await?;
            let now = wait(store, started + CATCH_UP_TIMEOUT, |now| now.has_reached(requested)).await;
            now.require_ready()?;
            if now.has_reached(requested) { Ok(()) } else { Err(Error::TooNew { requested, current: now.revision }) }
        }
    }
}

async fn wait_until_latest(store: &StoreInner) -> Result<(), Error> {
    let (mut target, mut generation) = store.barrier.read_marker().await?;
    let deadline = Instant::now() + CATCH_UP_TIMEOUT;
    loop {
        let is_done =
            |now: &Progress| now.phase == Phase::Ready && (now.generation != generation || now.revision >= target);
        let now = wait(store, deadline, is_done).await;
        now.require_ready()?;
        if now.generation == generation && now.revision >= target {
            return Ok(());
        }
        if Instant::now() >= deadline {
            return Err(Error::Unavailable(Cause::CacheBehind { revision: now.revision, target }));
        }
        // The cache was reloaded during the wait, perhaps from a restored backend, so the target may be wrong.
        (target, generation) = store.barrier.read_marker().await?;
    }
}

/// Returns the cache's progress as soon as `is_done` accepts it, the store stops, or the deadline passes.
async fn wait(store: &StoreInner, deadline: Instant, is_done: impl Fn(&Progress) -> bool) -> Progress {
    let mut receiver = store.cache.subscribe();
    let _ = timeout_at(deadline, receiver.wait_for(|now| now.phase == Phase::Closed || is_done(now))).await;
    *receiver.borrow()
}
