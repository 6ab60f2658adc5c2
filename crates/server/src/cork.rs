//! Gathers what an HTTP/2 connection writes in one turn. Left alone, it makes a system call for every frame.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tower::BoxError;

/// Four TLS records, which is what rustls sends in one call.
const CAPACITY: usize = 64_000;

/// A stream on which a flush waits for the end of the turn. It must be used only within [`Cork::around`].
pub(crate) struct Cork<S>(Arc<Mutex<Gathered<S>>>);

struct Gathered<S> {
    stream: S,
    bytes: Vec<u8>,
    sent: usize,
    is_blocked: bool,
}

impl<S: AsyncWrite + Unpin> Gathered<S> {
    fn poll_send(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while self.sent < self.bytes.len() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.bytes[self.sent..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.sent += written,
            }
        }
        // An idle connection keeps no buffer.
        (self.bytes, self.sent) = (Vec::new(), 0);
        Pin::new(&mut self.stream).poll_flush(cx)
    }
}

impl<S: AsyncWrite + Unpin> Cork<S> {
    /// Runs what `connect` makes of the corked stream, and sends what that has written each time it waits.
    pub async fn around<F>(stream: S, connect: impl FnOnce(Self) -> F) -> Result<(), BoxError>
    where
        F: Future<Output = Result<(), BoxError>>,
    {
        let shared = Arc::new(Mutex::new(Gathered { stream, bytes: Vec::new(), sent: 0, is_blocked: false }));
        let mut connection = pin!(connect(Self(shared.clone())));
        poll_fn(|cx| {
            let outcome = connection.as_mut().poll(cx);
            let mut gathered = shared.lock();
            // A writer that found no room has asked the socket to wake it. Sending here could use that wake-up.
            if std::mem::take(&mut gathered.is_blocked) {
                return outcome;
            }
            match gathered.poll_send(cx) {
                Poll::Ready(Err(error)) if outcome.is_pending() => Poll::Ready(Err(error.into())),
                _ => outcome,
            }
        })
        .await
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Cork<S> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().stream).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Cork<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut gathered = self.0.lock();
        if gathered.bytes.len() == CAPACITY {
            let sent = gathered.poll_send(cx);
            gathered.is_blocked = sent.is_pending();
            ready!(sent)?;
        }
        let room = CAPACITY - gathered.bytes.len();
        let taken = &bytes[..bytes.len().min(room)];
        gathered.bytes.reserve_exact(room);
        gathered.bytes.extend_from_slice(taken);
        Poll::Ready(Ok(taken.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let mut gathered = self.0.lock();
        ready!(gathered.poll_send(cx))?;
        Pin::new(&mut gathered.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn every_byte_arrives_in_order_through_a_narrow_pipe() {
        let message: Vec<u8> = (0..3 * CAPACITY + 7).map(|n| (n % 251) as u8).collect();
        let (near, mut far) = duplex(1000);
        let writer = Cork::around(near, async |mut corked| {
            corked.write_all(&message).await?;
            // The reader answers only once it has everything, so the tail must go out while this waits.
            Ok(corked.read_u8().await.map(drop)?)
        });
        let mut received = vec![0; message.len()];
        let reader = async { far.read_exact(&mut received).await.and(far.write_u8(1).await) };
        let (written, read) = tokio::join!(writer, reader);
        assert!(written.is_ok() && read.is_ok() && received == message);
    }
}
