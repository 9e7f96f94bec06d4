//! OLM's ranges of versions, such as `>=1.2.0 <2.0.0 || 3.1.x`.
//!
//! The semver crate's own ranges are Cargo's. They have another syntax, and leave out pre-releases, which OLM includes.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;
use std::str::FromStr;

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::names::package_version;

const MAX_BYTES: usize = 1024;
/// Each operator, with the results of a comparison that it accepts. The longer come first.
const OPERATORS: [(&str, &[Ordering]); 8] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("!", &[Less, Greater]),
    ("=", &[Equal]),
];

/// A set of versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Range {
    text: String,
    /// A version is in the range if it meets all the comparisons of any one alternative.
    alternatives: Vec<Vec<Comparison>>,
}

/// A text is not a range.
#[derive(Debug, thiserror::Error)]
#[error("must be a range of versions such as \">=1.2.0 <2.0.0\"")]
pub struct BadRange;

#[derive(Clone, Debug, PartialEq)]
struct Comparison {
    accepted: &'static [Ordering],
    version: Version,
    /// How many numbers come before a wildcard, if there is one. Only those are compared.
    fixed_numbers: Option<usize>,
}

impl Range {
    /// Whether a version is in the range.
    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|all| all.iter().all(|comparison| comparison.accepts(version)))
    }
}

impl Comparison {
    /// Reads one comparison, and returns the text after it.
    fn parse(text: &str) -> Option<(Comparison, &str)> {
        let operator = OPERATORS.into_iter().find_map(|(sign, accepted)| Some((accepted, text.strip_prefix(sign)?)));
        let (accepted, rest) = operator.unwrap_or((&[Equal], text));
        let rest = rest.trim_start();
        let (word, rest) = rest.split_once([' ', ',']).unwrap_or((rest, ""));
        let fixed_numbers = word.split('.').take(3).position(|part| matches!(part, "x" | "X" | "*"));
        let version = match fixed_numbers {
            Some(0) => Version::new(0, 0, 0),
            Some(count) => package_version(&word.split('.').take(count).collect::<Vec<_>>().join("."))?,
            None => package_version(word)?,
        };
        Some((Comparison { accepted, version, fixed_numbers }, rest.trim_start()))
    }

    fn accepts(&self, version: &Version) -> bool {
        let numbers = |version: &Version, count| [version.major, version.minor, version.patch].into_iter().take(count);
        self.accepted.contains(&match self.fixed_numbers {
            Some(count) => numbers(version, count).cmp(numbers(&self.version, count)),
            None => version.cmp(&self.version),
        })
    }
}

impl FromStr for Range {
    type Err = BadRange;

    fn from_str(text: &str) -> Result<Range, BadRange> {
        if text.len() > MAX_BYTES {
            return Err(BadRange);
        }
        let alternative = |text: &str| {
            let mut comparisons = Vec::new();
            let mut rest = text.trim();
            while comparisons.is_empty() || !rest.is_empty() {
                let (comparison, after) = Comparison::parse(rest).ok_or(BadRange)?;
                comparisons.push(comparison);
                rest = after;
            }
            Ok(comparisons)
        };
        let alternatives = text.split("||").map(alternative).collect::<Result<_, _>>()?;
        Ok(Range { text: text.trim().to_owned(), alternatives })
    }
}

impl TryFrom<String> for Range {
    type Error = BadRange;

    fn try_from(text: String) -> Result<Range, BadRange> {
        text.parse()
    }
}

impl From<Range> for String {
    fn from(range: Range) -> String {
        range.text
    }
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}
