//! Reading request bodies.

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};

use super::namespace_protobuf;
use crate::machinery::decode::{self, Decoded, MAX_BODY_BYTES};
use crate::machinery::status::ApiError;
use crate::registry::resource::Resource;

pub const OBJECT_TYPES: [&str; 2] = ["application/json", "application/yaml"];
/// Strategic merge patch is left out on purpose: clients fall back only when they get a 415.
pub const PATCH_TYPES: [&str; 3] = ["application/json-patch+json", "application/merge-patch+json", APPLY];
const APPLY: &str = "application/apply-patch+yaml";

pub async fn read(body: Incoming) -> Result<Bytes, ApiError> {
    let too_large = || ApiError::too_large(format!("limit is {MAX_BODY_BYTES}"));
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(ApiError::bad_request(format!("cannot read the body: {error}"))),
    }
}

fn media_type(headers: &HeaderMap) -> String {
    let header = headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default();
    header.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn object(headers: &HeaderMap, body: &[u8], resource: &Resource) -> Result<Decoded, ApiError> {
    let decoded = match media_type(headers).as_str() {
        "" | "application/json" => decode::json(body),
        "application/yaml" => decode::yaml(body),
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

/// Clients nearly always send JSON here, which the JSON parser reads several times faster.
pub fn configuration(body: &[u8]) -> Result<Decoded, ApiError> {
    let decoded = decode::json(body).or_else(|_| decode::yaml(body));
    decoded.map_err(|error| ApiError::bad_request(format!("error decoding YAML: {error}")))
}
