//! The call `query.#CollectServiceEndpoints`, which finds the addresses at which an Application can be reached.

mod shapes;

use std::collections::HashMap;

use machinery::json::{at, items, kind_of, text};
use machinery::kinds::split_api_version;
use machinery::metadata::{self, annotation};
use oam::render::{Reference, label};
use oam::resolve::{LOCAL_CLUSTER, VELA_NAMESPACE};
use oam::vela::{NAME_LABEL, NAMESPACE_LABEL};
use oam::workflow::{Call, Reason};
use serde_json::{Value, json};

use self::shapes::{Endpoint, MAX_ENDPOINTS};
use super::{Run, Stop};
use crate::applier::Owner;
use crate::client::Kind;
use crate::engine::KindError;
use crate::kubevela::objects::{Address, ObjectError, Tracked, Trackers};

const SERVICE: (&str, &str) = ("v1", "Service");
const ROUTE: (&str, &str) = ("gateway.networking.k8s.io/v1", "HTTPRoute");
const GATEWAY: &str = "Gateway";
/// The kinds that have endpoints among those that Flux installs.
const INSTALLED: [(&str, &str); 3] = [SERVICE, ("networking.k8s.io/v1", "Ingress"), ROUTE];

/// How a recorded object leads to endpoints.
#[derive(Clone, Copy)]
enum Lead {
    Itself,
    /// Flux labels the objects that it installs for this one.
    Flux,
    /// A SeldonDeployment is reached under a path of Ambassador's Service.
    Seldon,
}

fn lead_of(entry: &Tracked) -> Option<Lead> {
    match (split_api_version(&entry.api_version).0, entry.kind.as_str()) {
        ("", "Service") | ("networking.k8s.io", "Ingress") | ("gateway.networking.k8s.io", "HTTPRoute") => {
            Some(Lead::Itself)
        }
        ("helm.toolkit.fluxcd.io", "HelmRelease") | ("kustomize.toolkit.fluxcd.io", "Kustomization") => {
            Some(Lead::Flux)
        }
        (_, "SeldonDeployment") => Some(Lead::Seldon),
        _ => None,
    }
}

fn or_else<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}

fn is_selected(entry: &Tracked, filter: &Value) -> bool {
    let components = items(filter, "/components");
    ["", or_else(&entry.cluster, LOCAL_CLUSTER)].contains(&text(filter, "/cluster"))
        && ["", entry.namespace.as_str()].contains(&text(filter, "/clusterNamespace"))
        && (components.is_empty() || components.iter().any(|name| *name == entry.component.as_str()))
}

fn listed(endpoint: &Endpoint, object: &Value, entry: &Tracked) -> Value {
    let mut reference = json!({"apiVersion": object.get("apiVersion"), "kind": kind_of(object)});
    for field in ["namespace", "name", "uid", "resourceVersion"] {
        metadata::set_field(&mut reference, field, metadata::get(object, field).cloned());
    }
    let cluster = or_else(&entry.cluster, LOCAL_CLUSTER);
    json!({"endpoint": endpoint, "ref": reference, "cluster": cluster, "component": entry.component})
}

impl Run<'_, '_> {
    pub(super) async fn endpoints_call(&mut self, call: &Call) -> Result<Value, Stop> {
        let application = call.get("app")?;
        let mut list = Vec::new();
        let mut node_addresses = HashMap::new();
        for entry in self.recorded_objects(application).await? {
            let Some(lead) = lead_of(&entry).filter(|_| is_selected(&entry, at(application, "/filter"))) else {
                continue;
            };
            for object in self.reachable_objects(&entry, lead).await? {
                for mut endpoint in self.endpoints_of(&object, &entry.cluster, &mut node_addresses).await? {
                    if let Lead::Seldon = lead {
                        endpoint.path = format!("/seldon/{}/{}", entry.namespace, entry.name);
                    }
                    list.push(listed(&endpoint, &object, &entry));
                }
                if list.len() > MAX_ENDPOINTS {
                    return Err(Stop::Fail(Reason::Action, format!("there are more than {MAX_ENDPOINTS} endpoints")));
                }
            }
        }
        Ok(json!({"list": list}))
    }

    /// Returns the objects that the named Application wants. Without a name, it is the one that this workflow belongs to.
    async fn recorded_objects(&self, named: &Value) -> Result<Vec<Tracked>, Stop> {
        let own = self.objects.owner;
        let name = or_else(text(named, "/name"), &own.reference.name);
        let namespace = or_else(text(named, "/namespace"), &own.namespace);
        let is_own = name == own.reference.name && namespace == own.namespace;
        if let Some(trackers) = self.objects.trackers.as_ref().filter(|_| is_own) {
            return Ok(trackers.wanted().cloned().collect());
        }
        let address = self.objects.address("", &Kind::APPLICATION.reference(name), namespace).await?;
        let other = self.objects.read(&address).await?.ok_or_else(|| Stop::Wait(format!("there is no {address}")))?;
        let revision = text(&other, "/status/latestRevision/name");
        let trackers = Trackers::load(self.objects.context, &Owner::of(&other, own.kind), &other, revision)
            .map_err(|error| Stop::Error(error.to_string()))?;
        Ok(trackers.wanted().cloned().collect())
    }

    /// Returns `None` if the cluster does not serve the kind.
    async fn address_if_served(
        &self,
        cluster: &str,
        (api_version, kind): (&str, &str),
        namespace: &str,
        name: &str,
    ) -> Result<Option<Address>, ObjectError> {
        self.objects.rights.require_cluster(cluster).await?;
        let reference = Reference { api_version: api_version.to_owned(), kind: kind.to_owned(), name: name.to_owned() };
        match self.objects.address(cluster, &reference, namespace).await {
            Err(ObjectError::Kind(KindError::NotServed(_))) => Ok(None),
            address => address.map(Some),
        }
    }

    async fn read_if_served(
        &self,
        cluster: &str,
        kind: (&str, &str),
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, ObjectError> {
        let Some(address) = self.address_if_served(cluster, kind, namespace, name).await? else { return Ok(None) };
        self.objects.read(&address).await
    }

    /// An Application's own object takes no right to read, even if it is so new that no watch has shown it yet.
    async fn read_recorded(&self, entry: &Tracked) -> Result<Option<Value>, ObjectError> {
        let kind = (entry.api_version.as_str(), entry.kind.as_str());
        let Some(address) = self.address_if_served(&entry.cluster, kind, &entry.namespace, &entry.name).await? else {
            return Ok(None);
        };
        if self.objects.trackers.as_ref().is_some_and(|own| own.latest(entry).is_some()) {
            let owner = self.objects.owner;
            let Some(live) = self.objects.live(&address).await? else { return Ok(None) };
            if label(&live, NAME_LABEL) == Some(&owner.reference.name)
                && label(&live, NAMESPACE_LABEL) == Some(&owner.namespace)
            {
                return Ok(Some(Value::clone(&live)));
            }
        }
        self.objects.read(&address).await
    }

    /// Returns the Services, Ingresses and HTTPRoutes that a recorded object stands for.
    async fn reachable_objects(&self, entry: &Tracked, lead: Lead) -> Result<Vec<Value>, ObjectError> {
        let Some(live) = self.read_recorded(entry).await? else { return Ok(Vec::new()) };
        match lead {
            Lead::Itself => Ok(vec![live]),
            Lead::Seldon => {
                let name = annotation(&live, "ambassador.service/name").unwrap_or("ambassador");
                let namespace = annotation(&live, "ambassador.service/namespace").unwrap_or(VELA_NAMESPACE);
                Ok(Vec::from_iter(self.read_if_served(&entry.cluster, SERVICE, namespace, name).await?))
            }
            Lead::Flux => {
                let (group, _) = split_api_version(&entry.api_version);
                let labels =
                    json!({format!("{group}/name"): entry.name, format!("{group}/namespace"): entry.namespace});
                let namespace = or_else(text(&live, "/spec/targetNamespace"), &entry.namespace);
                let mut installed = Vec::new();
                for kind in INSTALLED {
                    if let Some(address) = self.address_if_served(&entry.cluster, kind, namespace, "").await? {
                        installed.extend(self.objects.list(&address, &labels).await?);
                    }
                }
                Ok(installed)
            }
        }
    }

    async fn endpoints_of(
        &self,
        object: &Value,
        cluster: &str,
        node_addresses: &mut HashMap<String, String>,
    ) -> Result<Vec<Endpoint>, ObjectError> {
        match kind_of(object) {
            "Ingress" => Ok(shapes::of_ingress(object)),
            "HTTPRoute" => Ok(shapes::of_route(object, self.listener_of(object, cluster).await?)),
            _ => {
                if text(object, "/spec/type") == "NodePort"
                    && !node_addresses.contains_key(cluster)
                    && let Some(address) = self.address_if_served(cluster, ("v1", "Node"), "", "").await?
                {
                    let nodes = self.objects.list(&address, &Value::Null).await?;
                    node_addresses.insert(cluster.to_owned(), shapes::node_address(&nodes).to_owned());
                }
                Ok(shapes::of_service(object, node_addresses.get(cluster).map_or("", String::as_str)))
            }
        }
    }

    /// Returns the protocol and the port of the first listener that a route is attached to.
    async fn listener_of(&self, route: &Value, cluster: &str) -> Result<Option<(&'static str, u64)>, ObjectError> {
        for parent in items(route, "/spec/parentRefs").iter().filter(|parent| parent["kind"] == GATEWAY) {
            let kind = (text(route, "/apiVersion"), GATEWAY);
            let namespace = or_else(text(parent, "/namespace"), metadata::text(route, "namespace"));
            let gateway = self.read_if_served(cluster, kind, namespace, text(parent, "/name")).await?;
            if let Some(listener) = gateway.and_then(|it| shapes::listener(&it, text(parent, "/sectionName"))) {
                return Ok(Some(listener));
            }
        }
        Ok(None)
    }
}
