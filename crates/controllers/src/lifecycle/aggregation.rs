//! Fills an aggregated ClusterRole with the rules of the roles that it selects.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Config,
    objects::{Meta, Selector, Shared, or_default},
    runtime::{Cache, Controller, Index, Key, Kind, Patch, Result, Setup, kind},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterRole {
    metadata: Meta,
    aggregation_rule: Option<AggregationRule>,
    #[serde(deserialize_with = "or_default")]
    rules: Vec<Shared<Value>>,
}
kind!(ClusterRole, "rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles");

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AggregationRule {
    cluster_role_selectors: Vec<Selector>,
}

/// Aggregated roles are under the empty term.
const AGGREGATED: Index<ClusterRole> =
    Index { name: "aggregated", terms: |role| role.aggregation_rule.iter().map(|_| String::new()).collect() };

struct Aggregator {
    roles: Cache<ClusterRole>,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (roles, queue) = (setup.watch::<ClusterRole>(), setup.queue());
    let aggregator = Aggregator { roles: roles.clone() };
    aggregator.roles.on_change(move |_| {
        roles.lookup(&AGGREGATED, "").iter().for_each(|role| queue.add(role.metadata.key()));
    });
    Box::new(aggregator)
}

#[async_trait]
impl Controller for Aggregator {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(role) = self.roles.get(key) else { return Ok(()) };
        let Some(aggregation) = &role.aggregation_rule else { return Ok(()) };
        let mut rules = Vec::new();
        for part in aggregation.cluster_role_selectors.iter().flat_map(|selector| self.roles.selected("", selector)) {
            for rule in part.rules.iter().filter(|_| part.metadata.uid != role.metadata.uid) {
                if !rules.contains(rule) {
                    rules.push(rule.clone());
                }
            }
        }
        if rules != role.rules {
            let resource = ClusterRole::RESOURCE;
            let body = json!({"apiVersion": resource.api_version, "kind": resource.kind, "rules": rules});
            self.roles.patch(&role, Patch::apply("clusterrole-aggregation-controller", body)).await?;
        }
        Ok(())
    }
}
