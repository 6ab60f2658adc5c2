//! The size that a pod's status shows, which follows its spec once the node has granted a resize.

use kelson_types::core::v1::{PodStatus, ResourceRequirements};

use crate::{
    objects::{Pod, ResourceList, Resources},
    scheduler::{Amounts, Demand, Size},
    typed::Partial,
};

/// Whether the spec asks for another size than the status shows.
pub fn is_requested(pod: &Pod) -> bool {
    let mut containers = pod.spec.init_containers.iter().chain(&*pod.spec.containers);
    containers.any(|container| {
        let shown = pod.all_statuses().find(|it| it.name == container.name).and_then(|it| it.resources.as_deref());
        shown.is_some_and(|shown| *shown != container.resources)
    }) || pod.status.resources.as_deref().is_some_and(|shown| *shown != with_overhead(pod))
}

/// The requests and limits of the pod as a whole.
fn with_overhead(Pod { spec, .. }: &Pod) -> Resources {
    let add = |stated: &ResourceList| {
        let mut sum = Amounts::parse(stated);
        sum.add(&Amounts::parse(&spec.overhead), 1);
        sum.to_list().into_iter().filter(|(name, _)| stated.contains_key(name)).collect()
    };
    Resources { requests: add(&spec.resources.requests), limits: add(&spec.resources.limits) }
}

/// The fields about the pod as a whole, or nothing if the status shows them already.
pub fn of_pod(pod: &Pod) -> Option<Partial<PodStatus>> {
    let (allocated, resources) = (Demand::at(Size::Wanted, pod).requests.to_list(), with_overhead(pod));
    let shown_allocated = pod.status.allocated_resources.as_deref().cloned().unwrap_or_default();
    let shown = pod.status.resources.as_deref().cloned().unwrap_or_default();
    let mut status = Partial::<PodStatus>::object();
    if allocated != shown_allocated {
        set!(status, allocated_resources: Partial::<ResourceList>::replacing(&shown_allocated, &allocated));
    }
    if resources != shown {
        set!(status, resources: Partial::<ResourceRequirements>::replacing(&shown, &resources));
    }
    (status != Partial::object()).then_some(status)
}
