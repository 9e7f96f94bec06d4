//! WorkloadDefinition, TraitDefinition and ScopeDefinition, which v1alpha2 has too.
//!
//! The two versions have the same fields, and differ in what they require. A fault that only v1alpha2 refuses is a
//! warning in v1beta1, since KubeVela accepts it.

use machinery::field::{Faults, Node};
use machinery::resource::{Cell, Column, Resource, Version};
use machinery::schema::SchemaError;
use schemars::JsonSchema;
use serde_json::Value;

use super::versioning;
use crate::columns::{self, text};
use crate::common::status::{Conditions, FullCondition};
use crate::v1alpha2::definitions as older;
use crate::v1alpha2::definitions::{DefinitionStatus, ScopeSpec, TraitSpec, WorkloadSpec};
use crate::{V1BETA1, check};

/// A WorkloadDefinition names a kind of Kubernetes object that a ComponentDefinition or a Component can
/// have as its workload. It is the same object in v1alpha2.
#[derive(JsonSchema)]
struct WorkloadDefinition {
    /// The kind that is offered, and how to work with its objects.
    spec: Option<WorkloadSpec>,
    /// What the controller last saw of the definition.
    status: Option<Conditions<FullCondition>>,
}

/// A TraitDefinition offers an operational feature, such as scaling or routing, to the components of
/// Applications. It is the same object in v1alpha2.
#[derive(JsonSchema)]
struct TraitDefinition {
    /// What the trait produces, and where it may be used.
    spec: Option<TraitSpec>,
    /// What the controller last saw of the definition.
    status: Option<DefinitionStatus<FullCondition>>,
}

/// A ScopeDefinition offers a kind of Kubernetes object as a boundary that components join. KubeVela
/// reads it up to 1.8. It is the same object in v1alpha2.
#[derive(JsonSchema)]
struct ScopeDefinition {
    /// The kind that is offered, and how components join it.
    spec: Option<ScopeSpec>,
}

const DEFINITION_NAME: Column = Column { name: "DEFINITION-NAME", ..older::DEFINITION_NAME };

/// Declares the WorkloadDefinition resource, with both of its versions.
pub fn workload_resource() -> Result<Resource, SchemaError> {
    let columns = &[DEFINITION_NAME, columns::VELA_DESCRIPTION, columns::WIDE_AGE];
    let version = crate::version::<WorkloadDefinition>(V1BETA1, columns, |object, faults| {
        warn_of(older::validate_workload, object, faults);
    })?;
    Ok(with_version(older::workload_resource()?, Version { has_status: false, ..version }))
}

/// Declares the TraitDefinition resource, with both of its versions.
pub fn trait_resource() -> Result<Resource, SchemaError> {
    const COLUMNS: &[Column] = &[
        text("APPLIES-TO", "The workloads that may have it.", Cell::Printed("/spec/appliesToWorkloads")),
        columns::VELA_DESCRIPTION,
        columns::WIDE_AGE,
    ];
    let version = versioning::version::<TraitDefinition>(COLUMNS, validate_trait)?;
    // To kubectl `trait` still means v1alpha1's Trait, since a singular outranks a short name.
    Ok(with_version(older::trait_resource()?, Version { short_names: Some(&["trait", "traitdef"]), ..version }))
}

/// Declares the ScopeDefinition resource, with both of its versions.
pub fn scope_resource() -> Result<Resource, SchemaError> {
    let version =
        crate::version::<ScopeDefinition>(V1BETA1, &[DEFINITION_NAME, columns::WIDE_AGE], |object, faults| {
            warn_of(older::validate_scope, object, faults);
        })?;
    Ok(with_version(older::scope_resource()?, version))
}

fn with_version(mut resource: Resource, version: Version) -> Resource {
    resource.versions.push(version);
    resource
}

fn warn_of(validate: fn(Node<'_>, &mut Faults), object: Node<'_>, faults: &mut Faults) {
    let mut found = Faults::default();
    validate(object, &mut found);
    for fault in found.into_vec() {
        faults.push_warning(fault);
    }
}

/// Whether the field at `path` is given. It is also true if a field on the path has the wrong type, which the schema
/// reports.
fn may_have(spec: &Value, path: &str) -> bool {
    let found = path.split('.').try_fold(spec, |value, name| match value {
        Value::Object(fields) => Some(fields.get(name).unwrap_or(&Value::Null)),
        other => other.is_null().then_some(other),
    });
    found.is_none_or(|text| check::is_given(Node::root(text)))
}

fn validate_trait(object: Node<'_>, faults: &mut Faults) {
    versioning::validate_version(object, faults);
    versioning::validate_revision_name(object, faults);
    let spec = object.field("spec");
    let sources = ["definitionRef.name", "schematic.cue.template", "extension.template"];
    if sources.iter().any(|source| may_have(spec.value, source)) {
        warn_of(older::validate_trait, object, faults);
    } else if spec.is_set() {
        faults.required("spec.definitionRef", "name the trait's resource, or give a template in schematic.cue");
    }
}
