//! One connection, from its handshake to its end.

mod cork;
mod handshakes;
mod streams;

use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::net::TcpStream;
use tokio::time::{Instant, interval_at, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::cork::Cork;
use self::streams::{Executor, InlineScheduler};
use super::authn::Peer;
use super::pipeline::{Arrival, Pipeline};
use super::tls;

/// All of a cluster's users share the aggregator's connections. The aggregator buffers 4 MiB for each reply that is not
/// read, and 1 GiB for a connection, so with more streams one user could block a whole connection.
const MAX_STREAMS: u32 = 250;
const MAX_HEADER_BYTES: u32 = 1 << 20;
/// A request whose body is not being read yet holds at most one stream's window of the connection's.
const STREAM_WINDOW_BYTES: u32 = 64 << 10;
const CONNECTION_WINDOW_BYTES: u32 = (MAX_STREAMS + 1) * STREAM_WINDOW_BYTES;
/// A stream is asked for more of its reply only while less than this waits to be sent.
const STREAM_BUFFER_BYTES: usize = 128 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);
const PING_INTERVAL: Duration = Duration::from_secs(30);
pub const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Ending {
    /// Once this token is cancelled, the connection takes no more requests.
    pub draining: CancellationToken,
    /// Once this token is cancelled, a draining connection stops waiting for the requests in progress.
    pub cut_off: CancellationToken,
}

fn protocol(executor: Executor) -> Builder<Executor> {
    let mut builder = Builder::new(executor);
    builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEADER_BYTES as usize);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEADER_BYTES)
        .max_send_buf_size(STREAM_BUFFER_BYTES)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES);
    builder
}

pub async fn serve(
    stream: TcpStream,
    address: SocketAddr,
    acceptor: TlsAcceptor,
    pipeline: Arc<Pipeline>,
    requests: TaskTracker,
    Ending { draining, cut_off }: Ending,
) {
    // A failure to set TCP_NODELAY costs only latency.
    let _ = stream.set_nodelay(true);
    let handshake = timeout(HANDSHAKE_TIMEOUT, handshakes::paced(acceptor.accept(stream)));
    let stream = match draining.run_until_cancelled(handshake).await {
        Some(Ok(Ok(stream))) => stream,
        // Only invalid TLS is logged, because a TCP probe also fails the handshake when it connects and leaves.
        Some(Ok(Err(error))) if error.kind() == std::io::ErrorKind::InvalidData => {
            return tracing::warn!(peer = %address, error = tls::explain(&error), "TLS handshake failed");
        }
        _ => return,
    };
    let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
    let peer = Arc::new(Peer::new(address, chain));

    // Each request holds a count on `activity` until its reply is out.
    let activity = Arc::new(());
    let was_used = AtomicBool::new(false);
    let executor = Executor::new(requests);
    let service = hyper::service::service_fn(|request| {
        was_used.store(true, Ordering::Relaxed);
        let mut arrival = Arrival::new(request, peer.clone(), activity.clone());
        executor.classify_next(arrival.is_light(), arrival.hang_up_on_stall());
        // The future is boxed so that its memory is freed when the reply begins, and is not held throughout a watch.
        Box::pin(pipeline.clone().handle(arrival)).map(Ok::<_, Infallible>)
    });
    let protocol = protocol(executor.clone());
    let socket = Cork::new(stream);
    let mut scheduler = InlineScheduler::new(executor.clone());
    let mut serving = pin!(protocol.serve_connection(TokioIo::new(socket.clone()), service));
    let until_broken = |context: &mut Context<'_>| match socket.poll_send(context) {
        Poll::Ready(Err(_)) => Poll::Ready(()),
        _ => Poll::Pending,
    };
    let mut idle_checks = interval_at(Instant::now() + IDLE_TIMEOUT, IDLE_TIMEOUT);
    let until_idle = async {
        loop {
            idle_checks.tick().await;
            if !was_used.swap(false, Ordering::Relaxed) && Arc::strong_count(&activity) == 1 {
                break;
            }
        }
    };
    // `FuturesUnordered` polls this future only when draining or the idle timer wakes it, and not at each request.
    let mut closing = FuturesUnordered::from_iter([draining.run_until_cancelled(until_idle)]);

    let mut is_closing = false;
    let mut drained = pin!(async { timeout(DRAIN_TIMEOUT, cut_off.cancelled()).await });
    poll_fn(|context| {
        if !is_closing && closing.poll_next_unpin(context).is_ready() {
            is_closing = true;
            serving.as_mut().graceful_shutdown();
            scheduler.wake_connection();
        }
        if is_closing && drained.as_mut().poll(context).is_ready() {
            return Poll::Ready(());
        }
        scheduler.poll(context, |context| serving.as_mut().poll(context).map(drop), until_broken)
    })
    .await;
    // A connection that ends in an error may still have a reply to send, such as a 400.
    let _ = poll_fn(|context| socket.poll_send(context)).now_or_never();
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use bytes::Bytes;
    use tokio::sync::watch;

    use super::*;
    use crate::rest::reply;

    /// The clock stands still, so no slice of time runs out.
    #[tokio::test(start_paused = true)]
    async fn one_change_reaches_a_connections_watchers_in_one_poll() {
        let (ours, theirs) = tokio::io::duplex(1 << 20);
        let (change, changes) = watch::channel(());
        let executor = Executor::new(TaskTracker::new());
        let polls = AtomicUsize::new(0);
        let service = hyper::service::service_fn(|_| {
            executor.classify_next(true, None);
            let events = futures::stream::unfold(changes.clone(), |mut changes| async {
                tokio::task::unconstrained(changes.changed()).await.ok()?;
                Some((Ok(Bytes::from_static(&[b'x'; 2000])), changes))
            });
            std::future::ready(Ok::<_, Infallible>(reply::stream("text/plain", events)))
        });
        let protocol = protocol(executor.clone());
        let socket = Cork::new(ours);
        let mut scheduler = InlineScheduler::new(executor.clone());
        let mut serving = pin!(protocol.serve_connection(TokioIo::new(socket.clone()), service));
        let mut connection_polls = 0;
        let server = poll_fn(|context| {
            let connection = |context: &mut Context<'_>| {
                // Nothing else would end a busy loop while the clock stands still.
                connection_polls += 1;
                assert!(connection_polls < 100_000);
                serving.as_mut().poll(context).map(drop)
            };
            let send = |context: &mut Context<'_>| {
                polls.fetch_add(1, Ordering::Relaxed);
                assert!(socket.poll_send(context).is_ready());
                Poll::Pending
            };
            scheduler.poll(context, connection, send)
        });
        let client = async {
            let handshake =
                h2::client::Builder::new().initial_connection_window_size(1 << 30).handshake::<_, Bytes>(theirs);
            let (mut requests, connection) = handshake.await.unwrap();
            tokio::spawn(connection);
            let mut watches = Vec::new();
            for _ in 0..200 {
                let request = http::Request::get("https://server/").body(()).unwrap();
                watches.push(requests.send_request(request, true).unwrap().0.await.unwrap().into_body());
            }
            polls.store(0, Ordering::Relaxed);
            change.send(()).unwrap();
            for watch in &mut watches {
                assert_eq!(watch.data().await.unwrap().unwrap().len(), 2000);
            }
        };
        tokio::select! {
            biased;
            ended = timeout(Duration::from_secs(60), client) => ended.unwrap(),
            () = server => panic!("the connection ended"),
        }
        assert_eq!(polls.into_inner(), 1);
    }
}
