//! `/healthz`, `/readyz` and `/metrics`, over plain HTTP. They need no authentication, because they name no object.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus::{Registry, TextEncoder};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

fn answer(path: &str, registry: &Registry, is_ready: bool) -> Response<String> {
    match path {
        "/readyz" if !is_ready => {
            response(StatusCode::SERVICE_UNAVAILABLE, PLAIN_TEXT, "the cluster has not been reached yet")
        }
        "/healthz" | "/readyz" => response(StatusCode::OK, PLAIN_TEXT, "ok"),
        "/metrics" => {
            let metrics = TextEncoder.encode_to_string(&registry.gather()).unwrap_or_default();
            response(StatusCode::OK, prometheus::TEXT_FORMAT, metrics)
        }
        _ => response(StatusCode::NOT_FOUND, PLAIN_TEXT, "not found"),
    }
}

fn response(status: StatusCode, content_type: &'static str, body: impl Into<String>) -> Response<String> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub async fn serve(listener: TcpListener, registry: Registry, is_ready: Arc<AtomicBool>) {
    let connections = TaskTracker::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) if connections.len() < MAX_CONNECTIONS => {
                let registry = registry.clone();
                let is_ready = is_ready.clone();
                let service = service_fn(move |request| {
                    let response = answer(request.uri().path(), &registry, is_ready.load(Relaxed));
                    std::future::ready(Ok::<_, Infallible>(response))
                });
                let serving = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
                connections.spawn(timeout(CONNECTION_TIMEOUT, serving));
            }
            _ => sleep(ACCEPT_RETRY).await,
        }
    }
}
