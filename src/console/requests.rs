//! Reads the path, the query and the body of a request.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::ACCEPT_ENCODING;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use machinery::decode::{footprint, json_within};
use machinery::names::dns_label;
use machinery::status::ApiError;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

pub type Request = http::Request<Incoming>;

/// An archive is the largest body. Kubernetes takes objects of up to 3 MiB.
const MAX_BODY_BYTES: usize = packages::archive::MAX_ARCHIVE_BYTES;
/// A browser shows a refusal only once it has sent the whole body, so one that is too large is read this far.
const MAX_DISCARDED_BYTES: usize = 64 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// Decodes the segments of a path. None of them is empty or could be read as a step to another path.
pub fn segments(path: &str) -> Result<Vec<String>, ApiError> {
    let decode = |segment: &str| {
        let decoded = percent_decode_str(segment).decode_utf8().ok()?;
        let is_special = |letter: char| letter.is_control() || matches!(letter, '/' | '\\' | '%');
        let is_plain = !matches!(&*decoded, "" | "." | "..") && !decoded.contains(is_special);
        is_plain.then(|| decoded.into_owned())
    };
    let segments: Option<Vec<String>> = path.split('/').map(decode).collect();
    segments.ok_or_else(|| ApiError::bad_request("each segment of the path must be a name"))
}

/// The parameters of a request. They display in their encoded form, with the question mark if there are any.
pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn parse(text: &str) -> Self {
        Query(form_urlencoded::parse(text.as_bytes()).into_owned().collect())
    }

    pub fn of(request: &Request) -> Self {
        Query::parse(request.uri().query().unwrap_or_default())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn set(&mut self, name: &str, value: impl Display) {
        self.0.retain(|(own, _)| own != name);
        self.0.push((name.to_owned(), value.to_string()));
    }

    pub fn retain(&mut self, names: &[&str]) {
        self.0.retain(|(name, _)| names.contains(&name.as_str()));
    }

    pub fn namespace(&self) -> Result<String, ApiError> {
        namespace(self.get("namespace").unwrap_or_default()).map(str::to_owned)
    }

    pub fn is_dry_run(&self) -> Result<bool, ApiError> {
        match self.get("dryRun") {
            None => Ok(false),
            Some("All") => Ok(true),
            Some(_) => Err(ApiError::bad_request("dryRun must be All, or be left out")),
        }
    }
}

impl Display for Query {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return Ok(());
        }
        write!(out, "?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish())
    }
}

pub fn namespace(name: &str) -> Result<&str, ApiError> {
    dns_label(name).map_or(Ok(name), |rule| Err(ApiError::bad_request(format_args!("the namespace {rule}"))))
}

pub fn accepts_gzip(headers: &HeaderMap) -> bool {
    let offered = headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    offered.split(',').any(|coding| coding.trim() == "gzip")
}

pub async fn body(request: Request) -> Result<Bytes, ApiError> {
    let mut body = request.into_body();
    let read = async {
        let mut kept = Vec::new();
        let mut length = 0;
        while length <= MAX_DISCARDED_BYTES
            && let Some(frame) = body.frame().await
        {
            let data = frame.map_err(ApiError::bad_request)?.into_data().unwrap_or_default();
            length += data.len();
            if length <= MAX_BODY_BYTES {
                kept.extend_from_slice(&data);
            }
        }
        if length > MAX_BODY_BYTES {
            return Err(ApiError::too_large(format_args!("the limit is {} MiB", MAX_BODY_BYTES >> 20)));
        }
        Ok(kept.into())
    };
    tokio::time::timeout(BODY_TIMEOUT, read).await.map_err(|_| ApiError::timeout("the body has not arrived in time"))?
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    let unreadable = |why: &dyn Display| ApiError::bad_request(format_args!("the body cannot be read: {why}"));
    let decoded = json_within(body, footprint::MAX).map_err(|error| unreadable(&error))?;
    serde_json::from_value(decoded.value).map_err(|error| unreadable(&error))
}
