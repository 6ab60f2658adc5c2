//! What one write did.

use std::sync::Arc;

use crate::{Object, Revision};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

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
}
