//! The declaration of what every object has: `apiVersion`, `kind` and `metadata`.
#![expect(dead_code, reason = "these types exist only for their schemas")]

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::declare::{AnyObject, Time};

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Envelope {
    /// The API group and version in which this object is written, as `group/version`.
    api_version: Option<String>,
    /// The type of this object, in CamelCase. It cannot be changed.
    kind: Option<String>,
    /// The object's name, namespace, labels and the other metadata that all Kubernetes objects have.
    metadata: Option<ObjectMeta>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ObjectMeta {
    /// Identifies the object among those of its kind in its namespace. It cannot be changed.
    name: Option<String>,
    /// A prefix from which the server makes a unique name, when `name` is left out on creation.
    generate_name: Option<String>,
    /// The namespace that holds the object. Left out, it is that of the request. It cannot be changed.
    namespace: Option<String>,
    /// Obsolete. The server no longer sets it.
    self_link: Option<String>,
    /// Tells this object from any other, even an earlier one of the same name. Set by the server.
    uid: Option<String>,
    /// Changes on every write. Send it back unchanged in an update, which then fails if someone else
    /// wrote first.
    resource_version: Option<String>,
    /// Counts the changes to the desired state. Set by the server.
    generation: Option<i64>,
    /// When the object was created. Set by the server.
    creation_timestamp: Option<Time>,
    /// When deletion was requested. The object stays until its finalizers are gone. Set by the server.
    deletion_timestamp: Option<Time>,
    /// The seconds allowed for a graceful deletion. Set by the server with `deletionTimestamp`.
    deletion_grace_period_seconds: Option<i64>,
    /// Short keys and values by which selectors find the object.
    labels: Option<BTreeMap<String, String>>,
    /// Notes for tools and people. Selectors cannot match them.
    annotations: Option<BTreeMap<String, String>>,
    /// The objects that this one belongs to. It is garbage-collected once all of them are gone.
    #[schemars(extend(
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["uid"],
        "x-tolerates-duplicates" = true
    ))]
    owner_references: Option<Vec<OwnerReference>>,
    /// Clean-up that must finish before the object is removed. Each controller takes its own entry
    /// out when it is done.
    #[schemars(extend("x-kubernetes-list-type" = "set", "x-tolerates-duplicates" = true))]
    finalizers: Option<Vec<String>>,
    /// Which client set which field, for server-side apply. Kept by the server.
    managed_fields: Option<Vec<ManagedFieldsEntry>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
struct OwnerReference {
    /// The owner's API group and version.
    api_version: String,
    /// The owner's kind.
    kind: String,
    /// The owner's name. It is in the same namespace, or cluster-scoped.
    name: String,
    /// The owner's `metadata.uid`.
    uid: String,
    /// Marks the one owner whose controller manages this object.
    controller: Option<bool>,
    /// Makes a foreground deletion of the owner wait for this object.
    block_owner_deletion: Option<bool>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ManagedFieldsEntry {
    /// The name of the client that set these fields.
    manager: Option<String>,
    /// How it set them: `Apply` or `Update`.
    operation: Option<String>,
    /// The API version in which the fields are named.
    api_version: Option<String>,
    /// When the client last changed one of them.
    time: Option<Time>,
    /// The format of the field set: always `FieldsV1`.
    fields_type: Option<String>,
    /// The fields, as a tree of their names.
    fields_v1: Option<AnyObject>,
    /// The subresource through which they were set, such as `status`; empty for the object itself.
    subresource: Option<String>,
}
