//! Accepts connections, and ends them.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::Console;
use super::forward::STREAM_LIFETIME;
use super::peers::{Peer, Peers};

const MAX_CONNECTIONS: usize = 1000;
const MAX_STREAMS_PER_CONNECTION: u32 = 100;
/// A token from an identity provider can take several kilobytes, and so can a proxy's cookies.
const MAX_HEADER_BYTES: u32 = 64 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection takes no more requests after this time, so that one which is idle or stalled is not kept for ever.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(600);
/// The pause after a failed accept, which gives file descriptors time to be closed.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves until the console is stopped, and then gives the requests in progress a moment to finish.
pub async fn serve(console: Console, listener: TcpListener, tls: Option<TlsAcceptor>) {
    let console = Arc::new(console);
    let connections = TaskTracker::new();
    let mut peers = Peers::new(MAX_CONNECTIONS);
    while let Some(accepted) = console.stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, address)) => match peers.admit(address.ip()) {
                Some(peer) => {
                    let serving = open(console.clone(), stream, tls.clone(), peer.clone());
                    connections.spawn(peer.displaced.clone().run_until_cancelled_owned(serving));
                }
                None => tracing::warn!("refusing a connection: {MAX_CONNECTIONS} are open"),
            },
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(ACCEPT_RETRY).await;
            }
        }
    }
    drop(listener);
    connections.close();
    let _ = timeout(DRAIN_TIMEOUT, connections.wait()).await;
}

async fn open(console: Arc<Console>, stream: TcpStream, tls: Option<TlsAcceptor>, peer: Arc<Peer>) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return answer_requests(console, stream, false, peer).await };
    if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        answer_requests(console, stream, is_http2, peer).await;
    }
}

async fn answer_requests(
    console: Arc<Console>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_http2: bool,
    peer: Arc<Peer>,
) {
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES as usize);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(HEADER_TIMEOUT)
        .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION)
        .max_header_list_size(MAX_HEADER_BYTES);
    let builder = if is_http2 { builder.http2_only() } else { builder.http1_only() };
    let stop = console.stop.clone();
    let service = service_fn(move |request| {
        let (console, peer) = (console.clone(), peer.clone());
        async move { Ok::<_, Infallible>(console.answer(request, &peer).await) }
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if let Some(Ok(_)) = stop.run_until_cancelled(timeout(CONNECTION_LIFETIME, connection.as_mut())).await {
        return;
    }
    connection.as_mut().graceful_shutdown();
    let _ = timeout(STREAM_LIFETIME + HEADER_TIMEOUT, connection).await;
}
