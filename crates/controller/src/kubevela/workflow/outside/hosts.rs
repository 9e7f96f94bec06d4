//! The list of hosts that workflows may reach.

use std::net::IpAddr;
use std::str::FromStr;

const MAX_NAME_BYTES: usize = 253;

/// A host and a port. The host is an IP address without brackets, or a name in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

/// One entry of `--allowed-hosts`.
#[derive(Clone, Debug)]
pub struct AllowedHost {
    /// A host, or a suffix that begins with a dot.
    pattern: String,
    /// Without one, every port is allowed.
    port: Option<u16>,
}

#[derive(Debug, thiserror::Error)]
#[error("must be HOST, HOST:PORT, *.SUFFIX or *.SUFFIX:PORT, with an IPv6 address in brackets")]
pub struct InvalidHost;

/// A resolver reads `0x7f.1` and the like as addresses, so the last label of a name may not begin with a digit.
fn is_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
    };
    let name = text.strip_suffix('.').unwrap_or(text);
    let ends_in_word = name.rsplit('.').next().is_some_and(|last| !last.starts_with(|it: char| it.is_ascii_digit()));
    name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label) && ends_in_word
}

fn canonical_host(text: &str) -> Option<String> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    match bare.parse::<IpAddr>() {
        Ok(address) => Some(address.to_string()),
        Err(_) => is_name(text).then(|| text.to_ascii_lowercase()),
    }
}

/// Splits HOST or HOST:PORT. Returns `None` if the port is not valid.
pub fn split_port(text: &str) -> Option<(&str, Option<u16>)> {
    match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, _)) if host.contains(':') && !host.ends_with(']') => None,
        Some((host, port)) => Some((host, Some(port.parse::<u16>().ok().filter(|port| *port > 0)?))),
        None => Some((text, None)),
    }
}

impl Endpoint {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Endpoint { host: canonical_host(host)?, port })
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Endpoint { host, port } = self;
        if host.contains(':') { write!(out, "[{host}]:{port}") } else { write!(out, "{host}:{port}") }
    }
}

impl FromStr for AllowedHost {
    type Err = InvalidHost;

    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        let (host, port) = split_port(text.trim()).ok_or(InvalidHost)?;
        let pattern = match host.strip_prefix("*.") {
            Some(suffix) => is_name(suffix).then(|| format!(".{}", suffix.to_ascii_lowercase())),
            None => canonical_host(host),
        };
        Ok(AllowedHost { pattern: pattern.ok_or(InvalidHost)?.trim_end_matches('.').to_owned(), port })
    }
}

impl AllowedHost {
    pub(super) fn is_wildcard(&self) -> bool {
        self.pattern.starts_with('.')
    }

    pub(super) fn allows(&self, endpoint: &Endpoint) -> bool {
        let host = endpoint.host.trim_end_matches('.');
        let has_host = if self.is_wildcard() { host.ends_with(&self.pattern) } else { host == self.pattern };
        has_host && self.port.is_none_or(|port| port == endpoint.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_allows_only_what_it_names() {
        for (entry, host, port, is_allowed) in [
            ("a.example", "A.Example.", 25, true),
            ("a.example", "b.a.example", 80, false),
            ("a.example:443", "a.example", 443, true),
            ("a.example:443", "a.example", 80, false),
            ("*.a.example", "c.b.a.example", 80, true),
            ("*.a.example", "a.example", 80, false),
            ("*.a.example", "ba.example", 80, false),
            ("*.a.example:443", "b.a.example", 80, false),
            ("[2001:db8::1]:80", "[2001:DB8:0::1]", 80, true),
            ("192.0.2.1", "192.0.2.10", 80, false),
        ] {
            let allows = entry.parse::<AllowedHost>().unwrap().allows(&Endpoint::new(host, port).unwrap());
            assert_eq!(allows, is_allowed, "{entry} for {host}:{port}");
        }
    }

    #[test]
    fn a_malformed_entry_is_refused() {
        for entry in ["", "*", "*.", "*.1", "a*.example", "https://a.example", "a.example/b", "a:0", "a:65536", "::1"] {
            assert!(entry.parse::<AllowedHost>().is_err(), "{entry}");
        }
    }
}
