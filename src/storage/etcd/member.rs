//! One etcd endpoint: its address, its certificates and its connection.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::time::{Instant, timeout};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use super::EtcdConfig;
use crate::storage::OpenError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// etcd hangs up on a client that pings more often than every 5 s, or while it has no stream.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Member {
    address: String,
    config: EtcdConfig,
    channel: Mutex<Option<Channel>>,
    /// Held while connecting, so that a crowd of callers makes one connection.
    connecting: tokio::sync::Mutex<()>,
    last_failure: Mutex<Option<Instant>>,
}

impl Member {
    pub fn new(address: &str, config: &EtcdConfig) -> Result<Self, OpenError> {
        endpoint(address, config)?;
        Ok(Member {
            address: address.to_owned(),
            config: config.clone(),
            channel: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
            last_failure: Mutex::default(),
        })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn last_failure(&self) -> Option<Instant> {
        *self.last_failure.lock()
    }

    pub fn note_failure(&self) {
        *self.last_failure.lock() = Some(Instant::now());
    }

    /// Calls in flight keep the old connection.
    pub fn disconnect(&self) {
        self.channel.lock().take();
    }

    /// The shared connection. Making it is a step of its own so that a write that fails here is
    /// known not to have been sent.
    pub async fn channel(&self) -> Result<Channel, String> {
        let existing = || self.channel.lock().clone();
        if let Some(channel) = existing() {
            return Ok(channel);
        }
        let in_turn = async {
            let _turn = self.connecting.lock().await;
            if let Some(channel) = existing() {
                return Ok(channel);
            }
            let channel = self.connect().await?;
            *self.channel.lock() = Some(channel.clone());
            Ok(channel)
        };
        timeout(CONNECT_TIMEOUT, in_turn).await.unwrap_or_else(|_| Err("timed out connecting".to_owned()))
    }

    /// A new connection. The certificate files are read anew, so they can be rotated.
    pub async fn connect(&self) -> Result<Channel, String> {
        let endpoint = endpoint(&self.address, &self.config).map_err(|error| error.to_string())?;
        endpoint.connect().await.map_err(|error| root_cause(&error))
    }
}

fn endpoint(address: &str, config: &EtcdConfig) -> Result<Endpoint, OpenError> {
    let invalid = |why: &str| OpenError::Endpoint { endpoint: address.to_owned(), why: why.to_owned() };
    let has_certificates = config.ca_file.is_some() || config.cert_file.is_some() || config.key_file.is_some();
    let (scheme, authority) =
        address.split_once("://").unwrap_or((if has_certificates { "https" } else { "http" }, address));
    if !matches!(scheme, "http" | "https") {
        return Err(invalid("the scheme must be http or https"));
    }
    let authority = authority.trim_end_matches('/');
    let parsed = authority.parse::<http::uri::Authority>().ok();
    let parsed = parsed.filter(|parsed| parsed.port().is_some() && !parsed.host().is_empty());
    let parsed = parsed.ok_or_else(|| invalid("expected a host and a port"))?;
    let endpoint = Endpoint::from_shared(format!("{scheme}://{authority}"))
        .map_err(|error| invalid(&root_cause(&error)))?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(KEEP_ALIVE_INTERVAL)
        .keep_alive_timeout(KEEP_ALIVE_TIMEOUT);
    if scheme == "http" {
        return Ok(endpoint);
    }

    let ca_file = config.ca_file.as_deref().ok_or_else(|| invalid("TLS needs a CA file"))?;
    let mut tls = ClientTlsConfig::new()
        .domain_name(parsed.host().trim_matches(['[', ']']))
        .timeout(CONNECT_TIMEOUT)
        .ca_certificate(Certificate::from_pem(read_certificates(ca_file)?));
    match (&config.cert_file, &config.key_file) {
        (Some(cert_file), Some(key_file)) => {
            tls = tls.identity(Identity::from_pem(read_certificates(cert_file)?, read(key_file)?));
        }
        (None, None) => {}
        _ => return Err(OpenError::IncompleteIdentity),
    }
    endpoint.tls_config(tls).map_err(|error| invalid(&format!("bad TLS settings: {}", root_cause(&error))))
}

fn read(path: &Path) -> Result<Vec<u8>, OpenError> {
    std::fs::read(path).map_err(|error| OpenError::file(path, error))
}

fn read_certificates(path: &Path) -> Result<Vec<u8>, OpenError> {
    let pem = read(path)?;
    CertificateDer::from_pem_slice(&pem).map_err(|_| OpenError::file(path, "it holds no PEM certificate"))?;
    Ok(pem)
}

pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// tonic's own messages say little more than "transport error".
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
