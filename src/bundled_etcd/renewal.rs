//! Computes what the three Secrets of the bundled etcd should hold, given what they hold now. It does no I/O.
//!
//! etcd reads its own certificate at every handshake, but its CA only when it starts. So leaf certificates can be
//! replaced at any time, while a new CA would cut the running members off from each other. A new CA is made only if all
//! Secrets are empty.

use std::time::Duration;

use jiff::Timestamp;

use super::SecretData;
use super::authority::{Authority, Subject, trusted_ca};

/// The data of the Secrets.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets {
    pub ca: SecretData,
    pub member: SecretData,
    pub client: SecretData,
}

pub struct CertConfig {
    member: Subject,
    client: Subject,
    lifetime: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum RenewalError {
    #[error(
        "the CA that etcd trusts is no longer in its Secret, so no certificate can be renewed; restore that Secret, \
         or follow \"Replacing the CA\" in docs/etcd.md. etcd keeps its data, and works until its certificates expire"
    )]
    CaLost,
    #[error("cannot make a certificate: {0}")]
    Issue(#[from] rcgen::Error),
}

impl CertConfig {
    /// `service` is the headless Service of the members.
    pub fn new(namespace: &str, service: &str, lifetime: Duration) -> Self {
        let domain = format!("{service}.{namespace}.svc");
        // The loopback names are for `kubectl port-forward`, and for the other container of a member's pod.
        let hosts = [&format!("*.{domain}"), &domain, service, "localhost", "127.0.0.1", "::1"];
        CertConfig {
            member: Subject { common_name: service.to_owned(), hosts: hosts.map(str::to_owned).into() },
            client: Subject { common_name: format!("{service}-client"), hosts: Vec::new() },
            lifetime,
        }
    }
}

impl Secrets {
    /// Returns the CA to sign with. `remembered` is the CA that was last used, which repairs a Secret that was emptied
    /// or damaged.
    pub fn authority(&self, remembered: Option<&Authority>) -> Result<Authority, RenewalError> {
        let leaves = [&self.member, &self.client];
        let is_any_ca_trusted = leaves.iter().any(|leaf| trusted_ca(leaf).is_some());
        let is_usable = |ca: &Authority| !is_any_ca_trusted || leaves.iter().any(|leaf| ca.is_trusted_by(leaf));
        let mut candidates = Authority::read(&self.ca).into_iter().chain(remembered.cloned());
        match candidates.find(is_usable) {
            Some(authority) => Ok(authority),
            None if *self == Secrets::default() => Ok(Authority::new()?),
            None => Err(RenewalError::CaLost),
        }
    }

    /// Replaces each leaf that is damaged, or has less than half of the lifetime left.
    pub fn renewed(&self, authority: &Authority, config: &CertConfig, now: Timestamp) -> Result<Self, RenewalError> {
        let renew = |leaf: &SecretData, subject: &Subject| {
            if authority.accepts(leaf, subject, now + config.lifetime / 2) {
                return Ok(leaf.clone());
            }
            authority.issue(subject, now + config.lifetime)
        };
        Ok(Secrets {
            ca: authority.to_data(),
            member: renew(&self.member, &config.member)?,
            client: renew(&self.client, &config.client)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;

    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    fn config() -> CertConfig {
        CertConfig::new("system", "etcd", 20 * DAY)
    }

    /// Runs one reconcile of an issuer that has just started.
    fn step(secrets: &Secrets, now: Timestamp) -> Result<Secrets, RenewalError> {
        secrets.renewed(&secrets.authority(None)?, &config(), now)
    }

    fn installed() -> Secrets {
        step(&Secrets::default(), Timestamp::now()).unwrap()
    }

    fn is_valid(secrets: &Secrets, time: Timestamp) -> bool {
        let authority = Authority::read(&secrets.ca).unwrap();
        authority.accepts(&secrets.member, &config().member, time)
            && authority.accepts(&secrets.client, &config().client, time)
    }

    #[test]
    fn leaves_are_renewed_at_half_their_life_and_the_ca_stays() {
        let start = Timestamp::now();
        let first = step(&Secrets::default(), start).unwrap();
        assert!(step(&first, start + 9 * DAY).unwrap() == first);
        for days in [11, 21, 36_500] {
            let now = start + days * DAY;
            let next = step(&first, now).unwrap();
            assert!(next.ca == first.ca);
            assert!(is_valid(&next, now + 19 * DAY), "after {days} days");
            assert!(!is_valid(&next, now + 21 * DAY), "after {days} days");
        }
    }

    #[test]
    fn no_leaf_secret_has_the_key_of_the_ca() {
        let secrets = installed();
        for leaf in [&secrets.member, &secrets.client] {
            assert_eq!(Vec::from_iter(leaf.keys()), ["ca.crt", "tls.crt", "tls.key"]);
            assert!(leaf.values().all(|value| *value != secrets.ca["ca.key"]));
        }
    }

    #[test]
    fn a_damaged_leaf_is_replaced_and_the_other_is_left() {
        let whole = installed();
        let foreign = installed().member;
        let mut damaged = vec![SecretData::new(), foreign.clone(), whole.client.clone()];
        for (key, value) in foreign {
            for value in [value, ByteString(b"nonsense".to_vec())] {
                let mut member = whole.member.clone();
                member.insert(key.clone(), value);
                damaged.push(member);
            }
        }
        for member in damaged {
            let next = step(&Secrets { member: member.clone(), ..whole.clone() }, Timestamp::now()).unwrap();
            assert!(next.member != member && is_valid(&next, Timestamp::now()));
            assert!(next.ca == whole.ca && next.client == whole.client);
        }
    }

    #[test]
    fn a_member_certificate_that_lacks_a_name_is_replaced() {
        let before = installed();
        let moved = CertConfig::new("elsewhere", "etcd", 20 * DAY);
        let after = before.renewed(&before.authority(None).unwrap(), &moved, Timestamp::now()).unwrap();
        assert!(after.member != before.member && after.client == before.client);
    }

    #[test]
    fn a_lost_ca_is_written_back_from_memory_but_never_replaced() {
        let whole = installed();
        let remembered = whole.authority(None).unwrap();
        let foreign = installed().ca;
        let mut wrong_key = whole.ca.clone();
        wrong_key.insert("ca.key".to_owned(), foreign["ca.key"].clone());
        for ca in [SecretData::new(), wrong_key, foreign] {
            let damaged = Secrets { ca, ..whole.clone() };
            assert!(matches!(damaged.authority(None), Err(RenewalError::CaLost)));
            assert!(damaged.authority(Some(&remembered)).unwrap().to_data() == whole.ca);
        }
        assert!(Secrets::default().authority(Some(&remembered)).unwrap().to_data() == whole.ca);
    }

    #[test]
    fn a_ca_that_cannot_be_read_is_not_overwritten() {
        let ca = SecretData::from([("ca.key".to_owned(), ByteString(b"nonsense".to_vec()))]);
        assert!(matches!(Secrets { ca, ..Secrets::default() }.authority(None), Err(RenewalError::CaLost)));
    }
}
