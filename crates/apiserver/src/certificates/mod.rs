//! The serving certificate that the server makes for itself.
//!
//! Replicas share it through a Secret, and write its CA into their APIServices. Any of them may take
//! the next step of a rotation; every write is conditional, so they need no leader.
//!
//! The certificates of the bundled etcd are apart from it, in [`etcd`].

pub mod etcd;
mod ledger;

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

use self::ledger::{Ledger, Terms};
use crate::server::tls::{ServingCertificate, TlsError};

const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const ROUND_TIMEOUT: Duration = Duration::from_secs(10);
const START_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(250);
/// Long enough for a running replica to fill an emptied Secret again.
const REFILL_WAIT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the Secret {name}, which deploy/ creates (or else pass --tls-cert-file): {source}")]
    Secret { name: String, source: Box<kube::Error> },
    #[error("cannot keep caBundle current in the APIService {name}: {source}")]
    ApiService { name: String, source: Box<kube::Error> },
    #[error("cannot make a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("the cluster did not answer within {ROUND_TIMEOUT:?}")]
    TimedOut,
}

impl Error {
    /// Another replica was first, and the next round sees what it wrote.
    fn is_conflict(&self) -> bool {
        let (Error::Secret { source, .. } | Error::ApiService { source, .. }) = self else { return false };
        matches!(&**source, kube::Error::Api(status) if status.code == 409)
    }
}

pub struct Settings {
    /// Those of the Service that leads to us.
    pub namespace: String,
    pub service: String,
    pub lifetime: Duration,
    /// Those that do not exist, or lead elsewhere, are passed over.
    pub api_services: Vec<String>,
}

struct Keeper {
    settings: Settings,
    secrets: Api<Secret>,
    api_services: Api<APIService>,
    started: Instant,
    /// As it was last seen in the Secret, and the certificate that is being served from it.
    held: Option<(Ledger, Arc<ServingCertificate>)>,
}

/// Returns once there is a certificate to serve, and keeps it current until `stop`.
pub async fn keep(
    client: kube::Client,
    settings: Settings,
    stop: CancellationToken,
) -> Result<Arc<ServingCertificate>, Error> {
    let (secrets, api_services) = (Api::namespaced(client.clone(), &settings.namespace), Api::all(client));
    let pause = LONGEST_PAUSE.min(settings.lifetime / 60);
    let mut keeper = Keeper { settings, secrets, api_services, started: Instant::now(), held: None };
    let certificate = loop {
        match (keeper.round_in_time().await, &keeper.held) {
            (_, Some((_, certificate))) => break certificate.clone(),
            (Err(error), None) if keeper.started.elapsed() >= START_TIMEOUT => return Err(error),
            _ => sleep(RETRY).await,
        }
    };
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        loop {
            match keeper.round_in_time().await {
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

impl Keeper {
    async fn round_in_time(&mut self) -> Result<(), Error> {
        timeout(ROUND_TIMEOUT, self.round()).await.unwrap_or(Err(Error::TimedOut))
    }

    async fn round(&mut self) -> Result<(), Error> {
        // Read before the Secret, so that a bundle older than theirs cannot pass the write's condition.
        let api_services = self.own_api_services().await;
        let has = |api_service: &APIService, ledger: &Ledger| bundle_of(api_service) == ledger.bundle;
        let is_published =
            |ledger: &Ledger| api_services.as_ref().is_ok_and(|all| all.iter().all(|each| has(each, ledger)));
        let is_first_install = api_services.as_ref().is_ok_and(|all| all.iter().all(|each| bundle_of(each).is_empty()));
        let may_begin = is_first_install || self.started.elapsed() >= REFILL_WAIT;
        let Some(ledger) = self.update_secret(is_published, may_begin).await? else { return Ok(()) };
        let certificate = match self.held.clone() {
            Some((earlier, certificate)) if earlier.current == ledger.current => certificate,
            Some((_, certificate)) => {
                certificate.replace(&ledger.current.certificate, &ledger.current.key).map(|()| certificate)?
            }
            None => ServingCertificate::from_pem(&ledger.current.certificate, &ledger.current.key)?,
        };
        self.held = Some((ledger.clone(), certificate));

        let options =
            PatchParams { field_manager: Some(machinery::program::NAME.to_owned()), ..PatchParams::default() };
        for outdated in api_services?.iter().filter(|each| !has(each, &ledger)) {
            let (name, bundle) = (outdated.name_any(), ByteString(ledger.bundle.clone()));
            let patch =
                json!({"metadata": {"resourceVersion": outdated.resource_version()}, "spec": {"caBundle": bundle}});
            let patched = self.api_services.patch(&name, &options, &Patch::Merge(patch)).await;
            patched.map_err(|source| Error::ApiService { name, source: source.into() })?;
        }
        Ok(())
    }

    async fn own_api_services(&self) -> Result<Vec<APIService>, Error> {
        let Settings { namespace, service, api_services: names, .. } = &self.settings;
        let mut own = Vec::new();
        for name in names {
            let found = self.api_services.get_opt(name).await;
            let found = found.map_err(|source| Error::ApiService { name: name.clone(), source: source.into() })?;
            own.extend(found.filter(|found| {
                // Kubernetes refuses a caBundle beside that flag.
                let spec = found.spec.as_ref().filter(|spec| spec.insecure_skip_tls_verify != Some(true));
                let target = spec.and_then(|spec| spec.service.as_ref());
                target.is_some_and(|to| (to.namespace.as_ref(), to.name.as_ref()) == (Some(namespace), Some(service)))
            }));
        }
        Ok(own)
    }

    /// `None` if there is no certificate yet, and this replica may not begin one.
    async fn update_secret(
        &self,
        is_published: impl Fn(&Ledger) -> bool,
        may_begin: bool,
    ) -> Result<Option<Ledger>, Error> {
        let Settings { namespace, service, lifetime, .. } = &self.settings;
        let terms = Terms { host: format!("{service}.{namespace}.svc"), lifetime: *lifetime };
        let name = format!("{service}-certificates");
        let unusable =
            |source: kube::Error| Error::Secret { name: format!("{namespace}/{name}"), source: source.into() };
        let mut secret = self.secrets.get(&name).await.map_err(unusable)?;
        // A Secret that was emptied or damaged gets back what is being served, so that nothing fails.
        let known = secret.data.as_ref().and_then(Ledger::read).or_else(|| Some(self.held.as_ref()?.0.clone()));
        let ledger = match known.map(|known| (is_published(&known), known)) {
            Some((is_published, known)) => known.advance(&terms, Timestamp::now(), is_published)?,
            None if may_begin => Ledger::new(&terms, Timestamp::now())?,
            None => return Ok(None),
        };
        if secret.data.replace(ledger.to_data()) != secret.data {
            self.secrets.replace(&name, &PostParams::default(), &secret).await.map_err(unusable)?;
        }
        Ok(Some(ledger))
    }
}

fn bundle_of(api_service: &APIService) -> &[u8] {
    api_service.spec.as_ref().and_then(|spec| spec.ca_bundle.as_ref()).map_or(&[], |bundle| &bundle.0)
}
