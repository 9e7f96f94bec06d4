//! An HTTP address. It has neither `Display` nor `Debug`, so that no message can have its secret parts.

use fluent_uri::{Uri, UriRef};
use percent_encoding::percent_decode_str;

use super::CallError;
use super::hosts::{Endpoint, split_port};

#[derive(Clone)]
pub struct Url {
    pub is_https: bool,
    pub endpoint: Endpoint,
    /// The host, and the port if it was written.
    pub(super) authority: String,
    /// The path and the query.
    pub(super) target: String,
    /// `USER:PASSWORD`, decoded.
    pub(super) credentials: Option<Vec<u8>>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, CallError> {
        Url::read(text.trim())
            .ok_or_else(|| CallError::Invalid("the URL is not a valid one that begins with http:// or https://".into()))
    }

    fn read(text: &str) -> Option<Self> {
        let uri: http::Uri = text.replace(' ', "%20").parse().ok()?;
        let (is_https, default_port) = match uri.scheme_str()? {
            "http" => (false, 80),
            "https" => (true, 443),
            _ => return None,
        };
        let written = uri.authority()?.as_str();
        let (user, authority) = written.rsplit_once('@').map_or((None, written), |(user, rest)| (Some(user), rest));
        let (host, port) = split_port(authority)?;
        let decoded = |user: &str| {
            let colon = (!user.contains(':')).then_some(b':');
            Vec::from_iter(percent_decode_str(user).chain(colon))
        };
        Some(Url {
            is_https,
            endpoint: Endpoint::new(host, port.unwrap_or(default_port))?,
            authority: authority.to_owned(),
            target: uri.query().map_or_else(|| uri.path().to_owned(), |query| format!("{}?{query}", uri.path())),
            credentials: user.map(decoded),
        })
    }

    pub fn has_origin_of(&self, other: &Url) -> bool {
        self.is_https == other.is_https && self.endpoint == other.endpoint
    }

    /// Returns the scheme, the host and the port, which a message may have.
    pub fn origin(&self) -> String {
        format!("{}://{}", if self.is_https { "https" } else { "http" }, self.authority)
    }

    fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// Returns the address of a file in the folder that this one names, with the same query. `name` may add to that.
    pub fn child(&self, name: &str) -> Url {
        let mut target = format!("{}/{name}", self.path().trim_end_matches('/'));
        if let Some((_, query)) = self.target.split_once('?') {
            target.extend([if name.contains('?') { "&" } else { "?" }, query]);
        }
        Url { target, ..self.clone() }
    }

    /// Resolves a link. The user and the password stay only within the origin.
    pub fn join(&self, link: &str) -> Option<Url> {
        let relative = || {
            let base = Uri::parse(format!("{}{}", self.origin(), self.path())).ok()?;
            Url::read(UriRef::parse(link).ok()?.resolve_against(&base).ok()?.as_str())
        };
        let mut joined = Url::read(link).or_else(relative)?;
        if joined.has_origin_of(self) && joined.credentials.is_none() {
            joined.credentials.clone_from(&self.credentials);
        }
        Some(joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_is_what_follows_the_user() {
        let url = Url::parse("https://a.example:p%40ss@B.example/c?d=e#f\n").unwrap();
        assert_eq!(url.endpoint.to_string(), "b.example:443");
        assert_eq!(url.target, "/c?d=e");
        assert_eq!(url.credentials.unwrap(), b"a.example:p@ss");
        for text in ["", "a.example", "ftp://a.example", "http://a.example:99999", "http://0x7f.1/", "http:///a"] {
            assert!(Url::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_link_keeps_the_password_only_within_the_origin() {
        let base = Url::parse("https://u:p@a.example/b/c?d").unwrap();
        for (link, expected, has_password) in [
            ("e", "https://a.example/b/e", true),
            ("../e?f", "https://a.example/e?f", true),
            ("//b.example/e", "https://b.example/e", false),
            ("http://a.example/e", "http://a.example/e", false),
        ] {
            let url = base.join(link).unwrap();
            assert_eq!(url.origin() + url.target.as_str(), expected);
            assert_eq!(url.credentials.is_some(), has_password, "{link}");
        }
        assert_eq!(base.child("e?f").target, "/b/c/e?f&d");
    }
}
