//! The serving certificate that the server makes for itself.
//!
//! Replicas share it through a Secret, and write its CA into their APIServices. Any of them may take
//! the next step of a rotation; every write is conditional, so they need no leader.

mod rotation;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::rotation::{CertConfig, RotationState};
use crate::product::Product;
use crate::server::tls::{ServingCertificate, TlsError};

const MAX_SYNC_INTERVAL: Duration = Duration::from_secs(10);
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);
const START_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(250);
/// How long a new replica waits for a running one to refill an emptied Secret, before it makes a new CA.
const REFILL_WAIT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the Secret {name}{hint}: {source}")]
    Secret { name: String, hint: &'static str, source: Box<kube::Error> },
    #[error("cannot keep caBundle current in the APIService {name}: {source}")]
    ApiService { name: String, source: Box<kube::Error> },
    #[error("cannot make a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("the cluster did not answer within {SYNC_TIMEOUT:?}")]
    TimedOut,
}

impl Error {
    /// Whether another replica wrote first. The next sync then reads what it wrote.
    fn is_conflict(&self) -> bool {
        let (Error::Secret { source, .. } | Error::ApiService { source, .. }) = self else { return false };
        matches!(&**source, kube::Error::Api(status) if status.code == 409)
    }
}

/// A serving certificate that the server issues and rotates by itself.
///
/// Replicas share it in the Secret `SERVICE-certificates`, which must exist and may be empty. They write its CA into
/// the `caBundle` of each APIService that leads to the Service.
#[derive(Clone, Debug)]
pub struct SelfManagedCertificate {
    /// The namespace of the Service and of the Secret.
    pub namespace: String,
    /// The name of the Service that leads to this server.
    pub service: String,
    /// How long each certificate is valid. It is replaced after half of that time.
    pub lifetime: Duration,
    /// Text that follows the Secret's name in an error, such as `", which the chart creates"`. It may be empty.
    pub secret_hint: &'static str,
}

struct Rotator {
    product: Product,
    settings: SelfManagedCertificate,
    /// An APIService of these names is ignored if it does not exist or leads to another Service.
    api_service_names: Vec<String>,
    secrets: Api<Secret>,
    api_services: Api<APIService>,
    started: Instant,
    /// The state that was last seen in the Secret, and the certificate that is being served from it.
    held: Option<(RotationState, Arc<ServingCertificate>)>,
}

/// Returns once there is a certificate to serve, and keeps it current until `stop`.
pub async fn start_rotation(
    client: kube::Client,
    product: Product,
    settings: SelfManagedCertificate,
    api_service_names: Vec<String>,
    stop: CancellationToken,
) -> Result<Arc<ServingCertificate>, Error> {
    let secrets = Api::namespaced(client.clone(), &settings.namespace);
    let api_services = Api::all(client);
    let pause = MAX_SYNC_INTERVAL.min(settings.lifetime / 60);
    let mut rotator =
        Rotator { product, settings, api_service_names, secrets, api_services, started: Instant::now(), held: None };
    let certificate = loop {
        match (rotator.sync_with_timeout().await, &rotator.held) {
            (_, Some((_, certificate))) => break certificate.clone(),
            (Err(error), None) if rotator.started.elapsed() >= START_TIMEOUT => return Err(error),
            _ => sleep(RETRY).await,
        }
    };
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        loop {
            match rotator.sync_with_timeout().await {
                Ok(()) => sleep(pause).await,
                Err(error) if error.is_conflict() => sleep(RETRY).await,
                Err(error) => {
                    tracing::warn!(%error, "the serving certificate is not being looked after");
                    sleep(pause).await;
                }
            }
        }
    }));
    Ok(certificate)
}

impl Rotator {
    async fn sync_with_timeout(&mut self) -> Result<(), Error> {
        timeout(SYNC_TIMEOUT, self.sync()).await.unwrap_or(Err(Error::TimedOut))
    }

    async fn sync(&mut self) -> Result<(), Error> {
        // The APIServices are read before the Secret, so that the patch's resourceVersion stops an older bundle from
        // replacing a newer one.
        let api_services = self.own_api_services().await;
        let has = |api_service: &APIService, state: &RotationState| bundle_of(api_service) == state.bundle;
        let is_published =
            |state: &RotationState| api_services.as_ref().is_ok_and(|all| all.iter().all(|each| has(each, state)));
        let is_first_install = api_services.as_ref().is_ok_and(|all| all.iter().all(|each| bundle_of(each).is_empty()));
        let may_begin = is_first_install || self.started.elapsed() >= REFILL_WAIT;
        let Some(state) = self.update_secret(is_published, may_begin).await? else { return Ok(()) };
        let certificate = match self.held.clone() {
            Some((earlier, certificate)) if earlier.current == state.current => certificate,
            Some((_, certificate)) => {
                certificate.replace(&state.current.certificate, &state.current.key).map(|()| certificate)?
            }
            None => ServingCertificate::from_pem(&state.current.certificate, &state.current.key)?,
        };
        self.held = Some((state.clone(), certificate));

        let options = PatchParams { field_manager: Some(self.product.name.to_owned()), ..PatchParams::default() };
        for outdated in api_services?.iter().filter(|each| !has(each, &state)) {
            let name = outdated.name_any();
            let bundle = ByteString(state.bundle.clone());
            let patch =
                json!({"metadata": {"resourceVersion": outdated.resource_version()}, "spec": {"caBundle": bundle}});
            let patched = self.api_services.patch(&name, &options, &Patch::Merge(patch)).await;
            patched.map_err(|source| Error::ApiService { name, source: source.into() })?;
        }
        Ok(())
    }

    async fn own_api_services(&self) -> Result<Vec<APIService>, Error> {
        let SelfManagedCertificate { namespace, service, .. } = &self.settings;
        let mut own = Vec::new();
        for name in &self.api_service_names {
            let found = self.api_services.get_opt(name).await;
            let found = found.map_err(|source| Error::ApiService { name: name.clone(), source: source.into() })?;
            own.extend(found.filter(|found| {
                // Kubernetes refuses a caBundle in an APIService that has insecureSkipTLSVerify.
                let spec = found.spec.as_ref().filter(|spec| spec.insecure_skip_tls_verify != Some(true));
                let target = spec.and_then(|spec| spec.service.as_ref());
                target.is_some_and(|to| (to.namespace.as_ref(), to.name.as_ref()) == (Some(namespace), Some(service)))
            }));
        }
        Ok(own)
    }

    /// Returns `None` if there is no certificate yet, and this replica may not begin one.
    async fn update_secret(
        &self,
        is_published: impl Fn(&RotationState) -> bool,
        may_begin: bool,
    ) -> Result<Option<RotationState>, Error> {
        let SelfManagedCertificate { namespace, service, lifetime, secret_hint } = &self.settings;
        let config = CertConfig {
            common_name: self.product.name,
            host: format!("{service}.{namespace}.svc"),
            lifetime: *lifetime,
        };
        let name = format!("{service}-certificates");
        let unusable = |source: kube::Error| Error::Secret {
            name: format!("{namespace}/{name}"),
            hint: secret_hint,
            source: source.into(),
        };
        let mut secret = self.secrets.get(&name).await.map_err(unusable)?;
        // A Secret that was emptied or damaged gets back what is being served, so that nothing fails.
        let known = secret.data.as_ref().and_then(RotationState::read).or_else(|| Some(self.held.as_ref()?.0.clone()));
        let state = match known.map(|known| (is_published(&known), known)) {
            Some((is_published, known)) => known.advance(&config, Timestamp::now(), is_published)?,
            None if may_begin => RotationState::new(&config, Timestamp::now())?,
            None => return Ok(None),
        };
        let data = Some(state.to_data());
        if secret.data != data {
            secret.data = data;
            self.secrets.replace(&name, &PostParams::default(), &secret).await.map_err(unusable)?;
        }
        Ok(Some(state))
    }
}

fn bundle_of(api_service: &APIService) -> &[u8] {
    api_service.spec.as_ref().and_then(|spec| spec.ca_bundle.as_ref()).map_or(&[], |bundle| &bundle.0)
}
