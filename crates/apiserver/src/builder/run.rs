//! A server's life: the order in which its parts start and stop.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::environment::Environment;
use super::extensions::PostStartHook;
use super::shutdown::{Shutdown, StopRequests};
use super::{Context, DeclarationError, Error, PostStartContext, Server, declarations};
use crate::registry::{self, CrossObjectValidator};
use crate::rest::Api;
use crate::server::{Connections, Health, Limits, Pipeline, RequestMetrics, bind};
use crate::storage::{Store, Tagger};

/// The cross-object validator of a server that was given none.
struct AllowAll;

impl CrossObjectValidator for AllowAll {}

impl Server {
    /// Serves until SIGTERM or SIGINT, or until the token of [`Server::stop_on`] is cancelled. It needs Tokio's
    /// multi-threaded runtime.
    ///
    /// The server then shuts down in this order:
    /// 1. `/readyz` fails, while requests are still served for the [shutdown delay](Server::shutdown_delay).
    /// 2. The listener closes, watches end, and requests in progress get time to finish.
    /// 3. The work of [`Extensions::after_drain`](super::Extensions::after_drain) runs.
    /// 4. Background tasks stop, and storage closes.
    ///
    /// After a second signal or any other error, it goes straight to the last step.
    pub async fn run(self) -> Result<(), Error> {
        let shutdown = Shutdown::default();
        let storage = self.storage.clone();
        let index = storage.index.unwrap_or(Tagger::NONE);
        let stop = shutdown.stopped.clone();
        let metric_prefix = self.product.short_name;
        let store =
            Store::open(storage.backend, &storage.prefix, index, storage.gate, &self.metrics, metric_prefix, stop)?;
        let result = self.serve(&store, &shutdown).await;
        shutdown.stop();
        store.closed().await;
        result
    }

    async fn serve(self, store: &Store, shutdown: &Shutdown) -> Result<(), Error> {
        let Server { product, mode, mut resources, metrics, .. } = self;
        #[cfg(target_os = "linux")]
        metrics.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let (listener, address) = listen(self.address)?;

        let environment = Environment::new(mode, product, address).await?;
        resources.extend(environment.namespace_resource());
        let admission = Arc::new(environment.admission(product, store, shutdown));
        let context = Context {
            store: store.clone(),
            cluster: environment.client(),
            namespaces: admission.namespaces(),
            authorizer: Arc::new(environment.authorizer()),
            stopped: shutdown.stopped.clone(),
        };
        let extensions = (self.make_extensions)(&context).map_err(Error::Extensions)?;
        declarations::check(&resources, &extensions)?;

        let api_service_names = declarations::api_service_names(&resources, &extensions);
        let certificate = environment.certificate(product, api_service_names, shutdown).await?;
        certificate.clone().register_metric(product.short_name, &metrics)?;
        let acceptor = certificate.acceptor().map_err(Error::certificate)?;
        let authenticator = environment.authenticator(shutdown).await?;

        let validator = extensions.validator.unwrap_or_else(|| Arc::new(AllowAll));
        let validator_of = |group: &str| extensions.group_validators.get(group).unwrap_or(&validator).clone();
        let status_preparer = extensions.status_preparer.as_ref();
        let endpoints =
            registry::endpoints(resources.into_iter(), store, &admission, validator_of, status_preparer, product.name)
                .map_err(DeclarationError::from)?;
        let draining = shutdown.draining.clone();
        let api = Api::new(product, endpoints.clone(), extensions.subresources, extensions.views, &metrics, draining)?;
        let post_start_context = PostStartContext {
            endpoints: endpoints.clone(),
            views: api.views(),
            draining: shutdown.draining.clone(),
            stopped: shutdown.stopped.clone(),
        };
        let started = CancellationToken::new();
        context.spawn(post_start(store.clone(), extensions.post_start_hook, post_start_context, started.clone()));

        let pipeline = Arc::new(Pipeline {
            product,
            authenticator,
            authorizer: context.authorizer,
            limits: Limits::new(&metrics)?,
            health: Health {
                store: store.clone(),
                guard: extensions.request_guard.clone(),
                admission,
                started: started.clone(),
                shutting_down: shutdown.announced.clone(),
            },
            guard: extensions.request_guard,
            api,
            metrics: Arc::new(RequestMetrics::new(&metrics)?),
            metrics_registry: metrics,
        });
        let connections = Connections::new(&shutdown.draining);
        let serving = async {
            // Nothing probes a standalone server's readiness, so it takes no request until it is ready.
            if let Environment::Standalone(standalone) = &environment {
                if shutdown.draining.run_until_cancelled(started.cancelled()).await.is_none() {
                    return Ok(());
                }
                standalone.finish_startup(&endpoints, shutdown).await?;
            }
            tracing::info!(%address, version = product.version, "serving");
            connections.serve(listener, acceptor, pipeline).await;
            Ok(())
        };
        let stop_requests = StopRequests::new(self.stop).map_err(Error::Signals)?;
        let result = tokio::select! {
            result = serving => result,
            error = store.failed() => Err(error.into()),
            () = shutdown.follow(stop_requests, self.shutdown_delay) => Err(Error::SecondSignal),
        };
        connections.cut_off().await;
        result?;

        if let Some(after_drain) = extensions.after_drain {
            after_drain.await;
        }
        Ok(())
    }
}

/// Returns the listener and its address, which has the chosen port if `address` had port 0.
fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let failed = |source| Error::Listen { address, source };
    let listener = bind(address).map_err(failed)?;
    let port = listener.local_addr().map_err(failed)?.port();
    Ok((listener, SocketAddr::new(address.ip(), port)))
}

/// Waits for storage, runs the hook, and then cancels `started`.
async fn post_start(store: Store, hook: Option<PostStartHook>, context: PostStartContext, started: CancellationToken) {
    store.loaded().await;
    match hook {
        Some(hook) => hook(context).await,
        // Only a hook can publish more views, so without one the permanent views are all that there are.
        None => drop(context.views.publish(&[])),
    }
    started.cancel();
}
