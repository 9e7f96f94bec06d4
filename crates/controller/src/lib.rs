//! The controller that makes applications run. It is an ordinary client of the API; `docs/controller.md` is its manual.
//!
//! Each module uses only those before it in this list:
//!
//! - `client` sends the requests, behind a trait that tests replace with a fake cluster.
//! - `engine` caches the cluster, schedules reconciles and elects a leader.
//! - `indexes` says what the cache keeps of each kind, and how objects are found in it.
//! - `applier` creates, changes and deletes the objects of any owner.
//! - `charts` renders a Helm chart, `instance_releases` stores a rendering, and `package_objects` makes one of a package.
//! - `reconcilers` has the logic of each kind, and `kubevela` that of KubeVela's kinds.

mod applier;
mod charts;
mod client;
mod engine;
mod indexes;
pub mod instance_releases;
mod kubevela;
pub mod package_objects;
mod reconcilers;
pub mod rollback;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cluster::ClusterKinds;
use packages::resource::own_kinds;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::applier::preview_body;
pub use self::charts::{HelmError, HelmOptions, Target as HelmTarget};
pub use self::client::FIELD_MANAGER;
use self::client::{Api, HttpClient, Kind};
use self::engine::cache::Cache;
use self::engine::election::Election;
pub use self::engine::election::LEASE_NAME;
use self::engine::metrics::Metrics;
use self::engine::{Discovery, Engine, Scheduler, probes};
use self::indexes::{JobResults, OamIndexer};
pub use self::kubevela::{AllowedHost, ApplicationOptions, HandBackOptions, HandedBack, Prepared, hand_back};
pub use self::reconcilers::Sources;

/// The duration of the Lease that a controller without an election renews, only to show the server that it is there.
const PRESENCE_DURATION: Duration = Duration::from_secs(15);

pub struct Options {
    pub platform_namespaces: Vec<String>,
    /// How many releases to keep of each configuration, and how many revisions of each component.
    pub history: usize,
    pub lease: LeaseOptions,
    pub helm: HelmOptions,
    /// With these, the controller also runs KubeVela's Applications.
    pub applications: Option<ApplicationOptions>,
    /// The socket on which to serve probes and metrics.
    pub probes: Option<TcpListener>,
}

pub struct LeaseOptions {
    pub namespace: String,
    /// Without a duration, the replica reconciles without an election.
    pub duration: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error("the lease could not be renewed in time, so another replica may be leading")]
    LostLease,
    #[error("cannot list {plural} in all namespaces: {cause}")]
    List { plural: String, cause: String },
}

/// Runs the controller until `stop` is cancelled.
pub async fn run(kube_client: kube::Client, options: Options, stop: CancellationToken) -> Result<(), Error> {
    let metrics = Metrics::new()?;
    let is_ready = Arc::new(AtomicBool::new(false));
    if let Some(listener) = options.probes {
        tokio::spawn(probes::serve(listener, metrics.registry.clone(), is_ready.clone()));
    }
    let client = Arc::new(HttpClient::new(kube_client.clone()));
    let lease = |duration| Election::new(Api::new(client.clone()), options.lease.namespace.clone(), duration);
    let mut election = options.lease.duration.map(lease);
    if let Some(election) = &mut election {
        let acquire = election.acquire(|| is_ready.store(true, Relaxed));
        if stop.run_until_cancelled(acquire).await.is_none() {
            return Ok(());
        }
    } else {
        tokio::spawn(stop.clone().run_until_cancelled_owned(lease(PRESENCE_DURATION).show_presence()));
    }
    tracing::info!("leading");
    metrics.is_leader.set(1);

    let stop_working = stop.child_token();
    if let Some(applications) = options.applications {
        let (namespaces, helm) = (options.platform_namespaces.clone(), options.helm.clone());
        let run =
            kubevela::run(kube_client.clone(), applications, namespaces, helm, metrics.clone(), stop_working.clone());
        tokio::spawn(stop_working.clone().run_until_cancelled_owned(run));
    }
    let job_results = JobResults::default();
    let engine = Arc::new(Engine {
        api: Api::for_reconcilers(client.clone(), metrics.writes.clone()),
        cache: Cache::new(client, OamIndexer { job_results: job_results.clone() }, stop_working.clone()),
        discovery: Discovery::new(ClusterKinds::new(Some(kube_client.clone()), own_kinds())),
        metrics,
    });
    let work = async {
        // Nothing is reconciled before the cache is full, or a component that is not listed yet would look deleted.
        engine.cache.watch_permanently(Kind::always_watched()).await;
        reconcilers::watch_kinds_in_use(&engine).await;
        tracing::info!("following the cluster");
        is_ready.store(true, Relaxed);
        let scheduler = Scheduler::new(engine.clone(), stop_working.clone());
        reconcilers::start(&scheduler, options.platform_namespaces.clone(), options.history, job_results.clone());
        // These kinds have an APIService of their own, and applications must not depend on that.
        engine.cache.watch_permanently([Kind::SERVICE_PACKAGE, Kind::SERVICE_INSTANCE].into_iter()).await;
        reconcilers::start_instances(
            &scheduler,
            options.platform_namespaces,
            options.history,
            job_results,
            options.helm,
            kube_client,
        );
        std::future::pending::<()>().await;
    };
    let Some(mut election) = election else {
        stop.run_until_cancelled(work).await;
        return Ok(());
    };
    let has_lost_lease = tokio::select! {
        _ = stop.run_until_cancelled(work) => false,
        () = election.renew_until_lost() => true,
    };
    stop_working.cancel();
    if has_lost_lease {
        return Err(Error::LostLease);
    }
    election.release().await;
    Ok(())
}
