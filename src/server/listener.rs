//! Accepting connections, and draining them at shutdown.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::authn::Peer;
use super::pipeline::Pipeline;
use super::tls;

const MAX_CONNECTIONS: usize = 10_000;
/// All of a cluster's users share the aggregator's few connections.
const MAX_STREAMS: u32 = 1000;
const MAX_HEADER_BYTES: u32 = 1 << 20;
/// A request whose body is not being read yet holds at most one stream's window of the connection's.
const STREAM_WINDOW_BYTES: u32 = 256 << 10;
const CONNECTION_WINDOW_BYTES: u32 = 64 * STREAM_WINDOW_BYTES;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
/// Lets descriptors come free before the next accept.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves until `draining` is cancelled, then lets requests in progress finish.
pub async fn serve(listener: TcpListener, acceptor: TlsAcceptor, pipeline: Arc<Pipeline>, draining: CancellationToken) {
    let connections = TaskTracker::new();
    while let Some(accepted) = draining.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((_, address)) if connections.len() >= MAX_CONNECTIONS => {
                tracing::warn!(peer = %address, "refusing a connection: {MAX_CONNECTIONS} are open");
            }
            Ok((stream, address)) => {
                connections.spawn(connection(
                    stream,
                    address,
                    acceptor.clone(),
                    pipeline.clone(),
                    draining.child_token(),
                ));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(ACCEPT_RETRY).await;
            }
        }
    }
    drop(listener);
    connections.close();
    if timeout(DRAIN_TIMEOUT, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "closing connections that did not finish in time");
    }
}

fn protocol() -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEADER_BYTES as usize);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEADER_BYTES)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES);
    builder
}

async fn connection(
    stream: TcpStream,
    address: SocketAddr,
    acceptor: TlsAcceptor,
    pipeline: Arc<Pipeline>,
    draining: CancellationToken,
) {
    // Failing to set it costs only latency.
    let _ = stream.set_nodelay(true);
    let stream = match draining.run_until_cancelled(timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream))).await {
        Some(Ok(Ok(stream))) => stream,
        // A TCP probe connects and leaves, and is not worth a line.
        Some(Ok(Err(error))) if error.kind() == std::io::ErrorKind::InvalidData => {
            return tracing::warn!(peer = %address, error = tls::explain(&error), "TLS handshake failed");
        }
        _ => return,
    };
    let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
    let peer = Arc::new(Peer::new(address, chain));

    // Each request holds a count on `activity` until its reply is out.
    let (activity, was_used) = (Arc::new(()), AtomicBool::new(false));
    let service = hyper::service::service_fn(|request| {
        was_used.store(true, Ordering::Relaxed);
        let (pipeline, peer, activity) = (pipeline.clone(), peer.clone(), activity.clone());
        async move { Ok::<_, Infallible>(pipeline.handle(&peer, request, activity).await) }
    });
    let protocol = protocol();
    let mut serving = std::pin::pin!(protocol.serve_connection(TokioIo::new(stream), service));
    let mut idle_checks = interval_at(Instant::now() + IDLE_TIMEOUT, IDLE_TIMEOUT);
    loop {
        tokio::select! {
            _ = serving.as_mut() => return,
            () = draining.cancelled() => break,
            _ = idle_checks.tick() => {
                if !was_used.swap(false, Ordering::Relaxed) && Arc::strong_count(&activity) == 1 {
                    break;
                }
            }
        }
    }
    serving.as_mut().graceful_shutdown();
    let _ = timeout(DRAIN_TIMEOUT, serving).await;
}
