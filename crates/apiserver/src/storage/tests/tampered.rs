//! A real backend seen through faults that a test switches on and off.

use std::ops::Range;

use async_trait::async_trait;
use futures::{StreamExt, future};

use super::*;
use crate::storage::backend::{BackendError, Batches, Event, Lookup, Scan, Snapshot, Write};

#[derive(Clone, Default)]
pub struct Faults {
    /// Reads and new watches fail.
    pub offline: bool,
    /// Events wait.
    pub lagging: bool,
    /// Answers to gets wait, after they have been read.
    pub slow_answers: bool,
    /// Watches up to this one, counted from 1, deliver nothing ever again.
    pub silenced_watches: usize,
    pub loses: Option<fn(&Event) -> bool>,
    pub repeats: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub gets: usize,
    pub watches: usize,
}

pub struct Tampered {
    real: Arc<dyn Backend>,
    faults: watch::Sender<Faults>,
    counts: watch::Sender<Counts>,
}

impl Tampered {
    /// A loaded replica whose watch is open.
    pub async fn replica(site: &Site) -> (Replica, Arc<Tampered>) {
        let backend =
            Arc::new(Tampered { real: site.backend(), faults: Default::default(), counts: Default::default() });
        let (registry, stop) = (prometheus::Registry::new(), CancellationToken::new());
        let (layout, metrics) = (Layout::new("/oam").unwrap(), Metrics::register(&registry).unwrap());
        let store = Store::start(backend.clone(), layout, None, metrics, stop.clone());
        backend.until(|counts| counts.watches == 1).await;
        (Replica::of(store, registry, stop), backend)
    }

    pub fn set(&self, faults: Faults) {
        self.faults.send_replace(faults);
    }

    pub fn counts(&self) -> Counts {
        *self.counts.borrow()
    }

    pub async fn until(&self, enough: impl Fn(&Counts) -> bool) {
        self.counts.subscribe().wait_for(enough).await.unwrap();
    }

    fn reachable(&self) -> Result<(), BackendError> {
        if self.faults.borrow().offline { Err(BackendError::Unavailable("offline".to_owned())) } else { Ok(()) }
    }
}

#[async_trait]
impl Backend for Tampered {
    async fn get(&self, key: Bytes, at: Option<Revision>) -> Result<Lookup, BackendError> {
        self.reachable()?;
        let answer = self.real.get(key, at).await;
        self.counts.send_modify(|counts| counts.gets += 1);
        self.faults.subscribe().wait_for(|faults| !faults.slow_answers).await.unwrap();
        self.reachable().and(answer)
    }

    async fn scan(&self, scan: Scan) -> Result<Snapshot, BackendError> {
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
        let (number, faults) = (self.counts().watches, self.faults.subscribe());
        let tampered = batches.then(move |batch| {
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
        Ok(tampered.boxed())
    }
}
