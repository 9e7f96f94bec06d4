//! A reply on its way out. A client that stops reading does not get to keep what it holds.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body as _, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::observe::Record;
use crate::rest::reply::Body;

const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const STALL_CHECK_INTERVAL: Duration = Duration::from_secs(30);

/// hyper does not poll a body while its client is not reading, so no timer inside the body could
/// fire. The body is kept where a task of our own can reach it.
pub struct Delivery<R = Record>(Arc<Slot<R>>);

type Slot<R> = Mutex<Option<Held<R>>>;

struct Held<R> {
    body: Body,
    record: R,
    /// When the last chunk was handed over, until the next is asked for.
    waiting_since: Option<Instant>,
}

impl<R: Send + 'static> Delivery<R> {
    pub fn new(body: Body, record: R) -> Self {
        let is_streamed = body.size_hint().exact().is_none();
        let slot = Arc::new(Mutex::new(Some(Held { body, record, waiting_since: Some(Instant::now()) })));
        if is_streamed {
            tokio::spawn(drop_when_stalled(Arc::downgrade(&slot)));
        }
        Delivery(slot)
    }
}

async fn drop_when_stalled<R>(slot: Weak<Slot<R>>) {
    loop {
        tokio::time::sleep(STALL_CHECK_INTERVAL).await;
        let Some(slot) = slot.upgrade() else { return };
        if slot
            .lock()
            .take_if(|held| held.waiting_since.is_some_and(|since| since.elapsed() >= STALL_TIMEOUT))
            .is_some()
        {
            return;
        }
    }
}

impl hyper::body::Body for Delivery {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut slot = self.0.lock();
        let Some(held) = slot.as_mut() else { return Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into()))) };
        let polled = Pin::new(&mut held.body).poll_frame(context);
        held.waiting_since = polled.is_ready().then(Instant::now);
        if let Poll::Ready(Some(Ok(frame))) = &polled {
            held.record.note_sent(frame.data_ref().map_or(0, Bytes::len));
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|held| held.body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.0.lock().as_ref().map(|held| held.body.size_hint()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rest::reply;

    #[tokio::test(start_paused = true)]
    async fn a_stream_is_dropped_when_its_reader_stalls_but_not_when_it_is_quiet() {
        let held = [Arc::new(()), Arc::new(())];
        let open =
            |held: &Arc<()>| Delivery::new(reply::stream("", futures::stream::pending()).into_body(), held.clone());
        let [_unread, quiet] = held.each_ref().map(open);
        quiet.0.lock().as_mut().unwrap().waiting_since = None;
        tokio::time::sleep(STALL_TIMEOUT + STALL_CHECK_INTERVAL).await;
        assert_eq!(held.each_ref().map(Arc::strong_count), [1, 2]);
    }
}
