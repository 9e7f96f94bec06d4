//! Converts storage errors to API errors. None becomes a 404, because the garbage collector and namespace cleanup would
//! take the object for deleted.

use http::StatusCode;
use machinery::status::ApiError;

use crate::storage::Error;

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(cause) => {
                tracing::error!(cause = cause.to_string(), "storage is unavailable");
                ApiError::unavailable("storage is unavailable")
            }
            Error::UnknownOutcome(cause) => {
                tracing::error!(cause = cause.to_string(), "a write was not acknowledged by storage");
                ApiError::timeout("storage did not answer, so the write may or may not have been stored")
            }
            Error::NotLoaded => ApiError::unavailable("storage is (re)initializing").retry_after(1),
            Error::Expired { requested, oldest } => {
                ApiError::expired(format!("too old resource version: {requested} ({oldest})"))
            }
            Error::TooNew { requested, current } => {
                ApiError::timeout(format!("Too large resource version: {requested}, current: {current}"))
                    .with_cause("ResourceVersionTooLarge", "Too large resource version", "")
                    .retry_after(1)
            }
            Error::TooLarge => ApiError::too_large("the object is larger than storage accepts"),
            Error::Full => ApiError::new(StatusCode::INSUFFICIENT_STORAGE, "InternalError", "storage is full"),
            Error::Undecodable { key } => ApiError::internal(format!("the stored value of {key:?} cannot be decoded")),
        }
    }
}
