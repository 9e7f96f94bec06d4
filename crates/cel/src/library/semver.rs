//! Semantic versions.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Context, FunctionError, Result, Value, comparison};

/// A semantic version. Build metadata is not kept, since no comparison looks at it.
#[derive(Debug, PartialEq, Eq)]
pub struct Semver {
    numbers: [i64; 3],
    prerelease: Option<String>,
}

impl Semver {
    /// `lenient` allows a leading `v`, leading zeros, and a missing minor or patch number.
    fn parse(text: &str, lenient: bool) -> Option<Semver> {
        let cut = |text, at| str::split_once(text, at).map_or((text, None), |(before, after)| (before, Some(after)));
        let (rest, build) = cut(text.strip_prefix('v').filter(|_| lenient).unwrap_or(text), '+');
        let (core, prerelease) = cut(rest, '-');
        let has_padding = |part: &str| part.len() > 1 && part.starts_with('0') && part.parse::<u64>().is_ok();
        let is_identifier =
            |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        let mut parts = core.split('.');
        let mut numbers = [0; 3];
        for number in &mut numbers {
            let part = parts.next().or((lenient && core == text.trim_start_matches('v')).then_some("0"))?;
            *number = part.parse().ok().filter(|_| lenient || !has_padding(part))?;
        }
        let is_valid = parts.next().is_none()
            && build.is_none_or(|build| build.split('.').all(is_identifier))
            && prerelease.is_none_or(|label| label.split('.').all(|part| is_identifier(part) && !has_padding(part)));
        is_valid.then(|| Semver { numbers, prerelease: prerelease.map(str::to_owned) })
    }

    pub fn bytes(&self) -> usize {
        size_of::<Semver>() + self.prerelease.as_ref().map_or(0, String::len)
    }

    fn order(&self, other: &Semver) -> Ordering {
        // Numbers sort before words, as `Ok` does before `Err`.
        fn identifiers(label: &str) -> impl Iterator<Item = std::result::Result<u64, &str>> {
            label.split('.').map(|part| part.parse().map_err(|_| part))
        }
        self.numbers.cmp(&other.numbers).then_with(|| match (&self.prerelease, &other.prerelease) {
            (Some(ours), Some(theirs)) => identifiers(ours).cmp(identifiers(theirs)),
            (ours, theirs) => ours.is_none().cmp(&theirs.is_none()),
        })
    }
}

pub fn call(name: &str, arguments: &[Value], _: &mut Context<'_>) -> Result<Option<Value>> {
    Ok(match (name, arguments) {
        ("semver" | "isSemver", [Value::String(text), rest @ ..]) => {
            let version = Semver::parse(text, matches!(rest, [Value::Bool(true)]));
            Some(match name {
                "semver" => Value::Semver(Arc::new(version.ok_or(FunctionError::InvalidSemver)?)),
                _ => Value::Bool(version.is_some()),
            })
        }
        (_, [Value::Semver(version)]) => {
            let mut named = ["major", "minor", "patch"].into_iter().zip(version.numbers);
            named.find(|(known, _)| *known == name).map(|(_, number)| Value::Int(number))
        }
        (_, [Value::Semver(a), Value::Semver(b)]) => comparison(name, a.order(b)),
        _ => None,
    })
}
