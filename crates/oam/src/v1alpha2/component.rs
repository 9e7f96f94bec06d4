//! Component.

use machinery::field::{Faults, Node};
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::{AnyJson, AnyObject};
use schemars::JsonSchema;

use super::schematic::{self, Helm, Parameter};
use crate::columns::{self, text, wide};
use crate::common::status::{Conditions, Revision};
use crate::{V1ALPHA2, check};

/// A Component is a developer's description of one part of an application: a workload of any kind,
/// and the fields of it that an operator may set. Nothing runs until an ApplicationConfiguration
/// names it.
#[derive(JsonSchema)]
struct Component {
    /// The workload and its parameters.
    spec: Spec,
    /// What the controller last saw of the component.
    status: Option<Status>,
}

#[derive(JsonSchema)]
struct Spec {
    /// The object to create for each instance: a whole Kubernetes object with `apiVersion` and `kind`,
    /// or the short form `{type, spec}`. It is stored exactly as written.
    workload: Workload,
    /// The values that an ApplicationConfiguration may set, and where each goes in the workload.
    /// Names are unique.
    parameters: Option<Vec<Parameter>>,
    /// A Helm release that produces the workload, for KubeVela.
    helm: Option<Helm>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
struct Workload {
    /// The API group and version of the workload, such as `apps/v1`.
    api_version: Option<String>,
    /// The kind of the workload, such as `Deployment` or `ContainerizedWorkload`.
    kind: Option<String>,
    /// In place of `apiVersion` and `kind`: the name of the WorkloadDefinition that gives them.
    r#type: Option<String>,
    /// The workload's name, labels and annotations. Without a name, the controller picks one.
    metadata: Option<AnyObject>,
    /// The workload's own spec. `kubectl explain` on its kind lists the fields.
    spec: Option<AnyJson>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Status {
    #[serde(flatten)]
    conditions: Conditions,
    /// The `metadata.generation` that this status is about.
    observed_generation: Option<i64>,
    /// The newest revision of the component. A configuration can pin one by `revisionName`.
    latest_revision: Option<Revision>,
}

const COLUMNS: &[Column] = &[
    text(
        "Workload-Kind",
        "The kind of the workload, or the definition that gives it.",
        Cell::AtEither("/spec/workload/kind", "/spec/workload/type"),
    ),
    wide(text("Revision", "The newest revision.", Cell::At("/status/latestRevision/name"))),
    columns::PARAMETERS,
    columns::DESCRIPTION,
];

/// Declares the Component resource.
pub fn resource() -> Result<Resource, SchemaError> {
    Ok(crate::resource("Component", "components", &[], crate::version::<Component>(V1ALPHA2, COLUMNS, validate)?))
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    validate_workload(spec.field("workload"), faults);
    schematic::validate_parameters(spec.field("parameters"), faults);
}

fn validate_workload(workload: Node<'_>, faults: &mut Faults) {
    // Beside a kind, `type` is a field of that kind, as in a Secret.
    if workload.field("type").is_set() && !check::has_type_meta(workload) {
        check::text(workload.field("type"), check::object_name, faults);
    } else {
        check::embedded_object(workload, "or name a WorkloadDefinition in type", faults);
    }
}
