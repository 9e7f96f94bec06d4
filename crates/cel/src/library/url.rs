//! URLs, split as Go splits them: nothing is normalised but the scheme's letter case.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;
use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use super::{Context, FunctionError, Result, Value};
use crate::value::Key;

const ESCAPED_IN_PATHS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');
/// The memory of a map's entry and its list, for a parameter that may be one byte long.
const BYTES_PER_PARAMETER: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub struct Url {
    source: String,
    scheme: String,
    host: String,
    path: String,
    query: String,
}

impl Url {
    /// Kubernetes checks the whole text as a request's target, and only then reads it as a reference.
    fn parse(source: &str) -> Option<Url> {
        let (reference, fragment) = cut(source, '#');
        if !is_url(source) || !has_valid_escapes(fragment) {
            return None;
        }
        let url = Url::split(reference, false)?;
        Some(Url { source: source.to_owned(), ..url })
    }

    /// A request's target has no fragment, and no host unless it has a scheme.
    fn split(source: &str, is_target: bool) -> Option<Url> {
        let (rest, query) = cut(source, '?');
        let has_scheme = !rest.starts_with('/') && source != "*";
        let (scheme, rest) = if has_scheme { rest.split_once(':')? } else { ("", rest) };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) if has_scheme || !(is_target || rest.starts_with('/')) => {
                rest.split_at(rest.find('/').unwrap_or(rest.len()))
            }
            _ => ("", if has_scheme && !rest.starts_with('/') { "" } else { rest }),
        };
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let only = |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        let is_valid = (!has_scheme || scheme.starts_with(|c: char| c.is_ascii_alphabetic()))
            && only(scheme, "+-.")
            && !source.contains(|c: char| c.is_ascii_control())
            && only(user, "-._:~!$&'()*+,;=%@")
            && [user, host, path].into_iter().all(has_valid_escapes)
            && is_host(host);
        is_valid.then(|| Url {
            source: source.to_owned(),
            scheme: scheme.to_ascii_lowercase(),
            host: percent_decode_str(host).decode_utf8_lossy().into_owned(),
            path: path.to_owned(),
            query: query.to_owned(),
        })
    }

    pub fn bytes(&self) -> usize {
        size_of::<Url>() + 2 * self.source.len()
    }

    fn parameters(&self) -> Value {
        let mut parameters = BTreeMap::<_, Vec<Value>>::new();
        // Go leaves out a pair with a semicolon or a bad escape.
        let pairs = self.query.split('&').filter(|pair| !pair.contains(';') && has_valid_escapes(pair));
        for (name, value) in pairs.flat_map(|pair| form_urlencoded::parse(pair.as_bytes())) {
            parameters.entry(Key::String(name.into())).or_default().push(Value::string(value));
        }
        Value::map(parameters.into_iter().map(|(name, values)| (name, Value::list(values))).collect())
    }
}

/// Whether Go's `ParseRequestURI` accepts `text`. To that function, `#` is a character like any other.
pub fn is_url(text: &str) -> bool {
    Url::split(text, true).is_some()
}

fn cut(text: &str, at: char) -> (&str, &str) {
    text.split_once(at).unwrap_or((text, ""))
}

/// Yields the byte that each `%` stands for.
fn escapes(text: &str) -> impl Iterator<Item = Option<u8>> {
    let digits = text.split('%').skip(1).map(|after| after.get(..2).filter(|digits| !digits.starts_with('+')));
    digits.map(|digits| u8::from_str_radix(digits?, 16).ok())
}

fn has_valid_escapes(text: &str) -> bool {
    escapes(text).all(|byte| byte.is_some())
}

fn is_host(host: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:[]<>\"%".contains(&byte);
    let (name, port) = split_port(host);
    let is_name_valid = match name.strip_prefix('[') {
        Some(rest) => rest.strip_suffix(']').is_some_and(|inner| {
            let (address, zone) = inner.split_once("%25").unwrap_or((inner, ""));
            address.parse::<Ipv6Addr>().is_ok()
                && (address == inner || !zone.is_empty())
                && escapes(zone).flatten().all(|byte| byte == b' ' || is_plain(byte))
        }),
        None => !name.contains('[') && escapes(name).flatten().all(|byte| byte == b'%' || !byte.is_ascii()),
    };
    is_name_valid
        && host.bytes().all(|byte| is_plain(byte) || !byte.is_ascii())
        && port.bytes().all(|byte| byte.is_ascii_digit())
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""))
}

pub fn call(name: &str, arguments: &[Value], context: &mut Context<'_>) -> Result<Option<Value>> {
    Ok(Some(match (name, arguments) {
        ("url", [Value::String(text)]) => Value::Url(Arc::new(Url::parse(text).ok_or(FunctionError::InvalidUrl)?)),
        ("isURL", [Value::String(text)]) => Value::Bool(is_url(text)),
        ("getScheme", [Value::Url(url)]) => Value::string(url.scheme.as_str()),
        ("getHost", [Value::Url(url)]) => Value::string(url.host.as_str()),
        ("getHostname", [Value::Url(url)]) => Value::string(split_port(&url.host).0.trim_matches(['[', ']'])),
        ("getPort", [Value::Url(url)]) => Value::string(split_port(&url.host).1),
        ("getEscapedPath", [Value::Url(url)]) => {
            Value::string(percent_encode(url.path.as_bytes(), ESCAPED_IN_PATHS).to_string())
        }
        ("getQuery", [Value::Url(url)]) => {
            context.budget.allocate(url.query.split('&').count() * BYTES_PER_PARAMETER + url.query.len())?;
            url.parameters()
        }
        _ => return Ok(None),
    }))
}
