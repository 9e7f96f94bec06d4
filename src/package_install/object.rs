//! The objects of an installation: their identity, their owner, and the order in which they are applied.

use std::fmt;

use cluster::json_client::object_path;
use machinery::json::items;
use machinery::metadata::{self, annotation};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";
pub const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
/// The annotation that names the owner of an installed object.
const OWNER: &str = "packages.oam.dev/installed-by";
/// An object with this annotation is not created until the Deployment that it names, as `NAMESPACE/NAME`, is available.
pub const WAITS_FOR: &str = "packages.oam.dev/waits-for";

/// An object to install.
pub struct Wanted {
    pub object: Value,
    /// Whether an object of this name is left as it is, whoever has made it.
    pub only_if_absent: bool,
    /// Whether it is left out, with a note, if the cluster does not serve its kind.
    pub is_optional: bool,
}

impl From<Value> for Wanted {
    fn from(object: Value) -> Self {
        Wanted { object, only_if_absent: false, is_optional: false }
    }
}

/// Objects are applied in this order, and deleted in the reverse one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Crds,
    Namespaces,
    Accounts,
    Roles,
    Bindings,
    Others,
    Deployments,
    /// What intercepts requests comes last, so that it cannot refuse the rest of its own installation.
    Admission,
}

/// Where an object is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    /// It is empty for a cluster-scoped object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
}

impl Reference {
    pub fn path(&self) -> String {
        object_path(&self.api_version, &self.namespace, &self.plural, &self.name)
    }

    /// Whether both are the same object, perhaps in different versions of its kind.
    pub fn is_same(&self, other: &Reference) -> bool {
        (group_of(&self.api_version), &self.kind, &self.namespace, &self.name)
            == (group_of(&other.api_version), &other.kind, &other.namespace, &other.name)
    }

    pub fn stage(&self) -> Stage {
        match (group_of(&self.api_version), self.kind.as_str()) {
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Stage::Crds,
            ("", "Namespace") => Stage::Namespaces,
            ("", "ServiceAccount") => Stage::Accounts,
            ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => Stage::Roles,
            ("rbac.authorization.k8s.io", _) => Stage::Bindings,
            ("apps", "Deployment") => Stage::Deployments,
            (ADMISSION_GROUP, _) => Stage::Admission,
            _ => Stage::Others,
        }
    }

    /// Whether deleting the object would delete users' data with it.
    pub fn holds_data(&self) -> bool {
        matches!(self.stage(), Stage::Crds | Stage::Namespaces)
            || (self.api_version == "v1" && matches!(self.kind.as_str(), "PersistentVolumeClaim" | "PersistentVolume"))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Returns the strings of the list at a JSON pointer.
pub fn texts<'a>(value: &'a Value, pointer: &str) -> Vec<&'a str> {
    items(value, pointer).iter().filter_map(Value::as_str).collect()
}

/// Sets a nested field. Whatever is on the way to it, and is not a map, becomes one.
pub fn set(target: &mut Value, path: &[&str], value: Value) {
    let Some((first, rest)) = path.split_first() else {
        *target = value;
        return;
    };
    if !target.is_object() {
        *target = Map::new().into();
    }
    if let Some(fields) = target.as_object_mut() {
        set(fields.entry(*first).or_insert(Value::Null), rest, value);
    }
}

pub fn owner_of(object: &Value) -> Option<&str> {
    annotation(object, OWNER)
}

/// Names an object's owner and its place, and removes its status and the metadata that only a cluster sets.
pub fn prepare(object: &mut Value, reference: &Reference, owner: &str) {
    let mut kept = json!({"name": reference.name});
    for field in ["labels", "annotations"] {
        metadata::set_field(&mut kept, field, metadata::get(object, field).filter(|map| map.is_object()).cloned());
    }
    if !reference.namespace.is_empty() {
        set(&mut kept, &["namespace"], reference.namespace.as_str().into());
    }
    set(&mut kept, &["annotations", OWNER], owner.into());
    set(object, &["metadata"], kept);
    metadata::set_field(object, "status", None);
}

/// Returns `NAMESPACE/NAME`, or only the name of a cluster-scoped object.
pub fn display_name(object: &Value) -> String {
    match (metadata::text(object, "namespace"), metadata::text(object, "name")) {
        ("", name) => name.to_owned(),
        (namespace, name) => format!("{namespace}/{name}"),
    }
}
