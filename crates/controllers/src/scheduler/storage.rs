//! What a pod's claims mean for where it can go.

use std::sync::Arc;

use super::needs::unsupported;
use crate::{
    objects::{Claim, ClaimVolume, NodeSelector, Pod, StorageClass, Volume},
    runtime::{Cache, Key, Patch, Result},
};

pub struct Storage {
    pub claims: Cache<Claim>,
    pub volumes: Cache<Volume>,
    pub classes: Cache<StorageClass>,
}

#[derive(Default)]
pub struct StorageNeeds {
    /// Where each volume that exists can be reached.
    pub reach: Vec<NodeSelector>,
    /// The claims whose volumes are made only once a node is picked.
    pub waiting: Vec<Arc<Claim>>,
}

impl Storage {
    /// An error says why the pod can go nowhere yet.
    pub fn needs_of(&self, pod: &Pod) -> std::result::Result<StorageNeeds, String> {
        let mut needs = StorageNeeds::default();
        for (name, volume) in pod.claims().zip(pod.spec.volumes.claims()) {
            let problem = |problem: &str| format!("persistentvolumeclaim {name:?} {problem}.");
            let claim =
                self.claims.get(&Key::new(&pod.metadata.namespace, &name)).ok_or_else(|| problem("not found"))?;
            if claim.metadata.is_deleting() {
                return Err(problem("is being deleted"));
            }
            if matches!(volume, ClaimVolume::Ephemeral(_)) && !claim.metadata.is_controlled_by(&pod.metadata) {
                return Err(problem("was not made for this pod"));
            }
            if claim.is_bound() {
                let volume = self.volumes.get(&Key::cluster(&claim.spec.volume_name));
                let volume = volume.ok_or_else(|| problem("is bound to a volume that does not exist"))?;
                needs.reach.extend(volume.spec.node_affinity.required.as_ref().map(NodeSelector::parse));
                continue;
            }
            match self.classes.get(&Key::cluster(claim.class())).filter(|class| class.waits_for_consumer()) {
                None => return Err(format!("pod has unbound immediate PersistentVolumeClaims: {name}.")),
                Some(class) if !class.can_provision() => {
                    return Err(unsupported("picking among existing local volumes"));
                }
                Some(_) if claim.metadata.annotation(Claim::SELECTED_NODE).is_some() => {
                    return Err(problem("is being provisioned"));
                }
                Some(_) => needs.waiting.push(claim),
            }
        }
        Ok(needs)
    }

    /// The pod is placed again when the claims are bound, within reach of their volumes.
    pub async fn provision_on(&self, node: &str, claims: &[Arc<Claim>]) -> Result {
        for claim in claims {
            let selected = fields!(meta::v1::ObjectMeta { annotations[Claim::SELECTED_NODE]: node });
            self.claims.patch(claim, Patch::metadata(selected)).await?;
        }
        Ok(())
    }
}
