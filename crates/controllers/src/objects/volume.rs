//! Claims, volumes and their classes.

use serde::Deserialize;
use serde_json::Value;

use super::{Meta, ResourceList, Resources, Selector};
use crate::runtime::{Key, kind};

/// Older than the field, and stronger.
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub metadata: Meta,
    pub spec: ClaimSpec,
    pub status: Value,
}
kind!(Claim, "v1", "PersistentVolumeClaim", "persistentvolumeclaims");

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSpec {
    pub access_modes: Vec<String>,
    pub resources: Resources,
    pub selector: Option<Selector>,
    pub storage_class_name: Option<String>,
    pub volume_attributes_class_name: String,
    pub volume_mode: String,
    pub volume_name: String,
}

impl Claim {
    /// Set by a scheduler, to say where a volume that waits for its first consumer is needed.
    pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
    /// Set by the binder when no volume fits, to name the provisioner that should make one.
    pub const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";

    pub fn is_bound(&self) -> bool {
        self.status["phase"] == "Bound"
    }

    pub fn class(&self) -> &str {
        self.stated_class().unwrap_or_default()
    }

    /// Nothing if it leaves the choice to the default class. The empty name asks for no class.
    pub fn stated_class(&self) -> Option<&str> {
        self.metadata.annotation(CLASS_ANNOTATION).or(self.spec.storage_class_name.as_deref())
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Volume {
    pub metadata: Meta,
    pub spec: VolumeSpec,
    pub status: Value,
}
kind!(Volume, "v1", "PersistentVolume", "persistentvolumes");

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSpec {
    /// Null if there is none.
    pub node_affinity: Value,
    pub persistent_volume_reclaim_policy: String,
    pub access_modes: Vec<String>,
    pub capacity: ResourceList,
    pub claim_ref: Option<ClaimReference>,
    pub storage_class_name: String,
    pub volume_attributes_class_name: String,
    pub volume_mode: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ClaimReference {
    pub namespace: String,
    pub name: String,
    /// Empty while the volume is only reserved for a claim of that name.
    pub uid: String,
}

impl ClaimReference {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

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

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageClass {
    pub metadata: Meta,
    pub provisioner: String,
    pub reclaim_policy: String,
    pub volume_binding_mode: String,
}
kind!(StorageClass, "storage.k8s.io/v1", "StorageClass", "storageclasses");

impl StorageClass {
    pub const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";

    pub fn is_default(&self) -> bool {
        let marks = [Self::IS_DEFAULT, "storageclass.beta.kubernetes.io/is-default-class"];
        marks.iter().any(|mark| self.metadata.annotation(mark) == Some("true"))
    }

    pub fn waits_for_consumer(&self) -> bool {
        self.volume_binding_mode == "WaitForFirstConsumer"
    }

    pub fn can_provision(&self) -> bool {
        self.provisioner != "kubernetes.io/no-provisioner"
    }
}
