//! One bounded request for a JSON document, and the waiting for it.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http::{Request, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use machinery::field::shorten;
use machinery::kinds::Unavailable;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

pub const MAX_BODY_BYTES: usize = 16 << 20;
/// The timeout is longer than any caller waits, so that a slow document still reaches the cache.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// Whether a download has failed because its URL is no longer the document's.
pub fn is_outdated(failure: &Unavailable) -> bool {
    matches!(failure, Unavailable::Refused(status) if status.is_redirection() || *status == StatusCode::NOT_FOUND)
}

/// Returns the parsed body and its size. A permit is taken only once the cluster answers, so silence holds none.
pub async fn download<T: Send + 'static>(
    client: &kube::Client,
    url: &str,
    permits: &Semaphore,
    parse: fn(&[u8]) -> Result<T, serde_json::Error>,
) -> Result<(T, usize), Unavailable> {
    // The cause may name addresses, which are for the operator and not for whoever wrote an object.
    let failed = |failure: Unavailable, cause: &dyn std::fmt::Display| {
        tracing::warn!(url, cause = %shorten(&cause.to_string()), "cannot read the cluster's OpenAPI");
        failure
    };
    let unreachable = |cause: &dyn std::fmt::Display| failed(Unavailable::Unreachable, cause);
    let unreadable = |cause: &dyn std::fmt::Display| failed(Unavailable::Unreadable, cause);
    let attempt = async {
        let request = Request::get(url).header(header::ACCEPT, "application/json").body(Body::empty());
        let request = request.map_err(|error| unreachable(&error))?;
        let response = client.send(request).await.map_err(|error| unreachable(&error))?;
        let status = response.status();
        if status != StatusCode::OK {
            return Err(Unavailable::Refused(status));
        }
        let _permit = permits.acquire().await;
        let body = match Limited::new(response.into_body(), MAX_BODY_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                return Err(Unavailable::TooLarge { max_bytes: MAX_BODY_BYTES });
            }
            Err(error) => return Err(unreachable(&error)),
        };
        let bytes = body.len();
        let parsed = tokio::task::spawn_blocking(move || parse(&body)).await.map_err(|error| unreadable(&error))?;
        Ok((parsed.map_err(|error| unreadable(&error))?, bytes))
    };
    timeout(TIMEOUT, attempt).await.unwrap_or(Err(Unavailable::Timeout(TIMEOUT)))
}

/// A fetch that runs to its end whether or not anybody still waits for it.
#[derive(Clone)]
pub struct SharedFetch<T> {
    /// The wait is counted from the start of the fetch, so that a server that hangs delays only the first few callers.
    max_wait: Duration,
    started: Instant,
    outcome: Shared<BoxFuture<'static, Result<T, Unavailable>>>,
}

impl<T: Clone + Send + Sync + 'static> SharedFetch<T> {
    pub fn start(max_wait: Duration, fetch: impl Future<Output = Result<T, Unavailable>> + Send + 'static) -> Self {
        let task = tokio::spawn(fetch).map(|ended| ended.unwrap_or_else(|_| Err(Unavailable::Stopping)));
        SharedFetch { max_wait, started: Instant::now(), outcome: task.boxed().shared() }
    }

    /// Returns a failure if the fetch has taken too long to be worth waiting for.
    pub fn overdue(&self) -> Option<Unavailable> {
        (self.started.elapsed() >= self.max_wait).then_some(Unavailable::Timeout(self.max_wait))
    }

    pub async fn wait(self, deadline: Instant) -> Result<T, Unavailable> {
        let outcome = timeout_at(deadline.min(self.started + self.max_wait), self.outcome).await;
        outcome.unwrap_or_else(|_| Err(Unavailable::Timeout(self.max_wait)))
    }
}
