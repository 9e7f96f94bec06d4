//! Keeps TLS handshakes to half of the threads.
//!
//! A Go client whose connections are full dials once for each waiting request. Hundreds of handshakes
//! would then be queued ahead of the requests of everyone who is connected already.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::ready;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::fairness::half_of_cores;

/// How long a handshake is paced before it goes on without permits. On a busy server permits come slowly, and the
/// kubelet's probes wait in the same queue.
const PACED_FOR: Duration = Duration::from_secs(2);

static PERMITS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(half_of_cores()));

pub async fn paced<T>(handshake: impl Future<Output = T>) -> T {
    paced_by(&PERMITS, handshake).await
}

async fn paced_by<T>(permits: &Semaphore, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let in_time = timeout(PACED_FOR, poll_with_permit(permits, work.as_mut())).await;
    match in_time {
        Ok(done) => done,
        Err(_) => work.await,
    }
}

/// Holds a permit only during each poll of `work`, so a peer that sends nothing holds none.
async fn poll_with_permit<T>(permits: &Semaphore, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let mut waiting = pin!(permits.acquire());
    poll_fn(|context| {
        let _permit = ready!(waiting.as_mut().poll(context));
        waiting.set(permits.acquire());
        work.as_mut().poll(context)
    })
    .await
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::pending;

    use super::*;

    #[tokio::test]
    async fn work_runs_only_with_a_permit_and_holds_none_while_it_waits() {
        let permits = Semaphore::new(1);
        let mut silent = pin!(poll_with_permit(&permits, pending::<()>()));
        assert!(silent.as_mut().now_or_never().is_none());

        let taken = permits.try_acquire().unwrap();
        let mut next = pin!(poll_with_permit(&permits, async { permits.available_permits() }));
        assert!(next.as_mut().now_or_never().is_none());
        drop(taken);
        assert_eq!(next.await, 0);
        assert_eq!(permits.available_permits(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_gets_no_permit_goes_ahead_and_leaves_the_queue() {
        let permits = Semaphore::new(1);
        let began = tokio::time::Instant::now();
        let taken = permits.try_acquire().unwrap();
        let work = async {
            drop(taken);
            permits.available_permits()
        };
        assert_eq!((paced_by(&permits, work).await, began.elapsed()), (1, PACED_FOR));
    }
}
