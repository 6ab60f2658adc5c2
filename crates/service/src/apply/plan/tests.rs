use serde_json::{Value, json};

use super::*;

fn service(metadata: Value, spec: Value) -> Service {
    let mut service: Service = serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
    service.metadata.name = Some("web".into());
    service
}

/// A live Service: `spec` over one port and an allocated address, with the server's defaults.
fn live(spec: Value) -> Service {
    let mut whole = json!({"clusterIP": "10.0.0.5", "ipFamilies": ["IPv4"], "ports": [{"port": 80}]});
    whole.as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    successor(&service(json!({}), whole), &Service::default()).unwrap()
}

fn desired(mut spec: Value) -> Service {
    spec.as_object_mut().unwrap().entry("ports").or_insert(json!([{"port": 80}]));
    service(json!({}), spec)
}

fn summary(plan: Result<Plan, Error>) -> String {
    let fields =
        |changes: &[Change]| changes.iter().map(|c| c.field.replace("spec.", "")).collect::<Vec<_>>().join(" ");
    match plan {
        Ok(Plan::Update { changes, .. }) => format!("update {}", fields(&changes)),
        Ok(Plan::Recreate { immutable, .. }) => format!("recreate {}", fields(&immutable)),
        Err(Error::Invalid { field, .. }) => format!("refuse {field}"),
        other => format!("{:?}", other.unwrap()).to_lowercase(),
    }
}

#[test]
fn a_plan_changes_only_what_it_must() {
    let local = json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "healthCheckNodePort": 31000,
        "ports": [{"port": 80, "nodePort": 30080}]});
    let dual = json!({"ipFamilyPolicy": "RequireDualStack", "clusterIPs": ["10.0.0.5", "fd00::5"]});
    let headless = json!({"clusterIP": "None", "selector": {"a": "b"}});
    let cases = [
        (
            "allocations are no difference",
            &local,
            json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"}),
            "unchanged",
        ),
        (
            "nor are zero values",
            &json!({}),
            json!({"type": "", "selector": {}, "publishNotReadyAddresses": false}),
            "unchanged",
        ),
        (
            "no type means ClusterIP",
            &local,
            json!({}),
            "update allocateLoadBalancerNodePorts externalTrafficPolicy healthCheckNodePort ports[0].nodePort type",
        ),
        (
            "a left-out field is reset",
            &json!({"sessionAffinity": "ClientIP"}),
            json!({}),
            "update sessionAffinity sessionAffinityConfig",
        ),
        ("a second family is kept", &dual, json!({"ipFamilyPolicy": "RequireDualStack"}), "unchanged"),
        ("or released in place", &dual, json!({}), "update clusterIPs ipFamilies ipFamilyPolicy"),
        (
            "an address has many spellings",
            &dual,
            json!({"ipFamilyPolicy": "RequireDualStack", "clusterIP": "10.0.0.5", "clusterIPs": ["10.0.0.5", "fd00:0::05"]}),
            "unchanged",
        ),
        (
            "a second address is immutable",
            &dual,
            json!({"ipFamilyPolicy": "RequireDualStack", "clusterIP": "10.0.0.5", "clusterIPs": ["10.0.0.5", "fd00::6"]}),
            "recreate clusterIPs[1]",
        ),
        ("so is the first", &json!({}), json!({"clusterIP": "10.0.0.6"}), "recreate clusterIP"),
        ("and its family", &json!({}), json!({"ipFamilies": ["IPv6"]}), "recreate ipFamilies[0]"),
        ("headless is not the default", &headless, json!({}), "recreate clusterIP"),
        (
            "a headless family changes in place",
            &headless,
            json!({"clusterIP": "None", "selector": {"a": "b"}, "ipFamilies": ["IPv6"]}),
            "update ipFamilies",
        ),
        (
            "a class cannot be added",
            &local,
            json!({"type": "LoadBalancer", "loadBalancerClass": "a.b/c"}),
            "recreate loadBalancerClass",
        ),
        (
            "the health-check port cannot move",
            &local,
            json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "healthCheckNodePort": 31001}),
            "recreate healthCheckNodePort",
        ),
        (
            "a field of another type",
            &local,
            json!({"externalTrafficPolicy": "Local"}),
            "refuse spec.externalTrafficPolicy",
        ),
        (
            "a port of another type",
            &local,
            json!({"ports": [{"port": 80, "nodePort": 30080}]}),
            "refuse spec.ports[0].nodePort",
        ),
    ];
    for (rule, before, after, expected) in cases {
        assert_eq!(summary(plan(&desired(after), Some(&live(before.clone())))), expected, "{rule}");
    }
}

#[test]
fn node_ports_follow_their_port() {
    let before = live(json!({"type": "NodePort", "ports": [
        {"name": "a", "port": 80, "nodePort": 30080}, {"name": "b", "port": 81, "nodePort": 30081}]}));
    let cases = [
        ("reordered", json!([{"name": "b", "port": 81}, {"name": "a", "port": 80}]), [Some(30081), Some(30080)]),
        ("names swapped", json!([{"name": "b", "port": 80}, {"name": "a", "port": 81}]), [Some(30080), Some(30081)]),
        ("renumbered", json!([{"name": "a", "port": 90}, {"name": "c", "port": 91}]), [Some(30080), None]),
        ("number beats name", json!([{"name": "a", "port": 90}, {"name": "c", "port": 80}]), [None, Some(30080)]),
        (
            "pinned elsewhere",
            json!([{"name": "a", "port": 80}, {"name": "b", "port": 81, "nodePort": 30080}]),
            [None, Some(30080)],
        ),
    ];
    for (rule, ports, expected) in cases {
        let after = successor(&desired(json!({"type": "NodePort", "ports": ports})), &before).unwrap();
        let kept: Vec<_> = after.spec.unwrap().port_list().iter().map(|port| port.node_port).collect();
        assert_eq!(kept, expected, "{rule}");
    }
}

#[test]
fn our_metadata_goes_with_the_manifest_and_other_peoples_stays() {
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": "1"});
    let ours = json!({"labels": {"ours": "1"}, "annotations": {"ours": "1"}, "finalizers": ["a.b/ours"], "ownerReferences": [owner]});
    let first = service(ours, json!({}));
    let Ok(Plan::Create { service: mut stored }) = plan(&first, None) else { panic!("expected a create") };
    stored.metadata.labels.get_or_insert_default().insert("theirs".into(), "1".into());
    stored.metadata.annotations.get_or_insert_default().insert("theirs".into(), "1".into());
    stored.metadata.finalizers.get_or_insert_default().insert(0, "a.b/theirs".into());
    assert_eq!(plan(&first, Some(&stored)).unwrap(), Plan::Unchanged);

    let Ok(Plan::Update { service: after, .. }) = plan(&service(json!({}), json!({})), Some(&stored)) else {
        panic!("expected an update")
    };
    let theirs =
        json!({"name": "web", "labels": {"theirs": "1"}, "annotations": {"theirs": "1"}, "finalizers": ["a.b/theirs"]});
    assert_eq!(json!(after.metadata), theirs);
}

#[test]
fn a_service_that_is_being_deleted_is_only_waited_for() {
    let going = service(json!({"deletionTimestamp": "2025-01-01T00:00:00Z", "finalizers": ["a.b/c"]}), json!({}));
    let waiting = Plan::WaitForDeletion { finalizers: vec!["a.b/c".into()] };
    assert_eq!(plan(&desired(json!({"clusterIP": "None"})), Some(&going)).unwrap(), waiting);
}
