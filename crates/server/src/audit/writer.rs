//! Writes audit events in the background, so that no thread of the server waits for a disk or a pipe.
//!
//! It borrows one of the runtime's blocking threads while it has events, and holds none when it is idle.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// With this much unwritten, requests that would add to it are refused.
const BEHIND_BYTES: usize = 16 << 20;
/// With this much, even the events of requests that are under way are lost.
const MAX_BACKLOG_BYTES: usize = 128 << 20;

enum Message {
    /// With who is to be told whether it was written.
    Event(Vec<u8>, Option<oneshot::Sender<bool>>),
    /// Dropped once everything before it is written.
    Mark(oneshot::Sender<()>),
}

pub(super) struct Writer {
    shared: Arc<Shared>,
    runtime: Handle,
    pub lost: Counter,
}

struct Shared {
    queue: Mutex<Queue>,
    backlog: AtomicUsize,
}

struct Queue {
    messages: VecDeque<Message>,
    /// Absent while a thread is writing to it.
    sink: Option<Sink>,
}

struct Sink {
    out: Box<dyn Write + Send>,
    is_failing: bool,
    lost: Counter,
}

impl Writer {
    pub fn start(out: Box<dyn Write + Send>) -> io::Result<Self> {
        let (runtime, lost) = (Handle::try_current().map_err(io::Error::other)?, Counter::default());
        let queue =
            Queue { messages: VecDeque::new(), sink: Some(Sink { out, is_failing: false, lost: lost.clone() }) };
        Ok(Self { shared: Arc::new(Shared { queue: queue.into(), backlog: 0.into() }), runtime, lost })
    }

    pub fn is_behind(&self) -> bool {
        self.shared.backlog.load(Ordering::Relaxed) > BEHIND_BYTES
    }

    pub fn write(&self, event: Vec<u8>, stored: Option<oneshot::Sender<bool>>) {
        if self.shared.backlog.fetch_add(event.len(), Ordering::Relaxed) > MAX_BACKLOG_BYTES {
            self.shared.backlog.fetch_sub(event.len(), Ordering::Relaxed);
            self.lost.inc();
        } else {
            self.send(Message::Event(event, stored));
        }
    }

    pub async fn flush(&self) {
        let (mark, passed) = oneshot::channel();
        self.send(Message::Mark(mark));
        let _ = passed.await;
    }

    fn send(&self, message: Message) {
        let mut queue = self.shared.queue.lock();
        queue.messages.push_back(message);
        let Some(sink) = queue.sink.take() else { return };
        drop(queue);
        let shared = self.shared.clone();
        self.runtime.spawn_blocking(move || shared.drain(sink));
    }
}

impl Shared {
    fn drain(&self, mut sink: Sink) {
        loop {
            let mut queue = self.queue.lock();
            if queue.messages.is_empty() {
                queue.sink = Some(sink);
                return;
            }
            let messages = std::mem::take(&mut queue.messages);
            drop(queue);
            for message in messages {
                match message {
                    Message::Event(event, stored) => {
                        sink.write(&event);
                        stored.map(|stored| stored.send(!sink.is_failing));
                        self.backlog.fetch_sub(event.len(), Ordering::Relaxed);
                    }
                    Message::Mark(mark) => drop(mark),
                }
            }
        }
    }
}

impl Sink {
    fn write(&mut self, event: &[u8]) {
        let outcome = self.out.write_all(event).and_then(|()| self.out.flush());
        if let Err(error) = &outcome {
            self.lost.inc();
            if !self.is_failing {
                tracing::error!(%error, "cannot write the audit log; events are being lost");
            }
        }
        self.is_failing = outcome.is_err();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stuck_reader_puts_it_behind_and_a_failed_write_is_counted() {
        let (reader, pipe) = io::pipe().unwrap();
        let writer = Writer::start(Box::new(pipe)).unwrap();
        writer.write(vec![0; BEHIND_BYTES], None);
        assert!(!writer.is_behind());
        writer.write(vec![0], None);
        assert!(writer.is_behind());
        drop(reader);
        writer.flush().await;
        assert_eq!((writer.is_behind(), writer.lost.get()), (false, 2));
    }
}
