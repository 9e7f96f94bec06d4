//! The limits on how many configurations are rendered at once.

use std::time::Duration;

use machinery::kinds::Kinds;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use crate::engine::{Discovery, SharedByKey};

/// Each rendering takes a thread, and each thread has a heap of its own. Without this limit, a busy controller has
/// dozens of them.
const MAX_CONCURRENT: usize = 4;
const MAX_CONCURRENT_PER_NAMESPACE: usize = MAX_CONCURRENT - 1;
/// A rendering starts regardless after this long, so that slow renderings cannot hold up the others.
const MAX_WAIT: Duration = Duration::from_secs(1);

struct Limit<const PERMITS: usize>(Semaphore);

impl<const PERMITS: usize> Default for Limit<PERMITS> {
    fn default() -> Self {
        Limit(Semaphore::new(PERMITS))
    }
}

type NamespaceLimit = Limit<MAX_CONCURRENT_PER_NAMESPACE>;
type Permits<'a> = [SemaphorePermit<'a>; 2];

#[derive(Default)]
pub struct RenderingLimits {
    overall: Limit<MAX_CONCURRENT>,
    namespaces: SharedByKey<String, NamespaceLimit>,
}

impl RenderingLimits {
    /// Runs `render` with the cluster's kinds, within the limits. No permit is held while kinds are fetched.
    pub async fn run<T>(
        &self,
        discovery: &Discovery,
        namespace: &str,
        mut render: impl FnMut(&dyn Kinds) -> T + Send,
    ) -> T {
        let namespace = self.namespaces.get(namespace.to_owned());
        let deadline = Instant::now() + MAX_WAIT;
        loop {
            let mut awaited = timeout_at(deadline, self.acquire(&namespace)).await.ok().flatten();
            // Discovery calls this again after each fetch. It cannot wait for permits then, so the loop does.
            let render_if_allowed = |kinds: &dyn Kinds| {
                let permits = awaited.take().or_else(|| self.try_acquire(&namespace));
                let is_allowed = permits.is_some() || Instant::now() >= deadline;
                is_allowed.then(|| render(kinds))
            };
            if let Some(rendered) = discovery.with_kinds(render_if_allowed).await {
                return rendered;
            }
        }
    }

    async fn acquire<'a>(&'a self, namespace: &'a NamespaceLimit) -> Option<Permits<'a>> {
        Some([namespace.0.acquire().await.ok()?, self.overall.0.acquire().await.ok()?])
    }

    fn try_acquire<'a>(&'a self, namespace: &'a NamespaceLimit) -> Option<Permits<'a>> {
        Some([namespace.0.try_acquire().ok()?, self.overall.0.try_acquire().ok()?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::fake::FakeCluster;
    use crate::engine::testing::engine_on;

    #[tokio::test(start_paused = true)]
    async fn a_busy_namespace_delays_only_itself_and_not_for_long() {
        let engine = engine_on(&FakeCluster::new()).await;
        let limits = RenderingLimits::default();
        let busy = limits.namespaces.get("busy".to_owned());
        let _held: Vec<_> = std::iter::from_fn(|| limits.try_acquire(&busy)).collect();
        for (namespace, expected) in [("quiet", Duration::ZERO), ("busy", MAX_WAIT)] {
            let began = Instant::now();
            assert_eq!(limits.run(&engine.discovery, namespace, |_| began.elapsed()).await, expected);
        }
    }
}
