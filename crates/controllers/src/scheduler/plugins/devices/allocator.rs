//! Finds devices on one node for every request of some claims, going back on a choice that leaves another unmet.

use std::{cell::Cell, collections::HashMap, rc::Rc};

use kelson_cel::DeviceValue;
use kelson_meta::Quantity;

use super::{
    capacity::{self, Share},
    inventory::Offers,
    offer::Offer,
    request::{Alternative, Verdict, Wanted},
};
use crate::scheduler::objects::Objects;

const MAX_DEVICES_IN_CLAIM: usize = 32;
/// How many steps the search may take for one pod, over all nodes. A claim can ask for exponential work.
const MAX_STEPS: usize = 1_000_000;

/// The steps taken so far. Trying a device is one, and so is each counter, capacity or item of a list that it has.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    fn spend(&self, steps: usize) -> Result<(), String> {
        self.0.set(self.0.get() + steps);
        match self.0.get() > MAX_STEPS {
            true => Err(format!("gave up after trying {MAX_STEPS} devices: ask for fewer, or with fewer constraints")),
            false => Ok(()),
        }
    }
}

/// A device for a request.
#[derive(Clone)]
pub struct Pick<'a> {
    /// The claim's position.
    pub claim: usize,
    pub alternative: &'a Alternative,
    pub offer: Offer<'a>,
    /// What it consumes, if the device is shareable.
    pub shares: Option<Rc<[Share<'a>]>>,
}

/// The devices for all of the claims, if the node has them. An error holds for every node.
pub fn search<'a>(
    claims: &'a [&'a Wanted],
    offers: &'a Offers<'a>,
    objects: &'a Objects,
    budget: &'a Budget,
) -> Result<Option<Vec<Pick<'a>>>, String> {
    let requests = claims.iter().enumerate().flat_map(|(at, it)| it.requests.iter().map(move |ways| (at, &ways[..])));
    let requests = requests.collect();
    let mut search = Search { claims, requests, offers, objects, budget, picks: Vec::new(), drawn: HashMap::new() };
    Ok((!search.is_outnumbered() && search.meet(0)?).then_some(search.picks))
}

struct Search<'a> {
    claims: &'a [&'a Wanted],
    /// The position of each request's claim, and its alternatives.
    requests: Vec<(usize, &'a [Alternative])>,
    offers: &'a Offers<'a>,
    objects: &'a Objects,
    budget: &'a Budget,
    picks: Vec<Pick<'a>>,
    /// How much the picks take of each counter and capacity, by its address.
    drawn: HashMap<*const Quantity, Quantity>,
}

/// An amount that a pick takes of a counter or a capacity.
struct Draw<'p> {
    from: *const Quantity,
    left: &'p Quantity,
    amount: &'p Quantity,
}

impl<'a> Search<'a> {
    /// Whether requests for plain counts want more devices than are free. Knowing it spares trying every order of them.
    fn is_outnumbered(&self) -> bool {
        let fewest = |all: &[Alternative]| all.iter().map(|it| it.count.filter(|_| !it.stated.admin_access)).min()?;
        let wanted =
            self.requests.iter().map(|(_, all)| fewest(all)).try_fold(0usize, |sum, it| Some(sum.saturating_add(it?)));
        let free = || self.offers.devices.iter().filter(|offer| !offer.is_taken());
        wanted.is_some_and(|wanted| wanted > free().count()) && !free().any(|offer| offer.is_shareable)
    }

    /// Meets this request and all later ones, or leaves the picks as they were.
    fn meet(&mut self, request: usize) -> Result<bool, String> {
        let Some(&(claim, alternatives)) = self.requests.get(request) else { return Ok(true) };
        for alternative in alternatives {
            self.budget.spend(1)?;
            let (mut matching, mut can_have_all) = (Vec::new(), self.offers.are_complete);
            for &offer in &self.offers.devices {
                let pick = Pick { claim, alternative, offer, shares: None };
                if alternative.count.is_none() || self.is_free(&pick) {
                    match alternative.judge(offer, self.objects)? {
                        Verdict::Suitable => matching.extend(self.with_shares(pick)?),
                        Verdict::Tainted => can_have_all &= self.with_shares(pick)?.is_none(),
                        Verdict::Unselected => {}
                    }
                }
            }
            let all = (can_have_all && !matching.is_empty()).then_some(matching.len());
            let Some(count) = alternative.count.or(all) else { continue };
            let held = self.picks.iter().filter(|pick| pick.claim == claim).count();
            if count <= MAX_DEVICES_IN_CLAIM - held && self.pick(request, &matching, count)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Nothing if the allocated claims have left too little of the device.
    fn with_shares(&self, pick: Pick<'a>) -> Result<Option<Pick<'a>>, String> {
        let (stated, offer) = (&pick.alternative.stated, pick.offer);
        if !offer.is_shareable && stated.capacity.requests.is_empty() {
            return Ok(Some(pick));
        }
        self.budget.spend(offer.device.capacity.len())?;
        let is_enough = |it: &Share| it.amount <= *if stated.admin_access { it.total } else { &it.left };
        let shares = capacity::shares(&stated.capacity.requests, offer, self.objects.profile)?;
        let shares = shares.filter(|shares| shares.iter().all(is_enough));
        Ok(shares.map(|shares| Pick { shares: offer.is_shareable.then(|| shares.into()), ..pick }))
    }

    /// Picks `count` more of these, in order, so that no set is tried twice.
    fn pick(&mut self, request: usize, matching: &[Pick<'a>], count: usize) -> Result<bool, String> {
        if count == 0 {
            return self.meet(request + 1);
        }
        for (position, pick) in matching.iter().enumerate().take((matching.len() + 1).saturating_sub(count)) {
            let draws = self.draws(pick);
            self.budget.spend(1 + draws.len())?;
            if !self.is_free(pick) || !draws.iter().all(|draw| self.can_afford(draw)) {
                continue;
            }
            if self.keeps_constraints(pick)? {
                draws.iter().for_each(|draw| *self.drawn.entry(draw.from).or_default() += draw.amount);
                self.picks.push(pick.clone());
                if self.pick(request, &matching[position + 1..], count - 1)? {
                    return Ok(true);
                }
                self.picks.pop();
                draws.iter().for_each(|draw| *self.drawn.entry(draw.from).or_default() -= draw.amount);
            } else if pick.alternative.count.is_none() {
                let (request, device) = (&pick.alternative.name, &pick.offer.device.name);
                return Err(format!("request {request} asks for all devices, but {device} breaks a constraint"));
            }
        }
        Ok(false)
    }

    fn holders(&self, offer: Offer<'a>) -> impl Iterator<Item = &Pick<'a>> {
        self.picks.iter().filter(move |it| std::ptr::eq(it.offer.device, offer.device))
    }

    /// An administrator's request may have a device that another claim has.
    fn is_free(&self, pick: &Pick<'a>) -> bool {
        let mut holders = self.holders(pick.offer);
        match pick.alternative.stated.admin_access {
            true => !holders.any(|holder| holder.claim == pick.claim),
            false => !pick.offer.is_taken() && (pick.offer.is_shareable || holders.next().is_none()),
        }
    }

    /// A device takes its counters once, however many share it. An administrator's access takes nothing.
    fn draws<'p>(&self, pick: &'p Pick<'a>) -> Vec<Draw<'p>> {
        let (offer, mut draws) = (pick.offer, Vec::new());
        if pick.alternative.stated.admin_access {
            return draws;
        }
        let shares = pick.shares.as_deref().unwrap_or_default();
        draws.extend(shares.iter().map(|it| Draw { from: it.total, left: &it.left, amount: &it.amount }));
        let is_first = || offer.usage.is_none() && self.holders(offer).all(|it| it.alternative.stated.admin_access);
        for consumed in offer.device.consumes_counters.iter().filter(|_| is_first()) {
            draws.extend(consumed.counters.iter().filter_map(|(name, counter)| {
                let left = offer.pool.left(&consumed.counter_set, name)?;
                Some(Draw { from: left, left, amount: &counter.value.0 })
            }));
        }
        draws
    }

    fn can_afford(&self, draw: &Draw) -> bool {
        self.drawn.get(&draw.from).map_or(draw.amount <= draw.left, |drawn| drawn + draw.amount <= *draw.left)
    }

    /// Matching devices all have some value in common, and distinct ones have none that another has.
    fn keeps_constraints(&self, pick: &Pick<'a>) -> Result<bool, String> {
        let constraints = &self.claims[pick.claim].claim.spec.devices.constraints;
        for constraint in constraints.iter().filter(|it| pick.alternative.is_among(&it.requests)) {
            let is_distinct = !constraint.distinct_attribute.is_empty();
            let name = if is_distinct { &constraint.distinct_attribute } else { &constraint.match_attribute };
            let earlier =
                self.picks.iter().filter(|it| it.claim == pick.claim && it.alternative.is_among(&constraint.requests));
            let mut own = pick.offer.values(name);
            let count = own.clone().count();
            self.budget.spend(count.saturating_sub(1) * self.picks.len())?;
            let has =
                |other: &Pick<'a>, value: &DeviceValue<'a>| other.offer.values(name).any(|theirs| theirs == *value);
            let is_kept = match is_distinct {
                true => count > 0 && own.all(|value| !earlier.clone().any(|other| has(other, &value))),
                false => own.any(|value| earlier.clone().all(|other| has(other, &value))),
            };
            if !is_kept {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
