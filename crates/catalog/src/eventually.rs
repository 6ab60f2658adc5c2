//! A future that is nearly always ready, and then costs no allocation.

use std::pin::Pin;
use std::task::{Context, Poll};

pub struct Eventually<'a, T>(State<'a, T>);

enum State<'a, T> {
    Ready(Option<T>),
    Waiting(Pin<Box<dyn Future<Output = T> + Send + 'a>>),
}

impl<'a, T: 'a> Eventually<'a, T> {
    pub fn now(value: T) -> Self {
        Self(State::Ready(Some(value)))
    }

    pub fn later(work: impl Future<Output = T> + Send + 'a) -> Self {
        Self(State::Waiting(Box::pin(work)))
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.0, State::Ready(_))
    }

    /// The value if it needs no wait, or else this again.
    pub fn ready(self) -> Result<T, Self> {
        if let State::Ready(Some(value)) = self.0 { Ok(value) } else { Err(self) }
    }

    pub fn map<U: 'a>(self, convert: impl FnOnce(T) -> U + Send + 'a) -> Eventually<'a, U> {
        match self.0 {
            State::Ready(value) => Eventually(State::Ready(value.map(convert))),
            State::Waiting(work) => Eventually::later(async move { convert(work.await) }),
        }
    }
}

impl<T: Unpin> Future for Eventually<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        match &mut self.0 {
            State::Ready(value) => value.take().map_or(Poll::Pending, Poll::Ready),
            State::Waiting(work) => work.as_mut().poll(context),
        }
    }
}
