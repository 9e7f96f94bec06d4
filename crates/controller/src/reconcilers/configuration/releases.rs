//! An ApplicationRelease for each change to a configuration or its components.

use std::sync::Arc;
use std::time::Duration;

use machinery::metadata;
use oam::history::{self, ReleaseSpec, ReleaseStatus, ReleasedInstance};
use oam::render::names::{self, CONFIGURATION_LABEL};
use oam::render::{Instance, Rendering};
use oam::status::encode;
use oam::{OamKind, annotations};
use serde_json::{Value, json};

use super::Reconcile;
use super::inputs::Inputs;
use crate::applier::{EventType, MAX_MESSAGE_CHARS};
use crate::client::{Kind, Observed, Propagation, RequestError, Target};
use crate::engine::cache::Entry;
use crate::engine::wait::{Debounce, Wait};
use crate::indexes::{Index, ReleaseSummary};
use crate::reconcilers::{generation, now, revisions};

const RELEASE: Kind = Kind::Oam(OamKind::ApplicationRelease);
/// After this long, a component whose revision cannot be made runs without one, and a watch that lags is believed.
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);
/// Tools write a configuration and its components one at a time. Changes this close together are one release.
const QUIET_PERIOD: Duration = Duration::from_secs(1);
/// A stream of changes delays a release by no more than this.
const MAX_DELAY: Duration = Duration::from_secs(5);
/// An undeclared name does not stop an instance, so a release with one would run without its value. If a later member of
/// the set may declare the name, the release waits this long for that. The name may also be a mistake that stays.
const WAIT_FOR_SET: Duration = Duration::from_secs(30);

/// The waits that come before a release. Each spans several reconciles.
#[derive(Default)]
pub struct ReleaseWaits {
    for_revisions: Wait,
    for_more_changes: Debounce,
    for_watches: Wait,
}

/// The release that a reconcile applies.
#[derive(Default)]
pub struct Release {
    pub number: i64,
    /// The revision of each instance, which is empty if its component is missing.
    pub revisions: Vec<String>,
    record: Record,
}

/// Where the ApplicationRelease of a release is.
#[derive(Default)]
enum Record {
    #[default]
    None,
    Cached(Arc<Entry>),
    Created(Value),
    /// The cluster has refused the ApplicationRelease. The text says so, for users.
    Refused(String),
}

impl Release {
    /// Returns the message of the condition that says that all objects are applied.
    pub fn applied_message(&self) -> String {
        match &self.record {
            Record::Refused(refusal) => format!("the objects are applied, but {refusal}"),
            _ => format!("release {} is applied", self.number),
        }
    }

    /// Returns why the release was given up, if it was.
    pub fn failure(&self) -> Option<&str> {
        let Record::Cached(entry) = &self.record else { return None };
        entry.summary::<ReleaseSummary>()?.failure.as_deref()
    }

    /// Returns the ApplicationRelease if it is stored and has never been Ready.
    fn unready_record(&self) -> Option<Observed<'_>> {
        match &self.record {
            Record::Cached(entry) if !was_ready(entry) => Some(entry.observed()),
            Record::Created(created) => Some(created.into()),
            _ => None,
        }
    }
}

fn number(release: &Entry) -> i64 {
    release.summary::<ReleaseSummary>().map_or(0, |summary| summary.number)
}

fn was_ready(release: &Entry) -> bool {
    release.summary::<ReleaseSummary>().is_some_and(|summary| summary.was_ready)
}

impl Reconcile<'_> {
    /// Returns the latest release, after making it if it is due. Returns `None` while it has to wait.
    pub(super) async fn release(
        &mut self,
        rendering: &Rendering,
        inputs: &Inputs,
    ) -> Result<Option<Release>, RequestError> {
        let revisions: Vec<Option<String>> = rendering.instances.iter().map(|each| self.revision_of(each)).collect();
        // The other waits run on meanwhile, or a stream of edits could keep them alternating.
        if let Some(left) = self.release_waits.for_revisions.left(revisions.contains(&None), SYNC_TIMEOUT) {
            self.context.requeue_after(left);
            return Ok(None);
        }
        let revisions: Vec<String> = revisions.into_iter().map(Option::unwrap_or_default).collect();
        let instances: Vec<_> = rendering.instances.iter().map(|each| self.released_instance(each)).collect();

        let releases = self.stored_releases();
        let generation = generation(&self.configuration);
        let is_retried = |summary: &ReleaseSummary| {
            summary.failure.is_some()
                && annotations::is_approved(
                    &self.configuration,
                    &annotations::retry_token(&self.configuration, summary.number),
                )
        };
        let is_current = |summary: &ReleaseSummary| {
            // A rendering with such faults has no instances to compare.
            !is_retried(summary)
                && summary.configuration_generation == generation
                && (!rendering.faults.is_empty() || summary.ran(&encode(&revisions), &encode(&instances)))
        };
        let current = releases.last().filter(|latest| latest.summary().is_some_and(is_current));
        let is_change = current.is_none() && !releases.is_empty();
        let change = is_change.then(|| names::hash(&json!([generation, revisions, instances]).to_string()));
        let (quiet_period, max_delay) =
            if rendering.may_precede_member { (WAIT_FOR_SET, WAIT_FOR_SET) } else { (QUIET_PERIOD, MAX_DELAY) };
        if let Some(left) = self.release_waits.for_more_changes.left(change, quiet_period, max_delay) {
            self.context.requeue_after(left);
            self.report_pending_release().await?;
            return Ok(None);
        }
        let is_cache_behind = current.is_none() && inputs.are_outdated(self.context.api(), SYNC_TIMEOUT).await;
        if let Some(left) = self.release_waits.for_watches.left(is_cache_behind, SYNC_TIMEOUT) {
            self.context.requeue_after(left);
            return Ok(None);
        }
        if let Some(current) = current {
            self.trim(&releases).await?;
            return Ok(Some(Release { number: number(current), revisions, record: Record::Cached(current.clone()) }));
        }

        let previous = releases.last().map(|last| number(last)).max(self.status.base.release).unwrap_or(0);
        let spec = ReleaseSpec {
            configuration_name: self.owner.reference.name.clone(),
            configuration_generation: generation,
            written_by: history::writers(&self.configuration).and_then(|mut writers| Some(writers.pop()?.name)),
            release: previous.saturating_add(1),
            revisions: Some(revisions.clone()),
            instances: Some(instances),
            content: self.configuration.get("spec").cloned().unwrap_or_default(),
        };
        match self.create_release(&spec).await {
            Ok(created) => {
                self.context.record_write(&RELEASE, &created);
                self.release_waits.for_more_changes = Debounce::default();
                Ok(Some(Release { number: spec.release, revisions, record: Record::Created(created) }))
            }
            // A quota on releases, or their size, must not stop the application.
            Err(error) if matches!(error.code(), Some(403 | 413 | 422)) => {
                let record = self.report_refused_release(&spec, &error).await;
                Ok(Some(Release { number: previous, revisions, record }))
            }
            Err(error) => Err(error),
        }
    }

    /// Records that a release has been Ready, which makes it a target for a rollback.
    pub(super) async fn mark_ready(&self, release: &Release) {
        let Some(stored) = release.unready_record() else { return };
        let patch = Value::from_iter([("status", encode(&ReleaseStatus { ready_time: Some(now()), failure: None }))]);
        if let Err(error) = self.context.merge(&RELEASE, stored, Target::Status, patch).await {
            tracing::warn!(namespace = self.namespace(), name = stored.name, %error, "cannot mark a release as ready");
            self.context.retry();
        }
    }

    /// Records that a release is given up. Returns false if it cannot be: a release that has been Ready is not the cause
    /// of a later failure, and one that is not stored cannot be marked.
    pub(super) async fn mark_failed(&self, release: &Release, failure: String) -> Result<bool, RequestError> {
        let Some(stored) = release.unready_record() else { return Ok(false) };
        let patch = Value::from_iter([("status", encode(&ReleaseStatus { ready_time: None, failure: Some(failure) }))]);
        self.context.merge(&RELEASE, stored, Target::Status, patch).await?;
        Ok(true)
    }

    /// Returns the latest release that has been Ready.
    pub(super) fn last_good_release(&self) -> Option<Arc<Entry>> {
        self.stored_releases().into_iter().rfind(|release| was_ready(release))
    }

    /// Returns the name of the revision that an instance runs, or `None` while that revision is still to be made.
    fn revision_of(&self, instance: &Instance) -> Option<String> {
        let component = match instance.component.as_deref() {
            Some(component) if !metadata::is_deleting(component) => component,
            _ => return Some(String::new()),
        };
        match history::pinned_name(component) {
            Some(pinned) => Some(pinned.to_owned()),
            None => Some(revisions::current(self.context.reader(), component)?.name),
        }
    }

    /// The namespace tells a platform's component from a namesake, whose revisions may have the same names.
    pub(super) fn released_instance(&self, instance: &Instance) -> ReleasedInstance {
        let namespace = instance.component.as_deref().map(|component| metadata::text(component, "namespace"));
        let other_namespace = namespace.filter(|namespace| *namespace != self.namespace());
        ReleasedInstance { name: instance.name.clone(), component_namespace: other_namespace.map(str::to_owned) }
    }

    /// Returns the configuration's releases, oldest first.
    fn stored_releases(&self) -> Vec<Arc<Entry>> {
        let mut releases = self.context.reader().list(Index::OwnedBy(&self.owner.uid));
        releases.retain(|owned| owned.key().kind == RELEASE && *owned.key().namespace == *self.namespace());
        releases.sort_by_key(|release| number(release));
        releases
    }

    /// Deletes the releases that are too old. The last earlier one that was Ready stays, however many have failed since.
    async fn trim(&self, releases: &[Arc<Entry>]) -> Result<(), RequestError> {
        let rollback_target = releases.iter().rev().skip(1).find(|release| was_ready(release));
        for old in releases.iter().rev().skip(self.shared.history_limit) {
            if rollback_target.is_none_or(|kept| !Arc::ptr_eq(kept, old)) {
                self.context.api().delete(&RELEASE, old.observed(), Propagation::Background).await?;
            }
        }
        Ok(())
    }

    async fn create_release(&self, spec: &ReleaseSpec) -> Result<Value, RequestError> {
        let api = self.context.api();
        let name = format!("{}-r{}", self.owner.safe_name(), spec.release);
        let mut release = json!({
            "apiVersion": RELEASE.api_version(),
            "kind": RELEASE.name(),
            "metadata": {
                "name": name,
                "namespace": self.namespace(),
                "labels": {CONFIGURATION_LABEL: self.owner.safe_name()},
                "ownerReferences": self.owner.references(),
            },
            "spec": spec,
        });
        let created = api.create(&RELEASE, &release).await;
        let is_name_taken = created.as_ref().is_err_and(RequestError::is_conflict);
        if !is_name_taken || self.owner.owns(&api.get(&RELEASE, self.namespace(), &name).await?) {
            return created;
        }
        // An earlier configuration of this name has left its releases behind.
        let unique_name = format!("{}-r{}", names::of_scope(&self.owner.uid, &spec.configuration_name), spec.release);
        metadata::set(&mut release, "name", Some(unique_name.into()));
        api.create(&RELEASE, &release).await
    }

    async fn report_refused_release(&self, spec: &ReleaseSpec, error: &RequestError) -> Record {
        let name = &spec.configuration_name;
        tracing::warn!(namespace = self.namespace(), name, %error, "cannot record a release");
        self.context.retry();
        let message = format!("release {} cannot be recorded, so no rollback can return to it: {error}", spec.release);
        let occasion = json!([self.owner.uid, spec.release, spec.configuration_generation, spec.revisions]).to_string();
        self.applier.events().record_once(EventType::Warning, "ReleaseNotRecorded", &message, &occasion).await;
        Record::Refused(message.chars().take(MAX_MESSAGE_CHARS).collect())
    }
}
