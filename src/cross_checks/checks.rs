//! OAM's cross-object validator. It checks a write's references and its user's rights, and warns of its impact.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use apiserver::authorization::Authorizer;
use apiserver::storage::{Freshness, MarkerPrecondition};
use apiserver::{CheckResult, CommitCondition, CrossObjectValidator, FieldValidation, Namespaces, Warnings, Write};
use async_trait::async_trait;
use cluster::KindsVersion;
use machinery::budget::{Budget, Exhausted};
use machinery::field::Faults;
use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::status::ApiError;
use oam::effects::rights::Needs;
use oam::effects::{Change, forecast};
use oam::history::REVISION;
use oam::render::application::ClusterVersion;
use oam::resolve::{
    self, APPLICATION, COMPONENT_KINDS, CONFIGURATION, DEFINITION_REVISION, DefinitionKind, Problems, Strictness,
    VELA_KINDS, mentions,
};
use packages::instance::is_instance;
use serde_json::Value;
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::analysis::Analysis;
use super::read_access::ReadAccess;
use super::read_set::ReadSet;
use super::rights::{Allowed, RightsCheck};
use super::{ResolverInputs, Snapshot, cluster_version, forecast_warnings, workflow_values};
use crate::dry_run::DryRunner;
use crate::service_packages::{InstanceChecks, in_component};

/// The cached copy of the cluster's kinds may be this old, unless a write would be refused by it.
pub const USUAL_KINDS_AGE: Duration = Duration::from_secs(10);
/// A warning that the cluster does not serve a kind rests on a copy that is at most this old.
const MISSING_KIND_AGE: Duration = Duration::from_secs(1);
/// This many steps take a few milliseconds, which is short enough to run on an async thread.
pub(super) const QUICK_BUDGET: u64 = 200_000;
/// A configuration with more instances would probably exhaust [`QUICK_BUDGET`], and have to be analyzed again.
const MAX_QUICK_INSTANCES: usize = 5;

pub struct Checks {
    pub(super) inputs: Arc<ResolverInputs>,
    pub(super) authorizer: Arc<Authorizer>,
    namespaces: Arc<dyn Namespaces>,
    /// A standalone server has no cluster to ask.
    pub(super) dry_runner: Option<DryRunner>,
    pub(super) instances: Arc<InstanceChecks>,
}

impl Checks {
    pub fn new(
        inputs: Arc<ResolverInputs>,
        namespaces: Arc<dyn Namespaces>,
        authorizer: Arc<Authorizer>,
        dry_runner: Option<DryRunner>,
        instances: Arc<InstanceChecks>,
    ) -> Self {
        Checks { inputs, authorizer, namespaces, dry_runner, instances }
    }
}

/// Whether configurations may refer to objects of this kind by name.
fn is_referred_to(kind: &str) -> bool {
    COMPONENT_KINDS.contains(&kind) || DefinitionKind::from_name(kind).is_some()
}

/// Whether objects of this kind can change what the pods of a configuration get.
fn affects_pods(kind: &str) -> bool {
    kind == CONFIGURATION || kind == REVISION || is_referred_to(kind)
}

impl Checks {
    /// Runs long work under one of the user's CPU permits, off the async threads.
    pub(super) async fn with_cpu_permit<T>(&self, write: &Write, work: impl Fn(&dyn Kinds) -> T + Sync) -> T {
        write.quota.acquire_cpu_permit().await;
        self.inputs.kinds.with(USUAL_KINDS_AGE, |kinds| block_in_place(|| work(kinds))).await
    }

    /// Analyzes a write, on the async thread if that is quick. The second result identifies the cluster's kinds that
    /// the analysis has seen.
    async fn analyze(&self, write: &Write, change: Change<'_>, snapshot: &Snapshot) -> (Analysis, KindsVersion) {
        let kinds = &self.inputs.kinds;
        let instances = items(change.subject(), "/spec/components").len();
        let quick = |kinds: &dyn Kinds| Analysis::quick(change, snapshot, kinds, QUICK_BUDGET);
        if instances <= MAX_QUICK_INSTANCES
            && let (Some(analysis), seen) = kinds.consult(USUAL_KINDS_AGE, quick).await
        {
            return (analysis, seen);
        }
        let version = match change.kind() {
            APPLICATION => cluster_version(kinds).await,
            _ => ClusterVersion::default(),
        };
        write.quota.acquire_cpu_permit().await;
        kinds
            .consult(USUAL_KINDS_AGE, |kinds| block_in_place(|| Analysis::full(change, snapshot, kinds, &version)))
            .await
    }

    /// Analyzes a write, and does so again if its problems may come from a stale copy of the cluster's kinds.
    async fn analyze_with_current_kinds(
        &self,
        write: &Write,
        change: Change<'_>,
        snapshot: &Snapshot,
    ) -> Result<Analysis, ApiError> {
        let began = Instant::now();
        let (analysis, seen) = self.analyze(write, change, snapshot).await;
        let problems = &analysis.review.problems;
        let max_age = if self.may_refuse(write, problems).await? {
            began.elapsed()
        } else if problems.may_lack_kind() {
            MISSING_KIND_AGE
        } else {
            return Ok(analysis);
        };
        // A CRD may have been installed or upgraded a moment ago.
        if !self.inputs.kinds.have_changed(&seen, max_age).await {
            return Ok(analysis);
        }
        Ok(self.analyze(write, change, snapshot).await.0)
    }

    /// Whether the problems may refuse the write, by the cached label of its namespace.
    async fn may_refuse(&self, write: &Write, problems: &Problems) -> Result<bool, ApiError> {
        let mut cached = None;
        if problems.depend_on_strictness() {
            cached = self.namespaces.cached_label(&write.namespace, Strictness::LABEL).await?;
        }
        let strictness = Strictness::of_label(cached.as_deref(), &mut Faults::default());
        Ok(problems.may_refuse_in(strictness, write.field_validation == FieldValidation::Strict))
    }

    /// Returns the label that sets the namespace's strictness, if the problems depend on it. A write that only gets
    /// warnings relies on the cache, and a refusal rests on the current value.
    async fn strictness_label(&self, write: &Write, problems: &Problems) -> Result<Option<String>, ApiError> {
        if !problems.depend_on_strictness() {
            return Ok(None);
        }
        if !self.may_refuse(write, problems).await? {
            return self.namespaces.cached_label(&write.namespace, Strictness::LABEL).await;
        }
        self.namespaces.label(&write.namespace, Strictness::LABEL).await
    }

    /// Refuses a writer who lacks a right. Returns a condition for the commit if the answer holds only while the
    /// objects that were read from `snapshot` stay as they are.
    async fn require_rights(
        &self,
        write: &Write,
        change: Change<'_>,
        needs: &Result<Needs, Exhausted>,
        snapshot: &Snapshot,
    ) -> Result<Option<CommitCondition>, ApiError> {
        if needs.as_ref().is_ok_and(|needs| needs.list.is_empty() && !needs.can_race) {
            return Ok(None);
        }
        let reach = match change.kind() {
            CONFIGURATION => Some(change.namespace()),
            _ => mentions::reach(change.namespace(), snapshot),
        };
        // The check is boxed, so that the future of every write does not carry room for the SubjectAccessReviews that
        // few writes make.
        let allowed = Box::pin(RightsCheck::new(&self.authorizer, &write.user, change, reach).run(needs)).await?;
        if allowed == Allowed::Always {
            return Ok(None);
        }
        Ok(Some(CommitCondition {
            precondition: snapshot.precondition(),
            refresher: Some(Box::new(ReadSet::of(snapshot))),
        }))
    }

    /// Returns the warnings about what a valid write does to applications.
    async fn impact_warnings(
        &self,
        write: &Write,
        change: Change<'_>,
        conflict_candidates: &BTreeSet<String>,
        snapshot: &Snapshot,
    ) -> Warnings {
        let is_dependency = is_referred_to(change.kind());
        // A create of a name that is taken is about to fail, so it has no impact.
        let is_taken =
            change.old.is_none() && snapshot.find(change.kind(), change.namespace(), change.name()).is_some();
        if is_taken || !(is_dependency || change.kind() == CONFIGURATION) {
            return Warnings::new();
        }
        let mut read_access = ReadAccess::new(&self.authorizer, &write.user);
        let forecast = self.forecast(write, change, conflict_candidates, snapshot).await;
        let mut warnings = forecast_warnings::warnings(change, forecast, &mut read_access).await;
        if is_dependency {
            warnings.extend(self.broken_configurations(write, change, snapshot, &mut read_access).await);
            // The check is boxed, so that the future of every write does not carry room for it.
            warnings.extend(Box::pin(self.embedded_instance_warnings(write, change, snapshot, &mut read_access)).await);
        }
        warnings
    }
}

#[async_trait]
impl CrossObjectValidator for Checks {
    async fn check_optimistically(
        &self,
        write: &Write,
        old: Option<&Value>,
        new: &Value,
    ) -> Option<MarkerPrecondition> {
        let change = Change { old, new: Some(new) };
        // Definitions are written seldom, and finding their users is not quick.
        if !change.is_of_component() && ![CONFIGURATION, REVISION].contains(&change.kind()) {
            return None;
        }
        // A configuration's dry runs cost far more than the read that this would save.
        if change.kind() == CONFIGURATION && self.dry_runner.is_some() {
            return None;
        }
        let snapshot = self.inputs.optimistic_snapshot()?;
        let (analysis, _) = self.analyze(write, change, &snapshot).await;
        let embeds_instance = in_component::instance_of(new).is_some()
            || analysis.review.dry_runs.iter().any(|each| is_instance(each.object()));
        if embeds_instance || !analysis.review.problems.is_empty() {
            return None;
        }
        self.require_rights(write, change, &analysis.needs, &snapshot).await.ok()?;
        let impact =
            |kinds: &dyn Kinds| resolve::impact((old, Some(new)), &snapshot, kinds, &mut Budget::new(QUICK_BUDGET));
        if change.is_of_component() && !self.inputs.kinds.with(USUAL_KINDS_AGE, impact).await.is_empty() {
            return None;
        }
        let is_plain = change.kind() == REVISION
            || self.forecast(write, change, &analysis.conflict_candidates, &snapshot).await.is_empty();
        is_plain.then(|| snapshot.precondition())
    }

    async fn check(
        &self,
        write: &Write,
        old: Option<&Value>,
        object: &Value,
        faults: &mut Faults,
    ) -> Result<CheckResult, ApiError> {
        let change = Change { old, new: Some(object) };
        if !affects_pods(change.kind()) && !VELA_KINDS.contains(&change.kind()) {
            return Ok(CheckResult::default());
        }
        // The snapshot is the latest, so that it has any definition that another replica has acknowledged.
        let snapshot = self.inputs.snapshot(Freshness::Latest).await?.recording();
        let Analysis { mut review, needs, conflict_candidates } =
            self.analyze_with_current_kinds(write, change, &snapshot).await?;
        // The objects of a write that has faults of its own may be rendered from anything.
        if !faults.is_empty() {
            review.dry_runs.clear();
        }
        let problems = self.conclude(write, review, object).await;
        let label = self.strictness_label(write, &problems).await?;
        let strictness = Strictness::of_label(label.as_deref(), faults);
        problems.into_faults(strictness, faults);
        if !faults.is_empty() {
            return Ok(CheckResult::default());
        }
        let condition = self.require_rights(write, change, &needs, &snapshot).await?;
        let impact_warnings = self.impact_warnings(write, change, &conflict_candidates, &snapshot).await;
        Ok(CheckResult { condition, impact_warnings })
    }

    async fn authorize(
        &self,
        write: &Write,
        old: Option<&Value>,
        new: Option<&Value>,
    ) -> Result<Option<CommitCondition>, ApiError> {
        let change = Change { old, new };
        // A delete can give pods something only if references to the name then resolve to another object.
        if !(is_referred_to(change.kind()) || (new.is_some() && affects_pods(change.kind()))) {
            return Ok(None);
        }
        let snapshot = self.inputs.snapshot(Freshness::Latest).await?.recording();
        let (analysis, _) = self.analyze(write, change, &snapshot).await;
        self.require_rights(write, change, &analysis.needs, &snapshot).await
    }

    async fn authorize_status(&self, write: &Write, old: &Value, new: &Value) -> Result<(), ApiError> {
        workflow_values::authorize(&self.authorizer, &write.user, old, new).await
    }

    async fn delete_impact_warnings(&self, write: &Write, old: &Value, orphans: bool) -> Warnings {
        let change = Change { old: Some(old), new: None };
        let is_running = change.kind() == CONFIGURATION && forecast::is_running(old);
        if !is_running && !is_referred_to(change.kind()) && change.kind() != DEFINITION_REVISION {
            return Warnings::new();
        }
        // For a component or a definition, `authorize` has just brought the cache up to date.
        let Ok(snapshot) = self.inputs.snapshot(Freshness::Cached).await else { return Warnings::new() };
        if change.kind() == DEFINITION_REVISION {
            let mut read_access = ReadAccess::new(&self.authorizer, &write.user);
            return self.broken_configurations(write, change, &snapshot, &mut read_access).await;
        }
        if !is_running {
            return self.impact_warnings(write, change, &BTreeSet::new(), &snapshot).await;
        }
        let forecast = self.forecast_deletion(write, old, orphans, &snapshot).await;
        forecast_warnings::warnings(change, forecast, &mut ReadAccess::new(&self.authorizer, &write.user)).await
    }
}
