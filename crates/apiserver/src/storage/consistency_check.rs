//! Periodically compares the cache with the backend.
//!
//! The marker key reveals lost events only for writes that updated it. This check also finds lost events of edits
//! that were made without the marker, for example with `etcdctl`.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use tokio::time::timeout;

use super::StoreInner;
use super::backend::{BackendError, Order, Scan};
use super::cache::InvalidationReason;
use super::layout::KeyKind;

const INTERVAL: Duration = Duration::from_secs(300);
const RETRY_INTERVAL: Duration = Duration::from_secs(15);

/// Runs the check every [`INTERVAL`], and at once when the reflector asks for it.
pub async fn run(store: Arc<StoreInner>) {
    let mut pause = INTERVAL;
    loop {
        let _ = timeout(pause, store.check_consistency_now.notified()).await;
        pause = match compare(&store).await {
            Ok(()) => INTERVAL,
            Err(error) => {
                tracing::debug!(%error, "cannot compare the storage cache with its backend");
                RETRY_INTERVAL
            }
        };
    }
}

/// Invalidates the cache unless it has exactly the backend's objects, each at the same revision.
pub async fn compare(store: &StoreInner) -> Result<(), BackendError> {
    let Some((progress, cached)) = store.cache.snapshot() else { return Ok(()) };
    let scan =
        Scan { keys: store.layout.cached_keys(), at: Some(progress.revision), keys_only: true, order: Order::ByKey };
    let mut pages = store.backend.scan(scan).await?.pages;
    let mut stored = 0;
    let mut agreeing = 0;
    while let Some(page) = pages.try_next().await? {
        for record in page {
            if let KeyKind::Object { collection, key } = store.layout.classify(&record.key) {
                let revision = cached.named(collection).and_then(|contents| contents.revision_of(key));
                stored += 1;
                agreeing += usize::from(revision == Some(record.revision));
            }
        }
    }
    let cached_count: usize = cached.collections.iter().map(|(_, contents)| contents.len()).sum();
    if agreeing != stored || stored != cached_count {
        store.cache.invalidate(progress.generation, InvalidationReason::Inconsistent);
    }
    Ok(())
}
