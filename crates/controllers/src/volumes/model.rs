//! PersistentVolumes, their claims, and StorageClasses.

use serde::Deserialize;

use crate::{
    objects::{Meta, ResourceList, Selector},
    runtime::{Key, kind},
};

/// Older than the field, and stronger.
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Volume {
    pub metadata: Meta,
    pub spec: VolumeSpec,
    pub status: VolumeStatus,
}
kind!(Volume, "v1", "PersistentVolume", "persistentvolumes");

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSpec {
    pub capacity: ResourceList,
    pub access_modes: Vec<String>,
    pub claim_ref: Option<ClaimReference>,
    pub persistent_volume_reclaim_policy: String,
    pub storage_class_name: String,
    pub volume_mode: Option<String>,
    pub volume_attributes_class_name: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClaimReference {
    pub namespace: String,
    pub name: String,
    /// Empty while the volume is only reserved for a claim of that name.
    pub uid: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct VolumeStatus {
    pub phase: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub metadata: Meta,
    pub spec: ClaimSpec,
    pub status: ClaimStatus,
}
kind!(Claim, "v1", "PersistentVolumeClaim", "persistentvolumeclaims");

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSpec {
    pub access_modes: Vec<String>,
    pub resources: ClaimResources,
    pub selector: Option<Selector>,
    pub storage_class_name: Option<String>,
    pub volume_mode: Option<String>,
    pub volume_attributes_class_name: Option<String>,
    pub volume_name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClaimResources {
    pub requests: ResourceList,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimStatus {
    pub phase: String,
    pub access_modes: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageClass {
    pub metadata: Meta,
    pub provisioner: String,
    pub volume_binding_mode: String,
    pub reclaim_policy: String,
}
kind!(StorageClass, "storage.k8s.io/v1", "StorageClass", "storageclasses");

impl Volume {
    pub fn class(&self) -> &str {
        self.metadata.annotation(CLASS_ANNOTATION).unwrap_or(&self.spec.storage_class_name)
    }

    /// Whether it is bound to this claim, or reserved for it.
    pub fn is_for(&self, claim: &Claim) -> bool {
        self.spec.claim_ref.as_ref().is_some_and(|wanted| {
            wanted.key() == claim.metadata.key() && (wanted.uid.is_empty() || wanted.uid == claim.metadata.uid)
        })
    }
}

impl ClaimReference {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

impl Claim {
    /// Nothing if it leaves the choice to the default class. The empty name asks for no class.
    pub fn class(&self) -> Option<&str> {
        self.metadata.annotation(CLASS_ANNOTATION).or(self.spec.storage_class_name.as_deref())
    }
}

impl StorageClass {
    pub fn is_default(&self) -> bool {
        let marks = ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];
        marks.iter().any(|mark| self.metadata.annotation(mark) == Some("true"))
    }

    /// Whether the scheduler chooses the volume, together with the pod's node.
    pub fn waits_for_pod(&self) -> bool {
        self.volume_binding_mode == "WaitForFirstConsumer"
    }
}
