//! The PodMonitors of a release. A service must not wait for its monitoring, so their failures are only notes.

use std::time::Duration;

use oam::render::{Reference, must_retain};
use packages::instance::Object;

use super::Reconcile;
use super::objects::Plan;
use super::status::entry;
use crate::instance_releases::Rendering;

/// No watch shows that the kind has been installed, so the cluster is asked again at this interval.
const MISSING_KIND_INTERVAL: Duration = Duration::from_secs(60);

impl Reconcile<'_> {
    /// Says why the PodMonitors are left out.
    pub(super) async fn obstacle_to_monitors(&self, rendering: &Rendering) -> Option<String> {
        let monitor = Reference::to(rendering.monitors.first()?);
        if self.applier.cached(&monitor).is_some_and(|live| self.owner.owns(&live)) {
            return None;
        }
        if let Err(error) = self.context.discovery().kind_of(&monitor).await {
            self.context.requeue_after(MISSING_KIND_INTERVAL);
            return Some(error.to_string());
        }
        let is_granted = self.authority(rendering, &monitor).await.is_granted();
        (!is_granted).then(|| "it is private, and no platform namespace grants the kind PodMonitor".to_owned())
    }

    /// Applies the PodMonitors. Returns the status's entries for those that the instance has.
    pub(super) async fn apply_monitors(
        &mut self,
        rendering: &Rendering,
        plan: &Plan,
        notes: &mut Vec<String>,
    ) -> Vec<Object> {
        let mut entries = Vec::new();
        for monitor in &plan.monitors {
            let reference = Reference::to(monitor);
            let status = self.apply(rendering, monitor).await.status;
            if !status.is_applied() {
                notes.extend(status.about(format_args!("the {reference} is not applied")).message);
            }
            let live = self.applier.cached(&reference).filter(|live| self.owner.owns_or_retains(live));
            if status.is_applied() || live.is_some() {
                entries.push(entry(reference, &status, must_retain(Some(monitor), live.as_deref())));
            }
        }
        entries
    }
}
