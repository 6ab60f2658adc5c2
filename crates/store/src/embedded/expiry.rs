//! Which objects have a time to live, soonest first.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use kelson_clock::Clock;

use crate::{
    Change, Object, Revision,
    cache::{CollectionId, State},
};

/// Milliseconds since the Unix epoch. Deadlines use the wall clock because they outlive the process.
pub(crate) fn now(clock: &Clock) -> u64 {
    u64::try_from(clock.now().as_millisecond()).unwrap_or(0)
}

pub(super) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

#[derive(Default)]
pub(super) struct Deadlines(BTreeMap<(u64, Revision), (CollectionId, Arc<Object>)>);

impl Deadlines {
    pub fn of(state: &State) -> Self {
        let mut deadlines = Self::default();
        for id in state.ids() {
            state.collection(id).objects.iter().for_each(|object| deadlines.add(id, object));
        }
        deadlines
    }

    pub fn apply(&mut self, id: &CollectionId, change: &Change) {
        if let Some(previous) = &change.previous
            && let Some(deadline) = previous.expires_at()
        {
            self.0.remove(&(deadline, previous.revision()));
        }
        if let Some(object) = change.stored() {
            self.add(id, object);
        }
    }

    pub fn soonest(&self) -> Option<u64> {
        self.0.first_key_value().map(|((deadline, _), _)| *deadline)
    }

    pub fn due(&self, now: u64) -> impl Iterator<Item = &(CollectionId, Arc<Object>)> {
        self.0.range(..=(now, Revision(u64::MAX))).map(|(_, entry)| entry)
    }

    fn add(&mut self, id: &CollectionId, object: &Arc<Object>) {
        if let Some(deadline) = object.expires_at() {
            self.0.insert((deadline, object.revision()), (id.clone(), object.clone()));
        }
    }
}
