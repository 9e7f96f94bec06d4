//! The limits on work that untrusted input causes: steps, bytes, a deadline and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::hint::{MAX_CANDIDATES, MAX_COMPARED_BYTES};
use crate::regex::PaidPatterns;

/// One step pays for comparing, hashing or copying this many bytes.
pub const BYTES_PER_STEP: usize = 64;
/// The deadline and the cancellation are checked once in this many steps, since reading the clock is slow.
const STEPS_PER_CLOCK_READING: u64 = 4096;
const EDIT_DISTANCE_CELLS_PER_STEP: usize = 16;

/// What a piece of work may still spend. A step is roughly 50 to 100 ns of work in a release build.
#[derive(Debug)]
pub struct Budget {
    steps: u64,
    bytes: usize,
    deadline: Option<Instant>,
    cancellation: Option<Cancellation>,
    exceeded: Option<Limit>,
    pub(crate) patterns: PaidPatterns,
}

/// The budget ran out, or the input nests too deeply to follow. [`Budget::exceeded`] tells which limit was reached.
#[derive(Debug)]
pub struct Exhausted;

/// The limit that ended a piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Steps,
    Bytes,
    Deadline,
    Cancelled,
}

/// Tells work on another thread that nobody waits for its result any more.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Asks the work to stop. It does so when its budget next checks for cancellation.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Returns a guard that cancels the work when it is dropped, as happens when a request's client leaves.
    pub fn cancel_on_drop(&self) -> CancelOnDrop {
        CancelOnDrop(self.clone())
    }

    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A guard that cancels work when it is dropped.
#[must_use]
pub struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Budget {
    /// Makes a budget that limits only steps.
    pub fn new(steps: u64) -> Self {
        let patterns = PaidPatterns::default();
        Budget { steps, bytes: usize::MAX, deadline: None, cancellation: None, exceeded: None, patterns }
    }

    /// Limits the sum of all allocations, whether or not they are still held.
    pub fn with_bytes(self, bytes: usize) -> Self {
        Budget { bytes, ..self }
    }

    /// Sets a deadline. Use it only for work that gives no verdict, since a verdict must not depend on the load.
    pub fn within(self, time: Duration) -> Self {
        Budget { deadline: Instant::now().checked_add(time), ..self }
    }

    /// Makes the budget run out once `cancellation` is cancelled.
    pub fn with_cancellation(self, cancellation: Cancellation) -> Self {
        Budget { cancellation: Some(cancellation), ..self }
    }

    /// Runs `work` with a budget of its own, of at most `steps` and `bytes`, and then spends the steps that it used.
    /// Running out of that budget does not end this one.
    pub fn portion<T>(&mut self, steps: u64, bytes: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let steps = steps.min(self.steps);
        let cancellation = self.cancellation.clone();
        let mut portion = Budget { bytes, deadline: self.deadline, cancellation, ..Budget::new(steps) };
        let result = work(&mut portion);
        self.steps -= steps - portion.steps;
        result
    }

    /// Takes `steps` from the budget. A failure leaves nothing to spend.
    pub fn spend(&mut self, steps: u64) -> Result<(), Exhausted> {
        let Some(left) = self.steps.checked_sub(steps) else { return self.exhaust(Limit::Steps) };
        if left / STEPS_PER_CLOCK_READING != self.steps / STEPS_PER_CLOCK_READING {
            self.check_interruption()?;
        }
        self.steps = left;
        Ok(())
    }

    /// Takes `bytes` from the budget. The steps for filling them are the caller's to spend.
    pub fn allocate(&mut self, bytes: usize) -> Result<(), Exhausted> {
        let Some(left) = self.bytes.checked_sub(bytes) else { return self.exhaust(Limit::Bytes) };
        self.bytes = left;
        Ok(())
    }

    /// Fails if the deadline has passed or the work is cancelled.
    pub fn check_interruption(&mut self) -> Result<(), Exhausted> {
        if self.cancellation.as_ref().is_some_and(Cancellation::is_cancelled) {
            return self.exhaust(Limit::Cancelled);
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return self.exhaust(Limit::Deadline);
        }
        Ok(())
    }

    fn exhaust(&mut self, limit: Limit) -> Result<(), Exhausted> {
        self.steps = 0;
        self.exceeded.get_or_insert(limit);
        Err(Exhausted)
    }

    /// The first limit that was reached, if any was.
    pub fn exceeded(&self) -> Option<Limit> {
        self.exceeded
    }

    /// Fails as `spend` would, but otherwise takes nothing.
    pub fn demand(&mut self, steps: u64) -> Result<(), Exhausted> {
        self.spend(steps)?;
        self.steps += steps;
        Ok(())
    }

    /// Returns the number of steps that remain.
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
        let result = work(self);
        // The cap applies only to steps. Any other limit ends the whole budget.
        if held_back > 0 && matches!(self.exceeded, None | Some(Limit::Steps)) {
            self.steps += held_back;
            self.exceeded = None;
        }
        let is_exhausted = self.check_interruption().is_err() || self.steps == 0;
        if is_exhausted { result.map(Some) } else { Ok(result.ok()) }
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
        assert_eq!(budget.exceeded(), Some(Limit::Deadline));
    }

    #[test]
    fn running_out_of_bytes_under_a_cap_ends_the_whole_budget() {
        let mut budget = Budget::new(100).with_bytes(10);
        assert!(budget.allocate(10).is_ok());
        assert!(budget.capped(30, |budget| budget.allocate(1)).is_err());
        assert!(budget.spend(1).is_err());
        assert_eq!(budget.exceeded(), Some(Limit::Bytes));
    }

    #[test]
    fn dropping_the_guard_cancels_the_work() {
        let cancellation = Cancellation::default();
        let guard = cancellation.cancel_on_drop();
        let mut budget = Budget::new(u64::MAX).with_cancellation(cancellation);
        assert!(budget.spend(STEPS_PER_CLOCK_READING).is_ok());
        drop(guard);
        assert!(budget.spend(STEPS_PER_CLOCK_READING).is_err());
        assert_eq!(budget.exceeded(), Some(Limit::Cancelled));
    }
}
