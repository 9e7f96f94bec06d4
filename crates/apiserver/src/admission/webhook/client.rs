//! HTTPS to one webhook, over pooled connections. Redirects are not followed.

use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use cluster::Tolerant;
use futures::future::BoxFuture;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{HeaderMap, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;
use k8s_openapi::api::core::v1::Service;
use kube::Api;

use super::error::{ConfigError, PostError};

/// Some webhooks send the request back with their answer: two objects, and a patch in base64.
const MAX_REPLY_BYTES: usize = 12 << 20;
/// client-go retries this many times too.
const MAX_RETRIES: usize = 10;
const MAX_IDLE_CONNECTIONS: usize = 32;
/// This timeout is below that of common servers, so that they seldom close a connection just as we reuse it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const SERVICE_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const HTTPS_PORT: i32 = 443;

pub struct Client {
    pub url: Uri,
    pool: hyper_util::client::legacy::Client<HttpsConnector<HttpConnector<AddressResolver>>, Full<Bytes>>,
}

impl Client {
    pub fn new(config: WebhookClientConfig, timeout: Duration, cluster: &kube::Client) -> Result<Client, ConfigError> {
        let (url, service) = match (config.url, config.service) {
            (Some(url), _) => (url, None),
            (None, Some(service)) => {
                let name = service.name;
                let namespace = service.namespace;
                let port = service.port.unwrap_or(HTTPS_PORT);
                let url = format!("https://{name}.{namespace}.svc:{port}{}", service.path.unwrap_or_default());
                (url, Some((Api::namespaced(cluster.clone(), &namespace), name)))
            }
            (None, None) => return Err(ConfigError::NoAddress),
        };
        let mut tcp = HttpConnector::new_with_resolver(AddressResolver { service });
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(timeout));
        let tls = super::trust::config(&config.ca_bundle.unwrap_or_default().0)?;
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http1().wrap_connector(tcp);
        let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
            .build(connector);
        let url = format!("{url}?timeout={}s", timeout.as_secs())
            .parse::<Uri>()
            .map_err(|error| ConfigError::BadUrl(error.into()))?;
        Ok(Client { url, pool })
    }

    /// The caller's timeout covers all tries, and the waits between them.
    pub async fn post(&self, body: Bytes, user_agent: &str) -> Result<Bytes, PostError> {
        let mut response = self.send(body.clone(), user_agent).await?;
        for _ in 0..MAX_RETRIES {
            let Some(delay) = retry_delay(response.status(), response.headers()) else { break };
            drop(response);
            tokio::time::sleep(delay).await;
            response = self.send(body.clone(), user_agent).await?;
        }
        if !response.status().is_success() {
            return Err(PostError::Status(response.status()));
        }
        let body = Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().await;
        body.map(|body| body.to_bytes()).map_err(PostError::Body)
    }

    async fn send(&self, body: Bytes, user_agent: &str) -> Result<Response<Incoming>, PostError> {
        let request = Request::post(&self.url)
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json")
            .header(USER_AGENT, user_agent)
            .body(Full::from(body))?;
        self.pool.request(request).await.map_err(|error| PostError::Transport(error.into()))
    }
}

/// How long to wait before another try. As in client-go, only a 429 or a 5xx is tried again, and only if its
/// `Retry-After` is a whole number of seconds.
fn retry_delay(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    if status != StatusCode::TOO_MANY_REQUESTS && status.as_u16() < 500 {
        return None;
    }
    let seconds: i64 = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.try_into().unwrap_or(0)))
}

/// Finds the addresses for a new connection. The certificate is still checked against the URL's host.
#[derive(Clone)]
struct AddressResolver {
    service: Option<(Api<Tolerant<Service>>, String)>,
}

impl AddressResolver {
    /// Following an ExternalName here lets it work where the cluster's DNS is out of reach.
    async fn resolve(self, mut host: String) -> std::io::Result<std::vec::IntoIter<SocketAddr>> {
        if let Some((services, name)) = self.service {
            match tokio::time::timeout(SERVICE_LOOKUP_TIMEOUT, services.get_opt(&name)).await {
                Ok(Ok(None)) => return Err(std::io::Error::other(format!("service {name:?} not found"))),
                Ok(Ok(Some(service))) => {
                    let alias = service
                        .read()
                        .unwrap_or_default()
                        .spec
                        .filter(|spec| spec.type_.as_deref() == Some("ExternalName"));
                    host = alias.and_then(|spec| spec.external_name).unwrap_or(host);
                }
                // If the Service cannot be read, DNS can still resolve its name.
                Ok(Err(_)) | Err(_) => {}
            }
        }
        Ok(tokio::net::lookup_host((host, 0)).await?.collect::<Vec<_>>().into_iter())
    }
}

impl tower_service::Service<Name> for AddressResolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = std::io::Error;
    type Future = BoxFuture<'static, std::io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, host: Name) -> Self::Future {
        Box::pin(self.clone().resolve(host.to_string()))
    }
}
