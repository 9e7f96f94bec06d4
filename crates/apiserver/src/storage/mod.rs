//! Durable objects with Kubernetes' rules for revisions, lists and watches.
//!
//! Writes go straight to a [`Backend`]. Reads come from one cache, which the follower fills and
//! keeps current from a single backend watch. The barrier tells a reader how far the cache must
//! be, and the audit looks for what the other two missed. `docs/storage.md` has the guarantees.

mod audit;
mod backend;
mod barrier;
mod cache;
mod collection;
mod direct;
mod embedded;
mod error;
mod etcd;
mod follower;
mod format;
mod gate;
mod identity;
mod layout;
mod metrics;
mod premise;
mod request;
mod snapshot;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use machinery::decode::Wanted;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

pub use self::backend::{Backend, Change, Commit};
use self::barrier::Barrier;
use self::cache::Cache;
pub use self::cache::{EventKind, Items, Watch, WatchEnd, WatchItem};
pub use self::collection::Collection;
pub use self::direct::{Direct, Stored};
pub use self::embedded::MAX_VALUE_BYTES;
pub use self::error::{Error, OpenError};
pub use self::etcd::EtcdConfig;
pub use self::gate::{Decision, Gate, Inventory};
pub use self::identity::Identity;
use self::layout::Layout;
use self::metrics::Metrics;
pub use self::premise::MarkerPrecondition;
use self::premise::Traffic;
pub use self::request::{Freshness, ListAt, Listing, PageRequest, WatchStart};
pub use self::snapshot::Snapshot;

/// Gives the tags by which [`Snapshot::tagged`] finds an object.
#[derive(Clone, Copy)]
pub struct Tagger {
    /// What `tags` is shown of an object in this collection, which is `GROUP/PLURAL`.
    pub fields: fn(collection: &str) -> Wanted,
    pub tags: fn(excerpt: &serde_json::Value) -> Vec<String>,
}

impl Tagger {
    const NONE: Tagger = Tagger { fields: |_| Wanted::TEXT, tags: |_| Vec::new() };
}

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub enum BackendConfig {
    Etcd(EtcdConfig),
    Embedded { data_dir: PathBuf },
}

impl BackendConfig {
    fn open(&self, stop: &CancellationToken) -> Result<Arc<dyn Backend>, OpenError> {
        Ok(match self {
            BackendConfig::Etcd(config) => Arc::new(etcd::Etcd::open(config, stop)?),
            BackendConfig::Embedded { data_dir } => Arc::new(embedded::Embedded::open(data_dir, stop)?),
        })
    }
}

#[derive(Clone)]
pub struct Store(Arc<Shared>);

/// What a store's handles and tasks have in common.
struct Shared {
    backend: Arc<dyn Backend>,
    layout: Layout,
    cache: Arc<Cache>,
    gate: Option<Arc<dyn Gate>>,
    barrier: Barrier,
    traffic: Traffic,
    metrics: Metrics,
    audit_now: Notify,
    loaded_once: watch::Sender<bool>,
    /// The stored format, once it has turned out to be one that this build must not touch.
    refused_format: watch::Sender<Option<String>>,
}

impl Store {
    /// Fails only on bad configuration, and never waits for etcd: discovery must answer while it
    /// is down. Starts tasks on the current runtime, which end on `stop`.
    pub fn open(
        backend: BackendConfig,
        prefix: &str,
        tagger: Tagger,
        gate: Option<Arc<dyn Gate>>,
        metrics: &prometheus::Registry,
        stop: CancellationToken,
    ) -> Result<Store, OpenError> {
        let mut layout = Layout::new(prefix)?;
        layout.tagger = tagger;
        let metrics = Metrics::register(metrics)?;
        // A child, so that a store that refuses its format stops its own tasks and no others.
        let stop = stop.child_token();
        Ok(Self::start(backend.open(&stop)?, layout, gate, metrics, stop))
    }

    fn start(
        backend: Arc<dyn Backend>,
        layout: Layout,
        gate: Option<Arc<dyn Gate>>,
        metrics: Metrics,
        stop: CancellationToken,
    ) -> Store {
        let shared = Arc::new(Shared {
            backend,
            layout,
            cache: Arc::default(),
            gate,
            barrier: Barrier::default(),
            traffic: Traffic::default(),
            metrics,
            audit_now: Notify::new(),
            loaded_once: watch::Sender::new(false),
            refused_format: watch::Sender::new(None),
        });
        tokio::spawn(stop.clone().run_until_cancelled_owned(barrier::run(shared.clone())));
        tokio::spawn(stop.clone().run_until_cancelled_owned(audit::run(shared.clone())));
        let store = Store(shared.clone());
        tokio::spawn(async move {
            let refused_format = stop.run_until_cancelled(follower::run(&shared)).await;
            shared.cache.close();
            shared.barrier.close();
            stop.cancel();
            shared.refused_format.send_replace(refused_format);
        });
        store
    }

    /// The objects of one resource. The group `""` is the core group.
    pub fn collection(&self, group: &str, plural: &str) -> Collection {
        Collection::new(self.0.clone(), group, plural)
    }

    pub async fn snapshot(&self, freshness: Freshness) -> Result<Snapshot, Error> {
        barrier::reach(&self.0, freshness).await?;
        Ok(self.0.cache.snapshot().ok_or(Error::NotLoaded)?.1)
    }

    /// The cache as it is, if it is likely to be current still when a write on its premise arrives.
    pub fn presumed_snapshot(&self) -> Option<Snapshot> {
        let (_, snapshot) = self.0.cache.snapshot()?;
        self.0.traffic.favours(snapshot.premise.revision).then_some(snapshot)
    }

    pub async fn inventory(&self, freshness: Freshness) -> Result<Inventory, Error> {
        barrier::reach(&self.0, freshness).await?;
        self.0.cache.inventory().ok_or(Error::NotLoaded)
    }

    /// Gives an identity to a store that could not be given one when it was loaded.
    pub async fn identify(&self, current: &Inventory, id: String) -> Result<(), Error> {
        current.stored_identity.replace(&*self.0.backend, &self.0.layout, &identity::Value::new(id)).await?;
        Ok(())
    }

    /// Ends every watch and loads the store again, so that the gate decides anew.
    pub fn reload(&self) {
        self.0.cache.invalidate(self.0.cache.progress().generation, cache::Doubt::Requested);
    }

    /// Resolves once the cache has been filled for the first time.
    pub async fn loaded(&self) {
        // `self` holds the sender, so the wait cannot fail.
        let _ = self.0.loaded_once.subscribe().wait_for(|loaded| *loaded).await;
    }

    pub fn is_loaded(&self) -> bool {
        *self.0.loaded_once.borrow()
    }

    /// Resolves only if the store must not be used, because its format is newer than ours.
    pub async fn failed(&self) -> OpenError {
        let mut refused = self.0.refused_format.subscribe();
        let found = refused.wait_for(Option::is_some).await.ok().and_then(|found| found.clone());
        OpenError::NewerFormat { found: found.unwrap_or_default() }
    }

    /// To be awaited between the stop and the exit.
    pub async fn closed(&self) {
        self.0.backend.closed().await;
    }

    /// Whether the backend answers a linearizable read.
    pub async fn check(&self) -> Result<(), Error> {
        let read = self.0.backend.get(self.0.layout.marker_key(), None);
        match tokio::time::timeout(CHECK_TIMEOUT, read).await {
            Ok(answer) => answer.map(drop).map_err(Error::from),
            Err(_) => Err(Error::no_answer(CHECK_TIMEOUT)),
        }
    }
}
