//! Keeps long work off the async threads, and to a few of each user's requests at a time.
//!
//! A turn lasts for one poll, so it is never held across a wait.

use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinError;
use tokio_util::task::AbortOnDropHandle;

use super::Account;

/// After a poll that used this much processor time, its user takes turns for a multiple of that.
/// This catches the work that nobody knew would be long.
const LONG_POLL: Duration = Duration::from_millis(10);
const PENALTY: u32 = 4;
/// Each may take as much memory as the longest check, so a large machine gets no more.
const MAX_TURNS: usize = 2;

static TURNS: LazyLock<usize> = LazyLock::new(|| half_of_cores().min(MAX_TURNS));

/// What one kind of long work may take, so that the rest stay free for requests. At least one.
pub fn half_of_cores() -> usize {
    (std::thread::available_parallelism().map_or(1, usize::from) / 2).max(1)
}

#[derive(Debug)]
pub(super) struct Turns {
    free: Arc<Semaphore>,
    required_until: Mutex<Option<Instant>>,
}

impl Default for Turns {
    fn default() -> Self {
        Turns { free: Arc::new(Semaphore::new(*TURNS)), required_until: Mutex::default() }
    }
}

/// One request's place in its user's queue.
#[derive(Default)]
pub struct Pace(Option<BoxFuture<'static, Option<OwnedSemaphorePermit>>>);

impl Pace {
    /// It may block its task, so this is not for one that serves other requests too.
    pub fn poll<T>(
        &mut self,
        account: &Account,
        is_long: bool,
        context: &mut Context<'_>,
        work: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let Turns { free, required_until } = &account.turns;
        if self.0.is_none() && (is_long || required_until.lock().is_some_and(|until| Instant::now() < until)) {
            self.0 = Some(free.clone().acquire_owned().map(Result::ok).boxed());
        }
        let turn = match &mut self.0 {
            Some(waiting) => ready!(waiting.poll_unpin(context)),
            None => None,
        };
        self.0 = None;
        let (began, used_before) = (Instant::now(), processor_time());
        let polled = if turn.is_some() { tokio::task::block_in_place(|| work(context)) } else { work(context) };
        // The wall clock is cheaper to read, and rules out most polls.
        if began.elapsed() >= LONG_POLL
            && let used = processor_time().saturating_sub(used_before)
            && used >= LONG_POLL
        {
            let mut until = required_until.lock();
            *until = Some(Instant::now() + used * PENALTY).max(*until);
        }
        polled
    }
}

/// This thread's. By the wall clock, a CPU limit or a busy machine makes any poll look long, and moving
/// every chunk of a list to another thread then starts hundreds of them.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Runs `work` on a thread, under a permit that all users share. The wait has a task of its own, or
/// the permit would lie idle with a request that is waiting for its turn.
pub async fn with_permit<T: Send + 'static>(
    permits: Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let waiting = tokio::spawn(async move {
        let permit = permits.acquire_owned().await;
        let holding = move || {
            let _permit = permit;
            work()
        };
        tokio::task::spawn_blocking(holding).await
    });
    AbortOnDropHandle::new(waiting).await?
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::sync::Barrier;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;
    use crate::fairness::Accounts;

    async fn paced(account: Arc<Account>, is_long: bool, work: impl Fn()) {
        let mut pace = Pace::default();
        poll_fn(|context| {
            pace.poll(&account, is_long, context, |_| {
                work();
                Poll::Ready(())
            })
        })
        .await;
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_users_long_work_waits_for_its_own_and_holds_up_nobody_else() {
        let (accounts, started, release) =
            (Accounts::default(), Arc::new(AtomicUsize::new(0)), Arc::new(Barrier::new(*TURNS + 1)));
        let busy = Vec::from_iter((0..3 * *TURNS).map(|_| {
            let (started, release) = (started.clone(), release.clone());
            tokio::spawn(paced(accounts.of("busy"), true, move || {
                started.fetch_add(1, SeqCst);
                release.wait();
            }))
        }));
        for wave in 1..=3 {
            while started.load(SeqCst) < wave * *TURNS {
                tokio::spawn(paced(accounts.of("other"), true, || {})).await.unwrap();
            }
            assert_eq!(started.load(SeqCst), wave * *TURNS);
            release.wait();
        }
        futures::future::try_join_all(busy).await.unwrap();
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_long_poll_makes_its_user_take_turns_and_one_that_was_held_up_does_not() {
        let (account, began) = (Accounts::default().of("user"), Instant::now());
        paced(account.clone(), false, || std::thread::sleep(2 * LONG_POLL)).await;
        assert_eq!(*account.turns.required_until.lock(), None);
        let spin = || {
            let until = processor_time() + 2 * LONG_POLL;
            while processor_time() < until {}
        };
        paced(account.clone(), false, spin).await;
        assert!(*account.turns.required_until.lock() >= Some(began + LONG_POLL * PENALTY));
    }
}
