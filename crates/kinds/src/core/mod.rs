//! The core group.

mod binding;
mod component_status;
mod config_map;
pub(crate) mod endpoint_rules;
mod endpoints;
pub(crate) mod event;
mod limit_range;
mod namespace;
mod node;
pub(crate) mod persistent_volume;
pub mod persistent_volume_claim;
pub mod pod;
mod pod_template;
mod replication_controller;
mod resource_names;
mod resource_quota;
mod secret;
pub mod service;
mod service_account;

use kelson_types::core::v1;

use crate::Registration;

pub const KINDS: &[Registration] = &[
    // Workloads.
    Registration::of::<v1::Binding>("v1", "Binding"),
    Registration::of::<v1::Pod>("v1", "Pod"),
    Registration::of::<v1::PodTemplate>("v1", "PodTemplate"),
    Registration::of::<v1::ReplicationController>("v1", "ReplicationController"),
    // Networking.
    Registration::of::<v1::Endpoints>("v1", "Endpoints"),
    Registration::of::<v1::Service>("v1", "Service"),
    // Configuration.
    Registration::of::<v1::ConfigMap>("v1", "ConfigMap"),
    Registration::of::<v1::Secret>("v1", "Secret"),
    Registration::of::<v1::ServiceAccount>("v1", "ServiceAccount"),
    // Storage.
    Registration::of::<v1::PersistentVolume>("v1", "PersistentVolume"),
    Registration::of::<v1::PersistentVolumeClaim>("v1", "PersistentVolumeClaim"),
    // The cluster.
    Registration::of::<v1::ComponentStatus>("v1", "ComponentStatus"),
    Registration::of::<v1::Event>("v1", "Event"),
    Registration::of::<v1::LimitRange>("v1", "LimitRange"),
    Registration::of::<v1::Namespace>("v1", "Namespace"),
    Registration::of::<v1::Node>("v1", "Node"),
    Registration::of::<v1::ResourceQuota>("v1", "ResourceQuota"),
];
