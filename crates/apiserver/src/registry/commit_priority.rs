//! Lets a write whose marker precondition keeps failing go ahead of this replica's other writes.
//!
//! Under a steady stream of writes, such a precondition might never hold. Correctness does not depend on this lock, so
//! a commit that has waited too long for it goes on without it.

use std::time::Duration;

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::time::timeout;

/// The longest that one commit waits for others.
const MAX_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct CommitPriority(RwLock<()>);

impl CommitPriority {
    /// Takes the lock for an ordinary commit. Any number of those run at once.
    pub async fn lock_shared(&self) -> Option<RwLockReadGuard<'_, ()>> {
        timeout(MAX_WAIT, self.0.read()).await.ok()
    }

    /// Waits for the commits that are under way, and holds back further ones.
    pub async fn lock_exclusive(&self) -> Option<RwLockWriteGuard<'_, ()>> {
        timeout(MAX_WAIT, self.0.write()).await.ok()
    }
}
