//! What every reconciler runs on: a cache of the cluster, a scheduler, leader election, probes and metrics.
//!
//! kube-runtime's `Controller` fixes its watches when it is built, and has one limit of concurrency. This engine
//! finds its kinds at run time, wakes a reconciler for whatever it has read, and is fair among namespaces.

mod backoff;
pub mod cache;
mod context;
mod discovery;
pub mod election;
pub mod metrics;
pub mod probes;
mod scheduler;
mod shared_by_key;
#[cfg(test)]
pub mod testing;
pub mod wait;

use std::sync::Arc;

use self::cache::Cache;
pub use self::context::ReconcileContext;
pub use self::discovery::{Discovery, KindError};
use self::metrics::Metrics;
pub use self::scheduler::{Reconciler, Scheduler};
pub use self::shared_by_key::SharedByKey;
use crate::client::Api;

/// The parts that all reconcilers share.
pub struct Engine {
    pub api: Api,
    pub cache: Arc<Cache>,
    pub discovery: Discovery,
    pub metrics: Metrics,
}
