//! The service accounts and roles of an operator, and the roles that let others use its kinds.

use std::collections::{BTreeMap, BTreeSet};

use machinery::json::text;
use machinery::metadata;
use packages::{Permission, Role, Service};
use serde_json::{Map, Value, json};

use super::Operator;
use crate::package_install::object::RBAC;

const READ: [&str; 3] = ["get", "list", "watch"];
const EDIT: [&str; 8] = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];
const MANAGE: [&str; 6] = ["get", "list", "watch", "create", "patch", "delete"];

/// Returns every account that has rights or runs a deployment, except `default`, which Kubernetes creates.
pub fn accounts(Operator { install, .. }: &Operator<'_>) -> Vec<Value> {
    let with_rights = install.cluster_permissions.iter().chain(&install.permissions);
    let running = install.deployments.iter().map(|one| text(&one.spec, "/template/spec/serviceAccountName"));
    let names: BTreeSet<&str> = with_rights.map(|one| one.service_account.as_str()).chain(running).collect();
    let names = names.into_iter().filter(|name| !matches!(*name, "" | "default"));
    names.map(|name| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})).collect()
}

/// Returns the operator's roles and their bindings. One that watches all namespaces has its namespaced rights in all.
pub fn for_operator(operator: &Operator<'_>) -> Vec<Value> {
    let Operator { install, placement, .. } = operator;
    let mut objects = grant(operator, "cluster", &install.cluster_permissions, None);
    if placement.watched.is_empty() {
        objects.extend(grant(operator, "namespaced", &install.permissions, None));
    } else {
        for namespace in placement.watched.iter().chain([&placement.namespace]).collect::<BTreeSet<_>>() {
            objects.extend(grant(operator, "namespaced", &install.permissions, Some(namespace)));
        }
    }
    objects
}

/// Returns a role and a binding for each account, in one namespace or else in the whole cluster.
fn grant(operator: &Operator<'_>, purpose: &str, permissions: &[Permission], namespace: Option<&str>) -> Vec<Value> {
    let mut rules_by_account: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for permission in permissions.iter().filter(|permission| !permission.rules.is_empty()) {
        rules_by_account.entry(&permission.service_account).or_default().extend(&permission.rules);
    }
    let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
    let pair = |(account, rules): (&str, Vec<&Value>)| {
        let name = format!("oam:package:{}:{purpose}:{account}", operator.name);
        let mut fields = json!({"name": name});
        metadata::set_field(&mut fields, "namespace", namespace.map(Value::from));
        let binding = json!({
            "apiVersion": RBAC,
            "kind": format!("{kind}Binding"),
            "metadata": fields,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": operator.placement.namespace}],
        });
        [json!({"apiVersion": RBAC, "kind": kind, "metadata": fields, "rules": rules}), binding]
    };
    rules_by_account.into_iter().flat_map(pair).collect()
}

/// Returns the roles that add the operator's kinds to `view`, `edit`, `admin` and the controller's role. A kind that is
/// the operator's own business can only be read.
pub fn for_users(operator: &Operator<'_>) -> Vec<Value> {
    let all = Vec::from_iter(&operator.package.services);
    let is_offered = |service: &&Service| !service.is_internal || service.role == Some(Role::ServiceEntity);
    let offered = Vec::from_iter(all.iter().copied().filter(is_offered));
    let role = |purpose: &str, labels: &[&str], services: &[&Service], verbs: &[&str]| {
        let mut plurals_by_group: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for Service { crd, .. } in services {
            plurals_by_group.entry(&crd.group).or_default().push(&crd.plural);
        }
        let rule = |(group, plurals)| json!({"apiGroups": [group], "resources": plurals, "verbs": verbs});
        let labels: Map<String, Value> = labels.iter().map(|label| ((*label).to_owned(), "true".into())).collect();
        json!({
            "apiVersion": RBAC,
            "kind": "ClusterRole",
            "metadata": {"name": format!("oam:package:{}:{purpose}", operator.name), "labels": labels},
            "rules": Vec::from_iter(plurals_by_group.into_iter().map(rule)),
        })
    };
    let editors = ["rbac.authorization.k8s.io/aggregate-to-edit", "rbac.authorization.k8s.io/aggregate-to-admin"];
    vec![
        role("view", &["rbac.authorization.k8s.io/aggregate-to-view"], &all, &READ),
        role("edit", &editors, &offered, &EDIT),
        role("controller", &["rbac.oam.dev/aggregate-to-controller"], &offered, &MANAGE),
    ]
}
