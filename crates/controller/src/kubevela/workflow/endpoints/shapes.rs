//! The endpoints of a Service, an Ingress and an HTTPRoute, as KubeVela describes them.

use std::collections::HashSet;

use machinery::json::{at, items, text};
use machinery::metadata::{self, annotation};
use oam::render::label;
use serde::Serialize;
use serde_json::Value;

/// The functions here stop after one more, so that the caller sees that there are too many.
pub(super) const MAX_ENDPOINTS: usize = 1000;
const HTTP: &str = "http";
const HTTPS: &str = "https";

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Endpoint {
    protocol: String,
    app_protocol: &'static str,
    host: String,
    port: u64,
    #[serde(skip_serializing_if = "String::is_empty")]
    port_name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// Whether it can be reached only from within the cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inner: bool,
}

fn number(object: &Value, pointer: &str) -> u64 {
    at(object, pointer).as_u64().unwrap_or(0)
}

fn web_endpoint((app_protocol, port): (&'static str, u64), host: &str, path: &str) -> Endpoint {
    let [protocol, host, path] = ["TCP", host, path].map(str::to_owned);
    Endpoint { protocol, app_protocol, host, port, path, ..Endpoint::default() }
}

pub(super) fn of_service(service: &Value, node_address: &str) -> Vec<Endpoint> {
    let own_name = format!("{}.{}", metadata::text(service, "name"), metadata::text(service, "namespace"));
    let (hosts, port_field, inner) = match text(service, "/spec/type") {
        "LoadBalancer" => {
            let balancers = items(service, "/status/loadBalancer/ingress").iter();
            let hosts = balancers.flat_map(|each| [text(each, "/hostname"), text(each, "/ip")]);
            (hosts.filter(|host| !host.is_empty()).collect(), "/port", false)
        }
        "NodePort" => (vec![node_address], "/nodePort", false),
        _ => (vec![own_name.as_str()], "/port", true),
    };
    let endpoint = |(port, host): (&Value, &&str)| Endpoint {
        protocol: text(port, "/protocol").to_owned(),
        app_protocol: match number(port, "/port") {
            80 | 8080 => HTTP,
            443 => HTTPS,
            3306 => "mysql",
            6379 => "redis",
            _ => "",
        },
        host: (*host).to_owned(),
        port: number(port, port_field),
        port_name: text(port, "/name").to_owned(),
        path: String::new(),
        inner,
    };
    let pairs = items(service, "/spec/ports").iter().flat_map(|port| hosts.iter().map(move |host| (port, host)));
    pairs.take(MAX_ENDPOINTS + 1).map(endpoint).collect()
}

pub(super) fn of_ingress(ingress: &Value) -> Vec<Endpoint> {
    let setting = |name: &str| annotation(ingress, &format!("ingress.controller/{name}")).unwrap_or_default();
    let endpoint = |(host, path): (&str, &Value)| {
        let covers = |tls: &Value| items(tls, "/hosts").is_empty() || items(tls, "/hosts").iter().any(|it| it == host);
        let (protocol, usual) = if items(ingress, "/spec/tls").iter().any(covers) { (HTTPS, 443) } else { (HTTP, 80) };
        let port = setting(&format!("{protocol}-port")).parse::<u64>().ok().filter(|port| *port > 0).unwrap_or(usual);
        web_endpoint((protocol, port), if host.is_empty() { setting("host") } else { host }, text(path, "/path"))
    };
    let rules = items(ingress, "/spec/rules").iter();
    let paths = rules.flat_map(|rule| items(rule, "/http/paths").iter().map(move |path| (text(rule, "/host"), path)));
    paths.take(MAX_ENDPOINTS + 1).map(endpoint).collect()
}

/// As in KubeVela, only a route's first host counts, and only a prefix is a path.
pub(super) fn of_route(route: &Value, listener: Option<(&'static str, u64)>) -> Vec<Endpoint> {
    let Some(host) = at(route, "/spec/hostnames/0").as_str() else { return Vec::new() };
    let matches = items(route, "/spec/rules").iter().flat_map(|rule| items(rule, "/matches"));
    let is_prefix = |each: &Value| ["", "PathPrefix"].contains(&text(each, "/path/type"));
    let mut seen = HashSet::new();
    let paths = matches.map(|each| if is_prefix(each) { text(each, "/path/value") } else { "" });
    let distinct = paths.filter(|path| seen.insert(*path)).take(MAX_ENDPOINTS + 1);
    distinct.map(|path| web_endpoint(listener.unwrap_or((HTTP, 80)), host, path)).collect()
}

/// Returns the protocol and the outer port of a Gateway's listener. The empty name stands for its first.
pub(super) fn listener(gateway: &Value, name: &str) -> Option<(&'static str, u64)> {
    let listener = items(gateway, "/spec/listeners").iter().find(|each| name.is_empty() || each["name"] == name)?;
    let port = number(listener, "/port");
    let mut mappings = annotation(gateway, "ports-mapping").unwrap_or_default().rsplit(',');
    let outer = mappings.find_map(|mapping| mapping.strip_prefix(&format!("{port}:"))?.parse().ok());
    Some((if listener["protocol"] == "HTTPS" { HTTPS } else { HTTP }, outer.unwrap_or(port)))
}

/// Returns the address for node ports. A gateway node comes before the workers, and an external address before an internal.
pub(super) fn node_address(nodes: &[Value]) -> &str {
    let with_role = |role: &str| {
        Vec::from_iter(nodes.iter().filter(|node| label(node, &format!("node-role.kubernetes.io/{role}")).is_some()))
    };
    let preferred = [with_role("gateway"), with_role("worker")].into_iter().find(|some| !some.is_empty());
    let candidates = preferred.unwrap_or_else(|| nodes.iter().collect());
    let of_type = |wanted: &str| {
        candidates.iter().flat_map(|node| items(node, "/status/addresses")).find(|each| each["type"] == wanted)
    };
    of_type("ExternalIP").or_else(|| of_type("InternalIP")).map_or("", |each| text(each, "/address"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn urls(endpoints: &[Endpoint]) -> Vec<String> {
        endpoints.iter().map(|it| format!("{}://{}:{}{}", it.app_protocol, it.host, it.port, it.path)).collect()
    }

    #[test]
    fn the_type_of_a_service_decides_its_hosts() {
        let status = json!({"loadBalancer": {"ingress": [{"hostname": "lb.test", "ip": "192.0.2.1"}]}});
        let of = |service_type: &str| {
            let spec = json!({"type": service_type, "ports": [{"port": 443, "nodePort": 30443}]});
            let service = json!({"metadata": {"name": "web", "namespace": "team"}, "spec": spec, "status": status});
            urls(&of_service(&service, "192.0.2.9"))
        };
        assert_eq!(of("ClusterIP"), ["https://web.team:443"]);
        assert_eq!(of("NodePort"), ["https://192.0.2.9:30443"]);
        assert_eq!(of("LoadBalancer"), ["https://lb.test:443", "https://192.0.2.1:443"]);
    }

    #[test]
    fn a_route_has_the_outer_port_of_its_listener() {
        let listeners = json!([{"name": "a", "port": 8000}, {"name": "b", "port": 8443, "protocol": "HTTPS"}]);
        let gateway = json!({"metadata": {"annotations": {"ports-mapping": "8443:443,8000:80"}}, "spec": {"listeners": listeners}});
        let matches = json!([{"path": {"value": "/a"}}, {"path": {"type": "Exact", "value": "/b"}}, {}]);
        let route = json!({"spec": {"hostnames": ["shop.test"], "rules": [{"matches": matches}]}});
        assert_eq!(
            urls(&of_route(&route, listener(&gateway, "b"))),
            ["https://shop.test:443/a", "https://shop.test:443"]
        );
    }

    #[test]
    fn a_worker_is_preferred_to_an_external_address() {
        let node = |role: &str, address_type: &str| {
            let labels = json!({format!("node-role.kubernetes.io/{role}"): ""});
            json!({"metadata": {"labels": labels}, "status": {"addresses": [{"type": address_type, "address": role}]}})
        };
        assert_eq!(node_address(&[node("a", "InternalIP"), node("b", "ExternalIP")]), "b");
        assert_eq!(node_address(&[node("b", "ExternalIP"), node("worker", "InternalIP")]), "worker");
    }
}
