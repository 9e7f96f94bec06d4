//! Searches that also report what each group has matched.

use std::ops::Range;
use std::sync::Arc;

use regex_automata::nfa::thompson::NFA;
use regex_automata::nfa::thompson::pikevm::{Cache, PikeVM};
use regex_automata::util::syntax;
use regex_automata::{Input, PatternID};

use super::{MAX_NESTING, Meter, Pattern, PatternError, Regex, cost, scan, translate};
use crate::budget::{Budget, Exhausted};

/// The search keeps every group's position for every state, so the number of groups is limited.
const MAX_GROUPS: usize = 64;

/// A pattern that is compiled for one caller, with its groups.
pub struct GroupFinder {
    /// The same pattern without groups, from which the cost of a search is known.
    plain: Arc<Regex>,
    engine: PikeVM,
    cache: Cache,
}

/// The range of the whole match, and then that of each group which took part in it.
type Groups = Vec<Option<Range<usize>>>;

impl GroupFinder {
    pub fn new(pattern: &Pattern, budget: &mut Budget) -> Result<Result<Self, PatternError>, Exhausted> {
        Ok(pattern.compile(budget)?.and_then(|plain| {
            let tokens = scan::tokens(&pattern.source, pattern.dialect).ok_or(PatternError::Unsupported)?;
            let nfa = NFA::compiler()
                .syntax(syntax::Config::new().nest_limit(MAX_NESTING))
                .configure(NFA::config().utf8(false).nfa_size_limit(Some(pattern.max_compiled_bytes)))
                .build(&translate::to_rust(&tokens, pattern.dialect))
                .map_err(|_| PatternError::TooLarge)?;
            if nfa.group_info().all_group_len() > MAX_GROUPS {
                return Err(PatternError::TooLarge);
            }
            let engine = PikeVM::new_from_nfa(nfa).map_err(|_| PatternError::Unsupported)?;
            Ok(GroupFinder { plain, cache: engine.create_cache(), engine })
        }))
    }

    /// Returns the name of each group, starting with the whole match, which has none.
    pub fn names(&self) -> Vec<Option<String>> {
        self.engine.get_nfa().group_info().pattern_names(PatternID::ZERO).map(|name| name.map(str::to_owned)).collect()
    }

    /// Finds the first `limit` matches that do not overlap, as Go's `FindAllStringSubmatchIndex` does.
    pub fn find_all(&mut self, text: &str, limit: usize, budget: &mut Budget) -> Result<Vec<Groups>, Exhausted> {
        let mut matches = Vec::new();
        let mut captures = self.engine.create_captures();
        let mut from = 0;
        let mut previous_end = None;
        while matches.len() < limit && from <= text.len() {
            // A search may read to the end of the text, even if its match ends early.
            budget.charge(cost::of_one_off_search(&self.plain, text.len() - from))?;
            self.engine.search(&mut self.cache, &Input::new(text).range(from..), &mut captures);
            let Some(found) = captures.get_match() else { break };
            from = found.end() + usize::from(found.is_empty());
            let is_adjacent = found.is_empty() && previous_end == Some(found.end());
            previous_end = Some(found.end());
            if !is_adjacent && text.is_char_boundary(found.start()) {
                budget.allocate(captures.group_len() * size_of::<Range<usize>>())?;
                matches.push(captures.iter().map(|group| group.map(|span| span.range())).collect());
            }
        }
        Ok(matches)
    }
}
