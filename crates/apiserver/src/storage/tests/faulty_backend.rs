//! Wraps a real backend with faults that a test switches on and off.

use std::ops::Range;

use async_trait::async_trait;
use futures::{StreamExt, future};

use super::*;
use crate::storage::backend::{BackendError, Batches, Event, Lookup, Scan, ScanResult, Write};

/// The faults that are switched on.
#[derive(Clone, Default)]
pub struct Faults {
    /// Reads and new watches fail.
    pub offline: bool,
    /// Watch events are held back.
    pub lagging: bool,
    /// The results of gets are held back after they have been read.
    pub slow_answers: bool,
    /// The watches up to this number, counted from 1, never deliver anything again.
    pub silenced_watches: usize,
    /// The events for which this returns true are dropped.
    pub loses: Option<fn(&Event) -> bool>,
    /// Every batch of events is delivered twice.
    pub repeats: bool,
}

/// How many calls have reached the real backend.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub gets: usize,
    pub watches: usize,
}

/// A backend that injects [`Faults`].
pub struct FaultyBackend {
    real: Arc<dyn Backend>,
    faults: watch::Sender<Faults>,
    counts: watch::Sender<Counts>,
}

impl FaultyBackend {
    /// Returns a loaded replica whose watch is open, and its backend.
    pub async fn replica(storage: &TestStorage) -> (Replica, Arc<FaultyBackend>) {
        let backend =
            Arc::new(FaultyBackend { real: storage.backend(), faults: Default::default(), counts: Default::default() });
        let registry = prometheus::Registry::new();
        let stop = CancellationToken::new();
        let layout = Layout::new("/oam").unwrap();
        let metrics = Metrics::register(&registry, "oam").unwrap();
        let store = Store::start(backend.clone(), layout, None, metrics, stop.clone());
        backend.until(|counts| counts.watches == 1).await;
        (Replica::of(store, registry, stop), backend)
    }

    /// Replaces the faults that are switched on.
    pub fn set(&self, faults: Faults) {
        self.faults.send_replace(faults);
    }

    /// The calls so far.
    pub fn counts(&self) -> Counts {
        *self.counts.borrow()
    }

    /// Waits until the calls so far satisfy `enough`.
    pub async fn until(&self, enough: impl Fn(&Counts) -> bool) {
        self.counts.subscribe().wait_for(enough).await.unwrap();
    }

    fn reachable(&self) -> Result<(), BackendError> {
        if self.faults.borrow().offline {
            Err(BackendError::Unavailable(Cause::NoAnswer(Duration::ZERO)))
        } else {
            Ok(())
        }
    }
}

#[async_trait]
impl Backend for FaultyBackend {
    async fn get(&self, key: Bytes, at: Option<Revision>) -> Result<Lookup, BackendError> {
        self.reachable()?;
        let answer = self.real.get(key, at).await;
        self.counts.send_modify(|counts| counts.gets += 1);
        self.faults.subscribe().wait_for(|faults| !faults.slow_answers).await.unwrap();
        self.reachable().and(answer)
    }

    async fn scan(&self, scan: Scan) -> Result<ScanResult, BackendError> {
        self.reachable()?;
        self.real.scan(scan).await
    }

    async fn write(&self, write: Write) -> Result<Commit, BackendError> {
        self.real.write(write).await
    }

    async fn watch(&self, keys: Range<Bytes>, after: Revision) -> Result<Batches<Event>, BackendError> {
        self.reachable()?;
        let batches = self.real.watch(keys, after).await?;
        self.counts.send_modify(|counts| counts.watches += 1);
        let number = self.counts().watches;
        let faults = self.faults.subscribe();
        let with_faults = batches.then(move |batch| {
            let mut faults = faults.clone();
            async move {
                let faults = faults.wait_for(|faults| !faults.lagging).await.unwrap().clone();
                if number <= faults.silenced_watches {
                    future::pending::<()>().await;
                }
                let mut events = batch?;
                events.retain(|event| !faults.loses.is_some_and(|loses| loses(event)));
                Ok(if faults.repeats { [&*events, &*events].concat() } else { events })
            }
        });
        Ok(with_faults.boxed())
    }
}
