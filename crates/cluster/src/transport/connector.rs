//! Opening a connection to kube-apiserver.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use http::Uri;
use hyper_rustls::{DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, ResolveServerName};
use hyper_util::client::legacy::connect::HttpConnector;
use kube::client::ConfigExt;
use tower::{BoxError, Service};

use super::TransportError;
use crate::ConnectError;

/// The timeout includes the TLS handshake, because the kernel of a frozen server still accepts connections.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Protocol {
    Http1,
    Http2IfOffered,
}

/// A connector that can offer HTTP/2, which kube's own connector does not.
#[derive(Clone)]
pub struct Connector(HttpsConnector<HttpConnector>);

impl Connector {
    pub fn new(config: &kube::Config, protocol: Protocol) -> Result<Self, ConnectError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // This time is divided among the addresses of a name, so that a dead one does not hide the others.
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));

        let mut tls = config.rustls_client_config()?;
        tls.alpn_protocols = match protocol {
            Protocol::Http1 => vec![b"http/1.1".to_vec()],
            Protocol::Http2IfOffered => vec![b"h2".to_vec(), b"http/1.1".to_vec()],
        };
        let server_name: Arc<dyn ResolveServerName + Send + Sync> = match &config.tls_server_name {
            Some(name) => {
                let parsed = name.clone().try_into().map_err(|_| ConnectError::ServerName(name.clone()))?;
                Arc::new(FixedServerNameResolver::new(parsed))
            }
            None => Arc::new(DefaultServerNameResolver::default()),
        };
        Ok(Connector(HttpsConnector::new(tcp, tls, false, server_name)))
    }
}

impl Service<Uri> for Connector {
    type Response = <HttpsConnector<HttpConnector> as Service<Uri>>::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.0.call(server));
        Box::pin(async { connecting.await.map_err(|_| TransportError::ConnectTimeout)? })
    }
}
