//! The `resize` subresource: changing the CPU and memory of a pod that exists.

use kelson_meta::{FieldErrors, FieldPath, Quantity};
use kelson_types::core::v1::{Container, Pod, PodSpec};

use super::SPEC;
use crate::pod_spec::{self, ResourceList};

fn same_names(new: &[Container], old: &[Container]) -> bool {
    new.iter().map(|container| &container.name).eq(old.iter().map(|container| &container.name))
}

/// Undoes every change but to resources. Lists of containers that do not line up are left for validation to refuse.
pub(super) fn keep_all_but_resources(spec: &mut PodSpec, old: &PodSpec) {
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
}

pub(super) fn validate(pod: &Pod, old: &Pod, errors: &mut FieldErrors) {
    if old.spec.resources.is_some() {
        return errors.forbidden(&SPEC, "a pod with resources of its own cannot be resized");
    }
    if pod_spec::is_windows(&old.spec) {
        return errors.forbidden(&FieldPath::ROOT, "a Windows pod cannot be resized");
    }
    let class = pod_spec::qos_class(&pod.spec);
    if class != old.status.qos_class {
        errors.invalid(&SPEC, class, format_args!("a resize may not change the QoS class {}", old.status.qos_class));
    }
    // A kubelet that can resize reports the resources of the containers that it runs.
    let running = old.status.container_statuses.iter().find(|status| status.state.running.is_some());
    if running.is_some_and(|status| status.resources.is_none()) {
        errors.forbidden(&SPEC, "the pod's node does not support resizing");
    }
    let lists = [
        ("containers", &pod.spec.containers, &old.spec.containers),
        ("initContainers", &pod.spec.init_containers, &old.spec.init_containers),
    ];
    for (field, containers, old_containers) in lists {
        let path = SPEC.child(field);
        if containers.len() != old_containers.len() {
            errors.forbidden(&path, "a resize may not add or remove containers");
            continue;
        }
        for ((container, path), old) in path.items(containers).zip(old_containers) {
            if container.name != old.name {
                errors.forbidden(&path.child("name"), "a resize may not rename or reorder containers");
            } else if field == "containers" || pod_spec::is_sidecar(old) {
                validate_container(container, old, &path, errors);
            } else if container != old {
                errors.forbidden(&SPEC, "among init containers, only sidecars can be resized");
            }
        }
    }
}

fn validate_container(new: &Container, old: &Container, path: &FieldPath, errors: &mut FieldErrors) {
    fn fixed(list: &ResourceList) -> impl Iterator<Item = (&String, &Quantity)> {
        list.iter().filter(|(name, _)| *name != "cpu" && *name != "memory")
    }
    let (new, old) = (&new.resources, &old.resources);
    let mut others_changed = new.claims != old.claims;
    for (field, list, old_list) in [("requests", &new.requests, &old.requests), ("limits", &new.limits, &old.limits)] {
        if old_list.keys().any(|name| !list.contains_key(name)) {
            errors.forbidden(&path.child("resources").child(field), "a resize may not remove an entry");
        }
        others_changed |= !fixed(list).eq(fixed(old_list));
    }
    if others_changed {
        errors.forbidden(&SPEC, "only cpu and memory resources are mutable");
    }
}
