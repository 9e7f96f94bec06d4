//! One write path for all kinds. A kind is a [`Resource`]; an [`Endpoint`] serves one of
//! its versions from storage. That version's [`Rules`] are the steps that need no I/O.

mod admit;
mod apply;
mod authorship;
mod checks;
pub mod crd;
mod create;
mod delete;
mod draft;
mod errors;
mod guaranteed_update;
mod offline_create;
mod precedence;
mod rehearsal;
mod relations;
mod rules;
mod seed;
mod update;
mod write;

use std::sync::Arc;

use machinery::encoded::{self, Encoded};
use machinery::resource::{Resource, Version};
use machinery::status::ApiError;

pub use apply::Apply;
pub use delete::{DeleteOptions, Propagation};
pub use guaranteed_update::Effect;
pub use offline_create::{OfflineCreate, Verdict};
pub use rehearsal::Remark;
pub use relations::{Basis, Clearance, CrossObjectValidator, Renewal};
pub use rules::{BadDeclaration, Rules};
pub use update::Edit;
pub use write::{FieldValidation, Part, Rights, Warnings, Write};

use crate::admission::{Admission, Versions};
use crate::storage::{Collection, Freshness, Store};
use apply::Live;
use precedence::Precedence;

pub struct Endpoint {
    pub resource: &'static Resource,
    pub version: &'static Version,
    pub api_version: String,
    pub objects: Collection,
    rules: Rules,
    admission: Arc<Admission>,
    relations: Arc<dyn CrossObjectValidator>,
    /// Shared by all endpoints, since a premise covers the whole store.
    precedence: Arc<Precedence>,
    /// The field manager of the writes that the server makes for itself.
    field_manager: &'static str,
}

/// Creates an endpoint for each version of each resource.
pub(crate) fn endpoints(
    resources: impl Iterator<Item = &'static Resource>,
    store: &Store,
    admission: &Arc<Admission>,
    relations: &Arc<dyn CrossObjectValidator>,
    field_manager: &'static str,
) -> Result<Vec<Arc<Endpoint>>, BadDeclaration> {
    let precedence = Arc::new(Precedence::default());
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
                relations: relations.clone(),
                precedence: precedence.clone(),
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
        Write { manager: self.field_manager.to_owned(), ..Write::default() }
    }

    /// Returns a stored object as this endpoint's version shows it.
    pub fn view(&self, object: &Arc<Encoded>) -> Result<Arc<Encoded>, ApiError> {
        Ok(object.in_version(&self.api_version, |value| self.convert(value, self.version.name))?)
    }

    fn live(&self, object: &Arc<Encoded>) -> Result<Live, ApiError> {
        let mut shown = self.view(object)?.decode()?;
        let writer = self.rules.take_writer(&mut shown);
        Ok(Live { converted: self.rules.in_storage_version(&shown), shown, writer })
    }

    fn not_found(&self, name: &str) -> ApiError {
        ApiError::not_found(self.resource.qualified_plural(), name)
    }
}
