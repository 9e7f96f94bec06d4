//! `/watch`, which joins several watches in one stream. A browser opens only six HTTP/1.1 connections to a host.

use std::io;

use bytes::Bytes;
use futures::future::{join_all, ready};
use futures::stream::{self, Stream, StreamExt, TryStreamExt};
use http::Method;
use kube::client::Body;
use machinery::status::ApiError;
use serde::Deserialize;

use super::callers::Caller;
use super::forward::{self, STREAM_LIFETIME};
use super::replies::{self, Response};
use super::requests::{self, Query, Request};
use super::{Console, allowlist};

const MAX_PATHS: usize = 4;
const MAX_EVENT_BYTES: usize = 8 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Watches {
    paths: Vec<String>,
}

fn request_for(target: &str) -> Result<http::Request<Body>, ApiError> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let path = path.trim_start_matches('/').strip_prefix("cluster/");
    let path = path.ok_or_else(|| ApiError::bad_request("each path must begin with cluster/"))?;
    let mut query = Query::parse(query);
    query.set("watch", true);
    query.set("allowWatchBookmarks", true);
    query.set("timeoutSeconds", STREAM_LIFETIME.as_secs());
    let allowed = allowlist::check(&Method::GET, path, query)?;
    http::Request::get(allowed.path).body(Body::empty()).map_err(ApiError::bad_request)
}

/// Adds the field `source` to each event of one watch.
struct Labeller {
    source: usize,
    /// The beginning of an event whose end has not arrived yet.
    partial: Vec<u8>,
}

impl Labeller {
    /// Returns the lines of the events that a chunk completes.
    fn push(&mut self, chunk: &[u8]) -> io::Result<Bytes> {
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend_from_slice(piece);
            if self.partial.len() > MAX_EVENT_BYTES {
                return Err(io::Error::other("an event is too large"));
            } else if piece.ends_with(b"\n") {
                let event = std::mem::take(&mut self.partial);
                let fields = event.strip_prefix(b"{").ok_or_else(|| io::Error::other("an event is not an object"))?;
                lines.extend_from_slice(format!("{{\"source\":{},", self.source).as_bytes());
                lines.extend_from_slice(fields);
            }
        }
        Ok(lines.into())
    }
}

/// Joins the watches until one of them ends.
fn join(bodies: Vec<Body>) -> impl Stream<Item = io::Result<Bytes>> + Send + 'static {
    let watches = bodies.into_iter().enumerate().map(|(source, body)| {
        let mut labeller = Labeller { source, partial: Vec::new() };
        let lines = forward::chunks(body).and_then(move |chunk| ready(labeller.push(&chunk)));
        lines.map(Some).chain(stream::iter([None])).boxed()
    });
    stream::select_all(watches).scan((), |(), lines| ready(lines)).try_filter(|lines| ready(!lines.is_empty()))
}

impl Console {
    pub(super) async fn watch(&self, caller: Caller, request: Request) -> Result<Response, ApiError> {
        let slot = self.limits.streams.take(&caller.name)?;
        let Watches { paths } = requests::decode(&requests::body(request).await?)?;
        if !(1..=MAX_PATHS).contains(&paths.len()) {
            return Err(ApiError::bad_request(format_args!("there must be between 1 and {MAX_PATHS} paths")));
        }
        let mut sending = Vec::new();
        for path in &paths {
            sending.push(forward::send(&caller, request_for(path)?));
        }
        let mut bodies = Vec::new();
        for reply in join_all(sending).await {
            let reply = reply?;
            if !reply.status().is_success() {
                return forward::refusal(reply).await;
            }
            bodies.push(reply.into_body());
        }
        Ok(replies::stream("application/x-ndjson", self.bounded(join(bodies), slot)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_passed_on_once_it_is_whole() {
        let mut labeller = Labeller { source: 2, partial: Vec::new() };
        assert_eq!(labeller.push(b"{\"a\":1}\n{\"b\"").unwrap(), "{\"source\":2,\"a\":1}\n");
        assert_eq!(labeller.push(b":2}\n").unwrap(), "{\"source\":2,\"b\":2}\n");
        assert!(labeller.push(&vec![b'{'; MAX_EVENT_BYTES + 1]).is_err());
    }

    #[test]
    fn only_oam_kinds_are_watched() {
        assert!(request_for("cluster/apis/core.oam.dev/v1beta1/applications?resourceVersion=1").is_ok());
        for path in ["cluster/api/v1/secrets?watch=false", "cluster/api/v1/pods", "cluster/apis", "api/v1/secrets"] {
            assert!(request_for(path).is_err(), "{path}");
        }
    }
}
