//! Names and labels for rendered objects. OAM allows names that Kubernetes does not.

use aws_lc_rs::digest;

/// The label that names the configuration of a rendered object.
pub const CONFIGURATION_LABEL: &str = "runtime.oam.dev/configuration";
/// The label that names the instance of a rendered object.
pub const INSTANCE_LABEL: &str = "runtime.oam.dev/instance";
/// The label that names the scope of a rendered object.
pub const SCOPE_LABEL: &str = "runtime.oam.dev/scope";
/// The annotation that names the definition whose template has made a workload.
pub const TEMPLATE_ANNOTATION: &str = "runtime.oam.dev/template";
/// The annotation in which the controller records how far a workload's rollout has got.
pub const ROLLOUT_ANNOTATION: &str = "runtime.oam.dev/rollout";
/// A StatefulSet's name and a hash must fit in a label together.
const MAX_NAME: usize = 52;
const HASH_LENGTH: usize = 8;

/// Returns the SHA-256 digest of `text`, in hexadecimal.
pub fn sha256(text: &str) -> String {
    digest::digest(&digest::SHA256, text.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Returns the first 128 bits of the SHA-256 digest of `text`, in hexadecimal.
pub fn hash(text: &str) -> String {
    sha256(text).chars().take(32).collect()
}

fn is_plain(text: &str) -> bool {
    text.len() <= MAX_NAME
        && text.starts_with(|first: char| first.is_ascii_lowercase())
        && !text.ends_with('-')
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

/// Returns a name that is valid for any kind. A name that has to change gets a hash, so that two names never become
/// one.
pub fn safe(text: &str) -> String {
    if is_plain(text) { text.to_owned() } else { hashed(text, text) }
}

/// Returns the name of a scope's object. The hash keeps configuration `a-b` with scope `c` apart from `a` with `b-c`.
pub fn of_scope(configuration: &str, scope: &str) -> String {
    hashed(scope, &format!("{configuration}/{scope}"))
}

fn hashed(readable: &str, unique_text: &str) -> String {
    let letters =
        readable.chars().map(|each| if each.is_ascii_alphanumeric() { each.to_ascii_lowercase() } else { '-' });
    let stem: String = letters.skip_while(|each| !each.is_ascii_lowercase()).take(MAX_NAME - HASH_LENGTH - 1).collect();
    let stem = Some(stem.trim_end_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("x");
    format!("{stem}-{}", hash(unique_text).chars().take(HASH_LENGTH).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_a_plain_one_of_its_own() {
        let long = "a".repeat(63);
        let given = ["web", "Web", "web_1", "web.1", "1web", "_", "9", "é", &long, &format!("{long}b")];
        let names: std::collections::BTreeSet<String> = given.map(safe).into();
        assert_eq!(names.len(), given.len());
        assert!(names.iter().all(|name| is_plain(name)), "{names:?}");
        assert_eq!([safe("web"), safe("Web")], ["web", "web-29751047"]);
    }
}
