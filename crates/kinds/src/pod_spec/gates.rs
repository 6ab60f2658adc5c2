//! Fields of features that are off by default in Kubernetes 1.34. They are dropped without an error, as there.

use kelson_types::core::v1::PodSpec;

use super::{ContainerList, edit_containers, is_sidecar};
use crate::checks::Seen;

pub(crate) fn drop_disabled_fields(spec: &mut PodSpec) {
    spec.hostname_override = None;
    let images: Vec<_> = spec.volumes.extract_if(.., |volume| volume.volume_source.image.is_some()).collect();
    let images: Seen<&str> = images.iter().map(|volume| volume.name.as_str()).collect();

    for projected in spec.volumes.iter_mut().filter_map(|volume| volume.volume_source.projected.as_mut()) {
        for projection in &mut projected.sources {
            projection.cluster_trust_bundle = None;
            projection.pod_certificate = None;
        }
    }
    edit_containers(spec, |list, container| {
        container.volume_mounts.retain(|mount| !images.contains(&mount.name.as_str()));
        container.restart_policy_rules.clear();
        if list != ContainerList::Init || !is_sidecar(container) {
            container.restart_policy = None;
        }
        for source in container.env.iter_mut().filter_map(|variable| variable.value_from.as_mut()) {
            source.file_key_ref = None;
        }
        container.lifecycle.take_if(|lifecycle| {
            lifecycle.stop_signal.take().is_some() && lifecycle.post_start.is_none() && lifecycle.pre_stop.is_none()
        });
    });
}
