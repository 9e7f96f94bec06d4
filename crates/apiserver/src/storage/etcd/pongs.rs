//! Answers few of the pings by which etcd sizes its receive window.
//!
//! grpc-go's transport sends one for every request that finds the last answered, and each costs both sides a
//! wake-up and a packet. It waits for this answer without limit, unlike for that to any other ping.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::drain::poll_drain;

/// The whole HTTP/2 frame. Its last eight bytes are what grpc-go marks these pings with.
const SIZING_PONG: &[u8] = b"\0\0\x08\x06\x01\0\0\0\0\x02\x04\x10\x10\x09\x0e\x07\x07";
/// A quarter of etcd's first window, and the most that one frame holds.
const BYTES_PER_PONG: usize = 16 << 10;
/// etcd takes a late pong for a slow network, and does not widen its window. So this many go at once
/// after a full frame, which is the sign of a request that may need a wider one.
const PROMPT_PONGS: usize = 100;

/// A socket for a writer that flushes only between frames.
pub struct SparingPongs<S> {
    socket: S,
    /// Bytes since the last flush.
    unflushed: usize,
    prompt_pongs: usize,
    /// While a pong is held back, how much has been sent ahead of it.
    overtaken_by: Option<usize>,
    /// What is left of a pong that was let go.
    unsent: &'static [u8],
}

impl<S: AsyncWrite + Unpin> SparingPongs<S> {
    pub fn new(socket: S) -> Self {
        SparingPongs { socket, unflushed: 0, prompt_pongs: 0, overtaken_by: None, unsent: &[] }
    }

    fn poll_unsent(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        poll_drain(&mut self.socket, context, &mut self.unsent)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for SparingPongs<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(context, into)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for SparingPongs<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_unsent(context))?;
        let is_pong = self.unflushed == 0 && matches!(parts, [only] if **only == *SIZING_PONG);
        if is_pong && self.prompt_pongs == 0 && self.overtaken_by.is_none() {
            self.overtaken_by = Some(0);
            return Poll::Ready(Ok(SIZING_PONG.len()));
        }
        let sent = ready!(Pin::new(&mut self.socket).poll_write_vectored(context, parts))?;
        self.unflushed += sent;
        self.prompt_pongs = self.prompt_pongs.saturating_sub(is_pong.into());
        self.overtaken_by = self.overtaken_by.map(|before| before + sent);
        Poll::Ready(Ok(sent))
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if std::mem::take(&mut self.unflushed) >= BYTES_PER_PONG {
            self.prompt_pongs = PROMPT_PONGS;
        }
        if self.overtaken_by.take_if(|bytes| *bytes >= BYTES_PER_PONG).is_some() {
            self.unsent = SIZING_PONG;
        }
        ready!(self.poll_unsent(context))?;
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    /// What arrives when each list of pieces is written and then flushed, through a socket that takes 5 bytes at a time.
    async fn received(frames: &[&[&[u8]]]) -> Vec<u8> {
        let ((ours, mut theirs), mut received) = (duplex(5), Vec::new());
        let writing = async {
            let mut socket = SparingPongs::new(ours);
            for pieces in frames {
                for piece in *pieces {
                    socket.write_all(piece).await.unwrap();
                }
                socket.flush().await.unwrap();
            }
        };
        tokio::join!(writing, theirs.read_to_end(&mut received)).1.unwrap();
        received
    }

    #[tokio::test]
    async fn a_sizing_pong_follows_the_frame_that_passes_the_bound() {
        let half: &[u8] = &[b'x'; BYTES_PER_PONG / 2];
        assert!(received(&[&[SIZING_PONG], &[half]]).await == half);
        let twice = received(&[&[SIZING_PONG], &[half], &[half, b"end"], &[SIZING_PONG], &[b"next"]]).await;
        assert!(twice == [half, half, b"end", SIZING_PONG, b"next"].concat());
    }

    #[tokio::test]
    async fn pongs_are_prompt_for_a_while_after_a_full_frame() {
        const FULL: &[u8] = &[b'x'; BYTES_PER_PONG];
        let mut frames: Vec<&[&[u8]]> = vec![&[SIZING_PONG]; PROMPT_PONGS + 1];
        frames.insert(0, &[FULL]);
        assert!(received(&frames).await == [FULL, &SIZING_PONG.repeat(PROMPT_PONGS)].concat());
    }

    #[tokio::test]
    async fn no_frame_cuts_into_a_pong_that_the_socket_took_only_part_of() {
        let ((ours, mut theirs), mut received) = (duplex(5), Vec::new());
        let mut socket = SparingPongs { overtaken_by: Some(BYTES_PER_PONG), ..SparingPongs::new(ours) };
        assert!(socket.flush().now_or_never().is_none());
        let writing = async move { socket.write_all(b"next").await.unwrap() };
        tokio::join!(writing, theirs.read_to_end(&mut received)).1.unwrap();
        assert_eq!(received, [SIZING_PONG, b"next"].concat());
    }

    #[tokio::test]
    async fn other_pongs_and_the_same_bytes_within_a_frame_go_at_once() {
        let keep_alive: &[u8] = b"\0\0\x08\x06\x01\0\0\0\0\0\0\0\0\0\0\0\0";
        assert_eq!(received(&[&[keep_alive]]).await, keep_alive);
        assert_eq!(received(&[&[b"head", SIZING_PONG]]).await, [b"head", SIZING_PONG].concat());
    }
}
