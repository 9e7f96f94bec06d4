//! Reads, writes and watches of one resource's objects.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use machinery::encoded::{Encoded, Key, Revision};
use machinery::selector::Filter;
use tokio::time::timeout;

use super::backend::{BackendError, Order, Scan, Write};
use super::cache::Phase;
use super::layout::{KeyKind, Layout};
use super::metrics::CollectionMetrics;
use super::{
    Cause, Change, Commit, Error, Freshness, Items, ListAt, Listing, MarkerPrecondition, PageRequest, StoreInner,
    Watch, WatchStart, barrier,
};

/// How long a list that the cache cannot serve waits for each page from the backend.
const BACKEND_PAGE_TIMEOUT: Duration = Duration::from_secs(5);

/// The stored objects of one resource, like `storage.Interface` in k8s.io/apiserver. Clones are cheap.
#[derive(Clone)]
pub struct Collection {
    store: Arc<StoreInner>,
    info: Arc<CollectionInfo>,
}

struct CollectionInfo {
    group: String,
    plural: String,
    /// The collection's name, `GROUP/PLURAL`.
    name: Arc<str>,
    metrics: CollectionMetrics,
}

impl Collection {
    pub(super) fn new(store: Arc<StoreInner>, group: &str, plural: &str) -> Self {
        let name: Arc<str> = Layout::collection_name(group, plural).into();
        let metrics = store.metrics.collection(group, plural);
        store.cache.set_metrics(&name, metrics.clone());
        let info = CollectionInfo { group: group.to_owned(), plural: plural.to_owned(), name, metrics };
        Collection { store, info: Arc::new(info) }
    }

    pub(super) fn name(&self) -> &str {
        &self.info.name
    }

    /// Returns the object with this key, or `None` if there is none.
    pub async fn get(&self, key: &str, freshness: Freshness) -> Result<Option<Arc<Encoded>>, Error> {
        self.wait_until_fresh(freshness).await?;
        self.store.cache.get(&self.info.name, key)
    }

    /// Returns the revision of the key's value if that value cannot be decoded, so that the caller can delete it.
    pub async fn undecodable(&self, key: &str) -> Result<Option<Revision>, Error> {
        self.wait_until_fresh(Freshness::Latest).await?;
        let (_, contents) = self.store.cache.contents(&self.info.name, None)?;
        Ok(contents.undecodable().get(key).copied())
    }

    /// Lists one page of the objects that match `filter`, in key order. A revision that has left the cache's history
    /// is read from the backend, until the backend compacts it too.
    pub async fn list(&self, filter: &Filter, at: ListAt, page: PageRequest) -> Result<Listing, Error> {
        let (freshness, exactly) = match at {
            ListAt::Fresh(freshness) => (freshness, None),
            ListAt::Exactly(revision) => (Freshness::AtLeast(revision), Some(revision)),
        };
        self.wait_until_fresh(freshness).await?;
        let limit = page.limit.filter(|limit| *limit > 0);
        match self.store.cache.contents(&self.info.name, exactly) {
            Ok((revision, contents)) => {
                let items = Items::matching(contents.clone(), filter.clone(), page.after);
                let mut listing = first_page(revision, items, limit);
                if let Some(last) = &listing.next_after
                    && !filter.has_selectors()
                {
                    listing.remaining = Some(contents.count_after(filter.only_namespace(), last));
                }
                Ok(listing)
            }
            // Revision 0 stays expired, because etcd would take it to mean the current revision.
            Err(expired @ Error::Expired { requested: revision @ 1.., .. }) => {
                let read = self.list_from_backend(filter, revision, page.after.as_deref(), limit);
                match self.measure("list", read).await {
                    Ok(objects) => {
                        // The backend may have been replaced by another that has this revision too.
                        self.wait_until_fresh(Freshness::Latest).await?;
                        let copied_bytes =
                            objects.iter().take(limit.unwrap_or(usize::MAX)).map(|object| object.json().len()).sum();
                        Ok(Listing { copied_bytes, ..first_page(revision, Items::from(objects), limit) })
                    }
                    Err(BackendError::OutOfHistory) => Err(expired),
                    Err(error) => Err(error.into()),
                }
            }
            Err(error) => Err(error),
        }
    }

    /// Makes one change in a compare-and-swap transaction. If the call is dropped, the change commits completely or
    /// not at all. The result is [`Commit::Outdated`] only if a `precondition` was given and no longer holds.
    pub(crate) async fn commit(
        &self,
        key: &Key,
        change: Change,
        precondition: Option<&MarkerPrecondition>,
    ) -> Result<Commit, Error> {
        // Loading the cache checks the stored format, and nothing may be written before that check.
        if self.store.cache.progress().phase != Phase::Ready {
            self.wait_until_fresh(Freshness::Latest).await?;
        }
        let operation = match change {
            Change::Create(_) => "create",
            Change::Update { .. } => "update",
            Change::Delete { .. } => "delete",
        };
        let write = self.store.layout.write(self.store.layout.object_key(&self.info.name, key), change);
        let write = Write {
            expected_marker_value: precondition.map(|precondition| precondition.marker_value.clone()),
            min_marker_version: self.store.cache.marker_version(),
            ..write
        };
        let in_flight = self.store.traffic.begin();
        let commit = self.measure(operation, self.store.backend.write(write)).await?;
        in_flight.end(commit);
        if commit == Commit::Outdated && precondition.is_none() {
            // The marker's version is lower than the cache has seen. The backend was restored or emptied, and the
            // cache is about to be reloaded.
            return Err(Error::NotLoaded);
        }
        if commit == Commit::Outdated {
            self.store.metrics.outdated_writes.inc();
        }
        Ok(commit)
    }

    /// Starts a watch of the objects that match `filter`.
    ///
    /// A watch after a revision that the backend has not reached fails with [`Error::Expired`]. Such a revision dates
    /// from before a restore, and waiting for it would skip changes.
    pub async fn watch(&self, filter: Filter, start: WatchStart) -> Result<Watch, Error> {
        let freshness = match start {
            WatchStart::After(revision) if self.store.cache.progress().has_reached(revision) => Freshness::Cached,
            WatchStart::After(_) => Freshness::Latest,
            WatchStart::Snapshot(freshness) | WatchStart::Now(freshness) => freshness,
        };
        self.wait_until_fresh(freshness).await?;
        self.store.cache.watch(&self.info.name, filter, start)
    }

    async fn wait_until_fresh(&self, freshness: Freshness) -> Result<(), Error> {
        if freshness == Freshness::Cached && self.store.cache.progress().phase == Phase::Ready {
            return Ok(());
        }
        let _timer = self.info.metrics.read_wait.start_timer();
        Box::pin(barrier::wait_until_fresh(&self.store, freshness)).await
    }

    async fn measure<T, E>(&self, operation: &str, call: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        self.store.metrics.measure([operation, &self.info.group, &self.info.plural], call).await
    }

    /// Reads matching objects from the backend until there are more than `limit`, which shows that another page
    /// follows.
    async fn list_from_backend(
        &self,
        filter: &Filter,
        revision: Revision,
        after: Option<&str>,
        limit: Option<usize>,
    ) -> Result<Vec<Arc<Encoded>>, BackendError> {
        let StoreInner { backend, layout, .. } = &*self.store;
        let timed_out = |_| BackendError::Unavailable(Cause::NoPage(BACKEND_PAGE_TIMEOUT));
        let keys = layout.objects(&self.info.name, filter.only_namespace(), after);
        let scan = backend.scan(Scan { keys, at: Some(revision), keys_only: false, order: Order::ByKey });
        let mut pages = timeout(BACKEND_PAGE_TIMEOUT, scan).await.map_err(timed_out)??.pages;
        let mut objects = Vec::new();
        while limit.is_none_or(|limit| objects.len() <= limit)
            && let Some(page) = timeout(BACKEND_PAGE_TIMEOUT, pages.try_next()).await.map_err(timed_out)??
        {
            let decoded = page.iter().filter_map(|record| match layout.classify(&record.key) {
                KeyKind::Object { key, .. } => Encoded::from_stored(key.into(), record.revision, &record.value).ok(),
                _ => None,
            });
            objects.extend(decoded.filter(|object| filter.matches(object)).map(Arc::new));
        }
        Ok(objects)
    }
}

/// Takes at most `limit` of the items, and notes where the next page starts.
fn first_page(revision: Revision, mut items: Items, limit: Option<usize>) -> Listing {
    let Some(limit) = limit else {
        return Listing { revision, next_after: None, remaining: None, copied_bytes: 0, items };
    };
    let page: Vec<_> = items.by_ref().take(limit).collect();
    let has_more = items.next().is_some();
    let next_after = if has_more { page.last().map(|last| last.key().clone()) } else { None };
    Listing { revision, next_after, remaining: None, copied_bytes: 0, items: page.into() }
}
