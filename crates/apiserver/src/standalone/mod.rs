//! What a server without a cluster must supply for itself: credentials and namespaces.

pub mod credentials;
pub mod namespaces;
