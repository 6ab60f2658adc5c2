//! What a ResourceClaim costs.

use std::collections::BTreeMap;

use kelson_meta::Quantity;
use kelson_types::core::v1::Pod;
use kelson_types::meta::v1::OwnerReference;
use kelson_types::resource::v1::{DeviceClass, ResourceClaim};

use crate::pod_spec::{ResourceList, add_resources, raise_resources};

pub(super) const CLASS_SUFFIX: &str = ".deviceclass.resource.k8s.io/devices";
/// Before a class's name, this is the extended resource that every class stands for.
pub(super) const IMPLICIT_PREFIX: &str = "deviceclass.resource.kubernetes.io/";
/// The scheduler puts this on the claim that it makes for a pod's extended resources.
const MADE_FOR_POD: &str = "resource.kubernetes.io/extended-resource-claim";
/// A request for all matching devices can get this many.
const MAX_DEVICES_PER_CLAIM: i64 = 32;

/// How the devices of one namespace's claims count as extended resources.
#[derive(Default)]
pub struct ExtendedResources {
    /// The extended resource that a class names, by the class's name.
    names: BTreeMap<String, String>,
    /// What a pod has been charged for already, by the name of the claim that was made for it.
    prepaid: BTreeMap<String, ResourceList>,
}

impl ExtendedResources {
    pub fn new<'a>(classes: impl IntoIterator<Item = &'a DeviceClass>) -> Self {
        let named = |it: &DeviceClass| Some((it.metadata.name.clone(), it.spec.extended_resource_name.clone()?));
        Self { names: classes.into_iter().filter_map(named).collect(), ..Self::default() }
    }

    /// Spares one of the `claims` what `pod` has paid: the one that its status names, or else its oldest.
    pub fn credit<'a>(&mut self, pod: &Pod, claims: impl IntoIterator<Item = &'a ResourceClaim>) {
        let named = pod.status.extended_resource_claim_status.as_ref().map(|status| &status.resource_claim_name);
        let own = claims.into_iter().filter(|claim| pod_of(claim).is_some_and(|owner| owner.uid == pod.metadata.uid));
        let chosen = own.map(|claim| &claim.metadata).filter(|claim| named.is_none_or(|name| *name == claim.name));
        let Some(claim) = chosen.min_by_key(|it| (it.creation_timestamp.is_zero(), it.creation_timestamp, &it.name))
        else {
            return;
        };
        let mut paid = ResourceList::new();
        for container in pod.spec.init_containers.iter().chain(&pod.spec.containers) {
            add_resources(&mut paid, &container.resources.requests);
        }
        self.prepaid.insert(claim.name.clone(), paid);
    }
}

/// The pod for whose extended resources the claim was made.
pub fn pod_of(claim: &ResourceClaim) -> Option<&OwnerReference> {
    claim.metadata.annotations.get(MADE_FOR_POD).filter(|value| *value == "true")?;
    let mut owners = claim.metadata.owner_references.iter();
    owners.find(|owner| owner.controller == Some(true) && owner.api_version == "v1" && owner.kind == "Pod")
}

pub(super) fn add_usage(claim: &ResourceClaim, extended: Option<&ExtendedResources>, usage: &mut ResourceList) {
    let by_class = devices_by_class(claim);
    usage.extend(by_class.iter().map(|(class, count)| (format!("{class}{CLASS_SUFFIX}"), count.clone())));
    let Some(ExtendedResources { names, prepaid }) = extended else { return };
    let mut by_name = ResourceList::new();
    for (class, count) in by_class {
        let names = names.get(&class).cloned().into_iter().chain([format!("{IMPLICIT_PREFIX}{class}")]);
        add_resources(&mut by_name, &names.map(|name| (name, count.clone())).collect());
    }
    for (name, mut count) in by_name {
        if let Some(paid) = prepaid.get(&claim.metadata.name).and_then(|paid| paid.get(&name)) {
            count -= paid;
        }
        usage.extend(count.is_positive().then(|| (format!("requests.{name}"), count)));
    }
}

fn devices_by_class(claim: &ResourceClaim) -> ResourceList {
    let mut total = ResourceList::new();
    for request in &claim.spec.devices.requests {
        let exact = request.exactly.iter().map(|it| (&it.device_class_name, &it.allocation_mode, it.count));
        let choices = request.first_available.iter().map(|it| (&it.device_class_name, &it.allocation_mode, it.count));
        // Any one of the choices may be taken, so each class is charged its largest.
        let mut most = ResourceList::new();
        for (class, mode, count) in exact.chain(choices) {
            let count = Quantity::from(if mode == "All" { MAX_DEVICES_PER_CLAIM } else { count });
            raise_resources(&mut most, &[(class.clone(), count)].into());
        }
        add_resources(&mut total, &most);
    }
    total
}
