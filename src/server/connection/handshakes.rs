//! Keeps TLS handshakes to half of the threads.
//!
//! A Go client whose connections are full dials once for each waiting request. Hundreds of handshakes
//! would then be queued ahead of the requests of everyone who is connected already.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::ready;

use tokio::sync::Semaphore;

static TURNS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new((std::thread::available_parallelism().map_or(1, usize::from) / 2).max(1)));

pub async fn paced<T>(handshake: impl Future<Output = T>) -> T {
    in_turns(&TURNS, handshake).await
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
}
