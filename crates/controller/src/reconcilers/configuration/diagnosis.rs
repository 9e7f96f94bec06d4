//! Finding out from its pods why a workload is not ready.
//!
//! Pods are not watched, because they are most of a cluster's objects and of its changes. They are listed only for a
//! workload that stays unready, at growing intervals.

use std::collections::HashMap;
use std::time::Duration;

use machinery::metadata;
use oam::render::pod_faults::{self, PodFault};
use oam::render::{Reference, health};
use oam::status::State;
use serde_json::Value;
use tokio::time::Instant;

use super::Reconcile;
use crate::applier::ObjectStatus;
use crate::client::{Kind, RequestError};
use crate::reconcilers::generation;

/// Pods get this long to start before the first look at them.
const MIN_INTERVAL: Duration = Duration::from_secs(2);
const MAX_INTERVAL: Duration = Duration::from_secs(30);
/// A configuration keeps looking at this many workloads. Its conditions name fewer.
const MAX_WORKLOADS: usize = 16;

/// What a worker has found out about its unready workloads.
#[derive(Default)]
pub struct Diagnoses {
    /// The findings of the last reconcile that this one has not come to yet.
    earlier: HashMap<Reference, Diagnosis>,
    current: HashMap<Reference, Diagnosis>,
}

struct Diagnosis {
    generation: Option<i64>,
    /// The version of the workload at the last look. A newer one brings the next look forward.
    resource_version: String,
    checked: Instant,
    interval: Duration,
    fault: Option<PodFault>,
}

impl Diagnoses {
    /// Forgets the workloads that the last pass over the objects did not find unready.
    pub fn begin_pass(&mut self) {
        self.earlier = std::mem::take(&mut self.current);
    }
}

impl Diagnosis {
    fn time_to_next_look(&self, workload: &Value) -> Duration {
        let has_changed = metadata::text(workload, "resourceVersion") != self.resource_version;
        let interval = if has_changed { self.interval.min(MIN_INTERVAL) } else { self.interval };
        interval.saturating_sub(self.checked.elapsed())
    }
}

impl Reconcile<'_> {
    /// Replaces the status of an unready workload by the fault of its pods, if they have one. Unless `may_quote`, the
    /// status gives only the kind of fault.
    pub(super) async fn diagnose(&mut self, object: &Reference, may_quote: bool, status: &mut ObjectStatus) {
        // A CronJob has no health of its own, and a run that cannot start keeps all later ones from starting.
        let is_schedule = status.is_ready() && object.kind == "CronJob";
        if !(is_schedule || matches!(status.state, State::Progressing | State::Unhealthy))
            || self.diagnoses.current.len() >= MAX_WORKLOADS
        {
            return;
        }
        let Some(live) = self.own_live_object(object) else { return };
        let is_running = health::is_status_current(&live) && health::result_of_job(&live).is_none();
        let has_status = live.get("status").and_then(Value::as_object).is_some_and(|status| !status.is_empty());
        let Some(selector) = pod_faults::selector_of(&live).filter(|_| has_status) else { return };
        let known = self.diagnoses.earlier.remove(object);
        if !is_running && known.is_none() {
            return;
        }
        // After a restart, a fault that the status shows is looked for at once, so that the status does not waver.
        let was_unhealthy = self.earlier.object(object).is_some_and(|entry| entry.status == State::Unhealthy);
        let is_restart = known.is_none() && was_unhealthy;
        let mut diagnosis = known.filter(|known| known.generation == generation(&live)).unwrap_or_else(|| Diagnosis {
            generation: generation(&live),
            resource_version: String::new(),
            checked: Instant::now(),
            interval: if is_restart { Duration::ZERO } else { MIN_INTERVAL },
            fault: None,
        });
        if is_running && diagnosis.time_to_next_look(&live).is_zero() {
            match self.find_fault(&live, &selector).await {
                Ok(fault) => diagnosis.fault = fault,
                Err(error) => tracing::warn!(namespace = self.namespace(), %object, %error, "cannot look at the pods"),
            }
            metadata::text(&live, "resourceVersion").clone_into(&mut diagnosis.resource_version);
            diagnosis.checked = Instant::now();
            diagnosis.interval = (diagnosis.interval + diagnosis.interval / 2).clamp(MIN_INTERVAL, MAX_INTERVAL);
        }
        if is_running {
            self.context.requeue_after(diagnosis.time_to_next_look(&live));
            if let Some(fault) = pod_faults::reported_refusal(&live).as_ref().or(diagnosis.fault.as_ref()) {
                *status = ObjectStatus::unhealthy(if may_quote { &fault.message } else { fault.summary });
            }
        }
        self.diagnoses.current.insert(object.clone(), diagnosis);
    }

    async fn find_fault(&self, workload: &Value, selector: &str) -> Result<Option<PodFault>, RequestError> {
        let mut pods = self.context.api().list(&Kind::POD, self.namespace(), selector, "").await?;
        if let Some(fault) = pod_faults::of_pods(workload, &pods) {
            return Ok(Some(fault));
        }
        pods.retain(|pod| pod_faults::is_pod_of(pod, workload) && !pod_faults::is_pod_ready(pod));
        if let Some(pod) = pods.iter().find(|pod| pod_faults::is_being_created(pod) && !metadata::is_deleting(pod)) {
            return Ok(pod_faults::of_pod_events(&self.events_of(metadata::text(pod, "uid")).await?));
        }
        // Only a Deployment's status tells of a pod that was refused. The other kinds record an Event.
        if workload["kind"] == "Deployment" || !pods.is_empty() {
            return Ok(None);
        }
        let creator = workload.pointer("/status/active/0/uid").and_then(Value::as_str);
        let creator = creator.unwrap_or(metadata::text(workload, "uid"));
        Ok(pod_faults::of_workload_events(&self.events_of(creator).await?))
    }

    async fn events_of(&self, uid: &str) -> Result<Vec<Value>, RequestError> {
        self.context.api().list(&Kind::EVENT, self.namespace(), "", &format!("involvedObject.uid={uid}")).await
    }
}
