//! The cache's data: its objects, its indexes, and who is subscribed to them.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use tokio::sync::{Notify, mpsc};

use super::{Entry, IndexId};
use crate::client::Kind;

/// An entry that sorts by its key, so that an index lists its objects in the same order in every process.
struct ByKey(Arc<Entry>);

impl Ord for ByKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key().cmp(other.0.key())
    }
}

impl PartialOrd for ByKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key() == other.0.key()
    }
}

impl Eq for ByKey {}

struct AdditionListener {
    kinds: &'static [Kind],
    sender: mpsc::UnboundedSender<Arc<Entry>>,
}

impl AdditionListener {
    fn offer(&self, entry: &Arc<Entry>) {
        if self.kinds.contains(&entry.key().kind) {
            // The receiver is gone only when the controller stops.
            let _ = self.sender.send(entry.clone());
        }
    }
}

/// All indexes share one tree, and so do all subscriptions. Most have a single member, and a collection for each
/// would take many times the memory.
#[derive(Default)]
pub struct Store {
    by_name: HashMap<IndexId, Arc<Entry>>,
    /// No stored pair has `None`, which is only the lower bound for a search.
    indexed: BTreeSet<(IndexId, Option<ByKey>)>,
    /// The second part of the key is the address of the `Notify`.
    subscriptions: BTreeMap<(IndexId, usize), Arc<Notify>>,
    listeners: Vec<AdditionListener>,
}

impl Store {
    pub fn get(&self, name: IndexId) -> Option<Arc<Entry>> {
        self.by_name.get(&name).cloned()
    }

    pub fn list(&self, index: IndexId) -> Vec<Arc<Entry>> {
        let members = self.indexed.range((index, None)..).take_while(|(id, _)| *id == index);
        members.filter_map(|(_, entry)| Some(entry.as_ref()?.0.clone())).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.by_name.values()
    }

    /// Returns false if the subscription exists already.
    pub fn subscribe(&mut self, id: IndexId, notify: &Arc<Notify>) -> bool {
        self.subscriptions.insert((id, Arc::as_ptr(notify).addr()), notify.clone()).is_none()
    }

    pub fn unsubscribe(&mut self, id: IndexId, notify: &Arc<Notify>) {
        self.subscriptions.remove(&(id, Arc::as_ptr(notify).addr()));
    }

    pub fn additions(&mut self, kinds: &'static [Kind]) -> mpsc::UnboundedReceiver<Arc<Entry>> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let listener = AdditionListener { kinds, sender };
        for entry in self.all() {
            listener.offer(entry);
        }
        self.listeners.push(listener);
        receiver
    }

    pub fn insert(&mut self, new: Arc<Entry>) {
        let name = new.key().id();
        match self.by_name.insert(name, new.clone()) {
            Some(old) => {
                self.remove_from_indexes(&old);
                if old.mark != new.mark {
                    self.wake(name);
                }
                self.wake_indexes(&old, Some(&new));
                self.wake_indexes(&new, Some(&old));
            }
            None => {
                self.wake(name);
                self.wake_indexes(&new, None);
                for listener in &self.listeners {
                    listener.offer(&new);
                }
            }
        }
        for (index, _) in &new.filings {
            self.indexed.insert((*index, Some(ByKey(new.clone()))));
        }
    }

    pub fn remove(&mut self, name: IndexId) {
        if let Some(old) = self.by_name.remove(&name) {
            self.remove_from_indexes(&old);
            self.wake(name);
            self.wake_indexes(&old, None);
        }
    }

    fn remove_from_indexes(&mut self, entry: &Arc<Entry>) {
        for (index, _) in &entry.filings {
            self.indexed.remove(&(*index, Some(ByKey(entry.clone()))));
        }
    }

    /// Wakes the readers of the indexes in which `entry` has a filing that its other version lacks.
    fn wake_indexes(&self, entry: &Entry, other_version: Option<&Entry>) {
        for filing in &entry.filings {
            if other_version.is_none_or(|other| other.filings.binary_search(filing).is_err()) {
                self.wake(filing.0);
            }
        }
    }

    fn wake(&self, id: IndexId) {
        for (_, notify) in self.subscriptions.range((id, 0)..=(id, usize::MAX)) {
            notify.notify_one();
        }
    }
}
