//! Kubernetes quantities, such as `500m`, `1.5Gi` and `2e3`.

use crate::field::shorten;

/// An amount in thousandths of a unit. Like Kubernetes, it rounds away from zero and saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    pub millis: i128,
}

/// Only this many digits of a number are kept. With more, a binary suffix could overflow the arithmetic.
const SIGNIFICANT_DIGITS: u32 = 20;
const MAX_MILLIS: u128 = i64::MAX as u128 * 1000;

impl std::fmt::Display for Quantity {
    /// Writes the quantity in a form that Kubernetes reads.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let units = [("Gi", 1 << 30), ("Mi", 1 << 20), ("G", 1_000_000_000), ("M", 1_000_000), ("", 1)];
        match units
            .into_iter()
            .find(|(unit, size)| self.millis % (size * 1000) == 0 && (self.millis != 0 || unit.is_empty()))
        {
            Some((unit, size)) => write!(out, "{}{unit}", self.millis / (size * 1000)),
            None => write!(out, "{}m", self.millis),
        }
    }
}

impl Quantity {
    /// Rounds up to a whole unit.
    pub fn rounded_up(self) -> Quantity {
        Quantity { millis: (self.millis + 999).div_euclid(1000) * 1000 }
    }

    /// Parses a decimal number with an optional sign, scaled by a suffix that may be empty.
    pub fn from_parts(number: &str, suffix: &str) -> Option<Quantity> {
        let (power_of_two, power_of_ten) = scale(suffix)?;
        let (digits, exponent) = decimal(number.strip_prefix(['+', '-']).unwrap_or(number))?;
        let digits = digits << power_of_two;
        let exponent = exponent + i64::from(power_of_ten) + 3;
        let factor = 10_u128.saturating_pow(u32::try_from(exponent.unsigned_abs()).unwrap_or(u32::MAX));
        let millis = if exponent < 0 { digits.div_ceil(factor) } else { digits.saturating_mul(factor) };
        let millis = i128::try_from(millis.min(MAX_MILLIS)).ok()?;
        Some(Quantity { millis: if number.starts_with('-') { -millis } else { millis } })
    }
}

/// Splits `1.5Gi` into `1.5` and `Gi`.
pub fn split_suffix(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit() && !matches!(c, '+' | '-' | '.'));
    end.and_then(|end| text.split_at_checked(end)).unwrap_or((text, ""))
}

/// Whether Kubernetes reads a string as a quantity. It takes a number without digits for zero.
pub fn is_valid(text: &str) -> bool {
    let (number, suffix) = split_suffix(text.trim());
    let has_no_digits = matches!(number.trim_start_matches(['+', '-']), "" | ".");
    !text.trim().is_empty() && Quantity::from_parts(if has_no_digits { "0" } else { number }, suffix).is_some()
}

/// Returns the quantity that a size in everyday units stands for, such as `512Mi` for `512MB` or `512 mib`.
pub fn correction(text: &str) -> Option<String> {
    let (number, suffix) = split_suffix(text.trim());
    let mut letters = suffix.trim().chars().map(|letter| letter.to_ascii_uppercase());
    let prefix = letters.next().filter(|prefix| "KMGTP".contains(*prefix))?;
    let is_size = matches!(letters.take(3).collect::<String>().as_str(), "" | "B" | "I" | "IB");
    let meant = format!("{}{prefix}i", shorten(number));
    (is_size && Quantity::from_parts(number, "").is_some()).then_some(meant)
}

/// Returns the powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    let binary = BINARY.into_iter().zip(1..).map(|(name, step)| (name, (10 * step, 0)));
    let decimal = DECIMAL.into_iter().zip(-3..).map(|(name, step)| (name, (0, 3 * step)));
    match binary.chain(decimal).find(|(name, _)| *name == suffix) {
        Some((_, powers)) => Some(powers),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

/// Parses an unsigned number into its digits and a power of ten.
fn decimal(number: &str) -> Option<(u128, i64)> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut digits = 0;
    let mut exponent = -i64::try_from(fraction.len()).ok()?;
    let mut inexact = false;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(10)?);
        if digits < 10_u128.pow(SIGNIFICANT_DIGITS - 1) {
            digits = digits * 10 + digit;
        } else {
            exponent += 1;
            inexact |= digit > 0;
        }
    }
    Some((digits + u128::from(inexact), exponent))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<Quantity> {
        let (number, suffix) = split_suffix(text);
        Quantity::from_parts(number, suffix)
    }

    #[test]
    fn quantities_are_read_in_thousandths() {
        let most = i128::from(i64::MAX) * 1000;
        let cases = [
            ("1", 1000),
            ("+.5", 500),
            ("2.", 2000),
            ("-100m", -100),
            ("1n", 1),
            ("1.5Ki", 1_536_000),
            ("2M", 2_000_000_000),
            ("1E", 10_i128.pow(21)),
            ("12e-2", 120),
            ("0e2000000000", 0),
            ("1e-2000000000", 1),
            ("1e2000000000", most),
            ("99999999999999999999999999Ei", most),
            ("1.00000000000000000000000001", 1001),
        ];
        for (text, millis) in cases {
            assert_eq!(parse(text), Some(Quantity { millis }), "{text}");
            assert_eq!(parse(&Quantity { millis }.to_string()), Some(Quantity { millis }));
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", ".", "Mi", "1K", "1MB", "1 Mi", "1.2.3", "--1", "1-", "1e", "1e1.5", "１"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
