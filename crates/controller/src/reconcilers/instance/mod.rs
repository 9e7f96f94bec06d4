//! Reconciling one ServiceInstance: render its package once for each change, record that as a release, and then apply
//! and repair the release's objects.

mod converge;
mod deletion;
mod earlier;
mod hooks;
mod inputs;
mod monitors;
mod objects;
mod operated;
mod releases;
mod render;
mod rights;
mod sources;
mod status;

use std::sync::Arc;

use machinery::metadata;
use packages::instance::{NAME_LABEL, Phase, Status};
use serde_json::Value;

use self::objects::Plan;
use self::render::Failure;
pub use self::sources::Sources;
use self::status::Report;
use super::configuration::DefinitionCache;
use crate::applier::{AppliedObjects, Applier, Jobs, Owner, OwnerKind};
use crate::charts::Helm;
use crate::client::{Kind, RequestError, Target};
use crate::engine::cache::Key;
use crate::engine::{ReconcileContext, Reconciler};
use crate::indexes::JobResults;
use crate::instance_releases::Packed;

static OWNER_KIND: OwnerKind = OwnerKind {
    noun: "instance",
    part_noun: "configuration",
    name_label: NAME_LABEL,
    part_labels: &[],
    can_adopt: false,
};

pub struct InstanceReconciler {
    pub platform_namespaces: Vec<String>,
    pub history_limit: usize,
    pub job_results: JobResults,
    pub helm: Helm,
    pub sources: Sources,
    pub definitions: DefinitionCache,
}

/// What a worker knows from its earlier reconciles. Losing it costs only requests that change nothing.
#[derive(Default)]
pub struct WorkerCache {
    /// The instance that the rest is about. Another of the same name may take its place.
    owner: Option<Owner>,
    applied: AppliedObjects,
    release: Option<Packed>,
    failure: Option<Failure>,
}

/// One reconcile of one instance.
struct Reconcile<'a> {
    shared: &'a InstanceReconciler,
    context: &'a ReconcileContext<'a>,
    owner: &'a Owner,
    applier: Applier<'a>,
    cached_release: &'a mut Option<Packed>,
    last_failure: &'a mut Option<Failure>,
    /// The instance and its status are as this reconcile has last written them.
    instance: Arc<Value>,
    status: Status,
}

impl Reconciler for InstanceReconciler {
    type WorkerCache = WorkerCache;

    const TRIGGERS: &[Kind] = &[Kind::SERVICE_INSTANCE];

    async fn reconcile(
        &self,
        context: &ReconcileContext<'_>,
        key: &Key,
        cache: &mut WorkerCache,
    ) -> Result<(), RequestError> {
        let Some(instance) = context.reader().object_at(key.id()) else { return Ok(()) };
        let owner = Owner::of(&instance, &OWNER_KIND);
        if cache.owner.as_ref() != Some(&owner) {
            self.finish(context, std::mem::take(cache));
            cache.owner = Some(owner.clone());
        }
        let status = Status::of(&instance);
        let jobs = Jobs::new(status.jobs.as_deref().unwrap_or_default(), &self.job_results);
        let mut reconcile = Reconcile {
            shared: self,
            context,
            owner: &owner,
            applier: Applier::new(context, &owner, &mut cache.applied, jobs),
            cached_release: &mut cache.release,
            last_failure: &mut cache.failure,
            instance,
            status,
        };
        let result =
            if metadata::is_deleting(&reconcile.instance) { reconcile.finalize().await } else { reconcile.run().await };
        if let Err(error) = &result
            && !error.is_transient()
        {
            reconcile.report(Report::blocked(crate::applier::ObjectStatus::failed(error))).await?;
        }
        result
    }

    /// Records in Events what the garbage collector deletes with the instance.
    fn finish(&self, context: &ReconcileContext<'_>, cache: WorkerCache) {
        if let Some(owner) = cache.owner {
            crate::applier::record_collection(context, owner, cache.applied);
        }
    }
}

impl Reconcile<'_> {
    fn namespace(&self) -> &str {
        &self.owner.namespace
    }

    fn name(&self) -> &str {
        &self.owner.reference.name
    }

    fn phase(&self) -> Phase {
        self.status.latest_release().map(|release| release.phase).unwrap_or_default()
    }

    async fn run(&mut self) -> Result<(), RequestError> {
        let unwatched = self.watch_listed_kinds().await;
        let mut rendering = self.latest_rendering().await?;
        let obstacle = self.release_if_changed(&mut rendering).await?.err();
        if obstacle.is_some() {
            self.applier.suspend_pruning("nothing is deleted while a change cannot be rendered");
        }
        // A release that has not begun is out of date if there is a later change, even one that cannot be rendered.
        let mut report = match rendering.filter(|_| obstacle.is_none() || self.phase() >= Phase::Applying) {
            Some(rendering) => self.converge(&rendering, unwatched).await?,
            None => Report { blockers: self.detach_retained(&Plan::default()).await, ..Report::default() },
        };
        report.blockers.splice(0..0, obstacle);
        self.report(report).await
    }

    async fn patch_instance(&mut self, target: Target, patch: Value) -> Result<(), RequestError> {
        let written = self.context.merge(&Kind::SERVICE_INSTANCE, self.instance.as_ref().into(), target, patch).await?;
        self.status = Status::of(&written);
        self.instance = Arc::new(written);
        Ok(())
    }

    /// Changes the status, and writes it unless the instance has it already.
    async fn update_status(&mut self, change: impl FnOnce(&mut Status)) -> Result<(), RequestError> {
        let mut status = self.status.clone();
        status.jobs = oam::status::non_empty(self.applier.jobs.runs());
        change(&mut status);
        match oam::status::merge_patch(&self.instance, &status) {
            Some(patch) => self.patch_instance(Target::Status, patch).await,
            None => Ok(()),
        }
    }
}

/// Moves the latest release forward to a phase, unless it is further already.
fn advance(status: &mut Status, phase: Phase) {
    if let Some(release) = status.releases.as_mut().and_then(|releases| releases.last_mut()) {
        release.phase = release.phase.max(phase);
    }
}
