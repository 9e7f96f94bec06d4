//! Fills the cache, keeps it current from the backend's watch, and refills it when in doubt.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use machinery::encoded::Revision;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::backend::{BackendError, Batches, Change, Event, Order, Record, Scan};
use super::cache::{Doubt, Image, Marker, Page, Phase, Step};
use super::format::{self, Format};
use super::identity::{self, StoredIdentity};
use super::{Decision, Gate, Inventory, Shared};

/// Pages that are decoded at once, while the one before them is indexed.
const DECODERS: usize = 2;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// How long a watch may deliver nothing while the marker is ahead. It is short enough that a
/// waiting read is still served, and doubles for as long as reopening does not help, because etcd
/// may just need longer to find a backlog.
const MIN_PATIENCE: Duration = Duration::from_millis(1500);
const MAX_PATIENCE: Duration = Duration::from_secs(30);
/// How often a refused store is checked for a new identity or new writes.
const REFUSED_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How often a refused store is read in full, because keys that are put back by hand show no other way.
const REFUSED_LOAD_INTERVAL: Duration = Duration::from_secs(30);
/// An outage is logged when it starts and then this often.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error("the stored format is {0}")]
    Format(String),
    #[error("the load was interrupted")]
    Interrupted,
}

/// Why a backend watch was given up.
#[derive(Debug, thiserror::Error)]
enum Break {
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error("the watch delivers nothing although there are changes")]
    Stalled,
    #[error("the cache was emptied")]
    Invalidated,
}

struct Follower<'a> {
    store: &'a Shared,
    patience: Duration,
    last_complaint: Option<Instant>,
}

/// Returns only if the stored format is not ours, and says which it is.
pub async fn run(store: &Shared) -> String {
    let mut follower = Follower { store, patience: MIN_PATIENCE, last_complaint: None };
    loop {
        match load(store).await {
            Ok(None) => continue,
            Ok(Some(image)) => {
                tracing::info!(revision = image.revision(), "the storage cache is filled");
                store.cache.install(image);
                store.loaded_once.send_replace(true);
                follower.follow().await;
                if let Some((gate, last)) = store.gate.as_ref().zip(store.cache.take_last_inventory()) {
                    gate.emptied(&last);
                }
            }
            Err(LoadError::Format(found)) => return found,
            Err(error) => follower.complain("cannot fill the storage cache", &error),
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// `None` if the store has to be read again.
async fn load(store: &Shared) -> Result<Option<Image>, LoadError> {
    if let Some(gate) = &store.gate {
        gate.prepare().await;
    }
    let image = read(store).await?;
    if let Some(gate) = &store.gate {
        let found = image.inventory();
        let decision = gate.decide(&found).await;
        let identify =
            async |id| found.stored_identity.replace(&*store.backend, &store.layout, &identity::Value::new(id)).await;
        match decision {
            Decision::Serve => {}
            // If another replica has given its own identity first, the next load finds that one.
            Decision::Identify(id) => return Ok(identify(id).await.map(|_| None)?),
            Decision::IdentifyIfPossible(id) => match identify(id).await {
                Err(BackendError::Full) => {}
                written => return Ok(written.map(|_| None)?),
            },
            Decision::Refuse => {
                drop(image);
                wait_after_refusal(store, &**gate, found).await;
                return Ok(None);
            }
        }
    }
    Ok(Some(image))
}

/// Returns when the store or the gate's view of it may have changed.
async fn wait_after_refusal(store: &Shared, gate: &dyn Gate, refused: Inventory) {
    let identity = refused.stored_identity.clone();
    let marker_version = refused.marker_version;
    drop(refused);
    let changed = async {
        loop {
            sleep(REFUSED_POLL_INTERVAL).await;
            if let Ok((now, version)) = StoredIdentity::read(&*store.backend, &store.layout, None).await
                // An import moves the marker with every object, and changes the identity at its end.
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

async fn read(store: &Shared) -> Result<Image, LoadError> {
    if let Format::Other(found) = format::claim(&*store.backend, &store.layout).await? {
        return Err(LoadError::Format(found));
    }
    fence(store, store.cache.progress().revision).await?;
    let scan =
        store.backend.scan(Scan { keys: store.layout.everything(), at: None, keys_only: false, order: Order::Any });
    let snapshot = store.metrics.measure(["list", "", ""], scan).await?;
    let decode = |records: Vec<Record>| {
        let layout = store.layout.clone();
        off_thread(move || Page::decode(&layout, &records))
    };
    let mut pages = snapshot.pages.err_into().map_ok(decode).try_buffer_unordered(DECODERS);
    let (mut image, mut next_page) = (Image::new(snapshot.revision), pages.try_next().await?);
    while let Some(page) = next_page {
        (image, next_page) = tokio::try_join!(off_thread(move || image.with(page)), pages.try_next())?;
    }
    // The format may have changed since it was claimed.
    if image.has_our_format() { Ok(image) } else { Err(LoadError::Interrupted) }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, LoadError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| LoadError::Interrupted)
}

/// Moves the backend past `doubted`, the last revision of a cache that proved wrong. Clients hold
/// wrong state under that number, and could resume from it if the new history began there too.
async fn fence(store: &Shared, doubted: Revision) -> Result<(), BackendError> {
    let key = store.layout.fence_key();
    let lookup = store.backend.get(key.clone(), None).await?;
    if lookup.revision == doubted {
        let change = match lookup.record {
            Some(record) => Change::Update { expected: record.revision, value: record.value },
            None => Change::Create("".into()),
        };
        // A conflict means that another replica has used up a revision, which does as well.
        store.backend.write(store.layout.uncounted_write(key, change)).await?;
    }
    Ok(())
}

impl Follower<'_> {
    /// Returns once the cache has been emptied.
    async fn follow(&mut self) {
        let cache = &self.store.cache;
        let loaded = cache.progress();
        let mut opened =
            self.store.backend.watch(self.store.layout.everything(), loaded.revision).await.map_err(Break::from);
        loop {
            let ended = match opened {
                Ok(events) => self.consume(events).await,
                Err(error) => error,
            };
            match ended {
                Break::Backend(BackendError::OutOfHistory) => cache.invalidate(loaded.generation, Doubt::HistoryGone),
                Break::Invalidated => {}
                Break::Backend(_) => {
                    self.complain("the storage watch is broken", &ended);
                    sleep(RETRY_PAUSE).await;
                }
                Break::Stalled => {
                    tracing::warn!(patience = ?self.patience, "the storage watch has stalled and will be reopened");
                    self.patience = MAX_PATIENCE.min(self.patience * 2);
                }
            }
            if cache.progress().phase != Phase::Ready {
                return;
            }
            opened = self.reopen().await;
        }
    }

    async fn reopen(&self) -> Result<Batches<Event>, Break> {
        let Shared { backend, cache, layout, audit_now, .. } = self.store;
        let resume = cache.resume_point();
        // A restore breaks the watch, and the new history may since have grown past the old.
        let stored = backend.get(layout.marker_key(), Some(resume.revision)).await?.record;
        if stored.as_ref().map(Marker::from).unwrap_or_default() != resume.marker {
            cache.invalidate(resume.generation, Doubt::Diverged);
            return Err(Break::Invalidated);
        }
        let events = backend.watch(layout.everything(), resume.revision).await?;
        if resume.skips_revisions {
            audit_now.notify_one();
        }
        Ok(events)
    }

    async fn consume(&mut self, mut events: Batches<Event>) -> Break {
        let Shared { cache, layout, .. } = self.store;
        let mut checks = interval(CHECK_INTERVAL);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut behind_since = None;
        loop {
            tokio::select! {
                // If this process was the one held up, the waiting events must not pass for a stall.
                biased;
                batch = events.next() => {
                    let batch = match batch {
                        Some(Ok(batch)) => batch,
                        Some(Err(error)) => return error.into(),
                        None => return BackendError::Unavailable("the watch ended".to_owned()).into(),
                    };
                    if cache.apply(Step::decode_all(layout, &batch)) {
                        (behind_since, self.patience, self.last_complaint) = (None, MIN_PATIENCE, None);
                    }
                }
                _ = checks.tick() => {
                    cache.trim();
                    if !cache.is_behind() {
                        behind_since = None;
                    } else if behind_since.get_or_insert_with(Instant::now).elapsed() >= self.patience {
                        return Break::Stalled;
                    }
                }
            }
            if cache.progress().phase != Phase::Ready {
                return Break::Invalidated;
            }
        }
    }

    fn complain(&mut self, what: &str, error: &dyn std::error::Error) {
        if self.last_complaint.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL) {
            self.last_complaint = Some(Instant::now());
            tracing::warn!(%error, "{what}; retrying");
        }
    }
}
