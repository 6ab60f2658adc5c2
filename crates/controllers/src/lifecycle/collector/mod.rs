//! The garbage collector: deletes objects whose owners are gone, and carries out foreground and orphan deletion.
//!
//! A cache may say that an owner exists, since that only delays. That one is gone or going is taken only from the
//! server or from a seen deletion, and each write holds only if its object is still as it was read.

mod graph;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::json;

use self::graph::{Graph, Vertex};
use crate::{
    Config,
    objects::{Meta, Metadata, OwnerReference},
    runtime::{Api, Controller, Failure, Key, Patch, Queue, Result, Setup},
};

const FOREGROUND: &str = "foregroundDeletion";
const ORPHAN: &str = "orphan";
/// For an owner that no cache has, and whose deletion might therefore go unseen.
const RECHECK: Duration = Duration::from_secs(30);

struct Collector {
    graph: Arc<Graph>,
    api: Api,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    Box::new(Collector { graph: Graph::new(setup), api: setup.api(), queue: setup.queue() })
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// It exists, or there is no telling.
    Holds,
    /// It is being deleted in the foreground.
    Waits,
    Gone,
}

impl Standing {
    fn of(owner: &Meta) -> Self {
        if owner.is_deleting() && owner.has_finalizer(FOREGROUND) { Self::Waits } else { Self::Holds }
    }
}

#[async_trait]
impl Controller for Collector {
    async fn reconcile(&self, key: &Key) -> Result {
        if *key == graph::discovery() {
            return self.graph.discover().await;
        }
        let Some(vertex) = self.graph.find(key) else { return Ok(()) };
        let meta = vertex.object.meta();
        match meta.is_deleting() {
            true if meta.has_finalizer(ORPHAN) => self.orphan_dependents(&vertex).await,
            true if meta.has_finalizer(FOREGROUND) => self.await_dependents(key, &vertex).await,
            true => Ok(()),
            false => self.collect(key, &vertex).await,
        }
    }
}

impl Collector {
    async fn collect(&self, key: &Key, vertex: &Vertex) -> Result {
        let meta = vertex.object.meta();
        let (mut holding, mut awaited) = (Vec::new(), false);
        for owner in meta.owner_references.iter() {
            match self.standing(key, vertex, owner).await? {
                Standing::Holds => holding.push(owner.clone()),
                Standing::Waits => awaited = true,
                Standing::Gone => {}
            }
        }
        if holding.len() == meta.owner_references.len() {
            return Ok(());
        }
        if !holding.is_empty() {
            return set_owners(vertex, &holding).await;
        }
        let dependents = if awaited { self.graph.dependents(meta) } else { Vec::new() };
        // In a cycle of owners each would wait for the next, so this one stops blocking.
        let in_cycle = dependents.iter().any(|dependent| Standing::of(dependent.object.meta()) == Standing::Waits);
        if in_cycle && meta.owner_references.iter().any(blocks) {
            let unblock =
                |owner: &OwnerReference| OwnerReference { block_owner_deletion: Some(false), ..owner.clone() };
            return set_owners(vertex, &meta.owner_references.iter().map(unblock).collect::<Vec<_>>()).await;
        }
        let policy = match () {
            () if !dependents.is_empty() => "Foreground",
            () if meta.has_finalizer(ORPHAN) => "Orphan",
            () if meta.has_finalizer(FOREGROUND) => "Foreground",
            () => "Background",
        };
        let options = json!({"propagationPolicy": policy, "preconditions": {"resourceVersion": meta.version()}});
        vertex.cache.delete_with(&*vertex.object, options).await
    }

    async fn standing(&self, key: &Key, dependent: &Vertex, owner: &OwnerReference) -> Result<Standing> {
        let meta = dependent.object.meta();
        let cached = self.graph.cached_owner(meta, owner);
        if cached.as_ref().is_some_and(|owner| Standing::of(owner.object.meta()) == Standing::Holds) {
            return Ok(Standing::Holds);
        }
        let served = self.graph.kind_of(owner);
        if served.as_ref().is_some_and(|served| served.namespaced) && meta.namespace.is_empty() {
            let message =
                format!("The namespaced {} {} cannot own an object that has no namespace", owner.kind, owner.name);
            dependent.cache.warn(&*dependent.object, "OwnerRefInvalidNamespace", message);
            return Ok(Standing::Holds);
        }
        if self.graph.was_deleted(&owner.uid) {
            return Ok(Standing::Gone);
        }
        let standing = match served {
            Some(served) => {
                let namespace = if served.namespaced { &meta.namespace } else { "" };
                match self.api.get::<Metadata>(&served.resource.path(&Key::new(namespace, &owner.name))).await {
                    Ok(live) if live.metadata.uid == owner.uid => Standing::of(&live.metadata),
                    Ok(_) => Standing::Gone,
                    // A 404 that names no object says only that the path is no longer served.
                    Err(error) if error.is_missing() && error.to_status()["details"]["name"].is_string() => {
                        Standing::Gone
                    }
                    Err(error) => return Err(error),
                }
            }
            None => Standing::Holds,
        };
        if standing == Standing::Holds {
            self.queue.add_after(key.clone(), RECHECK);
        }
        Ok(standing)
    }

    async fn orphan_dependents(&self, owner: &Vertex) -> Result {
        let meta = owner.object.meta();
        // A dependent that the caches have yet to see would be collected once its owner is gone.
        self.graph.catch_up(&meta.namespace).await?;
        for dependent in self.graph.dependents(meta) {
            let mut others = Vec::clone(&dependent.object.meta().owner_references);
            others.retain(|other| other.uid != meta.uid);
            set_owners(&dependent, &others).await?;
        }
        owner.cache.patch(&*owner.object, Patch::remove_finalizer(meta, ORPHAN)).await.map(drop)
    }

    async fn await_dependents(&self, key: &Key, owner: &Vertex) -> Result {
        let meta = owner.object.meta();
        if self.is_blocked(key, meta) {
            return Ok(());
        }
        self.graph.catch_up(&meta.namespace).await?;
        if self.is_blocked(key, meta) {
            return Ok(());
        }
        owner.cache.patch(&*owner.object, Patch::remove_finalizer(meta, FOREGROUND)).await.map(drop)
    }

    /// Has the dependents collected, and tells whether the owner must wait for any.
    fn is_blocked(&self, key: &Key, owner: &Meta) -> bool {
        let dependents = self.graph.dependents(owner);
        self.queue.pace(key.clone(), dependents.len());
        let references = dependents.iter().flat_map(|dependent| dependent.object.meta().owner_references.iter());
        let blocked = references.filter(|reference| reference.uid == owner.uid).any(blocks);
        dependents.iter().filter(|it| !it.object.meta().is_deleting()).for_each(|it| self.graph.wake(it));
        blocked
    }
}

fn blocks(reference: &OwnerReference) -> bool {
    reference.block_owner_deletion == Some(true)
}

async fn set_owners(vertex: &Vertex, owners: &[OwnerReference]) -> Result {
    let patch = Patch::merge(json!({"metadata": {"ownerReferences": (!owners.is_empty()).then_some(owners)}}));
    vertex.cache.patch(&*vertex.object, patch).await.map(drop)
}
