//! What presenters, discovery and OpenAPI need to know of a resource, stored or not.

use std::sync::Arc;

use machinery::encoded::Encoded;
use machinery::resource::{Column, Resource, Subresource, Version};
use machinery::status::ApiError;

use crate::registry::Endpoint;

/// How one version of one resource is known to clients.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The group is empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub plural: String,
    pub singular: String,
    pub kind: String,
    pub short_names: &'static [&'static str],
    pub categories: &'static [&'static str],
    pub namespaced: bool,
    pub verbs: Verbs,
    pub computed_subresources: &'static [Subresource],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verbs {
    /// The garbage collector, quotas and namespace deletion ignore a resource that has only these verbs.
    GetAndList,
    All,
    AllWithStatus,
}

impl Identity {
    pub fn of(resource: &Resource, version: &Version) -> Self {
        Identity {
            group: resource.group,
            version: version.name,
            plural: resource.plural.to_owned(),
            singular: resource.singular(),
            kind: resource.kind.to_owned(),
            short_names: version.short_names.unwrap_or(resource.short_names),
            categories: resource.categories,
            namespaced: resource.namespaced,
            computed_subresources: resource.computed_subresources,
            verbs: if version.has_status { Verbs::AllWithStatus } else { Verbs::All },
        }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_owned() } else { format!("{}/{}", self.group, self.version) }
    }

    /// Returns `/apis/GROUP/VERSION`, or `/api/VERSION` in the core group.
    pub fn version_path(&self) -> String {
        format!("/{}/{}", if self.group.is_empty() { "api" } else { "apis" }, self.api_version())
    }
}

/// A resource whose objects are being sent.
pub trait Subject: Send + Sync {
    fn api_version(&self) -> &str;
    fn kind(&self) -> &str;
    fn columns(&self) -> &'static [Column];
    /// Returns the object in this resource's version.
    fn show(&self, object: &Arc<Encoded>) -> Result<Arc<Encoded>, ApiError>;
}

impl Subject for Endpoint {
    fn api_version(&self) -> &str {
        &self.api_version
    }

    fn kind(&self) -> &str {
        self.resource.kind
    }

    fn columns(&self) -> &'static [Column] {
        self.version.columns
    }

    fn show(&self, object: &Arc<Encoded>) -> Result<Arc<Encoded>, ApiError> {
        self.view(object)
    }
}
