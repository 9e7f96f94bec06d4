//! A CA of our own, the serving certificate, and a kubeconfig for the one administrator.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::user::MASTERS;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use crate::product::Product;

const CA_KEY_FILE: &str = "ca.key";
const LIFETIME: Duration = Duration::from_secs(365 * 86_400);
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

#[derive(Debug, thiserror::Error)]
pub enum CredentialsError {
    #[error("cannot use {path}: {source}")]
    File { path: String, source: io::Error },
    #[error("cannot make certificates with the key in {CA_KEY_FILE}: {0}")]
    Certificate(#[from] rcgen::Error),
}

/// A certificate and its private key, in PEM.
pub struct CertificateAndKey {
    pub certificate: String,
    pub key: String,
}

pub struct Credentials {
    pub ca: String,
    pub serving: CertificateAndKey,
    administrator: CertificateAndKey,
    address: SocketAddr,
    short_name: &'static str,
}

impl Credentials {
    /// Only the CA's key is kept between runs. That is enough for a kubeconfig from an earlier run
    /// to go on working, and leaves nothing on disk that can expire.
    pub fn issue(product: Product, data_dir: &Path, listening: SocketAddr) -> Result<Self, CredentialsError> {
        let mut params = named(&format!("{} standalone CA", product.name), Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        let ca = CertifiedIssuer::self_signed(params, ca_key(&data_dir.join(CA_KEY_FILE))?)?;
        let sign = |mut params: CertificateParams, purpose| -> Result<CertificateAndKey, rcgen::Error> {
            params.extended_key_usages = vec![purpose];
            params.use_authority_key_identifier_extension = true;
            let key = KeyPair::generate()?;
            Ok(CertificateAndKey { certificate: params.signed_by(&key, &ca)?.pem(), key: key.serialize_pem() })
        };

        let host = match listening.ip() {
            IpAddr::V4(any) if any.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(any) if any.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            address => address,
        };
        let serving = named(product.name, vec!["localhost".to_owned(), host.to_string()])?;
        let mut administrator = named("admin", Vec::new())?;
        administrator.distinguished_name.push(DnType::OrganizationName, MASTERS);
        Ok(Credentials {
            ca: ca.pem(),
            serving: sign(serving, ExtendedKeyUsagePurpose::ServerAuth)?,
            administrator: sign(administrator, ExtendedKeyUsagePurpose::ClientAuth)?,
            address: SocketAddr::new(host, listening.port()),
            short_name: product.short_name,
        })
    }

    pub fn write_kubeconfig(&self, path: &Path) -> Result<(), CredentialsError> {
        let [ca, certificate, key] =
            [&self.ca, &self.administrator.certificate, &self.administrator.key].map(|pem| STANDARD.encode(pem));
        let address = self.address;
        let short_name = self.short_name;
        let kubeconfig = format!(
            "apiVersion: v1
kind: Config
clusters:
- name: {short_name}-standalone
  cluster:
    server: https://{address}
    certificate-authority-data: {ca}
users:
- name: {short_name}-admin
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
contexts:
- name: {short_name}-standalone
  context:
    cluster: {short_name}-standalone
    user: {short_name}-admin
    namespace: default
current-context: {short_name}-standalone
"
        );
        write_private(path, &kubeconfig)
    }
}

fn named(common_name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = (SystemTime::now() - CLOCK_SKEW).into();
    params.not_after = (SystemTime::now() + LIFETIME).into();
    Ok(params)
}

fn file_error(path: &Path) -> impl FnOnce(io::Error) -> CredentialsError {
    let path = path.display().to_string();
    |source| CredentialsError::File { path, source }
}

fn ca_key(path: &Path) -> Result<KeyPair, CredentialsError> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let key = KeyPair::generate()?;
            write_private(path, &key.serialize_pem())?;
            Ok(key)
        }
        read => Ok(KeyPair::from_pem(&read.map_err(file_error(path))?)?),
    }
}

/// Replaces the file in one step, so that nobody reads half of it.
fn write_private(path: &Path, text: &str) -> Result<(), CredentialsError> {
    let partial = path.with_extension("partial");
    let write = || {
        let _ = std::fs::remove_file(&partial);
        let mut file = std::fs::File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        std::fs::rename(&partial, path)
    };
    write().map_err(file_error(path))
}
