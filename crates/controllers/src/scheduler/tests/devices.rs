use super::*;

pub fn claiming(name: &str) -> Value {
    pod("ml", json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}))
}

pub fn request(patch: Value) -> Value {
    merged(json!({"deviceClassName": "gpu", "count": 1}), patch)
}

pub fn claim(requests: &[Value]) -> Value {
    let named = |(number, it)| json!({"name": format!("r{number}"), "exactly": it});
    json!({"spec": {"devices": {"requests": Vec::from_iter(requests.iter().enumerate().map(named))}}})
}

pub fn selecting(expression: &str) -> Value {
    request(json!({"selectors": [{"cel": {"expression": expression}}]}))
}

/// `a` has the devices 0 to 2, of which the last two share a bus. `b` has one.
fn with_devices() -> State {
    let mut state = cluster("a b c", &[]);
    let device = |number: i32| json!({"name": format!("d{number}"), "attributes": {"number": {"int": number}, "bus": {"int": number.min(1)}}});
    for (name, node, generation, count) in [("a", "a", 1, 3), ("b", "b", 2, 1), ("outdated", "b", 1, 9)] {
        let pool = json!({"name": node, "generation": generation, "resourceSliceCount": 1});
        let spec = json!({"driver": "gpu.test", "nodeName": node, "pool": pool, "devices": Vec::from_iter((0..count).map(device))});
        state.objects.slices.assume(global(name, json!({"spec": spec})));
    }
    state
        .objects
        .device_classes
        .assume(global("gpu", json!({"spec": {"config": [{"opaque": {"driver": "gpu.test"}}]}})));
    state
}

#[test]
fn a_claim_gets_devices_that_meet_all_of_its_requests() {
    let count = |count| request(json!({"count": count}));
    let same_bus =
        |claim| merged(claim, json!({"spec": {"devices": {"constraints": [{"matchAttribute": "gpu.test/bus"}]}}}));
    let ways = [merged(count(4), json!({"name": "many"})), merged(count(2), json!({"name": "few"}))];
    let cases = [
        ("a count", claim(&[count(2)]), "r0 d0, r0 d1"),
        ("too many", claim(&[count(4)]), ""),
        ("all", claim(&[request(json!({"allocationMode": "All"}))]), "r0 d0, r0 d1, r0 d2"),
        ("a selector", claim(&[selecting("device.attributes['gpu.test'].number == 2")]), "r0 d2"),
        (
            "a choice is taken back",
            claim(&[count(1), selecting("device.attributes['gpu.test'].bus == 0")]),
            "r0 d1, r1 d0",
        ),
        ("a constraint", same_bus(claim(&[count(1), count(1)])), "r0 d1, r1 d2"),
        ("one that cannot hold", same_bus(claim(&[count(3)])), ""),
        (
            "alternatives",
            json!({"spec": {"devices": {"requests": [{"name": "r", "firstAvailable": ways}]}}}),
            "r/few d0, r/few d1",
        ),
    ];
    for (rule, claim, expected) in cases {
        let mut state = with_devices();
        state.objects.resource_claims.assume(named("x", claim));
        state.round(&[claiming("x")]);
        let allocation = state.objects.resource_claims.get("ns", "x").unwrap().status.allocation.clone();
        let results =
            allocation.iter().flat_map(|it| &it.devices.results).map(|it| format!("{} {}", it.request, it.device));
        assert_eq!(Vec::from_iter(results).join(", "), expected, "{rule}");
        assert!(allocation.is_none_or(|it| it.node_selector.is_some() && it.devices.config[0].source == "FromClass"));
    }
}

#[test]
fn a_device_goes_to_one_claim_and_a_claim_to_any_pods() {
    let mut state = with_devices();
    for (name, is_admin) in [("x", false), ("y", false), ("z", true)] {
        state
            .objects
            .resource_claims
            .assume(named(name, claim(&[request(json!({"count": 2, "adminAccess": is_admin}))])));
    }
    assert_eq!(state.round(&["x", "x", "y", "z"].map(claiming)), "a, a, refuse, a");
    assert_eq!(state.objects.resource_claims.get("ns", "x").unwrap().status.reserved_for.len(), 2);
}

#[test]
fn an_allocation_out_of_reach_is_given_back_unless_another_pod_uses_it() {
    for (consumers, expected) in [(json!([]), "free x"), (json!([{"uid": "other"}]), "refuse")] {
        let mut state = with_devices();
        let allocation = json!({"nodeSelector": crate::objects::NodeSelectorTerms::only("gone")});
        state
            .objects
            .resource_claims
            .assume(named("x", json!({"status": {"allocation": allocation, "reservedFor": consumers}})));
        assert_eq!(state.round(&[claiming("x")]), expected);
    }
}

#[test]
fn a_faulty_claim_is_named_as_the_cause() {
    // The search goes through every order of the first eleven devices before it finds that the last has no match.
    let endless = claim(&[vec![request(json!({})); 11], vec![selecting("false")]].concat());
    let constraint = json!({"spec": {"devices": {"constraints": [{"matchAttribute": "gpu.test/bus"}]}}});
    let uneven = merged(claim(&[request(json!({"allocationMode": "All"}))]), constraint);
    let cases = [
        (claim(&[request(json!({"deviceClassName": "typo"}))]), "request r0: device class typo does not exist"),
        (claim(&[selecting("device.attributes['gpu.test'].typo")]), "no such key: typo"),
        (uneven, "d1 breaks a constraint"),
        (endless, "gave up after trying"),
    ];
    for (claim, expected) in cases {
        let mut state = with_devices();
        let devices = Vec::from_iter((0..12).map(|number| json!({"name": format!("d{number}")})));
        let spec = json!({"driver": "gpu.test", "nodeName": "c", "pool": {"name": "c", "resourceSliceCount": 1}, "devices": devices});
        state.objects.slices.assume(global("c", json!({"spec": spec})));
        state.objects.resource_claims.assume(named("x", claim));
        let refusal = state.refusal(claiming("x"));
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_class_is_configured_once_for_all_of_its_requests() {
    let mut state = with_devices();
    state.objects.resource_claims.assume(named("x", claim(&[request(json!({"count": 2})), request(json!({}))])));
    assert_eq!(state.round(&[claiming("x")]), "a");
    let allocation = state.objects.resource_claims.get("ns", "x").unwrap().status.allocation.clone().unwrap();
    let expected = json!([{"source": "FromClass", "requests": ["r0", "r1"], "opaque": {"driver": "gpu.test"}}]);
    assert_eq!(json!(allocation.devices.config), expected);
}

#[test]
fn a_later_alternative_may_ask_for_all_devices() {
    let mut state = with_devices();
    let ways = [request(json!({"name": "many", "count": 9})), request(json!({"name": "all", "allocationMode": "All"}))];
    let claim = json!({"spec": {"devices": {"requests": [{"name": "r", "firstAvailable": ways}]}}});
    state.objects.resource_claims.assume(named("x", claim));
    assert_eq!(state.round(&[claiming("x")]), "a");
}
