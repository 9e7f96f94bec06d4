//! Regular expressions, compiled on first use.
//!
//! The engines are driven directly, because the usual wrapper does not tell how far a search has
//! read, and keeps working memory for each thread that no bound could count.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use machinery::field::shorten;
use machinery::json_schema::{may_ignore_case, pattern_syntax};
use parking_lot::RwLock;
use regex_automata::Input;
use regex_automata::hybrid::dfa::{self, DFA};
use regex_automata::nfa::thompson::pikevm::{self, PikeVM};
use regex_automata::nfa::thompson::{NFA, State, WhichCaptures};

use super::dialect::{translate, wide_classes};
use super::strings::limit;
use super::{Budget, Context, Outcome, Val};

const MAX_PATTERN_BYTES: usize = 16 << 10;
/// Enough for 253 Unicode letters or digits, the longest of names.
const MAX_COMPILED_BYTES: usize = 10 << 20;
const MAX_SEARCH_CACHE_BYTES: usize = 128 << 10;
const SHARED_BYTES: usize = 32 << 20;
/// What a compiled pattern takes besides its states.
const FIXED_BYTES: usize = 2 << 10;
const COMPILED_BYTES_PER_STEP: usize = 8;
const STEPS_PER_SOURCE_BYTE: usize = 64;
/// Ignoring case visits each character of a class, of which there may be a million.
const STEPS_PER_FOLDED_WIDE_CLASS: usize = 50_000;
/// A search takes at worst the bytes read times the pattern's width. This much of that is one step.
const WORK_PER_STEP: usize = 32;

static SHARED: LazyLock<RwLock<Shared>> = LazyLock::new(RwLock::default);

/// The patterns of all policies. The oldest make room.
#[derive(Default)]
struct Shared {
    patterns: HashMap<Arc<str>, Arc<Pattern>>,
    by_age: VecDeque<Arc<str>>,
    bytes: usize,
}

impl Shared {
    fn insert(&mut self, source: &Arc<str>, pattern: &Arc<Pattern>) {
        let Entry::Vacant(entry) = self.patterns.entry(source.clone()) else { return };
        self.bytes += entry.insert(pattern.clone()).bytes;
        self.by_age.push_back(source.clone());
        while self.bytes > SHARED_BYTES
            && let Some(oldest) = self.by_age.pop_front()
        {
            self.bytes -= self.patterns.remove(&oldest).map_or(0, |pattern| pattern.bytes);
        }
    }
}

struct Pattern {
    /// Quick, but finds only where a match ends.
    ends: DFA,
    starts: PikeVM,
    /// How many states a search can be in at once.
    width: usize,
    bytes: usize,
}

impl Pattern {
    fn compile(source: &str) -> Result<Pattern, &'static str> {
        const INVALID: &str = "is invalid or not supported";
        // `Searcher::next_end` skips empty matches within a character; the engines' way is quadratic.
        let config = NFA::config().utf8(false).which_captures(WhichCaptures::Implicit);
        let nfa = NFA::compiler()
            .syntax(pattern_syntax())
            .configure(config.nfa_size_limit(Some(MAX_COMPILED_BYTES)))
            .build(&translate(source).ok_or(INVALID)?)
            .map_err(|error| if error.size_limit().is_some() { "is too large" } else { INVALID })?;
        let config = DFA::config().cache_capacity(MAX_SEARCH_CACHE_BYTES).skip_cache_capacity_check(true);
        Ok(Pattern {
            width: nfa.states().iter().filter(|state| !is_within_character(state)).count(),
            bytes: FIXED_BYTES + source.len() + nfa.memory_usage(),
            ends: DFA::builder().configure(config).build_from_nfa(nfa.clone()).map_err(|_| INVALID)?,
            starts: PikeVM::new_from_nfa(nfa).map_err(|_| INVALID)?,
        })
    }

    fn search_steps(&self, bytes_read: usize) -> usize {
        1 + bytes_read.saturating_mul(self.width) / WORK_PER_STEP
    }
}

/// A Unicode class has hundreds of such states, but a search is in only one of them at a time.
fn is_within_character(state: &State) -> bool {
    let first = match state {
        State::ByteRange { trans } => Some(trans),
        State::Sparse(sparse) => sparse.transitions.first(),
        _ => None,
    };
    first.is_some_and(|transition| matches!(transition.start, 0x80..0xc0))
}

/// A pattern with the working memory that one evaluation has for it.
pub struct Searcher {
    pattern: Arc<Pattern>,
    ends: dfa::Cache,
    starts: Option<pikevm::Cache>,
    paid_bytes: usize,
}

impl Searcher {
    fn new(source: &Arc<str>, budget: &mut Budget) -> Outcome<Searcher> {
        if source.len() > MAX_PATTERN_BYTES {
            return Err(format!("a regular expression may have at most {MAX_PATTERN_BYTES} bytes"));
        }
        let folded = if may_ignore_case(source) { wide_classes(source) } else { 0 };
        budget.spend_on_shared(source.len() * STEPS_PER_SOURCE_BYTE + folded * STEPS_PER_FOLDED_WIDE_CLASS, 0)?;
        let known = SHARED.read().patterns.get(source).cloned();
        let pattern = known.map_or_else(|| compile_and_share(source, budget), Ok)?;
        budget.spend_on_shared(pattern.bytes / COMPILED_BYTES_PER_STEP, pattern.bytes)?;
        Ok(Searcher { ends: pattern.ends.create_cache(), starts: None, paid_bytes: 0, pattern })
    }

    /// Pays afterwards for what it has read, which for most patterns is little beyond the match.
    fn next_end(&mut self, text: &str, mut from: usize, budget: &mut Budget) -> Outcome<Option<usize>> {
        while from <= text.len() {
            let (clears, read_before) = (self.ends.clear_count(), self.ends.search_total_len());
            let found = self.pattern.ends.try_search_fwd(&mut self.ends, &Input::new(text).range(from..));
            // A cache that fills up forgets its count.
            let is_counted = self.ends.clear_count() == clears;
            let read = if is_counted { self.ends.search_total_len() - read_before } else { text.len() - from };
            budget.spend(self.pattern.search_steps(read))?;
            self.pay_for_memory(budget)?;
            match found.map_err(|error| error.to_string())?.map(|found| found.offset()) {
                Some(end) if !text.is_char_boundary(end) => from = end + 1,
                end => return Ok(end),
            }
        }
        Ok(None)
    }

    fn next_match(&mut self, text: &str, from: usize, budget: &mut Budget) -> Outcome<Option<Range<usize>>> {
        let Some(end) = self.next_end(text, from, budget)? else { return Ok(None) };
        budget.spend(self.pattern.search_steps(end - from))?;
        let cache = self.starts.get_or_insert_with(|| self.pattern.starts.create_cache());
        let found = self.pattern.starts.find(cache, Input::new(text).range(from..end));
        self.pay_for_memory(budget)?;
        Ok(found.map(|found| found.range()))
    }

    fn pay_for_memory(&mut self, budget: &mut Budget) -> Outcome<()> {
        let bytes = self.ends.memory_usage() + self.starts.as_ref().map_or(0, pikevm::Cache::memory_usage);
        let growth = bytes.saturating_sub(self.paid_bytes);
        self.paid_bytes += growth;
        budget.allocate(growth)
    }

    fn find(&mut self, text: &str, most: usize, budget: &mut Budget) -> Outcome<Vec<Val>> {
        let (mut pieces, mut from, mut last_end) = (Vec::new(), 0, None);
        while pieces.len() < most
            && let Some(found) = self.next_match(text, from, budget)?
        {
            from = found.end + usize::from(found.is_empty());
            // As in Go, an empty match right after another match is none.
            if last_end.replace(found.end) != Some(found.end)
                && let Some(piece) = text.get(found)
            {
                budget.allocate(piece.len() + size_of::<Val>())?;
                pieces.push(Val::text(piece));
            }
        }
        Ok(pieces)
    }
}

fn compile_and_share(source: &Arc<str>, budget: &mut Budget) -> Outcome<Arc<Pattern>> {
    // A short source may compile to megabytes, and only compiling it tells.
    budget.require_thread()?;
    match Pattern::compile(source).map(Arc::new) {
        Ok(pattern) => {
            SHARED.write().insert(source, &pattern);
            Ok(pattern)
        }
        Err(why) => {
            budget.spend(MAX_COMPILED_BYTES / COMPILED_BYTES_PER_STEP)?;
            Err(format!("the regular expression {:?} {why}", shorten(source)))
        }
    }
}

pub fn call(name: &str, arguments: &[Val], context: &mut Context<'_>) -> Outcome<Option<Val>> {
    let (text, source, most) = match (name, arguments) {
        ("matches" | "find" | "findAll", [Val::Text(text), Val::Text(source)]) => (&**text, source, usize::MAX),
        ("findAll", [Val::Text(text), Val::Text(source), Val::Int(most)]) => (&**text, source, limit(*most)),
        _ => return Ok(None),
    };
    let budget = &mut context.budget;
    let searcher = match context.patterns.entry(source.clone()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(entry) => entry.insert(Searcher::new(source, budget)?),
    };
    // A search cannot be interrupted, so the longest possible one is paid for in advance.
    budget.spend(searcher.pattern.search_steps(text.len()))?;
    Ok(Some(match name {
        "matches" => Val::Bool(searcher.next_end(text, 0, budget)?.is_some()),
        "find" => searcher.find(text, 1, budget)?.pop().unwrap_or_else(|| Val::text("")),
        _ => Val::list(searcher.find(text, most, budget)?),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_shared_patterns_make_room() {
        let pattern = Arc::new(Pattern { bytes: SHARED_BYTES / 2, ..Pattern::compile("a").unwrap() });
        let mut shared = Shared::default();
        for source in ["a", "b", "b", "c"] {
            shared.insert(&source.into(), &pattern);
        }
        assert_eq!((shared.bytes, shared.patterns.len(), shared.by_age.len()), (SHARED_BYTES, 2, 2));
        assert!(!shared.patterns.contains_key("a"));
    }
}
