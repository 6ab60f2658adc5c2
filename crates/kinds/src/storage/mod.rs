//! storage.k8s.io.

mod classes;
mod csi_driver;
mod csi_node;
mod csi_storage_capacity;
mod volume_attachment;

use kelson_types::storage::v1::{
    CSIDriver, CSINode, CSIStorageCapacity, StorageClass, VolumeAttachment, VolumeAttributesClass,
};

pub use self::classes::is_default_class;
use crate::Registration;

const V1: &str = "storage.k8s.io/v1";

pub const KINDS: &[Registration] = &[
    Registration::of::<CSIDriver>(V1, "CSIDriver"),
    Registration::of::<CSINode>(V1, "CSINode"),
    Registration::of::<CSIStorageCapacity>(V1, "CSIStorageCapacity"),
    Registration::of::<StorageClass>(V1, "StorageClass"),
    Registration::of::<VolumeAttachment>(V1, "VolumeAttachment"),
    Registration::of::<VolumeAttributesClass>(V1, "VolumeAttributesClass"),
];
