//! Which objects a quota applies to.

use kelson_types::core::v1::{PersistentVolumeClaim, Pod, PodAffinityTerm, PodSpec, ResourceQuotaSpec};

use crate::Object;

/// A scope's name, operator and values.
type Scope<'a> = (&'a str, &'a str, &'a [String]);

pub fn scopes_of(quota: &ResourceQuotaSpec) -> impl Iterator<Item = Scope<'_>> {
    let plain = quota.scopes.iter().map(|scope| (scope.as_str(), "Exists", &[][..]));
    let selected = quota.scope_selector.iter().flat_map(|selector| &selector.match_expressions);
    plain.chain(selected.map(|it| (it.scope_name.as_str(), it.operator.as_str(), it.values.as_slice())))
}

/// Whether the object is within all of the quota's scopes.
pub fn in_scope(quota: &ResourceQuotaSpec, object: &dyn Object) -> bool {
    scopes_of(quota).all(|scope| is_within(scope, object))
}

/// Only pods and claims are within any.
pub fn is_within((scope, operator, values): Scope, object: &dyn Object) -> bool {
    let selects = |class: Option<&String>| match operator {
        "In" => class.is_some_and(|class| values.contains(class)),
        "NotIn" => class.is_none_or(|class| !values.contains(class)),
        "Exists" => class.is_some(),
        _ => class.is_none(),
    };
    if let Some(Pod { spec, status, .. }) = object.downcast_ref() {
        return match scope {
            "Terminating" => spec.active_deadline_seconds.is_some(),
            "NotTerminating" => spec.active_deadline_seconds.is_none(),
            "BestEffort" => status.qos_class == "BestEffort",
            "NotBestEffort" => status.qos_class != "BestEffort",
            "PriorityClass" => selects(Some(&spec.priority_class_name).filter(|class| !class.is_empty())),
            "CrossNamespacePodAffinity" => looks_across_namespaces(spec),
            _ => false,
        };
    }
    let claim = object.downcast_ref().filter(|_| scope == "VolumeAttributesClass");
    claim.is_some_and(|claim| match attributes_classes(claim).as_slice() {
        [] => selects(None),
        classes => classes.iter().any(|class| selects(Some(class))),
    })
}

fn looks_across_namespaces(spec: &PodSpec) -> bool {
    let crosses = |term: &PodAffinityTerm| !term.namespaces.is_empty() || term.namespace_selector.is_some();
    spec.affinity.as_deref().is_some_and(|affinity| crate::pod_spec::pod_affinity_terms(affinity).any(crosses))
}

/// A claim counts under the class that it has, the one that it asks for, and the one that it is moving to.
fn attributes_classes(claim: &PersistentVolumeClaim) -> Vec<&String> {
    let moving = claim.status.modify_volume_status.as_ref().map(|it| &it.target_volume_attributes_class_name);
    let (wanted, current) =
        (&claim.spec.volume_attributes_class_name, &claim.status.current_volume_attributes_class_name);
    wanted.iter().chain(current).chain(moving).filter(|class| !class.is_empty()).collect()
}
