//! Writes Events in the background. They are advisory, so every overflow drops some.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::Instant};

use super::{Api, Failure, Key, Patch, Resource, Result, setup::Actor};
use crate::objects::{Meta, time_json};

const EVENTS: Resource = Resource::new("v1", "Event", "events");
const MAX_WAITING: usize = 1024;
const MAX_OBJECTS: usize = 4096;
const MAX_MESSAGE_BYTES: usize = 1024;
/// An object gets this many Events of one reason at once, and then one per [`REFILL`].
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub(super) enum Severity {
    Normal,
    Warning,
}

pub(super) struct Recorder(mpsc::Sender<Notice>);

struct Notice {
    api: Api,
    component: &'static str,
    about: Value,
    key: Key,
    uid: String,
    severity: Severity,
    reason: &'static str,
    message: String,
}

/// What was said about one object for one reason.
struct History {
    allowance: Allowance,
    /// The Event written for each recent message, and its count.
    written: HashMap<String, (Key, u32)>,
}

impl Recorder {
    pub fn start() -> Self {
        let (sender, notices) = mpsc::channel(MAX_WAITING);
        tokio::spawn(write_all(notices));
        Self(sender)
    }

    pub fn record(
        &self,
        actor: &Actor,
        resource: &Resource,
        about: &Meta,
        severity: Severity,
        reason: &'static str,
        mut message: String,
    ) {
        let Ok(place) = self.0.try_reserve() else { return };
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let (api, component, key, uid) = (actor.api.clone(), actor.component, about.key(), about.uid.clone());
        place.send(Notice { api, component, about: about.reference(resource), key, uid, severity, reason, message });
    }
}

async fn write_all(mut notices: mpsc::Receiver<Notice>) {
    let mut histories = HashMap::new();
    while let Some(notice) = notices.recv().await {
        if notices.is_closed() {
            return;
        }
        if histories.len() >= MAX_OBJECTS {
            histories.clear();
        }
        let now = Instant::now();
        let fresh = || History { allowance: Allowance { left: BURST, refilled: now }, written: HashMap::new() };
        let history = histories.entry((notice.uid.clone(), notice.reason)).or_insert_with(fresh);
        if history.allowance.spend(now)
            && let Err(error) = write(&notice, history).await
        {
            tracing::debug!(object = %notice.key, reason = notice.reason, %error, "dropped an Event");
        }
    }
}

/// Counts a repeat on the earlier Event, if that still exists.
async fn write(notice: &Notice, history: &mut History) -> Result {
    let now = Timestamp::now();
    if let Some((event, count)) = history.written.get_mut(&notice.message) {
        *count += 1;
        let repeat = Patch::merge(json!({"count": count, "lastTimestamp": time_json(now)}));
        match notice.api.patch(&EVENTS.path(event), &repeat).await {
            Err(error) if error.is_missing() => {}
            outcome => return outcome.map(drop),
        }
    }
    let event = event_key(&notice.key, now);
    let body = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": event.name()},
        "involvedObject": notice.about,
        "type": match notice.severity { Severity::Normal => "Normal", Severity::Warning => "Warning" },
        "reason": notice.reason,
        "message": notice.message,
        "source": {"component": notice.component},
        "reportingComponent": notice.component,
        "firstTimestamp": time_json(now),
        "lastTimestamp": time_json(now),
        "count": 1,
    });
    notice.api.post(&EVENTS.collection(event.namespace()), &body).await?;
    if history.written.len() >= BURST as usize {
        history.written.clear();
    }
    history.written.insert(notice.message.clone(), (event, 1));
    Ok(())
}

/// Events about an object without a namespace go to `default`.
fn event_key(about: &Key, now: Timestamp) -> Key {
    let allowed = |c: &char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.');
    let stem: String = about.name().chars().filter(allowed).take(200).collect();
    let namespace = if about.namespace().is_empty() { "default" } else { about.namespace() };
    Key::new(namespace, &format!("{}.{:x}", stem.trim_matches(['-', '.']), now.as_nanosecond()))
}

struct Allowance {
    left: u32,
    refilled: Instant,
}

impl Allowance {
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
        let start = Instant::now();
        let mut allowance = Allowance { left: BURST, refilled: start };
        let mut flood = |after: Duration| (0..100).filter(|_| allowance.spend(start + after)).count();
        assert_eq!([flood(Duration::ZERO), flood(REFILL / 2), flood(REFILL * 2), flood(REFILL * 99)], [25, 0, 2, 25]);
    }
}
