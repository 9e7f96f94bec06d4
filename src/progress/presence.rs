//! Whether a controller is there, going by the renewals of its Lease.

use std::time::Duration;

use cluster::Mirror;
use controller::LEASE_NAME;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::Api;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

/// The controller is gone after this many of its Lease's durations without a renewal. One passes before a standby may
/// take over, and the rest leave time for a new pod to start.
const DURATIONS_OF_GRACE: u32 = 4;
const MAX_LEASE_SECONDS: i32 = 3600;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// While the controller is gone, the Lease is read this often, in case the watch has fallen silent.
const RECHECK_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Alive,
    Gone,
    /// The Lease cannot be read.
    Unknown,
}

/// What the Lease has shown so far.
#[derive(Default)]
struct Renewals {
    has_read: bool,
    latest: Option<Timestamp>,
    grace: Duration,
    /// This is `None` once the controller has been found gone.
    alive_until: Option<Instant>,
    /// Whether the last read has failed.
    is_cut_off: bool,
}

impl Renewals {
    /// Takes note of the Lease. A released or deleted one ends nothing early, since a restart releases it too.
    fn observe(&mut self, lease: Option<&LeaseSpec>) {
        let is_first = !std::mem::replace(&mut self.has_read, true);
        let Some((lease, renewed)) = lease.and_then(|lease| Some((lease, lease.renew_time.as_ref()?.0))) else {
            return;
        };
        if self.latest.replace(renewed) == Some(renewed) {
            return;
        }
        let seconds = lease.lease_duration_seconds.unwrap_or(0).clamp(1, MAX_LEASE_SECONDS).unsigned_abs();
        self.grace = Duration::from_secs(seconds.into()) * DURATIONS_OF_GRACE;
        // The controller's clock is believed only for a renewal that this server has not seen happen.
        let age = Duration::try_from(Timestamp::now().duration_since(renewed)).ok().filter(|_| is_first);
        self.alive_until = Some(Instant::now() + self.grace.saturating_sub(age.unwrap_or_default()));
    }

    fn is_alive(&self) -> bool {
        self.alive_until.is_some_and(|until| Instant::now() < until)
    }

    /// Judges by a direct read of the Lease. Only that can show the controller gone, as a watch may just be silent.
    fn judge<E>(&mut self, read: Result<Option<LeaseSpec>, E>) -> Presence {
        let was_cut_off = std::mem::replace(&mut self.is_cut_off, read.is_err());
        let Ok(lease) = read else { return Presence::Unknown };
        // While the cluster did not answer, the controller could not renew either.
        if was_cut_off && self.alive_until.is_some() {
            self.alive_until = Some(Instant::now() + self.grace);
        }
        self.observe(lease.as_ref());
        if self.is_alive() {
            return Presence::Alive;
        }
        self.alive_until = None;
        Presence::Gone
    }
}

/// Keeps `presence` up to date until `stop` is cancelled.
pub async fn follow(
    client: kube::Client,
    namespace: String,
    presence: watch::Sender<Option<Presence>>,
    stop: CancellationToken,
) {
    let key = format!("{namespace}/{LEASE_NAME}");
    let leases: Api<Lease> = Api::namespaced(client.clone(), &namespace);
    // The mirror logs why the Lease cannot be read.
    let mut mirror =
        Mirror::start(Api::namespaced(client, &namespace), Some(LEASE_NAME), |lease: Lease| lease.spec, stop);
    let publish = |now: Presence| {
        if presence.send_replace(Some(now)).is_some_and(|before| before != now) {
            tracing::info!(presence = ?now, "the controller's presence has changed");
        }
    };
    let mut renewals = Renewals::default();
    let mut next_read = Instant::now();
    loop {
        let found = tokio::select! {
            true = mirror.changed() => {
                renewals.observe(mirror.get(&key).as_deref());
                if !renewals.is_alive() {
                    continue;
                }
                Presence::Alive
            }
            () = sleep_until(next_read) => {
                let answer = timeout(REQUEST_TIMEOUT, leases.get_opt(LEASE_NAME)).await.ok().and_then(Result::ok);
                renewals.judge(answer.map(|lease| lease?.spec).ok_or(()))
            }
        };
        publish(found);
        next_read = match (found, renewals.alive_until) {
            (Presence::Alive, Some(until)) => until,
            (Presence::Unknown, _) => Instant::now() + RETRY_INTERVAL,
            _ => Instant::now() + RECHECK_INTERVAL,
        };
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
    use tokio::time::advance;

    use super::*;

    type Read = Result<Option<LeaseSpec>, ()>;

    fn renewed(seconds_ago: i64) -> Read {
        let renew_time = Some(MicroTime(Timestamp::now() - SignedDuration::from_secs(seconds_ago)));
        Ok(Some(LeaseSpec { renew_time, lease_duration_seconds: Some(15), ..LeaseSpec::default() }))
    }

    async fn after(seconds: u64, renewals: &mut Renewals, read: &Read) -> Presence {
        advance(Duration::from_secs(seconds)).await;
        renewals.judge(read.clone())
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_first_read_goes_by_the_controllers_clock() {
        assert_eq!(Renewals::default().judge(renewed(50)), Presence::Alive);
        let mut renewals = Renewals::default();
        assert_eq!(renewals.judge(renewed(3600)), Presence::Gone);
        assert_eq!(renewals.judge(renewed(3598)), Presence::Alive);
    }

    #[tokio::test(start_paused = true)]
    async fn a_gap_is_not_the_end_until_the_grace_is_over() {
        for last in [renewed(-3600), renewed(0)] {
            let mut renewals = Renewals::default();
            assert_eq!(after(0, &mut renewals, &Ok(None)).await, Presence::Gone);
            assert_eq!(after(0, &mut renewals, &last).await, Presence::Alive);
            assert_eq!(after(59, &mut renewals, &Ok(None)).await, Presence::Alive);
            assert_eq!(after(1, &mut renewals, &last).await, Presence::Gone);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_of_the_cluster_neither_counts_against_the_controller_nor_revives_it() {
        let last = renewed(0);
        let mut renewals = Renewals::default();
        for (seconds, read, expected) in [
            (0, &last, Presence::Alive),
            (60, &Err(()), Presence::Unknown),
            (600, &last, Presence::Alive),
            (60, &last, Presence::Gone),
            (60, &Err(()), Presence::Unknown),
            (10, &last, Presence::Gone),
        ] {
            assert_eq!(after(seconds, &mut renewals, read).await, expected);
        }
    }
}
