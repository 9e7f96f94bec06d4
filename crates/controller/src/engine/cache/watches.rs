//! The watches that fill the cache, one for each kind.
//!
//! A watch stops only when its kind has no cached object and no reconcile has needed it for a while. So stopping a
//! watch never makes an object look deleted.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use cluster::WatchFailure;
use futures::StreamExt;
use futures::future::join_all;
use kube::runtime::watcher::Event;
use machinery::metadata::set_field;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use super::{Cache, Entry, IndexId, Key, resource_version};
use crate::client::{Api, Kind, RequestError, WatchEvent, WatchedObject};

pub(super) const MAX_WATCHES: usize = 256;
/// A reconcile waits this long for a new kind to be listed, and for a write to reach the cache.
const SYNC_TIMEOUT: Duration = Duration::from_secs(5);
/// An unused watch lasts longer than the longest backoff, so that it is not restarted for each retry.
pub(super) const MAX_IDLE_TIME: Duration = Duration::from_secs(90);
pub(super) const IDLE_CHECK_PERIOD: Duration = Duration::from_secs(30);
const HOW_TO_ALLOW: &str = "; allow it in a ClusterRole with the label rbac.oam.dev/aggregate-to-controller=true";

#[derive(Clone, Debug, thiserror::Error)]
pub enum WatchError {
    #[error("the controller follows {MAX_WATCHES} kinds already")]
    TooManyKinds,
    #[error("the controller cannot list {}: {cause}{}", .kind.plural(), if .cause.contains("forbidden") { HOW_TO_ALLOW } else { "" })]
    ListFailed { kind: Kind, cause: String, is_refused: bool },
    #[error("the controller cannot list {}: no answer yet", .0.plural())]
    ListPending(Kind),
}

#[derive(Default)]
struct Progress {
    is_synced: bool,
    /// The highest resource version that has been seen.
    resource_version: u64,
    /// The latest failure to list or watch.
    failure: Option<WatchFailure>,
}

pub(super) struct Watch {
    progress: watch::Receiver<Progress>,
    /// The time is `None` for a permanent watch.
    last_needed: Mutex<Option<Instant>>,
}

impl Watch {
    fn mark_needed(&self) {
        if let Some(last_needed) = &mut *self.last_needed.lock() {
            *last_needed = Instant::now();
        }
    }

    /// Whether nobody but the cache holds the watch, and nobody has needed it lately.
    fn is_idle(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == 1 && self.last_needed.lock().is_some_and(|time| time.elapsed() >= MAX_IDLE_TIME)
    }
}

/// A watch does not stop while there is a handle to it.
#[derive(Clone)]
pub struct WatchHandle {
    watch: Arc<Watch>,
    /// Whether the watch's idle time starts over when the handle is dropped. Its holder may just have created an
    /// object that the cache has not seen yet.
    prolongs: bool,
}

impl Drop for WatchHandle {
    fn drop(&mut self) {
        if self.prolongs {
            self.watch.mark_needed();
        }
    }
}

impl WatchHandle {
    async fn wait_until_synced(self, kind: &Kind) -> Result<Self, WatchError> {
        let mut progress = self.watch.progress.clone();
        let has_answer = |progress: &Progress| progress.is_synced || progress.failure.is_some();
        let _ = timeout(SYNC_TIMEOUT, progress.wait_for(has_answer)).await;
        match &*progress.borrow() {
            Progress { is_synced: true, .. } => Ok(self),
            Progress { failure: Some(WatchFailure { cause, refusal }), .. } => {
                Err(WatchError::ListFailed { kind: kind.clone(), cause: cause.clone(), is_refused: refusal.is_some() })
            }
            Progress { failure: None, .. } => Err(WatchError::ListPending(kind.clone())),
        }
    }
}

impl Cache {
    /// Starts watches that never stop, and waits for their first lists for as long as that takes.
    pub async fn watch_permanently(self: &Arc<Self>, kinds: impl Iterator<Item = Kind>) {
        let watches = kinds.filter_map(|kind| self.find_or_start_watch(&kind).ok());
        let syncs = watches.map(|watch| async move {
            *watch.last_needed.lock() = None;
            let mut progress = watch.progress.clone();
            let _ = progress.wait_for(|progress| progress.is_synced).await;
        });
        join_all(syncs).await;
    }

    /// Watches a kind, and returns once the cache has its objects.
    pub async fn watch(self: &Arc<Self>, kind: &Kind) -> Result<WatchHandle, WatchError> {
        WatchHandle { watch: self.find_or_start_watch(kind)?, prolongs: true }.wait_until_synced(kind).await
    }

    /// Returns once the cache has the objects of a kind in a namespace, or in all namespaces if that is empty. If
    /// there are no such objects, this neither starts a watch nor prolongs one.
    pub async fn watch_if_populated(
        self: &Arc<Self>,
        kind: &Kind,
        namespace: &str,
    ) -> Result<Option<WatchHandle>, WatchError> {
        let running = self.watches.lock().get(kind).cloned();
        if let Some(watch) = running {
            return WatchHandle { watch, prolongs: false }.wait_until_synced(kind).await.map(Some);
        }
        if let Some(label) = self.indexer.required_label(kind) {
            let api = Api::new(self.client.clone());
            let answer = timeout(SYNC_TIMEOUT, api.has_labelled(kind, namespace, label)).await;
            let answer = answer.map_err(|_| WatchError::ListPending(kind.clone()))?;
            let list_failed = |error: RequestError| WatchError::ListFailed {
                kind: kind.clone(),
                cause: error.to_string(),
                is_refused: matches!(error.code(), Some(403..=405)),
            };
            if !answer.map_err(list_failed)? {
                return Ok(None);
            }
        }
        self.watch(kind).await.map(Some)
    }

    /// Waits for a short while until the cache has seen a version of a kind, if that kind is watched.
    pub async fn wait_for_version(&self, kind: &Kind, version: u64) {
        let progress = self.watches.lock().get(kind).map(|watch| watch.progress.clone());
        if let Some(mut progress) = progress {
            let _ = timeout(SYNC_TIMEOUT, progress.wait_for(|progress| progress.resource_version >= version)).await;
        }
    }

    fn find_or_start_watch(self: &Arc<Self>, kind: &Kind) -> Result<Arc<Watch>, WatchError> {
        let mut watches = self.watches.lock();
        if let Some(watch) = watches.get(kind) {
            return Ok(watch.clone());
        }
        if watches.len() >= MAX_WATCHES {
            return Err(WatchError::TooManyKinds);
        }
        let (sender, progress) = watch::channel(Progress::default());
        let task = WatchTask { cache: self.clone(), kind: kind.clone(), progress: sender, list: List::default() };
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task.run()));
        let watch = Arc::new(Watch { progress, last_needed: Mutex::new(Some(Instant::now())) });
        watches.insert(kind.clone(), watch.clone());
        Ok(watch)
    }
}

/// The only writer of one kind's objects in the cache.
struct WatchTask {
    cache: Arc<Cache>,
    kind: Kind,
    progress: watch::Sender<Progress>,
    list: List,
}

/// A list in progress. Readers keep the earlier state until it is complete.
#[derive(Default)]
struct List {
    entries: Vec<Arc<Entry>>,
    resource_version: u64,
}

impl WatchTask {
    async fn run(mut self) {
        let mut events = self.cache.client.watch(&self.kind, self.cache.indexer.required_label(&self.kind));
        let mut idle_checks = interval(IDLE_CHECK_PERIOD);
        idle_checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(event) = events.next() => self.handle(event),
                _ = idle_checks.tick() => {
                    if self.unregister_if_unused() {
                        return;
                    }
                }
            }
        }
    }

    /// Handles are given out under the same lock, so nobody gets one for a watch that is about to stop.
    fn unregister_if_unused(&self) -> bool {
        let mut watches = self.cache.watches.lock();
        let Some(watch) = watches.get(&self.kind).filter(|watch| watch.is_idle()) else { return false };
        if self.cache.store.lock().all().any(|entry| entry.key().kind == self.kind) {
            // Looking through the whole cache is slow, so the next look is put off.
            watch.mark_needed();
            return false;
        }
        watches.remove(&self.kind);
        true
    }

    fn handle(&mut self, event: WatchEvent) {
        match event {
            Ok(Event::Init) => self.list = List::default(),
            Ok(Event::InitApply(object)) => {
                self.list.resource_version = self.list.resource_version.max(version_of(&object));
                let entry = self.entry_for(object);
                self.list.entries.extend(entry);
            }
            Ok(Event::InitDone) => self.finish_list(),
            Ok(Event::Apply(object)) => {
                let version = version_of(&object);
                let name = IndexId::of_name(&self.kind, &object.namespace, &object.name);
                match self.entry_for(object) {
                    Some(entry) => self.cache.store.lock().insert(entry),
                    None => self.cache.remove(name),
                }
                self.progress
                    .send_modify(|progress| progress.resource_version = progress.resource_version.max(version));
            }
            Ok(Event::Delete(object)) => {
                self.cache.remove(IndexId::of_name(&self.kind, &object.namespace, &object.name))
            }
            Err(failure) => self.progress.send_modify(|progress| progress.failure = Some(failure)),
        }
    }

    fn entry_for(&self, WatchedObject { namespace, name, content }: WatchedObject) -> Option<Arc<Entry>> {
        let mut object = content?;
        // The items in the list of a built-in kind have neither of these fields.
        set_field(&mut object, "apiVersion", Some(self.kind.api_version().into()));
        set_field(&mut object, "kind", Some(self.kind.name().into()));
        let key = Key { kind: self.kind.clone(), namespace: namespace.into(), name: name.into() };
        let name = key.id();
        let entry = Entry::new(key, object, |key, object| self.cache.indexer.index(key, object));
        // A list shares the entries that have not changed, or it would hold a second copy of the whole kind.
        let unchanged = self.cache.peek(name).filter(|cached| cached.is_same_version(&entry));
        Some(unchanged.unwrap_or_else(|| Arc::new(entry)))
    }

    fn finish_list(&mut self) {
        let List { entries, resource_version } = std::mem::take(&mut self.list);
        let listed: HashSet<&Key> = entries.iter().map(|entry| entry.key()).collect();
        for cached in self.cache.all_of(&self.kind) {
            if !listed.contains(cached.key()) {
                self.cache.remove(cached.key().id());
            }
        }
        for entry in entries {
            self.cache.store.lock().insert(entry);
        }
        self.progress.send_replace(Progress { is_synced: true, resource_version, failure: None });
    }
}

fn version_of(object: &WatchedObject) -> u64 {
    object.content.as_ref().map_or(0, resource_version)
}
