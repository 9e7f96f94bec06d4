//! Regular expressions that users write, in Go's syntax or ECMAScript's.
//!
//! A pattern is translated for Rust's engines, whose searches take linear time, and compiled into a cache that the
//! whole process shares. Callers pay the same whether or not a pattern was cached, so no verdict depends on the cache.

mod cache;
mod cost;
mod groups;
mod scan;
mod search;
#[cfg(test)]
mod tests;
mod translate;

use std::collections::HashMap;
use std::sync::Arc;

use crate::budget::{Budget, Exhausted};
use cache::Entry;
pub use cost::{Cost, Meter, costly_pieces};
pub use groups::GroupFinder;
pub use search::{Regex, Searcher};
pub use translate::go_to_ecmascript;

/// A longer pattern is not compiled.
pub const MAX_SOURCE_BYTES: usize = 16 << 10;
/// The deepest nesting of groups, repetitions, sequences and classes. Compiling recurses, with large frames, on a
/// stack that is already in use.
pub const MAX_NESTING: u32 = 50;
/// The most memory that one budget keeps alive in patterns that it has paid for.
const MAX_PAID_BYTES: usize = 8 << 20;

/// The syntax in which a pattern is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// The syntax of Go's `regexp`, which CEL, CUE and Kubernetes' schemas use.
    Go,
    /// The syntax of JSON Schema, without look-around and back-references.
    EcmaScript,
}

/// Why a pattern cannot be used. Each message is worded to follow the pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("is longer than {MAX_SOURCE_BYTES} bytes")]
    TooLong,
    /// The syntax is wrong, has no equivalent in Rust's, or nests more deeply than [`MAX_NESTING`].
    #[error("is invalid or not supported")]
    Unsupported,
    #[error("is too large")]
    TooLarge,
}

/// The result of compiling a pattern.
pub type Compiled = Result<Arc<Regex>, PatternError>;

/// Everything that decides what a regular expression compiles to. It is the key of the cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub source: Arc<str>,
    pub dialect: Dialect,
    pub max_compiled_bytes: usize,
}

impl Pattern {
    /// Compiles the pattern or takes it from the cache, and charges `meter` the same for both.
    pub fn compile<M: Meter>(&self, meter: &mut M) -> Result<Compiled, M::Error> {
        if self.source.len() > MAX_SOURCE_BYTES {
            return Ok(Err(PatternError::TooLong));
        }
        meter.charge_for_compiling(cost::of_source(&self.source))?;
        let entry = match cache::get(self) {
            Some(entry) => {
                meter.charge_for_compiling(entry.class_cost)?;
                entry
            }
            None => {
                let entry = self.compile_uncached(meter)?;
                cache::insert(self, &entry);
                entry
            }
        };
        meter.charge_for_compiling(entry.build_cost)?;
        Ok(entry.compiled)
    }

    /// Charges for the classes in advance. What building costs is known only afterwards.
    fn compile_uncached<M: Meter>(&self, meter: &mut M) -> Result<Entry, M::Error> {
        meter.before_compiling()?;
        let tokens = scan::tokens(&self.source, self.dialect);
        let class_cost = cost::of_classes(&self.source, tokens.as_deref().unwrap_or_default());
        meter.charge_for_compiling(class_cost)?;
        let compiled = match tokens {
            Some(tokens) => Regex::build(&translate::to_rust(&tokens, self.dialect), self.max_compiled_bytes),
            None => Err(PatternError::Unsupported),
        };
        let build_cost = cost::of_building(self, &compiled);
        Ok(Entry { compiled: compiled.map(Arc::new), class_cost, build_cost })
    }

    /// Like [`Pattern::compile`], but a budget pays only for its first use of a pattern. Once the budget holds
    /// `MAX_PAID_BYTES` of patterns, it pays for any other at every use.
    pub fn compile_once(&self, budget: &mut Budget) -> Result<Compiled, Exhausted> {
        budget.spend_on_bytes(self.source.len())?;
        if let Some(compiled) = budget.patterns.compiled.get(self) {
            return Ok(compiled.clone());
        }
        let compiled = self.compile(budget)?;
        let bytes = cost::memory(self, compiled.as_deref().ok());
        if budget.patterns.bytes + bytes <= MAX_PAID_BYTES {
            budget.patterns.bytes += bytes;
            budget.patterns.compiled.insert(self.clone(), compiled.clone());
        }
        Ok(compiled)
    }
}

/// The patterns that a budget has paid for. It holds them, so that an eviction from the cache causes no unpaid work.
#[derive(Debug, Default)]
pub(crate) struct PaidPatterns {
    compiled: HashMap<Pattern, Compiled>,
    bytes: usize,
}
