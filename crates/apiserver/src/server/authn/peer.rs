//! The other end of a connection, and what its certificate proves.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use machinery::user::User;
use rustls::pki_types::CertificateDer;
use tokio::time::Instant;
use x509_parser::prelude::{FromDer, X509Certificate};

use super::front_proxy::HeaderNames;
use super::refusal::Refusal;
use super::trust::Trust;

/// Verifying a chain costs more than serving a get, so a verdict is reused for this long. It is
/// also the longest that an expired certificate keeps working. New trust takes effect at once.
const VERDICT_LIFETIME: Duration = Duration::from_secs(10);

pub struct Peer {
    pub address: SocketAddr,
    chain: Vec<CertificateDer<'static>>,
    verdict: ArcSwapOption<CertificateVerdict>,
}

/// What a peer's certificate chain proved when it was last verified.
pub struct CertificateVerdict {
    /// The names of the identity headers, if the peer is a front proxy that may send them.
    pub front_proxy: Option<Arc<HeaderNames>>,
    /// The user whom the certificate names, or why it is refused.
    pub user: Result<User, Refusal>,
    trust: Arc<Trust>,
    verified_at: Instant,
}

impl Peer {
    pub fn new(address: SocketAddr, chain: Vec<CertificateDer<'static>>) -> Self {
        Peer { address, chain, verdict: ArcSwapOption::empty() }
    }

    /// Verifies the peer's chain, or reuses a recent verdict. Returns `None` if the peer showed no certificate.
    pub(super) fn verdict(&self, trust: &Arc<Trust>) -> Option<Arc<CertificateVerdict>> {
        let (leaf, intermediates) = self.chain.split_first()?;
        let is_current = |held: &Arc<CertificateVerdict>| {
            Arc::ptr_eq(&held.trust, trust) && held.verified_at.elapsed() < VERDICT_LIFETIME
        };
        if let Some(cached) = self.verdict.load_full().filter(is_current) {
            return Some(cached);
        }
        let fresh = Arc::new(verify_chain(leaf, intermediates, trust));
        self.verdict.store(Some(fresh.clone()));
        Some(fresh)
    }
}

fn verify_chain(
    leaf: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    trust: &Arc<Trust>,
) -> CertificateVerdict {
    let subject = subject(leaf).unwrap_or_default();
    let proxy = trust.front_proxy.as_ref().filter(|proxy| proxy.authority.verify(leaf, intermediates).is_ok());
    let allowed = proxy.filter(|proxy| proxy.allowed_names.is_empty() || proxy.allowed_names.contains(&subject.name));
    let name = &subject.name;
    let user = match trust.clients.as_ref().map(|clients| clients.verify(leaf, intermediates)) {
        Some(Ok(())) if !name.is_empty() => Ok(subject),
        _ if allowed.is_some() => Err(Refusal::ProxyNamedNoUser),
        _ if proxy.is_some() => Err(Refusal::ProxyNameNotAllowed(name.clone())),
        Some(Ok(())) => Err(Refusal::NoCommonName),
        Some(Err(error)) => Err(Refusal::Untrusted { name: name.clone(), source: error }),
        None => Err(Refusal::NoClientCa(name.clone())),
    };
    CertificateVerdict {
        front_proxy: allowed.map(|proxy| proxy.headers.clone()),
        user,
        trust: trust.clone(),
        verified_at: Instant::now(),
    }
}

fn subject(leaf: &CertificateDer<'_>) -> Option<User> {
    let (_, certificate) = X509Certificate::from_der(leaf).ok()?;
    let subject = certificate.subject();
    Some(User {
        // If there are several common names, Kubernetes reads the last.
        name: subject.iter_common_name().last()?.as_str().ok()?.to_owned(),
        groups: subject.iter_organization().filter_map(|group| group.as_str().ok()).map(str::to_owned).collect(),
        ..User::default()
    })
}
