//! Runs the templates of components and their rules for health off the async threads, a few at a time.
//!
//! Each evaluation under way has a thread, and each thread keeps about 1 MiB. More threads than cores gain nothing.

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio::time::timeout;

/// After this time an evaluation starts anyway, so that slow templates hold up no others.
const MAX_WAIT: Duration = Duration::from_millis(250);

pub struct Evaluations(Semaphore);

impl Default for Evaluations {
    fn default() -> Self {
        Evaluations(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)))
    }
}

impl Evaluations {
    pub async fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _permit = timeout(MAX_WAIT, self.0.acquire()).await;
        block_in_place(work)
    }
}
