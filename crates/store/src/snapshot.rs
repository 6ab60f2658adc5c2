//! Every object of a store, as of one revision.

use std::sync::Arc;

use crate::{
    Cipher, Object, Revision,
    cache::{CollectionId, State},
    table::Table,
};

/// A snapshot shares the store's objects, so taking one copies none and holds up no write.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) revision: Revision,
    pub(crate) cipher: Arc<dyn Cipher>,
    tables: Vec<(CollectionId, Table)>,
}

impl Snapshot {
    pub(crate) fn of(state: &State, cipher: Arc<dyn Cipher>) -> Self {
        Self { revision: state.revision, cipher, tables: state.tables() }
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.tables.iter().flat_map(|(_, table)| table.iter().map(|object| &**object))
    }

    /// The state of a new store that starts from here.
    pub(crate) fn to_state(&self) -> State {
        let mut state = State::new(self.revision);
        // Growing by doubling would waste more than the collections take.
        state.collections.reserve_exact(self.tables.len());
        for (id, objects) in &self.tables {
            let id = state.id(&id.prefix);
            state.collection_mut(&id).objects = objects.clone();
        }
        state
    }

    /// Each object with its collection's prefix, oldest first, which is the order of a file's rows.
    pub(crate) fn objects(&self) -> Vec<(Arc<str>, Arc<Object>)> {
        let all = self.tables.iter().flat_map(|(id, table)| table.iter().map(|it| (id.prefix.clone(), it.clone())));
        let mut objects: Vec<_> = all.collect();
        objects.sort_unstable_by_key(|(_, object)| object.revision());
        objects
    }
}
