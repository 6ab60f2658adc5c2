//! Creates the claim behind each ephemeral volume of a pod. The pod owns it, so they go together.

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{
    Config,
    objects::{Claim, ClaimVolume, Pod},
    runtime::{Api, Cache, Controller, Key, Kind, Result, Setup},
};

struct EphemeralVolumes {
    pods: Cache<Pod>,
    claims: Cache<Claim>,
    api: Api,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (pods, claims, queue) = (setup.watch::<Pod>(), setup.watch::<Claim>(), setup.queue());
    claims.wakes_controller(Pod::RESOURCE, &queue);
    pods.on_change(move |change| {
        if change.new.is_some_and(|pod| volumes(pod).next().is_some()) {
            queue.add(change.key.clone());
        }
    });
    Box::new(EphemeralVolumes { pods, claims, api: setup.api() })
}

fn volumes(pod: &Pod) -> impl Iterator<Item = &str> {
    pod.spec.claim_volumes.iter().filter_map(|volume| match volume {
        ClaimVolume::Ephemeral(name) => Some(name.as_str()),
        ClaimVolume::Claim(_) => None,
    })
}

#[async_trait]
impl Controller for EphemeralVolumes {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(pod) = self.pods.get(key).filter(|pod| pod.is_active()) else { return Ok(()) };
        for volume in volumes(&pod) {
            let name = format!("{}-{volume}", key.name());
            if self.claims.get(&Key::new(key.namespace(), &name)).is_some() {
                continue;
            }
            // The cache keeps no claim templates.
            let whole: Value = self.api.get(&Pod::RESOURCE.path(key)).await?;
            let stated = whole["spec"]["volumes"].as_array().and_then(|all| all.iter().find(|it| it["name"] == volume));
            let Some(template) = stated.map(|stated| &stated["ephemeral"]["volumeClaimTemplate"]) else { continue };
            let metadata = json!({
                "name": name,
                "labels": template["metadata"]["labels"],
                "annotations": template["metadata"]["annotations"],
                "ownerReferences": [pod.metadata.as_controller(Pod::RESOURCE)],
            });
            let created =
                self.claims.create(key.namespace(), json!({"metadata": metadata, "spec": template["spec"]})).await;
            created.inspect_err(|error| self.pods.warn(&pod, "FailedBinding", error.message()))?;
        }
        Ok(())
    }
}
