//! Accepting connections, and draining them at shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{self, DRAIN_TIMEOUT, Ending};
use super::pipeline::Pipeline;

const MAX_CONNECTIONS: usize = 10_000;
/// The pause after a failed accept, which gives file descriptors time to be closed.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const CUT_OFF_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Connections {
    open: TaskTracker,
    /// The requests that have a task of their own.
    requests: TaskTracker,
    draining: CancellationToken,
    cut_off: CancellationToken,
}

impl Connections {
    pub fn new(draining: &CancellationToken) -> Self {
        Connections {
            open: TaskTracker::new(),
            requests: TaskTracker::new(),
            draining: draining.child_token(),
            cut_off: CancellationToken::new(),
        }
    }

    /// Serves until `draining` is cancelled, then lets requests in progress finish.
    pub async fn serve(&self, listener: TcpListener, acceptor: TlsAcceptor, pipeline: Arc<Pipeline>) {
        while let Some(accepted) = self.draining.run_until_cancelled(listener.accept()).await {
            match accepted.map(|(stream, peer)| (stream, in_own_family(peer))) {
                Ok((_, address)) if self.open.len() >= MAX_CONNECTIONS => {
                    tracing::warn!(peer = %address, "refusing a connection: {MAX_CONNECTIONS} are open");
                }
                Ok((stream, address)) => {
                    let ending = Ending { draining: self.draining.child_token(), cut_off: self.cut_off.clone() };
                    let acceptor = acceptor.clone();
                    let pipeline = pipeline.clone();
                    let requests = self.requests.clone();
                    self.open.spawn(connection::serve(stream, address, acceptor, pipeline, requests, ending));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY).await;
                }
            }
        }
        drop(listener);
        self.open.close();
        if timeout(DRAIN_TIMEOUT, self.open.wait()).await.is_err() {
            tracing::warn!(connections = self.open.len(), "closing connections that did not finish in time");
        }
    }

    /// Closes the remaining connections, and gives each unfinished request a moment to write its log line.
    pub async fn cut_off(self) {
        self.cut_off.cancel();
        self.draining.cancel();
        let ended = async {
            for tasks in [self.open, self.requests] {
                tasks.close();
                tasks.wait().await;
            }
        };
        let _ = timeout(CUT_OFF_TIMEOUT, ended).await;
    }
}

/// A socket that takes both families reports the IPv4 peer `10.0.0.1` as `::ffff:10.0.0.1`.
fn in_own_family(mut peer: SocketAddr) -> SocketAddr {
    peer.set_ip(peer.ip().to_canonical());
    peer
}
