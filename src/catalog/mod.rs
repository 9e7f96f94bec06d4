//! catalog.oam.dev: read-only views of the platform's capabilities and of where they are used.

mod announce;
mod capabilities;
mod counts;
mod entries;
mod kind_schemas;
mod names;
mod naming;
pub mod original_schema;
mod sanitize;
mod uses;

use std::sync::Arc;
use std::time::Duration;

use apiserver::storage::Freshness;
use apiserver::views::{View, ViewGroup, Views};
use machinery::schema::SchemaError;
use machinery::status::ApiError;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::cross_checks::{ResolverInputs, Snapshot};
use announce::{Changes, OurApiService};
use entries::Entries;
use kind_schemas::{Found, KindSchemas};
use uses::UseViewBuilder;

pub const GROUP: ViewGroup = ViewGroup { name: "catalog.oam.dev", version: "v1alpha1" };
/// The least time between two builds. After a longer build, the pause is as long as the build, up to `RETRY`.
const BUILD_PAUSE: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);

pub struct Catalog {
    inputs: Arc<ResolverInputs>,
    capabilities: Arc<View>,
    use_views: Arc<UseViewBuilder>,
    entries: Arc<Mutex<Entries<View>>>,
    kind_schemas: KindSchemas,
    changes: watch::Sender<Changes>,
}

impl Catalog {
    /// With a client, the cluster's aggregator is told of each change. Starts tasks that end on `stop`.
    pub fn new(
        inputs: Arc<ResolverInputs>,
        cluster: Option<kube::Client>,
        stop: &CancellationToken,
    ) -> Result<Self, SchemaError> {
        let (changes, announcements) = watch::channel(Changes::default());
        if let Some(client) = cluster {
            let announcing = announce::run(OurApiService::new(client), announcements);
            tokio::spawn(stop.clone().run_until_cancelled_owned(announcing));
        }
        let kind_schemas = KindSchemas::start(inputs.clone(), stop);
        let reader = Reader { inputs: inputs.clone(), found: kind_schemas.subscribe() };
        let capabilities = capabilities::view(reader.clone(), stop.clone())?;
        let use_views = Arc::new(UseViewBuilder::new(reader)?);
        let entries = Arc::new(Mutex::new(Entries::new()));
        Ok(Catalog { inputs, capabilities, use_views, entries, kind_schemas, changes })
    }

    /// Returns the view `capabilities`, which is served whatever is installed.
    pub fn permanent_views(&self) -> Vec<Arc<View>> {
        vec![self.capabilities.clone()]
    }

    /// Keeps `views` current. `tried` is cancelled after the first attempt, whatever came of it.
    pub async fn follow(mut self, views: Arc<Views>, tried: CancellationToken) {
        loop {
            let started = Instant::now();
            let built =
                self.build(&views, if tried.is_cancelled() { Freshness::Cached } else { Freshness::Latest }).await;
            tried.cancel();
            // Storage reports its own trouble, and the last catalog stays in service.
            let Ok(snapshot) = built else {
                sleep(RETRY).await;
                continue;
            };
            sleep(started.elapsed().clamp(BUILD_PAUSE, RETRY)).await;
            tokio::select! {
                _ = snapshot.capabilities_changed() => {}
                () = self.kind_schemas.changed() => {}
            }
        }
    }

    async fn build(&mut self, views: &Arc<Views>, freshness: Freshness) -> Result<Snapshot, ApiError> {
        let snapshot = self.inputs.snapshot(freshness).await?;
        let (capabilities, snapshot) = off_thread(move || (snapshot.platform_capabilities(), snapshot)).await?;
        let found = self.kind_schemas.of(&capabilities).await;
        let use_views = self.use_views.clone();
        let entries = self.entries.clone();
        let views = views.clone();
        let publish = move || {
            let make = |capability: &_, names: &_, spec| use_views.view(capability, names, spec);
            entries.lock().update(capabilities, |each| found.schema(each), make).map(|all| views.publish(&all))
        };
        if let Some(publication) = off_thread(publish).await? {
            self.changes.send_if_modified(|changes| changes.record(publication));
        }
        Ok(snapshot)
    }
}

/// Where the views' objects come from. Reading them never waits for the cluster.
#[derive(Clone)]
struct Reader {
    inputs: Arc<ResolverInputs>,
    found: watch::Receiver<Arc<Found>>,
}

impl Reader {
    async fn state(&self, freshness: Freshness) -> Result<(Snapshot, Arc<Found>), ApiError> {
        let snapshot = self.inputs.snapshot(freshness).await?;
        Ok((snapshot, self.found.borrow().clone()))
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)
}

fn api_version() -> String {
    format!("{}/{}", GROUP.name, GROUP.version)
}

/// Returns the name of the APIService that leads to the catalog.
pub fn api_service() -> String {
    format!("{}.{}", GROUP.version, GROUP.name)
}
