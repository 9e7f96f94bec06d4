//! Reconciling one ApplicationConfiguration: render it, record a release, apply, join scopes, prune, and report.

mod conditions;
mod diagnosis;
mod earlier_status;
mod embedded_instances;
mod fallback;
mod health_rules;
mod inputs;
mod instance_names;
mod library;
mod memberships;
mod obsolete;
mod ordering;
mod parts;
mod prune;
mod releases;
mod render;
mod rendering_limits;
mod retention;
mod rollout;
mod status;
mod status_size;
#[cfg(test)]
mod tests;
mod writers;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use machinery::metadata;
use oam::OamKind;
use oam::configuration_status::Status;
use oam::render::names::{CONFIGURATION_LABEL, INSTANCE_LABEL, SCOPE_LABEL};
use oam::render::{Reference, Rendering};
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use self::diagnosis::Diagnoses;
use self::earlier_status::EarlierStatus;
use self::fallback::failure_message;
pub use self::library::{DefinitionCache, RecordingLibrary};
use self::releases::{Release, ReleaseWaits};
use self::render::Rendered;
use self::rendering_limits::RenderingLimits;
use self::status::{Report, object_entry};
use super::scope_editor::ScopeEditor;
use crate::applier::{AppliedObjects, Applier, Jobs, ObjectStatus, Owner, OwnerKind, record_collection};
use crate::client::{Kind, RequestError, Target};
use crate::engine::cache::Key;
use crate::engine::{Engine, ReconcileContext, Reconciler, SharedByKey};
use crate::indexes::JobResults;

const CONFIGURATION: Kind = Kind::Oam(OamKind::ApplicationConfiguration);
static OWNER_KIND: OwnerKind = OwnerKind {
    noun: "configuration",
    part_noun: "instance",
    name_label: CONFIGURATION_LABEL,
    part_labels: &[INSTANCE_LABEL, SCOPE_LABEL],
    can_adopt: true,
};
const MAX_CONCURRENT_STARTUP_LISTS: usize = 64;
const WHILE_UNRESOLVED: &str = "nothing is deleted while an instance cannot be rendered";

pub struct ConfigurationReconciler {
    platform_namespaces: Vec<String>,
    history_limit: usize,
    job_results: JobResults,
    scope_editor: Arc<ScopeEditor>,
    definitions: DefinitionCache,
    rendering_limits: RenderingLimits,
    /// The key of a lock is a namespace and the label of a quota scope.
    quota_locks: SharedByKey<(String, String), tokio::sync::Mutex<()>>,
}

/// What a worker knows from its earlier reconciles. Losing it costs only requests that change nothing.
#[derive(Default)]
pub struct WorkerCache {
    /// The configuration that the rest is about. Another of the same name may take its place.
    owner: Option<Owner>,
    applied: AppliedObjects,
    release_waits: ReleaseWaits,
    diagnoses: Diagnoses,
}

/// The quota scopes that a reconcile has locked. A quota stays locked from the rendering that counts it until the cache
/// shows what was let in.
#[derive(Default)]
struct QuotaLocks {
    labels: BTreeSet<String>,
    guards: Vec<OwnedMutexGuard<()>>,
}

/// One reconcile of one configuration.
struct Reconcile<'a> {
    shared: &'a ConfigurationReconciler,
    context: &'a ReconcileContext<'a>,
    owner: &'a Owner,
    applier: Applier<'a>,
    release_waits: &'a mut ReleaseWaits,
    diagnoses: &'a mut Diagnoses,
    quota_locks: QuotaLocks,
    /// Whether an earlier release is applied in place of the latest, which has failed.
    is_rolled_back: bool,
    /// The configuration and its status are as this reconcile has last written them.
    configuration: Arc<Value>,
    status: Status,
    earlier: EarlierStatus,
}

/// Watches the other kinds of which configurations have objects, because quotas and health scopes count the objects
/// of all configurations. A kind that cannot be watched is reported by the configurations that use it.
pub async fn watch_kinds_in_use(engine: &Engine) {
    let mut kinds = BTreeSet::new();
    for entry in engine.cache.all_of(&CONFIGURATION) {
        let status = entry.decode().map(|configuration| Status::of(&configuration)).unwrap_or_default();
        kinds.extend(status.objects().map(|object| Reference { name: String::new(), ..object.reference() }));
    }
    let watch = |object: Reference| async move {
        if let Ok(kind) = engine.discovery.kind_of(&object).await {
            let _ = engine.cache.watch_if_populated(&kind, "").await;
        }
    };
    futures::stream::iter(kinds).for_each_concurrent(MAX_CONCURRENT_STARTUP_LISTS, watch).await;
}

impl ConfigurationReconciler {
    pub fn new(
        platform_namespaces: Vec<String>,
        history_limit: usize,
        job_results: JobResults,
        scope_editor: Arc<ScopeEditor>,
    ) -> Self {
        ConfigurationReconciler {
            platform_namespaces,
            history_limit,
            job_results,
            scope_editor,
            definitions: DefinitionCache::default(),
            rendering_limits: RenderingLimits::default(),
            quota_locks: SharedByKey::default(),
        }
    }

    /// Locks quota scopes. All reconciles take the locks in the order of the labels, so they cannot deadlock.
    async fn lock_quotas(&self, namespace: &str, labels: &BTreeSet<String>) -> Vec<OwnedMutexGuard<()>> {
        let mut guards = Vec::new();
        for label in labels {
            guards.push(self.quota_locks.get((namespace.to_owned(), label.clone())).lock_owned().await);
        }
        guards
    }
}

impl Reconciler for ConfigurationReconciler {
    type WorkerCache = WorkerCache;

    const TRIGGERS: &[Kind] = &[Kind::Oam(OamKind::ApplicationConfiguration)];

    async fn reconcile(
        &self,
        context: &ReconcileContext<'_>,
        key: &Key,
        cache: &mut WorkerCache,
    ) -> Result<(), RequestError> {
        let Some(configuration) = context.reader().object_at(key.id()) else { return Ok(()) };
        let owner = Owner::of(&configuration, &OWNER_KIND);
        if cache.owner.as_ref() != Some(&owner) {
            self.finish(context, std::mem::take(cache));
            cache.owner = Some(owner.clone());
        }
        let status = Status::of(&configuration);
        let jobs = Jobs::new(status.base.jobs.as_deref().unwrap_or_default(), &self.job_results);
        let mut reconcile = Reconcile {
            shared: self,
            context,
            owner: &owner,
            applier: Applier::new(context, &owner, &mut cache.applied, jobs),
            release_waits: &mut cache.release_waits,
            diagnoses: &mut cache.diagnoses,
            quota_locks: QuotaLocks::default(),
            is_rolled_back: false,
            earlier: EarlierStatus::of(&status),
            configuration,
            status,
        };
        if metadata::is_deleting(&reconcile.configuration) { reconcile.finalize().await } else { reconcile.run().await }
    }

    /// Records in Events what the garbage collector deletes with the configuration.
    fn finish(&self, context: &ReconcileContext<'_>, cache: WorkerCache) {
        if let Some(owner) = cache.owner {
            record_collection(context, owner, cache.applied);
        }
    }
}

impl Reconcile<'_> {
    fn namespace(&self) -> &str {
        &self.owner.namespace
    }

    fn is_suspended(&self) -> bool {
        oam::annotations::is_suspended(&self.configuration)
    }

    /// Prepares a deleted configuration for going. The garbage collector waits while a finalizer holds it.
    async fn finalize(&mut self) -> Result<(), RequestError> {
        self.watch_listed_kinds().await;
        for error in self.detach_retained(&Rendering::default()).await {
            tracing::warn!(namespace = self.namespace(), error, "cannot let a configuration go");
        }
        if self.context.must_retry() {
            return Ok(());
        }
        self.leave_all_scopes().await
    }

    /// Makes sure that the cache shows the objects that the status lists, or else asks for a retry. A kind that the
    /// cluster refuses to list is passed over, because it must not keep the configuration from being deleted.
    async fn watch_listed_kinds(&self) {
        let without_name = |object| Reference { name: String::new(), ..object };
        let kinds: BTreeSet<_> = self.status.objects().map(|entry| without_name(entry.reference())).collect();
        for kind in kinds.iter().filter(|kind| !Kind::is_always_watched(kind)) {
            if let Err(error) = self.context.watch_if_populated(self.namespace(), kind).await
                && !error.rules_out_objects()
            {
                tracing::warn!(namespace = self.namespace(), %error, "cannot look for objects to retain");
                if !error.is_list_refused() {
                    self.context.retry();
                }
            }
        }
    }

    /// Detaches what has to be retained when there is no rendering. The configuration may be deleted before there is one.
    async fn detach_without_rendering(&self) {
        for error in self.detach_retained(&Rendering::default()).await {
            tracing::warn!(namespace = self.namespace(), error, "cannot retain an object");
        }
    }

    async fn run(&mut self) -> Result<(), RequestError> {
        if self.is_suspended() {
            self.applier.suspend("the configuration is suspended");
        }
        let result = match self.render_with_restored_names().await {
            Ok(Some(rendered)) => self.converge(&rendered).await,
            unrendered => {
                self.detach_without_rendering().await;
                unrendered.map(|_| self.context.retry())
            }
        };
        if let Err(error) = &result
            && !error.is_transient()
        {
            self.report_failure(error).await?;
        }
        if !self.quota_locks.guards.is_empty() {
            self.context.catch_up().await;
        }
        result
    }

    async fn render_with_restored_names(&mut self) -> Result<Option<Rendered>, RequestError> {
        let Some(rendered) = self.render_with_locks(&self.configuration.clone()).await? else { return Ok(None) };
        if self.restore_names(&rendered.rendering).await? {
            return self.render_with_locks(&self.configuration.clone()).await;
        }
        Ok(Some(rendered))
    }

    /// Renders until every quota that the rendering counts was locked beforehand.
    async fn render_with_locks(&mut self, configuration: &Value) -> Result<Option<Rendered>, RequestError> {
        loop {
            let Some(rendered) = self.render(configuration).await? else { return Ok(None) };
            if rendered.quotas.is_subset(&self.quota_locks.labels) {
                return Ok(Some(rendered));
            }
            self.quota_locks.guards.clear();
            self.quota_locks.labels.extend(rendered.quotas);
            self.quota_locks.guards = self.shared.lock_quotas(self.namespace(), &self.quota_locks.labels).await;
        }
    }

    async fn converge(&mut self, Rendered { rendering, inputs, .. }: &Rendered) -> Result<(), RequestError> {
        if rendering.is_unresolved() {
            self.applier.suspend_pruning(WHILE_UNRESOLVED);
        }
        let failures = self.detach_retained(rendering).await;
        let Some(release) = self.release(rendering, inputs).await? else { return Ok(()) };
        if let Some(failure) = release.failure().map(str::to_owned) {
            return self.roll_back(rendering, release, &failure, failures).await;
        }
        self.record_pins(rendering).await?;
        let mut report = self.apply(rendering, release, failures).await?;
        report.failures.extend(self.record_names_on_retained(rendering).await);
        if self.fail_stalled_release(rendering, &report).await? {
            self.context.requeue_after(Duration::ZERO);
        }
        self.report(rendering, &report).await
    }

    /// Runs the last good release in place of one that has failed. Without such a release, everything stays as it is.
    async fn roll_back(
        &mut self,
        latest: &Rendering,
        mut release: Release,
        failure: &str,
        mut failures: Vec<String>,
    ) -> Result<(), RequestError> {
        let mut earlier = None;
        if let Some(fallback) = self.fallback().await? {
            let Some(rendered) = self.render_with_locks(&fallback.configuration).await? else {
                self.context.retry();
                return Ok(());
            };
            earlier = self.as_released(&fallback, rendered, latest).map(|rendered| (fallback, rendered.rendering));
        }
        let rolled_back_to = earlier.as_ref().map(|(fallback, _)| fallback.number);
        failures.insert(0, failure_message(&release, failure, rolled_back_to));
        let rendering = match &earlier {
            Some((fallback, rendering)) => {
                self.is_rolled_back = true;
                if rendering.is_unresolved() {
                    self.applier.suspend_pruning(WHILE_UNRESOLVED);
                }
                release.revisions.clone_from(&fallback.revisions);
                rendering
            }
            None => {
                self.applier.suspend("its release has failed");
                latest
            }
        };
        let report = Report { rolled_back_to, ..self.apply(rendering, release, failures).await? };
        self.report(rendering, &report).await
    }

    async fn apply(
        &mut self,
        rendering: &Rendering,
        release: Release,
        failures: Vec<String>,
    ) -> Result<Report, RequestError> {
        self.record_new_kinds(rendering).await?;
        let leftovers = self.watch_earlier_kinds(rendering).await;
        let obsolete = self.find_obsolete(rendering);
        let mut report = Report { release, leftovers, failures, ..self.apply_in_order(rendering, &obsolete).await };
        if !self.is_suspended() {
            self.join_and_leave_scopes(rendering, &mut report).await?;
        }
        // What a failed release has added may hold data by now, and nobody has asked for its deletion.
        if self.is_rolled_back {
            self.applier.suspend_pruning("nothing is deleted while a release is rolled back");
        } else if report.has_unfinished_rollout(rendering) {
            self.applier.suspend_pruning("nothing is deleted during a rollout, since the old pods may need it");
        }
        self.prune(rendering, &obsolete, &mut report).await;
        self.forget_removed_jobs(rendering, &report);
        Ok(report)
    }

    /// A Job that is added again runs again. One that is missing because something has failed must not.
    fn forget_removed_jobs(&mut self, rendering: &Rendering, report: &Report) {
        let is_final = !rendering.is_unresolved() && !self.is_rolled_back && !self.is_suspended();
        if is_final && report.parts.values().all(|part| part.status.is_applied()) {
            let jobs = rendering.objects().map(Reference::to).filter(|object| Kind::JOB.is_kind_of(object));
            let wanted: BTreeSet<String> = jobs.map(|job| job.name).collect();
            self.applier.jobs.retain(|name| wanted.contains(name));
        }
    }

    async fn patch_configuration(&mut self, target: Target, patch: Value) -> Result<(), RequestError> {
        let written = self.context.merge(&CONFIGURATION, self.configuration.as_ref().into(), target, patch).await?;
        self.status = Status::of(&written);
        self.configuration = Arc::new(written);
        Ok(())
    }

    /// Writes the status unless the configuration has it already. Returns whether it was written.
    async fn update_status(&mut self, status: Status) -> Result<bool, RequestError> {
        let Some(patch) = oam::status::merge_patch(&self.configuration, &status) else { return Ok(false) };
        self.patch_configuration(Target::Status, patch).await?;
        Ok(true)
    }

    /// Lists one object of each new kind in the status before any is applied. After a crash, only the status can tell
    /// which kinds may hold objects to remove.
    async fn record_new_kinds(&mut self, rendering: &Rendering) -> Result<(), RequestError> {
        let kind_of = |object: &Reference| (object.api_version.clone(), object.kind.clone());
        let mut known: BTreeSet<_> = self.status.objects().map(|entry| kind_of(&entry.reference())).collect();
        let mut new_entries = Vec::new();
        for object in rendering.objects().map(Reference::to) {
            if !Kind::is_always_watched(&object) && known.insert(kind_of(&object)) {
                new_entries.push(object_entry(object, &ObjectStatus::waiting("it is about to be applied")));
            }
        }
        if !new_entries.is_empty() {
            let mut status = self.status.clone();
            status.base.objects.get_or_insert_default().extend(new_entries);
            self.update_status(status).await?;
        }
        Ok(())
    }
}
