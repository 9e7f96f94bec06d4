//! The failures of the embedded store.

use tokio::task::JoinError;

use crate::storage::backend::BackendError;

/// Why the embedded store did not serve a call.
#[derive(Debug, thiserror::Error)]
pub enum EmbeddedError {
    #[error("the embedded store: too busy")]
    Busy,
    #[error("the embedded store: stopped")]
    Stopped,
    #[error("the embedded store did not answer")]
    Unanswered,
    #[error("the embedded store: {0}")]
    Database(#[from] redb::Error),
    /// The thread that reads a page ended without a result.
    #[error("the embedded store: {0}")]
    Scan(#[from] JoinError),
    /// A commit failed, and the file does not show that it was undone.
    #[error(transparent)]
    Commit(redb::Error),
}

/// The error for a call that the embedded store could not serve, and that wrote nothing.
pub fn unavailable(error: impl Into<EmbeddedError>) -> BackendError {
    BackendError::Unavailable(error.into().into())
}
