//! The log: JSON lines on standard error.
//!
//! A request's own line waits up to a tenth of a second, so that many share one write. Every other
//! line goes out at once, after those that were waiting.

use std::fmt::Debug;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

/// The target of each request's log line. Operators name it in `RUST_LOG`, so it does not follow the module's path.
pub const REQUESTS: &str = "oam_apiserver::server::observe";
const MAX_DELAY: Duration = Duration::from_millis(100);
const MAX_WAITING_BYTES: usize = 64 << 10;

tokio::task_local! {
    /// The request's audit ID, which is added to every line that is logged while the request is being answered.
    pub(super) static AUDIT_ID: Arc<str>;
}

/// The process's log: JSON lines on standard error. Dropping it writes the lines that are still buffered.
pub struct Log(Arc<Lines<std::io::Stderr>>);

impl Log {
    /// Installs the global `tracing` subscriber, filtered by `RUST_LOG`. Call it at most once in a process.
    pub fn start() -> std::io::Result<Self> {
        let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
        // At its finer levels the Kubernetes client logs the bodies of reviews, which hold tokens.
        let filter = "kube_client=error".parse().into_iter().fold(filter, EnvFilter::add_directive);
        let lines = Arc::new(Lines::new(std::io::stderr()));
        tracing_subscriber::registry().with(filter).with(Json(lines.clone())).init();
        let delayed = lines.clone();
        std::thread::Builder::new().name("log".to_owned()).spawn(move || delayed.write_when_due())?;
        Ok(Log(lines))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.0.backlog.lock().write();
    }
}

struct Lines<W> {
    backlog: Mutex<Backlog<W>>,
    has_some: Condvar,
}

struct Backlog<W> {
    waiting: Vec<u8>,
    out: W,
}

impl<W: Write> Backlog<W> {
    fn write(&mut self) {
        // There is nowhere to report a log that cannot be written.
        let _ = self.out.write_all(&self.waiting);
        self.waiting.clear();
    }
}

impl<W: Write> Lines<W> {
    fn new(out: W) -> Self {
        Lines { backlog: Mutex::new(Backlog { waiting: Vec::new(), out }), has_some: Condvar::new() }
    }

    fn add(&self, line: &[u8], may_wait: bool) {
        let mut backlog = self.backlog.lock();
        backlog.waiting.extend_from_slice(line);
        if !may_wait || backlog.waiting.len() >= MAX_WAITING_BYTES {
            backlog.write();
        } else {
            self.has_some.notify_one();
        }
    }

    fn write_when_due(&self) {
        loop {
            self.has_some.wait_while(&mut self.backlog.lock(), |backlog| backlog.waiting.is_empty());
            std::thread::sleep(MAX_DELAY);
            self.backlog.lock().write();
        }
    }
}

struct Json<W>(Arc<Lines<W>>);

impl<S: Subscriber, W: Write + 'static> Layer<S> for Json<W> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line(Vec::with_capacity(512));
        let _ = write!(line.0, "{{\"timestamp\":\"{:.6}\"", jiff::Timestamp::now());
        line.field("level", event.metadata().level().as_str());
        event.record(&mut line);
        let is_request = event.metadata().target() == REQUESTS;
        if !is_request {
            let _ = AUDIT_ID.try_with(|id| line.field("audit_id", &**id));
        }
        line.0.extend_from_slice(b"}\n");
        self.0.add(&line.0, is_request);
    }
}

struct Line(Vec<u8>);

impl Line {
    /// Appends a field. Its name is a literal in our source, so it needs no escaping.
    fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) {
        for part in [",\"", name, "\":"] {
            self.0.extend_from_slice(part.as_bytes());
        }
        let _ = serde_json::to_writer(&mut self.0, value);
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.field(field.name(), &format_args!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.field(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.field(field.name(), &value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.field(field.name(), &value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.field(field.name(), &value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.field(field.name(), &value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn lines_are_json_in_order_and_only_a_request_s_own_waits() {
        let lines = Arc::new(Lines::new(Vec::new()));
        let _current = tracing_subscriber::registry().with(Json(lines.clone())).set_default();
        tracing::info!(target: REQUESTS, user = "a\"\n", code = 200, "request");
        assert!(lines.backlog.lock().out.is_empty());
        AUDIT_ID.sync_scope("id".into(), || tracing::warn!(error = %"b\n", "trouble"));

        let written = String::from_utf8(lines.backlog.lock().out.clone()).unwrap();
        let read = written.lines().map(|line| {
            let mut entry: Value = serde_json::from_str(line).unwrap();
            let time = entry.as_object_mut().unwrap().remove("timestamp").unwrap();
            time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
            entry
        });
        assert_eq!(
            Vec::from_iter(read),
            [
                json!({"level": "INFO", "message": "request", "user": "a\"\n", "code": 200}),
                json!({"level": "WARN", "message": "trouble", "error": "b\n", "audit_id": "id"}),
            ]
        );
    }
}
