//! Which certificates a webhook may present.

use std::sync::{Arc, LazyLock};

use cluster::crypto::crypto_provider;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::time::ASN1Time;

use super::error::ConfigError;

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> =
    LazyLock::new(|| store(rustls_native_certs::load_native_certs().certs));

fn store(certificates: Vec<CertificateDer<'static>>) -> Arc<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    Arc::new(store)
}

/// Makes a TLS configuration that trusts only the bundle, or without a bundle, the system's roots.
pub fn config(ca_bundle: &[u8]) -> Result<ClientConfig, ConfigError> {
    let listed: Vec<_> = CertificateDer::pem_slice_iter(ca_bundle).map_while(Result::ok).collect();
    let (roots, source) =
        if ca_bundle.is_empty() { (SYSTEM_ROOTS.clone(), "the system") } else { (store(listed.clone()), "caBundle") };
    let chains = WebPkiServerVerifier::builder_with_provider(roots, crypto_provider()).build();
    let chains = chains.map_err(|_| ConfigError::NoRootCertificates(source))?;
    let builder = ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
    let builder = builder?.dangerous();
    Ok(builder.with_custom_certificate_verifier(Arc::new(Verifier { chains, listed })).with_no_client_auth())
}

/// Like Go, this verifier accepts a serving certificate that is itself in the bundle. webpki alone refuses
/// one that is marked as a CA, which is what `openssl req -x509` makes.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    listed: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.listed.iter().any(|listed| listed == presented) {
            return self.chains.verify_server_cert(presented, intermediates, name, ocsp, now);
        }
        let (_, parsed) = x509_parser::parse_x509_certificate(presented).map_err(|_| CertificateError::BadEncoding)?;
        let now = now.as_secs().try_into().ok().and_then(|seconds| ASN1Time::from_timestamp(seconds).ok());
        if !now.is_some_and(|now| parsed.validity().is_valid_at(now)) {
            return Err(CertificateError::Expired.into());
        }
        rustls::client::verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
