//! The other API objects that a pod names.

use kelson_types::core::v1::{LocalObjectReference, PodSpec, VolumeSource};

use super::all_containers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference<'a> {
    Secret(&'a str),
    ConfigMap(&'a str),
    PersistentVolumeClaim(&'a str),
}

/// Calls `visit` for each Secret, ConfigMap and claim that the pod needs, perhaps more than once.
pub fn visit_references(spec: &PodSpec, visit: &mut dyn FnMut(Reference)) {
    spec.image_pull_secrets.iter().for_each(|secret| visit(Reference::Secret(&secret.name)));
    for (_, _, container) in all_containers(spec) {
        for source in &container.env_from {
            source.secret_ref.iter().for_each(|it| visit(Reference::Secret(&it.local_object_reference.name)));
            source.config_map_ref.iter().for_each(|it| visit(Reference::ConfigMap(&it.local_object_reference.name)));
        }
        for source in container.env.iter().filter_map(|variable| variable.value_from.as_deref()) {
            source.secret_key_ref.iter().for_each(|it| visit(Reference::Secret(&it.local_object_reference.name)));
            let config_map = source.config_map_key_ref.iter();
            config_map.for_each(|it| visit(Reference::ConfigMap(&it.local_object_reference.name)));
        }
    }
    for source in spec.volumes.iter().map(|volume| &volume.volume_source) {
        source.secret.iter().for_each(|it| visit(Reference::Secret(&it.secret_name)));
        source.azure_file.iter().for_each(|it| visit(Reference::Secret(&it.secret_name)));
        source.config_map.iter().for_each(|it| visit(Reference::ConfigMap(&it.local_object_reference.name)));
        source.persistent_volume_claim.iter().for_each(|it| visit(Reference::PersistentVolumeClaim(&it.claim_name)));
        driver_secrets(source).for_each(|secret| visit(Reference::Secret(&secret.name)));
        for projection in source.projected.iter().flat_map(|projected| &projected.sources) {
            projection.secret.iter().for_each(|it| visit(Reference::Secret(&it.local_object_reference.name)));
            projection.config_map.iter().for_each(|it| visit(Reference::ConfigMap(&it.local_object_reference.name)));
        }
    }
}

fn driver_secrets(source: &VolumeSource) -> impl Iterator<Item = &LocalObjectReference> {
    let secrets = [
        source.cephfs.as_ref().map(|it| &it.secret_ref),
        source.cinder.as_ref().map(|it| &it.secret_ref),
        source.csi.as_ref().map(|it| &it.node_publish_secret_ref),
        source.flex_volume.as_ref().map(|it| &it.secret_ref),
        source.iscsi.as_ref().map(|it| &it.secret_ref),
        source.rbd.as_ref().map(|it| &it.secret_ref),
        source.scale_io.as_ref().map(|it| &it.secret_ref),
        source.storageos.as_ref().map(|it| &it.secret_ref),
    ];
    secrets.into_iter().flatten().filter_map(Option::as_deref)
}
