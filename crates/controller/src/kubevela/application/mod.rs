//! Reconciling one Application: record a revision, run its workflow, and then keep its objects as they are.

mod hand_back;
mod health;
mod restart;
mod revisions;

use std::sync::Arc;
use std::time::Duration;

use machinery::budget::Budget;
use machinery::json::{at, items, text};
use machinery::metadata::{self, set_field};
use oam::render::application::{EVALUATION_BUDGET, RunningValues, shared_fields};
use oam::render::label;
use oam::resolve::Role;
use oam::vela::{FINALIZER, ORPHAN_FINALIZER, Policies};
use oam::workflow::{Progress, WorkflowPhase};
use serde_json::{Value, json};

pub use self::hand_back::Prepared;
pub(super) use self::hand_back::{HandBack, HandBackError};
use self::revisions::Current;
use super::Runtime;
use super::objects::{ObjectError, Objects, Settled, Source, Trackers};
use super::rights::{Rights, account_of};
use super::status_writer::StatusWriter;
use super::workflow::{Attempts, Memory, Revision, Run};
use crate::applier::{EventType, Owner, OwnerKind};
use crate::client::{Kind, RequestError};
use crate::engine::cache::Key;
use crate::engine::{ReconcileContext, Reconciler};

const COLLECTION_INTERVAL: Duration = Duration::from_secs(3);

pub(super) static OWNER_KIND: OwnerKind = OwnerKind {
    noun: "application",
    part_noun: "component",
    name_label: oam::vela::NAME_LABEL,
    part_labels: &[],
    can_adopt: false,
};

pub(super) struct ApplicationReconciler(pub Arc<Runtime>);

#[derive(Default)]
pub(super) struct WorkerCache {
    /// The Application that the rest is about. Another of the same name may take its place.
    uid: String,
    current: Option<Arc<Current>>,
    attempts: Attempts,
    settled: Settled,
}

/// One reconcile of one Application that has its revision.
struct Reconcile<'a> {
    objects: Objects<'a>,
    writer: StatusWriter<'a>,
    revision: Revision<'a>,
}

pub(super) fn is_paused(object: &Value) -> bool {
    // The `vela` command sets this while it rolls an Application back with several writes.
    let is_frozen = metadata::annotation(object, "app.oam.dev/controller-version-require") == Some("Disabled");
    is_frozen || label(object, "controller.core.oam.dev/pause") == Some("true")
}

/// Returns an Application's objects, with the rights and the policies of one of its revisions.
fn objects_of<'a>(
    runtime: &'a Runtime,
    context: &'a ReconcileContext<'a>,
    owner: &'a Owner,
    application: &Value,
    current: &'a Current,
    trackers: Trackers,
    settled: &'a mut Settled,
) -> Objects<'a> {
    let rights = Rights {
        runtime,
        namespace: &owner.namespace,
        writers: current.writers(application, runtime),
        account: account_of(application),
        is_inherited: current.is_inherited(),
    };
    let policies = Policies::of(&current.revision().snapshot.application);
    Objects { context, owner, rights, policies, trackers: Some(trackers), settled, has_seen_secret: false.into() }
}

impl Reconciler for ApplicationReconciler {
    type WorkerCache = WorkerCache;

    const TRIGGERS: &[Kind] = &[Kind::APPLICATION];

    async fn reconcile(
        &self,
        context: &ReconcileContext<'_>,
        key: &Key,
        cache: &mut WorkerCache,
    ) -> Result<(), RequestError> {
        let Some(application) = context.reader().object_at(key.id()).filter(|it| !is_paused(it)) else { return Ok(()) };
        let owner = Owner::of(&application, &OWNER_KIND);
        if cache.uid != owner.uid {
            *cache = WorkerCache { uid: owner.uid.clone(), ..WorkerCache::default() };
        }
        let mut writer = StatusWriter::new(context, Kind::APPLICATION, application.clone());
        writer.set("observedGeneration", metadata::get(&application, "generation").cloned().unwrap_or_default());
        let finalizers = items(&application, "/metadata/finalizers");
        if metadata::is_deleting(&application) {
            return self.finalize(context, &owner, writer, &mut cache.settled).await;
        } else if !finalizers.iter().any(|each| each == FINALIZER) {
            let with_ours = [finalizers, &[FINALIZER.into()]].concat();
            writer.patch_metadata(json!({"finalizers": with_ours})).await?;
        }
        let choice = revisions::choose(&self.0, context, &owner, &application, &mut cache.current).await?;
        writer.set_condition("Parsed", choice.failure.as_deref());
        let Some(current) = choice.current.filter(|_| choice.failure.is_none()) else {
            // What runs stays as it is until the new spec can be read.
            writer.set("status", "rendering");
            writer.set_condition("Ready", choice.failure.as_deref());
            return writer.save().await;
        };
        let revision = current.revision();
        writer.set(
            "latestRevision",
            json!({"name": revision.name, "revision": revision.number, "revisionHash": revision.hash}),
        );
        writer.set_condition("Revision", None);
        let trackers = match Trackers::load(context, &owner, &application, revision.name) {
            Ok(trackers) => trackers,
            Err(error) => {
                writer.set_condition("Ready", Some(&error.to_string()));
                return writer.save().await;
            }
        };
        let objects = objects_of(&self.0, context, &owner, &application, &current, trackers, &mut cache.settled);
        Reconcile { objects, writer, revision }.run(&mut cache.attempts).await
    }
}

impl ApplicationReconciler {
    async fn finalize(
        &self,
        context: &ReconcileContext<'_>,
        owner: &Owner,
        mut writer: StatusWriter<'_>,
        settled: &mut Settled,
    ) -> Result<(), RequestError> {
        let application = writer.object.clone();
        let (ours, others): (Vec<_>, Vec<_>) = items(&application, "/metadata/finalizers")
            .iter()
            .partition(|it| *it == FINALIZER || *it == ORPHAN_FINALIZER);
        if ours.is_empty() {
            return Ok(());
        }
        let orphans = ours.iter().any(|each| *each == ORPHAN_FINALIZER);
        let obstacles =
            match Trackers::load(context, owner, &application, text(&application, "/status/latestRevision/name")) {
                Ok(trackers) => {
                    let rights = Rights {
                        runtime: &self.0,
                        namespace: &owner.namespace,
                        writers: None,
                        account: None,
                        is_inherited: false,
                    };
                    let mut objects = Objects {
                        context,
                        owner,
                        rights,
                        policies: Policies::of(&application),
                        trackers: Some(trackers),
                        settled,
                        has_seen_secret: false.into(),
                    };
                    objects.collect_all(&application, orphans).await.unwrap_or_else(|error| vec![error.to_string()])
                }
                Err(error) => vec![error.to_string()],
            };
        if obstacles.is_empty() {
            return match context
                .api()
                .merge(
                    &Kind::APPLICATION,
                    application.as_ref().into(),
                    crate::client::Target::Object,
                    json!({"metadata": {"finalizers": others}}),
                )
                .await
            {
                Err(error) if error.is_not_found() => Ok(()),
                patched => patched.map(drop),
            };
        }
        context.retry();
        writer.set("status", "deleting");
        writer.set_condition("Ready", Some(&obstacles.join("; ")));
        writer.save().await
    }
}

impl Reconcile<'_> {
    fn progress(&self) -> Progress {
        Progress::of(at(&self.writer.status, "/workflow"))
    }

    fn digest_of_local_types(&self) -> Option<String> {
        self.revision.snapshot.digest_of_local_types(&self.objects.rights.runtime.platform_namespaces)
    }

    async fn run(mut self, attempts: &mut Attempts) -> Result<(), RequestError> {
        let snapshot = self.revision.snapshot;
        let run_name = snapshot.publish_version().unwrap_or(self.revision.name);
        let recorded = text(&self.writer.status, "/workflow/appRevision");
        let is_same_run = oam::vela::is_run_of(recorded, self.revision.name, snapshot.publish_version());
        let is_due = self.is_restart_due();
        // A publish version may be spelt like the name of another revision.
        let is_other_revision = text(&self.writer.object, "/status/latestRevision/name") != self.revision.name;
        if is_due || is_other_revision || !is_same_run {
            let modes = snapshot.steps().modes;
            let mode = format!("{}-{}", modes.steps.name(), modes.sub_steps.name());
            self.writer.set("workflow", json!({"appRevision": run_name, "mode": mode, "suspend": false, "terminated": false, "finished": false}));
            self.writer.set("services", Value::Null);
            self.writer.remove_condition("Workflow");
            *attempts = Attempts::default();
        }
        if let Some(trackers) = &mut self.objects.trackers {
            trackers.save(self.objects.context).await?;
        }
        let progress = self.progress();
        let phase = if progress.finished { progress.final_phase() } else { self.advance(progress, attempts).await? };
        let mut obstacles = Vec::new();
        if matches!(phase, WorkflowPhase::Succeeded | WorkflowPhase::Suspending) {
            let failures = Vec::from_iter(self.objects.repair().await.iter().map(ToString::to_string));
            match failures.is_empty() {
                true => self.writer.remove_condition("StateKeep"),
                false => self.writer.set_condition("StateKeep", Some(&failures.join("; "))),
            }
            failures.first().into_iter().for_each(|_| self.objects.context.retry());
        }
        let continues_on_failure = *self.objects.policies.collector_setting("continueOnFailure") == true;
        if phase == WorkflowPhase::Succeeded || (phase == WorkflowPhase::Failed && continues_on_failure) {
            obstacles = self.collect().await;
        }
        self.report(phase, obstacles).await;
        self.writer.save().await?;
        self.schedule_restart().await?;
        if phase.is_final() {
            self.report_to_revisions(phase).await?;
        }
        Ok(())
    }

    async fn advance(&mut self, progress: Progress, attempts: &mut Attempts) -> Result<WorkflowPhase, RequestError> {
        let Revision { snapshot, name, number, .. } = self.revision;
        let failure = if progress.steps.is_empty() { self.apply_policies().await.err() } else { None };
        self.writer.set_condition("Policy", failure.as_deref());
        if failure.is_some() {
            self.objects.context.retry();
            self.writer.set("status", "generatingPolicy");
            return Ok(WorkflowPhase::Executing);
        }
        self.writer.set_condition("Render", None);
        let version = self.objects.rights.runtime.clusters.local().version().await;
        let mut context = shared_fields(&snapshot.application, &version);
        let steps = format!("{name}{}", self.digest_of_local_types().unwrap_or_default());
        let owner = self.objects.owner;
        for (field, value) in [
            ("name", json!(owner.reference.name)),
            ("namespace", json!(owner.namespace)),
            ("appRevision", json!(name)),
            ("appRevisionNum", json!(number)),
        ] {
            set_field(&mut context, field, Some(value));
        }
        let run = Run {
            services: oam::status::read_list(&self.writer.status, "services").unwrap_or_default(),
            objects: &mut self.objects,
            writer: &mut self.writer,
            attempts,
            workflow: &snapshot.steps(),
            definitions: &|name| snapshot.definition(Role::Step, name).cloned(),
            revision: Some(self.revision),
            context,
            progress,
            memory: Memory::for_steps(steps),
            have_run: Default::default(),
        };
        let phase = run.advance().await?;
        if phase.is_final() && phase != WorkflowPhase::Succeeded {
            self.objects.record_event(EventType::Warning, "WorkflowEnded", &self.why_unfinished()).await;
        }
        Ok(phase)
    }

    async fn apply_policies(&mut self) -> Result<(), String> {
        let revision = self.revision;
        let is_built_in = |policy: &Value| oam::resolve::is_built_in(Role::Policy, text(policy, "/type"));
        if items(&revision.snapshot.application, "/spec/policies").iter().all(is_built_in) {
            return Ok(());
        }
        let version = self.objects.rights.runtime.clusters.local().version().await;
        for policy in revision.snapshot.rendering_policies().map_err(|error| error.to_string())? {
            let render = || {
                revision
                    .renderer(&version, RunningValues::default())
                    .policy(&policy, &mut Budget::new(EVALUATION_BUDGET))
            };
            let failed = |why: String| format!("the policy {}: {why}", policy.name);
            let mut objects = tokio::task::block_in_place(render).map_err(|error| failed(error.diagnostic.message))?;
            objects.iter_mut().try_for_each(|object| revision.complete(object)).map_err(failed)?;
            let values = objects.into_iter().map(|object| object.value).collect();
            self.objects.dispatch("", values, Source::Policy).await.map_err(|error| failed(error.to_string()))?;
        }
        Ok(())
    }

    /// Returns what keeps old objects from being collected.
    async fn collect(&mut self) -> Vec<String> {
        let application = &self.revision.snapshot.application;
        // KubeVela leaves the objects of other revisions in its tracker, and taking over must delete nothing.
        let is_own_run = text(&self.writer.status, "/workflow/contextBackend/fieldPath").starts_with("data@")
            || self.writer.status.pointer("/workflow/contextBackend").is_none();
        let collected: Result<Vec<String>, ObjectError> = async {
            let mut obstacles = self.objects.collect_outdated(application).await?;
            if is_own_run {
                obstacles.extend(self.objects.collect_other_revisions(application, self.revision.name).await?);
            }
            Ok(obstacles)
        }
        .await;
        let obstacles = collected.unwrap_or_else(|error| vec![error.to_string()]);
        obstacles.first().into_iter().for_each(|_| self.objects.context.requeue_after(COLLECTION_INTERVAL));
        obstacles
    }

    /// Names the step that the workflow has stopped at.
    fn why_unfinished(&self) -> String {
        let progress = self.progress();
        let is_cause = |step: &&oam::workflow::StepStatus| {
            step.sub_steps.is_empty()
                && !matches!(step.phase, oam::workflow::Phase::Succeeded | oam::workflow::Phase::Skipped)
        };
        let cause = progress.all_steps().filter(is_cause).min_by_key(|step| {
            (step.phase != oam::workflow::Phase::Failed, step.phase == oam::workflow::Phase::Pending)
        });
        match cause {
            Some(step) => format!(
                "the step {} is {}: {}",
                step.name,
                json!(step.phase).as_str().unwrap_or_default(),
                step.message
            )
            .trim_end_matches([':', ' '])
            .to_owned(),
            None => format!("the workflow is {}", text(&self.writer.status, "/workflow/status")),
        }
    }

    async fn report(&mut self, phase: WorkflowPhase, obstacles: Vec<String>) {
        let applied = self.objects.trackers.iter().flat_map(Trackers::wanted).map(|entry| entry.summary());
        self.writer.set("appliedResources", applied.collect::<Value>());
        if phase != WorkflowPhase::Succeeded {
            if phase.is_final() {
                self.writer.set_progress(&self.progress(), phase);
            }
            let why = self.why_unfinished();
            return self.writer.set_condition("Ready", Some(&why));
        }
        self.writer.set_condition("Workflow", None);
        let unhealthy = self.update_health().await;
        self.writer.set("status", if unhealthy.is_some() { "unhealthy" } else { "running" });
        self.writer.set_condition("Ready", unhealthy.or(obstacles.into_iter().next()).as_deref());
    }
}
