//! Sending a long answer in chunks, each made when the client has room for it.

use std::sync::Arc;
use std::time::Duration;

use futures::stream;
use kelson_clock::real;
use kelson_clock::real::{Instant, sleep_until};
use kelson_meta::ApiError;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::Body;
use crate::spliced::Spliced;

pub(super) const CHUNK_BYTES: usize = 56 << 10;
/// A client that takes no chunk for this long loses the rest, which may pin objects that are long gone from the store.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Chunk {
    pub bytes: Spliced,
    pub is_last: bool,
}

/// A failure in the first chunk is the request's. A later one breaks the transfer off.
pub(super) fn body(mut make: impl FnMut() -> Result<Chunk, ApiError> + Send + 'static) -> Result<Body, ApiError> {
    let first = make()?;
    if first.is_last {
        return Ok(first.bytes.joined().into());
    }
    let maker = Arc::new(Mutex::new(Maker { make: Some(Box::new(make)), last_asked: real::now() }));
    // A body that nobody polls cannot notice that time passes.
    let watchdog = AbortOnDropHandle::new(tokio::spawn(drop_when_stalled(maker.clone())));
    let mut is_done = false;
    let rest = std::iter::from_fn(move || {
        let _alive = &watchdog;
        let chunk = (!is_done).then(|| next_chunk(&maker))?;
        is_done = chunk.as_ref().is_none_or(|chunk| chunk.is_last);
        Some(chunk.map(|chunk| chunk.bytes).ok_or_else(|| "the list was broken off".into()))
    });
    Ok(Body::fallible(stream::iter([Ok(first.bytes)].into_iter().chain(rest))))
}

struct Maker {
    make: Option<Box<dyn FnMut() -> Result<Chunk, ApiError> + Send>>,
    last_asked: Instant,
}

fn next_chunk(maker: &Mutex<Maker>) -> Option<Chunk> {
    let mut make = maker.lock().make.take()?;
    let chunk = make().inspect_err(|error| tracing::warn!(reason = error.reason(), "a list was broken off"));
    *maker.lock() = Maker { make: Some(make), last_asked: real::now() };
    chunk.ok()
}

async fn drop_when_stalled(maker: Arc<Mutex<Maker>>) {
    loop {
        let deadline = maker.lock().last_asked + STALL_TIMEOUT;
        if real::now() >= deadline {
            return maker.lock().make = None;
        }
        sleep_until(deadline).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stalled_reader_holds_one_chunk_then_nothing_and_never_sees_a_clean_end() {
        for (pause, holders, expected) in [(STALL_TIMEOUT / 2, 2, Ok(10)), (STALL_TIMEOUT * 2, 1, Err(400))] {
            let made = Arc::new(AtomicUsize::new(0));
            let count = made.clone();
            let make = move || {
                Ok(Chunk { bytes: bytes::Bytes::from("x").into(), is_last: count.fetch_add(1, Ordering::Relaxed) == 9 })
            };
            let body = body(make).unwrap();
            real::sleep(pause).await;
            assert_eq!((made.load(Ordering::Relaxed), Arc::strong_count(&made)), (1, holders));
            assert_eq!(body.read(100).await.map(|bytes| bytes.len()).map_err(|error| error.code()), expected);
        }
    }
}
