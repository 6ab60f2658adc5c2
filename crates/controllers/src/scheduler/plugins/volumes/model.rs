//! What CSI drivers publish.

use crate::{
    objects::{Meta, Selector},
    runtime::kind,
};

view! {
    pub struct CsiNode: storage::v1::CSINode {
        pub metadata: Meta,
        pub spec: CsiNodeSpec,
    }

    pub struct CsiNodeSpec: storage::v1::CSINodeSpec {
        pub drivers: Vec<NodeDriver>,
    }

    pub struct NodeDriver: storage::v1::CSINodeDriver {
        pub name: String,
        pub allocatable: VolumeLimit,
    }

    pub struct VolumeLimit: storage::v1::VolumeNodeResources {
        pub count: Option<i32>,
    }

    pub struct Capacity: storage::v1::CSIStorageCapacity {
        pub metadata: Meta,
        pub storage_class_name: String,
        /// Without one, no node can reach the storage.
        pub node_topology: Option<Selector>,
        pub capacity: Option<String>,
        pub maximum_volume_size: Option<String>,
    }
}
kind!(CsiNode);
kind!(Capacity);
