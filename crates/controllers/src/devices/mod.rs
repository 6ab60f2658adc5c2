//! The life of ResourceClaims: one for each pod that names a template, reserved while pods use it, and freed after.
//!
//! Allocating devices to a claim is the scheduler's job. Pods whose devices get `taints` are the job of `eviction`.

mod eviction;
mod model;
mod plan;
mod taints;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use kelson_table::Gate;
use model::ResourceClaimTemplate;

use crate::{
    Config,
    objects::{Pod, devices::ResourceClaim},
    runtime::{Cache, Controller, Executor, Index, Key, Kind, Result, Setup, Spec},
};

pub const CONTROLLERS: &[Spec<Config>] = &[
    Spec { component: "resource_claim", ..Spec::new("resourceclaim", "resource-claim-controller", build) }
        .behind(Gate::DynamicResourceAllocation),
    Spec {
        component: "device-taint-eviction",
        ..Spec::new("device-taint-eviction", "device-taint-eviction-controller", eviction::build)
    }
    .behind(Gate::DRADeviceTaints),
];

/// Marks the key of a claim. The others are of pods, whose names have no slash.
const CLAIM: &str = "claim/";

/// By the keys of the templates that they name, and the marked keys of their claims.
const BY_NEED: Index<Pod> = Index {
    name: "resource claim",
    terms: |pod| {
        let templates = pod.spec.resource_claims.iter().filter_map(|it| it.resource_claim_template_name.as_deref());
        let templates = templates.map(|name| Key::new(&pod.metadata.namespace, name));
        let claims = plan::claim_names(pod).map(|name| claim_task(&pod.metadata.namespace, name));
        templates.chain(claims).map(|key| key.to_string()).collect()
    },
};

fn claim_task(namespace: &str, name: &str) -> Key {
    Key::new(namespace, &format!("{CLAIM}{name}"))
}

struct ResourceClaims {
    pods: Cache<Pod>,
    claims: Cache<ResourceClaim>,
    templates: Cache<ResourceClaimTemplate>,
    executor: Executor,
}

fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let controller = ResourceClaims {
        pods: setup.watch(),
        claims: setup.watch(),
        templates: setup.watch(),
        executor: setup.executor(),
    };
    let queue = setup.queue();
    controller.pods.on_change(move |change| {
        for pod in
            change.versions().filter(|pod| !pod.spec.resource_claims.is_empty() || pod.extended_claim_name().is_some())
        {
            queue.add(change.key.clone());
            plan::claim_names(pod).for_each(|name| queue.add(claim_task(change.key.namespace(), name)));
        }
    });
    let (pods, queue) = (controller.pods.clone(), setup.queue());
    let wake_pods =
        move |need: &Key| pods.lookup(&BY_NEED, &need.to_string()).iter().for_each(|pod| queue.add(pod.metadata.key()));
    let (on_template, queue) = (wake_pods.clone(), setup.queue());
    controller.templates.on_change(move |change| on_template(change.key));
    controller.claims.on_change(move |change| {
        let task = claim_task(change.key.namespace(), change.key.name());
        if change.alters(|claim| claim.status.allocation.is_some()) {
            wake_pods(&task);
        }
        queue.add(task);
    });
    Box::new(controller)
}

#[async_trait]
impl Controller for ResourceClaims {
    async fn reconcile(&self, key: &Key) -> Result {
        match key.name().strip_prefix(CLAIM) {
            Some(name) => self.release(key, &Key::new(key.namespace(), name)).await,
            None => self.provide(key).await,
        }
    }
}

impl ResourceClaims {
    async fn provide(&self, key: &Key) -> Result {
        let Some(pod) = self.pods.get(key).filter(|pod| pod.is_active()) else { return Ok(()) };
        let named = |name: &str| Key::new(key.namespace(), name);
        let template = |name: &str| self.templates.get(&named(name));
        let owned = || self.claims.owned_by(&pod.metadata.uid);
        self.executor.run(key, plan::create(&pod, &owned(), template, self.executor.profile())).await?;
        let written = self.executor.run_for_answers(key, plan::record(&pod, &owned())).await?;
        self.executor.run(key, plan::reserve(&written.latest(&pod), |name| self.claims.get(&named(name)))).await
    }

    async fn release(&self, task: &Key, key: &Key) -> Result {
        let Some(claim) = self.claims.get(key) else { return Ok(()) };
        let users = claim.status.reserved_for.iter().filter(|it| it.is_pod()).map(|it| (&it.name, &it.uid));
        let owner = claim.metadata.controller().filter(|it| it.is_a(Pod::RESOURCE)).map(|it| (&it.name, &it.uid));
        let mut pods = HashMap::<&str, Arc<Pod>>::new();
        for (name, uid) in users.chain(owner) {
            let (key, is_it) = (Key::new(key.namespace(), name), |pod: &Arc<Pod>| pod.metadata.uid == *uid);
            // Only the server can say that a pod is gone.
            let pod = match self.pods.get(&key).filter(is_it) {
                None => self.pods.fetch(&key).await?.filter(is_it),
                cached => cached,
            };
            pods.extend(pod.map(|pod| (uid.as_str(), pod)));
        }
        self.executor.run(task, plan::release(&claim, |uid| pods.get(uid).cloned())).await
    }
}
