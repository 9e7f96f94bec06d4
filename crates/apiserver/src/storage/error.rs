//! How storage fails.

use std::path::PathBuf;
use std::time::Duration;

use machinery::encoded::{Key, Revision};

use super::backend::BackendError;
use super::layout::FORMAT;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Nothing was written.
    #[error("storage is unavailable: {0}")]
    Unavailable(String),
    /// The write may have committed, and may still do so.
    #[error("the outcome of the write is unknown: {0}")]
    UnknownOutcome(String),
    #[error("the cache is being filled")]
    NotLoaded,
    #[error("revision {requested} is outside the history, which starts at {oldest}")]
    Expired { requested: Revision, oldest: Revision },
    #[error("revision {requested} is ahead of the current one, {current}")]
    TooNew { requested: Revision, current: Revision },
    #[error("the object is too large to store")]
    TooLarge,
    /// etcd may report this of the write that crossed its quota even though it committed.
    #[error("storage is full")]
    Full,
    #[error("the stored value of {key} cannot be decoded")]
    Undecodable { key: Key },
}

impl Error {
    pub(super) fn no_answer(limit: Duration) -> Self {
        Error::Unavailable(format!("no answer within {limit:?}"))
    }

    pub(super) fn stopped() -> Self {
        Error::Unavailable("the store has stopped".to_owned())
    }
}

impl From<BackendError> for Error {
    fn from(error: BackendError) -> Self {
        match error {
            BackendError::Unavailable(why) => Error::Unavailable(why),
            BackendError::UnknownOutcome(why) => Error::UnknownOutcome(why),
            BackendError::OutOfHistory => Error::Unavailable(error.to_string()),
            BackendError::TooLarge => Error::TooLarge,
            BackendError::Full => Error::Full,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the storage prefix must name a folder, such as /oam")]
    EmptyPrefix,
    #[error("no etcd endpoint was given")]
    NoEndpoints,
    #[error("cannot use the etcd endpoint {endpoint:?}: {why}")]
    Endpoint { endpoint: String, why: String },
    #[error("an etcd client certificate and its key must be given together")]
    IncompleteIdentity,
    #[error("cannot use {}: {why}", path.display())]
    File { path: PathBuf, why: String },
    #[error("the data directory {} is in use by another process", path.display())]
    Locked { path: PathBuf },
    #[error("the stored data has format {found}, and this build knows only format {FORMAT}: run a newer release")]
    NewerFormat { found: String },
    #[error("nothing has been stored there under {prefix:?}; check --etcd-servers, --etcd-prefix and --data-dir")]
    NoStore { prefix: String },
    #[error(transparent)]
    Unavailable(#[from] Error),
    #[error("cannot register the storage metrics: {0}")]
    Metrics(#[from] prometheus::Error),
}

impl OpenError {
    pub(super) fn file(path: impl Into<PathBuf>, why: impl ToString) -> Self {
        OpenError::File { path: path.into(), why: why.to_string() }
    }
}
