//! The bound on the work of checking.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::hint::{MAX_CANDIDATES, MAX_COMPARED_BYTES};

/// Of text that is compared, hashed or counted.
const BYTES_PER_STEP: usize = 64;
const STEPS_PER_CLOCK_READING: u64 = 4096;
const EDIT_DISTANCE_CELLS_PER_STEP: usize = 16;

/// A step is roughly 50 to 100 ns of work in a release build.
#[derive(Debug)]
pub struct Budget {
    steps: u64,
    deadline: Option<Instant>,
    /// The addresses of the compiled patterns that are paid for. Each budget pays once, even for one
    /// that was compiled before, so that a verdict does not depend on earlier requests.
    pub(crate) patterns: HashSet<usize>,
}

/// The budget ran out, or the schema nests too deeply to follow.
#[derive(Debug)]
pub struct Exhausted;

impl Budget {
    pub fn new(steps: u64) -> Self {
        Budget { steps, deadline: None, patterns: HashSet::new() }
    }

    /// Only for work that gives no verdict, since a verdict must not depend on the load.
    pub fn within(self, time: Duration) -> Self {
        Budget { deadline: Instant::now().checked_add(time), ..self }
    }

    /// A failure leaves nothing to spend.
    pub fn spend(&mut self, steps: u64) -> Result<(), Exhausted> {
        let is_late = |left: &u64| {
            left / STEPS_PER_CLOCK_READING != self.steps / STEPS_PER_CLOCK_READING
                && self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
        };
        let left = self.steps.checked_sub(steps).filter(|left| !is_late(left));
        self.steps = left.unwrap_or(0);
        left.map(drop).ok_or(Exhausted)
    }

    /// Fails as `spend` would, but otherwise takes nothing.
    pub fn demand(&mut self, steps: u64) -> Result<(), Exhausted> {
        self.spend(steps).map(|()| self.steps += steps)
    }

    pub fn left(&self) -> u64 {
        self.steps
    }

    /// Lets `work` spend at most `steps`. Gives `None` if it needs more, and fails if less was left.
    pub fn capped<T>(
        &mut self,
        steps: u64,
        work: impl FnOnce(&mut Self) -> Result<T, Exhausted>,
    ) -> Result<Option<T>, Exhausted> {
        let held_back = self.steps.saturating_sub(steps);
        self.steps -= held_back;
        let outcome = work(self);
        self.steps += held_back;
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.steps = 0;
        }
        if self.steps == 0 { outcome.map(Some) } else { Ok(outcome.ok()) }
    }

    pub(crate) fn spend_on(&mut self, things: usize) -> Result<(), Exhausted> {
        self.spend(things as u64)
    }

    pub(crate) fn spend_on_bytes(&mut self, bytes: usize) -> Result<(), Exhausted> {
        self.spend_on(1 + bytes / BYTES_PER_STEP)
    }

    /// Pays for gathering `candidates` names and finding the one nearest to `given`.
    pub fn spend_on_hint(&mut self, given: &str, candidates: usize) -> Result<(), Exhausted> {
        let comparison = 4 + given.len().min(MAX_COMPARED_BYTES).pow(2) / EDIT_DISTANCE_CELLS_PER_STEP;
        self.spend_on(candidates + candidates.min(MAX_CANDIDATES) * comparison)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_ends_only_the_work_under_it() {
        let mut budget = Budget::new(100);
        assert!(matches!(budget.capped(30, |budget| budget.spend(31)), Ok(None)));
        assert!(matches!(budget.capped(30, |budget| budget.spend(20)), Ok(Some(()))));
        assert!(budget.capped(60, |budget| budget.spend(51)).is_err());
    }

    #[test]
    fn a_deadline_ends_the_work_before_the_steps_do() {
        let mut budget = Budget::new(u64::MAX).within(Duration::ZERO);
        assert!((0..=STEPS_PER_CLOCK_READING).any(|_| budget.spend(1).is_err()));
    }
}
