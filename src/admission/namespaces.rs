//! The namespace rule: nothing is written to a missing namespace or created in a terminating one.

use std::time::Duration;

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::core::PartialObjectMeta;
use tokio_util::sync::CancellationToken;

use super::{Attributes, Operation};
use crate::cluster::Mirror;
use crate::machinery::status::{ApiError, Qualified};

const NAMESPACES: Qualified<'static> = Qualified { name: "namespaces", group: "" };
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// Matters only to a standalone server, which holds its own namespaces.
pub const PERMANENT_NAMESPACES: [&str; 2] = ["default", "oam-system"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NamespaceState {
    Active,
    Terminating,
    Missing,
}

#[async_trait]
pub trait Namespaces: Send + Sync {
    /// Only `Active` may come from a cache: a refusal must rest on the current state.
    async fn state(&self, name: &str) -> Result<NamespaceState, ApiError>;

    fn is_loaded(&self) -> bool;
}

pub async fn check_lifecycle(namespaces: &dyn Namespaces, write: &Attributes<'_>) -> Result<(), ApiError> {
    let is_delete = write.operation == Operation::Delete;
    if is_delete && write.resource == NAMESPACES && PERMANENT_NAMESPACES.contains(&write.name) {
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
    api: Api<PartialObjectMeta<Namespace>>,
    states: Mirror<NamespaceState>,
}

impl ClusterNamespaces {
    pub fn start(client: kube::Client, stop: CancellationToken) -> Self {
        let api = Api::all(client);
        ClusterNamespaces { states: Mirror::start(api.clone(), None, |found| Some(state_of(&found)), stop), api }
    }
}

fn state_of(namespace: &PartialObjectMeta<Namespace>) -> NamespaceState {
    if namespace.metadata.deletion_timestamp.is_some() { NamespaceState::Terminating } else { NamespaceState::Active }
}

#[async_trait]
impl Namespaces for ClusterNamespaces {
    async fn state(&self, name: &str) -> Result<NamespaceState, ApiError> {
        if self.states.get(name).as_deref() == Some(&NamespaceState::Active) {
            return Ok(NamespaceState::Active);
        }
        // The name goes into a URL as it is.
        if crate::machinery::names::dns_label(name).is_some() {
            return Ok(NamespaceState::Missing);
        }
        let failed = |why: &dyn std::fmt::Display| ApiError::internal(format!("cannot read namespace {name}: {why}"));
        let found = tokio::time::timeout(LOOKUP_TIMEOUT, self.api.get_opt(name)).await;
        let found = found.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        Ok(found.as_ref().map_or(NamespaceState::Missing, state_of))
    }

    fn is_loaded(&self) -> bool {
        self.states.is_loaded()
    }
}
