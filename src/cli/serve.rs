//! `serve`: puts the layers together, runs them, and shuts them down in order.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;

use apiserver::admission::Admission;
use apiserver::registry::{CrossObjectValidator, Endpoint};
use apiserver::rest::{Api, Safeguard};
use apiserver::server::authn::Authenticator;
use apiserver::server::authz::Authorizer;
use apiserver::server::tls::ServingCertificate;
use apiserver::server::{Connections, Health, Limits, Log, Pipeline, RequestMetrics};
use apiserver::standalone::credentials::Credentials;
use apiserver::standalone::namespaces::{self, Keeper, StoredNamespaces};
use apiserver::storage::{Freshness, Store};
use apiserver::{certificates, registry};
use cluster::ClusterKinds;
use futures::FutureExt;
use machinery::resource::Resource;
use oam::resolve::own_kinds;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Failure;
use super::serve_flags::ServeFlags;
use crate::catalog::Catalog;
use crate::cross_checks::{self, Checks, References, Rendered};
use crate::guard::Guard;
use crate::{catalog, migrate};

/// The stages of shutdown, in order.
#[derive(Default)]
struct Shutdown {
    /// `/readyz` fails, but requests are still served.
    announced: CancellationToken,
    /// No new requests; watches end; requests in progress finish.
    draining: CancellationToken,
    /// Storage and the other background tasks stop.
    stopped: CancellationToken,
}

/// What differs between a server behind a cluster and a standalone one.
struct Surroundings {
    certificate: Arc<ServingCertificate>,
    authenticator: Authenticator,
    authorizer: Authorizer,
    admission: Admission,
    cluster: Option<kube::Client>,
    extra_resources: Vec<Resource>,
    credentials: Option<Credentials>,
}

pub fn run(flags: ServeFlags) -> Result<(), Failure> {
    let _log = Log::start()?;
    super::tasks::run_to_exit(async {
        let (shutdown, metrics) = (Shutdown::default(), prometheus::Registry::new());
        let stop = shutdown.stopped.clone();
        let guard = guard(&flags, &metrics).await?;
        let gate = guard.as_ref().map(Guard::gate);
        let store =
            Store::open(flags.backend(), &flags.storage.etcd_prefix, cross_checks::TAGGER, gate, &metrics, stop)?;
        if let Some(guard) = guard.clone() {
            tokio::spawn(shutdown.stopped.clone().run_until_cancelled_owned(guard.run(store.clone())));
        }
        let result = serve(&flags, store.clone(), guard.clone(), metrics, &shutdown).await;
        if let Some(guard) = guard.filter(|_| result.is_ok()) {
            guard.finish(&store).await;
        }
        shutdown.stopped.cancel();
        store.closed().await;
        result
    })
}

/// A standalone server has none, because it has no garbage collector to mislead.
async fn guard(flags: &ServeFlags, metrics: &prometheus::Registry) -> Result<Option<Guard>, Failure> {
    if flags.standalone {
        return Ok(None);
    }
    let client = cluster::connect(flags.kubeconfig.as_deref()).await?;
    Ok(Some(Guard::new(client, &flags.store_record, oam::resources()?, metrics)?))
}

/// Installs the built-ins at the start, and again in each store that takes the first one's place.
async fn install_built_ins(
    built_ins: Vec<serde_json::Value>,
    store: Store,
    guard: Option<Guard>,
    endpoints: Vec<Arc<Endpoint>>,
    tried: CancellationToken,
) {
    let install = || cross_checks::install(built_ins.clone(), store.clone(), endpoints.clone(), tried.clone());
    let Some(guard) = guard else { return install().await };
    store.loaded().await;
    let mut served_store = guard.served_store();
    install().await;
    while served_store.changed().await.is_ok() {
        // The guard names a store just before the cache is filled from it.
        let _ = store.snapshot(Freshness::Latest).await;
        install().await;
    }
}

async fn serve(
    flags: &ServeFlags,
    store: Store,
    guard: Option<Guard>,
    metrics: prometheus::Registry,
    shutdown: &Shutdown,
) -> Result<(), Failure> {
    #[cfg(target_os = "linux")]
    metrics.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
    let address = flags.address();
    let listener = apiserver::server::bind(address).map_err(|error| format!("cannot listen on {address}: {error}"))?;
    let address = SocketAddr::new(address.ip(), listener.local_addr()?.port());
    let Surroundings { certificate, authenticator, authorizer, admission, cluster, extra_resources, credentials } =
        if flags.standalone { standalone(flags, &store, address)? } else { delegated(flags, shutdown).await? };

    certificate.clone().report(&metrics)?;
    let (admission, authorizer) = (Arc::new(admission), Arc::new(authorizer));
    let resources = oam::resources()?;
    let platform = flags.platform.namespaces();
    let kinds = ClusterKinds::new(cluster.clone(), own_kinds());
    let references = Arc::new(References::new(resources, &store, platform, kinds));
    let checks: Arc<dyn CrossObjectValidator> =
        Arc::new(Checks::new(references.clone(), admission.namespaces(), authorizer.clone()));
    let endpoints = registry::endpoints(resources.iter().chain(&*extra_resources.leak()), &store, &admission, &checks)?;
    let (installed, started) = (CancellationToken::new(), CancellationToken::new());
    let installing = install_built_ins(
        flags.platform.built_ins()?,
        store.clone(),
        guard.clone(),
        endpoints.clone(),
        installed.clone(),
    );
    tokio::spawn(shutdown.draining.clone().run_until_cancelled_owned(installing));
    let keeper = Keeper::new(&endpoints);
    let catalog = Catalog::new(references.clone(), cluster, &shutdown.stopped)?;
    let api = Api::new(
        endpoints,
        Box::new(Rendered(references)),
        catalog.permanent_views(),
        &metrics,
        shutdown.draining.clone(),
    )?;
    // The first catalog has the built-ins, and a ready server has a catalog.
    let publishing = catalog.follow(api.views(), started.clone());
    tokio::spawn(shutdown.stopped.clone().run_until_cancelled_owned(installed.cancelled_owned().then(|()| publishing)));
    let returning = started.clone().cancelled_owned().then(|()| super::memory::return_freed());
    tokio::spawn(shutdown.stopped.clone().run_until_cancelled_owned(returning));
    let guard = guard.map(|guard| Arc::new(guard) as Arc<dyn Safeguard>);
    let pipeline = Arc::new(Pipeline {
        authenticator,
        authorizer,
        limits: Limits::new(&metrics)?,
        health: Health {
            store: store.clone(),
            guard: guard.clone(),
            admission,
            started: started.clone(),
            shutting_down: shutdown.announced.clone(),
        },
        guard,
        api,
        metrics: Arc::new(RequestMetrics::new(&metrics)?),
        registry: metrics,
    });
    let (acceptor, connections) = (certificate.acceptor()?, Connections::new(&shutdown.draining));

    let serving = async {
        // A standalone server takes no request before its built-ins, catalog and first namespaces exist.
        if let Some((keeper, credentials)) = keeper.zip(credentials) {
            if shutdown.draining.run_until_cancelled(started.cancelled()).await.is_none() {
                return Ok(());
            }
            keeper.create_permanent().await?;
            tokio::spawn(shutdown.draining.clone().run_until_cancelled_owned(keeper.clean_up()));
            let path = flags.storage.data_dir.join("kubeconfig");
            credentials.write_kubeconfig(&path)?;
            tracing::info!(path = %path.display(), "wrote a kubeconfig");
        }
        tracing::info!(%address, version = machinery::program::VERSION, "serving");
        connections.serve(listener, acceptor, pipeline).await;
        Ok(())
    };
    let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let result = tokio::select! {
        result = serving => result,
        error = store.failed() => Err(error.into()),
        () = follow_signals(signals, flags, shutdown) => Err("stopped at once by a second signal".into()),
    };
    connections.cut_off().await;
    result
}

/// Begins the shutdown at the first signal, and returns at the second.
async fn follow_signals([mut terminate, mut interrupt]: [Signal; 2], flags: &ServeFlags, shutdown: &Shutdown) {
    let mut next = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    next().await;
    tracing::info!("shutting down");
    shutdown.announced.cancel();
    if tokio::time::timeout(flags.shutdown_delay_duration, next()).await.is_err() {
        shutdown.draining.cancel();
        next().await;
    }
}

async fn delegated(flags: &ServeFlags, shutdown: &Shutdown) -> Result<Surroundings, Failure> {
    let stop = &shutdown.stopped;
    let general = flags.kubeconfig.as_deref();
    let authentication = cluster::connect(flags.authentication_kubeconfig.as_deref().or(general)).await?;
    let authorization = cluster::connect(flags.authorization_kubeconfig.as_deref().or(general)).await?;
    let client = cluster::connect(general).await?;
    let certificate = match flags.tls_cert_file.clone().zip(flags.tls_private_key_file.clone()) {
        Some((chain, key)) => ServingCertificate::from_files(chain, key, stop.clone())?,
        // A replica that is leaving must not write back a key that is being replaced.
        None => {
            certificates::keep(client.clone(), flags.own_certificates(api_services()?), shutdown.announced.clone())
                .await?
        }
    };
    tokio::spawn(stop.clone().run_until_cancelled_owned(migrate::warn_of_crds(client.clone(), oam::resources()?)));
    let admission = Admission::delegated(client.clone(), authorization.clone(), stop);
    Ok(Surroundings {
        certificate,
        authenticator: Authenticator::delegated(authentication, stop.clone()).await?,
        authorizer: Authorizer::new(Some(authorization)),
        admission,
        cluster: Some(client),
        extra_resources: Vec::new(),
        credentials: None,
    })
}

/// The names of the APIServices for all that we serve.
fn api_services() -> Result<Vec<String>, Failure> {
    let versions = oam::resources()?
        .iter()
        .flat_map(|resource| resource.versions.iter().map(|version| format!("{}.{}", version.name, resource.group)));
    Ok(BTreeSet::from_iter(versions).into_iter().chain([catalog::api_service()]).collect())
}

fn standalone(flags: &ServeFlags, store: &Store, address: SocketAddr) -> Result<Surroundings, Failure> {
    let folder = &flags.storage.data_dir;
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    let credentials = Credentials::issue(folder, address)?;
    let serving = &credentials.serving;
    Ok(Surroundings {
        certificate: ServingCertificate::from_pem(serving.certificate.as_bytes(), serving.key.as_bytes())?,
        authenticator: Authenticator::certificates_only(&credentials.ca)?,
        authorizer: Authorizer::new(None),
        admission: Admission::standalone(StoredNamespaces::new(store)),
        cluster: None,
        extra_resources: vec![namespaces::resource()?],
        credentials: Some(credentials),
    })
}
