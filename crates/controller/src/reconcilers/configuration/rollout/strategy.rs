//! The fields that make Kubernetes' own controller stop at the end of a batch. There is no I/O here.
//!
//! A StatefulSet has a partition for that. A Deployment has none, but it replaces no further pod while its new pods do
//! not count as available. It then rests at `maxSurge + maxUnavailable` new pods, with `maxUnavailable` old ones gone.
//! Its pods still serve, because Services ask only whether a pod is ready.

use machinery::json::kind_of;
use oam::render::{Part, RolloutPlan};
use serde_json::{Value, json};

use super::progress::{Batch, Stage};
use crate::client::Kind;

/// To Kubernetes, this progress deadline means none. `minReadySeconds` has to be less.
const NEVER: i32 = i32::MAX;

#[derive(Clone, Copy)]
pub struct Pods {
    pub wanted: u64,
    /// How many pods have an earlier template, as far as the workload's status tells.
    pub old: u64,
}

/// Returns the merge patch for the workload's spec, or `None` if the workload's own strategy applies.
pub fn for_batch(batch: &Batch, plan: &RolloutPlan, workload: &Part, pods: Pods) -> Option<Value> {
    let replicas = pods.wanted;
    let main = workload.objects.first().filter(|_| batch.stage != Stage::Finishing && replicas > 0)?;
    let new_pods = plan.pods_after(batch.number, replicas);
    if kind_of(main) == Kind::STATEFUL_SET.name() {
        let partition = replicas.saturating_sub(new_pods);
        return Some(json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": partition}}}));
    }
    let may_surge =
        main.pointer("/spec/strategy/rollingUpdate/maxSurge").is_none_or(|surge| surge != 0 && surge != "0%");
    let is_surging = may_surge && batch.stage == Stage::Starting;
    let replaced = if is_surging { plan.pods_after(batch.number.saturating_sub(1), replicas) } else { new_pods };
    // The template may have pods already, from an earlier rollout. Until the status tells, only one more may start.
    let surge = match batch.stored {
        Some(_) => (new_pods + pods.old.min(replicas.saturating_sub(replaced))).saturating_sub(replicas),
        None => u64::from(is_surging),
    };
    let unavailable: Value = if batch.stored.is_some() && pods.old <= replicas.saturating_sub(replaced) {
        // The old pods have gone. If someone else changed the template now, this many of the new ones would stop at once.
        // Kubernetes does not allow both limits to be 0.
        u64::from(surge == 0).into()
    } else if workload.is_autoscaled {
        // An autoscaler may halve the replicas before we see it, and a count would then let every old pod go.
        format!("{}%", (100 * replaced).div_ceil(replicas)).into()
    } else {
        replaced.into()
    };
    let rolling_update = json!({"maxSurge": surge, "maxUnavailable": unavailable});
    Some(json!({
        "strategy": {"type": "RollingUpdate", "rollingUpdate": rolling_update},
        "minReadySeconds": NEVER - 1,
        "progressDeadlineSeconds": NEVER,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_pods_start_before_the_old_ones_go_unless_the_workload_forbids_it() {
        let plan = RolloutPlan::read(&json!({"batches": [1, "50%"]})).unwrap();
        let without_surge = json!({"strategy": {"rollingUpdate": {"maxSurge": 0}}});
        for (spec, is_autoscaled, stage, old, expected) in [
            (json!({}), false, Stage::Starting, 6, json!({"maxSurge": 3, "maxUnavailable": 1})),
            (json!({}), false, Stage::Waiting, 5, json!({"maxSurge": 0, "maxUnavailable": 4})),
            (json!({}), true, Stage::Recovering, 5, json!({"maxSurge": 0, "maxUnavailable": "67%"})),
            (json!({}), false, Stage::Starting, 5, json!({"maxSurge": 3, "maxUnavailable": 0})),
            (json!({}), false, Stage::Waiting, 2, json!({"maxSurge": 0, "maxUnavailable": 1})),
            (without_surge, false, Stage::Starting, 6, json!({"maxSurge": 0, "maxUnavailable": 4})),
        ] {
            let workload =
                Part { objects: vec![json!({"kind": "Deployment", "spec": spec})], is_autoscaled, ..Part::default() };
            let batch =
                Batch { id: String::new(), from: None, stored: Some(String::new()), number: 2, stage, since: 0 };
            assert_eq!(
                for_batch(&batch, &plan, &workload, Pods { wanted: 6, old }).unwrap()["strategy"]["rollingUpdate"],
                expected
            );
        }
    }
}
