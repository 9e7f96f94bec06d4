//! The memory and CPU time that one request may use.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use machinery::status::ApiError;
use parking_lot::Mutex;

use super::{Account, Pool, Reservation, Throttle};

/// An object with a larger footprint takes many milliseconds at each step of a write, so its work needs a CPU permit.
const LARGE_FOOTPRINT: usize = 1 << 20;

/// Charges one request's memory and long work to its user. The default quota has no limits, and is for the writes
/// that the server makes itself.
#[derive(Clone, Debug, Default)]
pub struct RequestQuota(Option<Arc<Mutex<Usage>>>);

#[derive(Debug)]
struct Usage {
    write_memory: Reservation,
    next_poll_is_long: bool,
}

impl RequestQuota {
    /// Returns a quota that charges `account` and has reserved nothing yet.
    pub(crate) fn new(account: &Arc<Account>) -> Self {
        let write_memory = Reservation { account: account.clone(), pool: Pool::WriteMemory, amount: 0 };
        RequestQuota(Some(Arc::new(Mutex::new(Usage { write_memory, next_poll_is_long: false }))))
    }

    /// Reserves memory for an object with this footprint until the request ends. A write holds several objects at
    /// once, and only the largest is charged. A refusal tells the client to retry, so call this before committing.
    pub async fn reserve_memory(&self, footprint: usize) -> Result<(), ApiError> {
        let Some(usage) = &self.0 else { return Ok(()) };
        usage.lock().write_memory.raise_to(footprint)?;
        if footprint > LARGE_FOOTPRINT {
            self.acquire_cpu_permit().await;
            // The response will be as large, and the user may have left others unread since this request was admitted.
            if !usage.lock().write_memory.account.has_room(Pool::Unsent) {
                return Err(Pool::Unsent.refusal());
            }
        }
        Ok(())
    }

    /// Makes the code that follows, up to its next wait, run under one of the user's CPU permits.
    pub async fn acquire_cpu_permit(&self) {
        if let Some(usage) = &self.0 {
            usage.lock().next_poll_is_long = true;
            tokio::task::yield_now().await;
        }
    }

    /// Runs the request's work, with a CPU permit for each poll that is expected to be long. The work may block its
    /// task, so the request must have a task of its own.
    pub(crate) async fn throttle<T>(&self, account: &Account, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let mut throttle = Throttle::default();
        let is_long = |usage: &Arc<Mutex<Usage>>| {
            let mut usage = usage.lock();
            std::mem::take(&mut usage.next_poll_is_long) || usage.write_memory.amount > LARGE_FOOTPRINT
        };
        poll_fn(|context| {
            throttle.poll(account, self.0.as_ref().is_some_and(is_long), context, |context| work.as_mut().poll(context))
        })
        .await
    }
}
