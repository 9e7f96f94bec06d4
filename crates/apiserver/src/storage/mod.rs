//! Durable objects with Kubernetes' rules for revisions, lists and watches.
//!
//! Writes go straight to a [`Backend`]. Reads come from one watch cache, which the reflector loads and keeps current
//! with a single watch of the backend. Every write also puts one more key, the *marker*. The barrier reads the marker
//! to learn which revision the cache must reach before it serves a read. A periodic consistency check finds
//! differences that the marker cannot reveal. `docs/storage.md` has the guarantees.

mod attachments;
mod backend;
mod barrier;
mod cache;
mod cause;
mod collection;
mod consistency_check;
mod direct;
mod embedded;
mod error;
mod etcd;
mod format;
mod gate;
mod identity;
mod layout;
mod metrics;
mod precondition;
mod reflector;
mod request;
mod snapshot;
#[cfg(test)]
mod tests;
mod traffic;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use machinery::decode::WantedFields;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

pub use self::attachments::{Attachment, Attachments};
use self::backend::Backend;
pub(crate) use self::backend::{Change, Commit};
use self::barrier::Barrier;
use self::cache::Cache;
pub use self::cache::{EventKind, Items, Watch, WatchEnd, WatchItem};
pub use self::cause::Cause;
pub use self::collection::Collection;
pub use self::direct::{DirectStore, StoredObject};
pub use self::embedded::MAX_VALUE_BYTES;
pub use self::error::{EndpointError, Error, FileError, OpenError};
pub use self::etcd::EtcdConfig;
pub use self::gate::{Decision, Gate, Inventory};
pub use self::identity::Identity;
use self::identity::IdentityValue;
use self::layout::Layout;
use self::metrics::Metrics;
pub use self::precondition::MarkerPrecondition;
pub use self::request::{Freshness, ListAt, Listing, PageRequest, WatchStart};
pub use self::snapshot::Snapshot;
use self::traffic::Traffic;

/// Computes the tags by which [`Snapshot::tagged`] finds an object, like an index function in client-go.
#[derive(Clone, Copy)]
pub struct Tagger {
    /// Selects the fields that `tags` needs from the objects of a collection, which is named `GROUP/PLURAL`.
    pub fields: fn(collection: &str) -> WantedFields,
    /// Returns an object's tags, given the selected fields.
    pub tags: fn(excerpt: &serde_json::Value) -> Vec<String>,
}

impl Tagger {
    /// The tagger of a store that has no index.
    pub(crate) const NONE: Tagger = Tagger { fields: |_| WantedFields::TEXT, tags: |_| Vec::new() };
}

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// Where the objects are stored.
#[derive(Clone, Debug)]
pub enum BackendConfig {
    /// An etcd cluster, which several replicas can share.
    Etcd(EtcdConfig),
    /// A file in `data_dir`, which only one process can use.
    Embedded {
        /// The folder that holds the file.
        data_dir: PathBuf,
    },
}

impl BackendConfig {
    fn open(&self, stop: &CancellationToken) -> Result<Arc<dyn Backend>, OpenError> {
        Ok(match self {
            BackendConfig::Etcd(config) => Arc::new(etcd::Etcd::open(config, stop)?),
            BackendConfig::Embedded { data_dir } => Arc::new(embedded::Embedded::open(data_dir, stop)?),
        })
    }
}

/// All stored objects under one key prefix, with their watch cache. Clones share the same store.
#[derive(Clone)]
pub struct Store(Arc<StoreInner>);

/// The state that a store's handles and background tasks share.
struct StoreInner {
    backend: Arc<dyn Backend>,
    layout: Layout,
    cache: Arc<Cache>,
    gate: Option<Arc<dyn Gate>>,
    barrier: Barrier,
    traffic: Traffic,
    metrics: Metrics,
    check_consistency_now: Notify,
    loaded_once: watch::Sender<bool>,
    /// The stored format, once it has turned out to be one that this build does not support.
    refused_format: watch::Sender<Option<String>>,
}

impl Store {
    /// Opens the store and starts its tasks on the current runtime. The tasks end when `stop` is cancelled.
    ///
    /// This fails only on bad configuration. It never waits for etcd, because discovery must work while etcd is down.
    pub(crate) fn open(
        backend: BackendConfig,
        prefix: &str,
        tagger: Tagger,
        gate: Option<Arc<dyn Gate>>,
        metrics: &prometheus::Registry,
        metric_prefix: &str,
        stop: CancellationToken,
    ) -> Result<Store, OpenError> {
        let mut layout = Layout::new(prefix)?;
        layout.tagger = tagger;
        let metrics = Metrics::register(metrics, metric_prefix)?;
        // With a child token, a store that finds an unsupported format stops its own tasks and no others.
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
        let shared = Arc::new(StoreInner {
            backend,
            layout,
            cache: Arc::default(),
            gate,
            barrier: Barrier::default(),
            traffic: Traffic::default(),
            metrics,
            check_consistency_now: Notify::new(),
            loaded_once: watch::Sender::new(false),
            refused_format: watch::Sender::new(None),
        });
        tokio::spawn(stop.clone().run_until_cancelled_owned(barrier::run(shared.clone())));
        tokio::spawn(stop.clone().run_until_cancelled_owned(consistency_check::run(shared.clone())));
        let store = Store(shared.clone());
        tokio::spawn(async move {
            let refused_format = stop.run_until_cancelled(reflector::run(&shared)).await;
            shared.cache.close();
            shared.barrier.close();
            stop.cancel();
            shared.refused_format.send_replace(refused_format);
        });
        store
    }

    /// Returns the objects of one resource. The group `""` is the core group.
    pub fn collection(&self, group: &str, plural: &str) -> Collection {
        Collection::new(self.0.clone(), group, plural)
    }

    /// Returns all collections at one revision that is as fresh as `freshness` demands.
    pub async fn snapshot(&self, freshness: Freshness) -> Result<Snapshot, Error> {
        barrier::wait_until_fresh(&self.0, freshness).await?;
        let (_, snapshot) = self.0.cache.snapshot().ok_or(Error::NotLoaded)?;
        Ok(snapshot)
    }

    /// Returns the cache's current contents without reading the backend, for an optimistic check of a write. The
    /// write must be committed with the snapshot's [`MarkerPrecondition`]. Returns `None` if the cache is not loaded,
    /// or if other writes make it likely that the precondition would fail.
    pub fn optimistic_snapshot(&self) -> Option<Snapshot> {
        let (_, snapshot) = self.0.cache.snapshot()?;
        self.0.traffic.is_quiet(snapshot.precondition.revision).then_some(snapshot)
    }

    /// Returns what the store holds, in the form that a [`Gate`] gets.
    pub async fn inventory(&self, freshness: Freshness) -> Result<Inventory, Error> {
        barrier::wait_until_fresh(&self.0, freshness).await?;
        self.0.cache.inventory().ok_or(Error::NotLoaded)
    }

    /// Gives an identity to a store that could not be given one when it was loaded.
    pub async fn identify(&self, current: &Inventory, id: String) -> Result<(), Error> {
        current.stored_identity.replace(&*self.0.backend, &self.0.layout, &IdentityValue::new(id)).await?;
        Ok(())
    }

    /// Ends every watch and loads the store again, so that the gate decides anew.
    pub fn reload(&self) {
        self.0.cache.invalidate(self.0.cache.progress().generation, cache::InvalidationReason::Requested);
    }

    /// Resolves once the cache has been loaded for the first time.
    pub async fn loaded(&self) {
        // `self` holds the sender, so the wait cannot fail.
        let _ = self.0.loaded_once.subscribe().wait_for(|loaded| *loaded).await;
    }

    /// Whether the cache has been loaded at least once.
    pub fn is_loaded(&self) -> bool {
        *self.0.loaded_once.borrow()
    }

    /// Whether the cache is filled now. It is not while it is loaded again, or while the gate refuses the store.
    pub fn is_serving(&self) -> bool {
        self.0.cache.progress().phase == cache::Phase::Ready
    }

    /// Resolves only if the store must not be used, because its format is newer than this build supports.
    pub async fn failed(&self) -> OpenError {
        let mut refused = self.0.refused_format.subscribe();
        let found = refused.wait_for(Option::is_some).await.ok().and_then(|found| found.clone());
        OpenError::NewerFormat { found: found.unwrap_or_default() }
    }

    /// Waits for the backend to shut down. Call it after cancelling `stop` and before the process exits.
    pub async fn closed(&self) {
        self.0.backend.closed().await;
    }

    /// Checks that the backend responds to a linearizable read.
    pub async fn check(&self) -> Result<(), Error> {
        let read = self.0.backend.get(self.0.layout.marker_key(), None);
        match tokio::time::timeout(CHECK_TIMEOUT, read).await {
            Ok(answer) => answer.map(drop).map_err(Error::from),
            Err(_) => Err(Error::no_answer(CHECK_TIMEOUT)),
        }
    }
}
