//! Containers: their names, images and ports, and what each of the three lists allows.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Change, Profile};
use kelson_types::core::v1::{Container, PodSpec};

use super::volumes::Volumes;
use super::{ContainerList, Holder, all_containers, env, is_sidecar, mounts, probes, resources, restarts, security};
use crate::checks::{Checks, Seen};

const RESIZE_NEVER_RESTARTS_INIT_CONTAINERS: Change = Change::since("1.36");

/// What a container's rules need to know of the pod around it.
pub(super) struct Surroundings<'a> {
    pub spec: &'a PodSpec,
    pub holder: Holder,
    pub volumes: Volumes<'a>,
    pub claims: Seen<&'a str>,
    pub allow_privileged: bool,
    pub profile: Profile,
}

pub(super) fn validate_containers(pod: &Surroundings, spec_path: &FieldPath, errors: &mut FieldErrors) {
    if pod.spec.containers.is_empty() {
        errors.required(&spec_path.child("containers"), "a pod needs at least one container");
    }
    for (list, i, container) in all_containers(pod.spec) {
        let list_path = spec_path.child(list.field());
        let path = list_path.index(i);
        validate_container(&container, pod, &path, errors);
        if list == ContainerList::Regular || (list == ContainerList::Init && is_sidecar(&container)) {
            probes::validate_probes_and_hooks(&container, pod.spec, &path, errors);
        } else {
            forbid_long_running_fields(&container, list, &path, errors);
        }
        if list != ContainerList::Ephemeral {
            restarts::validate_restart_rules(&container, list, pod.profile, &path, errors);
        }
        if list == ContainerList::Init
            && !is_sidecar(&container)
            && pod.profile.has(RESIZE_NEVER_RESTARTS_INIT_CONTAINERS)
        {
            forbid_restart_on_resize(&container, &path.child("resizePolicy"), errors);
        }
    }
    validate_names(pod.spec, spec_path, errors);
    validate_host_ports(pod, spec_path, errors);
}

fn validate_container(container: &Container, pod: &Surroundings, path: &FieldPath, errors: &mut FieldErrors) {
    errors.required_matching(&path.child("name"), &container.name, names::dns_label);
    let image = container.image.as_str();
    // A template may hold a blank that something else fills in before it becomes a pod.
    if errors.non_empty(&path.child("image"), image) && pod.holder == Holder::Pod && image.trim() != image {
        errors.invalid(&path.child("image"), image, "must not begin or end with whitespace");
    }
    let pull_policy = &container.image_pull_policy;
    errors.required_one_of(&path.child("imagePullPolicy"), pull_policy, &["Always", "IfNotPresent", "Never"]);
    let message_policy = &container.termination_message_policy;
    errors.required_one_of(&path.child("terminationMessagePolicy"), message_policy, &["File", "FallbackToLogsOnError"]);

    validate_ports(container, &path.child("ports"), errors);
    validate_resize_policy(container, &pod.spec.restart_policy, &path.child("resizePolicy"), errors);
    env::validate_environment(container, &pod.volumes, path, errors);
    mounts::validate_mounts_and_devices(container, &pod.volumes, path, errors);
    resources::validate_container_resources(&container.resources, &pod.claims, &path.child("resources"), errors);
    if let Some(context) = &container.security_context {
        security::validate_container_security(context, pod, &path.child("securityContext"), errors);
    }
}

/// Refuses what makes sense only for a container that lasts as long as its pod.
fn forbid_long_running_fields(container: &Container, list: ContainerList, path: &FieldPath, errors: &mut FieldErrors) {
    let ephemeral = list == ContainerList::Ephemeral;
    let fields = [
        ("lifecycle", container.lifecycle.is_some()),
        ("livenessProbe", container.liveness_probe.is_some()),
        ("readinessProbe", container.readiness_probe.is_some()),
        ("startupProbe", container.startup_probe.is_some()),
        ("ports", ephemeral && !container.ports.is_empty()),
        ("resources", ephemeral && container.resources != Default::default()),
        ("resizePolicy", ephemeral && !container.resize_policy.is_empty()),
        ("restartPolicy", ephemeral && container.restart_policy.is_some()),
        ("restartPolicyRules", ephemeral && !container.restart_policy_rules.is_empty()),
    ];
    let why = match ephemeral {
        true => "an ephemeral container cannot have this",
        false => "an init container can have this only with restartPolicy Always",
    };
    for (field, _) in fields.into_iter().filter(|(_, set)| *set) {
        errors.forbidden(&path.child(field), why);
    }
    for (i, mount) in container.volume_mounts.iter().enumerate().filter(|_| ephemeral) {
        for (field, value) in [("subPath", &mount.sub_path), ("subPathExpr", &mount.sub_path_expr)] {
            if !value.is_empty() {
                errors.forbidden(&path.child("volumeMounts").index(i).child(field), why);
            }
        }
    }
}

fn validate_names(spec: &PodSpec, spec_path: &FieldPath, errors: &mut FieldErrors) {
    let mut seen = Seen::new();
    for (field, containers) in [("containers", &spec.containers), ("initContainers", &spec.init_containers)] {
        for (i, container) in containers.iter().enumerate() {
            if !seen.insert(container.name.as_str()) {
                errors.duplicate(&spec_path.child(field).index(i).child("name"), container.name.as_str());
            }
        }
    }
    let list_path = spec_path.child("ephemeralContainers");
    let mut ephemeral_names = Seen::new();
    for (i, container) in spec.ephemeral_containers.iter().enumerate() {
        let name = container.ephemeral_container_common.name.as_str();
        if seen.contains(&name) || !ephemeral_names.insert(name) {
            errors.duplicate(&list_path.index(i).child("name"), name);
        }
        let target = container.target_container_name.as_str();
        if !target.is_empty() && !seen.contains(&target) {
            errors.not_found(&list_path.index(i).child("targetContainerName"), target);
        }
    }
}

fn validate_ports(container: &Container, path: &FieldPath, errors: &mut FieldErrors) {
    let mut seen = Seen::new();
    for (i, port) in container.ports.iter().enumerate() {
        let path = path.index(i);
        let name = port.name.as_str();
        if !name.is_empty() && errors.matching(&path.child("name"), name, names::port_name) && !seen.insert(name) {
            errors.duplicate(&path.child("name"), name);
        }
        if port.container_port == 0 {
            errors.required(&path.child("containerPort"), "");
        } else {
            errors.within(&path.child("containerPort"), port.container_port, 1..=65535);
        }
        errors.within(&path.child("hostPort"), Some(port.host_port).filter(|port| *port != 0), 1..=65535);
        errors.required_one_of(&path.child("protocol"), &port.protocol, &["SCTP", "TCP", "UDP"]);
    }
}

fn validate_host_ports(pod: &Surroundings, spec_path: &FieldPath, errors: &mut FieldErrors) {
    let path = spec_path.child("containers");
    forbid_shared_host_ports(&pod.spec.containers, &path, errors);
    // Init containers run one after another, so each has the host's ports to itself.
    for container in pod.spec.init_containers.chunks(1) {
        forbid_shared_host_ports(container, &spec_path.child("initContainers"), errors);
    }
    for (i, container) in pod.spec.containers.iter().enumerate().filter(|_| pod.spec.host_network) {
        for (j, port) in container.ports.iter().enumerate() {
            let defaulted_later = pod.holder == Holder::Template && port.host_port == 0;
            if port.host_port != port.container_port && !defaulted_later {
                let why = "must equal containerPort when hostNetwork is true";
                errors.invalid(&path.index(i).child("ports").index(j).child("hostPort"), port.host_port, why);
            }
        }
    }
}

fn forbid_shared_host_ports(containers: &[Container], path: &FieldPath, errors: &mut FieldErrors) {
    let mut taken = Seen::new();
    for (i, container) in containers.iter().enumerate() {
        for (j, port) in container.ports.iter().enumerate().filter(|(_, port)| port.host_port != 0) {
            if !taken.insert((port.host_port, &port.protocol, &port.host_ip)) {
                let address = format!("{}/{}/{}", port.protocol, port.host_ip, port.host_port);
                errors.duplicate(&path.index(i).child("ports").index(j).child("hostPort"), address);
            }
        }
    }
}

fn validate_resize_policy(container: &Container, pod_restarts: &str, path: &FieldPath, errors: &mut FieldErrors) {
    let mut seen = Seen::new();
    for (i, policy) in container.resize_policy.iter().enumerate() {
        if !seen.insert(&policy.resource_name) {
            errors.duplicate(&path.index(i), policy.resource_name.as_str());
        }
        errors.required_one_of(path, &policy.resource_name, &["cpu", "memory"]);
        errors.required_one_of(path, &policy.restart_policy, &["NotRequired", "RestartContainer"]);
        if pod_restarts == "Never" && policy.restart_policy != "NotRequired" {
            errors.invalid(path, policy.restart_policy.as_str(), "must be NotRequired in a pod that never restarts");
        }
    }
}

fn forbid_restart_on_resize(container: &Container, path: &FieldPath, errors: &mut FieldErrors) {
    for (policy, path) in path.items(&container.resize_policy).filter(|(it, _)| it.restart_policy == "RestartContainer")
    {
        let why = "among init containers, only a sidecar can be restarted for a resize";
        errors.invalid(&path.child("restartPolicy"), &policy.restart_policy, why);
    }
}
