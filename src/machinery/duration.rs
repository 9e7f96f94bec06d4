//! Durations as Go writes them: `5m`, `1m30s`, `250ms`.

use std::time::Duration;

pub fn parse(text: &str) -> Result<Duration, String> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    parsed.ok_or_else(|| format!("{:?} is not a duration such as 30s or 5m", super::field::shorten(text)))
}

#[cfg(test)]
mod tests {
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
