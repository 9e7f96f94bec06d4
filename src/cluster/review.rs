//! Asking the cluster a question by creating a review object.

use std::fmt::Debug;
use std::time::Duration;

use kube::api::PostParams;
use kube::{Api, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

const TIMEOUT: Duration = Duration::from_secs(10);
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
        let attempts = async {
            let _permit = self.in_flight.acquire().await;
            let (mut tries_left, mut pause) = (TRIES, FIRST_RETRY);
            loop {
                tries_left -= 1;
                match self.api.create(&PostParams::default(), review).await {
                    Err(error) if tries_left > 0 && may_pass(&error) => tokio::time::sleep(pause).await,
                    answer => return answer,
                }
                pause = pause.mul_f64(1.5);
            }
        };
        // Boxed, or every request's future would carry room for a client call that few of them make.
        Ok(tokio::time::timeout(TIMEOUT, Box::pin(attempts)).await.map_err(|_| ReviewError::Timeout)??)
    }
}

fn may_pass(error: &kube::Error) -> bool {
    !matches!(error, kube::Error::Api(status) if status.code < 500 && status.code != 429)
}
