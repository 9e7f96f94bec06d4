//! Chooses the version of a chart.

use semver::{Version, VersionReq};

fn parse(version: &str) -> Option<Version> {
    version.strip_prefix('v').unwrap_or(version).parse().ok()
}

/// Helm lets spaces separate comparisons, and takes a bare version for exactly that one.
fn requirement(text: &str) -> Option<VersionReq> {
    let text = text.trim();
    let is_bare = text.starts_with(|first: char| first.is_ascii_digit()) && !text.contains(['x', 'X', '*']);
    let text = if is_bare { format!("={text}") } else { text.to_owned() };
    text.parse().or_else(|_| Vec::from_iter(text.split_whitespace()).join(",").parse()).ok()
}

/// Returns the entry of exactly the wanted version, or else the highest in that range. No version, or `latest`, stands
/// for any that is no pre-release.
pub fn choose<'e, T>(entries: &'e [T], version_of: impl Fn(&T) -> &str, wanted: &str) -> Option<&'e T> {
    let range = if ["", "latest"].contains(&wanted) { "*" } else { wanted.strip_prefix('v').unwrap_or(wanted) };
    let alternatives = Vec::from_iter(range.split("||").filter_map(requirement));
    let in_range = entries.iter().filter_map(|entry| {
        let version = parse(version_of(entry))?;
        alternatives.iter().any(|each| each.matches(&version)).then_some((version, entry))
    });
    let highest = in_range.max_by(|(one, _), (other, _)| one.cmp(other)).map(|(_, entry)| entry);
    entries.iter().find(|entry| !wanted.is_empty() && version_of(entry) == wanted).or(highest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_version_is_exact_unless_it_is_a_range() {
        let all = ["1.2.0", "v1.10.0", "1.2.5", "2.0.0", "3.0.0-rc.1"].map(str::to_owned);
        for (wanted, expected) in [
            ("", Some("2.0.0")),
            ("latest", Some("2.0.0")),
            ("1.2.0", Some("1.2.0")),
            ("1.2.1", None),
            ("1.10.0", Some("v1.10.0")),
            ("1.2.x", Some("1.2.5")),
            (">=1.0.0 <2.0.0", Some("v1.10.0")),
            ("~1.2.0 || 9.x", Some("1.2.5")),
            ("3.0.0-rc.1", Some("3.0.0-rc.1")),
            ("nonsense", None),
        ] {
            assert_eq!(super::choose(&all, String::as_str, wanted).map(String::as_str), expected, "{wanted}");
        }
    }
}
