//! The write path, which all kinds share. An `Endpoint` serves one version of a [`Resource`] from storage, and that
//! version's [`Rules`] are the steps that need no I/O.

mod admit;
mod apply;
mod checks;
mod commit_priority;
pub mod crd;
mod create;
mod delete;
mod draft;
mod errors;
mod guaranteed_update;
mod offline_create;
mod own_status;
mod rules;
mod seed;
mod update;
mod validator;
mod write;
mod writer_annotation;

use std::sync::Arc;

use machinery::encoded::{self, Encoded};
use machinery::resource::{Resource, Version};
use machinery::status::ApiError;

pub(crate) use apply::Apply;
pub(crate) use delete::{DeleteOptions, Propagation};
pub(crate) use guaranteed_update::Effect;
pub use offline_create::{OfflineCreate, OfflineResult};
pub use own_status::StatusPreparer;
pub use rules::{BadDeclaration, Rules};
pub(crate) use update::Edit;
pub use validator::{CheckResult, CommitCondition, CrossObjectValidator, PreconditionRefresher};
pub(crate) use write::Rights;
pub use write::{FieldValidation, Part, Warnings, Write};

use crate::admission::{Admission, Versions};
use crate::storage::{Collection, Freshness, Store};
use apply::LiveObject;
use commit_priority::CommitPriority;

/// The verbs of one version of one resource, like `Store` in the registry of k8s.io/apiserver.
pub(crate) struct Endpoint {
    pub resource: &'static Resource,
    pub version: &'static Version,
    pub api_version: String,
    pub objects: Collection,
    rules: Rules,
    admission: Arc<Admission>,
    validator: Arc<dyn CrossObjectValidator>,
    status_preparer: Option<Arc<dyn StatusPreparer>>,
    /// All endpoints share this lock, because a marker precondition covers the whole store.
    commit_priority: Arc<CommitPriority>,
    /// The field manager of the writes that the server makes for itself.
    field_manager: &'static str,
}

/// Creates an endpoint for each version of each resource.
pub(crate) fn endpoints(
    resources: impl Iterator<Item = &'static Resource>,
    store: &Store,
    admission: &Arc<Admission>,
    validator_of: impl Fn(&str) -> Arc<dyn CrossObjectValidator>,
    status_preparer: Option<&Arc<dyn StatusPreparer>>,
    field_manager: &'static str,
) -> Result<Vec<Arc<Endpoint>>, BadDeclaration> {
    let commit_priority = Arc::new(CommitPriority::default());
    let mut endpoints = Vec::new();
    for resource in resources {
        let objects = store.collection(resource.group, resource.plural);
        endpoints.extend(Rules::of(resource)?.into_iter().map(|rules| {
            Arc::new(Endpoint {
                resource,
                version: rules.version,
                api_version: rules.api_version.clone(),
                objects: objects.clone(),
                rules,
                admission: admission.clone(),
                validator: validator_of(resource.group),
                status_preparer: status_preparer.cloned(),
                commit_priority: commit_priority.clone(),
                field_manager,
            })
        }));
    }
    Ok(endpoints)
}

impl Endpoint {
    pub async fn get(&self, namespace: &str, name: &str, freshness: Freshness) -> Result<Arc<Encoded>, ApiError> {
        let found = self.objects.get(&encoded::key(namespace, name), freshness).await?;
        found.ok_or_else(|| self.not_found(name))
    }

    /// Describes a write that the server makes for itself, on behalf of no user.
    pub(crate) fn own_write(&self) -> Write {
        Write::for_manager(self.field_manager)
    }

    /// Returns a stored object as this endpoint's version shows it.
    pub fn view(&self, object: &Arc<Encoded>) -> Result<Arc<Encoded>, ApiError> {
        Ok(object.in_version(&self.api_version, |value| self.convert(value, self.version.name))?)
    }

    fn live(&self, object: &Arc<Encoded>) -> Result<LiveObject, ApiError> {
        let mut versioned = self.view(object)?.decode()?;
        let writer = self.rules.take_writer(&mut versioned);
        Ok(LiveObject { converted: self.rules.in_storage_version(&versioned), versioned, writer })
    }

    fn not_found(&self, name: &str) -> ApiError {
        ApiError::not_found(self.resource.qualified_plural(), name)
    }
}
