//! gRPC calls over one HTTP/2 connection.
//!
//! A request is handed to the connection whole, so it leaves in one packet and wakes one task.
//! tonic passes it through three tasks and three writes, which made up a fifth of a create's cost.

use std::num::TryFromIntError;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::client::SendRequest;
use h2::{Ping, PingPong, RecvStream, SendStream};
use http::uri::{InvalidUriParts, PathAndQuery};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

const STREAM_WINDOW_BYTES: u32 = 4 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 16 << 20;
/// The length of a message's prefix: one byte for compression, which is never requested, and four for the length.
const PREFIX_BYTES: usize = 5;
/// The largest message that etcd sends. A watch that catches up gets a thousand revisions in one message.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;
/// The most memory that is reserved for a message before its bytes arrive, whatever length its prefix announces.
const MAX_RESERVED_BYTES: usize = 8 << 20;
/// etcd closes the connection of a client that pings more often than every 5 s, or that pings without an open stream.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(5);
/// This header makes a member that is cut off from its cluster refuse calls and end watches, rather than hang.
const HAS_LEADER: HeaderName = HeaderName::from_static("hasleader");

/// The gRPC status codes that the client distinguishes.
pub mod code {
    pub const INVALID_ARGUMENT: u8 = 3;
    pub const PERMISSION_DENIED: u8 = 7;
    pub const RESOURCE_EXHAUSTED: u8 = 8;
    pub const OUT_OF_RANGE: u8 = 11;
    pub const UNAUTHENTICATED: u8 = 16;
}

/// Why a gRPC call failed.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The request did not leave this process.
    #[error("{0}")]
    NotSent(h2::Error),
    /// The connection failed or the response was malformed. The server may have received the request.
    #[error("{0}")]
    Broken(Breakage),
    /// The server responded with a gRPC status other than OK.
    #[error("{message}")]
    Status { code: u8, message: String },
    /// The response exceeds the limit that the caller gave.
    #[error("the reply is longer than the caller allows")]
    TooLong,
}

/// How a call broke.
#[derive(Debug, thiserror::Error)]
pub enum Breakage {
    #[error(transparent)]
    Connection(#[from] h2::Error),
    #[error(transparent)]
    Uri(#[from] InvalidUriParts),
    #[error(transparent)]
    RequestLength(#[from] TryFromIntError),
    #[error(transparent)]
    Encode(#[from] prost::EncodeError),
    #[error(transparent)]
    Decode(#[from] prost::DecodeError),
    #[error("the answer is HTTP {0}, not gRPC")]
    HttpStatus(StatusCode),
    #[error("the reply is not plain gRPC")]
    NotGrpc,
    #[error("the reply is empty")]
    Empty,
    #[error("the reply has no status")]
    NoStatus,
    #[error("the reply ends within a message")]
    CutShort,
}

fn broken(why: impl Into<Breakage>) -> CallError {
    CallError::Broken(why.into())
}

/// An HTTP/2 connection. It closes when its last clone and its last call are dropped.
#[derive(Clone)]
pub struct Connection {
    origin: Uri,
    requests: SendRequest<Bytes>,
    driver: Arc<AbortOnDropHandle<()>>,
}

impl Connection {
    /// Starts HTTP/2 on `socket`. Set `keep_alive` only for a connection that always has a call open.
    pub async fn over<S>(socket: S, origin: Uri, keep_alive: bool) -> Result<Self, h2::Error>
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let mut settings = h2::client::Builder::new();
        settings.initial_window_size(STREAM_WINDOW_BYTES).initial_connection_window_size(CONNECTION_WINDOW_BYTES);
        let (requests, mut connection) = settings.enable_push(false).handshake(socket).await?;
        let driver = match connection.ping_pong().filter(|_| keep_alive) {
            None => tokio::spawn(async { drop(connection.await) }),
            Some(pings) => tokio::spawn(async {
                tokio::select! {
                    _ = connection => {}
                    () = ping_until_unanswered(pings) => {}
                }
            }),
        };
        Ok(Connection { origin, requests, driver: Arc::new(AbortOnDropHandle::new(driver)) })
    }

    /// Whether the connection has ended.
    pub fn is_closed(&self) -> bool {
        self.driver.is_finished()
    }

    /// Sends one message and returns the one response.
    pub async fn unary<A: Message + Default>(self, path: &'static str, request: &impl Message) -> Result<A, CallError> {
        self.unary_within(path, request, MAX_MESSAGE_BYTES).await
    }

    /// Like [`Connection::unary`], but cancels the call as soon as the response announces more than `max_bytes`.
    pub async fn unary_within<A: Message + Default>(
        self,
        path: &'static str,
        request: &impl Message,
        max_bytes: usize,
    ) -> Result<A, CallError> {
        let mut responses = self.call(path, request, true).await?;
        responses.max_bytes = max_bytes;
        let response = responses.next().await?.ok_or_else(|| broken(Breakage::Empty))?;
        // Reading to the end checks the status, and avoids resetting the stream.
        responses.next::<A>().await?;
        Ok(response)
    }

    /// Sends one message and leaves the request open, so that the server can stream responses.
    pub async fn stream(self, path: &'static str, request: &impl Message) -> Result<ResponseStream, CallError> {
        self.call(path, request, false).await
    }

    async fn call(
        self,
        path: &'static str,
        message: &impl Message,
        is_last: bool,
    ) -> Result<ResponseStream, CallError> {
        let mut uri = self.origin.into_parts();
        uri.path_and_query = Some(PathAndQuery::from_static(path));
        let mut request = http::Request::new(());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = Uri::from_parts(uri).map_err(broken)?;
        for (name, value) in
            [(header::CONTENT_TYPE, "application/grpc"), (header::TE, "trailers"), (HAS_LEADER, "true")]
        {
            request.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        let length = message.encoded_len();
        let mut frame = BytesMut::with_capacity(PREFIX_BYTES + length);
        frame.put_u8(0);
        frame.put_u32(length.try_into().map_err(broken)?);
        message.encode(&mut frame).map_err(broken)?;

        let mut requests = self.requests.ready().await.map_err(CallError::NotSent)?;
        let (response, mut sending) = requests.send_request(request, false).map_err(CallError::NotSent)?;
        // If the stream has ended already, the response says why.
        let _ = sending.send_data(frame.freeze(), is_last);
        let (head, body) = response.await.map_err(broken)?.into_parts();
        if !head.status.is_success() {
            return Err(broken(Breakage::HttpStatus(head.status)));
        }
        // A call that fails at once has its status in the headers instead of the trailers.
        status(&head.headers).unwrap_or(Ok(()))?;
        Ok(ResponseStream {
            body,
            unread: BytesMut::new(),
            max_bytes: MAX_MESSAGE_BYTES,
            _sending: sending,
            _driver: self.driver,
        })
    }
}

async fn ping_until_unanswered(mut pings: PingPong) {
    loop {
        sleep(KEEP_ALIVE_INTERVAL).await;
        if !matches!(timeout(KEEP_ALIVE_TIMEOUT, pings.ping(Ping::opaque())).await, Ok(Ok(_))) {
            return;
        }
    }
}

fn status(headers: &HeaderMap) -> Option<Result<(), CallError>> {
    let code = headers.get("grpc-status")?.to_str().ok()?.parse().ok()?;
    if code == 0 {
        return Some(Ok(()));
    }
    let message = headers.get("grpc-message").map(HeaderValue::as_bytes).unwrap_or_default();
    let message = percent_encoding::percent_decode(message).decode_utf8_lossy().into_owned();
    Some(Err(CallError::Status { code, message }))
}

/// The messages that the server sends for one call.
pub struct ResponseStream {
    body: RecvStream,
    unread: BytesMut,
    max_bytes: usize,
    _sending: SendStream<Bytes>,
    _driver: Arc<AbortOnDropHandle<()>>,
}

impl ResponseStream {
    /// Returns the next message, or `None` once the server has ended the call with status OK. Cancelling loses
    /// nothing.
    pub async fn next<A: Message + Default>(&mut self) -> Result<Option<A>, CallError> {
        loop {
            if let Some(message) = take_message(&mut self.unread, self.max_bytes)? {
                return A::decode(message).map(Some).map_err(broken);
            }
            let Some(data) = self.body.data().await.transpose().map_err(broken)? else { break };
            self.body.flow_control().release_capacity(data.len()).map_err(broken)?;
            self.unread.extend_from_slice(&data);
        }
        let trailers = self.body.trailers().await.map_err(broken)?;
        trailers.as_ref().and_then(status).ok_or_else(|| broken(Breakage::NoStatus))??;
        if self.unread.is_empty() { Ok(None) } else { Err(broken(Breakage::CutShort)) }
    }
}

/// Removes the first message from `unread`, or returns `None` if that message is not complete yet.
fn take_message(unread: &mut BytesMut, max_bytes: usize) -> Result<Option<Bytes>, CallError> {
    let Some(&[is_compressed, ref length @ ..]) = unread.first_chunk::<PREFIX_BYTES>() else { return Ok(None) };
    let length = u32::from_be_bytes(*length) as usize;
    if is_compressed != 0 || length > MAX_MESSAGE_BYTES {
        return Err(broken(Breakage::NotGrpc));
    }
    if length > max_bytes {
        return Err(CallError::TooLong);
    }
    if let missing @ 1.. = (PREFIX_BYTES + length).saturating_sub(unread.len()) {
        unread.reserve(missing.min(MAX_RESERVED_BYTES));
        return Ok(None);
    }
    unread.advance(PREFIX_BYTES);
    let message = unread.split_to(length).freeze();
    if unread.is_empty() {
        // Without this, a watch would keep the buffer of its largest message.
        *unread = BytesMut::new();
    }
    Ok(Some(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_come_whole_wherever_their_bytes_are_cut() {
        let sent = b"\0\0\0\0\x02ab\0\0\0\0\0\0\0\0\0\x01c";
        for size in 1..=sent.len() {
            let mut unread = BytesMut::new();
            let mut messages = Vec::new();
            for piece in sent.chunks(size) {
                unread.extend_from_slice(piece);
                messages.extend(std::iter::from_fn(|| take_message(&mut unread, 2).unwrap()));
            }
            assert_eq!(messages, ["ab", "", "c"]);
        }
        assert!(take_message(&mut BytesMut::from("HTTP/1.1 400"), MAX_MESSAGE_BYTES).is_err());
        assert!(matches!(take_message(&mut BytesMut::from("\0\0\0\0\x03"), 2), Err(CallError::TooLong)));
    }

    #[test]
    fn fuzz_framing() {
        let seeds = [b"\0\0\0\0\x02ab\0\0\0\0\0\0\0\0\0\x01c"];
        fuzz::Fuzzer::new(seeds, "\0 \0\0\0\0\0 \x01 \x7f").bytes(|input| {
            let mut unread = BytesMut::new();
            let mut framed = Vec::new();
            for piece in input.chunks(1 + input.len() / 7) {
                unread.extend_from_slice(piece);
                while let Some(message) = take_message(&mut unread, MAX_MESSAGE_BYTES).transpose() {
                    let Ok(message) = message else { return false };
                    framed.extend([&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat());
                }
                assert!(unread.capacity() <= 4 * (input.len() + MAX_RESERVED_BYTES));
            }
            assert!([&framed, &*unread].concat() == input);
            true
        });
    }
}
