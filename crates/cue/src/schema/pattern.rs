//! Translates a regular expression of CUE, which has Go's syntax, for JSON Schema, which has ECMAScript's.

use machinery::budget::{Budget, Exhausted};
use machinery::json_schema::compile_draft7_pattern;
use machinery::regex::go_to_ecmascript;

/// The most steps that compiling one pattern may take.
const MAX_STEPS: u64 = 500_000;

/// Returns `None` if a check against the schema could not enforce the pattern.
pub fn translate(source: &str, budget: &mut Budget) -> Result<Option<String>, Exhausted> {
    budget.spend(source.len() as u64)?;
    let Some(pattern) = go_to_ecmascript(source) else { return Ok(None) };
    let compiled = budget.capped(MAX_STEPS, |budget| compile_draft7_pattern(&pattern, budget))?;
    Ok(matches!(compiled, Some(Ok(_))).then_some(pattern))
}
