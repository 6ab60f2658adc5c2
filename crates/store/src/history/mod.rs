//! The changes to one collection, for watches and for lists at earlier revisions.
//!
//! The newest are kept as they are, so that all watchers share their objects and encodings. Older ones are packed.

mod packing;
mod retention;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use kelson_clock::Instant;
use parking_lot::Mutex;

use self::packing::{Packed, Packer};
pub use self::retention::LONGEST_HOLD;
pub(crate) use self::retention::{Retention, age};
use crate::{Change, ChangeKind, Error, Key, Object, Revision};

/// Holds that end this close together become one, which bounds their number.
const HOLD_PRECISION: Duration = Duration::from_secs(1);

/// A change in either form. Taking one costs little; unpack it once no lock is held.
pub(crate) enum Record {
    Recent(Change),
    Packed(Arc<Packed>),
}

impl Record {
    pub fn revision(&self) -> Revision {
        match self {
            Self::Recent(change) => change.revision,
            Self::Packed(packed) => packed.revision,
        }
    }

    pub fn key(&self) -> &Key {
        match self {
            Self::Recent(change) => change.object.key(),
            Self::Packed(packed) => &packed.key,
        }
    }

    pub fn kind(&self) -> ChangeKind {
        match self {
            Self::Recent(change) => change.kind,
            Self::Packed(packed) => packed.kind,
        }
    }

    pub fn object_bytes(&self) -> usize {
        match self {
            Self::Recent(change) => change.object.weight(),
            Self::Packed(packed) => packed.object_bytes,
        }
    }

    pub fn into_change(self) -> Change {
        match self {
            Self::Recent(change) => change,
            Self::Packed(packed) => packed.change(),
        }
    }

    pub fn into_previous(self) -> Option<Arc<Object>> {
        match self {
            Self::Recent(change) => change.previous,
            Self::Packed(packed) => packed.previous(),
        }
    }
}

/// Every change after `horizon`, in order: first the packed ones, then the recent ones.
pub(crate) struct History {
    horizon: Revision,
    packed: VecDeque<Arc<Packed>>,
    packed_bytes: usize,
    /// It works under no lock of the cache.
    packer: Arc<Mutex<Packer>>,
    recent: VecDeque<(Change, Instant)>,
    recent_bytes: usize,
    /// Revisions that must stay listable, each until about the given time, soonest first.
    holds: VecDeque<(Revision, Instant)>,
}

impl History {
    pub fn new(horizon: Revision) -> Self {
        Self {
            horizon,
            packed: VecDeque::new(),
            packed_bytes: 0,
            packer: Arc::default(),
            recent: VecDeque::new(),
            recent_bytes: 0,
            holds: VecDeque::new(),
        }
    }

    pub fn horizon(&self) -> Revision {
        self.horizon
    }

    /// Returns the bytes added.
    pub fn push(&mut self, change: Change, now: Instant) -> usize {
        let weight = weight(&change);
        self.recent_bytes += weight;
        self.recent.push_back((change, now));
        weight
    }

    pub fn after(&self, revision: Revision) -> Result<impl Iterator<Item = Record>, Error> {
        if revision < self.horizon {
            return Err(Error::Expired { requested: revision, oldest: self.horizon });
        }
        let packed = self.packed.range(self.packed.partition_point(|change| change.revision <= revision)..);
        Ok(packed.cloned().map(Record::Packed).chain(self.recent_from(revision).cloned().map(Record::Recent)))
    }

    /// The changes after `revision`, if none of them is packed or gone.
    pub fn recent_after(&self, revision: Revision) -> Option<impl Iterator<Item = &Change>> {
        let start = self.packed.back().map_or(self.horizon, |last| last.revision);
        (revision >= start).then(|| self.recent_from(revision))
    }

    pub fn hold(&mut self, revision: Revision, now: Instant) {
        while self.holds.pop_front_if(|(_, until)| *until < now).is_some() {}
        match self.holds.back_mut() {
            Some((held, until)) if *until >= now + LONGEST_HOLD => *held = revision.min(*held),
            _ => self.holds.push_back((revision, now + LONGEST_HOLD + HOLD_PRECISION)),
        }
    }

    fn recent_from(&self, revision: Revision) -> impl Iterator<Item = &Change> {
        let start = self.recent.partition_point(|(change, _)| change.revision <= revision);
        self.recent.range(start..).map(|(change, _)| change)
    }

    /// The oldest recent changes that weigh `bytes` together.
    fn oldest_recent(&self, bytes: usize) -> Vec<(Change, Instant)> {
        let mut taken = 0;
        let is_due = |(change, _): &&(Change, Instant)| {
            let is_due = taken < bytes;
            taken += weight(change);
            is_due
        };
        self.recent.iter().take_while(is_due).cloned().collect()
    }

    /// Puts packed changes in the place of the oldest recent ones. Returns the recent bytes freed.
    fn replace_oldest(&mut self, packed: Vec<Packed>) -> usize {
        let freed: usize = self.recent.drain(..packed.len()).map(|(change, _)| weight(&change)).sum();
        self.recent_bytes -= freed;
        self.packed_bytes += packed.iter().map(|change| change.weight).sum::<usize>();
        self.packed.extend(packed.into_iter().map(Arc::new));
        shrink(&mut self.recent);
        freed
    }

    /// The oldest revision that is held.
    fn held(&self, now: Instant) -> Option<Revision> {
        self.holds.iter().filter(|(_, until)| *until >= now).map(|(revision, _)| *revision).min()
    }

    /// Takes out the oldest packed changes, for as long as `is_due` says so.
    fn forget(&mut self, mut is_due: impl FnMut(&Packed) -> bool) -> Forgotten {
        let count = self.packed.iter().take_while(|change| is_due(change)).count();
        let changes: Vec<_> = self.packed.drain(..count).collect();
        self.horizon = changes.last().map_or(self.horizon, |last| last.revision);
        self.packed_bytes -= changes.iter().map(|change| change.weight).sum::<usize>();
        shrink(&mut self.packed);
        Forgotten { changes, packer: self.packer.clone() }
    }
}

/// Changes that have left a history. Drop this once no lock is held.
struct Forgotten {
    changes: Vec<Arc<Packed>>,
    packer: Arc<Mutex<Packer>>,
}

impl Drop for Forgotten {
    fn drop(&mut self) {
        if !self.changes.is_empty() {
            self.packer.lock().forget(&self.changes);
        }
    }
}

/// The memory that only the history holds. A new version is charged to the change that replaces it.
fn weight(change: &Change) -> usize {
    // The queue that holds changes may be half empty.
    2 * size_of::<(Change, Instant)>() + change.previous.as_ref().map_or(0, |previous| previous.weight())
}

fn shrink<T>(queue: &mut VecDeque<T>) {
    if queue.len() <= queue.capacity() / 4 {
        queue.shrink_to(queue.len() * 2);
    }
}
