//! Gathers audit events in a buffer, and sends them on together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use kelson_catalog::TokenBucket;
use kelson_clock::{Clock, real};
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::backend::Sink;

const MAX_BUFFERED_BYTES: usize = 256 << 20;
/// A batch ends here even without truncation, so that those under way take a bounded amount of memory.
const MAX_BATCH_BYTES: usize = 10 << 20;
/// While this many are under way, as when a webhook is down, further events wait in the buffer.
const MAX_UNDER_WAY: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Batching {
    pub buffer_size: usize,
    pub max_size: usize,
    pub max_wait: Duration,
    /// Batches a second, and how many may go at once after a pause.
    pub throttle: Option<(f64, u32)>,
}

enum Message {
    Event(Vec<u8>),
    /// Dropped once everything before it has been sent on.
    Mark(oneshot::Sender<()>),
}

pub(super) struct Batcher {
    messages: mpsc::UnboundedSender<Message>,
    buffered: Arc<Buffered>,
    buffer_size: usize,
}

#[derive(Default)]
struct Buffered {
    events: AtomicUsize,
    bytes: AtomicUsize,
    /// Flushes that wait. No batch is held back meanwhile.
    marks: AtomicUsize,
}

impl Batcher {
    pub fn start(batching: Batching, max_bytes: Option<usize>, sink: Arc<Sink>) -> Self {
        let ((messages, received), buffered) = (mpsc::unbounded_channel(), Arc::<Buffered>::default());
        let max_bytes = max_bytes.unwrap_or(usize::MAX).min(MAX_BATCH_BYTES);
        tokio::spawn(run(batching, max_bytes, received, buffered.clone(), sink));
        Self { messages, buffered, buffer_size: batching.buffer_size }
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.buffered.events.load(Ordering::Relaxed) < self.buffer_size
            && self.buffered.bytes.load(Ordering::Relaxed) + bytes <= MAX_BUFFERED_BYTES
    }

    pub fn add(&self, event: Vec<u8>) {
        self.buffered.events.fetch_add(1, Ordering::Relaxed);
        self.buffered.bytes.fetch_add(event.len(), Ordering::Relaxed);
        let _ = self.messages.send(Message::Event(event));
    }

    pub async fn flush(&self) {
        let (mark, passed) = oneshot::channel();
        self.buffered.marks.fetch_add(1, Ordering::Relaxed);
        let _ = self.messages.send(Message::Mark(mark));
        let _ = passed.await;
    }
}

async fn run(
    batching: Batching,
    max_bytes: usize,
    mut messages: mpsc::UnboundedReceiver<Message>,
    buffered: Arc<Buffered>,
    sink: Arc<Sink>,
) {
    let (clock, under_way) = (Clock::real(), Arc::new(Semaphore::new(MAX_UNDER_WAY)));
    let mut throttle =
        batching.throttle.map(|(per_second, burst)| TokenBucket::new(per_second, burst, clock.instant()));
    let mut next = messages.recv().await;
    while next.is_some() {
        let (mut batch, mut bytes, deadline) = (Vec::new(), 0, real::now() + batching.max_wait);
        while let Some(Message::Event(event)) =
            next.take_if(|it| matches!(it, Message::Event(event) if bytes == 0 || bytes + event.len() <= max_bytes))
        {
            buffered.events.fetch_sub(1, Ordering::Relaxed);
            buffered.bytes.fetch_sub(event.len(), Ordering::Relaxed);
            bytes += event.len();
            batch.push(event);
            if batch.len() < batching.max_size {
                next = real::timeout_at(deadline, messages.recv()).await.ok().flatten();
            }
        }
        if !batch.is_empty() {
            while let Some(throttle) = throttle.as_mut().filter(|_| buffered.marks.load(Ordering::Relaxed) == 0)
                && !throttle.take(clock.instant())
            {
                real::sleep(throttle.wait(clock.instant()).min(Duration::from_secs(1))).await;
            }
            let (turn, (stored, receipt)) = (under_way.clone().acquire_owned().await, oneshot::channel());
            sink.send(batch, Some(stored));
            tokio::spawn(async move { drop((receipt.await, turn)) });
        }
        if let Some(Message::Mark(mark)) = next.take_if(|it| matches!(it, Message::Mark(_))) {
            buffered.marks.fetch_sub(1, Ordering::Relaxed);
            drop(mark);
        }
        if next.is_none() {
            next = messages.recv().await;
        }
    }
}
