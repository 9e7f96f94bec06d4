//! The reasons for which a call to the storage layer is not served, or has an unknown outcome.

use std::time::Duration;

use machinery::cause::Shared;
use machinery::encoded::Revision;

use super::backend::BackendError;
use super::embedded::EmbeddedError;
use super::etcd::EtcdError;

/// What lies behind [`Unavailable`](super::Error::Unavailable) or [`UnknownOutcome`](super::Error::UnknownOutcome).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// etcd could not be reached, or refused the call.
    #[error(transparent)]
    Etcd(Shared<EtcdError>),
    /// The embedded store failed.
    #[error(transparent)]
    Embedded(Shared<EmbeddedError>),
    /// The backend did not respond within this time.
    #[error("no answer within {0:?}")]
    NoAnswer(Duration),
    /// The backend did not deliver the next page of a list within this time.
    #[error("no page within {0:?}")]
    NoPage(Duration),
    /// The backend no longer has a revision that the call needs.
    #[error("{}", BackendError::OutOfHistory)]
    OutOfHistory,
    /// The backend's watch ended without an error.
    #[error("the watch ended")]
    WatchEnded,
    /// The store is shutting down.
    #[error("the store has stopped")]
    Stopped,
    /// The cache did not catch up with the backend in time.
    #[error("the cache is at revision {revision}, short of {target}")]
    CacheBehind {
        /// The revision of the cache.
        revision: Revision,
        /// The revision that the read needs.
        target: Revision,
    },
    /// The call needs the store's identity, which only a server can give it.
    #[error("the store has no identity: run this release of the server on it")]
    NoIdentity,
    /// Every attempt to replace the identity met a conflict.
    #[error("other writes keep changing the store's identity")]
    IdentityContended,
    /// Every attempt to write the record of an attachment met a conflict.
    #[error("other uploads keep changing the same attachment")]
    AttachmentContended,
    /// The identity cannot be written as JSON.
    #[error(transparent)]
    IdentityNotEncoded(Shared<serde_json::Error>),
}

impl From<EtcdError> for Cause {
    fn from(error: EtcdError) -> Self {
        Cause::Etcd(error.into())
    }
}

impl From<EmbeddedError> for Cause {
    fn from(error: EmbeddedError) -> Self {
        Cause::Embedded(error.into())
    }
}
