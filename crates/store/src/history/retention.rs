//! When changes are packed, and when they are forgotten.
//!
//! Room is always taken from the longest history, so each collection keeps an equal share as its floor, and a busy one
//! cannot push out a quiet one.

use std::{sync::Arc, time::Duration};

use super::{Forgotten, History};
use crate::cache::{Cache, State};

/// How long a revision that is [held](crate::Collection::hold) stays listable.
pub const LONGEST_HOLD: Duration = Duration::from_secs(5 * 60);
/// How far back a watch can always resume.
const WATCH_WINDOW: Duration = Duration::from_secs(75);
const AGEING_INTERVAL: Duration = Duration::from_secs(5);
/// Working on a slice of a budget at a time spares most commits the search for the longest history.
const SLICES: usize = 128;

pub(crate) struct Retention {
    recent_bytes: usize,
    packed_bytes: usize,
    window: Duration,
}

impl Retention {
    pub fn new(recent_bytes: usize, packed_bytes: usize, is_shared: bool) -> Self {
        // Another server's page token may come here, and this one cannot know what it holds.
        Self { recent_bytes, packed_bytes, window: if is_shared { LONGEST_HOLD } else { WATCH_WINDOW } }
    }
}

impl Cache {
    /// Brings the histories within their budgets. Only the publisher calls this, so nobody else moves recent changes.
    pub(crate) fn pack_history(&self) {
        let Retention { recent_bytes, packed_bytes, .. } = self.retention;
        while self.read().recent_bytes > recent_bytes {
            let state = self.read();
            let Some(position) = longest(&state, |history| history.recent_bytes) else { return };
            let history = &state.collections[position].history;
            let (oldest, packer) = (history.oldest_recent(recent_bytes / SLICES + 1), history.packer.clone());
            drop(state);
            let packed = {
                let mut packer = packer.lock();
                oldest.iter().map(|(change, at)| packer.pack(change, *at)).collect()
            };
            let mut state = self.write();
            state.recent_bytes -= state.collections[position].history.replace_oldest(packed);
            let forgotten = forget_beyond(&mut state, packed_bytes);
            drop(state);
            drop(forgotten);
            self.packed.notify_one();
        }
    }

    /// Forgets the packed changes that no client was promised any more. Returns whether any are left.
    fn forget_aged(&self) -> bool {
        let (now, mut state) = (self.clock.instant(), self.write());
        let mut forgotten = Vec::new();
        for history in
            state.collections.iter_mut().map(|collection| &mut collection.history).filter(|it| it.packed_bytes > 0)
        {
            let held = history.held(now);
            forgotten.push(history.forget(|change| {
                now - change.at > self.retention.window && held.is_none_or(|held| change.revision <= held)
            }));
        }
        let any_left = total_packed(&state) > 0;
        drop(state);
        any_left
    }
}

/// Gives back the memory of a burst even if no write follows. It sleeps while nothing is packed.
pub(crate) async fn age(cache: Arc<Cache>) {
    loop {
        cache.packed.notified().await;
        while cache.forget_aged() {
            cache.clock.sleep(AGEING_INTERVAL).await;
        }
    }
}

fn forget_beyond(state: &mut State, budget: usize) -> Vec<Forgotten> {
    let mut forgotten = Vec::new();
    while total_packed(state) > budget
        && let Some(position) = longest(state, |history| history.packed_bytes)
    {
        let mut freed = 0;
        forgotten.push(state.collections[position].history.forget(|change| {
            let is_due = freed <= budget / SLICES;
            freed += change.weight;
            is_due
        }));
    }
    forgotten
}

fn total_packed(state: &State) -> usize {
    state.collections.iter().map(|collection| collection.history.packed_bytes).sum()
}

fn longest(state: &State, bytes: fn(&History) -> usize) -> Option<usize> {
    (0..state.collections.len()).max_by_key(|&position| bytes(&state.collections[position].history))
}
