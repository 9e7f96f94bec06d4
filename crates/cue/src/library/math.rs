//! The package `math`. The functions whose last digits depend on the algorithm are left out.

use std::cmp::Ordering;

use bigdecimal::RoundingMode;

use super::lists::result;
use super::{Call, INT, NUMBER, Package, function, test};
use crate::eval::{Outcome, Term};
use crate::number::Number;

pub const PACKAGE: Package = Package {
    path: "math",
    constants: &[
        ("E", "2.71828182845904523536028747135266249775724709369995957496696763"),
        ("Pi", "3.14159265358979323846264338327950288419716939937510582097494459"),
    ],
    unsupported: "MaxExp MinExp MaxPrec ToNearestEven ToNearestAway ToZero AwayFromZero ToNegativeInf ToPositiveInf \
        Below Exact Above Jacobi MaxBase Acosh Asin Acos Asinh Atan Atan2 Atanh Cbrt Phi Sqrt2 SqrtE SqrtPi SqrtPhi \
        Ln2 Log2E Ln10 Log10E Copysign Dim Erf Erfc Erfinv Erfcinv Exp Exp2 Expm1 Gamma Hypot J0 Y0 J1 Y1 Jn Yn Ldexp \
        Log Log10 Log2 Log1p Logb Ilogb Remainder Cos Sin Sinh Cosh Tan Tanh",
    functions: &[
        function("math.Floor", &[NUMBER], |call| round(call, RoundingMode::Floor)),
        function("math.Ceil", &[NUMBER], |call| round(call, RoundingMode::Ceiling)),
        function("math.Trunc", &[NUMBER], |call| round(call, RoundingMode::Down)),
        function("math.Round", &[NUMBER], |call| round(call, RoundingMode::HalfUp)),
        function("math.RoundToEven", &[NUMBER], |call| round(call, RoundingMode::HalfEven)),
        function("math.Abs", &[NUMBER], |call| {
            let number = call.number(0)?;
            result(call, Ok(if number.sign() == Ordering::Less { number.negated() } else { number.clone() }))
        }),
        test("math.Signbit", &[NUMBER], |call| Ok((call.number(0)?.sign() == Ordering::Less).into())),
        test("math.MultipleOf", &[NUMBER, NUMBER], |call| {
            Ok(call.number(0)?.divide(call.number(1)?).map_err(|why| call.refuse_with(why))?.is_whole().into())
        }),
        function("math.Pow", &[NUMBER, NUMBER], |call| power(call, call.number(0)?, call.number(1)?)),
        function("math.Pow10", &[INT], |call| power(call, &Number::from(10), call.number(0)?)),
        function("math.Sqrt", &[NUMBER], |call| from_float(call, float(call, 0)?.sqrt())),
        function("math.Mod", &[NUMBER, NUMBER], |call| from_float(call, float(call, 0)? % float(call, 1)?)),
    ],
};

/// A power is computed exactly, so its size is limited.
const MAX_POWER_DIGITS: usize = 34;

fn round<'a>(call: &Call<'a, '_>, mode: RoundingMode) -> Outcome<'a, Term<'a>> {
    call.evaluator.number(call.number(0)?.round(mode)).map(Term::Atom)
}

fn float<'a>(call: &Call<'a, '_>, index: usize) -> Outcome<'a, f64> {
    call.number(index)?.to_f64().ok_or_else(|| call.refuse("the number is too large"))
}

pub(super) fn from_float<'a>(call: &Call<'a, '_>, float: f64) -> Outcome<'a, Term<'a>> {
    if !float.is_finite() {
        return Err(call.unsupported("a result that is not a finite number"));
    }
    call.evaluator.number(Number::from_decimal(&format!("{float:e}"))).map(Term::Atom)
}

fn power<'a>(call: &Call<'a, '_>, base: &Number, exponent: &Number) -> Outcome<'a, Term<'a>> {
    let inexact = || call.unsupported("a power that is not a whole one of at most 34 digits");
    let count =
        exponent.to_i64().filter(|count| (0..=4 * MAX_POWER_DIGITS as i64).contains(count)).ok_or_else(inexact)?;
    call.evaluator.spend(count as usize * base.size())?;
    let mut product = Number::from(1);
    for _ in 0..count {
        product =
            product.multiply(base).ok().filter(|product| product.size() < MAX_POWER_DIGITS).ok_or_else(inexact)?;
    }
    if count == 0 && base.sign() == Ordering::Equal {
        return Err(inexact());
    }
    result(call, Ok(product))
}
