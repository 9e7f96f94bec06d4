//! All that a workflow sends out of the cluster. `docs/kubevela-outside.md` is its manual.
//!
//! Every connection is made by [`Outside::connect`], which reaches only the hosts that the platform allows.

mod calls;
mod effects;
mod hosts;
mod http_client;
mod mail;
mod metrics;
mod smtp;
mod tls;
mod url;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use oam::workflow::Reason;
use tokio::net::{TcpStream, lookup_host};

pub(super) use self::calls::{read_parameters, secret_bytes};
pub(super) use self::effects::Effects;
pub use self::hosts::AllowedHost;
use self::hosts::Endpoint;
pub(super) use self::http_client::{Request, basic_authorization};
pub(super) use self::tls::TlsFiles;
pub(super) use self::url::Url;
use super::Stop;
use crate::engine::SharedByKey;

/// A call keeps its reconcile waiting. These limits leave the scheduler room for the Applications that do not wait.
const MAX_CALLS: usize = 128;
const MAX_CALLS_PER_NAMESPACE: usize = 32;
const MAX_CALLS_PER_NAMESPACE_AND_HOST: usize = 8;
const MAX_LARGE_DOWNLOADS: usize = 8;
const MAX_LARGE_DOWNLOADS_PER_NAMESPACE: usize = 2;

/// No message has more of an address than its host and its port, since a path or a query is often a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    #[error("the host {0} is not allowed; the platform lists those that are in the controller's flag --allowed-hosts")]
    NotAllowed(Endpoint),
    #[error(
        "the host {0} has a loopback or link-local address, which a wildcard in the controller's flag --allowed-hosts does not allow"
    )]
    LocalAddress(Endpoint),
    #[error("it waits for its turn to call {0}")]
    Busy(Endpoint),
    /// The call has had no effect, and may work later.
    #[error("{0} cannot be reached: {1}")]
    Unreachable(Endpoint, String),
    /// The host may have acted on the call.
    #[error("the call to {0} has not been completed: {1}")]
    Interrupted(Endpoint, String),
    /// Another try would end in the same way.
    #[error("{0}")]
    Invalid(String),
}

impl From<CallError> for Stop {
    fn from(error: CallError) -> Self {
        let message = error.to_string();
        match error {
            CallError::Busy(_) => Stop::Wait(message),
            CallError::Unreachable(..) | CallError::Interrupted(..) => Stop::Error(message),
            CallError::NotAllowed(_) | CallError::LocalAddress(_) | CallError::Invalid(_) => {
                Stop::Fail(Reason::Action, message)
            }
        }
    }
}

pub struct Outside {
    allowed: Vec<AllowedHost>,
    /// Each running call holds the value of every limit that it counts towards.
    running: SharedByKey<String, ()>,
}

/// Whether an address is the node's or the pod's own, as that of a cloud's metadata service is.
fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_loopback() || address.is_link_local() || address.is_unspecified(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unicast_link_local() || address.is_unspecified(),
    }
}

impl Outside {
    pub fn new(allowed: Vec<AllowedHost>) -> Self {
        Outside { allowed, running: SharedByKey::default() }
    }

    fn require_allowed(&self, endpoint: &Endpoint) -> Result<(), CallError> {
        let is_allowed = self.allowed.iter().any(|entry| entry.allows(endpoint));
        if is_allowed { Ok(()) } else { Err(CallError::NotAllowed(endpoint.clone())) }
    }

    /// Counts a call as running until the result is dropped. It never waits, so that no reconcile stands in a queue.
    fn admit(&self, namespace: &str, endpoint: &Endpoint, is_large: bool) -> Result<Vec<Arc<()>>, CallError> {
        self.require_allowed(endpoint)?;
        let mut limits = vec![
            (format!("calls of {namespace} to {endpoint}"), MAX_CALLS_PER_NAMESPACE_AND_HOST),
            (format!("calls of {namespace}"), MAX_CALLS_PER_NAMESPACE),
            ("calls".to_owned(), MAX_CALLS),
        ];
        if is_large {
            limits.push((format!("downloads of {namespace}"), MAX_LARGE_DOWNLOADS_PER_NAMESPACE));
            limits.push(("downloads".to_owned(), MAX_LARGE_DOWNLOADS));
        }
        let take = |(key, limit)| Some(self.running.get(key)).filter(|held| Arc::strong_count(held) <= limit);
        limits.into_iter().map(take).collect::<Option<_>>().ok_or_else(|| CallError::Busy(endpoint.clone()))
    }

    /// Connects directly, whatever proxy the environment names. The caller bounds the time.
    async fn connect(&self, endpoint: &Endpoint) -> Result<TcpStream, CallError> {
        self.require_allowed(endpoint)?;
        let unreachable = |error: std::io::Error| CallError::Unreachable(endpoint.clone(), error.to_string());
        let found = lookup_host((endpoint.host.as_str(), endpoint.port)).await.map_err(unreachable)?;
        let addresses: Vec<SocketAddr> = found.collect();
        // A tenant may control a name under a wildcard, as with an ExternalName Service.
        let is_named = self.allowed.iter().any(|entry| entry.allows(endpoint) && !entry.is_wildcard());
        if !is_named && addresses.iter().any(|address| is_local(address.ip())) {
            return Err(CallError::LocalAddress(endpoint.clone()));
        }
        TcpStream::connect(addresses.as_slice()).await.map_err(unreachable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_host_leaves_room_for_other_hosts_and_namespaces() {
        let outside = Outside::new(vec!["*.example".parse().unwrap()]);
        let [slow, other] = ["slow.example", "other.example"].map(|host| Endpoint::new(host, 80).unwrap());
        let mut running =
            Vec::from_iter((0..MAX_CALLS_PER_NAMESPACE_AND_HOST).map(|_| outside.admit("a", &slow, false).unwrap()));
        assert!(matches!(outside.admit("a", &slow, false), Err(CallError::Busy(_))));
        assert!(outside.admit("a", &other, false).is_ok() && outside.admit("b", &slow, false).is_ok());
        running.pop();
        assert!(outside.admit("a", &slow, false).is_ok());
    }

    #[test]
    fn no_host_is_allowed_by_default() {
        let admitted = Outside::new(Vec::new()).admit("a", &Endpoint::new("a.example", 80).unwrap(), false);
        assert!(matches!(admitted, Err(CallError::NotAllowed(_))));
    }

    #[test]
    fn a_local_address_is_known_in_each_form() {
        for address in ["127.0.0.2", "0.0.0.0", "169.254.0.1", "::1", "::ffff:127.0.0.1", "fe80::1"] {
            assert!(is_local(address.parse().unwrap()), "{address}");
        }
        assert!(!is_local("192.0.2.1".parse().unwrap()));
    }
}
