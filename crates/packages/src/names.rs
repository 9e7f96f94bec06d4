//! The specification's rules for names and versions, and the nearest valid form of those that break them.

use semver::Version;

/// Names, versions and brief descriptions are shorter than 64 characters.
pub const MAX_SHORT_CHARS: usize = 63;

/// Whether a package may have this name.
pub fn is_package_name(name: &str) -> bool {
    name.len() >= 2
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && machinery::names::dns_label(name).is_none()
}

/// Returns the name itself if a package may have it, and otherwise the nearest one that it may have.
pub fn package_name(given: &str) -> Option<String> {
    if is_package_name(given) {
        return Some(given.to_owned());
    }
    let lower = given.to_ascii_lowercase();
    let words = lower.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-");
    if name.len() == 1 || name.starts_with(|first: char| first.is_ascii_digit()) {
        name.insert_str(0, "pkg-");
    }
    name.truncate(MAX_SHORT_CHARS);
    Some(name.trim_end_matches('-').to_owned()).filter(|name| is_package_name(name))
}

/// Reads a version as leniently as Helm does: it may start with `v`, lack parts, and have leading zeros.
///
/// The specification allows no `+`. Dropping what follows it would give two builds one version, so it becomes part of
/// the pre-release.
pub fn package_version(given: &str) -> Option<Version> {
    let given = given.trim();
    let given = given.strip_prefix(['v', 'V']).unwrap_or(given);
    let (core, suffix) = given.split_once(['-', '+']).unwrap_or((given, ""));
    let mut numbers = core.split('.').map(str::parse::<u64>);
    let mut next = || numbers.next().unwrap_or(Ok(0)).ok();
    let mut version = Version::new(next()?, next()?, next()?);
    if numbers.next().is_some() || given.len() > 2 * MAX_SHORT_CHARS {
        return None;
    }
    let part = |part: &str| part.parse::<u64>().map_or_else(|_| part.replace('_', "-"), |number| number.to_string());
    version.pre = suffix.split(['.', '+']).map(part).collect::<Vec<_>>().join(".").parse().ok()?;
    Some(version).filter(|version| version.to_string().len() <= MAX_SHORT_CHARS && !version.pre.ends_with('-'))
}

/// Reads a bare version, or the version in a name such as `etcdoperator.v0.9.2`.
pub fn version_in(name: &str) -> Option<Version> {
    if name.len() > 4 * MAX_SHORT_CHARS {
        return None;
    }
    let tails = || name.match_indices(['.', '-', 'v']).filter_map(|(at, _)| name.get(at + 1..));
    // The name itself may end in a number, as in `db-2.v1.0.0`, so three numbers are looked for first.
    let has_three_numbers =
        |tail: &&str| tail.split(['-', '+']).next().is_some_and(|core| core.split('.').count() == 3);
    package_version(name)
        .or_else(|| tails().filter(has_three_numbers).find_map(package_version))
        .or_else(|| package_version(name.rsplit_once(".v")?.1))
}

/// Returns the start of a text on one line, short enough for the specification. It is cut at the end of a word.
pub fn brief(text: &str) -> String {
    let line = text.split_whitespace().take(MAX_SHORT_CHARS).collect::<Vec<_>>().join(" ");
    if line.chars().count() <= MAX_SHORT_CHARS {
        return line;
    }
    let start: String = line.chars().take(MAX_SHORT_CHARS - "...".len()).collect();
    match start.split_once(". ") {
        Some((sentence, _)) if sentence.len() > MAX_SHORT_CHARS / 3 => format!("{sentence}."),
        _ => format!("{}...", start.rsplit_once(' ').map_or(&*start, |(words, _)| words).trim_end_matches([',', '.'])),
    }
}
