use super::*;
use crate::{objects::Claim, volumes::BIND_COMPLETED};

fn mounting(claims: &[&str]) -> Value {
    let volumes = Vec::from_iter(claims.iter().map(|name| json!({"persistentVolumeClaim": {"claimName": name}})));
    pod("db", json!({"volumes": volumes}))
}

fn claim(class: &str, size: &str) -> Value {
    json!({"spec": {"storageClassName": class, "resources": {"requests": {"storage": size}}}})
}

fn bound_to(volume: &str) -> Value {
    json!({"metadata": {"annotations": {BIND_COMPLETED: "yes"}}, "spec": {"volumeName": volume}})
}

fn volume(class: &str, size: &str, host: &str) -> Value {
    let reach = json!([{"matchExpressions": [{"key": Node::HOSTNAME, "operator": "In", "values": [host]}]}]);
    let spec = json!({"storageClassName": class, "capacity": {"storage": size}, "nodeAffinity": {"required": {"nodeSelectorTerms": reach}}});
    json!({"spec": spec, "status": {"phase": "Available"}})
}

fn with_storage(placed: &[Value]) -> State {
    let mut state = cluster("a b c", placed);
    let objects = &mut state.objects;
    let late = |provisioner| json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"});
    let in_y = json!({"allowedTopologies": [{"matchLabelExpressions": [{"key": Node::ZONE, "values": ["y"]}]}]});
    objects.classes.assume(global("local", late("kubernetes.io/no-provisioner")));
    objects.classes.assume(global("cloud", late("cloud")));
    objects.classes.assume(global("zonal", merged(late("cloud"), in_y)));
    objects.classes.assume(global("scarce", late("reporting")));
    objects.csi_drivers.assume(global("reporting", json!({"spec": {"storageCapacity": true}})));
    let room =
        json!({"storageClassName": "scarce", "capacity": "5Gi", "nodeTopology": {"matchLabels": {Node::ZONE: "x"}}});
    objects.capacities.assume(named("room", room));
    objects.volumes.assume(global("large", volume("local", "9Gi", "b")));
    objects.volumes.assume(global("small", volume("local", "2Gi", "b")));
    objects.volumes.assume(global("spare", volume("cloud", "2Gi", "a")));
    objects.volumes.assume(global("zoned", json!({"metadata": {"labels": {Node::ZONE: "y__z"}}})));
    state
}

#[test]
fn a_claim_narrows_the_nodes() {
    let selected = json!({"metadata": {"annotations": {Claim::SELECTED_NODE: "b"}}});
    let cases = [
        ("a bound volume's affinity", bound_to("small"), "b"),
        ("its zone label", bound_to("zoned"), "c"),
        ("a missing volume", bound_to("gone"), "persistentvolume \"gone\" not found"),
        ("the binder comes first", claim("", "1Gi"), "pod has unbound immediate PersistentVolumeClaims"),
        ("an existing volume", claim("local", "1Gi"), "b"),
        ("none large enough", claim("local", "10Gi"), ""),
        ("a new one", claim("cloud", "3Gi"), "a b c"),
        ("allowed topologies", claim("zonal", "1Gi"), "c"),
        ("reported capacity", claim("scarce", "5Gi"), "a b"),
        ("too little of it", claim("scarce", "6Gi"), ""),
        ("a node that is already chosen", merged(claim("cloud", "1Gi"), selected), "b"),
    ];
    for (rule, claim, expected) in cases {
        let mut state = with_storage(&[]);
        state.objects.claims.assume(named("data", claim));
        assert_eq!(state.fitting(mounting(&["data"])), expected, "{rule}");
    }
}

#[test]
fn each_volume_goes_to_one_claim_and_existing_ones_go_first() {
    let cases = [
        ("local", vec![mounting(&["x"]), mounting(&["y"]), mounting(&["z"])], "b with small, b with large, refuse"),
        ("local", vec![mounting(&["x", "y"])], "b with small large"),
        ("local", vec![mounting(&["x"]), mounting(&["x"])], "b with small"),
        ("cloud", vec![mounting(&["x", "y"]), mounting(&["z"])], "a with spare new, c with new"),
    ];
    for (class, waiting, expected) in cases {
        let mut state = with_storage(&[]);
        state.objects.profile = profile("1.34");
        ["x", "y", "z"].iter().for_each(|name| state.objects.claims.assume(named(name, claim(class, "1Gi"))));
        assert_eq!(state.round(&waiting), expected);
    }
}

#[test]
fn a_node_is_held_for_a_pod_until_its_claim_is_bound() {
    let mut state = with_storage(&[]);
    state.objects.claims.assume(named("x", claim("local", "1Gi")));
    assert_eq!(state.round(&[merged(mounting(&["x"]), json!({"spec": cpu(4)}))]), "b with small");
    assert_eq!(state.fitting(pod("web", cpu(1))), "a c");
    assert_eq!(state.round(&[]), "");
    state.objects.claims.assume(named("x", bound_to("small")));
    state.snapshot.changes.objects.claims.insert(crate::runtime::Key::new("ns", "x"));
    assert_eq!(state.round(&[]), "b");
}

#[test]
fn a_claim_for_one_pod_is_taken_only_by_preemption() {
    for (priority, expected) in [(0, "refuse"), (1, "c without p0")] {
        let mut state = with_storage(&[on("c", mounting(&["x"]))]);
        let exclusive = merged(bound_to("zoned"), json!({"spec": {"accessModes": ["ReadWriteOncePod"]}}));
        state.objects.claims.assume(named("x", exclusive));
        assert_eq!(state.round(&[merged(mounting(&["x"]), json!({"spec": {"priority": priority}}))]), expected);
    }
}

#[test]
fn a_driver_limits_the_volumes_of_a_node() {
    let mut state = with_storage(&[on("a", mounting(&["x"]))]);
    let objects = &mut state.objects;
    for name in ["x", "y", "z"] {
        objects.volumes.assume(global(name, json!({"spec": {"csi": {"driver": "cloud", "volumeHandle": name}}})));
        objects.claims.assume(named(name, bound_to(name)));
    }
    for name in ["a", "b", "c"] {
        objects
            .csi_nodes
            .assume(global(name, json!({"spec": {"drivers": [{"name": "cloud", "allocatable": {"count": 1}}]}})));
    }
    objects
        .attachments
        .assume(global("z", json!({"spec": {"nodeName": "b", "source": {"persistentVolumeName": "z"}}})));
    for (claims, expected) in [(&["x"][..], "a c"), (&["y"], "c"), (&["z"], "b c"), (&["x", "y"], "")] {
        assert_eq!(state.fitting(mounting(claims)), expected, "{claims:?}");
    }
}

#[test]
fn a_held_node_is_kept_though_the_volume_turns_out_to_count_against_its_limit() {
    let mut state = with_storage(&[]);
    let limit = json!({"spec": {"drivers": [{"name": "cloud", "allocatable": {"count": 0}}]}});
    let small = merged(volume("local", "2Gi", "b"), json!({"spec": {"csi": {"driver": "cloud", "volumeHandle": "h"}}}));
    state.objects.csi_nodes.assume(global("b", limit));
    state.objects.volumes.assume(global("small", small));
    state.objects.claims.assume(named("x", claim("local", "1Gi")));
    state.objects.claims.assume(named("y", claim("local", "5Gi")));
    assert_eq!(state.round(&[mounting(&["x", "y"])]), "b with small large");
    let mut bind = |claim: &str, volume: &str| {
        state.objects.claims.assume(named(claim, bound_to(volume)));
        state.snapshot.changes.objects.claims.insert(crate::runtime::Key::new("ns", claim));
        state.round(&[])
    };
    assert_ne!(bind("x", "small"), "refuse");
    assert_eq!(bind("y", "large"), "b");
}

#[test]
fn no_remedy_is_tried_for_a_claim_that_rules_out_every_node() {
    let expected = r#"0/3 nodes are available: persistentvolumeclaim "missing" not found. not found"#;
    assert_eq!(with_storage(&[]).refusal(mounting(&["missing"])), expected);
}

#[test]
fn a_pod_that_waits_is_nominated_though_its_claim_needs_no_write() {
    for (version, expected) in [("1.34", "b with small"), ("1.35", "b with small, b held")] {
        let mut state = with_storage(&[]);
        state.objects.profile = profile(version);
        state.objects.claims.assume(named("x", claim("local", "1Gi")));
        assert_eq!(state.round(&[mounting(&["x"]), mounting(&["x"])]), expected, "{version}");
    }
}

#[test]
fn a_driver_can_keep_pods_off_the_nodes_that_lack_it() {
    for (version, prevents, expected) in [("1.37", true, "b"), ("1.37", false, "a b c"), ("1.36", true, "a b c")] {
        let mut state = with_storage(&[]);
        state.objects.profile = profile(version);
        state.objects.csi_drivers.assume(global("cloud", json!({"spec": {"preventPodSchedulingIfMissing": prevents}})));
        state.objects.csi_nodes.assume(global("a", json!({"spec": {"drivers": [{"name": "other"}]}})));
        state.objects.csi_nodes.assume(global("b", json!({"spec": {"drivers": [{"name": "cloud"}]}})));
        state.objects.claims.assume(named("x", claim("cloud", "3Gi")));
        assert_eq!(state.fitting(mounting(&["x"])), expected, "{version} {prevents}");
    }
}

#[test]
fn the_node_with_the_most_storage_to_spare_is_preferred() {
    let cases = [
        ("1.36", "scarce", "c", "a with new"),
        ("1.37", "scarce", "c", "c with new"),
        ("1.37", "local", "a", "a with huge"),
        ("1.37", "local", "c", "c with huge"),
    ];
    for (version, class, huge_on, expected) in cases {
        let mut state = with_storage(&[]);
        state.objects.profile = profile(version);
        let ample = json!({"storageClassName": "scarce", "capacity": "50Gi", "nodeTopology": {"matchLabels": {Node::ZONE: "y"}}});
        state.objects.capacities.assume(named("ample", ample));
        state.objects.volumes.assume(global("huge", volume("local", "50Gi", huge_on)));
        state.objects.claims.assume(named("x", claim(class, "1Gi")));
        assert_eq!(state.round(&[mounting(&["x"])]), expected, "{version}");
    }
}
