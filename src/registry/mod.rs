//! One write path for all kinds. A kind is a [`resource::Resource`]; an [`Endpoint`] serves one of
//! its versions from storage.

mod admit;
mod apply;
mod checks;
pub mod crd;
mod create;
mod delete;
mod errors;
mod relations;
pub mod resource;
mod seed;
mod swap;
mod update;
mod write;

use std::sync::Arc;

use serde_json::Value;

pub use apply::{Apply, CreateRight};
pub use delete::{DeleteOptions, Propagation};
pub use relations::Relations;
pub use swap::Effect;
pub use update::Edit;
pub use write::{FieldValidation, Part, Warnings, Write};

use crate::admission::{Admission, Versions};
use crate::machinery::encoded::{self, Encoded};
use crate::machinery::status::ApiError;
use crate::storage::{Collection, Freshness, Store};
use apply::Live;
use resource::{Resource, Version};

pub struct Endpoint {
    pub resource: &'static Resource,
    pub version: &'static Version,
    pub api_version: String,
    pub objects: Collection,
    storage_version: &'static Version,
    admission: Arc<Admission>,
    relations: Arc<dyn Relations>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} does not declare its storage version, or has several versions and no conversion")]
pub struct BadDeclaration(&'static str);

/// An endpoint for each version of each resource.
pub fn endpoints(
    resources: &'static [Resource],
    store: &Store,
    admission: &Arc<Admission>,
    relations: &Arc<dyn Relations>,
) -> Result<Vec<Arc<Endpoint>>, BadDeclaration> {
    let mut endpoints = Vec::new();
    for resource in resources {
        let storage_version = resource.versions.iter().find(|version| version.name == resource.storage_version);
        let storage_version = storage_version
            .filter(|_| resource.versions.len() == 1 || resource.conversion.is_some())
            .ok_or(BadDeclaration(resource.plural))?;
        let objects = store.collection(resource.group, resource.plural);
        endpoints.extend(resource.versions.iter().map(|version| {
            let (api_version, objects) = (resource.api_version(version.name), objects.clone());
            Arc::new(Endpoint {
                resource,
                version,
                api_version,
                objects,
                storage_version,
                admission: admission.clone(),
                relations: relations.clone(),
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

    /// A stored object as this endpoint's version shows it.
    pub fn view(&self, object: &Arc<Encoded>) -> Result<Arc<Encoded>, ApiError> {
        Ok(object.in_version(&self.api_version, |value| self.convert(value, self.version.name))?)
    }

    /// `None` if this endpoint's version is the storage version.
    fn in_storage_version(&self, object: &Value) -> Option<Value> {
        (self.version.name != self.storage_version.name)
            .then(|| self.convert(object.clone(), self.storage_version.name))
    }

    fn live(&self, object: &Arc<Encoded>) -> Result<Live, ApiError> {
        let shown = self.view(object)?.decode()?;
        Ok(Live { converted: self.in_storage_version(&shown), shown })
    }

    fn not_found(&self, name: &str) -> ApiError {
        ApiError::not_found(self.resource.qualified_plural(), name)
    }
}
