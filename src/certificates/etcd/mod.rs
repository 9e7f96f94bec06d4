//! Mutual TLS for the etcd that `deploy/` bundles.
//!
//! Two processes look after it. The [`issuer`] keeps the certificates in Secrets, and [`upgrade`] runs beside each
//! member and moves one that was set up without TLS over to it.

mod authority;
mod bridge;
pub mod issuer;
mod peer_client;
mod readiness;
mod renewal;
pub mod upgrade;

pub use peer_client::{Credentials, TlsUrl};
pub use readiness::Readiness;
