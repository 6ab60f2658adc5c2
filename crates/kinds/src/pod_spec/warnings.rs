//! What is accepted in a pod spec, but probably not meant.

use std::collections::BTreeMap;
use std::fmt::Display;

use kelson_meta::{FieldPath, names, net};
use kelson_types::core::v1::{
    Affinity, Container, KeyToPath, NodeSelectorTerm, PodSpec, PodTemplateSpec, Volume, VolumeSource,
};
use kelson_types::meta::v1::ObjectMeta;

use super::annotations::{APP_ARMOR_ANNOTATION_PREFIX, SECCOMP_ANNOTATION_PREFIX, SECCOMP_POD_ANNOTATION};
use super::projections::projected_files;
use super::{Holder, all_containers, source_fields};
use crate::checks::Seen;
use crate::common::node_label_successor;

/// Enough to act on, and few enough to fit in response headers.
const MAX_WARNINGS: usize = 100;

/// Annotations that do nothing any more, and the fields that took their place.
const OLD_ANNOTATIONS: &[(&str, &str)] = &[
    ("scheduler.alpha.kubernetes.io/critical-pod", "priorityClassName"),
    ("security.alpha.kubernetes.io/sysctls", "securityContext.sysctls"),
    ("security.alpha.kubernetes.io/unsafe-sysctls", "securityContext.sysctls"),
];
const REMOVED_VOLUME_SOURCES: &[&str] =
    &["cephfs", "flocker", "gitRepo", "glusterfs", "photonPersistentDisk", "quobyte", "rbd", "scaleIO", "storageos"];

pub(crate) fn template_warnings(template: &PodTemplateSpec, path: &FieldPath) -> Vec<String> {
    Warnings::about(&template.metadata, &template.spec, Holder::Template, path)
}

pub(crate) fn pod_warnings(metadata: &ObjectMeta, spec: &PodSpec) -> Vec<String> {
    Warnings::about(metadata, spec, Holder::Pod, &FieldPath::ROOT)
}

struct Warnings(Vec<String>);

impl Warnings {
    fn about(metadata: &ObjectMeta, spec: &PodSpec, holder: Holder, root: &FieldPath) -> Vec<String> {
        let mut warnings = Self(Vec::new());
        let path = root.child("spec");
        if !metadata.annotations.is_empty() {
            warnings.annotations(&metadata.annotations, spec, holder, &root.child("metadata").child("annotations"));
        }
        warnings.placement(spec, &path);
        warnings.addresses(spec, &path);
        warnings.ports(spec, &path);
        for (volume, path) in path.child("volumes").items(&spec.volumes) {
            warnings.volume(volume, &path);
        }
        for (list, i, container) in all_containers(spec) {
            warnings.container(&container, &path.child(list.field()).index(i));
        }
        let mut secrets = Seen::new();
        for (secret, path) in path.child("imagePullSecrets").items(&spec.image_pull_secrets) {
            if secret.name.is_empty() || !secrets.insert(&secret.name) {
                warnings.add(&path.child("name"), format_args!("the name {:?} is empty or repeated", secret.name));
            }
        }
        if spec.termination_grace_period_seconds.is_some_and(|seconds| seconds < 0) {
            warnings.add(&path.child("terminationGracePeriodSeconds"), "a negative period counts as 1 second");
        }
        warnings.0
    }

    fn add(&mut self, path: &FieldPath, text: impl Display) {
        if self.0.len() < MAX_WARNINGS {
            self.0.push(format!("{path}: {text}"));
        }
    }

    fn annotations(&mut self, all: &BTreeMap<String, String>, spec: &PodSpec, holder: Holder, path: &FieldPath) {
        let mut replaced = |key: &str, field: &str| {
            if all.contains_key(key) {
                self.add(&path.key(key), format_args!("deprecated; set the field {field} instead"));
            }
        };
        OLD_ANNOTATIONS.iter().for_each(|(key, field)| replaced(key, field));
        let pod = spec.security_context.as_deref();
        if pod.is_none_or(|pod| pod.seccomp_profile.is_none()) {
            replaced(SECCOMP_POD_ANNOTATION, "securityContext.seccompProfile");
        }
        for (_, _, container) in all_containers(spec) {
            let own = container.security_context.as_deref();
            if own.is_none_or(|own| own.seccomp_profile.is_none()) {
                replaced(&format!("{SECCOMP_ANNOTATION_PREFIX}{}", container.name), "securityContext.seccompProfile");
            }
            let has_field = own.is_some_and(|own| own.app_armor_profile.is_some());
            let is_deciding = match holder {
                // An annotation that makes a difference has been copied to the container's field by now.
                Holder::Pod => has_field,
                Holder::Template => !has_field && pod.is_none_or(|pod| pod.app_armor_profile.is_none()),
            };
            if is_deciding {
                replaced(
                    &format!("{APP_ARMOR_ANNOTATION_PREFIX}{}", container.name),
                    "securityContext.appArmorProfile",
                );
            }
        }
    }

    fn node_label(&mut self, key: &str, path: &FieldPath) {
        if let Some(successor) = node_label_successor(key) {
            self.add(path, format_args!("the node label {key} is deprecated; use {successor}"));
        }
    }

    fn placement(&mut self, spec: &PodSpec, path: &FieldPath) {
        spec.node_selector.keys().for_each(|key| self.node_label(key, &path.child("nodeSelector").key(key)));
        for (constraint, path) in path.child("topologySpreadConstraints").items(&spec.topology_spread_constraints) {
            self.node_label(&constraint.topology_key, &path.child("topologyKey"));
            if constraint.label_selector.is_none() {
                self.add(&path.child("labelSelector"), "without a selector, no pod is counted");
            }
        }
        if let Some(affinity) = &spec.affinity {
            self.affinity(affinity, &path.child("affinity"));
        }
    }

    fn affinity(&mut self, affinity: &Affinity, path: &FieldPath) {
        if let Some(nodes) = &affinity.node_affinity {
            let required = nodes.required_during_scheduling_ignored_during_execution.iter();
            let preferred = nodes.preferred_during_scheduling_ignored_during_execution.iter();
            let terms = required.flat_map(|it| &it.node_selector_terms).chain(preferred.map(|it| &it.preference));
            terms.for_each(|term| self.node_term(term, &path.child("nodeAffinity")));
        }
        if super::pod_affinity_terms(affinity).any(|term| term.label_selector.is_none()) {
            self.add(path, "a pod affinity term without a labelSelector matches no pod");
        }
    }

    fn node_term(&mut self, term: &NodeSelectorTerm, path: &FieldPath) {
        for requirement in &term.match_expressions {
            self.node_label(&requirement.key, path);
            for value in requirement.values.iter().filter(|value| names::label_value(value).is_err()) {
                self.add(path, format_args!("no label can have the value {value:?}"));
            }
        }
    }

    fn addresses(&mut self, spec: &PodSpec, path: &FieldPath) {
        let mut seen = Seen::new();
        for (alias, path) in path.child("hostAliases").items(&spec.host_aliases) {
            if !seen.insert(&alias.ip) {
                self.add(&path.child("ip"), format_args!("{} has an alias already", alias.ip));
            }
            net::ip_warning(&alias.ip).into_iter().for_each(|text| self.add(&path.child("ip"), text));
        }
        for server in spec.dns_config.iter().flat_map(|config| &config.nameservers) {
            net::ip_warning(server).into_iter().for_each(|text| self.add(&path.child("dnsConfig.nameservers"), text));
        }
    }

    fn ports(&mut self, spec: &PodSpec, spec_path: &FieldPath) {
        let (mut numbers, mut unexposed, mut mappings, mut names) =
            (Seen::new(), Seen::new(), Seen::new(), Seen::new());
        for (field, containers) in [("initContainers", &spec.init_containers), ("containers", &spec.containers)] {
            let list_path = spec_path.child(field);
            for (i, container) in containers.iter().enumerate() {
                let path = list_path.index(i);
                let path = path.child("ports");
                for (j, port) in container.ports.iter().enumerate() {
                    let path = path.index(j);
                    let number = (port.container_port, &port.protocol);
                    let known = !numbers.insert(number);
                    let same_mapping = !mappings.insert((number, port.host_port, &port.host_ip));
                    if same_mapping || (known && (port.host_port == 0 || unexposed.contains(&number))) {
                        self.add(&path, format_args!("{}/{} is declared more than once", number.0, number.1));
                    }
                    if port.host_port == 0 {
                        unexposed.insert(number);
                    }
                    if port.host_port == 0 && !port.host_ip.is_empty() {
                        self.add(&path, "hostIP does nothing without hostPort");
                    }
                    if !port.name.is_empty() && !names.insert(&port.name) {
                        self.add(&path, format_args!("an earlier port is named {:?} too, and wins", port.name));
                    }
                }
            }
        }
    }

    fn container(&mut self, container: &Container, path: &FieldPath) {
        let resources = &container.resources;
        for (field, list) in [("resources.limits", &resources.limits), ("resources.requests", &resources.requests)] {
            for name in ["memory", "ephemeral-storage"] {
                if let Some(amount) = list.get(name).filter(|amount| !amount.is_integer()) {
                    self.add(&path.child(field).key(name), format_args!("{amount} is not a whole number of bytes"));
                }
            }
        }
        let mut seen = Seen::new();
        for (variable, path) in path.child("env").items(&container.env) {
            if !seen.insert(&variable.name) {
                // Building on the earlier value, as in PATH=$(PATH):/more, is deliberate.
                let earlier = format!("$({})", variable.name);
                if variable.value == earlier || !variable.value.contains(&earlier) {
                    self.add(&path, format_args!("hides previous definition of {:?}", variable.name));
                }
            }
        }
    }

    fn volume(&mut self, volume: &Volume, path: &FieldPath) {
        let source = &volume.volume_source;
        for field in source_fields(source).filter(|field| REMOVED_VOLUME_SOURCES.contains(field)) {
            self.add(&path.child(field), "deprecated; current kubelets cannot mount this kind of volume");
        }
        let claim = source.ephemeral.as_ref().and_then(|ephemeral| ephemeral.volume_claim_template.as_ref());
        let size = claim.and_then(|claim| claim.spec.resources.requests.get("storage"));
        if let Some(size) = size.filter(|size| !size.is_integer()) {
            self.add(&path.child("ephemeral"), format_args!("{size} is not a whole number of bytes"));
        }
        for projection in source.projected.iter().flat_map(|projected| &projected.sources) {
            if *projection == Default::default() {
                self.add(&path.child("projected.sources"), "an entry has no source");
            }
        }
        let mut files = Seen::new();
        let mut directories = Seen::new();
        for file in written_files(source).map(|file| file.trim_end_matches('/')).filter(|file| !file.is_empty()) {
            let parents = file.match_indices('/').filter_map(|(end, _)| file.get(..end)).take(32);
            let overlaps = directories.contains(&file) || parents.clone().any(|parent| files.contains(&parent));
            if !files.insert(file) || overlaps {
                self.add(path, format_args!("the path {file:?} overlaps another in this volume"));
            }
            parents.for_each(|parent| _ = directories.insert(parent));
        }
    }
}

/// The files that the kubelet writes into a volume, as far as the spec lists them.
fn written_files(source: &VolumeSource) -> impl Iterator<Item = &str> {
    let projections = source.projected.iter().flat_map(|projected| &projected.sources);
    let secrets = source.secret.iter().map(|it| &it.items);
    let config_maps = source.config_map.iter().map(|it| &it.items);
    let keys = secrets.chain(config_maps).flatten().map(|KeyToPath { path, .. }| path);
    let facts = source.downward_api.iter().flat_map(|it| &it.items).map(|it| &it.path);
    let tokens = projections.clone().flat_map(|it| &it.service_account_token).map(|it| &it.path);
    keys.chain(facts).chain(projections.flat_map(projected_files)).chain(tokens).map(String::as_str)
}
