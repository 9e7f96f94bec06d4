//! Watch replies: a stream of events that ends cleanly or with an ERROR event, and never skips one.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::Fuse;
use http::StatusCode;
use machinery::encoded::{Encoded, Revision};
use machinery::selector::Filter;
use machinery::status::ApiError;
use prometheus::IntCounter;
use serde_json::json;
use tokio::time::{Instant, Sleep, sleep_until};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::options::WatchOptions;
use super::present::Presenter;
use super::reply::{self, Response};
use crate::storage::{Collection, Error, EventKind, Watch, WatchEnd, WatchItem};

/// A watch that names no timeout ends after one to two times this, so that clients spread out.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
/// A last bookmark this long before the timeout gives the client a fresh point to resume from.
const LAST_BOOKMARK_LEAD: Duration = Duration::from_secs(2);
/// At shutdown, watches end at random within this, so that their clients do not all return at once.
const SHUTDOWN_SPREAD: Duration = Duration::from_millis(500);
/// Events that are ready together go out in chunks of about this size.
const BATCH_BYTES: usize = 64 << 10;

pub async fn reply(
    objects: &Collection,
    presenter: Presenter,
    filter: Filter,
    options: WatchOptions,
    events_sent: IntCounter,
    draining: CancellationToken,
) -> Result<Response, ApiError> {
    let watch = match objects.watch(filter, options.start).await {
        Ok(watch) => watch,
        // client-go's reflector expects these errors as an event in the stream, not as the HTTP status.
        Err(error @ (Error::Expired { .. } | Error::TooNew { .. })) => {
            return Ok(reply::bytes(StatusCode::OK, "application/json", error_event(&error.into())));
        }
        Err(error) => return Err(error.into()),
    };
    let timeout = options.timeout.unwrap_or_else(|| DEFAULT_TIMEOUT.mul_f64(rand::random_range(1.0..2.0)));
    let deadline = Instant::now() + timeout.min(LONGEST_TIMEOUT);
    let mut events = Events {
        presenter,
        watch,
        deadline,
        alarm: Box::pin(sleep_until(deadline)),
        marks_initial_end: options.marks_initial_end,
        has_sent_columns: false,
        owes_turn: false,
        events_sent,
        draining: Box::pin(draining.cancelled_owned().fuse()),
    };
    if options.bookmarks {
        events.schedule_bookmark();
    }
    let mut events = Some(events);
    let chunks = futures::stream::poll_fn(move |context| {
        let Some(open) = &mut events else { return Poll::Ready(None) };
        let chunk = ready!(open.poll_chunk(context)).unwrap_or_else(|error| {
            events = None;
            Some(error_event(&error))
        });
        Poll::Ready(chunk.map(Ok))
    });
    Ok(reply::stream("application/json", chunks))
}

fn error_event(error: &ApiError) -> Bytes {
    format!("{{\"type\":\"ERROR\",\"object\":{}}}\n", error.to_status()).into()
}

struct Events {
    presenter: Presenter,
    watch: Watch,
    deadline: Instant,
    /// This timer fires when the next bookmark is due, or else at the deadline.
    alarm: Pin<Box<Sleep>>,
    marks_initial_end: bool,
    has_sent_columns: bool,
    /// This flag is set after a full batch, so that the connection's other streams go first.
    owes_turn: bool,
    events_sent: IntCounter,
    draining: Pin<Box<Fuse<WaitForCancellationFutureOwned>>>,
}

impl Events {
    /// Polls for the next chunk of events. `None` ends the watch, and the client then resumes from the last event that it saw.
    fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>, ApiError>> {
        if self.draining.poll_unpin(context).is_ready() {
            self.deadline = self.deadline.min(Instant::now() + SHUTDOWN_SPREAD.mul_f64(rand::random()));
            self.alarm.as_mut().reset(self.deadline);
        }
        if std::mem::take(&mut self.owes_turn) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let mut out = Vec::new();
        while self.alarm.poll_unpin(context).is_ready() {
            if self.alarm.deadline() == self.deadline {
                return Poll::Ready(Ok(None));
            }
            self.schedule_bookmark();
            if let Some(revision) = self.watch.bookmark() {
                self.write_bookmark(&mut out, revision, false)?;
            }
        }
        // The batch is measured in stored bytes, because even a short table row may need a long object converted.
        let mut handled = 0;
        while handled.max(out.len()) < BATCH_BYTES {
            match self.watch.poll_next(context) {
                Poll::Ready(Ok(item)) => {
                    handled += if let WatchItem::Event(_, object) = &item { object.json().len() } else { 0 };
                    self.write_item(&mut out, item)?;
                }
                _ if !out.is_empty() => break,
                // The watch ends cleanly. When the client resumes, it gets every later event or a 410.
                Poll::Ready(Err(WatchEnd::TooSlow | WatchEnd::Reset)) => return Poll::Ready(Ok(None)),
                Poll::Pending => return Poll::Pending,
            }
        }
        self.owes_turn = handled.max(out.len()) >= BATCH_BYTES;
        Poll::Ready(Ok(Some(out.into())))
    }

    fn schedule_bookmark(&mut self) {
        let now = Instant::now();
        let last = self.deadline.checked_sub(LAST_BOOKMARK_LEAD).filter(|last| *last > now);
        self.alarm.as_mut().reset(last.map_or(self.deadline, |last| last.min(now + BOOKMARK_INTERVAL)));
    }

    fn write_item(&mut self, out: &mut Vec<u8>, item: WatchItem) -> Result<(), ApiError> {
        match item {
            WatchItem::Event(EventKind::Added, object) => self.write_event(out, "ADDED", &object),
            WatchItem::Event(EventKind::Modified, object) => self.write_event(out, "MODIFIED", &object),
            WatchItem::Event(EventKind::Deleted, object) => self.write_event(out, "DELETED", &object),
            WatchItem::InitialEventsEnd(revision) if self.marks_initial_end => self.write_bookmark(out, revision, true),
            WatchItem::InitialEventsEnd(_) => Ok(()),
        }
    }

    fn write_bookmark(&mut self, out: &mut Vec<u8>, revision: Revision, ends_initial: bool) -> Result<(), ApiError> {
        let subject = &self.presenter.subject;
        let metadata =
            if ends_initial { json!({"annotations": {"k8s.io/initial-events-end": "true"}}) } else { json!({}) };
        let bookmark = json!({"apiVersion": subject.api_version(), "kind": subject.kind(), "metadata": metadata});
        self.write_event(out, "BOOKMARK", &Arc::new(Encoded::from_value("".into(), revision, bookmark)?))
    }

    fn write_event(&mut self, out: &mut Vec<u8>, event_type: &str, object: &Arc<Encoded>) -> Result<(), ApiError> {
        out.reserve(object.json().len() + 64);
        for part in ["{\"type\":\"", event_type, "\",\"object\":"] {
            out.extend_from_slice(part.as_bytes());
        }
        self.presenter.write_object(out, object, !std::mem::replace(&mut self.has_sent_columns, true))?;
        out.extend_from_slice(b"}\n");
        self.events_sent.inc();
        Ok(())
    }
}
