//! Claims, volumes and their classes.

use serde::Deserialize;
use serde_json::Value;

use super::{Meta, Resources, Selector};
use crate::runtime::kind;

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
        let annotated = self.metadata.annotation("volume.beta.kubernetes.io/storage-class");
        annotated.or(self.spec.storage_class_name.as_deref()).unwrap_or_default()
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
        self.metadata.annotation(Self::IS_DEFAULT) == Some("true")
    }

    pub fn waits_for_consumer(&self) -> bool {
        self.volume_binding_mode == "WaitForFirstConsumer"
    }

    pub fn can_provision(&self) -> bool {
        self.provisioner != "kubernetes.io/no-provisioner"
    }
}
