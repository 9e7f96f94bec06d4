//! Refuses the resources whose objects may be in a CRD that one of our APIServices hides.
//!
//! Such objects cannot be listed or counted, so what matters is whether the CRD or the APIService came first. A CRD
//! that exists when the server first finds an APIService routing to itself may hold objects. A CRD that is created
//! later has never been reachable, and holds none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use machinery::resource::Resource;
use machinery::status::ApiError;
use oam::GROUP;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::alarm::Alarm;
use super::earlier_release::{EarlierRelease, Hiding};
use super::record::{self, Annotation, RecordClient, RecordError};
use super::token;
use crate::migrate::{self, Aggregation, StayingCrd};

const INTERVAL: Duration = Duration::from_secs(30);
/// The time between checks while a resource is refused, or after a check has failed.
const WAITING_INTERVAL: Duration = Duration::from_secs(3);
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);
/// How often a check is tried when its write of the record conflicts with another replica's.
const MAX_TRIES: usize = 5;

/// The route of each version whose APIService routes to a Service.
pub type Routes = BTreeMap<String, Route>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// The UID of the APIService. If it changes, the CRDs could be reached between the deletion and the creation.
    uid: String,
    /// Our plurals for which a CRD has been looked for.
    checked: BTreeSet<String>,
    /// The UID, by plural, of each CRD that existed before the server served its resource.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    hidden: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
enum CheckError {
    #[error(transparent)]
    Cluster(#[from] migrate::Error),
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error("no answer within {CHECK_TIMEOUT:?}")]
    Timeout,
}

#[derive(Clone, Copy)]
enum Trigger<'a> {
    Routine,
    /// A request has come for a version that was not known to be routed to us.
    Request,
    /// The store was served by a release that kept no record.
    Upgrade(&'a EarlierRelease),
}

pub struct HiddenCrds {
    client: kube::Client,
    record: Arc<RecordClient>,
    /// Our plurals, by version.
    plurals: BTreeMap<&'static str, BTreeSet<String>>,
    routes: RwLock<Routes>,
    /// Whether the record had `routes` at the end of the last check.
    is_recorded: AtomicBool,
    /// This lock lets one check run at a time. It holds the start time of the last check that a request caused, and the
    /// CRDs which that check found.
    last_check: tokio::sync::Mutex<Option<(Instant, Option<Vec<StayingCrd>>)>>,
    pub alarm: Alarm,
}

impl HiddenCrds {
    pub fn new(
        client: kube::Client,
        record: Arc<RecordClient>,
        resources: &[Resource],
        metrics: &prometheus::Registry,
    ) -> prometheus::Result<Self> {
        let mut plurals = BTreeMap::<_, BTreeSet<_>>::new();
        for resource in resources {
            for version in &resource.versions {
                plurals.entry(version.name).or_default().insert(resource.plural.to_owned());
            }
        }
        let alarm = Alarm::new("oam_hidden_crds", "1 while resources are refused because of hidden CRDs.", metrics)?;
        Ok(HiddenCrds {
            client,
            record,
            plurals,
            routes: RwLock::default(),
            is_recorded: AtomicBool::new(false),
            last_check: Default::default(),
            alarm,
        })
    }

    pub async fn check(&self, version: &str, plural: &str) -> Result<(), ApiError> {
        if !self.routes.read().contains_key(version) && self.plurals.contains_key(version) {
            Box::pin(self.check_new_version(version, plural)).await?;
        }
        // A hidden plural is refused in every version, since all versions serve the same objects.
        if self.routes.read().values().any(|route| route.hidden.contains_key(plural)) {
            return Err(ApiError::unavailable(self.alarm.message().unwrap_or_default()));
        }
        Ok(())
    }

    /// Requests that wait together share one check, but never one that began before they arrived.
    async fn check_new_version(&self, version: &str, plural: &str) -> Result<(), ApiError> {
        let arrived = Instant::now();
        let mut last_check = self.last_check.lock().await;
        if last_check.as_ref().is_none_or(|(began, _)| *began < arrived) {
            let began = Instant::now();
            *last_check = Some((began, self.update(Trigger::Request).await));
        }
        let Some((_, Some(crds))) = &*last_check else {
            return Err(
                ApiError::unavailable("cannot ask the cluster whether a CRD holds these objects").retry_after(1)
            );
        };
        // kube-apiserver may send requests for a moment after it has given an APIService back to its CRDs.
        let has_crd = crds.iter().any(|crd| crd.plural == plural && crd.serves(version));
        if has_crd && !self.routes.read().contains_key(version) {
            return Err(ApiError::unavailable(format!(
                "{GROUP}/{version} is served by the cluster's CRDs; `oam-apiserver migrate` moves their objects here"
            )));
        }
        Ok(())
    }

    /// Checks for hidden CRDs at intervals. Never returns.
    pub async fn keep_checking(&self) {
        loop {
            let check_lock = self.last_check.lock().await;
            let has_failed = self.update(Trigger::Routine).await.is_none() || !self.is_recorded();
            drop(check_lock);
            // The sleep is in short steps, because a request may find hidden CRDs at any time, and an operator's
            // acceptance of them must then be noticed soon.
            let checked = Instant::now();
            sleep(WAITING_INTERVAL).await;
            while !has_failed && self.alarm.message().is_none() && checked.elapsed() < INTERVAL {
                sleep(WAITING_INTERVAL).await;
            }
        }
    }

    /// Whether another replica would learn from the record what this one has found.
    pub fn is_recorded(&self) -> bool {
        self.is_recorded.load(Ordering::Relaxed)
    }

    /// Checks for hidden CRDs, and leaves out those that [`EarlierRelease::exempts`]. It does not wait until the record
    /// can be written.
    pub async fn check_after_upgrade(&self, earlier: &EarlierRelease) {
        let _check_lock = self.last_check.lock().await;
        while self.update(Trigger::Upgrade(earlier)).await.is_none() {
            sleep(WAITING_INTERVAL).await;
        }
    }

    /// Runs one check. Returns the CRDs, which are empty if they did not have to be read, or `None` after a failure.
    async fn update(&self, trigger: Trigger<'_>) -> Option<Vec<StayingCrd>> {
        let tries = async {
            for _ in 1..MAX_TRIES {
                match self.try_update(trigger).await {
                    Err(CheckError::Record(RecordError::Conflict)) => {}
                    result => return result,
                }
            }
            self.try_update(trigger).await
        };
        let result = timeout(CHECK_TIMEOUT, tries).await.unwrap_or(Err(CheckError::Timeout));
        result.inspect_err(|error| tracing::warn!(%error, "cannot check for hidden CRDs; retrying")).ok()
    }

    async fn try_update(&self, trigger: Trigger<'_>) -> Result<Vec<StayingCrd>, CheckError> {
        let record = self.record.read().await?;
        let mut routes = Routes::new();
        let mut aggregated_since = BTreeMap::new();
        for version in self.plurals.keys() {
            let Some(Aggregation { uid, since }) = migrate::aggregation(&self.client, version).await? else { continue };
            aggregated_since.extend(since.map(|since| (*version, since)));
            // This replica's own copy of the route is used if the record could not be written.
            let remembered = self.routes.read().get(*version).cloned();
            let earlier =
                record.routes.get(*version).cloned().into_iter().chain(remembered).find(|route| route.uid == uid);
            routes.insert((*version).to_owned(), earlier.unwrap_or(Route { uid, ..Route::default() }));
        }
        let is_settled = |(version, route): (&String, &Route)| {
            route.hidden.is_empty()
                && self.plurals.get(version.as_str()).is_some_and(|ours| ours.is_subset(&route.checked))
        };
        let mut crds = Vec::new();
        if matches!(trigger, Trigger::Request) || !routes.iter().all(is_settled) {
            crds = migrate::staying_crds(&self.client).await?;
            for (version, ours) in &self.plurals {
                let Some(route) = routes.get_mut(*version) else { continue };
                let is_first_check = route.checked.is_empty();
                route.compare(version, ours, &crds);
                let Trigger::Upgrade(earlier) = trigger else { continue };
                let since = aggregated_since.get(version).copied();
                for crd in &crds {
                    let is_only_version = self.versions_of(&crd.plural).eq([*version]);
                    if earlier.exempts(&Hiding { crd, since, is_first_check, is_only_version }) {
                        route.hidden.remove(&crd.plural);
                    }
                }
            }
        }
        if record.accepted_crds == Some(token_of(&routes)) {
            routes.values_mut().for_each(|route| route.hidden.clear());
        }
        let mut is_recorded = routes == record.routes;
        if !is_recorded {
            let is_waiting = routes.values().any(|route| !route.hidden.is_empty());
            let annotation = if is_waiting { Annotation::Keep } else { Annotation::Remove };
            match self.record.write(&record, record::ROUTES, &routes, annotation).await {
                Ok(_) => is_recorded = true,
                Err(RecordError::Conflict) => return Err(RecordError::Conflict.into()),
                // The record's client has reported the failure, and the next check writes again.
                Err(_) => {}
            }
        }
        self.publish(routes);
        self.is_recorded.store(is_recorded, Ordering::Relaxed);
        Ok(crds)
    }

    fn versions_of(&self, plural: &str) -> impl Iterator<Item = &'static str> {
        self.plurals.iter().filter(move |(_, plurals)| plurals.contains(plural)).map(|(version, _)| *version)
    }

    fn publish(&self, routes: Routes) {
        let names: BTreeSet<_> =
            routes.values().flat_map(|route| route.hidden.keys()).map(|plural| format!("{plural}.{GROUP}")).collect();
        // The alarm is raised before the routes refuse and cleared after, so a refused request finds a message.
        if names.is_empty() {
            *self.routes.write() = routes;
            self.alarm.clear();
            return;
        }
        let token = token_of(&routes);
        let hiding = routes.iter().filter(|(_, route)| !route.hidden.is_empty());
        let api_services: Vec<_> = hiding.map(|(version, _)| format!("{version}.{GROUP}")).collect();
        let message = format!(
            "the server's APIServices hide CRDs that may hold objects: {}. Serving these resources would make the \
             cluster delete whatever those objects own, and until they are served no namespace can be deleted. To \
             keep the objects, delete the APIServices that hide them ({}) and run `oam-apiserver migrate`; but first \
             make sure that the server itself holds no owners in those versions, because they would answer 404 and \
             the cluster would delete what they own. To give up the CRDs' objects instead, run: {}",
            Vec::from_iter(names).join(", "),
            api_services.join(", "),
            self.record.accepting_command(record::ROUTES, &token)
        );
        self.alarm.raise("hidden-crds", &token, message);
        *self.routes.write() = routes;
    }
}

impl Route {
    /// Updates the route from the CRDs that exist now. `ours` are the plurals that we serve in this version.
    fn compare(&mut self, version: &str, ours: &BTreeSet<String>, crds: &[StayingCrd]) {
        let is_new_route = self.checked.is_empty();
        let was_there_first = |crd: &&StayingCrd| {
            let is_new_resource = ours.contains(&crd.plural) && !self.checked.contains(&crd.plural);
            is_new_route || is_new_resource || self.hidden.get(&crd.plural) == Some(&crd.uid)
        };
        let hidden = crds.iter().filter(|crd| crd.serves(version)).filter(was_there_first);
        self.hidden = hidden.map(|crd| (crd.plural.clone(), crd.uid.clone())).collect();
        self.checked.extend(ours.iter().cloned());
    }
}

/// The token that accepts exactly these CRDs behind exactly these APIServices.
fn token_of(routes: &Routes) -> String {
    let hiding = routes.values().filter(|route| !route.hidden.is_empty());
    token(hiding.flat_map(|route| route.hidden.values().chain([&route.uid])).map(String::as_str))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crd(plural: &str, version: &str) -> StayingCrd {
        StayingCrd {
            plural: plural.to_owned(),
            uid: format!("uid-{plural}"),
            versions: vec![version.to_owned()],
            created: None,
        }
    }

    fn hidden_after(route: &mut Route, ours: &[&str], crds: &[StayingCrd]) -> Vec<String> {
        route.compare("v1", &ours.iter().map(|plural| (*plural).to_owned()).collect(), crds);
        route.hidden.keys().cloned().collect()
    }

    #[test]
    fn only_a_crd_that_was_there_before_its_resource_was_served_is_hidden() {
        let mut route = Route::default();
        let first = [crd("a", "v1"), crd("b", "v2"), crd("foreign", "v1")];
        assert_eq!(hidden_after(&mut route, &["a", "b", "c"], &first), ["a", "foreign"]);
        let later = [crd("a", "v1"), crd("c", "v1"), crd("d", "v1")];
        assert_eq!(hidden_after(&mut route, &["a", "b", "c"], &later), ["a"]);
        assert_eq!(hidden_after(&mut route, &["a", "b", "c", "d"], &later), ["a", "d"]);
        let made_again = [StayingCrd { uid: "other".to_owned(), ..crd("a", "v1") }];
        assert!(hidden_after(&mut route, &["a", "b", "c", "d"], &made_again).is_empty());
    }
}
