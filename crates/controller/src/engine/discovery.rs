//! Finding the kind of an object among those that the cluster serves.

use std::sync::Arc;
use std::time::Duration;

use cluster::ClusterKinds;
use machinery::kinds::{Kinds, ServedKind, Unavailable};
use oam::render::Reference;

use super::cache::WatchError;
use crate::client::Kind;

/// Our copy of the cluster's kinds is at most this old.
const MAX_AGE: Duration = Duration::from_secs(10);

/// Why the controller cannot work with the objects of a kind.
#[derive(Clone, Debug, thiserror::Error)]
pub enum KindError {
    #[error(transparent)]
    DiscoveryFailed(#[from] Unavailable),
    #[error("a {} has no namespace, and objects stay in the configuration's", .0.kind)]
    ClusterScoped(Reference),
    #[error("the cluster serves no {} in {}", .0.kind, .0.api_version)]
    NotServed(Reference),
    #[error(transparent)]
    Watch(#[from] WatchError),
}

impl KindError {
    /// Whether the cluster has said that no namespace can hold an object of the kind.
    pub fn rules_out_objects(&self) -> bool {
        matches!(self, KindError::ClusterScoped(_) | KindError::NotServed(_))
    }

    /// Whether the cluster has refused to list the kind, which waiting does not mend.
    pub fn is_list_refused(&self) -> bool {
        matches!(self, KindError::Watch(WatchError::ListFailed { is_refused: true, .. }))
    }
}

pub struct Discovery(ClusterKinds);

impl Discovery {
    pub fn new(kinds: ClusterKinds) -> Self {
        Discovery(kinds)
    }

    /// Runs `work` with the cluster's kinds, and runs it again if those that it asks for have to be fetched first.
    pub async fn with_kinds<T>(&self, work: impl FnMut(&dyn Kinds) -> T + Send) -> T {
        self.0.with(MAX_AGE, work).await
    }

    pub async fn kind_of(&self, object: &Reference) -> Result<Kind, KindError> {
        if let Some(known) = Kind::always_watched().find(|kind| kind.is_kind_of(object)) {
            return Ok(known);
        }
        let served = self.with_kinds(|kinds: &dyn Kinds| kinds.kinds(&object.api_version)).await;
        let served: Vec<Arc<ServedKind>> = served?;
        match served.iter().find(|served| served.kind == object.kind) {
            Some(served) if served.is_namespaced => {
                Ok(Kind::discovered(&served.api_version, &served.kind, &served.plural))
            }
            Some(_) => Err(KindError::ClusterScoped(object.clone())),
            None => Err(KindError::NotServed(object.clone())),
        }
    }
}
