//! Authorization: the cluster decides each request, by SubjectAccessReview.

mod access;
mod impersonation;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cluster::{ReviewError, Reviewer};
use http::StatusCode;
use k8s_openapi::api::authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec};
use machinery::status::ApiError;
use machinery::user::{MASTERS, User};
use moka::future::Cache;

pub use access::{Access, ObjectAccess};

use crate::registry::Rights;
use crate::rest::request::RequestInfo;

const CACHE_LIFETIME: Duration = Duration::from_secs(10);
const CACHE_ENTRIES: u64 = 8192;
/// Longer questions are not cached, which bounds the cache's memory.
const MAX_CACHED_BYTES: usize = 10_000;

/// `Err` holds the cluster's reason for a denial, which may be empty.
type Verdict = Result<(), Arc<str>>;

pub struct Authorizer {
    /// `None` without a cluster: then only `system:masters` may do anything.
    reviewer: Option<Reviewer<SubjectAccessReview>>,
    verdicts: Cache<Vec<u8>, Verdict>,
}

impl Authorizer {
    pub fn new(client: Option<kube::Client>) -> Self {
        let verdicts = Cache::builder().max_capacity(CACHE_ENTRIES).time_to_live(CACHE_LIFETIME).build();
        Authorizer { reviewer: client.map(Reviewer::new), verdicts }
    }

    /// False for a standalone server, which knows of no pods or Secrets to have rights to.
    pub fn has_cluster(&self) -> bool {
        self.reviewer.is_some()
    }

    /// For a request that the front proxy has authorized as it is. A right to all names and selectors
    /// then settles it, and one cached review serves a client that works through many objects.
    pub async fn confirm(&self, user: &User, access: &Access<'_>) -> Result<(), ApiError> {
        if let Access::Objects(objects) = access
            && (!objects.name.is_empty() || objects.selectors.is_some())
        {
            let any = Access::Objects(ObjectAccess { name: "", selectors: None, ..*objects });
            match self.authorize(user, &any).await {
                Err(denial) if denial.code == StatusCode::FORBIDDEN => {}
                settled => return settled,
            }
        }
        self.authorize(user, access).await
    }

    /// A review that fails is a 500, not a 403: clients give up on a 403.
    pub async fn authorize(&self, user: &User, access: &Access<'_>) -> Result<(), ApiError> {
        if user.is_in(MASTERS) {
            return Ok(());
        }
        let Some(reviewer) = &self.reviewer else { return Err(access.denial(user, "")) };
        let question = access.question(user);
        let verdict = match self.verdicts.get(&question).await {
            Some(verdict) => Ok(verdict),
            // Boxed, or every request's future would carry room for a review that few of them make.
            None => Box::pin(self.review(reviewer, question, access.review_spec(user))).await,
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
        question: Vec<u8>,
        spec: SubjectAccessReviewSpec,
    ) -> Result<Verdict, Arc<ReviewError>> {
        if question.len() < MAX_CACHED_BYTES {
            self.verdicts.try_get_with(question, ask(reviewer, spec)).await
        } else {
            ask(reviewer, spec).await.map_err(Arc::new)
        }
    }
}

/// Asks about the same objects as a request, with another verb.
pub struct SecondReview<'a> {
    pub authorizer: &'a Authorizer,
    pub user: &'a User,
    pub info: &'a RequestInfo,
}

#[async_trait]
impl Rights for SecondReview<'_> {
    async fn require(&self, verb: &str) -> Result<(), ApiError> {
        let mut access = Access::of(self.info);
        if let Access::Objects(objects) = &mut access {
            objects.verb = verb;
        }
        self.authorizer.authorize(self.user, &access).await
    }
}

async fn ask(reviewer: &Reviewer<SubjectAccessReview>, spec: SubjectAccessReviewSpec) -> Result<Verdict, ReviewError> {
    let answer = reviewer.ask(&SubjectAccessReview { spec, ..SubjectAccessReview::default() }).await?;
    let status = answer.status.unwrap_or_default();
    Ok(if status.allowed { Ok(()) } else { Err(status.reason.unwrap_or_default().into()) })
}
