//! `serve`: runs the API server library with OAM's resources, checks, catalog and store guard.

use std::sync::Arc;

use apiserver::storage::{Freshness, Store};
use apiserver::{BoxError, Context, Extensions, Log, PostStartContext, Product, Server, Storage};
use cluster::ClusterKinds;
use machinery::decode::SyntaxError;
use machinery::program;
use machinery::schema::SchemaError;
use packages::resource::own_kinds;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::serve_flags::ServeFlags;
use crate::catalog::Catalog;
use crate::cross_checks::{self, Checks, Rendered, ResolverInputs};
use crate::dry_run::{DryRunner, Grant, GrantState};
use crate::guard::Guard;
use crate::migrate;
use crate::preview::Previews;
use crate::progress::Progress;
use crate::service_packages;
use oam::resolve::{APPLICATION, CONFIGURATION};

const PRODUCT: Product =
    Product { name: program::NAME, version: program::VERSION, short_name: "oam", domain: "oam.dev" };

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The log or the runtime cannot be set up.
    #[error(transparent)]
    Process(#[from] std::io::Error),
    #[error(transparent)]
    Resources(#[from] &'static SchemaError),
    #[error(transparent)]
    BuiltIns(#[from] SyntaxError),
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error(transparent)]
    Server(#[from] apiserver::Error),
}

pub fn run(flags: ServeFlags) -> Result<(), Error> {
    let _log = Log::start()?;
    super::tasks::run_to_exit(async {
        let metrics = prometheus::Registry::new();
        let guard = guard(&flags, &metrics).await?;
        let storage = Storage {
            backend: flags.backend(),
            prefix: flags.storage.etcd_prefix.clone(),
            index: Some(cross_checks::TAGGER),
            gate: guard.as_ref().map(Guard::gate),
        };
        let platform_namespaces = flags.platform.namespaces();
        let built_ins = flags.platform.built_ins()?;
        let lease_namespace = flags.controller_lease_namespace.clone();
        let server = Server::new(PRODUCT, flags.mode(), storage)
            .resources(oam::resources()?)
            .resources(packages::resource::resources()?)
            .address(flags.address())
            .shutdown_delay(flags.shutdown_delay_duration)
            .metrics_registry(metrics.clone())
            .extensions(move |context| {
                extensions(context, &metrics, guard, platform_namespaces, built_ins, &lease_namespace)
            });
        Ok(server.run().await?)
    })
}

/// Creates the store guard. A standalone server has none, because no garbage collector acts on its answers.
async fn guard(flags: &ServeFlags, metrics: &prometheus::Registry) -> Result<Option<Guard>, Error> {
    if flags.standalone {
        return Ok(None);
    }
    let client = cluster::connect(flags.kubeconfig.as_deref()).await?;
    Ok(Some(Guard::new(client, &flags.store_record, oam::resources()?, metrics)?))
}

fn extensions(
    context: &Context,
    metrics: &prometheus::Registry,
    guard: Option<Guard>,
    platform_namespaces: Vec<String>,
    built_ins: Vec<Value>,
    lease_namespace: &str,
) -> Result<Extensions, BoxError> {
    let resources = oam::resources()?;
    let mut grant_state = None;
    let mut dry_runner = None;
    if let Some(client) = &context.cluster {
        let grant = Grant::new(client, metrics, &context.stopped)?;
        grant_state = Some(grant.state());
        dry_runner = Some(DryRunner::new(client.clone(), Some(grant.state())));
        context.spawn(grant.run());
        context.spawn(migrate::warn_of_crds(client.clone(), resources));
    }
    let kinds = ClusterKinds::new(context.cluster.clone(), own_kinds());
    let inputs = Arc::new(ResolverInputs::new(resources, &context.store, platform_namespaces.clone(), kinds));
    let catalog = Catalog::new(inputs.clone(), context.cluster.clone(), &context.stopped)?;
    let (extensions, instances) = service_packages::extend(Extensions::default(), context, platform_namespaces);
    let previews = Arc::new(Previews { inputs: inputs.clone(), served: crate::plan::served_kinds()? });
    let mut extensions = extensions
        .validator(Checks::new(
            inputs.clone(),
            context.namespaces.clone(),
            context.authorizer.clone(),
            dry_runner,
            instances,
        ))
        .subresources(
            oam::GROUP,
            "applicationconfigurations",
            Rendered { kind: CONFIGURATION, previews: previews.clone() },
        )
        .subresources(oam::GROUP, "applications", Rendered { kind: APPLICATION, previews })
        .views(catalog.permanent_views());

    let progress = context.cluster.clone().map(|client| Progress::start(context, client, lease_namespace));
    if let Some(progress) = progress.clone() {
        extensions = extensions.status_preparer(progress);
    }
    if let Some(guard) = guard.clone() {
        let store = context.store.clone();
        context.spawn(guard.clone().run(store.clone()));
        extensions = extensions.request_guard(guard.clone()).after_drain(async move { guard.finish(&store).await });
    }
    let installer = BuiltInInstaller { built_ins, store: context.store.clone(), guard };
    Ok(extensions.post_start_hook(move |server| post_start(server, installer, catalog, grant_state, progress)))
}

/// Tries to install the built-ins and then to publish the catalog, so that a ready server's catalog lists them.
async fn post_start(
    server: PostStartContext,
    installer: BuiltInInstaller,
    catalog: Catalog,
    grant: Option<GrantState>,
    progress: Option<Progress>,
) {
    let install_tried = CancellationToken::new();
    server.spawn_until_draining(installer.run(server.clone(), install_tried.clone()));
    install_tried.cancelled().await;

    let publish_tried = CancellationToken::new();
    server.spawn(catalog.follow(server.views(), publish_tried.clone()));
    publish_tried.cancelled().await;

    if let Some(grant) = grant {
        grant.settled().await;
    }
    if let Some(progress) = progress {
        progress.settled().await;
        server.spawn_until_draining(progress.end_abandoned_waits(server.clone()));
    }
    server.spawn(super::memory::return_freed());
}

struct BuiltInInstaller {
    built_ins: Vec<Value>,
    store: Store,
    guard: Option<Guard>,
}

impl BuiltInInstaller {
    /// Installs the built-ins in the first store, and again in each store that replaces it.
    async fn run(self, server: PostStartContext, tried: CancellationToken) {
        let install = || cross_checks::install(self.built_ins.clone(), &server, &tried);
        let Some(guard) = &self.guard else { return install().await };
        let mut served_store = guard.served_store();
        install().await;
        while served_store.changed().await.is_ok() {
            // The guard announces a store just before the cache is filled from it, so this waits for the cache.
            let _ = self.store.snapshot(Freshness::Latest).await;
            install().await;
        }
    }
}
