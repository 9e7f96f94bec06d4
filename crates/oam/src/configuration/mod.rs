//! ApplicationConfiguration, the one kind that both versions have.
//!
//! It is stored as v1alpha2, whose declaration includes all of v1alpha1's.

mod convert;
mod data_flow;
mod leftovers;
mod shared;
mod status;
#[cfg(test)]
mod tests;
mod v1alpha1;
mod v1alpha2;

use machinery::json::items;
use machinery::resource::{Cell, Column, Conversion, Resource, Subresource};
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

pub fn resource() -> Result<Resource, SchemaError> {
    let older = super::version::<v1alpha1::ApplicationConfiguration>(V1ALPHA1, COLUMNS, v1alpha1::validate)?;
    let mut stored = super::version::<v1alpha2::ApplicationConfiguration>(V1ALPHA2, COLUMNS, v1alpha2::validate)?;
    stored.strategy.prepare = prepare;

    let short_names = &["appconfig", "appconfigs", "cfg"];
    let mut resource = super::resource("ApplicationConfiguration", "applicationconfigurations", short_names, stored);
    resource.computed_subresources = &[Subresource { name: "rendered", api_version: "v1", kind: "List" }];
    resource.versions.insert(0, older);
    resource.conversion = Some(Conversion {
        convert: convert::convert,
        annotation: leftovers::ANNOTATION,
        check: convert::check_lossless,
    });
    Ok(resource)
}

/// The field by which an instance names its component, and that component.
pub fn component_of(instance: &Value) -> Option<(&'static str, &str)> {
    let given = |field: &'static str| Some((field, instance.get(field)?.as_str()?));
    let pinned = || given("revisionName").map(|(field, name)| (field, component_of_revision(name)));
    shared::COMPONENT_NAME.into_iter().find_map(given).or_else(pinned)
}

/// The object in its storage version, if it is in the other.
pub fn from_older_version(object: &Value) -> Option<Value> {
    let version = object.get("apiVersion")?.as_str()?.rsplit('/').next()?;
    (version == V1ALPHA1).then(|| convert::convert(object.clone(), V1ALPHA2))
}

/// Turns the path of a stored field into the one that v1alpha1 shows.
pub fn respell_for_older_version(path: &mut String) {
    let mut parts = path.splitn(3, ']');
    let (Some(instance), Some(entry), Some(rest)) = (parts.next(), parts.next(), parts.next()) else { return };
    let Some(rest) = rest.strip_prefix(".trait").filter(|_| entry.starts_with(".traits[")) else { return };
    let in_spec = rest.strip_prefix(".spec").map(|rest| format!(".properties{rest}"));
    *path =
        format!("{instance}]{entry}]{}", in_spec.as_deref().unwrap_or(if rest == ".kind" { ".name" } else { rest }));
}

fn prepare(object: &mut Value) {
    // A v1alpha2 manifest made from a v1alpha1 view may still have it, and it must not be stored.
    leftovers::remove_annotation(object);
    convert::drop_nulls_from_short_forms(object);
}
