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
use crate::storage::OpenError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const HTTP2: &[u8] = b"h2";

pub struct Member {
    address: String,
    config: EtcdConfig,
    uses_tls: bool,
    shared: Mutex<Option<Connection>>,
    /// Held while connecting, so that a crowd of callers makes one connection.
    connecting: tokio::sync::Mutex<()>,
    last_failure: Mutex<Option<Instant>>,
}

impl Member {
    pub fn new(address: &str, config: &EtcdConfig) -> Result<Self, OpenError> {
        let route = Route::new(address, config)?;
        Ok(Member {
            address: address.to_owned(),
            config: config.clone(),
            uses_tls: route.tls.is_some(),
            shared: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
            last_failure: Mutex::default(),
        })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn uses_tls(&self) -> bool {
        self.uses_tls
    }

    pub fn last_failure(&self) -> Option<Instant> {
        *self.last_failure.lock()
    }

    pub fn note_failure(&self) {
        *self.last_failure.lock() = Some(Instant::now());
    }

    /// Calls in flight keep the old connection.
    pub fn disconnect(&self) {
        self.shared.lock().take();
    }

    /// Making it is a step of its own, so that a write that fails here is known not to have been sent.
    pub async fn shared_connection(&self) -> Result<Connection, String> {
        let existing = || self.shared.lock().clone().filter(|connection| !connection.is_closed());
        if let Some(connection) = existing() {
            return Ok(connection);
        }
        let in_turn = async {
            let _turn = self.connecting.lock().await;
            if let Some(connection) = existing() {
                return Ok(connection);
            }
            let connection = self.connect(false).await?;
            *self.shared.lock() = Some(connection.clone());
            Ok(connection)
        };
        // Boxed, or every call's future would carry room for a TLS handshake.
        in_time(Box::pin(in_turn)).await
    }

    pub async fn watch_connection(&self) -> Result<Connection, String> {
        in_time(self.connect(true)).await
    }

    /// The certificate files are read anew, so they can be rotated.
    async fn connect(&self, keep_alive: bool) -> Result<Connection, Box<dyn Error + Send + Sync>> {
        let Route { origin, tls } = Route::new(&self.address, &self.config)?;
        // It shares the time among a name's addresses, so that a dead one does not hide the others.
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let socket = connector.call(origin.clone()).await?.into_inner();
        let Some((tls, name)) = tls else { return Ok(Connection::over(socket, origin, keep_alive).await?) };
        let socket = tls.connect(name, socket).await?;
        if socket.get_ref().1.alpn_protocol() != Some(HTTP2) {
            return Err("it does not offer HTTP/2".into());
        }
        Ok(Connection::over(socket, origin, keep_alive).await?)
    }
}

async fn in_time(
    connecting: impl Future<Output = Result<Connection, Box<dyn Error + Send + Sync>>>,
) -> Result<Connection, String> {
    let connected = timeout(CONNECT_TIMEOUT, connecting).await.map_err(|_| "timed out connecting")?;
    connected.map_err(|error| root_cause(&*error))
}

struct Route {
    origin: Uri,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Route {
    fn new(address: &str, config: &EtcdConfig) -> Result<Self, OpenError> {
        let invalid = |why: &str| OpenError::Endpoint { endpoint: address.to_owned(), why: why.to_owned() };
        let has_certificates = config.ca_file.is_some() || config.cert_file.is_some() || config.key_file.is_some();
        let (scheme, authority) =
            address.split_once("://").unwrap_or((if has_certificates { "https" } else { "http" }, address));
        if !matches!(scheme, "http" | "https") {
            return Err(invalid("the scheme must be http or https"));
        }
        let authority = authority.trim_end_matches('/').parse::<Authority>().ok();
        let authority = authority.filter(|parsed| parsed.port().is_some() && !parsed.host().is_empty());
        let authority = authority.ok_or_else(|| invalid("expected a host and a port"))?;
        let origin = format!("{scheme}://{authority}").parse().map_err(|_| invalid("expected a host and a port"))?;
        if scheme == "http" {
            return Ok(Route { origin, tls: None });
        }

        let bad_settings = |error: &dyn Error| invalid(&format!("bad TLS settings: {error}"));
        let mut roots = RootCertStore::empty();
        let ca_file = config.ca_file.as_deref().ok_or_else(|| invalid("TLS needs a CA file"))?;
        roots.add_parsable_certificates(read_certificates(ca_file)?);
        let builder = ClientConfig::builder_with_provider(crypto_provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(|error| bad_settings(&error))?;
        let builder = builder.with_root_certificates(roots);
        let mut tls = match (&config.cert_file, &config.key_file) {
            (Some(cert_file), Some(key_file)) => {
                let chain = read_certificates(cert_file)?;
                let key = PrivateKeyDer::from_pem_slice(&read(key_file)?).map_err(|error| bad_settings(&error))?;
                builder.with_client_auth_cert(chain, key).map_err(|error| bad_settings(&error))?
            }
            (None, None) => builder.with_no_client_auth(),
            _ => return Err(OpenError::IncompleteIdentity),
        };
        tls.alpn_protocols = vec![HTTP2.to_vec()];
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host).map_err(|error| bad_settings(&error))?;
        Ok(Route { origin, tls: Some((Arc::new(tls).into(), name)) })
    }
}

fn read(path: &Path) -> Result<Vec<u8>, OpenError> {
    std::fs::read(path).map_err(|error| OpenError::file(path, error))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, OpenError> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    let certificates = certificates.ok().filter(|certificates| !certificates.is_empty());
    certificates.ok_or_else(|| OpenError::file(path, "it holds no PEM certificate"))
}
