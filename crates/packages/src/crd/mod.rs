//! CustomResourceDefinitions, which are always handed on as `apiextensions.k8s.io/v1`.

mod structural;
mod v1beta1;

use std::collections::HashSet;

use machinery::field::{FieldPath, Path, shorten};
use machinery::json::items;
use machinery::names::{dns_label, dns_subdomain};
use serde_json::Value;

use crate::document::{Document, Ordered, Reader, at, text};
use crate::shapes;

pub const KIND: &str = "CustomResourceDefinition";
pub const V1: &str = "apiextensions.k8s.io/v1";
pub const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const SPEC_FIELDS: [&str; 5] = ["conversion", "group", "names", "scope", "versions"];

/// A CRD that Kubernetes takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Crd {
    /// The object in v1, without a status or any metadata that a cluster sets.
    pub object: Value,
    /// The plural, a dot and the group.
    pub name: String,
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
    /// The names of the served versions. The storage version comes first if it is one of them.
    pub served_versions: Vec<String>,
}

impl Crd {
    /// Returns the schema of a whole object in one version. It is null if there is no such version.
    pub fn schema(&self, version: &str) -> &Value {
        let found = items(&self.object, "/spec/versions").iter().find(|entry| text(entry, "/name") == version);
        found.map_or(&Value::Null, |entry| at(entry, "/schema/openAPIV3Schema"))
    }

    /// Returns the version of an object, if it has this kind and group.
    pub fn version_of<'a>(&self, object: &'a Value) -> Option<&'a str> {
        let (group, version) = text(object, "/apiVersion").split_once('/')?;
        (group == self.group && text(object, "/kind") == self.kind).then_some(version)
    }

    /// Whether the cluster serves a version.
    pub fn serves(&self, version: &str) -> bool {
        self.served_versions.iter().any(|served| served == version)
    }
}

/// Returns the schema that takes any value.
pub fn any_value() -> Ordered {
    Ordered::map([(PRESERVE_UNKNOWN, true.into())])
}

/// Reads a CRD of either version. It also returns the v1 object with its fields in the author's order.
pub fn read(reader: &mut Reader, document: &Document) -> Option<(Crd, Ordered)> {
    if !reader.check(document, &shapes::CRD) {
        return None;
    }
    let errors_before = reader.findings.errors();
    let mut object = document.ordered();
    object.retain(|name, _| matches!(name, "apiVersion" | "kind" | "metadata" | "spec"));
    object
        .get_mut("metadata")?
        .retain(|name, value| matches!(name, "name" | "labels" | "annotations") && !value.is_null());
    if object.get("apiVersion").text() == V1 {
        check_v1(reader, document, object.get_mut("spec")?);
    } else {
        v1beta1::convert(reader, document, &mut object)?;
    }
    // The shape has warned of any other field, and an apply would fail for it.
    object.get_mut("spec")?.retain(|name, value| SPEC_FIELDS.contains(&name) && !value.is_null());
    let spec = object.get("spec");
    let mut served: Vec<_> =
        spec.get("versions").items().iter().filter(|entry| entry.get("served").is_true()).collect();
    served.sort_by_key(|entry| !entry.get("storage").is_true());
    let crd = Crd {
        object: object.to_value(),
        name: object.at("/metadata/name").text().to_owned(),
        group: spec.get("group").text().to_owned(),
        kind: spec.at("/names/kind").text().to_owned(),
        plural: spec.at("/names/plural").text().to_owned(),
        is_namespaced: spec.get("scope").text() == "Namespaced",
        served_versions: served.iter().map(|entry| entry.get("name").text().to_owned()).collect(),
    };
    check_names(reader, document, &crd);
    check_versions(reader, document, &crd);
    (reader.findings.errors() == errors_before).then_some((crd, object))
}

fn check_v1(reader: &mut Reader, document: &Document, spec: &mut Ordered) {
    if spec.get("scope").is_empty() {
        reader.error(document, "spec.scope", "is required");
    }
    for field in ["version", "validation", "subresources", "additionalPrinterColumns"] {
        if !spec.get(field).is_null() {
            reader.warn(
                document,
                FieldPath::from("spec").field(field),
                "only v1beta1 has this field, so it is ignored",
            );
        }
    }
    // Kubernetes no longer creates a CRD with this setting, so the schemas say the same instead.
    let preserves_unknown = spec.get("preserveUnknownFields").is_true();
    let versions_path = Path::Field(&Path::Field(&Path::Root, "spec"), "versions");
    for (index, version) in spec.get_mut("versions").map(Ordered::items_mut).unwrap_or_default().iter_mut().enumerate()
    {
        let path = versions_path.index(index);
        let path = path.field("schema");
        if preserves_unknown {
            let repaired = structural::repair(reader, document, path, version.get("schema"), true);
            version.set("schema", repaired);
        } else if version.at("/schema/openAPIV3Schema").is_map() {
            structural::check_types(
                reader,
                document,
                path.field("openAPIV3Schema"),
                version.at("/schema/openAPIV3Schema"),
            );
        } else {
            reader.error(document, path.field("openAPIV3Schema"), "is required");
        }
    }
}

fn check_names(reader: &mut Reader, document: &Document, crd: &Crd) {
    let needs_dot = (!crd.group.contains('.')).then_some("must be a domain with at least one dot");
    if let Some(rule) = dns_subdomain(&crd.group).or(needs_dot) {
        reader.error(document, "spec.group", rule);
    }
    if let Some(rule) = dns_label(&crd.plural) {
        reader.error(document, "spec.names.plural", rule);
    }
    if dns_label(&crd.kind.to_ascii_lowercase()).is_some() {
        reader.error(document, "spec.names.kind", "must have at most 63 letters, digits and -");
    }
    let name = format!("{}.{}", crd.plural, crd.group);
    if crd.name != name {
        reader.error(document, "metadata.name", format_args!("must be the plural and the group, {:?}", shorten(&name)));
    }
}

fn check_versions(reader: &mut Reader, document: &Document, crd: &Crd) {
    let versions = items(&crd.object, "/spec/versions");
    let mut seen = HashSet::new();
    for (index, version) in versions.iter().enumerate() {
        let name = text(version, "/name");
        if let Some(rule) = dns_label(name).or((!seen.insert(name)).then_some("is repeated")) {
            reader.error(document, FieldPath::from("spec.versions").index(index).field("name"), rule);
        }
    }
    if versions.iter().filter(|version| at(version, "/storage") == true).count() != 1 {
        reader.error(document, "spec.versions", "exactly one version must have storage: true");
    }
}
