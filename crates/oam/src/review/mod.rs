//! Reviews a write of any kind against the other objects. An Application or a configuration is also judged by the objects
//! that it renders to.

mod application;
mod configuration;
mod dry_run;
mod immutable;
mod list_keys;
mod node_ports;
mod objects;
mod output;
mod ratchet;
mod template_objects;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::field::Place;
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

pub use self::dry_run::{Answer, Cause, DryRun, Verdict};
use self::output::Output;
use crate::configuration::in_storage_version;
use crate::render::application::ClusterVersion;
use crate::resolve::{
    self, APPLICATION, CONFIGURATION, FULL_BUDGET, Library, Problem, Problems, ResolvedConfiguration, SLOW_WORK_STEPS,
};

/// The cluster is asked about at most this many new or changed objects for one write.
const MAX_DRY_RUNS: usize = 256;
/// Each check traces at most this many faults to where they were written, because tracing one searches a whole component.
const MAX_LOCATED: usize = 50;

/// What an object is reviewed against.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub library: &'a dyn Library,
    pub kinds: &'a dyn Kinds,
    pub version: &'a ClusterVersion,
}

/// What is known of a write before the cluster has judged its objects.
#[derive(Default)]
pub struct Review {
    pub problems: Problems,
    /// The rendered objects that the cluster could judge.
    pub dry_runs: Vec<DryRun>,
    /// What a configuration resolves to, so that later checks need not resolve it again.
    pub resolved: Option<ResolvedConfiguration>,
}

/// What one version of an object shows, whatever it replaces.
#[derive(Default)]
struct Findings {
    problems: Problems,
    outputs: Vec<Output>,
    resolved: Option<ResolvedConfiguration>,
}

/// Reviews an object. `old` is the object that it replaces.
pub fn review(object: &Value, old: Option<&Value>, cluster: Cluster<'_>) -> Review {
    try_review(object, old, cluster, &mut Budget::new(FULL_BUDGET))
        .unwrap_or_else(|exhausted| Review { problems: resolve::too_much_work(exhausted), ..Review::default() })
}

/// Does what [`review`] does, but fails if `budget` runs out. Templates have a budget of their own, and running out of
/// that is only a warning.
pub fn try_review(
    object: &Value,
    old: Option<&Value>,
    cluster: Cluster<'_>,
    budget: &mut Budget,
) -> Result<Review, Exhausted> {
    let is_quick = budget.left() < SLOW_WORK_STEPS;
    let Findings { mut problems, outputs, resolved } = findings(object, old, cluster, budget)?;
    let mut earlier = Findings::default();
    if let Some(old) = old.filter(|_| !outputs.is_empty() || ratchet::may_excuse(&problems)) {
        // A stored object that takes too much work must not keep its smaller successor from being written.
        earlier = match is_quick {
            true => findings(old, None, cluster, budget)?,
            false => findings(old, None, cluster, &mut Budget::new(FULL_BUDGET)).unwrap_or_default(),
        };
        problems = ratchet::excuse_earlier((problems, object), (&earlier.problems, old));
    }
    let mut review = Review { problems, dry_runs: Vec::new(), resolved };
    review.compare(outputs, earlier.outputs, object, old);
    Ok(review)
}

fn findings(
    object: &Value,
    old: Option<&Value>,
    cluster: Cluster<'_>,
    budget: &mut Budget,
) -> Result<Findings, Exhausted> {
    if kind_of(object) == CONFIGURATION {
        return configuration::review(object, cluster, budget);
    }
    let is_unchanged = || old.is_some_and(|old| resolve::have_the_same_spec(old, object));
    if kind_of(object) != APPLICATION || metadata::is_deleting(object) || is_unchanged() {
        let problems = resolve::try_review(object, old, cluster.library, cluster.kinds, budget)?;
        return Ok(Findings { problems, ..Findings::default() });
    }
    budget.demand(SLOW_WORK_STEPS)?;
    let of_declarations = resolve::try_review(object, old, cluster.library, cluster.kinds, budget)?;
    Ok(application::review(object, of_declarations, cluster))
}

impl Review {
    /// Pairs each rendered object with its earlier form, checks the change, and notes what the cluster could judge.
    fn compare(&mut self, outputs: Vec<Output>, earlier: Vec<Output>, object: &Value, old: Option<&Value>) {
        if outputs.is_empty() {
            return;
        }
        let object = in_storage_version(object);
        let old = old.map(in_storage_version);
        let stored = old.as_deref().map(immutable::Stored::of);
        // Several steps of a workflow may each make their own form of one object.
        let unchanged: HashSet<&Value> = earlier.iter().map(|output| &output.value).collect();
        let are_changed = Vec::from_iter(outputs.iter().map(|output| !unchanged.contains(&output.value)));
        let earlier: HashMap<_, _> = earlier.into_iter().map(|output| (output.key(), Arc::new(output))).collect();

        let mut found = Vec::new();
        let mut changed = 0;
        for (output, is_changed) in outputs.into_iter().zip(are_changed) {
            let earlier = earlier.get(&output.key()).filter(|_| is_changed);
            if is_changed && found.len() < MAX_LOCATED {
                found.extend(node_ports::unusual(&output, &object));
                if let Some((earlier, stored)) = earlier.zip(stored.as_ref()) {
                    found.extend(immutable::check(&output, earlier, &object, stored));
                }
            }
            let Some(plural) = output.plural.clone() else { continue };
            changed += usize::from(is_changed);
            if !is_changed || changed <= MAX_DRY_RUNS {
                self.dry_runs.push(DryRun { plural, is_changed, earlier: earlier.cloned(), output });
            }
        }
        if changed > MAX_DRY_RUNS {
            let why = format_args!("the cluster is asked about only the first {MAX_DRY_RUNS} new or changed objects");
            found.push(Problem::warning(&Place::of("spec"), why));
        }
        self.problems.extend(found);
    }

    /// Returns all problems of `object`, given the cluster's answer to each of [`Self::dry_runs`].
    pub fn conclude(mut self, object: &Value, answers: &[Answer]) -> Problems {
        self.problems.extend(dry_run::problems(&self.dry_runs, answers, object));
        self.problems
    }
}
