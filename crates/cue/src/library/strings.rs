//! The package `strings`.

use std::collections::HashSet;

use super::{Call, INT, LIST, Package, STRING, TEXT, function, string, test};
use crate::eval::{Atom, Outcome, Term};

pub const PACKAGE: Package = Package {
    path: "strings",
    constants: &[],
    unsupported: "",
    functions: &[
        function("strings.ByteAt", &[TEXT, INT], |call| {
            call.new_int(*call.bytes(0).get(call.count(1)?).ok_or_else(|| call.refuse(OUT_OF_RANGE))?)
        }),
        function("strings.ByteSlice", &[TEXT, INT, INT], |call| {
            let bytes = call.bytes(0).get(call.count(1)?..call.count(2)?);
            Ok(Atom::Bytes(bytes.ok_or_else(|| call.refuse(OUT_OF_RANGE))?).into())
        }),
        function("strings.Runes", &[STRING], |call| {
            call.new_list(call.string(0).chars().map(|letter| call.new_int(u32::from(letter))))
        }),
        function("strings.SliceRunes", &[STRING, INT, INT], slice_runes),
        test("strings.MinRunes", &[STRING, INT], |call| {
            Ok((call.string(0).chars().count() as i64 >= call.int(1)?).into())
        }),
        test("strings.MaxRunes", &[STRING, INT], |call| {
            Ok((call.string(0).chars().count() as i64 <= call.int(1)?).into())
        }),
        function("strings.ToUpper", &[STRING], |call| call.new_string(call.string(0).chars().map(upper).collect())),
        function("strings.ToLower", &[STRING], |call| call.new_string(call.string(0).chars().map(lower).collect())),
        function("strings.ToTitle", &[STRING], |call| call.new_string(with_initials(call.string(0), upper))),
        function("strings.ToCamel", &[STRING], |call| call.new_string(with_initials(call.string(0), lower))),
        function("strings.Compare", &[STRING, STRING], |call| call.new_int(call.string(0).cmp(call.string(1)) as i8)),
        function("strings.Count", &[STRING, STRING], |call| {
            call.new_int(call.string(0).matches(call.string(1)).count())
        }),
        test("strings.Contains", &[STRING, STRING], |call| Ok(call.string(0).contains(call.string(1)).into())),
        test("strings.ContainsAny", &[STRING, STRING], |call| Ok(call.string(0).contains(any_of(call)).into())),
        test("strings.HasPrefix", &[STRING, STRING], |call| Ok(call.string(0).starts_with(call.string(1)).into())),
        test("strings.HasSuffix", &[STRING, STRING], |call| Ok(call.string(0).ends_with(call.string(1)).into())),
        function("strings.Index", &[STRING, STRING], |call| index(call, call.string(0).find(call.string(1)))),
        function("strings.LastIndex", &[STRING, STRING], |call| index(call, call.string(0).rfind(call.string(1)))),
        function("strings.IndexAny", &[STRING, STRING], |call| index(call, call.string(0).find(any_of(call)))),
        function("strings.LastIndexAny", &[STRING, STRING], |call| index(call, call.string(0).rfind(any_of(call)))),
        function("strings.Split", &[STRING, STRING], |call| split(call, usize::MAX, false)),
        function("strings.SplitAfter", &[STRING, STRING], |call| split(call, usize::MAX, true)),
        function("strings.SplitN", &[STRING, STRING, INT], |call| split(call, call.limit(2)?, false)),
        function("strings.SplitAfterN", &[STRING, STRING, INT], |call| split(call, call.limit(2)?, true)),
        function("strings.Fields", &[STRING], |call| call.new_strings(call.string(0).split_whitespace())),
        function("strings.Join", &[LIST, STRING], join),
        function("strings.Repeat", &[STRING, INT], |call| call.evaluator.repeat(call.argument(0), call.count(1)?)),
        function("strings.Replace", &[STRING, STRING, STRING, INT], replace),
        function("strings.Trim", &[STRING, STRING], |call| {
            string(call.string(0).trim_start_matches(any_of(call)).trim_end_matches(any_of(call)))
        }),
        function("strings.TrimLeft", &[STRING, STRING], |call| string(call.string(0).trim_start_matches(any_of(call)))),
        function("strings.TrimRight", &[STRING, STRING], |call| string(call.string(0).trim_end_matches(any_of(call)))),
        function("strings.TrimSpace", &[STRING], |call| string(call.string(0).trim())),
        function("strings.TrimPrefix", &[STRING, STRING], |call| {
            string(call.string(0).strip_prefix(call.string(1)).unwrap_or(call.string(0)))
        }),
        function("strings.TrimSuffix", &[STRING, STRING], |call| {
            string(call.string(0).strip_suffix(call.string(1)).unwrap_or(call.string(0)))
        }),
    ],
};

const OUT_OF_RANGE: &str = "the index is out of range";

/// Go changes the case of one character to one character, so `ß` stays as it is.
fn upper(letter: char) -> char {
    let mut mapped = letter.to_uppercase();
    mapped.next().filter(|_| mapped.len() == 0).unwrap_or(letter)
}

fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

/// Changes the first character of each word.
fn with_initials(text: &str, change: fn(char) -> char) -> String {
    let previous = std::iter::once(' ').chain(text.chars());
    previous
        .zip(text.chars())
        .map(|(previous, letter)| if previous.is_whitespace() { change(letter) } else { letter })
        .collect()
}

/// Returns a test for the characters of the second argument.
fn any_of(call: &Call<'_, '_>) -> impl Fn(char) -> bool + use<> {
    let letters: HashSet<char> = call.string(1).chars().collect();
    move |letter| letters.contains(&letter)
}

fn index<'a>(call: &Call<'a, '_>, found: Option<usize>) -> Outcome<'a, Term<'a>> {
    found.map_or_else(|| call.new_int(-1), |index| call.new_int(index))
}

fn slice_runes<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let text = call.string(0);
    let offset = |count: usize| text.char_indices().map(|(offset, _)| offset).chain([text.len()]).nth(count);
    let range = offset(call.count(1)?).zip(offset(call.count(2)?));
    string(range.and_then(|(start, end)| text.get(start..end)).ok_or_else(|| call.refuse(OUT_OF_RANGE))?)
}

/// Splits into at most `limit` parts. An empty separator splits between characters.
fn split<'a>(call: &Call<'a, '_>, limit: usize, keeps_separator: bool) -> Outcome<'a, Term<'a>> {
    let text = call.string(0);
    let separator = call.string(1);
    if limit == 0 || (text.is_empty() && separator.is_empty()) {
        return call.new_strings([]);
    }
    let is_inside = |offset: &usize| !separator.is_empty() || (1..text.len()).contains(offset);
    let offsets = text.match_indices(separator).map(|(offset, _)| offset).filter(is_inside).take(limit - 1);
    let mut start = 0;
    let parts = offsets.map(Some).chain([None]).map(|offset| {
        let end = offset.map_or(text.len(), |offset| offset + if keeps_separator { separator.len() } else { 0 });
        let part = text.get(start..end).unwrap_or_default();
        start = offset.map_or(end, |offset| offset + separator.len());
        part
    });
    call.new_strings(parts)
}

fn join<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let parts = call.strings(0)?;
    let separator = call.string(1);
    call.evaluator.spend_on_bytes(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    call.new_string(parts.join(separator))
}

fn replace<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let [text, old, new] = [0, 1, 2].map(|index| call.string(index));
    let count = text.matches(old).count().min(call.limit(3)?);
    call.evaluator.spend_on_bytes(count.saturating_mul(new.len()))?;
    call.new_string(text.replacen(old, new, count))
}
