//! One reader's stream of changes, and the bounded queue behind it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::task::AtomicWaker;
use machinery::encoded::{Encoded, Revision};
use parking_lot::Mutex;

use super::history::Transition;
use super::{Items, Registration};

/// What a reader that has caught up may fall behind by.
const STEADY_BACKLOG: Backlog = Backlog { events: 5_000, bytes: 32 << 20 };
/// What may build up behind initial or replayed events, until the reader first catches up.
const STARTING_BACKLOG: Backlog = Backlog { events: 100_000, bytes: 128 << 20 };
/// Slots that an empty queue keeps allocated.
const IDLE_CAPACITY: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Debug)]
pub enum WatchItem {
    Event(EventKind, Arc<Encoded>),
    /// Comes once, after a snapshot's objects, even if it has none.
    InitialEventsEnd(Revision),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WatchEnd {
    /// What was returned before it has no gap.
    #[error("the watch fell too far behind")]
    TooSlow,
    #[error("the cache was rebuilt or the store has stopped")]
    Reset,
}

pub struct Watch {
    registration: Registration,
    queue: Arc<Queue>,
    /// The rest of the snapshot, and its revision.
    initial: Option<(Items, Revision)>,
}

impl Watch {
    pub(super) fn new(registration: Registration, queue: Arc<Queue>, initial: Option<(Items, Revision)>) -> Self {
        Watch { registration, queue, initial }
    }

    /// Safe to cancel: no item is lost.
    pub async fn next(&mut self) -> Result<WatchItem, WatchEnd> {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    /// Once it has ended, it goes on saying so.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<WatchItem, WatchEnd>> {
        // A selector may pass over many objects, and others share this thread.
        if self.initial.as_mut().is_some_and(|(items, _)| !items.prepare()) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.queue.reader.register(context.waker());
        self.take().transpose().map_or(Poll::Pending, Poll::Ready)
    }

    /// What is ready now, without the end.
    #[cfg(test)]
    pub fn try_next(&mut self) -> Option<WatchItem> {
        self.take().ok().flatten()
    }

    /// A revision through which everything has been returned. `None` during the initial events
    /// and after the end.
    pub fn bookmark(&mut self) -> Option<Revision> {
        if self.initial.is_some() {
            return None;
        }
        // Read first: a revision is announced only after its events are queued.
        let announced = self.registration.cache.progress().revision;
        let state = self.queue.state.lock();
        match state.events.front() {
            Some((_, undelivered)) => Some(undelivered.revision() - 1),
            None => state.end.is_none().then_some(announced),
        }
    }

    fn take(&mut self) -> Result<Option<WatchItem>, WatchEnd> {
        let Some((items, revision)) = &mut self.initial else {
            return Ok(self.queue.pop()?.map(|(kind, change)| WatchItem::Event(kind, change.object_for(kind))));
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

#[derive(Clone, Copy)]
pub struct Backlog {
    pub events: usize,
    pub bytes: usize,
}

type Queued = (EventKind, Arc<Transition>);

pub struct Overflow;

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
    pub fn new(replayed: impl Iterator<Item = Queued>) -> Self {
        let events: VecDeque<_> = replayed.collect();
        let bytes = events.iter().map(|(_, change)| change.size()).sum();
        let allowed = Backlog { events: events.len() + STARTING_BACKLOG.events, bytes: bytes + STARTING_BACKLOG.bytes };
        Queue { state: Mutex::new(QueueState { events, bytes, allowed, end: None }), reader: AtomicWaker::new() }
    }

    /// Fails once, with the first change that does not fit. Nothing is queued after that.
    pub fn push(&self, kind: EventKind, change: &Arc<Transition>) -> Result<(), Overflow> {
        let mut state = self.state.lock();
        if state.end.is_some() {
            return Ok(());
        }
        let is_full = state.events.len() >= state.allowed.events || state.bytes >= state.allowed.bytes;
        // A client resumes after the last revision that it saw, so none may be cut in two.
        if is_full && state.events.back().is_some_and(|(_, last)| last.revision() != change.revision()) {
            state.end = Some(WatchEnd::TooSlow);
            return Err(Overflow);
        }
        state.bytes += change.size();
        state.events.push_back((kind, change.clone()));
        drop(state);
        self.reader.wake();
        Ok(())
    }

    /// The oldest revision that is queued, and the memory that the queue takes.
    pub fn backlog(&self) -> Option<(Revision, Backlog)> {
        let state = self.state.lock();
        let (_, oldest) = state.events.front()?;
        Some((oldest.revision(), Backlog { events: state.events.capacity(), bytes: state.bytes }))
    }

    /// Ends the watch after its oldest revision, part of which may have been read. False if it had ended already.
    pub fn cut(&self) -> bool {
        let mut state = self.state.lock();
        let oldest = state.events.front().map(|(_, change)| change.revision());
        let Some(oldest) = oldest else { return false };
        state.events.retain(|(_, change)| change.revision() == oldest);
        state.events.shrink_to_fit();
        state.bytes = state.events.iter().map(|(_, change)| change.size()).sum();
        state.end.replace(WatchEnd::TooSlow).is_none()
    }

    /// Drops what is queued too, as it comes from a cache that is no longer trusted.
    pub fn reset(&self) {
        let mut state = self.state.lock();
        (state.events, state.bytes, state.end) = (VecDeque::new(), 0, Some(WatchEnd::Reset));
        self.reader.wake();
    }

    fn pop(&self) -> Result<Option<Queued>, WatchEnd> {
        let mut state = self.state.lock();
        let Some((kind, change)) = state.events.pop_front() else {
            state.allowed = STEADY_BACKLOG;
            state.events.shrink_to(IDLE_CAPACITY);
            return state.end.map_or(Ok(None), Err);
        };
        state.bytes -= change.size();
        Ok(Some((kind, change)))
    }
}
