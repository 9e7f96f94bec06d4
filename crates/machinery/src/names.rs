//! The shapes that Kubernetes allows for names, label keys and label values.
//!
//! Each rule returns what is wrong, or `None` for a good name.

/// A rule for a name.
pub type NameRule = fn(&str) -> Option<&'static str>;

/// Whether `text` starts and ends with an `edge` character, and has only those or `inner` between.
fn is_word(text: &str, edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

fn is_lower_alphanumeric(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Checks an RFC 1123 label, such as the name of a namespace.
pub fn dns_label(name: &str) -> Option<&'static str> {
    if name.len() > 63 {
        return Some("must be no more than 63 characters");
    }
    (!is_word(name, is_lower_alphanumeric, b"-")).then_some(
        "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', \
         and must start and end with an alphanumeric character",
    )
}

/// Checks an RFC 1123 subdomain, which is the rule for the names of most objects.
pub fn dns_subdomain(name: &str) -> Option<&'static str> {
    if name.len() > 253 {
        return Some("must be no more than 253 characters");
    }
    (!name.split('.').all(|label| is_word(label, is_lower_alphanumeric, b"-"))).then_some(
        "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', \
         and must start and end with an alphanumeric character",
    )
}

/// Checks a name of up to 63 letters of either case, digits, `-`, `_` and `.`.
pub fn plain_name(name: &str) -> Option<&'static str> {
    if name.len() > 63 {
        return Some("must be no more than 63 characters");
    }
    (!is_word(name, u8::is_ascii_alphanumeric, b"-_.")).then_some(
        "must consist of alphanumeric characters, '-', '_' or '.', \
         and must start and end with an alphanumeric character",
    )
}

/// Checks a label key, annotation key or finalizer: a plain name with an optional `subdomain/` before it.
pub fn qualified_name(name: &str) -> Option<&'static str> {
    match name.split_once('/') {
        None => plain_name(name),
        Some((prefix, _)) if dns_subdomain(prefix).is_some() => {
            Some("the prefix before '/' must be a lowercase RFC 1123 subdomain, such as 'example.com'")
        }
        Some((_, name)) => plain_name(name),
    }
}

/// Checks a label value, which is empty or a plain name.
pub fn label_value(value: &str) -> Option<&'static str> {
    if value.is_empty() { None } else { plain_name(value) }
}

/// Checks what any name must satisfy, because it becomes part of a URL and of a storage key.
pub fn path_segment(name: &str) -> Option<&'static str> {
    match name {
        "." => Some("may not be '.'"),
        ".." => Some("may not be '..'"),
        _ if name.contains('/') => Some("may not contain '/'"),
        _ if name.contains('%') => Some("may not contain '%'"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_accepts_good_names_and_refuses_bad_ones() {
        let long = "a".repeat(64);
        let cases: [(NameRule, &[&str], &[&str]); 5] = [
            (dns_label, &["a", "a-1"], &["", "a.b", "-a", "A", &long]),
            (dns_subdomain, &["a.b-c", &long], &["a..b", "a.", "a_b", "é"]),
            (qualified_name, &["A_b", "example.com/My.Key"], &["/a", "a/", "Example.com/a", "a/b/c"]),
            (label_value, &["", "V_1"], &["a b", "_a", &long]),
            (path_segment, &["a:b", "..."], &[".", "..", "a/b", "a%2F"]),
        ];
        for (rule, good, bad) in cases {
            good.iter().for_each(|name| assert_eq!(rule(name), None, "{name}"));
            bad.iter().for_each(|name| assert!(rule(name).is_some(), "{name}"));
        }
    }
}
