//! The parts that differ between a server behind a cluster and a standalone one.

use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;

use machinery::resource::Resource;

use super::shutdown::Shutdown;
use super::{CertificateSource, Cluster, DeclarationError, Error, Mode, Standalone};
use crate::admission::Admission;
use crate::certificates;
use crate::product::Product;
use crate::registry::Endpoint;
use crate::server::authn::Authenticator;
use crate::server::authz::Authorizer;
use crate::server::tls::ServingCertificate;
use crate::standalone::credentials::Credentials;
use crate::standalone::namespaces::{self, NamespaceController, StoredNamespaces};
use crate::storage::Store;

pub enum Environment {
    Cluster(Box<ClusterEnvironment>),
    Standalone(Box<StandaloneEnvironment>),
}

pub struct ClusterEnvironment {
    client: kube::Client,
    authentication: kube::Client,
    authorization: kube::Client,
    certificate: CertificateSource,
}

pub struct StandaloneEnvironment {
    settings: Standalone,
    credentials: Credentials,
    namespace_resource: &'static Resource,
}

impl Environment {
    pub async fn new(mode: Mode, product: Product, address: SocketAddr) -> Result<Self, Error> {
        Ok(match mode {
            Mode::Cluster(settings) => Environment::Cluster(Box::new(ClusterEnvironment::new(settings).await?)),
            Mode::Standalone(settings) => {
                Environment::Standalone(Box::new(StandaloneEnvironment::new(settings, product, address)?))
            }
        })
    }

    pub fn client(&self) -> Option<kube::Client> {
        match self {
            Environment::Cluster(cluster) => Some(cluster.client.clone()),
            Environment::Standalone(_) => None,
        }
    }

    /// Returns the Namespace resource if the server has to store namespaces itself.
    pub fn namespace_resource(&self) -> Option<&'static Resource> {
        match self {
            Environment::Cluster(_) => None,
            Environment::Standalone(standalone) => Some(standalone.namespace_resource),
        }
    }

    pub fn admission(&self, product: Product, store: &Store, shutdown: &Shutdown) -> Admission {
        match self {
            Environment::Cluster(cluster) => {
                Admission::in_cluster(product, cluster.client.clone(), cluster.authorization.clone(), &shutdown.stopped)
            }
            Environment::Standalone(standalone) => {
                Admission::standalone(StoredNamespaces::new(store), standalone.permanent_namespaces())
            }
        }
    }

    pub fn authorizer(&self) -> Authorizer {
        match self {
            Environment::Cluster(cluster) => Authorizer::new(Some(cluster.authorization.clone())),
            Environment::Standalone(_) => Authorizer::new(None),
        }
    }

    pub async fn authenticator(&self, shutdown: &Shutdown) -> Result<Authenticator, Error> {
        let authenticator = match self {
            Environment::Cluster(cluster) => {
                Authenticator::delegated(cluster.authentication.clone(), shutdown.stopped.clone()).await
            }
            Environment::Standalone(standalone) => Authenticator::certificates_only(&standalone.credentials.ca),
        };
        authenticator.map_err(Error::authentication)
    }

    pub async fn certificate(
        &self,
        product: Product,
        api_service_names: Vec<String>,
        shutdown: &Shutdown,
    ) -> Result<Arc<ServingCertificate>, Error> {
        let cluster = match self {
            Environment::Cluster(cluster) => cluster,
            Environment::Standalone(standalone) => {
                let serving = &standalone.credentials.serving;
                return ServingCertificate::from_pem(serving.certificate.as_bytes(), serving.key.as_bytes())
                    .map_err(Error::certificate);
            }
        };
        match cluster.certificate.clone() {
            CertificateSource::Files { chain, key } => {
                ServingCertificate::from_files(chain, key, shutdown.stopped.clone()).map_err(Error::certificate)
            }
            CertificateSource::SelfManaged(settings) => {
                // Rotation ends at the first stage of shutdown, because a replica that is leaving must not write back
                // a key that is being replaced.
                let stop = shutdown.announced.clone();
                certificates::start_rotation(cluster.client.clone(), product, settings, api_service_names, stop)
                    .await
                    .map_err(Error::certificate)
            }
        }
    }
}

impl ClusterEnvironment {
    async fn new(settings: Cluster) -> Result<Self, Error> {
        let general = settings.kubeconfig.as_deref();
        let authentication = cluster::connect(settings.authentication_kubeconfig.as_deref().or(general)).await?;
        let authorization =
            cluster::connect_for_reviews(settings.authorization_kubeconfig.as_deref().or(general)).await?;
        let client = cluster::connect(general).await?;
        Ok(ClusterEnvironment { client, authentication, authorization, certificate: settings.certificate })
    }
}

impl StandaloneEnvironment {
    fn new(settings: Standalone, product: Product, address: SocketAddr) -> Result<Self, Error> {
        if !namespaces::set_finalizer(product) {
            return Err(DeclarationError::SecondDomain.into());
        }
        let namespace_resource = Box::leak(Box::new(namespaces::resource().map_err(DeclarationError::from)?));
        let folder = &settings.data_dir;
        let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
        created.map_err(|source| Error::DataDir { path: folder.clone(), source })?;
        let credentials = Credentials::issue(product, folder, address).map_err(Error::certificate)?;
        Ok(StandaloneEnvironment { settings, credentials, namespace_resource })
    }

    /// Returns the namespaces that are created at startup and cannot be deleted.
    fn permanent_namespaces(&self) -> Vec<String> {
        let mut names = vec!["default".to_owned()];
        names.extend_from_slice(&self.settings.namespaces);
        names
    }

    /// Creates the first namespaces, starts their controller, and writes the administrator's kubeconfig.
    pub async fn finish_startup(&self, endpoints: &[Arc<Endpoint>], shutdown: &Shutdown) -> Result<(), Error> {
        if let Some(controller) = NamespaceController::new(endpoints) {
            controller.create_initial(&self.permanent_namespaces()).await?;
            tokio::spawn(shutdown.draining.clone().run_until_cancelled_owned(controller.clean_up()));
        }
        let path = self.settings.data_dir.join("kubeconfig");
        self.credentials.write_kubeconfig(&path).map_err(Error::certificate)?;
        tracing::info!(path = %path.display(), "wrote a kubeconfig");
        Ok(())
    }
}
