//! WorkloadDefinition, TraitDefinition and ScopeDefinition.

use std::collections::BTreeMap;

use machinery::field::{Faults, Node};
use machinery::json::items;
use machinery::names;
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::AnyObject;
use machinery::selector::LabelSelector;
use schemars::JsonSchema;

use super::schematic::{self, Schematic};
use crate::columns::{self, boolean, list, text, wide};
use crate::common::status::{Condition, Conditions, Revision};
use crate::type_name::TypeName;
use crate::v1beta1::versioning::Versioned;
use crate::{V1ALPHA2, check};

/// A WorkloadDefinition offers a kind of Kubernetes object as a workload for Components. By custom
/// it is named after that kind's resource, as in `deployments.apps`.
#[derive(JsonSchema)]
struct WorkloadDefinition {
    /// The kind that is offered, and how to work with its objects.
    spec: WorkloadSpec,
    /// What the controller last saw of the definition.
    status: Option<Conditions>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadSpec {
    /// The resource whose objects are the workloads.
    definition_ref: DefinitionReference,
    #[serde(flatten)]
    layout: WorkloadLayout,
    /// A template from which KubeVela produces the workload.
    schematic: Option<Schematic>,
    /// How KubeVela judges and describes the state of the workload.
    status: Option<StatusRules>,
    /// Anything else that the platform wants to record. It is stored exactly as written.
    extension: Option<AnyObject>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadLayout {
    /// The kinds of object that the workload's own controller creates, so that a trait can find them.
    child_resource_kinds: Option<Vec<ChildResourceKind>>,
    /// The path of the pod spec in the workload, such as `spec.template.spec`, for traits that edit
    /// it.
    pod_spec_path: Option<String>,
    /// The label that tells the pods of one revision of the workload from those of another.
    revision_label: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ChildResourceKind {
    /// The API group and version of the children, such as `apps/v1`.
    api_version: String,
    /// The kind of the children, such as `Deployment`.
    kind: String,
    /// Labels that the children have.
    selector: Option<BTreeMap<String, String>>,
}

/// A TraitDefinition offers a kind of Kubernetes object as a trait: an operational feature, such as
/// scaling or routing, that an ApplicationConfiguration attaches to a component.
#[derive(JsonSchema)]
struct TraitDefinition {
    /// The kind that is offered, and where it may be used.
    spec: TraitSpec,
    /// What the controller last saw of the definition.
    status: Option<DefinitionStatus<Condition>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TraitSpec {
    /// The resource whose objects are the traits. Required, unless a template produces them.
    definition_ref: Option<DefinitionReference>,
    /// The workloads to which the trait may be attached. Each is the name of a WorkloadDefinition, a
    /// resource (`deployments.apps`), a type (`apps/v1.Deployment`), a group (`*.apps`) or `*`. Left
    /// out, it applies to all.
    applies_to_workloads: Option<Vec<String>>,
    /// The traits that may not be on the same component. Each is the name of a TraitDefinition, a
    /// resource, a group (`*.example.com`), `*`, or `labelSelector:` and a selector for definitions.
    conflicts_with: Option<Vec<String>>,
    /// The field of the trait that the controller fills with a reference to the workload, such as
    /// `spec.workloadRef`.
    workload_ref_path: Option<String>,
    /// Whether each revision of a component with this trait gets a workload of its own, as a rollout
    /// needs.
    revision_enabled: Option<bool>,
    /// Whether a change to the trait restarts the workload's pods.
    pod_disruptive: Option<bool>,
    /// When KubeVela applies the trait: `PreDispatch` or `PostDispatch`. Left out, with the workload.
    stage: Option<String>,
    /// Whether the trait creates the workload, so that KubeVela does not.
    manage_workload: Option<bool>,
    /// Whether KubeVela keeps the trait's objects in its own cluster, wherever the workload goes.
    control_plane_only: Option<bool>,
    #[serde(flatten)]
    version: Versioned,
    /// A template from which KubeVela produces the trait.
    schematic: Option<Schematic>,
    /// How KubeVela judges and describes the state of the trait.
    status: Option<StatusRules>,
    /// Anything else that the platform wants to record. It is stored exactly as written.
    extension: Option<AnyObject>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DefinitionStatus<C> {
    #[serde(flatten)]
    conditions: Conditions<C>,
    /// The name of the ConfigMap in which KubeVela publishes the schema of the properties.
    config_map_ref: Option<String>,
    /// The newest revision of the definition.
    latest_revision: Option<Revision>,
}

/// A ScopeDefinition offers a kind of Kubernetes object as a scope: a boundary, such as a network or a
/// health check, that components join in an ApplicationConfiguration.
#[derive(JsonSchema)]
struct ScopeDefinition {
    /// The kind that is offered, and how components join it.
    spec: ScopeSpec,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScopeSpec {
    /// The resource whose objects are the scopes.
    definition_ref: DefinitionReference,
    /// Whether one component may be in several scopes of this kind at once.
    allow_component_overlap: bool,
    /// The list in the scope to which the controller adds a reference to each member, such as
    /// `spec.workloadRefs`.
    workload_refs_path: Option<String>,
    /// Anything else that the platform wants to record. It is stored exactly as written.
    extension: Option<AnyObject>,
}

#[derive(JsonSchema)]
pub struct DefinitionReference {
    /// The resource as PLURAL.GROUP, such as `deployments.apps`. For a custom resource this is the
    /// name of its CustomResourceDefinition.
    name: String,
    /// The API version to use, such as `v1`. Left out, it is the resource's first.
    version: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusRules {
    /// CUE that sets `isHealth` from the running objects.
    health_policy: Option<String>,
    /// CUE that sets `message`, a line about the running objects for users.
    custom_status: Option<String>,
    /// CUE whose fields are reported, by name, in the Application's status.
    details: Option<String>,
}

/// The column that shows the resource which a definition points at.
pub const DEFINITION_NAME: Column =
    text("Definition-Name", "The resource that is offered.", Cell::At("/spec/definitionRef/name"));

/// Declares the WorkloadDefinition resource with its v1alpha2 version.
pub fn workload_resource() -> Result<Resource, SchemaError> {
    let columns = &[DEFINITION_NAME, columns::DESCRIPTION];
    let version = crate::version::<WorkloadDefinition>(V1ALPHA2, columns, validate_workload)?;
    Ok(crate::resource("WorkloadDefinition", "workloaddefinitions", &["workload"], version))
}

/// Declares the TraitDefinition resource with its v1alpha2 version.
pub fn trait_resource() -> Result<Resource, SchemaError> {
    const COLUMNS: &[Column] = &[
        DEFINITION_NAME,
        text(
            "Applies-To",
            "The workloads that may have it.",
            Cell::Computed(|object| list(items(object, "/spec/appliesToWorkloads"))),
        ),
        wide(text(
            "Conflicts-With",
            "The traits it excludes.",
            Cell::Computed(|object| list(items(object, "/spec/conflictsWith"))),
        )),
        columns::DESCRIPTION,
    ];
    let version = crate::version::<TraitDefinition>(V1ALPHA2, COLUMNS, validate_trait)?;
    Ok(crate::resource("TraitDefinition", "traitdefinitions", &["traitdef"], version))
}

/// Declares the ScopeDefinition resource with its v1alpha2 version.
pub fn scope_resource() -> Result<Resource, SchemaError> {
    const COLUMNS: &[Column] = &[
        DEFINITION_NAME,
        boolean("Overlap", "Whether a component may be in several.", Cell::At("/spec/allowComponentOverlap")),
        columns::DESCRIPTION,
    ];
    let version = crate::version::<ScopeDefinition>(V1ALPHA2, COLUMNS, validate_scope)?;
    Ok(crate::resource("ScopeDefinition", "scopedefinitions", &["scope"], version))
}

/// Validates a WorkloadDefinition by the rules of v1alpha2.
pub fn validate_workload(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    validate_reference(spec.field("definitionRef"), faults);
    for child in spec.field("childResourceKinds").items() {
        check::type_meta(child, faults);
    }
    check::text_if_given(spec.field("podSpecPath"), check::field_path, faults);
    check::text_if_given(spec.field("revisionLabel"), names::qualified_name, faults);
    schematic::validate(spec.field("schematic"), faults);
}

/// Validates a TraitDefinition by the rules of v1alpha2.
pub fn validate_trait(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    let reference = spec.field("definitionRef");
    let has_template = spec.field("schematic").is_set() || spec.field("extension").field("template").is_set();
    if spec.value.is_object() && !reference.is_set() && !has_template {
        faults.required(reference.path, "name the trait's resource, or give a template in schematic");
    }
    // Go clients send a blank reference for a trait that has only a template.
    if !has_template || check::is_given(reference.field("name")) {
        validate_reference(reference, faults);
    }
    for workload in spec.field("appliesToWorkloads").items() {
        check::text(workload, check::not_empty, faults);
    }
    for conflict in spec.field("conflictsWith").items() {
        let selector =
            check::text(conflict, check::not_empty, faults).and_then(|rule| rule.strip_prefix("labelSelector:"));
        if let Some(Err(error)) = selector.map(LabelSelector::parse) {
            faults.invalid(conflict.path, conflict.value, error);
        }
    }
    check::text_if_given(spec.field("workloadRefPath"), check::field_path, faults);
    schematic::validate(spec.field("schematic"), faults);
}

/// Validates a ScopeDefinition by the rules of v1alpha2.
pub fn validate_scope(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    validate_reference(spec.field("definitionRef"), faults);
    check::text_if_given(spec.field("workloadRefsPath"), check::field_path, faults);
}

fn validate_reference(reference: Node<'_>, faults: &mut Faults) {
    let resource_name = |name: &str| {
        names::dns_subdomain(name).and(Some("must be PLURAL.GROUP in lower case, such as 'deployments.apps'"))
    };
    let name = reference.field("name");
    if name.as_str().and_then(TypeName::parse).is_some() {
        faults.warn(name.path, "this is a type, where a resource such as 'deployments.apps' is expected");
    } else {
        check::text(name, resource_name, faults);
    }
    check::text_if_given(reference.field("version"), names::dns_label, faults);
}
