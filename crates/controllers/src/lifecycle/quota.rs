//! Keeps each ResourceQuota's usage true. Admission raises it as objects are made; this counts them again.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_kinds::quota::{charged_resource, count_usage, in_scope, is_itemised, usage};
use kelson_meta::{GroupResource, Quantity};
use kelson_types::{
    Json,
    core::v1::{PersistentVolumeClaim, Pod, ResourceQuotaSpec, Service},
    resource::v1::ResourceClaim,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    Config,
    objects::{Meta, ResourceList},
    runtime::{Api, Cache, Catalog, Controller, Key, Patch, Queue, Resource, Result, Roster, Setup, kind, replacing},
};

const DEFINITIONS: Resource =
    Resource::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");
/// Admission has already charged for a new object, so checking its sums can wait.
const AUDIT_DELAY: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(10);

type Amounts = BTreeMap<String, Quantity>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Quota {
    metadata: Meta,
    spec: Value,
    status: QuotaStatus,
}
kind!(Quota, "v1", "ResourceQuota", "resourcequotas");

#[derive(Default, Deserialize)]
#[serde(default)]
struct QuotaStatus {
    hard: ResourceList,
    used: ResourceList,
}

struct Accountant {
    quotas: Cache<Quota>,
    charged: Roster,
    api: Api,
    queue: Queue,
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
    let charged = Roster::new(setup, move |resource, change| {
        let (affected, delay) = match change.old {
            _ if *resource == DEFINITIONS => (all.all(), Duration::ZERO),
            Some(_) if change.new.is_some() && !is_itemised(&group_resource(resource)) => return,
            Some(_) => (all.in_namespace(change.key.namespace()), Duration::ZERO),
            None => (all.in_namespace(change.key.namespace()), AUDIT_DELAY),
        };
        affected.iter().for_each(|quota| queue.add_after(quota.metadata.key(), delay));
    });
    Box::new(Accountant { quotas, charged, api: setup.api(), queue: setup.queue() })
}

#[async_trait]
impl Controller for Accountant {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(quota) = self.quotas.get(key) else {
            self.charged.assign(key, &[]);
            return Ok(());
        };
        let spec = ResourceQuotaSpec::from_value(quota.spec.clone());
        let resources = self.follow_charged(key, &spec).await?;
        let recorded = parse(&quota.status.used);

        let began = Instant::now();
        let counted = self.count(key.namespace(), &spec, &resources).await?;
        self.queue.hold(key.clone(), (began.elapsed() * 10).min(LONGEST_REST));
        // What cannot be counted here, such as a limit that an extension enforces, stays as recorded.
        let mut used = recorded.clone();
        used.retain(|name, _| spec.hard.contains_key(name));
        used.extend(counted);
        if used != recorded || spec.hard != parse(&quota.status.hard) {
            let [hard, used] =
                [(&quota.status.hard, &spec.hard), (&quota.status.used, &used)].map(|(present, wanted)| {
                    replacing(
                        present,
                        &wanted.iter().map(|(name, amount)| (name.clone(), amount.to_string())).collect(),
                    )
                });
            // A charge since the quota was read makes this fail, so none is lost.
            self.quotas.patch(&quota, Patch::status(json!({"hard": hard, "used": used}))).await?;
        }
        Ok(())
    }
}

impl Accountant {
    /// Watches the served resources that the quota limits, and returns them.
    async fn follow_charged(&self, key: &Key, spec: &ResourceQuotaSpec) -> Result<Vec<Resource>> {
        let mut missing: Vec<_> = spec.hard.keys().filter_map(|name| charged_resource(name)).collect();
        let mut resources = Vec::new();
        for served in Catalog::discover(&self.api).await?.served {
            let name = group_resource(&served.resource);
            if missing.contains(&name) && served.namespaced && served.allows(&["list", "watch"]) {
                missing.retain(|other| *other != name);
                resources.push(served.resource);
            }
        }
        let covered = self.charged.covered(key);
        if !resources.iter().all(|resource| covered.contains(resource)) {
            self.queue.add_after(key.clone(), AUDIT_DELAY);
        }
        let awaited = (!missing.is_empty()).then_some(DEFINITIONS);
        self.charged.assign(key, &resources.iter().cloned().chain(awaited).collect::<Vec<_>>());
        Ok(resources)
    }

    /// From the server, since a cache could be older than the charges that it is to replace.
    async fn count(&self, namespace: &str, spec: &ResourceQuotaSpec, resources: &[Resource]) -> Result<Amounts> {
        let mut totals = Amounts::new();
        for resource in resources {
            let charged = group_resource(resource);
            let names = spec.hard.keys().filter(|name| charged_resource(name).as_ref() == Some(&charged));
            totals.extend(names.map(|name| (name.clone(), Quantity::from(0))));
            let mut add = |cost: Amounts| {
                for (name, amount) in cost {
                    totals.entry(name).and_modify(|total| *total += &amount);
                }
            };
            if is_itemised(&charged) {
                let charge = |object| {
                    let object = typed(&charged, object);
                    if in_scope(spec, &*object) {
                        add(usage(&charged, &*object, Timestamp::now()));
                    }
                };
                self.api.list(resource, namespace, charge).await?;
            } else if spec.scopes.is_empty() && spec.scope_selector.iter().all(|it| it.match_expressions.is_empty()) {
                self.api.list(resource, namespace, |IgnoredAny| add(count_usage(&charged))).await?;
            }
        }
        Ok(totals)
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
