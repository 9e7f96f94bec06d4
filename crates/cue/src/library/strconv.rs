//! The package `strconv`.

use bigdecimal::num_bigint::BigInt;

use super::{Call, INT, NUMBER, Package, Parameter, STRING, function, string, test};
use crate::eval::{Kinds, Outcome, Term};
use crate::number::Number;

pub const PACKAGE: Package = Package {
    path: "strconv",
    constants: &[("IntSize", "64")],
    unsupported: "Unquote QuoteToASCII QuoteToGraphic QuoteRune QuoteRuneToASCII QuoteRuneToGraphic IsPrint IsGraphic",
    functions: &[
        function("strconv.Atoi", &[STRING], |call| {
            call.new_int(call.string(0).parse::<i64>().map_err(|why| call.refuse_with(why))?)
        }),
        function("strconv.ParseInt", &[STRING, INT, INT], |call| parse_whole(call, true)),
        function("strconv.ParseUint", &[STRING, INT, INT], |call| parse_whole(call, false)),
        function("strconv.ParseFloat", &[STRING, INT], parse_float),
        test("strconv.ParseBool", &[STRING], |call| match call.string(0) {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true.into()),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false.into()),
            _ => Err(call.refuse("the text is not a boolean")),
        }),
        function("strconv.FormatBool", &[Parameter::Concrete(Kinds::BOOL)], |call| {
            call.new_string(call.argument(0).to_string())
        }),
        function("strconv.FormatInt", &[INT, INT], format_whole),
        function("strconv.FormatUint", &[INT, INT], format_whole),
        function(
            "strconv.FormatFloat",
            &[NUMBER, Parameter::Concrete(Kinds::INT.or(Kinds::STRING)), INT, INT],
            format_float,
        ),
        function("strconv.Quote", &[STRING], quote),
    ],
};

const MAX_DECIMALS: usize = 1024;

fn radix<'a>(call: &Call<'a, '_>, given: i64) -> Outcome<'a, u32> {
    u32::try_from(given)
        .ok()
        .filter(|radix| (2..=36).contains(radix))
        .ok_or_else(|| call.refuse("the base is not valid"))
}

fn format_whole<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    if (37..=62).contains(&call.int(1)?) {
        return Err(call.unsupported("a base above 36"));
    }
    call.new_string(call.number(0)?.truncated().to_str_radix(radix(call, call.int(1)?)?))
}

fn parse_whole<'a>(call: &Call<'a, '_>, is_signed: bool) -> Outcome<'a, Term<'a>> {
    let [base, bits] = [call.int(1)?, call.int(2)?];
    if base == 0 || !(1..=64).contains(&bits) && bits != 0 {
        return Err(call.unsupported("a base of 0, or a size beyond 64 bits, in strconv"));
    }
    let text = call.string(0);
    let parsed =
        Number::from_radix(text, radix(call, base)?).ok().filter(|_| is_signed || !text.starts_with(['+', '-']));
    let parsed = parsed.ok_or_else(|| call.refuse("the text is not a whole number"))?;
    let limit = BigInt::from(1) << (bits - i64::from(is_signed)).max(0);
    if bits > 0 && !(-limit.clone()..limit).contains(&parsed.truncated()) {
        return Err(call.refuse("the number is out of range"));
    }
    call.evaluator.number(Ok(parsed)).map(Term::Atom)
}

fn parse_float<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let text = call.string(0);
    if call.int(1)? == 32 || text.contains(['x', 'X', '_']) {
        return Err(call.unsupported("this kind of float in strconv.ParseFloat"));
    }
    let parsed = text.parse::<f64>().ok().filter(|float| float.is_finite());
    super::math::from_float(call, parsed.ok_or_else(|| call.refuse("the text is not a number"))?)
}

fn format_float<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let is_plain = call.string(1) == "f" || (call.argument(1).kinds() == Kinds::INT && call.int(1)? == i64::from(b'f'));
    let float = call.number(0)?.to_f64().filter(|_| is_plain);
    match (float, call.limit(2)?, call.int(3)?) {
        (Some(float), usize::MAX, 64) => call.new_string(float.to_string()),
        (Some(float), decimals @ ..=MAX_DECIMALS, 64) => call.new_string(format!("{float:.decimals$}")),
        _ => Err(call.unsupported("a format other than 'f' of 64 bits in strconv.FormatFloat")),
    }
}

fn quote<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let mut quoted = String::from('"');
    for letter in call.string(0).chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(letter).and_then(|index| "abfnrtv\\\"".chars().nth(index)) {
            Some(escape) => quoted.extend(['\\', escape]),
            None if letter.is_ascii_control() => quoted += &format!("\\x{:02x}", u32::from(letter)),
            None if letter.is_ascii() || letter.is_alphanumeric() => quoted.push(letter),
            None => return Err(call.unsupported("a symbol beyond ASCII in strconv.Quote")),
        }
    }
    string(call.evaluator.keep_str(quoted + "\"")?)
}
