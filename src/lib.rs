//! A Kubernetes aggregated API server for the Open Application Model.
//!
//! The product is the `oam-apiserver` command; this library only gives it an entry point.

mod admission;
mod backup;
mod catalog;
mod certificates;
mod cli;
mod cluster;
mod drain;
mod fairness;
#[cfg(test)]
mod fuzz;
mod guard;
mod machinery;
mod manifests;
mod migrate;
mod oam;
mod references;
mod registry;
mod rest;
mod runtime;
mod server;
mod standalone;
mod storage;

pub use cli::run;
