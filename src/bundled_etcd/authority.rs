//! The CA of the bundled etcd, and the certificates that it signs. `package install` makes the certificates of
//! webhooks in the same way. This module does no I/O.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cluster::crypto::crypto_provider;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::RootCertStore;
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;

use super::SecretData;

pub const CA_CERTIFICATE: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
pub const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

/// The identity that a leaf certificate certifies.
pub struct Subject {
    pub common_name: String,
    /// The host names and addresses under which the subject serves. A client has none.
    pub hosts: Vec<String>,
}

/// A CA certificate and its key, both in PEM.
#[derive(Clone)]
pub struct Authority {
    certificate: String,
    key: String,
}

impl Authority {
    /// Creates a CA. It keeps rcgen's validity, which ends in the year 4096, because etcd reads its CA only when it
    /// starts.
    pub fn new() -> Result<Self, rcgen::Error> {
        Self::named("oam-etcd CA")
    }

    /// Works like [`Self::new`], for another use than etcd.
    pub fn named(common_name: &str) -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, common_name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok(Authority { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    /// Reads the CA from its Secret. Returns `None` unless the Secret has a certificate and the key that belongs to it.
    pub fn read(data: &SecretData) -> Option<Self> {
        let certificate = String::from_utf8(data.get(CA_CERTIFICATE)?.0.clone()).ok()?;
        let key = String::from_utf8(data.get(CA_KEY)?.0.clone()).ok()?;
        check_key_pair(certificate.as_bytes(), key.as_bytes())?;
        Some(Authority { certificate, key })
    }

    pub fn to_data(&self) -> SecretData {
        data([(CA_CERTIFICATE, &self.certificate), (CA_KEY, &self.key)])
    }

    /// Whether this is the CA that the holders of a leaf's Secret trust.
    pub fn is_trusted_by(&self, leaf: &SecretData) -> bool {
        trusted_ca(leaf).is_some_and(|trusted| Some(trusted) == parse(self.certificate.as_bytes()))
    }

    /// Issues a certificate with a new key, and returns the data of its Secret.
    pub fn issue(&self, subject: &Subject, expires: Timestamp) -> Result<SecretData, rcgen::Error> {
        let mut params = CertificateParams::new(subject.hosts.clone())?;
        params.distinguished_name.push(DnType::CommonName, subject.common_name.as_str());
        // The start stays far in the past, so that a node with a slow clock accepts a new certificate.
        params.not_after = SystemTime::from(expires).into();
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        // Every certificate allows client authentication, because a member is also a client of the other members.
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        if !subject.hosts.is_empty() {
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        }
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &issuer)?.pem();
        Ok(data([(CA_CERTIFICATE, &self.certificate), (CERTIFICATE, &certificate), (KEY, &key.serialize_pem())]))
    }

    /// Whether a leaf's Secret is whole, is from this CA, is for this subject, and is still valid at `time`.
    pub fn accepts(&self, leaf: &SecretData, subject: &Subject, time: Timestamp) -> bool {
        self.is_trusted_by(leaf) && verify(leaf, subject, time).is_some()
    }
}

/// Returns the CA certificate in a leaf's Secret, if the Secret has one that can be parsed.
pub fn trusted_ca(leaf: &SecretData) -> Option<CertificateDer<'static>> {
    parse(&leaf.get(CA_CERTIFICATE)?.0)
}

fn parse(pem: &[u8]) -> Option<CertificateDer<'static>> {
    let certificate = CertificateDer::from_pem_slice(pem).ok()?;
    x509_parser::parse_x509_certificate(&certificate).ok()?;
    Some(certificate)
}

/// Returns `None` unless the chain and the key are valid PEM, and the key belongs to the chain's first certificate.
fn check_key_pair(chain: &[u8], key: &[u8]) -> Option<()> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>().ok()?;
    let key = PrivateKeyDer::from_pem_slice(key).ok()?;
    CertifiedKey::from_der(chain, key, &crypto_provider()).ok().map(drop)
}

/// Returns `None` unless a leaf's Secret has a key pair that its own CA certificate vouches for, for this subject and
/// at this time.
pub fn verify(leaf: &SecretData, subject: &Subject, time: Timestamp) -> Option<()> {
    let pem = &leaf.get(CERTIFICATE)?.0;
    check_key_pair(pem, &leaf.get(KEY)?.0)?;
    let certificate = parse(pem)?;

    let mut roots = RootCertStore::empty();
    roots.add(trusted_ca(leaf)?).ok()?;
    let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), crypto_provider()).build().ok()?;
    let time = UnixTime::since_unix_epoch(Duration::from_secs(time.as_second().try_into().ok()?));
    verifier.verify_client_cert(&certificate, &[], time).ok()?;

    let parsed = ParsedCertificate::try_from(&certificate).ok()?;
    for host in &subject.hosts {
        let example = ServerName::try_from(host.replace('*', "any")).ok()?;
        verify_server_name(&parsed, &example).ok()?;
    }
    let (_, fields) = x509_parser::parse_x509_certificate(&certificate).ok()?;
    let common_name = fields.subject().iter_common_name().next()?.as_str().ok()?;
    (common_name == subject.common_name).then_some(())
}

fn data<const N: usize>(entries: [(&str, &String); N]) -> SecretData {
    entries.into_iter().map(|(key, value)| (key.to_owned(), ByteString(value.clone().into_bytes()))).collect()
}
