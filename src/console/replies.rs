//! Makes replies, and gives each the headers that restrict what a browser does with it.

use std::fmt::Display;
use std::io;

use bytes::Bytes;
use cluster::json_client::{JSON, RequestError};
use futures::{Stream, TryStreamExt};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use machinery::status::ApiError;
use serde::Serialize;

pub type Response = http::Response<UnsyncBoxBody<Bytes, io::Error>>;

pub const TEXT: &str = "text/plain; charset=utf-8";
/// The policy of everything but the pages, in case a browser should ever show such a reply as a document.
const DATA_POLICY: &str = "default-src 'none'; frame-ancestors 'none'; sandbox";
const SECURITY_HEADERS: [(&str, &str); 6] = [
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "camera=(), geolocation=(), microphone=()"),
    // With `no-referrer`, a browser may send `Origin: null` to the page's own origin.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

fn with_type(media_type: &'static str, body: UnsyncBoxBody<Bytes, io::Error>) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub fn bytes(media_type: &'static str, body: impl Into<Bytes>) -> Response {
    with_type(media_type, Full::new(body.into()).map_err(io::Error::other).boxed_unsync())
}

pub fn json(body: &impl Serialize) -> Result<Response, ApiError> {
    Ok(bytes(JSON, serde_json::to_vec(body).map_err(ApiError::internal)?))
}

pub fn stream(media_type: &'static str, chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Response {
    let mut response = with_type(media_type, StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync());
    // Without this, nginx holds the events of a watch back.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

pub fn refusal(error: &ApiError) -> Response {
    let mut response = bytes(JSON, error.to_status().to_string());
    *response.status_mut() = error.code;
    if let Some(seconds) = error.details.as_ref().and_then(|details| details.retry_after_seconds) {
        response.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    response
}

pub fn with_security_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in SECURITY_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(DATA_POLICY));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// Returns an error with the code of the cluster's refusal. Without one, the cluster has given no usable answer.
pub fn failure(code: Option<u16>, message: impl Display) -> ApiError {
    let code = code.filter(|code| *code >= 400).and_then(|code| StatusCode::from_u16(code).ok());
    let reason = match code.map(|code| code.as_u16()) {
        Some(400) => "BadRequest",
        Some(401) => "Unauthorized",
        Some(403) => "Forbidden",
        Some(404) => "NotFound",
        Some(409) => "Conflict",
        Some(410) => "Expired",
        Some(422) => "Invalid",
        _ => "",
    };
    ApiError::new(code.unwrap_or(StatusCode::BAD_GATEWAY), reason, message)
}

pub fn unanswered(why: impl Display) -> ApiError {
    failure(None, format_args!("the cluster has given no usable answer: {why}"))
}

pub fn from_cluster(error: RequestError) -> ApiError {
    let Some(code) = error.code() else { return unanswered(error) };
    let refusal = failure(Some(code), &error);
    error.causes().iter().fold(refusal, |all, cause| all.with_cause("FieldValueInvalid", &cause.message, &cause.field))
}
