//! Reads, writes and watches of one resource's objects.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use machinery::encoded::{Encoded, Key, Revision};
use machinery::selector::Filter;
use tokio::time::timeout;

use super::backend::{BackendError, Order, Scan, Write};
use super::cache::Phase;
use super::layout::{Layout, Place};
use super::metrics::CollectionMetrics;
use super::{
    Change, Commit, Error, Freshness, Items, ListAt, Listing, MarkerPrecondition, PageRequest, Shared, Watch,
    WatchStart, barrier,
};

/// For each page of a list that the cache cannot serve.
const BACKEND_PAGE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Collection {
    store: Arc<Shared>,
    identity: Arc<Identity>,
}

struct Identity {
    group: String,
    plural: String,
    name: Arc<str>,
    metrics: CollectionMetrics,
}

impl Collection {
    pub(super) fn new(store: Arc<Shared>, group: &str, plural: &str) -> Self {
        let name: Arc<str> = Layout::collection_name(group, plural).into();
        let metrics = store.metrics.collection(group, plural);
        store.cache.report(&name, metrics.clone());
        let identity = Identity { group: group.to_owned(), plural: plural.to_owned(), name, metrics };
        Collection { store, identity: Arc::new(identity) }
    }

    pub(super) fn name(&self) -> &str {
        &self.identity.name
    }

    pub async fn get(&self, key: &str, freshness: Freshness) -> Result<Option<Arc<Encoded>>, Error> {
        self.reach(freshness).await?;
        self.store.cache.get(&self.identity.name, key)
    }

    /// The revision of the key's value, if it has one that cannot be decoded.
    pub async fn undecodable(&self, key: &str) -> Result<Option<Revision>, Error> {
        self.reach(Freshness::Latest).await?;
        let (_, contents) = self.store.cache.contents(&self.identity.name, None)?;
        Ok(contents.undecodable().get(key).copied())
    }

    pub async fn list(&self, filter: &Filter, at: ListAt, page: PageRequest) -> Result<Listing, Error> {
        let (freshness, exactly) = match at {
            ListAt::Fresh(freshness) => (freshness, None),
            ListAt::Exactly(revision) => (Freshness::AtLeast(revision), Some(revision)),
        };
        self.reach(freshness).await?;
        let limit = page.limit.filter(|limit| *limit > 0);
        match self.store.cache.contents(&self.identity.name, exactly) {
            Ok((revision, contents)) => {
                let mut listing = paged(revision, Items::matching(contents.clone(), filter.clone(), page.after), limit);
                if let Some(last) = listing.next_after.as_ref().filter(|_| !filter.has_selectors()) {
                    listing.remaining = Some(contents.count_after(filter.only_namespace(), last));
                }
                Ok(listing)
            }
            // To etcd, revision 0 would mean the present.
            Err(expired @ Error::Expired { requested: revision @ 1.., .. }) => {
                let read = self.read_past(filter, revision, page.after.as_deref(), limit);
                match self.measure("list", read).await {
                    Ok(objects) => {
                        // The backend may have been replaced by another that has this revision too.
                        self.reach(Freshness::Latest).await?;
                        let copied_bytes =
                            objects.iter().take(limit.unwrap_or(usize::MAX)).map(|object| object.json().len()).sum();
                        Ok(Listing { copied_bytes, ..paged(revision, Items::from(objects), limit) })
                    }
                    Err(BackendError::OutOfHistory) => Err(expired),
                    Err(error) => Err(error.into()),
                }
            }
            Err(error) => Err(error),
        }
    }

    /// One compare-and-swap transaction. If the call is dropped, it commits whole or not at all.
    pub async fn commit(
        &self,
        key: &Key,
        change: Change,
        premise: Option<&MarkerPrecondition>,
    ) -> Result<Commit, Error> {
        // Only a filled cache vouches for the stored format.
        if self.store.cache.progress().phase != Phase::Ready {
            self.reach(Freshness::Latest).await?;
        }
        let operation = match change {
            Change::Create(_) => "create",
            Change::Update { .. } => "update",
            Change::Delete { .. } => "delete",
        };
        let write = self.store.layout.write(self.store.layout.object_key(&self.identity.name, key), change);
        let write = Write {
            marker_expected: premise.map(|premise| premise.marker_value.clone()),
            least_marker_version: self.store.cache.marker_version(),
            ..write
        };
        let in_flight = self.store.traffic.begin();
        let commit = self.measure(operation, self.store.backend.write(write)).await?;
        in_flight.end(commit);
        if commit == Commit::Outdated && premise.is_none() {
            // The backend has had fewer writes than the cache has seen, so the cache is about to be refilled.
            return Err(Error::NotLoaded);
        }
        self.store.metrics.outdated_writes.inc_by((commit == Commit::Outdated).into());
        Ok(commit)
    }

    /// A watch after a revision that the backend has not reached is [`Error::Expired`]. Such a
    /// revision dates from before a restore, and waiting for it would skip changes.
    pub async fn watch(&self, filter: Filter, start: WatchStart) -> Result<Watch, Error> {
        let freshness = match start {
            WatchStart::After(revision) if self.store.cache.progress().has_reached(revision) => Freshness::Cached,
            WatchStart::After(_) => Freshness::Latest,
            WatchStart::Snapshot(freshness) | WatchStart::Now(freshness) => freshness,
        };
        self.reach(freshness).await?;
        self.store.cache.watch(&self.identity.name, filter, start)
    }

    async fn reach(&self, freshness: Freshness) -> Result<(), Error> {
        if freshness == Freshness::Cached && self.store.cache.progress().phase == Phase::Ready {
            return Ok(());
        }
        let _timer = self.identity.metrics.read_wait.start_timer();
        Box::pin(barrier::reach(&self.store, freshness)).await
    }

    async fn measure<T, E>(&self, operation: &str, call: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        self.store.metrics.measure([operation, &self.identity.group, &self.identity.plural], call).await
    }

    /// Reads matches from the backend until there are more than `limit`.
    async fn read_past(
        &self,
        filter: &Filter,
        revision: Revision,
        after: Option<&str>,
        limit: Option<usize>,
    ) -> Result<Vec<Arc<Encoded>>, BackendError> {
        let Shared { backend, layout, .. } = &*self.store;
        let timed_out = |_| BackendError::Unavailable(format!("no page within {BACKEND_PAGE_TIMEOUT:?}"));
        let keys = layout.objects(&self.identity.name, filter.only_namespace(), after);
        let scan = backend.scan(Scan { keys, at: Some(revision), keys_only: false, order: Order::ByKey });
        let mut pages = timeout(BACKEND_PAGE_TIMEOUT, scan).await.map_err(timed_out)??.pages;
        let mut objects = Vec::new();
        while limit.is_none_or(|limit| objects.len() <= limit)
            && let Some(page) = timeout(BACKEND_PAGE_TIMEOUT, pages.try_next()).await.map_err(timed_out)??
        {
            let decoded = page.iter().filter_map(|record| match layout.place(&record.key) {
                Place::Object { key, .. } => Encoded::from_stored(key.into(), record.revision, &record.value).ok(),
                _ => None,
            });
            objects.extend(decoded.filter(|object| filter.matches(object)).map(Arc::new));
        }
        Ok(objects)
    }
}

fn paged(revision: Revision, mut items: Items, limit: Option<usize>) -> Listing {
    let Some(limit) = limit else {
        return Listing { revision, next_after: None, remaining: None, copied_bytes: 0, items };
    };
    let page: Vec<_> = items.by_ref().take(limit).collect();
    let next_after = items.next().and(page.last()).map(|last| last.key().clone());
    Listing { revision, next_after, remaining: None, copied_bytes: 0, items: page.into() }
}
