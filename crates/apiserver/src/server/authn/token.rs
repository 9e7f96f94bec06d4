//! Bearer tokens, checked by TokenReview. Only direct callers, such as metrics scrapers, send them.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use cluster::{ReviewError, Reviewer};
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use machinery::user::User;
use moka::future::Cache;

use super::refusal::Refusal;

const CACHE_LIFETIME: Duration = Duration::from_secs(10);
const CACHE_ENTRIES: u64 = 4096;

pub struct Tokens {
    reviewer: Reviewer<TokenReview>,
    /// Verdicts are kept under a hash of the token, so that no token stays in memory.
    verdicts: Cache<Vec<u8>, Option<User>>,
}

impl Tokens {
    pub fn new(client: kube::Client) -> Self {
        let verdicts = Cache::builder().max_capacity(CACHE_ENTRIES).time_to_live(CACHE_LIFETIME).build();
        Tokens { reviewer: Reviewer::new(client), verdicts }
    }

    pub async fn review(&self, token: &[u8]) -> Result<User, Refusal> {
        match self.verdicts.try_get_with(digest(&SHA256, token).as_ref().to_vec(), self.ask(token)).await {
            Ok(verdict) => verdict.ok_or(Refusal::TokenRejected),
            Err(error) => Err(match &*error {
                ReviewError::Failed(kube::Error::Api(status)) => Refusal::ReviewStatus(status.code),
                _ => Refusal::ReviewFailed(error),
            }),
        }
    }

    async fn ask(&self, token: &[u8]) -> Result<Option<User>, ReviewError> {
        let spec = TokenReviewSpec { token: Some(String::from_utf8_lossy(token).into_owned()), audiences: None };
        let answer = self.reviewer.ask(&TokenReview { spec, ..TokenReview::default() }).await?;
        let found = answer.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user);
        Ok(found.map(|user| User {
            name: user.username.unwrap_or_default(),
            uid: user.uid.unwrap_or_default(),
            groups: user.groups.unwrap_or_default(),
            extra: user.extra.unwrap_or_default(),
        }))
    }
}
