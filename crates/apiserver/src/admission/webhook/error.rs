//! The ways in which a call to a webhook fails. The messages follow kube-apiserver's.

use std::sync::Arc;

use http::uri::InvalidUri;
use http::{StatusCode, Uri};
use machinery::cause::root_cause;

use crate::BoxError;

/// A failure that the webhook's `failurePolicy` acts on.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("could not create admission objects: webhook does not accept known AdmissionReview versions (v1, v1beta1)")]
    NoKnownVersion,
    #[error("could not create admission objects: {0}")]
    Encode(serde_json::Error),
    #[error("could not get REST client: {0}")]
    Config(#[from] ConfigError),
    #[error("failed to call webhook: Post \"{url}\": {error}")]
    Post { url: Box<Uri>, error: PostError },
    #[error("failed to call webhook: the reply is not an AdmissionReview in JSON (column {column})")]
    NotJson { column: usize },
    #[error("received invalid webhook response: {0}")]
    InvalidResponse(#[from] InvalidResponse),
    #[error("received undecodable patch in webhook response")]
    UndecodablePatch,
    #[error("unsupported patch type {0:?}")]
    UnsupportedPatchType(String),
    #[error("{0}")]
    PatchTooLarge(String),
}

/// Why no client can be made from a webhook's `clientConfig`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("the webhook has neither a URL nor a Service")]
    NoAddress,
    #[error("bad URL: {0}")]
    BadUrl(Arc<InvalidUri>),
    #[error("unable to load root certificates: {0} has none")]
    NoRootCertificates(&'static str),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum PostError {
    #[error(transparent)]
    Request(#[from] http::Error),
    /// The request could not be sent.
    #[error("{}", root_cause(&**.0))]
    Transport(Box<hyper_util::client::legacy::Error>),
    #[error("the webhook answered {0}")]
    Status(StatusCode),
    #[error("cannot read the reply: {}", root_cause(&**.0))]
    Body(BoxError),
    #[error("context deadline exceeded")]
    Timeout,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidResponse {
    #[error("webhook response was absent")]
    Absent,
    #[error("expected response.uid={expected:?}, got {found:?}")]
    WrongUid { expected: String, found: String },
    #[error("expected webhook response of {expected}, Kind=AdmissionReview, got {api_version}, Kind={kind}")]
    WrongType { expected: &'static str, api_version: String, kind: String },
    #[error("webhook returned response.patch but not response.patchType")]
    PatchWithoutType,
    #[error("webhook returned response.patchType but not response.patch")]
    TypeWithoutPatch,
    #[error("validating webhook may not return response.patch")]
    PatchNotAllowed,
    #[error("validating webhook may not return response.patchType")]
    PatchTypeNotAllowed,
}
