//! The cluster's version, which changes only when it is upgraded.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::version::Info;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

const MAX_AGE: Duration = Duration::from_secs(60);
/// After a failure the cluster is left alone for this long, so that not every caller waits for it.
const RETRY_AFTER: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct VersionCache {
    client: kube::Client,
    /// The latest answer, and the time until which the cluster is not asked again.
    known: Mutex<(Option<Info>, Instant)>,
}

impl VersionCache {
    pub fn new(client: kube::Client) -> Self {
        VersionCache { client, known: Mutex::new((None, Instant::now())) }
    }

    /// Returns the version. If the cluster does not answer, that is its previous answer.
    pub async fn get(&self) -> Option<Info> {
        let mut known = self.known.lock().await;
        let (version, valid_until) = &mut *known;
        if Instant::now() >= *valid_until {
            let answer = timeout(TIMEOUT, Box::pin(self.client.apiserver_version())).await.ok().and_then(Result::ok);
            *valid_until = Instant::now() + if answer.is_some() { MAX_AGE } else { RETRY_AFTER };
            *version = answer.or(version.take());
        }
        version.clone()
    }
}
