//! The regular expressions of `pattern` and `patternProperties`.

use super::document::Dialect;
use super::evaluate::Verdict;
use crate::budget::{Budget, Exhausted};
use crate::regex::{self, Compiled, Pattern};

const MAX_COMPILED_BYTES: usize = 1 << 20;

fn compile(source: &str, dialect: Dialect, budget: &mut Budget) -> Result<Compiled, Exhausted> {
    let dialect = match dialect {
        Dialect::Draft7 => regex::Dialect::EcmaScript,
        Dialect::Kubernetes => regex::Dialect::Go,
    };
    Pattern { source: source.into(), dialect, max_compiled_bytes: MAX_COMPILED_BYTES }.compile_once(budget)
}

/// Compiles a pattern of a draft-07 schema as a check would. Checks do not enforce a pattern that fails to compile.
pub fn compile_draft7_pattern(source: &str, budget: &mut Budget) -> Result<Compiled, Exhausted> {
    compile(source, Dialect::Draft7, budget)
}

/// Searches `text` for a pattern. The verdict is `Unsure` if the pattern does not compile.
pub fn search(source: &str, dialect: Dialect, text: &str, budget: &mut Budget) -> Result<Verdict, Exhausted> {
    let Ok(regex) = compile(source, dialect, budget)? else { return Ok(Verdict::Unsure) };
    Ok(if regex.is_match(text, budget)? { Verdict::Passes } else { Verdict::Fails })
}
