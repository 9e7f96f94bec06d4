//! One write path for all kinds. A kind is a [`resource::Resource`]; an [`Endpoint`] serves one of
//! its versions from storage.

mod checks;
mod create;
mod delete;
mod errors;
pub mod resource;
mod swap;
mod update;

use std::sync::Arc;

use serde_json::Value;

pub use delete::{DeleteOptions, Propagation};
pub use swap::Effect;
pub use update::Edit;

use crate::admission::{Admission, Attributes, Operation};
use crate::machinery::encoded::{self, Encoded};
use crate::machinery::metadata;
use crate::machinery::status::ApiError;
use crate::storage::{Collection, Freshness, Store};
use resource::{Resource, Version};

/// What to do about unknown and duplicate fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FieldValidation {
    Ignore,
    #[default]
    Warn,
    Strict,
}

/// The part of an object that a write may change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    /// Everything but the status.
    #[default]
    Main,
    Status,
}

/// One write request: where it goes, how, and the warnings that it has earned so far.
#[derive(Clone, Debug, Default)]
pub struct Write {
    pub namespace: String,
    pub part: Part,
    pub dry_run: bool,
    pub field_validation: FieldValidation,
    pub warnings: Vec<String>,
}

pub struct Endpoint {
    pub resource: &'static Resource,
    pub version: &'static Version,
    pub api_version: String,
    pub objects: Collection,
    storage_version: &'static Version,
    admission: Arc<Admission>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} does not declare its storage version, or has several versions and no conversion")]
pub struct BadDeclaration(&'static str);

/// An endpoint for each version of each resource.
pub fn endpoints(
    resources: &'static [Resource],
    store: &Store,
    admission: &Arc<Admission>,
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
        Ok(object.in_version(&self.api_version, |value| self.convert(value, self.version))?)
    }

    fn convert(&self, object: Value, to: &Version) -> Value {
        let from = object.get("apiVersion").and_then(Value::as_str).and_then(|text| text.rsplit('/').next());
        match &self.resource.conversion {
            Some(conversion) if from != Some(to.name) => (conversion.convert)(object, to.name),
            _ => object,
        }
    }

    /// A stored object in the storage version, without its resourceVersion.
    fn stored_value(&self, object: &Encoded) -> Result<Value, ApiError> {
        let mut value = self.convert(object.decode()?, self.storage_version);
        metadata::set(&mut value, "resourceVersion", None);
        Ok(value)
    }

    fn not_found(&self, name: &str) -> ApiError {
        ApiError::not_found(self.resource.qualified_plural(), name)
    }

    async fn admit(&self, operation: Operation, write: &Write, name: &str) -> Result<(), ApiError> {
        let resource = self.resource.qualified_plural();
        self.admission.admit(&Attributes { operation, resource, namespace: &write.namespace, name }).await
    }
}
