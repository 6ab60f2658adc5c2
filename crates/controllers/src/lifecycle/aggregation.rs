//! Fills an aggregated ClusterRole with the rules of the roles that it selects.

use std::sync::Arc;

use crate::{
    Config,
    objects::{Meta, Selector, Shared},
    runtime::{Controller, Index, Patch, Plan, Setup, kind},
    typed::Partial,
};

view! {
    struct ClusterRole: rbac::v1::ClusterRole {
        metadata: Meta,
        aggregation_rule: Option<AggregationRule>,
        rules: Vec<Shared<Partial<kelson_types::rbac::v1::PolicyRule>>>,
    }

    struct AggregationRule: rbac::v1::AggregationRule {
        cluster_role_selectors: Vec<Selector>,
    }
}
kind!(ClusterRole);

/// Aggregated roles are under the empty term.
const AGGREGATED: Index<ClusterRole> =
    Index { name: "aggregated", terms: |role| role.aggregation_rule.iter().map(|_| String::new()).collect() };

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let roles = setup.watch::<ClusterRole>();
    let (all, queue) = (roles.clone(), setup.queue());
    roles.on_change(move |_| all.lookup(&AGGREGATED, "").iter().for_each(|role| queue.add(role.metadata.key())));
    setup.planner(move |key, _| {
        roles.get(key).map_or_else(Plan::new, |role| plan(&role, |selector| roles.selected("", selector)))
    })
}

fn plan(role: &ClusterRole, select: impl Fn(&Selector) -> Vec<Arc<ClusterRole>>) -> Plan {
    let Some(aggregation) = &role.aggregation_rule else { return Plan::new() };
    let mut rules = Vec::new();
    for part in aggregation.cluster_role_selectors.iter().flat_map(select) {
        for rule in part.rules.iter().filter(|_| part.metadata.uid != role.metadata.uid) {
            if !rules.contains(rule) {
                rules.push(rule.clone());
            }
        }
    }
    let apply = || Patch::apply("clusterrole-aggregation-controller", fields!(rbac::v1::ClusterRole { rules: rules }));
    Plan::new().patch(role, (rules != role.rules).then(apply))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    #[test]
    fn a_role_gets_each_rule_of_the_others_once() {
        let role = |name: &str, verbs: &str| -> Arc<ClusterRole> {
            let rules = Vec::from_iter(verbs.split_whitespace().map(|verb| json!({"verbs": [verb]})));
            object(
                json!({"metadata": {"name": name}, "aggregationRule": {"clusterRoleSelectors": [{}]}, "rules": rules}),
            )
        };
        let cases = [
            ("", "get list", "get", "patch a?force=true rules=[{verbs:[get]},{verbs:[list]}]"),
            ("get list", "get", "list", ""),
            ("delete", "", "", "patch rules=[]"),
        ];
        for (own, first, second, expected) in cases {
            let all = [role("a", own), role("b", first), role("c", second)];
            assert_plan(plan(&all[0], |_| all.to_vec()), expected, own);
        }
    }
}
