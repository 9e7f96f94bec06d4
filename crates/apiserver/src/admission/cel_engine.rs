//! Runs evaluations without holding up the async threads.
//!
//! An evaluation is a pure function. So an evaluation that turns out to be long, or to need the cluster's
//! authorizer, is simply dropped and started again with what it lacked.

use std::sync::Arc;
use std::time::Duration;

use cel::{AnsweredReview, CelBudget, Evaluator, Inputs, Stop, attempt};
use cluster::{ReviewError, Reviewer};
use k8s_openapi::api::authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use machinery::budget::Cancellation;
use machinery::cause::Shared;
use moka::future::Cache;
use tokio::sync::Semaphore;
use tokio::task::JoinError;

use crate::fairness;

/// Each evaluation may allocate its whole budget, so this limit bounds memory as well as processors.
const MAX_THREADS: usize = 4;
const DECISION_LIFETIME: Duration = Duration::from_secs(10);
const DECISION_CACHE_BYTES: u64 = 4 << 20;

/// The thread of an evaluation ended without a result.
#[derive(Debug, thiserror::Error)]
#[error("the evaluation failed: {0}")]
pub struct EngineError(JoinError);

/// Why a check of `authorizer` has no answer.
#[derive(Debug, thiserror::Error)]
enum DecisionError {
    #[error(transparent)]
    Encode(#[from] serde_json::Error),
    #[error("cannot ask the authorizer: {0}")]
    Review(Arc<ReviewError>),
}

pub struct Engine {
    threads: Arc<Semaphore>,
    reviewer: Reviewer<SubjectAccessReview>,
    decisions: Cache<String, Arc<SubjectAccessReviewStatus>>,
}

impl Engine {
    pub fn new(authorization: kube::Client) -> Self {
        Engine {
            threads: Arc::new(Semaphore::new(fairness::half_of_cores().min(MAX_THREADS))),
            reviewer: Reviewer::new(authorization),
            decisions: Cache::builder()
                .weigher(|question: &String, _| question.len().try_into().unwrap_or(u32::MAX))
                .max_capacity(DECISION_CACHE_BYTES)
                .time_to_live(DECISION_LIFETIME)
                .build(),
        }
    }

    /// `work` may run several times, and must have no effects.
    pub async fn run<T: Send + 'static>(
        &self,
        inputs: &Inputs,
        work: impl Fn(&mut Evaluator<'_>) -> T + Clone + Send + 'static,
    ) -> Result<T, EngineError> {
        let mut answers = Vec::new();
        let mut needs_thread = false;
        loop {
            let (result, stop) = if needs_thread {
                let cancellation = Cancellation::default();
                let _guard = cancellation.cancel_on_drop();
                let inputs = inputs.clone();
                let answers = answers.clone();
                let work = work.clone();
                let evaluate = move || attempt(&inputs, &answers, CelBudget::blocking(cancellation), &work);
                let evaluated = fairness::with_permit(self.threads.clone(), evaluate).await;
                evaluated.map_err(EngineError)?
            } else {
                // One write may run many short evaluations in a row.
                tokio::task::yield_now().await;
                attempt(inputs, &answers, CelBudget::inline(), &work)
            };
            match stop {
                Some(Stop::NeedsThread) => needs_thread = true,
                Some(Stop::NeedsAnswer(question)) => {
                    let decision = Box::pin(self.decide(&question)).await.map_err(|error| Shared(Arc::new(error) as _));
                    answers.push(AnsweredReview { question: *question, decision });
                }
                _ => return Ok(result),
            }
        }
    }

    /// A review that fails is an error, not a denial: `allowed()` often decides whether a policy applies.
    async fn decide(
        &self,
        question: &SubjectAccessReviewSpec,
    ) -> Result<Arc<SubjectAccessReviewStatus>, DecisionError> {
        let key = serde_json::to_string(question)?;
        let review = SubjectAccessReview { spec: question.clone(), ..SubjectAccessReview::default() };
        let ask = async { self.reviewer.ask(&review).await.map(|answer| Arc::new(answer.status.unwrap_or_default())) };
        self.decisions.try_get_with(key, ask).await.map_err(DecisionError::Review)
    }
}
