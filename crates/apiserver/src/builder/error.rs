//! Why a server did not start, or did not shut down cleanly.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use machinery::status::ApiError;

use super::DeclarationError;
use crate::storage::OpenError;

/// Any error that can be sent between threads.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why [`Server::run`](super::Server::run) failed. Each message is one line for an operator.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The resources and extensions contradict each other.
    #[error(transparent)]
    Declaration(#[from] DeclarationError),
    /// Storage is misconfigured, or holds a format that this build must not touch.
    #[error(transparent)]
    Storage(#[from] OpenError),
    /// The listening socket could not be opened.
    #[error("cannot listen on {address}: {source}")]
    Listen {
        /// The configured address.
        address: SocketAddr,
        /// The operating system's error.
        source: io::Error,
    },
    /// A standalone server's folder could not be created.
    #[error("cannot create {}: {source}", path.display())]
    DataDir {
        /// The configured folder.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },
    /// There is no usable configuration for reaching the cluster.
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    /// The serving certificate, or a standalone server's credentials, could not be read or made.
    #[error(transparent)]
    Certificate(BoxError),
    /// The CAs that sign client certificates could not be read.
    #[error(transparent)]
    Authentication(BoxError),
    /// A standalone server could not create its first namespaces.
    #[error(transparent)]
    Namespaces(#[from] ApiError),
    /// A metric has an invalid name, or is already in the registry.
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    /// The handlers of SIGTERM and SIGINT could not be installed.
    #[error(transparent)]
    Signals(io::Error),
    /// The function that makes the extensions failed.
    #[error(transparent)]
    Extensions(BoxError),
    /// A second signal ended the shutdown before the requests in progress had finished.
    #[error("stopped at once by a second signal")]
    SecondSignal,
}

impl Error {
    pub(super) fn certificate(error: impl Into<BoxError>) -> Self {
        Error::Certificate(error.into())
    }

    pub(super) fn authentication(error: impl Into<BoxError>) -> Self {
        Error::Authentication(error.into())
    }
}
