//! Lets a definition's `healthPolicy` and `customStatus` decide the status of the objects that have been applied.

use std::sync::Arc;

use machinery::budget::Budget;
use machinery::metadata;
use oam::render::{Instance, Judgement, Part, Reference, health};
use oam::status::State;
use serde_json::Value;
use tokio::task::block_in_place;

use super::Reconcile;
use crate::applier::ObjectStatus;
use crate::client::Kind;

impl Reconcile<'_> {
    /// Replaces the statuses of the part's objects that its rules judge. Returns the verdict instead if the part has none
    /// of them, as a trait that only patches its workload does.
    pub(super) fn apply_health_rules(
        &self,
        instance: Option<&Instance>,
        part: &Part,
        has_private_values: bool,
        statuses: &mut [(Reference, ObjectStatus)],
        budget: &mut Budget,
    ) -> Option<ObjectStatus> {
        let rules = part.health_rules.as_ref()?;
        let is_judged = |object: &Reference| rules.objects.iter().any(|(_, judged)| judged == object);
        if statuses.iter().any(|(_, status)| !status.is_applied()) {
            return None;
        }
        let live: Option<Vec<_>> = rules.objects.iter().map(|(_, object)| self.own_live_object(object)).collect();
        let is_current = |object: &Arc<Value>| health::is_status_current(object) && !metadata::is_deleting(object);
        let judgement = match live {
            Some(live) if live.iter().all(is_current) => block_in_place(|| rules.judge(&live, budget)),
            // A verdict on an earlier generation must not make a change look ready.
            _ => rules.without_current_status(),
        };
        // What the rules say may quote any object that they see.
        let mut parts = instance.into_iter().flat_map(Instance::parts);
        let may_quote = !has_private_values && !parts.any(|other| hides_any(other, &is_judged));

        let mut own = statuses.iter_mut().filter(|(object, _)| is_judged(object)).peekable();
        if own.peek().is_none() {
            return Some(judged_status(&judgement, ObjectStatus::ready(), may_quote));
        }
        for (_, status) in own {
            *status = judged_status(&judgement, status.clone(), may_quote);
        }
        None
    }

    /// Returns a live object of the configuration. A Job that is gone is represented by its recorded result.
    pub(super) fn own_live_object(&self, object: &Reference) -> Option<Arc<Value>> {
        match self.applier.cached(object) {
            Some(live) => self.owner.owns_or_retains(&live).then_some(live),
            None if Kind::JOB.is_kind_of(object) => self.applier.jobs.finished(&object.name).map(Arc::new),
            None => None,
        }
    }
}

/// Whether the part has one of these objects without a grant.
fn hides_any(part: &Part, is_judged: &impl Fn(&Reference) -> bool) -> bool {
    part.objects.iter().map(Reference::to).any(|object| is_judged(&object) && !part.grants(&object))
}

/// `usual` is the status that the object has without any rule.
fn judged_status(judgement: &Judgement, usual: ObjectStatus, may_quote: bool) -> ObjectStatus {
    let status = judgement.health.clone().map(|health| ObjectStatus::of_health(health, may_quote));
    match (status, judgement.message.as_ref().filter(|_| may_quote)) {
        (Some(status), _) if status.state != State::Ready => status,
        (status, Some(message)) => ObjectStatus::new(status.unwrap_or(usual).state, message),
        (status, None) => status.unwrap_or(usual),
    }
}
