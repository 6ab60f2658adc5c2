//! Telling a recorder of every change, and on whose account it is made.

use std::{fmt, sync::Arc};

use crate::{Change, cache::CollectionId};

/// Hears of changes one at a time and in order, before any reader sees them. It holds up every write, so it must be
/// quick. Only the embedded backend tells it.
pub trait Witness: fmt::Debug + Send + Sync {
    fn changed(&self, prefix: &Arc<str>, change: &Change);
}

/// `own` has the positions of the changes whose writes named a witness, in order. The rest go to `default`.
pub(crate) fn tell(changes: &[(CollectionId, Change)], own: &[(usize, Arc<dyn Witness>)], default: &dyn Witness) {
    let mut own = own.iter().peekable();
    for (position, (id, change)) in changes.iter().enumerate() {
        let witness = own.next_if(|(at, _)| *at == position).map_or(default, |(_, witness)| &**witness);
        witness.changed(&id.prefix, change);
    }
}
