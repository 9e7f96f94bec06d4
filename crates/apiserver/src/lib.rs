//! A library for Kubernetes aggregated API servers. **Its API is not yet stable.**
//!
//! Declare each kind as a [`Resource`](machinery::resource::Resource), give the resources to a [`Server`], and
//! [run](Server::run) it behind kube-apiserver or standalone. The server then has every verb, server-side apply,
//! watches, tables, discovery, OpenAPI, and the cluster's authentication, authorization and admission.
//! [`Extensions`] add what a declaration cannot express. `examples/bookshelf` is a whole program.
//!
//! A server is built from the items at the top of this crate. The modules hold what only some extensions and tools
//! need.

#![deny(missing_docs)]

mod admission;
pub mod backup;
mod builder;
mod certificates;
mod fairness;
mod product;
mod registry;
mod rest;
mod server;
mod standalone;
pub mod storage;

pub mod authorization {
    //! Asks the cluster what a user may do, for rights that a request's own authorization does not cover.

    pub use crate::server::authz::{Access, Authorizer, ObjectAccess};
}

pub mod offline {
    //! Validates and describes a resource's objects without a server, for command-line tools.

    pub use crate::registry::crd::definition as custom_resource_definition;
    pub use crate::registry::{BadDeclaration, OfflineCreate, OfflineResult, Rules};
    pub use crate::rest::reply::to_yaml;
}

pub mod views {
    //! Read-only resources whose objects are computed on request.

    pub use crate::rest::views::{Publication, RowSource, Rows, View, ViewDeclaration, ViewGroup, Views};
}

pub use async_trait::async_trait;
pub use machinery;

pub use self::admission::{NamespaceState, Namespaces};
pub use self::builder::{
    BoxError, CertificateSource, Cluster, Context, DeclarationError, Error, Extensions, Mode, PostStartContext, Server,
    Standalone, Storage,
};
pub use self::certificates::SelfManagedCertificate;
pub use self::fairness::{RequestQuota, with_permit};
pub use self::product::Product;
pub use self::registry::{
    CheckResult, CommitCondition, CrossObjectValidator, FieldValidation, Part, PreconditionRefresher, StatusPreparer,
    Warnings, Write,
};
pub use self::rest::request::{Target, Verb};
pub use self::rest::{ComputedSubresource, RequestGuard, SubresourceRequest, Upload};
pub use self::server::tls::certificate_from_files;
pub use self::server::{Log, bind};
pub use self::storage::{BackendConfig, EtcdConfig};
