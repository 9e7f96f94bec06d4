//! The controller that makes applications run. It is an ordinary client of the API; `docs/controller.md` is its manual.

mod api;
mod configuration;
mod election;
mod health_scopes;
mod metrics;
mod probes;
mod revisions;
pub mod rollback;
mod store;
mod wait;
mod workers;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cluster::ClusterKinds;
use machinery::kinds::Kinds;
use oam::render::Reference;
use oam::resolve::own_kinds;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::api::{Api, Kind};
use self::election::Election;
use self::metrics::Metrics;
use self::store::Store;

/// How old our copy of the cluster's kinds may be.
const KINDS_AGE: Duration = Duration::from_secs(10);
/// The condition that is present, and false, while an object has settings that nothing acts on.
const SETTINGS_IN_EFFECT: &str = "SettingsInEffect";

pub struct Options {
    pub platform_namespaces: Vec<String>,
    /// Releases kept of each configuration, and revisions of each component.
    pub history: usize,
    /// The Lease's namespace and duration. `None` leads without asking.
    pub election: Option<(String, Duration)>,
    /// The socket on which to serve probes and metrics.
    pub probes: Option<TcpListener>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error("the lease could not be renewed in time, so another replica may be leading")]
    LostLease,
}

/// What all reconciling shares.
struct Runtime {
    api: Api,
    store: Arc<Store>,
    kinds: ClusterKinds,
    history: usize,
    metrics: Metrics,
}

/// Runs until `stop` is cancelled.
pub async fn run(client: kube::Client, options: Options, stop: CancellationToken) -> Result<(), Error> {
    let (metrics, is_ready) = (Metrics::new()?, Arc::new(AtomicBool::new(false)));
    if let Some(listener) = options.probes {
        tokio::spawn(probes::serve(listener, metrics.registry.clone(), is_ready.clone()));
    }
    let api = Api::new(client.clone(), metrics.writes.clone());
    let mut election =
        options.election.map(|(namespace, duration)| Election::new(client.clone(), &namespace, duration));
    if let Some(election) = &mut election
        && stop.run_until_cancelled(election.win(|| is_ready.store(true, Relaxed))).await.is_none()
    {
        return Ok(());
    }
    tracing::info!("leading");
    metrics.is_leader.set(1);

    let working = stop.child_token();
    let (store, arrivals) = Store::new(client.clone(), options.platform_namespaces, working.clone());
    let kinds = ClusterKinds::new(Some(client), own_kinds());
    let runtime = Arc::new(Runtime { api, store, kinds, history: options.history, metrics });
    let work = async {
        runtime.load().await;
        is_ready.store(true, Relaxed);
        workers::run(runtime.clone(), arrivals, working.clone()).await;
    };
    let Some(mut election) = election else {
        stop.run_until_cancelled(work).await;
        return Ok(());
    };
    let is_lost = tokio::select! {
        _ = stop.run_until_cancelled(work) => false,
        () = election.keep() => true,
    };
    working.cancel();
    if is_lost {
        return Err(Error::LostLease);
    }
    election.resign().await;
    Ok(())
}

impl Runtime {
    /// Nothing is reconciled before this, or a missing component would look deleted.
    async fn load(&self) {
        let essential = Kind::of_oam().chain(Kind::of_built_ins());
        futures::future::join_all(essential.map(|kind| self.store.loaded(kind))).await;
        // Quotas and health scopes count the objects of all configurations.
        let follow = async |object: Reference| drop(self.follow(&object).await);
        futures::future::join_all(configuration::kinds_in_use(&self.store).into_iter().map(follow)).await;
        tracing::info!("following the cluster");
    }

    async fn kind_of(&self, object: &Reference) -> Result<Kind, String> {
        let is_it = |kind: &Kind| kind.api_version == object.api_version && kind.kind == object.kind;
        if let Some(known) = Kind::of_oam().chain(Kind::of_built_ins()).find(is_it) {
            return Ok(known);
        }
        let served = self.kinds.with(KINDS_AGE, |kinds: &dyn Kinds| kinds.kinds(&object.api_version)).await;
        match served.map_err(|unavailable| unavailable.0)?.iter().find(|served| served.kind == object.kind) {
            Some(served) if served.is_namespaced => Ok(Kind::new(&served.api_version, &served.kind, &served.plural)),
            Some(_) => Err(format!("a {} has no namespace, and objects stay in the configuration's", object.kind)),
            None => Err(format!("the cluster serves no {} in {}", object.kind, object.api_version)),
        }
    }

    /// `None` if the cluster cannot say.
    async fn is_served(&self, object: &Reference) -> Option<bool> {
        let served = self.kinds.with(KINDS_AGE, |kinds: &dyn Kinds| kinds.kinds(&object.api_version)).await.ok()?;
        Some(served.iter().any(|served| served.kind == object.kind && served.is_namespaced))
    }

    /// Returns once the store has the objects of this one's kind.
    async fn follow(&self, object: &Reference) -> Result<Kind, String> {
        let kind = self.kind_of(object).await?;
        self.store.follow(&kind).await.map(|()| kind)
    }
}
