//! The async runtime of a command that ends with the process.

use std::io;

use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Runs `work` on a runtime that is never shut down. After a shutdown, a task that returns from `block_in_place`
/// would find the timers gone, and panic.
pub fn run_to_exit<T, E: From<io::Error>>(work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    Box::leak(Box::new(Runtime::new()?)).block_on(work)
}

/// Returns a token that SIGTERM or SIGINT cancels.
pub fn stop_on_signal() -> io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let stopping = stop.clone().drop_guard();
    tokio::spawn(async move {
        futures::future::select(Box::pin(terminate.recv()), Box::pin(interrupt.recv())).await;
        drop(stopping);
    });
    Ok(stop)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use tokio::sync::oneshot;

    use super::*;

    #[test]
    fn a_task_that_outlasts_the_command_still_has_timers() {
        let (started, has_started) = oneshot::channel();
        let (go_on, may_go_on) = mpsc::channel();
        let (slept, has_slept) = mpsc::channel();
        let timeout = Duration::from_secs(30);
        let command = async {
            tokio::spawn(async move {
                started.send(()).unwrap();
                tokio::task::block_in_place(move || may_go_on.recv_timeout(timeout)).unwrap();
                tokio::time::sleep(Duration::from_millis(1)).await;
                slept.send(()).unwrap();
            });
            has_started.await.map_err(io::Error::other)
        };
        run_to_exit(command).unwrap();
        go_on.send(()).unwrap();
        has_slept.recv_timeout(timeout).unwrap();
    }
}
