//! A pod's volumes, and the sources that Kubernetes fills itself. Storage drivers are in `volume_drivers`.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Change, Profile};
use kelson_types::core::v1::{EphemeralVolumeSource, ImageVolumeSource, Volume, VolumeSource};

use super::volume_files::{validate_defaults, validate_downward_files, validate_keys, validate_mode};
use super::{Holder, first_member, projections, volume_drivers};
use crate::checks::{Checks, Seen};
use crate::common::{validate_claim_spec, validate_template_metadata};

const TEMPLATES_NEED_IMAGE_REFERENCES: Change = Change::since("1.37");

/// The names that containers can attach.
#[derive(Default)]
pub(super) struct Volumes<'a> {
    pub declared: Seen<&'a str>,
    pub empty_dirs: Seen<&'a str>,
    /// Those without a mistake.
    pub usable: Seen<&'a str>,
    /// Those backed by a persistent volume claim.
    pub claims: Seen<&'a str>,
}

pub(super) fn validate_volumes<'a>(
    volumes: &'a [Volume],
    holder: Holder,
    profile: Profile,
    path: &FieldPath,
    errors: &mut FieldErrors,
) -> Volumes<'a> {
    let mut found = Volumes::default();
    for (i, Volume { name, volume_source: source }) in volumes.iter().enumerate() {
        let path = path.index(i);
        let name = name.as_str();
        let errors_before = errors.len();
        found.declared.insert(name);
        if source.empty_dir.is_some() {
            found.empty_dirs.insert(name);
        }
        validate_source(source, name, holder, profile, &path, errors);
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

fn validate_source(
    source: &VolumeSource,
    volume_name: &str,
    holder: Holder,
    profile: Profile,
    volume_path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let Some(chosen) = first_member(&source_members(source), volume_path, errors) else {
        return errors.required(volume_path, "a volume needs a source");
    };
    let path = &volume_path.child(chosen);
    match (chosen, source) {
        ("emptyDir", VolumeSource { empty_dir: Some(directory), .. }) => {
            if directory.size_limit.as_ref().is_some_and(|limit| limit.is_negative()) {
                errors.forbidden(&path.child("sizeLimit"), "may not be negative");
            }
            // A directory may also have the sticky bit.
            validate_mode(directory.mode, 0o1777, &path.child("mode"), errors);
        }
        ("secret", VolumeSource { secret: Some(secret), .. }) => {
            errors.non_empty(&path.child("secretName"), &secret.secret_name);
            validate_defaults(secret.default_mode, secret.default_user, path, errors);
            validate_keys(&secret.items, path, errors);
        }
        ("configMap", VolumeSource { config_map: Some(config_map), .. }) => {
            errors.non_empty(&path.child("name"), &config_map.local_object_reference.name);
            validate_defaults(config_map.default_mode, config_map.default_user, path, errors);
            validate_keys(&config_map.items, path, errors);
        }
        ("downwardAPI", VolumeSource { downward_api: Some(downward), .. }) => {
            validate_defaults(downward.default_mode, downward.default_user, path, errors);
            validate_downward_files(&downward.items, path, errors);
        }
        ("persistentVolumeClaim", VolumeSource { persistent_volume_claim: Some(claim), .. }) => {
            errors.non_empty(&path.child("claimName"), &claim.claim_name);
        }
        ("projected", VolumeSource { projected: Some(projected), .. }) => {
            projections::validate_projected(projected, profile, path, errors)
        }
        ("image", VolumeSource { image: Some(image), .. }) => {
            validate_image(image, holder == Holder::Pod || profile.has(TEMPLATES_NEED_IMAGE_REFERENCES), path, errors);
        }
        ("ephemeral", VolumeSource { ephemeral: Some(ephemeral), .. }) => validate_ephemeral(ephemeral, path, errors),
        _ => volume_drivers::validate_driver(chosen, source, volume_name, volume_path, errors),
    }
}

fn validate_image(image: &ImageVolumeSource, needs_reference: bool, path: &FieldPath, errors: &mut FieldErrors) {
    if needs_reference {
        errors.non_empty(&path.child("reference"), &image.reference);
    }
    errors.required_one_of(&path.child("pullPolicy"), &image.pull_policy, &["Always", "IfNotPresent", "Never"]);
}

fn validate_ephemeral(source: &EphemeralVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    let path = path.child("volumeClaimTemplate");
    let Some(template) = &source.volume_claim_template else { return errors.required(&path, "") };
    validate_template_metadata(&template.metadata, &path.child("metadata"), errors);
    validate_claim_spec(&template.spec, &path.child("spec"), errors);
}
