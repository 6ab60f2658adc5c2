//! Which objects belong to which owner: waking, adoption and release.

use std::sync::Arc;

use kelson_meta::ApiError;
use serde_json::json;

use crate::{
    objects::{Meta, Selector},
    runtime::{Cache, Failure, Kind, Patch, Result, Setup},
};

pub trait Owner: Kind {
    /// What an adopted child gets, if the owner's own children are created with a finalizer.
    const FINALIZER: Option<&str> = None;

    fn selector(&self) -> &Selector;
}

/// The owners of one kind, and their children of another.
pub struct Family<O, C> {
    pub owners: Cache<O>,
    pub children: Cache<C>,
}

impl<O: Owner, C: Kind> Family<O, C> {
    /// Wakes an owner when it changes, when a child of it does, and when an orphan that it selects turns up.
    pub fn watch(setup: &Setup) -> Self {
        let (owners, children, queue) = (setup.watch::<O>(), setup.watch::<C>(), setup.queue());
        owners.wakes(&queue);
        children.wakes_controller(O::RESOURCE, &queue);
        let adopters = owners.clone();
        children.on_change(move |change| {
            let Some(orphan) = change.new.map(C::meta).filter(|child| child.controller().is_none()) else { return };
            if change.alters(|child| (&child.meta().labels, &child.meta().owner_references)) {
                let owners = adopters.in_namespace(&orphan.namespace).into_iter();
                let selecting = owners.filter(|owner| owner.selector().matches(&orphan.labels));
                selecting.for_each(|owner| queue.add(owner.meta().key()));
            }
        });
        Self { owners, children }
    }

    /// The owner's children, after it has adopted the orphans that it selects and let go of what it no longer does.
    pub async fn claim(&self, owner: &O) -> Result<Vec<Arc<C>>> {
        self.claim_if(owner, &|_| true).await
    }

    /// Like [`Self::claim`], for an owner that asks more of a child than its labels.
    pub async fn claim_if(&self, owner: &O, suits: &(dyn Fn(&Meta) -> bool + Sync)) -> Result<Vec<Arc<C>>> {
        let (meta, selector) = (owner.meta(), owner.selector());
        // One read gives both children and orphans, so that a child that is being orphaned is one or the other.
        let mut selected = self.children.selected(&meta.namespace, selector);
        selected.retain(|child| suits(child.meta()));
        let (mut children, mut orphans): (Vec<_>, Vec<_>) =
            selected.into_iter().partition(|child| child.meta().is_controlled_by(meta));
        if meta.is_deleting() {
            return Ok(children);
        }
        for child in self.children.owned_by(&meta.uid) {
            let it = child.meta();
            if it.namespace == meta.namespace
                && it.is_controlled_by(meta)
                && !(selector.matches(&it.labels) && suits(it))
            {
                self.relink(&child, meta, false).await?;
            }
        }
        orphans.retain(|child| child.meta().controller().is_none() && !child.meta().is_deleting());
        if !orphans.is_empty() {
            self.confirm_alive(meta).await?;
        }
        for orphan in orphans {
            children.extend(self.relink(&orphan, meta, true).await?);
        }
        Ok(children)
    }

    /// The orphans may be the very children that a deletion, which the cache has yet to see, has left behind.
    async fn confirm_alive(&self, owner: &Meta) -> Result {
        match self.owners.fetch(&owner.key()).await? {
            Some(live) if live.meta().uid == owner.uid && !live.meta().is_deleting() => Ok(()),
            _ => Err(ApiError::new(409, "Conflict", "the owner has been deleted")),
        }
    }

    /// Gives the child back, unless it is gone.
    async fn relink(&self, child: &C, owner: &Meta, adopts: bool) -> Result<Option<Arc<C>>> {
        let others = child.meta().owner_references.iter().filter(|other| other.uid != owner.uid).cloned();
        let references: Vec<_> = others.chain(adopts.then(|| owner.as_controller(O::RESOURCE))).collect();
        let added = O::FINALIZER.filter(|finalizer| adopts && !child.meta().has_finalizer(finalizer));
        let finalizers: Vec<_> = child.meta().finalizers.iter().map(String::as_str).chain(added).collect();
        let patch = Patch::merge(json!({"metadata": {"ownerReferences": references, "finalizers": finalizers}}));
        match self.children.patch(child, patch).await {
            Err(error) if error.is_missing() => Ok(None),
            patched => patched.map(Some),
        }
    }
}
