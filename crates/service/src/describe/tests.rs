use serde_json::{Value, json};

use super::*;

/// A healthy Service with one ready pod, with `edits` made at JSON pointers.
fn report(edits: &[(&str, Value)]) -> Report {
    let mut world = json!({
        "service": {
            "metadata": {"name": "web", "namespace": "shop"},
            "spec": {"selector": {"app": "web"}, "ipFamilies": ["IPv4"], "ports": [{"name": "http", "port": 80, "targetPort": "web"}]},
        },
        "slices": [slice("IPv4", ["10.0.0.1".to_owned()])],
        "endpoints": {"metadata": {}, "subsets": [{"addresses": [{"ip": "10.0.0.1"}], "ports": [{"port": 8080}]}]},
        "pods": [{
            "metadata": {"name": "web-1", "labels": {"app": "web", "tier": "front"}},
            "spec": {"nodeName": "a", "containers": [{"ports": [{"name": "web"}]}]},
            "status": {"phase": "Running", "podIPs": [{"ip": "10.0.0.1"}], "conditions": [{"type": "Ready", "status": "True"}]},
        }],
    });
    for (pointer, value) in edits {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match world.pointer_mut(parent).unwrap() {
            Value::Array(items) => items.push(value.clone()),
            object => object[key] = value.clone(),
        }
    }
    let slices: Vec<wire::Slice> = serde_json::from_value(world["slices"].take()).unwrap();
    let endpoints: Option<Endpoints> = serde_json::from_value(world["endpoints"].take()).unwrap();
    let pods: Option<Vec<wire::Pod>> = serde_json::from_value(world["pods"].take()).unwrap();
    let evidence = Evidence {
        service: serde_json::from_value(world["service"].take()).unwrap(),
        slices: &slices,
        endpoints: endpoints.as_ref(),
        pods: pods.as_deref(),
        events: Vec::new(),
        unseen: Vec::new(),
    };
    evidence.into_report("2025-01-01T00:05:00Z".parse().unwrap())
}

fn slice(family: &str, addresses: impl IntoIterator<Item = String>) -> Value {
    let endpoints: Vec<_> = addresses.into_iter().map(|address| json!({"addresses": [address]})).collect();
    json!({"addressType": family, "ports": [{"name": "http", "port": 8080}], "endpoints": endpoints})
}

fn many(count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(|n| format!("10.0.{}.{}", n / 256, n % 256))
}

#[test]
fn each_fault_raises_its_finding_and_no_other() {
    let no_legacy = || ("/endpoints", Value::Null);
    let no_slices = || ("/slices", json!([]));
    let no_selector = || ("/service/spec/selector", Value::Null);
    let unreadable_pods = || ("/pods", Value::Null);
    let unready = || ("/slices/0/endpoints/0/conditions", json!({"ready": false}));
    let balancer = || ("/service/spec/type", json!("LoadBalancer"));
    let v6 = || slice("IPv6", ["fd00::1".to_owned()]);
    let crashing = json!({"containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]});
    let terminating = json!({"addresses": ["10.0.0.2"], "conditions": {"ready": false, "terminating": true}});
    let addresses: Vec<_> = many(1200).map(|ip| json!({"ip": ip})).collect();
    let cases = [
        ("healthy", vec![], "", ""),
        ("hand-made slices alone", vec![no_selector(), no_legacy()], "", ""),
        ("pods cannot be read", vec![unreadable_pods()], "", ""),
        ("an alias", vec![("/service/spec/type", json!("ExternalName")), no_slices()], "", ""),
        ("a pod is leaving", vec![("/slices/0/endpoints/-", terminating)], "", ""),
        ("dual-stack", vec![("/service/spec/ipFamilies/-", json!("IPv6")), ("/slices/-", v6())], "", ""),
        (
            "a balancer",
            vec![balancer(), ("/service/status", json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}))],
            "",
            "",
        ),
        (
            "a typo",
            vec![("/service/spec/selector/app", json!("wbe")), no_slices(), no_legacy()],
            "NoMatchingPods",
            "web-1, with app=web.",
        ),
        (
            "finished pods",
            vec![("/pods/0/status/phase", json!("Failed")), no_slices(), no_legacy()],
            "NoMatchingPods",
            "finished",
        ),
        (
            "a crash",
            vec![("/pods/0/status", crashing), no_slices(), no_legacy()],
            "PodsNotReady",
            "web-1 (CrashLoopBackOff)",
        ),
        ("unready, seen in slices", vec![unreadable_pods(), unready(), no_legacy()], "PodsNotReady", "10.0.0.1"),
        (
            "a port name",
            vec![("/pods/0/spec/containers", json!([{}]))],
            "NamedPortMissing",
            "\"web\", which is missing from web-1",
        ),
        (
            "the same, seen in slices",
            vec![unreadable_pods(), ("/slices/0/ports", Value::Null), no_legacy()],
            "NamedPortMissing",
            "\"web\"",
        ),
        (
            "a slice's port",
            vec![no_selector(), ("/slices/0/ports/0/name", json!("www"))],
            "PortNameMismatch",
            "\"www\"",
        ),
        ("its protocol", vec![no_selector(), ("/slices/0/ports/0/protocol", json!("UDP"))], "PortNameMismatch", "UDP"),
        (
            "a stale address",
            vec![("/endpoints/subsets/0/addresses/0/ip", json!("10.0.0.9"))],
            "EndpointsOutOfSync",
            "10.0.0.9",
        ),
        ("a stale port", vec![("/endpoints/subsets/0/ports/0/port", json!(81))], "EndpointsOutOfSync", "port 81"),
        ("stale readiness", vec![unready()], "PodsNotReady EndpointsOutOfSync", "readiness differs"),
        (
            "truncation is no disagreement",
            vec![
                ("/slices/-", slice("IPv4", many(1200))),
                ("/endpoints/metadata/annotations", json!({"endpoints.kubernetes.io/over-capacity": "truncated"})),
            ],
            "EndpointsTruncated",
            "cut off",
        ),
        (
            "nor is the mirror's",
            vec![
                no_selector(),
                ("/slices/-", slice("IPv4", many(1000))),
                ("/endpoints/subsets/0/addresses", json!(addresses)),
            ],
            "EndpointsTruncated",
            "mirrored",
        ),
        ("nothing at all", vec![no_selector(), no_slices(), no_legacy()], "NoEndpoints", "no selector"),
        ("no controller", vec![no_slices(), no_legacy()], "NoEndpoints", "no slice lists them"),
        ("the other family", vec![("/slices", json!([v6()])), no_legacy()], "AddressFamilyMismatch", "all IPv6"),
        (
            "the same, seen in pods",
            vec![("/service/spec/ipFamilies", json!(["IPv6"])), no_slices(), no_legacy()],
            "AddressFamilyMismatch",
            "all IPv4",
        ),
        ("no balancer", vec![balancer()], "LoadBalancerPending", "address"),
        (
            "a finalizer",
            vec![
                ("/service/metadata", json!({"deletionTimestamp": "2025-01-01T00:00:00Z", "finalizers": ["a.b/slow"]})),
                balancer(),
            ],
            "StuckDeleting",
            "5m for a.b/slow",
        ),
    ];
    for (fault, edits, codes, hint) in cases {
        let findings = report(&edits).findings;
        assert_eq!(findings.iter().map(|f| f.code.to_string()).collect::<Vec<_>>().join(" "), codes, "{fault}");
        let causes: String = findings.iter().map(|finding| finding.cause.as_str()).collect();
        assert!(causes.contains(hint), "{fault}: {causes}");
    }
}

#[test]
fn an_endpoint_in_two_slices_counts_once_in_its_better_state() {
    let report = report(&[
        ("/slices/0/endpoints/0/conditions", json!({"ready": false})),
        ("/slices/-", slice("IPv4", many(3))),
        ("/slices/-", slice("IPv6", ["fd00::1".to_owned(), "fd00:0::01".to_owned()])),
    ]);
    assert_eq!((report.ready, report.total), (4, 4));
    let backends: Vec<_> = report.ports[0].backends.iter().map(Backend::to_string).collect();
    assert_eq!(backends, ["10.0.0.1:8080", "10.0.0.2:8080", "10.0.0.3:8080", "[fd00::1]:8080"]);
}
