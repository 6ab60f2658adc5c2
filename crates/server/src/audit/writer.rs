//! The thread that writes audit events, so that no request waits for a disk or a pipe.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use prometheus_client::metrics::counter::Counter;
use tokio::sync::oneshot;

/// With this much unwritten, requests that would add to it are refused.
const BEHIND_BYTES: usize = 16 << 20;
/// With this much, even the events of requests that are under way are lost.
const MAX_BACKLOG_BYTES: usize = 128 << 20;

enum Message {
    Event(Vec<u8>),
    /// Dropped once everything before it is written.
    Mark(oneshot::Sender<()>),
}

/// Dropping it ends the thread, after the last event.
pub(super) struct Writer {
    messages: mpsc::Sender<Message>,
    backlog: Arc<AtomicUsize>,
    pub lost: Counter,
}

impl Writer {
    pub fn start(mut sink: Box<dyn Write + Send>) -> io::Result<Self> {
        let (messages, inbox) = mpsc::channel();
        let writer = Self { messages, backlog: Arc::default(), lost: Counter::default() };
        let (backlog, lost) = (writer.backlog.clone(), writer.lost.clone());
        std::thread::Builder::new().name("audit".into()).spawn(move || {
            let mut is_failing = false;
            for message in inbox {
                let event = match message {
                    Message::Event(event) => event,
                    Message::Mark(mark) => {
                        drop(mark);
                        continue;
                    }
                };
                let outcome = sink.write_all(&event).and_then(|()| sink.flush());
                backlog.fetch_sub(event.len(), Ordering::Relaxed);
                if let Err(error) = &outcome {
                    lost.inc();
                    if !is_failing {
                        tracing::error!(%error, "cannot write the audit log; events are being lost");
                    }
                }
                is_failing = outcome.is_err();
            }
        })?;
        Ok(writer)
    }

    pub fn is_behind(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) > BEHIND_BYTES
    }

    pub fn write(&self, event: Vec<u8>) {
        let bytes = event.len();
        let is_full = self.backlog.fetch_add(bytes, Ordering::Relaxed) > MAX_BACKLOG_BYTES;
        if is_full || self.messages.send(Message::Event(event)).is_err() {
            self.backlog.fetch_sub(bytes, Ordering::Relaxed);
            self.lost.inc();
        }
    }

    pub async fn flush(&self) {
        let (mark, passed) = oneshot::channel();
        drop(self.messages.send(Message::Mark(mark)));
        let _ = passed.await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stuck_reader_puts_it_behind_and_a_failed_write_is_counted() {
        let (reader, pipe) = io::pipe().unwrap();
        let writer = Writer::start(Box::new(pipe)).unwrap();
        writer.write(vec![0; BEHIND_BYTES]);
        assert!(!writer.is_behind());
        writer.write(vec![0]);
        assert!(writer.is_behind());
        drop(reader);
        writer.flush().await;
        assert_eq!((writer.is_behind(), writer.lost.get()), (false, 2));
    }
}
