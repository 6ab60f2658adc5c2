//! The body of a request or a response.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use kelson_clock::real;
use kelson_meta::ApiError;
use tokio_util::sync::CancellationToken;
use tower::BoxError;

use crate::spliced::Spliced;

pub(crate) const MAX_BODY_BYTES: usize = 3 << 20;
/// How long a client may take to send a body.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// How much of an oversized body is read and thrown away. Closing a socket that holds unread data resets it,
/// and the client would lose the answer that says what was wrong.
const DISCARD_LIMIT: usize = 16 << 20;

/// Bytes that are all there, or chunks that arrive over time.
pub struct Body {
    source: Source,
    held: Held,
}

/// Values that matter only for what dropping them does.
pub(crate) type Held = Vec<Box<dyn Send>>;

enum Source {
    Whole(Bytes),
    Socket(Incoming),
    Chunks(BoxStream<'static, Result<Bytes, BoxError>>),
    Spliced(BoxStream<'static, Result<Spliced, BoxError>>),
}

impl Body {
    const fn new(source: Source) -> Self {
        Self { source, held: Vec::new() }
    }

    /// Keeps `guard` until the body has been sent or given up.
    pub(crate) fn hold(&mut self, guard: impl Send + 'static) {
        self.held.push(Box::new(guard));
    }

    /// Whole bytes leave the body at once and then wait in the connection's buffer, so the guard goes with them.
    pub(crate) fn hold_until_written(&mut self, guard: impl Send + 'static) {
        struct Guarded<G>(Bytes, G);
        impl<G> AsRef<[u8]> for Guarded<G> {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        match &mut self.source {
            Source::Whole(bytes) => *bytes = Bytes::from_owner(Guarded(std::mem::take(bytes), guard)),
            _ => self.hold(guard),
        }
    }

    pub(crate) fn release(&mut self) -> Held {
        std::mem::take(&mut self.held)
    }

    pub const fn empty() -> Self {
        Self::new(Source::Whole(Bytes::new()))
    }

    /// A body whose next chunk is asked for only when the client has room for it.
    pub fn stream(chunks: impl Stream<Item = Bytes> + Send + 'static) -> Self {
        Self::new(Source::Chunks(chunks.map(Ok).boxed()))
    }

    /// An error breaks the transfer off, so that the client cannot take a part for the whole.
    pub(crate) fn fallible(chunks: impl Stream<Item = Result<Spliced, BoxError>> + Send + 'static) -> Self {
        Self::new(Source::Spliced(chunks.boxed()))
    }

    /// Passes on another library's body. If that one fails, so does this.
    pub fn wrap<B>(body: B) -> Self
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        if body.is_end_stream() {
            return Self::empty();
        }
        Self::new(Source::Chunks(body.into_data_stream().map_err(Into::into).boxed()))
    }

    /// Ends the body cleanly, between two chunks, once `stop` is cancelled.
    pub(crate) fn until(self, stop: CancellationToken) -> Self {
        match self.source {
            Source::Whole(_) => self,
            Source::Spliced(chunks) => {
                Self { source: Source::Spliced(chunks.take_until(stop.cancelled_owned()).boxed()), held: self.held }
            }
            _ => Self::new(Source::Chunks(self.into_data_stream().take_until(stop.cancelled_owned()).boxed())),
        }
    }

    /// Reads the whole body, which may be at most `limit` bytes long.
    pub async fn read(self, limit: usize) -> Result<Bytes, ApiError> {
        self.read_and_charge(limit, |_| Ok(())).await
    }

    /// `charge` is asked about each chunk that is to be kept, by its length.
    pub(crate) async fn read_and_charge(
        self,
        limit: usize,
        charge: impl FnMut(usize) -> Result<(), ApiError>,
    ) -> Result<Bytes, ApiError> {
        real::timeout(READ_TIMEOUT, self.collect_within(limit, charge)).await.unwrap_or_else(|_| {
            let seconds = READ_TIMEOUT.as_secs();
            Err(ApiError::new(408, "Timeout", format!("the request body did not arrive within {seconds} s")))
        })
    }

    async fn collect_within(
        mut self,
        limit: usize,
        mut charge: impl FnMut(usize) -> Result<(), ApiError>,
    ) -> Result<Bytes, ApiError> {
        let too_large = || ApiError::too_large(format!("the request body is larger than the limit of {limit} bytes"));
        if self.size_hint().lower() > limit.saturating_add(DISCARD_LIMIT) as u64 {
            return Err(too_large());
        }
        // Most bodies are one chunk, which is handed on without a copy.
        let (mut first, mut joined, mut length) = (Bytes::new(), Vec::new(), 0usize);
        let mut refusal = None;
        while let Some(frame) = self.frame().await {
            let frame = frame.map_err(|why| ApiError::bad_request(format!("the request body was cut short: {why}")))?;
            let Ok(chunk) = frame.into_data() else { continue };
            length = length.saturating_add(chunk.len());
            if length > limit.saturating_add(DISCARD_LIMIT) {
                break;
            }
            if length <= limit && refusal.is_none() {
                refusal = charge(chunk.len()).err();
            }
            if length > limit || refusal.is_some() {
                (first, joined) = Default::default();
            } else if length == chunk.len() {
                first = chunk;
            } else if !chunk.is_empty() {
                joined.extend_from_slice(&std::mem::take(&mut first));
                joined.extend_from_slice(&chunk);
            }
        }
        if length > limit {
            return Err(too_large());
        }
        refusal.map_or_else(|| Ok(if joined.is_empty() { first } else { joined.into() }), Err)
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        match &mut self.get_mut().source {
            Source::Whole(bytes) if bytes.is_empty() => Poll::Ready(None),
            Source::Whole(bytes) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(bytes))))),
            Source::Socket(incoming) => Pin::new(incoming).poll_frame(cx).map_err(Into::into),
            Source::Chunks(chunks) => chunks.poll_next_unpin(cx).map_ok(Frame::data),
            Source::Spliced(chunks) => chunks.poll_next_unpin(cx).map_ok(|chunk| Frame::data(chunk.joined())),
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::Whole(bytes) => bytes.is_empty(),
            Source::Socket(incoming) => incoming.is_end_stream(),
            Source::Chunks(_) | Source::Spliced(_) => false,
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Source::Socket(incoming) => incoming.size_hint(),
            Source::Chunks(_) | Source::Spliced(_) => SizeHint::default(),
        }
    }
}

/// A body on its way to a socket, which takes spliced chunks as they are.
pub(crate) struct Outgoing(pub Body);

impl http_body::Body for Outgoing {
    type Data = Spliced;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Spliced>, BoxError>>> {
        match &mut self.0.source {
            Source::Spliced(chunks) => chunks.poll_next_unpin(cx).map_ok(Frame::data),
            _ => Pin::new(&mut self.0).poll_frame(cx).map_ok(|frame| frame.map_data(Spliced::from)),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl From<Incoming> for Body {
    fn from(incoming: Incoming) -> Self {
        Self::new(Source::Socket(incoming))
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self::new(Source::Whole(bytes))
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl From<String> for Body {
    fn from(text: String) -> Self {
        Bytes::from(text).into()
    }
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::*;

    #[tokio::test]
    async fn a_body_is_read_up_to_its_limit() {
        let cases: [(&[&'static str], Result<&str, u16>); 6] = [
            (&[], Ok("")),
            (&["abcd"], Ok("abcd")),
            (&["", "ab", ""], Ok("ab")),
            (&["a", "bc", "d"], Ok("abcd")),
            (&["abcde"], Err(413)),
            (&["abc", "de", "f"], Err(413)),
        ];
        for (chunks, expected) in cases {
            let body = Body::stream(stream::iter(chunks.to_vec()).map(Bytes::from));
            assert_eq!(body.read(4).await.map_err(|error| error.code()), expected.map(Bytes::from), "{chunks:?}");
        }
    }

    #[tokio::test]
    async fn a_body_is_charged_for_what_is_kept() {
        let (body, mut charged) = (Body::stream(stream::iter(["a", "bc", "d"]).map(Bytes::from)), Vec::new());
        let outcome = body.read_and_charge(10, |bytes| {
            charged.push(bytes);
            if bytes < 2 { Ok(()) } else { Err(ApiError::too_many_requests("full")) }
        });
        assert_eq!(outcome.await.unwrap_err().code(), 429);
        assert_eq!(charged, [1, 2]);
    }

    #[tokio::test]
    async fn a_guard_stays_with_bytes_that_are_not_yet_written() {
        let (guard, mut body) = (std::sync::Arc::new(()), Body::from(vec![1]));
        body.hold_until_written(guard.clone());
        let queued = body.read(1).await.unwrap();
        assert_eq!(std::sync::Arc::strong_count(&guard), 2);
        drop(queued);
        assert_eq!(std::sync::Arc::strong_count(&guard), 1);
    }

    #[tokio::test]
    async fn an_endless_body_is_refused() {
        let body = Body::stream(stream::repeat(Bytes::from(vec![0; 1 << 20])));
        assert_eq!(body.read(4).await.unwrap_err().code(), 413);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_body_times_out() {
        assert_eq!(Body::stream(stream::pending()).read(4).await.unwrap_err().code(), 408);
    }
}
