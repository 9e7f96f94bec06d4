//! One etcd endpoint: its address, its certificates and its connection.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cluster::crypto::crypto_provider;
use http::Uri;
use http::uri::Authority;
use hyper_util::client::legacy::connect::HttpConnector;
use machinery::cause::root_cause;
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::EtcdConfig;
use super::grpc::Connection;
use crate::storage::{EndpointError, FileError, OpenError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const HTTP2: &[u8] = b"h2";

/// Why no connection could be made. No request has been sent.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("timed out connecting")]
    TimedOut,
    #[error("it does not offer HTTP/2")]
    NoHttp2,
    /// Reading the certificates, connecting or a handshake failed.
    #[error("{}", root_cause(&**.0))]
    Failed(Box<dyn Error + Send + Sync>),
}

impl ConnectError {
    fn failed(error: impl Error + Send + Sync + 'static) -> Self {
        ConnectError::Failed(Box::new(error))
    }
}

/// One member of the etcd cluster.
pub struct Member {
    address: String,
    config: EtcdConfig,
    uses_tls: bool,
    shared: Mutex<Option<Connection>>,
    /// This lock is held while connecting, so that concurrent callers make only one connection.
    connecting: tokio::sync::Mutex<()>,
    last_failure: Mutex<Option<Instant>>,
}

impl Member {
    /// Checks the address and the certificates, without connecting.
    pub fn new(address: &str, config: &EtcdConfig) -> Result<Self, OpenError> {
        let target = DialTarget::new(address, config)?;
        Ok(Member {
            address: address.to_owned(),
            config: config.clone(),
            uses_tls: target.tls.is_some(),
            shared: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
            last_failure: Mutex::default(),
        })
    }

    /// The endpoint as the user gave it.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Whether connections to this member use TLS.
    pub fn uses_tls(&self) -> bool {
        self.uses_tls
    }

    /// When a call to this member last failed.
    pub fn last_failure(&self) -> Option<Instant> {
        *self.last_failure.lock()
    }

    /// Records a failed call, so that other members are tried first.
    pub fn record_failure(&self) {
        *self.last_failure.lock() = Some(Instant::now());
    }

    /// Makes the next call open a new connection. Calls in flight keep the old one.
    pub fn disconnect(&self) {
        self.shared.lock().take();
    }

    /// Returns the connection that unary calls share, and connects if there is none. Connecting is a separate step,
    /// so that a write that fails here is known not to have been sent.
    pub async fn shared_connection(&self) -> Result<Connection, ConnectError> {
        let existing = || self.shared.lock().clone().filter(|connection| !connection.is_closed());
        if let Some(connection) = existing() {
            return Ok(connection);
        }
        let connect_once = async {
            let _connecting = self.connecting.lock().await;
            if let Some(connection) = existing() {
                return Ok(connection);
            }
            let connection = self.connect(false).await?;
            *self.shared.lock() = Some(connection.clone());
            Ok(connection)
        };
        // The future is boxed, or else every call's future would be large enough for a TLS handshake.
        with_connect_timeout(Box::pin(connect_once)).await
    }

    /// Opens a new connection with keep-alive pings, for one watch.
    pub async fn watch_connection(&self) -> Result<Connection, ConnectError> {
        with_connect_timeout(self.connect(true)).await
    }

    /// Opens a connection. The certificate files are read each time, so that they can be rotated.
    async fn connect(&self, keep_alive: bool) -> Result<Connection, ConnectError> {
        let DialTarget { origin, tls } = DialTarget::new(&self.address, &self.config).map_err(ConnectError::failed)?;
        // `HttpConnector` divides the timeout among a host's addresses, so that a dead address does not hide the
        // others.
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let socket = connector.call(origin.clone()).await.map_err(ConnectError::failed)?.into_inner();
        let Some((tls, name)) = tls else {
            return Connection::over(socket, origin, keep_alive).await.map_err(ConnectError::failed);
        };
        let socket = tls.connect(name, socket).await.map_err(ConnectError::failed)?;
        if socket.get_ref().1.alpn_protocol() != Some(HTTP2) {
            return Err(ConnectError::NoHttp2);
        }
        Connection::over(socket, origin, keep_alive).await.map_err(ConnectError::failed)
    }
}

async fn with_connect_timeout(
    connecting: impl Future<Output = Result<Connection, ConnectError>>,
) -> Result<Connection, ConnectError> {
    timeout(CONNECT_TIMEOUT, connecting).await.unwrap_or(Err(ConnectError::TimedOut))
}

/// Where and how to connect to one member.
struct DialTarget {
    origin: Uri,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl DialTarget {
    fn new(address: &str, config: &EtcdConfig) -> Result<Self, OpenError> {
        let invalid = |why| OpenError::Endpoint { endpoint: address.to_owned(), why };
        let has_certificates = config.ca_file.is_some() || config.cert_file.is_some() || config.key_file.is_some();
        let default_scheme = if has_certificates { "https" } else { "http" };
        let (scheme, authority) = address.split_once("://").unwrap_or((default_scheme, address));
        if !matches!(scheme, "http" | "https") {
            return Err(invalid(EndpointError::Scheme));
        }
        let authority = match authority.trim_end_matches('/').parse::<Authority>() {
            Ok(parsed) if parsed.port().is_some() && !parsed.host().is_empty() => parsed,
            _ => return Err(invalid(EndpointError::Address)),
        };
        let origin = format!("{scheme}://{authority}").parse().map_err(|_| invalid(EndpointError::Address))?;
        if scheme == "http" {
            return Ok(DialTarget { origin, tls: None });
        }

        let bad_settings = |error| invalid(EndpointError::Tls(error));
        let mut roots = RootCertStore::empty();
        let ca_file = config.ca_file.as_deref().ok_or_else(|| invalid(EndpointError::NoCaFile))?;
        roots.add_parsable_certificates(read_certificates(ca_file)?);
        let builder = ClientConfig::builder_with_provider(crypto_provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(|error| bad_settings(error.into()))?;
        let builder = builder.with_root_certificates(roots);
        let mut tls = match (&config.cert_file, &config.key_file) {
            (Some(cert_file), Some(key_file)) => {
                let chain = read_certificates(cert_file)?;
                let key =
                    PrivateKeyDer::from_pem_slice(&read(key_file)?).map_err(|error| bad_settings(error.into()))?;
                builder.with_client_auth_cert(chain, key).map_err(|error| bad_settings(error.into()))?
            }
            (None, None) => builder.with_no_client_auth(),
            _ => return Err(OpenError::IncompleteClientCertificate),
        };
        tls.alpn_protocols = vec![HTTP2.to_vec()];
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host).map_err(|error| bad_settings(error.into()))?;
        Ok(DialTarget { origin, tls: Some((Arc::new(tls).into(), name)) })
    }
}

fn read(path: &Path) -> Result<Vec<u8>, OpenError> {
    std::fs::read(path).map_err(|error| OpenError::file(path, error))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, OpenError> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    match certificates {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(OpenError::file(path, FileError::NoCertificate)),
    }
}
