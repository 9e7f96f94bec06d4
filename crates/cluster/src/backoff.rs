//! The pauses between a failed list or watch and the next try.

use std::time::Duration;

use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A try that lasted this long has worked, or has been a pause in itself.
const LONG_TRY: Duration = Duration::from_secs(20);

pub struct Backoff {
    longest_pause: Duration,
    next_pause: Duration,
    try_began: Instant,
}

impl Backoff {
    pub fn up_to(longest_pause: Duration) -> Self {
        Backoff { longest_pause, next_pause: FIRST_PAUSE, try_began: Instant::now() }
    }

    pub fn reset(&mut self) {
        self.next_pause = FIRST_PAUSE;
    }

    pub async fn pause(&mut self) {
        // A watch of objects that never change gives no other sign that it has recovered.
        if self.try_began.elapsed() >= LONG_TRY {
            self.reset();
        }
        sleep(self.next_pause).await;
        self.next_pause = self.longest_pause.min(self.next_pause * 2);
        self.try_began = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_grow_and_start_over_after_a_quiet_time() {
        let mut backoff = Backoff::up_to(Duration::from_secs(1));
        let mut pauses = Vec::new();
        for seconds_before_failure in [0, 0, 0, 0, 60, 0] {
            sleep(Duration::from_secs(seconds_before_failure)).await;
            let began = Instant::now();
            backoff.pause().await;
            pauses.push(began.elapsed().as_millis());
        }
        assert_eq!(pauses, [250, 500, 1000, 1000, 250, 500]);
    }
}
