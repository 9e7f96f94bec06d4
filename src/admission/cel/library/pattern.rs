//! Regular expressions, in Go's syntax.

use std::sync::Arc;

use regex_automata::meta::Regex;

use super::strings::limit;
use super::{Context, Outcome, Val};

const MAX_PATTERN_BYTES: usize = 16 << 10;
const MAX_COMPILED_BYTES: usize = 1 << 20;
const MAX_SEARCH_CACHE_BYTES: usize = 128 << 10;
/// A search takes at worst the text's length times the pattern's size. This much of that is one step.
const WORK_PER_STEP: usize = 8192;

#[derive(Debug)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn compile(source: &str) -> Outcome<Pattern> {
        if source.len() > MAX_PATTERN_BYTES {
            return Err(format!("a regular expression may have at most {MAX_PATTERN_BYTES} bytes"));
        }
        // Without the optional engines, the compiled size is a fair measure of a search's work.
        let bounds = Regex::config()
            .nfa_size_limit(Some(MAX_COMPILED_BYTES))
            .hybrid_cache_capacity(MAX_SEARCH_CACHE_BYTES)
            .onepass(false)
            .dfa(false);
        Regex::builder().configure(bounds).build(&translate(source)).map(Pattern).map_err(|error| {
            let why = if error.size_limit().is_some() { "is too large" } else { "is invalid or not supported" };
            format!("the regular expression {:?} {why}", crate::machinery::field::shorten(source))
        })
    }

    fn search_steps(&self, text_bytes: usize) -> usize {
        text_bytes.saturating_mul(self.0.memory_usage()) / WORK_PER_STEP
    }
}

/// Respells what the two dialects read differently. Above all, Go's `\d`, `\s`, `\w` and `\b` are ASCII.
fn translate(source: &str) -> String {
    let (mut out, mut rest, mut in_class) = (String::new(), source.chars(), false);
    while let Some(character) = rest.next() {
        let after = rest.as_str();
        let mut copy_through = |last: char| {
            let copied: String = rest.by_ref().take_while(|c| *c != last).collect();
            format!("{character}{copied}{last}")
        };
        match character {
            '\\' if ["p{", "P{", "x{"].iter().any(|opening| after.starts_with(opening)) => out += &copy_through('}'),
            '[' if in_class && after.starts_with(':') && after.contains(":]") => out += &copy_through(']'),
            '\\' => match rest.next() {
                Some('Q') => {
                    let (quoted, after) = rest.as_str().split_once("\\E").unwrap_or((rest.as_str(), ""));
                    out += &regex::escape(quoted);
                    rest = after.chars();
                }
                Some('d') => out += "[0-9]",
                Some('D') => out += "[^0-9]",
                Some('w') => out += "[0-9A-Za-z_]",
                Some('W') => out += "[^0-9A-Za-z_]",
                Some('s') => out += "[\\t\\n\\f\\r ]",
                Some('S') => out += "[^\\t\\n\\f\\r ]",
                Some(boundary @ ('b' | 'B')) => out += &format!("(?-u:\\{boundary})"),
                Some(plain @ ('<' | '>')) => out.push(plain),
                other => out.extend(['\\'].into_iter().chain(other)),
            },
            // Rust has nested classes, and operators between them.
            '[' | '&' | '~' if in_class => out.extend(['\\', character]),
            '-' if in_class && out.ends_with('-') => out += "\\-",
            '[' => {
                in_class = true;
                out.push('[');
                for leading in ['^', ']'] {
                    if rest.as_str().starts_with(leading) {
                        out.extend(rest.next());
                    }
                }
            }
            '{' if !after.starts_with(|c: char| c.is_ascii_digit()) => out += "\\{",
            _ => {
                in_class &= character != ']';
                out.push(character);
            }
        }
    }
    out
}

pub fn call(name: &str, arguments: &[Val], context: &mut Context<'_>) -> Outcome<Option<Val>> {
    let (text, pattern, most) = match (name, arguments) {
        ("matches" | "find" | "findAll", [Val::Text(text), pattern]) => (&**text, pattern, usize::MAX),
        ("findAll", [Val::Text(text), pattern, Val::Int(most)]) => (&**text, pattern, limit(*most)),
        _ => return Ok(None),
    };
    let pattern = match pattern {
        Val::Pattern(pattern) => pattern.clone(),
        Val::Text(source) => compile_once(source, context)?,
        _ => return Ok(None),
    };
    context.budget.spend(pattern.search_steps(text.len()))?;
    let piece = |found: regex_automata::Match| Val::text(text.get(found.range()).unwrap_or_default());
    Ok(Some(match name {
        "matches" => Val::Bool(pattern.0.is_match(text)),
        "find" => pattern.0.find(text).map_or_else(|| Val::text(""), piece),
        _ => {
            let mut pieces = Vec::new();
            for found in pattern.0.find_iter(text).take(most) {
                // Each search may read on to the end of the text, though few do.
                context.budget.spend(1 + pattern.search_steps(text.len() - found.end()) / 16)?;
                context.budget.allocate(found.len() + size_of::<Val>())?;
                pieces.push(piece(found));
            }
            Val::list(pieces)
        }
    }))
}

fn compile_once(source: &Arc<str>, context: &mut Context<'_>) -> Outcome<Arc<Pattern>> {
    if let Some(known) = context.patterns.get(source) {
        return Ok(known.clone());
    }
    context.budget.require_thread()?;
    let compiled = Pattern::compile(source);
    let bytes = compiled.as_ref().map_or(MAX_COMPILED_BYTES, |pattern| pattern.0.memory_usage());
    context.budget.spend(bytes / 4 + source.len())?;
    context.budget.allocate(bytes + MAX_SEARCH_CACHE_BYTES)?;
    Ok(context.patterns.entry(source.clone()).or_insert(Arc::new(compiled?)).clone())
}
