//! A Kubernetes aggregated API server for the Open Application Model.
//!
//! The product is the `oam-apiserver` command; this library only gives it an entry point.

mod bundled_etcd;
mod catalog;
mod cli;
mod console;
mod cross_checks;
mod dry_run;
mod editor_schema;
mod guard;
mod installed;
mod manifests;
mod migrate;
mod operate;
mod package_install;
mod plan;
mod preview;
mod progress;
mod service_packages;
#[cfg(test)]
mod tests;

pub use cli::run;
