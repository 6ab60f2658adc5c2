//! The recent changes to one collection.

use std::{collections::VecDeque, sync::Arc};

use crate::{Error, Object, Revision};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// What one write did.
#[derive(Clone, Debug)]
pub struct Change {
    pub revision: Revision,
    pub kind: ChangeKind,
    /// The new version. For a deletion it is the previous one, whose own revision is older than the change's.
    pub object: Arc<Object>,
    /// The version that was stored before, unless the object was added.
    pub previous: Option<Arc<Object>>,
}

impl Change {
    pub(crate) fn put(object: Arc<Object>, previous: Option<Arc<Object>>) -> Self {
        let kind = if previous.is_some() { ChangeKind::Modified } else { ChangeKind::Added };
        Self { revision: object.revision(), kind, object, previous }
    }

    pub(crate) fn deletion(revision: Revision, previous: Arc<Object>) -> Self {
        Self { revision, kind: ChangeKind::Deleted, object: previous.clone(), previous: Some(previous) }
    }

    /// The version that is stored afterwards.
    pub fn stored(&self) -> Option<&Arc<Object>> {
        (self.kind != ChangeKind::Deleted).then_some(&self.object)
    }

    /// The memory that only the history holds. A new version is charged to the change that replaces it.
    fn weight(&self) -> usize {
        // The queue that holds changes may be half empty.
        2 * size_of::<Self>() + self.previous.as_ref().map_or(0, |previous| previous.weight())
    }
}

/// Every change after `horizon`, in order.
pub(crate) struct History {
    changes: VecDeque<Change>,
    horizon: Revision,
    bytes: usize,
}

impl History {
    pub fn new(horizon: Revision) -> Self {
        Self { changes: VecDeque::new(), horizon, bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns the bytes added.
    pub fn push(&mut self, change: Change) -> usize {
        let weight = change.weight();
        self.bytes += weight;
        self.changes.push_back(change);
        weight
    }

    /// Forgets the oldest changes until at least `bytes` are freed or none is left. Returns the bytes freed.
    pub fn forget(&mut self, bytes: usize) -> usize {
        let mut freed = 0;
        while freed < bytes
            && let Some(change) = self.changes.pop_front()
        {
            freed += change.weight();
            self.horizon = change.revision;
        }
        if self.changes.len() < self.changes.capacity() / 4 {
            self.changes.shrink_to(self.changes.len() * 2);
        }
        self.bytes -= freed;
        freed
    }

    pub fn after(&self, revision: Revision) -> Result<impl DoubleEndedIterator<Item = &Change>, Error> {
        if revision < self.horizon {
            return Err(Error::Expired { requested: revision, oldest: self.horizon });
        }
        Ok(self.changes.range(self.changes.partition_point(|change| change.revision <= revision)..))
    }
}
