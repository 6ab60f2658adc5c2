//! Where a pod may run: tolerations, spread, gates and priority. Affinity has a file of its own.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Gate, Profile};
use kelson_types::core::v1::{PodSpec, Toleration, TopologySpreadConstraint};
use kelson_types::meta::v1::LabelSelector;

use super::affinity::{validate_affinity, validate_label_keys};
use crate::checks::{Checks, Seen};
use crate::common::{validate_label_selector, validate_labels};

pub(super) fn validate_scheduling(spec: &PodSpec, profile: Profile, path: &FieldPath, errors: &mut FieldErrors) {
    validate_labels(&spec.node_selector, &path.child("nodeSelector"), errors);
    errors.empty_or_matching(&path.child("nodeName"), &spec.node_name, names::dns_subdomain);
    errors.empty_or_matching(&path.child("priorityClassName"), &spec.priority_class_name, names::dns_subdomain);
    let preemption = &spec.preemption_policy;
    errors.required_one_of(&path.child("preemptionPolicy"), preemption, &["PreemptLowerPriority", "Never"]);
    validate_tolerations(&spec.tolerations, &path.child("tolerations"), errors);
    validate_spread(&spec.topology_spread_constraints, profile, &path.child("topologySpreadConstraints"), errors);
    if let Some(affinity) = &spec.affinity {
        validate_affinity(affinity, &path.child("affinity"), errors);
    }
    let path = path.child("schedulingGates");
    let mut seen = Seen::new();
    for (i, gate) in spec.scheduling_gates.iter().enumerate() {
        errors.matching(&path.index(i), &gate.name, names::qualified_name);
        if !seen.insert(&gate.name) {
            errors.duplicate(&path.index(i), gate.name.as_str());
        }
    }
}

pub fn validate_tolerations(tolerations: &[Toleration], path: &FieldPath, errors: &mut FieldErrors) {
    for (i, toleration) in tolerations.iter().enumerate() {
        let path = path.index(i);
        let Toleration { key, operator, value, effect, toleration_seconds } = toleration;
        errors.empty_or_matching(&path.child("key"), key, names::qualified_name);

        let operator_path = path.child("operator");
        if key.is_empty() && operator != "Exists" {
            errors.invalid(&operator_path, operator.as_str(), "must be Exists when there is no key");
        }
        match operator.as_str() {
            "" | "Equal" => drop(errors.matching(&operator_path, value, names::label_value)),
            "Exists" if value.is_empty() => {}
            "Exists" => errors.invalid(&operator_path, "Exists", "takes no value"),
            other => errors.not_supported(&operator_path, other, &["Equal", "Exists"]),
        }

        if !effect.is_empty() {
            errors.one_of(&path.child("effect"), effect, &["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        }
        if toleration_seconds.is_some() && effect != "NoExecute" {
            errors.invalid(&path.child("effect"), effect.as_str(), "must be NoExecute when tolerationSeconds is set");
        }
    }
}

fn validate_spread(
    constraints: &[TopologySpreadConstraint],
    profile: Profile,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    // From the end, because Kubernetes reports a repeat on its earlier occurrence.
    let mut later = Seen::new();
    for (i, constraint) in constraints.iter().enumerate().rev() {
        let path = path.index(i);
        let (key, action) = (&constraint.topology_key, &constraint.when_unsatisfiable);
        errors.at_least(&path.child("maxSkew"), constraint.max_skew, 1);
        errors.non_empty(&path.child("topologyKey"), key);
        errors.one_of(&path.child("whenUnsatisfiable"), action, &["DoNotSchedule", "ScheduleAnyway"]);
        if !later.insert((key, action)) {
            errors.duplicate(&path.child("{topologyKey, whenUnsatisfiable}"), format!("{{{key}, {action}}}"));
        }
        errors.at_least(&path.child("minDomains"), constraint.min_domains, 1);
        if let Some(domains) = constraint.min_domains.filter(|_| action != "DoNotSchedule") {
            errors.invalid(&path.child("minDomains"), domains, "needs whenUnsatisfiable to be DoNotSchedule");
        }
        errors.one_of(&path.child("nodeAffinityPolicy"), &constraint.node_affinity_policy, &["Honor", "Ignore"]);
        errors.one_of(&path.child("nodeTaintsPolicy"), &constraint.node_taints_policy, &["Honor", "Ignore"]);
        let selector = constraint.label_selector.as_deref();
        if profile.is_on(Gate::MatchLabelKeysInPodTopologySpreadSelectorMerge) {
            validate_label_keys(&constraint.match_label_keys, &[], selector, &path, errors);
        } else {
            validate_unmerged_keys(&constraint.match_label_keys, selector, &path.child("matchLabelKeys"), errors);
        }
        if let Some(selector) = selector {
            validate_label_selector(selector, &path.child("labelSelector"), errors);
        }
    }
}

/// For keys that the scheduler adds to the selector, which then must not name them itself.
fn validate_unmerged_keys(
    keys: &[String],
    selector: Option<&LabelSelector>,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    if keys.is_empty() {
        return;
    }
    if selector.is_none() {
        errors.forbidden(path, "needs a labelSelector to add to");
    }
    let expressions = selector.iter().flat_map(|it| &it.match_expressions).map(|it| &it.key);
    let selected: Seen<&String> = selector.iter().flat_map(|it| it.match_labels.keys()).chain(expressions).collect();
    for (key, path) in path.items(keys) {
        errors.matching(&path, key, names::qualified_name);
        if selected.contains(&key) {
            errors.invalid(&path, key, "may not be in both matchLabelKeys and labelSelector");
        }
    }
}
