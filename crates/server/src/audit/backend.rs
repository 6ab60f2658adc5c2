//! A place that audit events go to, and how they get there.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use kelson_outbound::{Remote, Retries};
use prometheus_client::metrics::counter::Counter;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};

use super::batch::{Batcher, Batching};
use super::event::Event;
use super::writer::Writer;

/// What the events that are on their way to a webhook may take, outside a batch's buffer.
const MAX_POSTED_BYTES: usize = 128 << 20;
const LIST_OPENING: &[u8] = br#"{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":["#;
const EVENT_OPENING: &[u8] = br#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","#;

/// Tells whether the events were stored.
pub(super) type Receipt = oneshot::Receiver<bool>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuditMode {
    /// No request waits.
    Batch,
    /// A request waits for each of its events, and goes on even if one is lost.
    Blocking,
    /// The same, but a request whose first event is lost is not carried out.
    BlockingStrict,
}

#[derive(Clone, Copy, Debug)]
pub struct Truncation {
    pub max_event_bytes: usize,
    pub max_batch_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    pub mode: AuditMode,
    /// Without it, each event is sent on by itself.
    pub batching: Option<Batching>,
    pub truncation: Option<Truncation>,
}

pub struct AuditBackend {
    pub(super) name: &'static str,
    pub(super) delivery: Delivery,
    pub(super) lost: Counter,
    sink: Arc<Sink>,
    batcher: Option<Batcher>,
}

pub(super) enum Sink {
    Log(Writer),
    Webhook(Arc<Webhook>),
}

pub(super) struct Webhook {
    remote: Remote,
    retries: Retries,
    room: Arc<Semaphore>,
    runtime: Handle,
    lost: Counter,
}

impl AuditBackend {
    /// `out` gets each event as one line of JSON, in one write.
    pub fn log(out: Box<dyn Write + Send>, delivery: Delivery) -> io::Result<Self> {
        let writer = Writer::start(out)?;
        Ok(Self::new("log", writer.lost.clone(), Sink::Log(writer), delivery))
    }

    pub fn webhook(remote: Remote, first_wait: Duration, delivery: Delivery) -> Self {
        let (retries, lost) = (Retries { first_wait, are_patient: true }, Counter::default());
        let room = Arc::new(Semaphore::new(MAX_POSTED_BYTES));
        let webhook = Webhook { remote, retries, room, runtime: Handle::current(), lost: lost.clone() };
        Self::new("webhook", lost, Sink::Webhook(Arc::new(webhook)), delivery)
    }

    fn new(name: &'static str, lost: Counter, sink: Sink, delivery: Delivery) -> Self {
        let (sink, max_bytes) = (Arc::new(sink), delivery.truncation.map(|it| it.max_batch_bytes));
        let batching = delivery.batching.filter(|_| delivery.mode == AuditMode::Batch);
        let batcher = batching.map(|batching| Batcher::start(batching, max_bytes, sink.clone()));
        Self { name, delivery, lost, sink, batcher }
    }

    pub(super) fn is_behind(&self) -> bool {
        matches!(&*self.sink, Sink::Log(writer) if writer.is_behind())
    }

    /// Gives a receipt if the request is to wait for one.
    pub(super) fn submit(&self, event: &mut Event) -> Option<Receipt> {
        let max_bytes = self.delivery.truncation.map_or(usize::MAX, |it| it.max_event_bytes);
        let (stored, receipt) = (self.delivery.mode != AuditMode::Batch).then(oneshot::channel).unzip();
        match (event.encode_within(max_bytes), &self.batcher) {
            (Some(json), None) => self.sink.send(vec![json], stored),
            (Some(json), Some(batcher)) if batcher.has_room(json.len()) => batcher.add(json),
            _ => {
                // A line for each would flood the log, just when the server is busiest.
                if (self.lost.inc() + 1).is_power_of_two() {
                    tracing::error!(
                        backend = self.name,
                        "audit events are being lost: one is too large, or the buffer is full"
                    );
                }
            }
        }
        receipt
    }

    /// Returns once every event so far is stored or given up.
    pub(super) async fn flush(&self) {
        if let Some(batcher) = &self.batcher {
            batcher.flush().await;
        }
        match &*self.sink {
            Sink::Log(writer) => writer.flush().await,
            Sink::Webhook(webhook) => drop(webhook.room.acquire_many(MAX_POSTED_BYTES as u32).await),
        }
    }
}

impl Sink {
    /// Returns at once. Dropping `stored` says that the events were not.
    pub fn send(&self, events: Vec<Vec<u8>>, mut stored: Option<oneshot::Sender<bool>>) {
        match self {
            Self::Log(writer) => {
                let count = events.len();
                for (index, mut line) in events.into_iter().enumerate() {
                    line.push(b'\n');
                    writer.write(line, stored.take_if(|_| index + 1 == count));
                }
            }
            Self::Webhook(webhook) => webhook.clone().post(&events, stored),
        }
    }
}

impl Webhook {
    fn post(self: Arc<Self>, events: &[Vec<u8>], stored: Option<oneshot::Sender<bool>>) {
        let mut list = LIST_OPENING.to_vec();
        for (index, event) in events.iter().enumerate() {
            list.extend_from_slice(if index == 0 { b"{" } else { b",{" });
            list.extend_from_slice(event.strip_prefix(EVENT_OPENING).unwrap_or(&event[1..]));
        }
        list.extend_from_slice(b"]}");
        let (count, room) =
            (events.len(), self.room.clone().try_acquire_many_owned(list.len().try_into().unwrap_or(u32::MAX)));
        self.runtime.clone().spawn(async move {
            let outcome = match room {
                Ok(_) => self.remote.post(list.into(), self.retries).await.map(drop),
                Err(_) => Err("too many events are waiting for it".into()),
            };
            if let Err(why) = &outcome {
                self.lost.inc_by(count as u64);
                tracing::error!(count, "audit events are lost, as the webhook failed: {why}");
            }
            stored.map(|stored| stored.send(outcome.is_ok()));
            drop(room);
        });
    }
}
