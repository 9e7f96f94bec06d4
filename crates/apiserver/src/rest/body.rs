//! Reading request bodies.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use machinery::decode::{self, Decoded, MAX_BODY_BYTES, SyntaxError, footprint};
use machinery::resource::Resource;
use machinery::status::ApiError;
use tokio::time::{Instant, timeout_at};

use super::namespace_protobuf;
use crate::fairness::RequestQuota;

pub const OBJECT_TYPES: [&str; 2] = ["application/json", "application/yaml"];
/// Strategic merge patch is left out on purpose: clients fall back only when they get a 415.
pub const PATCH_TYPES: [&str; 3] = ["application/json-patch+json", "application/merge-patch+json", APPLY];
const APPLY: &str = "application/apply-patch+yaml";
const MAX_SILENCE: Duration = Duration::from_secs(10);
/// This limit is shorter than a write's deadline, so that a slow sender learns that the fault is its own.
const MAX_SENDING_TIME: Duration = Duration::from_secs(30);

/// Reads the whole body, and waits until the request has the memory to decode it as JSON.
pub async fn read(body: Incoming, quota: &RequestQuota) -> Result<Bytes, ApiError> {
    let received = read_bytes(body, MAX_BODY_BYTES, quota).await?;
    quota.reserve_memory(footprint::check(footprint::of_json(&received))?).await?;
    Ok(received)
}

/// Reads a whole body of at most `max_bytes`.
pub async fn read_bytes(mut body: Incoming, max_bytes: usize, quota: &RequestQuota) -> Result<Bytes, ApiError> {
    let mut received = Vec::new();
    let deadline = Instant::now() + MAX_SENDING_TIME;
    let too_slow = |_| {
        let why = format!("the body must arrive within {MAX_SENDING_TIME:?}, and pause for at most {MAX_SILENCE:?}");
        ApiError::new(StatusCode::REQUEST_TIMEOUT, "Timeout", why)
    };
    loop {
        if body.size_hint().lower().saturating_add(received.len() as u64) > max_bytes as u64 {
            return Err(ApiError::too_large(format!("limit is {max_bytes}")));
        }
        let next = timeout_at(deadline.min(Instant::now() + MAX_SILENCE), body.frame());
        let Some(frame) = next.await.map_err(too_slow)? else { break };
        let frame = frame.map_err(|error| ApiError::bad_request(format!("cannot read the body: {error}")))?;
        // The frame is copied, because even a one-byte frame keeps its connection's whole buffer alive.
        received.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data));
        quota.reserve_memory(received.capacity()).await?;
    }
    Ok(received.into())
}

/// Decodes YAML. The outer error means that the request cannot get the memory for that.
async fn yaml(body: &[u8], quota: &RequestQuota) -> Result<Result<Decoded, SyntaxError>, ApiError> {
    quota.reserve_memory(footprint::at_most_of_yaml(body)).await?;
    let decoded = decode::yaml(body);
    if let Ok(Decoded { value, .. }) = &decoded {
        quota.reserve_memory(footprint::check(footprint::of(value))?).await?;
    }
    Ok(decoded)
}

fn media_type(headers: &HeaderMap) -> String {
    let header = headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default();
    header.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub async fn object(
    headers: &HeaderMap,
    body: &[u8],
    resource: &Resource,
    quota: &RequestQuota,
) -> Result<Decoded, ApiError> {
    let decoded = match media_type(headers).as_str() {
        "" | "application/json" => decode::json(body),
        "application/yaml" => yaml(body, quota).await?,
        namespace_protobuf::MEDIA_TYPE if resource.group.is_empty() => return namespace_protobuf::decode(body),
        _ => return Err(ApiError::unsupported_media_type(&OBJECT_TYPES)),
    };
    decoded.map_err(|error| ApiError::bad_request(format!("the body cannot be decoded: {error}")))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PatchType {
    Json,
    Merge,
    Apply,
}

pub fn patch_type(headers: &HeaderMap, resource: &Resource) -> Result<PatchType, ApiError> {
    match media_type(headers).as_str() {
        "application/json-patch+json" => Ok(PatchType::Json),
        "application/merge-patch+json" => Ok(PatchType::Merge),
        APPLY => Ok(PatchType::Apply),
        // `kubectl apply` patches a standalone server's namespaces this way. Their labels and
        // annotations are maps, for which the two kinds of merge agree.
        "application/strategic-merge-patch+json" if resource.group.is_empty() => Ok(PatchType::Merge),
        _ => Err(ApiError::unsupported_media_type(&PATCH_TYPES)),
    }
}

/// Decodes the body of an apply. Clients nearly always send JSON, which the JSON parser reads several times faster.
pub async fn configuration(body: &[u8], quota: &RequestQuota) -> Result<Decoded, ApiError> {
    let decoded = match decode::json(body) {
        Err(_) => yaml(body, quota).await?,
        json => json,
    };
    decoded.map_err(|error| ApiError::bad_request(format!("error decoding YAML: {error}")))
}
