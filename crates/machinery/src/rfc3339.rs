//! Timestamps in the format of RFC 3339, as Go reads them. jiff alone would accept more.

use jiff::civil::DateTime;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const NANOS_PER_MINUTE: i128 = 60_000_000_000;

struct Parsed {
    unix_nanos: i128,
    is_strict: bool,
}

/// Returns the nanoseconds since 1970. Like Go's `time.Parse`, it allows a comma before the fraction, any number of
/// digits in the fraction, and an offset of 24 hours.
pub fn unix_nanos(text: &str) -> Option<i128> {
    parse(text).map(|parsed| parsed.unix_nanos)
}

/// Whether `text` is a timestamp that needs none of the allowances of [`unix_nanos`]. Only those may be stored,
/// because one timestamp that a client cannot decode fails its whole list.
pub fn is_strictly_valid(text: &str) -> bool {
    parse(text).is_some_and(|parsed| parsed.is_strict)
}

fn parse(text: &str) -> Option<Parsed> {
    let (local, rest) = text.split_at_checked(19)?;
    // jiff would read a leap second, which Go refuses.
    if !has_layout(local, "0000-00-00T00:00:00") || local.ends_with("60") {
        return None;
    }
    let local: DateTime = local.parse().ok()?;
    let (fraction, zone) = split_fraction(rest)?;
    let fraction_nanos: i128 = format!("{fraction:0<9.9}").parse().ok()?;
    let offset = offset_minutes(zone)?;
    Some(Parsed {
        unix_nanos: local.duration_since(EPOCH).as_nanos() + fraction_nanos - offset * NANOS_PER_MINUTE,
        is_strict: !rest.starts_with(',') && fraction.len() <= 9 && offset.abs() < 24 * 60,
    })
}

/// Splits what follows the seconds into the digits of the fraction, if there is one, and the zone.
fn split_fraction(text: &str) -> Option<(&str, &str)> {
    let Some(after) = text.strip_prefix(['.', ',']) else { return Some(("", text)) };
    let digits = after.bytes().take_while(u8::is_ascii_digit).count();
    if digits == 0 { None } else { after.split_at_checked(digits) }
}

fn offset_minutes(zone: &str) -> Option<i128> {
    if zone == "Z" {
        return Some(0);
    }
    let unsigned = zone.strip_prefix(['+', '-']).filter(|unsigned| has_layout(unsigned, "00:00"))?;
    let (hours, minutes) = unsigned.split_once(':')?;
    let hours: i128 = hours.parse().ok()?;
    let minutes: i128 = minutes.parse().ok()?;
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    (hours <= 24 && minutes < 60).then_some(sign * (hours * 60 + minutes))
}

/// In `layout`, a zero stands for any digit.
fn has_layout(text: &str, layout: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
    text.len() == layout.len() && text.bytes().zip(layout.bytes()).all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gos_allowances_are_read_but_are_not_strictly_valid() {
        for (text, nanos, is_strict) in [
            ("1970-01-01T00:00:01.5Z", 1_500_000_000, true),
            ("1970-01-01T00:00:00-00:01", NANOS_PER_MINUTE, true),
            ("1970-01-01T00:00:00,5Z", 500_000_000, false),
            ("1970-01-01T00:00:00.0000000019Z", 1, false),
            ("1970-01-02T00:00:00+24:00", 0, false),
        ] {
            assert_eq!(unix_nanos(text), Some(nanos), "{text}");
            assert_eq!(is_strictly_valid(text), is_strict, "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for end in ["T00:00:00", " 00:00:00Z", "T00:00:60Z", "T24:00:00Z", "T00:00:00.Z", "T00:00:00+25:00", "T00:00Z"]
        {
            assert_eq!(unix_nanos(&format!("2024-02-29{end}")), None, "{end}");
        }
        assert_eq!(unix_nanos("2023-02-29T00:00:00Z"), None);
    }
}
