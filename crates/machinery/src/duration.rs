//! Durations as Go writes them: `5m`, `1m30s`, `250ms`.

use std::time::Duration;

use crate::field::shorten;

/// The error for a text that [`parse`] does not accept.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a duration such as 30s or 5m")]
pub struct InvalidDuration {
    text: String,
}

/// Parses a duration that is not negative.
pub fn parse(text: &str) -> Result<Duration, InvalidDuration> {
    match parse_nanos(text).map(u64::try_from) {
        Some(Ok(nanos)) => Ok(Duration::from_nanos(nanos)),
        _ => Err(InvalidDuration { text: shorten(text).into_owned() }),
    }
}

/// The validation rule for a duration that a Go program will read. It allows a negative one, as Go does.
pub fn go_rule(text: &str) -> Option<&'static str> {
    parse_nanos(text).is_none().then_some("must be a duration such as '90s' or '1h30m'; the largest unit is 'h'")
}

/// Parses what Go's `time.ParseDuration` does, into nanoseconds. jiff would also read `PT1H` and `1 hour`.
pub fn parse_nanos(text: &str) -> Option<i64> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total: i128 = 0;
    loop {
        let (number, after) = rest.split_at_checked(rest.find(|character| !is_numeric(character))?)?;
        let (unit, after) = after.split_at_checked(after.find(is_numeric).unwrap_or(after.len()))?;
        total = total.checked_add(term_nanos(number, unit_nanos(unit)?)?)?;
        rest = after;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}

fn unit_nanos(unit: &str) -> Option<i128> {
    match unit {
        "ns" => Some(1),
        "us" | "µs" | "μs" => Some(1000),
        "ms" => Some(1_000_000),
        "s" => Some(1_000_000_000),
        "m" => Some(60_000_000_000),
        "h" => Some(3_600_000_000_000),
        _ => None,
    }
}

/// Multiplies a decimal number by a unit. As in Go, what is less than a nanosecond is dropped.
fn term_nanos(number: &str, unit: i128) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    let fraction: i128 = format!("{fraction:0<18.18}").parse().ok()?;
    Some(i128::from(whole) * unit + fraction * unit / 10_i128.pow(18))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_rule_takes_what_go_does() {
        for text in ["0", "-0", "+5s", "-1.5h", ".5m", "1.s", "1s1h", "1.5h30m", "3µs", "2562047h"] {
            assert_eq!(super::go_rule(text), None, "{text}");
        }
        for text in ["", "-", "5", "00", "1d", "1h30", "s", ".s", "1..5s", "1 s", "1S", "PT1H", "1e3s", "2562048h"] {
            assert!(super::go_rule(text).is_some(), "{text}");
        }
    }

    #[test]
    fn the_range_and_the_rounding_are_gos() {
        assert_eq!(super::parse_nanos("-9223372036854775808ns"), Some(i64::MIN));
        assert_eq!(super::parse_nanos("9223372036854775808ns"), None);
        assert_eq!(super::parse_nanos("1.9ns"), Some(1));
    }

    #[test]
    fn go_spellings_are_read() {
        for (text, millis) in
            [("0", 0), ("0s", 0), ("250ms", 250), ("1.5s", 1500), ("7m26s", 446_000), ("1h0m0s", 3_600_000)]
        {
            assert_eq!(super::parse(text).unwrap().as_millis(), millis, "{text}");
        }
        for text in ["", "5", "-1s", "soon", "PT1H", "1 hour", "1h 30m"] {
            assert!(super::parse(text).is_err(), "{text}");
        }
    }
}
