//! The stages of a shutdown, and what begins one.

use std::io;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// One token for each stage of shutdown. They are cancelled in this order.
#[derive(Default)]
pub struct Shutdown {
    /// `/readyz` fails, but requests are still served.
    pub announced: CancellationToken,
    /// The server takes no new request and ends its watches. Requests in progress may finish.
    pub draining: CancellationToken,
    /// Storage and the other background tasks stop.
    pub stopped: CancellationToken,
}

/// What tells the server to stop.
pub enum StopRequests {
    Signals {
        terminate: Signal,
        interrupt: Signal,
    },
    /// The token is taken once it has been cancelled, because it can ask only once.
    Token(Option<CancellationToken>),
}

impl StopRequests {
    /// Listens to the token if there is one, and otherwise to SIGTERM and SIGINT.
    pub fn new(token: Option<CancellationToken>) -> io::Result<Self> {
        if token.is_some() {
            return Ok(StopRequests::Token(token));
        }
        let terminate = signal(SignalKind::terminate())?;
        let interrupt = signal(SignalKind::interrupt())?;
        Ok(StopRequests::Signals { terminate, interrupt })
    }

    async fn next(&mut self) {
        match self {
            StopRequests::Signals { terminate, interrupt } => tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            },
            StopRequests::Token(Some(token)) => {
                token.cancelled().await;
                *self = StopRequests::Token(None);
            }
            StopRequests::Token(None) => std::future::pending().await,
        }
    }
}

impl Shutdown {
    /// Announces the shutdown at the first request to stop, and begins to drain after `delay`. Returns only at a
    /// second request.
    pub async fn follow(&self, mut requests: StopRequests, delay: Duration) {
        requests.next().await;
        tracing::info!("shutting down");
        self.announced.cancel();
        if tokio::time::timeout(delay, requests.next()).await.is_err() {
            self.draining.cancel();
            requests.next().await;
        }
    }

    /// Cancels every stage that has not been reached yet.
    pub fn stop(&self) {
        self.announced.cancel();
        self.draining.cancel();
        self.stopped.cancel();
    }
}

impl Drop for Shutdown {
    /// Ends the background tasks even if the program drops the server's future.
    fn drop(&mut self) {
        self.stop();
    }
}
