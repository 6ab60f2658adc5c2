//! Which objects belong to which owner: waking, adoption and release.

use std::sync::Arc;

use kelson_meta::ApiError;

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
pub struct Ownership<O, C> {
    pub owners: Cache<O>,
    pub children: Cache<C>,
}

impl<O: Owner, C: Kind> Ownership<O, C> {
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

    /// Like [`Self::claim`], but the children that do not count are neither adopted, let go nor returned.
    pub async fn claim_among(&self, owner: &O, counts: fn(&C) -> bool) -> Result<Vec<Arc<C>>> {
        self.settle(owner, counts, &|_| true).await
    }

    /// Like [`Self::claim`], for an owner that asks more of a child than its labels.
    pub async fn claim_if(&self, owner: &O, suits: &(dyn Fn(&Meta) -> bool + Sync)) -> Result<Vec<Arc<C>>> {
        self.settle(owner, |_| true, suits).await
    }

    async fn settle(
        &self,
        owner: &O,
        counts: fn(&C) -> bool,
        suits: &(dyn Fn(&Meta) -> bool + Sync),
    ) -> Result<Vec<Arc<C>>> {
        let meta = owner.meta();
        // One read gives both children and orphans, so that a child that is being orphaned is one or the other.
        let mut selected = self.children.selected(&meta.namespace, owner.selector());
        let mut owned = self.children.owned_by(&meta.uid);
        selected.retain(|child| counts(child));
        owned.retain(|child| counts(child));
        let Claims { kept: mut children, release, adopt } = plan(owner, selected, owned, suits);
        for child in release {
            self.relink(&child, meta, false).await?;
        }
        if !adopt.is_empty() {
            self.confirm_alive(meta).await?;
        }
        for orphan in adopt {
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
        let patch =
            Patch::metadata(fields!(meta::v1::ObjectMeta { owner_references: references, finalizers: finalizers }));
        match self.children.patch(child, patch).await {
            Err(error) if error.is_missing() => Ok(None),
            patched => patched.map(Some),
        }
    }
}

struct Claims<C> {
    kept: Vec<Arc<C>>,
    release: Vec<Arc<C>>,
    adopt: Vec<Arc<C>>,
}

/// `selected` is what the owner's selector matches, and `owned` what names it as an owner.
fn plan<C: Kind>(
    owner: &impl Owner,
    mut selected: Vec<Arc<C>>,
    mut owned: Vec<Arc<C>>,
    suits: &(dyn Fn(&Meta) -> bool + Sync),
) -> Claims<C> {
    let (meta, selector) = (owner.meta(), owner.selector());
    selected.retain(|child| suits(child.meta()));
    let (kept, mut others): (Vec<_>, Vec<_>) = selected.into_iter().partition(|it| it.meta().is_controlled_by(meta));
    if meta.is_deleting() {
        return Claims { kept, release: Vec::new(), adopt: Vec::new() };
    }
    owned.retain(|child| {
        let child = child.meta();
        let belongs = selector.matches(&child.labels) && suits(child);
        child.namespace == meta.namespace && child.is_controlled_by(meta) && !belongs
    });
    others.retain(|child| child.meta().controller().is_none() && !child.meta().is_deleting());
    Claims { kept, release: owned, adopt: others }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        objects::Pod,
        testing::{at, object},
        workloads::{
            fixtures::{names, steps},
            replica_set::ReplicaSet,
        },
    };

    #[test]
    fn an_owner_claims_what_it_selects_and_nobody_controls() {
        let cases = [
            // (rule, the owner is deleted, the pod's controller, its label, it is deleted, expected)
            ("its own pod stays", false, Some("a"), "web", false, "keep p"),
            ("an orphan is adopted", false, None, "web", false, "adopt p"),
            ("unless it is leaving", false, None, "web", true, ""),
            ("or the owner is", true, None, "web", false, ""),
            ("another's pod is left alone", false, Some("b"), "web", false, ""),
            ("a relabelled pod is released", false, Some("a"), "debug", false, "release p"),
        ];
        for (rule, owner_is_deleted, controller, label, is_deleted, expected) in cases {
            let deletion = |happened: bool| happened.then(|| at("00:00:00"));
            let spec = json!({"selector": {"matchLabels": {"app": "web"}}});
            let set: ReplicaSet =
                object(json!({"metadata": {"deletionTimestamp": deletion(owner_is_deleted)}, "spec": spec}));
            let owners = Vec::from_iter(controller.map(|uid| json!({"uid": uid, "controller": true})));
            let pod: Arc<Pod> = object(json!({"metadata": {
                "name": "p",
                "labels": {"app": label},
                "ownerReferences": owners,
                "deletionTimestamp": deletion(is_deleted),
            }}));
            let only_if = |holds: bool| Vec::from_iter(holds.then(|| pod.clone()));
            let claims = plan(&set, only_if(label == "web"), only_if(controller == Some("a")), &|_| true);
            let parts = [("keep", claims.kept), ("release", claims.release), ("adopt", claims.adopt)];
            assert_eq!(steps(&parts.map(|(verb, pods)| (verb, names(&pods)))), expected, "{rule}");
        }
    }
}
