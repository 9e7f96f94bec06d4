//! Makes Helm and Flux wait for the controller while there is one, and only then. `docs/gitops.md` has the rules.
//!
//! These tools judge an object with kstatus, to which an object without a status is done, and one whose status is
//! behind or not Ready is in progress. The first would end their wait before the controller has seen a new object. The
//! second would never end it once the controller is gone.

mod presence;
mod statuses;

use std::time::Duration;

use apiserver::storage::{Freshness, ListAt, PageRequest, Store};
use apiserver::{Context, PostStartContext, StatusPreparer};
use machinery::encoded::Revision;
use machinery::selector::Filter;
use machinery::status::ApiError;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::sleep;

use self::presence::Presence;

/// The group and the plural of each resource whose objects are waited for.
const RESOURCES: [(&str, &str); 4] = [
    (oam::GROUP, "applicationconfigurations"),
    (oam::GROUP, "components"),
    (oam::GROUP, "componentschematics"),
    (packages::resource::GROUP, packages::instance::PLURAL),
];
/// Other replicas may notice a moment later that the controller is gone, and a wrong clock is put right by the next
/// renewal of the Lease. So the first sweep waits this long.
const FIRST_SWEEP_DELAY: Duration = Duration::from_secs(3);
/// Later sweeps find what a failed one has left, and what a backup has brought.
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Progress {
    /// This is `None` until the Lease has been asked for once.
    presence: watch::Receiver<Option<Presence>>,
    store: Store,
}

impl StatusPreparer for Progress {
    fn prepare(&self, object: &mut Value) {
        match self.presence() {
            Presence::Alive => statuses::begin_wait(object),
            Presence::Gone => drop(statuses::end_wait(object)),
            Presence::Unknown => {}
        }
    }
}

impl Progress {
    /// Starts to follow the controller's Lease.
    pub fn start(context: &Context, client: kube::Client, lease_namespace: &str) -> Self {
        let (sender, presence) = watch::channel(None);
        context.spawn(presence::follow(client, lease_namespace.to_owned(), sender, context.stopped.clone()));
        Progress { presence, store: context.store.clone() }
    }

    fn presence(&self) -> Presence {
        self.presence.borrow().unwrap_or(Presence::Unknown)
    }

    /// Waits until the first request for the Lease has been answered, or has failed.
    pub async fn settled(&self) {
        let _ = self.presence.clone().wait_for(Option::is_some).await;
    }

    /// Whenever the controller is gone, ends the waits that it has left unfinished.
    pub async fn end_abandoned_waits(mut self, server: PostStartContext) {
        while self.presence.wait_for(|presence| *presence == Some(Presence::Gone)).await.is_ok() {
            sleep(FIRST_SWEEP_DELAY).await;
            let mut swept = RESOURCES.map(|(group, plural)| (group, plural, 0));
            while self.presence() == Presence::Gone {
                for (group, plural, through) in &mut swept {
                    match self.sweep(&server, group, plural, *through).await {
                        Ok(revision) => *through = revision,
                        // The store reports its own outages.
                        Err(error) => tracing::debug!(plural, code = error.code.as_u16(), "cannot end abandoned waits"),
                    }
                }
                let mut presence = self.presence.clone();
                let has_changed = presence.wait_for(|presence| *presence != Some(Presence::Gone));
                let _ = tokio::time::timeout(SWEEP_INTERVAL, has_changed).await;
            }
        }
    }

    /// Goes through the objects that were written after `since`, and returns the revision that it has got to. An object
    /// that another write takes away from this sweep has a later revision, so the next one finds it.
    async fn sweep(
        &self,
        server: &PostStartContext,
        group: &str,
        plural: &str,
        since: Revision,
    ) -> Result<Revision, ApiError> {
        let collection = self.store.collection(group, plural);
        let whole = PageRequest { after: None, limit: None };
        let listing = collection.list(&Filter::default(), ListAt::Fresh(Freshness::Cached), whole).await?;
        let mut ended = 0_usize;
        for stored in listing.items.filter(|stored| stored.revision() > since) {
            if self.presence() != Presence::Gone {
                return Ok(since);
            }
            let Ok(mut object) = stored.decode() else { continue };
            if statuses::end_wait(&mut object) {
                let status = object.get_mut("status").map(Value::take);
                ended += usize::from(server.replace_status(&stored, status).await?);
            }
            tokio::task::yield_now().await;
        }
        if ended > 0 {
            tracing::warn!(plural, ended, "the controller is gone, so these objects no longer read as in progress");
        }
        Ok(listing.revision)
    }
}
