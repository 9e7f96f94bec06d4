//! Finds a write's problems and the rights that it needs, from one snapshot. It does not ask the cluster about rights.

use std::collections::BTreeSet;

use machinery::budget::{Budget, Exhausted};
use machinery::kinds::Kinds;
use oam::effects::rights::{self, Needs};
use oam::effects::{Change, name_conflicts};
use oam::render::application::ClusterVersion;
use oam::resolve::{self, FULL_BUDGET};
use oam::review::{self, Cluster, Review};

use super::Snapshot;

/// Finding the needed rights has a larger budget, because it resolves the states before and after the write, and may do
/// so for many configurations.
const RIGHTS_BUDGET: u64 = 3 * FULL_BUDGET;

pub struct Analysis {
    pub review: Review,
    pub needs: Result<Needs, Exhausted>,
    /// The other configurations that may render one of the written configuration's objects.
    pub conflict_candidates: BTreeSet<String>,
}

impl Analysis {
    /// Analyzes a write within `steps`, or returns `None` if they are too few.
    pub fn quick(change: Change<'_>, snapshot: &Snapshot, kinds: &dyn Kinds, steps: u64) -> Option<Self> {
        // No template is evaluated within so few steps, so the version does not matter.
        let version = ClusterVersion::default();
        let review =
            review_subject(change, Cluster { library: snapshot, kinds, version: &version }, &mut Budget::new(steps))
                .ok()?;
        let analysis = Analysis::complete(change, review, snapshot, kinds, steps);
        analysis.needs.is_ok().then_some(analysis)
    }

    /// Analyzes a write with the full budget. This may take seconds, so it must not run on an async thread.
    pub fn full(change: Change<'_>, snapshot: &Snapshot, kinds: &dyn Kinds, version: &ClusterVersion) -> Self {
        match review_subject(change, Cluster { library: snapshot, kinds, version }, &mut Budget::new(FULL_BUDGET)) {
            Ok(review) => Analysis::complete(change, review, snapshot, kinds, RIGHTS_BUDGET),
            Err(exhausted) => Analysis {
                review: Review { problems: resolve::too_much_work(exhausted), ..Review::default() },
                needs: Err(Exhausted),
                conflict_candidates: BTreeSet::new(),
            },
        }
    }

    fn complete(change: Change<'_>, mut review: Review, snapshot: &Snapshot, kinds: &dyn Kinds, steps: u64) -> Self {
        let budget = &mut Budget::new(steps);
        let Some((new, resolved)) = change.new.zip(review.resolved.take()) else {
            return Analysis {
                review,
                needs: rights::of_dependency(change, snapshot, kinds, budget),
                conflict_candidates: BTreeSet::new(),
            };
        };
        Analysis {
            review,
            needs: rights::of_configuration((change.old, new), &resolved, snapshot, kinds, budget),
            conflict_candidates: name_conflicts::conflict_candidates(new, &resolved, snapshot, snapshot),
        }
    }
}

fn review_subject(change: Change<'_>, cluster: Cluster<'_>, budget: &mut Budget) -> Result<Review, Exhausted> {
    let Some(new) = change.new else { return Ok(Review::default()) };
    review::try_review(new, change.old, cluster, budget)
}
