//! The ConfigMap that records, in the cluster, what is known about the store.
//!
//! The ConfigMap is in kube-system and in none of the manifests, so that it outlasts `kubectl delete -k`.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, Patch, PatchParams};
use machinery::cause::root_cause;
use parking_lot::Mutex;
use prometheus::IntCounter;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::hidden_crds::Routes;
use super::loss::Known;

const NAMESPACE: &str = "kube-system";
pub const MANAGER: &str = "oam-apiserver";
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// A failure that goes on is logged this often.
const FAILURE_LOG_INTERVAL: Duration = Duration::from_secs(30);

/// An entry of the ConfigMap, with the annotation by which an operator overrules it.
#[derive(Clone, Copy)]
pub struct Entry {
    key: &'static str,
    annotation: &'static str,
}

pub const STORE: Entry = Entry { key: "store", annotation: "oam.dev/accept-loss" };
pub const ROUTES: Entry = Entry { key: "apiServices", annotation: "oam.dev/accept-hidden-crds" };

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("another replica has changed it")]
    Conflict,
    /// The cluster has refused the request with this message.
    #[error("{0}")]
    Refused(String),
    #[error("{}", root_cause(&**.0))]
    Unreachable(Box<kube::Error>),
    #[error("no answer within {CALL_TIMEOUT:?}")]
    Timeout,
    #[error("its entry {key:?} is damaged ({why}); check that the store is whole, and then delete the ConfigMap")]
    Damaged { key: &'static str, why: serde_json::Error },
}

/// The contents of the ConfigMap. The default value means that the ConfigMap does not exist.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    resource_version: Option<String>,
    pub store: Option<Known>,
    pub routes: Routes,
    pub accepted_loss: Option<String>,
    pub accepted_crds: Option<String>,
}

impl Record {
    pub fn exists(&self) -> bool {
        self.resource_version.is_some()
    }

    fn parse(map: ConfigMap) -> Result<Self, RecordError> {
        let data = map.data.unwrap_or_default();
        let mut annotations = map.metadata.annotations.unwrap_or_default();
        Ok(Record {
            resource_version: map.metadata.resource_version,
            store: parse_entry(&data, STORE)?,
            routes: parse_entry(&data, ROUTES)?.unwrap_or_default(),
            accepted_loss: annotations.remove(STORE.annotation),
            accepted_crds: annotations.remove(ROUTES.annotation),
        })
    }
}

fn parse_entry<T: DeserializeOwned>(data: &BTreeMap<String, String>, entry: Entry) -> Result<Option<T>, RecordError> {
    let parsed = data.get(entry.key).map(|text| serde_json::from_str(text)).transpose();
    parsed.map_err(|why| RecordError::Damaged { key: entry.key, why })
}

/// What a write does with the entry's annotation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Annotation {
    Keep,
    Remove,
}

pub struct RecordClient {
    api: kube::Api<ConfigMap>,
    name: String,
    failures: IntCounter,
    last_failure_log: Mutex<Option<Instant>>,
}

impl RecordClient {
    pub fn new(client: kube::Client, name: &str, metrics: &prometheus::Registry) -> prometheus::Result<Self> {
        let failures = IntCounter::new("oam_store_record_errors_total", "Failed calls for the store's record.")?;
        metrics.register(Box::new(failures.clone()))?;
        let api = kube::Api::namespaced(client, NAMESPACE);
        Ok(RecordClient { api, name: name.to_owned(), failures, last_failure_log: Mutex::default() })
    }

    /// The command by which an operator accepts what `token` names, and nothing else.
    pub fn accepting_command(&self, entry: Entry, token: &str) -> String {
        format!("kubectl -n {NAMESPACE} annotate configmap {} --overwrite {}={token}", self.name, entry.annotation)
    }

    /// Reads the record with a list by name, which is a consistent read. The server already has the right to list
    /// ConfigMaps, for admission.
    pub async fn read(&self) -> Result<Record, RecordError> {
        let by_name = ListParams::default().fields(&format!("metadata.name={}", self.name));
        let listed = call(self.api.list(&by_name)).await;
        let record = listed.and_then(|mut list| list.items.pop().map_or_else(|| Ok(Record::default()), Record::parse));
        self.report("read", record)
    }

    /// Makes the ConfigMap if it is absent, and leaves its data alone if it is not. This is a server-side
    /// apply because RBAC can limit that to one name, which it cannot do for a POST.
    pub async fn create(&self) -> Result<Record, RecordError> {
        let empty = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": self.name, "labels": {"app.kubernetes.io/name": "oam-apiserver"}},
        });
        self.patch(&PatchParams::apply(MANAGER).force(), Patch::Apply(empty)).await
    }

    /// Sets one entry, unless the ConfigMap has changed since `seen`.
    pub async fn write(
        &self,
        seen: &Record,
        entry: Entry,
        value: &impl Serialize,
        annotation: Annotation,
    ) -> Result<Record, RecordError> {
        let resource_version = match &seen.resource_version {
            Some(version) => Some(version.clone()),
            None => {
                let created = self.create().await?;
                if created.store.is_some() || !created.routes.is_empty() {
                    return Err(RecordError::Conflict);
                }
                created.resource_version
            }
        };
        let annotations = match annotation {
            Annotation::Keep => json!({}),
            Annotation::Remove => json!({entry.annotation: null}),
        };
        let patch = json!({
            "metadata": {"resourceVersion": resource_version, "annotations": annotations},
            "data": {entry.key: json!(value).to_string()},
        });
        let options = PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() };
        self.patch(&options, Patch::Merge(patch)).await
    }

    async fn patch(&self, options: &PatchParams, patch: Patch<Value>) -> Result<Record, RecordError> {
        let patched = call(self.api.patch(&self.name, options, &patch)).await;
        self.report("write", patched.and_then(Record::parse))
    }

    fn report(&self, verb: &str, result: Result<Record, RecordError>) -> Result<Record, RecordError> {
        if let Err(error) = &result
            && !matches!(error, RecordError::Conflict)
        {
            self.failures.inc();
            let mut last_failure_log = self.last_failure_log.lock();
            if last_failure_log.is_none_or(|last| last.elapsed() >= FAILURE_LOG_INTERVAL) {
                *last_failure_log = Some(Instant::now());
                tracing::warn!(%error, "cannot {verb} the ConfigMap {NAMESPACE}/{}; retrying", self.name);
            }
        }
        result
    }
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, RecordError> {
    match tokio::time::timeout(CALL_TIMEOUT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => Err(RecordError::Conflict),
        Ok(Err(kube::Error::Api(status))) => Err(RecordError::Refused(status.message)),
        Ok(Err(error)) => Err(RecordError::Unreachable(error.into())),
        Err(_) => Err(RecordError::Timeout),
    }
}
