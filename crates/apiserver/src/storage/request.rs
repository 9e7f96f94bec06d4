//! What a read may ask for, and what a list returns.

use machinery::encoded::{Key, Revision};

use super::Items;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// Whatever the cache holds, which may lack even this process's own last write.
    Cached,
    AtLeast(Revision),
    /// Linearizable: every write that was acknowledged, by any replica, before the read began.
    Latest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListAt {
    Fresh(Freshness),
    Exactly(Revision),
}

#[derive(Clone, Debug, Default)]
pub struct PageRequest {
    pub after: Option<Key>,
    /// As in Kubernetes, 0 is no limit.
    pub limit: Option<usize>,
}

pub struct Listing {
    pub revision: Revision,
    /// Where the next page starts. Set if and only if more matches remain.
    pub next_after: Option<Key>,
    /// How many remain. Known only for a page that has a successor, no selectors, and came from the cache.
    pub remaining: Option<u64>,
    /// The size of the items that are not the cache's own, and so take memory of their own.
    pub copied_bytes: usize,
    pub items: Items,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchStart {
    /// Exactly the changes after this revision.
    After(Revision),
    /// The present objects as added, then changes.
    Snapshot(Freshness),
    /// Changes only.
    Now(Freshness),
}
