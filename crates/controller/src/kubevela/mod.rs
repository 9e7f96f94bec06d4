//! The runtime for KubeVela's Applications and WorkflowRuns. `docs/kubevela-runtime.md` is its manual.
//!
//! It has a cache of its own, since KubeVela marks objects with other labels than configurations do.
//!
//! - `objects` writes, repairs and deletes an Application's objects in any of the `clusters`, within the writers' `rights`.
//! - `workflow` runs steps, and makes the calls of their templates.
//! - `application`, `workflow_run` and `definition_revisions` are the reconcilers.
//! - `hand_back` prepares Applications for KubeVela's own controller.

mod application;
mod clusters;
mod definition_revisions;
mod evaluations;
mod hand_back;
mod indexes;
mod lease;
mod objects;
mod rights;
mod status_writer;
mod workflow;
mod workflow_run;

use std::sync::Arc;

use cluster::ClusterKinds;
use tokio_util::sync::CancellationToken;

pub use self::application::Prepared;
use self::clusters::Clusters;
use self::evaluations::Evaluations;
pub use self::hand_back::{HandBackOptions, HandedBack, hand_back};
use self::indexes::VelaIndexer;
use self::rights::Reviews;
pub use self::workflow::AllowedHost;
use self::workflow::Outside;
use crate::charts::{Helm, HelmOptions};
use crate::client::{Api, HttpClient};
use crate::engine::cache::Cache;
use crate::engine::metrics::Metrics;
use crate::engine::{Discovery, Engine, Scheduler};
use crate::reconcilers::Sources;

pub struct ApplicationOptions {
    /// How many ApplicationRevisions to keep beside the latest.
    pub revision_limit: usize,
    /// The only hosts outside the cluster's API that workflows reach.
    pub allowed_hosts: Vec<AllowedHost>,
}

/// What the reconcilers share.
struct Runtime {
    options: ApplicationOptions,
    platform_namespaces: Vec<String>,
    clusters: Clusters,
    reviews: Reviews,
    evaluations: Evaluations,
    outside: Outside,
    helm: Helm,
    sources: Sources,
}

impl Runtime {
    fn new(
        kube_client: kube::Client,
        options: ApplicationOptions,
        platform_namespaces: Vec<String>,
        helm: HelmOptions,
        metrics: Metrics,
        stop: CancellationToken,
    ) -> Self {
        let client = Arc::new(HttpClient::new(kube_client.clone()));
        let engine = Arc::new(Engine {
            api: Api::for_reconcilers(client.clone(), metrics.writes.clone()),
            cache: Cache::new(client, VelaIndexer, stop.clone()),
            discovery: Discovery::new(ClusterKinds::new(Some(kube_client.clone()), packages::resource::own_kinds())),
            metrics,
        });
        let clusters = Clusters::new(engine, stop);
        Runtime {
            outside: Outside::new(options.allowed_hosts.clone()),
            options,
            platform_namespaces,
            clusters,
            reviews: Reviews::default(),
            evaluations: Evaluations::default(),
            helm: Helm::new(helm),
            sources: Sources::new(kube_client),
        }
    }
}

/// Runs Applications whenever KubeVela's own controller does not, until `stop` is cancelled.
pub async fn run(
    kube_client: kube::Client,
    options: ApplicationOptions,
    platform_namespaces: Vec<String>,
    helm: HelmOptions,
    metrics: Metrics,
    stop: CancellationToken,
) {
    let runtime = Arc::new(Runtime::new(kube_client, options, platform_namespaces, helm, metrics, stop.clone()));
    let engine = &runtime.clusters.local().engine;
    let mut kubevela = lease::KubeVelaLeases::new(engine.api.clone());
    loop {
        kubevela.wait_until_free().await;
        engine.cache.watch_permanently(indexes::ALWAYS_WATCHED.into_iter()).await;
        tracing::info!("running Applications");
        let working = stop.child_token();
        let scheduler = Scheduler::new(engine.clone(), working.clone());
        scheduler.start(application::ApplicationReconciler(runtime.clone()));
        scheduler.start(workflow_run::RunReconciler(runtime.clone()));
        scheduler.start(definition_revisions::DefinitionReconciler(runtime.clone()));
        kubevela.wait_until_held().await;
        working.cancel();
    }
}

/// Returns the present time as Kubernetes writes it.
fn now() -> String {
    machinery::metadata::timestamp(jiff::Timestamp::now()).as_str().unwrap_or_default().to_owned()
}

/// Returns how long it is until a time, or `None` if that has passed.
fn time_until(time: jiff::Timestamp) -> Option<std::time::Duration> {
    time.duration_since(jiff::Timestamp::now()).try_into().ok()
}
