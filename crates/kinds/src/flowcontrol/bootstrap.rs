//! The flow schemas and priority levels that every cluster starts with.

use serde_json::{Value, json};

use super::{CATCH_ALL, EXEMPT, V1};

/// While this annotation of a default object is `true`, the server undoes changes to its spec.
pub const AUTOUPDATE: &str = "apf.kubernetes.io/autoupdate-spec";

/// The objects to create when a cluster starts.
pub fn bootstrap_objects() -> impl Iterator<Item = Value> {
    let levels = priority_levels().into_iter().map(|level| ("PriorityLevelConfiguration", level));
    let schemas = flow_schemas().into_iter().map(|schema| ("FlowSchema", schema));
    levels.chain(schemas).map(|(kind, (name, spec))| {
        let metadata = json!({"name": name, "annotations": {AUTOUPDATE: "true"}});
        json!({"apiVersion": V1, "kind": kind, "metadata": metadata, "spec": spec})
    })
}

/// The spec that an object of this name must have, if it is one of the two that are fixed.
pub(super) fn fixed_spec(name: &str, all: fn() -> Vec<(&'static str, Value)>) -> Option<Value> {
    let candidates = matches!(name, EXEMPT | CATCH_ALL).then(all)?;
    candidates.into_iter().find(|(known, _)| *known == name).map(|(_, spec)| spec)
}

pub(super) fn priority_levels() -> Vec<(&'static str, Value)> {
    let limited = |shares: u32, lendable: u32, response: Value| {
        let limits =
            json!({"nominalConcurrencyShares": shares, "lendablePercent": lendable, "limitResponse": response});
        json!({"type": "Limited", "limited": limits})
    };
    let queue = |queues: u32, hand: u32| json!({"type": "Queue", "queuing": {"queues": queues, "handSize": hand, "queueLengthLimit": 50}});
    vec![
        (EXEMPT, json!({"type": "Exempt", "exempt": {"nominalConcurrencyShares": 0, "lendablePercent": 0}})),
        (CATCH_ALL, limited(5, 0, json!({"type": "Reject"}))),
        ("global-default", limited(20, 50, queue(128, 6))),
        ("leader-election", limited(10, 0, queue(16, 4))),
        ("node-high", limited(40, 25, queue(64, 6))),
        ("system", limited(30, 33, queue(64, 6))),
        ("workload-high", limited(40, 50, queue(128, 6))),
        ("workload-low", limited(100, 90, queue(128, 6))),
    ]
}

pub(super) fn flow_schemas() -> Vec<(&'static str, Value)> {
    let group = |name: &str| json!({"kind": "Group", "group": {"name": name}});
    let user = |name: &str| json!({"kind": "User", "user": {"name": name}});
    let everyone = [group("system:unauthenticated"), group("system:authenticated")];
    let (manager, scheduler) = (user("system:kube-controller-manager"), user("system:kube-scheduler"));
    let system_accounts =
        json!({"kind": "ServiceAccount", "serviceAccount": {"namespace": "kube-system", "name": "*"}});

    let anywhere = |group: &str, resources: &[&str]| json!({"verbs": ["*"], "apiGroups": [group], "resources": resources, "clusterScope": true, "namespaces": ["*"]});
    let leases = |verbs: &[&str]| json!({"verbs": verbs, "apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "namespaces": ["*"]});
    let all_requests = |subjects: &[&Value]| {
        let urls = json!({"verbs": ["*"], "nonResourceURLs": ["*"]});
        json!({"subjects": subjects, "resourceRules": [anywhere("*", &["*"])], "nonResourceRules": [urls]})
    };
    let probes = json!({
        "subjects": everyone,
        "nonResourceRules": [{"verbs": ["get"], "nonResourceURLs": ["/healthz", "/readyz", "/livez"]}],
    });
    let elections = json!({"subjects": [manager, scheduler, system_accounts], "resourceRules": [leases(&["get", "create", "update"])]});
    let heartbeats = json!({
        "subjects": [group("system:nodes")],
        "resourceRules": [anywhere("", &["nodes", "nodes/status"]), leases(&["*"])],
    });

    let (by_user, by_namespace) = (Some("ByUser"), Some("ByNamespace"));
    let schemas = [
        (EXEMPT, EXEMPT, 1, None, all_requests(&[&group("system:masters")])),
        ("probes", EXEMPT, 2, None, probes),
        ("system-leader-election", "leader-election", 100, by_user, elections),
        ("system-node-high", "node-high", 400, by_user, heartbeats),
        ("system-nodes", "system", 500, by_user, all_requests(&[&group("system:nodes")])),
        ("kube-controller-manager", "workload-high", 800, by_namespace, all_requests(&[&manager])),
        ("kube-scheduler", "workload-high", 800, by_namespace, all_requests(&[&scheduler])),
        ("kube-system-service-accounts", "workload-high", 900, by_namespace, all_requests(&[&system_accounts])),
        ("service-accounts", "workload-low", 9000, by_user, all_requests(&[&group("system:serviceaccounts")])),
        ("global-default", "global-default", 9900, by_user, all_requests(&everyone.each_ref())),
        (CATCH_ALL, CATCH_ALL, 10000, by_user, all_requests(&everyone.each_ref())),
    ];
    let spec = |(name, level, precedence, distinguisher, rule): (_, &str, u32, Option<&str>, Value)| {
        let mut spec =
            json!({"priorityLevelConfiguration": {"name": level}, "matchingPrecedence": precedence, "rules": [rule]});
        if let Some(method) = distinguisher {
            spec["distinguisherMethod"] = json!({"type": method});
        }
        (name, spec)
    };
    schemas.into_iter().map(spec).collect()
}
