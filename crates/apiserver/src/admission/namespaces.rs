//! Kubernetes' NamespaceLifecycle plugin: nothing is written to a missing namespace or created in a terminating one.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cluster::{Mirror, Tolerant};
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::api::ObjectMeta;
use machinery::encoded::Labels;
use machinery::status::{ApiError, Qualified};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Attributes, Operation};

const NAMESPACES: Qualified<'static> = Qualified { name: "namespaces", group: "" };
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// If reading a label takes longer than this, the watch's cached copy is used.
const LABEL_TIMEOUT: Duration = Duration::from_secs(2);

/// The phase of a namespace, or its absence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamespaceState {
    /// Objects can be created in the namespace.
    Active,
    /// The namespace is being deleted, and takes no new objects.
    Terminating,
    /// The namespace does not exist.
    Missing,
}

/// Reads the cluster's namespaces, or those that a standalone server stores.
#[async_trait]
pub trait Namespaces: Send + Sync {
    /// Returns a namespace's state. Only `Active` may come from a cache, because a refusal must rest on the current
    /// state.
    async fn state(&self, name: &str) -> Result<NamespaceState, ApiError>;

    /// Reads a label's current value rather than a cached one, since a refusal may rest on it.
    async fn label(&self, name: &str, key: &str) -> Result<Option<String>, ApiError>;

    /// Reads a label without a request of its own where it can, so the value may be a moment old.
    async fn cached_label(&self, name: &str, key: &str) -> Result<Option<String>, ApiError>;

    /// Whether the first list of namespaces has been loaded.
    fn is_loaded(&self) -> bool;
}

/// Refuses a write that its namespace's state forbids, and the deletion of a namespace that is in `permanent`.
pub async fn check_lifecycle(
    namespaces: &dyn Namespaces,
    permanent: &[String],
    write: &Attributes<'_>,
) -> Result<(), ApiError> {
    let is_delete = write.operation == Operation::Delete;
    if is_delete && write.resource == NAMESPACES && permanent.iter().any(|name| name == write.name) {
        return Err(ApiError::forbidden(NAMESPACES, write.name, "this namespace may not be deleted"));
    }
    if is_delete || write.namespace.is_empty() {
        return Ok(());
    }
    match namespaces.state(write.namespace).await? {
        NamespaceState::Missing => Err(ApiError::not_found(NAMESPACES, write.namespace)),
        // Updates pass, or finalizers could never be removed.
        NamespaceState::Terminating if write.operation == Operation::Create => {
            let namespace = write.namespace;
            let why = format!("unable to create new content in namespace {namespace} because it is being terminated");
            let cause = format!("namespace {namespace} is being terminated");
            Err(ApiError::forbidden(write.resource, write.name, why).with_cause(
                "NamespaceTerminating",
                cause,
                "metadata.namespace",
            ))
        }
        NamespaceState::Active | NamespaceState::Terminating => Ok(()),
    }
}

/// The namespaces of the cluster that we serve.
pub struct ClusterNamespaces {
    api: Api<Tolerant<Namespace>>,
    known: Mirror<ClusterNamespace>,
}

pub struct ClusterNamespace {
    state: NamespaceState,
    pub labels: Labels,
    /// The value of `namespaceObject` in CEL.
    pub object: cel::Value,
}

impl From<Namespace> for ClusterNamespace {
    fn from(Namespace { metadata, spec, status }: Namespace) -> Self {
        let metadata = ObjectMeta { owner_references: None, ..metadata };
        ClusterNamespace {
            state: metadata.deletion_timestamp.as_ref().map_or(NamespaceState::Active, |_| NamespaceState::Terminating),
            object: cel::Value::from_json(&json!({"metadata": metadata, "spec": spec, "status": status})),
            labels: metadata.labels.into_iter().flatten().collect(),
        }
    }
}

impl ClusterNamespaces {
    pub fn start(client: kube::Client, stop: CancellationToken) -> Self {
        let api = Api::<Tolerant<Namespace>>::all(client);
        ClusterNamespaces { known: Mirror::start(api.clone(), None, |found| Some(found.into()), stop), api }
    }

    pub async fn get(&self, name: &str) -> Result<Arc<ClusterNamespace>, ApiError> {
        match self.known.get(name) {
            Some(known) => Ok(known),
            None => self.read(name).await?.map(Arc::new).ok_or_else(|| ApiError::not_found(NAMESPACES, name)),
        }
    }

    async fn read(&self, name: &str) -> Result<Option<ClusterNamespace>, ApiError> {
        // The name goes into a URL as it is.
        if machinery::names::dns_label(name).is_some() {
            return Ok(None);
        }
        let failed = |why: &dyn std::fmt::Display| ApiError::internal(format!("cannot read namespace {name}: {why}"));
        let found = tokio::time::timeout(LOOKUP_TIMEOUT, Box::pin(self.api.get_opt(name))).await;
        let found = found.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        found.map(|found| found.read().map(ClusterNamespace::from).map_err(|error| failed(&error))).transpose()
    }
}

#[async_trait]
impl Namespaces for ClusterNamespaces {
    async fn state(&self, name: &str) -> Result<NamespaceState, ApiError> {
        if self.known.get(name).is_some_and(|known| known.state == NamespaceState::Active) {
            return Ok(NamespaceState::Active);
        }
        Ok(self.read(name).await?.map_or(NamespaceState::Missing, |found| found.state))
    }

    async fn label(&self, name: &str, key: &str) -> Result<Option<String>, ApiError> {
        let current = match tokio::time::timeout(LABEL_TIMEOUT, self.read(name)).await {
            Ok(Ok(Some(current))) => Arc::new(current),
            _ => self.get(name).await?,
        };
        Ok(current.labels.get(key).map(str::to_owned))
    }

    async fn cached_label(&self, name: &str, key: &str) -> Result<Option<String>, ApiError> {
        Ok(self.get(name).await?.labels.get(key).map(str::to_owned))
    }

    fn is_loaded(&self) -> bool {
        self.known.is_loaded()
    }
}
