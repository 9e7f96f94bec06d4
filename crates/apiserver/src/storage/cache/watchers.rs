//! A collection's watchers, filed so that a change visits few that it cannot concern.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::selector::Filter;

use super::history::Transition;
use super::term::Term;
use super::watch::Queue;

/// What every match of a watcher's filter has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Anchor {
    namespace: Option<Term>,
    name_or_label: Option<Term>,
}

#[derive(Clone, Copy)]
pub struct Ticket {
    anchor: Anchor,
    id: u64,
}

pub(super) struct Watcher {
    filter: Filter,
    queue: Arc<Queue>,
}

#[derive(Default)]
pub struct Watchers {
    filed: HashMap<Anchor, HashMap<u64, Watcher>>,
    /// Never reused, so that a ticket from before a reset removes nobody else.
    last_id: u64,
}

impl Watchers {
    pub fn add(&mut self, filter: Filter, queue: Arc<Queue>) -> Ticket {
        let namespace = filter.only_namespace().map(Term::namespace);
        let equalities = Term::required_by(&filter).into_iter().filter(|terms| terms.len() == 1).flatten();
        // The least crowded label is the likeliest to tell this watcher from the others.
        let anchor = equalities
            .map(|term| Anchor { namespace, name_or_label: Some(term) })
            .min_by_key(|anchor| self.filed.get(anchor).map_or(0, HashMap::len))
            .unwrap_or(Anchor { namespace, name_or_label: None });
        self.last_id += 1;
        self.filed.entry(anchor).or_default().insert(self.last_id, Watcher { filter, queue });
        Ticket { anchor, id: self.last_id }
    }

    pub fn remove(&mut self, ticket: Ticket) {
        if let Some(watchers) = self.filed.get_mut(&ticket.anchor) {
            watchers.remove(&ticket.id);
            if watchers.is_empty() {
                self.filed.remove(&ticket.anchor);
            }
        }
    }

    pub fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.filed.values().flat_map(HashMap::values).map(|watcher| &*watcher.queue)
    }

    pub fn reset(&mut self) {
        for watcher in std::mem::take(&mut self.filed).values().flat_map(HashMap::values) {
            watcher.queue.reset();
        }
    }

    /// Queues the change for those who see it. Returns how many it ended as too slow.
    pub fn announce(&self, change: &Arc<Transition>) -> u64 {
        if self.filed.is_empty() {
            return 0;
        }
        let mut overflowed = 0;
        for watcher in self.candidates(change) {
            if let Some(kind) = change.kind_for(&watcher.filter) {
                overflowed += u64::from(watcher.queue.push(kind, change).is_err());
            }
        }
        overflowed
    }

    pub(super) fn candidates(&self, change: &Transition) -> impl Iterator<Item = &Watcher> {
        let objects = change.previous().into_iter().chain(change.current());
        let mut terms: Vec<_> = objects.flat_map(|object| Term::all_of(object)).map(Some).chain([None]).collect();
        terms.sort_unstable();
        terms.dedup();
        let namespaces = [None, Some(Term::namespace(change.namespace()))];
        terms
            .into_iter()
            .flat_map(move |name_or_label| namespaces.map(|namespace| Anchor { namespace, name_or_label }))
            .filter_map(|anchor| self.filed.get(&anchor))
            .flat_map(HashMap::values)
    }
}
