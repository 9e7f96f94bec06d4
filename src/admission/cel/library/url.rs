//! URLs, split as Go splits them: nothing is normalised but the scheme's letter case.

use std::collections::BTreeMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{Context, Outcome, Val};
use crate::admission::cel::value::Key;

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
    /// An absolute URL, or an absolute path.
    pub fn parse(source: &str) -> Option<Url> {
        let cut = |text, at| str::split_once(text, at).unwrap_or((text, ""));
        let (rest, query) = cut(cut(source, '#').0, '?');
        let (scheme, rest) = if rest.starts_with('/') { ("", rest) } else { rest.split_once(':')? };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", if rest.starts_with('/') { rest } else { "" }),
        };
        let host = authority.rsplit('@').next()?;
        let only = |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        let is_valid = (source.starts_with('/') || scheme.starts_with(|c: char| c.is_ascii_alphabetic()))
            && only(scheme, "+-.")
            && !source.contains(|c: char| c.is_ascii_control())
            && !authority.contains([' ', '\\', '^', '`', '{', '|', '}'])
            && !host.contains('%')
            && host.starts_with('[') == host.contains(']')
            && split_port(host).1.bytes().all(|byte| byte.is_ascii_digit())
            && path.split('%').skip(1).all(is_escape);
        is_valid.then(|| Url {
            source: source.to_owned(),
            scheme: scheme.to_ascii_lowercase(),
            host: host.to_owned(),
            path: path.to_owned(),
            query: query.to_owned(),
        })
    }

    pub fn bytes(&self) -> usize {
        size_of::<Url>() + 2 * self.source.len()
    }

    fn parameters(&self) -> Val {
        let mut parameters = BTreeMap::<_, Vec<Val>>::new();
        for (name, value) in form_urlencoded::parse(self.query.as_bytes()) {
            parameters.entry(Key::Text(name.into())).or_default().push(Val::text(value));
        }
        Val::map(parameters.into_iter().map(|(name, values)| (name, Val::list(values))).collect())
    }
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""))
}

pub fn call(name: &str, arguments: &[Val], context: &mut Context<'_>) -> Outcome<Option<Val>> {
    Ok(Some(match (name, arguments) {
        ("url", [Val::Text(text)]) => {
            Val::Url(Arc::new(Url::parse(text).ok_or("URL parse error during conversion from string")?))
        }
        ("isURL", [Val::Text(text)]) => Val::Bool(Url::parse(text).is_some()),
        ("getScheme", [Val::Url(url)]) => Val::text(url.scheme.as_str()),
        ("getHost", [Val::Url(url)]) => Val::text(url.host.as_str()),
        ("getHostname", [Val::Url(url)]) => Val::text(split_port(&url.host).0.trim_matches(['[', ']'])),
        ("getPort", [Val::Url(url)]) => Val::text(split_port(&url.host).1),
        ("getEscapedPath", [Val::Url(url)]) => Val::text(utf8_percent_encode(&url.path, ESCAPED_IN_PATHS).to_string()),
        ("getQuery", [Val::Url(url)]) => {
            context.budget.allocate(url.query.split('&').count() * BYTES_PER_PARAMETER + url.query.len())?;
            url.parameters()
        }
        _ => return Ok(None),
    }))
}
