//! A pod's volumes, and the sources that Kubernetes fills itself. Storage drivers are in `volume_drivers`.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{
    DownwardAPIVolumeFile, EphemeralVolumeSource, KeyToPath, ProjectedVolumeSource, Volume, VolumeSource,
};

use super::env::{Delivery, validate_field_ref, validate_resource_field_ref};
use super::{descending_path, first_member, volume_drivers};
use crate::checks::{Checks, Seen};
use crate::common::{validate_claim_spec, validate_template_metadata};

/// The names that containers can attach.
pub(super) struct Volumes<'a> {
    pub usable: Seen<&'a str>,
    /// Those backed by a persistent volume claim.
    pub claims: Seen<&'a str>,
}

pub(super) fn validate_volumes<'a>(volumes: &'a [Volume], path: &FieldPath, errors: &mut FieldErrors) -> Volumes<'a> {
    let mut found = Volumes { usable: Seen::new(), claims: Seen::new() };
    for (i, Volume { name, volume_source: source }) in volumes.iter().enumerate() {
        let path = path.index(i);
        let name = name.as_str();
        let errors_before = errors.len();
        validate_source(source, name, &path, errors);
        errors.required_matching(&path.child("name"), name, names::dns_label);
        if found.usable.contains(&name) {
            errors.duplicate(&path.child("name"), name);
        }
        if errors.len() == errors_before {
            found.usable.insert(name);
            if source.persistent_volume_claim.is_some() || source.ephemeral.is_some() {
                found.claims.insert(name);
            }
        }
    }
    found
}

/// Every kind of source, and whether it is set, in the order in which Kubernetes lets one win.
pub(super) fn source_members(source: &VolumeSource) -> [(&'static str, bool); 30] {
    [
        ("emptyDir", source.empty_dir.is_some()),
        ("hostPath", source.host_path.is_some()),
        ("gitRepo", source.git_repo.is_some()),
        ("gcePersistentDisk", source.gce_persistent_disk.is_some()),
        ("awsElasticBlockStore", source.aws_elastic_block_store.is_some()),
        ("secret", source.secret.is_some()),
        ("nfs", source.nfs.is_some()),
        ("iscsi", source.iscsi.is_some()),
        ("glusterfs", source.glusterfs.is_some()),
        ("flocker", source.flocker.is_some()),
        ("persistentVolumeClaim", source.persistent_volume_claim.is_some()),
        ("rbd", source.rbd.is_some()),
        ("cinder", source.cinder.is_some()),
        ("cephfs", source.cephfs.is_some()),
        ("quobyte", source.quobyte.is_some()),
        ("downwardAPI", source.downward_api.is_some()),
        ("fc", source.fc.is_some()),
        ("flexVolume", source.flex_volume.is_some()),
        ("configMap", source.config_map.is_some()),
        ("azureFile", source.azure_file.is_some()),
        ("vsphereVolume", source.vsphere_volume.is_some()),
        ("photonPersistentDisk", source.photon_persistent_disk.is_some()),
        ("portworxVolume", source.portworx_volume.is_some()),
        ("azureDisk", source.azure_disk.is_some()),
        ("storageos", source.storageos.is_some()),
        ("projected", source.projected.is_some()),
        ("scaleIO", source.scale_io.is_some()),
        ("csi", source.csi.is_some()),
        ("ephemeral", source.ephemeral.is_some()),
        ("image", source.image.is_some()),
    ]
}

/// The fields of a volume that name a source. A valid volume has one.
pub fn source_fields(source: &VolumeSource) -> impl Iterator<Item = &'static str> {
    source_members(source).into_iter().filter(|(_, set)| *set).map(|(field, _)| field)
}

fn validate_source(source: &VolumeSource, volume_name: &str, volume_path: &FieldPath, errors: &mut FieldErrors) {
    let Some(chosen) = first_member(&source_members(source), volume_path, errors) else {
        return errors.required(volume_path, "a volume needs a source");
    };
    let path = &volume_path.child(chosen);
    match (chosen, source) {
        ("emptyDir", VolumeSource { empty_dir: Some(directory), .. }) => {
            if directory.size_limit.as_ref().is_some_and(|limit| limit.is_negative()) {
                errors.forbidden(&path.child("sizeLimit"), "may not be negative");
            }
        }
        ("secret", VolumeSource { secret: Some(secret), .. }) => {
            errors.non_empty(&path.child("secretName"), &secret.secret_name);
            validate_mode(secret.default_mode, &path.child("defaultMode"), errors);
            validate_keys(&secret.items, path, errors);
        }
        ("configMap", VolumeSource { config_map: Some(config_map), .. }) => {
            errors.non_empty(&path.child("name"), &config_map.local_object_reference.name);
            validate_mode(config_map.default_mode, &path.child("defaultMode"), errors);
            validate_keys(&config_map.items, path, errors);
        }
        ("downwardAPI", VolumeSource { downward_api: Some(downward), .. }) => {
            validate_mode(downward.default_mode, &path.child("defaultMode"), errors);
            validate_downward_files(&downward.items, path, errors);
        }
        ("persistentVolumeClaim", VolumeSource { persistent_volume_claim: Some(claim), .. }) => {
            errors.non_empty(&path.child("claimName"), &claim.claim_name);
        }
        ("projected", VolumeSource { projected: Some(projected), .. }) => validate_projected(projected, path, errors),
        ("ephemeral", VolumeSource { ephemeral: Some(ephemeral), .. }) => validate_ephemeral(ephemeral, path, errors),
        _ => volume_drivers::validate_driver(chosen, source, volume_name, volume_path, errors),
    }
}

fn validate_mode(mode: Option<i32>, path: &FieldPath, errors: &mut FieldErrors) {
    if let Some(mode) = mode.filter(|mode| !(0..=0o777).contains(mode)) {
        errors.invalid(path, mode, "must be between 0 and 0777 in octal, which is 511 in JSON's decimal");
    }
}

/// The kubelet keeps its own files in a volume under names that begin with two dots.
fn file_path(path: &str) -> Result<(), &'static str> {
    descending_path(path)?;
    if path.starts_with("..") { Err("must not start with '..'") } else { Ok(()) }
}

fn validate_keys(items: &[KeyToPath], source_path: &FieldPath, errors: &mut FieldErrors) {
    let list_path = source_path.child("items");
    for (i, item) in items.iter().enumerate() {
        let path = list_path.index(i);
        errors.non_empty(&path.child("key"), &item.key);
        errors.required_matching(&path.child("path"), &item.path, file_path);
        validate_mode(item.mode, &path.child("mode"), errors);
    }
}

/// Kubernetes reports these on the source, without `items` and an index.
fn validate_downward_files(files: &[DownwardAPIVolumeFile], path: &FieldPath, errors: &mut FieldErrors) {
    for file in files {
        errors.required_matching(&path.child("path"), &file.path, file_path);
        validate_mode(file.mode, &path.child("mode"), errors);
        match (&file.field_ref, &file.resource_field_ref) {
            (Some(field), resource) => {
                validate_field_ref(field, Delivery::File, &path.child("fieldRef"), errors);
                if resource.is_some() {
                    errors.invalid(path, file.path.as_str(), "an item may not have both fieldRef and resourceFieldRef");
                }
            }
            (None, Some(resource)) => {
                validate_resource_field_ref(resource, Delivery::File, &path.child("resourceFieldRef"), errors);
            }
            (None, None) => errors.required(path, "each item needs a fieldRef or a resourceFieldRef"),
        }
    }
}

fn validate_projected(projected: &ProjectedVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    validate_mode(projected.default_mode, &path.child("defaultMode"), errors);
    let list_path = path.child("sources");
    let mut files = Seen::new();
    for (i, projection) in projected.sources.iter().enumerate() {
        let source_path = list_path.index(i);
        let objects = [
            projection.secret.as_ref().map(|object| ("secret", &object.local_object_reference, &object.items)),
            projection.config_map.as_ref().map(|object| ("configMap", &object.local_object_reference, &object.items)),
        ];
        for (field, object, items) in objects.iter().flatten() {
            errors.non_empty(&source_path.child(field).child("name"), &object.name);
            validate_keys(items, &source_path.child(field), errors);
        }
        let downward = projection.downward_api.as_ref().map(|downward| downward.items.as_slice());
        validate_downward_files(downward.unwrap_or_default(), &source_path.child("downwardAPI"), errors);
        if let Some(token) = &projection.service_account_token {
            let token_path = source_path.child("serviceAccountToken");
            errors.within(&token_path.child("expirationSeconds"), token.expiration_seconds, 600..=1 << 32);
            errors.required_matching(&path.child("path"), &token.path, file_path);
        }

        let keys = objects.iter().flatten().flat_map(|(_, _, items)| items.iter().map(|item| item.path.as_str()));
        for file in keys.chain(downward.into_iter().flatten().map(|file| file.path.as_str())) {
            if !file.is_empty() && !files.insert(file) {
                errors.invalid(path, file, "two sources write this same path");
            }
        }
        let count = objects.iter().flatten().count()
            + usize::from(downward.is_some())
            + usize::from(projection.service_account_token.is_some());
        if count > 1 {
            errors.forbidden(&source_path, "each entry may hold only one kind of source");
        }
    }
}

fn validate_ephemeral(source: &EphemeralVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    let path = path.child("volumeClaimTemplate");
    let Some(template) = &source.volume_claim_template else { return errors.required(&path, "") };
    validate_template_metadata(&template.metadata, &path.child("metadata"), errors);
    validate_claim_spec(&template.spec, &path.child("spec"), errors);
}
