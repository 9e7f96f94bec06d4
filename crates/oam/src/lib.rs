//! The kinds of the Open Application Model: their fields, defaults, rules and conversions.
//!
//! The structs of the kinds are declarations: most are never built, and their doc comments are
//! what `kubectl explain` shows. Rules that a schema cannot state are functions over JSON beside
//! them. Nothing here does I/O, and only [`resolve`], [`render`] and their users look at a second object.

mod amount;
pub mod built_in;
mod check;
pub mod columns;
#[expect(dead_code, reason = "the declarations exist only for their schemas")]
mod common;
#[expect(dead_code, reason = "the declarations exist only for their schemas")]
mod configuration;
pub mod effects;
pub mod field_path;
pub mod json_schema;
mod pod_template;
pub mod render;
pub mod resolve;
pub mod review;
mod templates;
#[cfg(test)]
mod tests;
mod type_name;
#[expect(dead_code, reason = "the declarations exist only for their schemas")]
mod v1alpha1;
#[expect(dead_code, reason = "the declarations exist only for their schemas")]
mod v1alpha2;
#[expect(dead_code, reason = "the declarations exist only for their schemas")]
mod v1beta1;
pub mod vela;
pub mod workflow;

use std::sync::LazyLock;

use machinery::field::{Faults, Node};
use machinery::names;
use machinery::resource::{Column, Resource, Strategy, Subresource, Version};
use machinery::schema::{Schema, SchemaError};
use schemars::JsonSchema;

pub use self::common::status;
pub use self::configuration::{annotations, component_of, component_of_revision, status as configuration_status};
pub use self::v1alpha2::{health_scope, history, kinds::OamKind};

/// The API group of every kind in this crate.
pub const GROUP: &str = "core.oam.dev";
/// The annotation in which the server records who last wrote the spec of an object that affects rendering.
pub const WRITER_ANNOTATION: &str = "oam.dev/last-writer";
/// The subresource that renders an application as it would be after the writes in a request's body.
pub const PREVIEW: Subresource =
    Subresource { max_upload_bytes: Some(4 << 20), ..Subresource::new("preview", "core.oam.dev/v1beta1", "Preview") };
/// The subresources that have the objects which an application renders to.
const RENDERED: &[Subresource] = &[Subresource::new("rendered", "v1", "List"), PREVIEW];
const V1ALPHA1: &str = "v1alpha1";
const V1ALPHA2: &str = "v1alpha2";
/// The API version of KubeVela's kinds.
pub const V1BETA1: &str = "v1beta1";

/// Returns every resource of core.oam.dev.
pub fn resources() -> Result<&'static [Resource], &'static SchemaError> {
    static RESOURCES: LazyLock<Result<Vec<Resource>, SchemaError>> = LazyLock::new(declare);
    RESOURCES.as_deref()
}

fn declare() -> Result<Vec<Resource>, SchemaError> {
    let mut resources = vec![
        with_writer(configuration::resource()?),
        with_writer(v1alpha1::component_schematic::resource()?),
        with_writer(v1alpha1::scope::resource()?),
        with_writer(v1alpha1::traits::resource()?),
        with_writer(v1alpha1::workload_type::resource()?),
        with_writer(v1alpha2::component::resource()?),
        v1alpha2::containerized_workload::resource()?,
        with_writer(v1beta1::inherited::scope_resource()?),
        with_writer(v1beta1::inherited::trait_resource()?),
        with_writer(v1beta1::inherited::workload_resource()?),
        v1alpha2::health_scope::resource()?,
        history::release_resource()?,
        with_writer(history::revision_resource()?),
        v1alpha2::manual_scaler::resource()?,
        // An Application's labels and annotations reach all of its objects.
        Resource { keeps_writers_metadata: true, ..with_vouching_writer(v1beta1::application::resource()?) },
        with_writer(v1beta1::definitions::component_resource()?),
        with_writer(v1beta1::definitions::policy_resource()?),
        with_writer(v1beta1::definitions::step_resource()?),
        with_writer(v1beta1::records::application_revision()?),
        with_writer(v1beta1::records::definition_revision()?),
        v1beta1::records::resource_tracker()?,
    ];
    resources.extend(v1alpha1::kubevela::resources()?.map(with_vouching_writer));
    Ok(resources)
}

/// Whether this is one of KubeVela's resources, on which its controllers act. Ours does so only with `--run-applications`.
pub fn is_kubevela_resource(resource: &Resource) -> bool {
    resource.storage_version == V1BETA1 || matches!(resource.kind, "Policy" | "Workflow" | "WorkflowRun")
}

/// Whether the controller acts with the rights of whoever wrote an object of this kind. The controller must not write
/// such an object for a user, because it would then be recorded as the writer itself.
pub fn carries_writer_identity(group: &str, kind: &str) -> bool {
    let has_writer = |resource: &Resource| resource.kind == kind && resource.writer_annotation.is_some();
    if group == "packages.oam.dev" {
        return true;
    }
    group == GROUP && (kind == history::RELEASE || resources().unwrap_or_default().iter().any(has_writer))
}

/// Whether a configuration may have an object of this kind. The controller tells a ServiceInstance whose rights it has.
pub fn can_be_embedded(group: &str, kind: &str) -> bool {
    (group, kind) == ("packages.oam.dev", "ServiceInstance") || !carries_writer_identity(group, kind)
}

/// These annotations make KubeVela's kinds run again, so whoever sets one answers for the result.
fn with_vouching_writer(resource: Resource) -> Resource {
    const ANNOTATIONS: &[&str] = &[vela::VOUCHED, vela::PUBLISH_VERSION, vela::AUTO_UPDATE, vela::RESTART_WORKFLOW];
    Resource { annotations_with_writer: ANNOTATIONS, ..with_writer(resource) }
}

fn with_writer(resource: Resource) -> Resource {
    Resource { writer_annotation: Some(WRITER_ANNOTATION), ..resource }
}

/// Builds a namespaced resource that has one version.
fn resource(
    kind: &'static str,
    plural: &'static str,
    short_names: &'static [&'static str],
    version: Version,
) -> Resource {
    Resource {
        group: GROUP,
        plural,
        kind,
        short_names,
        categories: &["oam"],
        namespaced: true,
        name_rule: if version.name == V1ALPHA1 { check::object_name } else { names::dns_subdomain },
        storage_version: version.name,
        versions: vec![version],
        conversion: None,
        writer_annotation: None,
        annotations_with_writer: &[],
        keeps_writers_metadata: false,
        computed_subresources: &[],
    }
}

fn version<T: JsonSchema>(
    name: &'static str,
    columns: &'static [Column],
    validate: fn(Node<'_>, &mut Faults),
) -> Result<Version, SchemaError> {
    let strategy = Strategy { validate, ..Strategy::SCHEMA_ONLY };
    Ok(Version::new(name, Schema::of_kind::<T>()?, columns, strategy))
}
