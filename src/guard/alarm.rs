//! A reason for answering 503, shown alike to clients, in the log and in a metric.

use std::time::Duration;

use parking_lot::RwLock;
use prometheus::{IntGaugeVec, Opts};
use tokio::time::Instant;

/// The log repeats the message this often, since it is soon lost among the lines for refused requests.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

pub struct Alarm {
    gauge: IntGaugeVec,
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    message: Option<String>,
    logged_at: Option<Instant>,
}

impl Alarm {
    pub fn new(metric: &str, help: &str, metrics: &prometheus::Registry) -> prometheus::Result<Self> {
        let gauge = IntGaugeVec::new(Opts::new(metric, help), &["reason", "token"])?;
        metrics.register(Box::new(gauge.clone()))?;
        Ok(Alarm { gauge, state: RwLock::default() })
    }

    /// Sets the reason for answering 503. The metric carries the token, so that an alert can show the whole command
    /// that accepts the loss.
    pub fn raise(&self, reason: &str, token: &str, message: String) {
        let mut state = self.state.write();
        let is_new = state.message.as_ref() != Some(&message);
        if is_new {
            self.gauge.reset();
            self.gauge.with_label_values(&[reason, token]).set(1);
        }
        if is_new || state.logged_at.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            tracing::error!("answering 503: {message}");
            state.logged_at = Some(Instant::now());
        }
        state.message = Some(message);
    }

    pub fn clear(&self) {
        if self.state.write().message.take().is_some() {
            self.gauge.reset();
            tracing::info!("the reason for answering 503 is gone");
        }
    }

    pub fn message(&self) -> Option<String> {
        self.state.read().message.clone()
    }

    pub fn was_ever_raised(&self) -> bool {
        self.state.read().logged_at.is_some()
    }
}
