//! The Network scope: a NetworkPolicy that lets only members reach members.

use std::collections::{BTreeMap, HashSet};

use machinery::budget::Exhausted;
use machinery::metadata;
use serde_json::{Value, json};

use super::names::{self, SCOPE_LABEL};
use super::object::{compact, mark, object};
use super::{Part, RETAINED_LABEL, RenderError, Renderer, Rendering, is_retained, or_failed};
use crate::resolve::{self, BuiltInScope, Membership};

/// The address ranges that are not routed on the internet: RFC 1918, RFC 6598 and RFC 4193.
const PRIVATE_RANGES: [&str; 5] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"];
/// The range in which a node's own DNS cache usually listens.
const LINK_LOCAL_RANGE: &str = "169.254.0.0/16";

/// Whether the membership is in a Network scope that a configuration creates.
fn is_network(membership: &Membership) -> bool {
    membership.configuration.is_some() && BuiltInScope::of(&membership.target) == Some(BuiltInScope::Network)
}

/// Returns the label of the pods that are in the scope whose object has this name.
pub fn member_label(scope: &str) -> String {
    format!("network.runtime.oam.dev/{scope}")
}

/// Returns the label that a membership gives to pods, if it is in a Network scope.
pub fn label_of_membership(membership: &Membership) -> Option<String> {
    let creator = membership.configuration.as_deref().filter(|_| is_network(membership))?;
    Some(member_label(&names::of_scope(creator, &membership.name)))
}

/// Returns the egress rules that allow everything but the internet.
fn egress_without_internet() -> Value {
    let block = |range: &str| json!({"ipBlock": {"cidr": range}});
    let every_pod = json!({"namespaceSelector": {}});
    let inside: Value = std::iter::once(every_pod).chain(PRIVATE_RANGES.map(block)).collect();
    let dns = ["UDP", "TCP"].map(|protocol| json!({"protocol": protocol, "port": 53}));
    json!([{"to": inside}, {"to": [block(LINK_LOCAL_RANGE)], "ports": dns}])
}

/// Returns the NetworkPolicy for the members of `scope`, as an object called `name`.
pub fn policy(name: &str, scope: &str, properties: &Value) -> Value {
    let members = json!({"matchLabels": {member_label(scope): "true"}});
    let has_no_internet = properties.get(BuiltInScope::GATEWAY).is_some_and(|gateway| gateway == "");
    let directions: &[&str] = if has_no_internet { &["Ingress", "Egress"] } else { &["Ingress"] };
    let spec = json!({
        "podSelector": members,
        "policyTypes": directions,
        "ingress": [{"from": [{"podSelector": members}]}],
        "egress": has_no_internet.then(egress_without_internet),
    });
    object("networking.k8s.io/v1", "NetworkPolicy", name, compact(spec))
}

/// Marks the NetworkPolicies of retained workloads as retained. Such a workload keeps running when its configuration is
/// deleted, and has to stay isolated.
pub fn retain_policies_of_retained_members(rendering: &mut Rendering) {
    let workloads = rendering.instances.iter().filter_map(|instance| instance.workload.objects.first());
    let labels =
        workloads.filter(|workload| is_retained(workload)).filter_map(|workload| metadata::get(workload, "labels"));
    let of_retained: HashSet<&String> = labels.filter_map(Value::as_object).flat_map(|labels| labels.keys()).collect();
    for policy in rendering.scopes.iter_mut().flat_map(|scope| &mut scope.objects) {
        let selected = policy.pointer("/spec/podSelector/matchLabels").and_then(Value::as_object);
        if selected.is_some_and(|labels| labels.keys().any(|key| of_retained.contains(key))) {
            mark(policy, "labels", RETAINED_LABEL, "true");
        }
    }
}

impl Renderer<'_> {
    /// Renders a copy of the policy of each network that another configuration creates and that an instance joins. The
    /// original is deleted with that configuration, and the members have to stay isolated.
    pub(super) fn joined_networks(&mut self, instances: &[resolve::Instance]) -> Result<Vec<Part>, Exhausted> {
        let mut joined = BTreeMap::new();
        for membership in instances.iter().flat_map(|instance| &instance.memberships).filter(|each| is_network(each)) {
            if let Some(creator) = membership.configuration.as_deref().filter(|creator| *creator != self.name()) {
                joined.insert((creator, membership.name.as_str()), membership);
            }
        }
        let mut parts = Vec::new();
        for ((creator, scope), membership) in joined {
            let name = format!("{scope} of {creator}");
            parts.push(or_failed(&name, self.copy_of_network(&name, creator, membership))?);
        }
        Ok(parts)
    }

    fn copy_of_network(&mut self, name: &str, creator: &str, membership: &Membership) -> Result<Part, RenderError> {
        let properties = self.properties_of_scope(creator, &membership.name)?.unwrap_or_default();
        let copy =
            policy(&names::of_scope(self.name(), name), &names::of_scope(creator, &membership.name), &properties);
        let is_granted = self.is_from_platform(&membership.target);
        let mut part = Part { objects: vec![copy], is_granted, ..Part::default() };
        self.label_as_owned(&mut part, SCOPE_LABEL, name)?;
        Ok(part)
    }
}
