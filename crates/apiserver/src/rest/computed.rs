//! Read-only subresources whose contents are computed from their object on each request.

use async_trait::async_trait;
use machinery::encoded::Encoded;
use machinery::status::ApiError;
use machinery::user::User;
use serde_json::Value;

use crate::fairness::RequestQuota;
use crate::registry::Warnings;

/// Answers `GET` for every subresource in one resource's
/// [`computed_subresources`](machinery::resource::Resource::computed_subresources).
#[async_trait]
pub trait ComputedSubresource: Send + Sync {
    /// Returns the whole response, which should be of the kind that the subresource declares.
    /// The client gets the `warnings` even if this fails.
    async fn get(&self, request: SubresourceRequest<'_>, warnings: &mut Warnings) -> Result<Value, ApiError>;
}

/// An authorized request for a computed subresource of an object that exists.
#[non_exhaustive]
pub struct SubresourceRequest<'a> {
    /// The name of the subresource. It is always one that the resource declares.
    pub subresource: &'static str,
    /// The API version in the request's URL, such as `v1`.
    pub version: &'static str,
    /// The object in its storage version, which may differ from `version`.
    pub object: &'a Encoded,
    /// The user whom the request acts as.
    pub user: &'a User,
    /// The request's share of CPU and memory. Acquire a CPU permit from it before a long computation.
    pub quota: &'a RequestQuota,
}
