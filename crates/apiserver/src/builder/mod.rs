//! [`Server`]: the builder that puts the layers together, runs them and shuts them down in order.

mod config;
mod declarations;
mod environment;
mod error;
mod extensions;
mod run;
mod shutdown;

use std::net::SocketAddr;
use std::time::Duration;

use machinery::resource::Resource;
use tokio_util::sync::CancellationToken;

pub use self::config::{CertificateSource, Cluster, Mode, Standalone, Storage};
pub use self::declarations::DeclarationError;
pub use self::error::{BoxError, Error};
pub use self::extensions::{Context, Extensions, PostStartContext};
use crate::product::Product;

type MakeExtensions = Box<dyn FnOnce(&Context) -> Result<Extensions, BoxError> + Send>;

/// The configuration of an API server. Nothing is opened or started before [`Server::run`].
#[must_use]
pub struct Server {
    product: Product,
    mode: Mode,
    storage: Storage,
    resources: Vec<&'static Resource>,
    address: SocketAddr,
    shutdown_delay: Duration,
    stop: Option<CancellationToken>,
    metrics: prometheus::Registry,
    make_extensions: MakeExtensions,
}

impl Server {
    /// Configures a server that has no resources yet.
    pub fn new(product: Product, mode: Mode, storage: Storage) -> Self {
        Server {
            product,
            address: mode.default_address(),
            mode,
            storage,
            resources: Vec::new(),
            shutdown_delay: Duration::ZERO,
            stop: None,
            metrics: prometheus::Registry::new(),
            make_extensions: Box::new(|_| Ok(Extensions::default())),
        }
    }

    /// Adds stored resources, of any groups. Use a `static` or [`Vec::leak`] to get the `'static` lifetime.
    pub fn resources(mut self, resources: &'static [Resource]) -> Self {
        self.resources.extend(resources);
        self
    }

    /// Sets where to listen, in place of [`Mode::default_address`]. Port 0 picks a free port.
    pub fn address(mut self, address: SocketAddr) -> Self {
        self.address = address;
        self
    }

    /// Sets how long the server keeps serving with `/readyz` failing, once it is told to stop. The delay lets the
    /// cluster remove the pod from its Service's endpoints. The default is zero.
    pub fn shutdown_delay(mut self, delay: Duration) -> Self {
        self.shutdown_delay = delay;
        self
    }

    /// Makes the server shut down when `stop` is cancelled. It then leaves SIGTERM and SIGINT to the program.
    pub fn stop_on(mut self, stop: CancellationToken) -> Self {
        self.stop = Some(stop);
        self
    }

    /// Sets the registry that `/metrics` reports, so that the program can add metrics of its own.
    pub fn metrics_registry(mut self, registry: prometheus::Registry) -> Self {
        self.metrics = registry;
        self
    }

    /// Sets the function that makes the server's extensions. It is called once, when storage is open and before any
    /// request is served. If it fails, [`Server::run`] returns its error.
    pub fn extensions(mut self, make: impl FnOnce(&Context) -> Result<Extensions, BoxError> + Send + 'static) -> Self {
        self.make_extensions = Box::new(make);
        self
    }
}
