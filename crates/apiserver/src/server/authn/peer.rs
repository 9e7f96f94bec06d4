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
use super::trust::Trust;

/// Verifying a chain costs more than serving a get, so a verdict is reused for this long. It is
/// also the longest that an expired certificate keeps working. New trust takes effect at once.
const VERDICT_LIFETIME: Duration = Duration::from_secs(10);

pub struct Peer {
    pub address: SocketAddr,
    chain: Vec<CertificateDer<'static>>,
    standing: ArcSwapOption<Standing>,
}

pub struct Standing {
    /// Set if the peer is a front proxy, whose identity headers count.
    pub front_proxy: Option<Arc<HeaderNames>>,
    /// Who the certificate names, or why that is not believed.
    pub user: Result<User, String>,
    trust: Arc<Trust>,
    judged: Instant,
}

impl Peer {
    pub fn new(address: SocketAddr, chain: Vec<CertificateDer<'static>>) -> Self {
        Peer { address, chain, standing: ArcSwapOption::empty() }
    }

    /// `None` if the peer showed no certificate.
    pub(super) fn standing(&self, trust: &Arc<Trust>) -> Option<Arc<Standing>> {
        let (leaf, intermediates) = self.chain.split_first()?;
        let is_current =
            |held: &Arc<Standing>| Arc::ptr_eq(&held.trust, trust) && held.judged.elapsed() < VERDICT_LIFETIME;
        self.standing.load_full().filter(is_current).or_else(|| {
            let standing = Some(Arc::new(judge(leaf, intermediates, trust)));
            self.standing.store(standing.clone());
            standing
        })
    }
}

fn judge(leaf: &CertificateDer<'_>, intermediates: &[CertificateDer<'_>], trust: &Arc<Trust>) -> Standing {
    let subject = subject(leaf).unwrap_or_default();
    let proxy = trust.front_proxy.as_ref().filter(|proxy| proxy.authority.verify(leaf, intermediates).is_ok());
    let allowed = proxy.filter(|proxy| proxy.allowed_names.is_empty() || proxy.allowed_names.contains(&subject.name));
    let name = &subject.name;
    let user = match trust.clients.as_ref().map(|clients| clients.verify(leaf, intermediates)) {
        Some(Ok(())) if !name.is_empty() => Ok(subject),
        _ if allowed.is_some() => Err("the front proxy named no user".to_owned()),
        _ if proxy.is_some() => Err(format!("{name:?} is not an allowed name for the front proxy")),
        Some(Ok(())) => Err("the certificate has no common name".to_owned()),
        Some(Err(error)) => Err(format!("the certificate of {name:?} is not trusted: {error}")),
        None => Err(format!("the certificate of {name:?} is not trusted: there is no client CA")),
    };
    Standing {
        front_proxy: allowed.map(|proxy| proxy.headers.clone()),
        user,
        trust: trust.clone(),
        judged: Instant::now(),
    }
}

fn subject(leaf: &CertificateDer<'_>) -> Option<User> {
    let (_, certificate) = X509Certificate::from_der(leaf).ok()?;
    let subject = certificate.subject();
    Some(User {
        // Go reads the last of several.
        name: subject.iter_common_name().last()?.as_str().ok()?.to_owned(),
        groups: subject.iter_organization().filter_map(|group| group.as_str().ok()).map(str::to_owned).collect(),
        ..User::default()
    })
}
