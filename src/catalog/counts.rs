//! How many uses each capability has.
//!
//! Counting resolves every configuration, and any user may ask for it. So one count runs at a time,
//! and its result serves for several times as long as it took: at once in a small cluster, and at a
//! fraction of one core in a large one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use machinery::encoded::Revision;
use oam::resolve::Capability;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::kind_schemas::Found;
use super::naming::identity;
use super::off_thread;
use crate::cross_checks::Snapshot;

/// A count is reused for this many times as long as it took.
const REUSE_FACTOR: u32 = 9;
/// A request waits this long for a new count. It then uses the last count, and the new one goes on without it.
const COUNT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Counts {
    by_identity: HashMap<String, usize>,
    revision: Option<Revision>,
    good_until: Instant,
}

impl Counts {
    pub fn of(&self, capability: &Capability) -> Option<i64> {
        self.by_identity.get(&identity(capability)).and_then(|count| i64::try_from(*count).ok())
    }
}

pub struct Counter {
    last: Arc<ArcSwap<Counts>>,
    counting: Arc<Mutex<()>>,
    stop: CancellationToken,
}

impl Counter {
    pub fn new(stop: CancellationToken) -> Self {
        let none = Counts { by_identity: HashMap::new(), revision: None, good_until: Instant::now() };
        Counter { last: Arc::new(ArcSwap::from_pointee(none)), counting: Arc::default(), stop }
    }

    pub async fn counts(&self, snapshot: Snapshot, found: Arc<Found>) -> Arc<Counts> {
        let _ = timeout(COUNT_TIMEOUT, self.refresh(snapshot, found)).await;
        self.last.load_full()
    }

    async fn refresh(&self, snapshot: Snapshot, found: Arc<Found>) {
        let counting = self.counting.clone().lock_owned().await;
        let held = self.last.load_full();
        let revision = Some(snapshot.revision());
        if held.revision == revision || Instant::now() < held.good_until {
            return;
        }
        let last = self.last.clone();
        let stop = self.stop.clone();
        let count = move || {
            // The lock moves into the count, so that it stays held if the request stops waiting.
            let _counting = counting;
            let started = Instant::now();
            let counts = snapshot.platform_capabilities().into_iter().map(|capability| {
                (
                    identity(&capability),
                    snapshot.uses(&capability, None, &found.kinds).take_while(|_| !stop.is_cancelled()).count(),
                )
            });
            let by_identity = counts.collect();
            let good_until = Instant::now() + started.elapsed() * REUSE_FACTOR;
            last.store(Arc::new(Counts { by_identity, revision, good_until }));
        };
        let _ = off_thread(count).await;
    }
}
