//! The quota scope, which bounds what its members ask for together.

use std::collections::HashMap;

use machinery::json::items;
use machinery::metadata;
use machinery::quantity::Quantity;
use serde_json::{Value, json};

use super::object::mark;
use super::{Reference, RenderError, Renderer, names};
use crate::amount::Notation;
use crate::pod_template::pod_spec;

const LABEL_PREFIX: &str = "quota.runtime.oam.dev/";
/// The annotation in which a member records the requests that it was admitted with.
const REQUESTS: &str = "runtime.oam.dev/requests";
const RESOURCES: [&str; 2] = ["cpu", "memory"];
const REPLICA_FIELDS: [&str; 3] = ["/spec/replicas", "/spec/parallelism", "/spec/jobTemplate/spec/parallelism"];

/// An amount of each of `RESOURCES`, in thousandths.
type Amounts = [i128; 2];

/// Whether a label marks a member of a quota scope.
pub fn is_quota_label(label: &str) -> bool {
    label.starts_with(LABEL_PREFIX)
}

/// The limits and the members of each quota scope, by the scope's label.
#[derive(Default)]
pub struct QuotaUsage(HashMap<String, (Amounts, HashMap<[String; 3], Amounts>)>);

/// Reads the limits in the properties of a quota scope.
pub fn bound(properties: &Value) -> Result<Amounts, RenderError> {
    let read = |name: &'static str, notation: Notation| {
        let amount = properties.get(name).and_then(|given| notation.read(given));
        amount.map(|amount| amount.millis).ok_or(RenderError::QuotaWithoutAmount(name))
    };
    Ok([read("CPU", Notation::Count)?, read("Memory", Notation::V1alpha1Memory)?])
}

fn sum(amounts: impl Iterator<Item = Amounts>) -> Amounts {
    amounts.fold([0; 2], |[cpu, memory], [more_cpu, more_memory]| {
        [cpu.saturating_add(more_cpu), memory.saturating_add(more_memory)]
    })
}

/// Returns a container's requests. As in Kubernetes, a limit stands for a request that is not given.
fn of_container(container: &Value) -> Amounts {
    RESOURCES.map(|name| {
        let given =
            ["requests", "limits"].into_iter().find_map(|kind| container.pointer(&format!("/resources/{kind}/{name}")));
        given.and_then(|given| Notation::Count.read(given)).map_or(0, |amount| amount.millis.max(0))
    })
}

fn max([cpu, memory]: Amounts, [other_cpu, other_memory]: Amounts) -> Amounts {
    [cpu.max(other_cpu), memory.max(other_memory)]
}

/// Returns a pod's requests as Kubernetes counts them. Init containers run one at a time, beside the sidecars that
/// started before them, and the sidecars then run beside the other containers.
fn of_pod(pod: &Value) -> Amounts {
    let mut sidecars = Amounts::default();
    let mut while_starting = Amounts::default();
    for container in items(pod, "/initContainers") {
        let with_sidecars = sum([sidecars, of_container(container)].into_iter());
        while_starting = max(while_starting, with_sidecars);
        if container.get("restartPolicy").is_some_and(|policy| policy == "Always") {
            sidecars = with_sidecars;
        }
    }
    let while_running = sum(items(pod, "/containers").iter().map(of_container).chain([sidecars]));
    // A pod may also state `resources` for all its containers together.
    let of_whole_pod = of_container(pod);
    max(max(while_starting, while_running), of_whole_pod)
}

fn requests(workload: &Value, max_replicas: Option<i64>) -> Amounts {
    let written = REPLICA_FIELDS.into_iter().find_map(|count| workload.pointer(count)?.as_i64());
    let replicas = i128::from(max_replicas.or(written).unwrap_or(1).max(0));
    pod_spec(workload).map(of_pod).unwrap_or_default().map(|amount| amount.saturating_mul(replicas))
}

fn recorded(member: &Value) -> Amounts {
    let text = metadata::get(member, "annotations").and_then(|all| all.get(REQUESTS)?.as_str()).unwrap_or_default();
    of_container(&json!({"resources": {"requests": serde_json::from_str::<Value>(text).unwrap_or_default()}}))
}

impl Renderer<'_> {
    /// Counts the workload against a quota scope, or returns why it does not fit. A workload that asks for no more than
    /// it has already always fits.
    pub(super) fn count(
        &mut self,
        quota_usage: &mut QuotaUsage,
        (creator, scope): (&str, &str),
        workload: &mut Value,
        max_replicas: Option<i64>,
    ) -> Result<Option<RenderError>, RenderError> {
        let label = format!("{LABEL_PREFIX}{}", names::of_scope(creator, scope));
        if !quota_usage.0.contains_key(&label) {
            let running = self.live_state.labelled(&label);
            let members = running.iter().map(|member| (Reference::to(member).identity(), recorded(member))).collect();
            let properties = self.properties_of_scope(creator, scope)?;
            quota_usage.0.insert(label.clone(), (bound(&properties.unwrap_or_default())?, members));
        }
        let Some((bound, members)) = quota_usage.0.get_mut(&label) else { return Ok(None) };
        self.budget.spend(members.len() as u64)?;
        let identity = Reference::to(workload).identity();
        let wanted = requests(workload, max_replicas);
        let [cpu, memory] = wanted.map(|millis| Quantity { millis }.to_string());
        mark(workload, "labels", &label, "true");
        mark(workload, "annotations", REQUESTS, &json!({"cpu": cpu, "memory": memory}).to_string());

        let held = members.get(&identity).copied().unwrap_or_default();
        let others = sum(members.iter().filter(|(other, _)| **other != identity).map(|(_, amounts)| *amounts));
        for ((((resource, wanted), held), others), bound) in
            RESOURCES.iter().zip(wanted).zip(held).zip(others).zip(*bound)
        {
            if wanted > held && wanted.saturating_add(others) > bound {
                let [wanted, others, limit] = [wanted, others, bound].map(|millis| Quantity { millis });
                return Ok(Some(RenderError::OverQuota { scope: scope.to_owned(), resource, wanted, limit, others }));
            }
        }
        members.insert(identity, wanted);
        Ok(None)
    }
}
