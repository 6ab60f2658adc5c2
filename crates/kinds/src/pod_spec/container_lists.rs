//! The three lists of containers in a pod, seen as one.

use std::borrow::Cow;
use std::mem::take;

use kelson_types::core::v1::{Container, EphemeralContainerCommon, PodSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContainerList {
    Regular,
    Init,
    Ephemeral,
}

impl ContainerList {
    /// The list's field in the pod spec.
    pub fn field(self) -> &'static str {
        match self {
            Self::Regular => "containers",
            Self::Init => "initContainers",
            Self::Ephemeral => "ephemeralContainers",
        }
    }
}

/// Moves a value between the two types that have the same fields. A new field stops this from compiling.
macro_rules! recast {
    ($value:expr => $to:ident) => {
        recast!($value => $to: name image command args working_dir ports env_from env resources resize_policy
            restart_policy restart_policy_rules volume_mounts volume_devices liveness_probe readiness_probe
            startup_probe lifecycle termination_message_path termination_message_policy image_pull_policy
            security_context stdin stdin_once tty host_cgroup_namespace)
    };
    ($value:expr => $to:ident: $($field:ident)*) => {{
        let value = $value;
        $to { $($field: value.$field),* }
    }};
}

/// Every container with its list and its index there. Only ephemeral containers, which are rare, are copied.
pub fn all_containers(spec: &PodSpec) -> impl Iterator<Item = (ContainerList, usize, Cow<'_, Container>)> {
    let regular = spec.containers.iter().enumerate().map(|(i, c)| (ContainerList::Regular, i, Cow::Borrowed(c)));
    let init = spec.init_containers.iter().enumerate().map(|(i, c)| (ContainerList::Init, i, Cow::Borrowed(c)));
    let ephemeral = spec.ephemeral_containers.iter().enumerate().map(|(i, c)| {
        (ContainerList::Ephemeral, i, Cow::Owned(recast!(c.ephemeral_container_common.clone() => Container)))
    });
    regular.chain(init).chain(ephemeral)
}

pub fn edit_containers(spec: &mut PodSpec, mut edit: impl FnMut(ContainerList, &mut Container)) {
    spec.containers.iter_mut().for_each(|container| edit(ContainerList::Regular, container));
    spec.init_containers.iter_mut().for_each(|container| edit(ContainerList::Init, container));
    for ephemeral in &mut spec.ephemeral_containers {
        let mut container = recast!(take(&mut ephemeral.ephemeral_container_common) => Container);
        edit(ContainerList::Ephemeral, &mut container);
        ephemeral.ephemeral_container_common = recast!(container => EphemeralContainerCommon);
    }
}

/// Whether an init container keeps running beside the regular ones.
pub fn is_sidecar(init_container: &Container) -> bool {
    init_container.restart_policy.as_deref() == Some("Always")
}
