//! The errors of the storage layer.

use std::path::PathBuf;
use std::time::Duration;

use machinery::encoded::{Key, Revision};

use super::Cause;
use super::backend::BackendError;
use super::layout::FORMAT;

/// Why a read, a write or the start of a watch failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The backend did not serve the call. Nothing was written.
    #[error("storage is unavailable: {0}")]
    Unavailable(Cause),
    /// The write may have committed, and may still do so.
    #[error("the outcome of the write is unknown: {0}")]
    UnknownOutcome(Cause),
    /// The cache is being loaded, or the [`Gate`](super::Gate) has refused the store's contents.
    #[error("the cache is being filled")]
    NotLoaded,
    /// The requested revision is no longer in the history, so the client has to list again.
    #[error("revision {requested} is outside the history, which starts at {oldest}")]
    Expired {
        /// The revision that was asked for.
        requested: Revision,
        /// The oldest revision that can still be read.
        oldest: Revision,
    },
    /// The store did not reach the requested revision in time.
    #[error("revision {requested} is ahead of the current one, {current}")]
    TooNew {
        /// The revision that was asked for.
        requested: Revision,
        /// The latest revision that is known.
        current: Revision,
    },
    /// The object exceeds the backend's limit for one value.
    #[error("the object is too large to store")]
    TooLarge,
    /// The backend has no space left. etcd may report this for the write that crossed its quota even though that
    /// write committed.
    #[error("storage is full")]
    Full,
    /// The key exists, but its value is not a valid object.
    #[error("the stored value of {key} cannot be decoded")]
    Undecodable {
        /// The key of the value.
        key: Key,
    },
}

impl Error {
    pub(super) fn no_answer(limit: Duration) -> Self {
        Error::Unavailable(Cause::NoAnswer(limit))
    }

    pub(super) fn stopped() -> Self {
        Error::Unavailable(Cause::Stopped)
    }
}

impl From<BackendError> for Error {
    fn from(error: BackendError) -> Self {
        match error {
            BackendError::Unavailable(why) => Error::Unavailable(why),
            BackendError::UnknownOutcome(why) => Error::UnknownOutcome(why),
            BackendError::OutOfHistory => Error::Unavailable(Cause::OutOfHistory),
            BackendError::TooLarge => Error::TooLarge,
            BackendError::Full => Error::Full,
        }
    }
}

/// Why a store could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The key prefix is empty or only slashes.
    #[error("the storage prefix must name a folder, such as /oam")]
    EmptyPrefix,
    /// The list of etcd endpoints is empty.
    #[error("no etcd endpoint was given")]
    NoEndpoints,
    /// An etcd endpoint, or the TLS configuration for it, is invalid.
    #[error("cannot use the etcd endpoint {endpoint:?}: {why}")]
    Endpoint {
        /// The endpoint as it was configured.
        endpoint: String,
        /// What is wrong with the endpoint.
        why: EndpointError,
    },
    /// Only one of the client certificate and its key was given.
    #[error("an etcd client certificate and its key must be given together")]
    IncompleteClientCertificate,
    /// A certificate file or the embedded store's file cannot be used.
    #[error("cannot use {}: {why}", path.display())]
    File {
        /// The path of the file.
        path: PathBuf,
        /// What is wrong with the file.
        why: FileError,
    },
    /// Another process has the embedded store open.
    #[error("the data directory {} is in use by another process", path.display())]
    Locked {
        /// The path that is locked.
        path: PathBuf,
    },
    /// The store has a format that this build does not support.
    #[error("the stored data has format {found}, and this build knows only format {FORMAT}: run a newer release")]
    NewerFormat {
        /// The format that the store has.
        found: String,
    },
    /// The store is empty, and the caller did not allow creating it.
    #[error("nothing has been stored there under {prefix:?}; check --etcd-servers, --etcd-prefix and --data-dir")]
    NoStore {
        /// The key prefix that was looked at.
        prefix: String,
    },
    /// The backend failed while the format was being checked.
    #[error(transparent)]
    Unavailable(#[from] Error),
    /// The metrics registry refused one of the storage metrics.
    #[error("cannot register the storage metrics: {0}")]
    Metrics(#[from] prometheus::Error),
}

/// What is wrong with an etcd endpoint.
#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    /// The URL has a scheme other than `http` and `https`.
    #[error("the scheme must be http or https")]
    Scheme,
    /// The address is not of the form `host:port`.
    #[error("expected a host and a port")]
    Address,
    /// The endpoint uses TLS, and no CA file was given.
    #[error("TLS needs a CA file")]
    NoCaFile,
    /// The TLS library refused the key, the certificates or the host name.
    #[error("bad TLS settings: {0}")]
    Tls(Box<dyn std::error::Error + Send + Sync>),
}

/// What is wrong with a certificate file or the embedded store's file.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The operating system refused the file, or the thread that owns it.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file is not PEM, or has no certificate in it.
    #[error("it holds no PEM certificate")]
    NoCertificate,
    /// The database library cannot create or open the file.
    #[error("{0}")]
    Database(Box<dyn std::error::Error + Send + Sync>),
    /// The database library found the contents invalid.
    #[error("the store is damaged ({0}); move the file away and import a backup")]
    Damaged(Box<dyn std::error::Error + Send + Sync>),
}

impl OpenError {
    pub(super) fn file(path: impl Into<PathBuf>, why: impl Into<FileError>) -> Self {
        OpenError::File { path: path.into(), why: why.into() }
    }
}
