//! The cluster's say in a write. The aggregator runs no admission for us, so we run it ourselves.

mod attributes;
mod namespaces;

use serde_json::Value;

pub use attributes::{Attributes, Operation, Versions};
pub use namespaces::{ClusterNamespaces, NamespaceState, Namespaces, PERMANENT_NAMESPACES};

use crate::machinery::status::ApiError;

pub struct Admission {
    namespaces: Box<dyn Namespaces>,
}

impl Admission {
    pub fn new(namespaces: impl Namespaces + 'static) -> Self {
        Admission { namespaces: Box::new(namespaces) }
    }

    pub fn is_loaded(&self) -> bool {
        self.namespaces.is_loaded()
    }

    /// `object` is `None` for a delete. Returns whether it changed the object.
    pub async fn mutate(
        &self,
        write: &Attributes<'_>,
        _object: Option<&mut Value>,
        _warnings: &mut Vec<String>,
    ) -> Result<bool, ApiError> {
        namespaces::check_lifecycle(self.namespaces.as_ref(), write).await.map(|()| false)
    }

    pub async fn validate(
        &self,
        _write: &Attributes<'_>,
        _object: Option<&Value>,
        _warnings: &mut Vec<String>,
    ) -> Result<(), ApiError> {
        Ok(())
    }
}
