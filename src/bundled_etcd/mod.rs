//! Mutual TLS for the etcd that `deploy/` bundles.
//!
//! The [`issuer`] keeps the certificates in Secrets. [`upgrade`] runs beside each member, and moves a member that was
//! set up without TLS over to TLS. [`volume_check`] runs before each member starts, and stops a member that has lost
//! its data.

pub mod authority;
pub mod issuer;
mod peer_client;
mod plaintext_proxy;
mod readiness;
mod renewal;
pub mod upgrade;
pub mod volume_check;

pub use peer_client::{Credentials, InvalidUrl, PeerUrl, TlsUrl};
pub use readiness::Readiness;

/// The `data` field of a Secret.
pub type SecretData = std::collections::BTreeMap<String, k8s_openapi::ByteString>;
