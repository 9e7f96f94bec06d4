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

/// On a busy server turns pass slowly, and the kubelet's probes wait in the same queue.
const PACED_FOR: Duration = Duration::from_secs(2);

static TURNS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(half_of_cores()));

pub async fn paced<T>(handshake: impl Future<Output = T>) -> T {
    paced_by(&TURNS, handshake).await
}

async fn paced_by<T>(turns: &Semaphore, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let in_time = timeout(PACED_FOR, in_turns(turns, work.as_mut())).await;
    match in_time {
        Ok(done) => done,
        Err(_) => work.await,
    }
}

/// A turn lasts for one poll, so a silent peer holds none.
async fn in_turns<T>(turns: &Semaphore, work: impl Future<Output = T>) -> T {
    let (mut work, mut waiting) = (pin!(work), pin!(turns.acquire()));
    poll_fn(|context| {
        let _turn = ready!(waiting.as_mut().poll(context));
        waiting.set(turns.acquire());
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
    async fn work_runs_only_in_a_turn_and_holds_none_while_it_waits() {
        let turns = Semaphore::new(1);
        let mut silent = pin!(in_turns(&turns, pending::<()>()));
        assert!(silent.as_mut().now_or_never().is_none());

        let taken = turns.try_acquire().unwrap();
        let mut next = pin!(in_turns(&turns, async { turns.available_permits() }));
        assert!(next.as_mut().now_or_never().is_none());
        drop(taken);
        assert_eq!(next.await, 0);
        assert_eq!(turns.available_permits(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_gets_no_turn_goes_ahead_and_leaves_the_queue() {
        let (turns, began) = (Semaphore::new(1), tokio::time::Instant::now());
        let taken = turns.try_acquire().unwrap();
        let work = async {
            drop(taken);
            turns.available_permits()
        };
        assert_eq!((paced_by(&turns, work).await, began.elapsed()), (1, PACED_FOR));
    }
}
