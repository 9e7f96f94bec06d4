//! What a read may ask for, and what a list returns.

use machinery::encoded::{Key, Revision};

use super::Items;

/// How current the data of a read must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// Whatever the cache holds, which may lack even this process's own last write.
    Cached,
    /// The data must be at this revision or a later one.
    AtLeast(Revision),
    /// The read is linearizable: it sees every write that any replica acknowledged before the read began.
    Latest,
}

/// The revision to list at, like `resourceVersionMatch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListAt {
    /// The cache's current revision, once it is fresh enough.
    Fresh(Freshness),
    /// Exactly this revision.
    Exactly(Revision),
}

/// Which page of a list to return.
#[derive(Clone, Debug, Default)]
pub struct PageRequest {
    /// The page starts after this key, or at the beginning if there is none.
    pub after: Option<Key>,
    /// The most objects to return. As in Kubernetes, 0 means no limit.
    pub limit: Option<usize>,
}

/// One page of a list.
pub struct Listing {
    /// The revision that all the items were read at.
    pub revision: Revision,
    /// The key after which the next page starts. It is set if and only if more matches remain.
    pub next_after: Option<Key>,
    /// How many objects follow this page. It is known only if another page follows, the list has no selectors, and it
    /// was served from the cache.
    pub remaining: Option<u64>,
    /// The size of the items that were read from the backend. Unlike items from the cache, they take extra memory.
    pub copied_bytes: usize,
    /// The objects, in key order.
    pub items: Items,
}

/// Where a watch starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchStart {
    /// The watch sends exactly the changes after this revision.
    After(Revision),
    /// The watch sends an `Added` event for each current object, and then the changes.
    Snapshot(Freshness),
    /// The watch sends only the changes after the current revision.
    Now(Freshness),
}
