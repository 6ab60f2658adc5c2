//! A pod's containers, and what they ask of their node.

use serde::{Deserialize, Serialize, Serializer};

use super::{IntOrString, ResourceList, pod_volumes::is_token_volume};
use crate::typed::{Field, Fits};

view! {
    #[derive(Eq, Hash)]
    pub struct Container: core::v1::Container {
        pub name: String,
        pub image: String,
        pub ports: Vec<ContainerPort>,
        pub resources: Resources,
        pub restart_policy: String,
        pub restart_policy_rules: Box<[RestartRule]>,
        pub lifecycle: Lifecycle,
        pub env: Box<[EnvVar]>,
        pub env_from: Box<[EnvFrom]>,
        pub volume_mounts: Mounts,
        pub volume_devices: Box<[Device]>,
        pub startup_probe: Probe,
        pub readiness_probe: Probe,
        pub liveness_probe: Probe,
        pub security_context: Identity,
    }

    #[derive(Eq, Hash)]
    pub struct RestartRule: core::v1::ContainerRestartRule {
        pub action: String,
        pub exit_codes: ExitCodes,
    }

    #[derive(Eq, Hash)]
    pub struct ExitCodes: core::v1::ContainerRestartRuleOnExitCodes {
        pub operator: String,
        pub values: Vec<i32>,
    }

    #[derive(Eq, Hash)]
    pub struct Lifecycle: core::v1::Lifecycle {
        pub stop_signal: Option<String>,
    }

    #[derive(Eq, Hash)]
    pub struct ContainerPort: core::v1::ContainerPort {
        pub name: String,
        pub container_port: i32,
        pub host_port: i32,
        pub host_ip: String,
        pub protocol: String,
    }

    #[derive(Eq, Hash)]
    pub struct Resources: core::v1::ResourceRequirements {
        pub requests: ResourceList,
        pub limits: ResourceList,
    }

    #[derive(Eq, Hash)]
    pub struct EnvVar: core::v1::EnvVar {
        pub name: String,
        pub value: String,
        pub value_from: Option<EnvVarSource>,
    }

    #[derive(Eq, Hash)]
    pub struct EnvVarSource: core::v1::EnvVarSource {
        pub config_map_key_ref: Option<KeyReference>,
        pub secret_key_ref: Option<KeyReference>,
        pub file_key_ref: Option<FileReference>,
    }

    #[derive(Eq, Hash)]
    pub struct FileReference: core::v1::FileKeySelector {
        pub volume_name: String,
        pub path: String,
        pub optional: bool,
    }

    #[derive(Eq, Hash)]
    pub struct KeyReference: core::v1::SecretKeySelector {
        pub name: String,
        pub key: String,
        pub optional: bool,
    }

    #[derive(Eq, Hash)]
    pub struct EnvFrom: core::v1::EnvFromSource {
        pub prefix: String,
        pub config_map_ref: Option<WholeReference>,
        pub secret_ref: Option<WholeReference>,
    }

    #[derive(Eq, Hash)]
    pub struct WholeReference: core::v1::SecretEnvSource {
        pub name: String,
        pub optional: bool,
    }

    #[derive(Eq, Hash)]
    pub struct Mount: core::v1::VolumeMount {
        pub name: String,
        pub sub_path: String,
        pub sub_path_expr: String,
    }

    #[derive(Eq, Hash)]
    pub struct Device: core::v1::VolumeDevice {
        pub name: String,
    }

    #[derive(Eq, Hash)]
    pub struct Probe: core::v1::Probe {
        http_get: Target,
        tcp_socket: Target,
    }

    #[derive(Eq, Hash)]
    struct Target: core::v1::HTTPGetAction {
        port: Option<IntOrString>,
    }

    /// The user that a container, or each of a pod's, runs as.
    #[derive(Eq, Hash)]
    pub struct Identity: core::v1::SecurityContext {
        pub run_as_user: Option<i64>,
        pub run_as_non_root: Option<bool>,
    }
}
fits!(Container: kelson_types::core::v1::EphemeralContainer {
    name, image, ports, resources, restart_policy, env, env_from, volume_mounts, volume_devices, security_context
});
fits!(KeyReference: kelson_types::core::v1::ConfigMapKeySelector { name, key, optional });
fits!(WholeReference: kelson_types::core::v1::ConfigMapEnvSource { name, optional });
fits!(Target: kelson_types::core::v1::TCPSocketAction { port });
fits!(Identity: kelson_types::core::v1::PodSecurityContext { run_as_user, run_as_non_root });

impl RestartRule {
    pub fn restarts_all(&self) -> bool {
        self.action == "RestartAllContainers"
    }
}

impl Container {
    /// Only for an init container.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }

    pub fn mounts(&self, volume: &str) -> bool {
        self.volume_mounts.iter().any(|mount| mount.name == volume)
    }

    /// The port that one of its probes names, if the container has none of that name.
    pub fn unknown_port<'a>(&self, probe: &'a Probe) -> Option<&'a str> {
        match probe.http_get.port.as_ref().or(probe.tcp_socket.port.as_ref())? {
            IntOrString::String(name) if self.ports.iter().all(|port| port.name != *name) => Some(name),
            _ => None,
        }
    }
}

/// Leaves out the token's, so that replicas can share their containers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Vec<Mount>")]
pub struct Mounts(Box<[Mount]>);

impl Mounts {
    pub fn iter(&self) -> std::slice::Iter<'_, Mount> {
        self.0.iter()
    }
}

impl From<Vec<Mount>> for Mounts {
    fn from(mounts: Vec<Mount>) -> Self {
        Self(mounts.into_iter().filter(|mount| !is_token_volume(&mount.name)).collect())
    }
}

impl Field for Mounts {}
impl Fits<Vec<kelson_types::core::v1::VolumeMount>> for Mounts {}

impl Serialize for Mounts {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        const { panic!("a cache has only some of a container's mounts, so they cannot be written back") }
    }
}
