//! Keeps the server from reporting objects as missing when the cluster knows that they exist.
//!
//! The garbage collector deletes every dependent of an owner that answers 404 or is missing from a list.
//! So the server answers 503 while its store lacks what it once had ([`store`]), and for a resource whose
//! objects may be in a CRD that the server hides ([`hidden_crds`]). What it has to remember for that is in
//! a ConfigMap ([`record`]), because the store cannot vouch for itself. Only the APIServices bring requests to the
//! server, so it keeps them from being deleted while that would do harm ([`outage`], [`uninstall_policy`]).

mod alarm;
mod earlier_release;
mod hidden_crds;
mod loss;
mod outage;
mod record;
mod store;
mod uninstall_policy;

use std::sync::Arc;

use apiserver::storage::{self, Gate, Store};
use apiserver::{RequestGuard, Target};
use async_trait::async_trait;
use machinery::resource::Resource;
use machinery::status::ApiError;
use oam::GROUP;
use tokio::sync::watch;

use self::hidden_crds::HiddenCrds;
use self::outage::OutageMarks;
pub use self::outage::mark_patch;
use self::record::RecordClient;
use self::store::StoreGuard;

#[derive(Clone)]
pub struct Guard {
    client: kube::Client,
    store: Arc<StoreGuard>,
    hidden_crds: Arc<HiddenCrds>,
    outage_marks: Arc<OutageMarks>,
}

impl Guard {
    pub fn new(
        client: kube::Client,
        record_name: &str,
        resources: &'static [Resource],
        metrics: &prometheus::Registry,
    ) -> prometheus::Result<Self> {
        let record = Arc::new(RecordClient::new(client.clone(), record_name, metrics)?);
        let outage_marks = Arc::new(OutageMarks::new(client.clone(), record.clone()));
        let hidden_crds = Arc::new(HiddenCrds::new(client.clone(), record.clone(), resources, metrics)?);
        let store = Arc::new(StoreGuard::new(record, hidden_crds.clone(), metrics)?);
        Ok(Guard { client, store, hidden_crds, outage_marks })
    }

    /// The gate to install on the store that is to be guarded.
    pub fn gate(&self) -> Arc<dyn Gate> {
        self.store.clone()
    }

    /// Keeps the record, the marks of an outage and their policy current. Never returns.
    pub async fn run(self, store: Store) {
        let keep_record = async {
            store.loaded().await;
            tokio::join!(self.store.keep_recording(&store), self.hidden_crds.keep_checking());
        };
        let keep_policy =
            uninstall_policy::keep_applied(self.outage_marks.has_objects(), || uninstall_policy::apply(&self.client));
        tokio::join!(keep_record, self.outage_marks.keep_current(&store), keep_policy);
    }

    /// Records the last writes before the server exits.
    pub async fn finish(&self, store: &Store) {
        self.store.record_last_writes(store).await;
    }

    /// The identity of the store that is served. It changes when another takes that store's place.
    pub fn served_store(&self) -> watch::Receiver<Option<String>> {
        self.store.served_id.subscribe()
    }
}

#[async_trait]
impl RequestGuard for Guard {
    async fn check(&self, target: &Target) -> Result<(), ApiError> {
        if let Some(message) = self.store.alarm.message() {
            return Err(ApiError::unavailable(message));
        }
        if target.group != GROUP {
            return Ok(());
        }
        // Which CRDs are hidden depends on what the store turns out to be.
        if self.store.served_id.borrow().is_none() {
            return Err(storage::Error::NotLoaded.into());
        }
        self.hidden_crds.check(&target.version, &target.resource).await
    }

    fn is_refusing(&self) -> bool {
        self.store.alarm.message().is_some() || self.hidden_crds.alarm.message().is_some()
    }

    fn has_refused_store(&self) -> bool {
        self.store.alarm.was_ever_raised()
    }
}

/// Hashes a list of facts into a token that is short enough for an operator to type.
fn token<'a>(facts: impl IntoIterator<Item = &'a str>) -> String {
    let mut digest = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    for fact in facts {
        digest.update(fact.as_bytes());
        digest.update(b"\n");
    }
    digest.finish().as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
