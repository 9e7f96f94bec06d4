//! Tells the aggregator that the catalog has changed.
//!
//! The aggregator reads our discovery once a minute, and at once when our APIService changes. So a replica whose
//! documents have changed writes an annotation there. It never reacts to another's write, so replicas
//! cannot fight, and nothing is written at rest.

use std::time::Duration;

use apiserver::views::Publication;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::api_service;

const HASH: &str = "catalog.oam.dev/hash";
/// This annotation makes a write change the APIService even when another replica has already written the same hash.
const ANNOUNCED_AT: &str = "catalog.oam.dev/announced-at";
/// The wait before a write, during which the rest of a `kubectl apply` arrives and the other replicas catch up.
const DEBOUNCE: Duration = Duration::from_millis(300);
/// The least time between two writes. Each makes every kube-apiserver fetch and merge our OpenAPI.
const PAUSE: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// What this replica has published.
#[derive(Clone, Default)]
pub struct Changes {
    hash: String,
    /// How many publications have outdated a copy that was taken from this replica.
    outdated_copies: u64,
}

impl Changes {
    /// Returns whether there is anything to announce.
    pub fn record(&mut self, publication: Publication) -> bool {
        self.outdated_copies += u64::from(publication.outdates_a_copy);
        std::mem::replace(&mut self.hash, publication.hash) != self.hash
    }
}

#[derive(Debug, thiserror::Error)]
pub enum AnnounceError {
    #[error(transparent)]
    Cluster(#[from] Box<kube::Error>),
    #[error("no answer in time")]
    TimedOut,
}

/// The annotations of the catalog's APIService. Tests replace them with a fake.
pub trait Annotations {
    async fn hash(&self) -> Result<Option<String>, AnnounceError>;
    async fn set_hash(&self, hash: &str) -> Result<(), AnnounceError>;
}

pub struct OurApiService(kube::Api<APIService>);

impl OurApiService {
    pub fn new(client: kube::Client) -> Self {
        OurApiService(kube::Api::all(client))
    }
}

impl Annotations for OurApiService {
    async fn hash(&self) -> Result<Option<String>, AnnounceError> {
        let found = self.0.get(&api_service()).await.map_err(Box::new)?;
        Ok(found.metadata.annotations.and_then(|mut annotations| annotations.remove(HASH)))
    }

    async fn set_hash(&self, hash: &str) -> Result<(), AnnounceError> {
        let patch =
            json!({"metadata": {"annotations": {HASH: hash, ANNOUNCED_AT: jiff::Timestamp::now().to_string()}}});
        let options =
            PatchParams { field_manager: Some(machinery::program::NAME.to_owned()), ..PatchParams::default() };
        self.0.patch(&api_service(), &options, &Patch::Merge(patch)).await.map_err(Box::new)?;
        Ok(())
    }
}

/// Runs until the sender of `changes` is gone.
pub async fn run(annotations: impl Annotations, mut changes: watch::Receiver<Changes>) {
    let mut refreshed_copies = 0;
    let mut retry = None;
    while retry.is_some() || changes.changed().await.is_ok() {
        sleep(DEBOUNCE).await;
        let Changes { hash, outdated_copies } = changes.borrow_and_update().clone();
        let announce = async {
            // If this replica lagged, the aggregator may have answered another's write by copying
            // our old documents. The right hash on the APIService then proves nothing.
            if outdated_copies != refreshed_copies || annotations.hash().await?.as_ref() != Some(&hash) {
                annotations.set_hash(&hash).await?;
            }
            Ok(())
        };
        match timeout(CALL_TIMEOUT, announce).await.unwrap_or(Err(AnnounceError::TimedOut)) {
            Ok(()) => {
                refreshed_copies = outdated_copies;
                retry = None;
            }
            Err(error) => {
                if retry.is_none() {
                    tracing::warn!(
                    %error,
                                            "cannot annotate the catalog's APIService, so kubectl may take a minute to see a new capability"
                                        );
                }
                retry = Some(retry.map_or(PAUSE, |last| LONGEST_RETRY.min(last * 2)));
            }
        }
        sleep(retry.unwrap_or(PAUSE)).await;
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    #[derive(Default)]
    struct FakeAnnotations {
        posts: Mutex<Vec<String>>,
        refusals: Mutex<usize>,
    }

    impl Annotations for &FakeAnnotations {
        async fn hash(&self) -> Result<Option<String>, AnnounceError> {
            Ok(self.posts.lock().last().cloned())
        }

        async fn set_hash(&self, hash: &str) -> Result<(), AnnounceError> {
            let mut refusals = self.refusals.lock();
            if *refusals > 0 {
                *refusals -= 1;
                return Err(AnnounceError::TimedOut);
            }
            self.posts.lock().push(hash.to_owned());
            Ok(())
        }
    }

    /// Runs a replica that publishes these hashes 100 ms apart, and then rests for an hour.
    async fn replica(annotations: &FakeAnnotations, hashes: impl IntoIterator<Item = u32>, outdates_a_copy: bool) {
        let (sender, changes) = watch::channel(Changes::default());
        let publish = async move {
            for hash in hashes {
                sender.send_if_modified(|changes| {
                    changes.record(Publication { hash: hash.to_string(), outdates_a_copy })
                });
                sleep(Duration::from_millis(100)).await;
            }
            sleep(Duration::from_secs(3600)).await;
        };
        tokio::join!(run(annotations, changes), publish);
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_a_few_writes_and_ends_with_the_last_hash() {
        let annotations = FakeAnnotations::default();
        replica(&annotations, 1..=40, true).await;
        let posts = annotations.posts.lock();
        assert_eq!((posts.len(), posts.last().unwrap().as_str()), (3, "40"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_second_replica_writes_only_if_it_gave_out_old_documents() {
        let annotations = FakeAnnotations::default();
        replica(&annotations, [1], false).await;
        replica(&annotations, [1], false).await;
        assert_eq!(*annotations.posts.lock(), ["1"]);
        replica(&annotations, [1], true).await;
        assert_eq!(*annotations.posts.lock(), ["1", "1"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_refused_write_is_tried_until_it_passes() {
        let annotations = FakeAnnotations { refusals: Mutex::new(20), ..FakeAnnotations::default() };
        replica(&annotations, [1, 2], true).await;
        assert_eq!(*annotations.posts.lock(), ["2"]);
    }
}
