//! Requests about objects of any kind, as plain JSON.

use std::str::Utf8Error;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE, WARNING};
use kube::core::Status;
use machinery::cause::root_cause;
use machinery::decode::stored_json;
use machinery::user::User;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

pub const JSON: &str = "application/json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const APPLY_PATCH: &str = "application/apply-patch+yaml";
/// With this media type, a list holds only the metadata of its items, if the server can do that.
pub const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Escapes a path segment or a query value. Kubernetes allows almost any character in the names of some kinds.
pub fn escaped(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    // A proxy may read these two as steps through the path.
    let escaped = if matches!(text, "." | "..") { NON_ALPHANUMERIC } else { ESCAPED };
    utf8_percent_encode(text, escaped).to_string()
}

/// Returns the path of a collection. An empty namespace stands for all namespaces, or for a cluster-scoped kind.
pub fn collection_path(api_version: &str, namespace: &str, plural: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    match namespace {
        "" => format!("/{root}/{api_version}/{plural}"),
        _ => format!("/{root}/{api_version}/namespaces/{}/{plural}", escaped(namespace)),
    }
}

pub fn object_path(api_version: &str, namespace: &str, plural: &str, name: &str) -> String {
    format!("{}/{}", collection_path(api_version, namespace, plural), escaped(name))
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum RequestError {
    #[error("{message}")]
    Refused { code: u16, message: String, causes: Vec<Cause> },
    #[error("no answer came within {0:?}")]
    Timeout(Duration),
    #[error("{}", root_cause(&**.0))]
    Unreachable(Arc<kube::Error>),
    #[error("cannot make the request: {0}")]
    BadRequest(Arc<http::Error>),
    #[error("the answer is not JSON: {0}")]
    NotJson(Arc<serde_json::Error>),
    #[error("the answer is not JSON: {0}")]
    NotText(Utf8Error),
}

/// One of the reasons that the cluster gives for a refusal.
#[derive(Clone, Debug)]
pub struct Cause {
    pub field: String,
    pub message: String,
}

impl RequestError {
    /// Returns the HTTP status code, if the cluster has refused the request.
    pub fn code(&self) -> Option<u16> {
        match self {
            RequestError::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn causes(&self) -> &[Cause] {
        match self {
            RequestError::Refused { causes, .. } => causes,
            _ => &[],
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether the client may not act as the user that it named.
    pub fn is_impersonation_refused(&self) -> bool {
        self.code() == Some(403) && self.to_string().contains("cannot impersonate")
    }

    /// Whether the same request may well succeed in a moment, or its object is gone.
    pub fn is_transient(&self) -> bool {
        matches!(self.code(), None | Some(404 | 409 | 429 | 502..=504))
    }

    fn of_refusal(code: u16, body: &[u8]) -> Self {
        // A proxy, or a path that nothing serves, answers in plain text.
        let Ok(status) = serde_json::from_slice::<Status>(body) else {
            let message = String::from_utf8_lossy(body).trim().to_owned();
            return RequestError::Refused { code, message, causes: Vec::new() };
        };
        let causes = status.details.into_iter().flat_map(|details| details.causes);
        let causes = causes.map(|cause| Cause { field: cause.field, message: cause.message }).collect();
        RequestError::Refused { code, message: status.message, causes }
    }
}

pub struct Request<'a> {
    pub method: Method,
    /// The path includes the query.
    pub path: &'a str,
    /// The media type is that of the body if there is one, and otherwise that of the answer.
    pub media_type: &'a str,
    pub body: Option<&'a Value>,
    pub impersonated: Option<&'a User>,
}

pub struct Reply {
    pub body: String,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn json(&self) -> Result<Value, RequestError> {
        stored_json(self.body.as_bytes()).map_err(|error| RequestError::NotJson(error.into()))
    }
}

/// A client that sends each request once, and gives up on it after a timeout.
#[derive(Clone)]
pub struct JsonClient {
    client: kube::Client,
    timeout: Duration,
}

impl JsonClient {
    pub fn new(client: kube::Client, timeout: Duration) -> Self {
        JsonClient { client, timeout }
    }

    pub fn kube_client(&self) -> kube::Client {
        self.client.clone()
    }

    pub async fn send(&self, request: Request<'_>) -> Result<Reply, RequestError> {
        let media_header = if request.body.is_some() { CONTENT_TYPE } else { ACCEPT };
        let mut head = http::Request::builder().method(request.method).uri(request.path);
        head = head.header(media_header, request.media_type);
        for (name, value) in request.impersonated.into_iter().flat_map(impersonation_headers) {
            head = head.header(name, value.as_bytes());
        }
        let body = request.body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        self.send_with_body(head, body).await
    }

    /// Sends a `PUT` of bytes that are not JSON.
    pub async fn upload(&self, path: &str, body: Vec<u8>) -> Result<Reply, RequestError> {
        self.send_with_body(http::Request::put(path).header(CONTENT_TYPE, "application/octet-stream"), body).await
    }

    async fn send_with_body(&self, head: http::request::Builder, body: Vec<u8>) -> Result<Reply, RequestError> {
        let request = head.body(body.into()).map_err(|error| RequestError::BadRequest(error.into()))?;
        let reply = tokio::time::timeout(self.timeout, self.exchange(request)).await;
        reply.map_err(|_| RequestError::Timeout(self.timeout))?
    }

    async fn exchange(&self, request: http::Request<kube::client::Body>) -> Result<Reply, RequestError> {
        let unreachable = |error: kube::Error| RequestError::Unreachable(error.into());
        let (head, body) = self.client.send(request).await.map_err(unreachable)?.into_parts();
        let body = body.collect_bytes().await.map_err(unreachable)?;
        if !head.status.is_success() {
            return Err(RequestError::of_refusal(head.status.as_u16(), &body));
        }
        let body = String::from_utf8(body.into()).map_err(|error| RequestError::NotText(error.utf8_error()))?;
        let warnings = head.headers.get_all(WARNING).iter().filter_map(|header| warning_text(header.as_bytes()));
        Ok(Reply { body, warnings: warnings.collect() })
    }
}

/// Reads the text of a header such as `299 - "text"`. Its quoting is a subset of JSON's.
fn warning_text(header: &[u8]) -> Option<String> {
    serde_json::from_slice(header.strip_prefix(b"299 - ")?).ok()
}

fn impersonation_headers(user: &User) -> Vec<(String, &str)> {
    let mut headers = vec![("Impersonate-User".to_owned(), user.name.as_str())];
    if !user.uid.is_empty() {
        headers.push(("Impersonate-Uid".to_owned(), &user.uid));
    }
    for group in &user.groups {
        headers.push(("Impersonate-Group".to_owned(), group));
    }
    for (key, values) in &user.extra {
        for value in values {
            headers.push((format!("Impersonate-Extra-{}", escaped(key)), value));
        }
    }
    headers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_collection() {
        let path = |name| object_path("v1", "ns", "services", name);
        assert_eq!(path("a.b/c?d"), "/api/v1/namespaces/ns/services/a.b%2Fc%3Fd");
        assert_eq!(path(".."), "/api/v1/namespaces/ns/services/%2E%2E");
    }

    #[test]
    fn a_refusal_is_read_from_a_status_or_from_plain_text() {
        let status = br#"{"code":422,"message":"bad","details":{"causes":[{"field":"spec","message":"why"}]}}"#;
        let refusal = RequestError::of_refusal(422, status);
        assert_eq!(refusal.to_string(), "bad");
        assert_eq!(refusal.causes()[0].field, "spec");

        let refusal = RequestError::of_refusal(502, b"no backend\n");
        assert_eq!(refusal.to_string(), "no backend");
        assert!(refusal.is_transient());
    }
}
