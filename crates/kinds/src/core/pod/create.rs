//! What a pod gets, and a template does not.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_table::{Gate, Profile};
use kelson_types::core::v1::{Container, Pod, PodAffinityTerm, PodCondition, PodSpec, PodStatus};
use kelson_types::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::{SPEC, resources};
use crate::pod_spec::{self, APP_ARMOR_ANNOTATION_PREFIX};

pub(super) fn default_spec(spec: &mut PodSpec, profile: Profile) {
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        resources::fill_missing(&mut container.resources.requests, &container.resources.limits, |_| true);
        for port in container.ports.iter_mut().filter(|port| spec.host_network && port.host_port == 0) {
            port.host_port = port.container_port;
        }
    }
    resources::complete_as_sent(spec, profile);
    spec.enable_service_links.get_or_insert(true);
    if let Some(seconds) = spec.termination_grace_period_seconds.as_mut().filter(|seconds| **seconds < 0) {
        *seconds = 1;
    }
    pod_spec::default_pod_spec(spec, profile);
    if profile.is_on(Gate::H2CContainerProbe) {
        pod_spec::edit_containers(spec, |_, container| default_http_protocols(container));
    }
}

fn default_http_protocols(container: &mut Container) {
    let probes = [&mut container.liveness_probe, &mut container.readiness_probe, &mut container.startup_probe];
    let of_probes = probes.into_iter().flatten().map(|probe| &mut probe.probe_handler.http_get);
    let hooks = container.lifecycle.iter_mut().flat_map(|it| [&mut it.post_start, &mut it.pre_stop]).flatten();
    for action in of_probes.chain(hooks.map(|hook| &mut hook.http_get)).flatten() {
        action.protocol.get_or_insert_with(|| "HTTP1".into());
    }
}

pub(super) fn prepare(pod: &mut Pod, profile: Profile, now: Timestamp) {
    let Pod { metadata, spec, status } = pod;
    resources::complete_after_admission(spec, profile);
    let qos_class = pod_spec::qos_class(spec, profile).into();
    *status = PodStatus { phase: "Pending".into(), qos_class, ..Default::default() };
    if !spec.scheduling_gates.is_empty() {
        status.conditions.push(PodCondition {
            r#type: "PodScheduled".into(),
            status: "False".into(),
            reason: "SchedulingGated".into(),
            message: "Scheduling is blocked due to non-empty scheduling gates".into(),
            last_transition_time: now.into(),
            ..Default::default()
        });
    }
    merge_label_keys(spec, &metadata.labels, profile);
    if !metadata.annotations.is_empty() && !pod_spec::is_windows(spec) {
        copy_app_armor_annotations(spec, &metadata.annotations);
    }
}

/// Turns `matchLabelKeys` and `mismatchLabelKeys` into requirements on the values that this pod has.
fn merge_label_keys(spec: &mut PodSpec, labels: &BTreeMap<String, String>, profile: Profile) {
    let merge = |selector: &mut Option<Box<LabelSelector>>, keys: &[String], operator: &str| {
        let Some(selector) = selector else { return };
        selector.match_expressions.extend(keys.iter().filter_map(|key| {
            let values = vec![labels.get(key)?.clone()];
            Some(LabelSelectorRequirement { key: key.clone(), operator: operator.into(), values })
        }));
    };
    if profile.is_on(Gate::MatchLabelKeysInPodTopologySpreadSelectorMerge) {
        for constraint in &mut spec.topology_spread_constraints {
            merge(&mut constraint.label_selector, &constraint.match_label_keys, "In");
        }
    }
    let Some(affinity) = spec.affinity.as_deref_mut() else { return };
    let attracting = affinity.pod_affinity.as_deref_mut().map(|it| {
        let required = &mut it.required_during_scheduling_ignored_during_execution;
        (required, &mut it.preferred_during_scheduling_ignored_during_execution)
    });
    let repelling = affinity.pod_anti_affinity.as_deref_mut().map(|it| {
        let required = &mut it.required_during_scheduling_ignored_during_execution;
        (required, &mut it.preferred_during_scheduling_ignored_during_execution)
    });
    for (required, preferred) in attracting.into_iter().chain(repelling) {
        for term in required.iter_mut().chain(preferred.iter_mut().map(|it| &mut it.pod_affinity_term)) {
            let PodAffinityTerm { label_selector, match_label_keys, mismatch_label_keys, .. } = term;
            merge(label_selector, match_label_keys, "In");
            merge(label_selector, mismatch_label_keys, "NotIn");
        }
    }
}

fn copy_app_armor_annotations(spec: &mut PodSpec, annotations: &BTreeMap<String, String>) {
    let inherited = spec.security_context.as_ref().and_then(|context| context.app_armor_profile.clone());
    pod_spec::edit_containers(spec, |_, container| {
        let annotation = annotations.get(&format!("{APP_ARMOR_ANNOTATION_PREFIX}{}", container.name));
        let profile = annotation.and_then(|value| pod_spec::app_armor_profile_of(value));
        if let Some(profile) = profile.filter(|profile| Some(profile) != inherited.as_deref()) {
            container.security_context.get_or_insert_default().app_armor_profile.get_or_insert(Box::new(profile));
        }
    });
}

pub(super) fn validate(pod: &Pod, errors: &mut FieldErrors) {
    let spec = &pod.spec;
    if !spec.ephemeral_containers.is_empty() {
        let why = "cannot be set on create; add them through the ephemeralcontainers subresource";
        errors.forbidden(&SPEC.child("ephemeralContainers"), why);
    }
    if !spec.node_name.is_empty() && !spec.scheduling_gates.is_empty() {
        errors.forbidden(&SPEC.child("nodeName"), "cannot be set while the pod has schedulingGates");
    }
    pod_spec::validate_annotations_agree(&pod.metadata.annotations, spec, &SPEC, errors);
}
