//! Provisions volumes that store nothing, for the default StorageClass and for any class that names this provisioner.

use async_trait::async_trait;
use serde_json::json;

use super::Off;
use crate::{
    Config,
    objects::{Claim, StorageClass, Volume},
    runtime::{Cache, Controller, Key, Kind, Result, Setup},
};

const PROVISIONER: &str = "simulated.kelson.dev";
const CLASS: &str = "simulated";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

/// A key with a namespace is a claim's, and one without is a volume's, except for [`class_key`].
struct Provisioner {
    claims: Cache<Claim>,
    volumes: Cache<Volume>,
    classes: Cache<StorageClass>,
}

/// No volume has an empty name.
fn class_key() -> Key {
    Key::cluster("")
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    if config.simulation.nodes == 0 {
        return Box::new(Off);
    }
    let (claims, volumes, classes) = (setup.watch::<Claim>(), setup.watch(), setup.watch::<StorageClass>());
    let (waiting, queue) = (claims.clone(), setup.queue());
    claims.wakes(&queue);
    volumes.wakes(&queue);
    queue.add(class_key());
    classes.on_change(move |_| {
        waiting.all().iter().filter(|claim| !claim.is_bound()).for_each(|claim| queue.add(claim.metadata.key()));
    });
    Box::new(Provisioner { claims, volumes, classes })
}

#[async_trait]
impl Controller for Provisioner {
    async fn reconcile(&self, key: &Key) -> Result {
        if *key == class_key() {
            self.offer_class().await
        } else if key.namespace().is_empty() {
            self.reclaim(key).await
        } else {
            self.provision(key).await
        }
    }
}

impl Provisioner {
    /// Only at the start, so that a user can replace the class.
    async fn offer_class(&self) -> Result {
        if self.classes.all().iter().any(|class| class.is_default() || class.metadata.name == CLASS) {
            return Ok(());
        }
        let metadata = json!({"name": CLASS, "annotations": {StorageClass::IS_DEFAULT: "true"}});
        self.classes.create("", json!({"metadata": metadata, "provisioner": PROVISIONER})).await.map(drop)
    }

    async fn provision(&self, key: &Key) -> Result {
        // The binder names a provisioner only when no existing volume fits.
        let is_wanted = |claim: &Claim| {
            claim.spec.volume_name.is_empty()
                && !claim.metadata.is_deleting()
                && claim.metadata.annotation(Claim::PROVISIONER).is_some()
        };
        let Some(claim) = self.claims.get(key).filter(|claim| is_wanted(claim)) else { return Ok(()) };
        let is_ours =
            |class: &StorageClass| class.provisioner == PROVISIONER || (class.is_default() && class.can_provision());
        let Some(class) = self.classes.get(&Key::cluster(claim.class())).filter(|it| is_ours(it)) else {
            return Ok(());
        };
        let name = format!("pvc-{}", claim.metadata.uid);
        if self.volumes.get(&Key::cluster(&name)).is_some() {
            return Ok(());
        }
        let volume = json!({
            "metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}},
            "spec": {
                "capacity": {"storage": claim.spec.resources.requests.get("storage")},
                "accessModes": claim.spec.access_modes,
                "volumeMode": claim.spec.volume_mode,
                "storageClassName": class.metadata.name,
                "persistentVolumeReclaimPolicy": class.reclaim_policy,
                "claimRef": claim.metadata.reference(Claim::RESOURCE),
                "csi": {"driver": PROVISIONER, "volumeHandle": name},
            },
        });
        self.volumes.create("", volume).await?;
        self.claims.note(&claim, "ProvisioningSucceeded", format!("Made the simulated volume {name}"));
        Ok(())
    }

    async fn reclaim(&self, key: &Key) -> Result {
        let is_waste = |volume: &Volume| {
            volume.metadata.annotation(PROVISIONED_BY) == Some(PROVISIONER)
                && volume.status["phase"] == "Released"
                && volume.spec.persistent_volume_reclaim_policy == "Delete"
                && !volume.metadata.is_deleting()
        };
        match self.volumes.get(key).filter(|volume| is_waste(volume)) {
            Some(volume) => self.volumes.delete(&volume).await,
            None => Ok(()),
        }
    }
}
