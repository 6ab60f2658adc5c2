//! Finds devices on one node for every request of some claims, going back on a choice that leaves another unmet.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    sync::Arc,
};

use kelson_cel::DeviceSelector;

use super::inventory::{Offer, Offers};
use crate::{
    objects::{
        Node, NodeSelectorTerms,
        devices::{self, AllocatedConfig, AllocatedDevice, Allocation, Device, DeviceClass, ResourceClaim},
    },
    scheduler::objects::Objects,
};

const MAX_DEVICES_IN_CLAIM: usize = 32;
/// How many devices the search may try for one pod, over all nodes. A claim can ask for exponential work.
const MAX_TRIES: usize = 1_000_000;

/// One way to meet a request.
struct Alternative {
    /// The request's name, and after a slash the subrequest's.
    name: String,
    class: Arc<DeviceClass>,
    selectors: Vec<Arc<DeviceSelector>>,
    /// `None` asks for all that match.
    count: Option<usize>,
    is_admin: bool,
    /// Whether each device matches, by its address. A shared one comes up on every node.
    verdicts: RefCell<HashMap<*const Device, bool>>,
}

impl Alternative {
    fn is_among(&self, names: &[String]) -> bool {
        let parent = self.name.split_once('/').map(|(parent, _)| parent);
        names.is_empty() || names.iter().any(|name| *name == self.name || Some(name.as_str()) == parent)
    }

    fn matches(&self, offer: Offer) -> Result<bool, String> {
        let mut verdicts = self.verdicts.borrow_mut();
        match verdicts.get(&std::ptr::from_ref(offer.device)) {
            Some(known) => Ok(*known),
            None => offer.matches(&self.selectors).inspect(|verdict| _ = verdicts.insert(offer.device, *verdict)),
        }
    }
}

#[derive(Default)]
pub struct Allocator {
    pub claims: Vec<Arc<ResourceClaim>>,
    /// The position of each request's claim, and its alternatives, best first.
    requests: Vec<(usize, Vec<Alternative>)>,
    tries: Cell<usize>,
}

impl Allocator {
    pub fn add(&mut self, claim: Arc<ResourceClaim>, objects: &Objects) -> Result<(), String> {
        let alternative =
            |name: String, class: &str, own: &[devices::DeviceSelector], mode: &str, count: i64, is_admin| {
                let class = objects
                    .device_classes
                    .get("", class)
                    .ok_or_else(|| format!("request {}: device class {class} does not exist", name))?;
                let selectors =
                    class.spec.selectors.iter().chain(own).map(|it| objects.selectors.get(&it.cel.expression));
                let selectors =
                    selectors.collect::<Result<_, _>>().map_err(|error| format!("request {name}: {error}"))?;
                let count = (mode != "All").then(|| usize::try_from(count).unwrap_or(0));
                Ok::<_, String>(Alternative { name, class, selectors, count, is_admin, verdicts: RefCell::default() })
            };
        for request in &claim.spec.devices.requests {
            let exact = request.exactly.iter().map(|it| {
                let name = request.name.clone();
                alternative(name, &it.device_class_name, &it.selectors, &it.allocation_mode, it.count, it.admin_access)
            });
            let listed = request.first_available.iter().map(|it| {
                let name = format!("{}/{}", request.name, it.name);
                alternative(name, &it.device_class_name, &it.selectors, &it.allocation_mode, it.count, false)
            });
            self.requests.push((self.claims.len(), exact.chain(listed).collect::<Result<_, _>>()?));
        }
        self.claims.push(claim);
        Ok(())
    }

    /// An allocation for each claim, if the node has the devices. An error holds for every node.
    pub fn allocate(&self, offers: &Offers, node: &Node) -> Result<Option<Vec<Allocation>>, String> {
        let mut search = Search { allocator: self, offers, picks: Vec::new() };
        if self.outnumber(offers) || !search.meet(0)? {
            return Ok(None);
        }
        Ok(Some((0..self.claims.len()).map(|claim| search.allocation(claim, node)).collect()))
    }

    /// Whether requests for plain counts want more devices than are free. Knowing it spares trying every order of them.
    fn outnumber(&self, offers: &Offers) -> bool {
        let fewest = |all: &[Alternative]| all.iter().map(|it| it.count.filter(|_| !it.is_admin)).min().flatten();
        let wanted =
            self.requests.iter().map(|(_, all)| fewest(all)).try_fold(0usize, |sum, it| Some(sum.saturating_add(it?)));
        wanted.is_some_and(|wanted| wanted > offers.devices.iter().filter(|offer| !offer.is_in_use).count())
    }

    fn spend(&self) -> Result<(), String> {
        self.tries.set(self.tries.get() + 1);
        match self.tries.get() > MAX_TRIES {
            true => Err(format!("gave up after trying {MAX_TRIES} devices: ask for fewer, or with fewer constraints")),
            false => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
struct Pick<'a> {
    claim: usize,
    alternative: &'a Alternative,
    offer: Offer<'a>,
}

struct Search<'a> {
    allocator: &'a Allocator,
    offers: &'a Offers<'a>,
    picks: Vec<Pick<'a>>,
}

impl<'a> Search<'a> {
    /// Meets this request and all later ones, or leaves the picks as they were.
    fn meet(&mut self, request: usize) -> Result<bool, String> {
        let Some((claim, alternatives)) = self.allocator.requests.get(request) else { return Ok(true) };
        for alternative in alternatives {
            self.allocator.spend()?;
            let mut matching = Vec::new();
            for &offer in &self.offers.devices {
                let pick = Pick { claim: *claim, alternative, offer };
                if (alternative.count.is_none() || self.is_free(pick)) && alternative.matches(offer)? {
                    matching.push(pick);
                }
            }
            let knows_all = self.offers.are_complete && !matching.is_empty();
            let Some(count) = alternative.count.or(knows_all.then_some(matching.len())) else { continue };
            let held = self.picks.iter().filter(|pick| pick.claim == *claim).count();
            if count <= MAX_DEVICES_IN_CLAIM - held && self.pick(request, &matching, count)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Picks `count` more of these, in order, so that no set is tried twice.
    fn pick(&mut self, request: usize, matching: &[Pick<'a>], count: usize) -> Result<bool, String> {
        if count == 0 {
            return self.meet(request + 1);
        }
        for (position, &pick) in matching.iter().enumerate().take((matching.len() + 1).saturating_sub(count)) {
            self.allocator.spend()?;
            if !self.is_free(pick) {
                continue;
            }
            if self.keeps_constraints(pick) {
                self.picks.push(pick);
                if self.pick(request, &matching[position + 1..], count - 1)? {
                    return Ok(true);
                }
                self.picks.pop();
            } else if pick.alternative.count.is_none() {
                let (request, device) = (&pick.alternative.name, &pick.offer.device.name);
                return Err(format!("request {request} asks for all devices, but {device} breaks a constraint"));
            }
        }
        Ok(false)
    }

    /// An administrator's request may have a device that another claim has.
    fn is_free(&self, pick: Pick) -> bool {
        let mut holders = self.picks.iter().filter(|it| std::ptr::eq(it.offer.device, pick.offer.device));
        match pick.alternative.is_admin {
            true => !holders.any(|holder| holder.claim == pick.claim),
            false => !pick.offer.is_in_use && holders.next().is_none(),
        }
    }

    fn keeps_constraints(&self, pick: Pick) -> bool {
        let constraints = &self.allocator.claims[pick.claim].spec.devices.constraints;
        constraints.iter().filter(|it| pick.alternative.is_among(&it.requests)).all(|constraint| {
            let value = pick.offer.attribute(&constraint.match_attribute);
            let earlier =
                self.picks.iter().find(|it| it.claim == pick.claim && it.alternative.is_among(&constraint.requests));
            value.is_some() && earlier.is_none_or(|it| it.offer.attribute(&constraint.match_attribute) == value)
        })
    }

    fn allocation(&self, claim: usize, node: &Node) -> Allocation {
        let picks = || self.picks.iter().filter(|pick| pick.claim == claim);
        let mut allocation = Allocation::default();
        let devices = &mut allocation.devices;
        for Pick { alternative, offer, .. } in picks() {
            devices.results.push(AllocatedDevice {
                request: alternative.name.clone(),
                driver: offer.slice.spec.driver.clone(),
                pool: offer.slice.spec.pool.name.clone(),
                device: offer.device.name.clone(),
                admin_access: alternative.is_admin.then_some(true),
            });
        }
        // A class's configuration is listed once, with all the requests that use the class.
        let mut by_class = Vec::<(&DeviceClass, Vec<String>)>::new();
        for Alternative { name, class, .. } in picks().map(|pick| pick.alternative) {
            match by_class.iter_mut().find(|(known, _)| known.metadata.name == class.metadata.name) {
                Some((_, requests)) if requests.contains(name) => {}
                Some((_, requests)) => requests.push(name.clone()),
                None => by_class.push((&**class, vec![name.clone()])),
            }
        }
        for (class, requests) in by_class {
            devices.config.extend(class.spec.config.iter().map(|config| AllocatedConfig {
                source: "FromClass".into(),
                requests: requests.clone(),
                opaque: config.opaque.clone(),
            }));
        }
        for config in &self.allocator.claims[claim].spec.devices.config {
            if config.requests.is_empty() || picks().any(|pick| pick.alternative.is_among(&config.requests)) {
                let (requests, opaque) = (config.requests.clone(), config.opaque.clone());
                devices.config.push(AllocatedConfig { source: "FromClaim".into(), requests, opaque });
            }
        }
        allocation.node_selector = match picks().any(|pick| !pick.offer.slice.spec.node_name.is_empty()) {
            true => Some(NodeSelectorTerms::only(&node.metadata.name)),
            false => NodeSelectorTerms::intersection(picks().flat_map(|pick| &pick.offer.slice.spec.node_selector)),
        };
        allocation
    }
}
