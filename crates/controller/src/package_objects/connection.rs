//! Which Service and which Secret of an instance its clients need. No package says so, so they are chosen by their form.

use machinery::json::{items, kind_of, text};
use machinery::metadata;
use packages::instance::Connection;
use serde_json::Value;

use super::{is_hook, is_secret};
use crate::instance_releases::Rendering;

/// A Service whose name has one of these endings leads to replicas, which take no writes.
const REPLICA_SUFFIXES: [&str; 6] = ["-read", "-ro", "-r", "-replica", "-replicas", "-secondary"];

/// Returns the connection of a chart's instance.
pub fn of_chart(rendering: &Rendering, namespace: &str) -> Connection {
    let objects = || rendering.objects.iter().filter(|object| !is_hook(object));
    let secrets = objects().filter(|object| is_secret(object));
    let main_secret = secrets.min_by_key(|secret| {
        let name = metadata::text(secret, "name");
        (!["", "Opaque"].contains(&text(secret, "/type")), !rendering.generated_secrets.contains(name), name.len())
    });
    Connection {
        secret_name: main_secret.map(|secret| metadata::text(secret, "name").to_owned()),
        ..through(objects().filter(|object| kind_of(object) == "Service"), namespace)
    }
}

/// Returns the address of the main Service: one that is not for metrics or replicas, is not headless, and has the
/// shortest name.
pub fn through<'a>(services: impl Iterator<Item = &'a Value>, namespace: &str) -> Connection {
    let main = services.min_by_key(|service| {
        let name = metadata::text(service, "name");
        let is_for_replicas = REPLICA_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        (name.ends_with("metrics"), is_for_replicas, text(service, "/spec/clusterIP") == "None", name.len(), name)
    });
    let Some(main) = main else { return Connection::default() };
    let host = format!("{}.{namespace}.svc", metadata::text(main, "name"));
    let port = items(main, "/spec/ports").first().and_then(|port| port.get("port")?.as_i64());
    Connection { address: port.map(|port| format!("{host}:{port}")), host: Some(host), port, secret_name: None }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn clients_get_the_service_with_an_address() {
        let service =
            |name, ip| json!({"metadata": {"name": name}, "spec": {"clusterIP": ip, "ports": [{"port": 6379}]}});
        let all =
            [service("c-hl", "None"), service("c-metrics", ""), service("c-replicas", ""), service("c-primary", "")];
        assert_eq!(through(all.iter(), "shop").address.unwrap(), "c-primary.shop.svc:6379");
    }

    #[test]
    fn clients_get_a_service_of_replicas_only_if_no_other_serves_them() {
        let service = |name: &str, ip| json!({"metadata": {"name": name}, "spec": {"clusterIP": ip}});
        for suffix in REPLICA_SUFFIXES {
            let all = [service("c-metrics", ""), service(&format!("c{suffix}"), ""), service("c-read-write", "None")];
            assert_eq!(through(all.iter(), "shop").host.unwrap(), "c-read-write.shop.svc");
            assert_eq!(through(all.iter().take(2), "shop").host.unwrap(), format!("c{suffix}.shop.svc"));
        }
    }
}
