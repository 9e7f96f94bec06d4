//! Trait.

use machinery::field::{Faults, Node};
use machinery::names;
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::Either;
use schemars::JsonSchema;
use serde_json::Value;

use super::parameter::{self, Parameter, SchemaOrParameters};
use super::workload_type::{Names, validate_names};
use crate::columns::{self, text};
use crate::{V1ALPHA1, check, type_name};

/// A Trait is an operational feature that the platform offers, such as scaling or ingress. An
/// operator attaches it to a component, by this object's name, in an ApplicationConfiguration.
#[derive(JsonSchema)]
struct Trait {
    /// Where the trait may be used, and the properties that it takes.
    #[schemars(extend("default" = {}))]
    spec: Option<Spec>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The workload types to which the trait may be attached, each as GROUP/VERSION.KIND, or `*` for
    /// all.
    #[schemars(length(min = 1), extend("default" = ["*"]))]
    applies_to: Option<Vec<String>>,
    /// The properties that the trait takes: a draft-07 JSON Schema written as a string, or a list of
    /// parameters. The schema may refer only to itself, and its patterns may not use look-around or
    /// back-references. Left out, any properties are accepted.
    properties: Option<SchemaOrParameters>,
    /// Another place for `properties`: either `{properties: ...}` or a list of parameters. Give only
    /// one of the two fields.
    parameters: Option<Either<NestedProperties, Vec<Parameter>>>,
    /// The trait's own type, as GROUP/VERSION.KIND.
    r#type: Option<String>,
    /// The API version of the resource that implements the trait, such as `v1`.
    version: Option<String>,
    /// The names of the resource that implements the trait.
    names: Option<Names>,
}

#[derive(JsonSchema)]
struct NestedProperties {
    /// The same as `spec.properties`: a draft-07 JSON Schema written as a string, or a list of
    /// parameters.
    properties: Option<SchemaOrParameters>,
}

const COLUMNS: &[Column] = &[
    text("Applies-To", "The workload types that may have the trait.", Cell::Computed(applies_to_cell)),
    columns::DESCRIPTION,
];

/// Declares the Trait resource.
pub fn resource() -> Result<Resource, SchemaError> {
    Ok(crate::resource("Trait", "traits", &[], crate::version::<Trait>(V1ALPHA1, COLUMNS, validate)?))
}

fn applies_to_cell(object: &Value) -> Value {
    columns::list(machinery::json::items(object, "/spec/appliesTo"))
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    for workload_type in spec.field("appliesTo").items() {
        check::text(workload_type, applies_to, faults);
    }
    check::at_most_one(spec, &["properties", "parameters"], faults);
    parameter::validate_schema_or_list(spec.field("properties"), faults);
    parameter::validate_schema_or_list(spec.field("parameters").field("properties"), faults);
    parameter::validate_list(spec.field("parameters"), faults);
    check::text_if_given(spec.field("type"), type_name::rule, faults);
    check::text_if_given(spec.field("version"), names::dns_label, faults);
    if check::is_given(spec.field("names").field("kind")) {
        validate_names(spec.field("names"), faults);
    }
}

fn applies_to(text: &str) -> Option<&'static str> {
    (text != "*" && type_name::rule(text).is_some())
        .then_some("must be '*' or GROUP/VERSION.KIND, such as 'core.oam.dev/v1alpha1.Server'")
}
