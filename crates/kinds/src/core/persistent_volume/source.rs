//! Where a persistent volume's data is. The sources that pods have in the same form are checked in [`pod_spec`].

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{
    CSIPersistentVolumeSource, ISCSIPersistentVolumeSource, PersistentVolumeSource as Source, SecretReference,
};

use crate::checks::{Checks, default_text};
use crate::pod_spec;

pub(super) fn set_defaults(source: &mut Source) {
    if let Some(host_path) = &mut source.host_path {
        host_path.r#type.get_or_insert_default();
    }
    if let Some(rbd) = &mut source.rbd {
        default_text(&mut rbd.pool, "rbd");
        default_text(&mut rbd.user, "admin");
        default_text(&mut rbd.keyring, "/etc/ceph/keyring");
    }
    if let Some(iscsi) = &mut source.iscsi {
        default_text(&mut iscsi.iscsi_interface, "default");
    }
    if let Some(disk) = &mut source.azure_disk {
        pod_spec::default_azure_disk(disk);
    }
    if let Some(scale_io) = &mut source.scale_io {
        default_text(&mut scale_io.storage_mode, "ThinProvisioned");
        default_text(&mut scale_io.fs_type, "xfs");
    }
}

/// The fields that are set. Their order decides which of two sources is reported as one too many.
fn fields_set(source: &Source) -> impl Iterator<Item = &'static str> {
    let fields = [
        ("hostPath", source.host_path.is_some()),
        ("gcePersistentDisk", source.gce_persistent_disk.is_some()),
        ("awsElasticBlockStore", source.aws_elastic_block_store.is_some()),
        ("glusterfs", source.glusterfs.is_some()),
        ("flocker", source.flocker.is_some()),
        ("nfs", source.nfs.is_some()),
        ("rbd", source.rbd.is_some()),
        ("quobyte", source.quobyte.is_some()),
        ("cephfs", source.cephfs.is_some()),
        ("iscsi", source.iscsi.is_some()),
        ("cinder", source.cinder.is_some()),
        ("fc", source.fc.is_some()),
        ("flexVolume", source.flex_volume.is_some()),
        ("azureFile", source.azure_file.is_some()),
        ("vsphereVolume", source.vsphere_volume.is_some()),
        ("photonPersistentDisk", source.photon_persistent_disk.is_some()),
        ("portworxVolume", source.portworx_volume.is_some()),
        ("azureDisk", source.azure_disk.is_some()),
        ("scaleIO", source.scale_io.is_some()),
        ("local", source.local.is_some()),
        ("storageos", source.storageos.is_some()),
        ("csi", source.csi.is_some()),
    ];
    fields.into_iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field)
}

pub(super) fn takes_mount_options(source: &Source) -> bool {
    const WITHOUT: [&str; 9] =
        ["hostPath", "flocker", "fc", "flexVolume", "portworxVolume", "scaleIO", "local", "storageos", "csi"];
    fields_set(source).any(|field| !WITHOUT.contains(&field))
}

pub(super) fn deprecation_warnings(source: &Source) -> impl Iterator<Item = String> {
    const REMOVED: [&str; 6] = ["cephfs", "photonPersistentDisk", "scaleIO", "storageos", "glusterfs", "rbd"];
    let removed = fields_set(source).filter(|field| REMOVED.contains(field));
    removed.map(|field| format!("spec.{field}: deprecated; kubelets no longer have this driver"))
}

/// `path` is that of the spec.
pub(super) fn validate(source: &Source, volume_name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    let mut fields = fields_set(source);
    let Some(first) = fields.next() else { return errors.required(path, "must specify a volume type") };
    for extra in fields {
        errors.forbidden(&path.child(extra), format_args!("may not be set together with {first}"));
    }
    let at = &path.child(first);
    match (first, source) {
        ("hostPath", Source { host_path: Some(it), .. }) => pod_spec::validate_host_path(it, at, errors),
        ("gcePersistentDisk", Source { gce_persistent_disk: Some(it), .. }) => {
            pod_spec::validate_gce_disk(it, &path.child("persistentDisk"), errors);
        }
        ("awsElasticBlockStore", Source { aws_elastic_block_store: Some(it), .. }) => {
            pod_spec::validate_aws_disk(it, at, errors);
        }
        ("flocker", Source { flocker: Some(it), .. }) => pod_spec::validate_flocker(it, at, errors),
        ("nfs", Source { nfs: Some(it), .. }) => pod_spec::validate_nfs(it, at, errors),
        ("quobyte", Source { quobyte: Some(it), .. }) => pod_spec::validate_quobyte(it, at, errors),
        ("fc", Source { fc: Some(it), .. }) => pod_spec::validate_fc(it, at, errors),
        ("vsphereVolume", Source { vsphere_volume: Some(it), .. }) => pod_spec::validate_vsphere(it, at, errors),
        ("portworxVolume", Source { portworx_volume: Some(it), .. }) => pod_spec::validate_portworx(it, at, errors),
        ("azureDisk", Source { azure_disk: Some(it), .. }) => pod_spec::validate_azure_disk(it, at, errors),
        ("photonPersistentDisk", Source { photon_persistent_disk: Some(it), .. }) => {
            pod_spec::validate_photon(it, at, errors);
        }
        ("iscsi", Source { iscsi: Some(it), .. }) => validate_iscsi(it, volume_name, at, errors),
        ("csi", Source { csi: Some(it), .. }) => validate_csi(it, at, errors),
        _ => validate_other_source(first, source, at, errors),
    }
}

fn validate_other_source(field: &str, source: &Source, path: &FieldPath, errors: &mut FieldErrors) {
    let mut require = |fields: &[(&str, &String)]| {
        for (field, text) in fields {
            errors.non_empty(&path.child(field), *text);
        }
    };
    match (field, source) {
        ("glusterfs", Source { glusterfs: Some(it), .. }) => {
            require(&[("endpoints", &it.endpoints), ("path", &it.path)]);
            errors.matching(&path.child("endpointsNamespace"), &it.endpoints_namespace, names::dns_label);
        }
        ("rbd", Source { rbd: Some(it), .. }) => {
            require(&[("image", &it.image)]);
            errors.has_items(&path.child("monitors"), &it.monitors);
        }
        ("cephfs", Source { cephfs: Some(it), .. }) => {
            errors.has_items(&path.child("monitors"), &it.monitors);
        }
        ("cinder", Source { cinder: Some(it), .. }) => {
            require(&[("volumeID", &it.volume_id)]);
            if let Some(secret) = &it.secret_ref {
                require(&[("secretRef.name", &secret.name), ("secretRef.namespace", &secret.namespace)]);
            }
        }
        ("flexVolume", Source { flex_volume: Some(it), .. }) => {
            require(&[("driver", &it.driver)]);
            pod_spec::validate_flex_options(it.options.keys(), &path.child("options"), errors);
        }
        ("azureFile", Source { azure_file: Some(it), .. }) => {
            require(&[("secretName", &it.secret_name), ("shareName", &it.share_name)]);
            errors.non_empty(&path.child("secretNamespace"), &it.secret_namespace);
        }
        ("scaleIO", Source { scale_io: Some(it), .. }) => {
            require(&[("gateway", &it.gateway), ("system", &it.system), ("volumeName", &it.volume_name)]);
        }
        ("local", Source { local: Some(it), .. }) => {
            errors.required_matching(&path.child("path"), &it.path, pod_spec::no_backsteps);
        }
        ("storageos", Source { storageos: Some(it), .. }) => {
            if let Some(secret) = &it.secret_ref {
                require(&[("secretRef.name", &secret.name), ("secretRef.namespace", &secret.namespace)]);
            }
            errors.required_matching(&path.child("volumeName"), &it.volume_name, names::dns_label);
            errors.empty_or_matching(&path.child("volumeNamespace"), &it.volume_namespace, names::dns_label);
        }
        _ => {}
    }
}

fn validate_iscsi(source: &ISCSIPersistentVolumeSource, volume_name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    errors.non_empty(&path.child("targetPortal"), &source.target_portal);
    if source.initiator_name.is_some() && volume_name.len() + source.target_portal.len() >= 64 {
        let why = "with initiatorName set, the volume's name and targetPortal must fit in 63 characters";
        errors.invalid(&path.child("targetportal"), &source.target_portal, why);
    }
    errors.required_matching(&path.child("iqn"), &source.iqn, pod_spec::iscsi_name);
    errors.within(&path.child("lun"), source.lun, 0..=255);
    errors.matching(&path.child("initiatorname"), &source.initiator_name, pod_spec::iscsi_name);
    if let Some(secret) = &source.secret_ref {
        errors.non_empty(&path.child("secretRef.name"), &secret.name);
    } else if source.chap_auth_discovery || source.chap_auth_session {
        errors.required(&path.child("secretRef"), "CHAP needs a secret");
    }
}

fn validate_csi(source: &CSIPersistentVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    pod_spec::validate_csi_driver_name(&source.driver, &path.child("driver"), errors);
    errors.non_empty(&path.child("volumeHandle"), &source.volume_handle);
    let secrets = [
        ("controllerPublishSecretRef", &source.controller_publish_secret_ref),
        ("controllerExpandSecretRef", &source.controller_expand_secret_ref),
        ("nodePublishSecretRef", &source.node_publish_secret_ref),
        ("nodeExpandSecretRef", &source.node_expand_secret_ref),
    ];
    for (field, secret) in secrets {
        if let Some(SecretReference { name, namespace }) = secret.as_deref() {
            errors.required_matching(&path.child(field).child("name"), name, names::dns_subdomain);
            errors.required_matching(&path.child(field).child("namespace"), namespace, names::dns_label);
        }
    }
}
