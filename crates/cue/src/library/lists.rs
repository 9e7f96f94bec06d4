//! The packages `list` and `struct`.

use std::cmp::Ordering;

use super::predeclared::{count_fits, fits};
use super::{ANY, Call, Function, INT, LIST, NUMBER, Package, Parameter, function, test};
use crate::eval::{Atom, Kinds, Label, Outcome, Term};
use crate::number::{Number, NumberError};

const STRUCT: Parameter = Parameter::Concrete(Kinds::STRUCT);

pub const PACKAGE: Package = Package {
    path: "list",
    constants: &[
        ("Comparer", "{T: _, x: T, y: T, less: bool}"),
        ("Ascending", "{T: number | string, x: T, y: T, less: x < y}"),
        ("Descending", "{T: number | string, x: T, y: T, less: x > y}"),
    ],
    unsupported: "",
    functions: &[
        function("list.Concat", &[LIST], |call| flatten(call, Some(1), true)),
        function("list.FlattenN", &[LIST, INT], |call| flatten(call, call.count(1).ok(), false)),
        function("list.Drop", &[LIST, INT], |call| {
            call.new_list(call.items(0)?.into_iter().skip(call.count(1)?).map(Ok))
        }),
        function("list.Take", &[LIST, INT], |call| {
            call.new_list(call.items(0)?.into_iter().take(call.count(1)?).map(Ok))
        }),
        function("list.Slice", &[LIST, INT, INT], |call| {
            let items = call.items(0)?.get(call.count(1)?..call.count(2)?).map(<[_]>::to_vec);
            call.evaluator.list_of(items.ok_or_else(|| call.refuse("the bounds are out of range"))?)
        }),
        function("list.Repeat", &[LIST, INT], |call| call.evaluator.repeat(call.argument(0), call.count(1)?)),
        function("list.Reverse", &[LIST], |call| call.new_list(call.items(0)?.into_iter().rev().map(Ok))),
        Function { is_lower_limit: true, ..test("list.MinItems", &[LIST, INT], |call| has_size(call, Ordering::Less)) },
        test("list.MaxItems", &[LIST, INT], |call| has_size(call, Ordering::Greater)),
        test("list.UniqueItems", &[LIST], are_unique),
        test("list.Contains", &[LIST, ANY], |call| contains(call, &call.items(0)?, call.argument(1)).map(Term::from)),
        test("list.MatchN", &[LIST, Parameter::Schema, Parameter::Schema], |call| {
            let results = call.items(0)?.into_iter().map(|item| fits(call, item, call.argument(2)));
            count_fits(call, results.collect::<Outcome<'_, _>>()?, call.argument(1))
        }),
        function("list.Sum", &[LIST], |call| result(call, fold(call, 0, Number::add)?)),
        function("list.Product", &[LIST], |call| result(call, fold(call, 1, Number::multiply)?)),
        function("list.Avg", &[LIST], |call| {
            let count = Number::from(call.items(0)?.len() as i64);
            result(call, fold(call, 0, Number::add)?.and_then(|sum| sum.divide(&count)))
        }),
        function("list.Min", &[LIST], |call| extreme(call, Ordering::Less)),
        function("list.Max", &[LIST], |call| extreme(call, Ordering::Greater)),
        function("list.Range", &[NUMBER, NUMBER, NUMBER], range),
        function("list.Sort", &[LIST, STRUCT], sort),
        function("list.SortStable", &[LIST, STRUCT], sort),
        test("list.IsSorted", &[LIST, STRUCT], is_sorted),
        function("list.SortStrings", &[LIST], |call| {
            let mut strings = call.strings(0)?;
            strings.sort_unstable();
            call.new_strings(strings)
        }),
        test("list.IsSortedStrings", &[LIST], |call| Ok(call.strings(0)?.is_sorted().into())),
    ],
};

pub const STRUCT_PACKAGE: Package = Package {
    path: "struct",
    constants: &[],
    unsupported: "",
    functions: &[
        Function {
            is_lower_limit: true,
            ..test("struct.MinFields", &[STRUCT, INT], |call| has_size(call, Ordering::Less))
        },
        test("struct.MaxFields", &[STRUCT, INT], |call| has_size(call, Ordering::Greater)),
    ],
};

/// Whether the number of members compares with the second argument in any way but `refused`.
fn has_size<'a>(call: &Call<'a, '_>, refused: Ordering) -> Outcome<'a, Term<'a>> {
    let Term::Node(node) = call.argument(0) else { return Ok(false.into()) };
    Ok(((call.evaluator.count_members(node)? as i64).cmp(&call.int(1)?) != refused).into())
}

/// Replaces the lists among the items with their own items, `depth` times or until none is left.
fn flatten<'a>(call: &Call<'a, '_>, depth: Option<usize>, needs_lists: bool) -> Outcome<'a, Term<'a>> {
    let mut items = call.items(0)?;
    for _ in 0..depth.unwrap_or(usize::MAX) {
        let mut flatter = Vec::new();
        let mut has_lists = false;
        for item in items {
            let is_list = needs_lists || call.evaluator.concrete(item).is_ok_and(|value| value.kinds() == Kinds::LIST);
            let inner = if is_list { call.evaluator.items(item)? } else { vec![item] };
            call.evaluator.spend_on_entries(inner.len())?;
            has_lists |= is_list;
            flatter.extend(inner);
        }
        items = flatter;
        if !has_lists {
            break;
        }
    }
    call.evaluator.list_of(items)
}

fn contains<'a>(call: &Call<'a, '_>, items: &[Term<'a>], wanted: Term<'a>) -> Outcome<'a, bool> {
    for item in items {
        if call.evaluator.are_equal(*item, wanted)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn are_unique<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let items = call.items(0)?;
    let mut rest = items.as_slice();
    while let Some((first, later)) = rest.split_first() {
        if contains(call, later, *first)? {
            return Ok(false.into());
        }
        rest = later;
    }
    Ok(true.into())
}

type Computed = Result<Number, NumberError>;

pub(super) fn result<'a>(call: &Call<'a, '_>, number: Computed) -> Outcome<'a, Term<'a>> {
    call.evaluator.number(number.and_then(|number| number.as_int_if_whole())).map(Term::Atom)
}

fn numbers<'a>(call: &Call<'a, '_>) -> Outcome<'a, Vec<&'a Number>> {
    let numbers: Vec<_> = call.items(0)?.into_iter().map(|item| call.as_number(item)).collect::<Outcome<'a, _>>()?;
    call.evaluator.spend(numbers.iter().map(|number| number.size()).sum())?;
    Ok(numbers)
}

fn fold<'a>(call: &Call<'a, '_>, start: i64, combine: fn(&Number, &Number) -> Computed) -> Outcome<'a, Computed> {
    Ok(numbers(call)?.into_iter().try_fold(Number::from(start), |total, number| combine(&total, number)))
}

fn extreme<'a>(call: &Call<'a, '_>, wanted: Ordering) -> Outcome<'a, Term<'a>> {
    let found = numbers(call)?.into_iter().reduce(|best, next| if next.compare(best) == wanted { next } else { best });
    result(call, Ok(found.ok_or_else(|| call.refuse("the list is empty"))?.clone()))
}

fn range<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let [start, end, step] = [call.number(0)?, call.number(1)?, call.number(2)?];
    if step.sign() == Ordering::Equal || start.compare(end) == step.sign() {
        return Err(call.refuse("the step does not lead to the end"));
    }
    let numbers =
        std::iter::successors(Some(Ok(start.clone())), |previous: &Computed| Some(previous.as_ref().ok()?.add(step)));
    let in_range =
        numbers.take_while(|number| number.as_ref().map_or(true, |number| end.compare(number) == step.sign()));
    call.new_list(in_range.map(|number| result(call, number)))
}

/// Asks the comparer, which is the second argument, whether `x` comes before `y`.
fn is_less<'a>(call: &Call<'a, '_>, x: Term<'a>, y: Term<'a>) -> Outcome<'a, bool> {
    let evaluator = call.evaluator;
    let pair = evaluator.struct_of(vec![(Label::Regular("x"), x), (Label::Regular("y"), y)])?;
    let less = evaluator.select(Term::Node(evaluator.all_of(&[call.argument(1), pair])?), Label::Regular("less"))?;
    Ok(matches!(evaluator.concrete_of(Term::Node(less), Kinds::BOOL)?, Term::Atom(Atom::Bool(true))))
}

/// The standard library's sorts may panic if a comparer is not a consistent order, so this one inserts by bisection.
fn sort<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let mut sorted: Vec<Term<'a>> = Vec::new();
    for item in call.items(0)? {
        let mut failure = None;
        let place = sorted.partition_point(|earlier| {
            !is_less(call, item, *earlier).inspect_err(|error| failure = Some(*error)).unwrap_or(true)
        });
        failure.map_or(Ok(()), Err)?;
        call.evaluator.spend(sorted.len() / 64)?;
        sorted.insert(place, item);
    }
    call.evaluator.list_of(sorted)
}

fn is_sorted<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let items = call.items(0)?;
    for (earlier, later) in items.iter().zip(items.iter().skip(1)) {
        if is_less(call, *later, *earlier)? {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}
