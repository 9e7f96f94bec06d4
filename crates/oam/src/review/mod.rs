//! Reviews a write of any kind against the other objects. An Application is also judged by the objects that it renders to.

mod application;
mod objects;
mod ratchet;
#[cfg(test)]
mod tests;

use machinery::budget::{Budget, Exhausted};
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use crate::render::application::ClusterVersion;
use crate::resolve::{self, APPLICATION, FULL_BUDGET, Library, Problems, SLOW_WORK_STEPS};

/// What an object is reviewed against.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub library: &'a dyn Library,
    pub kinds: &'a dyn Kinds,
    pub version: &'a ClusterVersion,
}

/// Returns the problems of an object. `old` is the object that it replaces.
pub fn review(object: &Value, old: Option<&Value>, cluster: Cluster<'_>) -> Problems {
    try_review(object, old, cluster, &mut Budget::new(FULL_BUDGET)).unwrap_or_else(resolve::too_much_work)
}

/// Does what [`review`] does, but fails if `budget` runs out. Templates have a budget of their own, and running out of
/// that is only a warning.
pub fn try_review(
    object: &Value,
    old: Option<&Value>,
    cluster: Cluster<'_>,
    budget: &mut Budget,
) -> Result<Problems, Exhausted> {
    let problems = all_problems(object, old, cluster, budget)?;
    excuse_stored_problems(problems, object, old, cluster, budget)
}

/// Turns those of an object's problems into warnings that `old` has too, and for which an update is not refused.
pub fn excuse_stored_problems(
    problems: Problems,
    object: &Value,
    old: Option<&Value>,
    cluster: Cluster<'_>,
    budget: &mut Budget,
) -> Result<Problems, Exhausted> {
    let Some(old) = old.filter(|_| ratchet::may_excuse(&problems, object)) else { return Ok(problems) };
    budget.demand(SLOW_WORK_STEPS)?;
    let earlier = all_problems(old, None, cluster, &mut Budget::new(FULL_BUDGET)).unwrap_or_default();
    Ok(ratchet::excuse_earlier((problems, object), (&earlier, old)))
}

fn all_problems(
    object: &Value,
    old: Option<&Value>,
    cluster: Cluster<'_>,
    budget: &mut Budget,
) -> Result<Problems, Exhausted> {
    let is_unchanged = || old.is_some_and(|old| resolve::have_the_same_spec(old, object));
    if kind_of(object) != APPLICATION || metadata::is_deleting(object) || is_unchanged() {
        return resolve::try_review(object, old, cluster.library, cluster.kinds, budget);
    }
    budget.demand(SLOW_WORK_STEPS)?;
    let of_declarations = resolve::try_review(object, old, cluster.library, cluster.kinds, budget)?;
    Ok(application::review(object, of_declarations, cluster))
}
