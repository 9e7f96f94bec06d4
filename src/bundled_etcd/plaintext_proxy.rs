//! A proxy that accepts plaintext connections and forwards them to a member's TLS peer listener.
//!
//! etcd could have both listeners itself, but it would have to be restarted to close one.

use std::net::SocketAddr;
use std::time::Duration;

use apiserver::bind;
use tokio::io::{copy, split};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::peer_client::{Credentials, TlsUrl};

/// Each other member keeps about ten connections open. Any beyond this limit are closed at once.
const MAX_CONNECTIONS: usize = 128;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A running proxy. Dropping it closes the listener and all of its connections.
pub struct PlaintextProxy {
    _accepting: AbortOnDropHandle<()>,
}

impl PlaintextProxy {
    pub fn open(address: SocketAddr, target: TlsUrl, credentials: Credentials) -> std::io::Result<Self> {
        let listener = bind(address)?;
        let accepting = tokio::spawn(accept(listener, target, credentials));
        Ok(PlaintextProxy { _accepting: AbortOnDropHandle::new(accepting) })
    }
}

async fn accept(listener: TcpListener, target: TlsUrl, credentials: Credentials) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        if connections.len() < MAX_CONNECTIONS {
            connections.spawn(forward(socket, target.clone(), credentials.clone()));
        }
    }
}

/// Forwards one connection until either side closes it, so etcd's own timeouts bound an idle connection.
async fn forward(mut plain: TcpStream, target: TlsUrl, credentials: Credentials) {
    let secure = match credentials.connect(&target).await {
        Ok(secure) => secure,
        Err(error) => {
            tracing::debug!(%error, "cannot pass on a peer's connection");
            return;
        }
    };
    // Without this option the connection is slower, but still works.
    let _ = plain.set_nodelay(true);
    let (mut from_peer, mut to_peer) = plain.split();
    let (mut from_member, mut to_member) = split(secure);
    tokio::select! {
        _ = copy(&mut from_peer, &mut to_member) => {}
        _ = copy(&mut from_member, &mut to_peer) => {}
    }
}
