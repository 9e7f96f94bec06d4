//! Our own use of the cluster's API, as its client.

mod backoff;
pub mod crypto;
pub mod json_client;
mod mirror;
mod openapi;
mod review;
mod tolerant;
mod transport;
mod watch;

use std::path::Path;

use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};

pub use mirror::Mirror;
pub use openapi::{ClusterKinds, KindsVersion};
pub use review::{ReviewError, Reviewer};
pub use tolerant::{Tolerant, Unreadable};
use transport::Protocol;
pub use watch::{WatchFailure, list_and_watch};

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig {path}: {source}")]
    Kubeconfig { path: String, source: kube::config::KubeconfigError },
    #[error("not running in a pod ({0}); pass --kubeconfig, or --standalone to run without a cluster")]
    NotInCluster(#[from] kube::config::InClusterError),
    #[error("cannot make a client for the cluster: {0}")]
    Client(#[from] kube::Error),
    #[error("the kubeconfig's tls-server-name {0:?} is neither a DNS name nor an IP address")]
    ServerName(String),
    #[error(
        "the cluster cannot be reached through a proxy; remove proxy-url from the kubeconfig, and unset HTTPS_PROXY"
    )]
    Proxy,
    #[error("tokens are sent only to a verified server; use an https address, without insecure-skip-tls-verify")]
    Unverified,
}

/// Connects with the given kubeconfig, or else as the pod's service account. The user's own kubeconfig is never read.
pub async fn connect(kubeconfig: Option<&Path>) -> Result<kube::Client, ConnectError> {
    connect_in_context(kubeconfig, None).await
}

/// Like [`connect`], with another context than the kubeconfig's current one.
pub async fn connect_in_context(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<kube::Client, ConnectError> {
    transport::client(&configuration(kubeconfig, context).await?, Protocol::Http2IfOffered)
}

/// Like [`connect`], for a client that only sends reviews. Those have short timeouts of their own, so they need no
/// HTTP/2 pings. Over HTTP/2, a direct `get` that needs a review takes about a third more CPU.
pub async fn connect_for_reviews(kubeconfig: Option<&Path>) -> Result<kube::Client, ConnectError> {
    transport::client(&configuration(kubeconfig, None).await?, Protocol::Http1)
}

/// Connects as kubectl does. Without a path, that reads `KUBECONFIG` or the user's own kubeconfig.
pub async fn connect_as_caller(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<kube::Client, ConnectError> {
    Ok(callers_configuration(kubeconfig, context).await?.try_into()?)
}

/// Like [`connect_as_caller`], for a client that passes each refusal on at once instead of sending the request again.
pub async fn connect_as_caller_without_retries(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<kube::Client, ConnectError> {
    let mut config = callers_configuration(kubeconfig, context).await?;
    config.default_retry = false;
    Ok(config.try_into()?)
}

/// Connects with only the address and the CA of a kubeconfig, for requests that bring their own bearer tokens.
pub async fn connect_without_credentials(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<kube::Client, ConnectError> {
    let mut config = callers_configuration(kubeconfig, context).await?;
    if config.cluster_url.scheme_str() != Some("https") || config.accept_invalid_certs {
        return Err(ConnectError::Unverified);
    }
    config.auth_info = AuthInfo::default();
    transport::client(&config, Protocol::Http2IfOffered)
}

async fn callers_configuration(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<kube::Config, ConnectError> {
    if kubeconfig.is_none() && context.is_none() {
        return Ok(kube::Config::infer().await.map_err(kube::Error::InferConfig)?);
    }
    let path = kubeconfig.map_or("that kubectl uses".to_owned(), |path| path.display().to_string());
    let unusable = |source| ConnectError::Kubeconfig { path: path.clone(), source };
    let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(unusable)?;
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    kube::Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)
}

async fn configuration(kubeconfig: Option<&Path>, context: Option<String>) -> Result<kube::Config, ConnectError> {
    let Some(path) = kubeconfig else { return Ok(kube::Config::incluster()?) };
    let unusable = |source| ConnectError::Kubeconfig { path: path.display().to_string(), source };
    let file = Kubeconfig::read_from(path).map_err(unusable)?;
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    kube::Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)
}

/// Connects with a kubeconfig that the caller has made.
pub async fn connect_with(kubeconfig: serde_json::Value) -> Result<kube::Client, ConnectError> {
    let unusable = |source| ConnectError::Kubeconfig { path: "of the cluster".to_owned(), source };
    let file = Kubeconfig::from_yaml(&kubeconfig.to_string()).map_err(unusable)?;
    let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.map_err(unusable)?;
    transport::client(&config, Protocol::Http2IfOffered)
}
