//! Finding the kind of an object among those that the cluster serves.

use std::sync::Arc;
use std::time::Duration;

use cluster::ClusterKinds;
use machinery::kinds::{Kinds, ServedKind, Unavailable};
use oam::render::Reference;
use oam::render::application::ClusterVersion;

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

    /// Returns the cluster's version as templates see it.
    pub async fn version(&self) -> ClusterVersion {
        let Some(info) = self.0.version().await else { return ClusterVersion::default() };
        ClusterVersion { platform: info.platform, ..info.git_version.parse().unwrap_or_default() }
    }

    /// Finds a kind, in any letter case, and returns whether it has namespaces.
    pub async fn kind_in_any_scope(&self, object: &Reference) -> Result<(Kind, bool), KindError> {
        if let Some(known) =
            Kind::always_watched().find(|kind| !matches!(kind, Kind::Oam(_)) && kind.is_kind_of(object))
        {
            return Ok((known, true));
        }
        let served = self.with_kinds(|kinds: &dyn Kinds| kinds.kinds(&object.api_version)).await?;
        let found = served.iter().find(|served| served.kind.eq_ignore_ascii_case(&object.kind));
        let found = found.ok_or_else(|| KindError::NotServed(object.clone()))?;
        Ok((Kind::discovered(&found.api_version, &found.kind, &found.plural), found.is_namespaced))
    }

    /// Finds a kind by its plural or its singular. Without a group, the usual groups are searched.
    pub async fn kind_of_resource(&self, group: &str, resource: &str) -> Result<Kind, KindError> {
        let groups = if group.is_empty() { vec!["", "apps", "batch", "networking.k8s.io"] } else { vec![group] };
        let search = |kinds: &dyn Kinds| -> Result<_, Unavailable> {
            for group in &groups {
                for version in kinds.versions(group)? {
                    let mut served = kinds.kinds(&machinery::kinds::join_api_version(group, &version))?.into_iter();
                    if let Some(found) =
                        served.find(|it| it.plural == resource || it.kind.eq_ignore_ascii_case(resource))
                    {
                        return Ok(Some(Kind::discovered(&found.api_version, &found.kind, &found.plural)));
                    }
                }
            }
            Ok(None)
        };
        let missing = Reference { api_version: group.to_owned(), kind: resource.to_owned(), name: String::new() };
        self.with_kinds(search).await?.ok_or(KindError::NotServed(missing))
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
