//! What has been fetched, and what is being fetched, for all callers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use machinery::kinds::{ServedKind, Unavailable};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::download::{SharedFetch, download};
use super::index::{self, Index};
use super::{MAX_INDEX_WAIT, MAX_WAIT};

/// The limit counts the documents' source text. The documents that were used longest ago make room.
const MAX_BYTES: usize = 64 << 20;
/// What an entry counts for besides its source, which bounds the number of failures.
const ENTRY_BYTES: usize = 4 << 10;
/// This many documents are read and parsed at once.
const MAX_READERS: usize = 8;
pub const FAILURE_TTL: Duration = Duration::from_secs(5);
/// A URL without a hash does not change with its document.
pub const UNHASHED_TTL: Duration = Duration::from_secs(30);

pub type Document = Arc<[Arc<ServedKind>]>;

pub struct Cache {
    client: kube::Client,
    index: Mutex<IndexState>,
    documents: Mutex<Documents>,
    /// The index has a permit of its own, so that it never queues behind documents.
    index_reader: Semaphore,
    readers: Semaphore,
}

#[derive(Default)]
struct IndexState {
    /// The last index that was read, and the time at which it was asked for.
    last_good: Option<(Arc<Index>, Instant)>,
    failure: Option<(Unavailable, Instant)>,
    fetch: Option<SharedFetch<()>>,
}

impl IndexState {
    fn known(&self, oldest: Option<Instant>) -> Option<Result<Arc<Index>, Unavailable>> {
        if let Some((index, _)) = self.last_good.as_ref().filter(|(_, asked)| Some(*asked) >= oldest) {
            return Some(Ok(index.clone()));
        }
        let recent = self.failure.clone().filter(|(_, when)| when.elapsed() < FAILURE_TTL).map(|(failure, _)| failure);
        let failure = recent.or_else(|| self.fetch.as_ref()?.overdue())?;
        Some(self.last_good_or(failure))
    }

    fn last_good_or(&self, failure: Unavailable) -> Result<Arc<Index>, Unavailable> {
        self.last_good.as_ref().map(|(index, _)| index.clone()).ok_or(failure)
    }
}

#[derive(Default)]
struct Documents {
    by_url: HashMap<Arc<str>, Entry>,
    bytes: usize,
    fetches: HashMap<Arc<str>, SharedFetch<Document>>,
}

struct Entry {
    outcome: Result<Document, Unavailable>,
    bytes: usize,
    used: Instant,
    expires: Option<Instant>,
}

impl Documents {
    fn known(&mut self, url: &str) -> Option<Result<Document, Unavailable>> {
        let now = Instant::now();
        match self.by_url.get_mut(url).filter(|entry| entry.expires.is_none_or(|expires| now < expires)) {
            Some(entry) => {
                entry.used = now;
                Some(entry.outcome.clone())
            }
            None => self.fetches.get(url)?.overdue().map(Err),
        }
    }

    /// Returns the entries that made room, which are slow to drop.
    fn insert(&mut self, url: Arc<str>, outcome: Result<Document, Unavailable>, source_bytes: usize) -> Vec<Entry> {
        let life = if outcome.is_err() { Some(FAILURE_TTL) } else { (!url.contains("hash=")).then_some(UNHASHED_TTL) };
        let now = Instant::now();
        let bytes = ENTRY_BYTES + source_bytes;
        let mut evicted = Vec::from_iter(self.remove(&url));
        while self.bytes + bytes > MAX_BYTES
            && let Some(oldest) = self.by_url.iter().min_by_key(|(_, entry)| entry.used).map(|(url, _)| url.clone())
        {
            evicted.extend(self.remove(&oldest));
        }
        self.fetches.remove(&url);
        self.bytes += bytes;
        self.by_url.insert(url, Entry { outcome, bytes, used: now, expires: life.map(|life| now + life) });
        evicted
    }

    fn remove(&mut self, url: &str) -> Option<Entry> {
        self.by_url.remove(url).inspect(|entry| self.bytes -= entry.bytes)
    }
}

impl Cache {
    pub fn new(client: kube::Client) -> Self {
        let index_reader = Semaphore::new(1);
        let readers = Semaphore::new(MAX_READERS);
        Cache { client, index: Mutex::default(), documents: Mutex::default(), index_reader, readers }
    }

    /// Returns `None` if it takes a fetch to answer.
    pub fn known_index(&self, oldest: Option<Instant>) -> Option<Result<Arc<Index>, Unavailable>> {
        self.index.lock().known(oldest)
    }

    /// Returns an index that was asked for no earlier than `oldest`, or failing that the last good one.
    pub async fn index(
        self: &Arc<Self>,
        oldest: Option<Instant>,
        deadline: Instant,
    ) -> Result<Arc<Index>, Unavailable> {
        // There are at most two waits: a fetch that is under way may have started too early, but the next has not.
        loop {
            let fetch = {
                let mut state = self.index.lock();
                if let Some(known) = state.known(oldest) {
                    return known;
                }
                state
                    .fetch
                    .get_or_insert_with(|| SharedFetch::start(MAX_INDEX_WAIT, self.clone().fetch_index()))
                    .clone()
            };
            if let Err(failure) = fetch.wait(deadline).await {
                return self.index.lock().last_good_or(failure);
            }
        }
    }

    async fn fetch_index(self: Arc<Self>) -> Result<(), Unavailable> {
        let asked = Instant::now();
        let outcome = download(&self.client, index::URL, &self.index_reader, Index::parse).await;
        let mut state = self.index.lock();
        state.fetch = None;
        state.failure = outcome.as_ref().err().map(|failure| (failure.clone(), Instant::now()));
        state.last_good = Some((Arc::new(outcome?.0), asked));
        Ok(())
    }

    /// Returns `None` if it takes a fetch to answer.
    pub fn known_document(&self, url: &str) -> Option<Result<Document, Unavailable>> {
        self.documents.lock().known(url)
    }

    pub async fn document(self: &Arc<Self>, url: Arc<str>, deadline: Instant) -> Result<Document, Unavailable> {
        let fetch = {
            let mut documents = self.documents.lock();
            if let Some(known) = documents.known(&url) {
                return known;
            }
            let start = || SharedFetch::start(MAX_WAIT, self.clone().fetch_document(url.clone()));
            documents.fetches.entry(url.clone()).or_insert_with(start).clone()
        };
        fetch.wait(deadline).await
    }

    async fn fetch_document(self: Arc<Self>, url: Arc<str>) -> Result<Document, Unavailable> {
        let parse = |body: &[u8]| Ok(ServedKind::all_in_openapi(body)?.into_iter().map(Arc::new).collect());
        let fetched = download::<Document>(&self.client, &url, &self.readers, parse).await;
        let source_bytes = fetched.as_ref().map_or(0, |(_, bytes)| *bytes);
        let outcome = fetched.map(|(document, _)| document);
        let evicted = self.documents.lock().insert(url, outcome.clone(), source_bytes);
        if !evicted.is_empty() {
            tokio::task::spawn_blocking(|| drop(evicted));
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_document_used_longest_ago_makes_room() {
        let mut documents = Documents::default();
        for url in ["a?hash=1", "b?hash=1", "b?hash=1", "c?hash=1"] {
            documents.known("a?hash=1");
            tokio::time::advance(Duration::from_secs(1)).await;
            documents.insert(url.into(), Ok(Document::default()), MAX_BYTES / 2 - ENTRY_BYTES);
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        assert_eq!(["a?hash=1", "b?hash=1", "c?hash=1"].map(|url| documents.known(url).is_some()), [true, false, true]);
        assert_eq!(documents.bytes, MAX_BYTES);
    }
}
