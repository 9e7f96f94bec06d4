//! The clusters that Applications deploy to: our own, and those in KubeVela's cluster Secrets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use cluster::ClusterKinds;
use cluster::json_client::{JSON, JsonClient, Request};
use machinery::json::text;
use machinery::metadata;
use oam::render::application::ClusterVersion;
use oam::resolve::{LOCAL_CLUSTER, VELA_NAMESPACE};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::indexes::VelaIndexer;
use crate::client::{Api, HttpClient, Kind, RequestError};
use crate::engine::cache::Cache;
use crate::engine::{Discovery, Engine};

const CREDENTIAL_LABEL: &str = "cluster.core.oam.dev/cluster-credential-type";
/// KubeVela gives each cluster this label, which is true only for our own.
const CONTROL_PLANE_LABEL: &str = "cluster.core.oam.dev/control-plane";
/// The Secrets are read again when they are needed and older than this.
const SECRETS_AGE: Duration = Duration::from_secs(3);
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(4);
/// A reconcile waits this long for a cluster's first answer.
const FIRST_ANSWER_WAIT: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("there is no cluster {0:?}: {VELA_NAMESPACE} has no cluster Secret of that name")]
    Unknown(String),
    #[error("the cluster {name} cannot be reached: {why}")]
    Down { name: String, why: String },
    #[error("the cluster Secrets cannot be read: {0}")]
    Secrets(RequestError),
}

/// The latest answer to a probe. It is `None` before the first.
type Probe = Option<Result<ClusterVersion, String>>;

pub struct Cluster {
    pub name: String,
    pub engine: Arc<Engine>,
    /// Our own cluster is not probed.
    probe: Option<watch::Receiver<Probe>>,
    _stop: Option<DropGuard>,
}

struct Registered {
    secret: Value,
    /// The connection is made when the cluster is first used.
    cluster: Option<Arc<Cluster>>,
}

pub struct Clusters {
    local: Arc<Cluster>,
    remote: Mutex<(Option<Instant>, BTreeMap<String, Registered>)>,
    stop: CancellationToken,
}

pub fn is_local(name: &str) -> bool {
    name.is_empty() || name == LOCAL_CLUSTER
}

impl Cluster {
    pub fn is_local(&self) -> bool {
        self.probe.is_none()
    }

    pub async fn version(&self) -> ClusterVersion {
        let probed = self.probe.as_ref().and_then(|probe| probe.borrow().clone()?.ok());
        match probed {
            Some(version) => version,
            None => self.engine.discovery.version().await,
        }
    }

    /// Fails at once while the cluster is down, so that it holds up no other.
    async fn check(&self) -> Result<(), ClusterError> {
        let Some(mut probe) = self.probe.clone() else { return Ok(()) };
        let _ = timeout(FIRST_ANSWER_WAIT, probe.wait_for(Option::is_some)).await;
        let answer = probe.borrow().clone().unwrap_or_else(|| Err("it has not answered yet".to_owned()));
        answer.map(drop).map_err(|why| ClusterError::Down { name: self.name.clone(), why })
    }
}

impl Clusters {
    pub fn new(engine: Arc<Engine>, stop: CancellationToken) -> Self {
        let local = Arc::new(Cluster { name: LOCAL_CLUSTER.to_owned(), engine, probe: None, _stop: None });
        Clusters { local, remote: Mutex::default(), stop }
    }

    pub fn local(&self) -> &Arc<Cluster> {
        &self.local
    }

    async fn with_registered<T>(
        &self,
        work: impl FnOnce(&mut BTreeMap<String, Registered>) -> T,
    ) -> Result<T, ClusterError> {
        let (read_at, registered) = &mut *self.remote.lock().await;
        if read_at.is_none_or(|time| time.elapsed() > SECRETS_AGE) {
            let listed = self.local.engine.api.list_all(&Kind::SECRET, VELA_NAMESPACE, CREDENTIAL_LABEL).await;
            let mut earlier = std::mem::take(registered);
            let secrets = match listed {
                Ok(secrets) => secrets,
                Err(error) => {
                    *registered = earlier;
                    return Err(ClusterError::Secrets(error));
                }
            };
            for secret in secrets {
                let name = metadata::text(&secret, "name").to_owned();
                let unchanged = earlier.remove(&name).filter(|known| known.secret.get("data") == secret.get("data"));
                registered.insert(name, Registered { secret, cluster: unchanged.and_then(|known| known.cluster) });
            }
            *read_at = Some(Instant::now());
        }
        Ok(work(registered))
    }

    /// Returns a cluster that answers.
    pub async fn get(&self, name: &str) -> Result<Arc<Cluster>, ClusterError> {
        if is_local(name) {
            return Ok(self.local.clone());
        }
        let found = self.with_registered(|all| all.get(name).map(|it| (it.secret.clone(), it.cluster.clone()))).await?;
        let cluster = match found.ok_or_else(|| ClusterError::Unknown(name.to_owned()))? {
            (_, Some(cluster)) => cluster,
            (secret, None) => {
                let new =
                    self.connect(&secret).await.map_err(|why| ClusterError::Down { name: name.to_owned(), why })?;
                let kept =
                    self.with_registered(|all| Some(all.get_mut(name)?.cluster.get_or_insert(new).clone())).await?;
                kept.ok_or_else(|| ClusterError::Unknown(name.to_owned()))?
            }
        };
        cluster.check().await?;
        Ok(cluster)
    }

    /// Returns the clusters that have all these labels. Our own has only that of the control plane.
    pub async fn matching(&self, labels: &Value) -> Result<Vec<String>, ClusterError> {
        let mut wanted = labels.as_object().cloned().unwrap_or_default();
        let is_control_plane = wanted.remove(CONTROL_PLANE_LABEL);
        let allows = |value: &str| is_control_plane.as_ref().is_none_or(|wanted| wanted == value);
        let has_all = |secret: &Value| {
            allows("false") && wanted.iter().all(|(key, value)| oam::render::label(secret, key) == value.as_str())
        };
        let names = |all: &mut BTreeMap<String, Registered>| {
            Vec::from_iter(all.iter().filter(|(_, it)| has_all(&it.secret)).map(|(name, _)| name.clone()))
        };
        let local = (wanted.is_empty() && allows("true")).then(|| LOCAL_CLUSTER.to_owned());
        Ok(local.into_iter().chain(self.with_registered(names).await?).collect())
    }

    async fn connect(&self, secret: &Value) -> Result<Arc<Cluster>, String> {
        let client = cluster::connect_with(kubeconfig_of(secret)?).await.map_err(|error| error.to_string())?;
        let stop = self.stop.child_token();
        let (answers, probe) = watch::channel(None);
        tokio::spawn(stop.clone().run_until_cancelled_owned(keep_probing(client.clone(), answers)));
        let http = Arc::new(HttpClient::with_timeout(client.clone(), REQUEST_TIMEOUT));
        let metrics = self.local.engine.metrics.clone();
        let engine = Arc::new(Engine {
            api: Api::for_reconcilers(http.clone(), metrics.writes.clone()),
            cache: Cache::new(http, VelaIndexer, stop.clone()),
            discovery: Discovery::new(ClusterKinds::new(Some(client), Default::default())),
            metrics,
        });
        let name = metadata::text(secret, "name").to_owned();
        Ok(Arc::new(Cluster { name, engine, probe: Some(probe), _stop: Some(stop.drop_guard()) }))
    }
}

/// Only these keys are read, so a Secret can name neither a file nor a program.
fn kubeconfig_of(secret: &Value) -> Result<Value, String> {
    let encoded = |key: &str| secret.get("data")?.get(key)?.as_str().filter(|text| !text.is_empty());
    let decoded = |key| Some(String::from_utf8(STANDARD.decode(encoded(key)?).ok()?).ok()?.trim().to_owned());
    let server = decoded("endpoint").ok_or("its Secret has no endpoint")?;
    let cluster =
        json!({"server": server, "certificate-authority-data": encoded("ca.crt"), "proxy-url": decoded("proxy-url")});
    let user = json!({"token": decoded("token"), "client-certificate-data": encoded("tls.crt"), "client-key-data": encoded("tls.key")});
    Ok(json!({
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "current-context": "it",
    }))
}

async fn keep_probing(client: kube::Client, answers: watch::Sender<Probe>) {
    let client = JsonClient::new(client, PROBE_TIMEOUT);
    loop {
        let request =
            Request { method: http::Method::GET, path: "/version", media_type: JSON, body: None, impersonated: None };
        let info = client.send(request).await.and_then(|reply| reply.json()).map_err(|error| error.to_string());
        answers.send_replace(Some(info.map(|info| ClusterVersion {
            platform: text(&info, "/platform").to_owned(),
            ..text(&info, "/gitVersion").parse().unwrap_or_default()
        })));
        sleep(PROBE_INTERVAL).await;
    }
}
