//! `/cluster/…`, which forwards a request to the cluster's API.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use cluster::json_client::{JSON, METADATA_LIST};
use futures::{Stream, StreamExt, TryStreamExt};
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, WARNING};
use http::{HeaderMap, HeaderName, HeaderValue};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use machinery::cause::root_cause;
use machinery::status::ApiError;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::allowlist::{self, Answer};
use super::callers::Caller;
use super::limits::Slot;
use super::replies::{self, Response, unanswered};
use super::requests::{self, Query, Request};
use super::{Console, trim};

/// No answer lasts longer, so that a token which has expired does not keep a watch.
pub const STREAM_LIFETIME: Duration = Duration::from_secs(300);
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const MAX_METADATA_BYTES: usize = 16 << 20;
const MAX_REFUSAL_BYTES: usize = 4 << 20;

fn copy_headers(names: &[HeaderName], from: &HeaderMap, to: &mut HeaderMap) {
    for name in names {
        for value in from.get_all(name) {
            to.append(name, value.clone());
        }
    }
}

/// Returns the only headers that reach the cluster. `Impersonate-*`, cookies and a proxy's headers stay behind.
fn headers_for(answer: Answer, given: &HeaderMap) -> HeaderMap {
    let mut headers = HeaderMap::new();
    match answer {
        Answer::Metadata => drop(headers.insert(ACCEPT, HeaderValue::from_static(METADATA))),
        Answer::MetadataList => drop(headers.insert(ACCEPT, HeaderValue::from_static(METADATA_LIST))),
        Answer::Whole | Answer::Stream => copy_headers(&[ACCEPT, CONTENT_TYPE], given, &mut headers),
    }
    if answer == Answer::Whole && requests::accepts_gzip(given) {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
    }
    headers
}

pub async fn send(caller: &Caller, request: http::Request<Body>) -> Result<http::Response<Body>, ApiError> {
    caller.client.send(request).await.map_err(|error| unanswered(root_cause(&error)))
}

async fn collect(body: Body, max_bytes: usize) -> Result<Bytes, ApiError> {
    Ok(Limited::new(body, max_bytes).collect().await.map_err(unanswered)?.to_bytes())
}

fn is_json(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|given| given.as_bytes().starts_with(JSON.as_bytes()))
}

/// Passes on the cluster's refusal, as a Status even if a proxy on the way has answered otherwise.
pub async fn refusal(reply: http::Response<Body>) -> Result<Response, ApiError> {
    let (head, body) = reply.into_parts();
    let body = collect(body, MAX_REFUSAL_BYTES).await?;
    if head.status.as_u16() < 400 || !is_json(&head.headers) {
        let text = String::from_utf8_lossy(&body);
        let is_readable = !head.headers.contains_key(CONTENT_ENCODING) && !text.trim().is_empty();
        let message = if is_readable { text.trim().chars().take(500).collect() } else { head.status.to_string() };
        return Err(replies::failure(Some(head.status.as_u16()), message));
    }
    let mut response = replies::bytes(JSON, body);
    *response.status_mut() = head.status;
    copy_headers(&[CONTENT_ENCODING, RETRY_AFTER, WARNING], &head.headers, response.headers_mut());
    Ok(response)
}

pub fn chunks(body: Body) -> impl Stream<Item = io::Result<Bytes>> + Send + 'static {
    body.into_data_stream().map_err(io::Error::other)
}

impl Console {
    /// Ends an answer after [`STREAM_LIFETIME`], or when the console stops. The slot stays taken until then.
    pub(super) fn bounded<S>(&self, chunks: S, slot: Slot) -> impl Stream<Item = S::Item> + use<S>
    where
        S: Stream<Item: Send> + Send + 'static,
    {
        let (sender, mut receiver) = mpsc::channel(1);
        let stop = self.stop.clone();
        // The time also has to run out while nobody reads the answer, so a task of its own does the reading.
        tokio::spawn(async move {
            let mut chunks = pin!(chunks.take_until(sender.closed()));
            let pass_on = async {
                while let Some(chunk) = chunks.next().await {
                    let _ = sender.send(chunk).await;
                }
            };
            stop.run_until_cancelled(timeout(STREAM_LIFETIME, pass_on)).await;
            drop(slot);
        });
        futures::stream::poll_fn(move |context| receiver.poll_recv(context))
    }

    pub(super) async fn forward(&self, caller: Caller, request: Request, path: &str) -> Result<Response, ApiError> {
        let method = request.method().clone();
        let allowed = allowlist::check(&method, path, Query::of(&request))?;
        let limit = if allowed.answer == Answer::Stream { &self.limits.streams } else { &self.limits.requests };
        let slot = limit.take(&caller.name)?;
        let headers = headers_for(allowed.answer, request.headers());
        let body = requests::body(request).await?;
        let head = http::Request::builder().method(method).uri(allowed.path);
        let mut request = head.body(Body::from(body)).map_err(ApiError::bad_request)?;
        *request.headers_mut() = headers;

        let reply = send(&caller, request).await?;
        if !reply.status().is_success() {
            return refusal(reply).await;
        }
        let (head, body) = reply.into_parts();
        if matches!(allowed.answer, Answer::Metadata | Answer::MetadataList) {
            let trimmed = trim::metadata_of(&collect(body, MAX_METADATA_BYTES).await?)?;
            return replies::json(&if allowed.answer == Answer::Metadata { trimmed } else { trimmed.into_list() });
        }
        // A log holds whatever its pod has written, so nothing but JSON keeps its media type.
        let media_type = if is_json(&head.headers) { JSON } else { replies::TEXT };
        let mut response = replies::stream(media_type, self.bounded(chunks(body), slot));
        *response.status_mut() = head.status;
        copy_headers(&[CONTENT_ENCODING, WARNING], &head.headers, response.headers_mut());
        Ok(response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_headers_are_forwarded() {
        let names = ["accept", "authorization", "cookie", "impersonate-user", "x-remote-user", "connection"];
        let given = HeaderMap::from_iter(names.map(|name| (HeaderName::from_static(name), "a".parse().unwrap())));
        assert_eq!(headers_for(Answer::Whole, &given), HeaderMap::from_iter([(ACCEPT, "a".parse().unwrap())]));
        assert_eq!(headers_for(Answer::Metadata, &given), HeaderMap::from_iter([(ACCEPT, METADATA.parse().unwrap())]));
    }
}
