//! The objects of a list, which are taken from a snapshot only as the caller consumes them.

use std::collections::VecDeque;
use std::sync::Arc;

use machinery::encoded::{Encoded, Key};
use machinery::selector::Filter;

use super::contents::{Contents, KeyRange};
use super::index_value::IndexValue;

/// How many candidates are taken from the snapshot at a time.
const CANDIDATES_PER_STEP: usize = 256;
/// To find the most selective requirement of a selector, the candidates of each are counted up to this number.
const MAX_ESTIMATE: usize = 1024;

/// An iterator over the objects of a list, in key order.
pub struct Items {
    ready: VecDeque<Arc<Encoded>>,
    rest: Option<Box<Search>>,
}

/// The part of a list that has not been searched yet.
struct Search {
    contents: Arc<Contents>,
    filter: Filter,
    range: KeyRange,
    /// Every match is indexed under one of these values. If this is `None`, every object in the range is a candidate.
    values: Option<Vec<IndexValue>>,
}

impl Items {
    /// The objects that match `filter` and whose keys follow `after`.
    pub(in crate::storage) fn matching(contents: Arc<Contents>, filter: Filter, after: Option<Key>) -> Self {
        let range = KeyRange::new(filter.only_namespace(), after.as_deref());
        let estimate = |values: &Vec<IndexValue>| {
            values.iter().flat_map(|value| contents.keys_with(*value, &range)).take(MAX_ESTIMATE).count()
        };
        let mut choices = IndexValue::required_by(&filter);
        let values = if choices.len() > 1 { choices.into_iter().min_by_key(estimate) } else { choices.pop() };
        let contents = if values.is_some() { contents } else { Arc::new(contents.without_index()) };
        Items { ready: VecDeque::new(), rest: Some(Box::new(Search { contents, filter, range, values })) }
    }

    /// The objects that have `tag`. A hash collision may add others.
    pub(in crate::storage) fn tagged(contents: Arc<Contents>, namespace: Option<&str>, tag: &str) -> Self {
        let range = KeyRange::new(namespace, None);
        let values = Some(vec![IndexValue::tag(tag)]);
        Items {
            ready: VecDeque::new(),
            rest: Some(Box::new(Search { contents, filter: Filter::default(), range, values })),
        }
    }
}

impl From<Vec<Arc<Encoded>>> for Items {
    fn from(objects: Vec<Arc<Encoded>>) -> Self {
        Items { ready: objects.into(), rest: None }
    }
}

impl Search {
    /// Adds the matches among the next candidates, and returns whether more candidates may follow.
    fn advance(&mut self, matches: &mut VecDeque<Arc<Encoded>>) -> bool {
        let candidates = match &self.values {
            Some(values) => self.contents.objects_with(values, &self.range, CANDIDATES_PER_STEP),
            None => self.contents.objects_in(&self.range).take(CANDIDATES_PER_STEP).collect(),
        };
        // Keys are sorted, so if the first and last candidates are in the namespace, all of them are. That saves
        // reading every key.
        let ends = [candidates.first(), candidates.last()];
        let all_match = !self.filter.has_selectors() && ends.into_iter().flatten().all(|end| self.filter.matches(end));
        if all_match {
            prefetch(&candidates);
        }
        matches.extend(candidates.iter().copied().filter(|object| all_match || self.filter.matches(object)).cloned());
        let Some(last) = candidates.get(CANDIDATES_PER_STEP - 1).map(|object| object.key().clone()) else {
            return false;
        };
        self.range.skip_through(&last);
        true
    }
}

/// Loads the objects into the processor's cache. Otherwise a list waits for memory at each object, whereas in a loop
/// this short the processor fetches many objects at once.
fn prefetch(objects: &[&Arc<Encoded>]) {
    for object in objects {
        std::hint::black_box((Arc::strong_count(object), object.json().first().copied()));
    }
}

impl Items {
    /// Does a bounded amount of searching. Returns false if more is needed to find the next item or the end.
    pub(super) fn prepare(&mut self) -> bool {
        if self.ready.is_empty()
            && let Some(rest) = &mut self.rest
        {
            let has_more = rest.advance(&mut self.ready);
            if !has_more {
                self.rest = None;
            }
        }
        !self.ready.is_empty() || self.rest.is_none()
    }
}

impl Iterator for Items {
    type Item = Arc<Encoded>;

    fn next(&mut self) -> Option<Arc<Encoded>> {
        while !self.prepare() {}
        self.ready.pop_front()
    }
}
