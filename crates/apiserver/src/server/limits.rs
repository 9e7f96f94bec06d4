//! How many requests may be in progress, and for how long.

use std::sync::Arc;
use std::time::Duration;

use machinery::duration;
use machinery::status::ApiError;
use machinery::user::{MASTERS, User};
use prometheus::{IntGauge, IntGaugeVec, Opts};

use crate::fairness::{Account, Accounts, Pool, Reservation};
use crate::rest::request::{RequestInfo, Verb};

/// A watch counts once more for each this many bytes of its URL, because it keeps the URL and tries its selectors on
/// every change.
const URL_BYTES_PER_PERMIT: usize = 512;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const WRITE_TIMEOUT: Duration = Duration::from_secs(34);

pub struct Limits {
    pub accounts: Accounts,
    reads_in_flight: IntGauge,
    writes_in_flight: IntGauge,
}

/// Counts a request among those in progress, until it is dropped.
pub struct InflightPermit {
    _reservation: Reservation,
    _gauge: Option<GaugeGuard>,
}

/// Adds one to a gauge for as long as it lives.
pub struct GaugeGuard(IntGauge);

impl GaugeGuard {
    pub fn new(gauge: IntGauge) -> Self {
        gauge.inc();
        GaugeGuard(gauge)
    }
}

impl Drop for GaugeGuard {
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

    /// Fails with a 429 if the user has too many requests in progress. A watch also holds this permit, until its
    /// reply begins.
    pub fn acquire(&self, user: &User, account: &Arc<Account>, verb: Option<Verb>) -> Result<InflightPermit, ApiError> {
        let (pool, gauge) = match verb {
            Some(Verb::Watch) => (Pool::Reads, None),
            Some(verb) if !verb.is_read() => (Pool::Writes, Some(&self.writes_in_flight)),
            _ => (Pool::Reads, Some(&self.reads_in_flight)),
        };
        check_unsent(user, account)?;
        Ok(InflightPermit { _reservation: take(user, account, pool, 1)?, _gauge: gauge.cloned().map(GaugeGuard::new) })
    }
}

pub fn acquire_watch(user: &User, account: &Arc<Account>, uri: &http::Uri) -> Result<InflightPermit, ApiError> {
    let permits = 1 + uri.path_and_query().map_or(0, |url| url.as_str().len()) / URL_BYTES_PER_PERMIT;
    Ok(InflightPermit { _reservation: take(user, account, Pool::Watches, permits)?, _gauge: None })
}

/// `system:masters` is never limited and never counted, which keeps the aggregator's probe alive under load.
fn take(user: &User, account: &Arc<Account>, pool: Pool, permits: usize) -> Result<Reservation, ApiError> {
    if user.is_in(MASTERS) { Ok(account.force_reserve(pool, 0)) } else { account.take(pool, permits) }
}

pub fn check_unsent(user: &User, account: &Account) -> Result<(), ApiError> {
    if account.has_room(Pool::Unsent) || user.is_in(MASTERS) { Ok(()) } else { Err(Pool::Unsent.refusal()) }
}

/// Returns how long a request has until its reply begins. `?timeout=` can only shorten it.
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
        let user = User::anonymous();
        let master = User { groups: vec![MASTERS.into()], ..User::default() };
        let account = limits.accounts.of("");
        let acquire = |user, verb| limits.acquire(user, &account, Some(verb));
        let mut held: Vec<InflightPermit> = (0..100).map(|_| acquire(&user, Verb::Create).unwrap()).collect();
        let refusal = acquire(&user, Verb::Patch).err().unwrap();
        assert_eq!((refusal.code.as_u16(), refusal.details.unwrap().retry_after_seconds), (429, Some(1)));
        assert!(acquire(&master, Verb::Patch).is_ok());
        assert!(acquire(&user, Verb::Get).is_ok());
        held.pop();
        assert!(acquire(&user, Verb::Patch).is_ok());
    }
}
