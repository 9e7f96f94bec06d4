//! ApplicationConfiguration, the one kind that both versions have.
//!
//! It is stored as v1alpha2, whose declaration includes all of v1alpha1's.

pub mod annotations;
mod conversion_annotation;
mod convert;
mod data_flow;
mod shared;
pub mod status;
#[cfg(test)]
mod tests;
mod v1alpha1;
mod v1alpha2;

use std::borrow::Cow;

use machinery::field::{FieldPath, Step};
use machinery::json::items;
use machinery::resource::{Cell, Column, Conversion, Resource};
use machinery::schema::SchemaError;
use serde_json::Value;

pub use self::convert::component_of_revision;
use super::columns::{self, list, text, wide};
use super::{V1ALPHA1, V1ALPHA2};

const COLUMNS: &[Column] = &[
    text(
        "Components",
        "The components that are deployed.",
        Cell::Computed(|object| {
            let names = ["componentName", "name", "revisionName"];
            list(
                items(object, "/spec/components")
                    .iter()
                    .filter_map(|entry| names.iter().find_map(|name| entry.get(name))),
            )
        }),
    ),
    columns::SYNCED,
    text("Ready", "Whether every workload and trait is healthy.", Cell::Condition("Ready")),
    wide(columns::integer("Release", "The number of its latest release.", Cell::At("/status/release"))),
    wide(text(
        "Scopes",
        "The scopes that it creates.",
        Cell::Computed(|object| columns::names(object, "/spec/scopes")),
    )),
    columns::DESCRIPTION,
];

/// Declares the ApplicationConfiguration resource, with both versions and their conversion.
pub fn resource() -> Result<Resource, SchemaError> {
    let older = super::version::<v1alpha1::ApplicationConfiguration>(V1ALPHA1, COLUMNS, v1alpha1::validate)?;
    let mut stored = super::version::<v1alpha2::ApplicationConfiguration>(V1ALPHA2, COLUMNS, v1alpha2::validate)?;
    stored.strategy.prepare = prepare;

    let short_names = &["appconfig", "appconfigs", "cfg"];
    let mut resource = super::resource("ApplicationConfiguration", "applicationconfigurations", short_names, stored);
    resource.computed_subresources = crate::RENDERED;
    // Adoption uses the rights of the last writer, which whoever asks for it must not borrow.
    resource.annotations_with_writer = &[annotations::ADOPT];
    resource.versions.insert(0, older);
    resource.conversion = Some(Conversion {
        convert: convert::convert,
        annotation: conversion_annotation::ANNOTATION,
        check: convert::check_lossless,
    });
    Ok(resource)
}

/// Returns the field by which an instance names its component, and the name of that component.
pub fn component_of(instance: &Value) -> Option<(&'static str, &str)> {
    let given = |field: &'static str| Some((field, instance.get(field)?.as_str()?));
    let pinned = || given("revisionName").map(|(field, name)| (field, component_of_revision(name)));
    shared::COMPONENT_NAME.into_iter().find_map(given).or_else(pinned)
}

/// Converts a v1alpha1 configuration to the storage version. Returns `None` for any other version.
pub fn from_older_version(object: &Value) -> Option<Value> {
    let version = object.get("apiVersion")?.as_str()?.rsplit('/').next()?;
    (version == V1ALPHA1).then(|| convert::convert(object.clone(), V1ALPHA2))
}

/// Returns a configuration of either version in the storage version, and an Application as it is.
pub fn in_storage_version(written: &Value) -> Cow<'_, Value> {
    from_older_version(written).map_or(Cow::Borrowed(written), Cow::Owned)
}

/// Turns the path of a stored field into the one that v1alpha1 shows.
pub fn to_v1alpha1_path(path: &mut FieldPath) {
    let [_, _, Step::Index(instance), _, Step::Index(position), ..] = *path.steps() else { return };
    let entry = FieldPath::from("spec.components").index(instance).field("traits").index(position);
    let Some(in_trait) = path.strip_prefix(entry.clone().field("trait")) else { return };
    *path = match in_trait.strip_prefix("spec") {
        Some(in_spec) => entry.field("properties").join(in_spec),
        None if in_trait == "kind".into() => entry.field("name"),
        None => entry.join(in_trait),
    };
}

fn prepare(object: &mut Value) {
    // A v1alpha2 manifest that was made from a v1alpha1 view may still have the annotation, which must not be stored.
    conversion_annotation::remove_annotation(object);
    convert::drop_nulls_from_short_forms(object);
}
