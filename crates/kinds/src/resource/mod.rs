//! resource.k8s.io: dynamic resource allocation.
//!
//! Device taints, partitionable devices, binding conditions, consumable capacity and extended resource names are off
//! in 1.34, so their fields are dropped.

mod claim;
mod claim_status;
mod device_class;
mod shared;
mod slice;

use kelson_types::resource::v1::{DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice};

use crate::{Registration, Rules};

const V1: &str = "resource.k8s.io/v1";
const RULES: Rules = Rules { delete_returns_object: true, ..Rules::DEFAULT };

pub const KINDS: &[Registration] = &[
    Registration::of::<DeviceClass>(V1, "DeviceClass"),
    Registration::of::<ResourceClaim>(V1, "ResourceClaim"),
    Registration::of::<ResourceClaimTemplate>(V1, "ResourceClaimTemplate"),
    Registration::of::<ResourceSlice>(V1, "ResourceSlice"),
];
