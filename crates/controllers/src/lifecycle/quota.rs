//! Keeps each ResourceQuota's usage true. Admission raises it as objects are made; this counts them again.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use kelson_kinds::quota::{
    Basis, ExtendedResources, charged_resources, count_usage, in_scope, is_charged, is_itemised, is_shared, pod_of,
    usage,
};
use kelson_meta::{GroupResource, Quantity};
use kelson_types::{
    Json,
    core::v1::{PersistentVolumeClaim, Pod, ResourceQuotaSpec, Service},
    resource::v1::{DeviceClass, ResourceClaim},
};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{
    Config,
    objects::{Meta, ResourceList},
    runtime::{
        Api, Cache, Controller, Discovery, DynamicInformers, Executor, Key, Patch, Plan, Resource, Result, Setup, kind,
    },
    typed::Partial,
};

const DEFINITIONS: Resource = Resource::of::<kelson_types::apiextensions::v1::CustomResourceDefinition>();
/// Admission has already charged for a new object, so checking its sums can wait.
const AUDIT_DELAY: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(10);

type Amounts = BTreeMap<String, Quantity>;

view! {
    struct Quota: core::v1::ResourceQuota {
        metadata: Meta,
        spec: Partial<ResourceQuotaSpec>,
        status: QuotaStatus,
    }

    struct QuotaStatus: core::v1::ResourceQuotaStatus {
        hard: ResourceList,
        used: ResourceList,
    }
}
kind!(Quota);

struct Accountant {
    quotas: Cache<Quota>,
    charged: DynamicInformers,
    api: Api,
    executor: Executor,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (quotas, queue) = (setup.watch::<Quota>(), setup.queue());
    quotas.on_change(move |change| {
        queue.add_after(
            change.key.clone(),
            if change.alters(|quota| &quota.spec) { Duration::ZERO } else { AUDIT_DELAY },
        );
    });
    let (all, queue) = (quotas.clone(), setup.queue());
    let charged = DynamicInformers::new(setup, move |resource, change| {
        let (affected, delay) = match change.old {
            _ if *resource == DEFINITIONS => (all.all(), Duration::ZERO),
            Some(_) if change.new.is_some() && !is_itemised(&group_resource(resource)) => return,
            Some(_) => (all.in_namespace(change.key.namespace()), Duration::ZERO),
            None => (all.in_namespace(change.key.namespace()), AUDIT_DELAY),
        };
        affected.iter().for_each(|quota| queue.add_after(quota.metadata.key(), delay));
    });
    Box::new(Accountant { quotas, charged, api: setup.api(), executor: setup.executor() })
}

#[async_trait]
impl Controller for Accountant {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(quota) = self.quotas.get(key) else {
            self.charged.assign(key, &[]);
            return Ok(());
        };
        let spec = quota.spec.clone().into_whole();
        let resources = self.follow_charged(key, &spec).await?;
        let queue = self.executor.queue();
        let began = queue.clock().instant();
        let counted = self.count(key.namespace(), &spec, &resources).await?;
        queue.hold(key.clone(), (queue.clock().since(began) * 10).min(LONGEST_REST));
        self.executor.run(key, plan(&quota, &spec.hard, counted)).await
    }
}

fn plan(quota: &Quota, hard: &Amounts, counted: Amounts) -> Plan {
    let recorded = parse(&quota.status.used);
    // What cannot be counted here, such as a limit that an extension enforces, stays as recorded.
    let mut used = recorded.clone();
    used.retain(|name, _| hard.contains_key(name));
    used.extend(counted);
    if used == recorded && *hard == parse(&quota.status.hard) {
        return Plan::new();
    }
    let [hard, used] =
        [hard, &used].map(|it| it.iter().map(|(name, amount)| (name.clone(), amount.to_string())).collect());
    // A charge since the quota was read makes this fail, so none is lost.
    Plan::new().patch(quota, Patch::status_change(&quota.status, &QuotaStatus { hard, used }))
}

impl Accountant {
    /// Watches the served resources that the quota limits, and returns them.
    async fn follow_charged(&self, key: &Key, spec: &ResourceQuotaSpec) -> Result<Vec<Resource>> {
        let mut missing: Vec<_> =
            spec.hard.keys().flat_map(|name| charged_resources(name, self.executor.profile())).collect();
        let mut resources = Vec::new();
        for served in Discovery::read(&self.api).await?.served {
            let name = group_resource(&served.resource);
            if missing.contains(&name) && served.namespaced && served.allows(&["list", "watch"]) {
                missing.retain(|other| *other != name);
                resources.push(served.resource);
            }
        }
        let covered = self.charged.covered(key);
        if !resources.iter().all(|resource| covered.contains(resource)) {
            self.executor.queue().add_after(key.clone(), AUDIT_DELAY);
        }
        let awaited = (!missing.is_empty()).then_some(DEFINITIONS);
        self.charged.assign(key, &resources.iter().cloned().chain(awaited).collect::<Vec<_>>());
        Ok(resources)
    }

    /// From the server, since a cache could be older than the charges that it is to replace.
    async fn count(&self, namespace: &str, spec: &ResourceQuotaSpec, resources: &[Resource]) -> Result<Amounts> {
        let (mut totals, profile) = (Amounts::new(), self.executor.profile());
        let shares = spec.hard.keys().any(|name| is_shared(name, profile));
        let extended = if shares { Some(self.extended_resources(namespace).await?) } else { None };
        let basis = Basis { profile, now: self.executor.now(), extended: extended.as_ref() };
        for resource in resources {
            let charged = group_resource(resource);
            for name in spec.hard.keys().filter(|name| is_charged(name, &charged, profile)) {
                totals.entry(name.clone()).or_insert(0.into());
            }
            let mut add = |cost: Amounts| {
                for (name, amount) in cost {
                    totals.entry(name).and_modify(|total| *total += &amount);
                }
            };
            if is_itemised(&charged) {
                let charge = |object| {
                    let object = typed(&charged, object);
                    if in_scope(spec, &*object) {
                        add(usage(&charged, &*object, basis));
                    }
                };
                self.api.list(resource, namespace, charge).await?;
            } else if spec.scopes.is_empty() && spec.scope_selector.iter().all(|it| it.match_expressions.is_empty()) {
                self.api.list(resource, namespace, |IgnoredAny| add(count_usage(&charged))).await?;
            }
        }
        Ok(totals)
    }

    async fn extended_resources(&self, namespace: &str) -> Result<ExtendedResources> {
        let (mut classes, mut by_pod) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let note_class = |class| classes.push(DeviceClass::from_value(class));
        self.api.list(&Resource::of::<DeviceClass>(), "", note_class).await?;
        let note_claim = |claim| {
            let claim = ResourceClaim::from_value(claim);
            if let Some(uid) = pod_of(&claim).map(|pod| pod.uid.clone()) {
                by_pod.entry(uid).or_default().push(claim);
            }
        };
        self.api.list(&Resource::of::<ResourceClaim>(), namespace, note_claim).await?;
        let mut extended = ExtendedResources::new(&classes);
        if !by_pod.is_empty() {
            let credit = |pod| {
                let pod = Pod::from_value(pod);
                extended.credit(&pod, by_pod.get(&pod.metadata.uid).into_iter().flatten());
            };
            self.api.list(&Resource::of::<Pod>(), namespace, credit).await?;
        }
        Ok(extended)
    }
}

fn typed(itemised: &GroupResource, object: Value) -> Box<dyn kelson_kinds::Object> {
    match itemised.resource.as_str() {
        "pods" => Box::new(Pod::from_value(object)),
        "services" => Box::new(Service::from_value(object)),
        "persistentvolumeclaims" => Box::new(PersistentVolumeClaim::from_value(object)),
        _ => Box::new(ResourceClaim::from_value(object)),
    }
}

fn group_resource(resource: &Resource) -> GroupResource {
    GroupResource::new(resource.group(), &*resource.plural)
}

fn parse(amounts: &ResourceList) -> Amounts {
    amounts.iter().filter_map(|(name, amount)| Some((name.clone(), amount.parse().ok()?))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    #[test]
    fn the_status_has_the_limits_and_what_was_counted() {
        let amounts = |json| parse(&serde_json::from_value(json).unwrap());
        let cases = [
            // The status says that 1 of 2 CPUs is used, and 1 of 2 of something that is not counted here.
            ("the same in other words", json!({"cpu": "2000m", "x": "2"}), "1000m", ""),
            ("another count", json!({"cpu": "2", "x": "2"}), "0", "patch a/status used.cpu=0 used.x=1"),
            ("another limit", json!({"cpu": "3", "x": "2"}), "1", "patch hard.cpu=3"),
            ("a limit less", json!({"cpu": "2"}), "1", "patch hard.x=null used.x=null"),
        ];
        let quota = object(json!({"status": {"hard": {"cpu": "2", "x": "2"}, "used": {"cpu": "1", "x": "1"}}}));
        for (rule, hard, counted, expected) in cases {
            assert_plan(plan(&quota, &amounts(hard), amounts(json!({"cpu": counted}))), expected, rule);
        }
    }
}
