//! Claims, volumes and their classes.

use kelson_types::core::v1::PersistentVolumeClaimSpec;

use super::{Condition, Labels, Meta, NodeSelectorTerms, ResourceList, Resources, Selector};
use crate::{
    runtime::{Key, kind},
    typed::Partial,
};

/// Older than the field, and stronger.
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

view! {
    pub struct Claim: core::v1::PersistentVolumeClaim {
        pub metadata: Meta,
        pub spec: ClaimSpec,
        pub status: ClaimStatus,
    }

    /// What a claim is made from.
    pub struct ClaimTemplate: core::v1::PersistentVolumeClaim {
        pub metadata: Meta,
        pub spec: Partial<PersistentVolumeClaimSpec>,
    }

    pub struct ClaimStatus: core::v1::PersistentVolumeClaimStatus {
        pub phase: String,
        pub access_modes: Vec<String>,
        pub capacity: ResourceList,
        pub current_volume_attributes_class_name: String,
        pub modify_volume_status: Modification,
        pub conditions: Vec<Condition>,
    }

    pub struct Modification: core::v1::ModifyVolumeStatus {
        pub target_volume_attributes_class_name: String,
    }

    pub struct ClaimSpec: core::v1::PersistentVolumeClaimSpec {
        pub access_modes: Vec<String>,
        pub resources: Resources,
        pub selector: Option<Selector>,
        pub storage_class_name: Option<String>,
        pub volume_attributes_class_name: String,
        pub volume_mode: String,
        pub volume_name: String,
        pub data_source_ref: DataSource,
    }

    pub struct DataSource: core::v1::TypedObjectReference {
        pub kind: String,
    }
}
kind!(Claim);

fits!(Resources: kelson_types::core::v1::VolumeResourceRequirements { requests, limits });
fits!(ClaimTemplate: kelson_types::core::v1::PersistentVolumeClaimTemplate { metadata, spec });

impl Claim {
    /// Set by a scheduler, to say where a volume that waits for its first consumer is needed.
    pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
    /// Set by the binder when no volume fits, to name the provisioner that should make one.
    pub const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";

    pub fn is_bound(&self) -> bool {
        self.status.phase == "Bound"
    }

    pub fn class(&self) -> &str {
        self.stated_class().unwrap_or_default()
    }

    /// Nothing if it leaves the choice to the default class. The empty name asks for no class.
    pub fn stated_class(&self) -> Option<&str> {
        self.metadata.annotation(CLASS_ANNOTATION).or(self.spec.storage_class_name.as_deref())
    }
}

view! {
    pub struct Volume: core::v1::PersistentVolume {
        pub metadata: Meta,
        pub spec: VolumeSpec,
        pub status: VolumeStatus,
    }

    pub struct VolumeStatus: core::v1::PersistentVolumeStatus {
        pub phase: String,
    }

    pub struct VolumeAffinity: core::v1::VolumeNodeAffinity {
        pub required: Option<NodeSelectorTerms>,
    }

    pub struct VolumeSpec: core::v1::PersistentVolumeSpec {
        pub node_affinity: VolumeAffinity,
        pub persistent_volume_reclaim_policy: String,
        pub access_modes: Vec<String>,
        pub capacity: ResourceList,
        pub claim_ref: Option<ClaimReference>,
        pub storage_class_name: String,
        pub volume_attributes_class_name: String,
        pub volume_mode: String,
        pub csi: Option<CsiSource>,
    }

    pub struct CsiSource: core::v1::CSIPersistentVolumeSource {
        pub driver: String,
        pub volume_handle: String,
    }

    pub struct ClaimReference: core::v1::ObjectReference {
        pub namespace: String,
        pub name: String,
        /// Empty while the volume is only reserved for a claim of that name.
        pub uid: String,
    }
}
kind!(Volume);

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

view! {
    pub struct StorageClass: storage::v1::StorageClass {
        pub metadata: Meta,
        pub provisioner: String,
        pub reclaim_policy: String,
        pub volume_binding_mode: String,
        pub parameters: Labels,
        pub mount_options: Vec<String>,
        pub allowed_topologies: Vec<TopologyTerm>,
    }

    pub struct TopologyTerm: core::v1::TopologySelectorTerm {
        pub match_label_expressions: Vec<TopologyRequirement>,
    }

    pub struct TopologyRequirement: core::v1::TopologySelectorLabelRequirement {
        pub key: String,
        pub values: Vec<String>,
    }
}
kind!(StorageClass);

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
