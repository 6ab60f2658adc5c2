//! Deletes the pods whose devices have a `NoExecute` taint that they do not tolerate, and reports on each rule.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    plan::claim_names,
    taints::{self, Source},
};
use crate::{
    Config,
    memory::Memory,
    objects::{
        Pod,
        devices::{ResourceClaim, Slice, TaintRule},
    },
    runtime::{Cache, Controller, Executor, Index, Key, Result, Setup},
};

const SLICES_BY_POOL: Index<Slice> = Index { name: "pool", terms: |slice| vec![pool_of(slice)] };
const CLAIMS_BY_POOL: Index<ResourceClaim> = Index { name: "pool", terms: pools_of };

fn pool_of(Slice { spec, .. }: &Slice) -> String {
    format!("{}/{}", spec.driver, spec.pool.name)
}

fn pools_of(claim: &ResourceClaim) -> Vec<String> {
    let mut pools = Vec::from_iter(claim.allocated_devices().iter().map(|it| format!("{}/{}", it.driver, it.pool)));
    pools.sort();
    pools.dedup();
    pools
}

/// A key with a namespace is a claim's, and one without is a rule's.
struct Evictor {
    pods: Cache<Pod>,
    claims: Cache<ResourceClaim>,
    slices: Cache<Slice>,
    rules: Cache<TaintRule>,
    /// How many pods each rule has evicted.
    evicted: Memory<TaintRule, usize>,
    executor: Executor,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let rules = setup.watch::<TaintRule>();
    let evictor = Evictor {
        pods: setup.watch(),
        claims: setup.watch(),
        slices: setup.watch(),
        evicted: Memory::new(&rules),
        rules,
        executor: setup.executor(),
    };
    evictor.claims.wakes(&setup.queue());
    let queue = setup.queue();
    evictor.pods.on_change(move |change| {
        if change.alters(|pod| (&pod.spec.node_name, pod.is_active())) {
            change.versions().flat_map(claim_names).for_each(|name| queue.add(Key::new(change.key.namespace(), name)));
        }
    });
    let (claims, queue) = (evictor.claims.clone(), setup.queue());
    evictor.slices.on_change(move |change| {
        let is_evicting = |slice: &&Slice| slice.spec.devices.iter().flat_map(|it| &it.taints).any(taints::evicts);
        if let Some(slice) = change.new.filter(is_evicting) {
            claims.lookup(&CLAIMS_BY_POOL, &pool_of(slice)).iter().for_each(|claim| queue.add(claim.metadata.key()));
        }
    });
    let (claims, queue) = (evictor.claims.clone(), setup.queue());
    evictor.rules.on_change(move |change| {
        queue.add(change.key.clone());
        if let Some(rule) = change.new.filter(|rule| taints::evicts(&rule.spec.taint) && change.alters(|it| &it.spec)) {
            claims.all().iter().filter(|it| taints::selected(rule, it) > 0).for_each(|it| queue.add(it.metadata.key()));
        }
    });
    Box::new(evictor)
}

#[async_trait]
impl Controller for Evictor {
    async fn reconcile(&self, key: &Key) -> Result {
        if key.namespace().is_empty() { self.report(key).await } else { self.evict(key).await }
    }
}

impl Evictor {
    /// Those that have a node and have not ended.
    fn users(&self, claim: &ResourceClaim) -> Vec<Arc<Pod>> {
        let users = claim.status.reserved_for.iter().filter(|user| user.is_pod()).filter_map(|user| {
            self.pods.get(&Key::new(&claim.metadata.namespace, &user.name)).filter(|pod| pod.metadata.uid == user.uid)
        });
        users.filter(|pod| pod.is_active() && !pod.spec.node_name.is_empty()).collect()
    }

    fn newest_slices(&self, pool: &str) -> Vec<Arc<Slice>> {
        let mut slices = self.slices.lookup(&SLICES_BY_POOL, pool);
        let newest = slices.iter().map(|slice| slice.spec.pool.generation).max();
        slices.retain(|slice| Some(slice.spec.pool.generation) == newest);
        slices
    }

    async fn evict(&self, key: &Key) -> Result {
        let rules = self.rules.all();
        // A claim that has gone, or lost its devices, no longer tells which rules counted its pods.
        rules
            .iter()
            .filter(|it| taints::evicts(&it.spec.taint))
            .for_each(|it| self.executor.queue().add(it.metadata.key()));
        let Some(claim) = self.claims.get(key) else { return Ok(()) };
        let slices = Vec::from_iter(pools_of(&claim).iter().flat_map(|pool| self.newest_slices(pool)));
        let Some((time, source)) = taints::first_eviction(&claim, &slices, &rules) else { return Ok(()) };
        for pod in self.users(&claim) {
            let plan = taints::evict(&pod, time, source, self.executor.now());
            let written = self.executor.run_for_answers(key, plan).await?;
            if let Source::Rule(rule) = source
                && !Arc::ptr_eq(&written.latest(&pod), &pod)
            {
                self.evicted.with(&rule.metadata, |count| *count += 1);
                self.executor.queue().add(rule.metadata.key());
            }
        }
        Ok(())
    }

    async fn report(&self, key: &Key) -> Result {
        let Some(rule) = self.rules.get(key) else { return Ok(()) };
        let (claims, evicted) = (self.claims.all(), self.evicted.with(&rule.metadata, |count| *count));
        self.executor.queue().pace(key.clone(), claims.len());
        let plan = taints::report(&rule, &claims, |claim| self.users(claim), evicted, self.executor.now());
        self.executor.run(key, plan).await
    }
}
