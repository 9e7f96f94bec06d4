//! Leader election on a Lease. As in client-go, only this replica's own clock says when one has run out.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use machinery::uid::random_uuid;
use tokio::time::{Instant, sleep, timeout, timeout_at};

const NAME: &str = "oam-controller";
/// Under a very short Lease, cutting a try short would do more harm than waiting for it.
const SHORTEST_TRY: Duration = Duration::from_secs(2);

pub struct Election {
    leases: Api<Lease>,
    identity: String,
    duration: Duration,
    /// The Lease's resourceVersion, and when it was first seen.
    seen: Option<(Option<String>, Instant)>,
    /// When the last renewal that succeeded began.
    renewed: Instant,
}

impl Election {
    pub fn new(client: kube::Client, namespace: &str, duration: Duration) -> Self {
        let identity = format!("{}_{}", std::env::var("HOSTNAME").unwrap_or_default(), random_uuid());
        Election { leases: Api::namespaced(client, namespace), identity, duration, seen: None, renewed: Instant::now() }
    }

    fn pause(&self) -> Duration {
        self.duration / 8
    }

    /// `on_standby` is called whenever another replica is found to lead.
    pub async fn win(&mut self, on_standby: impl Fn()) {
        loop {
            match timeout(self.duration / 2, self.claim()).await {
                Ok(Ok(true)) => return,
                Ok(Ok(false)) => on_standby(),
                Ok(Err(error)) => tracing::warn!(%error, "cannot use the Lease {NAME}"),
                Err(_) => tracing::warn!("the cluster did not answer about the Lease {NAME}"),
            }
            sleep(self.pause()).await;
        }
    }

    /// Returns well before another replica may take over.
    pub async fn keep(&mut self) {
        let mut pause = self.pause();
        loop {
            sleep(pause).await;
            let deadline = self.renewed + self.duration * 2 / 3;
            if Instant::now() >= deadline {
                return;
            }
            // A try on a silent connection must leave time for another, which gets a new connection.
            let try_deadline = deadline.min(Instant::now() + SHORTEST_TRY.max(self.duration / 3));
            pause = match timeout_at(try_deadline, self.claim()).await {
                Ok(Ok(false)) => return,
                Ok(Ok(true) | Err(_)) => self.pause(),
                Err(_) => Duration::ZERO,
            };
        }
    }

    /// Saves the next leader the wait.
    pub async fn resign(self) {
        let _ = timeout(self.duration / 2, async {
            let mut lease = self.leases.get(NAME).await?;
            lease.spec.get_or_insert_default().holder_identity.take_if(|holder| *holder == self.identity);
            self.leases.replace(NAME, &PostParams::default(), &lease).await
        })
        .await;
    }

    async fn claim(&mut self) -> Result<bool, kube::Error> {
        let (began, now) = (Instant::now(), MicroTime(jiff::Timestamp::now()));
        let held = self.leases.get_opt(NAME).await?;
        let version = held.as_ref().and_then(|lease| lease.metadata.resource_version.clone());
        self.seen.take_if(|(earlier, _)| *earlier != version);
        let (_, unchanged_since) = self.seen.get_or_insert_with(|| (version, Instant::now()));
        let spec = held.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let (is_ours, term) = (holder == self.identity, spec.lease_duration_seconds.unwrap_or(0).unsigned_abs());
        if !is_ours && !holder.is_empty() && unchanged_since.elapsed() < Duration::from_secs(term.into()) {
            return Ok(false);
        }
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.duration.as_secs_f64().ceil() as i32),
            acquire_time: spec.acquire_time.filter(|_| is_ours).or(Some(now.clone())),
            renew_time: Some(now),
            lease_transitions: Some(spec.lease_transitions.map_or(0, |count| count.saturating_add((!is_ours).into()))),
            ..LeaseSpec::default()
        });
        let metadata = ObjectMeta { name: Some(NAME.to_owned()), ..ObjectMeta::default() };
        match held {
            Some(lease) => self.leases.replace(NAME, &PostParams::default(), &Lease { spec, ..lease }).await?,
            None => self.leases.create(&PostParams::default(), &Lease { metadata, spec }).await?,
        };
        self.renewed = began;
        Ok(true)
    }
}
