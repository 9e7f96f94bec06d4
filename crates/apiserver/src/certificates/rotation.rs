//! What the Secret holds, and how that changes with time. No I/O.
//!
//! A certificate comes with a CA of its own, whose key signs once and is never stored. Its
//! successor is made at half its life, and is served only after every APIService has trusted the
//! new CA for a while. The old CA stays trusted until the rotation after.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use k8s_openapi::ByteString;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use crate::server::tls::ServingCertificate;

/// How long every kube-apiserver gets to see a new caBundle. A short lifetime shortens this delay.
const MAX_PROPAGATION_DELAY: Duration = Duration::from_secs(600);
const CURRENT_KEYS: [&str; 3] = ["issuer.crt", "tls.crt", "tls.key"];
const NEXT_KEYS: [&str; 3] = ["next-issuer.crt", "next.crt", "next.key"];
const BUNDLE_KEY: &str = "ca.crt";
const TRUSTED_KEY: &str = "next-trusted-since";

pub type SecretData = BTreeMap<String, ByteString>;

pub struct CertConfig {
    pub common_name: &'static str,
    pub host: String,
    pub lifetime: Duration,
}

/// A certificate, its private key and its CA, all in PEM.
#[derive(Clone, PartialEq)]
pub struct IssuedCertificate {
    ca: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    expires: Timestamp,
}

#[derive(Clone, PartialEq)]
pub struct RotationState {
    pub current: IssuedCertificate,
    next: Option<IssuedCertificate>,
    /// The time since which all APIServices have had the CA of `next`.
    trusted_since: Option<Timestamp>,
    pub bundle: Vec<u8>,
}

impl IssuedCertificate {
    fn new(config: &CertConfig, now: Timestamp) -> Result<Self, rcgen::Error> {
        let expires = Timestamp::from_second((now + config.lifetime).as_second()).unwrap_or(now);
        let named = |name: String, hosts: Vec<String>| {
            let mut params = CertificateParams::new(hosts)?;
            params.distinguished_name.push(DnType::CommonName, name);
            // The start of validity stays far in the past, so that one replica's fast clock cannot make a certificate
            // invalid for everyone.
            params.not_after = SystemTime::from(expires).into();
            Ok::<_, rcgen::Error>(params)
        };
        let mut ca = named(format!("{} CA {}", config.common_name, now.as_second()), Vec::new())?;
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
        let mut serving = named(config.common_name.to_owned(), vec![config.host.clone()])?;
        serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        serving.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = serving.signed_by(&key, &ca)?.pem().into();
        Ok(IssuedCertificate { ca: ca.pem().into(), certificate, key: key.serialize_pem().into(), expires })
    }

    /// Returns `None` unless the Secret holds a certificate that can be served.
    fn read(data: &SecretData, keys: [&str; 3]) -> Option<Self> {
        let [Some(ca), Some(certificate), Some(key)] = keys.map(|key| data.get(key).map(|value| value.0.clone()))
        else {
            return None;
        };
        let expires = ServingCertificate::from_pem(&certificate, &key).ok()?.expires()?;
        Some(IssuedCertificate { ca, certificate, key, expires })
    }

    fn entries(&self, keys: [&'static str; 3]) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
        keys.into_iter().zip([self.ca.clone(), self.certificate.clone(), self.key.clone()])
    }
}

impl RotationState {
    pub fn new(config: &CertConfig, now: Timestamp) -> Result<Self, rcgen::Error> {
        let current = IssuedCertificate::new(config, now)?;
        Ok(RotationState { bundle: current.ca.clone(), current, next: None, trusted_since: None })
    }

    pub fn read(data: &SecretData) -> Option<Self> {
        let current = IssuedCertificate::read(data, CURRENT_KEYS)?;
        let next = IssuedCertificate::read(data, NEXT_KEYS);
        let bundle = data.get(BUNDLE_KEY)?.0.clone();
        let has = |issue: &IssuedCertificate| bundle.windows(issue.ca.len().max(1)).any(|part| part == issue.ca);
        let trusted_since = data.get(TRUSTED_KEY).and_then(|time| str::from_utf8(&time.0).ok()?.parse().ok());
        (has(&current) && next.iter().all(has)).then_some(RotationState { current, next, trusted_since, bundle })
    }

    pub fn to_data(&self) -> SecretData {
        let entries = self.current.entries(CURRENT_KEYS).chain([(BUNDLE_KEY, self.bundle.clone())]);
        let entries = entries.chain(self.next.iter().flat_map(|next| next.entries(NEXT_KEYS)));
        let entries = entries.chain(self.trusted_since.map(|time| (TRUSTED_KEY, time.to_string().into())));
        entries.map(|(key, value)| (key.to_owned(), ByteString(value))).collect()
    }

    /// Takes at most one step of a rotation. `is_published` says whether all APIServices have this bundle.
    pub fn advance(mut self, config: &CertConfig, now: Timestamp, is_published: bool) -> Result<Self, rcgen::Error> {
        let propagation_delay = MAX_PROPAGATION_DELAY.min(config.lifetime / 10);
        self.trusted_since = self.trusted_since.filter(|_| is_published);
        match self.next.take().filter(|next| next.expires > now) {
            None if self.current.expires <= now => return RotationState::new(config, now),
            None if self.current.expires <= now + config.lifetime / 2 => {
                let next = IssuedCertificate::new(config, now)?;
                self.bundle = [self.current.ca.as_slice(), &next.ca].concat();
                self.next = Some(next);
                self.trusted_since = None;
            }
            None => {}
            Some(next)
                if self.current.expires <= now
                    || self.trusted_since.is_some_and(|since| since + propagation_delay <= now) =>
            {
                self.current = next;
                self.trusted_since = None;
            }
            Some(next) => {
                self.next = Some(next);
                self.trusted_since = self.trusted_since.or(is_published.then_some(now));
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    fn config() -> CertConfig {
        CertConfig { common_name: "test", host: "a.b.svc".to_owned(), lifetime: 20 * DAY }
    }

    /// Takes one step from what the Secret would hold, as another replica would.
    fn step(state: &RotationState, now: Timestamp, is_published: bool) -> RotationState {
        let next = RotationState::read(&state.to_data()).unwrap().advance(&config(), now, is_published).unwrap();
        assert!(next.current.expires > now);
        next
    }

    fn trusts(bundle: &[u8], issue: &IssuedCertificate) -> bool {
        str::from_utf8(bundle).unwrap().contains(str::from_utf8(&issue.ca).unwrap())
    }

    #[test]
    fn both_sides_of_each_rotation_are_trusted_before_and_after_it() {
        let start = Timestamp::now();
        let mut state = RotationState::new(&config(), start).unwrap();
        let mut rotations = 0;
        let mut published = state.bundle.clone();
        for day in 1..=60 {
            let next = step(&state, start + day * DAY, published == state.bundle);
            assert!(trusts(&published, &next.current) && trusts(&next.bundle, &state.current));
            rotations += usize::from(next.current != state.current);
            published = std::mem::replace(&mut state, next).bundle;
        }
        assert_eq!(rotations, 5);
    }

    #[test]
    fn an_untrusted_successor_waits_until_there_is_nothing_to_lose() {
        let start = Timestamp::now();
        let first = RotationState::new(&config(), start).unwrap();
        let waiting = (1..20).fold(first.clone(), |state, day| step(&state, start + day * DAY, false));
        assert!(waiting.current == first.current);
        assert!(Some(step(&waiting, start + 20 * DAY, false).current) == waiting.next);
        let after_a_long_stop = step(&waiting, start + 100 * DAY, true);
        assert!(after_a_long_stop.bundle == after_a_long_stop.current.ca);
    }

    #[test]
    fn a_damaged_secret_is_not_used() {
        let [whole, other] = [(); 2].map(|()| RotationState::new(&config(), Timestamp::now()).unwrap().to_data());
        for (key, foreign) in other {
            let mut data = whole.clone();
            data.insert(key.clone(), foreign);
            assert!(RotationState::read(&data).is_none(), "{key}");
        }
    }
}
