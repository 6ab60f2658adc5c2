//! Holds back the deletion of a bound volume, and of a claim that a pod uses.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    Config,
    objects::{Claim, Pod, Volume},
    runtime::{Cache, Controller, Index, Key, Patch, Result, Setup},
};

const VOLUME_FINALIZER: &str = "kubernetes.io/pv-protection";
const CLAIM_FINALIZER: &str = "kubernetes.io/pvc-protection";

const BY_CLAIM: Index<Pod> =
    Index { name: "claim", terms: |pod| claims_in_use(pod).map(|key| key.to_string()).collect() };

/// A pod that has no node has mounted nothing, and will not start on a claim that is being deleted.
fn claims_in_use(pod: &Pod) -> impl Iterator<Item = Key> {
    let mounted = pod.claims().filter(|_| !pod.spec.node_name.is_empty());
    mounted.map(|name| Key::new(&pod.metadata.namespace, &name))
}

struct VolumeGuard {
    volumes: Cache<Volume>,
}

pub fn build_for_volumes(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let volumes = setup.watch();
    volumes.wakes(&setup.queue());
    Box::new(VolumeGuard { volumes })
}

#[async_trait]
impl Controller for VolumeGuard {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(volume) = self.volumes.get(key) else { return Ok(()) };
        let meta = &volume.metadata;
        let patch = match (meta.is_deleting(), meta.has_finalizer(VOLUME_FINALIZER)) {
            (false, false) => Patch::add_finalizer(meta, VOLUME_FINALIZER),
            (true, true) if volume.status["phase"] != "Bound" => Patch::remove_finalizer(meta, VOLUME_FINALIZER),
            _ => return Ok(()),
        };
        self.volumes.patch(&volume, patch).await.map(drop)
    }
}

struct ClaimGuard {
    claims: Cache<Claim>,
    pods: Cache<Pod>,
}

pub fn build_for_claims(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (claims, pods, queue) = (setup.watch(), setup.watch::<Pod>(), setup.queue());
    claims.wakes(&queue);
    pods.on_change(move |change| {
        change
            .removed()
            .into_iter()
            .flat_map(Pod::claims)
            .for_each(|claim| queue.add(Key::new(change.key.namespace(), &claim)))
    });
    Box::new(ClaimGuard { claims, pods })
}

#[async_trait]
impl Controller for ClaimGuard {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(claim) = self.claims.get(key) else { return Ok(()) };
        let meta = &claim.metadata;
        let patch = match (meta.is_deleting(), meta.has_finalizer(CLAIM_FINALIZER)) {
            (false, false) => Patch::add_finalizer(meta, CLAIM_FINALIZER),
            (true, true) if !self.is_used(key).await? => Patch::remove_finalizer(meta, CLAIM_FINALIZER),
            _ => return Ok(()),
        };
        self.claims.patch(&claim, patch).await.map(drop)
    }
}

impl ClaimGuard {
    /// Only the server can say no.
    async fn is_used(&self, claim: &Key) -> Result<bool> {
        let uses = |pod: &Arc<Pod>| claims_in_use(pod).any(|used| used == *claim);
        Ok(self.pods.count(&BY_CLAIM, &claim.to_string()) > 0
            || self.pods.fetch_all(claim.namespace()).await?.iter().any(uses))
    }
}
