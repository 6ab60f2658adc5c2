//! resource.k8s.io: dynamic resource allocation.

mod capacity;
mod claim;
mod claim_status;
mod device;
mod device_class;
mod shared;
mod slice;
mod taints;

use kelson_types::resource::v1::{
    DeviceClass, DeviceRequest, DeviceTaintRule, ResourceClaim, ResourceClaimSpec, ResourceClaimTemplate, ResourceSlice,
};

use crate::{Object, Registration, Rules};

const V1: &str = "resource.k8s.io/v1";
const RULES: Rules = Rules { delete_returns_object: true, ..Rules::DEFAULT };

pub const KINDS: &[Registration] = &[
    Registration::of::<DeviceClass>(V1, "DeviceClass"),
    Registration::of::<DeviceTaintRule>(V1, "DeviceTaintRule"),
    Registration::of::<ResourceClaim>(V1, "ResourceClaim"),
    Registration::of::<ResourceClaimTemplate>(V1, "ResourceClaimTemplate"),
    Registration::of::<ResourceSlice>(V1, "ResourceSlice"),
];

/// The path of a field by which a write to a claim or template gains admin access to devices, if there is one.
pub fn new_admin_access(new: &dyn Object, old: Option<&dyn Object>) -> Option<String> {
    let requested = |claim: &ResourceClaimSpec| {
        let is_admin =
            |request: &DeviceRequest| request.exactly.as_ref().is_some_and(|it| it.admin_access == Some(true));
        let index = claim.devices.requests.iter().position(is_admin)?;
        Some(format!("spec.devices.requests[{index}].adminAccess"))
    };
    let allocated = |object: &dyn Object| {
        let allocation = object.downcast_ref::<ResourceClaim>()?.status.allocation.as_ref()?;
        allocation.devices.results.iter().position(|result| result.admin_access == Some(true))
    };
    // A spec cannot change, so an update can gain access only through the allocation.
    if let Some(old) = old {
        let index = allocated(new).filter(|_| allocated(old).is_none())?;
        return Some(format!("status.allocation.devices.results[{index}].adminAccess"));
    }
    match new.downcast_ref::<ResourceClaimTemplate>() {
        Some(template) => requested(&template.spec.spec),
        None => requested(&new.downcast_ref::<ResourceClaim>()?.spec),
    }
}
