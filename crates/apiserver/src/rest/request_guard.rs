//! The check that may stop a request for objects before it is routed.

use async_trait::async_trait;
use machinery::status::ApiError;

use super::request::Target;

/// A request guard: it refuses requests while storage lacks objects that the cluster knows of.
///
/// A 404 for such an object would make the garbage collector delete its dependents.
#[async_trait]
pub trait RequestGuard: Send + Sync {
    /// Fails with the 503 that a request for these objects must get, if any.
    async fn check(&self, target: &Target) -> Result<(), ApiError>;

    /// Whether any resource is refused now. If so, `/healthz` fails.
    fn is_refusing(&self) -> bool;

    /// Whether the whole store has been refused at any time since the start. If so, `/readyz` does not wait for
    /// storage or the post-start hook, so that clients can get the guard's message.
    fn has_refused_store(&self) -> bool;
}
