//! The async runtime of a command that ends with the process.

use tokio::runtime::Runtime;

use super::Failure;

/// Leaves the runtime to the exit. If it were shut down, a task that is inside `block_in_place` at that moment would
/// come back to find the timers gone, and panic.
pub fn run_to_exit(work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    Box::leak(Box::new(Runtime::new()?)).block_on(work)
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
        let ((go_on, may_go_on), (slept, has_slept)) = (mpsc::channel(), mpsc::channel());
        let patience = Duration::from_secs(30);
        let command = async {
            tokio::spawn(async move {
                started.send(()).unwrap();
                tokio::task::block_in_place(move || may_go_on.recv_timeout(patience)).unwrap();
                tokio::time::sleep(Duration::from_millis(1)).await;
                slept.send(()).unwrap();
            });
            Ok(has_started.await?)
        };
        run_to_exit(command).unwrap();
        go_on.send(()).unwrap();
        has_slept.recv_timeout(patience).unwrap();
    }
}
