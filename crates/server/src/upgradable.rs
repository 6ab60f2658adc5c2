//! A socket that an upgrade may take away from HTTP, together with what its last request holds.

use std::io::{IoSlice, Result};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::StatusCode;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::Response;
use crate::body::Held;

/// What lasts as long as one connection.
#[derive(Clone, Default)]
pub(crate) struct Tenancy(Arc<Mutex<Held>>);

impl Tenancy {
    /// An upgraded request goes on after its response's body has ended, until the socket is closed.
    pub fn extend_if_upgraded(&self, response: &mut Response) {
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            *self.0.lock() = response.body_mut().release();
        }
    }

    pub fn of<S>(self, socket: S) -> Upgradable<S> {
        Upgradable { socket, _tenancy: self }
    }
}

pub(crate) struct Upgradable<S> {
    socket: S,
    _tenancy: Tenancy,
}

impl<S: AsyncRead + Unpin> AsyncRead for Upgradable<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Upgradable<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
