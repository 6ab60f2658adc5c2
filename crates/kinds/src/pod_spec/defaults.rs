//! What is filled in, in pods and templates alike.

use kelson_meta::Quantity;
use kelson_table::{Gate, Profile};
use kelson_types::core::v1::{
    AzureDiskVolumeSource, Container, DownwardAPIVolumeFile, HTTPGetAction, ObjectFieldSelector, PodSpec, Probe,
    VolumeSource,
};

use super::{ResourceList, edit_containers, volumes};
use crate::checks::default_text;
use crate::common::default_claim_spec;

const DEFAULT_FILE_MODE: i32 = 0o644;

pub(crate) fn default_pod_spec(spec: &mut PodSpec, profile: Profile) {
    default_text(&mut spec.dns_policy, "ClusterFirst");
    default_text(&mut spec.restart_policy, "Always");
    default_text(&mut spec.scheduler_name, "default-scheduler");
    spec.security_context.get_or_insert_default();
    spec.termination_grace_period_seconds.get_or_insert(30);
    // `serviceAccount` is the old name of the same field.
    default_text(&mut spec.service_account_name, &spec.service_account);
    spec.service_account.clone_from(&spec.service_account_name);

    edit_containers(spec, |_, container| default_container(container));
    spec.volumes.iter_mut().for_each(|volume| default_volume(&mut volume.volume_source, profile));
    round_up(&mut spec.overhead);
    if let Some(resources) = &mut spec.resources {
        round_up(&mut resources.limits);
        round_up(&mut resources.requests);
    }
}

/// Amounts of resources are kept to a thousandth.
pub fn round_up(resources: &mut ResourceList) {
    resources.values_mut().for_each(Quantity::round_up_to_milli);
}

fn default_container(container: &mut Container) {
    default_text(&mut container.image_pull_policy, pull_policy(&container.image));
    default_text(&mut container.termination_message_path, "/dev/termination-log");
    default_text(&mut container.termination_message_policy, "File");
    round_up(&mut container.resources.limits);
    round_up(&mut container.resources.requests);
    container.ports.iter_mut().for_each(|port| default_text(&mut port.protocol, "TCP"));
    for source in container.env.iter_mut().filter_map(|variable| variable.value_from.as_mut()) {
        default_field_ref(&mut source.field_ref);
        if let Some(file) = &mut source.file_key_ref {
            file.optional.get_or_insert(false);
        }
    }
    let probes = [&mut container.liveness_probe, &mut container.readiness_probe, &mut container.startup_probe];
    probes.into_iter().flatten().for_each(|probe| default_probe(probe));
    if let Some(lifecycle) = container.lifecycle.as_deref_mut() {
        for hook in [&mut lifecycle.post_start, &mut lifecycle.pre_stop].into_iter().flatten() {
            default_http_get(&mut hook.http_get);
        }
    }
}

/// An image that follows `latest`, by name or by having neither tag nor digest, is pulled every time.
/// A reference that does not parse has no tag at all.
fn pull_policy(image: &str) -> &'static str {
    let (named, digest) = image.split_once('@').map_or((image, None), |(named, digest)| (named, Some(digest)));
    let (name, tag) = match named.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (named, None),
    };
    let follows_latest = tag.map_or(digest.is_none(), |tag| tag == "latest");
    if follows_latest && is_image_name(name) && digest.is_none_or(is_digest) { "Always" } else { "IfNotPresent" }
}

fn is_image_name(name: &str) -> bool {
    let is_host = |first: &str| first.contains(['.', ':']) || first.contains(|c: char| c.is_ascii_uppercase());
    let (host, repository) = name.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or(("", name));
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-');
    let is_component =
        |part: &str| part.starts_with(plain) && part.ends_with(plain) && part.split(plain).all(is_separator);
    let is_image_id = name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.len() <= 255
        && !is_image_id
        && host.chars().all(|c| c.is_ascii_alphanumeric() || ".:-[]".contains(c))
        && repository.split('/').all(is_component)
}

fn is_digest(digest: &str) -> bool {
    let Some((algorithm, hash)) = digest.split_once(':') else { return false };
    matches!((algorithm, hash.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
        && hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn default_probe(probe: &mut Probe) {
    let numbers = [
        (&mut probe.timeout_seconds, 1),
        (&mut probe.period_seconds, 10),
        (&mut probe.success_threshold, 1),
        (&mut probe.failure_threshold, 3),
    ];
    for (field, default) in numbers.into_iter().filter(|(field, _)| **field == 0) {
        *field = default;
    }
    default_http_get(&mut probe.probe_handler.http_get);
    if let Some(grpc) = &mut probe.probe_handler.grpc {
        grpc.service.get_or_insert_default();
    }
}

fn default_http_get(action: &mut Option<Box<HTTPGetAction>>) {
    if let Some(action) = action {
        default_text(&mut action.path, "/");
        default_text(&mut action.scheme, "HTTP");
    }
}

fn default_field_ref(selector: &mut Option<Box<ObjectFieldSelector>>) {
    if let Some(selector) = selector {
        default_text(&mut selector.api_version, "v1");
    }
}

fn default_files(files: &mut [DownwardAPIVolumeFile]) {
    files.iter_mut().for_each(|file| default_field_ref(&mut file.field_ref));
}

fn default_volume(source: &mut VolumeSource, profile: Profile) {
    if !volumes::source_members(source).iter().any(|(_, set)| *set) {
        source.empty_dir = Some(Box::default());
    }
    if let Some(host_path) = &mut source.host_path {
        host_path.r#type.get_or_insert_default();
    }
    if let Some(secret) = &mut source.secret {
        secret.default_mode.get_or_insert(DEFAULT_FILE_MODE);
    }
    if let Some(config_map) = &mut source.config_map {
        config_map.default_mode.get_or_insert(DEFAULT_FILE_MODE);
    }
    if let Some(downward) = &mut source.downward_api {
        downward.default_mode.get_or_insert(DEFAULT_FILE_MODE);
        default_files(&mut downward.items);
    }
    if let Some(projected) = &mut source.projected {
        projected.default_mode.get_or_insert(DEFAULT_FILE_MODE);
        for projection in &mut projected.sources {
            if let Some(downward) = &mut projection.downward_api {
                default_files(&mut downward.items);
            }
            if let Some(token) = &mut projection.service_account_token {
                token.expiration_seconds.get_or_insert(3600);
            }
        }
    }
    if let Some(template) = source.ephemeral.as_mut().and_then(|ephemeral| ephemeral.volume_claim_template.as_mut()) {
        default_claim_spec(&mut template.spec);
    }
    if let Some(image) = source.image.as_mut().filter(|_| profile.is_on(Gate::ImageVolume)) {
        let policy = pull_policy(&image.reference);
        default_text(&mut image.pull_policy, policy);
    }
    if let Some(iscsi) = &mut source.iscsi {
        default_text(&mut iscsi.iscsi_interface, "default");
    }
    if let Some(rbd) = &mut source.rbd {
        default_text(&mut rbd.pool, "rbd");
        default_text(&mut rbd.user, "admin");
        default_text(&mut rbd.keyring, "/etc/ceph/keyring");
    }
    if let Some(scale_io) = &mut source.scale_io {
        default_text(&mut scale_io.storage_mode, "ThinProvisioned");
        default_text(&mut scale_io.fs_type, "xfs");
    }
    if let Some(disk) = &mut source.azure_disk {
        default_azure_disk(disk);
    }
}

pub fn default_azure_disk(disk: &mut AzureDiskVolumeSource) {
    disk.caching_mode.get_or_insert_with(|| "ReadWrite".into());
    disk.kind.get_or_insert_with(|| "Shared".into());
    disk.fs_type.get_or_insert_with(|| "ext4".into());
    disk.read_only.get_or_insert(false);
}

#[cfg(test)]
mod tests {
    use super::pull_policy;

    #[test]
    fn only_an_image_that_follows_latest_is_always_pulled() {
        let digest = format!("sha256:{}", "0".repeat(64));
        for image in ["app", "app:latest", "example.com:5000/a/b_c", &format!("app:latest@{digest}")] {
            assert_eq!(pull_policy(image), "Always", "{image}");
        }
        for image in ["", "app:1", "example.com:5000/app:1", "App", "<image>", "$(IMAGE)", &format!("app@{digest}")] {
            assert_eq!(pull_policy(image), "IfNotPresent", "{image}");
        }
    }
}
