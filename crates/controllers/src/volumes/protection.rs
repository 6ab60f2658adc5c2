//! Holds back the deletion of a bound volume, of a claim that a pod uses, and of an attributes class that either names.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use kelson_table::Gate;

use super::usage;
use crate::{
    Config,
    objects::{Claim, ClaimVolume, Meta, Pod, Volume},
    runtime::{Cache, Controller, Executor, Index, Key, Kind, Patch, Plan, Result, Setup, kind},
};

const VOLUME_FINALIZER: &str = "kubernetes.io/pv-protection";
const CLAIM_FINALIZER: &str = "kubernetes.io/pvc-protection";
const CLASS_FINALIZER: &str = "kubernetes.io/vac-protection";

const BY_CLAIM: Index<Pod> =
    Index { name: "claim", terms: |pod| claims_in_use(pod).map(|key| key.to_string()).collect() };

/// A pod that has no node has mounted nothing, and will not start on a claim that is being deleted. One that has shut
/// down lets go of the claims that it owns, or in a foreground deletion each would wait for the other.
fn claims_in_use(pod: &Pod) -> impl Iterator<Item = Key> {
    let is_needed = |volume: &ClaimVolume| matches!(volume, ClaimVolume::Claim(_)) || !has_shut_down(pod);
    let mounted = pod
        .claims()
        .zip(pod.spec.volumes.claims())
        .filter(move |(_, volume)| !pod.spec.node_name.is_empty() && is_needed(volume));
    mounted.map(|(name, _)| Key::new(&pod.metadata.namespace, &name))
}

fn has_shut_down(pod: &Pod) -> bool {
    pod.metadata.deletion_grace_period_seconds == Some(0)
}

pub fn build_for_volumes(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let volumes = setup.watch::<Volume>();
    volumes.wakes(&setup.queue());
    setup.planner(move |key, _| {
        volumes.get(key).map_or_else(Plan::new, |it| plan(&*it, VOLUME_FINALIZER, it.status.phase == "Bound"))
    })
}

fn plan<T: Kind>(object: &T, finalizer: &str, is_used: bool) -> Plan {
    let meta = object.meta();
    match (meta.is_deleting(), meta.has_finalizer(finalizer)) {
        (false, false) => Plan::new().patch(object, Patch::add_finalizer(meta, finalizer)),
        (true, true) if !is_used => Plan::new().patch(object, Patch::remove_finalizer(meta, finalizer)),
        _ => Plan::new(),
    }
}

struct ClaimGuard {
    claims: Cache<Claim>,
    pods: Cache<Pod>,
    reports_usage: bool,
    executor: Executor,
}

pub fn build_for_claims(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (claims, pods, queue) = (setup.watch(), setup.watch::<Pod>(), setup.queue());
    claims.wakes(&queue);
    pods.on_change(move |change| {
        change
            .old
            .filter(|_| change.alters(has_shut_down))
            .into_iter()
            .flat_map(Pod::claims)
            .for_each(|claim| queue.add(Key::new(change.key.namespace(), &claim)))
    });
    let reports_usage = setup.profile().is_on(Gate::PersistentVolumeClaimUnusedSinceTime);
    if reports_usage {
        usage::wake_claims(&pods, setup.queue());
    }
    Box::new(ClaimGuard { claims, pods, reports_usage, executor: setup.executor() })
}

#[async_trait]
impl Controller for ClaimGuard {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(claim) = self.claims.get(key) else { return Ok(()) };
        let is_held = claim.metadata.is_deleting() && claim.metadata.has_finalizer(CLAIM_FINALIZER);
        let is_used = is_held && self.is_used(key).await?;
        let mut steps = plan(&*claim, CLAIM_FINALIZER, is_used);
        if self.reports_usage {
            steps = steps.then(usage::plan(&claim, usage::is_needed(key, &self.pods), self.executor.now()));
        }
        self.executor.run(key, steps).await
    }
}

impl ClaimGuard {
    /// Only the server can say no.
    async fn is_used(&self, claim: &Key) -> Result<bool> {
        let uses = |pod: &Arc<Pod>| claims_in_use(pod).any(|used| used == *claim);
        Ok(self.pods.count(&BY_CLAIM, &claim.to_string()) > 0
            || self.pods.fetch_all(claim.namespace()).await?.iter().any(uses))
    }
}

view! {
    struct AttributesClass: storage::v1::VolumeAttributesClass {
        metadata: Meta,
    }
}
kind!(AttributesClass);

const VOLUMES_BY_CLASS: Index<Volume> =
    Index { name: "attributes", terms: |volume| named([&volume.spec.volume_attributes_class_name]) };
const CLAIMS_BY_CLASS: Index<Claim> = Index {
    name: "attributes",
    terms: |Claim { spec, status, .. }| {
        let target = &status.modify_volume_status.target_volume_attributes_class_name;
        named([&spec.volume_attributes_class_name, &status.current_volume_attributes_class_name, target])
    },
};

fn named<const N: usize>(classes: [&String; N]) -> Vec<String> {
    BTreeSet::from(classes).into_iter().filter(|class| !class.is_empty()).cloned().collect()
}

pub fn build_for_classes(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    fn wake_former_classes<T: Kind>(users: &Cache<T>, index: Index<T>, setup: &Setup) {
        let queue = setup.queue();
        users.on_change(move |change| {
            change.old.into_iter().flat_map(index.terms).for_each(|class| queue.add(Key::cluster(&class)));
        });
    }
    let (classes, volumes, claims) = (setup.watch::<AttributesClass>(), setup.watch(), setup.watch());
    classes.wakes(&setup.queue());
    wake_former_classes(&volumes, VOLUMES_BY_CLASS, setup);
    wake_former_classes(&claims, CLAIMS_BY_CLASS, setup);
    setup.planner(move |key, _| {
        let users = || volumes.count(&VOLUMES_BY_CLASS, key.name()) + claims.count(&CLAIMS_BY_CLASS, key.name());
        classes.get(key).map_or_else(Plan::new, |class| plan(&*class, CLASS_FINALIZER, users() > 0))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn a_pod_that_has_shut_down_keeps_only_the_claims_that_it_names() {
        let volumes = json!([{"persistentVolumeClaim": {"claimName": "data"}}, {"name": "tmp", "ephemeral": {}}]);
        for (node, grace, expected) in [("", None, ""), ("n", Some(30), "data a-tmp"), ("n", Some(0), "data")] {
            let pod = object(
                json!({"metadata": {"deletionGracePeriodSeconds": grace}, "spec": {"nodeName": node, "volumes": volumes}}),
            );
            assert_eq!(claims_in_use(&pod).map(|key| key.name().to_owned()).collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn the_finalizer_stays_while_a_deleted_object_is_used() {
        let deleted = Some(at("00:00:00"));
        let cases = [
            ("a new one is held", None, json!([]), false, "patch finalizers=[ours]"),
            ("once", None, json!(["ours"]), false, ""),
            ("a used one stays held", deleted, json!(["ours"]), true, ""),
            ("an unused one is let go", deleted, json!(["ours", "other"]), false, "patch finalizers=[other]"),
            ("and not held again", deleted, json!(["other"]), true, ""),
        ];
        for (rule, deletion, finalizers, is_used, expected) in cases {
            let claim: Claim = object(json!({"metadata": {"deletionTimestamp": deletion, "finalizers": finalizers}}));
            assert_plan(plan(&claim, "ours", is_used), expected, rule);
        }
    }
}
