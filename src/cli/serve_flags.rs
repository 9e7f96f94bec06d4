//! The flags of `serve`. Where k8s.io/apiserver has one, it has the same name and meaning.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use apiserver::{BackendConfig, CertificateSource, Cluster, Mode, SelfManagedCertificate, Standalone};
use machinery::duration;

use super::flag_values::{label, lifetime, namespace, service};
use super::platform_flags::PlatformFlags;
use super::storage_flags::StorageFlags;

#[derive(clap::Args)]
pub struct ServeFlags {
    /// Run without a cluster, with a CA of our own. Writes DATA_DIR/kubeconfig when ready.
    #[arg(long, conflicts_with_all = ["kubeconfig", "authentication_kubeconfig", "authorization_kubeconfig", "tls_cert_file"])]
    pub standalone: bool,

    /// The address to listen on [default: 0.0.0.0, or 127.0.0.1 when standalone].
    #[arg(long, value_name = "IP")]
    bind_address: Option<IpAddr>,

    /// The HTTPS port; 0 picks a free one [default: 443, or 8443 when standalone].
    #[arg(long, value_name = "PORT")]
    secure_port: Option<u16>,

    /// The serving certificate, followed by any intermediates, in PEM. Reloaded when it changes.
    /// Without it, the server makes and rotates its own.
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    tls_cert_file: Option<PathBuf>,

    /// The private key of --tls-cert-file, in PEM.
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,

    /// The Service that the server's own certificate is for. It is kept in the Secret NAME-certificates there.
    #[arg(long, value_name = "NAMESPACE/NAME", default_value = "oam-system/oam-apiserver", value_parser = service)]
    #[arg(conflicts_with_all = ["standalone", "tls_cert_file"])]
    service: (String, String),

    /// How long the server's own certificates last. Each is replaced after half of that.
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = lifetime)]
    #[arg(conflicts_with_all = ["standalone", "tls_cert_file"])]
    certificate_lifetime: Duration,

    /// How to reach the cluster. Not needed in a pod.
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// Replaces --kubeconfig for TokenReviews and the authentication ConfigMap.
    #[arg(long, value_name = "FILE")]
    authentication_kubeconfig: Option<PathBuf>,

    /// Replaces --kubeconfig for SubjectAccessReviews.
    #[arg(long, value_name = "FILE")]
    authorization_kubeconfig: Option<PathBuf>,

    #[command(flatten)]
    pub storage: StorageFlags,

    /// The ConfigMap in kube-system that records which store holds the cluster's objects. Only a second
    /// server, which has a store of its own and to which no APIService leads, needs another name.
    #[arg(long, value_name = "NAME", default_value = "oam-apiserver-store", value_parser = label)]
    #[arg(conflicts_with = "standalone")]
    pub store_record: String,

    /// Where the controller's Lease is, by which the server knows whether Helm and Flux should wait for it.
    #[arg(long, value_name = "NAME", default_value = "oam-system", value_parser = namespace)]
    #[arg(conflicts_with = "standalone")]
    pub controller_lease_namespace: String,

    /// How often to compact etcd's history; 0 for never.
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::parse)]
    etcd_compaction_interval: Duration,

    #[command(flatten)]
    pub platform: PlatformFlags,

    /// How long to keep serving after SIGTERM with /readyz failing, while endpoints are updated.
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration::parse)]
    pub shutdown_delay_duration: Duration,
}

impl ServeFlags {
    pub fn mode(&self) -> Mode {
        if self.standalone {
            let namespaces = vec![oam::built_in::NAMESPACE.to_owned()];
            return Mode::Standalone(Standalone { data_dir: self.storage.data_dir.clone(), namespaces });
        }
        Mode::Cluster(Cluster {
            kubeconfig: self.kubeconfig.clone(),
            authentication_kubeconfig: self.authentication_kubeconfig.clone(),
            authorization_kubeconfig: self.authorization_kubeconfig.clone(),
            certificate: self.certificate(),
        })
    }

    fn certificate(&self) -> CertificateSource {
        if let (Some(chain), Some(key)) = (&self.tls_cert_file, &self.tls_private_key_file) {
            return CertificateSource::Files { chain: chain.clone(), key: key.clone() };
        }
        let (namespace, service) = self.service.clone();
        CertificateSource::SelfManaged(SelfManagedCertificate {
            namespace,
            service,
            lifetime: self.certificate_lifetime,
            secret_hint: ", which deploy/ creates (or else pass --tls-cert-file)",
        })
    }

    pub fn address(&self) -> SocketAddr {
        let default = self.mode().default_address();
        SocketAddr::new(self.bind_address.unwrap_or(default.ip()), self.secure_port.unwrap_or(default.port()))
    }

    pub fn backend(&self) -> BackendConfig {
        self.storage.backend(self.etcd_compaction_interval)
    }
}
