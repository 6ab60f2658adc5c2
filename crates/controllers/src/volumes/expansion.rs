//! Tells a claim that asks for more space what it waits for. A CSI driver's resizer and the kubelet do the work.

use super::matching::storage;
use crate::{
    Config,
    objects::{Claim, Volume},
    runtime::{Controller, Key, Plan, Setup},
};

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (claims, volumes, queue) = (setup.watch::<Claim>(), setup.watch::<Volume>(), setup.queue());
    claims.on_change(move |change| {
        if change.new.is_some_and(wants_more) && change.alters(|claim| &claim.spec.resources.requests) {
            queue.add(change.key.clone());
        }
    });
    setup.planner(move |key, _| {
        let Some(claim) = claims.get(key) else { return Plan::new() };
        volumes.get(&Key::cluster(&claim.spec.volume_name)).map_or_else(Plan::new, |volume| plan(&claim, &volume))
    })
}

fn wants_more(claim: &Claim) -> bool {
    claim.is_bound() && storage(&claim.spec.resources.requests) > storage(&claim.status.capacity)
}

fn plan(claim: &Claim, volume: &Volume) -> Plan {
    if !wants_more(claim) || !volume.is_for(claim) {
        return Plan::new();
    }
    let resizer = volume.spec.csi.as_ref().map_or("an external resizer", |csi| &csi.driver);
    Plan::new().note(claim, "ExternalExpanding", format!("Waiting for {resizer} to expand the volume"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    #[test]
    fn a_bound_claim_that_asks_for_more_is_told_who_acts() {
        let cases = [
            ("2Gi", "Bound", "a", "note ExternalExpanding disks"),
            ("1024Mi", "Bound", "a", ""),
            ("2Gi", "Pending", "a", ""),
            ("2Gi", "Bound", "other", ""),
        ];
        for (size, phase, bound_to, expected) in cases {
            let status = json!({"phase": phase, "capacity": {"storage": "1Gi"}});
            let claim = object(json!({"spec": {"resources": {"requests": {"storage": size}}}, "status": status}));
            let volume = object(
                json!({"spec": {"csi": {"driver": "disks"}, "claimRef": {"namespace": "ns", "name": bound_to}}}),
            );
            assert_plan(plan(&claim, &volume), expected, &format!("{size} {phase} {bound_to}"));
        }
    }
}
