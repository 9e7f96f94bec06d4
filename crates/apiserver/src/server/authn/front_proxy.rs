//! The identity that the aggregator passes in headers.

use std::collections::BTreeMap;

use http::HeaderMap;
use machinery::user::User;

/// Which headers carry what, as the cluster configures it.
#[derive(Debug, Default)]
pub struct HeaderNames {
    pub user: Vec<String>,
    pub uid: Vec<String>,
    pub groups: Vec<String>,
    pub extra_prefixes: Vec<String>,
}

impl HeaderNames {
    pub fn user(&self, headers: &HeaderMap) -> Option<User> {
        let first = |names: &[String]| names.iter().find_map(|name| header_values(headers, name).next());
        Some(User {
            name: first(&self.user)?,
            uid: first(&self.uid).unwrap_or_default(),
            groups: self.groups.iter().flat_map(|name| header_values(headers, name)).collect(),
            extra: extra_from_headers(headers, &self.extra_prefixes),
        })
    }
}

/// Returns the non-empty values of a header, which may be any UTF-8. A comma does not separate values.
pub fn header_values<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = String> + use<'a> {
    let values = headers.get_all(name).into_iter().filter(|value| !value.is_empty());
    values.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

pub fn extra_from_headers(headers: &HeaderMap, prefixes: &[impl AsRef<str>]) -> BTreeMap<String, Vec<String>> {
    let mut extra: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for prefix in prefixes.iter().map(AsRef::as_ref) {
        for (name, value) in headers {
            let split = name.as_str().split_at_checked(prefix.len());
            if let Some((_, key)) = split.filter(|(start, _)| start.eq_ignore_ascii_case(prefix)) {
                let value = String::from_utf8_lossy(value.as_bytes()).into_owned();
                extra.entry(unescape(key)).or_default().push(value);
            }
        }
    }
    extra
}

/// A key with any malformed escape is kept whole, as Kubernetes keeps it.
fn unescape(key: &str) -> String {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    match percent_encoding::percent_decode_str(key).decode_utf8() {
        Ok(decoded) if key.split('%').skip(1).all(is_escape) => decoded.into_owned(),
        _ => key.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use http::{HeaderName, HeaderValue};

    use super::*;

    #[test]
    fn identity_is_read_from_the_configured_headers() {
        let sent = [
            ("X-First", ""),
            ("X-User", "zoë"),
            ("X-Remote-Uid", "not configured"),
            ("X-Group", "a,b"),
            ("X-Group", "c"),
            ("X-Extra-Example.com%2FPod+%41", "1"),
            ("X-Extra-Bad%2F%zz", "2"),
        ];
        let header = |(name, value): (&str, &str)| {
            (name.parse::<HeaderName>().unwrap(), HeaderValue::from_bytes(value.as_bytes()).unwrap())
        };
        let names = HeaderNames {
            user: vec!["X-First".into(), "X-User".into()],
            uid: Vec::new(),
            groups: vec!["X-Group".into()],
            extra_prefixes: vec!["X-Extra-".into()],
        };
        let user = names.user(&sent.into_iter().map(header).collect()).unwrap();
        assert_eq!((user.name.as_str(), user.uid.as_str()), ("zoë", ""));
        assert_eq!(user.groups, ["a,b", "c"]);
        assert_eq!(user.extra.keys().collect::<Vec<_>>(), ["bad%2f%zz", "example.com/pod+A"]);
        assert_eq!(names.user(&HeaderMap::new()), None);
    }
}
