//! A log line and metrics for each request, written when its reply has gone out or been abandoned.

use std::collections::HashMap;
use std::sync::Arc;

use http::{Method, StatusCode};
use machinery::field::shorten;
use parking_lot::RwLock;
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, Opts};
use tokio::time::Instant;

use super::limits::{GaugeGuard, InflightPermit};
use super::log;
use crate::fairness::Account;
use crate::rest::request::{RequestInfo, Verb};

const SECONDS: [f64; 18] =
    [0.001, 0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0, 30.0, 60.0];
const BYTES: [f64; 7] = [1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
const LABELS: [&str; 7] = ["verb", "group", "version", "resource", "subresource", "scope", "component"];
const PLAIN_PATHS: [&str; 5] = ["/healthz", "/livez", "/readyz", "/metrics", "/version"];
/// What proxies log when the client left before the reply.
const CLIENT_LEFT: u16 = 499;

pub struct RequestMetrics {
    total: IntCounterVec,
    duration: HistogramVec,
    sli_duration: HistogramVec,
    sizes: HistogramVec,
    long_running: IntGaugeVec,
    /// The series of all four metrics by their labels, so that a request needs one lookup and not four.
    series: RwLock<HashMap<SeriesKey, Series>>,
}

/// The values of all labels.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SeriesKey {
    labels: [&'static str; 7],
    dry_run: bool,
    code: u16,
}

struct Series {
    total: IntCounter,
    duration: Histogram,
    sli_duration: Option<Histogram>,
    size: Option<Histogram>,
}

impl RequestMetrics {
    pub fn new(registry: &prometheus::Registry) -> Result<Self, prometheus::Error> {
        let labels_and = |more: &[&'static str]| [LABELS.as_slice(), more].concat();
        let histogram = |name: &str, help: &str, buckets: &[f64], labels: &[&str]| {
            let histogram = HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.to_vec()), labels)?;
            registry.register(Box::new(histogram.clone())).map(|()| histogram)
        };
        let total = Opts::new("apiserver_request_total", "Requests answered.");
        let total = IntCounterVec::new(total, &labels_and(&["dry_run", "code"]))?;
        let long_running = IntGaugeVec::new(Opts::new("apiserver_longrunning_requests", "Open watches."), &LABELS)?;
        registry.register(Box::new(total.clone()))?;
        registry.register(Box::new(long_running.clone()))?;
        Ok(RequestMetrics {
            total,
            long_running,
            series: RwLock::default(),
            duration: histogram(
                "apiserver_request_duration_seconds",
                "Time to answer.",
                &SECONDS,
                &labels_and(&["dry_run"]),
            )?,
            sli_duration: histogram(
                "apiserver_request_sli_duration_seconds",
                "Time to answer, watches aside.",
                &SECONDS,
                &LABELS,
            )?,
            sizes: histogram("apiserver_response_sizes", "Bytes in the replies to reads.", &BYTES, &LABELS)?,
        })
    }

    fn count(&self, key: SeriesKey, seconds: f64, bytes: usize) {
        let count_in = |series: &Series| {
            series.total.inc();
            series.duration.observe(seconds);
            series.sli_duration.iter().for_each(|histogram| histogram.observe(seconds));
            series.size.iter().for_each(|histogram| histogram.observe(bytes as f64));
        };
        if self.series.read().get(&key).map(count_in).is_none() {
            count_in(self.series.write().entry(key).or_insert_with(|| self.series_of(key)));
        }
    }

    fn series_of(&self, SeriesKey { labels, dry_run, code }: SeriesKey) -> Series {
        let [verb, ..] = labels;
        let code = code.to_string();
        let with_dry_run = [labels.as_slice(), &[if dry_run { "All" } else { "" }]].concat();
        Series {
            total: self.total.with_label_values(&[with_dry_run.as_slice(), &[&code]].concat()),
            duration: self.duration.with_label_values(&with_dry_run),
            sli_duration: (verb != "WATCH").then(|| self.sli_duration.with_label_values(&labels)),
            size: matches!(verb, "GET" | "LIST").then(|| self.sizes.with_label_values(&labels)),
        }
    }
}

/// What is known of a request so far.
pub struct Record {
    metrics: Arc<RequestMetrics>,
    audit_id: Arc<str>,
    pub uri: http::Uri,
    started: Instant,
    /// The labels never hold a client's own text, so the number of series is bounded.
    labels: [&'static str; 7],
    dry_run: bool,
    code: Option<StatusCode>,
    sent_bytes: usize,
    open_watch: Option<GaugeGuard>,
    pub user: String,
    /// The caller, when it acts as another user.
    pub impersonator: Option<String>,
    pub permit: Option<InflightPermit>,
    pub account: Option<Arc<Account>>,
    /// Holding this keeps the connection from being closed as idle.
    _activity: Arc<()>,
}

impl Record {
    pub fn new(
        metrics: Arc<RequestMetrics>,
        request: &http::request::Parts,
        audit_id: Arc<str>,
        activity: Arc<()>,
    ) -> Self {
        let verb = match request.method {
            Method::GET | Method::HEAD => "GET",
            Method::POST => "POST",
            Method::PUT => "PUT",
            Method::PATCH => "PATCH",
            Method::DELETE => "DELETE",
            _ => "other",
        };
        let path = PLAIN_PATHS.into_iter().find(|path| *path == request.uri.path()).unwrap_or_default();
        Record {
            metrics,
            audit_id,
            uri: request.uri.clone(),
            started: Instant::now(),
            labels: [verb, "", "", "", path, "", ""],
            dry_run: false,
            code: None,
            sent_bytes: 0,
            open_watch: None,
            user: String::new(),
            impersonator: None,
            permit: None,
            account: None,
            _activity: activity,
        }
    }

    pub fn label(&mut self, info: &RequestInfo, [group, version, resource, subresource]: [&'static str; 4]) {
        let Some(target) = &info.target else { return };
        let [method, ..] = self.labels;
        let verb = match target.verb {
            Verb::List => "LIST",
            Verb::Watch => "WATCH",
            _ => method,
        };
        let scope = if !target.name.is_empty() || target.verb == Verb::Create {
            "resource"
        } else if target.namespace.is_empty() {
            "cluster"
        } else {
            "namespace"
        };
        self.labels = [verb, group, version, resource, subresource, scope, "apiserver"];
        self.dry_run = info.query.get("dryRun").is_some();
        if target.verb == Verb::Watch {
            self.open_watch = Some(GaugeGuard::new(self.metrics.long_running.with_label_values(&self.labels)));
        }
    }

    pub fn note_status(&mut self, code: StatusCode) {
        self.code = Some(code);
    }

    pub fn note_sent(&mut self, bytes: usize) {
        self.sent_bytes += bytes;
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let seconds = self.started.elapsed().as_secs_f64();
        let code = self.code.map_or(CLIENT_LEFT, |code| code.as_u16());
        let [verb, ..] = self.labels;
        self.metrics.count(SeriesKey { labels: self.labels, dry_run: self.dry_run, code }, seconds, self.sent_bytes);
        // Neither the query nor an error's message is logged: both can hold a user's data.
        tracing::info!(
            target: log::REQUESTS,
            audit_id = &*self.audit_id,
            verb,
            path = &*shorten(self.uri.path()),
            code,
            user = &*shorten(&self.user),
            impersonator = self.impersonator.as_deref(),
            bytes = self.sent_bytes,
            seconds,
            "request"
        );
    }
}
