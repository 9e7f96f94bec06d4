//! One client's stream of events, and the bounded queue that feeds it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::task::AtomicWaker;
use machinery::encoded::{Encoded, Revision};
use parking_lot::Mutex;

use super::history::CacheEvent;
use super::{Items, Registration};

/// How far a watcher may fall behind once it has caught up.
const STEADY_BACKLOG: Backlog = Backlog { events: 5_000, bytes: 32 << 20 };
/// How much may be queued behind the initial or replayed events, until the watcher first catches up.
const STARTING_BACKLOG: Backlog = Backlog { events: 100_000, bytes: 128 << 20 };
/// How many slots an empty queue keeps allocated.
const IDLE_CAPACITY: usize = 64;

/// The type of a watch event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// The object was created, or began to match the watch's filter.
    Added,
    /// The object changed, and matches the filter both before and after.
    Modified,
    /// The object was deleted, or stopped matching the filter.
    Deleted,
}

/// What a [`Watch`] delivers.
#[derive(Clone, Debug)]
pub enum WatchItem {
    /// A change to an object, or one of the initial objects.
    Event(EventKind, Arc<Encoded>),
    /// Marks the end of the initial events, and gives their revision. It comes once, even if there were none.
    InitialEventsEnd(Revision),
}

/// Why a watch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WatchEnd {
    /// The watcher's backlog exceeded a limit. The events that were delivered before have no gap.
    #[error("the watch fell too far behind")]
    TooSlow,
    /// The cache was invalidated or the store has stopped. Undelivered events were dropped.
    #[error("the cache was rebuilt or the store has stopped")]
    Reset,
}

/// A stream of events for the objects that match a filter. Dropping it ends the watch.
pub struct Watch {
    registration: Registration,
    queue: Arc<Queue>,
    /// The initial objects that have not been delivered yet, and their revision.
    initial: Option<(Items, Revision)>,
}

impl Watch {
    pub(super) fn new(registration: Registration, queue: Arc<Queue>, initial: Option<(Items, Revision)>) -> Self {
        Watch { registration, queue, initial }
    }

    /// Waits for the next item. Cancelling the call loses no item.
    pub async fn next(&mut self) -> Result<WatchItem, WatchEnd> {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    /// Polls for the next item. Once the watch has ended, every call returns the same error.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<WatchItem, WatchEnd>> {
        // A selector may skip many objects, so the search yields to the other tasks on this thread.
        if self.initial.as_mut().is_some_and(|(items, _)| !items.prepare()) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.queue.reader.register(context.waker());
        self.take().transpose().map_or(Poll::Pending, Poll::Ready)
    }

    /// Returns the next item if one is ready, and ignores the end of the watch.
    #[cfg(test)]
    pub fn try_next(&mut self) -> Option<WatchItem> {
        self.take().ok().flatten()
    }

    /// Returns a revision through which every event has been delivered. Returns `None` during the initial events and
    /// after the watch has ended.
    pub fn bookmark(&mut self) -> Option<Revision> {
        if self.initial.is_some() {
            return None;
        }
        // The revision is read before the queue, because it is published only after its events are queued.
        let published = self.registration.cache.progress().revision;
        let state = self.queue.state.lock();
        match state.events.front() {
            Some((_, undelivered)) => Some(undelivered.revision() - 1),
            None => state.end.is_none().then_some(published),
        }
    }

    fn take(&mut self) -> Result<Option<WatchItem>, WatchEnd> {
        let Some((items, revision)) = &mut self.initial else {
            return Ok(self.queue.pop()?.map(|(kind, event)| WatchItem::Event(kind, event.object_for(kind))));
        };
        if self.queue.state.lock().end == Some(WatchEnd::Reset) {
            return Err(WatchEnd::Reset);
        }
        if let Some(object) = items.next() {
            return Ok(Some(WatchItem::Event(EventKind::Added, object)));
        }
        let end = WatchItem::InitialEventsEnd(*revision);
        self.initial = None;
        Ok(Some(end))
    }
}

/// The size of a watcher's queue.
#[derive(Clone, Copy)]
pub struct Backlog {
    pub events: usize,
    pub bytes: usize,
}

type Queued = (EventKind, Arc<CacheEvent>);

/// The error for an event that does not fit in a watcher's queue.
pub struct Overflow;

/// The events that one watcher has not received yet.
pub struct Queue {
    state: Mutex<QueueState>,
    reader: AtomicWaker,
}

struct QueueState {
    events: VecDeque<Queued>,
    bytes: usize,
    allowed: Backlog,
    end: Option<WatchEnd>,
}

impl Queue {
    /// Returns a queue that starts with the `replayed` events.
    pub fn new(replayed: impl Iterator<Item = Queued>) -> Self {
        let events: VecDeque<_> = replayed.collect();
        let bytes = events.iter().map(|(_, event)| event.size()).sum();
        let allowed = Backlog { events: events.len() + STARTING_BACKLOG.events, bytes: bytes + STARTING_BACKLOG.bytes };
        Queue { state: Mutex::new(QueueState { events, bytes, allowed, end: None }), reader: AtomicWaker::new() }
    }

    /// Queues an event. This fails once, for the first event that does not fit, and nothing is queued after that.
    pub fn push(&self, kind: EventKind, event: &Arc<CacheEvent>) -> Result<(), Overflow> {
        let mut state = self.state.lock();
        if state.end.is_some() {
            return Ok(());
        }
        let is_full = state.events.len() >= state.allowed.events || state.bytes >= state.allowed.bytes;
        // A client resumes after the last revision that it saw, so it must get all events of a revision or none.
        if is_full && state.events.back().is_some_and(|(_, last)| last.revision() != event.revision()) {
            state.end = Some(WatchEnd::TooSlow);
            return Err(Overflow);
        }
        state.bytes += event.size();
        state.events.push_back((kind, event.clone()));
        drop(state);
        self.reader.wake();
        Ok(())
    }

    /// Returns the oldest queued revision and the memory that the queue takes, or `None` if the queue is empty.
    pub fn backlog(&self) -> Option<(Revision, Backlog)> {
        let state = self.state.lock();
        let (_, oldest) = state.events.front()?;
        Some((oldest.revision(), Backlog { events: state.events.capacity(), bytes: state.bytes }))
    }

    /// Ends the watch after the oldest queued revision, because the client may have read part of that revision.
    /// Returns false if the watch had already ended or its queue is empty.
    pub fn terminate(&self) -> bool {
        let mut state = self.state.lock();
        let oldest = state.events.front().map(|(_, event)| event.revision());
        let Some(oldest) = oldest else { return false };
        state.events.retain(|(_, event)| event.revision() == oldest);
        state.events.shrink_to_fit();
        state.bytes = state.events.iter().map(|(_, event)| event.size()).sum();
        state.end.replace(WatchEnd::TooSlow).is_none()
    }

    /// Ends the watch and drops the queued events, because they come from a cache that is no longer trusted.
    pub fn reset(&self) {
        let mut state = self.state.lock();
        state.events = VecDeque::new();
        state.bytes = 0;
        state.end = Some(WatchEnd::Reset);
        self.reader.wake();
    }

    fn pop(&self) -> Result<Option<Queued>, WatchEnd> {
        let mut state = self.state.lock();
        let Some((kind, event)) = state.events.pop_front() else {
            state.allowed = STEADY_BACKLOG;
            state.events.shrink_to(IDLE_CAPACITY);
            return state.end.map_or(Ok(None), Err);
        };
        state.bytes -= event.size();
        Ok(Some((kind, event)))
    }
}
