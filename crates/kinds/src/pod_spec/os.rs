//! Fields that belong to one operating system.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::core::v1::{PodSecurityContext, PodSpec, SecurityContext, WindowsSecurityContextOptions};

use super::all_containers;
use super::containers::Surroundings;
use crate::checks::Checks;

pub(super) fn validate_os_rules(pod: &Surroundings, path: &FieldPath, errors: &mut FieldErrors) {
    let spec = pod.spec;
    validate_host_process(spec, pod.allow_privileged, path, errors);
    let Some(os) = spec.os.as_ref().map(|os| os.name.as_str()) else { return };
    if !errors.non_empty(&path.child("os").child("name"), os)
        || !errors.one_of(&path.child("os"), os, &["linux", "windows"])
    {
        return;
    }
    let windows = os == "windows";
    let mut forbid = |path: &FieldPath, linux_only: &[(&str, bool)], has_windows_options: bool| {
        let windows_only = [("windowsOptions", has_windows_options)];
        for (field, _) in if windows { linux_only } else { &windows_only }.iter().filter(|(_, set)| *set) {
            errors.forbidden(&path.child(field), format_args!("cannot be set for a {os} pod"));
        }
    };
    let namespaces = [
        ("hostUsers", spec.host_users.is_some()),
        ("hostPID", spec.host_pid),
        ("hostIPC", spec.host_ipc),
        ("shareProcessNamespace", spec.share_process_namespace.is_some()),
    ];
    forbid(path, &namespaces, false);
    if let Some(context) = &spec.security_context {
        forbid(&path.child("securityContext"), &linux_pod_fields(context), context.windows_options.is_some());
    }
    for (list, i, container) in all_containers(spec) {
        if let Some(context) = &container.security_context {
            let (fields, has_windows_options) = (linux_container_fields(context), context.windows_options.is_some());
            forbid(&path.child(list.field()).index(i).child("securityContext"), &fields, has_windows_options);
        }
    }
}

fn linux_pod_fields(context: &PodSecurityContext) -> [(&'static str, bool); 11] {
    [
        ("appArmorProfile", context.app_armor_profile.is_some()),
        ("seLinuxOptions", context.se_linux_options.is_some()),
        ("seLinuxChangePolicy", context.se_linux_change_policy.is_some()),
        ("seccompProfile", context.seccomp_profile.is_some()),
        ("fsGroup", context.fs_group.is_some()),
        ("fsGroupChangePolicy", context.fs_group_change_policy.is_some()),
        ("sysctls", !context.sysctls.is_empty()),
        ("runAsUser", context.run_as_user.is_some()),
        ("runAsGroup", context.run_as_group.is_some()),
        ("supplementalGroups", !context.supplemental_groups.is_empty()),
        ("supplementalGroupsPolicy", context.supplemental_groups_policy.is_some()),
    ]
}

fn linux_container_fields(context: &SecurityContext) -> [(&'static str, bool); 10] {
    [
        ("appArmorProfile", context.app_armor_profile.is_some()),
        ("seLinuxOptions", context.se_linux_options.is_some()),
        ("seccompProfile", context.seccomp_profile.is_some()),
        ("capabilities", context.capabilities.is_some()),
        ("readOnlyRootFilesystem", context.read_only_root_filesystem.is_some()),
        ("privileged", context.privileged.is_some()),
        ("allowPrivilegeEscalation", context.allow_privilege_escalation.is_some()),
        ("procMount", context.proc_mount.is_some()),
        ("runAsUser", context.run_as_user.is_some()),
        ("runAsGroup", context.run_as_group.is_some()),
    ]
}

/// On Windows, either all of a pod's containers run as processes of the host, or none does.
fn validate_host_process(spec: &PodSpec, allowed: bool, path: &FieldPath, errors: &mut FieldErrors) {
    let asked = |options: &Option<Box<WindowsSecurityContextOptions>>| options.as_ref()?.host_process;
    let of_pod = spec.security_context.as_ref().and_then(|context| asked(&context.windows_options));
    let (mut on_host, mut contained) = (false, false);
    for (list, i, container) in all_containers(spec) {
        let own = container.security_context.as_ref().and_then(|context| asked(&context.windows_options));
        if let Some((own, _)) = own.zip(of_pod).filter(|(own, of_pod)| own != of_pod) {
            let list_path = path.child(list.field());
            let field = "securityContext.windowsOptions.hostProcess";
            errors.invalid(&list_path.index(i).child(field), own, "must agree with the pod's hostProcess");
        }
        let host_process = own.or(of_pod).unwrap_or(false);
        on_host |= host_process;
        contained |= !host_process;
    }
    if on_host && !allowed {
        errors.forbidden(path, "hostProcess containers are disallowed by cluster policy: see --allow-privileged");
    }
    if on_host && contained {
        errors.invalid(path, "", "if one container is a hostProcess container, all must be");
    }
    if on_host && !spec.host_network {
        errors.invalid(&path.child("hostNetwork"), false, "must be true for hostProcess containers");
    }
}
