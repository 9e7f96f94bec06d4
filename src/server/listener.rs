//! Accepting connections, and draining them at shutdown.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{self, DRAIN_TIMEOUT};
use super::pipeline::Pipeline;

const MAX_CONNECTIONS: usize = 10_000;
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
                connections.spawn(connection::serve(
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
