//! Building HTTP responses.

use std::collections::HashSet;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use aws_lc_rs::digest::{self, Digest};
use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH, RETRY_AFTER, WARNING};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, SizeHint};
use machinery::decode::stored_json;
use machinery::status::ApiError;
use serde_json::Value;

use super::negotiate::Syntax;

/// Proxies drop a reply whose headers are too large, which would hide that a write was stored.
const MAX_WARNING_BYTES: usize = 4 << 10;
const MAX_WARNING_CHARS: usize = 1 << 10;
/// The most YAML that is written for one object. Indentation can make YAML a hundred times as long as JSON.
const MAX_YAML_BYTES: usize = 4 << 20;

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;
pub(crate) type Response = http::Response<Body>;

fn with_body(code: StatusCode, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn bytes(code: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    with_body(code, content_type, Full::new(body.into()).map_err(|never| match never {}).boxed_unsync())
}

pub(crate) fn text(code: StatusCode, body: impl Into<Bytes>) -> Response {
    bytes(code, "text/plain; charset=utf-8", body)
}

/// Streams a response. An error aborts it, so that the client cannot mistake a part for the whole.
pub(crate) fn stream(
    content_type: &'static str,
    chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Response {
    with_body(StatusCode::OK, content_type, StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data))).boxed_unsync())
}

/// Streams a response whose size hint tells how much of it is in memory already.
pub(crate) fn stream_after(
    content_type: &'static str,
    first: Bytes,
    rest: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Response {
    stream(content_type, rest).map(|rest| Begun { first: Some(first), rest }.boxed_unsync())
}

struct Begun {
    first: Option<Bytes>,
    rest: Body,
}

impl hyper::body::Body for Begun {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match self.first.take() {
            Some(first) => Poll::Ready(Some(Ok(Frame::data(first)))),
            None => Pin::new(&mut self.rest).poll_frame(context),
        }
    }

    fn size_hint(&self) -> SizeHint {
        let mut hint = SizeHint::new();
        hint.set_lower(self.first.as_ref().map_or(0, Bytes::len) as u64);
        hint
    }
}

/// Encodes a value as YAML, or returns `None` if that takes more than 4 MiB. JSON is valid YAML, and can be sent instead.
pub fn to_yaml(value: &Value) -> Option<String> {
    struct Bounded(String);
    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() <= MAX_YAML_BYTES { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut yaml = Bounded(String::new());
    serde_saphyr::to_fmt_writer(&mut yaml, value).ok().map(|()| yaml.0)
}

/// Replies with `json`, in the syntax that the client asked for.
pub(crate) fn document(code: StatusCode, syntax: Syntax, json: Bytes) -> Result<Response, ApiError> {
    let body = match syntax {
        Syntax::Json => json,
        Syntax::Yaml => to_yaml(&stored_json(&json).map_err(ApiError::internal)?).map_or(json, Bytes::from),
    };
    Ok(bytes(code, syntax.media_type(), body))
}

pub(crate) fn error(error: &ApiError) -> Response {
    error_in(error, Syntax::Json)
}

pub(crate) fn error_in(error: &ApiError, syntax: Syntax) -> Response {
    let status = error.to_status();
    let mut response = match (syntax == Syntax::Yaml).then(|| to_yaml(&status)) {
        Some(Some(yaml)) => bytes(error.code, syntax.media_type(), yaml),
        _ => bytes(error.code, "application/json", status.to_string()),
    };
    if let Some(seconds) = error.details.as_ref().and_then(|details| details.retry_after_seconds) {
        response.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    response
}

pub(crate) fn add_warnings(response: &mut Response, warnings: &[String]) {
    let mut seen = HashSet::new();
    let mut total_bytes = 0;
    for (index, warning) in warnings.iter().enumerate().filter(|(_, warning)| seen.insert(warning.as_str())) {
        let is_last = total_bytes > MAX_WARNING_BYTES;
        let header = match is_last {
            true => warning_header(&format!("{} more warnings are not shown", warnings.len() - index)),
            false => warning_header(warning),
        };
        total_bytes += header.len();
        response.headers_mut().extend(HeaderValue::try_from(header).ok().map(|value| (WARNING, value)));
        if is_last {
            break;
        }
    }
}

fn warning_header(warning: &str) -> String {
    let mut header = String::from("299 - \"");
    for character in warning.chars().take(MAX_WARNING_CHARS) {
        if matches!(character, '"' | '\\') {
            header.push('\\');
        }
        header.push(if character.is_control() { ' ' } else { character });
    }
    header + "\""
}

/// A document that is encoded ahead of its requests. Its hash is the same on every replica.
#[derive(Clone)]
pub(crate) struct Fixed {
    pub body: Bytes,
    pub hash: String,
}

impl Fixed {
    pub fn new(body: impl Into<Bytes>) -> Self {
        let body = body.into();
        Fixed { hash: hexadecimal(digest::digest(&digest::SHA256, &body)), body }
    }

    pub fn reply(&self, content_type: &'static str, request: &HeaderMap) -> Response {
        unless_held(&self.hash, content_type, request, || bytes(StatusCode::OK, content_type, self.body.clone()))
    }
}

pub(crate) fn hexadecimal(digest: Digest) -> String {
    digest.as_ref().iter().map(|byte| format!("{byte:02X}")).collect()
}

/// Answers 304 to a client that already has the document with this hash.
pub(crate) fn unless_held(
    hash: &str,
    content_type: &'static str,
    request: &HeaderMap,
    whole: impl FnOnce() -> Response,
) -> Response {
    let etag = format!("\"{hash}\"");
    let mut response = match request.get(IF_NONE_MATCH) {
        Some(held) if *held == *etag => bytes(StatusCode::NOT_MODIFIED, content_type, Bytes::new()),
        _ => whole(),
    };
    response.headers_mut().extend(HeaderValue::try_from(etag).ok().map(|value| (ETAG, value)));
    response.headers_mut().insert(http::header::VARY, HeaderValue::from_static("Accept"));
    response
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn warnings_are_escaped_merged_and_bounded() {
        let mut warnings = vec!["a \"b\"\r\nX: y".to_owned(); 2];
        warnings.extend((0..1000).map(|index| format!("unknown field {index}")));
        let mut response = text(StatusCode::OK, "");
        add_warnings(&mut response, &warnings);
        let sent: Vec<&str> = response.headers().get_all(WARNING).iter().map(|value| value.to_str().unwrap()).collect();
        assert_eq!(sent[..2], [r#"299 - "a \"b\"  X: y""#, r#"299 - "unknown field 0""#]);
        assert!(sent.concat().len() < 4200);
        assert_eq!(*sent.last().unwrap(), format!("299 - \"{} more warnings are not shown\"", 1002 - sent.len()));
    }

    #[test]
    fn yaml_that_indentation_would_blow_up_is_not_written() {
        let deep = (0..90).fold(json!(vec![0; 30_000]), |inner, _| json!({"a": inner}));
        assert_eq!(to_yaml(&deep), None);
    }

    #[test]
    fn yaml_replies_read_back_as_they_were() {
        let strings = ["Y", "n", "on", "0755", "1_000", "1e3", "0x1F", "~", "", " a", "a: b", "a\n b\n\n", "<<", "12"];
        let value = json!({"list": strings, "y": 0.5, "<<": {"on": {}}, "none": [], "long": "word ".repeat(60)});
        assert_eq!(machinery::decode::yaml(to_yaml(&value).unwrap().as_bytes()).unwrap().value, value);
    }
}
