//! CUE's numbers: decimals that are either `int` or `float`, with arithmetic to 34 digits.

use std::cmp::Ordering;
use std::fmt;
use std::num::NonZeroU64;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Pow, RoundingMode, Signed, ToPrimitive, Zero};

const PRECISION: NonZeroU64 = NonZeroU64::MIN.saturating_add(33);
/// A number has at most this many digits, and an exponent of at most this size. That bounds the work of one operation.
const MAX_DIGITS: u64 = 1024;
/// A float has this many significant digits in JSON's usual readers.
const EXACT_FLOAT_DIGITS: u64 = 16;
/// A number whose first digit is further behind the point than this is written with an exponent.
const MIN_PLAIN_EXPONENT: i64 = -6;

#[derive(Clone, Debug)]
pub struct Number {
    /// The value keeps its trailing zeros, because they show in strings.
    value: BigDecimal,
    is_float: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("the number is malformed")]
    Malformed,
    #[error("the number is not whole")]
    NotWhole,
    #[error("division by zero")]
    DivisionByZero,
    /// CUE allows such a number.
    #[error("a number has more than {MAX_DIGITS} digits, or an exponent beyond that")]
    TooLarge,
}

type Computed = Result<Number, NumberError>;

fn power_of_ten(exponent: u64) -> BigInt {
    BigInt::from(10).pow(exponent)
}

impl From<i64> for Number {
    fn from(whole: i64) -> Self {
        Number { value: whole.into(), is_float: false }
    }
}

impl Number {
    fn new(value: BigDecimal, is_float: bool) -> Computed {
        let is_too_large = value.fractional_digit_count().unsigned_abs() > MAX_DIGITS || value.digits() > MAX_DIGITS;
        if is_too_large { Err(NumberError::TooLarge) } else { Ok(Number { value, is_float }) }
    }

    fn rounded(mut value: BigDecimal, is_float: bool) -> Computed {
        if value.digits() > PRECISION.get() {
            value = value.with_precision_round(PRECISION, RoundingMode::HalfUp);
        }
        Number::new(value, is_float)
    }

    pub fn whole(value: BigInt) -> Computed {
        Number::new(value.into(), false)
    }

    /// Parses digits of any radix from 2 to 36, which may have a sign.
    pub fn from_radix(digits: &str, radix: u32) -> Computed {
        if digits.len() as u64 > MAX_DIGITS {
            return Err(NumberError::TooLarge);
        }
        let is_usable = (2..=36).contains(&radix) && !digits.contains('_');
        let parsed = is_usable.then(|| BigInt::parse_bytes(digits.as_bytes(), radix)).flatten();
        Number::whole(parsed.ok_or(NumberError::Malformed)?)
    }

    /// Parses a number as JSON writes it. It is a float if it has a point or an exponent.
    pub fn from_decimal(text: &str) -> Computed {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i32 = exponent.parse().map_err(|_| NumberError::Malformed)?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = Number::from_radix(&format!("{whole}{fraction}"), 10)?.truncated();
        let scale = fraction.len() as i64 - i64::from(exponent);
        Number::new(BigDecimal::new(digits, scale), text.contains(['.', 'e', 'E']))
    }

    /// Multiplies by a suffix such as `Ki`. The product must be whole.
    pub fn scaled(&self, factor: u64) -> Computed {
        let product = &self.value * BigDecimal::from(factor);
        if product.is_integer() { Number::new(product.with_scale(0), false) } else { Err(NumberError::NotWhole) }
    }

    pub fn is_float(&self) -> bool {
        self.is_float
    }

    pub fn is_whole(&self) -> bool {
        self.value.is_integer()
    }

    /// Returns a measure of the work and the memory that an operation on the number takes.
    pub fn size(&self) -> usize {
        (self.value.digits() + self.value.fractional_digit_count().unsigned_abs()) as usize
    }

    /// Returns the whole part.
    pub fn truncated(&self) -> BigInt {
        self.value.with_scale(0).into_bigint_and_scale().0
    }

    /// Returns the value of an `int` that fits.
    pub fn to_i64(&self) -> Option<i64> {
        self.value.to_i64().filter(|_| !self.is_float)
    }

    pub fn to_f64(&self) -> Option<f64> {
        self.to_string().parse().ok().filter(|float: &f64| float.is_finite())
    }

    /// Returns the nearest number that JSON's usual readers hold.
    pub fn to_json(&self) -> Option<serde_json::Number> {
        let whole = self.value.to_i128().filter(|_| !self.is_float).and_then(serde_json::Number::from_i128);
        whole.or_else(|| serde_json::Number::from_f64(self.to_f64()?))
    }

    /// Returns the number for JSON, if that loses nothing.
    pub fn to_exact_json(&self) -> Option<serde_json::Number> {
        let json = self.to_json()?;
        let is_in_range = json.as_f64().is_some_and(f64::is_normal) || self.value.is_zero();
        let is_exact = !json.is_f64() || (self.is_float && is_in_range && self.value.digits() <= EXACT_FLOAT_DIGITS);
        is_exact.then_some(json)
    }

    pub fn compare(&self, other: &Number) -> Ordering {
        self.value.cmp(&other.value)
    }

    pub fn sign(&self) -> Ordering {
        self.value.cmp(&BigDecimal::zero())
    }

    pub fn negated(&self) -> Number {
        Number { value: -&self.value, is_float: self.is_float }
    }

    pub fn add(&self, other: &Number) -> Computed {
        let scale = self.value.fractional_digit_count().max(other.value.fractional_digit_count());
        Number::rounded((&self.value + &other.value).with_scale(scale), self.is_float || other.is_float)
    }

    pub fn multiply(&self, other: &Number) -> Computed {
        let (left, left_scale) = self.value.as_bigint_and_scale();
        let (right, right_scale) = other.value.as_bigint_and_scale();
        Number::rounded(BigDecimal::new(&*left * &*right, left_scale + right_scale), self.is_float || other.is_float)
    }

    /// Divides, and gives a float even if the quotient is whole.
    pub fn divide(&self, divisor: &Number) -> Computed {
        if divisor.value.is_zero() {
            return Err(NumberError::DivisionByZero);
        }
        let (left, left_scale) = self.value.as_bigint_and_scale();
        let (right, right_scale) = divisor.value.as_bigint_and_scale();
        if left.is_zero() {
            return Number::new(BigDecimal::new(BigInt::zero(), i64::from(left_scale > right_scale)), true);
        }
        let extra_digits = PRECISION.get() + 1 + divisor.value.digits();
        let quotient = &*left * power_of_ten(extra_digits) / &*right;
        let quotient = BigDecimal::new(quotient, left_scale - right_scale + extra_digits as i64);
        let quotient = quotient.with_precision_round(PRECISION, RoundingMode::HalfUp);
        let (digits, scale) = quotient.normalized().into_bigint_and_scale();
        // As in CUE, a quotient that loses all its decimals gets one zero back.
        if scale <= 0 && quotient.fractional_digit_count() > 0 {
            return Number::new(BigDecimal::new(digits * 10, scale + 1), true);
        }
        Number::new(BigDecimal::new(digits, scale), true)
    }

    /// Returns the quotient and the remainder of two `int`s. The Euclidean remainder is never negative, and the other
    /// has the sign of the dividend.
    pub fn divide_whole(&self, divisor: &Number, is_euclidean: bool) -> Result<[Number; 2], NumberError> {
        let left = self.truncated();
        let right = divisor.truncated();
        if right.is_zero() {
            return Err(NumberError::DivisionByZero);
        }
        let mut quotient = &left / &right;
        let mut remainder = &left % &right;
        if is_euclidean && remainder.is_negative() {
            quotient -= right.signum();
            remainder += right.abs();
        }
        Ok([Number::whole(quotient)?, Number::whole(remainder)?])
    }

    pub fn round(&self, mode: RoundingMode) -> Computed {
        Number::new(self.value.with_scale_round(0, mode), false)
    }

    /// Makes a whole number an `int`, as CUE does with the results of its library.
    pub fn as_int_if_whole(&self) -> Computed {
        let is_whole = self.is_whole();
        Number::new(if is_whole { self.value.with_scale(0) } else { self.value.clone() }, !is_whole)
    }
}

/// Writes the number as CUE does in a string.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (signed_digits, scale) = self.value.as_bigint_and_scale();
        let sign = if signed_digits.is_negative() { "-" } else { "" };
        let digits = signed_digits.magnitude().to_string();
        let exponent = digits.len() as i64 - 1 - scale;
        if scale < 0 || exponent < MIN_PLAIN_EXPONENT {
            let (first, rest) = digits.split_at_checked(1).unwrap_or_default();
            let point = if rest.is_empty() { "" } else { "." };
            return write!(out, "{sign}{first}{point}{rest}E{exponent:+}");
        }
        let decimals = scale as usize;
        let padded = format!("{digits:0>width$}", width = decimals + 1);
        let (whole, fraction) = padded.split_at_checked(padded.len() - decimals).unwrap_or_default();
        let point = if fraction.is_empty() { "" } else { "." };
        write!(out, "{sign}{whole}{point}{fraction}")
    }
}
