//! Asking the cluster a question by creating a review object.

use std::fmt::Debug;
use std::time::Duration;

use kube::api::PostParams;
use kube::{Api, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

/// This limit covers all tries together.
const TIMEOUT: Duration = Duration::from_secs(15);
/// The first limit is short, because giving up a try is what gets the next one a new connection. Only one try is given up, so that a
/// cluster that is merely slow has all the remaining time to answer.
const SHORT_TRY_TIMEOUT: Duration = Duration::from_secs(3);
const TRIES: u32 = 5;
const FIRST_RETRY: Duration = Duration::from_millis(500);
/// A flood of requests to us must not become a flood of requests to kube-apiserver.
const MAX_IN_FLIGHT: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("the cluster did not answer within {} s", TIMEOUT.as_secs())]
    Timeout,
    #[error(transparent)]
    Failed(#[from] kube::Error),
}

pub struct Reviewer<K> {
    api: Api<K>,
    in_flight: Semaphore,
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned> Reviewer<K> {
    pub fn new(client: kube::Client) -> Self {
        Reviewer { api: Api::all(client), in_flight: Semaphore::new(MAX_IN_FLIGHT) }
    }

    pub async fn ask(&self, review: &K) -> Result<K, ReviewError> {
        // The call is boxed, or every request's future would carry room for a client call that few of them make.
        timeout(TIMEOUT, Box::pin(self.keep_trying(review))).await.map_err(|_| ReviewError::Timeout)?
    }

    async fn keep_trying(&self, review: &K) -> Result<K, ReviewError> {
        let _permit = self.in_flight.acquire().await;
        let mut try_timeout = SHORT_TRY_TIMEOUT;
        let mut pause = FIRST_RETRY;
        for tries_left in (0..TRIES).rev() {
            match timeout(try_timeout, self.api.create(&PostParams::default(), review)).await {
                Ok(Err(error)) if tries_left > 0 && is_transient(&error) => {
                    sleep(pause).await;
                    pause = pause.mul_f64(1.5);
                }
                Ok(answer) => return Ok(answer?),
                Err(_) => try_timeout = TIMEOUT,
            }
        }
        Err(ReviewError::Timeout)
    }
}

fn is_transient(error: &kube::Error) -> bool {
    !matches!(error, kube::Error::Api(status) if status.code < 500 && status.code != 429)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use k8s_openapi::api::authentication::v1::TokenReview;
    use tokio::time::Instant;

    use super::*;

    /// Whether a review succeeds, and after how many seconds, when the cluster takes these times over its tries.
    async fn review_with_delays(seconds: [u64; 2]) -> (bool, u64) {
        let mut delays = seconds.into_iter().map(Duration::from_secs);
        let cluster = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let delay = delays.next().unwrap();
            async move {
                sleep(delay).await;
                Ok::<_, Infallible>(http::Response::new(request.into_body()))
            }
        });
        let began = Instant::now();
        let answer = Reviewer::new(kube::Client::new(cluster, "default")).ask(&TokenReview::default()).await;
        (answer.is_ok(), began.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_try_without_an_answer_makes_way_for_a_more_patient_one() {
        assert_eq!(review_with_delays([600, 0]).await, (true, 3));
        assert_eq!(review_with_delays([600; 2]).await, (false, 15));
    }

    #[tokio::test(start_paused = true)]
    async fn a_cluster_that_is_steadily_slow_can_answer() {
        assert_eq!(review_with_delays([2, 600]).await, (true, 2));
        for latency in 4..12 {
            assert_eq!(review_with_delays([latency; 2]).await, (true, 3 + latency));
        }
    }
}
