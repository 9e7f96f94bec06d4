//! All that can be found out about a write from one snapshot, without rendering and without asking about rights.

use std::collections::BTreeSet;

use machinery::budget::{Budget, Exhausted};
use machinery::kinds::Kinds;
use oam::effects::rights::{self, Needs};
use oam::effects::{Change, name_conflicts};
use oam::resolve::{self, CONFIGURATION, FULL_BUDGET, Problems, ResolvedConfiguration};

use super::Snapshot;

/// Finding the needs takes the state before the write as well as the one after, and may take many configurations.
const RIGHTS_BUDGET: u64 = 3 * FULL_BUDGET;

pub struct Review {
    pub problems: Problems,
    pub needs: Result<Needs, Exhausted>,
    /// For a configuration, the others that may render one of its objects.
    pub rivals: BTreeSet<String>,
}

impl Review {
    /// Returns `None` if `steps` are too few.
    pub fn quick(change: Change<'_>, snapshot: &Snapshot, kinds: &dyn Kinds, steps: u64) -> Option<Self> {
        let resolved = resolve_subject(change, snapshot, kinds, &mut Budget::new(steps)).ok()?;
        let review = Review::complete(change, resolved, snapshot, kinds, steps);
        review.needs.is_ok().then_some(review)
    }

    /// This may take seconds, so it is not for an async thread.
    pub fn full(change: Change<'_>, snapshot: &Snapshot, kinds: &dyn Kinds) -> Self {
        match resolve_subject(change, snapshot, kinds, &mut Budget::new(FULL_BUDGET)) {
            Ok(resolved) => Review::complete(change, resolved, snapshot, kinds, RIGHTS_BUDGET),
            Err(exhausted) => {
                Review { problems: resolve::too_much_work(exhausted), needs: Err(Exhausted), rivals: BTreeSet::new() }
            }
        }
    }

    fn complete(
        change: Change<'_>,
        (resolved, problems): (Option<ResolvedConfiguration>, Problems),
        snapshot: &Snapshot,
        kinds: &dyn Kinds,
        steps: u64,
    ) -> Self {
        let budget = &mut Budget::new(steps);
        let Some((new, resolved)) = change.new.zip(resolved) else {
            return Review {
                problems,
                needs: rights::of_dependency(change, snapshot, kinds, budget),
                rivals: BTreeSet::new(),
            };
        };
        Review {
            problems,
            needs: rights::of_configuration((change.old, new), &resolved, snapshot, kinds, budget),
            rivals: name_conflicts::rivals(new, &resolved, snapshot, snapshot),
        }
    }
}

/// The problems of what is written. A configuration also gives what it resolves to, so that it is resolved only once.
fn resolve_subject(
    change: Change<'_>,
    snapshot: &Snapshot,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<(Option<ResolvedConfiguration>, Problems), Exhausted> {
    let Some(new) = change.new else { return Ok((None, Problems::default())) };
    if change.kind() != CONFIGURATION {
        return Ok((None, resolve::try_review(new, change.old, snapshot, kinds, budget)?));
    }
    let (resolved, problems) = resolve::resolve(new, snapshot, kinds, budget)?;
    Ok((Some(resolved), problems))
}
