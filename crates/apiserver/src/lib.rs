//! A library for Kubernetes aggregated API servers. Its API is not yet stable.

pub mod admission;
pub mod backup;
pub mod certificates;
mod drain;
pub mod fairness;
pub mod registry;
pub mod rest;
pub mod server;
pub mod standalone;
pub mod storage;
