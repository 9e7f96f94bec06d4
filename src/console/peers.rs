//! The open connections. Those that have shown no token make way for new ones, so strangers cannot hold them all.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use tokio_util::sync::CancellationToken;

/// The other end of one connection. The connection counts as open until this is dropped.
pub struct Peer {
    pub address: IpAddr,
    /// This is cancelled when the connection has to be closed.
    pub displaced: CancellationToken,
    is_authenticated: AtomicBool,
}

impl Peer {
    pub fn mark_authenticated(&self) {
        self.is_authenticated.store(true, Ordering::Relaxed);
    }
}

pub struct Peers {
    limit: usize,
    /// The oldest comes first.
    open: Vec<Weak<Peer>>,
}

impl Peers {
    pub fn new(limit: usize) -> Self {
        Peers { limit, open: Vec::new() }
    }

    /// Returns `None` if every connection is an authenticated one.
    pub fn admit(&mut self, address: IpAddr) -> Option<Arc<Peer>> {
        self.open.retain(|peer| peer.strong_count() > 0);
        if self.open.len() >= self.limit {
            let is_stranger =
                |peer: &Weak<Peer>| peer.upgrade().is_none_or(|it| !it.is_authenticated.load(Ordering::Relaxed));
            let oldest = self.open.iter().position(is_stranger)?;
            if let Some(stranger) = self.open.remove(oldest).upgrade() {
                stranger.displaced.cancel();
            }
        }
        let peer = Arc::new(Peer { address, displaced: CancellationToken::new(), is_authenticated: false.into() });
        self.open.push(Arc::downgrade(&peer));
        Some(peer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stranger_makes_way() {
        let mut peers = Peers::new(2);
        let mut admit = || peers.admit([127, 0, 0, 1].into());
        let (user, stranger) = (admit().unwrap(), admit().unwrap());
        user.mark_authenticated();
        let newcomer = admit().unwrap();
        assert!(stranger.displaced.is_cancelled() && !user.displaced.is_cancelled());
        newcomer.mark_authenticated();
        assert!(admit().is_none());
        drop(user);
        assert!(admit().is_some() && !newcomer.displaced.is_cancelled());
    }
}
