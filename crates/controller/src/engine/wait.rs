//! Waits that span several reconciles, and that end by themselves.

use std::time::Duration;

use tokio::time::Instant;

/// A wait that lasts while it has a cause, up to a limit.
#[derive(Default)]
pub struct Wait {
    began: Option<Instant>,
}

impl Wait {
    /// Returns how long the wait may still take, or `None` if it has no cause, or has reached its limit.
    pub fn left(&mut self, has_cause: bool, limit: Duration) -> Option<Duration> {
        if !has_cause {
            self.began = None;
            return None;
        }
        let began = self.began.get_or_insert_with(Instant::now);
        limit.checked_sub(began.elapsed())
    }
}

/// A wait for a value to stop changing.
#[derive(Default)]
pub struct Debounce {
    latest: Option<(String, Instant)>,
    overall: Wait,
}

impl Debounce {
    /// Returns how long to wait until `value` has been the same for `quiet`. The wait ends after `limit` if the value
    /// keeps changing, and at once if the value is `None`.
    pub fn left(&mut self, value: Option<String>, quiet: Duration, limit: Duration) -> Option<Duration> {
        if self.latest.as_ref().map(|(latest, _)| latest) != value.as_ref() {
            self.latest = value.map(|value| (value, Instant::now()));
        }
        let until_limit = self.overall.left(self.latest.is_some(), limit)?;
        let (_, changed) = self.latest.as_ref()?;
        let until_quiet = quiet.checked_sub(changed.elapsed())?;
        Some(until_quiet.min(until_limit))
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_debounce_ends_when_the_value_rests_or_the_limit_is_reached() {
        let mut debounce = Debounce::default();
        let mut left_after = async |millis: u64, value: Option<&str>| {
            advance(Duration::from_millis(millis)).await;
            let left = debounce.left(value.map(str::to_owned), Duration::from_secs(1), Duration::from_secs(3));
            left.map(|left| left.as_millis())
        };
        assert_eq!(left_after(0, Some("a")).await, Some(1000));
        assert_eq!(left_after(600, Some("a")).await, Some(400));
        assert_eq!(left_after(100, Some("b")).await, Some(1000));
        assert_eq!(left_after(1001, Some("b")).await, None);
        assert_eq!(left_after(0, None).await, None);

        assert_eq!(left_after(9000, Some("c")).await, Some(1000));
        assert_eq!(left_after(2500, Some("d")).await, Some(500));
        assert_eq!(left_after(501, Some("e")).await, None);
    }
}
