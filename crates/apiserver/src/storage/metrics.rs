//! Storage metrics, with kube-apiserver's names and labels so that its dashboards apply.

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use prometheus::{Opts, Registry, exponential_buckets};
use tokio::time::Instant;

/// The metrics of one store.
pub struct Metrics {
    request_duration: HistogramVec,
    request_errors: IntCounterVec,
    storage_objects: IntGaugeVec,
    resource_objects: IntGaugeVec,
    undecodable: IntGaugeVec,
    terminated_watchers: IntCounterVec,
    read_wait: HistogramVec,
    pub outdated_writes: IntCounter,
}

/// The time series of one resource.
#[derive(Clone)]
pub struct CollectionMetrics {
    object_counts: [IntGauge; 2],
    undecodable: IntGauge,
    pub terminated_watchers: IntCounter,
    pub read_wait: Histogram,
}

impl CollectionMetrics {
    /// Sets the number of stored values, and how many of them cannot be decoded.
    pub fn set_objects(&self, count: usize, undecodable: usize) {
        self.undecodable.set(undecodable.try_into().unwrap_or(i64::MAX));
        for gauge in &self.object_counts {
            gauge.set(count.try_into().unwrap_or(i64::MAX));
        }
    }
}

impl Metrics {
    /// Creates the metrics in `registry`. `prefix` begins the names of the metrics that kube-apiserver does not have.
    pub fn register(registry: &Registry, prefix: &str) -> prometheus::Result<Self> {
        const BY_OPERATION: &[&str] = &["operation", "group", "resource"];
        const BY_RESOURCE: &[&str] = &["group", "resource"];
        let undecodable_name = format!("{prefix}_storage_undecodable_values");
        let histogram = |name, help, labels| {
            let options = HistogramOpts::new(name, help).buckets(exponential_buckets(0.0005, 2.0, 15)?);
            registered(registry, HistogramVec::new(options, labels)?)
        };
        let counter = |name, help, labels| registered(registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let gauge = |name, help, labels| registered(registry, IntGaugeVec::new(Opts::new(name, help), labels)?);
        Ok(Metrics {
            request_duration: histogram(
                "etcd_request_duration_seconds",
                "Time that backend calls took.",
                BY_OPERATION,
            )?,
            request_errors: counter("etcd_request_errors_total", "Backend calls that failed.", BY_OPERATION)?,
            storage_objects: gauge("apiserver_storage_objects", "Objects stored, by qualified name.", &["resource"])?,
            resource_objects: gauge("apiserver_resource_objects", "Objects stored.", BY_RESOURCE)?,
            undecodable: gauge(&undecodable_name, "Stored values that are not objects.", BY_RESOURCE)?,
            terminated_watchers: counter(
                "apiserver_terminated_watchers_total",
                "Watches ended because their reader fell behind.",
                BY_RESOURCE,
            )?,
            read_wait: histogram(
                "apiserver_watch_cache_read_wait_seconds",
                "Time that reads waited for the cache to be fresh enough.",
                BY_RESOURCE,
            )?,
            outdated_writes: registered(
                registry,
                IntCounter::new(
                    format!("{prefix}_storage_outdated_writes_total"),
                    "Writes that were checked again, because another came between their check and their commit.",
                )?,
            )?,
        })
    }

    /// Creates the time series of one resource.
    pub fn collection(&self, group: &str, plural: &str) -> CollectionMetrics {
        let qualified = if group.is_empty() { plural.to_owned() } else { format!("{plural}.{group}") };
        CollectionMetrics {
            object_counts: [
                self.storage_objects.with_label_values(&[qualified]),
                self.resource_objects.with_label_values(&[group, plural]),
            ],
            undecodable: self.undecodable.with_label_values(&[group, plural]),
            terminated_watchers: self.terminated_watchers.with_label_values(&[group, plural]),
            read_wait: self.read_wait.with_label_values(&[group, plural]),
        }
    }

    /// Times a backend call. `labels` are the operation, the group and the resource.
    pub async fn measure<T, E>(&self, labels: [&str; 3], call: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let started = Instant::now();
        let result = call.await;
        self.request_duration.with_label_values(&labels).observe(started.elapsed().as_secs_f64());
        if result.is_err() {
            self.request_errors.with_label_values(&labels).inc();
        }
        result
    }
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
