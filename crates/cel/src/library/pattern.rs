//! The functions that take a regular expression: `matches`, `find` and `findAll`.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use machinery::field::shorten;
use machinery::regex::{Dialect, Pattern, PatternError, Searcher};

use super::strings::limit;
use super::{CelBudget, Context, FunctionError, Result, Value};

/// This size is enough for 253 Unicode letters or digits, the longest of names.
const MAX_COMPILED_BYTES: usize = 10 << 20;

pub fn call(name: &str, arguments: &[Value], context: &mut Context<'_>) -> Result<Option<Value>> {
    let (text, source, max_matches) = match (name, arguments) {
        ("matches" | "find", [Value::String(text), Value::String(source)]) => (text, source, 1),
        ("findAll", [Value::String(text), Value::String(source)]) => (text, source, usize::MAX),
        ("findAll", [Value::String(text), Value::String(source), Value::Int(most)]) => (text, source, limit(*most)),
        _ => return Ok(None),
    };
    let budget = &mut context.budget;
    let searcher = match context.patterns.entry(source.clone()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(entry) => entry.insert(compile(source, budget)?),
    };
    if name == "matches" {
        return Ok(Some(Value::Bool(searcher.is_match(text, budget)?)));
    }
    let matches = searcher.find_all(text, max_matches, budget)?;
    budget.allocate(matches.iter().map(|found| found.len() + size_of::<Value>()).sum())?;
    if name == "find" {
        return Ok(Some(Value::string(matches.first().copied().unwrap_or_default())));
    }
    Ok(Some(Value::list(matches.into_iter().map(Value::string))))
}

fn compile(source: &Arc<str>, budget: &mut CelBudget) -> Result<Searcher> {
    let pattern = Pattern { source: source.clone(), dialect: Dialect::Go, max_compiled_bytes: MAX_COMPILED_BYTES };
    match pattern.compile(budget)? {
        Ok(regex) => Ok(Searcher::new(regex)),
        Err(PatternError::TooLong) => Err(FunctionError::PatternTooLong.into()),
        Err(cause) => Err(FunctionError::Pattern { pattern: shorten(source).into_owned(), cause }.into()),
    }
}
