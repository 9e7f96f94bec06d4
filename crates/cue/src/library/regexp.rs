//! The package `regexp`, and the operator `=~`.

use std::ops::Range;

use machinery::regex::{Dialect, GroupFinder, Pattern, PatternError};

use super::{Call, INT, Package, STRING, function, string, test};
use crate::eval::{Atom, Bottom, Evaluator, Label, Outcome, Problem, Term};

const MAX_COMPILED_BYTES: usize = 1 << 20;

pub const PACKAGE: Package = Package {
    path: "regexp",
    constants: &[],
    unsupported: "",
    functions: &[
        test("regexp.Match", &[STRING, STRING], |call| {
            is_match(call.evaluator, call.string(0), call.string(1)).map(Term::from)
        }),
        test("regexp.Valid", &[STRING], |call| is_match(call.evaluator, call.string(0), "").map(|_| true.into())),
        function("regexp.Find", &[STRING, STRING], |call| first(call, whole)),
        function("regexp.FindSubmatch", &[STRING, STRING], |call| first(call, groups)),
        function("regexp.FindNamedSubmatch", &[STRING, STRING], |call| first(call, named_groups)),
        function("regexp.FindAll", &[STRING, STRING, INT], |call| all(call, whole)),
        function("regexp.FindAllSubmatch", &[STRING, STRING, INT], |call| all(call, groups)),
        function("regexp.FindAllNamedSubmatch", &[STRING, STRING, INT], |call| all(call, named_groups)),
        function("regexp.ReplaceAll", &[STRING, STRING, STRING], |call| replace(call, true)),
        function("regexp.ReplaceAllLiteral", &[STRING, STRING, STRING], |call| replace(call, false)),
        function("regexp.QuoteMeta", &[STRING], |call| {
            let escaped = |letter: char| r"\.+*?()|[]{}^$".contains(letter).then_some('\\').into_iter().chain([letter]);
            call.new_string(call.string(0).chars().flat_map(escaped).collect())
        }),
    ],
};

fn pattern_of(source: &str) -> Pattern {
    Pattern { source: source.into(), dialect: Dialect::Go, max_compiled_bytes: MAX_COMPILED_BYTES }
}

/// A pattern that does not compile here may be one that only Go can read, so CUE's result is not known.
fn not_compiled<'a>(evaluator: &'a Evaluator<'a>, source: &str, why: PatternError) -> &'a Bottom<'a> {
    let what = evaluator.keep_str(format!("the pattern {}, which {why},", Atom::String(source)));
    what.map_or_else(|error| error, |what| evaluator.fail(Problem::Unsupported(what)))
}

pub fn is_match<'a>(evaluator: &'a Evaluator<'a>, source: &str, text: &str) -> Outcome<'a, bool> {
    let compiled = evaluator.metered(|budget| pattern_of(source).compile_once(budget))?;
    let regex = compiled.map_err(|why| not_compiled(evaluator, source, why))?;
    evaluator.metered(|budget| regex.is_match(text, budget))
}

/// One match in the second argument.
struct Match<'a, 'm> {
    text: &'a str,
    names: &'m [Option<String>],
    groups: &'m [Option<Range<usize>>],
}

impl<'a> Match<'a, '_> {
    fn group(&self, index: usize) -> &'a str {
        self.groups.get(index).cloned().flatten().and_then(|range| self.text.get(range)).unwrap_or_default()
    }
}

fn search<'a, T>(
    call: &Call<'a, '_>,
    limit: usize,
    mut read: impl FnMut(Match<'a, '_>) -> Outcome<'a, T>,
) -> Outcome<'a, Vec<T>> {
    let text = call.string(1);
    let compiled = call.evaluator.metered(|budget| GroupFinder::new(&pattern_of(call.string(0)), budget))?;
    let mut finder = compiled.map_err(|why| not_compiled(call.evaluator, call.string(0), why))?;
    let names = finder.names();
    let matches = call.evaluator.metered(|budget| finder.find_all(text, limit, budget))?;
    matches.iter().map(|groups| read(Match { text, names: &names, groups })).collect()
}

type Reader = for<'a> fn(&Call<'a, '_>, Match<'a, '_>) -> Outcome<'a, Term<'a>>;

fn whole<'a>(_: &Call<'a, '_>, found: Match<'a, '_>) -> Outcome<'a, Term<'a>> {
    string(found.group(0))
}

fn groups<'a>(call: &Call<'a, '_>, found: Match<'a, '_>) -> Outcome<'a, Term<'a>> {
    call.new_strings((0..found.groups.len()).map(|index| found.group(index)))
}

fn named_groups<'a>(call: &Call<'a, '_>, found: Match<'a, '_>) -> Outcome<'a, Term<'a>> {
    let mut fields = Vec::new();
    for (index, name) in found.names.iter().enumerate() {
        if let Some(name) = name {
            fields.push((Label::Regular(call.evaluator.keep_str(name.clone())?), string(found.group(index))?));
        }
    }
    fields.sort_by_key(|(label, _)| *label);
    call.evaluator.struct_of(fields)
}

fn first<'a>(call: &Call<'a, '_>, read: Reader) -> Outcome<'a, Term<'a>> {
    search(call, 1, |found| read(call, found))?.pop().ok_or_else(|| call.refuse("there is no match"))
}

fn all<'a>(call: &Call<'a, '_>, read: Reader) -> Outcome<'a, Term<'a>> {
    match search(call, call.limit(2)?, |found| read(call, found))? {
        matches if matches.is_empty() => Err(call.refuse("there is no match")),
        matches => call.evaluator.list_of(matches),
    }
}

fn replace<'a>(call: &Call<'a, '_>, expands: bool) -> Outcome<'a, Term<'a>> {
    let text = call.string(1);
    let mut replaced = String::new();
    let mut copied_to = 0;
    search(call, usize::MAX, |found| {
        let Some(Some(range)) = found.groups.first() else { return Ok(()) };
        let parts = if expands { expanded(call.string(2), &found) } else { vec![call.string(2)] };
        call.evaluator.spend_on_bytes(call.string(2).len() + parts.iter().map(|part| part.len()).sum::<usize>())?;
        replaced.extend(text.get(copied_to..range.start));
        replaced.extend(parts);
        copied_to = range.end;
        Ok(())
    })?;
    call.new_string(replaced + text.get(copied_to..).unwrap_or_default())
}

/// Returns the parts of a replacement, in which `$1`, `$name` and `${name}` stand for groups and `$$` for a dollar.
fn expanded<'a>(mut template: &'a str, found: &Match<'a, '_>) -> Vec<&'a str> {
    let mut parts = Vec::new();
    while let Some((before, after)) = template.split_once('$') {
        parts.push(before);
        let Some((name, rest)) = group_name(after) else {
            parts.push("$");
            template = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
        let index = number.or_else(|| found.names.iter().position(|own| own.as_deref() == Some(name)));
        parts.extend(index.map(|index| found.group(index)));
        template = rest;
    }
    parts.push(template);
    parts
}

fn group_name(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{').unwrap_or(text);
    let length = inner.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(inner.len());
    let (name, rest) = inner.split_at_checked(length).filter(|(name, _)| !name.is_empty())?;
    Some((name, if text.starts_with('{') { rest.strip_prefix('}')? } else { rest }))
}
