//! How many requests may be in progress, and for how long.

use std::sync::Arc;
use std::time::Duration;

use prometheus::{IntGauge, IntGaugeVec, Opts};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::machinery::duration;
use crate::machinery::status::ApiError;
use crate::machinery::user::{MASTERS, User};
use crate::rest::request::{RequestInfo, Verb};

const MAX_READS: usize = 400;
const MAX_WRITES: usize = 200;
const MAX_WATCHES: usize = 20_000;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const WRITE_TIMEOUT: Duration = Duration::from_secs(34);

pub struct Limits {
    reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
    watches: Arc<Semaphore>,
    reads_in_flight: IntGauge,
    writes_in_flight: IntGauge,
}

/// A request's place among those in progress.
pub struct Seat {
    _permit: Option<OwnedSemaphorePermit>,
    _counted: Option<Counted>,
}

/// Adds one to a gauge for as long as it lives.
pub struct Counted(IntGauge);

impl Counted {
    pub fn new(gauge: IntGauge) -> Self {
        gauge.inc();
        Counted(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Limits {
    pub fn new(metrics: &prometheus::Registry) -> Result<Self, prometheus::Error> {
        let options = Opts::new("apiserver_current_inflight_requests", "Requests in progress, watches aside.");
        let in_flight = IntGaugeVec::new(options, &["request_kind"])?;
        metrics.register(Box::new(in_flight.clone()))?;
        Ok(Limits {
            reads: Arc::new(Semaphore::new(MAX_READS)),
            writes: Arc::new(Semaphore::new(MAX_WRITES)),
            watches: Arc::new(Semaphore::new(MAX_WATCHES)),
            reads_in_flight: in_flight.get_metric_with_label_values(&["readOnly"])?,
            writes_in_flight: in_flight.get_metric_with_label_values(&["mutating"])?,
        })
    }

    /// `system:masters` is always seated, which keeps the aggregator's probe alive under load.
    pub fn seat(&self, user: &User, verb: Option<Verb>) -> Result<Seat, ApiError> {
        let (seats, gauge) = match verb {
            Some(Verb::Watch) => (&self.watches, None),
            Some(verb) if !verb.is_read() => (&self.writes, Some(&self.writes_in_flight)),
            _ => (&self.reads, Some(&self.reads_in_flight)),
        };
        let permit = seats.clone().try_acquire_owned().ok();
        if permit.is_none() && !user.is_in(MASTERS) {
            return Err(ApiError::too_many_requests("Too many requests, please try again later."));
        }
        Ok(Seat { _permit: permit, _counted: gauge.cloned().map(Counted::new) })
    }
}

/// How long a request has until its reply begins. `?timeout=` can only shorten it.
pub fn deadline(info: &RequestInfo) -> Result<Duration, ApiError> {
    let longest = match info.verb() {
        Some(Verb::Create | Verb::Update | Verb::Patch | Verb::Delete) => WRITE_TIMEOUT,
        _ => REQUEST_TIMEOUT,
    };
    let asked = match info.query.text("timeout") {
        "" => Duration::ZERO,
        text => duration::parse(text)
            .map_err(|why| ApiError::bad_request(format!("invalid timeout specified in the request URL: {why}")))?,
    };
    Ok(if asked.is_zero() { longest } else { asked.min(longest) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_class_refuses_all_but_masters_and_leaves_the_others_alone() {
        let limits = Limits::new(&prometheus::Registry::new()).unwrap();
        let (user, master) = (User::anonymous(), User { groups: vec![MASTERS.into()], ..User::default() });
        let mut held: Vec<Seat> = (0..200).map(|_| limits.seat(&user, Some(Verb::Create)).unwrap()).collect();
        let refusal = limits.seat(&user, Some(Verb::Patch)).err().unwrap();
        assert_eq!((refusal.code.as_u16(), refusal.details.unwrap().retry_after_seconds), (429, Some(1)));
        assert!(limits.seat(&master, Some(Verb::Patch)).is_ok());
        assert!(limits.seat(&user, Some(Verb::Get)).is_ok());
        held.pop();
        assert!(limits.seat(&user, Some(Verb::Patch)).is_ok());
    }
}
