//! The kinds that a cluster serves, with their schemas, read from its OpenAPI or from CRDs.

mod unavailable;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::unavailable::Unavailable;
use super::json_schema::{JsonSchema, QUANTITY_KEYWORD};
use super::metadata::set_field;

/// The prefixes of the definitions that are generated from Kubernetes' own Go types.
const BUILT_IN: [&str; 4] =
    ["io.k8s.api.", "io.k8s.apimachinery.", "io.k8s.apiextensions-apiserver.", "io.k8s.kube-aggregator."];
/// The fields that are published as required, although kube-apiserver defaults them or accepts them empty.
const OPTIONAL_IN_FACT: [(&str, &str); 9] = [
    ("io.k8s.api.apps.v1.StatefulSetSpec", "serviceName"),
    ("io.k8s.api.batch.v1.PodFailurePolicyOnPodConditionsPattern", "status"),
    ("io.k8s.api.core.v1.HTTPHeader", "value"),
    ("io.k8s.api.core.v1.LimitRangeSpec", "limits"),
    ("io.k8s.api.core.v1.SleepAction", "seconds"),
    ("io.k8s.api.core.v1.Sysctl", "value"),
    ("io.k8s.api.discovery.v1.EndpointSlice", "endpoints"),
    ("io.k8s.api.rbac.v1.RoleRef", "apiGroup"),
    ("io.k8s.api.scheduling.v1.PriorityClass", "value"),
];

/// One kind in one API version.
#[derive(Clone, Debug)]
pub struct ServedKind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
    /// The schema of the whole object.
    pub schema: JsonSchema,
}

/// A source of the kinds that a cluster serves.
pub trait Kinds {
    /// Returns a group's versions with the preferred one first, or none if the group is not served. The core group is
    /// "".
    fn versions(&self, group: &str) -> Result<Vec<String>, Unavailable>;
    /// Returns the kinds of an API version, or none if the group or the version is not served.
    fn kinds(&self, api_version: &str) -> Result<Vec<Arc<ServedKind>>, Unavailable>;
    /// Returns a reason if a kind may exist although it is not listed.
    fn why_incomplete(&self, _group: &str, _version: Option<&str>) -> Option<Unavailable> {
        None
    }
}

/// Returns the `apiVersion` of a group and a version.
pub fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

/// Returns the group and the version of an `apiVersion`.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Orders versions as Kubernetes prefers them: stable before beta before alpha, and then the newest.
pub fn sort_versions(versions: &mut [String]) {
    versions.sort_by_cached_key(|version| {
        (std::cmp::Reverse(kube_core::Version::parse(version).priority()), version.clone())
    });
}

/// A fixed set of kinds. For a group that it lacks, it answers [`Unavailable`].
#[derive(Clone, Default)]
pub struct KnownKinds {
    by_group_and_version: BTreeMap<String, BTreeMap<String, Vec<Arc<ServedKind>>>>,
}

impl KnownKinds {
    /// Adds a kind, replacing any earlier one of the same name and version.
    pub fn add(&mut self, kind: ServedKind) {
        let (group, version) = split_api_version(&kind.api_version);
        let kinds =
            self.by_group_and_version.entry(group.to_owned()).or_default().entry(version.to_owned()).or_default();
        kinds.retain(|known| known.kind != kind.kind);
        kinds.push(Arc::new(kind));
    }

    /// Whether the set has any kind of this group.
    pub fn has_group(&self, group: &str) -> bool {
        self.by_group_and_version.contains_key(group)
    }

    fn group(&self, group: &str) -> Result<&BTreeMap<String, Vec<Arc<ServedKind>>>, Unavailable> {
        self.by_group_and_version.get(group).ok_or(Unavailable::NoCluster)
    }
}

impl Kinds for KnownKinds {
    fn versions(&self, group: &str) -> Result<Vec<String>, Unavailable> {
        let mut versions: Vec<_> = self.group(group)?.keys().cloned().collect();
        sort_versions(&mut versions);
        Ok(versions)
    }

    fn kinds(&self, api_version: &str) -> Result<Vec<Arc<ServedKind>>, Unavailable> {
        let (group, version) = split_api_version(api_version);
        Ok(self.group(group)?.get(version).cloned().unwrap_or_default())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OpenApi {
    paths: Option<BTreeMap<String, Operations>>,
    components: Components,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Components {
    schemas: Map<String, Value>,
}

#[derive(Deserialize)]
struct Operations {
    get: Option<Operation>,
    post: Option<Operation>,
}

#[derive(Deserialize)]
struct Operation {
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kind: Option<GroupVersionKind>,
}

#[derive(Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(default)]
struct GroupVersionKind {
    group: String,
    version: String,
    kind: String,
}

impl GroupVersionKind {
    fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// Returns the plural if `path` is a collection of this kind, and not a subresource or a watch.
    fn plural_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let rest = path.strip_prefix(&format!("/{root}/{}/", self.api_version()))?;
        Some(rest.strip_prefix("namespaces/{namespace}/").unwrap_or(rest)).filter(|plural| !plural.contains('/'))
    }
}

impl ServedKind {
    /// Returns the kind's API group.
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    /// Returns the kinds in one group version's document from `/openapi/v3`. They share its definitions.
    pub fn all_in_openapi(document: &[u8]) -> Result<Vec<ServedKind>, serde_json::Error> {
        let OpenApi { paths, components: Components { mut schemas } } = serde_json::from_slice(document)?;
        let mut references = BTreeMap::new();
        for (name, definition) in &mut schemas {
            if BUILT_IN.iter().any(|prefix| name.starts_with(prefix)) {
                correct_built_in(name, definition);
            }
            let kinds = definition.get("x-kubernetes-group-version-kind").and_then(Value::as_array);
            for kind in kinds.into_iter().flatten().filter_map(|kind| GroupVersionKind::deserialize(kind).ok()) {
                let token = name.replace('~', "~0").replace('/', "~1").replace('%', "%25");
                references.insert(kind, format!("#/components/schemas/{token}"));
            }
        }
        let mut plurals = BTreeMap::new();
        for (path, operations) in paths.into_iter().flatten() {
            if let Some(kind) = operations.post.or(operations.get).and_then(|operation| operation.kind)
                && let Some(plural) = kind.plural_in(&path)
            {
                let (_, is_namespaced) = plurals.entry(kind).or_insert_with(|| (plural.to_owned(), false));
                *is_namespaced |= path.contains("/{namespace}/");
            }
        }
        // The document is built by hand, because `json!` would copy the definitions.
        let wrap = |name: &str, inner: Value| Value::Object(Map::from_iter([(name.to_owned(), inner)]));
        let shared = JsonSchema::kubernetes(wrap("components", wrap("schemas", schemas.into())));
        let served = plurals.into_iter().map(|(kind, (plural, is_namespaced))| {
            let schema = references.get(&kind).and_then(|reference| shared.at(reference));
            let schema = schema.unwrap_or_else(|| JsonSchema::kubernetes(json!({})));
            ServedKind { api_version: kind.api_version(), kind: kind.kind, plural, is_namespaced, schema }
        });
        Ok(served.collect())
    }

    /// Returns the served versions of a CustomResourceDefinition, in apiextensions v1 or v1beta1.
    pub fn all_in_crd(crd: &Value) -> Vec<ServedKind> {
        let text = |pointer: &str| crd.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
        let Some(group) = text("/spec/group") else { return Vec::new() };
        let Some(kind) = text("/spec/names/kind") else { return Vec::new() };
        let Some(plural) = text("/spec/names/plural") else { return Vec::new() };
        let schema_in =
            |holder: &Value, pointer: &str| holder.pointer(pointer).and_then(Value::as_object).map(of_resource);
        let common = schema_in(crd, "/spec/validation/openAPIV3Schema").unwrap_or_else(|| of_resource(&Map::new()));
        let only = [json!({"name": text("/spec/version")})];
        let listed = crd.pointer("/spec/versions").and_then(Value::as_array).filter(|versions| !versions.is_empty());
        let versions = listed.map_or(only.as_slice(), Vec::as_slice).iter();
        let served =
            versions.filter(|version| version.get("served") != Some(&Value::Bool(false))).filter_map(|version| {
                Some(ServedKind {
                    api_version: format!("{group}/{}", version.get("name")?.as_str()?),
                    kind: kind.to_owned(),
                    plural: plural.to_owned(),
                    is_namespaced: text("/spec/scope") != Some("Cluster"),
                    schema: schema_in(version, "/schema/openAPIV3Schema").unwrap_or_else(|| common.clone()),
                })
            });
        served.collect()
    }
}

/// Makes the schema of a whole object from a CRD's, which need not declare `apiVersion`, `kind` and `metadata`.
fn of_resource(schema: &Map<String, Value>) -> JsonSchema {
    let mut schema = schema.clone();
    schema.insert("x-kubernetes-embedded-resource".to_owned(), true.into());
    JsonSchema::kubernetes(schema.into())
}

/// Corrects a generated definition to match what kube-apiserver accepts. Its defaults are mostly Go's zero values,
/// which would make every required field optional.
fn correct_built_in(name: &str, definition: &mut Value) {
    if name == "io.k8s.apimachinery.pkg.api.resource.Quantity" {
        set_field(definition, QUANTITY_KEYWORD, Some(true.into()));
    }
    let mut optional: Vec<Value> =
        OPTIONAL_IN_FACT.iter().filter(|(owner, _)| *owner == name).map(|(_, field)| Value::from(*field)).collect();
    for (field, property) in definition.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        // The server cannot tell an absent boolean from a false one.
        if property.get("default") == Some(&Value::Bool(false)) {
            optional.push(field.as_str().into());
        }
        drop_zero_default(property);
    }
    if let Some(required) = definition.get_mut("required").and_then(Value::as_array_mut) {
        // The status in a manifest is ignored.
        required.retain(|field| !name.ends_with("Status") && !optional.contains(field));
    }
}

fn drop_zero_default(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    if schema.get("default").is_some_and(|default| [json!(""), json!(0), json!({}), json!(false)].contains(default)) {
        schema.remove("default");
    }
    for keyword in ["items", "additionalProperties"] {
        schema.get_mut(keyword).into_iter().for_each(drop_zero_default);
    }
}

#[cfg(test)]
mod tests;
