//! The HTTP client under every request to the cluster. It notices a kube-apiserver that has gone silent: one whose
//! connections stay open and deliver nothing.
//!
//! An HTTP/2 connection is pinged, as in client-go. HTTP/1.1, which some proxies insist on, has no pings. There the
//! server is asked to end each watch early, so that a long silence is a failure for every request.

mod connector;
mod pools;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use http::{Request, Response, Uri, Version};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use kube::client::{Body, ConfigExt};
use tokio::time::{Instant, timeout};
use tower::{BoxError, ServiceBuilder};

pub use self::connector::Protocol;
use self::connector::{CONNECT_TIMEOUT, Connector};
use self::pools::{Pool, Pools};
use super::ConnectError;

/// How long a reply may take to begin over HTTP/2. kube-apiserver gives up on a request after 60 s.
const REPLY_TIMEOUT: Duration = Duration::from_secs(70);
/// How long a reply may deliver nothing over HTTP/1.1. Admission webhooks can delay one by 30 s.
const HTTP1_SILENCE: Duration = Duration::from_secs(36);
/// How long a watch lasts over HTTP/1.1. The server ends it with a bookmark, so that it resumes without a list.
const HTTP1_WATCH_SECONDS: u32 = 30;
/// A caller that gives up after waiting this long casts doubt on the connection.
const SUSPICIOUS_WAIT: Duration = Duration::from_secs(1);
/// How often a request is sent while the server answers that it has not looked at it.
const MAX_SENDS: usize = 4;

#[derive(Debug, thiserror::Error)]
enum TransportError {
    #[error("no connection to the cluster was made within {} s", CONNECT_TIMEOUT.as_secs())]
    ConnectTimeout,
    #[error("the cluster sent nothing for {} s", .0.as_secs())]
    Silence(Duration),
}

type ReplyBody = StreamBody<BoxStream<'static, Result<Frame<Bytes>, BoxError>>>;

/// The client never repeats a request that may have had an effect. Each caller knows what may be sent twice.
pub fn client(config: &kube::Config, protocol: Protocol) -> Result<kube::Client, ConnectError> {
    if config.proxy_url.is_some() {
        return Err(ConnectError::Proxy);
    }
    let pools = Pools::new(Connector::new(config, protocol)?);
    let transport = Arc::new(Transport { pools, has_http2: AtomicBool::new(false) });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(move |request| transport.clone().send(request));
    Ok(kube::Client::new(service, config.default_namespace.clone()))
}

struct Transport {
    pools: Pools,
    /// Whether the latest reply came over HTTP/2.
    has_http2: AtomicBool,
}

impl Transport {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<ReplyBody>, BoxError> {
        let (mut head, body) = request.into_parts();
        let body = Full::new(body.collect_bytes().await?);
        let mut reply_timeout = REPLY_TIMEOUT;
        if !self.has_http2.load(Ordering::Relaxed) {
            reply_timeout = HTTP1_SILENCE;
            head.uri = with_short_watch(&head.uri).unwrap_or(head.uri);
        }

        let mut sends = 0;
        let (pool, response) = loop {
            let pool = self.pools.take();
            let wait = Wait::begin(&self.pools, &pool);
            let sending = pool.request(Request::from_parts(head.clone(), body.clone()));
            let outcome = timeout(reply_timeout, sending).await.map_err(|_| TransportError::Silence(reply_timeout))?;
            wait.end();
            sends += 1;
            match outcome {
                Err(error) if sends < MAX_SENDS && was_not_processed(&error) => {}
                outcome => break (pool, outcome?),
            }
        };

        let is_http2 = response.version() == Version::HTTP_2;
        self.has_http2.store(is_http2, Ordering::Relaxed);
        Ok(response.map(|body| Reply { transport: self, pool, body, is_http2 }.into_body()))
    }
}

/// The wait for a reply to begin. If it is dropped late, the caller's next try gets a new connection. Pings would
/// take too long for a caller with a short deadline, such as an access review or the renewal of a Lease.
struct Wait<'a> {
    pools: &'a Pools,
    pool: &'a Pool,
    /// The start is `None` once the wait has ended by itself.
    began: Option<Instant>,
}

impl<'a> Wait<'a> {
    fn begin(pools: &'a Pools, pool: &'a Pool) -> Self {
        Wait { pools, pool, began: Some(Instant::now()) }
    }

    fn end(mut self) {
        self.began = None;
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        if self.began.is_some_and(|began| began.elapsed() >= SUSPICIOUS_WAIT) {
            self.pools.replace_all(self.pool);
        }
    }
}

/// A reply that has begun.
struct Reply {
    transport: Arc<Transport>,
    pool: Pool,
    body: Incoming,
    is_http2: bool,
}

impl Reply {
    fn into_body(self) -> ReplyBody {
        let frames = stream::try_unfold(self, |mut reply| async move {
            let frame = reply.next_frame().await?;
            Ok(frame.map(|frame| (frame, reply)))
        });
        StreamBody::new(frames.fuse().boxed())
    }

    async fn next_frame(&mut self) -> Result<Option<Frame<Bytes>>, BoxError> {
        if self.is_http2 {
            return Ok(self.body.frame().await.transpose()?);
        }
        let Ok(frame) = timeout(HTTP1_SILENCE, self.body.frame()).await else {
            self.transport.pools.replace_all(&self.pool);
            return Err(TransportError::Silence(HTTP1_SILENCE).into());
        };
        Ok(frame.transpose()?)
    }
}

/// Limits a watch to [`HTTP1_WATCH_SECONDS`]. Returns `None` if the request is not a watch with a timeout.
fn with_short_watch(uri: &Uri) -> Option<Uri> {
    let parameters = || uri.query().unwrap_or_default().split('&');
    parameters().find(|parameter| *parameter == "watch=true")?;
    let seconds: u32 = parameters().find_map(|parameter| parameter.strip_prefix("timeoutSeconds="))?.parse().ok()?;
    let asked = format!("timeoutSeconds={seconds}");
    let shortened = format!("timeoutSeconds={}", seconds.min(HTTP1_WATCH_SECONDS));
    let query: Vec<&str> = parameters().map(|each| if each == asked { &shortened } else { each }).collect();

    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(format!("{}?{}", uri.path(), query.join("&")).parse().ok()?);
    Uri::from_parts(parts).ok()
}

/// Whether HTTP/2 guarantees that the request had no effect. kube-apiserver turns requests away like this when it
/// shuts down, and at random under `--goaway-chance`.
fn was_not_processed(error: &(dyn Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |&cause| cause.source());
    let Some(error) = causes.find_map(|cause| cause.downcast_ref::<h2::Error>()) else { return false };
    let harmless = if error.is_go_away() { h2::Reason::NO_ERROR } else { h2::Reason::REFUSED_STREAM };
    error.is_remote() && error.reason() == Some(harmless)
}
