//! Giving freed memory back to the system.

use std::time::Duration;

const PAUSE: Duration = Duration::from_secs(1);

/// The allocator does so only in passing, so a process that fell idle would keep the peak of its last work.
pub async fn return_freed() {
    // What starting took is not needed again.
    mimalloc::collect(true);
    loop {
        tokio::time::sleep(PAUSE).await;
        mimalloc::collect(false);
    }
}
