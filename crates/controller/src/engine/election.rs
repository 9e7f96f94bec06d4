//! Leader election on a Lease. As in client-go, only this replica's own clock says when a Lease has run out.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use machinery::uid::random_uuid;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::client::{Api, Kind, RequestError};

/// The name of the Lease. The server follows it too, to know whether a controller is there to be waited for.
pub const LEASE_NAME: &str = "oam-controller";
/// Under a very short Lease, cutting a try short would do more harm than waiting for it.
const MIN_TRY_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
enum LeaseError {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("the Lease is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
}

enum Holder {
    ThisReplica,
    AnotherReplica,
}

pub struct Election {
    api: Api,
    namespace: String,
    identity: String,
    lease_duration: Duration,
    /// The resource version of the Lease when it was last read.
    seen_version: Option<String>,
    /// The time at which that version was first seen.
    unchanged_since: Instant,
    /// The time at which the last successful renewal began.
    renewed: Instant,
}

impl Election {
    pub fn new(api: Api, namespace: String, lease_duration: Duration) -> Self {
        let identity = format!("{}_{}", std::env::var("HOSTNAME").unwrap_or_default(), random_uuid());
        let now = Instant::now();
        Election { api, namespace, identity, lease_duration, seen_version: None, unchanged_since: now, renewed: now }
    }

    fn retry_period(&self) -> Duration {
        self.lease_duration / 8
    }

    /// Returns once this replica leads. `on_standby` is called whenever another replica is found to lead.
    pub async fn acquire(&mut self, on_standby: impl Fn()) {
        loop {
            match timeout(self.lease_duration / 2, self.try_acquire_or_renew()).await {
                Ok(Ok(Holder::ThisReplica)) => return,
                Ok(Ok(Holder::AnotherReplica)) => on_standby(),
                Ok(Err(error)) => tracing::warn!(%error, "cannot use the Lease {LEASE_NAME}"),
                Err(_) => tracing::warn!("the cluster did not answer about the Lease {LEASE_NAME}"),
            }
            sleep(self.retry_period()).await;
        }
    }

    /// Renews the Lease for as long as that works. Returns well before another replica may take over.
    pub async fn renew_until_lost(&mut self) {
        let mut pause = self.retry_period();
        loop {
            sleep(pause).await;
            let deadline = self.renewed + self.lease_duration * 2 / 3;
            if Instant::now() >= deadline {
                return;
            }
            // A try on a silent connection must leave time for another, which gets a new connection.
            let try_deadline = deadline.min(Instant::now() + MIN_TRY_TIMEOUT.max(self.lease_duration / 3));
            pause = match timeout_at(try_deadline, self.try_acquire_or_renew()).await {
                Ok(Ok(Holder::AnotherReplica)) => return,
                Ok(Ok(Holder::ThisReplica) | Err(_)) => self.retry_period(),
                Err(_) => Duration::ZERO,
            };
        }
    }

    /// Gives the Lease up, which saves the next leader the wait. A failure costs only that wait.
    pub async fn release(self) {
        let _ = timeout(self.lease_duration / 2, self.clear_holder()).await;
    }

    /// Renews the Lease without holding it, for a controller that takes part in no election. It never returns.
    pub async fn show_presence(self) {
        let mut has_warned = false;
        loop {
            let renewed = timeout(self.lease_duration, self.renew_without_holder()).await;
            if let Ok(Err(error)) = renewed
                && !std::mem::replace(&mut has_warned, true)
            {
                tracing::warn!(%error, "cannot renew the Lease {LEASE_NAME}, by which the server knows of us");
            }
            sleep(self.lease_duration).await;
        }
    }

    async fn renew_without_holder(&self) -> Result<(), LeaseError> {
        let stored = self.read().await?;
        let spec = stored.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        // A recent renewal shows as much as another would, and may be that of a leader who must not be deposed.
        let age = spec.renew_time.as_ref().map(|renewed| jiff::Timestamp::now().duration_since(renewed.0));
        if age.is_some_and(|age| age.unsigned_abs() < self.lease_duration / 2) {
            return Ok(());
        }
        self.write(stored, LeaseSpec { holder_identity: None, ..self.claimed(spec) }).await
    }

    async fn clear_holder(&self) -> Result<(), LeaseError> {
        let Some(mut lease) = self.read().await? else { return Ok(()) };
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() == Some(&self.identity) {
            spec.holder_identity = None;
            self.api.replace(&Kind::LEASE, &serde_json::to_value(lease)?).await?;
        }
        Ok(())
    }

    async fn read(&self) -> Result<Option<Lease>, LeaseError> {
        let stored = self.api.find(&Kind::LEASE, &self.namespace, LEASE_NAME).await?;
        Ok(stored.map(serde_json::from_value).transpose()?)
    }

    async fn try_acquire_or_renew(&mut self) -> Result<Holder, LeaseError> {
        let began = Instant::now();
        let stored = self.read().await?;
        let version = stored.as_ref().and_then(|lease| lease.metadata.resource_version.clone());
        if version != self.seen_version {
            self.seen_version = version;
            self.unchanged_since = Instant::now();
        }
        let spec = stored.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        if self.is_held_by_another(&spec) {
            return Ok(Holder::AnotherReplica);
        }
        self.write(stored, self.claimed(spec)).await?;
        self.renewed = began;
        Ok(Holder::ThisReplica)
    }

    async fn write(&self, stored: Option<Lease>, spec: LeaseSpec) -> Result<(), LeaseError> {
        let spec = Some(spec);
        match stored {
            Some(lease) => self.api.replace(&Kind::LEASE, &serde_json::to_value(Lease { spec, ..lease })?).await?,
            None => {
                let name = Some(LEASE_NAME.to_owned());
                let metadata = ObjectMeta { name, namespace: Some(self.namespace.clone()), ..ObjectMeta::default() };
                self.api.create(&Kind::LEASE, &serde_json::to_value(Lease { metadata, spec })?).await?
            }
        };
        Ok(())
    }

    fn is_held_by_another(&self, spec: &LeaseSpec) -> bool {
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let duration = Duration::from_secs(spec.lease_duration_seconds.unwrap_or(0).unsigned_abs().into());
        !holder.is_empty() && holder != self.identity && self.unchanged_since.elapsed() < duration
    }

    /// Returns the spec with which this replica takes or renews the Lease.
    fn claimed(&self, old: LeaseSpec) -> LeaseSpec {
        let now = MicroTime(jiff::Timestamp::now());
        let is_renewal = old.holder_identity.as_ref() == Some(&self.identity);
        let acquire_time = old.acquire_time.filter(|_| is_renewal).unwrap_or_else(|| now.clone());
        let transitions = old.lease_transitions.map_or(0, |count| count.saturating_add((!is_renewal).into()));
        LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.lease_duration.as_secs_f64().ceil() as i32),
            acquire_time: Some(acquire_time),
            renew_time: Some(now),
            lease_transitions: Some(transitions),
            ..LeaseSpec::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::client::fake::{FakeCluster, Fault, refusal};

    const DURATION: Duration = Duration::from_secs(16);
    const HOUR: Duration = Duration::from_secs(3600);

    fn candidate(cluster: &Arc<FakeCluster>) -> Election {
        Election::new(Api::new(cluster.clone()), FakeCluster::NAMESPACE.to_owned(), DURATION)
    }

    async fn leader(cluster: &Arc<FakeCluster>) -> Election {
        let mut leader = candidate(cluster);
        leader.acquire(|| ()).await;
        leader
    }

    async fn time_of(work: impl Future) -> Duration {
        let began = Instant::now();
        work.await;
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_standby_waits_for_as_long_as_the_leader_renews() {
        let cluster = FakeCluster::new();
        let mut leader = leader(&cluster).await;
        let mut standby = candidate(&cluster);
        let has_stood_by = Cell::new(false);
        tokio::select! {
            () = leader.renew_until_lost() => panic!("the leader has lost the Lease"),
            () = standby.acquire(|| has_stood_by.set(true)) => panic!("two replicas lead"),
            () = sleep(HOUR) => assert!(has_stood_by.get()),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_one_of_two_that_start_together_leads() {
        let cluster = FakeCluster::new();
        let contend = async || timeout(DURATION / 2, candidate(&cluster).acquire(|| ())).await.is_ok();
        let (first, second) = tokio::join!(contend(), contend());
        assert_ne!(first, second);
    }

    #[tokio::test(start_paused = true)]
    async fn a_dead_leader_is_replaced_after_the_duration_whatever_its_clock_said() {
        for renew_time in ["2001-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"] {
            let cluster = FakeCluster::new();
            leader(&cluster).await;
            cluster.put(&Kind::LEASE, LEASE_NAME, json!({"spec": {"renewTime": renew_time}}));
            assert_eq!(time_of(leader(&cluster)).await, DURATION);
            assert_eq!(cluster.get(&Kind::LEASE, LEASE_NAME).unwrap()["spec"]["leaseTransitions"], 1);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_cannot_renew_stops_before_its_lease_ends() {
        for fault in [(|| Fault::Hang) as fn() -> Fault, || Fault::Refuse(refusal(500))] {
            let cluster = FakeCluster::new();
            let mut leader = leader(&cluster).await;
            cluster.inject(move |_| Some(fault()));
            let lasted = time_of(leader.renew_until_lost()).await;
            assert!((DURATION / 2..=DURATION * 3 / 4).contains(&lasted), "{lasted:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn one_request_without_an_answer_does_not_cost_the_lease() {
        let cluster = FakeCluster::new();
        let mut leader = leader(&cluster).await;
        let mut fault = Some(Fault::Hang);
        cluster.inject(move |_| fault.take());
        assert!(timeout(HOUR, leader.renew_until_lost()).await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_stops_when_it_sees_another_holder_and_leaves_the_lease_to_it() {
        let cluster = FakeCluster::new();
        let mut leader = leader(&cluster).await;
        let taken = cluster.put(&Kind::LEASE, LEASE_NAME, json!({"spec": {"holderIdentity": "other"}}));
        assert_eq!(time_of(leader.renew_until_lost()).await, DURATION / 8);
        leader.release().await;
        assert_eq!(cluster.get(&Kind::LEASE, LEASE_NAME), Some(taken));
    }

    #[tokio::test(start_paused = true)]
    async fn showing_presence_neither_holds_the_lease_nor_deposes_a_leader() {
        let cluster = FakeCluster::new();
        let show = async || timeout(DURATION / 2, candidate(&cluster).show_presence()).await.unwrap_err();
        show().await;
        assert!(cluster.get(&Kind::LEASE, LEASE_NAME).unwrap()["spec"]["renewTime"].is_string());
        assert_eq!(time_of(leader(&cluster)).await, Duration::ZERO);
        let held = cluster.get(&Kind::LEASE, LEASE_NAME);
        show().await;
        assert_eq!(cluster.get(&Kind::LEASE, LEASE_NAME), held);
    }

    #[tokio::test(start_paused = true)]
    async fn a_released_lease_is_taken_at_once() {
        let cluster = FakeCluster::new();
        leader(&cluster).await.release().await;
        assert_eq!(time_of(leader(&cluster)).await, Duration::ZERO);
    }
}
