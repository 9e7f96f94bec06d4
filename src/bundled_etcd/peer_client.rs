//! Connections to etcd with a member's certificate, and the two requests that are made over them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use apiserver::BoxError;
use bytes::Bytes;
use cluster::crypto::crypto_provider;
use http::uri::Authority;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use machinery::cause::root_cause;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::task::AbortOnDropHandle;

/// Making a connection, its TLS handshake and a request may each take this long.
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum PeerError {
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: pem::Error },
    #[error("cannot use the member's certificate: {0}")]
    Credentials(#[from] rustls::Error),
    #[error("cannot connect to {url}: {}", root_cause(source))]
    Unreachable { url: String, source: std::io::Error },
    #[error("no answer from {url}: {}", root_cause(&**source))]
    NoAnswer { url: String, source: BoxError },
    #[error("{url} answers {status}: {body}")]
    Refused { url: String, status: StatusCode, body: String },
    #[error("{url} does not answer with a list of members: {source}")]
    NotMembers { url: String, source: serde_json::Error },
}

/// The error for a text that is not a [`TlsUrl`], or not a [`PeerUrl`].
#[derive(Debug, thiserror::Error)]
pub enum InvalidUrl {
    #[error("expected https://HOST:PORT")]
    Tls,
    #[error("expected https://HOST:PORT or http://HOST:PORT")]
    Peer,
}

/// A URL of the form `https://HOST:PORT`.
#[derive(Clone, Debug)]
pub struct TlsUrl {
    authority: Authority,
    host: ServerName<'static>,
}

impl FromStr for TlsUrl {
    type Err = InvalidUrl;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let authority: Authority = text.strip_prefix("https://")?.parse().ok()?;
            let host = authority.host().trim_matches(['[', ']']).to_owned().try_into().ok()?;
            authority.port_u16()?;
            Some(TlsUrl { host, authority })
        };
        parse().ok_or(InvalidUrl::Tls)
    }
}

impl fmt::Display for TlsUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "https://{}", self.authority)
    }
}

/// The URL of a peer listener. It has no TLS if its member is still to be upgraded.
#[derive(Clone, Debug)]
pub enum PeerUrl {
    Tls(TlsUrl),
    Plain(Authority),
}

impl FromStr for PeerUrl {
    type Err = InvalidUrl;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.strip_prefix("http://") {
            Some(rest) => rest.parse::<Authority>().ok().filter(|found| found.port().is_some()).map(PeerUrl::Plain),
            None => text.parse().ok().map(PeerUrl::Tls),
        };
        parsed.ok_or(InvalidUrl::Peer)
    }
}

impl fmt::Display for PeerUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            PeerUrl::Tls(url) => url.fmt(formatter),
            PeerUrl::Plain(authority) => write!(formatter, "http://{authority}"),
        }
    }
}

impl PeerUrl {
    /// Returns the list of members that the member at this URL has.
    pub(super) async fn members(&self, credentials: &Credentials) -> Result<Vec<Member>, PeerError> {
        match self {
            PeerUrl::Tls(url) => credentials.members(url).await,
            PeerUrl::Plain(authority) => {
                let url = self.to_string();
                let stream = dial(&url, authority).await?;
                list_members(stream, &url, authority).await
            }
        }
    }
}

/// A member as etcd has stored it.
#[derive(Deserialize)]
pub struct Member {
    pub id: u64,
    /// The name is empty until the member has first started.
    #[serde(default)]
    pub name: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    #[serde(rename = "clientURLs")]
    client_urls: Option<Vec<String>>,
}

impl Member {
    pub(super) fn has_started(&self) -> bool {
        self.client_urls.as_ref().is_some_and(|urls| !urls.is_empty())
    }
}

/// The files of a member's certificate. They are read for each connection, because they are renewed.
#[derive(Clone)]
pub struct Credentials {
    pub ca_file: PathBuf,
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

impl Credentials {
    pub(super) async fn connect(&self, url: &TlsUrl) -> Result<TlsStream<TcpStream>, PeerError> {
        let connector = self.connector()?;
        let url_text = url.to_string();
        let socket = dial(&url_text, &url.authority).await?;
        let connected = timeout(TIMEOUT, connector.connect(url.host.clone(), socket)).await;
        let handshake = connected.map_err(|error| no_answer(&url_text, error))?;
        handshake.map_err(|error| no_answer(&url_text, error))
    }

    /// Returns the list of members that the member at `peer_url` has. A peer listener answers this even without a
    /// quorum.
    pub(super) async fn members(&self, peer_url: &TlsUrl) -> Result<Vec<Member>, PeerError> {
        let stream = self.connect(peer_url).await?;
        list_members(stream, &peer_url.to_string(), &peer_url.authority).await
    }

    /// Does what `etcdctl member update` does, through etcd's JSON gateway.
    pub(super) async fn update_member(&self, gateway: &TlsUrl, id: u64, peer_url: &TlsUrl) -> Result<(), PeerError> {
        let update = json!({"ID": id.to_string(), "peerURLs": [peer_url.to_string()]});
        let stream = self.connect(gateway).await?;
        let path = "/v3/cluster/member/update";
        request(stream, &gateway.to_string(), &gateway.authority, Method::POST, path, update.to_string()).await?;
        Ok(())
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

async fn dial(url: &str, authority: &Authority) -> Result<TcpStream, PeerError> {
    let connecting = async {
        let socket = timeout(TIMEOUT, TcpStream::connect(authority.as_str())).await??;
        socket.set_nodelay(true)?;
        Ok::<_, std::io::Error>(socket)
    };
    connecting.await.map_err(|source| PeerError::Unreachable { url: url.to_owned(), source })
}

async fn list_members(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    url: &str,
    authority: &Authority,
) -> Result<Vec<Member>, PeerError> {
    let answer = request(stream, url, authority, Method::GET, "/members", String::new()).await?;
    serde_json::from_slice(&answer).map_err(|source| PeerError::NotMembers { url: url.to_owned(), source })
}

async fn request(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    url: &str,
    authority: &Authority,
    method: Method,
    path: &str,
    body: String,
) -> Result<Bytes, PeerError> {
    let exchange = async {
        let request = Request::builder().method(method).uri(path).header(header::HOST, authority.as_str());
        let request = request.body(Full::new(Bytes::from(body)))?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let _driver = AbortOnDropHandle::new(tokio::spawn(connection));
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await?.to_bytes();
        Ok::<_, BoxError>((head.status, body))
    };
    let answer = timeout(TIMEOUT, exchange).await.map_err(|error| no_answer(url, error))?;
    let (status, body) = answer.map_err(|error| no_answer(url, error))?;
    if !status.is_success() {
        return Err(PeerError::Refused { url: url.to_owned(), status, body: String::from_utf8_lossy(&body).into() });
    }
    Ok(body)
}

fn no_answer(url: &str, error: impl Into<BoxError>) -> PeerError {
    PeerError::NoAnswer { url: url.to_owned(), source: error.into() }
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
