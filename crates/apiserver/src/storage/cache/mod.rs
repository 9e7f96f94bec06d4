//! Every stored object in memory, with recent history and the watches on it. Nothing here does I/O.
//!
//! One lock covers all collections, so a revision is applied and announced as a whole. Decoding,
//! listing and undoing history all happen outside it.

mod contents;
mod history;
mod input;
mod items;
mod position;
mod term;
#[cfg(test)]
mod tests;
mod thrift;
mod watch;
mod watchers;

use std::collections::HashMap;
use std::sync::Arc;

use machinery::encoded::{Encoded, Revision};
use machinery::selector::Filter;
use parking_lot::RwLock;
use tokio::time::Instant;

pub use self::contents::Contents;
use self::history::{History, Transition};
use self::input::Update;
pub use self::input::{Image, Page, Step};
pub use self::items::Items;
use self::position::Position;
pub use self::position::{Doubt, Marker, Probe};
use self::watch::Queue;
pub use self::watch::{EventKind, Watch, WatchEnd, WatchItem};
use self::watchers::{Ticket, Watchers};
use super::identity::StoredIdentity;
use super::metrics::CollectionMetrics;
use super::{Error, Inventory, Snapshot, WatchStart};

const LONG_REPLAY: usize = 5_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Cold,
    Ready,
    Closed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub phase: Phase,
    /// Changes whenever the cache is filled or emptied.
    pub generation: u64,
    /// The revision that the cache is current through, or was when it was emptied.
    pub revision: Revision,
}

impl Progress {
    pub fn has_reached(&self, revision: Revision) -> bool {
        self.phase == Phase::Ready && self.revision >= revision
    }

    pub fn require_ready(&self) -> Result<(), Error> {
        match self.phase {
            Phase::Cold => Err(Error::NotLoaded),
            Phase::Ready => Ok(()),
            Phase::Closed => Err(Error::stopped()),
        }
    }
}

/// Where a new backend watch takes over.
pub struct ResumePoint {
    pub generation: u64,
    pub revision: Revision,
    pub marker: Marker,
    /// The old watch did not get this far. Only the marker vouches for the rest, so an edit made
    /// without it would be missed.
    pub skips_revisions: bool,
}

#[derive(Default)]
pub struct Cache {
    state: RwLock<State>,
    /// Sent only under the write lock, so it never goes back within a generation.
    progress: tokio::sync::watch::Sender<Progress>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    generation: u64,
    position: Position,
    loaded_at: Revision,
    identity: StoredIdentity,
    shelves: HashMap<Arc<str>, Shelf>,
    /// What the cache held when it was last emptied, until the follower takes it.
    last_inventory: Option<Inventory>,
}

/// One collection.
#[derive(Default)]
struct Shelf {
    contents: Arc<Contents>,
    history: History,
    watchers: Watchers,
    /// Set once somebody asks for the collection, so that stray keys make no time series.
    metrics: Option<CollectionMetrics>,
}

impl Cache {
    pub fn progress(&self) -> Progress {
        *self.progress.borrow()
    }

    pub fn subscribe(&self) -> tokio::sync::watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.write();
        let result = change(&mut state);
        let now = state.progress();
        self.progress.send_if_modified(|announced| std::mem::replace(announced, now) != now);
        result
    }

    /// Fills a cold cache.
    pub fn install(&self, image: Image) {
        self.change(|state| {
            state.phase = Phase::Ready;
            state.generation += 1;
            state.loaded_at = image.revision();
            state.position = Position::new(image.revision(), image.marker);
            state.identity = image.identity;
            for (name, contents) in image.collections {
                state.shelves.entry(name).or_default().contents = Arc::new(contents);
            }
            state.shelves.values().for_each(Shelf::report_size);
        });
    }

    /// Says whether the backend's watch got any further.
    pub fn apply(&self, steps: Vec<Step>) -> bool {
        let mut advanced = false;
        // The lock is taken for each revision, so that readers get in during a long batch.
        for step in steps {
            advanced |= self.change(|state| state.apply(step));
        }
        advanced
    }

    /// Takes in a linearizable read of the marker that began when the cache stood at `before`.
    pub fn observe(&self, before: Progress, probe: Probe) {
        self.change(|state| {
            if state.is_ready_in(before.generation)
                && let Err(doubt) = state.position.observe(before.revision, probe)
            {
                state.invalidate(doubt);
            }
        });
    }

    /// Empties the cache and ends every watch, unless that has been done since `generation`.
    pub fn invalidate(&self, generation: u64, doubt: Doubt) {
        self.change(|state| {
            if state.is_ready_in(generation) {
                state.invalidate(doubt);
            }
        });
    }

    pub fn close(&self) {
        self.change(|state| state.empty(Phase::Closed));
    }

    /// Whether the marker is known to be ahead.
    pub fn is_behind(&self) -> bool {
        self.state.read().position.is_behind()
    }

    pub fn marker_version(&self) -> u64 {
        self.state.read().position.marker().version()
    }

    /// `None` unless the cache is filled.
    pub fn inventory(&self) -> Option<Inventory> {
        let state = self.state.read();
        (state.phase == Phase::Ready).then(|| state.inventory())
    }

    pub fn take_last_inventory(&self) -> Option<Inventory> {
        self.state.write().last_inventory.take()
    }

    pub fn resume_point(&self) -> ResumePoint {
        let state = self.state.read();
        ResumePoint {
            generation: state.generation,
            revision: state.position.revision(),
            marker: state.position.marker().clone(),
            skips_revisions: state.position.is_past_watch(),
        }
    }

    pub fn trim(&self) {
        let now = Instant::now();
        self.state.write().shelves.values_mut().for_each(|shelf| shelf.history.trim(now));
        self.state.read().shorten_backlogs();
    }

    pub fn report(&self, collection: &Arc<str>, metrics: CollectionMetrics) {
        let mut state = self.state.write();
        let shelf = state.shelves.entry(collection.clone()).or_default();
        shelf.metrics = Some(metrics);
        shelf.report_size();
    }

    pub fn get(&self, collection: &str, key: &str) -> Result<Option<Arc<Encoded>>, Error> {
        let state = self.state.read();
        state.progress().require_ready()?;
        state.shelves.get(collection).map_or(Ok(None), |shelf| shelf.contents.get(key))
    }

    /// A snapshot for listing, as of `at` or else the present, and its revision.
    pub fn contents(&self, collection: &str, at: Option<Revision>) -> Result<(Revision, Arc<Contents>), Error> {
        let state = self.state.read();
        state.progress().require_ready()?;
        let revision = at.unwrap_or(state.position.revision());
        let later: Vec<_> = state.changes_after(collection, revision)?.cloned().collect();
        let mut contents = state.shelves.get(collection).map(|shelf| shelf.contents.clone()).unwrap_or_default();
        drop(state);
        for transition in later.iter().rev() {
            Arc::make_mut(&mut contents).undo(transition);
        }
        Ok((revision, contents))
    }

    pub fn snapshot(&self) -> Option<(Progress, Snapshot)> {
        let state = self.state.read();
        let snapshot = Snapshot {
            revision: state.position.revision(),
            premise: state.position.marker().premise(),
            collections: state.shelves.iter().map(|(name, shelf)| (name.clone(), shelf.contents.clone())).collect(),
        };
        (state.phase == Phase::Ready).then(|| (state.progress(), snapshot))
    }

    pub fn watch(self: &Arc<Self>, collection: &Arc<str>, filter: Filter, start: WatchStart) -> Result<Watch, Error> {
        let mut state = self.state.write();
        state.progress().require_ready()?;
        let revision = state.position.revision();
        let after = match start {
            WatchStart::After(after) => after,
            WatchStart::Snapshot(_) | WatchStart::Now(_) => revision,
        };
        let missed = state.changes_after(collection, after)?;
        let queue = Arc::new(Queue::new(missed.filter_map(|change| Some((change.kind_for(&filter)?, change.clone())))));
        let shelf = state.shelves.entry(collection.clone()).or_default();
        let initial = matches!(start, WatchStart::Snapshot(_)).then(|| (shelf.contents.clone(), filter.clone()));
        let ticket = shelf.watchers.add(filter, queue.clone());
        // Between two trims, a crowd of these could take far more than the bound.
        if queue.backlog().is_some_and(|(_, backlog)| backlog.events > LONG_REPLAY) {
            state.shorten_backlogs();
        }
        drop(state);
        let initial = initial.map(|(contents, filter)| (Items::matching(contents, filter, None), revision));
        Ok(Watch::new(Registration { cache: self.clone(), collection: collection.clone(), ticket }, queue, initial))
    }
}

/// A watch's place among its collection's watchers, given up on drop.
struct Registration {
    cache: Arc<Cache>,
    collection: Arc<str>,
    ticket: Ticket,
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(shelf) = self.cache.state.write().shelves.get_mut(&self.collection) {
            shelf.watchers.remove(self.ticket);
        }
    }
}

impl State {
    fn progress(&self) -> Progress {
        Progress { phase: self.phase, generation: self.generation, revision: self.position.revision() }
    }

    fn inventory(&self) -> Inventory {
        let collections = self.shelves.iter().map(|(name, shelf)| (name.clone(), shelf.contents.clone()));
        Inventory::new(self.identity.clone(), self.position.marker().version(), collections.collect())
    }

    fn is_ready_in(&self, generation: u64) -> bool {
        self.phase == Phase::Ready && self.generation == generation
    }

    fn changes_after(
        &self,
        collection: &str,
        requested: Revision,
    ) -> Result<impl Iterator<Item = &Arc<Transition>>, Error> {
        let history = self.shelves.get(collection).map(|shelf| &shelf.history);
        let oldest = self.loaded_at.max(history.map_or(0, History::forgotten_through));
        if !(oldest..=self.position.revision()).contains(&requested) {
            return Err(Error::Expired { requested, oldest });
        }
        Ok(history.map(|history| history.after(requested)).into_iter().flatten())
    }

    fn apply(&mut self, step: Step) -> bool {
        if self.phase != Phase::Ready {
            return false;
        }
        let admitted = self.position.admit(&step).unwrap_or_else(|doubt| {
            self.invalidate(doubt);
            if let Some(inventory) = &mut self.last_inventory {
                step.deleted_by_hand().for_each(|update| inventory.note_deleted(&update.collection, &update.key));
            }
            false
        });
        if admitted {
            for update in step.updates {
                self.shelves.entry(update.collection.clone()).or_default().apply(step.revision, update);
            }
            self.shorten_histories();
        }
        admitted
    }

    fn invalidate(&mut self, doubt: Doubt) {
        tracing::warn!(revision = self.position.revision(), "refilling the storage cache and ending watches: {doubt}");
        self.last_inventory = Some(self.inventory());
        self.empty(Phase::Cold);
    }

    fn empty(&mut self, phase: Phase) {
        self.phase = phase;
        self.generation += 1;
        for shelf in self.shelves.values_mut() {
            shelf.watchers.reset();
            shelf.contents = Arc::default();
            shelf.history = History::default();
        }
    }
}

impl Shelf {
    fn apply(&mut self, revision: Revision, update: Update) {
        let Update { key, entry, .. } = update;
        if self.contents.revision_of(&key) == Some(revision) {
            return;
        }
        let current = entry.object().cloned();
        let previous = Arc::make_mut(&mut self.contents).set(key, entry);
        self.report_size();
        if let Some(transition) = Transition::new(revision, previous, current).map(Arc::new) {
            let overflowed = self.watchers.announce(&transition);
            if let Some(metrics) = &self.metrics {
                metrics.terminated_watchers.inc_by(overflowed);
            }
            self.history.push(transition, Instant::now());
        }
    }

    fn report_size(&self) {
        if let Some(metrics) = &self.metrics {
            metrics.set_objects(self.contents.len(), self.contents.undecodable().len());
        }
    }
}
