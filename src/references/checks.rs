//! Holding a write to what is installed.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::{References, Snapshot};
use crate::admission::Namespaces;
use crate::machinery::field::Faults;
use crate::machinery::json_schema::Budget;
use crate::machinery::kinds::Kinds;
use crate::machinery::status::ApiError;
use crate::oam::resolve::{self, COMPONENT_KINDS, CONFIGURATION, Problems, Role, Strictness, VELA_KINDS, kind_of};
use crate::registry::{Relations, Warnings, Write};
use crate::server::authz::Authorizer;
use crate::storage::{Freshness, Premise};

/// How old our copy of the cluster's kinds may be when it finds nothing wrong.
pub(super) const USUAL_KINDS_AGE: Duration = Duration::from_secs(10);
/// The work that may hold up an async thread: a few milliseconds.
pub(super) const QUICK_BUDGET: u64 = 200_000;
/// A configuration with more would probably use that up, and have to start over.
const MAX_QUICK_INSTANCES: usize = 5;

pub struct Checks {
    pub(super) references: Arc<References>,
    pub(super) authorizer: Arc<Authorizer>,
    namespaces: Arc<dyn Namespaces>,
}

impl Checks {
    pub fn new(references: Arc<References>, namespaces: Arc<dyn Namespaces>, authorizer: Arc<Authorizer>) -> Self {
        Checks { references, authorizer, namespaces }
    }
}

/// Whether configurations may refer to objects of this kind by name.
pub(super) fn is_referred_to(kind: &str) -> bool {
    COMPONENT_KINDS.contains(&kind) || Role::all_kinds().any(|(_, defining)| defining == kind)
}

impl Checks {
    /// The problems, and whether the cluster's kinds had a part in finding them.
    async fn review(
        &self,
        write: &Write,
        (old, object): (Option<&Value>, &Value),
        snapshot: &Snapshot,
        max_age: Duration,
    ) -> (Problems, bool) {
        let kinds = &self.references.kinds;
        let instances = object.pointer("/spec/components").and_then(Value::as_array).map_or(0, Vec::len);
        let quick =
            |kinds: &dyn Kinds| resolve::try_review(object, old, snapshot, kinds, &mut Budget::new(QUICK_BUDGET));
        if instances <= MAX_QUICK_INSTANCES
            && let (Ok(problems), rests_on_cluster) = kinds.consult(max_age, quick).await
        {
            return (problems, rests_on_cluster);
        }
        write.allowance.take_turn().await;
        kinds.consult(max_age, |kinds| block_in_place(|| resolve::review(object, old, snapshot, kinds))).await
    }
}

#[async_trait]
impl Relations for Checks {
    async fn presume(&self, write: &Write, old: Option<&Value>, new: &Value) -> Option<Premise> {
        // Definitions are written seldom, and finding their users is not quick.
        let is_component = COMPONENT_KINDS.contains(&kind_of(new));
        let snapshot =
            (is_component || kind_of(new) == CONFIGURATION).then(|| self.references.presumed_snapshot())??;
        let impact =
            |kinds: &dyn Kinds| resolve::impact((old, Some(new)), &snapshot, kinds, &mut Budget::new(QUICK_BUDGET));
        let is_plain = self.review(write, (old, new), &snapshot, USUAL_KINDS_AGE).await.0.is_empty()
            && (!is_component || self.references.kinds.with(USUAL_KINDS_AGE, impact).await.is_nothing());
        is_plain.then(|| snapshot.premise())
    }

    async fn check(
        &self,
        write: &Write,
        old: Option<&Value>,
        object: &Value,
        faults: &mut Faults,
    ) -> Result<(), ApiError> {
        let kind = kind_of(object);
        if kind != CONFIGURATION && !VELA_KINDS.contains(&kind) && !is_referred_to(kind) {
            return Ok(());
        }
        let began = Instant::now();
        // A definition that another replica has acknowledged must count.
        let snapshot = self.references.snapshot(Freshness::Latest).await?;
        let review_with = |max_age| self.review(write, (old, object), &snapshot, max_age);
        let (mut problems, rests_on_cluster) = review_with(USUAL_KINDS_AGE).await;
        if rests_on_cluster && !problems.is_empty() {
            // A CRD may have been installed or upgraded a moment ago.
            (problems, _) = review_with(began.elapsed()).await;
        }
        let label = match problems.depend_on_strictness() {
            true => self.namespaces.label(&write.namespace, Strictness::LABEL).await?,
            false => None,
        };
        problems.settle(Strictness::of_label(label.as_deref(), faults), faults);
        Ok(())
    }

    async fn consequences(&self, write: &Write, old: Option<&Value>, new: Option<&Value>) -> Warnings {
        self.broken_configurations(write, old, new).await.unwrap_or_default()
    }
}
