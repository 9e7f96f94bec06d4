//! TLS for a call. The host's certificate is always checked.

use std::sync::{Arc, LazyLock};

use cluster::crypto::crypto_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::CallError;
use super::hosts::Endpoint;

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> =
    LazyLock::new(|| store(rustls_native_certs::load_native_certs().certs));

/// PEM files from a Secret. Without authorities, the system's are trusted.
#[derive(Clone, Default)]
pub struct TlsFiles {
    pub authorities: Option<Vec<u8>>,
    pub certificate: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
}

fn store(certificates: Vec<CertificateDer<'static>>) -> Arc<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    Arc::new(store)
}

fn certificates_in(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).map_while(Result::ok).collect()
}

impl TlsFiles {
    pub fn is_empty(&self) -> bool {
        self.authorities.is_none() && self.certificate.is_none() && self.key.is_none()
    }

    fn config(&self) -> Result<ClientConfig, CallError> {
        let invalid = |what: &str| CallError::Invalid(format!("the Secret for TLS has no valid {what}"));
        let roots = match &self.authorities {
            Some(pem) => Some(store(certificates_in(pem))).filter(|roots| !roots.is_empty()),
            None => Some(SYSTEM_ROOTS.clone()),
        };
        let builder = ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| CallError::Invalid(error.to_string()))?;
        let builder = builder.with_root_certificates(roots.ok_or_else(|| invalid("CA certificate"))?);
        if self.certificate.is_none() && self.key.is_none() {
            return Ok(builder.with_no_client_auth());
        }
        let key = self.key.as_deref().and_then(|pem| PrivateKeyDer::from_pem_slice(pem).ok());
        let chain = certificates_in(self.certificate.as_deref().unwrap_or_default());
        let config = key.and_then(|key| builder.with_client_auth_cert(chain, key).ok());
        config.ok_or_else(|| invalid("pair of a client certificate and its key"))
    }

    pub(super) async fn secure(&self, stream: TcpStream, to: &Endpoint) -> Result<TlsStream<TcpStream>, CallError> {
        let name = ServerName::try_from(to.host.clone());
        let name = name.map_err(|_| CallError::Invalid(format!("no certificate can be valid for {to}")))?;
        let connector = TlsConnector::from(Arc::new(self.config()?));
        connector.connect(name, stream).await.map_err(|error| CallError::Unreachable(to.clone(), error.to_string()))
    }
}
