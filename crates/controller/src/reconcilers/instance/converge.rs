//! Taking a release through its phases: authorize it, wait for what it needs, run its hooks, apply it, and prune.

use std::collections::HashSet;

use machinery::metadata::annotation;
use oam::render::{Reference, health, must_retain};
use oam::resolve::Retention;
use oam::status::{State, non_empty};
use packages::instance::{CLUSTER_OBJECTS_ANNOTATION, Dependency, Object, Phase, Status, written_digest};
use serde_json::Value;

use super::objects::Plan;
use super::status::{Report, entry};
use super::{Reconcile, advance};
use crate::applier::{ObjectStatus, Pruned};
use crate::charts::manifest::is_hook;
use crate::client::RequestError;
use crate::instance_releases::{Rendering, cluster_objects_digest};

impl Reconcile<'_> {
    /// `unwatched` has the objects in the status that the cache cannot show. They stay listed, to be pruned later.
    pub(super) async fn converge(
        &mut self,
        rendering: &Rendering,
        unwatched: Vec<Object>,
    ) -> Result<Report, RequestError> {
        let plan = self.plan(rendering).await;
        let mut report = Report { notes: [rendering.notes.as_slice(), &plan.notes].concat(), ..Report::default() };
        report.blockers.extend(self.detach_retained(&plan).await);
        let cluster_wait = self.record_cluster_objects(&plan).await?;
        let missing_kind = self.missing_kind(rendering).await;
        report.notes.extend(missing_kind.clone());
        if self.phase() < Phase::Authorized {
            // An administrator is asked for nothing on behalf of a release that would then be refused.
            let refusal = match plan.problems.iter().find(|problem| problem.state == State::Failed) {
                Some(problem) => Some(problem.clone()),
                None => self.refusal(rendering, &plan.kinds).await?,
            };
            let kind_wait = missing_kind.filter(|_| !plan.problems.is_empty()).map(ObjectStatus::waiting);
            let obstacle = refusal.or(kind_wait).or(cluster_wait).or_else(|| plan.problems.first().cloned());
            if let Some(obstacle) = obstacle {
                report.blockers.push(obstacle);
                return Ok(report);
            }
            self.record_authorized(rendering, &plan).await?;
        }
        // The release that runs may have delete hooks although this one has none, until this one takes its place.
        if plan.has_delete_hooks() || self.phase() >= Phase::Applying {
            self.set_finalizer(plan.has_delete_hooks()).await?;
        }
        let mut listed = self.apply_dependencies(rendering, &plan).await;
        if self.phase() < Phase::Applying {
            let unready = listed.iter().find(|(_, status)| !status.is_ready());
            let obstacle = match unready {
                Some((dependency, status)) => Some(waiting_for(dependency, status)),
                None => self.run_hooks(rendering, &plan, &format!("pre-{}", self.latest_action())).await?,
            };
            if let Some(obstacle) = obstacle {
                report.blockers.push(obstacle);
                return Ok(report);
            }
            let version = self.status.latest_release().map(|release| release.version.clone());
            self.update_status(|status| {
                status.applied_version = version;
                advance(status, Phase::Applying);
            })
            .await?;
        }
        listed.extend(self.apply_objects(rendering, &plan).await);
        let monitors = self.apply_monitors(rendering, &plan, &mut report.notes).await;
        if listed.iter().all(|(_, status)| status.is_applied()) && self.phase() < Phase::Applied {
            report.blockers.extend(self.finish_applying(rendering, &plan).await?);
        }
        if self.phase() < Phase::Applied || listed.iter().any(|(_, status)| !status.is_ready()) {
            self.applier.suspend_pruning("it stays until the objects of the latest release are ready");
        }
        let mut entries = self.entries(&plan, &listed);
        entries.extend(monitors);
        entries.extend(self.prune(&plan).await);
        let known: HashSet<_> = entries.iter().map(|entry| entry.reference().identity()).collect();
        entries.extend(unwatched.into_iter().filter(|entry| !known.contains(&entry.reference().identity())));
        report.notes.extend(self.annotate_pods(rendering).await);
        if report.blockers.is_empty() && listed.iter().all(|(_, status)| status.is_ready()) {
            report.connection = Some(self.connection(rendering).await?);
        }
        Ok(Report { applied: listed, entries: Some(entries), ..report })
    }

    pub(super) fn latest_action(&self) -> String {
        self.status.latest_release().map(|release| release.action.clone()).unwrap_or_default()
    }

    pub(super) async fn detach_retained(&self, plan: &Plan) -> Vec<ObjectStatus> {
        let desired =
            |live: &Reference| plan.namespaced().find(|object| Reference::to(object).identity() == live.identity());
        let is_marked_keep = Retention::marked_on(&self.instance) == Some(Retention::Keep);
        self.applier
            .detach_retained(desired, |live| is_marked_keep && !is_hook(&live.content))
            .await
            .into_iter()
            .map(ObjectStatus::failed)
            .collect()
    }

    /// Lists the cluster-scoped objects in the status. Returns the wait for them, unless they are installed.
    async fn record_cluster_objects(&mut self, plan: &Plan) -> Result<Option<ObjectStatus>, RequestError> {
        let digest = cluster_objects_digest(&plan.cluster_objects);
        let installed = annotation(&self.instance, CLUSTER_OBJECTS_ANNOTATION);
        let is_installed = installed.map_or(plan.cluster_objects.is_empty(), |installed| installed == digest);
        let state = if is_installed { ObjectStatus::ready() } else { ObjectStatus::waiting("it is not installed") };
        let entries = plan.cluster_objects.iter().map(|object| entry(Reference::to(object), &state, false)).collect();
        self.update_status(|status| {
            status.cluster_objects = non_empty(entries);
            status.cluster_objects_digest = plan.cluster_objects.first().map(|_| digest);
        })
        .await?;
        let cause = match plan.cluster_objects.first() {
            Some(first) => format!("the {} has no namespace", Reference::to(first)),
            None => "the cluster-scoped objects of an earlier release are to be removed".to_owned(),
        };
        let command = format!("oam-apiserver package install --instance {} -n {}", self.name(), self.namespace());
        Ok((!is_installed)
            .then(|| ObjectStatus::waiting(format_args!("{cause}, so an administrator has to run `{command}`"))))
    }

    /// Lists every object in the status before any is written. After a crash, only the status can tell which kinds may
    /// hold objects to prune.
    async fn record_authorized(&mut self, rendering: &Rendering, plan: &Plan) -> Result<(), RequestError> {
        let mut objects = self.status.objects.clone().unwrap_or_default();
        let mut known: HashSet<Reference> = objects.iter().map(Object::reference).collect();
        for object in plan.namespaced().map(Reference::to).filter(|object| known.insert(object.clone())) {
            objects.push(entry(object, &ObjectStatus::waiting("it is not applied yet"), false));
        }
        let writers: Vec<String> = rendering.writers.iter().filter_map(|writer| writer.record()).collect();
        let vouch = |instance: &Value| Dependency {
            name: Reference::to(instance).name,
            digest: written_digest(instance),
            writers: writers.clone(),
        };
        self.update_status(|status| {
            status.objects = non_empty(objects);
            status.dependencies = non_empty(plan.dependencies.iter().map(vouch).collect());
            status.operations = non_empty(rendering.operations.clone());
            advance(status, Phase::Authorized);
        })
        .await
    }

    async fn apply_dependencies(&mut self, rendering: &Rendering, plan: &Plan) -> Vec<(Reference, ObjectStatus)> {
        let mut listed = Vec::new();
        for instance in &plan.dependencies {
            let reference = Reference::to(instance);
            let applied = self.apply(rendering, instance).await;
            // The verdict may be about earlier annotations, and an instance that has none yet counts as healthy.
            let is_judged = |live: &Value| {
                health::is_status_current(live) && Status::of(live).observed_digest == Some(written_digest(live))
            };
            let is_known = !applied.was_changed && self.applier.cached(&reference).is_some_and(|live| is_judged(&live));
            let unseen = ObjectStatus::new(State::Progressing, "the controller has not seen its latest change");
            let mut status = if applied.status.is_applied() && !is_known { unseen } else { applied.status };
            // An instance is unhealthy only if it has stalled, and then its dependant gets no further either.
            status.needs_change |= status.state == State::Unhealthy;
            listed.push((reference, status));
        }
        listed
    }

    async fn apply_objects(&mut self, rendering: &Rendering, plan: &Plan) -> Vec<(Reference, ObjectStatus)> {
        let mut listed: Vec<(Reference, ObjectStatus)> = Vec::new();
        let mut failed = None;
        for object in &plan.objects {
            let reference = Reference::to(object);
            let status = match &failed {
                Some(failed) => ObjectStatus::waiting(format_args!("waits for the {failed}")),
                None => self.apply(rendering, object).await.status,
            };
            // A new release stops at its first failure, so that no workload starts without what comes before it.
            if status.state == State::Failed && self.phase() < Phase::Applied {
                failed = Some(reference.clone());
            }
            listed.push((reference, status));
        }
        let wanted: HashSet<Reference> = plan.namespaced().map(Reference::to).collect();
        self.applier.forget_unwanted(|object| wanted.contains(object));
        self.applier.jobs.retain(|name| wanted.iter().any(|object| object.kind == "Job" && object.name == name));
        listed
    }

    /// Runs the hooks that follow the objects. Returns what those wait for, unless they are done.
    async fn finish_applying(
        &mut self,
        rendering: &Rendering,
        plan: &Plan,
    ) -> Result<Option<ObjectStatus>, RequestError> {
        // A change may come before the first release has finished, and must not skip the hooks of the installation.
        let action = if self.status.installed == Some(true) { self.latest_action() } else { "install".to_owned() };
        let obstacle = self.run_hooks(rendering, plan, &format!("post-{action}")).await?;
        if obstacle.is_none() {
            self.update_status(|status| {
                status.installed = Some(true);
                advance(status, Phase::Applied);
            })
            .await?;
        }
        Ok(obstacle)
    }

    /// Returns the status's entries for the release's objects, and for the hooks that exist.
    fn entries(&self, plan: &Plan, listed: &[(Reference, ObjectStatus)]) -> Vec<Object> {
        let is_retained =
            |object: &Value| must_retain(Some(object), self.applier.cached(&Reference::to(object)).as_deref());
        let applied = plan.dependencies.iter().chain(&plan.objects).zip(listed);
        let mut entries: Vec<Object> = applied
            .map(|(object, (reference, status))| entry(reference.clone(), status, is_retained(object)))
            .collect();
        let mut seen = HashSet::new();
        for hook in plan.hooks.iter().filter(|hook| seen.insert(Reference::to(hook))) {
            if self.applier.cached(&Reference::to(hook)).is_some() {
                entries.push(entry(Reference::to(hook), &ObjectStatus::kept("it is a hook"), is_retained(hook)));
            }
        }
        entries
    }

    /// Deletes the objects that the release no longer has, and returns entries for those that stay.
    async fn prune(&self, plan: &Plan) -> Vec<Object> {
        let wanted: HashSet<_> = plan.namespaced().map(|object| Reference::to(object).identity()).collect();
        let is_unwanted = |object: &Reference| !wanted.contains(&object.identity());
        let mut entries = Vec::new();
        for old in self.applier.owned_objects().into_iter().filter(|old| is_unwanted(&old.reference)) {
            let status = match self.applier.prune(&old, None).await {
                Ok(Pruned::Deleted | Pruned::Terminating) => ObjectStatus::kept("it is being deleted"),
                Ok(Pruned::Kept(reason)) => ObjectStatus::kept(reason),
                Err(error) => ObjectStatus::kept(format_args!("it cannot be deleted: {error}")),
            };
            entries.push(entry(old.reference, &status, false));
        }
        for old in self.applier.retained_objects().into_iter().filter(|old| is_unwanted(&old.reference)) {
            entries.push(entry(
                old.reference,
                &ObjectStatus::new(State::Retained, "the instance no longer uses it"),
                true,
            ));
        }
        entries
    }
}

fn waiting_for(dependency: &Reference, status: &ObjectStatus) -> ObjectStatus {
    let why = status.message.as_deref().unwrap_or_default();
    let waiting =
        ObjectStatus::new(status.state.max(State::Waiting), format_args!("waits for the {dependency}: {why}"));
    ObjectStatus { needs_change: status.needs_change, ..waiting }
}
