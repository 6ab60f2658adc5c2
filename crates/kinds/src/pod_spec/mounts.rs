//! How a container attaches the pod's volumes.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::core::v1::{Container, VolumeMount};

use super::volumes::Volumes;
use super::{descending_path, no_backsteps};
use crate::checks::{Checks, Seen};

const MOUNT_AND_DEVICE: &str = "may not appear in both volumeMounts and volumeDevices";

pub(super) fn validate_mounts_and_devices(
    container: &Container,
    volumes: &Volumes,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let device_names: Seen<&String> = container.volume_devices.iter().map(|device| &device.name).collect();
    let device_paths: Seen<&String> = container.volume_devices.iter().map(|device| &device.device_path).collect();
    let list_path = path.child("volumeMounts");
    let mut mount_paths = Seen::new();
    for (i, mount) in container.volume_mounts.iter().enumerate() {
        let path = list_path.index(i);
        let (name, mount_path) = (mount.name.as_str(), mount.mount_path.as_str());
        errors.non_empty(&path.child("name"), name);
        if !volumes.usable.contains(&name) {
            errors.not_found(&path.child("name"), name);
        }
        errors.non_empty(&path.child("mountPath"), mount_path);
        if !mount_paths.insert(mount_path) {
            errors.invalid(&path.child("mountPath"), mount_path, "must be unique");
        }
        if device_names.contains(&&mount.name) {
            errors.invalid(&path.child("name"), name, MOUNT_AND_DEVICE);
        }
        if device_paths.contains(&&mount.mount_path) {
            errors.invalid(&path.child("mountPath"), mount_path, MOUNT_AND_DEVICE);
        }
        if !mount.sub_path.is_empty() && !mount.sub_path_expr.is_empty() {
            errors.invalid(&path.child("subPathExpr"), mount.sub_path_expr.as_str(), "may not be set with subPath");
        }
        // Kubernetes reports these without the mount's index.
        validate_mount_options(mount, container, &list_path, errors);
    }
    if !container.volume_devices.is_empty() {
        validate_devices(container, volumes, &mount_paths, &path.child("volumeDevices"), errors);
    }
}

fn validate_mount_options(mount: &VolumeMount, container: &Container, path: &FieldPath, errors: &mut FieldErrors) {
    errors.matching(&path.child("subPath"), &mount.sub_path, descending_path);
    errors.matching(&path.child("subPathExpr"), &mount.sub_path_expr, descending_path);

    let propagation = mount.mount_propagation.as_deref().unwrap_or("None");
    errors.one_of(&path.child("mountPropagation"), propagation, &["Bidirectional", "HostToContainer", "None"]);
    let privileged = container.security_context.as_ref().and_then(|context| context.privileged) == Some(true);
    if propagation == "Bidirectional" && !privileged {
        errors.forbidden(&path.child("mountPropagation"), "only a privileged container can use Bidirectional");
    }

    let path = path.child("recursiveReadOnly");
    let recursive = mount.recursive_read_only.as_deref().unwrap_or("Disabled");
    let asked = errors.one_of(&path, recursive, &["Disabled", "Enabled", "IfPossible"]) && recursive != "Disabled";
    if asked && (!mount.read_only || propagation != "None") {
        errors.forbidden(&path, "needs a mount that is readOnly and has no mountPropagation");
    }
}

fn validate_devices(
    container: &Container,
    volumes: &Volumes,
    mount_paths: &Seen<&str>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let mount_names: Seen<&str> = container.volume_mounts.iter().map(|mount| mount.name.as_str()).collect();
    let (mut names, mut paths) = (Seen::new(), Seen::new());
    for (i, device) in container.volume_devices.iter().enumerate() {
        let path = path.index(i);
        let (field, name) = (path.child("name"), device.name.as_str());
        errors.non_empty(&field, name);
        if !volumes.usable.contains(&name) {
            errors.not_found(&field, name);
        } else if !volumes.claims.contains(&name) {
            errors.invalid(&field, name, "only a persistentVolumeClaim or ephemeral volume can be a block device");
        }
        if !names.insert(name) {
            errors.invalid(&field, name, "must be unique");
        }
        if mount_names.contains(&name) {
            errors.invalid(&field, name, MOUNT_AND_DEVICE);
        }
        let (field, device_path) = (path.child("devicePath"), device.device_path.as_str());
        errors.required_matching(&field, device_path, no_backsteps);
        if !paths.insert(device_path) {
            errors.invalid(&field, device_path, "must be unique");
        }
        if mount_paths.contains(&device_path) {
            errors.invalid(&field, device_path, MOUNT_AND_DEVICE);
        }
    }
}
