//! ApplicationScope.

use machinery::field::{Faults, Node};
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use schemars::JsonSchema;

use super::parameter::{self, Parameter};
use crate::columns::{self, boolean, text, wide};
use crate::{V1ALPHA1, check, type_name};

/// An ApplicationScope is a kind of boundary that the platform can draw around components, such as a
/// shared network or a joint health check. An ApplicationConfiguration makes an instance of it in
/// `spec.scopes`, and components join that through `applicationScopes`.
#[derive(JsonSchema)]
struct ApplicationScope {
    /// The scope's type, and what an instance of it may set.
    spec: Spec,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The type that this defines, as GROUP/VERSION.KIND. The core types are
    /// `core.oam.dev/v1alpha1.Network` and `core.oam.dev/v1alpha1.Health`.
    r#type: String,
    /// Whether one component may be in several scopes of this type at once.
    allow_component_overlap: bool,
    /// The properties that an instance of the scope may set. Names are unique.
    parameters: Option<Vec<Parameter>>,
}

const COLUMNS: &[Column] = &[
    text("Type", "The scope type that is defined.", Cell::At("/spec/type")),
    boolean("Overlap", "Whether a component may be in several.", Cell::At("/spec/allowComponentOverlap")),
    wide(text(
        "Parameters",
        "What an instance may set.",
        Cell::Computed(|object| columns::names(object, "/spec/parameters")),
    )),
    columns::DESCRIPTION,
];

/// Declares the ApplicationScope resource.
pub fn resource() -> Result<Resource, SchemaError> {
    let version = crate::version::<ApplicationScope>(V1ALPHA1, COLUMNS, validate)?;
    Ok(crate::resource("ApplicationScope", "applicationscopes", &["appscope", "appscopes"], version))
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    check::text(spec.field("type"), type_name::rule, faults);
    parameter::validate_list(spec.field("parameters"), faults);
}
