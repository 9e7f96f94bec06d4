//! The controller's copy of the cluster: all OAM objects, and the objects of other kinds that bear its label.
//!
//! Objects are filed under terms. Whoever reads a term through a [`Reader`] is woken when something under it changes.

mod follower;
mod reader;
mod terms;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use machinery::metadata;
use moka::policy::EvictionPolicy;
use oam::render::health;
use oam::resolve::Definitions;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use self::follower::{owns_replicas, tidy};
pub use self::reader::Reader;
pub use self::terms::Term;
use super::api::Kind;

const MAX_KINDS: usize = 256;
const MAX_JOB_RESULTS: u64 = 10_000;
/// For a new kind to be listed, and for a write to show.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Arc<Kind>,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Default)]
struct Progress {
    is_loaded: bool,
    /// The highest resourceVersion seen.
    revision: u64,
    /// Why it has not been loaded.
    trouble: Option<String>,
}

/// A namespace's definitions, and the objects that they were read from.
type Parsed = (Arc<[Arc<Value>]>, Arc<Definitions>);

pub struct Store {
    client: kube::Client,
    platform_namespaces: Vec<String>,
    followed: Mutex<HashMap<Kind, watch::Receiver<Progress>>>,
    state: Mutex<State>,
    /// By namespace, with the objects that they were read from.
    definitions: Mutex<HashMap<String, Parsed>>,
    /// The results of removed Jobs, by uid. A TTL can remove a Job before any reconcile has seen it finish.
    job_results: moka::sync::Cache<String, Value>,
    /// Gets the key of each OAM object as it appears. It holds no more than the store does.
    arrivals: mpsc::UnboundedSender<Key>,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    objects: HashMap<Key, (Arc<Value>, Vec<Term>)>,
    filed: HashMap<Term, BTreeSet<Key>>,
    /// Each is woken once, and must read again to be woken again. By the alarm's address.
    interested: HashMap<Term, HashMap<usize, Weak<Notify>>>,
}

impl Store {
    pub fn new(
        client: kube::Client,
        platform_namespaces: Vec<String>,
        stop: CancellationToken,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Key>) {
        let (arrivals, arrived) = mpsc::unbounded_channel();
        let (followed, state, definitions) = Default::default();
        let job_results =
            moka::sync::Cache::builder().max_capacity(MAX_JOB_RESULTS).eviction_policy(EvictionPolicy::lru()).build();
        let store = Store { client, platform_namespaces, followed, state, definitions, job_results, arrivals, stop };
        (Arc::new(store), arrived)
    }

    fn progress(self: &Arc<Self>, kind: &Kind) -> Option<watch::Receiver<Progress>> {
        let mut followed = self.followed.lock();
        if !followed.contains_key(kind) && followed.len() < MAX_KINDS {
            let (sender, progress) = watch::channel(Progress::default());
            tokio::spawn(self.stop.clone().run_until_cancelled_owned(follower::run(
                self.clone(),
                Arc::new(kind.clone()),
                sender,
            )));
            followed.insert(kind.clone(), progress);
        }
        followed.get(kind).cloned()
    }

    /// Waits for as long as it takes.
    pub async fn loaded(self: &Arc<Self>, kind: Kind) {
        if let Some(mut progress) = self.progress(&kind) {
            let _ = progress.wait_for(|progress| progress.is_loaded).await;
        }
    }

    pub async fn follow(self: &Arc<Self>, kind: &Kind) -> Result<(), String> {
        let mut progress =
            self.progress(kind).ok_or_else(|| format!("the controller follows {MAX_KINDS} kinds already"))?;
        let _ = timeout(PATIENCE, progress.wait_for(|progress| progress.is_loaded || progress.trouble.is_some())).await;
        match &*progress.borrow() {
            Progress { is_loaded: true, .. } => Ok(()),
            Progress { trouble, .. } => Err(format!(
                "the controller cannot list {}: {}",
                kind.plural,
                trouble.as_deref().unwrap_or("no answer yet")
            )),
        }
    }

    /// Waits until the store has seen a write. Putting the reply in the store instead could bring back a deleted object.
    pub async fn catch_up(self: &Arc<Self>, kind: &Kind, written: &Value) {
        if let Some(mut progress) = self.progress(kind) {
            let _ = timeout(PATIENCE, progress.wait_for(|progress| progress.revision >= revision(written))).await;
        }
    }

    /// Wakes nobody later.
    pub fn peek(&self, term: &Term) -> Vec<(Key, Arc<Value>)> {
        self.state.lock().under(term)
    }

    pub fn result_of_job(&self, uid: &str) -> Option<Value> {
        self.job_results.get(uid)
    }

    pub fn forget_dead_readers(&self) {
        self.state.lock().interested.retain(|_, alarms| {
            alarms.retain(|_, alarm| alarm.strong_count() > 0);
            !alarms.is_empty()
        });
    }

    fn set(&self, key: Key, object: Option<Value>) {
        let new = object.map(|object| {
            let terms = terms::of(&key, &object);
            (Arc::new(object), terms)
        });
        let mut state = self.state.lock();
        let old = state.objects.remove(&key);
        let [before, after] = [&old, &new].map(|entry| entry.as_ref().map(|(object, _)| &**object));
        if let Some(job) = before.filter(|_| after.is_none() && key.kind.api_version == "batch/v1")
            && let Some(result) = health::result_of_job(job)
        {
            self.job_results.insert(metadata::text(job, "uid").to_owned(), result);
        }
        let is_noteworthy = before.zip(after).is_none_or(|(before, after)| terms::differ_beyond_status(before, after));
        for term in old.iter().flat_map(|(_, terms)| terms) {
            if state.filed.get_mut(term).is_some_and(|keys| keys.remove(&key) && keys.is_empty()) {
                state.filed.remove(term);
            }
        }
        for term in new.iter().flat_map(|(_, terms)| terms) {
            state.filed.entry(term.clone()).or_default().insert(key.clone());
        }
        // The status of an OAM object is our own work, and that of any other matters only to those who read it by name.
        let is_own = terms::is_own(&key.kind);
        for term in old.iter().chain(&new).flat_map(|(_, terms)| terms) {
            if is_noteworthy || (!is_own && matches!(term, Term::Named(..))) {
                let alarms = state.interested.remove(term).into_iter().flatten();
                alarms.filter_map(|(_, alarm)| alarm.upgrade()).for_each(|alarm| alarm.notify_one());
            }
        }
        if let Some(new) = new {
            state.objects.insert(key.clone(), new);
            if is_own && old.is_none() {
                let _ = self.arrivals.send(key);
            }
        }
    }
}

impl State {
    fn under(&self, term: &Term) -> Vec<(Key, Arc<Value>)> {
        let keys = self.filed.get(term).into_iter().flatten();
        keys.filter_map(|key| Some((key.clone(), self.objects.get(key)?.0.clone()))).collect()
    }
}

fn revision(object: &Value) -> u64 {
    metadata::text(object, "resourceVersion").parse().unwrap_or(0)
}
