//! Whose certificates we believe, from the cluster's `extension-apiserver-authentication` ConfigMap.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use cluster::Mirror;
use k8s_openapi::api::core::v1::ConfigMap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{CertificateError, RootCertStore};
use tokio_util::sync::CancellationToken;

use super::front_proxy::HeaderNames;

const NAMESPACE: &str = "kube-system";
const NAME: &str = "extension-apiserver-authentication";
const FIRST_READ_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error(
        "cannot read a usable ConfigMap {NAMESPACE}/{NAME}; check that the cluster is reachable and that we hold \
         the Role extension-apiserver-authentication-reader there"
    )]
    Unreadable,
    #[error("it names no CA")]
    Empty,
    #[error("a CA bundle is not valid: {0}")]
    BadBundle(String),
    #[error("{0} is not a JSON list of strings")]
    BadList(&'static str),
}

/// The CAs of clients and of the front proxy. If they were merged, any client certificate could claim any user.
pub struct Trust {
    pub clients: Option<Authority>,
    pub front_proxy: Option<FrontProxy>,
}

pub struct FrontProxy {
    pub authority: Authority,
    /// The common names that a front proxy's certificate may have. If the list is empty, any name is allowed.
    pub allowed_names: Vec<String>,
    pub headers: Arc<HeaderNames>,
}

pub struct Authority {
    chains: Arc<dyn ClientCertVerifier>,
    listed: Vec<CertificateDer<'static>>,
}

impl Authority {
    pub fn from_pem(bundle: &str) -> Result<Self, TrustError> {
        let bad = |error: &dyn std::fmt::Display| TrustError::BadBundle(error.to_string());
        let listed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(bundle.as_bytes()).collect();
        let listed = listed.map_err(|error| bad(&error))?;
        let mut roots = RootCertStore::empty();
        for certificate in &listed {
            roots.add(certificate.clone()).map_err(|error| bad(&error))?;
        }
        let provider = cluster::crypto::crypto_provider();
        let chains = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build();
        Ok(Authority { chains: chains.map_err(|error| bad(&error))?, listed })
    }

    /// Like Go, this accepts a certificate that is itself in the bundle. webpki alone refuses one that is marked
    /// as a CA, which is what `openssl req -x509` makes.
    pub fn verify(&self, leaf: &CertificateDer<'_>, intermediates: &[CertificateDer<'_>]) -> Result<(), rustls::Error> {
        if self.listed.iter().any(|listed| listed == leaf) {
            return Ok(check_listed(leaf)?);
        }
        self.chains.verify_client_cert(leaf, intermediates, UnixTime::now()).map(drop)
    }
}

fn check_listed(certificate: &CertificateDer<'_>) -> Result<(), CertificateError> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
    if !parsed.validity().is_valid() {
        return Err(CertificateError::Expired);
    }
    let usage = parsed.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    if usage.is_some_and(|usage| !usage.value.client_auth && !usage.value.any) {
        return Err(CertificateError::InvalidPurpose);
    }
    Ok(())
}

impl Trust {
    pub fn parse(data: &BTreeMap<String, String>) -> Result<Self, TrustError> {
        let entry = |key: &str| data.get(key).filter(|text| !text.trim().is_empty());
        let authority = |key: &str| entry(key).map(|bundle| Authority::from_pem(bundle)).transpose();
        let list = |key: &'static str| match entry(key) {
            None => Ok(Vec::new()),
            Some(text) => serde_json::from_str::<Option<Vec<String>>>(text)
                .map(Option::unwrap_or_default)
                .map_err(|_| TrustError::BadList(key)),
        };
        let headers = Arc::new(HeaderNames {
            user: list("requestheader-username-headers")?,
            uid: list("requestheader-uid-headers")?,
            groups: list("requestheader-group-headers")?,
            extra_prefixes: list("requestheader-extra-headers-prefix")?,
        });
        let allowed_names = list("requestheader-allowed-names")?;
        let front_proxy = authority("requestheader-client-ca-file")?;
        let front_proxy = front_proxy.map(|authority| FrontProxy { authority, allowed_names, headers });
        match (authority("client-ca-file")?, front_proxy) {
            (None, None) => Err(TrustError::Empty),
            (clients, front_proxy) => Ok(Trust { clients, front_proxy }),
        }
    }
}

/// Waits for the first usable value, then swaps in each later one. If the ConfigMap is deleted,
/// emptied or corrupted, the last usable value stays in force.
pub async fn follow(client: kube::Client, stop: CancellationToken) -> Result<Arc<ArcSwap<Trust>>, TrustError> {
    let digest = |config: ConfigMap| {
        let parsed = Trust::parse(&config.data.unwrap_or_default());
        parsed.inspect_err(|error| tracing::warn!(%error, "ignoring ConfigMap {NAMESPACE}/{NAME}")).ok()
    };
    let mut mirror = Mirror::start(kube::Api::namespaced(client, NAMESPACE), Some(NAME), digest, stop);
    let first = tokio::time::timeout(FIRST_READ_TIMEOUT, next_usable(&mut mirror)).await;
    let trust = Arc::new(ArcSwap::new(first.ok().flatten().ok_or(TrustError::Unreadable)?));
    let current = trust.clone();
    tokio::spawn(async move {
        while let Some(next) = next_usable(&mut mirror).await {
            current.store(next);
            tracing::info!("loaded ConfigMap {NAMESPACE}/{NAME}");
        }
    });
    Ok(trust)
}

async fn next_usable(mirror: &mut Mirror<Trust>) -> Option<Arc<Trust>> {
    while mirror.changed().await {
        if let Some(trust) = mirror.get(&format!("{NAMESPACE}/{NAME}")) {
            return Some(trust);
        }
    }
    None
}
