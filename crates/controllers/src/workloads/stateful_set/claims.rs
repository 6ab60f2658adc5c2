//! The claims of a StatefulSet's pods. The retention policy works through their owner references.

use serde_json::{Value, json};

use super::model::StatefulSet;
use crate::{
    objects::{Claim, OwnerReference, Pod},
    runtime::{Cache, Key, Kind, Patch, Result},
};

pub struct Claims(pub Cache<Claim>);

/// Each claim template with its name, and the name of the claim that it makes for a pod.
pub fn of_pod<'a>(set: &'a StatefulSet, pod: &'a str) -> impl Iterator<Item = (&'a Value, &'a str, String)> {
    set.spec.volume_claim_templates.iter().map(move |template| {
        let volume = template["metadata"]["name"].as_str().unwrap_or_default();
        (template, volume, format!("{volume}-{pod}"))
    })
}

impl Claims {
    /// Creates a pod's missing claims. False while one of them is on its way out, as the pod would then lose it.
    pub async fn provide(&self, set: &StatefulSet, pod: &str) -> Result<bool> {
        let namespace = &set.metadata.namespace;
        for (template, _, name) in of_pod(set, pod) {
            match self.0.get(&Key::new(namespace, &name)) {
                Some(claim) => {
                    let is_doomed = claim.metadata.owner_references.iter().any(|owner| is_pod(owner, pod));
                    if claim.metadata.is_deleting() || is_doomed {
                        return Ok(false);
                    }
                }
                None => {
                    let mut labels = template["metadata"]["labels"].clone();
                    set.spec.selector.match_labels.iter().for_each(|(key, value)| labels[key] = json!(value));
                    let metadata = json!({
                        "name": name,
                        "labels": labels,
                        "annotations": template["metadata"]["annotations"],
                        "finalizers": template["metadata"]["finalizers"],
                        "ownerReferences": Vec::from_iter(wanted_owner(set, None)),
                    });
                    self.0.create(namespace, json!({"metadata": metadata, "spec": template["spec"]})).await?;
                }
            }
        }
        Ok(true)
    }

    /// Hands each claim of a pod to whichever of the pod and the set it should be deleted with.
    pub async fn apply_retention(&self, set: &StatefulSet, pod: &Pod, is_surplus: bool) -> Result {
        for (_, _, name) in of_pod(set, &pod.metadata.name) {
            let Some(claim) = self.0.get(&Key::new(&set.metadata.namespace, &name)) else { continue };
            let present = &*claim.metadata.owner_references;
            let is_ours = |owner: &OwnerReference| owner.uid == set.metadata.uid || is_pod(owner, &pod.metadata.name);
            let mut owners: Vec<_> = present.iter().filter(|owner| !is_ours(owner)).cloned().collect();
            // A claim that something else controls is not ours to delete.
            if owners.iter().all(|owner| owner.controller != Some(true)) {
                owners.extend(wanted_owner(set, is_surplus.then_some(pod)));
            }
            if owners.len() != present.len() || owners.iter().any(|owner| !present.contains(owner)) {
                self.0.patch(&claim, Patch::merge(json!({"metadata": {"ownerReferences": owners}}))).await?;
            }
        }
        Ok(())
    }
}

fn is_pod(owner: &OwnerReference, pod: &str) -> bool {
    owner.is_a(Pod::RESOURCE) && owner.name == pod
}

fn wanted_owner(set: &StatefulSet, surplus: Option<&Pod>) -> Option<OwnerReference> {
    let policy = &set.spec.persistent_volume_claim_retention_policy;
    match surplus {
        Some(pod) if policy.when_scaled == "Delete" => Some(pod.metadata.as_controller(Pod::RESOURCE)),
        _ => (policy.when_deleted == "Delete").then(|| set.metadata.as_controller(StatefulSet::RESOURCE)),
    }
}
