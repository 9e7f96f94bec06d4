//! How long a worker waits between two reconciles of its object.

use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// A resync catches what no watch shows. It costs no request unless something is wrong.
pub const RESYNC_PERIOD: Duration = Duration::from_secs(600);
/// This many reconciles in a row may write without delay. More suggest that another client is undoing the writes.
const MAX_UNDELAYED_WRITES: u32 = 10;
/// A worker that has been idle for this long is not in a hot loop.
const QUIET_PERIOD: Duration = Duration::from_secs(1);
const MAX_HOT_LOOP_DELAY: Duration = Duration::from_secs(5);

/// A worker's record of its recent reconciles.
#[derive(Default)]
pub struct Backoff {
    failures_in_a_row: u32,
    writes_in_a_row: u32,
}

fn doubled(times: u32) -> Duration {
    FIRST_DELAY.saturating_mul(2_u32.saturating_pow(times))
}

impl Backoff {
    pub fn record_result(&mut self, has_succeeded: bool) {
        self.failures_in_a_row = if has_succeeded { 0 } else { self.failures_in_a_row.saturating_add(1) };
    }

    /// Records a reconcile that has written. Returns how long the next one must wait, even if something changes.
    pub fn record_write(&mut self) -> Option<Duration> {
        self.writes_in_a_row = self.writes_in_a_row.saturating_add(1);
        let excess = self.writes_in_a_row.checked_sub(MAX_UNDELAYED_WRITES)?;
        Some(doubled(excess).min(MAX_HOT_LOOP_DELAY))
    }

    pub fn record_idle_time(&mut self, idle_time: Duration) {
        if idle_time >= QUIET_PERIOD {
            self.writes_in_a_row = 0;
        }
    }

    /// Whether the object has failed more than once in a row. A single failure is often only a conflict.
    pub fn keeps_failing(&self) -> bool {
        self.failures_in_a_row > 1
    }

    /// Returns how long the next reconcile waits if nothing changes.
    pub fn next_delay(&self, requeue_after: Option<Duration>) -> Duration {
        let retry = self.failures_in_a_row.checked_sub(1).map(|earlier| doubled(earlier).min(MAX_RETRY_DELAY));
        retry.into_iter().chain(requeue_after).min().unwrap_or(RESYNC_PERIOD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_slow_down_to_a_minute_and_start_over_after_a_success() {
        let mut backoff = Backoff::default();
        let mut delay_after = |has_succeeded| {
            backoff.record_result(has_succeeded);
            backoff.next_delay(None).as_millis()
        };
        let delays: Vec<u128> = (0..100).map(|_| delay_after(false)).collect();
        assert_eq!(delays[..3], [100, 200, 400]);
        assert_eq!(delays[99], 60_000);
        assert_eq!(delay_after(true), 600_000);
        assert_eq!(delay_after(false), 100);
    }

    #[test]
    fn only_an_unbroken_run_of_writes_is_delayed() {
        let mut backoff = Backoff::default();
        let delays: Vec<Option<Duration>> = (0..50).map(|_| backoff.record_write()).collect();
        assert_eq!(delays[8..11], [None, Some(FIRST_DELAY), Some(FIRST_DELAY * 2)]);
        assert_eq!(delays[49], Some(MAX_HOT_LOOP_DELAY));
        backoff.record_idle_time(QUIET_PERIOD);
        assert_eq!(backoff.record_write(), None);
    }
}
