//! References to other Kubernetes objects.

use machinery::field::{Faults, Node};
use schemars::JsonSchema;

use crate::check;

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    /// The API group and version of the object, such as `apps/v1`.
    api_version: String,
    /// The kind of the object, such as `Deployment`.
    kind: String,
    /// The name of the object.
    name: String,
    #[serde(flatten)]
    details: Details,
}

// Controllers write these references, and leave out or blank the fields that they do not know.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LooseReference {
    /// The API group and version of the object, such as `apps/v1`.
    api_version: Option<String>,
    /// The kind of the object, such as `Deployment`.
    kind: Option<String>,
    /// The name of the object.
    name: Option<String>,
    #[serde(flatten)]
    details: Details,
}

#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct AtomicReference {
    #[serde(flatten)]
    reference: LooseReference,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Details {
    /// The namespace of the object. Left out, it is that of the object that refers to it.
    namespace: Option<String>,
    /// The object's `metadata.uid`, to tell it from an earlier or later one of the same name.
    uid: Option<String>,
    /// The object's `metadata.resourceVersion` when the reference was made.
    resource_version: Option<String>,
    /// The path of a field, when the reference is to that part of the object.
    field_path: Option<String>,
}

/// Validates a reference that a user writes.
pub fn validate(reference: Node<'_>, faults: &mut Faults) {
    check::type_meta(reference, faults);
    check::text(reference.field("name"), check::not_empty, faults);
}
