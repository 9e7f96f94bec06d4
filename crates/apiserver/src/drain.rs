//! `write_all` for code that polls a socket by hand.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Buf;
use tokio::io::AsyncWrite;

/// Ready once the socket has taken all of `unsent`. Until then, that keeps what is left.
pub fn poll_drain(
    socket: &mut (impl AsyncWrite + Unpin),
    context: &mut Context<'_>,
    unsent: &mut impl Buf,
) -> Poll<io::Result<()>> {
    while unsent.has_remaining() {
        match ready!(Pin::new(&mut *socket).poll_write(context, unsent.chunk()))? {
            0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
            sent => unsent.advance(sent),
        }
    }
    Poll::Ready(Ok(()))
}
