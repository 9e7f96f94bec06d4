//! Where a server runs, and where it stores its objects.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use crate::certificates::SelfManagedCertificate;
use crate::storage::{BackendConfig, Gate, Tagger};

/// Whether the server runs behind kube-apiserver or by itself.
#[derive(Clone, Debug)]
pub enum Mode {
    /// The server runs behind kube-apiserver, and delegates authentication, authorization and admission to it.
    Cluster(Cluster),
    /// The server needs no cluster. It has its own CA, one administrator, and namespaces of its own.
    Standalone(Standalone),
}

impl Mode {
    /// Returns `0.0.0.0:443` behind a cluster, and `127.0.0.1:8443` for a standalone server.
    pub fn default_address(&self) -> SocketAddr {
        match self {
            Mode::Cluster(_) => (Ipv4Addr::UNSPECIFIED, 443).into(),
            Mode::Standalone(_) => (Ipv4Addr::LOCALHOST, 8443).into(),
        }
    }
}

/// How a server reaches its cluster, and how the cluster comes to trust the server.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// The kubeconfig for calls to the cluster. With `None`, the server uses its pod's service account.
    pub kubeconfig: Option<PathBuf>,
    /// A kubeconfig that replaces `kubeconfig` for TokenReviews and the authentication ConfigMap.
    pub authentication_kubeconfig: Option<PathBuf>,
    /// A kubeconfig that replaces `kubeconfig` for SubjectAccessReviews.
    pub authorization_kubeconfig: Option<PathBuf>,
    /// Where the serving certificate comes from.
    pub certificate: CertificateSource,
}

impl Cluster {
    /// Uses one kubeconfig for all calls to the cluster, or the pod's service account for `None`.
    pub fn new(kubeconfig: Option<PathBuf>, certificate: CertificateSource) -> Self {
        Cluster { kubeconfig, authentication_kubeconfig: None, authorization_kubeconfig: None, certificate }
    }
}

/// Where the serving certificate of a server behind a cluster comes from.
#[derive(Clone, Debug)]
pub enum CertificateSource {
    /// The certificate is in PEM files, which are reloaded when they change.
    Files {
        /// The certificate, followed by any intermediates.
        chain: PathBuf,
        /// The certificate's private key.
        key: PathBuf,
    },
    /// The server issues and rotates its own certificate.
    SelfManaged(SelfManagedCertificate),
}

/// The settings of a server that has no cluster.
#[derive(Clone, Debug)]
pub struct Standalone {
    /// The folder for the CA's key. The server writes the file `kubeconfig` there once it is ready.
    pub data_dir: PathBuf,
    /// The namespaces that are created at startup, besides `default`. Like `default`, they cannot be deleted.
    pub namespaces: Vec<String>,
}

/// Where objects are stored.
#[derive(Clone)]
pub struct Storage {
    /// The etcd cluster or the embedded store.
    pub backend: BackendConfig,
    /// The start of every key, such as `/bookshelf`. Servers that share an etcd need different prefixes.
    pub prefix: String,
    /// An index over the cached objects, with which an extension can find objects without reading all of them.
    pub index: Option<Tagger>,
    /// A check that may refuse the stored contents before any of them is served.
    pub gate: Option<Arc<dyn Gate>>,
}

impl Storage {
    /// Stores objects under `prefix`, with no index and no gate.
    pub fn new(backend: BackendConfig, prefix: impl Into<String>) -> Self {
        Storage { backend, prefix: prefix.into(), index: None, gate: None }
    }
}
