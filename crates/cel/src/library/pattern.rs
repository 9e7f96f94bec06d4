//! The functions that take a regular expression: `matches`, `find` and `findAll`.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use machinery::field::shorten;
use machinery::regex::{Dialect, MAX_SOURCE_BYTES, Pattern, PatternError, Searcher};

use super::strings::limit;
use super::{Budget, Context, Outcome, Val};

/// This size is enough for 253 Unicode letters or digits, the longest of names.
const MAX_COMPILED_BYTES: usize = 10 << 20;

pub fn call(name: &str, arguments: &[Val], context: &mut Context<'_>) -> Outcome<Option<Val>> {
    let (text, source, max_matches) = match (name, arguments) {
        ("matches" | "find", [Val::Text(text), Val::Text(source)]) => (text, source, 1),
        ("findAll", [Val::Text(text), Val::Text(source)]) => (text, source, usize::MAX),
        ("findAll", [Val::Text(text), Val::Text(source), Val::Int(most)]) => (text, source, limit(*most)),
        _ => return Ok(None),
    };
    let budget = &mut context.budget;
    let searcher = match context.patterns.entry(source.clone()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(entry) => entry.insert(compile(source, budget)?),
    };
    if name == "matches" {
        return Ok(Some(Val::Bool(searcher.is_match(text, budget)?)));
    }
    let matches = searcher.find_all(text, max_matches, budget)?;
    budget.allocate(matches.iter().map(|found| found.len() + size_of::<Val>()).sum())?;
    if name == "find" {
        return Ok(Some(Val::text(matches.first().copied().unwrap_or_default())));
    }
    Ok(Some(Val::list(matches.into_iter().map(Val::text))))
}

fn compile(source: &Arc<str>, budget: &mut Budget) -> Outcome<Searcher> {
    let pattern = Pattern { source: source.clone(), dialect: Dialect::Go, max_compiled_bytes: MAX_COMPILED_BYTES };
    match pattern.compile(budget)? {
        Ok(regex) => Ok(Searcher::new(regex)),
        Err(PatternError::TooLong) => Err(format!("a regular expression may have at most {MAX_SOURCE_BYTES} bytes")),
        Err(error) => Err(format!("the regular expression {:?} {error}", shorten(source))),
    }
}
