//! What one request may use while it is being answered.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use machinery::status::ApiError;
use parking_lot::Mutex;

use super::{Account, Holding, Pace, Pool};

/// An object with a larger footprint takes many milliseconds at each step of a write.
const LONG_FOOTPRINT: usize = 1 << 20;

/// The default is without limit, for the writes that the server makes itself.
#[derive(Clone, Debug, Default)]
pub struct RequestQuota(Option<Arc<Mutex<Use>>>);

#[derive(Debug)]
struct Use {
    workspace: Holding,
    next_poll_is_long: bool,
}

impl RequestQuota {
    pub fn new(account: &Arc<Account>) -> Self {
        let workspace = Holding { account: account.clone(), pool: Pool::Workspace, amount: 0 };
        RequestQuota(Some(Arc::new(Mutex::new(Use { workspace, next_poll_is_long: false }))))
    }

    /// Makes room for an object with this footprint until the request ends. A write has several
    /// objects at once, and the largest stands for all. A refusal invites a retry, so ask before committing.
    pub async fn make_room(&self, footprint: usize) -> Result<(), ApiError> {
        self.0.as_ref().map_or(Ok(()), |used| used.lock().workspace.raise_to(footprint))?;
        if footprint > LONG_FOOTPRINT {
            self.acquire_cpu_permit().await;
            // Its reply will be as large, and earlier ones may have gone unread since it was seated.
            if self.0.as_ref().is_some_and(|used| !used.lock().workspace.account.may_overdraw(Pool::Unsent)) {
                return Err(Pool::Unsent.refusal());
            }
        }
        Ok(())
    }

    /// What follows, up to the next wait, runs in the user's turn.
    pub async fn acquire_cpu_permit(&self) {
        if let Some(used) = &self.0 {
            used.lock().next_poll_is_long = true;
            tokio::task::yield_now().await;
        }
    }

    /// Runs the request's work, which must be in a task of its own.
    pub async fn pace<T>(&self, account: &Account, work: impl Future<Output = T>) -> T {
        let (mut work, mut pace) = (pin!(work), Pace::default());
        let is_long = |used: &Arc<Mutex<Use>>| {
            let mut used = used.lock();
            std::mem::take(&mut used.next_poll_is_long) || used.workspace.amount > LONG_FOOTPRINT
        };
        poll_fn(|context| {
            pace.poll(account, self.0.as_ref().is_some_and(is_long), context, |context| work.as_mut().poll(context))
        })
        .await
    }
}
