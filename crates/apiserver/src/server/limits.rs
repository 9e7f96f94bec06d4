//! How many requests may be in progress, and for how long.

use std::sync::Arc;
use std::time::Duration;

use machinery::duration;
use machinery::status::ApiError;
use machinery::user::{MASTERS, User};
use prometheus::{IntGauge, IntGaugeVec, Opts};

use crate::fairness::{Account, Accounts, Holding, Pool};
use crate::rest::request::{RequestInfo, Verb};

/// A watch takes one more seat for each of these, since it keeps its URL and tries its selectors on each change.
const URL_BYTES_PER_SEAT: usize = 512;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const WRITE_TIMEOUT: Duration = Duration::from_secs(34);

pub struct Limits {
    pub accounts: Accounts,
    reads_in_flight: IntGauge,
    writes_in_flight: IntGauge,
}

/// A request's place among those in progress.
pub struct Seat {
    _holding: Holding,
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
            accounts: Accounts::default(),
            reads_in_flight: in_flight.get_metric_with_label_values(&["readOnly"])?,
            writes_in_flight: in_flight.get_metric_with_label_values(&["mutating"])?,
        })
    }

    /// A watch needs one of these too, until its reply begins.
    pub fn seat(&self, user: &User, account: &Arc<Account>, verb: Option<Verb>) -> Result<Seat, ApiError> {
        let (pool, gauge) = match verb {
            Some(Verb::Watch) => (Pool::Reads, None),
            Some(verb) if !verb.is_read() => (Pool::Writes, Some(&self.writes_in_flight)),
            _ => (Pool::Reads, Some(&self.reads_in_flight)),
        };
        check_unsent(user, account)?;
        Ok(Seat { _holding: take(user, account, pool, 1)?, _counted: gauge.cloned().map(Counted::new) })
    }
}

pub fn watch_seat(user: &User, account: &Arc<Account>, uri: &http::Uri) -> Result<Seat, ApiError> {
    let seats = 1 + uri.path_and_query().map_or(0, |url| url.as_str().len()) / URL_BYTES_PER_SEAT;
    Ok(Seat { _holding: take(user, account, Pool::Watches, seats)?, _counted: None })
}

/// `system:masters` is always seated, which keeps the aggregator's probe alive under load. It takes nobody's seat.
fn take(user: &User, account: &Arc<Account>, pool: Pool, seats: usize) -> Result<Holding, ApiError> {
    if user.is_in(MASTERS) { Ok(account.overdraw(pool, 0)) } else { account.take(pool, seats) }
}

pub fn check_unsent(user: &User, account: &Account) -> Result<(), ApiError> {
    if account.may_overdraw(Pool::Unsent) || user.is_in(MASTERS) { Ok(()) } else { Err(Pool::Unsent.refusal()) }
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
    fn a_user_past_its_share_is_refused_unless_it_is_a_master() {
        let limits = Limits::new(&prometheus::Registry::new()).unwrap();
        let (user, master) = (User::anonymous(), User { groups: vec![MASTERS.into()], ..User::default() });
        let account = limits.accounts.of("");
        let seat = |user, verb| limits.seat(user, &account, Some(verb));
        let mut held: Vec<Seat> = (0..100).map(|_| seat(&user, Verb::Create).unwrap()).collect();
        let refusal = seat(&user, Verb::Patch).err().unwrap();
        assert_eq!((refusal.code.as_u16(), refusal.details.unwrap().retry_after_seconds), (429, Some(1)));
        assert!(seat(&master, Verb::Patch).is_ok());
        assert!(seat(&user, Verb::Get).is_ok());
        held.pop();
        assert!(seat(&user, Verb::Patch).is_ok());
    }
}
