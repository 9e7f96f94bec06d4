//! The compiled patterns of the whole process. When the cache is full, the oldest are evicted.

use std::collections::{HashMap, VecDeque};
use std::sync::LazyLock;

use parking_lot::RwLock;

use super::{Compiled, Cost, Pattern};

const MAX_BYTES: usize = 32 << 20;

static CACHE: LazyLock<RwLock<Cache>> = LazyLock::new(RwLock::default);

/// The result of compiling a pattern, and what compiling it cost. Failures are cached too.
#[derive(Clone)]
pub struct Entry {
    pub compiled: Compiled,
    pub class_cost: Cost,
    /// The bytes of this cost are the memory that the entry takes.
    pub build_cost: Cost,
}

/// Returns the cached result of compiling a pattern.
pub fn get(pattern: &Pattern) -> Option<Entry> {
    CACHE.read().entries.get(pattern).cloned()
}

/// Caches a result, and evicts the oldest ones if the cache is then too large.
pub fn insert(pattern: &Pattern, entry: &Entry) {
    CACHE.write().insert(pattern, entry);
}

#[derive(Default)]
struct Cache {
    entries: HashMap<Pattern, Entry>,
    oldest_first: VecDeque<Pattern>,
    bytes: usize,
}

impl Cache {
    fn insert(&mut self, pattern: &Pattern, entry: &Entry) {
        if self.entries.contains_key(pattern) {
            return;
        }
        self.entries.insert(pattern.clone(), entry.clone());
        self.oldest_first.push_back(pattern.clone());
        self.bytes += entry.build_cost.bytes;
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= self.entries.remove(&oldest).map_or(0, |evicted| evicted.build_cost.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regex::{Dialect, PatternError};

    #[test]
    fn the_oldest_patterns_are_evicted() {
        let pattern = |source: &str| Pattern { source: source.into(), dialect: Dialect::Go, max_compiled_bytes: 0 };
        let build_cost = Cost { steps: 0, bytes: MAX_BYTES / 2 };
        let entry = Entry { compiled: Err(PatternError::TooLarge), class_cost: Cost::steps(0), build_cost };
        let mut cache = Cache::default();
        for source in ["a", "b", "b", "c"] {
            cache.insert(&pattern(source), &entry);
        }
        assert_eq!(cache.oldest_first, [pattern("b"), pattern("c")]);
        assert_eq!(cache.entries.len(), 2);
        assert_eq!(cache.bytes, MAX_BYTES);
    }
}
