//! Watch replies: a stream of events that ends cleanly or with an ERROR event, and never skips one.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use prometheus::IntCounter;
use serde_json::json;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::options::WatchOptions;
use super::present::Presenter;
use super::reply::{self, Response};
use crate::machinery::encoded::{Encoded, Revision};
use crate::machinery::selector::Filter;
use crate::machinery::status::ApiError;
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
        // Reflectors expect these inside the stream.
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
        next_bookmark: None,
        marks_initial_end: options.marks_initial_end,
        has_sent_columns: false,
        events_sent,
        draining: Some(draining),
    };
    if options.bookmarks {
        events.schedule_bookmark();
    }
    let chunks = futures::stream::unfold(Some(events), |events| async {
        let mut events = events?;
        match events.next_chunk().await {
            Ok(Some(chunk)) => Some((io::Result::Ok(chunk), Some(events))),
            Ok(None) => None,
            Err(error) => Some((Ok(error_event(&error)), None)),
        }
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
    next_bookmark: Option<Instant>,
    marks_initial_end: bool,
    has_sent_columns: bool,
    events_sent: IntCounter,
    /// `None` once shutdown has moved the deadline.
    draining: Option<CancellationToken>,
}

impl Events {
    /// `None` ends the watch; the client then resumes from the last event that it saw.
    async fn next_chunk(&mut self) -> Result<Option<Bytes>, ApiError> {
        let mut out = Vec::new();
        while out.is_empty() {
            let wake = self.next_bookmark.map_or(self.deadline, |bookmark| bookmark.min(self.deadline));
            let draining = futures::future::OptionFuture::from(self.draining.as_ref().map(|token| token.cancelled()));
            tokio::select! {
                biased;
                Some(()) = draining => {
                    self.draining = None;
                    self.deadline = self.deadline.min(Instant::now() + SHUTDOWN_SPREAD.mul_f64(rand::random()));
                }
                () = sleep_until(wake) => {
                    if wake == self.deadline {
                        return Ok(None);
                    }
                    self.schedule_bookmark();
                    if let Some(revision) = self.watch.bookmark() {
                        self.write_bookmark(&mut out, revision, false)?;
                    }
                }
                item = self.watch.next() => {
                    let item = match item {
                        Ok(item) => item,
                        // Resuming gets the client the exact rest, or a 410.
                        Err(WatchEnd::TooSlow | WatchEnd::Reset) => return Ok(None),
                    };
                    self.write_item(&mut out, item)?;
                    while out.len() < BATCH_BYTES && let Some(item) = self.watch.try_next() {
                        self.write_item(&mut out, item)?;
                    }
                }
            }
        }
        Ok(Some(out.into()))
    }

    fn schedule_bookmark(&mut self) {
        let now = Instant::now();
        let last = self.deadline.checked_sub(LAST_BOOKMARK_LEAD).filter(|last| *last > now);
        self.next_bookmark = last.map(|last| last.min(now + BOOKMARK_INTERVAL));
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
        let _ = write!(out, "{{\"type\":\"{event_type}\",\"object\":");
        self.presenter.write_object(out, object, !std::mem::replace(&mut self.has_sent_columns, true))?;
        out.extend_from_slice(b"}\n");
        self.events_sent.inc();
        Ok(())
    }
}
