//! The rules for `clusterIP`, `clusterIPs`, `ipFamilies` and `ipFamilyPolicy`, which only make sense together.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::core::v1::ServiceSpec;

use super::ServiceShape;
use super::families::{IPV4, IPV6, family_of, is_single_stack};
use crate::Profile;
use crate::common::LegacyAddresses;

const POLICIES: &[&str] = &["PreferDualStack", "RequireDualStack", "SingleStack"];

pub fn validate_addresses(spec: &ServiceSpec, old: Option<&ServiceSpec>, profile: Profile, errors: &mut FieldErrors) {
    let path = FieldPath::new("spec");
    let families_path = path.child("ipFamilies");
    for (index, family) in spec.ip_families.iter().enumerate() {
        if family != IPV4 && family != IPV6 {
            errors.not_supported(&families_path.index(index), family.as_str(), &[IPV4, IPV6]);
        }
        if spec.ip_families.iter().take(index.min(2)).any(|earlier| earlier == family) {
            errors.duplicate(&families_path.index(index), family.as_str());
        }
    }
    if let Some(policy) = spec.ip_family_policy.as_deref().filter(|policy| !POLICIES.contains(policy)) {
        errors.not_supported(&path.child("ipFamilyPolicy"), policy, POLICIES);
    }
    let addresses = LegacyAddresses::new(profile).sparing(old.iter().flat_map(|old| &old.cluster_ips));
    cluster_ips(spec, &addresses, &path.child("clusterIPs"), errors);
}

fn cluster_ips(spec: &ServiceSpec, addresses: &LegacyAddresses, path: &FieldPath, errors: &mut FieldErrors) {
    let ips = &spec.cluster_ips;
    match ips.first() {
        None if spec.cluster_ip.is_empty() => {}
        None => errors.required(path, "must list clusterIP"),
        Some(_) if spec.cluster_ip.is_empty() => errors.invalid(path, ips, "needs clusterIP to be set too"),
        Some(first) if *first != spec.cluster_ip => errors.invalid(path, ips, "must start with clusterIP"),
        Some(_) => {}
    }
    if ips.len() > 2 || (spec.is_headless() && ips.len() > 1) {
        errors.invalid(path, ips, "may hold 'None' alone, or at most one address of each family");
    }
    let mut families = Vec::new();
    for (index, text) in ips.iter().enumerate().skip(spec.is_headless().into()) {
        match addresses.ip(text) {
            Ok(address) => families.push(family_of(address)),
            Err(why) => errors.invalid(&path.index(index), text, why),
        }
    }
    if families.len() < ips.len() {
        return;
    }
    if matches!(families.as_slice(), [first, second] if first == second) {
        errors.invalid(path, ips, "may hold at most one address of each family");
    }
    for (index, ((text, actual), declared)) in ips.iter().zip(families).zip(&spec.ip_families).enumerate() {
        if [IPV4, IPV6].contains(&declared.as_str()) && actual != declared {
            errors.invalid(
                &path.index(index),
                text.as_str(),
                format!("must be {declared}, as ipFamilies[{index}] says"),
            );
        }
    }
}

/// The primary address and family stay for life. The secondary ones may come and go, but not change.
pub(super) fn changes(spec: &ServiceSpec, old: &ServiceSpec, path: &FieldPath, errors: &mut FieldErrors) {
    if !spec.has_cluster_ip() || !old.has_cluster_ip() {
        return;
    }
    let lists = [
        ("clusterIPs", &spec.cluster_ips, &old.cluster_ips, spec.is_headless() && old.is_headless()),
        ("ipFamilies", &spec.ip_families, &old.ip_families, spec.is_headless()),
    ];
    for (name, list, before, free) in lists {
        if free || (name == "ipFamilies" && old.is_headless()) {
            continue;
        }
        let list_path = path.child(name);
        if list.is_empty() && !before.is_empty() {
            errors.invalid(&list_path.index(0), list, "the primary entry cannot be removed");
        }
        let changed = list.iter().zip(before).enumerate().filter(|(_, (now, before))| now != before);
        // Kubernetes names each changed address, but only the first changed family.
        for (index, _) in changed.take(if name == "clusterIPs" { 2 } else { 1 }) {
            errors.invalid(&list_path.index(index), list, "may not change once set");
        }
        if list.len() == 1 && before.len() > 1 && !is_single_stack(spec) {
            let why = "the second entry can be removed only with ipFamilyPolicy 'SingleStack'";
            errors.invalid(&list_path.index(0), list, why);
        }
    }
}
