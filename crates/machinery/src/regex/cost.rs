//! What compiling and searching cost, in the steps and bytes of a [`Budget`].

use regex_automata::nfa::thompson::{NFA, State};

use super::scan::{Class, Member, Token};
use super::{Pattern, PatternError, Regex};
use crate::budget::{Budget, Exhausted};

const STEPS_PER_SOURCE_BYTE: usize = 32;
/// A wide class is one that reaches far beyond ASCII.
const STEPS_PER_WIDE_CLASS: usize = 2_000;
/// Ignoring case visits each character of a class, of which there may be a million.
const STEPS_PER_FOLDED_WIDE_CLASS: usize = 50_000;
const COMPILED_BYTES_PER_STEP: usize = 8;
/// The memory that a compiled pattern takes besides its source and its states.
const FIXED_BYTES: usize = 2 << 10;
/// A search visits at worst the pattern's width in states for each byte. A one-off search visits this many in a step.
const VISITS_PER_STEP: usize = 8;
/// A `Searcher` remembers the transitions that it has computed, so it gets further in a step.
const SEARCHER_VISITS_PER_STEP: usize = 32;

/// The steps and the bytes that a piece of work is charged.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub steps: usize,
    pub bytes: usize,
}

impl Cost {
    pub(super) fn steps(steps: usize) -> Cost {
        Cost { steps, bytes: 0 }
    }
}

/// Pays for work on regular expressions. It is a [`Budget`], or a language's own limits on top of one.
pub trait Meter {
    type Error;

    fn charge(&mut self, cost: Cost) -> Result<(), Self::Error>;

    /// Pays for a part of compiling. That takes no time if the pattern is cached.
    fn charge_for_compiling(&mut self, cost: Cost) -> Result<(), Self::Error> {
        self.charge(cost)
    }

    /// Runs before a pattern that is not cached is compiled, which may take milliseconds.
    fn before_compiling(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}

impl Meter for Budget {
    type Error = Exhausted;

    fn charge(&mut self, cost: Cost) -> Result<(), Exhausted> {
        self.spend_on(cost.steps)?;
        self.allocate(cost.bytes)
    }
}

/// Returns the cost of parsing a pattern.
pub fn of_source(source: &str) -> Cost {
    Cost::steps(source.len() * STEPS_PER_SOURCE_BYTE)
}

/// Returns the cost of expanding a pattern's wide classes.
pub fn of_classes(source: &str, tokens: &[Token<'_>]) -> Cost {
    let steps_each = if may_ignore_case(source) { STEPS_PER_FOLDED_WIDE_CLASS } else { STEPS_PER_WIDE_CLASS };
    Cost::steps(tokens.iter().map(wide_classes).sum::<usize>() * steps_each)
}

/// Returns the cost of building a pattern's automaton, even one that turned out too large.
pub fn of_building(pattern: &Pattern, built: &Result<Regex, PatternError>) -> Cost {
    let bytes = memory(pattern, built.as_ref().ok());
    let discarded = if matches!(built, Err(PatternError::TooLarge)) { pattern.max_compiled_bytes } else { 0 };
    Cost { steps: (bytes + discarded) / COMPILED_BYTES_PER_STEP, bytes }
}

/// The memory that it takes to remember a pattern and what it compiled to.
pub fn memory(pattern: &Pattern, regex: Option<&Regex>) -> usize {
    FIXED_BYTES + pattern.source.len() + regex.map_or(0, |regex| regex.nfa().memory_usage())
}

/// A one-off search also sets up working memory for each state.
pub fn of_one_off_search(regex: &Regex, text_bytes: usize) -> Cost {
    let visits = (text_bytes + 1).saturating_mul(regex.width).saturating_add(regex.nfa().states().len());
    Cost::steps(4 + visits / VISITS_PER_STEP)
}

/// Returns the cost for a `Searcher` to read this much text.
pub fn of_searcher_reading(regex: &Regex, text_bytes: usize) -> Cost {
    Cost::steps(1 + text_bytes.saturating_mul(regex.width) / SEARCHER_VISITS_PER_STEP)
}

/// How many states a search can visit for one byte. A class has many states for the later bytes of a character, but
/// a search is in only one of those at a time.
pub fn width(nfa: &NFA) -> usize {
    let starts_character = |byte: u8| usize::from(!matches!(byte, 0x80..0xc0));
    let visits = |state: &State| match state {
        State::ByteRange { trans } => starts_character(trans.start),
        State::Sparse(sparse) => sparse.transitions.first().map_or(0, |first| starts_character(first.start)),
        State::Union { alternates } => alternates.len(),
        _ => 1,
    };
    nfa.states().iter().map(visits).sum()
}

fn wide_classes(token: &Token<'_>) -> usize {
    let is_wide = |class: &Class<'_>| class.is_negated || class.is_unicode();
    let is_wide_member = |member: &&Member<'_>| match member {
        Member::Literal(_) => false,
        Member::Range(_, last) => last.character >= '\u{800}',
        Member::Class(class) => is_wide(class),
    };
    match token {
        Token::Class(class) => usize::from(is_wide(class)),
        Token::Brackets { members, .. } => members.iter().filter(is_wide_member).count(),
        Token::Plain(_) | Token::Literal(_) | Token::Assertion(_) => 0,
    }
}

/// Whether a group has the flag `i`, or has `x`, under which spaces can hide a later `i`.
fn may_ignore_case(source: &str) -> bool {
    let sets_flag = |flags: &str| flags.chars().take_while(char::is_ascii_alphabetic).any(|flag| "ix".contains(flag));
    source.split("(?").skip(1).any(sets_flag)
}

/// Counts the parts of an ECMAScript pattern that are costly for the jsonschema crate, which takes no [`Meter`].
///
/// A Unicode class takes kilobytes, and ignoring case visits each character of a class. For each of the other
/// escapes, that crate reads the whole pattern again. It also reads patterns that our scanner refuses, so this count
/// works on the text.
pub fn costly_pieces(source: &str) -> usize {
    let ignores_case = may_ignore_case(source);
    let mut characters = source.chars();
    let mut count = 0;
    while let Some(character) = characters.next() {
        let is_costly = match character {
            '\\' => characters.next().is_some_and(|letter| "pPbck0".contains(letter)),
            other => other == '[' && ignores_case,
        };
        count += usize::from(is_costly);
    }
    count
}
