//! The controls of the Pod Security Standards.

use std::borrow::Cow;

use kelson_kinds::pod_spec::{all_containers, is_windows, source_fields};
use kelson_table::Profile;
use kelson_types::core::v1::{Container, PodSecurityContext, PodSpec, SELinuxOptions, SecurityContext};
use kelson_types::meta::v1::ObjectMeta;

use super::policy::{Level, Standard};

const BASELINE_CAPABILITIES: &[&str] = &[
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const RESTRICTED_VOLUMES: &[&str] = &[
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
/// Each with the minor release that first allowed it.
const SAFE_SYSCTLS: &[(&str, u32)] = &[
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];
const SELINUX_TYPES: &[(&str, u32)] =
    &[("", 0), ("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];

/// A control's usual short name, and what to do about it.
pub(super) type Violation = (&'static str, String);

pub(super) fn describe(violations: &[Violation]) -> String {
    violations.iter().map(|(control, advice)| format!("{control} ({advice})")).collect::<Vec<_>>().join(", ")
}

pub(super) fn violations(
    standard: Standard,
    profile: Profile,
    metadata: &ObjectMeta,
    spec: &PodSpec,
) -> Vec<Violation> {
    if standard.level == Level::Privileged {
        return Vec::new();
    }
    let containers = all_containers(spec).map(|(.., container)| container).collect();
    let pod = spec.security_context.as_deref().cloned().unwrap_or_default();
    // A server knows no standard that is newer than itself.
    let minor = standard.minor.min(profile.version().minor());
    let mut review = Review { minor, metadata, spec, pod, containers, found: Vec::new() };
    review.host_access();
    if standard.level == Level::Restricted || !review.trusts_user_namespace() {
        review.proc_mount();
    }
    review.privileges();
    review.confinement();
    if standard.level == Level::Restricted {
        review.restricted();
    }
    review.found
}

struct Review<'a> {
    minor: u32,
    metadata: &'a ObjectMeta,
    spec: &'a PodSpec,
    pod: PodSecurityContext,
    containers: Vec<Cow<'a, Container>>,
    found: Vec<Violation>,
}

impl Review<'_> {
    /// Records a violation if the pod or any container is at fault.
    fn require(&mut self, control: &'static str, rule: &str, pod_fails: bool, fails: impl Fn(&Container) -> bool) {
        let containers = self.containers.iter().filter(|it| fails(it)).map(|it| format!("container {:?}", it.name));
        let culprits: Vec<_> = pod_fails.then(|| "pod".to_owned()).into_iter().chain(containers.take(10)).collect();
        if !culprits.is_empty() {
            self.found.push((control, format!("{} must {rule}", culprits.join(", "))));
        }
    }

    /// Like `require`, for a rule about security contexts. An absent one counts as empty.
    fn require_context(
        &mut self,
        control: &'static str,
        rule: &str,
        pod_fails: bool,
        fails: impl Fn(&SecurityContext) -> bool,
    ) {
        let empty = SecurityContext::default();
        self.require(control, rule, pod_fails, |container| {
            fails(container.security_context.as_deref().unwrap_or(&empty))
        });
    }

    fn require_of_pod(&mut self, control: &'static str, rule: &str, fails: bool) {
        self.require(control, rule, fails, |_| false);
    }

    /// Whether an annotation whose key has this prefix has a value that is not allowed.
    fn annotates(&self, prefix: &str, allowed: &[&str]) -> bool {
        let mut values = self.metadata.annotations.iter().filter(|(key, _)| key.starts_with(prefix)).map(|it| it.1);
        values.any(|value| !allowed.contains(&value.as_str()) && !value.starts_with("localhost/"))
    }

    /// Root in a user namespace of the pod's own is nobody on the host.
    fn trusts_user_namespace(&self) -> bool {
        self.minor >= 35 && self.spec.host_users == Some(false)
    }

    fn host_access(&mut self) {
        let spec = self.spec;
        let shares = spec.host_network || spec.host_pid || spec.host_ipc;
        self.require_of_pod("host namespaces", "not set hostNetwork, hostPID or hostIPC", shares);
        let mounts = spec.volumes.iter().any(|volume| volume.volume_source.host_path.is_some());
        self.require_of_pod("hostPath volumes", "not have any", mounts);
        self.require("hostPort", "not use one", false, |it| it.ports.iter().any(|port| port.host_port != 0));
        if self.minor >= 34 {
            self.require("probe or lifecycle host", "not set a host in a probe or hook", false, names_a_host);
        }
        let on_host = self.pod.windows_options.as_ref().is_some_and(|it| it.host_process == Some(true));
        self.require_context("hostProcess", "not set windowsOptions.hostProcess=true", on_host, |it| {
            it.windows_options.as_ref().is_some_and(|it| it.host_process == Some(true))
        });
    }

    fn privileges(&mut self) {
        self.require_context("privileged", "not set securityContext.privileged=true", false, |it| {
            it.privileged == Some(true)
        });
        self.require_context(
            "non-default capabilities",
            "add only those that a runtime grants by default",
            false,
            |it| {
                it.capabilities
                    .iter()
                    .flat_map(|it| &it.add)
                    .any(|added| !BASELINE_CAPABILITIES.contains(&added.as_str()))
            },
        );
        let unsafe_sysctl = self.pod.sysctls.iter().find(|it| !is_listed(SAFE_SYSCTLS, &it.name, self.minor));
        if let Some(rule) = unsafe_sysctl.map(|sysctl| format!("not set {}", sysctl.name)) {
            self.require_of_pod("forbidden sysctls", &rule, true);
        }
    }

    fn proc_mount(&mut self) {
        self.require_context("procMount", "leave securityContext.procMount at Default", false, |it| {
            it.proc_mount.as_ref().is_some_and(|mount| mount != "Default")
        });
    }

    fn confinement(&mut self) {
        let minor = self.minor;
        let annotated = self.annotates("container.apparmor.security.beta.kubernetes.io/", &["", "runtime/default"]);
        let pod_fails = annotated || self.pod.app_armor_profile.as_ref().is_some_and(|it| !confines(&it.r#type));
        self.require_context("forbidden AppArmor profile", "use RuntimeDefault or Localhost", pod_fails, |it| {
            it.app_armor_profile.as_ref().is_some_and(|it| !confines(&it.r#type))
        });

        let is_custom = |options: &Option<Box<SELinuxOptions>>| {
            let options = options.as_ref();
            options.is_some_and(|it| {
                !is_listed(SELINUX_TYPES, &it.r#type, minor) || !it.user.is_empty() || !it.role.is_empty()
            })
        };
        let pod_fails = is_custom(&self.pod.se_linux_options);
        self.require_context("seLinuxOptions", "set no user or role, and only a container type", pod_fails, |it| {
            is_custom(&it.se_linux_options)
        });

        if minor < 19 {
            let allowed = ["runtime/default", "docker/default"];
            let prefixes =
                ["seccomp.security.alpha.kubernetes.io/pod", "container.seccomp.security.alpha.kubernetes.io/"];
            let annotated = prefixes.iter().any(|prefix| self.annotates(prefix, &allowed));
            return self.require_of_pod("seccompProfile", "not be annotated as unconfined", annotated);
        }
        let pod_fails = self.pod.seccomp_profile.as_ref().is_some_and(|it| !confines(&it.r#type));
        self.require_context(
            "seccompProfile",
            "not set securityContext.seccompProfile.type=Unconfined",
            pod_fails,
            |it| it.seccomp_profile.as_ref().is_some_and(|it| !confines(&it.r#type)),
        );
    }

    fn non_root(&mut self) {
        let inherited = self.pod.run_as_non_root;
        let rule = "set securityContext.runAsNonRoot=true, or inherit it";
        self.require_context("runAsNonRoot != true", rule, inherited == Some(false), |it| {
            it.run_as_non_root.or(inherited) != Some(true)
        });
        if self.minor >= 23 {
            let pod_fails = self.pod.run_as_user == Some(0);
            self.require_context("runAsUser=0", "not run as user 0", pod_fails, |it| it.run_as_user == Some(0));
        }
    }

    fn restricted(&mut self) {
        let minor = self.minor;
        let linux = minor < 25 || !is_windows(self.spec);
        if linux && minor >= 8 {
            let rule = "set securityContext.allowPrivilegeEscalation=false";
            self.require_context("allowPrivilegeEscalation != false", rule, false, |it| {
                it.allow_privilege_escalation != Some(false)
            });
        }
        if linux && minor >= 22 {
            let rule = r#"set securityContext.capabilities.drop=["ALL"], and add at most NET_BIND_SERVICE"#;
            self.require_context("unrestricted capabilities", rule, false, |it| {
                it.capabilities.as_ref().is_none_or(|it| {
                    it.drop.iter().all(|name| name != "ALL") || it.add.iter().any(|name| name != "NET_BIND_SERVICE")
                })
            });
        }
        let mut sources = self.spec.volumes.iter().flat_map(|volume| source_fields(&volume.volume_source));
        if let Some(source) = sources.find(|source| !RESTRICTED_VOLUMES.contains(source)) {
            self.require_of_pod("restricted volume types", &format!("not have a volume of type {source}"), true);
        }
        if !self.trusts_user_namespace() {
            self.non_root();
        }
        if linux && minor >= 19 && self.pod.seccomp_profile.is_none() {
            let rule = "set securityContext.seccompProfile.type to RuntimeDefault or Localhost, or inherit it";
            self.require_context("seccompProfile", rule, false, |it| it.seccomp_profile.is_none());
        }
    }
}

fn is_listed(list: &[(&str, u32)], name: &str, minor: u32) -> bool {
    list.iter().any(|(listed, since)| *listed == name && *since <= minor)
}

fn confines(profile_type: &str) -> bool {
    profile_type == "RuntimeDefault" || profile_type == "Localhost"
}

/// The kubelet would make such a request from the node's own network.
fn names_a_host(container: &Container) -> bool {
    let probes =
        [&container.liveness_probe, &container.readiness_probe, &container.startup_probe].into_iter().flatten();
    let hooks = container.lifecycle.iter().flat_map(|it| [&it.post_start, &it.pre_stop]).flatten();
    (probes.map(|it| (&it.probe_handler.http_get, &it.probe_handler.tcp_socket)))
        .chain(hooks.map(|it| (&it.http_get, &it.tcp_socket)))
        .any(|(http, tcp)| {
            http.iter().map(|it| &it.host).chain(tcp.iter().map(|it| &it.host)).any(|host| !host.is_empty())
        })
}

#[cfg(test)]
mod tests {
    use kelson_types::Json;
    use serde_json::json;

    use super::*;

    #[test]
    fn each_control_applies_from_the_release_that_brought_it() {
        let sysctl = json!({"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_rmem"}]}});
        let probe = json!({"containers": [{"livenessProbe": {"tcpSocket": {"host": "db"}}}]});
        let debugger = json!({"ephemeralContainers": [{"securityContext": {"privileged": true}}]});
        let plain = json!({"containers": [{}]});
        let windows = json!({"os": {"name": "windows"}, "securityContext": {"runAsNonRoot": true}, "containers": [{}]});
        let all_four =
            "allowPrivilegeEscalation != false, unrestricted capabilities, runAsNonRoot != true, seccompProfile";
        let cases = [
            (Level::Baseline, 31, &sysctl, "forbidden sysctls"),
            (Level::Baseline, 32, &sysctl, ""),
            (Level::Baseline, 33, &probe, ""),
            (Level::Baseline, 34, &probe, "probe or lifecycle host"),
            (Level::Baseline, 34, &debugger, "privileged"),
            (Level::Privileged, 34, &debugger, ""),
            (Level::Restricted, 7, &plain, "runAsNonRoot != true"),
            (Level::Restricted, 34, &plain, all_four),
            (Level::Restricted, 25, &windows, ""),
        ];
        for (level, minor, spec, expected) in cases {
            let found = violations(
                Standard { level, minor },
                Profile::default(),
                &ObjectMeta::default(),
                &PodSpec::from_value(spec.clone()),
            );
            assert_eq!(
                found.iter().map(|it| it.0).collect::<Vec<_>>().join(", "),
                expected,
                "{level:?} 1.{minor} {spec}"
            );
        }
    }
}
