//! What may change in the template of a suspended Job, so that a queueing system can fit it to the nodes.

use kelson_meta::FieldErrors;
use kelson_table::{Gate, Profile};
use kelson_types::Json;
use kelson_types::batch::v1::Job;
use kelson_types::core::v1::{PodSpec, PodTemplateSpec};

use super::job_status::has_condition;
use crate::workload::{TEMPLATE, changed_fields, copy_node_affinity};

pub(super) fn validate_change(template: &PodTemplateSpec, old: &Job, profile: Profile, errors: &mut FieldErrors) {
    if *template == old.spec.template {
        return;
    }
    let (suspended, status) = (old.spec.suspend == Some(true), &old.status);
    let never_ran = suspended && status.start_time.is_none();
    let at_rest = status.active == 0 && (never_ran || (suspended && has_condition(status, "Suspended")));
    let can_steer = if profile.is_on(Gate::MutableSchedulingDirectivesForSuspendedJobs) { at_rest } else { never_ran };
    let can_resize = at_rest && profile.is_on(Gate::MutablePodResourcesForSuspendedJobs);

    let mut permitted = old.spec.template.clone();
    if can_steer {
        copy_placement(&mut permitted, template);
    }
    if can_resize {
        copy_resources(&mut permitted.spec, &template.spec);
    }
    if can_resize && permitted.spec != template.spec {
        let changed = changed_fields(&permitted.spec.to_value(), &template.spec.to_value());
        errors.immutable(&TEMPLATE.child("spec"), changed);
    } else if permitted != *template {
        errors.immutable(&TEMPLATE, changed_fields(&permitted.to_value(), &template.to_value()));
    }
}

fn copy_placement(template: &mut PodTemplateSpec, source: &PodTemplateSpec) {
    copy_node_affinity(&mut template.spec, &source.spec);
    template.spec.node_selector.clone_from(&source.spec.node_selector);
    template.spec.tolerations.clone_from(&source.spec.tolerations);
    template.spec.scheduling_gates.clone_from(&source.spec.scheduling_gates);
    template.metadata.labels.clone_from(&source.metadata.labels);
    template.metadata.annotations.clone_from(&source.metadata.annotations);
}

fn copy_resources(spec: &mut PodSpec, source: &PodSpec) {
    let regular = spec.containers.iter_mut().zip(&source.containers);
    for (container, source) in regular.chain(spec.init_containers.iter_mut().zip(&source.init_containers)) {
        container.resources.clone_from(&source.resources);
    }
}
