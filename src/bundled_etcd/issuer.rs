//! The process that fills the Secrets of the bundled etcd and renews its certificates.
//!
//! It needs nothing but the cluster's own API, so it also works while etcd and the server wait for a certificate.
//! Every write is conditional, so two issuers may run at once.

use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use tokio::time::{sleep, timeout};

use super::SecretData;
use super::authority::Authority;
use super::readiness::Readiness;
use super::renewal::{CertConfig, RenewalError, Secrets};

const MAX_INTERVAL: Duration = Duration::from_secs(10);
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Settings {
    pub namespace: String,
    /// The headless Service of the members. The names of the Secrets start with it.
    pub service: String,
    pub lifetime: Duration,
}

#[derive(Debug, thiserror::Error)]
enum IssuerError {
    #[error("cannot use the Secret {name}, which the manifests in deploy/ create: {source}")]
    Secret { name: String, source: Box<kube::Error> },
    #[error(transparent)]
    Renewal(#[from] RenewalError),
    #[error("the cluster did not answer within {RECONCILE_TIMEOUT:?}")]
    TimedOut,
}

struct Issuer {
    secrets: Api<Secret>,
    service: String,
    config: CertConfig,
    /// The CA that was last known to be in its Secret.
    remembered: Option<Authority>,
}

/// Reconciles the Secrets at intervals. The process is ready while the last reconcile has succeeded.
pub async fn run(client: kube::Client, settings: Settings, mut readiness: Readiness) -> Infallible {
    let pause = MAX_INTERVAL.min(settings.lifetime / 60);
    let mut issuer = Issuer {
        secrets: Api::namespaced(client, &settings.namespace),
        config: CertConfig::new(&settings.namespace, &settings.service, settings.lifetime),
        service: settings.service,
        remembered: None,
    };
    loop {
        let outcome = timeout(RECONCILE_TIMEOUT, issuer.reconcile()).await.unwrap_or(Err(IssuerError::TimedOut));
        readiness.set(outcome.is_ok());
        if let Err(error) = outcome {
            tracing::error!(%error, "the certificates of etcd are not being renewed");
        }
        sleep(pause).await;
    }
}

impl Issuer {
    async fn reconcile(&mut self) -> Result<(), IssuerError> {
        let ca = self.read("ca").await?;
        let member = self.read("member-tls").await?;
        let client = self.read("client-tls").await?;
        let found = Secrets { ca: data_of(&ca), member: data_of(&member), client: data_of(&client) };
        let authority = found.authority(self.remembered.as_ref())?;
        let wanted = found.renewed(&authority, &self.config, Timestamp::now())?;
        // The CA is stored first, so that no pod can come to trust a CA that is then lost.
        self.write(ca, wanted.ca).await?;
        self.remembered = Some(authority);
        self.write(member, wanted.member).await?;
        self.write(client, wanted.client).await
    }

    async fn read(&self, suffix: &str) -> Result<Secret, IssuerError> {
        let name = format!("{}-{suffix}", self.service);
        self.secrets.get(&name).await.map_err(|source| IssuerError::Secret { name, source: source.into() })
    }

    async fn write(&self, mut secret: Secret, data: SecretData) -> Result<(), IssuerError> {
        if secret.data.as_ref() == Some(&data) {
            return Ok(());
        }
        secret.data = Some(data);
        let name = secret.name_any();
        if let Err(source) = self.secrets.replace(&name, &PostParams::default(), &secret).await {
            return Err(IssuerError::Secret { name, source: source.into() });
        }
        tracing::info!(secret = name, "stored a certificate");
        Ok(())
    }
}

fn data_of(secret: &Secret) -> SecretData {
    secret.data.clone().unwrap_or_default()
}
