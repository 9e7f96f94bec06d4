//! A library for Kubernetes aggregated API servers. **Its API is not yet stable.**
//!
//! Declare each kind as a [`Resource`](machinery::resource::Resource), give the resources to a [`Server`], and
//! [run](Server::run) it behind kube-apiserver or standalone. The server then has every verb, server-side apply,
//! watches, tables, discovery, OpenAPI, and the cluster's authentication, authorization and admission.
//! [`Extensions`] add what a declaration cannot express. `examples/bookshelf` is a whole program.
//!
//! The items at the top of this crate, and [`views`], are the surface that a server is built on. The other public
//! modules hold the types that extensions and offline tools need, and will shrink.

#![deny(missing_docs)]

#[allow(missing_docs, reason = "not yet part of the documented surface")]
pub mod admission;
#[allow(missing_docs, reason = "not yet part of the documented surface")]
pub mod backup;
mod builder;
mod certificates;
mod drain;
#[allow(missing_docs, reason = "not yet part of the documented surface")]
pub mod fairness;
mod product;
#[allow(missing_docs, reason = "not yet part of the documented surface")]
pub mod registry;
pub mod rest;
pub mod server;
mod standalone;
#[allow(missing_docs, reason = "not yet part of the documented surface")]
pub mod storage;

pub mod views {
    //! Read-only resources whose objects are computed on request.

    pub use crate::rest::views::{Publication, RowSource, Rows, View, ViewDeclaration, ViewGroup, Views};
}

pub use async_trait::async_trait;
pub use machinery;

pub use self::builder::{
    BoxError, CertificateSource, Cluster, Context, DeclarationError, Error, Extensions, Mode, PostStartContext, Server,
    Standalone, Storage,
};
pub use self::certificates::SelfManagedCertificate;
pub use self::product::Product;
pub use self::registry::{CrossObjectValidator, Warnings};
pub use self::rest::{ComputedSubresource, Safeguard, SubresourceRequest};
pub use self::server::{Log, bind};
pub use self::storage::{BackendConfig, EtcdConfig};
