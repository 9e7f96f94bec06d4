//! Connections to etcd with a member's certificate, and the two requests that the upgrade makes over them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::uri::Authority;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::task::AbortOnDropHandle;

use crate::machinery::cause::root_cause;
use crate::machinery::crypto::crypto_provider;

/// The limit on making a connection, and then again on a request.
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum PeerError {
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: pem::Error },
    #[error("cannot use the member's certificate: {0}")]
    Credentials(#[from] rustls::Error),
    #[error("no answer from {url}: {why}")]
    NoAnswer { url: TlsUrl, why: String },
    #[error("{url} answers {status}: {body}")]
    Refused { url: TlsUrl, status: StatusCode, body: String },
    #[error("{url} does not answer with a list of members: {source}")]
    NotMembers { url: TlsUrl, source: serde_json::Error },
}

/// `https://HOST:PORT`.
#[derive(Clone, Debug)]
pub struct TlsUrl {
    authority: Authority,
    host: ServerName<'static>,
    port: u16,
}

impl FromStr for TlsUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let authority: Authority = text.strip_prefix("https://")?.parse().ok()?;
            let host = authority.host().trim_matches(['[', ']']).to_owned().try_into().ok()?;
            Some(TlsUrl { host, port: authority.port_u16()?, authority })
        };
        parse().ok_or("expected https://HOST:PORT")
    }
}

impl fmt::Display for TlsUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "https://{}", self.authority)
    }
}

impl TlsUrl {
    fn no_answer(&self, error: &(dyn std::error::Error + 'static)) -> PeerError {
        PeerError::NoAnswer { url: self.clone(), why: root_cause(error) }
    }
}

/// A member as etcd has stored it.
#[derive(Deserialize)]
pub struct Member {
    pub id: u64,
    /// Empty until the member has first started.
    #[serde(default)]
    pub name: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
}

/// The files are read for each connection, because they are renewed.
#[derive(Clone)]
pub struct Credentials {
    pub ca_file: PathBuf,
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

impl Credentials {
    pub(super) async fn connect(&self, url: &TlsUrl) -> Result<TlsStream<TcpStream>, PeerError> {
        let connector = self.connector()?;
        let connecting = async {
            let socket = TcpStream::connect((&*url.host.to_str(), url.port)).await?;
            socket.set_nodelay(true)?;
            connector.connect(url.host.clone(), socket).await
        };
        let connected = timeout(TIMEOUT, connecting).await.map_err(|error| url.no_answer(&error))?;
        connected.map_err(|error| url.no_answer(&error))
    }

    /// The members as the one at `peer_url` knows them. A peer listener answers this even without a quorum.
    pub(super) async fn members(&self, peer_url: &TlsUrl) -> Result<Vec<Member>, PeerError> {
        let answer = self.request(peer_url, Method::GET, "/members", String::new()).await?;
        serde_json::from_slice(&answer).map_err(|source| PeerError::NotMembers { url: peer_url.clone(), source })
    }

    /// Does what `etcdctl member update` does, through etcd's JSON gateway.
    pub(super) async fn update_member(&self, gateway: &TlsUrl, id: u64, peer_url: &TlsUrl) -> Result<(), PeerError> {
        let update = json!({"ID": id.to_string(), "peerURLs": [peer_url.to_string()]});
        self.request(gateway, Method::POST, "/v3/cluster/member/update", update.to_string()).await?;
        Ok(())
    }

    async fn request(&self, url: &TlsUrl, method: Method, path: &str, body: String) -> Result<Bytes, PeerError> {
        let stream = self.connect(url).await?;
        let exchange = async {
            let request = Request::builder().method(method).uri(path).header(header::HOST, url.authority.as_str());
            let request = request.body(Full::new(Bytes::from(body)))?;
            let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
            let _driver = AbortOnDropHandle::new(tokio::spawn(connection));
            let (head, body) = sender.send_request(request).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await?.to_bytes();
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>((head.status, body))
        };
        let answer = timeout(TIMEOUT, exchange).await.map_err(|error| url.no_answer(&error))?;
        let (status, body) = answer.map_err(|error| url.no_answer(&*error))?;
        if !status.is_success() {
            return Err(PeerError::Refused { url: url.clone(), status, body: String::from_utf8_lossy(&body).into() });
        }
        Ok(body)
    }

    fn connector(&self) -> Result<TlsConnector, PeerError> {
        let mut roots = RootCertStore::empty();
        roots.add(read(&self.ca_file)?)?;
        let certificate: CertificateDer = read(&self.cert_file)?;
        let key: PrivateKeyDer = read(&self.key_file)?;
        let config = ClientConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![certificate], key)?;
        Ok(Arc::new(config).into())
    }
}

fn read<T: PemObject>(path: &Path) -> Result<T, PeerError> {
    T::from_pem_file(path).map_err(|source| PeerError::File { path: path.to_owned(), source })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_needs_https_a_host_and_a_port() {
        for good in ["https://etcd-0.etcd.system.svc:2382", "https://127.0.0.1:1", "https://[::1]:2382"] {
            assert_eq!(good.parse::<TlsUrl>().unwrap().to_string(), good);
        }
        for bad in ["http://etcd:2380", "etcd:2382", "https://etcd", "https://:2382", "https://etcd:2382/path", ""] {
            assert!(bad.parse::<TlsUrl>().is_err(), "{bad}");
        }
    }
}
