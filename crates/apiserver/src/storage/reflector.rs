//! Loads the cache from the backend and keeps it current with one watch, as client-go's reflector does. Whenever the
//! cache is invalidated, it is loaded again.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use machinery::encoded::Revision;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::backend::{BackendError, Batches, Change, Event, Order, Record, Scan};
use super::cache::{DecodedPage, InitialState, InvalidationReason, Marker, Phase, RevisionChanges};
use super::format::{self, Format};
use super::identity::{IdentityValue, StoredIdentity};
use super::{Cause, Decision, Gate, Inventory, StoreInner};

/// How many pages are decoded at once while the previous page is indexed.
const CONCURRENT_DECODES: usize = 2;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// How long a watch may deliver nothing while the marker is ahead of the cache. The timeout starts short enough that
/// a waiting read is still served. It doubles for as long as reopening the watch does not help, because etcd may just
/// need longer to find a backlog.
const MIN_STALL_TIMEOUT: Duration = Duration::from_millis(1500);
const MAX_STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How often a refused store is checked for a new identity or new writes.
const REFUSED_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How often a refused store is read in full, because nothing else reveals keys that were put back by hand.
const REFUSED_LOAD_INTERVAL: Duration = Duration::from_secs(30);
/// An outage is logged when it starts, and then at this interval.
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error("the stored format is {0}")]
    Format(String),
    #[error("the load was interrupted")]
    Interrupted,
}

/// Why a watch of the backend ended.
#[derive(Debug, thiserror::Error)]
enum WatchError {
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error("the watch delivers nothing although there are changes")]
    Stalled,
    #[error("the cache was emptied")]
    Invalidated,
}

struct Reflector<'a> {
    store: &'a StoreInner,
    stall_timeout: Duration,
    last_warning: Option<Instant>,
}

/// Keeps the cache loaded and current. Returns only if the stored format is unsupported, and returns that format.
pub async fn run(store: &StoreInner) -> String {
    let mut reflector = Reflector { store, stall_timeout: MIN_STALL_TIMEOUT, last_warning: None };
    loop {
        match load(store).await {
            Ok(None) => continue,
            Ok(Some(initial_state)) => {
                tracing::info!(revision = initial_state.revision(), "the storage cache is filled");
                store.cache.install(initial_state);
                store.loaded_once.send_replace(true);
                reflector.watch_until_invalidated().await;
                if let Some(last) = store.cache.take_last_inventory()
                    && let Some(gate) = &store.gate
                {
                    gate.emptied(&last);
                }
            }
            Err(LoadError::Format(found)) => return found,
            Err(error) => reflector.warn_rate_limited("cannot fill the storage cache", &error),
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// Reads the store and asks the gate whether it may be served. Returns `None` if the store has to be read again.
async fn load(store: &StoreInner) -> Result<Option<InitialState>, LoadError> {
    if let Some(gate) = &store.gate {
        gate.prepare().await;
    }
    let initial_state = read(store).await?;
    if let Some(gate) = &store.gate {
        let found = initial_state.inventory();
        let decision = gate.decide(&found).await;
        let identify =
            async |id| found.stored_identity.replace(&*store.backend, &store.layout, &IdentityValue::new(id)).await;
        match decision {
            Decision::Serve => {}
            // If another replica has written an identity first, the next load finds that one.
            Decision::Identify(id) => {
                identify(id).await?;
                return Ok(None);
            }
            Decision::IdentifyIfPossible(id) => match identify(id).await {
                Ok(_) => return Ok(None),
                Err(BackendError::Full) => {}
                Err(error) => return Err(error.into()),
            },
            Decision::Refuse => {
                drop(initial_state);
                wait_after_refusal(store, &**gate, found).await;
                return Ok(None);
            }
        }
    }
    Ok(Some(initial_state))
}

/// Waits until the store, or the gate's decision about it, may have changed.
async fn wait_after_refusal(store: &StoreInner, gate: &dyn Gate, refused: Inventory) {
    let identity = refused.stored_identity.clone();
    let marker_version = refused.marker_version;
    drop(refused);
    let changed = async {
        loop {
            sleep(REFUSED_POLL_INTERVAL).await;
            if let Ok((now, version)) = StoredIdentity::read(&*store.backend, &store.layout, None).await
                // An import changes the marker with every object. Its end is enough to wait for, and changes the
                // identity.
                && (now != identity || (version != marker_version && !now.is_importing()))
            {
                return;
            }
        }
    };
    tokio::select! {
        () = changed => {}
        () = gate.reconsider() => {}
        () = sleep(REFUSED_LOAD_INTERVAL) => {}
    }
}

/// Lists and decodes every key that the cache holds, at one revision.
async fn read(store: &StoreInner) -> Result<InitialState, LoadError> {
    if let Format::Other(found) = format::create_if_absent(&*store.backend, &store.layout).await? {
        return Err(LoadError::Format(found));
    }
    advance_revision_past(store, store.cache.progress().revision).await?;
    let scan =
        store.backend.scan(Scan { keys: store.layout.cached_keys(), at: None, keys_only: false, order: Order::Any });
    let snapshot = store.metrics.measure(["list", "", ""], scan).await?;
    let decode = |records: Vec<Record>| {
        let layout = store.layout.clone();
        off_thread(move || DecodedPage::decode(&layout, &records))
    };
    let mut pages = snapshot.pages.err_into().map_ok(decode).try_buffer_unordered(CONCURRENT_DECODES);
    let mut initial_state = InitialState::new(snapshot.revision);
    let mut next_page = pages.try_next().await?;
    while let Some(page) = next_page {
        (initial_state, next_page) = tokio::try_join!(off_thread(move || initial_state.with(page)), pages.try_next())?;
    }
    // Another process may have changed the format since it was checked above.
    if initial_state.has_supported_format() { Ok(initial_state) } else { Err(LoadError::Interrupted) }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, LoadError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| LoadError::Interrupted)
}

/// Makes sure that the backend is not at `invalid_revision`, the last revision of a cache that was invalidated.
/// Clients may hold wrong state for that revision, and could resume a watch from it if the reloaded cache began there
/// too.
async fn advance_revision_past(store: &StoreInner, invalid_revision: Revision) -> Result<(), BackendError> {
    let key = store.layout.fence_key();
    let lookup = store.backend.get(key.clone(), None).await?;
    if lookup.revision == invalid_revision {
        let change = match lookup.record {
            Some(record) => Change::Update { expected: record.revision, value: record.value },
            None => Change::Create("".into()),
        };
        // A conflict means that another replica has advanced the revision, which is just as good.
        store.backend.write(store.layout.uncounted_write(key, change)).await?;
    }
    Ok(())
}

impl Reflector<'_> {
    /// Applies the backend's events to the cache, and reopens the watch as needed, until the cache is invalidated.
    async fn watch_until_invalidated(&mut self) {
        let cache = &self.store.cache;
        let loaded = cache.progress();
        let mut opened =
            self.store.backend.watch(self.store.layout.cached_keys(), loaded.revision).await.map_err(WatchError::from);
        loop {
            let ended = match opened {
                Ok(events) => self.apply_events(events).await,
                Err(error) => error,
            };
            match ended {
                WatchError::Backend(BackendError::OutOfHistory) => {
                    cache.invalidate(loaded.generation, InvalidationReason::HistoryGone)
                }
                WatchError::Invalidated => {}
                WatchError::Backend(_) => {
                    self.warn_rate_limited("the storage watch is broken", &ended);
                    sleep(RETRY_PAUSE).await;
                }
                WatchError::Stalled => {
                    tracing::warn!(
                        patience = ?self.stall_timeout,
                        "the storage watch has stalled and will be reopened"
                    );
                    self.stall_timeout = MAX_STALL_TIMEOUT.min(self.stall_timeout * 2);
                }
            }
            if cache.progress().phase != Phase::Ready {
                return;
            }
            opened = self.reopen().await;
        }
    }

    async fn reopen(&self) -> Result<Batches<Event>, WatchError> {
        let StoreInner { backend, cache, layout, check_consistency_now, .. } = self.store;
        let resume = cache.resume_point();
        // A restore breaks the watch, and the restored backend may since have passed the cache's revision. The
        // marker's value at that revision tells whether the history is still the same.
        let stored = backend.get(layout.marker_key(), Some(resume.revision)).await?.record;
        if stored.as_ref().map(Marker::from).unwrap_or_default() != resume.marker {
            cache.invalidate(resume.generation, InvalidationReason::Diverged);
            return Err(WatchError::Invalidated);
        }
        let events = backend.watch(layout.cached_keys(), resume.revision).await?;
        if resume.skips_revisions {
            check_consistency_now.notify_one();
        }
        Ok(events)
    }

    async fn apply_events(&mut self, mut events: Batches<Event>) -> WatchError {
        let StoreInner { cache, layout, .. } = self.store;
        let mut checks = interval(CHECK_INTERVAL);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut behind_since = None;
        loop {
            tokio::select! {
                // Events come first. If this process was paused, events that are waiting must not count as a stall.
                biased;
                batch = events.next() => {
                    let batch = match batch {
                        Some(Ok(batch)) => batch,
                        Some(Err(error)) => return error.into(),
                        None => return BackendError::Unavailable(Cause::WatchEnded).into(),
                    };
                    if cache.apply(RevisionChanges::decode_all(layout, &batch)) {
                        behind_since = None;
                        self.stall_timeout = MIN_STALL_TIMEOUT;
                        self.last_warning = None;
                    }
                }
                _ = checks.tick() => {
                    cache.trim();
                    if !cache.is_behind() {
                        behind_since = None;
                    } else if behind_since.get_or_insert_with(Instant::now).elapsed() >= self.stall_timeout {
                        return WatchError::Stalled;
                    }
                }
            }
            if cache.progress().phase != Phase::Ready {
                return WatchError::Invalidated;
            }
        }
    }

    fn warn_rate_limited(&mut self, what: &str, error: &dyn std::error::Error) {
        if self.last_warning.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            self.last_warning = Some(Instant::now());
            tracing::warn!(%error, "{what}; retrying");
        }
    }
}
