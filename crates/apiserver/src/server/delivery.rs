//! The body of a reply while it is being sent. If its client stops reading, the body is dropped to free its memory.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::AbortHandle;
use hyper::body::{Body as _, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::time::{Instant, Sleep, sleep};

use super::observe::Record;
use crate::fairness::{Account, Pool, Reservation, Throttle};
use crate::rest::reply::Body;

const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const STALL_CHECK_INTERVAL: Duration = Duration::from_secs(30);
/// A reply waits while its user has too many unsent bytes. The pause between checks doubles from `MIN_PAUSE` on.
const MIN_PAUSE: Duration = Duration::from_millis(5);
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// hyper does not poll a body while its client is not reading, so no timer inside the body could
/// fire. The body is kept where a task of our own can reach it.
pub struct Delivery<R = Record>(Arc<Slot<R>>);

type Polled = Poll<Option<io::Result<Frame<Bytes>>>>;
type Slot<R> = Mutex<Option<Held<R>>>;

struct Held<R> {
    body: Body,
    record: R,
    share: Option<UserShare>,
    /// When the last chunk was handed to hyper. It is `None` while the body itself has nothing to send.
    waiting_since: Option<Instant>,
}

/// The user whose share the reply's bytes count against.
struct UserShare {
    account: Arc<Account>,
    /// The reservation for a first chunk that was already in memory when the reply began.
    prepaid: Option<Reservation>,
    /// The CPU throttle, for a stream that has a task of its own.
    throttle: Option<Throttle>,
    pause: Option<(Pin<Box<Sleep>>, Duration)>,
}

/// A chunk that counts against its user's unsent bytes until the connection drops it.
struct Unsent {
    bytes: Bytes,
    _reservation: Reservation,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl UserShare {
    /// Waits until the user may have more unsent bytes. It checks on a timer, because waking every waiting reply for
    /// every chunk that is sent would cost too much.
    fn poll_room(&mut self, context: &mut Context<'_>) -> Poll<()> {
        while self.prepaid.is_none() && !self.account.has_room(Pool::Unsent) {
            let (timer, length) = self.pause.get_or_insert_with(|| (Box::pin(sleep(MIN_PAUSE)), MIN_PAUSE));
            ready!(timer.poll_unpin(context));
            *length = MAX_PAUSE.min(*length * 2);
            timer.as_mut().reset(Instant::now() + *length);
            // The reply leaves the queue for a CPU permit while it waits, so that the user's other requests can run.
            self.throttle.iter_mut().for_each(|throttle| *throttle = Throttle::default());
        }
        self.pause = None;
        Poll::Ready(())
    }

    fn poll_chunk(&mut self, body: &mut Body, context: &mut Context<'_>) -> Polled {
        let mut next = |context: &mut Context<'_>| Pin::new(&mut *body).poll_frame(context);
        let polled = match &mut self.throttle {
            Some(throttle) => throttle.poll(&self.account, false, context, next),
            None => next(context),
        };
        polled.map_ok(|frame| {
            frame.map_data(|bytes| {
                let _reservation =
                    self.prepaid.take().unwrap_or_else(|| self.account.force_reserve(Pool::Unsent, bytes.len()));
                Bytes::from_owner(Unsent { bytes, _reservation })
            })
        })
    }
}

impl<R: Send + 'static> Delivery<R> {
    pub fn new(
        body: Body,
        record: R,
        account: Option<Arc<Account>>,
        is_light: bool,
        hang_up: Option<AbortHandle>,
    ) -> Self {
        let ready = body.size_hint().lower() as usize;
        let is_streamed = body.size_hint().exact().is_none();
        let share = account.map(|account| UserShare {
            prepaid: (ready > 0).then(|| account.force_reserve(Pool::Unsent, ready)),
            throttle: (is_streamed && !is_light).then(Throttle::default),
            pause: None,
            account,
        });
        let slot = Arc::new(Mutex::new(Some(Held { body, record, share, waiting_since: Some(Instant::now()) })));
        if is_streamed {
            tokio::spawn(drop_when_stalled(Arc::downgrade(&slot), hang_up));
        }
        Delivery(slot)
    }
}

async fn drop_when_stalled<R>(slot: Weak<Slot<R>>, hang_up: Option<AbortHandle>) {
    loop {
        sleep(STALL_CHECK_INTERVAL).await;
        let Some(slot) = slot.upgrade() else { return };
        let is_stalled = |held: &mut Held<R>| held.waiting_since.is_some_and(|since| since.elapsed() >= STALL_TIMEOUT);
        // A locked body is being polled, so it has not stalled. Waiting for the lock could take long.
        if slot.try_lock().is_some_and(|mut slot| slot.take_if(is_stalled).is_some()) {
            return hang_up.iter().for_each(AbortHandle::abort);
        }
    }
}

impl hyper::body::Body for Delivery {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled {
        let mut slot = self.0.lock();
        let Some(held) = slot.as_mut() else { return Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into()))) };
        let polled = match &mut held.share {
            Some(share) => {
                if share.poll_room(context).is_pending() {
                    held.waiting_since.get_or_insert_with(Instant::now);
                    return Poll::Pending;
                }
                share.poll_chunk(&mut held.body, context)
            }
            None => Pin::new(&mut held.body).poll_frame(context),
        };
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
        let held = [(); 2].map(|()| (Arc::new(()), AbortHandle::new_pair().0));
        let open = |(record, hang_up): &(Arc<()>, AbortHandle)| {
            let body = reply::stream("", futures::stream::pending()).into_body();
            Delivery::new(body, record.clone(), None, true, Some(hang_up.clone()))
        };
        let [_unread, quiet] = held.each_ref().map(open);
        quiet.0.lock().as_mut().unwrap().waiting_since = None;
        tokio::time::sleep(STALL_TIMEOUT + STALL_CHECK_INTERVAL).await;
        let states = held.each_ref().map(|(record, hang_up)| (Arc::strong_count(record), hang_up.is_aborted()));
        assert_eq!(states, [(1, true), (2, false)]);
    }
}
