//! What goes with the fields of a feature that is off. The write path drops the fields themselves.

use kelson_table::{Gate, Profile};
use kelson_types::core::v1::{Container, PodSpec};

use super::{ContainerList, all_containers, edit_containers, is_sidecar};
use crate::checks::Seen;

/// `old` is the stored spec: what it uses is kept, as for the fields in the type table.
pub(crate) fn drop_disabled(spec: &mut PodSpec, old: Option<&PodSpec>, profile: Profile) {
    if !profile.is_on(Gate::ImageVolume) {
        drop_image_volumes(spec);
    }
    if !profile.is_on(Gate::NetworkIsolatedPods) {
        spec.pod_network.take_if(|network| network == "Default");
    }
    let is_off = |gate, is_used_by: fn(ContainerList, &Container) -> bool| {
        !profile.is_on(gate) && !old.into_iter().flat_map(all_containers).any(|(list, _, it)| is_used_by(list, &it))
    };
    let drops_restart_policy = is_off(Gate::ContainerRestartRules, has_own_restart_policy);
    let drops_proc_mount = is_off(Gate::ProcMountType, |_, it| {
        it.security_context.as_ref().and_then(|it| it.proc_mount.as_ref()).is_some_and(|it| it != "Default")
    });
    edit_containers(spec, |list, container| {
        if drops_restart_policy && has_own_restart_policy(list, container) {
            container.restart_policy = None;
        }
        if drops_proc_mount
            && let Some(kind) = container.security_context.as_mut().and_then(|it| it.proc_mount.as_mut())
        {
            "Default".clone_into(kind);
        }
        if !profile.is_on(Gate::ContainerStopSignals) {
            container
                .lifecycle
                .take_if(|it| it.stop_signal.is_some() && it.post_start.is_none() && it.pre_stop.is_none());
        }
    });
}

fn has_own_restart_policy(list: ContainerList, container: &Container) -> bool {
    container.restart_policy.is_some() && !(list == ContainerList::Init && is_sidecar(container))
}

fn drop_image_volumes(spec: &mut PodSpec) {
    let images: Vec<_> = spec.volumes.extract_if(.., |volume| volume.volume_source.image.is_some()).collect();
    if !images.is_empty() {
        let names: Seen<&str> = images.iter().map(|volume| volume.name.as_str()).collect();
        edit_containers(spec, |_, it| it.volume_mounts.retain(|mount| !names.contains(&mount.name.as_str())));
    }
}
