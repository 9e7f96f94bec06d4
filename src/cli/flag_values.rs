//! Parsers for the values of flags. clap prints their errors after the flag's name and the value.

use std::ops::RangeInclusive;
use std::time::Duration;

use machinery::duration::{self, InvalidDuration};
use machinery::names::{dns_label, dns_subdomain};

use crate::bundled_etcd::{InvalidUrl, TlsUrl};
use crate::operate::Kind;

const LEASES: RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_secs(3600);
const LIFETIMES: RangeInclusive<Duration> = Duration::from_secs(60)..=Duration::from_secs(87_600 * 3600);

#[derive(Debug, thiserror::Error)]
pub enum InvalidValue {
    /// The name breaks this rule of [`machinery::names`].
    #[error("{rule}")]
    Name { rule: &'static str },
    #[error("a CRD's group must have a dot, as in example.com")]
    GroupWithoutDot,
    #[error("expected NAMESPACE/NAME")]
    NotAService,
    #[error("expected NAME, or KIND/NAME with one of the kinds {kinds}")]
    NotASubject { kinds: String },
    #[error("expected NAME=URL")]
    NotAMember,
    #[error(transparent)]
    Url(#[from] InvalidUrl),
    #[error(transparent)]
    Duration(#[from] InvalidDuration),
    #[error("it must be from 2s to 1h")]
    LeaseOutOfRange,
    #[error("it must be from 1m to 87600h")]
    LifetimeOutOfRange,
}

/// What a command is about.
#[derive(Clone)]
pub struct SubjectName {
    pub name: String,
    /// A bare name has none.
    pub kind: Option<Kind>,
    /// The kinds that the command takes.
    pub allowed: &'static [Kind],
}

/// Reads a name, which may have one of the `allowed` kinds in front, as `kubectl get -o name` prints it.
pub fn subject_name(text: &str, allowed: &'static [Kind]) -> Result<SubjectName, InvalidValue> {
    let (word, name) = text.split_once('/').map_or((None, text), |(word, name)| (Some(word), name));
    let kind = word.and_then(|word| allowed.iter().copied().find(|kind| kind.is_called(word)));
    if name.is_empty() || (word.is_some() && kind.is_none()) {
        let kinds = Vec::from_iter(allowed.iter().map(|kind| kind.singular())).join(", ");
        return Err(InvalidValue::NotASubject { kinds });
    }
    let name = if kind == Some(Kind::Instance) { label(name)? } else { name.to_owned() };
    Ok(SubjectName { name, kind, allowed })
}

pub fn label(text: &str) -> Result<String, InvalidValue> {
    match dns_label(text) {
        Some(rule) => Err(InvalidValue::Name { rule }),
        None => Ok(text.to_owned()),
    }
}

pub fn namespace(text: &str) -> Result<String, InvalidValue> {
    label(text.trim())
}

pub fn group(text: &str) -> Result<String, InvalidValue> {
    match dns_subdomain(text) {
        Some(rule) => Err(InvalidValue::Name { rule }),
        None if !text.contains('.') => Err(InvalidValue::GroupWithoutDot),
        None => Ok(text.to_owned()),
    }
}

pub fn service(text: &str) -> Result<(String, String), InvalidValue> {
    let parts = text.split_once('/').filter(|(namespace, name)| dns_label(namespace).or(dns_label(name)).is_none());
    parts.map(|(namespace, name)| (namespace.to_owned(), name.to_owned())).ok_or(InvalidValue::NotAService)
}

pub fn member(text: &str) -> Result<(String, TlsUrl), InvalidValue> {
    let (name, url) = text.split_once('=').ok_or(InvalidValue::NotAMember)?;
    Ok((name.to_owned(), url.parse()?))
}

pub fn lease(text: &str) -> Result<Duration, InvalidValue> {
    let lease = duration::parse(text)?;
    LEASES.contains(&lease).then_some(lease).ok_or(InvalidValue::LeaseOutOfRange)
}

pub fn lifetime(text: &str) -> Result<Duration, InvalidValue> {
    let lifetime = duration::parse(text)?;
    LIFETIMES.contains(&lifetime).then_some(lifetime).ok_or(InvalidValue::LifetimeOutOfRange)
}
