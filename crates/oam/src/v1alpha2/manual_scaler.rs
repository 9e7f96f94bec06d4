//! ManualScalerTrait.

use machinery::field::{Faults, Node};
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use schemars::JsonSchema;

use crate::V1ALPHA2;
use crate::columns::{self, integer, text};
use crate::common::reference::{self, Reference};
use crate::common::status::Conditions;

/// A ManualScalerTrait holds a workload at a fixed number of replicas. It is usually written as a
/// trait in an ApplicationConfiguration, and the controller creates it from there.
#[derive(JsonSchema)]
struct ManualScalerTrait {
    /// The workload and its number of replicas.
    spec: Spec,
    /// What the controller has made of the trait.
    status: Option<Conditions>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// How many replicas to run. 0 stops the workload.
    #[schemars(range(min = 0))]
    replica_count: i32,
    /// The workload to scale. Inside an ApplicationConfiguration leave it out: the controller fills
    /// it in.
    workload_ref: Reference,
}

const COLUMNS: &[Column] = &[
    integer("Replicas", "How many replicas are wanted.", Cell::At("/spec/replicaCount")),
    text("Workload", "The name of the workload.", Cell::At("/spec/workloadRef/name")),
    columns::SYNCED,
];

/// Declares the ManualScalerTrait resource.
pub fn resource() -> Result<Resource, SchemaError> {
    let version = crate::version::<ManualScalerTrait>(V1ALPHA2, COLUMNS, validate)?;
    Ok(crate::resource("ManualScalerTrait", "manualscalertraits", &[], version))
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    reference::validate(object.field("spec").field("workloadRef"), faults);
}
