//! Discovery, in the aggregated form and the older one that takes a request for each version.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use machinery::kinds::split_api_version;
use machinery::metadata::set_field;
use machinery::status::ApiError;
use serde_json::{Value, json};

use super::documents::{Description, array, with_member};
use super::negotiate::{self, Syntax};
use super::reply::{self, Fixed, Response};
use super::subject::{Identity, Verbs};

/// The aggregator recognises the aggregated form by exactly this type.
const AGGREGATED_TYPE: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const VERBS: [&str; 8] = ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"];
const READ_VERBS: [&str; 2] = ["get", "list"];
const STATUS_VERBS: [&str; 3] = ["get", "patch", "update"];

pub struct Discovery {
    legacy: HashMap<String, Bytes>,
    aggregated: HashMap<&'static str, Fixed>,
}

/// One resource's entries in the two forms, as JSON.
#[derive(PartialEq, Eq)]
pub struct Entries {
    legacy: Vec<String>,
    aggregated: String,
}

impl Entries {
    pub fn new(resource: &Identity) -> Self {
        let legacy = legacy_resources(resource).map(|entry| entry.to_string()).collect();
        Entries { legacy, aggregated: aggregated_resource(resource).to_string() }
    }
}

/// A group's versions, the preferred one first, each with its resources.
type Versions<'a> = Vec<(&'static str, Vec<&'a Description>)>;

fn by_group<'a>(resources: &[&'a Description]) -> BTreeMap<&'static str, Versions<'a>> {
    let mut groups: BTreeMap<&str, BTreeMap<&str, Vec<&Description>>> = BTreeMap::new();
    for resource in resources {
        groups.entry(resource.identity.group).or_default().entry(resource.identity.version).or_default().push(resource);
    }
    let ordered = groups.into_iter().map(|(group, versions)| {
        let mut versions: Versions<'_> = versions.into_iter().collect();
        versions.sort_by_cached_key(|(name, _)| std::cmp::Reverse(kube::core::Version::parse(name).priority()));
        (group, versions)
    });
    ordered.collect()
}

impl Discovery {
    pub fn new(resources: &[&Description]) -> Self {
        let mut legacy = HashMap::new();
        let mut publish = |path: String, document: String| legacy.insert(path, Bytes::from(document));
        let mut groups = Vec::new();
        let mut core_versions = Vec::new();
        let mut aggregated_groups = Vec::new();
        let mut aggregated_core = Vec::new();
        for (group, versions) in by_group(resources) {
            for (_, resources) in &versions {
                if let Some(first) = resources.first().map(|first| &first.identity) {
                    let list =
                        json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": first.api_version()});
                    let entries = array(resources.iter().flat_map(|resource| &resource.discovery.legacy));
                    publish(first.version_path(), with_member(list, "resources", &entries));
                }
            }
            if group.is_empty() {
                core_versions.extend(versions.iter().map(|(name, _)| *name));
                aggregated_core.push(aggregated_group(group, &versions));
                continue;
            }
            let names =
                versions.iter().map(|(name, _)| json!({"groupVersion": format!("{group}/{name}"), "version": name}));
            let names: Vec<Value> = names.collect();
            let entry = json!({"kind": "APIGroup", "apiVersion": "v1", "name": group, "versions": names, "preferredVersion": names.first()});
            publish(format!("/apis/{group}"), entry.to_string());
            groups.push(entry);
            aggregated_groups.push(aggregated_group(group, &versions));
        }
        publish("/apis".to_owned(), json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups}).to_string());
        publish(
            "/api".to_owned(),
            json!({"kind": "APIVersions", "versions": core_versions, "serverAddressByClientCIDRs": []}).to_string(),
        );

        let aggregated = [("/apis", aggregated_groups), ("/api", aggregated_core)].map(|(path, items)| {
            let list = json!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}});
            (path, Fixed::new(with_member(list, "items", &array(items))))
        });
        Discovery { legacy, aggregated: aggregated.into() }
    }

    /// Returns `None` if the path is not one of discovery's.
    pub fn reply(&self, path: &str, headers: &HeaderMap) -> Option<Result<Response, ApiError>> {
        let legacy = self.legacy.get(path)?;
        for range in negotiate::accepted(headers) {
            let asked = [range.parameter("g"), range.parameter("v"), range.parameter("as")];
            match (range.syntax(), asked, self.aggregated.get(path)) {
                // The legacy form has no ETag, because the aggregator treats a 304 from it as a failure.
                (Some(syntax), [None, None, None], _) => {
                    return Some(reply::document(StatusCode::OK, syntax, legacy.clone()));
                }
                (
                    Some(Syntax::Json),
                    [Some("apidiscovery.k8s.io"), Some("v2"), Some("APIGroupDiscoveryList")],
                    Some(all),
                ) => {
                    return Some(Ok(all.reply(AGGREGATED_TYPE, headers)));
                }
                _ => {}
            }
        }
        Some(Err(negotiate::not_acceptable()))
    }
}

/// Leaves out empty lists, as Go's encoding does.
fn compact(mut entry: Value) -> Value {
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|_, value| value.as_array().is_none_or(|items| !items.is_empty()));
    }
    entry
}

fn verbs(resource: &Identity) -> &'static [&'static str] {
    if resource.verbs == Verbs::GetAndList { &READ_VERBS } else { &VERBS }
}

fn legacy_resources(resource: &Identity) -> impl Iterator<Item = Value> {
    let main = compact(json!({
        "name": resource.plural,
        "singularName": resource.singular,
        "namespaced": resource.namespaced,
        "kind": resource.kind,
        "verbs": verbs(resource),
        "shortNames": resource.short_names,
        "categories": resource.categories,
    }));
    let status = (resource.verbs == Verbs::AllWithStatus).then(|| {
        json!({
            "name": format!("{}/status", resource.plural),
            "singularName": "",
            "namespaced": resource.namespaced,
            "kind": resource.kind,
            "verbs": STATUS_VERBS,
        })
    });
    let computed = resource.computed_subresources.iter().map(|subresource| {
        let (group, version) = split_api_version(subresource.api_version);
        let mut entry = json!({
            "name": format!("{}/{}", resource.plural, subresource.name),
            "singularName": "",
            "namespaced": resource.namespaced,
            "version": version,
            "kind": subresource.kind,
            "verbs": subresource.verbs(),
        });
        if !group.is_empty() {
            set_field(&mut entry, "group", Some(group.into()));
        }
        entry
    });
    std::iter::once(main).chain(computed).chain(status)
}

fn aggregated_group(group: &str, versions: &Versions<'_>) -> String {
    let versions = versions.iter().map(|(name, resources)| {
        let entries = array(resources.iter().map(|resource| &resource.discovery.aggregated));
        with_member(json!({"version": name, "freshness": "Current"}), "resources", &entries)
    });
    with_member(json!({"metadata": {"name": group}}), "versions", &array(versions))
}

fn aggregated_resource(resource: &Identity) -> Value {
    let kind = json!({"group": resource.group, "version": resource.version, "kind": resource.kind});
    let mut subresources = Vec::new();
    for subresource in resource.computed_subresources {
        let (group, version) = split_api_version(subresource.api_version);
        let response_kind = json!({"group": group, "version": version, "kind": subresource.kind});
        let verbs = subresource.verbs();
        subresources.push(json!({"subresource": subresource.name, "responseKind": response_kind, "verbs": verbs}));
    }
    if resource.verbs == Verbs::AllWithStatus {
        subresources.push(json!({"subresource": "status", "responseKind": kind, "verbs": STATUS_VERBS}));
    }
    compact(json!({
        "resource": resource.plural,
        "responseKind": kind,
        "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
        "singularResource": resource.singular,
        "verbs": verbs(resource),
        "shortNames": resource.short_names,
        "categories": resource.categories,
        "subresources": subresources,
    }))
}
