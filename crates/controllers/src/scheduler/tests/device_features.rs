//! Taints, counters, shared capacity, binding conditions and extended resources.

use jiff::Timestamp;

use super::{
    devices::{claim, claiming, request, selecting},
    *,
};
use crate::{objects::devices::ResourceClaim, runtime::Key};

/// Each spec is merged into that of a slice for the node `a`, and together they make one pool.
fn publishing(specs: &[Value]) -> State {
    let mut state = cluster("a b", &[]);
    state.objects.profile = profile("1.38");
    for (number, spec) in specs.iter().enumerate() {
        let usual =
            json!({"driver": "gpu.test", "nodeName": "a", "pool": {"name": "p", "resourceSliceCount": specs.len()}});
        state.objects.slices.assume(global(&format!("s{number}"), json!({"spec": merged(usual, spec.clone())})));
    }
    state.objects.device_classes.assume(global("gpu", json!({"spec": {"extendedResourceName": "a.test/gpu"}})));
    state
}

/// They are named `d0`, `d1` and so on.
fn devices(all: &[Value]) -> Value {
    let named = all.iter().enumerate().map(|(number, it)| merged(it.clone(), json!({"name": format!("d{number}")})));
    json!({"devices": Vec::from_iter(named)})
}

impl State {
    /// What each claim gets when a pod for each is scheduled: the devices, with the memory that they consume.
    fn allocate(&mut self, claims: &[Value]) -> String {
        let names = Vec::from_iter((0..claims.len()).map(|number| format!("c{number}")));
        names.iter().zip(claims).for_each(|(name, it)| self.objects.resource_claims.assume(named(name, it.clone())));
        self.round(&Vec::from_iter(names.iter().map(|name| claiming(name))));
        let show = |name: &String| {
            let claim = self.claim(name);
            let devices = claim.allocated_devices().iter().map(|it| match it.consumed_capacity.get("memory") {
                Some(amount) => format!("{}:{}", it.device, amount.0),
                None => it.device.clone(),
            });
            Vec::from_iter(devices).join(" ")
        };
        Vec::from_iter(names.iter().map(show)).join(", ")
    }

    fn claim(&self, name: &str) -> Arc<ResourceClaim> {
        self.objects.resource_claims.get("ns", name).unwrap()
    }
}

fn one() -> Value {
    claim(&[request(json!({}))])
}

#[test]
fn a_tainted_device_needs_a_toleration() {
    let tolerating = |key: &str| request(json!({"tolerations": [{"key": key, "operator": "Exists"}]}));
    let cases = [
        // (the effect on the first of two devices, the request, whether the gate is on, expected)
        ("NoSchedule", request(json!({})), true, "d1"),
        ("NoExecute", tolerating("other"), true, "d1"),
        ("NoExecute", tolerating("k"), true, "d0"),
        ("None", request(json!({})), true, "d0"),
        ("NoSchedule", request(json!({"allocationMode": "All"})), true, ""),
        ("NoSchedule", request(json!({})), false, "d0"),
    ];
    for (effect, request, is_on, expected) in cases {
        let taint = json!({"key": "k", "effect": effect});
        let mut by_rule = publishing(&[devices(&[json!({}), json!({})])]);
        by_rule
            .objects
            .taint_rules
            .assume(global("r", json!({"spec": {"deviceSelector": {"device": "d0"}, "taint": taint}})));
        for mut state in [by_rule, publishing(&[devices(&[json!({"taints": [taint]}), json!({})])])] {
            state.objects.profile = state.objects.profile.with(Gate::DRADeviceTaints, is_on);
            assert_eq!(state.allocate(&[claim(std::slice::from_ref(&request))]), expected, "{effect} {request}");
        }
    }
}

#[test]
fn partitions_share_their_counters() {
    let memory = |amount: &str| json!({"memory": {"value": amount}});
    let taking = |amount| json!({"consumesCounters": [{"counterSet": "card", "counters": memory(amount)}]});
    let counters = json!({"sharedCounters": [{"name": "card", "counters": memory("8Gi")}]});
    let parts = devices(&[taking("8Gi"), taking("4Gi"), taking("4Gi")]);
    let shared = devices(&[merged(taking("8Gi"), json!({"allowMultipleAllocations": true}))]);
    let cases = [
        ("the whole leaves no part", vec![counters.clone(), parts.clone()], vec![one(), one()], "d0, "),
        (
            "it is taken back for two",
            vec![counters.clone(), parts.clone()],
            vec![claim(&[request(json!({"count": 2}))])],
            "d1 d2",
        ),
        ("a shared device takes them once", vec![counters, shared], vec![one(), one()], "d0, d0"),
        ("unknown counters spoil the pool", vec![parts], vec![one()], ""),
    ];
    for (rule, slices, claims, expected) in cases {
        assert_eq!(publishing(&slices).allocate(&claims), expected, "{rule}");
    }
}

#[test]
fn a_pool_is_used_where_its_devices_are_once_it_is_whole() {
    let per_device = json!({"nodeName": "", "perDeviceNodeSelection": true});
    let cases = [
        ("1.38", merged(devices(&[json!({"nodeName": "b"})]), per_device.clone()), "b"),
        ("1.38", merged(devices(&[json!({"allNodes": true})]), per_device.clone()), "a b"),
        ("1.35", merged(devices(&[json!({"allNodes": true})]), per_device), ""),
        ("1.34", merged(devices(&[json!({})]), json!({"pool": {"resourceSliceCount": 2}})), "a"),
        ("1.35", merged(devices(&[json!({})]), json!({"pool": {"resourceSliceCount": 2}})), ""),
        (
            "1.38",
            merged(devices(&[json!({})]), json!({"nodeName": "", "allNodes": true, "skipNodeOperations": ["*"]})),
            "b",
        ),
    ];
    for (version, slice, expected) in cases {
        let mut state = publishing(std::slice::from_ref(&slice));
        state.snapshot.set_node(node("b", json!({"status": {"declaredFeatures": ["DRAOptionalNodeOperations"]}})));
        state.objects.profile = profile(version);
        state.objects.resource_claims.assume(named("x", one()));
        assert_eq!(state.fitting(claiming("x")), expected, "{version} {slice}");
    }
}

#[test]
fn a_shared_device_gives_out_its_capacity_by_its_policy() {
    let asking = |amount: &str| request(json!({"capacity": {"requests": {"gpu.test/memory": amount}}}));
    let claims = |amounts: &[&str]| Vec::from_iter(amounts.iter().map(|amount| claim(&[asking(amount)])));
    let range = json!({"default": "2", "validRange": {"min": "2", "step": "3", "max": "5"}});
    let cases = [
        // (the policy of a device with 10, the claims, expected)
        (json!(null), claims(&["6", "5", "4"]), "d0:6, , d0:4"),
        (json!(null), vec![claim(&[asking("6"), asking("5")]), claim(&[asking("6"), asking("4")])], ", d0:6 d0:4"),
        (json!(null), vec![one(), one()], "d0:10, "),
        (range.clone(), vec![one(), one()], "d0:2, d0:2"),
        (range, claims(&["1", "6", "3"]), "d0:2, , d0:5"),
        (json!({"validRange": {"min": "500m", "step": "250m"}}), claims(&["600m"]), "d0:750m"),
        (json!({"validValues": ["1", "4"]}), claims(&["2", "5", "1"]), "d0:4, , d0:1"),
        (json!(null), vec![claim(&[request(json!({"capacity": {"requests": {"typo": "1"}}}))])], ""),
    ];
    for (policy, claims, expected) in cases {
        let device =
            json!({"allowMultipleAllocations": true, "capacity": {"memory": {"value": "10", "requestPolicy": policy}}});
        assert_eq!(publishing(&[devices(&[device])]).allocate(&claims), expected, "{policy}");
    }
    let sized = |amount: &str, is_shared| json!({"allowMultipleAllocations": is_shared, "capacity": {"memory": {"value": amount}}});
    let mut state = publishing(&[devices(&[sized("1", false), sized("4", false), sized("4", true)])]);
    assert_eq!(state.allocate(&claims(&["2", "2", "2"])), "d1, d2:2, d2:2");
    let [whole, first, second] =
        ["c0", "c1", "c2"].map(|name| state.claim(name).allocated_devices()[0].share_id.clone());
    assert!(whole.is_none() && first != second && first.is_some_and(|id| id.len() == 36));
}

#[test]
fn constraints_compare_attributes_as_sets() {
    let on_buses = |buses: &[i32]| json!({"attributes": {"bus": {"ints": buses}}});
    let all = [
        on_buses(&[1, 2]),
        on_buses(&[2, 3]),
        on_buses(&[1, 3]),
        json!({"attributes": {"bus": {"int": 2}}}),
        json!({}),
    ];
    let constrained = |kind: &str, count: i32| {
        merged(
            claim(&[request(json!({"count": count}))]),
            json!({"spec": {"devices": {"constraints": [{kind: "gpu.test/bus"}]}}}),
        )
    };
    let cases = [
        (constrained("matchAttribute", 3), "d0 d1 d3"),
        (constrained("distinctAttribute", 2), "d2 d3"),
        (constrained("distinctAttribute", 3), ""),
        (claim(&[selecting("device.attributes['gpu.test'].?bus.orValue(0).includes(3)")]), "d1"),
    ];
    for (claim, expected) in cases {
        assert_eq!(publishing(&[devices(&all)]).allocate(std::slice::from_ref(&claim)), expected, "{claim}");
    }
}

#[test]
fn a_pod_waits_for_the_binding_conditions_of_its_devices() {
    for (condition, seconds, expected) in
        [("Other", 599, ""), ("Up", 1, "a"), ("Broken", 1, "free c0"), ("", 600, "free c0")]
    {
        let device = json!({"bindingConditions": ["Up"], "bindingFailureConditions": ["Broken"]});
        let mut state = publishing(&[devices(&[device])]);
        state.objects.resource_claims.assume(named("c0", one()));
        assert_eq!(state.round(&[claiming("c0")]), "a held");
        state.add("w0", merged(claiming("c0"), json!({"status": {"nominatedNodeName": "a"}})));
        if !condition.is_empty() {
            let status = json!({"driver": "gpu.test", "pool": "p", "device": "d0", "conditions": [{"type": condition, "status": "True"}]});
            state
                .objects
                .resource_claims
                .assume(named("c0", merged(json!(*state.claim("c0")), json!({"status": {"devices": [status]}}))));
            state.snapshot.changes.objects.resource_claims.insert(Key::new("ns", "c0"));
        }
        state.objects.now = Timestamp::from_second(seconds).unwrap();
        assert_eq!(state.round(&[]), expected, "{condition} {seconds}");
    }
}

#[test]
fn an_extended_resource_takes_devices_where_the_node_has_none_of_it() {
    let asking = |name: &str, resource: &str, count: u32| json!({"name": name, "resources": {"requests": {resource: count.to_string()}}});
    let wanting = |resource, count| pod("ml", json!({"containers": [asking("app", resource, count)]}));
    let with_plugin = |version| {
        let mut state = publishing(&[devices(&vec![json!({}); 3])]);
        state.snapshot.set_node(node("b", json!({"status": {"allocatable": {"a.test/gpu": "1"}}})));
        state.objects.profile = profile(version);
        state
    };
    let cases = [
        ("1.35", "a.test/gpu", 1, "b"),
        ("1.36", "a.test/gpu", 1, "a b"),
        ("1.36", "a.test/gpu", 4, ""),
        ("1.36", "deviceclass.resource.kubernetes.io/gpu", 1, "a"),
    ];
    for (version, resource, count, expected) in cases {
        assert_eq!(with_plugin(version).fitting(wanting(resource, count)), expected, "{version} {resource} {count}");
    }
    assert_eq!(with_plugin("1.36").round(&vec![wanting("a.test/gpu", 2); 2]), "a, refuse");

    let mut state = with_plugin("1.36");
    let init = [asking("first", "a.test/gpu", 2), asking("second", "a.test/gpu", 3)];
    state.add("new", merged(wanting("a.test/gpu", 1), json!({"spec": {"initContainers": init}})));
    let Some((_, Step::Bind(_, claims))) = state.steps().pop() else { panic!("the init containers share no devices") };
    let uses =
        claims[0].mappings.iter().flatten().map(|it| format!("{} {}", it.container_name, &it.request_name[10..11]));
    assert_eq!(Vec::from_iter(uses), ["app 2", "first 2", "second 2", "first 1", "second 1"]);
}

#[test]
fn a_claim_that_needs_a_gate_says_so() {
    let cases = [
        (Gate::DRAAdminAccess, claim(&[request(json!({"adminAccess": true}))])),
        (
            Gate::DRAPrioritizedList,
            json!({"spec": {"devices": {"requests": [{"firstAvailable": [request(json!({}))]}]}}}),
        ),
        (Gate::DRAConsumableCapacity, claim(&[request(json!({"capacity": {"requests": {"memory": "1"}}}))])),
    ];
    for (gate, claim) in cases {
        let mut state = publishing(&[devices(&[json!({})])]);
        state.objects.profile = profile("1.36").with(gate, false);
        state.objects.resource_claims.assume(named("x", claim));
        assert!(state.refusal(claiming("x")).contains(&format!("needs the feature gate {gate}")), "{gate}");
    }
}

#[test]
fn a_node_that_meets_an_earlier_alternative_is_preferred() {
    for (version, expected) in [("1.34", "a"), ("1.35", "b")] {
        let on_b = json!({"nodeName": "b", "devices": [{"name": "e0"}, {"name": "e1"}]});
        let mut state = publishing(&[devices(&[json!({})]), on_b]);
        state.objects.profile = profile(version);
        let ways = [request(json!({"name": "two", "count": 2})), request(json!({"name": "one"}))];
        state
            .objects
            .resource_claims
            .assume(named("x", json!({"spec": {"devices": {"requests": [{"name": "r", "firstAvailable": ways}]}}})));
        assert_eq!(state.round(&[claiming("x")]), expected, "{version}");
    }
}
