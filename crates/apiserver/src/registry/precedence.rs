//! Lets a write whose premise keeps failing go ahead of this replica's other writes.
//!
//! Under a steady stream of writes there may never be a quiet moment. No verdict depends on this lock, so whoever has
//! waited too long for it goes on without it.

use std::time::Duration;

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::time::timeout;

/// The longest that one commit waits for others.
const MAX_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Precedence(RwLock<()>);

impl Precedence {
    /// For an ordinary commit. Any number of them run at once.
    pub async fn share(&self) -> Option<RwLockReadGuard<'_, ()>> {
        timeout(MAX_WAIT, self.0.read()).await.ok()
    }

    /// Waits for the commits that are under way, and holds back further ones.
    pub async fn take(&self) -> Option<RwLockWriteGuard<'_, ()>> {
        timeout(MAX_WAIT, self.0.write()).await.ok()
    }
}
