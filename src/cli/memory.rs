//! Giving freed memory back to the system.

use std::time::Duration;

const PAUSE: Duration = Duration::from_secs(1);

/// Returns freed memory to the system once a second, and never ends.
///
/// The allocator does that only while it allocates, so an idle process would otherwise stay at its last peak.
pub async fn return_freed() {
    // The memory that was freed during startup will not be needed again.
    mimalloc::collect(true);
    loop {
        tokio::time::sleep(PAUSE).await;
        mimalloc::collect(false);
    }
}
