//! Bringing the last good release back after a rollout has failed.
//!
//! The controller does not edit the configuration: it would become the recorded writer, and a GitOps tool would put the
//! bad spec back. It marks the release as failed, and runs the earlier one in its place until there is a new release.

use std::collections::HashSet;

use machinery::json::items;
use machinery::metadata::set_field;
use oam::configuration_status::RolloutPhase;
use oam::history::{ReleaseSpec, release_number};
use oam::render::{RETAINED_LABEL, Reference, Rendering, is_retained, mark};
use oam::status::read;
use serde_json::Value;

use super::Reconcile;
use super::releases::Release;
use super::render::Rendered;
use super::status::Report;
use crate::client::RequestError;
use crate::rollback::SOURCE_FIELDS;

/// The release that runs in place of a failed one.
pub struct Fallback {
    pub number: i64,
    pub revisions: Vec<String>,
    /// The configuration with the release's spec, in which each instance is pinned to the revision that it ran.
    pub configuration: Value,
    release: ReleaseSpec,
}

impl Fallback {
    fn new(configuration: &Value, stored: &Value) -> Self {
        let release: ReleaseSpec = read(stored.get("spec").unwrap_or(&Value::Null));
        let revisions = release.revisions.clone().unwrap_or_default();
        let mut spec = release.content.clone();
        let entries = spec.get_mut("components").and_then(Value::as_array_mut).into_iter().flatten();
        for ((entry, revision), instance) in entries.zip(&revisions).zip(release.instances.iter().flatten()) {
            SOURCE_FIELDS.into_iter().for_each(|field| set_field(entry, field, None));
            set_field(entry, "revisionName", Some(revision.as_str().into()));
            set_field(entry, "instanceName", Some(instance.name.as_str().into()));
        }
        let mut configuration = configuration.clone();
        set_field(&mut configuration, "spec", Some(spec));
        Fallback { number: release_number(stored), revisions, configuration, release }
    }

    /// Gives the instances the pins that were written. The status records those, and the next spec is matched against it.
    fn restore_pins(&self, rendering: &mut Rendering) {
        for (instance, written) in rendering.instances.iter_mut().zip(items(&self.release.content, "/components")) {
            instance.pin = written.get("revisionName").and_then(Value::as_str).map(str::to_owned);
        }
    }
}

impl Reconcile<'_> {
    /// Returns what has to run in place of a release that has failed. Returns `None` if no good release is left.
    pub(super) async fn fallback(&self) -> Result<Option<Fallback>, RequestError> {
        let Some(good) = self.last_good_release() else { return Ok(None) };
        let key = good.key();
        let stored = self.context.api().find(&key.kind, &key.namespace, &key.name).await?;
        Ok(stored.map(|stored| Fallback::new(&self.configuration, &stored)))
    }

    /// Returns the rendering of the fallback, unless it would not run what the release ran. A component of the same name
    /// may have come to hide a platform's since.
    pub(super) fn as_released(
        &self,
        fallback: &Fallback,
        mut rendered: Rendered,
        latest: &Rendering,
    ) -> Option<Rendered> {
        self.keep_retained(&mut rendered.rendering, latest);
        let instances: Vec<_> = rendered.rendering.instances.iter().map(|each| self.released_instance(each)).collect();
        fallback.restore_pins(&mut rendered.rendering);
        (fallback.release.instances.as_ref() == Some(&instances)).then_some(rendered)
    }

    /// Retains in the fallback whatever is retained now. Nobody has asked for an earlier `delete` mark to come back.
    fn keep_retained(&self, fallback: &mut Rendering, latest: &Rendering) {
        let retained: HashSet<_> = latest
            .objects()
            .filter(|object| is_retained(object))
            .map(|object| Reference::to(object).identity())
            .collect();
        let of_instances =
            fallback.instances.iter_mut().flat_map(|each| std::iter::once(&mut each.workload).chain(&mut each.traits));
        for object in fallback.scopes.iter_mut().chain(of_instances).flat_map(|part| &mut part.objects) {
            let reference = Reference::to(object);
            if retained.contains(&reference.identity())
                || self.applier.cached(&reference).is_some_and(|live| is_retained(&live))
            {
                mark(object, "labels", RETAINED_LABEL, "true");
            }
        }
    }

    /// Gives the release up if one of its batches has missed its deadline, and an earlier release can take its place.
    /// Returns whether it did.
    pub(super) async fn fail_stalled_release(
        &self,
        rendering: &Rendering,
        report: &Report,
    ) -> Result<bool, RequestError> {
        let mut stalled = report
            .parts
            .iter()
            .filter(|(_, part)| part.rollout.as_ref().is_some_and(|rollout| rollout.phase == RolloutPhase::Stalled));
        let Some((id, part)) = stalled.next().filter(|_| self.last_good_release().is_some()) else { return Ok(false) };
        let instance = rendering.instances.get(id.instance).map_or("", |instance| &instance.name);
        self.mark_failed(&report.release, part.status.about(instance).message.unwrap_or_default()).await
    }
}

/// Returns the sentence that the status has about a failed release. `replacement` is the release that runs instead.
pub fn failure_message(release: &Release, failure: &str, replacement: Option<i64>) -> String {
    match replacement {
        Some(number) => format!("release {} was rolled back to release {number}: {failure}", release.number),
        None => format!("release {} has failed, and no good release can be brought back: {failure}", release.number),
    }
}
