//! Durations as Go writes them: `5m`, `1m30s`, `250ms`.

use std::time::Duration;

pub fn parse(text: &str) -> Result<Duration, String> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    parsed.ok_or_else(|| format!("{:?} is not a duration such as 30s or 5m", super::field::shorten(text)))
}

/// For a duration that a Go program will read: it takes just what Go does, negative ones too.
pub fn go_rule(text: &str) -> Option<&'static str> {
    const UNITS: [(&str, f64); 8] =
        [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 6e10), ("h", 3.6e12)];
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let terms = text.strip_prefix(['+', '-']).unwrap_or(text);
    let numbers = terms.split(|c| !is_numeric(c)).filter(|number| !number.is_empty());
    let units = terms.split(is_numeric).filter(|unit| !unit.is_empty());
    let nanoseconds = numbers
        .zip(units)
        .map(|(number, unit)| Some(number.parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1));
    let is_valid = terms.starts_with(is_numeric)
        && !terms.ends_with(is_numeric)
        && nanoseconds.sum::<Option<f64>>().is_some_and(|total| total <= i64::MAX as f64);
    (!is_valid && terms != "0").then_some("must be a duration such as '90s' or '1h30m'; the largest unit is 'h'")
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
    fn go_spellings_are_read() {
        for (text, millis) in
            [("0", 0), ("0s", 0), ("250ms", 250), ("1.5s", 1500), ("7m26s", 446_000), ("1h0m0s", 3_600_000)]
        {
            assert_eq!(super::parse(text).unwrap().as_millis(), millis, "{text}");
        }
        for text in ["", "5", "-1s", "soon"] {
            assert!(super::parse(text).is_err(), "{text}");
        }
    }
}
