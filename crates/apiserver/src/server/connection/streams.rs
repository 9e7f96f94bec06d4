//! Decides where a connection's HTTP/2 streams run.
//!
//! A get or a watch only copies bytes, which costs less than handing it to another task. Such a "light" stream runs
//! inline: the connection's own task polls it, alternating with the connection. Every other stream gets a task.
//!
//! Inline streams and the `Cork` were measured together, through the aggregator, against a server with a task for each
//! stream and no `Cork`. They save about 20% of the server's CPU for a watch event with 200 watchers, and at most 11%
//! for a get.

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

/// How long the scheduler may poll the streams and the connection before other tasks get the thread.
const SLICE: Duration = Duration::from_micros(500);
/// A stream wakes itself whenever it sends, and `FuturesUnordered` returns after the second stream that does so. The
/// streams are therefore polled many times, to gather enough output to be worth a poll of the connection.
const MAX_STREAM_POLLS_IN_A_ROW: usize = 16;

/// hyper's executor for one connection.
#[derive(Clone)]
pub struct Executor(Arc<NewStreams>);

#[derive(Default)]
struct NewStreams {
    /// Whether the next stream is light, and the registration through which it can be aborted.
    next: Mutex<(bool, Option<AbortRegistration>)>,
    light: Mutex<Vec<BoxFuture<'static, ()>>>,
    heavy: TaskTracker,
}

impl Executor {
    pub fn new(heavy: TaskTracker) -> Self {
        Executor(Arc::new(NewStreams { heavy, ..NewStreams::default() }))
    }

    /// Says how to run the next stream. The service calls this, because hyper passes a request to the service just
    /// before it passes the request's stream to the executor.
    pub fn classify_next(&self, is_light: bool, hang_up: Option<AbortRegistration>) {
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

/// Polls the light streams and the connection in one task, each only after it was woken.
pub struct InlineScheduler {
    executor: Executor,
    streams: FuturesUnordered<BoxFuture<'static, ()>>,
    task: Arc<Task>,
    streams_wake: (Arc<WakeFlag>, Waker),
    connection_wake: (Arc<WakeFlag>, Waker),
    /// Wakes the task after a slice that ran out.
    pending_yield: Option<BoxFuture<'static, ()>>,
}

#[derive(Default)]
struct Task {
    waker: AtomicWaker,
    is_running: AtomicBool,
}

/// Records that the streams or the connection were woken, and wakes their task only if it is not running. They wake
/// each other constantly, and tokio would otherwise wake another thread for a task that is running already.
struct WakeFlag {
    woken: AtomicBool,
    task: Arc<Task>,
}

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.store(true, SeqCst);
        if !self.task.is_running.load(SeqCst) {
            self.task.waker.wake();
        }
    }
}

impl InlineScheduler {
    pub fn new(executor: Executor) -> Self {
        let task = Arc::new(Task::default());
        let flag = || {
            let flag = Arc::new(WakeFlag { woken: AtomicBool::new(true), task: task.clone() });
            (flag.clone(), Waker::from(flag))
        };
        let streams_wake = flag();
        let connection_wake = flag();
        InlineScheduler {
            executor,
            streams: FuturesUnordered::new(),
            streams_wake,
            connection_wake,
            task,
            pending_yield: None,
        }
    }

    /// Schedules a poll of the connection. Call it after changing the connection from outside [`Self::poll`].
    pub fn wake_connection(&self) {
        self.connection_wake.1.wake_by_ref();
    }

    /// Polls for up to one [`SLICE`], and is ready once `connection` is. `send` runs after the last poll of the slice,
    /// and ends the connection too if it is ready.
    pub fn poll(
        &mut self,
        context: &mut Context<'_>,
        mut connection: impl FnMut(&mut Context<'_>) -> Poll<()>,
        send: impl FnOnce(&mut Context<'_>) -> Poll<()>,
    ) -> Poll<()> {
        let InlineScheduler { executor, streams, task, streams_wake, connection_wake, pending_yield } = self;
        let is_due = || streams_wake.0.woken.load(SeqCst) || connection_wake.0.woken.load(SeqCst);
        let mut for_streams = Context::from_waker(&streams_wake.1);
        let mut for_connection = Context::from_waker(&connection_wake.1);
        task.waker.register(context.waker());
        task.is_running.store(true, SeqCst);
        let until = Instant::now() + SLICE;
        let mut has_time = true;
        while has_time && is_due() {
            for _ in (0..MAX_STREAM_POLLS_IN_A_ROW).take_while(|_| streams_wake.0.woken.swap(false, SeqCst)) {
                while let Poll::Ready(Some(())) = streams.poll_next_unpin(&mut for_streams) {}
                if Instant::now() >= until {
                    break;
                }
            }
            if connection_wake.0.woken.swap(false, SeqCst) && connection(&mut for_connection).is_ready() {
                return Poll::Ready(());
            }
            for stream in executor.0.light.lock().drain(..) {
                streams.push(stream);
                streams_wake.0.woken.store(true, SeqCst);
            }
            has_time = Instant::now() < until;
        }
        let sent = send(&mut for_connection);
        task.is_running.store(false, SeqCst);
        // A yield makes tokio check its sockets and timers first. Without one, tokio checks only every 61 slices.
        if is_due() && (has_time || pending_yield.insert(yield_now().boxed()).poll_unpin(context).is_ready()) {
            context.waker().wake_by_ref();
        }
        sent
    }
}

impl Drop for InlineScheduler {
    /// A stream holds the executor, so a stream that is still in the executor's queue would keep itself alive.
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
        let executor = Executor::new(TaskTracker::new());
        let (frames, mut written) = mpsc::channel(1);
        for is_light in [true, true, false, true] {
            let frames = frames.clone();
            executor.classify_next(is_light, None);
            executor.execute(async move {
                for _ in 0..1000 {
                    tokio::spawn(async {}).await.unwrap();
                    frames.send(()).await.unwrap();
                }
            });
        }
        executor.classify_next(true, None);
        executor.execute(async { panic!("on purpose") });
        drop(frames);

        let mut scheduler = InlineScheduler::new(executor);
        let mut count = 0;
        let mut connection = |context: &mut Context<'_>| {
            while std::task::ready!(written.poll_recv(context)).is_some() {
                count += 1;
            }
            Poll::Ready(())
        };
        let all = poll_fn(|context| scheduler.poll(context, &mut connection, |_| Poll::Pending));
        tokio::time::timeout(Duration::from_secs(60), all).await.unwrap();
        assert_eq!(count, 4000);
    }

    #[tokio::test]
    async fn a_stream_that_always_wakes_itself_holds_up_neither_the_connection_nor_a_timer() {
        let executor = Executor::new(TaskTracker::new());
        let began = Instant::now();
        executor.classify_next(true, None);
        executor.execute(poll_fn(move |context| {
            assert!(began.elapsed() < Duration::from_secs(60));
            context.waker().wake_by_ref();
            Poll::Pending
        }));
        let mut scheduler = InlineScheduler::new(executor);
        let (slices, mut count) = tokio::sync::watch::channel(0);
        let serving = tokio::spawn(poll_fn(move |context| {
            let mut was_polled = false;
            let connection = |context: &mut Context<'_>| {
                was_polled = true;
                context.waker().wake_by_ref();
                Poll::Pending
            };
            let polled = scheduler.poll(context, connection, |_| Poll::Pending);
            slices.send_modify(|count| *count += u32::from(was_polled));
            polled
        }));
        tokio::time::sleep(2 * SLICE).await;
        // A slower machine runs fewer slices, so only an upper bound is checked.
        assert!(*count.borrow() < 20, "{} slices", *count.borrow());
        let goes_on = count.wait_for(|count| *count >= 20);
        tokio::time::timeout(Duration::from_secs(30), goes_on).await.unwrap().unwrap();
        serving.abort();
    }

    #[test]
    fn a_stream_that_arrives_as_the_connection_ends_is_dropped() {
        let executor = Executor::new(TaskTracker::new());
        let scheduler = InlineScheduler::new(executor.clone());
        let held_by_stream = executor.clone();
        executor.classify_next(true, None);
        executor.execute(async move { drop(held_by_stream) });
        drop(scheduler);
        assert_eq!(Arc::strong_count(&executor.0), 1);
    }
}
