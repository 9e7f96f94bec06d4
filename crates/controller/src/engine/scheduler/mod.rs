//! One worker task for each object that is reconciled, and the limits on how many of them work at once.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::backoff::Backoff;
use super::cache::{Cache, Entry, Key};
use super::context::Outcome;
use super::{Engine, ReconcileContext, SharedByKey};
use crate::client::{Kind, RequestError};

const MAX_CONCURRENT: usize = 64;
const MAX_CONCURRENT_PER_NAMESPACE: usize = 16;
/// Objects that keep failing have a limit of their own, so that however many hang, they keep no healthy one waiting.
const MAX_CONCURRENT_RETRIES: usize = 16;
/// A reconcile that takes longer than this is waiting on something broken, and stops counting towards the limits above.
const SLOW_AFTER: Duration = Duration::from_secs(2);
const MAX_SLOW: usize = 256;

/// The logic for one kind. The scheduler never runs two reconciles of one key at once.
pub trait Reconciler: Send + Sync + 'static {
    /// What a worker remembers between reconciles. It is lost when the controller restarts.
    type WorkerCache: Default + Send;

    /// The kinds whose new objects may need a worker.
    const TRIGGERS: &[Kind];

    /// Returns the key of the worker that looks after a new object.
    fn key_for(&self, object: &Entry) -> Option<Key> {
        Some(object.key().clone())
    }

    /// Whether the worker of this key has nothing left to look after.
    fn is_gone(&self, cache: &Cache, key: &Key) -> bool {
        cache.peek(key.id()).is_none()
    }

    /// Brings the cluster closer to what the object asks for. After an error it is called again, with backoff.
    fn reconcile(
        &self,
        context: &ReconcileContext<'_>,
        key: &Key,
        cache: &mut Self::WorkerCache,
    ) -> impl Future<Output = Result<(), RequestError>> + Send;

    /// Is called when a worker ends because its object is gone.
    fn finish(&self, _context: &ReconcileContext<'_>, _cache: Self::WorkerCache) {}
}

/// The limits that all reconcilers share.
pub struct Scheduler {
    engine: Arc<Engine>,
    permits: Semaphore,
    namespaces: SharedByKey<Box<str>, NamespaceState>,
    retry_permits: Semaphore,
    slow_permits: Semaphore,
    stop: CancellationToken,
}

struct NamespaceState {
    permits: Semaphore,
}

impl Default for NamespaceState {
    fn default() -> Self {
        NamespaceState { permits: Semaphore::new(MAX_CONCURRENT_PER_NAMESPACE) }
    }
}

/// The workers of one reconciler.
struct Workers<R> {
    scheduler: Arc<Scheduler>,
    reconciler: R,
    running: Mutex<HashSet<Key>>,
}

impl Scheduler {
    pub fn new(engine: Arc<Engine>, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Scheduler {
            engine,
            permits: Semaphore::new(MAX_CONCURRENT),
            namespaces: SharedByKey::default(),
            retry_permits: Semaphore::new(MAX_CONCURRENT_RETRIES),
            slow_permits: Semaphore::new(MAX_SLOW),
            stop,
        })
    }

    /// Runs a reconciler for its present and future objects, until the scheduler is stopped.
    pub fn start<R: Reconciler>(self: &Arc<Self>, reconciler: R) {
        let mut additions = self.engine.cache.additions(R::TRIGGERS);
        let workers = Arc::new(Workers { scheduler: self.clone(), reconciler, running: Mutex::default() });
        self.spawn(async move {
            while let Some(object) = additions.recv().await {
                if let Some(key) = workers.reconciler.key_for(&object)
                    && workers.running.lock().insert(key.clone())
                {
                    workers.scheduler.spawn(workers.clone().run_worker(key));
                }
            }
        });
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        // The task is boxed because the wrapper would otherwise have room for several copies of it.
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(Box::pin(task)));
    }

    /// Runs the work that `start` returns, once the limits allow it.
    async fn run_within_limits<F: Future>(&self, key: &Key, is_retry: bool, start: impl FnOnce() -> F) -> F::Output {
        let namespace = self.namespaces.get(key.namespace.clone());
        let limits = if is_retry { vec![&self.retry_permits] } else { vec![&namespace.permits, &self.permits] };
        let mut permits = Vec::new();
        for limit in limits {
            permits.extend(limit.acquire().await);
        }
        // The work is made only now, so that a worker in the queue takes little memory.
        let mut work = Box::pin(start());
        if let Ok(output) = timeout(SLOW_AFTER, &mut work).await {
            return output;
        }
        if let Ok(slow_permit) = self.slow_permits.try_acquire() {
            permits.clear();
            permits.push(slow_permit);
        }
        work.await
    }
}

impl<R: Reconciler> Workers<R> {
    /// Ends the worker of a key if its object is gone. The lock is held throughout, so that an object which arrives
    /// meanwhile gets either this worker or a new one.
    fn retire_if_gone(&self, key: &Key) -> bool {
        let mut running = self.running.lock();
        self.reconciler.is_gone(&self.scheduler.engine.cache, key) && running.remove(key)
    }

    async fn run_worker(self: Arc<Self>, key: Key) {
        let mut cache = R::WorkerCache::default();
        let mut backoff = Backoff::default();
        while !self.retire_if_gone(&key) {
            // The reconcile is boxed so that the thousands of idle workers do not each have room for one.
            let outcome = Box::pin(self.reconcile_once(&key, &mut cache, backoff.keeps_failing())).await;
            // An object that went before the reconcile read it causes no further change to wait for.
            if self.reconciler.is_gone(&self.scheduler.engine.cache, &key) {
                continue;
            }
            backoff.record_result(!outcome.must_retry);
            if outcome.has_written
                && let Some(delay) = backoff.record_write()
            {
                sleep(delay).await;
            }
            let delay = backoff.next_delay(outcome.requeue_after).mul_f64(rand::random_range(0.75..1.25));
            let idle_since = Instant::now();
            let _ = timeout(delay, outcome.subscription.changed()).await;
            backoff.record_idle_time(idle_since.elapsed());
        }
        self.reconciler.finish(&ReconcileContext::new(&self.scheduler.engine), cache);
    }

    async fn reconcile_once(&self, key: &Key, cache: &mut R::WorkerCache, is_retry: bool) -> Outcome {
        let context = ReconcileContext::new(&self.scheduler.engine);
        self.scheduler.run_within_limits(key, is_retry, || self.reconcile_and_count(&context, key, cache)).await;
        // Thousands of finished reconciles may be waiting here for a slow watch.
        context.reader().free_decoded();
        context.catch_up().await;
        context.into_outcome()
    }

    async fn reconcile_and_count(&self, context: &ReconcileContext<'_>, key: &Key, cache: &mut R::WorkerCache) {
        let began = Instant::now();
        if let Err(error) = self.reconciler.reconcile(context, key, cache).await {
            context.retry();
            if !error.is_conflict() {
                let kind = key.kind.name();
                tracing::warn!(kind, namespace = &*key.namespace, name = &*key.name, %error, "cannot reconcile");
            }
        }
        self.scheduler.engine.metrics.record_reconcile(&key.kind, !context.must_retry(), began.elapsed());
    }
}

#[cfg(test)]
mod tests;
