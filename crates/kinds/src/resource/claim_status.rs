//! A resource claim's status: what was allocated, for whom, and what the drivers say about it.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::resource::v1::{
    AllocatedDeviceStatus, AllocationResult, DeviceRequestAllocationResult, NetworkDeviceData, ResourceClaim,
    ResourceClaimStatus,
};

use super::claim::RequestNames;
use super::shared::{
    Keys, MAX_CONDITIONS, MAX_ENTRIES, REPORTS_WHOLE_ITEMS, validate_amounts, validate_binding_conditions,
    validate_configuration, validate_driver_name, validate_list, validate_opaque_data, validate_pool_name,
    validate_skipped_operations,
};
use super::taints::validate_tolerations;
use crate::Profile;
use crate::checks::{Checks, Seen, text_of};
use crate::common::validate_conditions;
use crate::pod_spec::validate_node_selector;

const STATUS: FieldPath = FieldPath::new("status");
const CHECKS_COPIED_TOLERATIONS: Change = Change::since("1.37");
const MAX_CONSUMERS: usize = 256;
const MAX_ADDRESSES: usize = 16;

/// A driver, a pool, a device, and the share of it, which is empty for a whole device.
type DeviceId<'a> = (&'a str, &'a str, &'a str, &'a str);

fn allocated(allocation: &Option<Box<AllocationResult>>) -> Seen<DeviceId<'_>> {
    allocation.iter().flat_map(|allocation| &allocation.devices.results).map(id_of_result).collect()
}

fn id_of_result(result: &DeviceRequestAllocationResult) -> DeviceId<'_> {
    (&result.driver, &result.pool, &result.device, text_of(&result.share_id))
}

fn id_of(status: &AllocatedDeviceStatus) -> DeviceId<'_> {
    (&status.driver, &status.pool, &status.device, text_of(&status.share_id))
}

pub(super) fn prepare(new: &mut ResourceClaimStatus, old: &ResourceClaimStatus) {
    // Whoever frees a device need not know that a driver has reported on it.
    let (before, now) = (allocated(&old.allocation), allocated(&new.allocation));
    new.devices.retain(|device| now.contains(&id_of(device)) || !before.contains(&id_of(device)));
}

pub(super) fn validate(claim: &ResourceClaim, old: &ResourceClaimStatus, profile: Profile, errors: &mut FieldErrors) {
    let status = &claim.status;
    validate_consumers(claim, old, profile, errors);
    match (&status.allocation, &old.allocation) {
        (Some(new), Some(old)) => errors.unchanged(&STATUS.child("allocation"), new, old),
        (Some(new), None) => validate_allocation(new, &RequestNames::of(&claim.spec.devices), profile, errors),
        (None, _) => {}
    }
    let (allocated, mut seen) = (allocated(&status.allocation), Seen::new());
    for (device, path) in STATUS.child("devices").items(&status.devices) {
        let id = id_of(device);
        validate_device_id(id, &path, errors);
        errors.matching(&path.child("shareID"), &device.share_id, uuid);
        if !allocated.contains(&id) {
            errors.invalid(&path, id, "must be an allocated device in the claim");
        }
        if !seen.insert(id) {
            errors.duplicate(&if profile.has(REPORTS_WHOLE_ITEMS) { path } else { path.child("deviceID") }, id);
        }
        errors.max_items(&path.child("conditions"), device.conditions.len(), MAX_CONDITIONS);
        validate_conditions(&device.conditions, &path.child("conditions"), profile, errors);
        if let Some(data) = &device.data {
            validate_opaque_data(data, &path.child("data"), errors);
        }
        if let Some(network) = &device.network_data {
            validate_network(network, &path.child("networkData"), profile, errors);
        }
    }
}

fn validate_consumers(claim: &ResourceClaim, old: &ResourceClaimStatus, profile: Profile, errors: &mut FieldErrors) {
    let (consumers, path, mut keys) =
        (&claim.status.reserved_for, STATUS.child("reservedFor"), Keys::named("uid", profile));
    validate_list(consumers, MAX_CONSUMERS, &path, profile, errors, |consumer, path, errors| {
        for (field, text) in [("resource", &consumer.resource), ("name", &consumer.name), ("uid", &consumer.uid)] {
            errors.non_empty(&path.child(field), text);
        }
        keys.add(&consumer.uid, path, errors);
    });
    if claim.status.allocation.is_none() && !consumers.is_empty() {
        errors.forbidden(&path, "a claim must be allocated before it can be reserved");
    } else if claim.metadata.deletion_timestamp.is_some() && consumers.iter().any(|it| !old.reserved_for.contains(it)) {
        errors.forbidden(&path, "a claim that is being deleted takes no new consumers");
    }
}

fn validate_allocation(
    allocation: &AllocationResult,
    requests: &RequestNames,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    let (devices, path) = (&allocation.devices, STATUS.child("allocation.devices"));
    validate_list(&devices.results, MAX_ENTRIES, &path.child("results"), profile, errors, |result, path, errors| {
        requests.validate(&result.request, &path.child("request"), errors);
        validate_result(result, path, profile, errors);
    });
    // There is room for the settings of both the class and the claim.
    validate_list(&devices.config, 2 * MAX_ENTRIES, &path.child("config"), profile, errors, |config, path, errors| {
        errors.required_one_of(&path.child("source"), &config.source, &["FromClaim", "FromClass"]);
        requests.validate_each(&config.requests, &path.child("requests"), profile, errors);
        validate_configuration(&config.device_configuration, path, errors);
    });
    if let Some(selector) = &allocation.node_selector {
        validate_node_selector(selector, &STATUS.child("allocation.nodeSelector"), errors);
    }
}

fn validate_result(
    result: &DeviceRequestAllocationResult,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    validate_device_id(id_of_result(result), path, errors);
    errors.matching(&path.child("shareID"), &result.share_id, uuid);
    validate_binding_conditions(&result.binding_conditions, &result.binding_failure_conditions, path, errors);
    validate_skipped_operations(&result.skip_node_operations, path, errors);
    validate_amounts(&result.consumed_capacity, &path.child("consumedCapacity"), profile, errors);
    if profile.has(CHECKS_COPIED_TOLERATIONS) {
        validate_tolerations(&result.tolerations, &path.child("tolerations"), errors);
    }
}

fn uuid(text: &str) -> names::Verdict {
    let is_hex = |part: &str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let is_uuid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex);
    is_uuid.then_some(()).ok_or("must be a lowercase UUID in 8-4-4-4-12 form")
}

fn validate_device_id((driver, pool, device, _): DeviceId, path: &FieldPath, errors: &mut FieldErrors) {
    validate_driver_name(driver, &path.child("driver"), errors);
    validate_pool_name(pool, &path.child("pool"), errors);
    errors.matching(&path.child("device"), device, names::dns_label);
}

fn validate_network(network: &NetworkDeviceData, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    errors.max_bytes(&path.child("interfaceName"), network.interface_name.len(), 256);
    errors.max_bytes(&path.child("hardwareAddress"), network.hardware_address.len(), 128);
    let mut seen = Seen::new();
    validate_list(&network.ips, MAX_ADDRESSES, &path.child("ips"), profile, errors, |address, path, errors| {
        if !address.parse::<ipnet::IpNet>().is_ok_and(|parsed| parsed.to_string() == *address) {
            errors.invalid(
                path,
                address,
                "must be an address and prefix length in canonical form, such as 10.9.8.7/24",
            );
        }
        errors.distinct(path, address, &mut seen);
    });
}
