//! Writes Events in the background. They are advisory, so every overflow drops some.

use std::{borrow::Cow, collections::HashMap, time::Duration};

use jiff::Timestamp;
use kelson_clock::{Clock, Instant};
use tokio::sync::mpsc;

use super::{Api, Failure, Key, Patch, Resource, Result, setup::Actor};
use crate::objects::{Meta, ObjectReference, whole_seconds};

const EVENTS: Resource = Resource::of::<kelson_types::core::v1::Event>();
const MAX_WAITING: usize = 1024;
/// Further places in the queue, so that a flood of Normal Events pushes out no Warning.
const KEPT_FOR_WARNINGS: usize = 256;
const MAX_OBJECTS: usize = 4096;
const MAX_MESSAGE_BYTES: usize = 1024;
/// An object gets this many Events of one reason at once, and then one per [`REFILL`].
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
enum Severity {
    Normal,
    Warning,
}

/// What is said about an object.
pub struct Event {
    severity: Severity,
    pub(super) reason: Cow<'static, str>,
    pub(super) message: String,
    field_path: String,
}

impl Event {
    pub fn normal(reason: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Normal, reason: reason.into(), message: message.into(), field_path: String::new() }
    }

    pub fn warning(reason: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::normal(reason, message) }
    }

    /// Narrows it to a part of the object, such as `spec.containers{app}`.
    pub fn about_field(self, field_path: String) -> Self {
        Self { field_path, ..self }
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Severity::Warning
    }
}

pub(super) struct Recorder(mpsc::Sender<Box<Pending>>);

struct Pending {
    api: Api,
    component: &'static str,
    about: ObjectReference,
    key: Key,
    uid: String,
    severity: Severity,
    reason: Cow<'static, str>,
    message: String,
}

/// What was said about one object for one reason.
struct History {
    tokens: TokenBucket,
    /// The Event written for each recent field path and message, and its count.
    written: HashMap<(Box<str>, String), (Key, i32)>,
}

impl Recorder {
    pub fn start(clock: Clock) -> Self {
        let (sender, waiting) = mpsc::channel(MAX_WAITING + KEPT_FOR_WARNINGS);
        tokio::spawn(clock.track(write_all(waiting, clock.clone())));
        Self(sender)
    }

    pub fn record(&self, actor: &Actor, resource: &Resource, about: &Meta, event: Event) {
        let Event { severity, reason, mut message, field_path } = event;
        if severity == Severity::Normal && self.0.capacity() <= KEPT_FOR_WARNINGS {
            return;
        }
        let Ok(place) = self.0.try_reserve() else { return };
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let (api, component, key, uid) = (actor.api.clone(), actor.component, about.key(), about.uid.clone());
        let about = ObjectReference { field_path: field_path.into(), ..about.reference(resource) };
        place.send(Box::new(Pending { api, component, about, key, uid, severity, reason, message }));
    }
}

async fn write_all(mut waiting: mpsc::Receiver<Box<Pending>>, clock: Clock) {
    let (mut histories, mut time) = (HashMap::new(), Timestamp::MIN);
    while let Some(pending) = waiting.recv().await {
        if waiting.is_closed() {
            return;
        }
        let _busy = clock.busy();
        if histories.len() >= MAX_OBJECTS {
            histories.clear();
        }
        // An Event is named after its time, so no two may share one, even on a clock that stands still.
        let wall = clock.now();
        let has_stood = (wall..wall.checked_add(Duration::from_secs(1)).unwrap_or(wall)).contains(&time);
        time = if has_stood { time + Duration::from_nanos(1) } else { wall };
        let now = clock.instant();
        let fresh = || History { tokens: TokenBucket { left: BURST, refilled: now }, written: HashMap::new() };
        let history = histories.entry((pending.uid.clone(), pending.reason.clone())).or_insert_with(fresh);
        if history.tokens.spend(now)
            && let Err(error) = write(&pending, history, time).await
        {
            tracing::debug!(object = %pending.key, reason = &*pending.reason, %error, "dropped an Event");
        }
    }
}

/// Counts a repeat on the earlier Event, if that still exists.
async fn write(pending: &Pending, history: &mut History, now: Timestamp) -> Result {
    let (second, said) = (whole_seconds(now), (pending.about.field_path.clone(), pending.message.clone()));
    if let Some((event, count)) = history.written.get_mut(&said) {
        *count += 1;
        let repeat = Patch::merge(fields!(core::v1::Event { count: *count, last_timestamp: second }));
        match pending.api.patch(&EVENTS.path(event), repeat).await {
            Err(error) if error.is_missing() => {}
            outcome => return outcome.map(drop),
        }
    }
    let event = event_key(&pending.key, now);
    let body = fields!(core::v1::Event {
        metadata.name: event.name(),
        involved_object: pending.about,
        r#type: match pending.severity { Severity::Normal => "Normal", Severity::Warning => "Warning" },
        reason: &*pending.reason,
        message: pending.message,
        source.component: pending.component,
        reporting_component: pending.component,
        first_timestamp: second,
        last_timestamp: second,
        count: 1,
    });
    pending.api.post(&EVENTS.collection(event.namespace()), body).await?;
    if history.written.len() >= BURST as usize {
        history.written.clear();
    }
    history.written.insert(said, (event, 1));
    Ok(())
}

/// Events about an object without a namespace go to `default`.
fn event_key(about: &Key, now: Timestamp) -> Key {
    let allowed = |c: &char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.');
    let stem: String = about.name().chars().filter(allowed).take(200).collect();
    let namespace = if about.namespace().is_empty() { "default" } else { about.namespace() };
    Key::new(namespace, &format!("{}.{:x}", stem.trim_matches(['-', '.']), now.as_nanosecond()))
}

struct TokenBucket {
    left: u32,
    refilled: Instant,
}

impl TokenBucket {
    fn spend(&mut self, now: Instant) -> bool {
        let earned = ((now - self.refilled).as_secs() / REFILL.as_secs()).min(BURST.into()) as u32;
        if earned > 0 {
            *self = Self { left: BURST.min(self.left + earned), refilled: now };
        }
        let allowed = self.left > 0;
        self.left -= u32::from(allowed);
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_one_burst_and_then_a_trickle() {
        let start = Instant::START;
        let mut tokens = TokenBucket { left: BURST, refilled: start };
        let mut flood = |after: Duration| (0..100).filter(|_| tokens.spend(start + after)).count();
        assert_eq!([flood(Duration::ZERO), flood(REFILL / 2), flood(REFILL * 2), flood(REFILL * 99)], [25, 0, 2, 25]);
    }
}
