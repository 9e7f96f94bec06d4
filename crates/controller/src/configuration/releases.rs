//! An ApplicationRelease for each change to a configuration or its components.

use std::sync::Arc;
use std::time::Duration;

use machinery::json::kind_of;
use machinery::metadata;
use oam::history::{self, RELEASE, release_number as number, was_ready};
use oam::render::names::{self, CONFIGURATION_LABEL};
use oam::render::{Instance, Rendering, compact};
use serde_json::{Value, json};

use super::Reconciler;
use crate::api::{Failure, Kind, is_owned_by, owner_reference};
use crate::revisions;
use crate::store::Term;
use crate::wait::Debounce;

/// After this, a component whose revision cannot be made runs without one, and a watch that lags is believed.
const PATIENCE: Duration = Duration::from_secs(10);
/// Tools write a configuration and its components one at a time. Changes this close together are one release.
const QUIET_PERIOD: Duration = Duration::from_secs(1);
/// A stream of changes delays a release by no more than this.
const MAX_DELAY: Duration = Duration::from_secs(5);

/// The release that a reconcile applies.
#[derive(Default)]
pub struct Release {
    pub number: i64,
    /// The revision of each instance, which is empty if its component is missing.
    pub revisions: Vec<String>,
    /// The ApplicationRelease, unless the cluster refused it.
    stored: Option<Arc<Value>>,
}

impl Reconciler<'_, '_> {
    /// `None` while it is still to be made.
    fn revision_of(&self, instance: &Instance) -> Option<String> {
        let Some(component) = instance.component.as_deref().filter(|component| !metadata::is_deleting(component))
        else {
            return Some(String::new());
        };
        let current = || {
            revisions::current(self.turn.reader, component).map(|revision| metadata::text(&revision, "name").to_owned())
        };
        history::pinned_name(component).map(str::to_owned).or_else(current)
    }

    /// What a release records of each instance beside its revision. The namespace tells a platform's component
    /// from a namesake, whose revisions may have the same names.
    fn instances_to_record(&self, rendering: &Rendering) -> Value {
        let record = |instance: &Instance| {
            let namespace = instance.component.as_deref().map(|component| metadata::text(component, "namespace"));
            let foreign = namespace.filter(|namespace| *namespace != self.namespace());
            compact(json!({"name": instance.name, "componentNamespace": foreign}))
        };
        rendering.instances.iter().map(record).collect()
    }

    /// Records that a release has been Ready, which makes it a target for a rollback.
    pub(super) async fn mark_ready(&mut self, release: &Release) {
        let Some(stored) = release.stored.as_deref().filter(|stored| !was_ready(stored)) else { return };
        let kind = Kind::own(RELEASE);
        let status = json!({"status": {"readyTime": metadata::timestamp(jiff::Timestamp::now())}});
        match self.turn.runtime.api.merge(&kind, stored, "/status", status).await {
            Ok(written) => self.turn.wrote(&kind, &written),
            Err(failure) => {
                let name = metadata::text(stored, "name");
                tracing::warn!(namespace = self.namespace(), name, error = %failure, "cannot mark a release as ready");
                self.turn.wants_retry = true;
            }
        }
    }

    /// Deletes the releases that are too old. The last earlier one that was Ready stays, however many have failed since.
    async fn trim(&self, releases: &[Arc<Value>]) -> Result<(), Failure> {
        let to_return_to = releases.iter().rev().skip(1).find(|release| was_ready(release));
        for old in releases.iter().rev().skip(self.turn.runtime.history) {
            if to_return_to.is_none_or(|kept| !Arc::ptr_eq(kept, old)) {
                self.turn.runtime.api.delete(&Kind::own(RELEASE), old).await?;
            }
        }
        Ok(())
    }

    /// The latest release, which is made if it is due. `None` if it is too early to say.
    pub(super) async fn release(&mut self, rendering: &Rendering) -> Result<Option<Release>, Failure> {
        let revisions: Vec<Option<String>> =
            rendering.instances.iter().map(|instance| self.revision_of(instance)).collect();
        // The other waits run on meanwhile, or a stream of edits could keep them alternating.
        if let Some(left) = self.memory.for_revisions.left(revisions.contains(&None), PATIENCE) {
            self.turn.look_again_in = Some(left);
            return Ok(None);
        }
        let revisions: Vec<String> = revisions.into_iter().map(Option::unwrap_or_default).collect();
        let instances = self.instances_to_record(rendering);

        let (api, kind, configuration) = (&self.turn.runtime.api, Kind::own(RELEASE), &self.configuration);
        let mut releases = self.turn.reader.all(Term::Owned(metadata::text(configuration, "uid").to_owned()));
        releases.retain(|object| kind_of(object) == RELEASE && metadata::text(object, "namespace") == self.namespace());
        releases.sort_by_key(|release| number(release));
        let generation = metadata::get(configuration, "generation");
        let latest = releases.last().filter(|latest| {
            let ran_the_same = latest.pointer("/spec/revisions") == Some(&json!(revisions))
                && latest.pointer("/spec/instances").is_none_or(|recorded| *recorded == instances);
            latest.pointer("/spec/configurationGeneration") == generation
                && (ran_the_same || !rendering.faults.is_empty())
        });
        let is_change = latest.is_none() && !releases.is_empty();
        let change = is_change.then(|| names::hash(&json!([generation, revisions, instances]).to_string()));
        if let Some(left) = self.memory.for_more_changes.left(change, QUIET_PERIOD, MAX_DELAY) {
            self.turn.look_again_in = Some(left);
            self.report_pending_release().await?;
            return Ok(None);
        }
        let is_behind = latest.is_none() && self.inputs.are_outdated(api, PATIENCE).await;
        if let Some(left) = self.memory.for_watches.left(is_behind, PATIENCE) {
            self.turn.look_again_in = Some(left);
            return Ok(None);
        }
        if let Some(latest) = latest {
            self.trim(&releases).await?;
            return Ok(Some(Release { number: number(latest), revisions, stored: Some(latest.clone()) }));
        }

        let announced = configuration.pointer("/status/release").and_then(Value::as_i64);
        let next = releases.last().map(|last| number(last)).max(announced).unwrap_or(0).saturating_add(1);
        let (name, uid) = (metadata::text(configuration, "name"), metadata::text(configuration, "uid"));
        let mut release = json!({
            "apiVersion": kind.api_version,
            "kind": RELEASE,
            "metadata": {
                "name": format!("{}-r{next}", names::safe(name)),
                "namespace": self.namespace(),
                "labels": {CONFIGURATION_LABEL: names::safe(name)},
                "ownerReferences": owner_reference(configuration),
            },
            "spec": {
                "configurationName": name,
                "configurationGeneration": generation,
                "release": next,
                "revisions": revisions,
                "instances": instances,
                "content": configuration["spec"],
            },
        });
        let mut created = api.create(&kind, &release).await;
        // An earlier configuration of this name may have left its releases behind.
        if created.as_ref().is_err_and(Failure::is_conflict)
            && !is_owned_by(&api.get(&kind, self.namespace(), metadata::text(&release, "name")).await?, configuration)
        {
            metadata::set(&mut release, "name", Some(format!("{}-r{next}", names::of_scope(uid, name)).into()));
            created = api.create(&kind, &release).await;
        }
        match created {
            Ok(created) => {
                self.turn.wrote(&kind, &created);
                self.memory.for_more_changes = Debounce::default();
                Ok(Some(Release { number: next, revisions, stored: Some(Arc::new(created)) }))
            }
            // A quota on releases, or their size, must not stop the application.
            Err(failure) if matches!(failure.code, 403 | 413 | 422) => {
                tracing::warn!(namespace = self.namespace(), name, error = %failure, "cannot record a release");
                self.turn.wants_retry = true;
                Ok(Some(Release { number: next - 1, revisions, stored: None }))
            }
            Err(failure) => Err(failure),
        }
    }
}
