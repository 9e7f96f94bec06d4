//! The cluster's kinds, fetched from its OpenAPI when somebody asks about them.

mod cache;
mod download;
mod index;
#[cfg(test)]
mod tests;
mod version;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::version::Info;
use machinery::kinds::{Kinds, KnownKinds, ServedKind, Unavailable, split_api_version};
use tokio::time::Instant;

use cache::{Cache, Document};
use download::is_outdated;
use index::Index;
use version::VersionCache;

/// This limit covers all of a call's fetches together.
const MAX_WAIT: Duration = Duration::from_secs(5);
const MAX_INDEX_WAIT: Duration = Duration::from_secs(2);
const MAX_ROUNDS: usize = 4;
const MAX_FETCHES: usize = 32;
/// Of the API versions that one run asks for in vain, this many are noted.
const MAX_WANTED: usize = 256;

pub struct ClusterKinds {
    own: KnownKinds,
    cache: Option<Arc<Cache>>,
    version: Option<VersionCache>,
}

/// Identifies the state of the cluster's kinds that some work has seen.
pub struct KindsVersion(Option<Result<Arc<Index>, Unavailable>>);

impl ClusterKinds {
    /// The groups in `own` are never fetched. Without a client, all others are unavailable.
    pub fn new(client: Option<kube::Client>, own: KnownKinds) -> Self {
        let version = client.clone().map(VersionCache::new);
        ClusterKinds { own, cache: client.map(|client| Arc::new(Cache::new(client))), version }
    }

    /// Returns the cluster's version, which is at most a minute old. It is `None` if no cluster has ever answered.
    pub async fn version(&self) -> Option<Info> {
        self.version.as_ref()?.get().await
    }

    /// Runs `work` against what is cached; if it asked for something that is not, fetches that and runs it again.
    ///
    /// The cluster's list of API versions is at most `max_age` old, unless reading it again fails.
    pub async fn with<T>(&self, max_age: Duration, work: impl FnMut(&dyn Kinds) -> T + Send) -> T {
        self.consult(max_age, work).await.0
    }

    /// Whether the kinds differ from those that some work has seen, by a list that is at most `max_age` old. Work that
    /// asked only about our own groups causes no request.
    pub async fn have_changed(&self, KindsVersion(seen): &KindsVersion, max_age: Duration) -> bool {
        let Some((cache, seen)) = self.cache.as_ref().zip(seen.as_ref()) else { return false };
        let now = Instant::now();
        let current = cache.index(now.checked_sub(max_age), now + MAX_INDEX_WAIT).await;
        current.is_ok_and(|current| seen.as_ref().ok() != Some(&current))
    }

    /// Does the same as [`Self::with`], and also returns what `work` has seen.
    pub async fn consult<T>(
        &self,
        max_age: Duration,
        mut work: impl FnMut(&dyn Kinds) -> T + Send,
    ) -> (T, KindsVersion) {
        let Some(cache) = &self.cache else { return (work(&self.own), KindsVersion(None)) };
        let mut view =
            View { own: &self.own, cache, oldest: Instant::now().checked_sub(max_age), seen: RefCell::default() };
        let mut deadline = None;
        for _ in 0..MAX_ROUNDS {
            // The result is dropped before the wait, so that it need not be `Send`.
            {
                let result = work(&view);
                if !view.seen.get_mut().lacks_something {
                    return (result, KindsVersion(view.seen.get_mut().index.take()));
                }
            }
            // The fetch is boxed, or every request's future would carry room for fetches that few of them make.
            Box::pin(view.fetch(*deadline.get_or_insert_with(|| Instant::now() + MAX_WAIT))).await;
        }
        let result = work(&view);
        (result, KindsVersion(view.seen.get_mut().index.take()))
    }
}

/// One call's picture of the cluster. It keeps what it has seen, whatever the cache evicts meanwhile.
struct View<'a> {
    own: &'a KnownKinds,
    cache: &'a Arc<Cache>,
    /// An index that was asked for before this is stale.
    oldest: Option<Instant>,
    seen: RefCell<Seen>,
}

#[derive(Default)]
struct Seen {
    index: Option<Result<Arc<Index>, Unavailable>>,
    /// The key of a document is its URL.
    documents: HashMap<Arc<str>, Result<Document, Unavailable>>,
    lacks_something: bool,
    wanted: BTreeSet<String>,
    fetches: usize,
}

impl Seen {
    fn lack(&mut self, api_version: Option<&str>) -> Unavailable {
        self.lacks_something = true;
        self.wanted.extend(api_version.filter(|_| self.wanted.len() < MAX_WANTED).map(str::to_owned));
        Unavailable::TooManyRequests
    }
}

impl View<'_> {
    fn index(&self, wanted: Option<&str>) -> Result<Arc<Index>, Unavailable> {
        let seen = &mut *self.seen.borrow_mut();
        if seen.index.is_none() {
            seen.index = self.cache.known_index(self.oldest);
        }
        seen.index.clone().ok_or_else(|| seen.lack(wanted))?
    }

    async fn fetch(&mut self, deadline: Instant) {
        let cache = self.cache;
        let seen = self.seen.get_mut();
        let wanted = std::mem::take(&mut seen.wanted);
        seen.lacks_something = false;
        if seen.index.is_none() {
            seen.index = Some(cache.index(self.oldest, deadline.min(Instant::now() + MAX_INDEX_WAIT)).await);
        }
        let Some(Ok(index)) = &seen.index else { return };
        let mut fetches = Vec::new();
        for url in wanted.iter().filter_map(|api_version| index.url(api_version)?.ok()) {
            if let Some(known) = cache.known_document(&url) {
                seen.documents.insert(url, known);
            } else if seen.fetches < MAX_FETCHES {
                seen.fetches += 1;
                fetches.push(async move { (url.clone(), cache.document(url, deadline).await) });
            }
        }
        for (url, document) in join_all(fetches).await {
            // The document has changed since the index was read, and a new index has its new URL.
            if document.as_ref().is_err_and(is_outdated) {
                seen.index = None;
                self.oldest = Some(Instant::now());
            }
            seen.documents.insert(url, document);
        }
    }
}

impl Kinds for View<'_> {
    fn versions(&self, group: &str) -> Result<Vec<String>, Unavailable> {
        if self.own.has_group(group) {
            return self.own.versions(group);
        }
        Ok(self.index(None)?.versions(group))
    }

    fn kinds(&self, api_version: &str) -> Result<Vec<Arc<ServedKind>>, Unavailable> {
        if self.own.has_group(split_api_version(api_version).0) {
            return self.own.kinds(api_version);
        }
        let Some(url) = self.index(Some(api_version))?.url(api_version).transpose()? else { return Ok(Vec::new()) };
        let seen = &mut *self.seen.borrow_mut();
        let document = match seen.documents.get(&url).cloned().or_else(|| self.cache.known_document(&url)) {
            Some(document) => seen.documents.entry(url).or_insert(document).clone()?,
            None if seen.fetches < MAX_FETCHES => return Err(seen.lack(Some(api_version))),
            None => return Err(Unavailable::TooManyVersions { limit: MAX_FETCHES }),
        };
        // An aggregated server's document may claim anything.
        Ok(document.iter().filter(|kind| kind.api_version == api_version).cloned().collect())
    }
}
