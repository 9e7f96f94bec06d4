//! Compares the store with the cluster's record whenever it is loaded, and keeps that record current.

use std::sync::Arc;
use std::time::Duration;

use apiserver::storage::{Decision, Freshness, Gate, Identity, Inventory, Store};
use async_trait::async_trait;
use jiff::Timestamp;
use machinery::selector::{Filter, LabelSelector};
use machinery::uid::random_uuid;
use oam::GROUP;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::alarm::Alarm;
use super::earlier_release::EarlierRelease;
use super::hidden_crds::HiddenCrds;
use super::loss::{self, Found, Known, Loss, Verdict};
use super::record::{self, Annotation, Record, RecordClient};

/// The least time between two writes of the record by one replica, and so how far the record may lag.
const RECORD_INTERVAL: Duration = Duration::from_secs(2);
/// How often the record is read while the store does not change.
const IDLE_INTERVAL: Duration = Duration::from_secs(10);
/// How often the record is read while the store is refused, or before it has been read once.
const WAITING_INTERVAL: Duration = Duration::from_secs(1);
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const BUILT_IN: &str = "oam.dev/built-in=true";

pub struct StoreGuard {
    record: Arc<RecordClient>,
    hidden_crds: Arc<HiddenCrds>,
    built_ins: Filter,
    started_at: Timestamp,
    state: Mutex<State>,
    pub alarm: Alarm,
    /// The ID of the store that is served. It is `None` until a store is accepted, and empty if the store has no
    /// identity.
    pub served_id: watch::Sender<Option<String>>,
}

#[derive(Default)]
struct State {
    /// The record as it was last read. This copy is used while the cluster cannot be reached.
    record: Option<Record>,
    /// What the cache held when it was emptied. It is kept until it has been added to the record.
    served: Option<Known>,
}

impl State {
    fn known(&self) -> Option<Known> {
        Known::joined(self.record.as_ref().and_then(|record| record.store.as_ref()), self.served.as_ref())
    }
}

/// Tells one state of a store from the next without counting its objects.
#[derive(PartialEq, Eq)]
struct Position {
    identity: Option<Identity>,
    marker_version: u64,
}

impl Position {
    fn of(inventory: &Inventory) -> Self {
        Position { identity: inventory.identity(), marker_version: inventory.marker_version() }
    }
}

impl StoreGuard {
    pub fn new(
        record: Arc<RecordClient>,
        hidden_crds: Arc<HiddenCrds>,
        metrics: &prometheus::Registry,
    ) -> prometheus::Result<Self> {
        let labels = LabelSelector::parse(BUILT_IN).map_err(|error| prometheus::Error::Msg(error.to_string()))?;
        Ok(StoreGuard {
            record,
            hidden_crds,
            built_ins: Filter { labels, ..Filter::default() },
            started_at: Timestamp::now(),
            state: Mutex::default(),
            alarm: Alarm::new("oam_store_loss", "1 while the store lacks objects that the cluster knew.", metrics)?,
            served_id: watch::Sender::new(None),
        })
    }

    fn count(&self, inventory: &Inventory) -> u64 {
        inventory.count_except(&self.built_ins)
    }

    fn describe(&self, inventory: &Inventory, objects: u64) -> Option<Known> {
        let Identity { id, writes } = inventory.identity()?;
        Some(Known { id, writes, objects, deleted_key: inventory.deleted_by_hand(&self.built_ins), replaces: None })
    }

    fn assess(&self, known: &Known, inventory: &Inventory, objects: u64, accepted: Option<&str>) -> Verdict {
        let found = Found {
            identity: inventory.identity(),
            is_importing: inventory.is_importing(),
            objects,
            lacks_deleted_key: known.deleted_key.as_ref().is_some_and(|key| !inventory.contains(key)),
        };
        loss::assess(known, &found, accepted)
    }

    fn earlier_release(&self, inventory: &Inventory) -> EarlierRelease {
        let used = inventory.counts_except(&self.built_ins).filter(|(_, count)| *count > 0);
        let plurals = used.filter_map(|(collection, _)| collection.strip_prefix(GROUP)?.strip_prefix('/'));
        EarlierRelease { used_plurals: plurals.map(str::to_owned).collect(), replaced_at: self.started_at }
    }

    fn refusal(&self, loss: Loss, token: &str) -> String {
        let remedy = match loss {
            Loss::UnfinishedImport => "Let `oam-apiserver import` finish, or run it again",
            _ => {
                "Correct the server's storage flags (`kubectl rollout undo` takes back a change of them), or bring \
                  the data back with `oam-apiserver import`"
            }
        };
        format!(
            "{loss}. Serving it would make the cluster delete whatever the missing objects own, and until it is served \
             no namespace can be deleted. Do not delete the APIServices or reinstall. {remedy}. To accept the loss and \
             those deletions instead, run: {}",
            self.record.accepting_command(record::STORE, token)
        )
    }

    /// Writes the store's progress to the record at intervals. Never returns.
    pub async fn keep_recording(&self, store: &Store) {
        let mut recorded = None;
        let mut checked_at = Instant::now();
        loop {
            let cached = store.inventory(Freshness::Cached).await.map(|inventory| Position::of(&inventory));
            match cached {
                Ok(cached) if recorded.as_ref() == Some(&cached) && checked_at.elapsed() < IDLE_INTERVAL => {}
                Ok(_) => {
                    recorded = self.record_progress(store).await;
                    checked_at = Instant::now();
                }
                Err(_) => recorded = None,
            }
            sleep(RECORD_INTERVAL).await;
        }
    }

    pub async fn record_last_writes(&self, store: &Store) {
        if store.is_loaded() && self.alarm.message().is_none() {
            let _ = timeout(EXIT_TIMEOUT, self.record_progress(store)).await;
        }
    }

    /// Returns the position of the store if the record now has it. Storage and the record's client report
    /// their own failures.
    async fn record_progress(&self, store: &Store) -> Option<Position> {
        let record = self.record.read().await.ok()?;
        let inventory = store.inventory(Freshness::Latest).await.ok()?;
        let known = record.store.clone().unwrap_or_default();
        let objects = self.count(&inventory);
        let verdict = self.assess(&known, &inventory, objects, record.accepted_loss.as_deref());
        if !matches!(verdict, Verdict::Intact | Verdict::Replacement) {
            // Another replica knew more than the record said when this one loaded the store.
            store.reload();
            return None;
        }
        let Some(current) = self.describe(&inventory, objects) else {
            if self.hidden_crds.is_recorded() {
                store.identify(&inventory, random_uuid()).await.ok()?;
            }
            return None;
        };
        let position = Position::of(&inventory);
        drop(inventory);
        let is_same_store = current.id == known.id;
        let replaces = match verdict {
            Verdict::Replacement => Some(known.id),
            _ => known.replaces.filter(|_| is_same_store),
        };
        let next = Known { replaces, ..current };
        // A change between two stores without objects is not recorded. Replicas on different empty stores would
        // otherwise overwrite each other's record for ever.
        let is_unimportant = record.store.is_some() && !is_same_store && next.objects == 0 && next.replaces.is_none();
        let is_current = is_unimportant || record.store.as_ref() == Some(&next);
        // The write removes any token: one that was given after the data came back must not accept the next loss.
        let record = match is_current && record.accepted_loss.is_none() {
            true => record,
            false => self.record.write(&record, record::STORE, &next, Annotation::Remove).await.ok()?,
        };
        self.state.lock().record = Some(record);
        Some(position)
    }

    /// Adds what this replica was serving to the record, so that every replica refuses the same loss.
    async fn share_served(&self, record: Record) -> Record {
        let served = self.state.lock().served.clone();
        let joined = Known::joined(record.store.as_ref(), served.as_ref());
        let shared = match joined.filter(|joined| Some(joined) != record.store.as_ref()) {
            Some(joined) => self.record.write(&record, record::STORE, &joined, Annotation::Keep).await,
            None => Ok(record.clone()),
        };
        match shared {
            Ok(shared) => {
                self.state.lock().served = None;
                shared
            }
            Err(_) => record,
        }
    }
}

#[async_trait]
impl Gate for StoreGuard {
    fn emptied(&self, last: &Inventory) {
        self.state.lock().served = self.describe(last, self.count(last));
    }

    async fn prepare(&self) {
        loop {
            if let Ok(record) = self.record.read().await {
                let record = self.share_served(record).await;
                self.state.lock().record = Some(record);
            }
            if self.state.lock().record.is_some() {
                return;
            }
            sleep(WAITING_INTERVAL).await;
        }
    }

    async fn decide(&self, found: &Inventory) -> Decision {
        let (known, record) = {
            let state = self.state.lock();
            (state.known().unwrap_or_default(), state.record.clone().unwrap_or_default())
        };
        match self.assess(&known, found, self.count(found), record.accepted_loss.as_deref()) {
            Verdict::Lost { loss, token } => {
                if let Some(given) = &record.accepted_loss {
                    tracing::warn!(given, expected = token, "the token that was given does not accept this loss");
                }
                // The command in the message needs a ConfigMap to annotate. A failed create is retried at the next
                // load.
                if !record.exists() {
                    let _ = self.record.create().await;
                }
                self.alarm.raise(loss.reason(), &token, self.refusal(loss, &token));
                Decision::Refuse
            }
            Verdict::Accepted { new_id } => {
                tracing::warn!(lost = known.id, new_id, "an operator has accepted the loss of stored objects");
                Decision::Identify(new_id)
            }
            Verdict::Intact | Verdict::Replacement => {
                let id = found.identity().map(|identity| identity.id);
                let is_upgrade = id.is_none() && !found.is_empty();
                if is_upgrade {
                    self.hidden_crds.check_after_upgrade(&self.earlier_release(found)).await;
                }
                self.alarm.clear();
                let served_id = Some(id.clone().unwrap_or_default());
                self.served_id.send_if_modified(|held| std::mem::replace(held, served_id.clone()) != served_id);
                // A replica that finds an identity exempts no CRD, so it must find the exemptions in the record. Until
                // they are there, the store is served without an identity, and `record_progress` gives it one later.
                let must_wait = is_upgrade && !self.hidden_crds.is_recorded();
                if id.is_some() || must_wait { Decision::Serve } else { Decision::IdentifyIfPossible(random_uuid()) }
            }
        }
    }

    async fn reconsider(&self) {
        loop {
            sleep(WAITING_INTERVAL).await;
            let Ok(now) = self.record.read().await else { continue };
            let state = self.state.lock();
            let is_same = |then: &Record| then.store == now.store && then.accepted_loss == now.accepted_loss;
            if !state.record.as_ref().is_some_and(is_same) {
                return;
            }
        }
    }
}
