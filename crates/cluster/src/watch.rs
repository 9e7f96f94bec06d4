//! The loop that lists and watches one kind, and tries again after each failure.

use std::fmt::Debug;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use machinery::cause::root_cause;

use super::Tolerant;
use super::backoff::Backoff;

/// A list or a watch that has failed, and will be tried again.
#[derive(Clone, Debug)]
pub struct WatchFailure {
    pub cause: String,
    /// The refusal is the message of a 403 or a 404, which waiting does not mend.
    pub refusal: Option<String>,
}

/// Yields the events of a kind without end. After a failure it logs a warning, and waits for up to `max_retry_delay`.
pub fn list_and_watch<K>(
    api: Api<Tolerant<K>>,
    config: watcher::Config,
    max_retry_delay: Duration,
) -> impl Stream<Item = Result<Event<Tolerant<K>>, WatchFailure>> + Send
where
    K: Resource + Clone + Debug + 'static,
{
    let watch = Watch {
        url: api.resource_url().to_owned(),
        events: watcher::watcher(api, config).boxed(),
        backoff: Backoff::up_to(max_retry_delay),
        has_failed: false,
    };
    stream::unfold(watch, |mut watch| async move {
        let event = watch.next().await?;
        Some((event, watch))
    })
}

struct Watch<T> {
    url: String,
    events: stream::BoxStream<'static, watcher::Result<Event<T>>>,
    backoff: Backoff,
    /// The pause after a failure comes before the next try, so that the caller learns of the failure at once.
    has_failed: bool,
}

impl<T> Watch<T> {
    async fn next(&mut self) -> Option<Result<Event<T>, WatchFailure>> {
        if self.has_failed {
            self.backoff.pause().await;
        }
        let event = self.events.next().await?;
        self.has_failed = event.is_err();
        // A list is no sign of recovery, because the watch after it may fail each time and cause another list.
        if matches!(event, Ok(Event::Apply(_) | Event::Delete(_))) {
            self.backoff.reset();
        }
        Some(event.map_err(|error| {
            tracing::warn!(url = self.url, %error, "cannot follow the cluster; keeping the last known state");
            WatchFailure { cause: root_cause(&error), refusal: refusal_in(&error) }
        }))
    }
}

fn refusal_in(error: &watcher::Error) -> Option<String> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => matches!(status.code, 403 | 404).then(|| status.message.clone()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use k8s_openapi::api::core::v1::Namespace;
    use kube::client::Body;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_refusal_is_reported_at_once_and_tried_again_after_a_pause() {
        let cluster = tower::service_fn(|_: http::Request<Body>| async {
            let status = br#"{"status":"Failure","code":403,"message":"no"}"#.to_vec();
            Ok::<_, Infallible>(http::Response::builder().status(403).body(Body::from(status)).unwrap())
        });
        let api = Api::<Tolerant<Namespace>>::all(kube::Client::new(cluster, "default"));
        let began = Instant::now();
        let events = list_and_watch(api, watcher::Config::default(), Duration::from_secs(8));
        let failures = events.filter_map(|event| async { event.err() });
        let seen: Vec<_> =
            failures.map(|failure| (began.elapsed().as_millis(), failure.refusal.unwrap())).take(3).collect().await;
        assert_eq!(seen, [0, 250, 750].map(|millis| (millis, "no".to_owned())));
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_always_expires_is_listed_again_less_and_less_often() {
        let cluster = tower::service_fn(|request: http::Request<Body>| async move {
            let answer = if request.uri().to_string().contains("watch=true") {
                r#"{"type":"ERROR","object":{"status":"Failure","code":410,"reason":"Expired","message":"old"}}"#
            } else {
                r#"{"metadata":{"resourceVersion":"1"},"items":[]}"#
            };
            Ok::<_, Infallible>(http::Response::new(Body::from(format!("{answer}\n").into_bytes())))
        });
        let api = Api::<Tolerant<Namespace>>::all(kube::Client::new(cluster, "default"));
        let began = Instant::now();
        let events = list_and_watch(api, watcher::Config::default(), Duration::from_secs(8));
        let lists = events.filter(|event| std::future::ready(matches!(event, Ok(Event::InitDone))));
        let times: Vec<_> = lists.map(|_| began.elapsed().as_millis()).take(4).collect().await;
        assert_eq!(times, [0, 250, 750, 1750]);
    }
}
