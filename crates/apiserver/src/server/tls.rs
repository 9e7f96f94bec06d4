//! TLS. The handshake asks for a client certificate but trusts none: chains are checked for each
//! request, because a connection can outlive the rotation of a CA.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use cluster::crypto::crypto_provider;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {path}: {source}")]
    Read { path: String, source: std::io::Error },
    #[error("the serving {what} is not valid PEM: {source}")]
    Pem { what: &'static str, source: rustls::pki_types::pem::Error },
    #[error("the serving certificate and its key cannot be used: {}", explain(.0))]
    Unusable(#[from] rustls::Error),
}

/// Returns a TLS error in words that say what to do.
pub fn explain(error: &dyn std::fmt::Display) -> String {
    match error.to_string() {
        text if text.contains("UnsupportedCertVersion") => {
            "the certificate is X.509 version 1, which is not supported; reissue it as version 3".to_owned()
        }
        text => text,
    }
}

#[derive(Debug)]
pub struct ServingCertificate(ArcSwap<CertifiedKey>);

impl ServingCertificate {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Arc<Self>, TlsError> {
        Ok(Arc::new(ServingCertificate(ArcSwap::from_pointee(parse(chain, key)?))))
    }

    /// Reloads the files when they change. A key that does not match its certificate, as during a rewrite, is ignored.
    pub fn from_files(chain: PathBuf, key: PathBuf, stop: CancellationToken) -> Result<Arc<Self>, TlsError> {
        let held = (read(&chain)?, read(&key)?);
        let certificate = Self::from_pem(&held.0, &held.1)?;
        certificate.clone().follow_files(chain, key, held, stop);
        Ok(certificate)
    }

    /// `held` is the content of the two files that is being served.
    fn follow_files(
        self: Arc<Self>,
        chain: PathBuf,
        key: PathBuf,
        mut held: (Vec<u8>, Vec<u8>),
        stop: CancellationToken,
    ) {
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(RELOAD_INTERVAL).await;
                let (Ok(chain), Ok(key)) = (read(&chain), read(&key)) else { continue };
                if (&chain, &key) == (&held.0, &held.1) {
                    continue;
                }
                if let Err(error) = self.replace(&chain, &key) {
                    tracing::warn!(%error, "keeping the previous serving certificate");
                }
                held = (chain, key);
            }
        }));
    }

    /// Serves another certificate to new connections. Open connections are not affected.
    pub fn replace(&self, chain: &[u8], key: &[u8]) -> Result<(), TlsError> {
        self.0.store(Arc::new(parse(chain, key)?));
        tracing::info!("loaded a new serving certificate");
        Ok(())
    }

    pub fn expires(&self) -> Option<jiff::Timestamp> {
        let current = self.0.load();
        let (_, parsed) = x509_parser::parse_x509_certificate(current.cert.first()?).ok()?;
        jiff::Timestamp::from_second(parsed.validity().not_after.timestamp()).ok()
    }

    pub fn register_metric(
        self: Arc<Self>,
        prefix: &str,
        metrics: &prometheus::Registry,
    ) -> Result<(), prometheus::Error> {
        metrics.register(Box::new(prometheus::PullingGauge::new(
            format!("{prefix}_serving_certificate_expiration_timestamp_seconds"),
            "When the certificate that is being served expires.",
            Box::new(move || self.expires().map_or(0.0, |time| time.as_second() as f64)),
        )?))
    }

    pub fn acceptor(self: Arc<Self>) -> Result<TlsAcceptor, TlsError> {
        let provider = crypto_provider();
        let verifier = Arc::new(ProofOfKey(provider.signature_verification_algorithms));
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(self);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

/// Returns the certificate in two PEM files, for a listener other than the server's. It is reloaded when they change.
///
/// `stand_in` is a certificate and a key in PEM, which are served until the files exist. Without it, they must exist now.
pub fn certificate_from_files(
    chain: PathBuf,
    key: PathBuf,
    stand_in: Option<(&[u8], &[u8])>,
    stop: CancellationToken,
) -> Result<Arc<dyn ResolvesServerCert>, crate::BoxError> {
    let Some((own_chain, own_key)) = stand_in.filter(|_| matches!(chain.try_exists(), Ok(false))) else {
        return Ok(ServingCertificate::from_files(chain, key, stop)?);
    };
    let certificate = ServingCertificate::from_pem(own_chain, own_key)?;
    certificate.clone().follow_files(chain, key, Default::default(), stop);
    Ok(certificate)
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load_full())
    }
}

fn read(path: &Path) -> Result<Vec<u8>, TlsError> {
    std::fs::read(path).map_err(|source| TlsError::Read { path: path.display().to_string(), source })
}

fn parse(chain: &[u8], key: &[u8]) -> Result<CertifiedKey, TlsError> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
    let chain = chain.map_err(|source| TlsError::Pem { what: "certificate", source })?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|source| TlsError::Pem { what: "private key", source })?;
    Ok(CertifiedKey::from_der(chain, key, &crypto_provider())?)
}

/// Checks only that the client holds its certificate's private key.
#[derive(Debug)]
struct ProofOfKey(WebPkiSupportedAlgorithms);

impl ClientCertVerifier for ProofOfKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_p521_certificate_can_be_served() {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap();
        let certificate = rcgen::CertificateParams::new(["localhost".to_owned()]).unwrap().self_signed(&key).unwrap();
        let serving = ServingCertificate::from_pem(certificate.pem().as_bytes(), key.serialize_pem().as_bytes());
        let acceptor = serving.unwrap().acceptor().unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(certificate.der().clone()).unwrap();
        let client =
            rustls::ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
        let client = client.unwrap().with_root_certificates(roots).with_no_client_auth();
        let connector = tokio_rustls::TlsConnector::from(Arc::new(client));

        let (near, far) = tokio::io::duplex(64 << 10);
        tokio::try_join!(connector.connect("localhost".try_into().unwrap(), near), acceptor.accept(far)).unwrap();
    }

    #[tokio::test]
    async fn rewritten_files_are_served_once_they_fit_each_other() {
        let folder = tempfile::TempDir::new().unwrap();
        let [chain, key] = ["tls.crt", "tls.key"].map(|name| folder.path().join(name));
        let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
        std::fs::write(&chain, old.cert.pem()).unwrap();
        std::fs::write(&key, old.signing_key.serialize_pem()).unwrap();
        let serving = ServingCertificate::from_files(chain.clone(), key.clone(), CancellationToken::new()).unwrap();
        let served = || serving.0.load().cert[0].clone();

        std::fs::write(&chain, new.cert.pem()).unwrap();
        tokio::time::sleep(RELOAD_INTERVAL * 3 / 2).await;
        assert_eq!(served(), *old.cert.der());
        std::fs::write(&key, new.signing_key.serialize_pem()).unwrap();
        let reload = async {
            while served() != *new.cert.der() {
                tokio::time::sleep(RELOAD_INTERVAL / 20).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), reload).await.unwrap();
    }
}
