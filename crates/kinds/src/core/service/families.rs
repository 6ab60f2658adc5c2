//! Settles a Service's IP families from its policy, its addresses and the families that the cluster has.

use std::net::IpAddr;

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::core::v1::ServiceSpec;

use super::{ServiceShape, validate_addresses};
use crate::Profile;

pub const IPV4: &str = "IPv4";
pub const IPV6: &str = "IPv6";

pub fn family_of(address: IpAddr) -> &'static str {
    if address.is_ipv4() { IPV4 } else { IPV6 }
}

pub(super) fn is_single_stack(spec: &ServiceSpec) -> bool {
    spec.ip_family_policy.as_deref() == Some("SingleStack")
}

/// A headless Service without a selector has no address from any range, so any family will do.
pub(super) fn needs_no_range(spec: &ServiceSpec) -> bool {
    spec.is_headless() && spec.selector.is_empty()
}

/// Fills in `ipFamilyPolicy` and `ipFamilies`. `configured` lists the cluster's families, the primary one first.
pub fn settle(
    spec: &mut ServiceSpec,
    old: Option<&ServiceSpec>,
    configured: &[&'static str],
    profile: Profile,
) -> Result<(), FieldErrors> {
    if !spec.has_cluster_ip() {
        return Ok(());
    }
    if spec.ip_family_policy.is_none() {
        let default = if needs_no_range(spec) { "RequireDualStack" } else { "SingleStack" };
        spec.ip_family_policy = old.and_then(|old| old.ip_family_policy.clone()).or_else(|| Some(default.into()));
    }
    stage(|_, errors| validate_addresses(spec, old, profile, errors))?;
    if old.is_some_and(|old| keeps_its_preference(spec, old)) {
        return Ok(());
    }
    stage(|path, errors| {
        match_policy(spec, old, path, errors);
        infer_from_addresses(spec, configured, path, errors);
    })?;
    if !needs_no_range(spec) {
        stage(|path, errors| require_configured(spec, configured, path, errors))?;
    }
    if spec.ip_families.is_empty() {
        spec.ip_families.extend(configured.first().map(|&primary| primary.to_owned()));
    }
    if let [only] = spec.ip_families.as_slice()
        && !is_single_stack(spec)
        && (configured.len() > 1 || needs_no_range(spec))
    {
        spec.ip_families.push(if only == IPV4 { IPV6 } else { IPV4 }.to_owned());
    }
    Ok(())
}

/// Each stage relies on the ones before it having passed.
fn stage(check: impl FnOnce(&FieldPath, &mut FieldErrors)) -> Result<(), FieldErrors> {
    let mut errors = FieldErrors::default();
    check(&FieldPath::new("spec"), &mut errors);
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// A Service that merely prefers dual stack does not gain or lose an address because the cluster changed.
fn keeps_its_preference(spec: &ServiceSpec, old: &ServiceSpec) -> bool {
    [spec, old].iter().all(|spec| spec.ip_family_policy.as_deref() == Some("PreferDualStack"))
        && (&spec.r#type, &spec.cluster_ips, &spec.ip_families) == (&old.r#type, &old.cluster_ips, &old.ip_families)
}

fn match_policy(spec: &mut ServiceSpec, old: Option<&ServiceSpec>, path: &FieldPath, errors: &mut FieldErrors) {
    let single_stack = is_single_stack(spec);
    let policy = spec.ip_family_policy.clone().unwrap_or_default();
    let lists = [
        ("clusterIPs", &mut spec.cluster_ips, old.map(|old| &old.cluster_ips)),
        ("ipFamilies", &mut spec.ip_families, old.map(|old| &old.ip_families)),
    ];
    for (name, list, before) in lists {
        if single_stack && before == Some(&*list) {
            list.truncate(1);
        }
        let why = match list.len() {
            2.. if single_stack => format!("two {name} need 'PreferDualStack' or 'RequireDualStack'"),
            1 if !single_stack && before.is_some_and(|before| before.len() > 1) => {
                format!("must be 'SingleStack' to give up the second of the {name}")
            }
            _ => continue,
        };
        errors.invalid(&path.child("ipFamilyPolicy"), policy.as_str(), why);
    }
}

fn infer_from_addresses(spec: &mut ServiceSpec, configured: &[&str], path: &FieldPath, errors: &mut FieldErrors) {
    for (index, text) in spec.cluster_ips.iter().enumerate().skip(spec.ip_families.len()) {
        let Some(family) = kelson_meta::net::parse_legacy_ip(text).ok().map(family_of) else { break };
        if !configured.contains(&family) {
            errors.invalid(&path.child("clusterIPs").index(index), text.as_str(), not_configured(family));
        }
        spec.ip_families.push(family.to_owned());
    }
}

fn require_configured(spec: &ServiceSpec, configured: &[&str], path: &FieldPath, errors: &mut FieldErrors) {
    if spec.ip_family_policy.as_deref() == Some("RequireDualStack") && configured.len() < 2 {
        let why = "this cluster is not configured for dual-stack services";
        errors.invalid(&path.child("ipFamilyPolicy"), "RequireDualStack", why);
    }
    for (index, family) in spec.ip_families.iter().enumerate() {
        if !configured.contains(&family.as_str()) {
            errors.invalid(&path.child("ipFamilies").index(index), family.as_str(), not_configured(family));
        }
    }
}

fn not_configured(family: &str) -> String {
    format!("{family} is not configured on this cluster; see --service-cluster-ip-range")
}
