//! The cluster's say in a write. The aggregator runs no admission for us, so we run it ourselves.

mod namespaces;

pub use namespaces::{ClusterNamespaces, NamespaceState, Namespaces, PERMANENT_NAMESPACES};

use crate::machinery::status::{ApiError, Qualified};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// A write, as admission sees it.
pub struct Attributes<'a> {
    pub operation: Operation,
    pub resource: Qualified<'a>,
    pub namespace: &'a str,
    pub name: &'a str,
}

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

    pub async fn admit(&self, write: &Attributes<'_>) -> Result<(), ApiError> {
        namespaces::check_lifecycle(self.namespaces.as_ref(), write).await
    }
}
