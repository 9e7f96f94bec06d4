//! Discovery, in the aggregated form and the older one that takes a request for each version.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::negotiate::{self, Syntax};
use super::reply::{self, Fixed, Response};
use super::version_path;
use crate::machinery::status::ApiError;
use crate::registry::Endpoint;

/// The aggregator recognises the aggregated form by exactly this type.
const AGGREGATED_TYPE: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const VERBS: [&str; 8] = ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"];
const STATUS_VERBS: [&str; 3] = ["get", "patch", "update"];

pub struct Discovery {
    legacy: HashMap<String, Fixed>,
    aggregated: HashMap<&'static str, Fixed>,
}

/// A group's versions, the preferred one first, each with its endpoints.
type Versions<'a> = Vec<(&'static str, Vec<&'a Endpoint>)>;

fn by_group(endpoints: &[Arc<Endpoint>]) -> BTreeMap<&'static str, Versions<'_>> {
    let mut groups: BTreeMap<&str, BTreeMap<&str, Vec<&Endpoint>>> = BTreeMap::new();
    for endpoint in endpoints {
        groups.entry(endpoint.resource.group).or_default().entry(endpoint.version.name).or_default().push(endpoint);
    }
    let ordered = groups.into_iter().map(|(group, versions)| {
        let mut versions: Versions<'_> = versions.into_iter().collect();
        versions.sort_by_cached_key(|(name, _)| std::cmp::Reverse(kube::core::Version::parse(name).priority()));
        versions.iter_mut().for_each(|(_, endpoints)| endpoints.sort_by_key(|endpoint| endpoint.resource.plural));
        (group, versions)
    });
    ordered.collect()
}

impl Discovery {
    pub fn new(endpoints: &[Arc<Endpoint>]) -> Self {
        let mut legacy = HashMap::new();
        let mut publish = |path: String, document: Value| legacy.insert(path, Fixed::new(document.to_string()));
        let (mut groups, mut core_versions) = (Vec::new(), Vec::new());
        let (mut aggregated_groups, mut aggregated_core) = (Vec::new(), Vec::new());
        for (group, versions) in by_group(endpoints) {
            for (_, endpoints) in &versions {
                let resources: Vec<Value> = endpoints.iter().flat_map(|endpoint| legacy_resources(endpoint)).collect();
                if let Some(first) = endpoints.first() {
                    let list = json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": first.api_version, "resources": resources});
                    publish(version_path(first), list);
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
            publish(format!("/apis/{group}"), entry.clone());
            groups.push(entry);
            aggregated_groups.push(aggregated_group(group, &versions));
        }
        publish("/apis".to_owned(), json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups}));
        publish(
            "/api".to_owned(),
            json!({"kind": "APIVersions", "versions": core_versions, "serverAddressByClientCIDRs": []}),
        );

        let aggregated = [("/apis", aggregated_groups), ("/api", aggregated_core)].map(|(path, items)| {
            let list = json!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": items});
            (path, Fixed::new(list.to_string()))
        });
        Discovery { legacy, aggregated: aggregated.into() }
    }

    /// `None` if the path is not one of discovery's.
    pub fn reply(&self, path: &str, headers: &HeaderMap) -> Option<Result<Response, ApiError>> {
        let legacy = self.legacy.get(path)?;
        for range in negotiate::accepted(headers) {
            let asked = [range.parameter("g"), range.parameter("v"), range.parameter("as")];
            match (range.syntax(), asked, self.aggregated.get(path)) {
                // No ETag here: the aggregator treats a 304 from this form as a failure.
                (Some(syntax), [None, None, None], _) => {
                    return Some(reply::document(StatusCode::OK, syntax, legacy.body.clone()));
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

fn legacy_resources(endpoint: &Endpoint) -> impl Iterator<Item = Value> {
    let resource = endpoint.resource;
    let main = compact(json!({
        "name": resource.plural,
        "singularName": resource.singular(),
        "namespaced": resource.namespaced,
        "kind": resource.kind,
        "verbs": VERBS,
        "shortNames": resource.short_names,
        "categories": resource.categories,
    }));
    let status = endpoint.version.has_status().then(|| {
        json!({
            "name": format!("{}/status", resource.plural),
            "singularName": "",
            "namespaced": resource.namespaced,
            "kind": resource.kind,
            "verbs": STATUS_VERBS,
        })
    });
    std::iter::once(main).chain(status)
}

fn aggregated_group(group: &str, versions: &Versions<'_>) -> Value {
    let versions = versions.iter().map(|(name, endpoints)| {
        let resources: Value = endpoints.iter().map(|endpoint| aggregated_resource(endpoint)).collect();
        json!({"version": name, "resources": resources, "freshness": "Current"})
    });
    json!({"metadata": {"name": group}, "versions": versions.collect::<Value>()})
}

fn aggregated_resource(endpoint: &Endpoint) -> Value {
    let resource = endpoint.resource;
    let kind = json!({"group": resource.group, "version": endpoint.version.name, "kind": resource.kind});
    let status = json!({"subresource": "status", "responseKind": kind, "verbs": STATUS_VERBS});
    compact(json!({
        "resource": resource.plural,
        "responseKind": kind,
        "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
        "singularResource": resource.singular(),
        "verbs": VERBS,
        "shortNames": resource.short_names,
        "categories": resource.categories,
        "subresources": Vec::from_iter(endpoint.version.has_status().then_some(status)),
    }))
}
