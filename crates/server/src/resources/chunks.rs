//! Sending a long answer in chunks, each made when the client has room for it.

use std::time::Duration;

use bytes::Bytes;
use futures::stream;
use kelson_meta::ApiError;
use tokio::sync::mpsc;

use crate::Body;

pub(super) const CHUNK_BYTES: usize = 128 << 10;
/// A client that takes no chunk for this long loses the rest, which may pin objects that are long gone from the store.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Chunk {
    pub bytes: Bytes,
    pub is_last: bool,
}

/// A failure in the first chunk is the request's. A later one breaks the transfer off.
pub(super) fn body(mut make: impl FnMut() -> Result<Chunk, ApiError> + Send + 'static) -> Result<Body, ApiError> {
    let mut chunk = make()?;
    if chunk.is_last {
        return Ok(chunk.bytes.into());
    }
    // The maker has a task of its own, because a body that nobody polls cannot notice that time passes.
    let (sender, receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        loop {
            let is_last = chunk.is_last;
            if sender.send_timeout(chunk, STALL_TIMEOUT).await.is_err() || is_last {
                return;
            }
            chunk = match make() {
                Ok(next) => next,
                Err(error) => return tracing::warn!(reason = error.reason(), "a list was broken off"),
            };
        }
    });
    Ok(Body::fallible(stream::unfold(Some(receiver), async |receiver| {
        let mut receiver = receiver?;
        Some(match receiver.recv().await {
            Some(Chunk { bytes, is_last }) => (Ok(bytes), (!is_last).then_some(receiver)),
            None => (Err("the list was broken off".into()), None),
        })
    })))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stalled_reader_holds_two_chunks_then_nothing_and_never_sees_a_clean_end() {
        for (pause, holders, expected) in [(STALL_TIMEOUT / 2, 2, Ok(10)), (STALL_TIMEOUT * 2, 1, Err(400))] {
            let made = Arc::new(AtomicUsize::new(0));
            let count = made.clone();
            let make = move || Ok(Chunk { bytes: "x".into(), is_last: count.fetch_add(1, Ordering::Relaxed) == 9 });
            let body = body(make).unwrap();
            tokio::time::sleep(pause).await;
            assert_eq!((made.load(Ordering::Relaxed), Arc::strong_count(&made)), (2, holders));
            assert_eq!(body.read(100).await.map(|bytes| bytes.len()).map_err(|error| error.code()), expected);
        }
    }
}
