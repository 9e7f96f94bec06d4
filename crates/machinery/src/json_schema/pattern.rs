//! A document's regular expressions, compiled on first use.
//!
//! The engine is the plain linear one, which keeps no working memory between searches.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{NFA, State, WhichCaptures};
use regex_automata::util::syntax;

use super::Outcome;
use super::document::Dialect;
use super::evaluate::Verdict;
use super::respell::{may_ignore_case, respell};
use crate::budget::Budget;

const MAX_SOURCE_BYTES: usize = 16 << 10;
/// Of groups, repetitions, sequences and classes. Compiling recurses, with large frames, on a stack already in use.
const MAX_NESTING: u32 = 50;
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// Once a document's patterns take this much, any others are skipped.
const MAX_DOCUMENT_BYTES: usize = 8 << 20;
/// What a pattern takes besides its source and its states.
const FIXED_BYTES: usize = 1 << 10;
const STEPS_PER_SOURCE_BYTE: usize = 32;
const COMPILED_BYTES_PER_STEP: usize = 8;
const STEPS_PER_WIDE_CLASS: usize = 2_000;
/// Ignoring case visits each character of a class, of which there may be a million.
const STEPS_PER_FOLDED_WIDE_CLASS: usize = 100_000;
/// A search takes at worst the text's length times the pattern's width. This much of that is one step.
const WORK_PER_STEP: usize = 8;

/// How any user's pattern is parsed.
pub fn pattern_syntax() -> syntax::Config {
    syntax::Config::new().nest_limit(MAX_NESTING)
}

#[derive(Default)]
pub struct Patterns(RwLock<Compiled>);

#[derive(Default)]
struct Compiled {
    by_source: HashMap<String, Arc<Pattern>>,
    bytes: usize,
}

#[derive(Default)]
struct Pattern {
    /// `None` if it does not compile.
    engine: Option<PikeVM>,
    /// How many states a search can visit for one byte.
    width: usize,
    compile_steps: usize,
}

impl Patterns {
    /// A pattern that we cannot compile leaves the verdict open.
    pub fn search(&self, source: &str, dialect: Dialect, text: &str, budget: &mut Budget) -> Outcome<Verdict> {
        let Some(pattern) = self.get(source, dialect, budget)? else { return Ok(Verdict::Unsure) };
        let Some(engine) = &pattern.engine else { return Ok(Verdict::Unsure) };
        let work = (text.len() + 1).saturating_mul(pattern.width).saturating_add(engine.get_nfa().states().len());
        budget.spend_on(4 + work / WORK_PER_STEP)?;
        Ok(if engine.is_match(&mut engine.create_cache(), text) { Verdict::Passes } else { Verdict::Fails })
    }

    fn get(&self, source: &str, dialect: Dialect, budget: &mut Budget) -> Outcome<Option<Arc<Pattern>>> {
        budget.spend_on_bytes(source.len())?;
        let (known, bytes) = {
            let compiled = self.0.read();
            (compiled.by_source.get(source).cloned(), compiled.bytes)
        };
        if let Some(pattern) = known {
            if !budget.patterns.contains(&Arc::as_ptr(&pattern).addr()) {
                budget.spend_on(pattern.compile_steps)?;
                budget.patterns.insert(Arc::as_ptr(&pattern).addr());
            }
            return Ok(Some(pattern));
        }
        if source.len() > MAX_SOURCE_BYTES || bytes >= MAX_DOCUMENT_BYTES {
            return Ok(None);
        }
        let pattern = Arc::new(Pattern::compile(source, dialect, budget)?);
        budget.patterns.insert(Arc::as_ptr(&pattern).addr());
        let states_bytes = pattern.engine.as_ref().map_or(0, |engine| engine.get_nfa().memory_usage());
        let mut compiled = self.0.write();
        if compiled.bytes < MAX_DOCUMENT_BYTES && !compiled.by_source.contains_key(source) {
            compiled.bytes += FIXED_BYTES + source.len() + states_bytes;
            compiled.by_source.insert(source.to_owned(), pattern.clone());
        }
        Ok(Some(pattern))
    }
}

impl Pattern {
    fn compile(source: &str, dialect: Dialect, budget: &mut Budget) -> Outcome<Pattern> {
        let mut pattern = Pattern::default();
        pattern.pay(source.len() * STEPS_PER_SOURCE_BYTE, budget)?;
        let Some(respelt) = respell(source, dialect) else { return Ok(pattern) };
        let class_steps = if may_ignore_case(source) { STEPS_PER_FOLDED_WIDE_CLASS } else { STEPS_PER_WIDE_CLASS };
        pattern.pay(respelt.wide_classes * class_steps, budget)?;
        // Skipping the empty matches within a character would make a search quadratic.
        let config = NFA::config().utf8(false).which_captures(WhichCaptures::None);
        let built = NFA::compiler()
            .syntax(pattern_syntax())
            .configure(config.nfa_size_limit(Some(MAX_COMPILED_BYTES)))
            .build(&respelt.text);
        let bytes = match &built {
            Ok(nfa) => nfa.memory_usage(),
            Err(error) => error.size_limit().unwrap_or(0),
        };
        pattern.pay((FIXED_BYTES + bytes) / COMPILED_BYTES_PER_STEP, budget)?;
        if let Ok(nfa) = built {
            pattern.width = nfa.states().iter().map(width).sum();
            pattern.engine = PikeVM::new_from_nfa(nfa).ok();
        }
        Ok(pattern)
    }

    fn pay(&mut self, steps: usize, budget: &mut Budget) -> Outcome<()> {
        self.compile_steps += steps;
        budget.spend_on(steps)
    }
}

/// A class has many states for the later bytes of a character, but a search is in only one at a time.
fn width(state: &State) -> usize {
    let starts_character = |byte: u8| usize::from(!matches!(byte, 0x80..0xc0));
    match state {
        State::ByteRange { trans } => starts_character(trans.start),
        State::Sparse(sparse) => sparse.transitions.first().map_or(0, |first| starts_character(first.start)),
        State::Union { alternates } => alternates.len(),
        _ => 1,
    }
}
