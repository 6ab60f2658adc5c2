//! The few things that may change in a pod's spec.

use std::collections::BTreeMap;

use kelson_meta::FieldErrors;
use kelson_types::Json;
use kelson_types::core::v1::{NodeSelectorTerm, Pod, PodSpec, Toleration};

use super::{ANNOTATIONS, SPEC};
use crate::checks::Seen;
use crate::pod_spec::{APP_ARMOR_ANNOTATION_PREFIX, MIRROR_ANNOTATION};
use crate::workload::changed_fields;

/// The kubelet acts on these once, when the pod starts.
pub(super) fn validate_fixed_annotations(pod: &Pod, old: &Pod, errors: &mut FieldErrors) {
    let (new, old) = (&pod.metadata.annotations, &old.metadata.annotations);
    let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
    for key in keys.filter(|key| *key == MIRROR_ANNOTATION || key.starts_with(APP_ARMOR_ANNOTATION_PREFIX)) {
        if new.get(key) != old.get(key) {
            errors.forbidden(&ANNOTATIONS.key(key), "may not be added, changed or removed once the pod exists");
        }
    }
}

pub(super) fn validate_spec_change(spec: &PodSpec, old: &PodSpec, errors: &mut FieldErrors) {
    let lists = [
        ("containers", &spec.containers, &old.containers),
        ("initContainers", &spec.init_containers, &old.init_containers),
    ];
    if let Some((field, ..)) = lists.iter().find(|(_, new, old)| new.len() != old.len()) {
        return errors.forbidden(&SPEC.child(field), "pod updates may not add or remove containers");
    }
    if let Some(before) = old.active_deadline_seconds
        && spec.active_deadline_seconds.is_none_or(|after| after > before)
    {
        let why = format_args!("was {before}, and can only be lowered");
        errors.invalid(&SPEC.child("activeDeadlineSeconds"), spec.active_deadline_seconds, why);
    }
    validate_tolerations_kept(&spec.tolerations, &old.tolerations, errors);
    let gates: Seen<&String> = old.scheduling_gates.iter().map(|gate| &gate.name).collect();
    for (gate, path) in SPEC.child("schedulingGates").items(&spec.scheduling_gates) {
        if !gates.contains(&&gate.name) {
            errors.forbidden(&path.child("name"), "scheduling gates can only be removed");
        }
    }

    // The old spec with every permitted change made to it must be the new one.
    let mut permitted = old.clone();
    let containers = permitted.containers.iter_mut().chain(&mut permitted.init_containers);
    for (container, new) in containers.zip(spec.containers.iter().chain(&spec.init_containers)) {
        container.image.clone_from(&new.image);
    }
    permitted.active_deadline_seconds = spec.active_deadline_seconds;
    permitted.tolerations.clone_from(&spec.tolerations);
    permitted.scheduling_gates.clone_from(&spec.scheduling_gates);
    if !old.scheduling_gates.is_empty() {
        validate_placement_narrowed(spec, old, errors);
        permitted.node_selector.clone_from(&spec.node_selector);
        crate::workload::copy_node_affinity(&mut permitted, spec);
    }
    if permitted != *spec {
        let changed = changed_fields(&permitted.to_value(), &spec.to_value());
        let why = format_args!(
            "pod updates may not change fields other than images, activeDeadlineSeconds, added tolerations and \
             removed scheduling gates; this one changes {changed}"
        );
        errors.forbidden(&SPEC, why);
    }
}

fn validate_tolerations_kept(new: &[Toleration], old: &[Toleration], errors: &mut FieldErrors) {
    fn identity(toleration: &Toleration) -> [&str; 4] {
        [&toleration.key, &toleration.operator, &toleration.value, &toleration.effect]
    }
    let kept: Seen<_> = new.iter().map(identity).collect();
    if !old.iter().all(|toleration| kept.contains(&identity(toleration))) {
        errors.forbidden(&SPEC.child("tolerations"), "an existing toleration can change only in tolerationSeconds");
    }
}

/// While a pod is gated, it may be confined to fewer nodes, but not let out to more.
fn validate_placement_narrowed(spec: &PodSpec, old: &PodSpec, errors: &mut FieldErrors) {
    if old.node_selector.iter().any(|(key, value)| spec.node_selector.get(key) != Some(value)) {
        errors.invalid(&SPEC.child("nodeSelector"), &spec.node_selector, "entries can only be added");
    }
    fn required_terms(spec: &PodSpec) -> Option<&[NodeSelectorTerm]> {
        let nodes = spec.affinity.as_ref()?.node_affinity.as_ref()?;
        Some(&nodes.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms)
    }
    let (terms, old_terms) = (required_terms(spec).unwrap_or_default(), required_terms(old).unwrap_or_default());
    let path = SPEC.child("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms");
    if !old_terms.is_empty() && terms.len() != old_terms.len() {
        return errors.invalid(&path, terms.len(), format_args!("must keep its {} terms", old_terms.len()));
    }
    for ((term, path), old) in path.items(terms).zip(old_terms) {
        // An empty term matches no node, so adding to it would widen it.
        let narrowed = term.match_expressions.starts_with(&old.match_expressions)
            && term.match_fields.starts_with(&old.match_fields)
            && (*old != NodeSelectorTerm::default() || term == old);
        if !narrowed {
            errors.invalid(&path, term.to_value(), "requirements can only be appended");
        }
    }
}

pub(super) fn validate_ephemeral_containers(spec: &PodSpec, old: &PodSpec, errors: &mut FieldErrors) {
    let by_name: BTreeMap<_, _> =
        spec.ephemeral_containers.iter().map(|it| (&it.ephemeral_container_common.name, it)).collect();
    for container in &old.ephemeral_containers {
        let name = &container.ephemeral_container_common.name;
        if by_name.get(name) != Some(&container) {
            let why = format_args!("the existing ephemeral container {name:?} may not be changed or removed");
            errors.forbidden(&SPEC.child("ephemeralContainers"), why);
        }
    }
}
