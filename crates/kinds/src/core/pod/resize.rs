//! The `resize` subresource: changing the CPU and memory of a pod that exists.

use kelson_meta::{FieldErrors, FieldPath, Quantity};
use kelson_table::{Change, Gate, Profile};
use kelson_types::core::v1::{Container, Pod, PodSpec, ResourceRequirements, Volume};

use super::{SPEC, WHOLE_POD, resources};
use crate::pod_spec::{self, ResourceList};

const EVERY_KUBELET_CAN_RESIZE: Change = Change::since("1.38");
const ONLY_CPU_AND_MEMORY: &str = "only cpu and memory resources are mutable";

fn same_names(new: &[Container], old: &[Container]) -> bool {
    new.iter().map(|container| &container.name).eq(old.iter().map(|container| &container.name))
}

/// Undoes every change but to resources. Lists of containers that do not line up are left for validation to refuse.
pub(super) fn prepare(spec: &mut PodSpec, old: &PodSpec, profile: Profile) {
    let sent = std::mem::replace(spec, old.clone());
    for (kept, sent) in [(&mut spec.containers, sent.containers), (&mut spec.init_containers, sent.init_containers)] {
        if !same_names(&sent, kept) {
            *kept = sent;
            continue;
        }
        for (kept, sent) in kept.iter_mut().zip(sent) {
            kept.resources = sent.resources;
            kept.resize_policy = sent.resize_policy;
        }
    }
    if profile.is_on(Gate::InPlacePodVerticalScalingMemoryBackedVolumes) {
        spec.volumes = sent.volumes;
    }
    if profile.is_on(Gate::InPlacePodLevelResourcesVerticalScaling) {
        spec.resources = sent.resources;
        resources::keep_if_left_out(spec, old, profile);
        resources::complete_after_admission(spec, profile);
    }
}

pub(super) fn validate(pod: &Pod, old: &Pod, profile: Profile, errors: &mut FieldErrors) {
    if old.spec.resources.is_some() && !profile.is_on(Gate::InPlacePodLevelResourcesVerticalScaling) {
        return errors.forbidden(&WHOLE_POD, "a pod with resources of its own cannot be resized");
    }
    if pod_spec::is_windows(&old.spec) {
        return errors.forbidden(&WHOLE_POD, "a Windows pod cannot be resized");
    }
    let class = pod_spec::qos_class(&pod.spec, profile);
    if class != old.status.qos_class {
        errors.invalid(&SPEC, class, format_args!("a resize may not change the QoS class {}", old.status.qos_class));
    }
    // A kubelet that can resize reports the resources of the containers that it runs.
    let running = old.status.container_statuses.iter().find(|status| status.state.running.is_some());
    if running.is_some_and(|status| status.resources.is_none()) && !profile.has(EVERY_KUBELET_CAN_RESIZE) {
        errors.forbidden(&SPEC, "the pod's node does not support resizing");
    }
    validate_own_resources(&pod.spec, &old.spec, profile, errors);
    validate_containers(&pod.spec, &old.spec, profile, errors);
    validate_volumes(&pod.spec.volumes, &old.spec.volumes, errors);
}

fn validate_own_resources(spec: &PodSpec, old: &PodSpec, profile: Profile, errors: &mut FieldErrors) {
    let none = ResourceRequirements::default();
    match (spec.resources.as_deref(), old.resources.as_deref()) {
        (None, None) => {}
        (None, Some(_)) => errors.forbidden(&SPEC.child("resources"), "a resize may not remove them"),
        (Some(new), None) if *new == none && profile.is_on(Gate::PodLevelResourcesFixKubeletQOSClass) => {
            errors.forbidden(&SPEC, ONLY_CPU_AND_MEMORY);
        }
        (Some(new), old) => validate_amounts(new, old.unwrap_or(&none), &SPEC, &SPEC, errors),
    }
}

fn validate_containers(spec: &PodSpec, old: &PodSpec, profile: Profile, errors: &mut FieldErrors) {
    let resizes_init_containers = profile.is_on(Gate::InPlacePodVerticalScalingInitContainers);
    let lists = [
        ("containers", &spec.containers, &old.containers),
        ("initContainers", &spec.init_containers, &old.init_containers),
    ];
    for (field, containers, old_containers) in lists {
        let path = SPEC.child(field);
        if containers.len() != old_containers.len() {
            errors.forbidden(&path, "a resize may not add or remove containers");
            continue;
        }
        let is_init = field == "initContainers";
        for ((container, path), old) in path.items(containers).zip(old_containers) {
            let runs_once = is_init && !pod_spec::is_sidecar(old);
            if container.name != old.name {
                errors.forbidden(&path.child("name"), "a resize may not rename or reorder containers");
            } else if !runs_once || resizes_init_containers {
                let blamed = if is_init && resizes_init_containers { &path } else { &SPEC };
                validate_amounts(&container.resources, &old.resources, &path, blamed, errors);
                if runs_once && container.resize_policy != old.resize_policy {
                    errors.forbidden(&path, ONLY_CPU_AND_MEMORY);
                }
            } else if container != old {
                errors.forbidden(&SPEC, "among init containers, only sidecars can be resized");
            }
        }
    }
}

/// `owner` holds the resources. A change to others than CPU and memory is reported on `blamed`.
fn validate_amounts(
    new: &ResourceRequirements,
    old: &ResourceRequirements,
    owner: &FieldPath,
    blamed: &FieldPath,
    errors: &mut FieldErrors,
) {
    fn fixed(list: &ResourceList) -> impl Iterator<Item = (&String, &Quantity)> {
        list.iter().filter(|(name, _)| *name != "cpu" && *name != "memory")
    }
    let mut others_changed = new.claims != old.claims;
    for (field, list, old_list) in [("requests", &new.requests, &old.requests), ("limits", &new.limits, &old.limits)] {
        if old_list.keys().any(|name| !list.contains_key(name)) {
            errors.forbidden(&owner.child("resources").child(field), "a resize may not remove an entry");
        }
        others_changed |= !fixed(list).eq(fixed(old_list));
    }
    if others_changed {
        errors.forbidden(blamed, ONLY_CPU_AND_MEMORY);
    }
}

fn validate_volumes(volumes: &[Volume], old_volumes: &[Volume], errors: &mut FieldErrors) {
    const WHY: &str = "a resize can change only the sizeLimit of an emptyDir whose medium is Memory";
    let path = SPEC.child("volumes");
    if volumes.len() != old_volumes.len() {
        return errors.forbidden(&path, "a resize may not add or remove volumes");
    }
    for ((volume, path), old) in path.items(volumes).zip(old_volumes).filter(|((new, _), old)| new != old) {
        let mut permitted = old.clone();
        if let Some((kept, sent)) =
            permitted.volume_source.empty_dir.as_mut().zip(volume.volume_source.empty_dir.as_ref())
        {
            kept.size_limit.clone_from(&sent.size_limit);
        }
        if volume.name != old.name {
            errors.forbidden(&path.child("name"), "a resize may not rename or reorder volumes");
        } else if permitted != *volume {
            errors.forbidden(&path, WHY);
        } else if volume.volume_source.empty_dir.as_ref().is_some_and(|it| it.medium != "Memory") {
            errors.forbidden(&path.child("emptyDir.sizeLimit"), WHY);
        }
    }
}
