//! Undoing drift: the recorded objects are restored from their trackers, without rendering.

use machinery::field::Step;
use oam::vela::{Occasion, merge};
use serde_json::Value;

use super::dispatch::Desired;
use super::{Address, ObjectError, Objects, Tracked, Trackers};
use crate::client::Kind;

impl Objects<'_> {
    /// Repairs every wanted object, and returns why some could not be.
    pub async fn repair(&mut self) -> Vec<ObjectError> {
        let wanted = Vec::from_iter(self.trackers.iter().flat_map(|all| all.wanted()).cloned());
        let mut failures = Vec::new();
        for entry in wanted {
            failures.extend(self.repair_one(entry).await.err());
        }
        failures
    }

    async fn repair_one(&mut self, entry: Tracked) -> Result<(), ObjectError> {
        let Some(mut object) = entry.raw.clone() else { return Ok(()) };
        if self.policies.only_reads(&object)
            || self.policies.applied_once(&object, Occasion::Repair).iter().any(Vec::is_empty)
        {
            return Ok(());
        }
        let address = self.address(&entry.cluster, &entry.reference(), &entry.namespace).await?;
        let live = self.observe(&address).await?;
        // A Job or a Pod would run again each time that its TTL removed it.
        if live.is_none() && [Kind::JOB, Kind::POD].contains(&address.kind) {
            return Ok(());
        }
        merge::normalize(&mut object);
        if address.namespace.is_empty() {
            machinery::metadata::set(&mut object, "namespace", None);
        }
        let desired = Desired { address, object, live };
        let write = self.plan_and_authorize(&desired, Occasion::Repair).await?;
        self.execute(desired, write, Occasion::Repair).await.map(drop)
    }

    pub(super) fn is_autoscaled(&self, address: &Address) -> bool {
        let mut trackers = self.trackers.iter().flat_map(Trackers::all);
        trackers.any(|tracker| tracker.scales(&address.namespace, address.kind.name(), &address.name))
    }

    /// Returns the path of the replicas if one of the Application's autoscalers sets them. A workflow writes only a new count.
    pub(super) fn autoscaled_field(&self, desired: &Desired, live: &Value, occasion: Occasion) -> Option<Vec<Step>> {
        let is_same_count = |last: Value| last.pointer("/spec/replicas") == desired.object.pointer("/spec/replicas");
        let is_kept = self.is_autoscaled(&desired.address)
            && (occasion == Occasion::Repair || merge::last_applied(live).is_none_or(is_same_count));
        is_kept.then(|| ["spec", "replicas"].map(|name| Step::Field(name.to_owned())).into())
    }
}
