//! The serving certificate of a deployment's webhooks, and the names of its Service and its Secret.
//!
//! Each certificate has a CA of its own, whose key is never stored, so that nothing else can be signed with it.

use apiserver::storage::Attachments;
use cluster::json_client::object_path;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use machinery::names::dns_label;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Operator;
use crate::bundled_etcd::SecretData;
use crate::bundled_etcd::authority::{Authority, CA_CERTIFICATE, CERTIFICATE, Subject, verify};
use crate::package_install::object::owner_of;
use crate::package_install::{Api, Result};

const LIFETIME: SignedDuration = SignedDuration::from_hours(5 * 365 * 24);
/// A run replaces a certificate that has less time left than this.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_hours(365 * 24);
/// The CA before the last renewal. It stays trusted, because the old pods serve until the new ones are ready.
const PREVIOUS_CA: &str = "previous-ca.crt";
/// With a prefix, a hash and a suffix, a Service's name then stays within 63 characters.
const MAX_STEM_CHARS: usize = 40;

pub struct Certificate {
    pub service: String,
    data: SecretData,
}

impl Certificate {
    /// Returns the certificate of an earlier run, unless it is damaged or expires soon.
    pub async fn find_or_issue(api: &Api, operator: &Operator<'_>, deployment: &str) -> Result<Certificate> {
        let namespace = &operator.placement.namespace;
        let mut certificate = Certificate { service: service_name(deployment), data: SecretData::new() };
        let host = format!("{}.{namespace}", certificate.service);
        let hosts = vec![format!("{host}.svc"), host];
        let subject = Subject { common_name: certificate.service.clone(), hosts };
        let secret = api.find(&object_path("v1", namespace, "secrets", &certificate.secret_name())).await?;
        let secret = secret.filter(|secret| owner_of(secret) == Some(operator.name));
        let earlier = secret.and_then(|secret| SecretData::deserialize(secret.get("data")?).ok()).unwrap_or_default();
        let from_now = |duration| Timestamp::now().checked_add(duration).unwrap_or(Timestamp::MAX);
        if verify(&earlier, &subject, from_now(RENEWAL_MARGIN)).is_some() {
            certificate.data = earlier;
            return Ok(certificate);
        }
        certificate.data = Authority::named("oam-apiserver webhook CA")?.issue(&subject, from_now(LIFETIME))?;
        if verify(&earlier, &subject, Timestamp::now()).is_some() {
            certificate.data.extend(earlier.get(CA_CERTIFICATE).map(|ca| (PREVIOUS_CA.to_owned(), ca.clone())));
        }
        Ok(certificate)
    }

    pub fn secret_name(&self) -> String {
        format!("{}-cert", self.service)
    }

    pub fn secret(&self) -> Value {
        let metadata = json!({"name": self.secret_name()});
        let data = &self.data;
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/tls", "data": data})
    }

    pub fn ca_bundle(&self) -> ByteString {
        ByteString([self.entry(CA_CERTIFICATE), self.entry(PREVIOUS_CA)].concat())
    }

    pub fn digest(&self) -> String {
        Attachments::digest(self.entry(CERTIFICATE))
    }

    /// Says when the certificate expires, because nothing but another run renews it.
    pub fn note(&self) -> String {
        let pem = x509_parser::pem::parse_x509_pem(self.entry(CERTIFICATE)).ok();
        let seconds = pem.and_then(|(_, pem)| Some(pem.parse_x509().ok()?.validity().not_after.timestamp()));
        let expiry = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or_default();
        let day = expiry.strftime("%Y-%m-%d");
        format!("the certificate of {} expires on {day}; a run in the year before that renews it", self.service)
    }

    fn entry(&self, key: &str) -> &[u8] {
        self.data.get(key).map_or(&[], |bytes| &bytes.0)
    }
}

/// Returns the name that OLM gives to the Service, unless a Service may not have it.
fn service_name(deployment: &str) -> String {
    let stem = deployment.replace('.', "-");
    let name = format!("{stem}-service");
    if dns_label(&name).is_none() && name.starts_with(|first: char| first.is_ascii_lowercase()) {
        return name;
    }
    let hash: String = Attachments::digest(deployment.as_bytes()).chars().rev().take(8).collect();
    format!("op-{}-{hash}-service", String::from_iter(stem.chars().take(MAX_STEM_CHARS)))
}
