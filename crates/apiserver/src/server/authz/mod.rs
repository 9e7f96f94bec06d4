//! Authorization: the cluster decides each request, by SubjectAccessReview.

mod access;
mod authorized;
mod impersonation;

use std::sync::Arc;
use std::time::Duration;

use cluster::{ReviewError, Reviewer};
use k8s_openapi::api::authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec};
use machinery::status::ApiError;
use machinery::user::{MASTERS, User};
use moka::future::Cache;

pub use access::{Access, ObjectAccess};
pub(crate) use authorized::Authorized;

const CACHE_LIFETIME: Duration = Duration::from_secs(10);
const CACHE_ENTRIES: u64 = 8192;
/// Reviews with a longer cache key are not cached, which bounds the cache's memory.
const MAX_CACHED_BYTES: usize = 10_000;

/// `Err` holds the cluster's reason for a denial, which may be empty.
type Verdict = Result<(), Arc<str>>;

/// Asks the cluster what a user may do.
pub struct Authorizer {
    /// The reviewer is `None` without a cluster. Then only `system:masters` may do anything.
    reviewer: Option<Reviewer<SubjectAccessReview>>,
    verdicts: Cache<Vec<u8>, Verdict>,
}

impl Authorizer {
    pub(crate) fn new(client: Option<kube::Client>) -> Self {
        let verdicts = Cache::builder().max_capacity(CACHE_ENTRIES).time_to_live(CACHE_LIFETIME).build();
        Authorizer { reviewer: client.map(Reviewer::new), verdicts }
    }

    /// Whether there is a cluster to ask. A standalone server has none, and so no pods or Secrets to protect.
    pub fn has_cluster(&self) -> bool {
        self.reviewer.is_some()
    }

    /// Fails with a 403 unless the user is allowed this access. Verdicts are cached for 10 seconds.
    ///
    /// If the cluster cannot be asked, the error is a 500, because clients do not retry a 403.
    pub async fn authorize(&self, user: &User, access: &Access<'_>) -> Result<(), ApiError> {
        if user.is_in(MASTERS) {
            return Ok(());
        }
        let Some(reviewer) = &self.reviewer else { return Err(access.denial(user, "")) };
        let cache_key = access.cache_key(user);
        let verdict = match self.verdicts.get(&cache_key).await {
            Some(verdict) => Ok(verdict),
            // The review is boxed so that the future of every request does not carry room for it.
            None => Box::pin(self.review(reviewer, cache_key, access.review_spec(user))).await,
        };
        let verdict = verdict.map_err(|error| {
            tracing::error!(%error, "a SubjectAccessReview failed");
            ApiError::internal("the cluster could not be asked whether this request is allowed")
        })?;
        verdict.map_err(|reason| access.denial(user, &reason))
    }

    async fn review(
        &self,
        reviewer: &Reviewer<SubjectAccessReview>,
        cache_key: Vec<u8>,
        spec: SubjectAccessReviewSpec,
    ) -> Result<Verdict, Arc<ReviewError>> {
        if cache_key.len() < MAX_CACHED_BYTES {
            self.verdicts.try_get_with(cache_key, ask(reviewer, spec)).await
        } else {
            ask(reviewer, spec).await.map_err(Arc::new)
        }
    }
}

async fn ask(reviewer: &Reviewer<SubjectAccessReview>, spec: SubjectAccessReviewSpec) -> Result<Verdict, ReviewError> {
    let answer = reviewer.ask(&SubjectAccessReview { spec, ..SubjectAccessReview::default() }).await?;
    let status = answer.status.unwrap_or_default();
    Ok(if status.allowed { Ok(()) } else { Err(status.reason.unwrap_or_default().into()) })
}
