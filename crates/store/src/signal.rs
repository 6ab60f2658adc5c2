//! How sleeping watches learn of a change.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use tokio::sync::Notify;

use crate::Revision;

/// Fires once, at the first change that concerns the watches that share it. Until then they know that they have
/// missed nothing, however much history has been forgotten meanwhile.
#[derive(Default)]
pub(crate) struct Signal {
    first_change: OnceLock<Revision>,
    notify: Notify,
}

impl Signal {
    pub fn first_change(&self) -> Option<Revision> {
        self.first_change.get().copied()
    }

    pub async fn fired(&self) {
        let notified = self.notify.notified();
        if self.first_change().is_none() {
            notified.await;
        }
    }

    pub fn wake(&self) {
        self.notify.notify_waiters();
    }
}

/// The signals of one collection that have not fired: one for any change, and one per watched index value.
#[derive(Default)]
pub(crate) struct Signals {
    /// How many watches follow every change.
    pub audience: u32,
    any: Option<Arc<Signal>>,
    by_value: HashMap<Box<str>, Arc<Signal>>,
}

impl Signals {
    pub fn subscribe(&mut self, value: Option<&str>) -> Arc<Signal> {
        match value {
            Some(value) => self.by_value.entry(value.into()).or_default().clone(),
            None => self.any.get_or_insert_default().clone(),
        }
    }

    /// Drops a value's signal once no watch holds it.
    pub fn release(&mut self, value: &str) {
        if self.by_value.get(value).is_some_and(|signal| Arc::strong_count(signal) == 1) {
            self.by_value.remove(value);
        }
    }

    /// Records that anything may have changed.
    pub fn fire_all(&mut self, revision: Revision) -> impl Iterator<Item = Arc<Signal>> {
        let all = self.any.take().into_iter().chain(self.by_value.drain().map(|(_, signal)| signal));
        all.inspect(move |signal| _ = signal.first_change.set(revision))
    }

    pub fn has_values(&self) -> bool {
        !self.by_value.is_empty()
    }

    /// Records a change. The caller wakes the signal, once it holds no lock.
    pub fn fire(&mut self, value: Option<&str>, revision: Revision) -> Option<Arc<Signal>> {
        let signal = match value {
            Some(value) => self.by_value.remove(value),
            None => self.any.take(),
        }?;
        signal.first_change.get_or_init(|| revision);
        Some(signal)
    }
}
