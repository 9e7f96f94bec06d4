//! WorkloadType.

use machinery::field::{Faults, Node};
use machinery::names;
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use schemars::JsonSchema;

use super::parameter::{self, SchemaOrParameters};
use crate::columns::{self, text};
use crate::{V1ALPHA1, check};

/// A WorkloadType is a way of running components that the platform offers beyond the core ones, such
/// as a function or a managed database. A ComponentSchematic picks it by naming its group, version
/// and kind in `workloadType`.
#[derive(JsonSchema)]
struct WorkloadType {
    /// The name of the type, and the settings that it takes.
    spec: Spec,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The GROUP of GROUP/VERSION.KIND, such as `cache.example.com`.
    group: String,
    /// The VERSION of GROUP/VERSION.KIND, such as `v1`.
    version: Option<String>,
    /// The KIND of GROUP/VERSION.KIND, with its other forms.
    names: Names,
    /// What a component may put in its `workloadSettings`: a list of parameters, or a draft-07 JSON
    /// Schema written as a string. Left out, any settings are accepted.
    settings: Option<SchemaOrParameters>,
    /// Another spelling of `settings`. Give only one of them.
    workload_settings: Option<SchemaOrParameters>,
}

#[derive(JsonSchema)]
pub struct Names {
    /// The kind, such as `Redis`.
    kind: String,
    /// The kind in lower case, as kubectl takes it for one object.
    singular: Option<String>,
    /// The plural in lower case, as it appears in the resource's URL.
    plural: Option<String>,
}

const COLUMNS: &[Column] = &[
    text("Group", "The API group of the type.", Cell::At("/spec/group")),
    text("Version", "The API version of the type.", Cell::At("/spec/version")),
    text("Kind", "The kind of the type.", Cell::At("/spec/names/kind")),
    columns::DESCRIPTION,
];

/// Declares the WorkloadType resource.
pub fn resource() -> Result<Resource, SchemaError> {
    Ok(crate::resource(
        "WorkloadType",
        "workloadtypes",
        &[],
        crate::version::<WorkloadType>(V1ALPHA1, COLUMNS, validate)?,
    ))
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    const SPELLINGS: [&str; 2] = ["settings", "workloadSettings"];
    let spec = object.field("spec");
    check::text(spec.field("group"), names::dns_subdomain, faults);
    check::text_if_given(spec.field("version"), names::dns_label, faults);
    validate_names(spec.field("names"), faults);
    check::at_most_one(spec, &SPELLINGS, faults);
    for spelling in SPELLINGS {
        parameter::validate_schema_or_list(spec.field(spelling), faults);
    }
}

/// Validates the `names` of a WorkloadType or a Trait.
pub fn validate_names(type_names: Node<'_>, faults: &mut Faults) {
    check::text(type_names.field("kind"), check::kind, faults);
    check::text_if_given(type_names.field("singular"), names::plain_name, faults);
    check::text_if_given(type_names.field("plural"), names::plain_name, faults);
}
