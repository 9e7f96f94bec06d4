//! Where a connection's HTTP/2 streams run.
//!
//! A get or a watch only copies bytes, and handing it to a task of its own would cost more than
//! that. So these run in the connection's task, in turn with the connection. All others get a task.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures::future::{AbortRegistration, Abortable, BoxFuture};
use futures::stream::FuturesUnordered;
use futures::task::AtomicWaker;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::task::yield_now;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

/// How long the streams and the connection may take turns before other tasks get the thread.
const SLICE: Duration = Duration::from_micros(500);
/// A stream wakes itself whenever it sends, and `FuturesUnordered` ends a turn at the second that does.
/// So it takes many turns to gather enough for the connection's to be worth its cost.
const MAX_TURNS_IN_A_ROW: usize = 16;

/// hyper's executor for one connection.
#[derive(Clone)]
pub struct Executor(Arc<Arrivals>);

#[derive(Default)]
struct Arrivals {
    /// Whether the next stream is light, and what ends it early.
    next: Mutex<(bool, Option<AbortRegistration>)>,
    light: Mutex<Vec<BoxFuture<'static, ()>>>,
    heavy: TaskTracker,
}

impl Executor {
    pub fn new(heavy: TaskTracker) -> Self {
        Executor(Arc::new(Arrivals { heavy, ..Arrivals::default() }))
    }

    /// hyper shows a request to the service just before it hands over the stream.
    pub fn expect(&self, is_light: bool, hang_up: Option<AbortRegistration>) {
        *self.0.next.lock() = (is_light, hang_up);
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, stream: F) {
        let (is_light, hang_up) = std::mem::take(&mut *self.0.next.lock());
        let stream = match hang_up {
            Some(hang_up) => Abortable::new(stream, hang_up).map(drop).left_future(),
            None => stream.right_future(),
        };
        if is_light {
            // As in a task, a panic ends only its own request.
            self.0.light.lock().push(AssertUnwindSafe(stream).catch_unwind().map(drop).boxed());
        } else {
            self.0.heavy.spawn(stream);
        }
    }
}

/// Polls the light streams and the connection, each when it was woken.
pub struct Turns {
    executor: Executor,
    streams: FuturesUnordered<BoxFuture<'static, ()>>,
    task: Arc<Task>,
    streams_alarm: (Arc<Alarm>, Waker),
    connection_alarm: (Arc<Alarm>, Waker),
    /// Wakes the task after a slice that ran out.
    rest: Option<BoxFuture<'static, ()>>,
}

#[derive(Default)]
struct Task {
    waker: AtomicWaker,
    is_running: AtomicBool,
}

/// The two wake each other all the time. If that reached tokio, it would rouse another thread for
/// a task that is running already.
struct Alarm {
    has_rung: AtomicBool,
    task: Arc<Task>,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.has_rung.store(true, SeqCst);
        if !self.task.is_running.load(SeqCst) {
            self.task.waker.wake();
        }
    }
}

impl Turns {
    pub fn new(executor: Executor) -> Self {
        let task = Arc::new(Task::default());
        let alarm = || {
            let alarm = Arc::new(Alarm { has_rung: AtomicBool::new(true), task: task.clone() });
            (alarm.clone(), Waker::from(alarm))
        };
        let (streams_alarm, connection_alarm) = (alarm(), alarm());
        Turns { executor, streams: FuturesUnordered::new(), streams_alarm, connection_alarm, task, rest: None }
    }

    /// For when the connection has been told something outside its turn.
    pub fn wake_connection(&self) {
        self.connection_alarm.1.wake_by_ref();
    }

    /// Ready once the connection is. `send` runs after the last turn, and may end the connection too.
    pub fn poll(
        &mut self,
        context: &mut Context<'_>,
        mut connection: impl FnMut(&mut Context<'_>) -> Poll<()>,
        send: impl FnOnce(&mut Context<'_>) -> Poll<()>,
    ) -> Poll<()> {
        let Turns { executor, streams, task, streams_alarm, connection_alarm, rest } = self;
        let is_due = || streams_alarm.0.has_rung.load(SeqCst) || connection_alarm.0.has_rung.load(SeqCst);
        let (mut for_streams, mut for_connection) =
            (Context::from_waker(&streams_alarm.1), Context::from_waker(&connection_alarm.1));
        task.waker.register(context.waker());
        task.is_running.store(true, SeqCst);
        let (until, mut has_time) = (Instant::now() + SLICE, true);
        while has_time && is_due() {
            for _ in (0..MAX_TURNS_IN_A_ROW).take_while(|_| streams_alarm.0.has_rung.swap(false, SeqCst)) {
                while let Poll::Ready(Some(())) = streams.poll_next_unpin(&mut for_streams) {}
                if Instant::now() >= until {
                    break;
                }
            }
            if connection_alarm.0.has_rung.swap(false, SeqCst) && connection(&mut for_connection).is_ready() {
                return Poll::Ready(());
            }
            for stream in executor.0.light.lock().drain(..) {
                streams.push(stream);
                streams_alarm.0.has_rung.store(true, SeqCst);
            }
            has_time = Instant::now() < until;
        }
        let sent = send(&mut for_connection);
        task.is_running.store(false, SeqCst);
        // A yield has tokio look at its sockets and timers first. It would not for 61 slices otherwise.
        if is_due() && (has_time || rest.insert(yield_now().boxed()).poll_unpin(context).is_ready()) {
            context.waker().wake_by_ref();
        }
        sent
    }
}

impl Drop for Turns {
    /// A stream holds the executor, so one that never had a turn would keep itself alive.
    fn drop(&mut self) {
        self.executor.0.light.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use hyper::rt::Executor as _;
    use tokio::sync::mpsc;

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn no_wake_is_lost_and_a_panic_ends_only_its_stream() {
        let (executor, (frames, mut written)) = (Executor::new(TaskTracker::new()), mpsc::channel(1));
        for is_light in [true, true, false, true] {
            let frames = frames.clone();
            executor.expect(is_light, None);
            executor.execute(async move {
                for _ in 0..1000 {
                    tokio::spawn(async {}).await.unwrap();
                    frames.send(()).await.unwrap();
                }
            });
        }
        executor.expect(true, None);
        executor.execute(async { panic!("on purpose") });
        drop(frames);

        let (mut turns, mut count) = (Turns::new(executor), 0);
        let mut connection = |context: &mut Context<'_>| {
            while std::task::ready!(written.poll_recv(context)).is_some() {
                count += 1;
            }
            Poll::Ready(())
        };
        let all = poll_fn(|context| turns.poll(context, &mut connection, |_| Poll::Pending));
        tokio::time::timeout(Duration::from_secs(60), all).await.unwrap();
        assert_eq!(count, 4000);
    }

    #[tokio::test]
    async fn a_stream_that_never_rests_holds_up_neither_the_connection_nor_a_timer() {
        let (executor, began) = (Executor::new(TaskTracker::new()), Instant::now());
        executor.expect(true, None);
        executor.execute(poll_fn(move |context| {
            assert!(began.elapsed() < Duration::from_secs(60));
            context.waker().wake_by_ref();
            Poll::Pending
        }));
        let (mut turns, (slices, mut count)) = (Turns::new(executor), tokio::sync::watch::channel(0));
        let serving = tokio::spawn(poll_fn(move |context| {
            let mut has_had_turn = false;
            let connection = |context: &mut Context<'_>| {
                has_had_turn = true;
                context.waker().wake_by_ref();
                Poll::Pending
            };
            let polled = turns.poll(context, connection, |_| Poll::Pending);
            slices.send_modify(|count| *count += u32::from(has_had_turn));
            polled
        }));
        tokio::time::sleep(2 * SLICE).await;
        // A slower machine has fewer.
        assert!(*count.borrow() < 20, "{} slices", *count.borrow());
        let goes_on = count.wait_for(|count| *count >= 20);
        tokio::time::timeout(Duration::from_secs(30), goes_on).await.unwrap().unwrap();
        serving.abort();
    }

    #[test]
    fn a_stream_that_arrives_as_the_connection_ends_is_dropped() {
        let executor = Executor::new(TaskTracker::new());
        let (turns, held_by_stream) = (Turns::new(executor.clone()), executor.clone());
        executor.expect(true, None);
        executor.execute(async move { drop(held_by_stream) });
        drop(turns);
        assert_eq!(Arc::strong_count(&executor.0), 1);
    }
}
