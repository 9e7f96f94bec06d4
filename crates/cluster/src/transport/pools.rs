//! Which connection a request goes to.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper_util::client::legacy::{Builder, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;

use super::connector::Connector;

/// How long an HTTP/2 connection may deliver nothing before it is pinged.
const PING_INTERVAL: Duration = Duration::from_secs(10);
/// How long the answer to a ping may take before the connection is closed. It is client-go's value.
const PING_TIMEOUT: Duration = Duration::from_secs(15);
/// hyper keeps one HTTP/2 connection in a pool, and queues the requests that exceed the server's limit of streams.
/// Behind watches they would wait for minutes, so a pool takes far fewer than kube-apiserver's default of 100.
pub const MAX_REQUESTS_PER_POOL: usize = 32;
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
/// The connection's window has room for every stream's window, so that a reply which nobody reads yet holds up no other.
const CONNECTION_WINDOW_BYTES: u32 = STREAM_WINDOW_BYTES * MAX_REQUESTS_PER_POOL as u32;

/// One HTTP/2 connection, or several of HTTP/1.1. Each request holds a reference to it until its reply has ended.
pub type Pool = Arc<Client<Connector, Full<Bytes>>>;

pub struct Pools {
    builder: Builder,
    connector: Connector,
    current: Mutex<Vec<Pool>>,
}

impl Pools {
    pub fn new(connector: Connector) -> Self {
        let mut builder = Client::builder(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(PING_TIMEOUT)
            .http2_keep_alive_while_idle(true)
            .http2_initial_stream_window_size(STREAM_WINDOW_BYTES)
            .http2_initial_connection_window_size(CONNECTION_WINDOW_BYTES);
        Pools { builder, connector, current: Mutex::default() }
    }

    /// Returns a pool that has room for one more request.
    pub fn take(&self) -> Pool {
        let mut current = self.current.lock();
        // One of a pool's references is that of `current`.
        if let Some(pool) = current.iter().find(|pool| Arc::strong_count(pool) <= MAX_REQUESTS_PER_POOL) {
            return pool.clone();
        }
        let pool = Arc::new(self.builder.build(self.connector.clone()));
        current.push(pool.clone());
        pool
    }

    /// Sends later requests over new connections, because the others may lead to the same server as `suspect` does.
    /// Requests in progress keep theirs. Nothing happens if `suspect` has been replaced already.
    pub fn replace_all(&self, suspect: &Pool) {
        let mut current = self.current.lock();
        if current.iter().any(|pool| Arc::ptr_eq(pool, suspect)) {
            current.clear();
        }
    }
}
