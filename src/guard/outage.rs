//! Marks our APIServices while it is unsafe to delete them. An admission policy then denies their deletion.
//!
//! A garbage collector that could not list the owners keeps asking for each of them. Without an APIService,
//! kube-apiserver answers 404 itself, and the collector deletes the owner's dependents. So the mark lasts from the
//! start of an outage until the collector has had the time to list the owners.

use std::sync::Arc;
use std::time::Duration;

use apiserver::storage::Store;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::ResourceExt;
use kube::api::{ListParams, Patch, PatchParams};
use oam::GROUP;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::record::{MANAGER, RecordClient, RecordError, call};

/// Its value is a recent time at which a replica could not serve its store.
pub const ANNOTATION: &str = "oam.dev/outage";
const OUR_API_SERVICES: &str = "app.kubernetes.io/name=oam-apiserver";
/// How often the mark is renewed while the outage goes on.
const RENEWAL: SignedDuration = SignedDuration::from_secs(30);
/// The mark has expired at this age. Apart from [`RENEWAL`], that gives the collector 30 seconds to discover the
/// resources, and a minute for the longest pause between its tries to list them.
pub const LIFETIME: SignedDuration = SignedDuration::from_secs(120);
const INTERVAL: Duration = Duration::from_secs(2);
/// How often a replica that serves its store looks for a mark that another replica has left.
const IDLE_INTERVAL: Duration = Duration::from_secs(30);

/// The merge patch that sets the mark of an APIService, or removes it.
pub fn mark_patch(time: Option<Timestamp>) -> Value {
    json!({"metadata": {"annotations": {ANNOTATION: time.map(|time| time.to_string())}}})
}

#[derive(Clone, Copy)]
enum Situation {
    /// The store has only built-ins, which own nothing.
    NoObjects,
    Outage,
    Serving,
}

#[derive(Debug, PartialEq, Eq)]
enum Change {
    Set,
    Remove,
}

fn needed_change(mark: Option<&str>, situation: Situation, now: Timestamp) -> Option<Change> {
    let time = mark.and_then(|mark| mark.parse::<Timestamp>().ok());
    let is_within = |limit| time.is_some_and(|time| now.duration_since(time).abs() < limit);
    match situation {
        Situation::Outage if is_within(RENEWAL) => None,
        Situation::Outage => Some(Change::Set),
        Situation::Serving if is_within(LIFETIME) => None,
        Situation::Serving | Situation::NoObjects => mark.map(|_| Change::Remove),
    }
}

pub struct OutageMarks {
    api_services: kube::Api<APIService>,
    record: Arc<RecordClient>,
    has_objects: watch::Sender<bool>,
}

impl OutageMarks {
    pub fn new(client: kube::Client, record: Arc<RecordClient>) -> Self {
        OutageMarks { api_services: kube::Api::all(client), record, has_objects: watch::Sender::new(false) }
    }

    /// Whether the store has objects that may own something, as far as the record has shown.
    pub fn has_objects(&self) -> watch::Receiver<bool> {
        self.has_objects.subscribe()
    }

    /// Sets and removes the marks. Never returns.
    pub async fn keep_current(&self, store: &Store) {
        // A start counts as an outage, because no replica may have been running before it.
        let mut has_unmarked_outage = true;
        let mut next_check = Instant::now();
        let mut was_failing = false;
        loop {
            has_unmarked_outage |= !store.is_serving();
            if has_unmarked_outage || Instant::now() >= next_check {
                let result = self.update(has_unmarked_outage).await;
                match &result {
                    Ok(is_marked) => {
                        has_unmarked_outage = false;
                        next_check = Instant::now() + if *is_marked { INTERVAL } else { IDLE_INTERVAL };
                    }
                    Err(_) if was_failing => {}
                    Err(error) => tracing::warn!(%error, "cannot guard the APIServices against deletion; retrying"),
                }
                was_failing = result.is_err();
            }
            sleep(INTERVAL).await;
        }
    }

    /// Returns whether an APIService has the mark afterwards.
    async fn update(&self, is_outage: bool) -> Result<bool, RecordError> {
        let known = self.record.read().await?.store.unwrap_or_default();
        let has_objects = known.objects > 0 || known.deleted_key.is_some();
        self.has_objects.send_replace(has_objects);
        let situation = match (has_objects, is_outage) {
            (false, _) => Situation::NoObjects,
            (true, true) => Situation::Outage,
            (true, false) => Situation::Serving,
        };
        let listed = call(self.api_services.list(&ListParams::default().labels(OUR_API_SERVICES))).await?;
        let serves_owners = |found: &&APIService| {
            matches!(
                found.spec.as_ref().and_then(|spec| spec.group.as_deref()),
                Some(GROUP | packages::resource::GROUP)
            )
        };
        let options = PatchParams { field_manager: Some(MANAGER.to_owned()), ..PatchParams::default() };
        let now = Timestamp::now();
        let mut is_marked = false;
        for api_service in listed.items.iter().filter(serves_owners) {
            let mark = api_service.annotations().get(ANNOTATION).map(String::as_str);
            let Some(change) = needed_change(mark, situation, now) else {
                is_marked |= mark.is_some();
                continue;
            };
            let time = (change == Change::Set).then_some(now);
            call(self.api_services.patch(&api_service.name_any(), &options, &Patch::Merge(mark_patch(time)))).await?;
            is_marked |= time.is_some();
        }
        Ok(is_marked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_lasts_from_an_outage_until_the_collector_has_caught_up() {
        let now = "2030-01-01T00:10:00Z".parse().unwrap();
        let (fresh, older, expired) = ("2030-01-01T00:09:50Z", "2030-01-01T00:08:30Z", "2030-01-01T00:08:00Z");
        for (mark, situation, expected) in [
            (None, Situation::Outage, Some(Change::Set)),
            (Some(fresh), Situation::Outage, None),
            (Some(older), Situation::Outage, Some(Change::Set)),
            (None, Situation::Serving, None),
            (Some(older), Situation::Serving, None),
            (Some(expired), Situation::Serving, Some(Change::Remove)),
            (Some("2031-01-01T00:00:00Z"), Situation::Serving, Some(Change::Remove)),
            (Some("no time"), Situation::Serving, Some(Change::Remove)),
            (Some(fresh), Situation::NoObjects, Some(Change::Remove)),
            (None, Situation::NoObjects, None),
        ] {
            assert_eq!(needed_change(mark, situation, now), expected, "{mark:?}");
        }
    }
}
