//! The names that need no import.

use super::{Call, Function, INT, LIST, Member, Parameter, STRING, function, test};
use crate::eval::{Atom, FailureKind, Kinds, Outcome, Problem, Strictness, Term};
use crate::program::BinaryOperator;

const TYPES: [(&str, Kinds); 6] = [
    ("bool", Kinds::BOOL),
    ("int", Kinds::INT),
    ("float", Kinds::FLOAT),
    ("number", Kinds::NUMBER),
    ("string", Kinds::STRING),
    ("bytes", Kinds::BYTES),
];

const RANGES: [(&str, &str); 14] = [
    ("rune", "int & >=0 & <=0x10FFFF"),
    ("uint", "int & >=0"),
    ("uint8", "int & >=0 & <=0xff"),
    ("uint16", "int & >=0 & <=0xffff"),
    ("uint32", "int & >=0 & <=0xffff_ffff"),
    ("uint64", "int & >=0 & <=0xffff_ffff_ffff_ffff"),
    ("uint128", "int & >=0 & <=0xffff_ffff_ffff_ffff_ffff_ffff_ffff_ffff"),
    ("int8", "int & >=-0x80 & <=0x7f"),
    ("int16", "int & >=-0x8000 & <=0x7fff"),
    ("int32", "int & >=-0x8000_0000 & <=0x7fff_ffff"),
    ("int64", "int & >=-0x8000_0000_0000_0000 & <=0x7fff_ffff_ffff_ffff"),
    ("int128", "int & >=-0x8000_0000_0000_0000_0000_0000_0000_0000 & <=0x7fff_ffff_ffff_ffff_ffff_ffff_ffff_ffff"),
    ("float32", ">=-3.40282346638528859811704183484516925440e+38 & <=3.40282346638528859811704183484516925440e+38"),
    ("float64", ">=-1.797693134862315708145274237317043567981e+308 & <=1.797693134862315708145274237317043567981e+308"),
];

const SIZED: Parameter = Parameter::Concrete(Kinds::TEXT.or(Kinds::LIST).or(Kinds::STRUCT));

const FUNCTIONS: &[Function] = &[
    function("len", &[SIZED], len),
    function("and", &[LIST], |call| call.evaluator.all_of(&call.items(0)?).map(Term::Node)),
    function("or", &[LIST], or),
    function("div", &[INT, INT], |call| divide(call, BinaryOperator::Div)),
    function("mod", &[INT, INT], |call| divide(call, BinaryOperator::Mod)),
    function("quo", &[INT, INT], |call| divide(call, BinaryOperator::Quo)),
    function("rem", &[INT, INT], |call| divide(call, BinaryOperator::Rem)),
    function("error", &[STRING], |call| Err(call.evaluator.fail(Problem::User(call.string(0))))),
    test("matchN", &[Parameter::Schema, Parameter::Schema, LIST], match_n),
    test("matchIf", &[Parameter::Schema; 4], match_if),
];

pub fn predeclared(name: &str) -> Option<Member> {
    let of_type = TYPES.iter().find(|(own, _)| *own == name).map(|(_, kinds)| Member::Type(*kinds));
    let of_range = || RANGES.iter().find(|(own, _)| *own == name).map(|(_, source)| Member::Source(source));
    let of_function = || FUNCTIONS.iter().find(|function| function.name == name).map(Member::Function);
    of_type.or_else(of_range).or_else(of_function).or((name == "close").then_some(Member::Close))
}

fn len<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    match call.argument(0) {
        Term::Node(node) => call.new_int(call.evaluator.count_members(node)?),
        _ => call.new_int(call.bytes(0).len()),
    }
}

fn or<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    match call.items(0)? {
        items if items.is_empty() => Err(call.evaluator.fail(Problem::NotConcrete(call.argument(0)))),
        items => call.evaluator.any_of(items),
    }
}

fn divide<'a>(call: &Call<'a, '_>, operator: BinaryOperator) -> Outcome<'a, Term<'a>> {
    call.evaluator.binary(operator, call.argument(0), call.argument(1))
}

/// Whether the data of a value fits a schema. The value's own constraints do not count.
pub(super) fn fits<'a>(call: &Call<'a, '_>, value: Term<'a>, schema: Term<'a>) -> Outcome<'a, bool> {
    fits_as(Strictness::Final, call, value, schema)
}

pub(super) fn fits_as<'a>(
    strictness: Strictness,
    call: &Call<'a, '_>,
    value: Term<'a>,
    schema: Term<'a>,
) -> Outcome<'a, bool> {
    let unified = call.evaluator.all_of(&[call.evaluator.data_of(value)?, schema])?;
    match call.evaluator.validate(unified, strictness) {
        Err(failure) if !failure.kind.is_certain() && failure.kind != FailureKind::Cycle => Err(failure),
        result => Ok(result.is_ok()),
    }
}

pub(super) fn count_fits<'a>(call: &Call<'a, '_>, results: Vec<bool>, wanted: Term<'a>) -> Outcome<'a, Term<'a>> {
    let count = call.new_int(results.into_iter().filter(|fits| *fits).count())?;
    fits(call, count, wanted).map(Term::from)
}

fn match_n<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let results = call.items(2)?.into_iter().map(|schema| fits(call, call.argument(0), schema));
    count_fits(call, results.collect::<Outcome<'a, _>>()?, call.argument(1))
}

fn match_if<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let chosen = if fits(call, call.argument(0), call.argument(1))? { 2 } else { 3 };
    Ok(Atom::Bool(fits(call, call.argument(0), call.argument(chosen))?).into())
}
