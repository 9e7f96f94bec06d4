//! Gathers a connection's frames, so that those that are ready together share a TLS record and a system call.
//!
//! HTTP/2 flushes after each frame of data. With 200 watchers that is 200 writes for one change.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Once this many bytes are gathered, they are sent before another write is accepted.
const FULL_BYTES: usize = 48 << 10;
/// The buffer capacity that a connection keeps between bursts.
const IDLE_BYTES: usize = 8 << 10;

/// A socket whose `flush` does nothing. Its owner keeps a clone, and must call [`Cork::poll_send`]
/// after whatever may have written.
pub struct Cork<S>(Arc<Mutex<State<S>>>);

struct State<S> {
    socket: S,
    gathered: BytesMut,
    /// The largest size of `gathered` since everything was last sent.
    peak: usize,
}

impl<S> Clone for Cork<S> {
    fn clone(&self) -> Self {
        Cork(self.0.clone())
    }
}

impl<S: AsyncWrite + Unpin> Cork<S> {
    pub fn new(socket: S) -> Self {
        Cork(Arc::new(Mutex::new(State { socket, gathered: BytesMut::new(), peak: 0 })))
    }

    pub fn poll_send(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut state = self.0.lock();
        if state.peak == 0 {
            return Poll::Ready(Ok(()));
        }
        ready!(state.poll_write_gathered(context))?;
        ready!(Pin::new(&mut state.socket).poll_flush(context))?;
        if std::mem::take(&mut state.peak) > IDLE_BYTES {
            state.gathered = BytesMut::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> State<S> {
    /// Writes the gathered bytes to the socket, and is ready once the socket has taken all of them.
    fn poll_write_gathered(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.gathered.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(context, &self.gathered))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                sent => self.gathered.advance(sent),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Cork<S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().socket).poll_read(context, into)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Cork<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.0.lock();
        if state.gathered.len() >= FULL_BYTES {
            ready!(state.poll_write_gathered(context))?;
        }
        let before = state.gathered.len();
        for part in parts {
            let room = FULL_BYTES - state.gathered.len();
            // A burst reserves the full buffer at once, to avoid repeated reallocation.
            let is_burst = state.gathered.len() + part.len() > IDLE_BYTES;
            state.gathered.reserve(if is_burst { room } else { 0 });
            state.gathered.extend_from_slice(part.get(..room).unwrap_or(part));
        }
        state.peak = state.peak.max(state.gathered.len());
        Poll::Ready(Ok(state.gathered.len() - before))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(context))?;
        Pin::new(&mut self.0.lock().socket).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn bytes_wait_to_be_sent_and_a_slow_reader_bounds_them() {
        let (ours, mut theirs) = duplex(1000);
        let mut cork = Cork::new(ours);
        cork.write_all(b"a").await.unwrap();
        cork.flush().await.unwrap();
        assert!(theirs.read_u8().now_or_never().is_none());
        poll_fn(|context| cork.poll_send(context)).await.unwrap();
        assert_eq!(theirs.read_u8().await.unwrap(), b'a');

        let sent = Vec::from_iter((0..1_000_000).map(|index| (index % 251) as u8));
        let mut received = Vec::new();
        let state = cork.0.clone();
        let mut writing = Box::pin(async {
            cork.write_all(&sent).await.unwrap();
            cork.shutdown().await.unwrap();
        });
        assert!(writing.as_mut().now_or_never().is_none());
        assert!(state.lock().gathered.len() <= FULL_BYTES);
        tokio::join!(writing, theirs.read_to_end(&mut received)).1.unwrap();
        assert!(received == sent);
    }
}
