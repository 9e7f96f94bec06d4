//! Bounds on what is in progress at once. Nothing queues: a request beyond a bound is refused at once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use machinery::status::ApiError;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// The pages give up on a request after 90 s.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(80);

pub struct Limits {
    /// The checks of new tokens, whose users are not known yet. Each address counts as a user.
    pub(super) reviews: Limit,
    pub(super) requests: Limit,
    pub(super) streams: Limit,
    pub(super) commands: Limit,
    /// Plans, forecasts of deletions and uploads, which take much CPU and memory.
    pub(super) plans: Limit,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            reviews: Limit::new("checks of tokens", 128, 32),
            requests: Limit::new("requests", 256, 64),
            streams: Limit::new("watches", 512, 32),
            commands: Limit::new("commands", 64, 16),
            plans: Limit::new("plans and uploads", 8, 4),
        }
    }
}

/// The number of slots that each user has taken. A user without any has no entry.
type Taken = Arc<Mutex<HashMap<String, usize>>>;

pub struct Limit {
    what: &'static str,
    in_all: usize,
    per_user: usize,
    taken: Taken,
}

/// A share of a [`Limit`], which is given back when it is dropped.
pub struct Slot {
    user: String,
    taken: Taken,
}

impl Limit {
    fn new(what: &'static str, in_all: usize, per_user: usize) -> Self {
        Limit { what, in_all, per_user, taken: Taken::default() }
    }

    pub fn take(&self, user: &str) -> Result<Slot, ApiError> {
        let mut taken = self.taken.lock();
        let own = taken.get(user).copied().unwrap_or(0);
        if own >= self.per_user || taken.values().sum::<usize>() >= self.in_all {
            let message = format!("the console has too many {} in progress; try again in a moment", self.what);
            return Err(ApiError::too_many_requests(message).retry_after(1));
        }
        taken.insert(user.to_owned(), own + 1);
        Ok(Slot { user: user.to_owned(), taken: self.taken.clone() })
    }
}

/// What becomes of some work when nobody waits for its result any more.
#[derive(Clone, Copy, PartialEq)]
pub enum IfAbandoned {
    Stop,
    /// A command that makes several writes must not end between them.
    Finish,
}

impl Slot {
    /// Does some work on a thread of its own, where it may block. The slot stays taken until the work has ended.
    pub async fn run<T: Send + 'static>(
        self,
        if_abandoned: IfAbandoned,
        work: impl AsyncFnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let (mut sender, receiver) = oneshot::channel();
        tokio::task::spawn_blocking(move || {
            let result = Handle::current().block_on(async {
                tokio::select! {
                    result = Box::pin(work()) => Some(result),
                    () = sender.closed(), if if_abandoned == IfAbandoned::Stop => None,
                }
            });
            drop(self);
            let _ = sender.send(result);
        });
        receiver.await.ok().flatten().unwrap_or_else(|| Err(ApiError::internal("the work has ended without a result")))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut taken = self.taken.lock();
        match taken.get_mut(&self.user) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(taken.remove(&self.user)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_user_cannot_take_every_slot() {
        let limit = Limit::new("plans", 3, 2);
        let anns = [limit.take("ann").unwrap(), limit.take("ann").unwrap()];
        assert!(limit.take("ann").is_err());
        let bobs = limit.take("bob").unwrap();
        assert_eq!(limit.take("cy").err().unwrap().code, 429);
        drop((anns, bobs));
        assert!(limit.taken.lock().is_empty());
    }

    #[tokio::test]
    async fn an_abandoned_write_is_finished() {
        let limit = Limit::new("commands", 1, 1);
        let (go_on, may_go_on) = oneshot::channel::<()>();
        let (finished, has_finished) = oneshot::channel();
        let work = async move || {
            may_go_on.await.unwrap();
            finished.send(()).map_err(|()| ApiError::internal("nobody waits"))
        };
        assert!(futures::FutureExt::now_or_never(limit.take("").unwrap().run(IfAbandoned::Finish, work)).is_none());
        assert!(limit.take("").is_err());
        go_on.send(()).unwrap();
        has_finished.await.unwrap();
    }
}
