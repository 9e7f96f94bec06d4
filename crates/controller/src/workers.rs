//! One task for each object that is reconciled, and the order in which they get to work.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use machinery::metadata;
use oam::history::REVISION;
use oam::resolve::{COMPONENT_KINDS, CONFIGURATION, HEALTH_SCOPE};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, Semaphore, mpsc};
use tokio::time::{Instant, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::api::{Failure, Kind};
use super::store::{Key, Reader, Term};
use super::wait::Wait;
use super::{Runtime, configuration, health_scopes, revisions};

/// At work at once: in all, in one namespace, and among those that failed last time. The last have
/// places of their own, so that however many hang, they keep no healthy one waiting.
const PLACES: usize = 64;
const PLACES_PER_NAMESPACE: usize = 16;
const PLACES_FOR_RETRIES: usize = 16;
/// A reconcile that takes longer is waiting on something broken, and moves to one of the places for that.
const PLACES_FOR_OVERTIME: usize = 256;
const LONGEST_STAY: Duration = Duration::from_secs(2);
const BACKOFF: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(60)];
/// Catches what no watch shows. It costs no request unless something is wrong.
const RESYNC: Duration = Duration::from_secs(600);
/// Writes in a row, each soon after the last, that are not slowed down. More are a fight with someone.
const FREE_WRITES: u32 = 10;
const CALM: Duration = Duration::from_secs(1);
const LONGEST_TRUCE: Duration = Duration::from_secs(5);

/// One reconcile of one object.
pub struct Turn<'a> {
    pub runtime: &'a Runtime,
    pub reader: &'a Reader,
    pub neighbours: &'a Neighbours,
    /// The last write of each kind, which the next turn must see.
    written: HashMap<Kind, Value>,
    /// Something failed that no watch would report the end of.
    pub wants_retry: bool,
    pub look_again_in: Option<Duration>,
}

/// What the workers of a namespace share.
pub struct Neighbours {
    places: Semaphore,
    /// By each quota scope's label.
    quotas: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

impl Neighbours {
    /// To hold from counting these quotas until the store shows what was let in. All take them in one order.
    pub async fn lock_quotas(&self, labels: &BTreeSet<String>) -> Vec<OwnedMutexGuard<()>> {
        let mut held = Vec::new();
        for label in labels {
            let quota = {
                let mut quotas = self.quotas.lock();
                quotas.retain(|_, quota| quota.strong_count() > 0);
                let quota = quotas.get(label).and_then(Weak::upgrade).unwrap_or_default();
                quotas.insert(label.clone(), Arc::downgrade(&quota));
                quota
            };
            held.push(quota.lock_owned().await);
        }
        held
    }
}

impl Turn<'_> {
    pub fn wrote(&mut self, kind: &Kind, object: &Value) {
        let version = metadata::get(object, "resourceVersion");
        self.written.insert(kind.clone(), serde_json::json!({"metadata": {"resourceVersion": version}}));
    }

    pub async fn catch_up(&self) {
        futures::future::join_all(self.written.iter().map(|(kind, object)| self.runtime.store.catch_up(kind, object)))
            .await;
    }
}

/// What a worker knows from its earlier reconciles.
#[derive(Default)]
struct Memory {
    of_configuration: configuration::Memory,
    since_component_deletion: Wait,
}

struct Workers {
    runtime: Arc<Runtime>,
    running: Mutex<HashSet<Key>>,
    namespaces: Mutex<HashMap<String, Weak<Neighbours>>>,
    places: Semaphore,
    retries: Semaphore,
    overtime: Semaphore,
}

pub async fn run(runtime: Arc<Runtime>, mut arrivals: mpsc::UnboundedReceiver<Key>, stop: CancellationToken) {
    let (running, namespaces) = Default::default();
    let workers = Arc::new(Workers {
        runtime,
        running,
        namespaces,
        places: Semaphore::new(PLACES),
        retries: Semaphore::new(PLACES_FOR_RETRIES),
        overtime: Semaphore::new(PLACES_FOR_OVERTIME),
    });
    let mut sweeps = interval(RESYNC);
    loop {
        tokio::select! {
            Some(key) = arrivals.recv() => {
                if let Some(key) = workers.worker_for(key)
                    && workers.running.lock().insert(key.clone())
                {
                    tokio::spawn(stop.clone().run_until_cancelled_owned(workers.clone().tend(key)));
                }
            }
            _ = sweeps.tick() => {
                workers.runtime.store.forget_dead_readers();
                workers.namespaces.lock().retain(|_, neighbours| neighbours.strong_count() > 0);
            }
        }
    }
}

fn jittered(pause: Duration) -> Duration {
    pause.mul_f64(rand::random_range(0.75..1.25))
}

impl Workers {
    fn neighbours(&self, namespace: &str) -> Arc<Neighbours> {
        let mut namespaces = self.namespaces.lock();
        namespaces.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let neighbours =
                Arc::new(Neighbours { places: Semaphore::new(PLACES_PER_NAMESPACE), quotas: Default::default() });
            namespaces.insert(namespace.to_owned(), Arc::downgrade(&neighbours));
            neighbours
        })
    }

    /// The key of the worker that looks after an object, if one does. A component shares one with its revisions.
    fn worker_for(&self, object: Key) -> Option<Key> {
        match object.kind.kind.as_str() {
            CONFIGURATION | HEALTH_SCOPE => Some(object),
            kind if kind == REVISION || COMPONENT_KINDS.contains(&kind) => {
                revisions::history_key(&self.runtime.store, &object)
            }
            _ => None,
        }
    }

    /// Under the lock, so that an object that arrives meanwhile gets either this worker or a new one.
    fn retire(&self, key: &Key) -> bool {
        let mut running = self.running.lock();
        let is_gone = match key.kind.kind.as_str() {
            REVISION => revisions::is_history_empty(&self.runtime.store, key),
            _ => self.runtime.store.peek(&Term::of_key(key)).is_empty(),
        };
        is_gone && running.remove(key)
    }

    async fn tend(self: Arc<Self>, key: Key) {
        let (reader, neighbours) = (Reader::new(self.runtime.store.clone()), self.neighbours(&key.namespace));
        let (mut memory, mut failures, mut writes_in_a_row) = (Memory::default(), 0_u32, 0_u32);
        while !self.retire(&key) {
            let mut turn = Turn {
                runtime: &self.runtime,
                reader: &reader,
                neighbours: &neighbours,
                written: HashMap::new(),
                wants_retry: false,
                look_again_in: None,
            };
            let outcome = Box::pin(self.take_turn(&key, &mut turn, &mut memory, failures > 1)).await;
            turn.catch_up().await;
            if let Some(failure) = outcome.as_ref().err().filter(|failure| !failure.is_conflict()) {
                tracing::warn!(kind = key.kind.kind, namespace = key.namespace, name = key.name, error = %failure, "cannot reconcile");
            }
            failures = if outcome.is_err() || turn.wants_retry { failures.saturating_add(1) } else { 0 };
            writes_in_a_row += u32::from(!turn.written.is_empty());

            let [shortest, longest] = BACKOFF;
            let doubled = |times: u32| shortest.saturating_mul(2_u32.saturating_pow(times));
            if let Some(excess) = writes_in_a_row.checked_sub(FREE_WRITES).filter(|_| !turn.written.is_empty()) {
                sleep(doubled(excess).min(LONGEST_TRUCE)).await;
            }
            let backoff = failures.checked_sub(1).map(|earlier| doubled(earlier).min(longest));
            let resting_since = Instant::now();
            let _ = timeout(
                jittered(backoff.into_iter().chain(turn.look_again_in).min().unwrap_or(RESYNC)),
                reader.changed(),
            )
            .await;
            if resting_since.elapsed() >= CALM {
                writes_in_a_row = 0;
            }
        }
        memory.of_configuration.forget(&self.runtime);
    }

    async fn take_turn(
        &self,
        key: &Key,
        turn: &mut Turn<'_>,
        memory: &mut Memory,
        is_retry: bool,
    ) -> Result<(), Failure> {
        let places = match is_retry {
            true => (self.retries.acquire().await.ok(), None),
            false => (turn.neighbours.places.acquire().await.ok(), self.places.acquire().await.ok()),
        };
        let (kind, began) = (key.kind.kind.as_str(), Instant::now());
        let outcome = {
            let mut work = std::pin::pin!(async {
                if kind == REVISION {
                    return revisions::reconcile(turn, key, &mut memory.since_component_deletion).await;
                }
                let Some(object) = turn.reader.all(Term::of_key(key)).pop() else { return Ok(()) };
                match kind {
                    CONFIGURATION => configuration::reconcile(turn, &object, &mut memory.of_configuration).await,
                    _ => health_scopes::reconcile(turn, &object).await,
                }
            });
            match timeout(LONGEST_STAY, &mut work).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    let overtime = self.overtime.try_acquire().ok();
                    let _places = overtime.is_none().then_some(places);
                    work.await
                }
            }
        };
        self.runtime.metrics.count(kind, outcome.is_ok() && !turn.wants_retry, began.elapsed());
        outcome
    }
}
