//! Compiled patterns, and searches with them.
//!
//! The engines are driven directly, because the usual wrapper does not tell how far a search has read, and keeps
//! working memory for each thread that no budget could count.

use std::ops::Range;
use std::sync::Arc;

use regex_automata::Input;
use regex_automata::hybrid::dfa::{self, DFA};
use regex_automata::nfa::thompson::pikevm::{self, PikeVM};
use regex_automata::nfa::thompson::{NFA, WhichCaptures};
use regex_automata::util::syntax;

use super::{Cost, MAX_NESTING, Meter, PatternError, cost};

const MAX_DFA_CACHE_BYTES: usize = 128 << 10;

/// A compiled pattern, which threads can share.
#[derive(Debug)]
pub struct Regex {
    /// The lazy DFA is quick once it is warm, but finds only where a match ends.
    dfa: DFA,
    pike_vm: PikeVM,
    /// How many states a search can visit for one byte.
    pub(super) width: usize,
}

impl Regex {
    pub(super) fn build(rust_syntax: &str, max_bytes: usize) -> Result<Regex, PatternError> {
        // The engines' way to skip empty matches within a character is quadratic, so `Searcher` does that itself.
        let config = NFA::config().utf8(false).which_captures(WhichCaptures::Implicit).nfa_size_limit(Some(max_bytes));
        let nfa = NFA::compiler()
            .syntax(syntax::Config::new().nest_limit(MAX_NESTING))
            .configure(config)
            .build(rust_syntax)
            .map_err(|error| error.size_limit().map_or(PatternError::Unsupported, |_| PatternError::TooLarge))?;
        let config = DFA::config().cache_capacity(MAX_DFA_CACHE_BYTES).skip_cache_capacity_check(true);
        Ok(Regex {
            width: cost::width(&nfa),
            dfa: DFA::builder().configure(config).build_from_nfa(nfa.clone()).map_err(|_| PatternError::Unsupported)?,
            pike_vm: PikeVM::new_from_nfa(nfa).map_err(|_| PatternError::Unsupported)?,
        })
    }

    pub(super) fn nfa(&self) -> &NFA {
        self.pike_vm.get_nfa()
    }

    /// Searches once, and keeps no working memory afterwards.
    pub fn is_match<M: Meter>(&self, text: &str, meter: &mut M) -> Result<bool, M::Error> {
        meter.charge(cost::of_one_off_search(self, text.len()))?;
        Ok(self.pike_vm.is_match(&mut self.pike_vm.create_cache(), text))
    }
}

/// A compiled pattern with working memory, which makes repeated searches quick.
pub struct Searcher {
    regex: Arc<Regex>,
    dfa_cache: dfa::Cache,
    pike_vm_cache: Option<pikevm::Cache>,
    paid_bytes: usize,
}

impl Searcher {
    /// Allocates the working memory for searches with `regex`.
    pub fn new(regex: Arc<Regex>) -> Searcher {
        Searcher { dfa_cache: regex.dfa.create_cache(), pike_vm_cache: None, paid_bytes: 0, regex }
    }

    /// Whether the pattern matches anywhere in `text`.
    pub fn is_match<M: Meter>(&mut self, text: &str, meter: &mut M) -> Result<bool, M::Error> {
        self.charge_for_longest_search(text, meter)?;
        Ok(self.next_end(text, 0, meter)?.is_some())
    }

    /// Finds the first `limit` matches that do not overlap, as Go's `FindAllString` does.
    pub fn find_all<'t, M: Meter>(
        &mut self,
        text: &'t str,
        limit: usize,
        meter: &mut M,
    ) -> Result<Vec<&'t str>, M::Error> {
        self.charge_for_longest_search(text, meter)?;
        let mut matches = Vec::new();
        let mut from = 0;
        let mut previous_end = None;
        while matches.len() < limit
            && let Some(found) = self.next_match(text, from, meter)?
        {
            from = found.end + usize::from(found.is_empty());
            // As in Go, an empty match right after another match does not count.
            let is_adjacent = previous_end == Some(found.end);
            previous_end = Some(found.end);
            if !is_adjacent {
                matches.extend(text.get(found));
            }
        }
        Ok(matches)
    }

    /// A search cannot be interrupted, so the longest possible one is paid for in advance.
    fn charge_for_longest_search<M: Meter>(&self, text: &str, meter: &mut M) -> Result<(), M::Error> {
        meter.charge(cost::of_searcher_reading(&self.regex, text.len()))
    }

    /// Finds where the next match ends. It pays afterwards for what it has read, which for most patterns is little
    /// beyond the match.
    fn next_end<M: Meter>(&mut self, text: &str, mut from: usize, meter: &mut M) -> Result<Option<usize>, M::Error> {
        while from <= text.len() {
            let clears_before = self.dfa_cache.clear_count();
            let read_before = self.dfa_cache.search_total_len();
            let found = self.regex.dfa.try_search_fwd(&mut self.dfa_cache, &Input::new(text).range(from..));
            // A cache that fills up is cleared, and forgets its count.
            let is_counted = self.dfa_cache.clear_count() == clears_before;
            let read = if is_counted { self.dfa_cache.search_total_len() - read_before } else { text.len() - from };
            meter.charge(cost::of_searcher_reading(&self.regex, read))?;
            self.charge_for_memory(meter)?;
            // The DFA has no quit bytes and no limit on clearing its cache, so its search cannot fail.
            let Ok(Some(found)) = found else { return Ok(None) };
            if text.is_char_boundary(found.offset()) {
                return Ok(Some(found.offset()));
            }
            from = found.offset() + 1;
        }
        Ok(None)
    }

    fn next_match<M: Meter>(
        &mut self,
        text: &str,
        from: usize,
        meter: &mut M,
    ) -> Result<Option<Range<usize>>, M::Error> {
        let Some(end) = self.next_end(text, from, meter)? else { return Ok(None) };
        meter.charge(cost::of_searcher_reading(&self.regex, end - from))?;
        let cache = self.pike_vm_cache.get_or_insert_with(|| self.regex.pike_vm.create_cache());
        let found = self.regex.pike_vm.find(cache, Input::new(text).range(from..end));
        self.charge_for_memory(meter)?;
        Ok(found.map(|found| found.range()))
    }

    fn charge_for_memory<M: Meter>(&mut self, meter: &mut M) -> Result<(), M::Error> {
        let bytes = self.dfa_cache.memory_usage() + self.pike_vm_cache.as_ref().map_or(0, pikevm::Cache::memory_usage);
        let growth = bytes.saturating_sub(self.paid_bytes);
        self.paid_bytes += growth;
        meter.charge(Cost { steps: 0, bytes: growth })
    }
}
