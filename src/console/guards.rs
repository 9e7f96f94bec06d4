//! The checks that keep other sites and other programs from using the console.

use std::fmt::{self, Display, Formatter};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::header::{AUTHORIZATION, HOST, ORIGIN, UPGRADE};
use http::uri::Authority;
use http::{HeaderMap, Request, StatusCode};
use machinery::status::ApiError;

const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// The secret in a local console's link.
pub struct Token(String);

impl Token {
    pub fn random() -> Self {
        Token(format!("{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>()))
    }

    pub fn matches(&self, given: &str) -> bool {
        verify_slices_are_equal(self.0.as_bytes(), given.as_bytes()).is_ok()
    }
}

impl Display for Token {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

fn forbidden(message: &str) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, "Forbidden", message)
}

/// HTTP/2 has the host in the URI.
fn host<B>(request: &Request<B>) -> Option<&str> {
    request.uri().authority().map(Authority::as_str).or_else(|| request.headers().get(HOST)?.to_str().ok())
}

/// Refuses a site whose own name resolves to loopback. Any port passes, since a tunnel may have another one.
pub fn check_loopback_host<B>(request: &Request<B>) -> Result<(), ApiError> {
    let has_name = |host: &str, name: &str| match host.strip_prefix(name) {
        Some(rest) => rest.is_empty() || rest.strip_prefix(':').is_some_and(|port| port.parse::<u16>().is_ok()),
        None => false,
    };
    match host(request) {
        Some(host) if LOOPBACK_NAMES.iter().any(|name| has_name(host, name)) => Ok(()),
        _ => Err(forbidden("a local console answers only as 127.0.0.1 or localhost")),
    }
}

/// Refuses a request that another site has made. An authenticating proxy would add the user's token to that too.
///
/// A proxy may rewrite `Host`, so with `may_be_proxied` the browser's `Sec-Fetch-Site` decides where it is sent.
pub fn check_origin<B>(request: &Request<B>, may_be_proxied: bool) -> Result<(), ApiError> {
    let scheme = if may_be_proxied { "https" } else { "http" };
    let own = host(request).map(|host| format!("{scheme}://{host}"));
    let origin = request.headers().get(ORIGIN);
    let has_own_origin = origin.is_none_or(|origin| own.is_some_and(|own| *origin == *own));
    let is_own = match request.headers().get("sec-fetch-site") {
        Some(site) if site == "same-origin" => has_own_origin || may_be_proxied,
        Some(site) => site == "none" && has_own_origin,
        None => has_own_origin,
    };
    if is_own { Ok(()) } else { Err(forbidden("the console answers only its own pages")) }
}

pub fn check_no_upgrade(headers: &HeaderMap) -> Result<(), ApiError> {
    if headers.contains_key(UPGRADE) {
        Err(ApiError::bad_request("the console upgrades no connection"))
    } else {
        Ok(())
    }
}

/// Returns the bearer token. Kubernetes takes a request with a malformed one as anonymous, so that counts as none.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let is_well_formed = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    (scheme.eq_ignore_ascii_case("bearer") && is_well_formed).then_some(token)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(headers: &[(&str, &str)]) -> Request<()> {
        headers.iter().fold(Request::get("/"), |head, (name, value)| head.header(*name, *value)).body(()).unwrap()
    }

    #[test]
    fn only_the_names_of_loopback_are_hosts() {
        let passes = |host| check_loopback_host(&request(&[("host", host)])).is_ok();
        assert!(["127.0.0.1:8080", "localhost", "[::1]:1"].into_iter().all(passes));
        assert!(!["", "example.com", "localhost.example.com:80", "localhost:1@example.com"].into_iter().any(passes));
        assert!(check_loopback_host(&request(&[])).is_err());
    }

    #[test]
    fn a_request_from_another_origin_is_refused() {
        let passes = |headers: &[(&str, &str)], may_be_proxied| {
            check_origin(&request(&[&[("host", "localhost:1")], headers].concat()), may_be_proxied).is_ok()
        };
        assert!(passes(&[], false) && passes(&[("origin", "http://localhost:1")], false));
        for origin in ["null", "http://localhost:2", "http://localhost:1.example.com"] {
            assert!(!passes(&[("origin", origin)], false), "{origin}");
        }
        assert!(passes(&[("origin", "https://localhost:1")], true));
        assert!(!passes(&[("origin", "http://localhost:1")], true));
        assert!(
            !passes(&[("sec-fetch-site", "same-site")], true) && !passes(&[("sec-fetch-site", "cross-site")], true)
        );

        let rewritten = [("origin", "https://console.example.com"), ("sec-fetch-site", "same-origin")];
        assert!(passes(&rewritten, true) && !passes(&rewritten, false));
    }

    #[test]
    fn a_malformed_token_is_none() {
        let token = |value| bearer_token(request(&[("authorization", value)]).headers()).map(str::to_owned);
        assert_eq!(token("bearer a.b").as_deref(), Some("a.b"));
        assert!(["Bearer", "Bearer ", "Bearer  a", "Bearer a b", "Basic a"].into_iter().all(|it| token(it).is_none()));
    }

    #[test]
    fn a_token_matches_only_itself() {
        let token = Token::random();
        assert!(token.matches(&token.to_string()));
        assert!(![String::new(), format!("{token}0"), Token::random().to_string()].iter().any(|it| token.matches(it)));
    }
}
