//! The controller's metrics.

use std::time::Duration;

use prometheus::{HistogramVec, IntCounterVec, IntGauge, Registry, histogram_opts, opts};

use crate::client::Kind;

#[derive(Clone)]
pub struct Metrics {
    pub registry: Registry,
    pub writes: IntCounterVec,
    pub is_leader: IntGauge,
    reconciles: IntCounterVec,
    durations: HistogramVec,
}

impl Metrics {
    pub fn new() -> Result<Self, prometheus::Error> {
        let metrics = Metrics {
            registry: Registry::new(),
            writes: IntCounterVec::new(
                opts!("oam_controller_writes_total", "Requests that write."),
                &["method", "kind"],
            )?,
            is_leader: IntGauge::new("oam_controller_leader", "1 on the replica that reconciles.")?,
            reconciles: IntCounterVec::new(
                opts!("oam_controller_reconciles_total", "Reconciles."),
                &["kind", "result"],
            )?,
            durations: HistogramVec::new(
                histogram_opts!("oam_controller_reconcile_seconds", "How long they took."),
                &["kind"],
            )?,
        };
        metrics.registry.register(Box::new(metrics.writes.clone()))?;
        metrics.registry.register(Box::new(metrics.is_leader.clone()))?;
        metrics.registry.register(Box::new(metrics.reconciles.clone()))?;
        metrics.registry.register(Box::new(metrics.durations.clone()))?;
        #[cfg(target_os = "linux")]
        metrics.registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        Ok(metrics)
    }

    pub fn record_reconcile(&self, kind: &Kind, has_succeeded: bool, took: Duration) {
        let result = if has_succeeded { "success" } else { "error" };
        self.reconciles.with_label_values(&[kind.name(), result]).inc();
        self.durations.with_label_values(&[kind.name()]).observe(took.as_secs_f64());
    }
}
