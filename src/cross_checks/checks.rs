//! Holding a write to what is installed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use apiserver::admission::Namespaces;
use apiserver::registry::{Basis, Clearance, CrossObjectValidator, Warnings, Write};
use apiserver::server::authz::Authorizer;
use apiserver::storage::{Freshness, MarkerPrecondition};
use async_trait::async_trait;
use machinery::budget::{Budget, Exhausted};
use machinery::field::Faults;
use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::status::ApiError;
use oam::effects::rights::Needs;
use oam::effects::{Change, forecast};
use oam::history::REVISION;
use oam::resolve::{self, COMPONENT_KINDS, CONFIGURATION, Role, Strictness, VELA_KINDS, mentions};
use serde_json::Value;
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::readers::Readers;
use super::reads::Reads;
use super::review::Review;
use super::rights::{Inquiry, Order};
use super::{References, Snapshot, outlooks};

/// How old our copy of the cluster's kinds may be when it finds nothing wrong.
pub(super) const USUAL_KINDS_AGE: Duration = Duration::from_secs(10);
/// The work that may hold up an async thread: a few milliseconds.
pub(super) const QUICK_BUDGET: u64 = 200_000;
/// A configuration with more would probably use that up, and have to start over.
const MAX_QUICK_INSTANCES: usize = 5;

pub struct Checks {
    pub(super) references: Arc<References>,
    authorizer: Arc<Authorizer>,
    namespaces: Arc<dyn Namespaces>,
}

impl Checks {
    pub fn new(references: Arc<References>, namespaces: Arc<dyn Namespaces>, authorizer: Arc<Authorizer>) -> Self {
        Checks { references, authorizer, namespaces }
    }
}

/// Whether configurations may refer to objects of this kind by name.
fn is_referred_to(kind: &str) -> bool {
    COMPONENT_KINDS.contains(&kind) || Role::all_kinds().any(|(_, defining)| defining == kind)
}

/// Whether objects of this kind have a say in what a configuration's pods get.
fn shapes_pods(kind: &str) -> bool {
    kind == CONFIGURATION || kind == REVISION || is_referred_to(kind)
}

impl Checks {
    /// Runs long work in the user's turn, off the async threads.
    pub(super) async fn in_turn<T>(&self, write: &Write, work: impl Fn(&dyn Kinds) -> T + Sync) -> T {
        write.allowance.acquire_cpu_permit().await;
        self.references.kinds.with(USUAL_KINDS_AGE, |kinds| block_in_place(|| work(kinds))).await
    }

    /// Also says whether the cluster's kinds had a part in the review.
    async fn review(
        &self,
        write: &Write,
        change: Change<'_>,
        snapshot: &Snapshot,
        max_age: Duration,
    ) -> (Review, bool) {
        let kinds = &self.references.kinds;
        let instances = items(change.subject(), "/spec/components").len();
        let quick = |kinds: &dyn Kinds| Review::quick(change, snapshot, kinds, QUICK_BUDGET);
        if instances <= MAX_QUICK_INSTANCES
            && let (Some(review), rests_on_cluster) = kinds.consult(max_age, quick).await
        {
            return (review, rests_on_cluster);
        }
        write.allowance.acquire_cpu_permit().await;
        kinds.consult(max_age, |kinds| block_in_place(|| Review::full(change, snapshot, kinds))).await
    }

    /// Refuses a writer who lacks a right. Gives a basis if the verdict holds only for what this snapshot has answered.
    async fn require_rights(
        &self,
        write: &Write,
        change: Change<'_>,
        needs: &Result<Needs, Exhausted>,
        snapshot: &Snapshot,
    ) -> Result<Option<Basis>, ApiError> {
        if needs.as_ref().is_ok_and(|needs| needs.list.is_empty() && !needs.can_race) {
            return Ok(None);
        }
        let reach = match change.kind() {
            CONFIGURATION => Some(change.namespace()),
            _ => mentions::reach(change.namespace(), snapshot),
        };
        // Boxed, or every write's future would carry room for reviews that few of them make.
        let order = Box::pin(Inquiry::new(&self.authorizer, &write.user, change, reach).settle(needs)).await?;
        if order == Order::Free {
            return Ok(None);
        }
        Ok(Some(Basis { premise: snapshot.premise(), renewal: Some(Box::new(Reads::of(snapshot))) }))
    }

    /// The warnings of what a valid write does to applications.
    async fn consequences(
        &self,
        write: &Write,
        change: Change<'_>,
        rivals: &BTreeSet<String>,
        snapshot: &Snapshot,
    ) -> Warnings {
        let is_dependency = is_referred_to(change.kind());
        // Such a create is about to fail.
        let is_taken =
            change.old.is_none() && snapshot.find(change.kind(), change.namespace(), change.name()).is_some();
        if is_taken || !(is_dependency || change.kind() == CONFIGURATION) {
            return Warnings::new();
        }
        let mut readers = Readers::new(&self.authorizer, &write.user);
        let forecast = self.forecast(write, change, rivals, snapshot).await;
        let mut warnings = outlooks::warnings(change, forecast, &mut readers).await;
        if is_dependency {
            warnings.extend(self.broken_configurations(write, change, snapshot, &mut readers).await);
        }
        warnings
    }
}

#[async_trait]
impl CrossObjectValidator for Checks {
    async fn presume(&self, write: &Write, old: Option<&Value>, new: &Value) -> Option<MarkerPrecondition> {
        let change = Change { old, new: Some(new) };
        // Definitions are written seldom, and finding their users is not quick.
        if !change.is_of_component() && ![CONFIGURATION, REVISION].contains(&change.kind()) {
            return None;
        }
        let snapshot = self.references.presumed_snapshot()?;
        let (review, _) = self.review(write, change, &snapshot, USUAL_KINDS_AGE).await;
        if !review.problems.is_empty() {
            return None;
        }
        self.require_rights(write, change, &review.needs, &snapshot).await.ok()?;
        let impact =
            |kinds: &dyn Kinds| resolve::impact((old, Some(new)), &snapshot, kinds, &mut Budget::new(QUICK_BUDGET));
        if change.is_of_component() && !self.references.kinds.with(USUAL_KINDS_AGE, impact).await.is_nothing() {
            return None;
        }
        let is_plain =
            change.kind() == REVISION || self.forecast(write, change, &review.rivals, &snapshot).await.is_empty();
        is_plain.then(|| snapshot.premise())
    }

    async fn check(
        &self,
        write: &Write,
        old: Option<&Value>,
        object: &Value,
        faults: &mut Faults,
    ) -> Result<Clearance, ApiError> {
        let change = Change { old, new: Some(object) };
        if !shapes_pods(change.kind()) && !VELA_KINDS.contains(&change.kind()) {
            return Ok(Clearance::default());
        }
        let began = Instant::now();
        // A definition that another replica has acknowledged must count.
        let snapshot = self.references.snapshot(Freshness::Latest).await?.recording();
        let (mut review, rests_on_cluster) = self.review(write, change, &snapshot, USUAL_KINDS_AGE).await;
        if rests_on_cluster && !review.problems.is_empty() {
            // A CRD may have been installed or upgraded a moment ago.
            (review, _) = self.review(write, change, &snapshot, began.elapsed()).await;
        }
        let Review { problems, needs, rivals } = review;
        let label = match problems.depend_on_strictness() {
            true => self.namespaces.label(&write.namespace, Strictness::LABEL).await?,
            false => None,
        };
        problems.settle(Strictness::of_label(label.as_deref(), faults), faults);
        if !faults.is_empty() {
            return Ok(Clearance::default());
        }
        let basis = self.require_rights(write, change, &needs, &snapshot).await?;
        Ok(Clearance { basis, consequences: self.consequences(write, change, &rivals, &snapshot).await })
    }

    async fn authorize(
        &self,
        write: &Write,
        old: Option<&Value>,
        new: Option<&Value>,
    ) -> Result<Option<Basis>, ApiError> {
        let change = Change { old, new };
        // Of all deletes, only that of something with a namesake can give pods anything.
        if !(is_referred_to(change.kind()) || (new.is_some() && shapes_pods(change.kind()))) {
            return Ok(None);
        }
        let snapshot = self.references.snapshot(Freshness::Latest).await?.recording();
        let (review, _) = self.review(write, change, &snapshot, USUAL_KINDS_AGE).await;
        self.require_rights(write, change, &review.needs, &snapshot).await
    }

    async fn consequences_of_delete(&self, write: &Write, old: &Value, orphans: bool) -> Warnings {
        let change = Change { old: Some(old), new: None };
        let is_running = change.kind() == CONFIGURATION && forecast::is_running(old);
        if !is_running && !is_referred_to(change.kind()) {
            return Warnings::new();
        }
        // For a component or a definition, `authorize` has just brought the cache up to date.
        let Ok(snapshot) = self.references.snapshot(Freshness::Cached).await else { return Warnings::new() };
        if !is_running {
            return self.consequences(write, change, &BTreeSet::new(), &snapshot).await;
        }
        let forecast = self.forecast_deletion(write, old, orphans, &snapshot).await;
        outlooks::warnings(change, forecast, &mut Readers::new(&self.authorizer, &write.user)).await
    }
}
