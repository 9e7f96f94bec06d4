//! The check that may stop a request for objects before it is routed.

use async_trait::async_trait;
use machinery::status::ApiError;

use super::request::Target;

/// Knows when an answer from storage would deny objects that the cluster has known.
#[async_trait]
pub trait Safeguard: Send + Sync {
    /// Fails with the 503 that a request for these objects must get, if any.
    async fn check(&self, target: &Target) -> Result<(), ApiError>;

    /// Whether any resource is refused now.
    fn is_refusing(&self) -> bool;

    /// Whether the whole store has been refused at any time since the start.
    fn has_refused_store(&self) -> bool;
}
