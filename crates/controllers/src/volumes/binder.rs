//! Binds claims to volumes, asks provisioners for new ones, and releases a volume whose claim is gone.
//!
//! A binding is written to the volume first and to the claim second, so one that is cut short is found and finished.

use std::{cmp::Reverse, sync::Arc};

use async_trait::async_trait;
use serde_json::json;

use super::matching;
use crate::{
    Config,
    objects::{Claim, StorageClass, Volume},
    runtime::{Cache, Controller, Index, Key, Kind, Patch, Result, Setup},
};

const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
const BETA_PROVISIONER: &str = "volume.beta.kubernetes.io/storage-provisioner";

/// Free volumes are under the empty term.
const BY_CLAIM: Index<Volume> = Index {
    name: "claim",
    terms: |volume| vec![volume.spec.claim_ref.as_ref().map(|claim| claim.key().to_string()).unwrap_or_default()],
};
/// Claims without a volume are under the empty term.
const BY_VOLUME: Index<Claim> = Index { name: "volume", terms: |claim| vec![claim.spec.volume_name.clone()] };

/// Its keys with a namespace are claims, and the others volumes.
struct Binder {
    volumes: Cache<Volume>,
    claims: Cache<Claim>,
    classes: Cache<StorageClass>,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let binder = Binder { volumes: setup.watch(), claims: setup.watch(), classes: setup.watch() };
    let (claims, queue) = (binder.claims.clone(), setup.queue());
    let wake_claims_of =
        move |volume: &str| claims.lookup(&BY_VOLUME, volume).iter().for_each(|it| queue.add(it.metadata.key()));
    let (on_class, queue) = (wake_claims_of.clone(), setup.queue());
    binder.classes.on_change(move |_| on_class(""));
    binder.volumes.on_change(move |change| {
        queue.add(change.key.clone());
        wake_claims_of(change.key.name());
        match change.new.map(|volume| &volume.spec.claim_ref) {
            Some(Some(claim)) => queue.add(claim.key()),
            Some(None) => wake_claims_of(""),
            None => {}
        }
    });
    let (volumes, queue) = (binder.volumes.clone(), setup.queue());
    binder.claims.on_change(move |change| {
        queue.add(change.key.clone());
        volumes.lookup(&BY_CLAIM, &change.key.to_string()).iter().for_each(|volume| queue.add(volume.metadata.key()));
    });
    Box::new(binder)
}

#[async_trait]
impl Controller for Binder {
    async fn reconcile(&self, key: &Key) -> Result {
        match (self.volumes.get(key), self.claims.get(key)) {
            (Some(volume), _) => self.track_volume(&volume).await,
            (_, Some(claim)) if claim.spec.volume_name.is_empty() => self.find_volume(claim).await,
            (_, Some(claim)) => self.follow_named_volume(claim).await,
            (None, None) => Ok(()),
        }
    }
}

impl Binder {
    async fn find_volume(&self, claim: Arc<Claim>) -> Result {
        let class = claim.stated_class().and_then(|name| self.classes.get(&Key::cluster(name)));
        let waits_for_consumer = class.as_ref().is_some_and(|class| class.waits_for_consumer());
        let mut reserved = self.volumes.lookup(&BY_CLAIM, &claim.metadata.key().to_string()).into_iter();
        let reserved = reserved.find(|volume| volume.is_for(&claim) && matching::misfit(volume, &claim).is_none());
        let free =
            || matching::best(&self.volumes.lookup(&BY_CLAIM, ""), &claim).filter(|_| !waits_for_consumer).cloned();
        if let Some(volume) = reserved.or_else(free) {
            return self.bind(volume, claim).await;
        }
        let Some(class) = class else { return self.choose_class(&claim).await };
        if waits_for_consumer && claim.metadata.annotation(Claim::SELECTED_NODE).is_none() {
            self.claims.note(&claim, "WaitForFirstConsumer", "The claim is bound once a pod that uses it is scheduled");
        } else if !class.can_provision() {
            self.claims.warn(&claim, "ProvisioningFailed", "No volume fits, and the class has no provisioner");
        } else if claim.metadata.annotation(Claim::PROVISIONER) != Some(&class.provisioner) {
            let annotations = json!({Claim::PROVISIONER: class.provisioner, BETA_PROVISIONER: class.provisioner});
            self.claims.patch(&claim, Patch::merge(json!({"metadata": {"annotations": annotations}}))).await?;
            self.claims.note(
                &claim,
                "ExternalProvisioning",
                format!("Waiting for {} to make a volume", class.provisioner),
            );
        }
        Ok(())
    }

    /// A claim that was made before there was a default class gets it now.
    async fn choose_class(&self, claim: &Claim) -> Result {
        let defaults = self.classes.all().into_iter().filter(|class| class.is_default());
        match (claim.stated_class(), defaults.min_by_key(|class| Reverse(class.metadata.creation_timestamp))) {
            (None, Some(newest)) => {
                self.claims
                    .patch(claim, Patch::merge(json!({"spec": {"storageClassName": newest.metadata.name}})))
                    .await?;
            }
            (None | Some(""), _) => {
                self.claims.note(claim, "FailedBinding", "No volume fits, and the claim has no class")
            }
            (Some(name), _) => {
                self.claims.warn(claim, "ProvisioningFailed", format!("StorageClass {name:?} not found"))
            }
        }
        Ok(())
    }

    async fn follow_named_volume(&self, claim: Arc<Claim>) -> Result {
        let key = Key::cluster(&claim.spec.volume_name);
        let was_bound = claim.metadata.annotation(BIND_COMPLETED).is_some();
        let volume = match self.volumes.get(&key) {
            Some(volume) if volume.is_for(&claim) => return self.bind(volume, claim).await,
            _ => self.volumes.fetch(&key).await?,
        };
        let (reason, problem) = match volume {
            None if !was_bound => return Ok(()),
            None => ("ClaimLost", "it no longer exists"),
            Some(volume) if volume.is_for(&claim) => return self.bind(volume, claim).await,
            Some(volume) if volume.spec.claim_ref.is_some() => {
                (if was_bound { "ClaimMisbound" } else { "FailedBinding" }, "it belongs to another claim")
            }
            Some(volume) => {
                let other_class = (volume.class() != claim.class()).then_some("its class differs");
                match matching::misfit(&volume, &claim).or(other_class).filter(|_| !was_bound) {
                    Some(misfit) => ("VolumeMismatch", misfit),
                    None => return self.bind(volume, claim).await,
                }
            }
        };
        if claim.status["phase"] != "Lost" {
            self.claims.warn(&claim, reason, format!("The volume {key} cannot be used: {problem}"));
            if was_bound {
                self.claims
                    .patch(&claim, Patch::status(json!({"phase": "Lost", "accessModes": null, "capacity": null})))
                    .await?;
            }
        }
        Ok(())
    }

    /// Takes whichever steps of the binding are still missing.
    async fn bind(&self, mut volume: Arc<Volume>, mut claim: Arc<Claim>) -> Result {
        if volume.spec.claim_ref.as_ref().is_none_or(|bound| bound.uid != claim.metadata.uid) {
            // A volume that is bound to a claim that has gone would be released, and perhaps deleted.
            if !self
                .claims
                .fetch(&claim.metadata.key())
                .await?
                .is_some_and(|live| live.metadata.is_same_version(&claim.metadata))
            {
                return Ok(());
            }
            let mut patch = json!({"spec": {"claimRef": claim.metadata.reference(Claim::RESOURCE)}});
            if volume.spec.claim_ref.is_none() {
                patch["metadata"]["annotations"][BOUND_BY_CONTROLLER] = "yes".into();
            }
            volume = self.volumes.patch(&volume, Patch::merge(patch)).await?;
        }
        self.set_phase(&volume, "Bound", None).await?;
        if claim.metadata.annotation(BIND_COMPLETED).is_none() || claim.spec.volume_name.is_empty() {
            let mut patch = json!({"metadata": {"annotations": {BIND_COMPLETED: "yes"}}, "spec": {"volumeName": volume.metadata.name}});
            if claim.spec.volume_name.is_empty() {
                patch["metadata"]["annotations"][BOUND_BY_CONTROLLER] = "yes".into();
            }
            claim = self.claims.patch(&claim, Patch::merge(patch)).await?;
        }
        let mut status = json!({"phase": "Bound", "accessModes": volume.spec.access_modes});
        if claim.status["phase"] != "Bound" {
            // Later changes of these are for a resizer to report.
            status["capacity"] = json!(volume.spec.capacity);
            status["currentVolumeAttributesClassName"] =
                json!(Some(&volume.spec.volume_attributes_class_name).filter(|name| !name.is_empty()));
        } else if claim.status["accessModes"] == status["accessModes"] {
            return Ok(());
        }
        self.claims.patch(&claim, Patch::status(status)).await.map(drop)
    }

    async fn track_volume(&self, volume: &Volume) -> Result {
        let Some(bound) = volume.spec.claim_ref.as_ref().filter(|claim| !claim.uid.is_empty()) else {
            return self.set_phase(volume, "Available", None).await;
        };
        let claim = match self.claims.get(&bound.key()) {
            Some(claim) if claim.metadata.uid == bound.uid => Some(claim),
            _ => self.claims.fetch(&bound.key()).await?.filter(|claim| claim.metadata.uid == bound.uid),
        };
        let policy = volume.spec.persistent_volume_reclaim_policy.as_str();
        let disposable = policy == "Delete" && volume.metadata.annotation(PROVISIONED_BY).is_some();
        match claim {
            Some(claim) if claim.spec.volume_name.is_empty() || claim.spec.volume_name == volume.metadata.name => {
                Ok(())
            }
            // The claim took another volume.
            Some(_) if !disposable => {
                let patch = match volume.metadata.annotation(BOUND_BY_CONTROLLER) {
                    Some(_) => {
                        json!({"metadata": {"annotations": {BOUND_BY_CONTROLLER: null}}, "spec": {"claimRef": null}})
                    }
                    None => json!({"spec": {"claimRef": {"uid": null}}}),
                };
                self.volumes.patch(volume, Patch::merge(patch)).await.map(drop)
            }
            _ if volume.status["phase"] == "Failed" => Ok(()),
            _ if policy == "Recycle" => {
                self.set_phase(volume, "Failed", Some("The Recycle policy is not supported")).await
            }
            _ => self.set_phase(volume, "Released", None).await,
        }
    }

    async fn set_phase(&self, volume: &Volume, phase: &str, message: Option<&str>) -> Result {
        if volume.status["phase"] != phase {
            self.volumes.patch(volume, Patch::status(json!({"phase": phase, "message": message}))).await?;
        }
        Ok(())
    }
}
