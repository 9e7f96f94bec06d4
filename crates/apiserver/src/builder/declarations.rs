//! The checks, at startup, that a server's resources and extensions fit together.

use std::collections::{BTreeSet, HashSet};

use machinery::resource::Resource;
use machinery::schema::SchemaError;

use super::Extensions;
use crate::registry::BadDeclaration;

/// A mistake in how a program declares its API. Resources are named as `PLURAL.GROUP`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeclarationError {
    /// Two resources of one group have the same plural or the same kind.
    #[error("{0} has the plural or the kind of another resource in its group")]
    DuplicateResource(String),
    /// A resource has two subresources of one name, or a computed one that is nameless or named `status`.
    #[error("{0} cannot have a computed subresource named {1:?}, because that name is taken")]
    SubresourceName(String, &'static str),
    /// A resource declares computed subresources, but [`Extensions::subresources`] was not called for it.
    #[error("{0} declares computed subresources, but has no handler for them")]
    MissingHandler(String),
    /// [`Extensions::subresources`] was called for a resource that is not served or declares none.
    #[error("{0} has a handler for computed subresources, but declares none")]
    UnusedHandler(String),
    /// The views are in several groups or versions, or share theirs with a stored resource.
    #[error("all views must be in one group and version, which has no stored resource")]
    ViewGroup,
    /// A resource's storage version is not among its versions.
    #[error(transparent)]
    StorageVersion(#[from] BadDeclaration),
    /// The schema of a resource that the library declares could not be compiled.
    #[error(transparent)]
    Schema(#[from] SchemaError),
    /// Two standalone servers in one process have different [domains](crate::Product::domain).
    #[error("all standalone servers in one process must have the same domain")]
    SecondDomain,
}

pub fn check(resources: &[&'static Resource], extensions: &Extensions) -> Result<(), DeclarationError> {
    let mut plurals = HashSet::new();
    let mut kinds = HashSet::new();
    for resource in resources {
        let is_new = plurals.insert((resource.group, resource.plural)) && kinds.insert((resource.group, resource.kind));
        if !is_new {
            return Err(DeclarationError::DuplicateResource(resource.qualified_plural().to_string()));
        }
        check_subresources(resource, extensions)?;
    }
    if let Some((group, plural)) = extensions.subresources.keys().find(|key| !plurals.contains(key)) {
        return Err(DeclarationError::UnusedHandler(format!("{plural}.{group}")));
    }
    check_views(resources, extensions)
}

fn check_subresources(resource: &Resource, extensions: &Extensions) -> Result<(), DeclarationError> {
    let resource_name = resource.qualified_plural().to_string();
    let mut taken = HashSet::from(["", "status"]);
    for subresource in resource.computed_subresources {
        if !taken.insert(subresource.name) {
            return Err(DeclarationError::SubresourceName(resource_name, subresource.name));
        }
    }
    let needs_handler = !resource.computed_subresources.is_empty();
    let has_handler = extensions.subresources.contains_key(&(resource.group, resource.plural));
    match (needs_handler, has_handler) {
        (true, false) => Err(DeclarationError::MissingHandler(resource_name)),
        (false, true) => Err(DeclarationError::UnusedHandler(resource_name)),
        _ => Ok(()),
    }
}

fn check_views(resources: &[&'static Resource], extensions: &Extensions) -> Result<(), DeclarationError> {
    let Some(first) = extensions.views.first() else { return Ok(()) };
    let group = first.group();
    let is_in_group = |resource: &&Resource| {
        resource.group == group.name && resource.versions.iter().any(|version| version.name == group.version)
    };
    if extensions.views.iter().any(|view| view.group() != group) || resources.iter().any(is_in_group) {
        return Err(DeclarationError::ViewGroup);
    }
    Ok(())
}

/// Returns the name of the APIService of each group and version that the server has.
pub fn api_service_names(resources: &[&'static Resource], extensions: &Extensions) -> Vec<String> {
    let mut names = BTreeSet::new();
    for resource in resources {
        names.extend(resource.versions.iter().map(|version| format!("{}.{}", version.name, resource.group)));
    }
    for view in &extensions.views {
        let group = view.group();
        names.insert(format!("{}.{}", group.version, group.name));
    }
    names.into_iter().collect()
}
