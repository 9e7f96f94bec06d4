//! Keeps long work off the async threads, and limits how many of one user's requests do such work at a time.
//!
//! A CPU permit lasts for one poll, so it is never held across a wait.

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

/// A poll that uses this much CPU time throttles its user. This catches work that was not expected to be long.
const LONG_POLL: Duration = Duration::from_millis(10);
/// All polls of a throttled user need a permit, for this multiple of the CPU time that the long poll used.
const THROTTLE_FACTOR: u32 = 4;
/// The work under each permit may take as much memory as the largest validation, so a large machine gets no more.
const MAX_PERMITS_PER_USER: usize = 2;

static PERMITS_PER_USER: LazyLock<usize> = LazyLock::new(|| half_of_cores().min(MAX_PERMITS_PER_USER));

/// Returns half the number of cores, and at least one. Each kind of long work is limited to this many threads, so
/// that the other cores stay free for requests.
pub fn half_of_cores() -> usize {
    (std::thread::available_parallelism().map_or(1, usize::from) / 2).max(1)
}

/// One user's permits for long work.
#[derive(Debug)]
pub(super) struct CpuPermits {
    free: Arc<Semaphore>,
    /// Until this time, every poll of the user's requests needs a permit.
    required_until: Mutex<Option<Instant>>,
}

impl Default for CpuPermits {
    fn default() -> Self {
        CpuPermits { free: Arc::new(Semaphore::new(*PERMITS_PER_USER)), required_until: Mutex::default() }
    }
}

/// Polls one request's work, under a CPU permit when it needs one. It holds the request's place in the queue for its
/// user's permits.
#[derive(Default)]
pub struct Throttle(Option<BoxFuture<'static, Option<OwnedSemaphorePermit>>>);

impl Throttle {
    /// Polls `work` once. If `is_long` is set or the user is throttled, it first waits for a permit. The poll may
    /// then block its task, so do not call this from a task that serves other requests too.
    pub fn poll<T>(
        &mut self,
        account: &Account,
        is_long: bool,
        context: &mut Context<'_>,
        work: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let CpuPermits { free, required_until } = &account.cpu_permits;
        if self.0.is_none() && (is_long || required_until.lock().is_some_and(|until| Instant::now() < until)) {
            self.0 = Some(free.clone().acquire_owned().map(Result::ok).boxed());
        }
        let permit = match &mut self.0 {
            Some(waiting) => ready!(waiting.poll_unpin(context)),
            None => None,
        };
        self.0 = None;
        let began = Instant::now();
        let cpu_time_before = processor_time();
        let polled = if permit.is_some() { tokio::task::block_in_place(|| work(context)) } else { work(context) };
        // The wall clock is cheaper to read, and rules out most polls.
        if began.elapsed() >= LONG_POLL
            && let cpu_time = processor_time().saturating_sub(cpu_time_before)
            && cpu_time >= LONG_POLL
        {
            let mut until = required_until.lock();
            *until = Some(Instant::now() + cpu_time * THROTTLE_FACTOR).max(*until);
        }
        polled
    }
}

/// The CPU time that this thread has used. The wall clock would not do: under a CPU limit or on a busy machine any
/// poll looks long by it, and moving every chunk of a list to another thread then starts hundreds of threads.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Runs `work` on a blocking thread, under one of `permits`, which all users share.
///
/// The wait for the permit runs in a task of its own. Otherwise the permit could be granted to a request that is
/// itself waiting for a CPU permit, and would be unused meanwhile.
pub async fn with_permit<T: Send + 'static>(
    permits: Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let waiting = tokio::spawn(async move {
        let permit = permits.acquire_owned().await;
        let work_with_permit = move || {
            let _permit = permit;
            work()
        };
        tokio::task::spawn_blocking(work_with_permit).await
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

    async fn throttled(account: Arc<Account>, is_long: bool, work: impl Fn()) {
        let mut throttle = Throttle::default();
        poll_fn(|context| {
            throttle.poll(&account, is_long, context, |_| {
                work();
                Poll::Ready(())
            })
        })
        .await;
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn long_work_waits_only_for_long_work_of_the_same_user() {
        let accounts = Accounts::default();
        let started = Arc::new(AtomicUsize::new(0));
        let release = Arc::new(Barrier::new(*PERMITS_PER_USER + 1));
        let busy = Vec::from_iter((0..3 * *PERMITS_PER_USER).map(|_| {
            let started = started.clone();
            let release = release.clone();
            tokio::spawn(throttled(accounts.of("busy"), true, move || {
                started.fetch_add(1, SeqCst);
                release.wait();
            }))
        }));
        for wave in 1..=3 {
            while started.load(SeqCst) < wave * *PERMITS_PER_USER {
                tokio::spawn(throttled(accounts.of("other"), true, || {})).await.unwrap();
            }
            assert_eq!(started.load(SeqCst), wave * *PERMITS_PER_USER);
            release.wait();
        }
        futures::future::try_join_all(busy).await.unwrap();
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_poll_throttles_its_user_only_if_it_used_much_cpu_time() {
        let account = Accounts::default().of("user");
        let began = Instant::now();
        throttled(account.clone(), false, || std::thread::sleep(2 * LONG_POLL)).await;
        assert_eq!(*account.cpu_permits.required_until.lock(), None);
        let spin = || {
            let until = processor_time() + 2 * LONG_POLL;
            while processor_time() < until {}
        };
        throttled(account.clone(), false, spin).await;
        assert!(*account.cpu_permits.required_until.lock() >= Some(began + LONG_POLL * THROTTLE_FACTOR));
    }
}
