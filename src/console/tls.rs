//! The TLS of a shared console.

use std::path::PathBuf;
use std::sync::Arc;

use apiserver::BoxError;
use cluster::crypto::crypto_provider;
use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

/// Serves the certificate in two files, and follows their changes. With `may_be_missing`, a self-signed certificate stands
/// in until they exist.
pub fn acceptor(
    [chain, key]: [PathBuf; 2],
    may_be_missing: bool,
    stop: CancellationToken,
) -> Result<TlsAcceptor, BoxError> {
    let mut stand_in = None;
    if may_be_missing && !chain.exists() {
        tracing::warn!(file = %chain.display(), "serving a self-signed certificate until this file exists");
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
        stand_in = Some((made.cert.pem(), made.signing_key.serialize_pem()));
    }
    let stand_in = stand_in.as_ref().map(|(chain, key)| (chain.as_bytes(), key.as_bytes()));
    let certificate = apiserver::certificate_from_files(chain, key, stand_in, stop)?;
    let builder = ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions()?;
    let mut config = builder.with_no_client_auth().with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
