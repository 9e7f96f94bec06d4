//! A port for a `tcpSocket` readiness probe.

use std::net::SocketAddr;
use std::time::Duration;

use apiserver::bind;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Accepts connections only while the process is ready, and closes them unread.
pub struct Readiness {
    address: SocketAddr,
    accepting: Option<AbortOnDropHandle<()>>,
}

impl Readiness {
    pub fn new(address: SocketAddr) -> Self {
        Readiness { address, accepting: None }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.accepting.is_some()
    }

    /// Opens or closes the port. If it cannot be opened, the process stays unready until a later call succeeds.
    pub(super) fn set(&mut self, is_ready: bool) {
        if !is_ready {
            self.accepting = None;
        } else if self.accepting.is_none() {
            match bind(self.address) {
                Ok(listener) => self.accepting = Some(AbortOnDropHandle::new(tokio::spawn(accept(listener)))),
                Err(error) => tracing::error!(%error, address = %self.address, "cannot listen for readiness probes"),
            }
        }
    }
}

async fn accept(listener: TcpListener) {
    loop {
        if listener.accept().await.is_err() {
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
    }
}
