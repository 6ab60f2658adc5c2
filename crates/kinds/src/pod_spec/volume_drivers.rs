//! Volume sources that reach outside the cluster. Persistent volumes share the public ones.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{
    AWSElasticBlockStoreVolumeSource, AzureDiskVolumeSource, FCVolumeSource, FlexVolumeSource, FlockerVolumeSource,
    GCEPersistentDiskVolumeSource, HostPathVolumeSource, ISCSIVolumeSource, LocalObjectReference, NFSVolumeSource,
    PhotonPersistentDiskVolumeSource, PortworxVolumeSource, QuobyteVolumeSource, VolumeSource,
    VsphereVirtualDiskVolumeSource,
};

use super::{descending_path, no_backsteps};
use crate::checks::Checks;

pub(super) fn validate_driver(
    field: &str,
    source: &VolumeSource,
    volume_name: &str,
    volume_path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let path = &volume_path.child(field);
    match (field, source) {
        ("hostPath", VolumeSource { host_path: Some(it), .. }) => validate_host_path(it, path, errors),
        ("nfs", VolumeSource { nfs: Some(it), .. }) => validate_nfs(it, path, errors),
        ("fc", VolumeSource { fc: Some(it), .. }) => validate_fc(it, path, errors),
        ("flocker", VolumeSource { flocker: Some(it), .. }) => validate_flocker(it, path, errors),
        ("quobyte", VolumeSource { quobyte: Some(it), .. }) => validate_quobyte(it, path, errors),
        ("flexVolume", VolumeSource { flex_volume: Some(it), .. }) => validate_flex(it, path, errors),
        ("azureDisk", VolumeSource { azure_disk: Some(it), .. }) => validate_azure_disk(it, path, errors),
        ("vsphereVolume", VolumeSource { vsphere_volume: Some(it), .. }) => validate_vsphere(it, path, errors),
        ("portworxVolume", VolumeSource { portworx_volume: Some(it), .. }) => validate_portworx(it, path, errors),
        ("photonPersistentDisk", VolumeSource { photon_persistent_disk: Some(it), .. }) => {
            validate_photon(it, path, errors);
        }
        ("awsElasticBlockStore", VolumeSource { aws_elastic_block_store: Some(it), .. }) => {
            validate_aws_disk(it, path, errors);
        }
        ("gcePersistentDisk", VolumeSource { gce_persistent_disk: Some(it), .. }) => {
            validate_gce_disk(it, &volume_path.child("persistentDisk"), errors);
        }
        ("iscsi", VolumeSource { iscsi: Some(it), .. }) => {
            validate_iscsi(it, path, errors);
            if it.initiator_name.is_some() && volume_name.len() + it.target_portal.len() >= 64 {
                let why = "with initiatorName set, the volume's name and targetPortal must fit in 63 characters";
                errors.invalid(&volume_path.child("name"), volume_name, why);
            }
        }
        ("gitRepo", VolumeSource { git_repo: Some(it), .. }) => {
            require(&[("repository", &it.repository)], path, errors);
            errors.matching(&path.child("directory"), &it.directory, descending_path);
        }
        ("glusterfs", VolumeSource { glusterfs: Some(it), .. }) => {
            require(&[("endpoints", &it.endpoints), ("path", &it.path)], path, errors);
        }
        ("rbd", VolumeSource { rbd: Some(it), .. }) => {
            require_monitors(&it.monitors, path, errors);
            require(&[("image", &it.image)], path, errors);
        }
        ("cephfs", VolumeSource { cephfs: Some(it), .. }) => require_monitors(&it.monitors, path, errors),
        ("cinder", VolumeSource { cinder: Some(it), .. }) => {
            require(&[("volumeID", &it.volume_id)], path, errors);
            require_secret_name(&it.secret_ref, path, errors);
        }
        ("azureFile", VolumeSource { azure_file: Some(it), .. }) => {
            require(&[("secretName", &it.secret_name), ("shareName", &it.share_name)], path, errors);
        }
        ("scaleIO", VolumeSource { scale_io: Some(it), .. }) => {
            require(&[("gateway", &it.gateway), ("system", &it.system), ("volumeName", &it.volume_name)], path, errors);
        }
        ("storageos", VolumeSource { storageos: Some(it), .. }) => {
            errors.required_matching(&path.child("volumeName"), &it.volume_name, names::dns_label);
            errors.empty_or_matching(&path.child("volumeNamespace"), &it.volume_namespace, names::dns_label);
            require_secret_name(&it.secret_ref, path, errors);
        }
        ("csi", VolumeSource { csi: Some(it), .. }) => {
            validate_csi_driver_name(&it.driver, &path.child("driver"), errors);
            if let Some(secret) = &it.node_publish_secret_ref {
                // Kubernetes leaves `nodePublishSecretRef` out of this path.
                errors.required_matching(&path.child("name"), &secret.name, names::dns_subdomain);
            }
        }
        _ => {}
    }
}

fn require(fields: &[(&str, &String)], path: &FieldPath, errors: &mut FieldErrors) {
    for (field, value) in fields {
        errors.non_empty(&path.child(field), *value);
    }
}

fn require_monitors(monitors: &[String], path: &FieldPath, errors: &mut FieldErrors) {
    if monitors.is_empty() {
        errors.required(&path.child("monitors"), "");
    }
}

fn require_secret_name(secret: &Option<Box<LocalObjectReference>>, path: &FieldPath, errors: &mut FieldErrors) {
    if let Some(secret) = secret {
        errors.non_empty(&path.child("secretRef").child("name"), &secret.name);
    }
}

pub fn validate_csi_driver_name(name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    if name.len() > 63 {
        errors.too_long(path, 63);
    }
    errors.required_matching(path, name, |name| names::dns_subdomain(&name.to_lowercase()));
}

pub fn validate_host_path(source: &HostPathVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    const TYPES: &[&str] =
        &["", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"];
    if errors.non_empty(&path.child("path"), &source.path) {
        errors.matching(&path.child("path"), &source.path, no_backsteps);
        errors.one_of(&path.child("type"), &source.r#type, TYPES);
    }
}

pub fn validate_nfs(source: &NFSVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    require(&[("server", &source.server), ("path", &source.path)], path, errors);
    if !source.path.starts_with('/') {
        errors.invalid(&path.child("path"), source.path.as_str(), "must be an absolute path");
    }
}

pub fn validate_fc(source: &FCVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    let targets = path.child("targetWWNs");
    match (source.target_wwns.is_empty(), source.wwids.is_empty()) {
        (true, true) => errors.required(&targets, "needs either targetWWNs or wwids"),
        (false, false) => errors.invalid(&targets, source.target_wwns.clone(), "may not be set together with wwids"),
        _ => {}
    }
    if !source.target_wwns.is_empty() {
        if source.lun.is_none() {
            errors.required(&path.child("lun"), "targetWWNs need a lun");
        }
        errors.within(&path.child("lun"), source.lun, 0..=255);
    }
}

pub fn validate_flocker(source: &FlockerVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    let name = source.dataset_name.as_str();
    match (name.is_empty(), source.dataset_uuid.is_empty()) {
        (true, true) => errors.required(path, "needs either datasetName or datasetUUID"),
        (false, false) => errors.invalid(path, name, "may not have both datasetName and datasetUUID"),
        _ => {}
    }
    if name.contains('/') {
        errors.invalid(&path.child("datasetName"), name, "must not contain '/'");
    }
}

pub fn validate_gce_disk(source: &GCEPersistentDiskVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    require(&[("pdName", &source.pd_name)], path, errors);
    errors.within(&path.child("partition"), source.partition, 0..=255);
}

pub fn validate_aws_disk(source: &AWSElasticBlockStoreVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    require(&[("volumeID", &source.volume_id)], path, errors);
    errors.within(&path.child("partition"), source.partition, 0..=255);
}

pub fn validate_azure_disk(source: &AzureDiskVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    require(&[("diskName", &source.disk_name), ("diskURI", &source.disk_uri)], path, errors);
    errors.one_of(&path.child("cachingMode"), &source.caching_mode, &["None", "ReadOnly", "ReadWrite"]);
    errors.one_of(&path.child("kind"), &source.kind, &["Dedicated", "Managed", "Shared"]);
    let (prefix, form) = match source.kind.as_deref() {
        Some("Managed") => ("/subscriptions/", "/subscriptions/ID/resourcegroups/GROUP/providers/.../disks/DISK"),
        _ => ("https://", "https://ACCOUNT.blob.core.windows.net/CONTAINER/DISK.vhd"),
    };
    if !source.disk_uri.starts_with(prefix) {
        errors.not_supported(&path.child("diskURI"), source.disk_uri.as_str(), &[form]);
    }
}

pub fn validate_quobyte(source: &QuobyteVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    let has_port = |address: &str| {
        let bare_or_bracketed = |host: &str| !host.contains(':') || (host.starts_with('[') && host.ends_with(']'));
        address.rsplit_once(':').is_some_and(|(host, _)| bare_or_bracketed(host))
    };
    require(&[("registry", &source.registry), ("volume", &source.volume)], path, errors);
    if source.registry.is_empty() {
        return;
    }
    if source.tenant.len() > 64 {
        errors.required(&path.child("tenant"), "must be a UUID of at most 64 characters");
    } else if !source.registry.split(',').all(has_port) {
        errors.invalid(&path.child("registry"), source.registry.as_str(), "must be host:port pairs joined by commas");
    }
}

pub fn validate_vsphere(source: &VsphereVirtualDiskVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    require(&[("volumePath", &source.volume_path)], path, errors);
}

pub fn validate_photon(source: &PhotonPersistentDiskVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    require(&[("pdID", &source.pd_id)], path, errors);
}

pub fn validate_portworx(source: &PortworxVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    require(&[("volumeID", &source.volume_id)], path, errors);
}

fn validate_flex(source: &FlexVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    require(&[("driver", &source.driver)], path, errors);
    validate_flex_options(source.options.keys(), &path.child("options"), errors);
}

pub fn validate_flex_options<'a>(keys: impl Iterator<Item = &'a String>, path: &FieldPath, errors: &mut FieldErrors) {
    for key in keys {
        let domain = format!(".{}", key.split('/').next().unwrap_or_default().to_lowercase());
        if domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io") {
            errors.invalid(&path.key(key), key.as_str(), "the domains kubernetes.io and k8s.io are reserved");
        }
    }
}

fn validate_iscsi(source: &ISCSIVolumeSource, path: &FieldPath, errors: &mut FieldErrors) {
    require(&[("targetPortal", &source.target_portal)], path, errors);
    errors.required_matching(&path.child("iqn"), &source.iqn, iscsi_name);
    errors.within(&path.child("lun"), source.lun, 0..=255);
    errors.matching(&path.child("initiatorname"), &source.initiator_name, iscsi_name);
    if (source.chap_auth_discovery || source.chap_auth_session) && source.secret_ref.is_none() {
        errors.required(&path.child("secretRef"), "CHAP needs a secret");
    }
}

/// The three forms of RFC 3720 and RFC 3980.
pub fn iscsi_name(name: &str) -> Result<(), &'static str> {
    let identifier = |rest: &str, length: usize| {
        rest.get(1..).is_some_and(|id| id.len() == length && id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    };
    let valid = match name.split_at_checked(3) {
        Some(("iqn", rest)) => is_dated_name(rest),
        Some(("eui", rest)) => identifier(rest, 16),
        Some(("naa", rest)) => identifier(rest, 32),
        _ => false,
    };
    if valid { Ok(()) } else { Err("must look like iqn.2001-04.com.example:name, eui.<16 digits> or naa.<32 digits>") }
}

fn is_dated_name(text: &str) -> bool {
    let Some((date, rest)) = text.split_at_checked(".2001-04.".len()) else { return false };
    let Some((authority, unique)) = rest.split_once(':') else { return false };
    date.bytes().zip(b".0000-00.").all(|(byte, form)| if *form == b'0' { byte.is_ascii_digit() } else { byte == *form })
        && !authority.is_empty()
        && authority.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.')
        && !unique.is_empty()
        && !unique.contains(|c: char| c.is_ascii_whitespace() || ",;*&$|".contains(c))
}
