//! The objects of an Application or a WorkflowRun, in any cluster.
//!
//! An Application owns an object by its labels, since the object may be in another namespace or cluster. Each is recorded
//! in a ResourceTracker before it is written, and only a recorded object that has those labels is ever collected.

mod authorization;
mod collect;
mod dispatch;
mod release;
mod repair;
mod requests;
mod trackers;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use machinery::metadata;
use oam::render::{Reference, label};
use oam::vela::{NAME_LABEL, Policies, controller_of};
use serde_json::Value;

pub use self::dispatch::Source;
pub use self::trackers::{Tracked, Trackers};
use super::clusters::{Cluster, ClusterError};
use super::rights::{Rights, RightsError};
use crate::applier::{EventRecorder, EventType, Owner};
use crate::client::{Kind, RequestError};
use crate::engine::cache::IndexId;
use crate::engine::{KindError, ReconcileContext};

/// An object that no watch shows is read again at this interval.
const POLL_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ObjectError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Kind(#[from] KindError),
    #[error(transparent)]
    Rights(#[from] RightsError),
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("the {object}: {error}")]
    Write { object: String, error: RequestError },
    #[error("the {object} {why}")]
    Refused { object: String, why: String },
    #[error("there is no {0}")]
    Missing(String),
    /// Time will mend this.
    #[error("{0}")]
    Waiting(String),
}

/// For each object, a hash of what was desired and of what the cluster made of it. With it, an object that the cluster
/// rewrites is not sent again and again.
#[derive(Default)]
pub struct Settled(HashMap<u64, u64>);

pub struct Objects<'a> {
    pub context: &'a ReconcileContext<'a>,
    pub owner: &'a Owner,
    pub rights: Rights<'a>,
    pub policies: Policies<'a>,
    /// A WorkflowRun has no trackers, and owns nothing.
    pub trackers: Option<Trackers>,
    pub settled: &'a mut Settled,
    /// Whether a step has seen a Secret, so that the workflow's values may hold some of it.
    pub has_seen_secret: AtomicBool,
}

/// Where an object is.
#[derive(Clone)]
pub struct Address {
    pub cluster: Arc<Cluster>,
    pub kind: Kind,
    /// It is empty for a kind without namespaces.
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for Address {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{slash}{}", self.kind.name(), self.namespace, self.name)?;
        if self.cluster.is_local() { Ok(()) } else { write!(out, " in the cluster {}", self.cluster.name) }
    }
}

impl Address {
    /// Returns a tracker's entry that only names the object.
    fn entry(&self) -> Tracked {
        Tracked {
            api_version: self.kind.api_version().to_owned(),
            kind: self.kind.name().to_owned(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            cluster: self.cluster.name.clone(),
            ..Tracked::default()
        }
    }

    fn refused(&self, why: impl Into<String>) -> ObjectError {
        ObjectError::Refused { object: self.to_string(), why: why.into() }
    }

    fn failed(&self, error: RequestError) -> ObjectError {
        ObjectError::Write { object: self.to_string(), error }
    }

    /// Reads the object from the cluster itself.
    async fn fetch(&self) -> Result<Option<Arc<Value>>, ObjectError> {
        let found = self.cluster.engine.api.find(&self.kind, &self.namespace, &self.name).await;
        Ok(found.map_err(|error| self.failed(error))?.map(without_managers))
    }
}

fn without_managers(mut object: Value) -> Arc<Value> {
    metadata::set(&mut object, "managedFields", None);
    Arc::new(object)
}

impl Objects<'_> {
    fn key(&self) -> String {
        format!("{}/{}", self.owner.namespace, self.owner.reference.name)
    }

    fn controls(&self, live: &Value) -> bool {
        self.trackers.is_some() && controller_of(live) == Some(self.key())
    }

    /// Finds the place of an object. One without a namespace is in the owner's.
    pub async fn address(&self, cluster: &str, object: &Reference, namespace: &str) -> Result<Address, ObjectError> {
        let cluster = self.rights.runtime.clusters.get(cluster).await?;
        let (kind, is_namespaced) = cluster.engine.discovery.kind_in_any_scope(object).await?;
        let namespace = if namespace.is_empty() { &self.owner.namespace } else { namespace };
        let namespace = if is_namespaced { namespace.to_owned() } else { String::new() };
        let address = Address { cluster, kind, namespace, name: object.name.clone() };
        // A slash in either would make a request for something else than was checked.
        for (what, name) in [("namespace", &address.namespace), ("name", &address.name)] {
            if let Some(why) = machinery::names::path_segment(name).filter(|_| !name.is_empty()) {
                return Err(address.refused(format!("has no valid {what}: it {why}")));
            }
        }
        Ok(address)
    }

    fn note_read(&self, address: &Address) {
        self.has_seen_secret.fetch_or(address.kind == Kind::SECRET, Ordering::Relaxed);
    }

    /// Returns the object if a running watch shows it. Its next change causes another reconcile.
    fn cached(&self, address: &Address) -> Option<Arc<Value>> {
        let name = IndexId::of_name(&address.kind, &address.namespace, &address.name);
        self.context.reader().object_in(&address.cluster.engine.cache, name)
    }

    /// Watches are limited and shared by all tenants, so only a kind with a recorded object gets one.
    async fn watch(&self, address: &Address) {
        if address.cluster.engine.cache.watch(&address.kind).await.is_err() {
            self.context.requeue_after(POLL_INTERVAL);
        }
    }

    /// Returns a recorded object as it is now. Fails if another's is in its place that the writers may not see.
    pub async fn live(&self, address: &Address) -> Result<Option<Arc<Value>>, ObjectError> {
        let live = self.observe(address).await?;
        if let Some(foreign) = live.as_deref().filter(|live| !self.controls(live) && !self.rights.is_inherited) {
            self.require_visible(address, Some(foreign)).await?;
        }
        Ok(live)
    }

    async fn observe(&self, address: &Address) -> Result<Option<Arc<Value>>, ObjectError> {
        self.watch(address).await;
        if let Some(cached) = self.cached(address) {
            return Ok(Some(cached));
        }
        let fetched = address.fetch().await?;
        if fetched.as_ref().is_none_or(|live| label(live, NAME_LABEL).is_none()) {
            self.context.requeue_after(POLL_INTERVAL);
        }
        Ok(fetched)
    }

    pub async fn record_event(&self, event_type: EventType, reason: &str, message: &str) {
        EventRecorder { api: self.context.api(), owner: self.owner }.record(event_type, reason, message).await;
    }
}
