//! Security contexts of pods and containers.

use std::ops::RangeInclusive;

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Change, Gate, Profile};
use kelson_types::core::v1::{
    AppArmorProfile, PodSpec, SeccompProfile, SecurityContext, Sysctl, WindowsSecurityContextOptions,
};

use super::containers::Surroundings;
use super::{all_containers, descending_path};
use crate::checks::{Checks, Seen};

pub(super) const UNIX_IDS: RangeInclusive<i64> = 0..=i32::MAX as i64;
const PROFILE_TYPES: &[&str] = &["Localhost", "RuntimeDefault", "Unconfined"];
const NAMES_SHARED_PROCESSES_IN_THE_SPEC: Change = Change::since("1.37");

pub(super) fn validate_pod_security(spec: &PodSpec, profile: Profile, spec_path: &FieldPath, errors: &mut FieldErrors) {
    if spec.host_users == Some(false) {
        validate_user_namespace(spec, spec_path, errors);
    }
    if spec.pod_network.is_some() {
        let path = spec_path.child("podNetwork");
        errors.forbidden(&path, "needs the alpha feature NetworkIsolatedPods");
        errors.one_of(&path, &spec.pod_network, &["Default", "Isolated"]);
    }
    let path = spec_path.child("securityContext");
    if spec.host_pid && spec.share_process_namespace == Some(true) {
        let path = if profile.has(NAMES_SHARED_PROCESSES_IN_THE_SPEC) { spec_path } else { &path };
        errors.invalid(&path.child("shareProcessNamespace"), true, "may not be true together with hostPID");
    }
    let Some(context) = &spec.security_context else { return };
    errors.within(&path.child("fsGroup"), context.fs_group, UNIX_IDS);
    errors.within(&path.child("runAsUser"), context.run_as_user, UNIX_IDS);
    errors.within(&path.child("runAsGroup"), context.run_as_group, UNIX_IDS);
    for (i, group) in context.supplemental_groups.iter().enumerate() {
        errors.within(&path.child("supplementalGroups").index(i), *group, UNIX_IDS);
    }
    errors.one_of(&path.child("supplementalGroupsPolicy"), &context.supplemental_groups_policy, &["Merge", "Strict"]);
    errors.one_of(&path.child("fsGroupChangePolicy"), &context.fs_group_change_policy, &["Always", "OnRootMismatch"]);
    let relabelling: &[_] =
        if profile.is_on(Gate::SELinuxMount) { &["MountOption", "Recursive"] } else { &["Recursive"] };
    errors.one_of(&path.child("seLinuxChangePolicy"), &context.se_linux_change_policy, relabelling);
    validate_sysctls(&context.sysctls, spec, &path.child("sysctls"), errors);
    validate_seccomp(context.seccomp_profile.as_deref(), &path.child("seccompProfile"), errors);
    validate_app_armor(context.app_armor_profile.as_deref(), &path.child("appArmorProfile"), errors);
    validate_windows_options(context.windows_options.as_deref(), &path.child("windowsOptions"), errors);
}

pub(super) fn validate_container_security(
    context: &SecurityContext,
    pod: &Surroundings,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    if context.privileged == Some(true) && !pod.allow_privileged {
        errors.forbidden(&path.child("privileged"), "disallowed by cluster policy: see --allow-privileged");
    }
    errors.within(&path.child("runAsUser"), context.run_as_user, UNIX_IDS);
    errors.within(&path.child("runAsGroup"), context.run_as_group, UNIX_IDS);
    errors.one_of(&path.child("procMount"), &context.proc_mount, &["Default", "Unmasked"]);
    if context.proc_mount.as_deref() == Some("Unmasked") && pod.spec.host_users != Some(false) {
        errors.invalid(&path.child("procMount"), "Unmasked", "needs hostUsers to be false");
    }
    if context.allow_privilege_escalation == Some(false) {
        let mut added = context.capabilities.iter().flat_map(|capabilities| &capabilities.add);
        if context.privileged == Some(true) || added.any(|capability| capability == "CAP_SYS_ADMIN") {
            let why =
                "allowPrivilegeEscalation cannot be false for a container that is privileged or has CAP_SYS_ADMIN";
            errors.invalid(path, kelson_types::Json::to_value(context), why);
        }
    }
    validate_seccomp(context.seccomp_profile.as_deref(), &path.child("seccompProfile"), errors);
    validate_app_armor(context.app_armor_profile.as_deref(), &path.child("appArmorProfile"), errors);
    validate_windows_options(context.windows_options.as_deref(), &path.child("windowsOptions"), errors);
}

fn validate_user_namespace(spec: &PodSpec, path: &FieldPath, errors: &mut FieldErrors) {
    const WHY: &str = "cannot be used when hostUsers is false";
    let shared = [("hostNetwork", spec.host_network), ("HostPID", spec.host_pid), ("HostIPC", spec.host_ipc)];
    for (field, _) in shared.into_iter().filter(|(_, set)| *set) {
        errors.forbidden(&path.child(field), WHY);
    }
    for (list, i, _) in all_containers(spec).filter(|(_, _, container)| !container.volume_devices.is_empty()) {
        errors.forbidden(&path.child(list.field()).index(i).child("volumeDevices"), WHY);
    }
}

fn validate_sysctls(sysctls: &[Sysctl], spec: &PodSpec, path: &FieldPath, errors: &mut FieldErrors) {
    const IPC_PREFIXES: &[&str] = &["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."];
    let mut seen = Seen::new();
    for (i, Sysctl { name, .. }) in sysctls.iter().enumerate() {
        let path = path.index(i);
        let path = path.child("name");
        if errors.required_matching(&path, name, sysctl_name) && !seen.insert(name) {
            errors.duplicate(&path, name.as_str());
        }
        let dotted = name.replace('/', ".");
        if spec.host_network && dotted.starts_with("net.") {
            errors.invalid(&path, name.as_str(), "would change the host, because hostNetwork is true");
        } else if spec.host_ipc && IPC_PREFIXES.iter().any(|prefix| dotted.starts_with(prefix)) {
            errors.invalid(&path, name.as_str(), "would change the host, because hostIPC is true");
        }
    }
}

fn sysctl_name(name: &str) -> Result<(), &'static str> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_segment = |segment: &str| {
        segment.starts_with(plain) && segment.ends_with(plain) && segment.chars().all(|c| plain(c) || "-_".contains(c))
    };
    if name.len() <= 253 && name.split(['.', '/']).all(is_segment) {
        Ok(())
    } else {
        Err("must be at most 253 characters of lower-case words joined by '.' or '/', like kernel.shm_rmid_forced")
    }
}

/// Checks what seccomp and AppArmor profiles share, and gives the name of a profile on the node, if one is wanted.
fn localhost_profile<'a>(
    kind: &str,
    profile: Option<&'a str>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) -> Option<&'a str> {
    errors.required_one_of(&path.child("type"), kind, PROFILE_TYPES);
    match (kind == "Localhost", profile) {
        (true, Some(profile)) => return Some(profile),
        (true, None) => errors.required(&path.child("localhostProfile"), "the type Localhost needs a profile"),
        (false, Some(profile)) => errors.invalid(&path.child("localhostProfile"), profile, "needs the type Localhost"),
        (false, None) => {}
    }
    None
}

fn validate_seccomp(profile: Option<&SeccompProfile>, path: &FieldPath, errors: &mut FieldErrors) {
    let Some(profile) = profile else { return };
    if let Some(oci) = &profile.oci {
        errors.invalid(&path.child("oci"), &oci.r#ref, "needs the alpha feature SecurityProfileOCI");
        errors.non_empty(&path.child("oci.ref"), &oci.r#ref);
    }
    if let Some(file) = localhost_profile(&profile.r#type, profile.localhost_profile.as_deref(), path, errors) {
        errors.matching(&path.child("localhostProfile"), file, descending_path);
    }
}

pub(super) fn validate_app_armor(profile: Option<&AppArmorProfile>, path: &FieldPath, errors: &mut FieldErrors) {
    const MAX_PROFILE_NAME: usize = 4095;
    let Some(profile) = profile else { return };
    let name = profile.localhost_profile.as_deref().filter(|_| PROFILE_TYPES.contains(&profile.r#type.as_str()));
    let Some(name) = localhost_profile(&profile.r#type, name, path, errors) else { return };
    let path = path.child("localhostProfile");
    if errors.non_empty(&path, name) && name.trim() != name {
        errors.invalid(&path, name, "must not begin or end with whitespace");
    }
    if name.len() > MAX_PROFILE_NAME {
        errors.too_long(&path, MAX_PROFILE_NAME);
    }
}

fn validate_windows_options(
    options: Option<&WindowsSecurityContextOptions>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let Some(options) = options else { return };
    errors.matching(&path.child("gmsaCredentialSpecName"), &options.gmsa_credential_spec_name, names::dns_subdomain);
    if options.gmsa_credential_spec.as_ref().is_some_and(|spec| spec.is_empty() || spec.len() > 64 * 1024) {
        errors.invalid(&path.child("gmsaCredentialSpec"), "", "must hold between 1 byte and 64 KiB");
    }
    errors.matching(&path.child("runAsUserName"), &options.run_as_user_name, windows_user_name);
}

/// `USER` or `DOMAIN\USER`.
fn windows_user_name(name: &str) -> Result<(), &'static str> {
    if name.contains(|c: char| c.is_ascii_control()) {
        return Err("must not contain control characters");
    }
    let (domain, user) = name.split_once('\\').map_or((None, name), |(domain, user)| (Some(domain), user));
    if domain.is_some_and(|domain| !is_windows_domain(domain)) {
        return Err("the domain must be a NetBIOS or DNS name of under 256 characters");
    }
    if user.len() > 104 || user.chars().all(|c| c == '.' || c == ' ') {
        return Err("the user must have 1 to 104 characters, and not only dots and spaces");
    }
    if user.contains(|c| r#""/\:;|=,+*?<>@[]"#.contains(c)) {
        return Err(r#"the user must not contain any of "/\:;|=,+*?<>@[]"#);
    }
    Ok(())
}

fn is_windows_domain(domain: &str) -> bool {
    let net_bios = (1..=15).contains(&domain.chars().count())
        && !domain.starts_with('.')
        && !domain.contains(|c| r#"\/:*?"<>|"#.contains(c));
    let dns = || domain.to_ascii_lowercase().split('.').all(|label| names::dns_label(label).is_ok());
    domain.len() < 256 && (net_bios || dns())
}
