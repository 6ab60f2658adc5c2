//! When the taints of its devices evict a pod, and what a rule's status says of that.

use std::{collections::HashSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use crate::{
    objects::{
        Condition, Pod, Taint,
        devices::{AllocatedDevice, ResourceClaim, RuleCondition, Slice, TaintRule},
        whole_seconds,
    },
    runtime::{Patch, Plan},
};

const IN_PROGRESS: &str = "EvictionInProgress";

/// Where a taint is stated.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Slice(&'a Slice),
    Rule(&'a TaintRule),
}

pub fn evicts(taint: &Taint) -> bool {
    taint.effect == "NoExecute"
}

/// How many of the claim's devices the rule selects.
pub fn selected(rule: &TaintRule, claim: &ResourceClaim) -> usize {
    claim.allocated_devices().iter().filter(|it| rule.selects(&it.driver, &it.pool, &it.device)).count()
}

/// When the users of a device must go for a `NoExecute` taint, unless they tolerate it for ever.
fn deadline(device: &AllocatedDevice, taint: &Taint) -> Option<Timestamp> {
    let tolerations = device.tolerations.iter().filter(|toleration| toleration.tolerates(taint));
    let seconds = tolerations.map(|it| it.toleration_seconds.filter(|_| it.effect == taint.effect)).min();
    let stay = SignedDuration::from_secs(seconds.unwrap_or(Some(0))?.max(0));
    // A taint without a date has been there for as long as anyone knows.
    match taint.time_added.filter(|_| stay.is_positive()) {
        Some(added) => added.checked_add(stay).ok(),
        None => Some(Timestamp::MIN),
    }
}

/// The earliest time at which the claim's users must go, if there is one.
pub fn first_eviction<'a>(
    claim: &ResourceClaim,
    slices: &'a [Arc<Slice>],
    rules: &'a [Arc<TaintRule>],
) -> Option<(Timestamp, Source<'a>)> {
    let mut evictions = Vec::new();
    for used in claim.allocated_devices() {
        let slices = slices.iter().filter(|it| it.spec.driver == used.driver && it.spec.pool.name == used.pool);
        let published = slices.flat_map(|slice| {
            let own = slice.spec.devices.iter().filter(|it| it.name == used.device).flat_map(|it| &it.taints);
            own.map(move |taint| (taint, Source::Slice(slice)))
        });
        let rules = rules.iter().filter(|rule| rule.selects(&used.driver, &used.pool, &used.device));
        let taints = published.chain(rules.map(|rule| (&rule.spec.taint, Source::Rule(rule))));
        evictions
            .extend(taints.filter(|it| evicts(it.0)).filter_map(|(taint, from)| Some((deadline(used, taint)?, from))));
    }
    evictions.into_iter().min_by_key(|(time, _)| *time)
}

pub fn evict(pod: &Pod, time: Timestamp, source: Source, now: Timestamp) -> Plan {
    if now < time {
        return Plan::new().wake_at(time);
    }
    // Only the server can say that the taint is still there. If its source has changed otherwise, this looks again.
    let plan = Plan::new().wake_after(std::time::Duration::from_secs(1));
    let plan = match source {
        Source::Slice(slice) => plan.confirm(slice),
        Source::Rule(rule) => plan.confirm(rule),
    };
    let message = "The pod does not tolerate a NoExecute taint of one of its devices";
    let target = Condition::new("DisruptionTarget", true, "DeletionByDeviceTaintManager", message);
    let marked = Patch::conditions(&[target.after(&pod.status.conditions, now)]);
    plan.patch(pod, marked).note(pod, "DeviceTaintManagerEviction", message).delete(pod)
}

/// `users` gives the pods of a claim, and `evicted` is how many the rule has evicted.
pub fn report(
    rule: &TaintRule,
    claims: &[Arc<ResourceClaim>],
    users: impl Fn(&ResourceClaim) -> Vec<Arc<Pod>>,
    evicted: usize,
    now: Timestamp,
) -> Plan {
    let (shown, generation) =
        (rule.status.conditions.iter().find(|it| it.r#type == IN_PROGRESS), rule.metadata.generation);
    let (current, is_evicting) = (shown.filter(|it| it.observed_generation == generation), evicts(&rule.spec.taint));
    if !is_evicting && current.is_some() {
        return Plan::new();
    }
    let taint = Taint { effect: "NoExecute".into(), ..rule.spec.taint.clone() };
    let is_doomed =
        |it: &AllocatedDevice| rule.selects(&it.driver, &it.pool, &it.device) && deadline(it, &taint).is_some();
    let doomed = claims.iter().filter(|claim| claim.allocated_devices().iter().any(is_doomed));
    let pods = HashSet::<_>::from_iter(doomed.flat_map(|claim| users(claim)).map(|pod| pod.metadata.key())).len();
    let (reason, message) = match (is_evicting, pods, evicted) {
        (false, ..) => {
            let devices: usize = claims.iter().map(|claim| selected(rule, claim)).sum();
            let message = format!(
                "Allocated devices that it selects: {devices}. Pods that the effect NoExecute would evict: {pods}. \
                 They are counted again only when the rule changes."
            );
            ("NoEffect", message)
        }
        // A restart forgets the count, but not that the eviction took place.
        (true, 0, 0) if current.is_some_and(|it| it.reason == "Completed") => return Plan::new(),
        (true, 0, 0) => ("NotStarted", String::new()),
        (true, 0, _) => ("Completed", format!("Pods evicted: {evicted}.")),
        (true, ..) => ("PodsPendingEviction", format!("Pods yet to be evicted: {pods}. Pods evicted: {evicted}.")),
    };
    let status = if is_evicting && pods > 0 { "True" } else { "False" };
    let since = shown.filter(|it| it.status == status).and_then(|it| it.last_transition_time);
    let condition = RuleCondition {
        r#type: IN_PROGRESS.into(),
        status: status.into(),
        reason: reason.into(),
        message,
        observed_generation: generation,
        last_transition_time: since.or(Some(whole_seconds(now))),
    };
    let others = rule.status.conditions.iter().filter(|it| it.r#type != IN_PROGRESS);
    let status =
        fields!(resource::v1::DeviceTaintRuleStatus { conditions: Vec::from_iter(others.chain([&condition])) });
    Plan::new().patch(rule, (shown != Some(&condition)).then(|| Patch::status(status)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{assert_plan, at, object};

    fn claim(tolerations: &Value) -> Arc<ResourceClaim> {
        let result = json!({"driver": "gpu.test", "pool": "p", "device": "d", "tolerations": tolerations});
        object::<ResourceClaim>(json!({"status": {"allocation": {"devices": {"results": [result]}}}})).into()
    }

    fn taint(effect: &str) -> Value {
        json!({"key": "k", "effect": effect, "timeAdded": at("00:00:00")})
    }

    #[test]
    fn a_pod_stays_as_long_as_its_claim_tolerates() {
        let evicted = "wake; confirm; patch DeletionByDeviceTaintManager; note DeviceTaintManagerEviction; delete a";
        let lasting = |seconds: i64| json!({"key": "k", "effect": "NoExecute", "tolerationSeconds": seconds});
        let cases = [
            // (rule, the taint's effect, its device, the tolerations, expected after a minute)
            ("no toleration", "NoExecute", "d", json!([]), evicted),
            ("another device", "NoExecute", "e", json!([]), ""),
            ("another effect", "NoSchedule", "d", json!([]), ""),
            ("another key", "NoExecute", "d", json!([{"key": "other", "operator": "Exists"}]), evicted),
            ("for ever", "NoExecute", "d", json!([lasting(1), {"operator": "Exists"}]), ""),
            ("for longer", "NoExecute", "d", json!([lasting(120), lasting(90)]), "wake 00:01:30"),
            ("past the last time", "NoExecute", "d", json!([lasting(i64::MAX)]), ""),
            ("no longer", "NoExecute", "d", json!([lasting(60)]), evicted),
        ];
        for (rule, effect, device, tolerations, expected) in cases {
            let devices = json!([{"name": device, "taints": [taint(effect)]}]);
            let slice = json!({"spec": {"driver": "gpu.test", "pool": {"name": "p"}, "devices": devices}});
            let by_rule = json!({"spec": {"deviceSelector": {"device": device}, "taint": taint(effect)}});
            let (slices, rules) = ([Arc::new(object(slice))], [Arc::new(object(by_rule))]);
            for (slices, rules) in [(&slices[..], &[][..]), (&[][..], &rules[..])] {
                let eviction = first_eviction(&claim(&tolerations), slices, rules);
                let plan = eviction.map(|(time, source)| evict(&object(json!({})), time, source, at("00:01:00")));
                assert_plan(plan.unwrap_or_default(), expected, rule);
            }
        }
    }

    #[test]
    fn a_rule_tells_how_far_its_eviction_is() {
        let told = |reason: &str, generation: i64| json!([{"type": IN_PROGRESS, "reason": reason, "observedGeneration": generation}]);
        let cases = [
            // (the effect, the conditions, the pods on its device, those evicted, expected)
            ("NoExecute", json!([]), 1, 2, "patch a/status status:True PodsPendingEviction"),
            ("NoExecute", json!([{"type": "Other"}]), 0, 2, "patch a/status type:Other status:False Completed"),
            ("NoExecute", json!([]), 0, 0, "patch a/status status:False NotStarted"),
            ("NoExecute", told("Completed", 1), 0, 0, ""),
            ("None", told("NoEffect", 0), 1, 0, "patch a/status status:False NoEffect evict: 1."),
            ("None", told("NoEffect", 1), 1, 0, ""),
        ];
        for (effect, conditions, pods, evicted, expected) in cases {
            let spec = json!({"deviceSelector": {}, "taint": taint(effect)});
            let rule = json!({"metadata": {"generation": 1}, "spec": spec, "status": {"conditions": conditions}});
            let users = |_: &ResourceClaim| (0..pods).map(|_| Arc::new(object(json!({})))).collect();
            let plan = report(&object(rule.clone()), &[claim(&json!([]))], users, evicted, at("00:00:00"));
            assert_plan(plan, expected, &rule.to_string());
        }
    }
}
