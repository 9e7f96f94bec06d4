//! The objects of a list, drawn from a snapshot as they are wanted.

use std::collections::VecDeque;
use std::sync::Arc;

use machinery::encoded::{Encoded, Key};
use machinery::selector::Filter;

use super::contents::{Contents, Span};
use super::term::Term;

/// Candidates taken from the snapshot at a time.
const CHUNK: usize = 256;
/// How far the candidates of each requirement are counted to find the one with the fewest.
const MAX_ESTIMATE: usize = 1024;

/// In key order.
pub struct Items {
    ready: VecDeque<Arc<Encoded>>,
    rest: Option<Box<Cursor>>,
}

struct Cursor {
    contents: Arc<Contents>,
    filter: Filter,
    span: Span,
    /// Every match has one of these. Without them, every object in the span is a candidate.
    terms: Option<Vec<Term>>,
}

impl Items {
    pub(in crate::storage) fn matching(contents: Arc<Contents>, filter: Filter, after: Option<Key>) -> Self {
        let span = Span::new(filter.only_namespace(), after.as_deref());
        let estimate = |terms: &Vec<Term>| {
            terms.iter().flat_map(|term| contents.keys_with(*term, &span)).take(MAX_ESTIMATE).count()
        };
        let mut choices = Term::required_by(&filter);
        let terms = if choices.len() > 1 { choices.into_iter().min_by_key(estimate) } else { choices.pop() };
        let contents = if terms.is_some() { contents } else { Arc::new(contents.without_index()) };
        Items { ready: VecDeque::new(), rest: Some(Box::new(Cursor { contents, filter, span, terms })) }
    }

    /// A hash collision may add others.
    pub(in crate::storage) fn tagged(contents: Arc<Contents>, namespace: Option<&str>, tag: &str) -> Self {
        let (span, terms) = (Span::new(namespace, None), Some(vec![Term::tag(tag)]));
        Items {
            ready: VecDeque::new(),
            rest: Some(Box::new(Cursor { contents, filter: Filter::default(), span, terms })),
        }
    }
}

impl From<Vec<Arc<Encoded>>> for Items {
    fn from(objects: Vec<Arc<Encoded>>) -> Self {
        Items { ready: objects.into(), rest: None }
    }
}

impl Cursor {
    /// Adds the matches among the next candidates, and says whether more candidates may follow.
    fn advance(&mut self, matches: &mut VecDeque<Arc<Encoded>>) -> bool {
        let candidates = match &self.terms {
            Some(terms) => self.contents.objects_with(terms, &self.span, CHUNK),
            None => self.contents.objects_in(&self.span).take(CHUNK).collect(),
        };
        // Keys are in order, so all between two of one namespace are of it too. That saves fetching each key.
        let ends = [candidates.first(), candidates.last()];
        let all_match = !self.filter.has_selectors() && ends.into_iter().flatten().all(|end| self.filter.matches(end));
        if all_match {
            warm(&candidates);
        }
        matches.extend(candidates.iter().copied().filter(|object| all_match || self.filter.matches(object)).cloned());
        let Some(last) = candidates.get(CHUNK - 1).map(|object| object.key().clone()) else { return false };
        self.span.skip_through(&last);
        true
    }
}

/// A list waits for memory at each object. In a loop this short, the processor fetches many at once.
fn warm(objects: &[&Arc<Encoded>]) {
    for object in objects {
        std::hint::black_box((Arc::strong_count(object), object.json().first().copied()));
    }
}

impl Items {
    /// Does a bounded part of the search. False if the next item takes more of it.
    pub(super) fn prepare(&mut self) -> bool {
        if self.ready.is_empty() {
            self.rest.take_if(|rest| !rest.advance(&mut self.ready));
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
