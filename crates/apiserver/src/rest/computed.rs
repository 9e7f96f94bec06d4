//! Subresources whose contents are computed from their object on each request.

use async_trait::async_trait;
use bytes::Bytes;
use machinery::encoded::Encoded;
use machinery::status::ApiError;
use machinery::user::User;
use serde_json::Value;

use crate::fairness::RequestQuota;
use crate::registry::{Warnings, Write};

/// Answers the requests for every subresource in one resource's
/// [`computed_subresources`](machinery::resource::Resource::computed_subresources).
#[async_trait]
pub trait ComputedSubresource: Send + Sync {
    /// Returns the whole response, which should be of the kind that the subresource declares.
    /// The client gets the `warnings` even if this fails.
    async fn get(&self, request: SubresourceRequest<'_>, warnings: &mut Warnings) -> Result<Value, ApiError>;

    /// Takes the body of a `PUT` to a subresource that declares `max_upload_bytes`, and returns the whole response.
    /// The object need not exist, and admission does not run.
    async fn put(&self, _upload: Upload<'_>, _warnings: &mut Warnings) -> Result<Value, ApiError> {
        Err(super::request::method_not_allowed())
    }
}

/// An authorized `PUT` to a subresource.
#[non_exhaustive]
pub struct Upload<'a> {
    /// The name of the subresource. It is always one that the resource declares.
    pub subresource: &'static str,
    /// The name of the object in the request's URL.
    pub name: &'a str,
    /// The request's user, namespace, quota and options, such as whether it is a dry run.
    pub write: &'a Write,
    /// The request's body.
    pub body: Bytes,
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
