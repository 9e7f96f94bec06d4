//! Compares the cache with the backend, for losses that the marker cannot show: those of edits
//! made without it.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use tokio::time::timeout;

use super::Shared;
use super::backend::{BackendError, Order, Scan};
use super::cache::Doubt;
use super::layout::Place;

const INTERVAL: Duration = Duration::from_secs(300);
const RETRY_INTERVAL: Duration = Duration::from_secs(15);

pub async fn run(store: Arc<Shared>) {
    let mut pause = INTERVAL;
    loop {
        let _ = timeout(pause, store.audit_now.notified()).await;
        pause = match compare(&store).await {
            Ok(()) => INTERVAL,
            Err(error) => {
                tracing::debug!(%error, "cannot compare the storage cache with its backend");
                RETRY_INTERVAL
            }
        };
    }
}

/// Empties the cache unless it has the backend's keys, each at the backend's revision.
pub async fn compare(store: &Shared) -> Result<(), BackendError> {
    let Some((progress, cached)) = store.cache.snapshot() else { return Ok(()) };
    let scan =
        Scan { keys: store.layout.everything(), at: Some(progress.revision), keys_only: true, order: Order::ByKey };
    let mut pages = store.backend.scan(scan).await?.pages;
    let (mut stored, mut agreeing) = (0, 0);
    while let Some(page) = pages.try_next().await? {
        for record in page {
            if let Place::Object { collection, key } = store.layout.place(&record.key) {
                let revision = cached.named(collection).and_then(|contents| contents.revision_of(key));
                stored += 1;
                agreeing += usize::from(revision == Some(record.revision));
            }
        }
    }
    if agreeing != stored || stored != cached.collections.iter().map(|(_, contents)| contents.len()).sum::<usize>() {
        store.cache.invalidate(progress.generation, Doubt::Differs);
    }
    Ok(())
}
