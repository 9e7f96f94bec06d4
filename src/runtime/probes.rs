//! `/healthz`, `/readyz` and `/metrics`, over plain HTTP. They name no object.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus::{Registry, TextEncoder};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use crate::rest::reply::{self, Response};

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

fn answer(path: &str, registry: &Registry, is_ready: bool) -> Response {
    match path {
        "/readyz" if !is_ready => reply::text(StatusCode::SERVICE_UNAVAILABLE, "the cluster has not been reached yet"),
        "/healthz" | "/readyz" => reply::text(StatusCode::OK, "ok"),
        "/metrics" => reply::bytes(
            StatusCode::OK,
            prometheus::TEXT_FORMAT,
            TextEncoder.encode_to_string(&registry.gather()).unwrap_or_default(),
        ),
        _ => reply::text(StatusCode::NOT_FOUND, "not found"),
    }
}

pub async fn serve(listener: TcpListener, registry: Registry, is_ready: Arc<AtomicBool>) {
    let connections = TaskTracker::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) if connections.len() < MAX_CONNECTIONS => {
                let (registry, is_ready) = (registry.clone(), is_ready.clone());
                let service = service_fn(move |request| {
                    std::future::ready(Ok::<_, Infallible>(answer(
                        request.uri().path(),
                        &registry,
                        is_ready.load(Relaxed),
                    )))
                });
                let serving = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
                connections.spawn(timeout(CONNECTION_TIMEOUT, serving));
            }
            _ => sleep(ACCEPT_RETRY).await,
        }
    }
}
