//! What a claim asks for, prepared once for all nodes.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use kelson_cel::DeviceSelector;
use kelson_table::Gate;

use super::offer::Offer;
use crate::{
    objects::devices::{Device, DeviceClass, ExactRequest, ResourceClaim},
    scheduler::objects::Objects,
};

/// A claim that has no devices yet.
pub struct Wanted {
    pub claim: Arc<ResourceClaim>,
    /// The alternatives of each request, best first.
    pub requests: Vec<Vec<Alternative>>,
}

/// One way to meet a request.
pub struct Alternative {
    /// The request's name, and after a slash the subrequest's.
    pub name: String,
    pub stated: ExactRequest,
    pub class: Arc<DeviceClass>,
    /// `None` asks for all that match.
    pub count: Option<usize>,
    selectors: Vec<Arc<DeviceSelector>>,
    /// By the device's address. A shared one comes up on every node.
    verdicts: RefCell<HashMap<*const Device, Verdict>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Unselected,
    Tainted,
    Suitable,
}

impl Wanted {
    pub fn of(claim: Arc<ResourceClaim>, objects: &Objects) -> Result<Self, String> {
        if let Some(gate) = gates_used_by(&claim).find(|gate| !objects.profile.is_on(*gate)) {
            return Err(format!("resourceclaim {:?} needs the feature gate {gate}, which is off", claim.metadata.name));
        }
        let mut requests = Vec::new();
        for request in &claim.spec.devices.requests {
            let exact = request.exactly.iter().map(|it| (request.name.clone(), it.clone()));
            let listed =
                request.first_available.iter().map(|it| (format!("{}/{}", request.name, it.name), it.to_exact()));
            let alternatives = exact.chain(listed).map(|(name, stated)| Alternative::new(name, stated, objects));
            requests.push(alternatives.collect::<Result<_, _>>()?);
        }
        Ok(Self { claim, requests })
    }
}

/// A claim may have been made while a gate was on that is off now.
fn gates_used_by(claim: &ResourceClaim) -> impl Iterator<Item = Gate> {
    let wanted = &claim.spec.devices;
    let exact = || wanted.requests.iter().flat_map(|it| &it.exactly);
    let listed = || wanted.requests.iter().flat_map(|it| &it.first_available);
    let mut capacities = exact().map(|it| &it.capacity).chain(listed().map(|it| &it.capacity));
    let uses = [
        (Gate::DRAAdminAccess, exact().any(|it| it.admin_access)),
        (Gate::DRAPrioritizedList, listed().next().is_some()),
        (Gate::DRAConsumableCapacity, capacities.any(|it| !it.requests.is_empty())),
        (Gate::DRAConsumableCapacity, wanted.constraints.iter().any(|it| !it.distinct_attribute.is_empty())),
    ];
    uses.into_iter().filter_map(|(gate, is_used)| is_used.then_some(gate))
}

impl Alternative {
    fn new(name: String, stated: ExactRequest, objects: &Objects) -> Result<Self, String> {
        let class = &stated.device_class_name;
        let missing = || format!("request {name}: device class {class} does not exist");
        let class = objects.device_classes.get("", class).ok_or_else(missing)?;
        let selectors = class.spec.selectors.iter().chain(&stated.selectors);
        let selectors = selectors.map(|it| objects.selectors.get(&it.cel.expression));
        let selectors = selectors.collect::<Result<_, _>>().map_err(|error| format!("request {name}: {error}"))?;
        let count = (stated.allocation_mode != "All").then(|| usize::try_from(stated.count).unwrap_or(0));
        Ok(Self { name, stated, class, count, selectors, verdicts: RefCell::default() })
    }

    pub fn is_among(&self, names: &[String]) -> bool {
        let parent = self.name.split_once('/').map(|(parent, _)| parent);
        names.is_empty() || names.iter().any(|name| *name == self.name || Some(name.as_str()) == parent)
    }

    pub fn judge(&self, offer: Offer, objects: &Objects) -> Result<Verdict, String> {
        let mut verdicts = self.verdicts.borrow_mut();
        if let Some(known) = verdicts.get(&std::ptr::from_ref(offer.device)) {
            return Ok(*known);
        }
        let verdict = match offer.matches(&self.selectors)? {
            true if self.tolerates(offer, objects) => Verdict::Suitable,
            true => Verdict::Tainted,
            false => Verdict::Unselected,
        };
        verdicts.insert(offer.device, verdict);
        Ok(verdict)
    }

    /// An effect that is not known keeps nothing away.
    fn tolerates(&self, offer: Offer, objects: &Objects) -> bool {
        let mut repelling =
            offer.taints(objects.taint_rules.all()).filter(|it| matches!(&*it.effect, "NoSchedule" | "NoExecute"));
        !objects.profile.is_on(Gate::DRADeviceTaints)
            || repelling.all(|taint| self.stated.tolerations.iter().any(|it| it.tolerates(taint)))
    }
}
